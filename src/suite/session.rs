//! One run of some cases, from planning them to the results.

use std::collections::HashSet;
use std::sync::Arc;

use futures_util::future::join_all;
use tokio_util::sync::CancellationToken;

use super::folder::Line;
use super::{CaseResult, Decision, Gate, Header, Results, RunFolder, Scheduler, Selection};
use crate::case::Case;
use crate::error::{Error, Result};
use crate::gateway::{Budget, Ledger};
use crate::judge::Judge;
use crate::pin::{Lock, PinReport, Subject};
use crate::plan::{Plan, Variation, plan_all};
use crate::project::{Options, Project};
use crate::trial::{Resources, TrialResult};

pub(crate) enum Event<'a> {
    /// A line about slow work, such as an image build.
    Progress(&'a str),
    /// Where the run is saved.
    Folder(&'a std::path::Path),
    /// What the trials will run in.
    Sandbox(&'a str),
    /// This many more trials are to run.
    Planned(usize),
    Trial(&'a Plan, &'a TrialResult),
    Case(&'a CaseResult),
}

#[derive(Debug)]
pub(crate) enum Purpose {
    Test,
    /// Changed pins are expected, and every trial must run.
    Bless,
    /// A command has started this Rust test, and looks at the pins itself.
    ForCommand(Box<Variation>),
    /// Apply the cases' checks to these saved trials.
    Regrade(Vec<Line>),
}

/// What every run has, whatever it does with its trials.
pub(crate) struct Session {
    pub project: Project,
    pub selection: Selection,
    /// The folder of an earlier run, to finish.
    pub resume: Option<RunFolder>,
    pub interrupt: CancellationToken,
    pub listener: Arc<dyn Fn(Event) + Send + Sync>,
    /// Where this is one of several processes that have one limit on cost.
    pub ledger: Option<Ledger>,
    /// Whether the limit on cost is for the whole of a resumed run, and not for its rest.
    pub counts_earlier_spending: bool,
}

impl Session {
    /// A new run, which nothing interrupts.
    pub fn new(
        project: Project,
        selection: Selection,
        listener: Arc<dyn Fn(Event) + Send + Sync>,
    ) -> Self {
        Self {
            project,
            selection,
            resume: None,
            interrupt: CancellationToken::new(),
            listener,
            ledger: None,
            counts_earlier_spending: false,
        }
    }

    pub fn with_earlier_spending(self) -> Self {
        Self { counts_earlier_spending: true, ..self }
    }

    pub(super) fn resources(&self, budget: Arc<Budget>) -> Arc<Resources> {
        let options = &self.selection.options;
        let listener = self.listener.clone();
        let progress = Arc::new(move |line: &str| listener(Event::Progress(line)));
        let judge = Judge::new(&self.project, options, budget, progress.clone());
        Arc::new(Resources::new(
            self.project.clone(),
            judge,
            options,
            progress,
            self.interrupt.clone(),
        ))
    }

    /// Gives each of `cases` its trials and its verdict. `Err` if nothing could run.
    pub async fn run(self, cases: Vec<Case>, purpose: Purpose) -> Result<Results> {
        let project = &self.project;
        let options = &self.selection.options;
        if options.accept && project.env.is_on("CI") {
            return Err(Error::input("snapshots are never accepted in CI")
                .remedy("accept them on your own machine, and commit them"));
        }
        let mut plans = match &purpose {
            Purpose::ForCommand(variation) => varied_plans(project, &cases, options, variation)?,
            _ => plan_all(project, &cases, options)?,
        };
        let lock = Lock::read(project)?;
        if let Purpose::Regrade(saved) = &purpose
            && !plans.iter().any(|plan| saved.iter().any(|line| line.is_of(plan)))
        {
            plans.clear();
        }
        let mut notes = left_out(&cases, &plans, &options.agents);
        if plans.is_empty() {
            let message = format!("no case is left to run\n{}", notes.join("\n"));
            return Err(Error::input(message.trim()).remedy("choose another agent, or other cases"));
        }
        let pins = match purpose {
            Purpose::Bless | Purpose::ForCommand(_) => Vec::new(),
            _ => pin_reports(plans.iter().flat_map(|plan| &plan.injected.tested), &lock),
        };
        let gate = Gate::of(options, &project.config);
        let stop_early =
            options.stop_early && matches!(purpose, Purpose::Test | Purpose::ForCommand(_));

        let mut work = Vec::new();
        for plan in plans {
            let decision = match &purpose {
                Purpose::Regrade(saved) => {
                    let lines = saved.iter().filter(|line| line.is_of(&plan));
                    Decision::Regrade(lines.map(|line| line.result.clone()).collect())
                }
                _ => Decision::choose(project, &plan, &lock, options.force)?,
            };
            notes.extend(decision.fallback_note(project, &plan));
            work.push((Arc::new(plan), decision));
        }
        let shard = self.selection.shard.as_ref().map(|shard| {
            let whole = work.iter().map(|(plan, decision)| decision.fingerprint(plan));
            let judge = (&project.config.judge, &options.judge_model);
            let shard = shard.of((Vec::from_iter(whole), gate, &pins, judge));
            shard.keep(&mut work, |(plan, decision)| decision.trials(plan));
            notes.extend(
                work.is_empty().then(|| format!("shard {shard} has no case, so nothing ran")),
            );
            shard
        });

        let scheduler = Scheduler::open(self, &work).await?;
        let cases =
            work.iter().map(|(plan, decision)| scheduler.case(plan.clone(), decision, stop_early));
        let cases = join_all(cases).await;
        let header = Header { shard, notes, ..scheduler.close().await };
        let mut results = Results::new(header, pins, cases, gate);
        Header::save(&mut results, |results| &mut results.header);
        Ok(results)
    }
}

fn left_out(cases: &[Case], plans: &[Plan], agents: &[String]) -> Vec<String> {
    let pairs =
        cases.iter().flat_map(|case| agents.iter().map(move |agent| (case.name(), agent.as_str())));
    let planned: HashSet<_> =
        plans.iter().map(|plan| (plan.case.name(), plan.agent_name())).collect();
    pairs
        .filter(|pair| !planned.contains(pair))
        .map(|(case, agent)| format!("{case} is not for {agent} (`only_for`), and was left out"))
        .collect()
}

fn varied_plans(
    project: &Project,
    cases: &[Case],
    options: &Options,
    variation: &Variation,
) -> Result<Vec<Plan>> {
    let project = match &variation.base {
        Some(revision) => &project.as_of(revision)?.0,
        None => project,
    };
    let vary = |plan| Ok(variation.applied_to(plan, project)?.0);
    plan_all(project, cases, options)?.into_iter().map(vary).collect()
}

pub(super) fn pin_reports<'a>(
    subjects: impl Iterator<Item = &'a Subject>,
    lock: &Lock,
) -> Vec<PinReport> {
    let by_name: std::collections::BTreeMap<_, _> =
        subjects.map(|subject| (&subject.name, subject)).collect();
    by_name.into_values().map(|subject| lock.report(subject)).collect()
}

//! One run of some cases, from planning them to the results.

use std::collections::HashMap;
use std::num::NonZeroUsize;
use std::sync::{Arc, Mutex, OnceLock};

use futures_util::future::join_all;
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;

use super::folder::Line;
use super::results::Gate;
use super::schedule::{Scheduler, provider_for};
use super::supply::Course;
use super::{CaseResult, Results, RunFolder, Selection};
use crate::case::Case;
use crate::error::{Error, Result};
use crate::gateway::Budget;
use crate::judge::Judge;
use crate::pin::{Lock, PinReport};
use crate::project::Project;
use crate::stored::write_json;
use crate::sync::locked;
use crate::trial::{Lab, Plan, TrialResult};

#[cfg_attr(
    not(feature = "cli"),
    expect(dead_code, reason = "the library listens to progress only")
)]
pub(crate) enum Event<'a> {
    /// A line about slow work, such as an image build.
    Progress(&'a str),
    /// This many more trials are to run.
    Planned(usize),
    Trial(&'a str, &'a TrialResult),
    Case(&'a CaseResult),
}

#[derive(Debug)]
pub(crate) enum Purpose {
    Test,
    /// Changed pins are expected, and every trial must run.
    Bless,
    /// Apply the cases' checks to these saved trials.
    #[cfg_attr(not(feature = "cli"), expect(dead_code, reason = "only the command regrades"))]
    Regrade(Vec<Line>),
}

/// One run of some cases.
pub(crate) struct Session {
    pub project: Project,
    pub cases: Vec<Case>,
    pub selection: Selection,
    pub purpose: Purpose,
    /// The folder of an earlier run, to finish.
    pub resume: Option<RunFolder>,
    pub interrupt: CancellationToken,
    pub listener: Arc<dyn Fn(Event) + Send + Sync>,
}

impl Session {
    /// `Err` if nothing could run.
    pub async fn run(self) -> Result<Results> {
        let Self { project, cases, selection, purpose, resume, interrupt, listener } = self;
        let (options, config) = (&selection.options, project.config.clone());
        if options.accept && project.env.is_on("CI") {
            return Err(Error::input("snapshots are never accepted in CI")
                .remedy("accept them on your own machine, and commit them"));
        }
        let (mut plans, lock) = (Plan::all(&project, &cases, options)?, Lock::read(&project)?);
        if let Purpose::Regrade(saved) = &purpose {
            plans.retain(|plan| saved.iter().any(|line| line.is_of(plan)));
        }
        let course = |plan| match &purpose {
            Purpose::Regrade(saved) => Ok(Course::Regrade(
                saved
                    .iter()
                    .filter(|line| line.is_of(plan))
                    .map(|line| line.result.clone())
                    .collect(),
            )),
            _ => Course::choose(&project, plan, &lock, options.force),
        };
        let courses = plans.iter().map(course).collect::<Result<Vec<_>>>()?;
        let (pins, notes) = (pin_reports(&plans, &lock), left_out(&cases, &plans, &options.agents));
        if plans.is_empty() {
            return Err(Error::input(
                format!("no case is left to run\n{}", notes.join("\n")).trim(),
            )
            .remedy("choose another agent, or other cases"));
        }

        let limit = options.max_cost.or(config.max_cost).map(|dollars| dollars.0);
        let budget = Arc::new(Budget { limit, prices: config.prices.clone(), ..Budget::default() });
        let jobs = options
            .jobs
            .or(config.jobs)
            .or(std::thread::available_parallelism().ok())
            .map_or(1, NonZeroUsize::get);
        let heard = listener.clone();
        let judge = Judge::new(&project, options, budget.clone());
        let lab = Lab::new(
            project,
            judge,
            options.accept,
            Arc::new(move |line| heard(Event::Progress(line))),
            interrupt,
        );
        let mut providers = HashMap::new();
        for (plan, _) in
            plans.iter().zip(&courses).filter(|(_, course)| course.surely_calls_model())
        {
            provider_for(plan, &lab.project, &budget, &mut providers)?;
            if plan.case.all_checks().iter().any(crate::Check::is_judged) {
                lab.judge.provider()?;
            }
        }
        if !courses.iter().all(|course| matches!(course, Course::Blocked(..) | Course::Regrade(_)))
        {
            lab.engine().await?;
        }
        let scheduler = Arc::new(Scheduler {
            folder: resume.map_or_else(|| RunFolder::create(&lab.project, &selection), Ok)?,
            slots: Semaphore::new(jobs.min(Semaphore::MAX_PERMITS)),
            stop_early: options.stop_early && matches!(purpose, Purpose::Test),
            providers: Mutex::new(providers),
            halted: OnceLock::new(),
            lab,
            budget,
            listener,
        });

        let cases = join_all(
            plans
                .into_iter()
                .zip(courses)
                .map(|(plan, course)| scheduler.case(Arc::new(plan), course)),
        )
        .await;
        let mut results = Results {
            pins: if matches!(purpose, Purpose::Bless) { Vec::new() } else { pins },
            triggers: super::triggers::scores(&cases),
            cases,
            notes,
            spent: *locked(&scheduler.budget.spent),
            error: scheduler.halted.get().map(Error::to_string),
            dir: Some(scheduler.folder.path.clone()),
            gate: Gate {
                strict: options.strict,
                min_pass_rate: options.min_pass_rate.or(config.min_pass_rate),
            },
            ..Results::default()
        };
        results.exit = results.exit_code(scheduler.lab.interrupt.is_cancelled());
        write_json(&scheduler.folder.path.join(Results::FILE), &results)?;
        Ok(results)
    }
}

fn left_out(cases: &[Case], plans: &[Plan], agents: &[String]) -> Vec<String> {
    let pairs =
        cases.iter().flat_map(|case| agents.iter().map(move |agent| (case.name(), agent.as_str())));
    let unplanned = pairs
        .filter(|pair| plans.iter().all(|plan| (plan.case.name(), plan.agent_name()) != *pair));
    unplanned
        .map(|(case, agent)| format!("{case} is not for {agent} (`only_for`), and was left out"))
        .collect()
}

fn pin_reports(plans: &[Plan], lock: &Lock) -> Vec<PinReport> {
    let subjects = plans.iter().flat_map(|plan| &plan.kit.subjects);
    let by_name: std::collections::BTreeMap<_, _> =
        subjects.map(|subject| (&subject.name, subject)).collect();
    by_name.into_values().map(|subject| lock.report(subject)).collect()
}

//! Running the trials of many cases side by side, and telling one listener about them.

use std::collections::HashMap;
use std::num::NonZeroUsize;
use std::sync::{Arc, Mutex, OnceLock};

use futures_util::future::join_all;
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;

use super::results::Gate;
use super::supply::{Course, Supply, recording_path};
use super::verdict::{Rule, count};
use super::{CaseResult, Results, RunFolder, Selection, Verdict};
use crate::case::Case;
use crate::error::{Error, Result};
use crate::gateway::{Budget, Provider};
use crate::pin::{Lock, PinReport};
use crate::project::Project;
use crate::recording::Recording;
use crate::run::Replies;
use crate::sandbox::Image;
use crate::stored::{Version1, read_json, write_json};
use crate::sync::{locked, on_own_runtime};
use crate::trial::{Lab, Outcome, Plan, Trial, TrialResult};

/// How often a trial is started when it keeps meeting passing faults.
const ATTEMPTS: usize = 3;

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

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Purpose {
    Test,
    /// Changed pins are expected, and every trial must run.
    Bless,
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

struct Scheduler {
    lab: Lab,
    folder: RunFolder,
    slots: Semaphore,
    stop_early: bool,
    budget: Arc<Budget>,
    /// By agent.
    providers: Mutex<HashMap<String, Arc<Provider>>>,
    /// What keeps the run from going on.
    halted: OnceLock<Error>,
    listener: Arc<dyn Fn(Event) + Send + Sync>,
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
        let (plans, lock) = (Plan::all(&project, &cases, options)?, Lock::read(&project)?);
        let courses = plans
            .iter()
            .map(|plan| Course::choose(&project, plan, &lock, options.force))
            .collect::<Result<Vec<_>>>()?;
        let (pins, notes) = (pin_reports(&plans, &lock), left_out(&cases, &plans, &options.agents));
        if plans.is_empty() {
            return Err(
                Error::input(notes.join("\n")).remedy("choose another agent, or other cases")
            );
        }

        let limit = options.max_cost.or(config.max_cost).map(|dollars| dollars.0);
        let budget = Arc::new(Budget { limit, prices: config.prices.clone(), ..Budget::default() });
        let jobs = options
            .jobs
            .or(config.jobs)
            .or(std::thread::available_parallelism().ok())
            .map_or(1, NonZeroUsize::get);
        let heard = listener.clone();
        let lab = Lab::new(
            project,
            options.accept,
            Arc::new(move |line| heard(Event::Progress(line))),
            interrupt,
        );
        let mut providers = HashMap::new();
        for (plan, _) in
            plans.iter().zip(&courses).filter(|(_, course)| course.surely_calls_model())
        {
            provider_for(plan, &lab.project, &budget, &mut providers)?;
        }
        if !courses.iter().all(|course| matches!(course, Course::Blocked(..))) {
            lab.engine().await?;
        }
        let scheduler = Arc::new(Scheduler {
            folder: resume.map_or_else(|| RunFolder::create(&lab.project, &selection), Ok)?,
            slots: Semaphore::new(jobs.min(Semaphore::MAX_PERMITS)),
            stop_early: options.stop_early && purpose == Purpose::Test,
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
            pins: if purpose == Purpose::Test { pins } else { Vec::new() },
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

fn provider_for(
    plan: &Plan,
    project: &Project,
    budget: &Arc<Budget>,
    known: &mut HashMap<String, Arc<Provider>>,
) -> Result<Option<Arc<Provider>>> {
    let profile = plan.agent.profile();
    let Some(protocol) = profile.protocol else {
        return budget.limit.map_or(Ok(None), |_| Err(profile.cannot("be held to --max-cost")));
    };
    if budget.limit.is_some() && budget.prices.cost(&plan.model, Default::default()).is_none() {
        return Err(crate::price::unknown(&plan.model)
            .map_message(|cause| format!("--max-cost cannot be enforced: {cause}")));
    }
    if !known.contains_key(&profile.name) {
        known.insert(
            profile.name.clone(),
            Arc::new(Provider::new(protocol.credential(&project.env)?, budget.clone())?),
        );
    }
    Ok(known.get(&profile.name).cloned())
}

impl Scheduler {
    async fn case(self: &Arc<Self>, plan: Arc<Plan>, course: Course) -> CaseResult {
        let unrun = |verdict, error: Error| {
            let replies = match plan.mode {
                crate::Mode::Live | crate::Mode::Record => Replies::Live,
                crate::Mode::Offline if plan.script.is_none() || verdict == Verdict::Stale => {
                    Replies::Replay
                }
                _ => Replies::Script,
            };
            CaseResult {
                verdict,
                reason: Some(error.to_string()),
                ..CaseResult::new(&plan, replies, Vec::new(), 1, false)
            }
        };
        let result = match course {
            Course::Blocked(verdict, error) => Ok(unrun(verdict, error)),
            Course::Script(steps) => {
                self.series(&plan, Supply::Script(steps), self.stop_early).await
            }
            Course::Replay(recording) => {
                self.series(&plan, Supply::Replay(recording), self.stop_early).await
            }
            Course::Live => self.live(&plan, self.stop_early).await,
            Course::Record(old) => self.record(&plan, old).await,
        };
        let result = result.unwrap_or_else(|error| unrun(Verdict::Error, error));
        if !self.lab.interrupt.is_cancelled() {
            (self.listener)(Event::Case(&result));
        }
        result
    }

    async fn live(self: &Arc<Self>, plan: &Arc<Plan>, stop_early: bool) -> Result<CaseResult> {
        let provider =
            provider_for(plan, &self.lab.project, &self.budget, &mut locked(&self.providers))?;
        self.series(plan, Supply::Live(provider), stop_early).await
    }

    /// The old recording stays until every trial of a new one has been graded.
    async fn record(
        self: &Arc<Self>,
        plan: &Arc<Plan>,
        old: Option<Recording>,
    ) -> Result<CaseResult> {
        if let Some(old) = old {
            let replayed = self.series(plan, Supply::Replay(old), false).await?;
            if replayed.verdict != Verdict::Stale {
                return Ok(replayed);
            }
        }
        let mut result = self.live(plan, false).await?;
        let is_measured =
            |trial: &TrialResult| trial.outcome != Outcome::Error || trial.checks.is_some();
        let is_whole = result.trials.len() == Supply::Live(None).trials(plan)
            && result.trials.iter().all(is_measured);
        let Some(endpoint) = result.endpoint.filter(|_| is_whole) else {
            result.reason = Some("not recorded, because a trial could not be run\nhelp: --resume repeats only those trials".to_owned());
            result.verdict =
                if result.verdict == Verdict::Fail { Verdict::Fail } else { Verdict::Error };
            return Ok(result);
        };
        let recording = Recording {
            version: Version1,
            case: result.id.clone(),
            agent: result.agent.clone(),
            model: result.model.clone(),
            endpoint,
            from_rust: result.file.is_none(),
            trials: result
                .trials
                .iter()
                .map(|trial| read_json(&trial.dir.join(TrialResult::TAPE)))
                .collect::<Result<_>>()?,
            checksum: String::new(),
        };
        recording.write(&recording_path(&self.lab.project, plan))?;
        Ok(CaseResult { recorded: true, ..result })
    }

    async fn series(
        self: &Arc<Self>,
        plan: &Arc<Plan>,
        supply: Supply,
        stop_early: bool,
    ) -> Result<CaseResult> {
        let (planned, key) = (supply.trials(plan), plan.key(&self.lab.project));
        if supply.replies() == Replies::Live && self.folder.paid_for_another(plan, &key) {
            return Err(Error::input(
                "the case has changed since the run began, so its trials would be paid for again",
            )
            .remedy("run it without --resume"));
        }
        (self.listener)(Event::Planned(planned));
        let image = self.lab.interrupt.run_until_cancelled(self.lab.image(plan)).await;
        let image = image.ok_or_else(|| Error::unmeasured("interrupted"))??;
        let series = Arc::new(Series {
            key,
            plan: plan.clone(),
            image,
            supply,
            planned,
            stop_early,
            done: Mutex::default(),
        });
        let trials = (1..=planned).map(|number| {
            let series = series.clone();
            async move {
                // Asked for here, so that trials start in their order.
                let _slot = self.slots.acquire().await;
                let scheduler = self.clone();
                on_own_runtime(async move { scheduler.trial(&series, number).await }).await
            }
        });
        join_all(trials).await;
        let mut trials = std::mem::take(&mut *locked(&series.done));
        trials.sort_by_key(|trial| trial.trial);
        Ok(CaseResult {
            endpoint: series.supply.endpoint(),
            ..CaseResult::new(plan, series.supply.replies(), trials, planned, stop_early)
        })
    }

    async fn trial(&self, series: &Series, number: usize) {
        let (plan, replies) = (&*series.plan, series.supply.replies());
        let mut result = self.folder.finished(&series.key, replies, number);
        if result.is_none() && !series.is_settled() {
            let trial = Trial {
                lab: &self.lab,
                plan,
                image: &series.image,
                number,
                dir: self.folder.trial_dir(plan, replies, number),
            };
            for _ in 0..ATTEMPTS {
                if result.as_ref().is_some_and(|result| !result.transient)
                    || !self.may_start(series)
                {
                    break;
                }
                result = trial.run(series.supply.source(plan, number)).await;
            }
            let refusal = if let Supply::Live(Some(provider)) = &series.supply {
                provider.stopped().cloned()
            } else {
                None
            };
            let unsaved = result
                .as_ref()
                .and_then(|result| self.folder.append(plan, &series.key, result).err());
            if let Some(error) = unsaved.or(refusal) {
                let _ = self.halted.set(error);
            }
        }
        if let Some(result) = result {
            (self.listener)(Event::Trial(plan.case.name(), &result));
            locked(&series.done).push(result);
        }
    }

    fn may_start(&self, series: &Series) -> bool {
        let is_refused = matches!(&series.supply, Supply::Live(Some(provider)) if provider.admits(&series.plan.model).is_err());
        !is_refused && !self.lab.interrupt.is_cancelled()
    }
}

/// The trials of one plan with one kind of replies.
struct Series {
    plan: Arc<Plan>,
    key: String,
    image: Image,
    supply: Supply,
    planned: usize,
    stop_early: bool,
    done: Mutex<Vec<TrialResult>>,
}

impl Series {
    fn is_settled(&self) -> bool {
        let done = locked(&self.done);
        let settled = Rule::of(&self.plan.case).settled(
            count(&done, Outcome::Pass),
            count(&done, Outcome::Fail),
            self.planned,
        );
        self.stop_early && settled.is_some()
    }
}

//! Running the trials of many cases side by side, and telling one listener about them.

use std::collections::{BTreeMap, HashMap};
use std::num::NonZeroUsize;
use std::sync::{Arc, Mutex, OnceLock};

use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio_util::task::TaskTracker;

use super::supply::{Course, Supply};
use super::verdict::{Rule, count};
use super::{CaseResult, Event, Exit, Header, RunFolder, Session};
use crate::check::Check;
use crate::error::{Error, Result};
use crate::gateway::{Budget, Provider};
use crate::project::SandboxKind;
use crate::run::{Judgment, Replies};
use crate::sync::{RUNTIME, locked, on_own_runtime};
use crate::trial::{Lab, Outcome, Plan, Trial, TrialResult};

/// How often a trial is started when it keeps meeting passing faults.
const ATTEMPTS: usize = 3;
const MAX_JOBS: usize = 4096;

/// A trial's right to a sandbox, which lasts until its last one is removed.
type Berth = Arc<Option<OwnedSemaphorePermit>>;

pub(crate) struct Scheduler {
    pub(super) lab: Arc<Lab>,
    pub(super) folder: RunFolder,
    pub jobs: usize,
    /// One for each agent at work.
    pub(super) slots: Semaphore,
    /// One for each sandbox: there are some more, which are being prepared or removed.
    berths: Arc<Semaphore>,
    removals: TaskTracker,
    sandbox: Option<SandboxKind>,
    providers: Providers,
    /// What keeps a model from being asked.
    refused: OnceLock<Error>,
    /// What keeps any trial from being run or saved.
    broken: OnceLock<Error>,
    pub listener: Arc<dyn Fn(Event) + Send + Sync>,
}

/// The trials of one plan with one kind of replies.
pub(crate) struct Series {
    pub plan: Arc<Plan>,
    judgments: Arc<BTreeMap<String, Judgment>>,
    supply: Supply,
    /// With `--stop-early`, how many trials there would be otherwise.
    stops_before: Option<usize>,
    done: Mutex<Vec<TrialResult>>,
}

/// How many sandboxes may work at a time.
pub(super) fn jobs(session: &Session) -> usize {
    let chosen = session.selection.options.jobs.or(session.project.config.jobs);
    chosen.or(std::thread::available_parallelism().ok()).map_or(1, NonZeroUsize::get).min(MAX_JOBS)
}

impl Scheduler {
    /// Makes sure of all that `work` needs, before anything is spent.
    pub async fn open(session: Session, work: &[(Arc<Plan>, Course)]) -> Result<Self> {
        let (options, config) = (&session.selection.options, &session.project.config);
        let limit = options.max_cost.or(config.max_cost).map(|dollars| dollars.0);
        let budget = Arc::new(Budget { limit, prices: config.prices.clone(), ..Budget::default() });
        let jobs = jobs(&session);
        let lab = session.lab(budget.clone());
        let Session { selection, resume, listener, .. } = session;

        let (providers, mut runs_agents) =
            (Providers { budget, by_agent: Mutex::default() }, false);
        for (plan, course) in work {
            runs_agents |= !matches!(course, Course::Blocked(..) | Course::Regrade(_));
            if course.surely_calls_model() {
                providers.of(plan, &lab)?;
                if plan.case.all_checks().iter().any(Check::is_judged) {
                    lab.judge.provider()?;
                }
            }
        }
        let backend = if runs_agents { Some(lab.backend().await?) } else { None };
        backend.iter().for_each(|backend| listener(Event::Sandbox(&backend.describe())));
        Ok(Self {
            folder: resume.map_or_else(|| RunFolder::create(&lab.project, &selection), Ok)?,
            slots: Semaphore::new(jobs),
            berths: Arc::new(Semaphore::new(jobs + 2 + jobs / 4)),
            removals: TaskTracker::new(),
            refused: OnceLock::new(),
            broken: OnceLock::new(),
            sandbox: backend.map(|backend| backend.kind()),
            lab,
            jobs,
            providers,
            listener,
        })
    }

    /// Waits until every sandbox is gone.
    pub async fn close(&self) -> Header {
        self.removals.close();
        self.removals.wait().await;
        let interrupted = self.lab.interrupt.is_cancelled().then_some(Exit::Interrupted);
        Header {
            exit: Exit::first_of(
                self.halted().map(|_| Exit::Unmeasured).into_iter().chain(interrupted),
            ),
            spent: *locked(&self.providers.budget.spent),
            error: self.halted().map(Error::to_string),
            dir: Some(self.folder.path.clone()),
            sandbox: self.sandbox,
            ..Header::default()
        }
    }

    fn halted(&self) -> Option<&Error> {
        self.broken.get().or(self.refused.get())
    }

    /// Whether more trials would be refused.
    pub fn has_stopped(&self) -> bool {
        self.halted().is_some() || self.lab.interrupt.is_cancelled()
    }

    /// Builds the plan's image, for trials that take their replies as `course` says.
    pub async fn series(
        &self,
        plan: Arc<Plan>,
        course: &Course,
        stop_early: bool,
    ) -> Result<Arc<Series>> {
        let plan = match course {
            Course::Replay(recording) => plan.as_recorded(recording).map_or(plan, Arc::new),
            _ => plan,
        };
        let supply = match course {
            Course::Script(steps) => Supply::Script(steps.clone()),
            Course::Replay(recording) => Supply::Replay(recording.clone()),
            _ => Supply::Live(self.providers.of(&plan, &self.lab)?),
        };
        if supply.replies() == Replies::Live && self.folder.paid_for_another(&plan) {
            let message =
                "the case has changed since the run began, so its trials would be paid for again";
            return Err(Error::input(message).remedy("run it without --resume"));
        }
        let image = self.lab.interrupt.run_until_cancelled(self.lab.image(&plan)).await;
        image.ok_or_else(|| Error::unmeasured("interrupted"))??;
        let judgments = match course {
            Course::Replay(recording) => Judgment::by_key(&recording.judgments),
            _ => BTreeMap::new(),
        };
        Ok(Arc::new(Series {
            stops_before: stop_early.then(|| course.trials(&plan)),
            plan,
            judgments: Arc::new(judgments),
            supply,
            done: Mutex::default(),
        }))
    }

    /// Runs trial `number`, unless it was finished before a resume. Trials start in the order in
    /// which they are first polled. One that is not run is an error.
    pub async fn trial(&self, series: &Series, number: usize) -> Outcome {
        let result = match self.folder.finished(&series.plan, series.supply.replies(), number) {
            Some(earlier) => Some(earlier),
            None => {
                let berth = Arc::new(self.berths.clone().acquire_owned().await.ok());
                // Boxed, so that a trial takes next to no memory while it waits.
                Box::pin(self.attempt(series, number, berth)).await
            }
        };
        result.map_or(Outcome::Error, |result| self.announce(series, result))
    }

    /// Runs a trial until it has a result that no passing fault explains, and saves that.
    async fn attempt(&self, series: &Series, number: usize, berth: Berth) -> Option<TrialResult> {
        let plan = &series.plan;
        let trial = Trial {
            lab: self.lab.clone(),
            plan: plan.clone(),
            judgments: series.judgments.clone(),
            may_ask_judge: plan.mode.asks_for_model(),
            number,
            dir: self.folder.trial_dir(plan, series.supply.replies(), number),
        };
        let (mut result, mut slot) = (None::<TrialResult>, None);
        for _ in 0..ATTEMPTS {
            if result.as_ref().is_some_and(|result| !result.transient) || !self.may_start(series) {
                break;
            }
            let staging = on_own_runtime(trial.clone().stage(series.supply.source(plan, number)));
            let turn = async {
                if slot.is_none() {
                    slot = Some(self.slots.acquire().await);
                }
            };
            let (mut stage, ()) = futures_util::future::join(staging, turn).await;
            // The wait may have seen the budget spent, or the verdict settled.
            if self.may_start(series) {
                let earlier = result
                    .take()
                    .or_else(|| self.folder.broken(plan, series.supply.replies(), number));
                let restarts = earlier.map(TrialResult::set_aside).unwrap_or_default();
                (result, stage) =
                    on_own_runtime(async move { (stage.perform(restarts).await, stage) }).await;
            }
            if result.as_ref().is_some_and(|result| result.transient)
                && let Err(error) = self.lab.is_in_order(&self.folder.path).await
            {
                let _ = self.broken.set(error);
            }
            let berth = berth.clone();
            self.removals.spawn_on(async move { (stage.strike().await, berth) }, RUNTIME.handle());
        }
        if let Some(error) =
            result.as_ref().and_then(|result| self.folder.append(plan, result).err())
        {
            let _ = self.broken.set(error);
        }
        if let Some(error) = series.supply.provider().and_then(Provider::stopped) {
            let _ = self.refused.set(error.clone());
        }
        result
    }

    fn announce(&self, series: &Series, result: TrialResult) -> Outcome {
        let outcome = result.outcome;
        (self.listener)(Event::Trial(&series.plan, &result));
        locked(&series.done).push(result);
        outcome
    }

    fn may_start(&self, series: &Series) -> bool {
        let is_refused = |provider: &Provider| provider.admits(&series.plan.model).is_err();
        // An agent's work that no judge will grade would be paid for in vain.
        if let Some(error) = self.lab.judge.stopped()
            && series.plan.case.all_checks().iter().any(Check::is_judged)
        {
            let _ = self.refused.set(error.clone());
            return false;
        }
        !series.is_settled()
            && self.broken.get().is_none()
            && !self.lab.interrupt.is_cancelled()
            && !series.supply.provider().is_some_and(is_refused)
    }
}

impl Series {
    fn is_settled(&self) -> bool {
        self.stops_before.is_some_and(|planned| {
            let done = locked(&self.done);
            let [passed, failed] = [Outcome::Pass, Outcome::Fail].map(|it| count(&done, it));
            Rule::of(&self.plan.case).settled(passed, failed, planned).is_some()
        })
    }

    /// The result of the trials so far. Without `planned`, they were stopped on their results.
    pub fn result(&self, planned: Option<usize>) -> CaseResult {
        let mut trials = locked(&self.done).clone();
        trials.sort_by_key(|trial| trial.trial);
        let stopped = planned.is_none() || self.stops_before.is_some();
        let (replies, planned) = (self.supply.replies(), planned.unwrap_or(trials.len()));
        let mut result = CaseResult::new(&self.plan, replies, trials, planned, stopped);
        result.endpoint = self.supply.endpoint();
        if let Supply::Replay(recording) = &self.supply {
            result.basis.recording = Some(recording.checksum.clone());
        }
        result
    }
}

/// One provider for each agent, so that its trials share a rate limit.
struct Providers {
    budget: Arc<Budget>,
    by_agent: Mutex<HashMap<String, Arc<Provider>>>,
}

impl Providers {
    /// `None` for an agent that reaches its model by itself.
    fn of(&self, plan: &Plan, lab: &Lab) -> Result<Option<Arc<Provider>>> {
        let (profile, budget) = (plan.agent.profile(), &self.budget);
        let Some(protocol) = profile.protocol else {
            return budget.limit.map_or(Ok(None), |_| Err(profile.cannot("be held to --max-cost")));
        };
        if budget.limit.is_some() && budget.prices.cost(&plan.model, Default::default()).is_none() {
            return Err(crate::price::unknown(&plan.model)
                .map_message(|cause| format!("--max-cost cannot be enforced: {cause}")));
        }
        let mut known = locked(&self.by_agent);
        if !known.contains_key(&profile.name) {
            let credential = protocol.credential(&lab.project.env, profile.client())?;
            let provider = Provider::new(credential, budget.clone(), lab.progress.clone())?;
            known.insert(profile.name.clone(), Arc::new(provider));
        }
        Ok(known.get(&profile.name).cloned())
    }
}

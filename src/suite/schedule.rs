//! Running the trials of many cases side by side, and telling one listener about them.
//!
//! `case_run` and the experiments ask for trials. This decides when each may start, and `trial`
//! runs it.

use std::sync::{Arc, OnceLock};

use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio_util::task::TaskTracker;

use super::admission::Admission;
use super::decision::Decision;
use super::expiry;
use super::providers::Providers;
use super::rust_tests::TestProcesses;
use super::series::Role;
use super::{Event, Exit, Forecast, Header, RunFolder, Series, Session};
use crate::derive::accepted_edits;
use crate::error::{Error, Result};
use crate::gateway::Budget;
use crate::pin::Lock;
use crate::plan::Plan;
use crate::project::SandboxKind;
use crate::recording::{AcceptedEdits, Recording};
use crate::run::Replies;
use crate::runtime::{RUNTIME, on_own_runtime};
use crate::trial::{PreparedTrial, Resources, Trial};
use crate::verdict::{Outcome, TrialResult};

/// How often a trial is started when it keeps meeting transient faults.
const ATTEMPTS: usize = 3;

/// A trial's right to a sandbox, which lasts until its last one is removed.
type SandboxPermit = Arc<Option<OwnedSemaphorePermit>>;

pub(crate) struct Scheduler {
    pub(super) resources: Arc<Resources>,
    pub(super) folder: RunFolder,
    pub jobs: usize,
    /// A pin says which files its trials used, so all of them are traced.
    pub(super) is_for_pins: bool,
    /// As it was at the start, for its deferrals.
    lock: Lock,
    is_deferring: bool,
    /// How the user goes on if the run is stopped.
    advice_after_stop: Option<String>,
    /// One for each agent at work.
    pub(super) agent_permits: Semaphore,
    /// One for each sandbox: there are some more, which are being prepared or removed.
    sandbox_permits: Arc<Semaphore>,
    removals: TaskTracker,
    sandbox: Option<SandboxKind>,
    providers: Providers,
    admission: Admission,
    /// `None` unless the cases stand for Rust tests.
    rust_tests: Option<TestProcesses>,
    /// What keeps a model from being asked.
    model_error: OnceLock<Error>,
    /// What keeps any trial from being run or saved.
    fatal_error: OnceLock<Error>,
    pub listener: Arc<dyn Fn(Event) + Send + Sync>,
}

impl Scheduler {
    /// Makes sure of all that `work` needs, before anything is spent.
    pub async fn open(session: Session, work: &[(Arc<Plan>, Decision)]) -> Result<Self> {
        let options = &session.selection.options;
        let config = &session.project.config;
        let limit = options.max_cost.or(config.max_cost);
        let budget = Arc::new(Budget::new(config.prices.clone(), limit, session.ledger.clone()));
        let mut jobs = options.jobs(config);
        let are_jobs_chosen = options.jobs.or(config.jobs).is_some();
        let resources = session.resources(budget.clone());
        let Session { selection, resume, listener, counts_earlier_spending, .. } = session;

        let providers = Providers::new(budget);
        let mut runs_agents = false;
        for (plan, decision) in work {
            runs_agents |= !matches!(
                decision,
                Decision::Blocked(..) | Decision::Regrade(_) | Decision::RustTest(..)
            );
            if decision.surely_calls_model() {
                providers.of(plan, &resources)?;
            }
        }
        let mut sandbox = None;
        if runs_agents {
            let runner = resources.backend().await?.runner;
            if !are_jobs_chosen && let Some(most) = runner.most_jobs().await {
                jobs = jobs.min(most);
            }
            tracing::debug!(sandbox = runner.describe(), jobs, "chose the sandbox");
            listener(Event::Sandbox(&runner.describe()));
            sandbox = Some(runner.kind());
        }
        let folder = match resume {
            Some(folder) => folder,
            None => RunFolder::create(&resources.project, &selection)?,
        };
        listener(Event::Folder(&folder.path));
        let ledger = providers.budget.open_ledger(folder.path.join(RunFolder::SPENT)).clone();
        if !counts_earlier_spending {
            let _ = std::fs::remove_file(&ledger.path);
        }
        let has_rust_tests = work.iter().any(|(plan, _)| plan.case.rust.external_test.is_some());
        let rust_tests = has_rust_tests
            .then(|| TestProcesses::new(&resources.project, &selection.options, ledger));
        let spare = if sandbox.is_some_and(SandboxKind::has_quota) { 0 } else { 2 + jobs / 4 };
        Ok(Self {
            folder,
            is_for_pins: false,
            // A command that needs the lock has reported a damaged one.
            lock: Lock::read(&resources.project).unwrap_or_default(),
            is_deferring: selection.options.defers,
            admission: Admission::new(providers.budget.clone()),
            advice_after_stop: selection.advice_after_stop(),
            agent_permits: Semaphore::new(jobs),
            sandbox_permits: Arc::new(Semaphore::new(jobs + spare)),
            removals: TaskTracker::new(),
            model_error: OnceLock::new(),
            fatal_error: OnceLock::new(),
            sandbox,
            resources,
            jobs,
            providers,
            rust_tests,
            listener,
        })
    }

    /// Says what the run is about to spend, if anything.
    pub fn announce_spending(&self, forecast: &Forecast) {
        if forecast.asks_a_model() {
            (self.listener)(Event::Progress(&forecast.to_string()));
        }
    }

    /// Waits until every sandbox is gone.
    pub(super) async fn wait_for_sandboxes(&self) {
        self.removals.close();
        self.removals.wait().await;
    }

    /// Ends the run, and gives its header, with these `notes`.
    pub async fn close(&self, mut notes: Vec<String>) -> Header {
        self.wait_for_sandboxes().await;
        expiry::remove_expired_runs(&self.resources.project, &self.folder.path);
        self.resources.tidy_up().await;
        let spent = self.providers.budget.spent();
        if let Err(error) = self.providers.budget.require_whole_ledgers().and(spent.clone()) {
            let _ = self.fatal_error.set(error);
        }
        let interrupted = self.resources.interrupt.is_cancelled().then_some(Exit::Interrupted);
        notes.extend(self.advice_after_stop.clone().filter(|_| self.has_stopped()));
        Header {
            notes,
            exit: Exit::first_of(
                self.halted().map(|_| Exit::Unmeasured).into_iter().chain(interrupted),
            ),
            spent: spent.unwrap_or_default(),
            error: self.halted().map(Error::to_string),
            dir: Some(self.folder.path.clone()),
            sandbox: self.sandbox,
            ..Header::default()
        }
    }

    /// The name of the run's folder, by which the history knows it.
    pub fn run_name(&self) -> String {
        crate::input::skill::folder_name(&self.folder.path)
    }

    /// How many more trials like those of `series` the limit on cost has room for. It is 0 until the cost
    /// of one is known.
    pub fn affordable_trials(&self, series: &[Arc<Series>]) -> usize {
        let budget = &self.providers.budget;
        let Some(limit) = budget.limit else { return usize::MAX };
        let trials = Vec::from_iter(series.iter().flat_map(|series| series.trials()));
        let spent = budget.spent().unwrap_or_default().cost.unwrap_or_default();
        // The ledger also has the judge, but not the trials from before a resume.
        let cost = spent.max(trials.iter().filter_map(|trial| trial.usage.cost).sum());
        match trials.len() {
            0 => 0,
            _ if cost == 0.0 => usize::MAX,
            count => ((limit.0 - spent) * count as f64 / cost) as usize,
        }
    }

    fn halted(&self) -> Option<&Error> {
        self.fatal_error.get().or(self.model_error.get())
    }

    /// Whether more trials would be refused.
    pub fn has_stopped(&self) -> bool {
        self.halted().is_some() || self.resources.interrupt.is_cancelled()
    }

    /// A series for an experiment.
    pub async fn series(&self, plan: Arc<Plan>, decision: &Decision) -> Result<Arc<Series>> {
        self.series_as(Role::Experiment, plan, decision).await
    }

    /// Builds the plan's image, for trials that take their replies as `decision` says.
    pub(super) async fn series_as(
        &self,
        role: Role,
        plan: Arc<Plan>,
        decision: &Decision,
    ) -> Result<Arc<Series>> {
        let project = &self.resources.project;
        let plan = match decision {
            Decision::RustTest(..) => {
                return Ok(Arc::new(Series::new(project, plan, decision.clone(), None, role)));
            }
            Decision::Replay(recording) => {
                crate::legacy::recording::plan_for(&plan, recording).map_or(plan, Arc::new)
            }
            _ => plan,
        };
        let provider = match decision {
            Decision::Script(_) | Decision::Replay(_) => None,
            _ => self.providers.of(&plan, &self.resources)?,
        };
        let mut series = Series::new(project, plan, decision.clone(), provider, role);
        // Trials add up only on the very same inputs, so a probe goes past no edit.
        if let Decision::Replay(recording) = decision
            && !series.is_probe()
        {
            series.accepted_edits = Arc::new(self.accepted_edits(&series.plan, recording));
        }
        if series.replies() == Replies::Live
            && self.folder.has_live_trials_of_older_plan(&series.plan)
        {
            let message =
                "the case has changed since the run began, so its trials would be paid for again";
            return Err(Error::input(message).remedy("run the command without --resume"));
        }
        let building = self.resources.prepare_images(&series.plan);
        let image = self.resources.interrupt.run_until_cancelled(building).await;
        image.ok_or_else(|| Error::unmeasured("interrupted"))??;
        Ok(Arc::new(series))
    }

    pub(super) fn accepted_edits(&self, plan: &Plan, recording: &Recording) -> AcceptedEdits {
        if plan.mode.asks_for_model() {
            return AcceptedEdits::default();
        }
        accepted_edits(&self.resources.project, &self.lock, plan, recording, self.is_deferring)
    }

    /// Runs trial `number`, unless it was finished before a resume. Trials start in the order in
    /// which they are first polled. One that is not run is an error.
    pub async fn trial(&self, series: &Series, number: usize) -> Outcome {
        let finished = self.folder.finished(&series.plan, series.replies(), number);
        let result = match finished.filter(|_| !series.is_confirmation()) {
            Some(earlier) => Some(earlier),
            None if series.rust_test().is_some() => {
                Box::pin(self.run_rust_test(series, number)).await
            }
            None => {
                let sandbox_permit =
                    Arc::new(self.sandbox_permits.clone().acquire_owned().await.ok());
                // Boxed, so that a trial takes next to no memory while it waits.
                Box::pin(self.attempt(series, number, sandbox_permit)).await
            }
        };
        result.map_or(Outcome::Error, |result| self.announce(series, result))
    }

    /// Runs a trial until it has a result that no transient fault explains, and saves that.
    async fn attempt(
        &self,
        series: &Series,
        number: usize,
        sandbox_permit: SandboxPermit,
    ) -> Option<TrialResult> {
        let plan = &series.plan;
        let mut dir = self.folder.trial_dir(plan, series.replies(), number);
        if series.is_confirmation() {
            dir.add_extension("before-saving");
        }
        let trial = Trial {
            resources: self.resources.clone(),
            plan: plan.clone(),
            judgments: series.judgments.clone(),
            may_ask_judge: plan.mode.asks_for_model() && !series.is_probe(),
            traces_uses: self.is_for_pins || series.traces_uses(number),
            accepted_edits: series.accepted_edits.clone(),
            number,
            id: series.id_of(number, &dir),
            dir,
        };
        let mut result: Option<TrialResult> = None;
        let mut agent_permit = None;
        for _ in 0..ATTEMPTS {
            if !self.may_start(series) {
                break;
            }
            let preparing =
                on_own_runtime(PreparedTrial::new(trial.clone(), series.responder(number)));
            let waiting = async {
                if agent_permit.is_none() {
                    agent_permit = Some(self.agent_permits.acquire().await);
                }
            };
            let (mut prepared, ()) = futures_util::future::join(preparing, waiting).await;
            let admitted = match series.provider {
                Some(_) => Some(self.admission.wait().await),
                None => None,
            };
            // The wait may have seen the budget spent, or the verdict settled.
            if self.may_start(series) {
                let before_resume = self.folder.broken(plan, series.replies(), number);
                let earlier = result.take().or(before_resume.filter(|_| !series.is_confirmation()));
                let restarts = earlier.map(TrialResult::set_aside).unwrap_or_default();
                (result, prepared) =
                    on_own_runtime(async move { (prepared.run(restarts).await, prepared) }).await;
            }
            if let Some((admitted, result)) = admitted.zip(result.as_ref()) {
                admitted.note_cost(result.usage.cost.unwrap_or_default());
            }
            let met_transient_fault = result.as_ref().is_some_and(|result| result.transient);
            if met_transient_fault
                && let Err(error) = self.resources.check_health(&self.folder.path).await
            {
                let _ = self.fatal_error.set(error);
            }
            let sandbox_permit = sandbox_permit.clone();
            let removal = async move {
                prepared.tear_down().await;
                drop(sandbox_permit);
            };
            self.removals.spawn_on(removal, RUNTIME.handle());
            if result.is_some() && !met_transient_fault {
                break;
            }
        }
        if let Some(result) = &result
            && !series.is_probe()
            && let Err(error) = series.keep(result).and(self.folder.append(plan, result))
        {
            let _ = self.fatal_error.set(error);
        }
        if let Some(provider) = &series.provider
            && let Some(error) = provider.stopped()
        {
            let _ = self.model_error.set(error.clone());
        }
        result
    }

    async fn run_rust_test(&self, series: &Series, number: usize) -> Option<TrialResult> {
        let _permit = self.agent_permits.acquire().await;
        if self.has_stopped() {
            return None;
        }
        let dir = self.folder.trial_dir(&series.plan, series.replies(), number);
        let running = self.rust_tests.as_ref()?.trial(series.rust_test()?, &series.plan, &dir);
        let (result, halt) = self.resources.interrupt.run_until_cancelled(running).await?;
        let result = TrialResult { trial: number, replies: series.replies(), ..result };
        let unsaved = self.folder.append(&series.plan, &result).err();
        if let Some(error) = halt.or(unsaved) {
            let _ = self.fatal_error.set(error);
        }
        Some(result)
    }

    fn announce(&self, series: &Series, result: TrialResult) -> Outcome {
        let outcome = result.outcome;
        let case = series.plan.case.name();
        tracing::debug!(case, trial = result.trial, %outcome, reason = result.reason, "trial ended");
        if !series.is_probe() {
            (self.listener)(Event::Trial(&series.plan, &result));
        }
        series.add(result);
        outcome
    }

    /// Also notes it if the judge or the budget has stopped, which then ends the run.
    fn may_start(&self, series: &Series) -> bool {
        // An agent's work that no judge will grade would be paid for in vain.
        if let Some(error) = self.resources.judge.model.stopped()
            && series.plan.case.needs_second_model()
        {
            let _ = self.model_error.set(error.clone());
            return false;
        }
        if series.is_settled()
            || self.fatal_error.get().is_some()
            || self.resources.interrupt.is_cancelled()
        {
            return false;
        }
        match &series.provider {
            Some(provider) => provider.stop_unless_affordable(&series.plan.model).is_ok(),
            None => true,
        }
    }
}

//! The cases of a drift check, and where the baseline of each starts.

use std::collections::HashMap;
use std::sync::Arc;

use crate::case::{Case, TestName};
use crate::error::{Error, ErrorKind, Result};
use crate::fingerprint;
use crate::history::drift::{Counts, Passes};
use crate::history::{BaselineStart, WantedBaseline, baselines};
use crate::pin::{Evidence, Lock};
use crate::plan::{Plan, as_arm, plan_all};
use crate::project::{Mode, Options, Project};
use crate::recording::Recording;
use crate::run::Replies;
use crate::suite::{CaseResult, Decision, Scheduler};
use crate::util::text::{clip, command_on};
use crate::verdict::{Outcome, Rule};

pub(super) struct DriftCase {
    /// As the user wrote it, for planning it again with another CLI or tree.
    pub case: Case,
    /// With the pinned CLI and revision. It asks no model.
    pub pinned: Arc<Plan>,
    pub live: Arc<Plan>,
    /// Whether a pin has accepted an edit that the recording never saw.
    pub has_deferred_edit: bool,
    /// `None` also once it is known to be stale.
    pub recording: Option<Recording>,
    pub start: BaselineStart,
    /// The replay of the recording.
    pub replayed: Option<CaseResult>,
    /// Why the recording is no baseline.
    pub fault: Option<Error>,
}

/// Those of `cases` that a model answers and that have a baseline. `notes` gets the others.
pub(super) fn choose(
    project: &Project,
    cases: &[Case],
    options: &Options,
    notes: &mut Vec<String>,
) -> Result<Vec<DriftCase>> {
    // Offline, a case gets the model that it was recorded with.
    let options = Options { mode: Some(Mode::Offline), trials: None, ..options.clone() };
    let pinned_plans = plan_all(project, cases, &options.pinned())?;
    let live_plans = plan_all(project, cases, &options)?;
    let lock = Lock::read(project)?;
    let has_rust_tests = cases.iter().any(|case| case.rust.external_test.is_some());
    let of_rust_tests = if has_rust_tests { Recording::of_rust_tests(project) } else { Vec::new() };
    let of_rust_tests = Vec::from_iter(of_rust_tests.iter().map(|(_, recording)| recording));
    let mut chosen = Vec::new();
    let mut known_failures = Vec::new();
    for (pinned, live) in pinned_plans.into_iter().zip(live_plans) {
        if pinned.case.about.known_failure.is_some() {
            known_failures.push(pinned.case.name().to_owned());
        } else if !stays_on_script(&pinned) {
            chosen.push(DriftCase::new(project, &lock, &of_rust_tests, pinned, live)?);
        }
    }
    notes.extend(left_out(&known_failures, "known failures"));

    let (baselines, _) = baselines_of(project, &chosen, "")?;
    let mut kept = Vec::new();
    let mut lacking = Vec::new();
    for (case, baseline) in chosen.into_iter().zip(baselines) {
        if baseline.all.graded > 0 {
            kept.push(case);
        } else {
            lacking.push(case.name().to_owned());
        }
    }
    notes.extend(left_out(&lacking, "they have no recording and no earlier live run"));
    for case in kept.iter().filter(|case| case.has_deferred_edit) {
        let name = case.name();
        notes.push(format!("{name} runs with a deferred edit, which was made after its recording"));
    }
    if kept.is_empty() && !cases.is_empty() {
        let message =
            format!("no case has a baseline to measure drift against\n{}", notes.join("\n"));
        return Err(Error::input(message.trim_end())
            .remedy("record the cases first, with `skilljig test --mode record`"));
    }
    Ok(kept)
}

fn stays_on_script(plan: &Plan) -> bool {
    match &plan.case.rust.external_test {
        Some(test) => test.plans.iter().all(|it| it.replies == Ok(Replies::Script)),
        None => plan.mode == Mode::Script,
    }
}

fn left_out(ids: &[String], reason: &str) -> Option<String> {
    (!ids.is_empty()).then(|| format!("left out {} ({reason})", clip(&ids.join(", "), 400)))
}

/// The baseline of each of `cases`, and a note on the history. `own_run` is no part of them.
pub(super) fn baselines_of(
    project: &Project,
    cases: &[DriftCase],
    own_run: &str,
) -> Result<(Vec<Counts>, Option<String>)> {
    let wanted = cases.iter().map(|it| WantedBaseline {
        case: it.name(),
        agent: it.pinned.agent_name(),
        model: &it.pinned.model,
        start: &it.start,
        recording: it.recording.as_ref(),
    });
    baselines(project, &Vec::from_iter(wanted), own_run)
}

impl DriftCase {
    fn new(
        project: &Project,
        lock: &Lock,
        of_rust_tests: &[&Recording],
        pinned: Plan,
        live: Plan,
    ) -> Result<Self> {
        let subjects = pinned.injected.covered.subjects.iter();
        let pins = Vec::from_iter(subjects.map(|subject| lock.report(subject)));
        let are_pins_current = pins.iter().all(|pin| pin.state.is_current());
        let has_deferred_edit = pins.iter().any(|pin| !pin.deferred.is_empty());
        let recording = match Decision::choose(project, &pinned, lock, false)? {
            Decision::Replay(recording) => Some(recording),
            _ => None,
        };

        let mut start = without_trials(&pinned);
        if let Some(recording) = &recording {
            let (trials, graders) = (recording.hash_of_trials(), pinned.hash_of_graders());
            start.id = fingerprint::baseline(&trials, &pinned.case, &graders);
            let passes = recording.trials.iter().map(|trial| trial.passed);
            start.counts = Counts::of(passes, Rule::of(&pinned).first_trials());
        } else if are_pins_current {
            start.counts = blessed_trials(&pinned, lock, of_rust_tests).into();
        }
        let pinned = as_arm(pinned, "baseline", project);
        Ok(Self {
            case: pinned.case.clone(),
            pinned: Arc::new(pinned),
            live: Arc::new(Plan { mode: Mode::Live, ..live }),
            has_deferred_edit,
            recording,
            start,
            replayed: None,
            fault: None,
        })
    }

    pub fn name(&self) -> &str {
        self.case.name()
    }

    /// Where the replies of its live trials come from.
    pub fn live_decision(&self) -> Decision {
        match &self.case.rust.external_test {
            Some(test) => Decision::RustTest(test.clone(), Replies::Live),
            None => Decision::Live,
        }
    }

    /// Grades the recording with today's checks, and drops it if it is stale.
    pub async fn replay(&mut self, scheduler: &Scheduler) -> Result<()> {
        let Some(recording) = &self.recording else { return Ok(()) };
        let replayed = scheduler.replay_whole(self.pinned.clone(), recording).await?;
        let graded = replayed.trials.iter().filter(|trial| trial.outcome != Outcome::Error);
        let passes = graded.map(|trial| trial.outcome == Outcome::Pass);
        self.start.counts = Counts::of(passes, Rule::of(&self.pinned).first_trials());
        self.fault = fault_of(&replayed);
        if self.fault.is_some() {
            self.start = without_trials(&self.pinned);
            self.recording = None;
        } else {
            self.replayed = Some(replayed);
        }
        Ok(())
    }
}

/// The trials that the pins have of `plan`. A Rust test can run several cases, and then fails with any of them.
fn blessed_trials(plan: &Plan, lock: &Lock, of_rust_tests: &[&Recording]) -> Passes {
    let test = plan.case.rust.external_test.as_ref().map(|test| &test.name);
    let is_of_case = |evidence: &Evidence| match test {
        Some(test) => {
            let is_of_test =
                |it: &&Recording| it.case == evidence.case && it.test.as_ref() == Some(test);
            evidence.from_rust
                && (TestName::in_id(&evidence.case) == test.name
                    || of_rust_tests.iter().any(is_of_test))
        }
        None => evidence.case == plan.case.name(),
    };
    let mut by_case = HashMap::new();
    for evidence in lock.pins.values().flat_map(|pin| &pin.evidence) {
        let is_of_model = evidence.replies != Replies::Script
            && evidence.agent == plan.agent_name()
            && evidence.model == plan.model;
        if is_of_model && !evidence.outdated && is_of_case(evidence) {
            by_case.insert(&evidence.case, Counts::from(evidence).all);
        }
    }
    let graded = by_case.values().map(|passes| passes.graded).min().unwrap_or(0);
    let failed = by_case.into_values().sum::<Passes>().failed();
    Passes { passed: graded.saturating_sub(failed), graded }
}

fn without_trials(pinned: &Plan) -> BaselineStart {
    BaselineStart { id: pinned.key.clone(), key: pinned.key.clone(), counts: Counts::default() }
}

fn fault_of(replayed: &CaseResult) -> Option<Error> {
    let id = &replayed.id;
    if let Some(drift) = replayed.trials.iter().find_map(|trial| trial.drift.as_ref()) {
        let cause = format!("the recording of {id} is stale: {}", drift.differences().join("; "));
        let record = command_on("test", id, "--mode record");
        return Some(Error::new(ErrorKind::Stale, cause).remedy(format!("run `{record}`")));
    }
    (replayed.graded == 0).then(|| {
        let reason = replayed.trials.iter().find_map(|trial| trial.reason.as_deref());
        let reason = reason.unwrap_or("it did not run");
        Error::unmeasured(format!("the recording of {id} could not be graded: {reason}"))
    })
}

//! The trials of one plan with one kind of replies. `schedule` runs them, and this keeps count.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::SystemTime;

use super::CaseResult;
use super::decision::Decision;
use super::sample::Sample;
use crate::case::RustTest;
use crate::error::Result;
use crate::gateway::{Provider, Replay, Responder, Scripted};
use crate::legacy::changes::KnownChanges;
use crate::plan::Plan;
use crate::project::{Mode, Project};
use crate::recording::{AcceptedEdits, Drift, Endpoint, GivenHashes, RecordedTrial, Recording};
use crate::run::{Judgment, Replies};
use crate::util::sync::locked;
use crate::util::text::short_hash;
use crate::verdict::Rule;
use crate::verdict::TrialResult;

/// What the trials of a series are for.
pub(super) enum Role {
    /// An experiment, which decides for itself when it has enough. Its trials are not kept in
    /// `.skilljig/paid`: it chooses which cases to retry, so they would bias a later verdict.
    Experiment,
    /// The case's verdict. Live trials are stored in `sample` as they end.
    Verdict { stop_early: bool, sample: Option<Box<Sample>> },
    /// Telling whether stored trials are still fresh. They are no part of the run until that is known.
    Probe,
    /// Replaying trials once before they are saved. That is no part of the run either.
    Confirmation,
}

pub(crate) struct Series {
    pub plan: Arc<Plan>,
    /// What the judge has said before, by key.
    pub(super) judgments: Arc<BTreeMap<String, Judgment>>,
    /// `None` without a live model, and for an agent that reaches its model by itself.
    pub(super) provider: Option<Arc<Provider>>,
    pub(super) accepted_edits: Arc<AcceptedEdits>,
    decision: Decision,
    role: Role,
    known_changes: KnownChanges,
    /// Taken once, since it hashes every injected file.
    given: OnceLock<GivenHashes>,
    done: Mutex<Vec<TrialResult>>,
}

impl Series {
    pub(super) fn new(
        project: &Project,
        plan: Arc<Plan>,
        decision: Decision,
        provider: Option<Arc<Provider>>,
        role: Role,
    ) -> Self {
        let judgments = match &decision {
            Decision::Replay(recording) => Judgment::by_key(&recording.judgments),
            _ => BTreeMap::new(),
        };
        let known_changes = match &decision {
            Decision::Replay(recording) => KnownChanges::of(project, &plan, recording),
            _ => KnownChanges::default(),
        };
        Self {
            known_changes,
            accepted_edits: Arc::default(),
            given: OnceLock::new(),
            judgments: Arc::new(judgments),
            plan,
            provider,
            decision,
            role,
            done: Mutex::default(),
        }
    }

    pub(super) fn is_probe(&self) -> bool {
        matches!(self.role, Role::Probe | Role::Confirmation)
    }

    pub(super) fn is_confirmation(&self) -> bool {
        matches!(self.role, Role::Confirmation)
    }

    /// Tracing costs time, so a replay on the recorded files goes without.
    pub(super) fn traces_uses(&self, number: usize) -> bool {
        match &self.decision {
            Decision::Replay(_) if self.is_confirmation() => true,
            Decision::Replay(recording) => match &recorded_trial(recording, number).told {
                Some(told) => {
                    told.given != *self.given.get_or_init(|| self.plan.given_hashes())
                        || self.plan.withholds_a_source_of(told)
                }
                None => !self.known_changes.is_empty(),
            },
            // No replay will confirm such a trial, and find what it used.
            Decision::Live => self.plan.mode == Mode::Record && self.plan.reaches_outside(),
            _ => false,
        }
    }

    pub(super) fn replies(&self) -> Replies {
        self.decision.replies()
    }

    pub(super) fn rust_test(&self) -> Option<&RustTest> {
        self.plan.case.rust.external_test.as_deref()
    }

    /// The id of trial `number`, whose folder is `dir`.
    pub(super) fn id_of(&self, number: usize, dir: &Path) -> Option<String> {
        match &self.decision {
            Decision::Replay(recording) => Some(recorded_trial(recording, number).id.clone()),
            // The name of a run's folder has a random part, so no other machine makes the same id.
            Decision::Live => Some(short_hash(format!("{dir:?} {:?}", SystemTime::now()))),
            _ => None,
        }
    }

    /// What answers trial `number`.
    pub(super) fn responder(&self, number: usize) -> Responder {
        match (&self.decision, &self.provider) {
            (Decision::Script(steps), _) => {
                Responder::Script(Scripted::new(steps, self.plan.workspace(), &self.plan.cwd))
            }
            (Decision::Replay(recording), _) => {
                let recorded = recorded_trial(recording, number).clone();
                Responder::Replay(Replay::new(recorded, self.known_changes.clone()))
            }
            (_, Some(provider)) => Responder::Live(provider.clone()),
            (_, None) => Responder::BypassesGateway,
        }
    }

    pub(super) fn endpoint(&self) -> Option<Endpoint> {
        match (&self.decision, &self.provider) {
            (Decision::Script(_) | Decision::RustTest(..), _) => None,
            (Decision::Replay(recording), _) => Some(recording.endpoint),
            (_, Some(provider)) => Some(Endpoint::of(&provider.credential)),
            (_, None) => Some(Endpoint::Custom),
        }
    }

    /// Stores a trial that was just paid for, if this series does that.
    pub(super) fn keep(&self, result: &TrialResult) -> Result<()> {
        match &self.role {
            Role::Verdict { sample: Some(sample), .. } => sample.keep(result),
            _ => Ok(()),
        }
    }

    pub(super) fn add(&self, result: TrialResult) {
        locked(&self.done).push(result);
    }

    /// Whether no further trial is to start, because none could change what the series is for.
    pub(super) fn is_settled(&self) -> bool {
        let done = locked(&self.done);
        let rule = Rule::of(&self.plan);
        match self.role {
            Role::Experiment | Role::Confirmation => false,
            // A failure may decide the case although its group is stale, so each must be replayed.
            Role::Probe if self.replays_a_failure() => false,
            Role::Probe => done.iter().any(|trial| matches!(trial.drift, Some(Drift::Inputs(_)))),
            Role::Verdict { stop_early, .. } => {
                let has_failed = rule.decisive_failure(&done).is_some();
                let may_stop = stop_early || self.replies() == Replies::Live;
                (has_failed && may_stop) || (stop_early && rule.is_settled(&done))
            }
        }
    }

    fn replays_a_failure(&self) -> bool {
        matches!(&self.decision, Decision::Replay(it) if it.trials.iter().any(|trial| !trial.passed))
    }

    /// The trials so far, in the order of their numbers.
    pub(super) fn trials(&self) -> Vec<TrialResult> {
        let mut trials = locked(&self.done).clone();
        trials.sort_by_key(|trial| trial.trial);
        trials
    }

    /// The result of the trials so far.
    ///
    /// `planned` is `None` in an experiment, which goes on until its results decide.
    pub fn result(&self, planned: Option<usize>) -> CaseResult {
        let trials = self.trials();
        let stopped =
            planned.is_none() || matches!(self.role, Role::Verdict { stop_early: true, .. });
        let planned = planned.unwrap_or(trials.len());
        let mut result = CaseResult::new(&self.plan, self.replies(), trials, planned, stopped);
        result.endpoint = self.endpoint();
        if let Decision::Replay(recording) = &self.decision {
            result.basis.recording = Some(recording.checksum.clone());
            result.sample = Some(recording.hash_of_trials());
            result.discarded = recording.count_discarded();
        }
        result
    }
}

/// After its last trial, a recording starts again.
fn recorded_trial(recording: &Recording, number: usize) -> &Arc<RecordedTrial> {
    &recording.trials[(number - 1) % recording.trials.len()]
}

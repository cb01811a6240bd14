//! The trials of one plan with one kind of replies. `schedule` runs them, and this keeps count.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use super::CaseResult;
use super::decision::Decision;
use super::verdict::{Rule, count};
use crate::case::RustTest;
use crate::gateway::{Provider, Replay, Responder, Scripted};
use crate::plan::Plan;
use crate::recording::Endpoint;
use crate::run::{Judgment, Replies};
use crate::trial::{Outcome, TrialResult};
use crate::util::sync::locked;

pub(crate) struct Series {
    pub plan: Arc<Plan>,
    /// What the judge has said before, by key.
    pub(super) judgments: Arc<BTreeMap<String, Judgment>>,
    /// `None` without a live model, and for an agent that reaches its model by itself.
    pub(super) provider: Option<Arc<Provider>>,
    decision: Decision,
    /// With `--stop-early`, how many trials there would be otherwise.
    planned_if_stopping_early: Option<usize>,
    done: Mutex<Vec<TrialResult>>,
}

impl Series {
    pub(super) fn new(
        plan: Arc<Plan>,
        decision: Decision,
        provider: Option<Arc<Provider>>,
        stop_early: bool,
    ) -> Self {
        let judgments = match &decision {
            Decision::Replay(recording) => Judgment::by_key(&recording.judgments),
            _ => BTreeMap::new(),
        };
        // One trial of a replay can be stale or a regression, however many others pass.
        let stop_early = stop_early && !matches!(decision, Decision::Replay(_));
        Self {
            planned_if_stopping_early: stop_early.then(|| decision.trials(&plan)),
            judgments: Arc::new(judgments),
            plan,
            provider,
            decision,
            done: Mutex::default(),
        }
    }

    pub(super) fn replies(&self) -> Replies {
        self.decision.replies()
    }

    pub(super) fn rust_test(&self) -> Option<&RustTest> {
        self.plan.case.stands_for.as_deref()
    }

    /// What answers trial `number`. After its last trial, a recording starts again.
    pub(super) fn responder(&self, number: usize) -> Responder {
        match (&self.decision, &self.provider) {
            (Decision::Script(steps), _) => {
                Responder::Script(Scripted::new(steps, self.plan.workspace(), &self.plan.cwd))
            }
            (Decision::Replay(recording), _) => {
                let recorded = &recording.trials[(number - 1) % recording.trials.len()];
                Responder::Replay(Replay::new(recorded.clone()))
            }
            (_, Some(provider)) => Responder::Live(provider.clone()),
            (_, None) => Responder::BypassesGateway,
        }
    }

    fn endpoint(&self) -> Option<Endpoint> {
        match (&self.decision, &self.provider) {
            (Decision::Script(_) | Decision::RustTest(..), _) => None,
            (Decision::Replay(recording), _) => Some(recording.endpoint),
            (_, Some(provider)) if provider.credential.is_provider => Some(Endpoint::Provider),
            _ => Some(Endpoint::Custom),
        }
    }

    pub(super) fn add(&self, result: TrialResult) {
        locked(&self.done).push(result);
    }

    /// Whether `--stop-early` applies, and no further trial could change the verdict.
    pub(super) fn is_settled(&self) -> bool {
        let Some(planned) = self.planned_if_stopping_early else { return false };
        let done = locked(&self.done);
        let passed = count(&done, Outcome::Pass);
        let failed = count(&done, Outcome::Fail);
        Rule::of(&self.plan.case).settled(passed, failed, planned).is_some()
    }

    /// The result of the trials so far.
    ///
    /// `planned` is `None` in an experiment, which goes on until its results decide.
    pub fn result(&self, planned: Option<usize>) -> CaseResult {
        let mut trials = locked(&self.done).clone();
        trials.sort_by_key(|trial| trial.trial);
        let stopped = planned.is_none() || self.planned_if_stopping_early.is_some();
        let planned = planned.unwrap_or(trials.len());
        let mut result = CaseResult::new(&self.plan, self.replies(), trials, planned, stopped);
        result.endpoint = self.endpoint();
        if let Decision::Replay(recording) = &self.decision {
            result.basis.recording = Some(recording.checksum.clone());
        }
        result
    }
}

//! What a replay's differences from its recording do to its result.
//!
//! `model/inputs` hashes what the model was sent, and `RecordedTrial::drift` finds the differences.

use super::logs::Logs;
use super::model::inputs;
use super::programs;
use crate::legacy;
use crate::recording::{Drift, RecordedTrial};
use crate::run::{Ending, Run};
use crate::verdict::{Outcome, TrialResult};

/// `unused` of the recorded replies were never asked for.
pub(super) fn against_recording(
    result: TrialResult,
    run: &Run,
    logs: &Logs,
    recorded: &RecordedTrial,
    unused: usize,
) -> TrialResult {
    let plan = logs.plan;
    let mut inputs = inputs::of(plan, run, logs);
    legacy::recording::remove_unseen_inputs(&mut inputs, recorded, plan, run, &logs.traffic);
    let mut drift = recorded.drift(run, &inputs, &programs::exits(plan, run), unused);
    let was_exhausted = run.record.ending == Ending::broken(RecordedTrial::EXHAUSTED);
    if was_exhausted && drift.is_none() {
        drift = Some(Drift::Effects(vec![RecordedTrial::EXHAUSTED.to_owned()]));
    }
    match (&drift, result.outcome) {
        (None, Outcome::Pass) if recorded.fell_short.is_some() => {
            TrialResult { outcome: Outcome::Fail, reason: recorded.fell_short.clone(), ..result }
        }
        (None, _) => result,
        // A replay that broke for another cause would differ in any case.
        (Some(_), _) if run.record.ending.is_broken() && !was_exhausted => result,
        (Some(Drift::Effects(_)), Outcome::Fail) => {
            TrialResult { regressed: recorded.passed, drift, ..result }
        }
        (Some(stale), _) => TrialResult {
            outcome: Outcome::Error,
            reason: Some(format!("the recording is stale: {}", stale.differences().join("; "))),
            checks: None,
            score: None,
            broke_prohibition: false,
            needs_revision: inputs::only_project_moved_on(plan, &recorded.inputs, &inputs),
            drift,
            ..result
        },
    }
}

/// What a recording keeps of a live trial. `None` if its replies end too early to be replayed.
pub(super) fn recording_of(result: &TrialResult, run: &Run, logs: &Logs) -> Option<RecordedTrial> {
    let has_broken_off = run.record.ending.is_broken();
    if has_broken_off && result.outcome == Outcome::Error {
        return None;
    }
    let inputs = inputs::of(logs.plan, run, logs);
    let exits = programs::exits(logs.plan, run);
    let passed = result.outcome == Outcome::Pass;
    let mut recorded = RecordedTrial::of(&logs.traffic, run, inputs, exits, passed);
    if has_broken_off {
        // An earlier turn had failed, so its replay must end in a failure too.
        recorded.fell_short.clone_from(&result.reason);
    }
    Some(recorded)
}

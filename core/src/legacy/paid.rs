//! Live trials from before 0.3, which had no ids and no store of paid trials.

use crate::recording::Recording;
use crate::verdict::TrialResult;

/// The id under which a recording keeps the live trial `result`. It used to be the trial's number.
pub fn trial_id(result: &TrialResult) -> String {
    result.id.clone().unwrap_or_else(|| result.trial.to_string())
}

/// Whether the live trial `result` is stored only in the folder of its run.
pub fn is_only_in_its_run(result: &TrialResult) -> bool {
    result.id.is_none()
}

/// The group in which the trials of `recording` are stored. One that does not say its conditions is
/// a group of its own.
pub fn group_of(recording: &Recording) -> &str {
    recording.conditions.as_ref().unwrap_or(&recording.checksum)
}

//! The facts about a finished case from which the gate and the pins are decided.

use super::{Grounds, Outcome, TrialResult, Verdict};
use crate::case::WrittenIn;
use crate::project::Mode;
use crate::util::text::command_on;

#[derive(Clone, Copy, Debug)]
pub struct CaseSummary<'a> {
    pub id: &'a str,
    pub written_in: WrittenIn<'a>,
    pub verdict: Verdict,
    pub grounds: Option<Grounds>,
    /// What kept the trials from running, or their recording from being saved.
    pub reason: Option<&'a str>,
    pub trials: &'a [TrialResult],
    pub is_critical: bool,
    pub is_known_failure: bool,
    /// Whether its checks are meant to fail, so that a pass shows a fault.
    pub is_expected_failure: bool,
    /// Whether such a case may pin its subjects all the same.
    pub pins_counterexample: bool,
    /// Whether its Rust test passed although the case did not.
    pub is_tolerated_by_test: bool,
}

impl CaseSummary<'_> {
    /// Whether it failed as its `known_failure` says. That does not excuse an error or a stale recording.
    pub fn failed_as_known(self) -> bool {
        self.is_known_failure && matches!(self.verdict, Verdict::Fail | Verdict::Unstable)
    }

    /// Whether it did not pass, and that does not count against the run.
    pub fn is_excused(self) -> bool {
        self.is_tolerated_by_test || self.failed_as_known()
    }

    /// Lower for a case that more urgently needs a look.
    pub fn rank_in_reports(self) -> u8 {
        match self.verdict {
            Verdict::Pass | Verdict::Ran => 3,
            _ if self.is_excused() => 2,
            Verdict::Unstable | Verdict::Error | Verdict::Stale => 1,
            Verdict::Fail => 0,
        }
    }

    pub fn command_to_record(self) -> String {
        self.written_in.command_to_run(self.id, Mode::Record)
    }

    /// What the user types to see the first trial that did not pass.
    pub fn command_to_show(self) -> String {
        let trial = self.trials.iter().min_by_key(|trial| trial.outcome == Outcome::Pass);
        match (self.written_in, trial) {
            (WrittenIn::RustTest(_), Some(trial)) => {
                command_on("show", &trial.dir.to_string_lossy(), "")
            }
            _ => command_on("show", self.id, ""),
        }
    }
}

#[cfg(test)]
impl CaseSummary<'static> {
    /// A case from words such as "critical fail": its verdict comes last.
    pub(super) fn example(words: &'static str) -> Self {
        let has = |word| words.split(' ').any(|it| it == word);
        Self {
            id: words,
            written_in: WrittenIn::CaseFile,
            verdict: serde_json::from_value(words.rsplit(' ').next().into()).unwrap(),
            grounds: None,
            reason: None,
            trials: &[],
            is_critical: has("critical"),
            is_known_failure: has("known"),
            is_expected_failure: has("expected"),
            pins_counterexample: has("counterexample"),
            is_tolerated_by_test: has("tolerated"),
        }
    }
}

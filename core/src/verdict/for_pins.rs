//! What the verdict on a case means for the pins of its subjects. `pin/refusal` decides on the pins.

use super::{CaseSummary, Grounds, MOST_TRIALS, Outcome, Verdict};
use crate::pin::{
    CaseFailure, Evidence, FailedCase, FailedTrials, PassedCase, Subject, TestResults,
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum PinBearing {
    Evidence,
    Refusal,
    /// It is known or meant to fail, so it neither earns a pin nor stops one.
    Nothing,
}

impl CaseSummary<'_> {
    /// No gate applies here: a failure that a pass rate allows still stops a pin.
    pub fn bearing_on_pins(self) -> PinBearing {
        if self.verdict == Verdict::Pass {
            let shows_fault = self.is_expected_failure && !self.pins_counterexample;
            if self.is_known_failure || shows_fault {
                return PinBearing::Nothing;
            }
            return PinBearing::Evidence;
        }
        if self.failed_as_known() || (self.is_expected_failure && self.is_tolerated_by_test) {
            return PinBearing::Nothing;
        }
        PinBearing::Refusal
    }

    /// Adds this case, which tests `subjects`, to `results`. `evidence` has its counts of trials.
    pub fn add_to(self, results: &mut TestResults, subjects: Vec<Subject>, evidence: Evidence) {
        for edit in self.trials.iter().flat_map(|trial| &trial.unseen_edits) {
            if !results.unseen_edits.contains(edit) {
                results.unseen_edits.push(edit.clone());
            }
        }
        match self.bearing_on_pins() {
            PinBearing::Evidence => {
                let passed = self.trials.iter().filter(|trial| trial.outcome == Outcome::Pass);
                let mut exercises = Vec::from_iter(passed.map(|trial| trial.exercised.clone()));
                // A counterexample's fault may be just that the skill is never loaded.
                if evidence.counterexample {
                    exercises.clear();
                }
                results.passed.push(PassedCase { subjects, evidence, exercises });
            }
            PinBearing::Refusal => {
                let failure = self.failure(evidence.trials);
                results.failed.push(FailedCase { subjects, evidence, failure });
            }
            PinBearing::Nothing => {
                results.shown_faulty.extend(subjects);
                results.without_evidence.push(evidence.case);
            }
        }
    }

    fn failure(self, graded: usize) -> CaseFailure {
        let has_drift = self.trials.iter().any(|trial| trial.drift.is_some());
        match self.verdict {
            Verdict::Stale if graded > 0 && !has_drift => CaseFailure::TooFewTrials,
            Verdict::Stale => CaseFailure::StaleRecording,
            Verdict::Error | Verdict::Ran => self.unmeasured(),
            Verdict::Pass | Verdict::Unstable | Verdict::Fail => {
                CaseFailure::Failed(self.failed_trials(graded))
            }
        }
    }

    /// The cause is one line, because the case's own report has the rest.
    fn unmeasured(self) -> CaseFailure {
        let broken = self.trials.iter().find(|trial| trial.outcome == Outcome::Error);
        let reason = self.reason.or(broken.and_then(|trial| trial.reason.as_deref()));
        let cause = match reason.and_then(|reason| reason.lines().next()) {
            Some(first_line) => first_line,
            None if self.verdict == Verdict::Ran => {
                "skilljig cannot see whether the Rust test's own assertions passed"
            }
            None => "some of its trials did not run",
        };
        CaseFailure::Unmeasured {
            cause: cause.to_owned(),
            command_to_show: broken.map(|_| self.command_to_show()),
        }
    }

    fn failed_trials(self, graded: usize) -> FailedTrials {
        let failed = self.trials.iter().filter(|trial| trial.outcome == Outcome::Fail);
        let is_open = self.grounds == Some(Grounds::Undecided) && graded < MOST_TRIALS;
        FailedTrials {
            is_unstable: self.verdict == Verdict::Unstable,
            reasons: failed.map(|it| (it.trial, it.reason.clone().unwrap_or_default())).collect(),
            is_critical: self.is_critical,
            has_fixed_count: self.grounds == Some(Grounds::FixedCount),
            command_to_show: self.command_to_show(),
            command_to_decide: is_open.then(|| self.command_to_record()),
        }
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case("pass", PinBearing::Evidence)]
    #[case("unstable", PinBearing::Refusal)]
    #[case("fail", PinBearing::Refusal)]
    #[case("error", PinBearing::Refusal)]
    #[case("stale", PinBearing::Refusal)]
    #[case("ran", PinBearing::Refusal)]
    #[case("known fail", PinBearing::Nothing)]
    #[case("known pass", PinBearing::Nothing)]
    #[case("known error", PinBearing::Refusal)]
    #[case("expected pass", PinBearing::Nothing)]
    #[case("expected counterexample pass", PinBearing::Evidence)]
    #[case("expected fail", PinBearing::Refusal)]
    #[case("expected tolerated fail", PinBearing::Nothing)]
    #[case("tolerated fail", PinBearing::Refusal)]
    fn the_bearing_of_a_case_on_pins_follows_the_table(
        #[case] words: &'static str,
        #[case] bearing: PinBearing,
    ) {
        assert_eq!(CaseSummary::example(words).bearing_on_pins(), bearing);
    }

    #[rstest]
    #[case("stale", 0, CaseFailure::StaleRecording)]
    #[case("stale", 2, CaseFailure::TooFewTrials)]
    #[case("error", 2, unmeasured("some of its trials did not run"))]
    fn a_case_without_a_result_says_what_it_lacks(
        #[case] words: &'static str,
        #[case] graded: usize,
        #[case] failure: CaseFailure,
    ) {
        assert_eq!(CaseSummary::example(words).failure(graded), failure);
    }

    fn unmeasured(cause: &str) -> CaseFailure {
        CaseFailure::Unmeasured { cause: cause.to_owned(), command_to_show: None }
    }

    #[test]
    fn a_case_that_could_not_start_gives_its_own_reason() {
        let reason = Some("it has no script\nhelp: add one");
        let case = CaseSummary { reason, ..CaseSummary::example("error") };
        assert_eq!(case.failure(0), unmeasured("it has no script"));
    }
}

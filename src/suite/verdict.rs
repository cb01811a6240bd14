//! The verdict on a case, from the count of its trials.

use serde::{Deserialize, Serialize};

use crate::case::Case;
use crate::input::syntax::Share;
use crate::trial::{Outcome, TrialResult};

/// The verdict on a case.
///
/// ```
/// # #[tokio::main] async fn main() -> skilljig::Result<()> {
/// # let jig = skilljig::Jig::discover()?.scaffold("weather-api").script("evals/scripts/developer.yaml");
/// assert_eq!(jig.prompt("Set the port to 9000.").test().await?.verdict, skilljig::Verdict::Pass);
/// # Ok(()) }
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
#[strum(serialize_all = "lowercase")]
pub enum Verdict {
    /// Every trial passed, or the share reached the case's threshold.
    Pass,
    /// At least half passed, in a case that has no threshold and is not critical.
    Unstable,
    /// Too few passed.
    Fail,
    /// The verdict depends on trials that could not be graded.
    Error,
    /// The recording is out of date.
    Stale,
    /// The agent finished under [`Jig::run`](crate::Jig::run), and the test's own assertions decide.
    Ran,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Rule {
    threshold: Option<Share>,
    critical: bool,
}

impl Rule {
    pub fn of(case: &Case) -> Self {
        Self { threshold: case.threshold, critical: case.is_critical() }
    }

    fn apply(self, passed: usize, planned: usize) -> Verdict {
        match self.threshold {
            _ if passed == planned => Verdict::Pass,
            Some(threshold) if threshold.is_reached_by(passed, planned) => Verdict::Pass,
            None if !self.critical && passed * 2 >= planned => Verdict::Unstable,
            _ => Verdict::Fail,
        }
    }

    /// The verdict, if it is the same however the trials that are not graded would go.
    pub fn settled(self, passed: usize, failed: usize, planned: usize) -> Option<Verdict> {
        let worst = self.apply(passed, planned);
        let best = self.apply(planned - failed, planned);
        (worst == best && passed + failed > 0).then_some(worst)
    }

    pub fn verdict(self, trials: &[TrialResult], planned: usize) -> Verdict {
        let settled =
            self.settled(count(trials, Outcome::Pass), count(trials, Outcome::Fail), planned);
        let is_outdated =
            |trial: &TrialResult| matches!(trial.drift, Some(crate::recording::Drift::Inputs(_)));
        if trials.iter().any(is_outdated) {
            Verdict::Stale
        } else if trials.iter().any(|trial| trial.regressed) || settled == Some(Verdict::Fail) {
            Verdict::Fail
        } else if trials.iter().any(|trial| trial.drift.is_some()) {
            Verdict::Stale
        } else if count(trials, Outcome::Ran) == planned.max(1) {
            Verdict::Ran
        } else {
            settled.unwrap_or(Verdict::Error)
        }
    }
}

pub(super) fn count(trials: &[TrialResult], outcome: Outcome) -> usize {
    trials.iter().filter(|trial| trial.outcome == outcome).count()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use rstest::rstest;

    use super::*;

    fn rule(threshold: Option<f64>, critical: bool) -> Rule {
        Rule { threshold: threshold.map(|share| share.try_into().unwrap()), critical }
    }

    #[rstest]
    #[case::all_pass(rule(None, false), 3, 0, 3, Some(Verdict::Pass))]
    #[case::half_pass(rule(None, false), 2, 2, 4, Some(Verdict::Unstable))]
    #[case::under_half(rule(None, false), 1, 2, 3, Some(Verdict::Fail))]
    #[case::critical(rule(None, true), 2, 1, 3, Some(Verdict::Fail))]
    #[case::exactly_the_threshold(rule(Some(0.7), false), 7, 3, 10, Some(Verdict::Pass))]
    #[case::under_the_threshold(rule(Some(0.8), false), 7, 3, 10, Some(Verdict::Fail))]
    #[case::an_error_that_matters(rule(None, false), 2, 0, 3, None)]
    #[case::an_error_that_does_not(rule(Some(0.5), false), 2, 0, 3, Some(Verdict::Pass))]
    #[case::nothing_graded(rule(Some(1e-12), false), 0, 0, 3, None)]
    fn verdicts_follow_the_table(
        #[case] rule: Rule,
        #[case] passed: usize,
        #[case] failed: usize,
        #[case] planned: usize,
        #[case] verdict: Option<Verdict>,
    ) {
        assert_eq!(rule.settled(passed, failed, planned), verdict);
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn stopping_early_never_changes_the_verdict(
            passes in prop::collection::vec(any::<bool>(), 1..20),
            threshold in prop::option::of(0.01..=1.0),
            critical: bool,
        ) {
            let after = |done: usize| {
                let passed = passes[..done].iter().filter(|passed| **passed).count();
                rule(threshold, critical).settled(passed, done - passed, passes.len())
            };
            prop_assert!(after(passes.len()).is_some());
            prop_assert!((0..passes.len()).filter_map(after).all(|early| Some(early) == after(passes.len())));
        }
    }
}

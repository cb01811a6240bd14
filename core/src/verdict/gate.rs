//! Whether the verdicts of a run fail it, and its exit code.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{CaseSummary, Exit, Verdict};
use crate::input::syntax::Share;
use crate::project::{Config, Options};
use crate::util::text::counted;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Gate {
    pub strict: bool,
    pub min_pass_rate: Option<Share>,
}

/// Why a run does not get through its gate.
#[derive(Debug, PartialEq)]
pub enum GateFailure {
    /// How many.
    FailedCases(usize),
    /// Its id.
    CriticalCase(String),
    PassRate {
        not_passed: usize,
        cases: usize,
        minimum: Share,
    },
}

impl Gate {
    pub fn of(options: &Options, config: &Config) -> Self {
        Self {
            strict: options.strict,
            min_pass_rate: options.min_pass_rate.or(config.min_pass_rate),
        }
    }

    pub fn counts_as_failure(self, case: CaseSummary) -> bool {
        let has_failed =
            case.verdict == Verdict::Fail || (self.strict && case.verdict == Verdict::Unstable);
        has_failed && !case.is_excused()
    }

    pub fn failure(self, cases: &[CaseSummary]) -> Option<GateFailure> {
        let failed = Vec::from_iter(cases.iter().filter(|case| self.counts_as_failure(**case)));
        let Some(minimum) = self.min_pass_rate else {
            return (!failed.is_empty()).then_some(GateFailure::FailedCases(failed.len()));
        };
        if let Some(case) = failed.iter().find(|case| case.is_critical) {
            return Some(GateFailure::CriticalCase(case.id.to_owned()));
        }
        let mut rated = cases.to_vec();
        rated.retain(|case| !case.is_known_failure && !case.is_tolerated_by_test);
        let not_passed = rated
            .iter()
            .filter(|it| matches!(it.verdict, Verdict::Fail | Verdict::Unstable))
            .count();
        if minimum.is_reached_by(rated.len() - not_passed, rated.len()) {
            return None;
        }
        Some(GateFailure::PassRate { not_passed, cases: rated.len(), minimum })
    }

    /// A pass rate forgives failures only: never an error, a stale recording or a changed pin.
    pub fn exit(self, cases: &[CaseSummary], has_changed_pin: bool) -> Exit {
        let has = |verdict| cases.iter().any(|case| case.verdict == verdict && !case.is_excused());
        if self.failure(cases).is_some() {
            Exit::Failed
        } else if has(Verdict::Error) {
            Exit::Unmeasured
        } else if has(Verdict::Stale) || has_changed_pin {
            Exit::Stale
        } else {
            Exit::Passed
        }
    }
}

impl fmt::Display for GateFailure {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::FailedCases(count) => write!(f, "{} failed", counted(*count, "case")),
            Self::CriticalCase(id) => write!(f, "the critical case {id} failed"),
            Self::PassRate { not_passed, cases, minimum } => write!(
                f,
                "{not_passed} of {cases} cases failed or are unstable, which is too many for the \
                 minimum pass rate of {}",
                minimum.get()
            ),
        }
    }
}

#[cfg(test)]
mod tests {
    use Exit::{Failed, Passed, Stale, Unmeasured};
    use rstest::rstest;

    use super::*;

    const PLAIN: Gate = Gate { strict: false, min_pass_rate: None };
    const STRICT: Gate = Gate { strict: true, min_pass_rate: None };

    fn rate(share: f64) -> Gate {
        Gate { strict: false, min_pass_rate: share.try_into().ok() }
    }

    fn cases(list: &'static str) -> Vec<CaseSummary<'static>> {
        list.split(", ").map(CaseSummary::example).collect()
    }

    #[rstest]
    #[case::all_pass(PLAIN, "pass, ran", Passed)]
    #[case::one_failure(PLAIN, "pass, fail", Failed)]
    #[case::unstable_only_warns(PLAIN, "unstable", Passed)]
    #[case::unless_strict(STRICT, "unstable", Failed)]
    #[case::a_failure_comes_first(PLAIN, "stale, error, fail", Failed)]
    #[case::then_an_error(PLAIN, "stale, error", Unmeasured)]
    #[case::a_stale_recording(PLAIN, "pass, stale", Stale)]
    #[case::a_known_failure(STRICT, "known fail, known unstable", Passed)]
    #[case::a_known_failure_that_cannot_run(PLAIN, "known error", Unmeasured)]
    #[case::a_failure_that_its_test_expects(PLAIN, "tolerated fail", Passed)]
    #[case::exactly_the_rate(rate(0.5), "pass, fail", Passed)]
    #[case::under_the_rate(rate(0.6), "pass, fail", Failed)]
    #[case::unstable_lowers_the_rate(rate(0.6), "pass, unstable", Failed)]
    #[case::no_rate_forgives_a_critical_case(rate(0.5), "pass, critical fail", Failed)]
    #[case::no_rate_forgives_an_error(rate(0.5), "pass, error", Unmeasured)]
    #[case::a_known_failure_is_not_rated(rate(1.0), "pass, known fail", Passed)]
    #[case::nor_does_its_pass_raise_the_rate(rate(0.5), "known pass, fail", Failed)]
    fn the_exit_code_follows_the_table(
        #[case] gate: Gate,
        #[case] list: &'static str,
        #[case] exit: Exit,
    ) {
        assert_eq!(gate.exit(&cases(list), false), exit);
    }

    #[rstest]
    #[case("pass", Stale)]
    #[case("fail", Failed)]
    fn a_changed_pin_fails_a_run_that_nothing_else_fails(
        #[case] list: &'static str,
        #[case] exit: Exit,
    ) {
        assert_eq!(PLAIN.exit(&cases(list), true), exit);
    }
}

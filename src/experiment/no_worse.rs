//! Whether a shorter text is no worse than the original, by bets that may be stopped at any time.
//!
//! `safe` needs every claim at once: the suite is within the margin, and no case has collapsed. It
//! is so wrong only if one false claim was proved, and each claim may take the whole chance of error.

use super::boundary::Tally;
use super::sequential::Pairs;

/// A case that loses this much of its pass rate has collapsed.
pub(crate) const COLLAPSE: f64 = 0.5;
/// The chance of giving up on a text that is as good, for the suite and for all cases together.
const FALSE_ALARM: f64 = 0.02;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Proof {
    Safe,
    Worse,
    Undecided,
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct CaseProof {
    pub pairs: Pairs,
    pub original: Tally,
    pub shorter: Tally,
    has_held: bool,
}

#[derive(Clone, Debug)]
pub(crate) struct NoWorse {
    pub cases: Vec<CaseProof>,
    margin: f64,
    error: f64,
    suite_has_held: bool,
}

impl NoWorse {
    /// `error` is the chance of a false `Safe`.
    pub fn new(cases: usize, margin: f64, error: f64) -> Self {
        Self { cases: vec![CaseProof::default(); cases], margin, error, suite_has_held: false }
    }

    /// The cases that need another pair. The bet on the suite is fair only if all get one.
    pub fn open_cases(&self) -> Vec<usize> {
        let is_open = |case: &usize| !self.suite_has_held || !self.cases[*case].has_held;
        (0..self.cases.len()).filter(is_open).collect()
    }

    /// Takes, for each open case, whether the original and the shorter text passed.
    pub fn add_round(&mut self, outcomes: &[[bool; 2]]) {
        for (case, [original, shorter]) in self.open_cases().into_iter().zip(outcomes) {
            let case = &mut self.cases[case];
            case.pairs.add(*original, *shorter);
            case.original.add(*original);
            case.shorter.add(*shorter);
            case.has_held |= case.pairs.is_above(-COLLAPSE.max(self.margin), self.error);
        }
        self.suite_has_held |= self.total().is_above(-self.margin, self.error);
    }

    pub fn proof(&self) -> Proof {
        let of_case = FALSE_ALARM / self.cases.len() as f64;
        let has_worse_case = self.cases.iter().any(|it| it.pairs.swapped().is_above(0.0, of_case));
        if has_worse_case || self.total().swapped().is_above(0.0, FALSE_ALARM) {
            Proof::Worse
        } else if self.open_cases().is_empty() {
            Proof::Safe
        } else {
            Proof::Undecided
        }
    }

    fn total(&self) -> Pairs {
        Pairs::total(&Vec::from_iter(self.cases.iter().map(|case| case.pairs)))
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn one_collapsed_case_is_never_safe_however_many_others_hold() {
        use super::{NoWorse, Proof};
        let mut test = NoWorse::new(30, 0.1, 0.04);
        while test.proof() == Proof::Undecided {
            test.add_round(&Vec::from_iter(
                test.open_cases().iter().map(|case| [true, *case != 7]),
            ));
        }
        assert!(test.suite_has_held);
        assert_eq!(test.proof(), Proof::Worse);
    }
}

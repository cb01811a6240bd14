//! Decisions that stay valid however early they are taken.
//!
//! Each bets against a hypothesis, pair of trials by pair. If the hypothesis is true, the chance
//! that the stake ever grows `k`-fold is at most `1/k` (Ville's inequality). benches/compare.rs
//! includes this file, so it uses nothing else of the crate.

use serde::{Deserialize, Serialize};

pub(crate) const DEFAULT_MARGIN: f64 = 0.1;
/// Shares of the stake to bet on each pair, with their weights. Small ones find small differences.
const BETS: [(f64, f64); 6] =
    [(0.03, 0.01), (0.1, 0.03), (0.3, 0.24), (0.5, 0.24), (0.7, 0.24), (0.9, 0.24)];
/// The chance of a false "better", and that of a false "worse".
const ERROR: f64 = 0.025;
/// The part of it that goes to the suite. Single cases share the rest.
const SUITES_PART: f64 = 0.75;
/// A case that differs by this much so far may have collapsed, and holds up a reassuring verdict.
const SUSPICIOUS: f64 = 0.5;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "lowercase")]
pub(crate) enum Conclusion {
    Better,
    Worse,
    Same,
    Inconclusive,
}

/// How the candidate's trials went, each against a trial of the control on the same case.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Pairs {
    wins: usize,
    both_passed: usize,
    both_failed: usize,
    losses: usize,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Estimate {
    pub verdict: Conclusion,
    /// The candidate's pass rate less the control's.
    pub difference: f64,
    /// It holds the true difference with at least 95% confidence, whenever the trials stopped.
    pub interval: [f64; 2],
    pub pairs: usize,
}

impl Pairs {
    pub fn add(&mut self, control_passed: bool, candidate_passed: bool) {
        *match (control_passed, candidate_passed) {
            (false, true) => &mut self.wins,
            (true, true) => &mut self.both_passed,
            (false, false) => &mut self.both_failed,
            (true, false) => &mut self.losses,
        } += 1;
    }

    pub fn count(self) -> usize {
        self.wins + self.both_passed + self.both_failed + self.losses
    }

    pub fn difference(self) -> f64 {
        (self.wins as f64 - self.losses as f64) / self.count().max(1) as f64
    }

    /// Betting on every case once a round is at most fair if their mean difference is as supposed,
    /// so cases of any difficulty add up.
    pub fn total(cases: &[Self]) -> Self {
        let sum = |count: fn(&Self) -> usize| cases.iter().map(count).sum();
        Self {
            wins: sum(|case| case.wins),
            both_passed: sum(|case| case.both_passed),
            both_failed: sum(|case| case.both_failed),
            losses: sum(|case| case.losses),
        }
    }

    fn scaled(self, factor: f64) -> Self {
        let [wins, both_passed, both_failed, losses] =
            [self.wins, self.both_passed, self.both_failed, self.losses]
                .map(|count| (count as f64 * factor).round() as usize);
        Self { wins, both_passed, both_failed, losses }
    }

    pub fn swapped(self) -> Self {
        Self { wins: self.losses, losses: self.wins, ..self }
    }

    /// Whether bets that the true difference is above `bound` have grown the stake by `1 / error`.
    /// This is the betting martingale of Waudby-Smith and Ramdas (2024), mixed over fixed bets.
    pub fn is_above(self, bound: f64, error: f64) -> bool {
        let outcomes =
            [(self.wins, 1.0), (self.both_passed + self.both_failed, 0.0), (self.losses, -1.0)];
        let stake = |bet: f64| {
            let growth = |seen: f64| 1.0 + bet * (seen - bound) / (1.0 + bound).max(1e-9);
            outcomes
                .iter()
                .map(|(count, seen)| *count as f64 * growth(*seen).ln())
                .sum::<f64>()
                .exp()
        };
        BETS.iter().map(|(bet, weight)| weight * stake(*bet)).sum::<f64>() * error >= 1.0
    }

    fn lower_bound(self, error: f64) -> f64 {
        let mut refuted = -1.0;
        let mut possible = 1.0;
        for _ in 0..30 {
            let middle = (refuted + possible) / 2.0;
            *if self.is_above(middle, error) { &mut refuted } else { &mut possible } = middle;
        }
        refuted
    }

    fn verdict(self, margin: f64, error: f64) -> Conclusion {
        if self.is_above(0.0, error) {
            Conclusion::Better
        } else if self.swapped().is_above(0.0, error) {
            Conclusion::Worse
        } else if self.is_above(-margin, error) && self.swapped().is_above(-margin, error) {
            Conclusion::Same
        } else {
            Conclusion::Inconclusive
        }
    }

    fn estimate(self, verdict: Conclusion, error: f64) -> Estimate {
        let interval = [self.lower_bound(error), -self.swapped().lower_bound(error)];
        Estimate { verdict, difference: self.difference(), interval, pairs: self.count() }
    }
}

/// The pairs of every case in a comparison.
#[derive(Clone, Debug)]
pub(crate) struct Scoreboard {
    pub cases: Vec<Pairs>,
    /// A difference of less than this is "same".
    pub margin: f64,
}

impl Scoreboard {
    /// The chance of an error that the suite may take, and that each case may.
    fn errors(&self) -> (f64, f64) {
        match self.cases.len() {
            0 | 1 => (ERROR, ERROR),
            cases => (ERROR * SUITES_PART, ERROR * (1.0 - SUITES_PART) / cases as f64),
        }
    }

    /// Anything but `Inconclusive` ends the comparison. At the cap, there is nothing to wait for.
    pub fn verdict(&self, is_at_cap: bool) -> Conclusion {
        let ((of_suite, of_case), total) = (self.errors(), Pairs::total(&self.cases));
        let suite = total.verdict(self.margin, of_suite);
        let singles = Vec::from_iter(self.cases.iter().map(|it| it.verdict(self.margin, of_case)));
        let differences = || self.cases.iter().map(|case| case.difference());
        if suite == Conclusion::Worse || singles.contains(&Conclusion::Worse) {
            Conclusion::Worse
        } else if self.cases.iter().any(|case| case.count() == 0) {
            Conclusion::Inconclusive
        } else if suite == Conclusion::Better
            || singles.contains(&Conclusion::Better) && total.difference() > 0.0
        {
            let waits = !is_at_cap && differences().any(|it| it <= -SUSPICIOUS);
            if waits { Conclusion::Inconclusive } else { Conclusion::Better }
        } else if differences().any(|it| it.abs() >= SUSPICIOUS) {
            Conclusion::Inconclusive
        } else {
            suite
        }
    }

    /// The final figures of the whole, and of each case.
    pub fn estimates(&self) -> (Estimate, Vec<Estimate>) {
        let (of_suite, of_case) = self.errors();
        let single = |case: &Pairs| case.estimate(case.verdict(self.margin, of_case), of_case);
        let whole = Pairs::total(&self.cases).estimate(self.verdict(true), of_suite);
        (whole, self.cases.iter().map(single).collect())
    }

    /// About how many more trials of each case and arm would decide, if they went as these did.
    pub fn trials_to_decide(&self) -> Option<usize> {
        let done = self.cases.iter().map(|case| case.count()).max().filter(|done| *done > 0)?;
        let decides = |more: &usize| {
            let factor = (done + more) as f64 / done as f64;
            let cases = self.cases.iter().map(|case| case.scaled(factor)).collect();
            Self { cases, margin: self.margin }.verdict(true) != Conclusion::Inconclusive
        };
        let tries = std::iter::successors(Some(1), |more| Some(more + 1 + more / 10));
        tries.take_while(|more| *more <= 10_000).find(decides)
    }
}

/// Whether a mutant really fails more often than the original, or a case is only flaky.
///
/// The bets are the e-values for two proportions of Turner, Ly and Grünwald (2021).
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Confirmation(pub Pairs);

impl Confirmation {
    pub const FEWEST_PAIRS: usize = 4;
    pub const MOST_PAIRS: usize = 12;
    /// The chance that a flaky case passes for one that caught the mutant.
    const ERROR: f64 = 0.01;
    /// The pass rates of the original and the mutant that are bet on.
    const GUESSES: [(f64, f64); 2] = [(0.97, 0.03), (0.97, 0.5)];

    pub fn is_confirmed(self) -> bool {
        let Pairs { wins, both_passed, both_failed, losses } = self.0;
        let stake = |(original, mutant): (f64, f64)| {
            let even = (original + mutant) / 2.0;
            let [passes, fails] =
                [|rate, even| rate / even, |rate, even| (1.0 - rate) / (1.0 - even)]
                    as [fn(f64, f64) -> f64; 2];
            passes(original, even).powi((losses + both_passed) as i32)
                * fails(original, even).powi((wins + both_failed) as i32)
                * passes(mutant, even).powi((wins + both_passed) as i32)
                * fails(mutant, even).powi((losses + both_failed) as i32)
        };
        Self::GUESSES.map(stake).iter().sum::<f64>() / 2.0 * Self::ERROR >= 1.0
    }

    /// Whether it is confirmed, or the pairs that are left after `tried` could no longer do that.
    pub fn is_settled(self, tried: usize) -> bool {
        let at_best = Pairs { losses: self.0.losses + Self::MOST_PAIRS - tried, ..self.0 };
        self.is_confirmed() || !Self(at_best).is_confirmed()
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_interval_holds_the_difference_and_agrees_with_the_verdict() {
        use super::{Conclusion, Pairs, Scoreboard};
        for code in 0..21 * 21 * 21 {
            let (wins, both_passed, losses) = (code % 21, code / 21 % 21 * 3, code / 441);
            let cases = vec![Pairs { wins, both_passed, both_failed: 0, losses }];
            let (whole, _) = Scoreboard { cases, margin: 0.1 }.estimates();
            let [low, high] = whole.interval;
            assert!(low <= whole.difference && whole.difference <= high, "{whole:?}");
            let by_interval = match () {
                () if low >= 0.0 => Conclusion::Better,
                () if high <= 0.0 => Conclusion::Worse,
                () if low >= -0.1 && high <= 0.1 => Conclusion::Same,
                () => Conclusion::Inconclusive,
            };
            assert_eq!(whole.verdict, by_interval, "{whole:?}");
        }
    }

    #[test]
    fn one_collapsed_case_outweighs_nine_that_improved() {
        use super::{Conclusion, Pairs, Scoreboard};
        let after = |rounds| {
            let mut cases = vec![Pairs { wins: rounds, ..Pairs::default() }; 10];
            cases[0] = cases[0].swapped();
            Scoreboard { cases, margin: 0.1 }.verdict(false)
        };
        assert_eq!((after(5), after(14)), (Conclusion::Inconclusive, Conclusion::Worse));
    }

    /// Sums over every path, so this is exact and no sample.
    #[test]
    fn a_flaky_case_is_taken_for_a_catch_at_most_once_in_a_hundred() {
        use super::Confirmation;
        fn chance(so_far: Confirmation, rate: f64) -> f64 {
            if so_far.is_settled(so_far.0.count()) {
                return f64::from(so_far.is_confirmed());
            }
            let of = |passed| if passed { rate } else { 1.0 - rate };
            let pairs = [(true, true), (true, false), (false, true), (false, false)];
            let next = pairs.map(|(original, mutant)| {
                let mut next = so_far;
                next.0.add(original, mutant);
                of(original) * of(mutant) * chance(next, rate)
            });
            next.iter().sum()
        }
        for rate in [0.1, 0.3, 0.5, 0.7, 0.9] {
            let chance = chance(Confirmation::default(), rate);
            assert!(0.0 < chance && chance <= 0.01, "{chance} at {rate}");
        }
    }
}

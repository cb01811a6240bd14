//! The verdict on a case, from its trials, and whether it needs more of them.

use serde::{Deserialize, Serialize};

use super::reliability::{FIRST_TRIALS, MOST_TRIALS, Reliability, Tally};
use super::{Outcome, TrialResult};
use crate::input::syntax::Share;
use crate::plan::Plan;
use crate::project::Mode;
use crate::recording::{Drift, Recording};

/// The verdict on a case.
///
/// ```
/// # use skilljig_core as skilljig;
/// fn is_green(verdict: skilljig::Verdict) -> bool {
///     verdict == skilljig::Verdict::Pass
/// }
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
#[strum(serialize_all = "lowercase")]
pub enum Verdict {
    /// Every trial passed, the trials show that the case is reliable, or the share reached its threshold.
    Pass,
    /// At least half passed, but not enough for a pass, in a case that has no threshold.
    Unstable,
    /// Too few passed, or one trial broke a prohibition or failed a critical case.
    Fail,
    /// The verdict depends on trials that could not be graded.
    Error,
    /// The recording is out of date.
    Stale,
    /// The agent finished under `Jig::run`, and the test's own assertions decide.
    Ran,
}

/// Why a case has its verdict, where the count of its trials does not tell.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Grounds {
    /// A trial broke a `none` check.
    Prohibition,
    /// A trial of a critical case failed.
    Critical,
    /// A trial failed, and the case sets `trials` and no `threshold`.
    FixedCount,
    /// A trial failed, and the trials that followed show this.
    Reliable,
    Unreliable,
    Undecided,
}

/// How the trials of one case make its verdict.
#[derive(Clone, Copy, Debug, Default)]
pub struct Rule {
    /// How many live trials the case gets. `None` if their results decide that.
    fixed_trials: Option<usize>,
    threshold: Option<Share>,
    critical: bool,
    /// Whether one trial that breaks a prohibition fails the case.
    enforces_prohibitions: bool,
}

impl Rule {
    pub fn of(plan: &Plan) -> Self {
        let case = &plan.case;
        Self {
            fixed_trials: plan.trials.or(case.has_own_rule_for_trials().then_some(FIRST_TRIALS)),
            threshold: case.sampling.threshold,
            critical: case.is_critical(),
            enforces_prohibitions: case.enforces_prohibitions(),
        }
    }

    /// Whether the results of the trials decide how many there are.
    pub fn is_sequential(self) -> bool {
        self.fixed_trials.is_none()
    }

    /// How many live trials the case gets if none fails.
    pub fn first_trials(self) -> usize {
        self.fixed_trials.unwrap_or(FIRST_TRIALS)
    }

    /// How many it gets at most.
    pub fn most_trials(self) -> usize {
        if self.critical { self.first_trials() } else { self.fixed_trials.unwrap_or(MOST_TRIALS) }
    }

    /// How many trials a verdict on a replay of `recording` needs.
    pub fn planned_in(self, recording: &Recording) -> usize {
        let least = if recording.cut_short { self.first_trials() } else { 0 };
        recording.trials.len().max(least)
    }

    /// Why one of `trials` fails the case, however the others go.
    pub fn decisive_failure(self, trials: &[TrialResult]) -> Option<Grounds> {
        if self.enforces_prohibitions && trials.iter().any(|trial| trial.broke_prohibition) {
            return Some(Grounds::Prohibition);
        }
        let allows_no_failure = self.critical && self.threshold.is_none();
        (allows_no_failure && count(trials, Outcome::Fail) > 0).then_some(Grounds::Critical)
    }

    /// How many live trials to run next, after `trials`.
    pub fn more_trials(self, trials: &[TrialResult]) -> usize {
        if self.decisive_failure(trials).is_some() || trials.iter().any(|trial| trial.regressed) {
            return 0;
        }
        match self.fixed_trials {
            Some(fixed) => fixed.saturating_sub(trials.len()),
            // Whatever kept one trial from being graded would most likely waste the next ones too.
            None if count(trials, Outcome::Error) > 0 => 0,
            None => tally(trials).more_trials(),
        }
    }

    /// How many live trials a run in `mode` starts with, when the `earlier` ones count too.
    pub fn trials_to_buy(self, mode: Mode, earlier: &[TrialResult]) -> usize {
        let missing = self.more_trials(earlier);
        match mode {
            Mode::Offline | Mode::Script => 0,
            Mode::Record => missing,
            Mode::Live if self.verdict(earlier, earlier.len() + missing) == Verdict::Fail => 0,
            // This mode is for what the model does now, so trials that were enough only add to new ones.
            Mode::Live if missing == 0 => self.first_trials(),
            Mode::Live => missing,
        }
    }

    /// Whether the rest of a fixed number of trials could not change the verdict on `trials`.
    pub fn is_settled(self, trials: &[TrialResult]) -> bool {
        self.fixed_trials.is_some_and(|fixed| self.settled(tally(trials), fixed).is_some())
    }

    /// The verdict, if it is the same however the trials that are not graded would go.
    fn settled(self, Tally { passed, failed }: Tally, planned: usize) -> Option<Verdict> {
        let worst = self.apply(Tally { passed, failed: planned - passed });
        let best = self.apply(Tally { passed: planned - failed, failed });
        (worst == best && passed + failed > 0).then_some(worst)
    }

    fn apply(self, tally: Tally) -> Verdict {
        let Tally { passed, failed } = tally;
        if failed == 0 {
            return Verdict::Pass;
        }
        if let Some(threshold) = self.threshold {
            let is_reached = threshold.is_reached_by(passed, passed + failed);
            return if is_reached { Verdict::Pass } else { Verdict::Fail };
        }
        match self.reliability(tally) {
            _ if self.critical => Verdict::Fail,
            Reliability::Reliable => Verdict::Pass,
            Reliability::Undecided if passed >= failed => Verdict::Unstable,
            Reliability::Undecided | Reliability::Unreliable => Verdict::Fail,
        }
    }

    fn reliability(self, tally: Tally) -> Reliability {
        if self.is_sequential() { tally.reliability() } else { Reliability::Undecided }
    }

    /// `planned` counts `trials`, and those that should have run and did not.
    pub fn verdict(self, trials: &[TrialResult], planned: usize) -> Verdict {
        let was_cut_short = self.is_sequential() && planned > trials.len();
        let settled = if self.decisive_failure(trials).is_some() {
            Some(Verdict::Fail)
        } else if was_cut_short {
            None
        } else {
            self.settled(tally(trials), planned)
        };
        if trials.iter().any(|trial| matches!(trial.drift, Some(Drift::Inputs(_)))) {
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

    /// What explains `verdict` on `trials`.
    pub fn grounds(self, trials: &[TrialResult], verdict: Verdict) -> Option<Grounds> {
        if !matches!(verdict, Verdict::Pass | Verdict::Unstable | Verdict::Fail) {
            return None;
        }
        if let Some(decisive) = self.decisive_failure(trials) {
            return Some(decisive);
        }
        if verdict == Verdict::Unstable && !self.is_sequential() && self.enforces_prohibitions {
            return Some(Grounds::FixedCount);
        }
        let tally = tally(trials);
        let has_regressed = trials.iter().any(|trial| trial.regressed);
        if !self.is_sequential() || tally.passed == 0 || tally.failed == 0 || has_regressed {
            return None;
        }
        Some(match tally.reliability() {
            Reliability::Reliable => Grounds::Reliable,
            Reliability::Unreliable => Grounds::Unreliable,
            Reliability::Undecided => Grounds::Undecided,
        })
    }
}

pub fn count(trials: &[TrialResult], outcome: Outcome) -> usize {
    trials.iter().filter(|trial| trial.outcome == outcome).count()
}

pub fn tally(trials: &[TrialResult]) -> Tally {
    Tally { passed: count(trials, Outcome::Pass), failed: count(trials, Outcome::Fail) }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use rstest::rstest;

    use super::*;

    fn sequential() -> Rule {
        Rule { enforces_prohibitions: true, ..Rule::default() }
    }

    fn fixed(trials: usize) -> Rule {
        Rule { fixed_trials: Some(trials), ..sequential() }
    }

    fn with_threshold(trials: usize, share: f64) -> Rule {
        Rule { threshold: share.try_into().ok(), enforces_prohibitions: false, ..fixed(trials) }
    }

    fn critical(rule: Rule) -> Rule {
        Rule { critical: true, ..rule }
    }

    /// `+` passes, `-` fails, `!` breaks a prohibition, and `?` cannot be graded.
    fn trial(sign: char) -> TrialResult {
        let outcome = match sign {
            '+' => Outcome::Pass,
            '?' => Outcome::Error,
            _ => Outcome::Fail,
        };
        TrialResult { outcome, broke_prohibition: sign == '!', ..TrialResult::default() }
    }

    /// Takes the results of as many trials as `rule` asks for.
    fn run(rule: Rule, results: &str) -> (usize, Verdict) {
        let mut results = results.chars().map(trial).peekable();
        let mut trials = Vec::new();
        while rule.more_trials(&trials) > 0 && results.peek().is_some() {
            trials.extend(results.by_ref().take(rule.more_trials(&trials)));
        }
        (trials.len(), rule.verdict(&trials, trials.len() + rule.more_trials(&trials)))
    }

    #[rstest]
    #[case::three_passes_are_enough(sequential(), "++++", 3, Verdict::Pass)]
    #[case::one_slip_takes_six_passes(sequential(), "+-+++++++", 7, Verdict::Pass)]
    #[case::three_failures_are_enough(sequential(), "---+", 3, Verdict::Fail)]
    #[case::half_is_unreliable(sequential(), &"+-".repeat(15), 10, Verdict::Fail)]
    #[case::undecided_at_the_limit(sequential(), &"-+++".repeat(10), 30, Verdict::Unstable)]
    #[case::stopped_before_a_decision(sequential(), "+-+-", 4, Verdict::Error)]
    #[case::an_error_buys_no_more(sequential(), "+?++++", 3, Verdict::Error)]
    #[case::a_prohibition_is_no_slip(sequential(), "+!+++++++", 3, Verdict::Fail)]
    #[case::a_critical_case_has_no_slip(critical(sequential()), "+-+++++++", 3, Verdict::Fail)]
    #[case::a_fixed_count_gets_no_more(fixed(4), "+-+-+++", 4, Verdict::Unstable)]
    #[case::a_fixed_count_is_never_just_reliable(fixed(9), "+-+++++++", 9, Verdict::Unstable)]
    #[case::under_half(fixed(3), "+--", 3, Verdict::Fail)]
    #[case::a_prohibition_in_a_fixed_count(fixed(3), "+!+", 3, Verdict::Fail)]
    #[case::a_threshold_allows_a_prohibition(with_threshold(3, 0.6), "+!+", 3, Verdict::Pass)]
    #[case::exactly_the_threshold(with_threshold(10, 0.7), "+++++++---", 10, Verdict::Pass)]
    #[case::under_the_threshold(with_threshold(10, 0.8), "+++++++---", 10, Verdict::Fail)]
    #[case::an_error_that_matters(fixed(3), "++?", 3, Verdict::Error)]
    #[case::an_error_that_does_not(with_threshold(3, 0.5), "++?", 3, Verdict::Pass)]
    #[case::nothing_graded(with_threshold(3, 1e-12), "???", 3, Verdict::Error)]
    fn trials_and_verdicts_follow_the_table(
        #[case] rule: Rule,
        #[case] results: &str,
        #[case] trials: usize,
        #[case] verdict: Verdict,
    ) {
        assert_eq!(run(rule, results), (trials, verdict));
    }

    #[rstest]
    #[case::one_trial_that_passed("+", Verdict::Pass)]
    #[case::one_of_three("+--", Verdict::Fail)]
    #[case::two_of_three("++-", Verdict::Unstable)]
    fn a_replay_of_too_few_trials_to_decide_goes_by_the_half(
        #[case] results: &str,
        #[case] verdict: Verdict,
    ) {
        let trials = Vec::from_iter(results.chars().map(trial));
        assert_eq!(sequential().verdict(&trials, trials.len()), verdict);
    }

    #[rstest]
    #[case::nothing_is_bought_twice(Mode::Record, "+++", 0)]
    #[case::only_the_missing_ones(Mode::Record, "+", 2)]
    #[case::a_failed_case_gets_no_second_chance(Mode::Record, "---", 0)]
    #[case::nor_in_another_mode(Mode::Live, "---", 0)]
    #[case::live_asks_the_model_again(Mode::Live, "+++", 3)]
    #[case::live_finishes_a_stopped_run(Mode::Live, "++", 1)]
    #[case::offline_is_free(Mode::Offline, "+", 0)]
    fn earlier_trials_count_towards_those_to_buy(
        #[case] mode: Mode,
        #[case] earlier: &str,
        #[case] to_buy: usize,
    ) {
        let earlier = Vec::from_iter(earlier.chars().map(trial));
        assert_eq!(sequential().trials_to_buy(mode, &earlier), to_buy);
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn stopping_early_never_changes_the_verdict(
            passes in prop::collection::vec(any::<bool>(), 1..20),
            threshold in prop::option::of(0.01..=1.0),
            critical: bool,
        ) {
            let rule = threshold.map_or(fixed(passes.len()), |it| with_threshold(passes.len(), it));
            let after = |done: usize| {
                let passed = passes[..done].iter().filter(|passed| **passed).count();
                let tally = Tally { passed, failed: done - passed };
                Rule { critical, ..rule }.settled(tally, passes.len())
            };
            prop_assert!(after(passes.len()).is_some());
            prop_assert!((0..passes.len()).filter_map(after).all(|early| Some(early) == after(passes.len())));
        }

        #[test]
        fn trials_side_by_side_decide_as_they_would_one_at_a_time(results in "(\\+|\\+|\\+|-){30}") {
            let all = Vec::from_iter(results.chars().map(trial));
            let is_decided = |done: &usize| tally(&all[..*done]).reliability() != Reliability::Undecided;
            let one_at_a_time = (1..MOST_TRIALS).find(is_decided).unwrap_or(MOST_TRIALS);
            prop_assert_eq!(run(sequential(), &results).0, one_at_a_time);
        }
    }
}

//! One case against one mutant.

use futures_util::future::{join, join_all};

use super::sequential::Confirmation;
use crate::suite::{CaseResult, Event, Scheduler, Series};
use crate::trial::Outcome;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum ChallengeResult {
    Passes,
    /// Surely more often than the original.
    Fails,
    /// It failed, but that may be chance.
    Flaky,
    Ungraded,
}

/// Runs the case's `usual` trials on mutant `number`. A failure counts only if fresh pairs of the
/// original and the mutant then show that it is no chance.
pub(super) async fn challenge(
    scheduler: &Scheduler,
    [original, mutant]: [&Series; 2],
    usual: usize,
    number: usize,
) -> ChallengeResult {
    (scheduler.listener)(Event::Planned(usual));
    let outcomes = join_all((1..=usual).map(|trial| scheduler.trial(mutant, trial))).await;
    if !outcomes.contains(&Outcome::Fail) {
        return if outcomes.contains(&Outcome::Error) {
            ChallengeResult::Ungraded
        } else {
            ChallengeResult::Passes
        };
    }
    // The original's trials are numbered through all mutants, so that a resumed run finds them.
    let before = usual + (number - 1) * Confirmation::MOST_PAIRS;
    let mut pairs = Confirmation::default();
    let mut tried = 0;
    while !pairs.is_settled(tried) {
        tried += 1;
        (scheduler.listener)(Event::Planned(2));
        match join(
            scheduler.trial(original, before + tried),
            scheduler.trial(mutant, usual + tried),
        )
        .await
        {
            (Outcome::Error, _) | (_, Outcome::Error) => {}
            (original, mutant) => pairs.0.add(original == Outcome::Pass, mutant == Outcome::Pass),
        }
    }
    match pairs.is_confirmed() {
        true => ChallengeResult::Fails,
        false if pairs.0.count() < tried => ChallengeResult::Ungraded,
        false => ChallengeResult::Flaky,
    }
}

impl ChallengeResult {
    /// `result` has the mutant's trials.
    pub fn explain(self, result: &CaseResult) -> String {
        let telling = if self == Self::Fails { Outcome::Fail } else { Outcome::Error };
        let reason =
            result.trials.iter().find(|it| it.outcome == telling).and_then(|it| it.reason.clone());
        match self {
            Self::Flaky => {
                let failed = result.graded - result.passed;
                let graded = result.graded;
                format!("it failed {failed} of {graded} trials, which may be chance")
            }
            _ => reason.unwrap_or("not every trial could be run and graded".to_owned()),
        }
    }
}

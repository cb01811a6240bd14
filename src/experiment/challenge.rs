//! One case against one mutant.

use futures_util::future::{join, join_all};

use super::sequential::Confirmation;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum ChallengeResult {
    Passes,
    /// Surely more often than the original.
    Fails,
    /// It failed, but that may be chance.
    Flaky,
    Ungraded,
}

/// Runs the case's `usual` trials on mutant `number`. A failure counts only if fresh pairs of the
/// original and the mutant then show that it is no chance.
///
/// `original` and `mutant` run the trial of a number, and tell whether it passed if it was graded.
pub(crate) async fn challenge(
    original: impl AsyncFn(usize) -> Option<bool>,
    mutant: impl AsyncFn(usize) -> Option<bool>,
    usual: usize,
    number: usize,
) -> ChallengeResult {
    let outcomes = join_all((1..=usual).map(|trial| mutant(trial))).await;
    if !outcomes.contains(&Some(false)) {
        return if outcomes.contains(&None) {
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
        if let (Some(original), Some(mutant)) =
            join(original(before + tried), mutant(usual + tried)).await
        {
            pairs.0.add(original, mutant);
        }
    }
    match pairs.is_confirmed() {
        true => ChallengeResult::Fails,
        false if pairs.0.count() < tried => ChallengeResult::Ungraded,
        false => ChallengeResult::Flaky,
    }
}

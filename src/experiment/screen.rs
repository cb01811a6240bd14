//! Trying many mutants at once, to find the few that are worth trying alone.

use futures_util::future::join;

use super::sequential::Confirmation;

/// Fewer mutants are cheaper to try alone.
const SMALLEST_GROUP: usize = 3;
/// A failure outweighs this many passes, since a group that is cleared gets no second look.
const FAILURE: isize = 3;

/// How one case screens groups.
#[derive(Clone, Copy)]
pub(crate) struct Screen {
    /// This many passes in a row clear a group.
    pub clean_run: usize,
}

impl Screen {
    /// For a live case with `usual` trials. A mutant must survive each level, so one asks for more.
    pub fn for_model(usual: usize) -> Self {
        Self { clean_run: usual.max(3) + 2 }
    }

    /// Those of `group` that the case could not clear. `trial` takes a group and the number of its
    /// trial, and tells whether that passed.
    pub async fn suspects(
        self,
        group: &[usize],
        trial: &impl AsyncFn(&[usize], usize) -> Option<bool>,
    ) -> Vec<usize> {
        if group.len() < SMALLEST_GROUP {
            return group.to_vec();
        }
        if self.clears(group, trial).await {
            return Vec::new();
        }
        let (first, second) = group.split_at(group.len() / 2);
        let halves = join(self.suspects(first, trial), self.suspects(second, trial));
        let (first, second) = Box::pin(halves).await;
        [first, second].concat()
    }

    async fn clears(
        self,
        group: &[usize],
        trial: &impl AsyncFn(&[usize], usize) -> Option<bool>,
    ) -> bool {
        let mut score = 0;
        for number in 1..=self.most_for_a_group() {
            score += if trial(group, number).await == Some(true) { 1 } else { -FAILURE };
            if score >= self.clean_run as isize || score <= -FAILURE {
                break;
            }
        }
        score >= self.clean_run as isize
    }

    fn most_for_a_group(self) -> usize {
        3 * self.clean_run
    }

    /// The most trials that screening this many `mutants` takes.
    pub fn most_trials(self, mutants: usize) -> usize {
        if mutants < SMALLEST_GROUP {
            return 0;
        }
        self.most_for_a_group()
            + self.most_trials(mutants / 2)
            + self.most_trials(mutants.div_ceil(2))
    }

    /// The trials for this many `mutants` in all, if the case catches one and never fails by chance.
    pub fn expected_trials(self, mutants: usize, usual: usize) -> usize {
        if mutants < SMALLEST_GROUP {
            return mutants * usual + mutants.min(1) * 2 * Confirmation::FEWEST_PAIRS;
        }
        let other_half = mutants / 2;
        let to_clear =
            if other_half < SMALLEST_GROUP { other_half * usual } else { self.clean_run };
        1 + to_clear + self.expected_trials(mutants.div_ceil(2), usual)
    }
}

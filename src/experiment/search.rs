//! How `trim` decides: find the parts that each case needs, then confirm the rest can go.
//!
//! Parts and cases are numbers here. benches/trim.rs includes this file and those that it uses, so
//! they use nothing else of the crate.

use std::collections::{BTreeMap, BTreeSet};

use futures_util::future::join_all;

use super::boundary::{Boundary, Tally};
use super::no_worse::{NoWorse, Proof};

/// Trials of each case on the whole text, before the search.
pub(crate) const FIRST_TRIALS: usize = 5;
/// After this many trials without finding a boundary, all parts near it stay.
pub(crate) const MOST_TRIALS_FOR_A_PART: usize = 300;
/// The chance of a false `safe` in each attempt at a confirmation. Together they are 5%.
pub(crate) const ERRORS: [f64; 2] = [0.04, 0.01];
/// After a failed confirmation, a case that lost this much is searched again.
const SUSPICIOUS_LOSS: f64 = 0.15;

pub(crate) type Parts = BTreeSet<usize>;

/// Runs the trials. Each gives `None` once no more can be run.
pub(crate) trait Trials {
    /// Whether `case` passes without the parts `removed`.
    async fn single(&self, case: usize, removed: &Parts) -> Option<bool>;

    /// Whether it passes on the original and on the shorter text, in trials that nothing else uses.
    async fn pair(&self, case: usize, removed: &Parts, attempt: usize) -> Option<[bool; 2]>;
}

pub(crate) struct SearchedCase {
    /// The parts that it was sent, and that may go.
    pub parts: Parts,
    /// On the whole text.
    pub tally: Tally,
}

pub(crate) struct Search {
    pub cases: Vec<SearchedCase>,
    /// For each part, the one that stays if it stays, such as its heading.
    pub parents: Vec<Option<usize>>,
    pub margin: f64,
    pub most_rounds: usize,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Need {
    pub case: usize,
    /// If not, the trials ran out before this part was told from its neighbours.
    pub is_sure: bool,
}

pub(crate) struct Found {
    pub removed: Parts,
    pub needs: BTreeMap<usize, Vec<Need>>,
    /// The last one. `None` if nothing can be removed.
    pub confirmation: Option<NoWorse>,
}

/// What is known of a case when its search begins.
struct Start {
    case: usize,
    candidates: Parts,
    with_all: Tally,
    with_none: Tally,
}

impl Search {
    /// Enough rounds for about 400 pairs, which proves the default margin at pass rates of 80%.
    pub fn usual_rounds(cases: usize) -> usize {
        400usize.div_ceil(cases.max(1)).max(40)
    }

    pub async fn run(&self, trials: &impl Trials) -> Found {
        let removed = self.cases.iter().flat_map(|case| case.parts.clone()).collect();
        let mut found = Found { removed, needs: BTreeMap::new(), confirmation: None };
        let mut starts = Vec::from_iter(self.cases.iter().enumerate().map(|(case, it)| Start {
            case,
            candidates: it.parts.clone(),
            with_all: it.tally,
            with_none: Tally::default(),
        }));
        for (attempt, error) in ERRORS.into_iter().enumerate() {
            let searches = starts.into_iter().map(|start| self.needs_of(start, trials));
            let needs = Vec::from_iter(join_all(searches).await.into_iter().flatten());
            if needs.is_empty() && found.confirmation.is_some() {
                break;
            }
            for (part, need) in needs {
                self.keep(part, &mut found.removed);
                found.needs.entry(part).or_default().push(need);
            }
            if found.removed.is_empty() {
                return Found { confirmation: None, ..found };
            }
            let mut test = NoWorse::new(self.cases.len(), self.margin, error);
            let has_stopped =
                self.confirm(&mut test, &found.removed, attempt, trials).await.is_none();
            starts = self.suspects(&test, &found.removed);
            let is_safe = found.confirmation.insert(test).proof() == Proof::Safe;
            if is_safe || has_stopped {
                break;
            }
        }
        found
    }

    /// Finds the last part that the case needs, keeps it, and asks again. Of two parts that repeat
    /// each other the first is so found alone, and two that matter together are found in turn.
    async fn needs_of(&self, mut start: Start, trials: &impl Trials) -> Vec<(usize, Need)> {
        let case = start.case;
        let mut needs = Vec::new();
        while !start.candidates.is_empty() {
            let row = Vec::from_iter(start.candidates.iter().copied());
            let (boundary, outcomes) = bisect(&start, &row, trials).await;
            let place = match boundary.found(outcomes.len()) {
                Some(0) => break,
                Some(place) => place,
                None => {
                    let was_stopped = outcomes.len() < MOST_TRIALS_FOR_A_PART;
                    let doubtful = &row[doubtful_places(&boundary, was_stopped)];
                    needs
                        .extend(doubtful.iter().map(|part| (*part, Need { case, is_sure: false })));
                    break;
                }
            };
            needs.push((row[place - 1], Need { case, is_sure: true }));
            self.keep(row[place - 1], &mut start.candidates);
            start.with_none = Tally::default();
            for (_, has_passed) in outcomes.into_iter().filter(|(kept, _)| *kept >= place) {
                start.with_all.add(has_passed);
            }
        }
        needs
    }

    /// `None` if the trials ran out.
    async fn confirm(
        &self,
        test: &mut NoWorse,
        removed: &Parts,
        attempt: usize,
        trials: &impl Trials,
    ) -> Option<()> {
        for _ in 0..self.most_rounds {
            let pairs =
                test.open_cases().into_iter().map(|case| trials.pair(case, removed, attempt));
            let outcomes: Option<Vec<_>> = join_all(pairs).await.into_iter().collect();
            test.add_round(&outcomes?);
            if test.proof() != Proof::Undecided {
                break;
            }
        }
        Some(())
    }

    fn suspects(&self, test: &NoWorse, removed: &Parts) -> Vec<Start> {
        let mut starts = Vec::new();
        for (case, proof) in test.cases.iter().enumerate() {
            if proof.pairs.difference() <= -SUSPICIOUS_LOSS {
                let candidates = &self.cases[case].parts & removed;
                starts.push(Start {
                    case,
                    candidates,
                    with_all: proof.original,
                    with_none: proof.shorter,
                });
            }
        }
        starts
    }

    /// Takes `part` out of those that are `to_go`, with all that it stands under.
    fn keep(&self, part: usize, to_go: &mut Parts) {
        for kept in std::iter::successors(Some(part), |part| self.parents[*part]) {
            to_go.remove(&kept);
        }
    }
}

/// Also gives, for each trial, how much of `row` it kept and whether it passed.
async fn bisect(
    start: &Start,
    row: &[usize],
    trials: &impl Trials,
) -> (Boundary, Vec<(usize, bool)>) {
    let mut boundary = Boundary::among(row.len());
    boundary.observe_all(row.len(), start.with_all);
    boundary.observe_all(0, start.with_none);
    let mut outcomes = Vec::new();
    while boundary.found(outcomes.len()).is_none() && outcomes.len() < MOST_TRIALS_FOR_A_PART {
        let kept = boundary.next_trial();
        let removed = row[kept..].iter().copied().collect();
        let Some(has_passed) = trials.single(start.case, &removed).await else { break };
        boundary.observe(kept, has_passed);
        outcomes.push((kept, has_passed));
    }
    (boundary, outcomes)
}

/// The places in the row that stay when no boundary was found.
fn doubtful_places(boundary: &Boundary, was_stopped: bool) -> std::ops::Range<usize> {
    if was_stopped {
        // Little is known yet, so all stays that the case may need.
        0..boundary.quantile(0.99)
    } else if boundary.quantile(0.5) == 0 {
        // So small a loss is for the confirmation to judge.
        0..0
    } else {
        // The likely places. Should the part be outside them, the confirmation will notice.
        boundary.quantile(0.25).saturating_sub(1)..boundary.quantile(0.9)
    }
}

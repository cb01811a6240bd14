//! How many trials a `mutate` will take, before anything has run.

use super::screen::Screen;
use super::sequential::Confirmation;
use crate::plan::Plan;
use crate::run::Replies;
use crate::suite::{Decision, TrialRange};

/// The trials of one case. `groups` has the number of mutants of each kind. The expected number holds
/// if the case reaches all text, catches one mutant of each kind, and never fails by chance.
pub(super) fn trials_of_case(
    plan: &Plan,
    decision: &Decision,
    groups: &[usize],
    screens: bool,
) -> TrialRange {
    if groups.is_empty() {
        return TrialRange { expected: 0, most: 0 };
    }
    let usual = decision.trials(plan);
    let screen = screen_for(plan, decision);
    let mut range = TrialRange::of_verdict(plan, decision);
    for &mutants in groups {
        range.most += mutants * (usual + 2 * Confirmation::MOST_PAIRS);
        if screens {
            range.most += screen.most_trials(mutants);
            range.expected += screen.expected_trials(mutants, usual);
        } else {
            range.expected += mutants * usual + 2 * Confirmation::FEWEST_PAIRS;
        }
    }
    range
}

pub(super) fn screen_for(plan: &Plan, decision: &Decision) -> Screen {
    match decision.replies() {
        Replies::Live => Screen::for_model(decision.trials(plan)),
        // Scripts and replays go the same way each time.
        _ => Screen { clean_run: decision.trials(plan).max(1) },
    }
}

//! What a `mutate` will take, before anything has run.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use super::screen::Screen;
use super::sequential::Confirmation;
use super::target::Target;
use crate::plan::Plan;
use crate::project::Project;
use crate::run::Replies;
use crate::suite::{Decision, RunFolder};

/// How many saved runs are searched for what a trial costs.
const RECENT_RUNS: usize = 20;

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Forecast {
    pub most_trials: usize,
    /// If each case reaches all text, catches one mutant of each kind, and never fails by chance.
    pub expected_trials: usize,
    /// In US dollars. `None` while a case has no saved trial with a model's replies.
    pub most_cost: Option<f64>,
    pub expected_cost: Option<f64>,
}

impl Forecast {
    /// `groups` has the number of mutants of each kind.
    pub(super) fn of(target: &Target, groups: &[usize], screens: bool) -> Self {
        let costs = trial_costs(&target.project);
        let mut cases = Vec::new();
        for (plan, decision) in &target.work {
            let usual = decision.trials(plan);
            let screen = screen_for(plan, decision);
            let mut most = if groups.is_empty() { 0 } else { usual };
            let mut expected = most;
            for &mutants in groups {
                most += mutants * (usual + 2 * Confirmation::MOST_PAIRS);
                if screens {
                    most += screen.most_trials(mutants);
                    expected += screen.expected_trials(mutants, usual);
                } else {
                    expected += mutants * usual + 2 * Confirmation::FEWEST_PAIRS;
                }
            }
            let each = match decision.replies() {
                Replies::Live => {
                    costs.get(&(plan.case.name().to_owned(), plan.model.clone())).copied()
                }
                _ => Some(0.0),
            };
            cases.push(Self {
                most_trials: most,
                expected_trials: expected,
                most_cost: each.map(|each| each * most as f64),
                expected_cost: each.map(|each| each * expected as f64),
            });
        }
        Self::total(&cases)
    }

    pub fn total(parts: &[Self]) -> Self {
        Self {
            most_trials: parts.iter().map(|it| it.most_trials).sum(),
            expected_trials: parts.iter().map(|it| it.expected_trials).sum(),
            most_cost: parts.iter().map(|it| it.most_cost).sum(),
            expected_cost: parts.iter().map(|it| it.expected_cost).sum(),
        }
    }
}

pub(super) fn screen_for(plan: &Plan, decision: &Decision) -> Screen {
    match decision.replies() {
        Replies::Live => Screen::for_model(decision.trials(plan)),
        // Scripts and replays go the same way each time.
        _ => Screen { clean_run: decision.trials(plan).max(1) },
    }
}

/// The mean cost of a trial in the newest run that has one, by case and model. A replay has the
/// recorded figures.
fn trial_costs(project: &Project) -> HashMap<(String, String), f64> {
    let mut means = HashMap::new();
    for run in RunFolder::all(project).iter().take(RECENT_RUNS) {
        let mut costs = HashMap::<_, Vec<f64>>::new();
        for line in RunFolder::latest_lines(run) {
            let usage = line.result.usage;
            if let Some(cost) = usage.cost
                && usage.requests > 0
                && line.result.replies != Replies::Script
            {
                costs.entry((line.case, line.model)).or_default().push(cost);
            }
        }
        for (key, costs) in costs {
            means.entry(key).or_insert(costs.iter().sum::<f64>() / costs.len() as f64);
        }
    }
    means
}

//! How well a skill's description draws the right queries, and only those.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::CaseResult;
use crate::skill::without_plugin;
use crate::trial::Outcome;

/// Over the queries of a skill's trigger sets that have a graded trial.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct TriggerScore {
    skill: String,
    agent: String,
    model: String,
    queries: usize,
    /// `None` when the skill was never triggered, or no query should trigger it.
    precision: Option<f64>,
    recall: Option<f64>,
    /// In how many trials each other skill was loaded where this one should have been.
    chosen_instead: BTreeMap<String, usize>,
}

pub(super) fn scores(cases: &[CaseResult]) -> Vec<TriggerScore> {
    let mut sets: BTreeMap<_, Vec<(&CaseResult, bool)>> = BTreeMap::new();
    for (case, trigger) in cases
        .iter()
        .filter(|case| case.graded > 0)
        .filter_map(|case| Some((case, case.trigger.as_ref()?)))
    {
        sets.entry((&trigger.skill, &case.agent, &case.model))
            .or_default()
            .push((case, trigger.expected));
    }
    let scores = sets.into_iter().map(|((skill, agent, model), queries)| {
        let (mut hits, mut triggered, mut wanted, mut chosen_instead) = (0, 0, 0, BTreeMap::new());
        for (case, expected) in &queries {
            let loads = case
                .trials
                .iter()
                .filter(|trial| trial.outcome != Outcome::Error)
                .map(|trial| &trial.skills_loaded);
            let missed: Vec<_> = loads
                .filter(|loaded| loaded.iter().all(|name| without_plugin(name) != skill))
                .collect();
            let was_triggered = missed.len() * 2 <= case.graded;
            (hits, triggered, wanted) = (
                hits + usize::from(was_triggered && *expected),
                triggered + usize::from(was_triggered),
                wanted + usize::from(*expected),
            );
            for other in missed.into_iter().flatten().filter(|_| *expected) {
                *chosen_instead.entry(other.clone()).or_default() += 1;
            }
        }
        let share = |whole: usize| (whole > 0).then(|| hits as f64 / whole as f64);
        let (skill, agent, model) = (skill.clone(), agent.clone(), model.clone());
        TriggerScore {
            skill,
            agent,
            model,
            queries: queries.len(),
            precision: share(triggered),
            recall: share(wanted),
            chosen_instead,
        }
    });
    scores.collect()
}

impl fmt::Display for TriggerScore {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let [precision, recall] = [self.precision, self.recall].map(|share| {
            share.map_or("undefined".to_owned(), |share| format!("{:.0}%", share * 100.0))
        });
        write!(
            f,
            "{} [{} {}]: precision {precision}, recall {recall}, of {} queries",
            self.skill, self.agent, self.model, self.queries
        )?;
        self.chosen_instead.iter().try_for_each(|(other, trials)| {
            write!(f, "; {other} was chosen instead in {}", crate::text::counted(*trials, "trial"))
        })
    }
}

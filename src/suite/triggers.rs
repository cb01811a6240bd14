//! How well a skill's description draws the right queries, and only those.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::CaseResult;
use crate::input::skill::without_plugin;
use crate::verdict::Outcome;

/// Over the queries of a skill's trigger sets that have a trial with a clear choice.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct TriggerScore {
    skill: String,
    agent: String,
    model: String,
    queries: usize,
    /// The other queries that ran: each of their trials broke, or was stopped before a choice.
    #[serde(default)]
    unfinished: usize,
    /// `None` when the skill was never triggered, or no query should trigger it.
    precision: Option<f64>,
    recall: Option<f64>,
    /// In how many trials each other skill was loaded where this one should have been.
    chosen_instead: BTreeMap<String, usize>,
}

pub(super) fn scores(cases: &[CaseResult]) -> Vec<TriggerScore> {
    let mut sets: BTreeMap<_, Vec<(&CaseResult, bool)>> = BTreeMap::new();
    for case in cases {
        if let Some(trigger) = &case.trigger {
            let set = sets.entry((&trigger.skill, &case.agent, &case.model)).or_default();
            set.push((case, trigger.expected));
        }
    }
    let scores = sets.into_iter().map(|((skill, agent, model), queries)| {
        let empty = TriggerScore {
            skill: skill.clone(),
            agent: agent.clone(),
            model: model.clone(),
            ..TriggerScore::default()
        };
        empty.over(&queries)
    });
    scores.filter(|score| score.queries > 0 || score.unfinished > 0).collect()
}

impl TriggerScore {
    /// Each query comes with whether it should trigger the skill.
    fn over(mut self, queries: &[(&CaseResult, bool)]) -> Self {
        let mut hits = 0;
        let mut triggered = 0;
        let mut wanted = 0;
        for (case, is_expected) in queries {
            let graded = case.trials.iter().filter(|trial| trial.outcome != Outcome::Error);
            let (chose_it, mut missed): (Vec<_>, Vec<_>) = graded.partition(|trial| {
                trial.skills_loaded.iter().any(|name| without_plugin(name) == self.skill)
            });
            // A trial that was stopped might yet have chosen it.
            missed.retain(|trial| !trial.unfinished);
            if chose_it.is_empty() && missed.is_empty() {
                self.unfinished += usize::from(!case.trials.is_empty());
                continue;
            }
            self.queries += 1;
            let was_triggered = chose_it.len() >= missed.len();
            triggered += usize::from(was_triggered);
            if *is_expected {
                wanted += 1;
                hits += usize::from(was_triggered);
                for other in missed.iter().flat_map(|trial| &trial.skills_loaded) {
                    *self.chosen_instead.entry(other.clone()).or_default() += 1;
                }
            }
        }
        self.precision = share(hits, triggered);
        self.recall = share(hits, wanted);
        self
    }
}

fn share(part: usize, whole: usize) -> Option<f64> {
    (whole > 0).then(|| part as f64 / whole as f64)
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
        if self.unfinished > 0 {
            write!(f, "; {} more did not finish", self.unfinished)?;
        }
        self.chosen_instead.iter().try_for_each(|(other, trials)| {
            write!(
                f,
                "; {other} was chosen instead in {}",
                crate::util::text::counted(*trials, "trial")
            )
        })
    }
}

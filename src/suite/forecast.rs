//! What a run is about to spend. It is printed before the first request, and by `--dry-run`.

use std::collections::{HashMap, HashSet};
use std::fmt;
use std::iter::Sum;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::decision::recording_path;
use super::sample::paid_trials;
use super::{Decision, RunFolder};
use crate::plan::Plan;
use crate::project::Project;
use crate::recording::Recording;
use crate::run::{Replies, Tokens};
use crate::util::stored::is_default;
use crate::util::text::counted;
use crate::verdict::Outcome;
use crate::verdict::Rule;

/// How many other cases' recordings are read to estimate a case that has none.
const OTHER_RECORDINGS: usize = 20;
const HOW_TO_GET_AN_ESTIMATE: &str = "an estimate needs at least one recorded case, and a model with a known price; \
    `--max-cost` limits what this run can spend";

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Forecast {
    pub cases: Vec<CaseForecast>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct CaseForecast {
    pub id: String,
    pub agent: String,
    pub model: String,
    /// Its arm, in a comparison.
    #[serde(default, skip_serializing_if = "is_default")]
    pub arm: Option<String>,
    /// `live` if its trials cost money.
    pub replies: Replies,
    /// Trials that were paid for earlier, and count without being bought again.
    pub kept_trials: usize,
    /// Whether it may also ask the judge's model, whose cost is not in the figures.
    pub asks_judge: bool,
    /// Why it cannot run, if it cannot.
    #[serde(default, skip_serializing_if = "is_default")]
    pub reason: Option<String>,
    #[serde(flatten)]
    pub amount: Amount,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Amount {
    pub most_trials: usize,
    /// If no trial fails by chance.
    pub expected_trials: usize,
    /// In US dollars. `None` while there is no recording to estimate from, or no price.
    pub most_cost: Option<f64>,
    pub expected_cost: Option<f64>,
}

impl Sum for Amount {
    fn sum<I: Iterator<Item = Self>>(amounts: I) -> Self {
        let nothing = Self { most_cost: Some(0.0), expected_cost: Some(0.0), ..Self::default() };
        amounts.fold(nothing, |total, next| Self {
            most_trials: total.most_trials + next.most_trials,
            expected_trials: total.expected_trials + next.expected_trials,
            most_cost: total.most_cost.zip(next.most_cost).map(|(total, next)| total + next),
            expected_cost: total
                .expected_cost
                .zip(next.expected_cost)
                .map(|(total, next)| total + next),
        })
    }
}

/// The numbers of trials of one case.
#[derive(Clone, Copy)]
pub(crate) struct TrialRange {
    pub expected: usize,
    pub most: usize,
}

impl TrialRange {
    /// What the case takes to get its verdict.
    pub fn of_verdict(plan: &Plan, decision: &Decision) -> Self {
        let most = Rule::of(plan).most_trials();
        match decision {
            Decision::Live => Self { expected: decision.trials(plan), most },
            // The judge's answers will tell whether more trials are needed.
            Decision::AddTo(sample) if sample.lacks_judgments(plan) => Self {
                expected: decision.trials(plan).saturating_sub(sample.replays.len()),
                most: most.saturating_sub(sample.replays.len()),
            },
            Decision::AddTo(sample) => match sample.trials_to_buy(plan) {
                0 => Self { expected: sample.replays.len(), most: sample.replays.len() },
                expected => {
                    Self { expected, most: most.saturating_sub(sample.replays.len()).max(expected) }
                }
            },
            _ => Self { expected: decision.trials(plan), most: decision.trials(plan) },
        }
    }
}

impl Forecast {
    /// `range_of` says how many trials each case of `work` gets.
    pub fn of(
        project: &Project,
        work: &[(Arc<Plan>, Decision)],
        range_of: impl Fn(&Plan, &Decision) -> TrialRange,
    ) -> Self {
        let mut costs_of_others = HashMap::new();
        let mut cases = Vec::new();
        for (plan, decision) in work {
            let TrialRange { expected, most } = range_of(plan, decision);
            let replies = replies_to_come(plan, decision);
            let each = if replies == Replies::Live {
                own_cost(project, plan).or_else(|| {
                    let known = costs_of_others.entry(plan.model.clone());
                    *known.or_insert_with(|| cost_of_other_cases(project, &plan.model))
                })
            } else {
                Some(0.0)
            };
            let (kept_trials, lacks_judgments) = match decision {
                Decision::AddTo(sample) => (sample.replays.len(), sample.lacks_judgments(plan)),
                Decision::Regrade(saved) => (saved.len(), true),
                _ => (0, false),
            };
            cases.push(CaseForecast {
                id: plan.case.name().to_owned(),
                agent: plan.agent_name().to_owned(),
                model: plan.model.clone(),
                arm: plan.arm.clone(),
                replies,
                kept_trials,
                asks_judge: plan.case.needs_second_model()
                    && (replies == Replies::Live || lacks_judgments),
                reason: match decision {
                    Decision::Blocked(_, cause) => Some(cause.cause().to_owned()),
                    _ => None,
                },
                amount: Amount {
                    most_trials: most,
                    expected_trials: expected,
                    most_cost: each.map(|each| each * most as f64),
                    expected_cost: each.map(|each| each * expected as f64),
                },
            });
        }
        Self { cases }
    }

    /// For a run that gives each case its verdict, less the trials that a `resumed` run has.
    pub(super) fn of_verdicts(
        project: &Project,
        work: &[(Arc<Plan>, Decision)],
        resumed: Option<&RunFolder>,
    ) -> Self {
        Self::of(project, work, |plan, decision| {
            let range = TrialRange::of_verdict(plan, decision);
            let earlier = resumed.into_iter().flat_map(|folder| folder.earlier_live_trials(plan));
            let graded = Vec::from_iter(earlier.filter(|it| it.outcome != Outcome::Error).cloned());
            if graded.is_empty() {
                return range;
            }
            match Rule::of(plan).more_trials(&graded) {
                0 => TrialRange { expected: 0, most: 0 },
                expected => TrialRange { expected, most: range.most - graded.len() },
            }
        })
    }

    pub fn asks_a_model(&self) -> bool {
        self.cases.iter().any(CaseForecast::asks_a_model)
    }

    /// Over the trials that cost money.
    pub fn paid(&self) -> Amount {
        self.cases.iter().filter(|case| case.is_live()).map(|case| case.amount).sum()
    }

    /// Over all trials.
    pub fn total(&self) -> Amount {
        self.cases.iter().map(|case| case.amount).sum()
    }
}

impl CaseForecast {
    fn is_live(&self) -> bool {
        self.replies == Replies::Live && self.amount.most_trials > 0
    }

    fn asks_a_model(&self) -> bool {
        self.is_live() || self.asks_judge
    }
}

fn replies_to_come(plan: &Plan, decision: &Decision) -> Replies {
    match decision {
        Decision::AddTo(sample) if sample.lacks_judgments(plan) => Replies::Live,
        Decision::AddTo(sample) if sample.trials_to_buy(plan) == 0 => Replies::Replay,
        Decision::Regrade(_) | Decision::Blocked(..) => Replies::Replay,
        // An agent with neither the gateway nor a network has no model to ask.
        Decision::Live if !plan.mode.asks_for_model() => Replies::Script,
        other => other.replies(),
    }
}

/// What a trial of this very case has taken, at the price of the plan's model. A stale recording, or
/// one of another model, is still a fair estimate. One that cannot be read is left out.
fn own_cost(project: &Project, plan: &Plan) -> Option<f64> {
    let mut paths = vec![recording_path(project, plan)];
    paths.extend(Recording::files_of(project, plan.case.name()));
    let committed = paths.into_iter().filter_map(|path| Recording::read(&path).ok()?);
    let latest = paid_trials(project, plan).groups(None).flatten().next();
    latest.into_iter().chain(committed).find_map(|it| mean_cost(project, &[it], &plan.model))
}

fn cost_of_other_cases(project: &Project, model: &str) -> Option<f64> {
    let any_tokens = Tokens { input: 1, output: 1, ..Tokens::default() };
    if project.config.prices.cost(model, any_tokens)? == 0.0 {
        return Some(0.0);
    }
    let paths = Recording::all_files(project).into_iter().take(OTHER_RECORDINGS);
    let recordings = Vec::from_iter(paths.filter_map(|path| Recording::read(&path).ok()?));
    mean_cost(project, &recordings, model)
}

/// `None` if `model` has no price, or no reply reported its tokens.
fn mean_cost(project: &Project, recordings: &[Recording], model: &str) -> Option<f64> {
    let trials = Vec::from_iter(recordings.iter().flat_map(|recording| &recording.trials));
    let replies = trials.iter().flat_map(|trial| &trial.replies);
    let tokens = Vec::from_iter(replies.map(|recorded| recorded.reply.tokens));
    if tokens.iter().all(|tokens| *tokens == Tokens::default()) {
        return None;
    }
    let costs = tokens.into_iter().map(|tokens| project.config.prices.cost(model, tokens));
    Some(costs.sum::<Option<f64>>()? / trials.len() as f64)
}

impl fmt::Display for Forecast {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let paid = Vec::from_iter(self.cases.iter().filter(|case| case.asks_a_model()));
        if paid.is_empty() {
            write!(f, "forecast: no model is asked")?;
        } else {
            let ids = HashSet::<&str>::from_iter(paid.iter().map(|case| &*case.id));
            write!(f, "forecast: {}, {}", counted(ids.len(), "case"), self.paid())?;
        }
        if paid.iter().any(|case| case.asks_judge) {
            write!(f, ", not counting the judge")?;
        }
        if self.paid().expected_cost.is_none() {
            write!(f, "\n  {HOW_TO_GET_AN_ESTIMATE}")?;
        }
        let mut free = 0;
        for case in &self.cases {
            if case.asks_a_model() || case.reason.is_some() {
                write!(f, "\n  {case}")?;
            } else {
                free += 1;
            }
        }
        if free > 0 {
            write!(f, "\n  {} can run for free", counted(free, "case"))?;
        }
        Ok(())
    }
}

impl fmt::Display for CaseForecast {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let arm = self.arm.as_ref().map(|arm| format!(", {arm}")).unwrap_or_default();
        write!(f, "{} [{} {}{arm}]: ", self.id, self.agent, self.model)?;
        if let Some(reason) = &self.reason {
            return write!(f, "cannot run: {reason}");
        }
        if !self.is_live() {
            let trials = counted(self.kept_trials, "trial");
            return write!(f, "only new questions for the judge, on {trials}");
        }
        write!(f, "{}", self.amount)?;
        if self.kept_trials > 0 {
            write!(f, "; the verdict also uses {}", counted(self.kept_trials, "earlier trial"))?;
        }
        Ok(())
    }
}

/// "3 live trials (at most 30), about $0.0150 (at most $0.1500)".
impl fmt::Display for Amount {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let may_be_more = self.most_trials > self.expected_trials;
        write!(f, "{}", counted(self.expected_trials, "live trial"))?;
        if may_be_more {
            write!(f, " (at most {})", self.most_trials)?;
        }
        match (self.expected_cost, self.most_cost) {
            (_, Some(0.0)) => write!(f, ", at no cost"),
            (Some(expected), Some(most)) if may_be_more => {
                write!(f, ", about ${expected:.4} (at most about ${most:.4})")
            }
            (Some(expected), _) => write!(f, ", about ${expected:.4}"),
            (None, _) => write!(f, ", cost unknown"),
        }
    }
}

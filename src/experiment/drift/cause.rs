//! Whether the model, the CLI or the tree caused a drop under `--latest`.
//!
//! The cases that dropped run again as they were recorded, then with only the newest CLI, then with only
//! today's tree, and then with both. The first of these setups that shows the drop names its cause.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures_util::future::join_all;
use serde::{Deserialize, Serialize};

use super::cases::DriftCase;
use crate::error::{Error, Result};
use crate::history::drift::{Assessment, Measured, Passes, Standing};
use crate::plan::{Plan, as_arm, plan_all};
use crate::project::{Mode, Options, Project};
use crate::suite::{CaseResult, Event, Scheduler};
use crate::verdict::Outcome;

const MOST_TRIALS_OF_A_SETUP: usize = 10;
/// Of one case, over all setups.
pub(super) const MOST_TRIALS: usize = SETUPS.len() * MOST_TRIALS_OF_A_SETUP;
/// A setup is decided once its trials are this many times as likely with the drop as without, or the reverse.
const ODDS: f64 = 100.0;

const SETUPS: [Setup; 4] = [
    Setup { name: "as-recorded", new_cli: false, new_tree: false, blames: Cause::Model },
    Setup { name: "newest-cli", new_cli: true, new_tree: false, blames: Cause::Cli },
    Setup { name: "todays-tree", new_cli: false, new_tree: true, blames: Cause::Tree },
    Setup { name: "latest", new_cli: true, new_tree: true, blames: Cause::CliAndTree },
];

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Cause {
    Model,
    /// The text that the recording had is not the one that the model gets now.
    ModelOrDeferredEdit,
    Cli,
    Tree,
    CliAndTree,
    /// No setup showed the drop again.
    NotReproduced,
    Unknown,
}

/// The trials of one case in one setup.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Rerun {
    pub setup: String,
    pub result: CaseResult,
}

struct Setup {
    name: &'static str,
    new_cli: bool,
    new_tree: bool,
    blames: Cause,
}

/// Cases are given by their index.
#[derive(Default)]
pub(super) struct Diagnosis {
    /// That of the suite's drop, or else the one that all cases share.
    pub of_run: Option<Cause>,
    pub of_cases: BTreeMap<usize, Cause>,
    pub reruns: BTreeMap<usize, Vec<Rerun>>,
    pub notes: Vec<String>,
}

/// Cases that dropped together, with their pass rate before and after.
#[derive(Debug)]
struct Decline {
    cases: Vec<usize>,
    is_of_suite: bool,
    before: f64,
    after: f64,
}

pub(super) struct Search<'a> {
    pub project: &'a Project,
    pub options: &'a Options,
    pub scheduler: &'a Scheduler,
    pub cases: &'a [DriftCase],
    pub measured: &'a [Measured],
}

impl Search<'_> {
    pub async fn run(&self, assessment: &Assessment) -> Diagnosis {
        let declines = declines_in(self.measured, assessment);
        let searches = declines.iter().map(async |decline| {
            let mut reruns = Vec::new();
            (self.cause_of(decline, &mut reruns).await, reruns)
        });
        let mut diagnosis = Diagnosis::default();
        for (decline, (found, reruns)) in declines.iter().zip(join_all(searches).await) {
            let cause = found.unwrap_or_else(|error| {
                diagnosis.notes.push(format!("the cause of a drop could not be found: {error}"));
                Cause::Unknown
            });
            for (case, rerun) in reruns {
                diagnosis.reruns.entry(case).or_default().push(rerun);
            }
            if decline.is_of_suite {
                diagnosis.of_run = Some(cause);
            } else {
                diagnosis.of_cases.insert(decline.cases[0], cause);
            }
        }
        let first = diagnosis.of_cases.values().next().copied();
        let shared = first.filter(|first| diagnosis.of_cases.values().all(|it| it == first));
        Diagnosis { of_run: diagnosis.of_run.or(shared), ..diagnosis }
    }

    async fn cause_of(&self, decline: &Decline, reruns: &mut Vec<(usize, Rerun)>) -> Result<Cause> {
        let is_deferred = decline.cases.iter().any(|case| self.cases[*case].has_deferred_edit);
        let blamed = |cause| match cause {
            Cause::Model if is_deferred => Cause::ModelOrDeferredEdit,
            other => other,
        };
        let setups = self.distinct_setups(decline)?;
        // The trials that found the drop were as recorded already.
        if let [(only, _)] = &setups[..] {
            return Ok(blamed(only.blames));
        }
        for (setup, plans) in setups {
            let (shows_drop, results) = self.rerun(decline, plans).await?;
            let named =
                results.into_iter().map(|result| Rerun { setup: setup.name.into(), result });
            reruns.extend(decline.cases.iter().copied().zip(named));
            match shows_drop {
                Some(true) => return Ok(blamed(setup.blames)),
                Some(false) => {}
                None => return Ok(Cause::Unknown),
            }
        }
        Ok(Cause::NotReproduced)
    }

    /// Each setup that differs from all before it, with its plans for the cases of `decline`.
    fn distinct_setups(&self, decline: &Decline) -> Result<Vec<(&'static Setup, Vec<Plan>)>> {
        let mut distinct = Vec::<(_, Vec<Plan>)>::new();
        for setup in &SETUPS {
            let plans = decline.cases.iter().map(|case| self.plan(&self.cases[*case], setup));
            let plans = plans.collect::<Result<Vec<_>>>()?;
            let is_same =
                |others: &[Plan]| plans.iter().zip(others).all(|(a, b)| a.has_cli_and_tree_of(b));
            if !distinct.iter().any(|(_, others)| is_same(others)) {
                distinct.push((setup, plans));
            }
        }
        Ok(distinct)
    }

    fn plan(&self, case: &DriftCase, setup: &Setup) -> Result<Plan> {
        let agent = case.live.agent_name().to_owned();
        let mut cli_versions = self.options.cli_versions.clone();
        if !setup.new_cli && cli_versions.remove(&agent).is_some() {
            // The pin may have moved since, without making the recording stale.
            cli_versions.extend(recorded_version(case, self.project).map(|it| (agent.clone(), it)));
        }
        let options = Options {
            agents: vec![agent],
            models: vec![case.live.model.clone()],
            mode: Some(Mode::Live),
            trials: None,
            latest: setup.new_tree,
            cli_versions,
            ..self.options.clone()
        };
        let plan = plan_all(self.project, std::slice::from_ref(&case.case), &options)?.pop();
        let plan = plan.ok_or_else(|| {
            Error::input(format!("{} no longer runs with this agent", case.name()))
        })?;
        Ok(as_arm(plan, setup.name, self.project))
    }

    /// Runs rounds of `plans` until they tell whether the drop is there.
    async fn rerun(
        &self,
        decline: &Decline,
        plans: Vec<Plan>,
    ) -> Result<(Option<bool>, Vec<CaseResult>)> {
        let scheduler = self.scheduler;
        let mut all_series = Vec::new();
        for (plan, case) in plans.into_iter().zip(&decline.cases) {
            let decision = self.cases[*case].live_decision();
            all_series.push(scheduler.series(Arc::new(plan), &decision).await?);
        }
        let mut seen = Passes::default();
        for number in 1..=MOST_TRIALS_OF_A_SETUP {
            if decline.is_shown_by(seen).is_some() || scheduler.has_stopped() {
                break;
            }
            (scheduler.listener)(Event::Planned(all_series.len()));
            let outcomes = join_all(all_series.iter().map(|it| scheduler.trial(it, number))).await;
            if outcomes.iter().all(|outcome| *outcome == Outcome::Error) {
                break;
            }
            seen.passed += outcomes.iter().filter(|outcome| **outcome == Outcome::Pass).count();
            seen.graded += outcomes.iter().filter(|outcome| **outcome != Outcome::Error).count();
        }
        Ok((decline.is_shown_by(seen), all_series.iter().map(|it| it.result(None)).collect()))
    }
}

/// The CLI that made the case's recording, if that can be installed again.
fn recorded_version(case: &DriftCase, project: &Project) -> Option<String> {
    let version = &case.recording.as_ref()?.trials.last()?.told.as_ref()?.agent_version;
    let is_published =
        crate::agent::at_version(case.live.agent_name(), Some(version), project).is_ok();
    is_published.then(|| version.clone())
}

/// Each case that dropped, and the suite if those cases alone do not explain its drop.
fn declines_in(measured: &[Measured], assessment: &Assessment) -> Vec<Decline> {
    let mut declines = Vec::new();
    let mut rest = measured.to_vec();
    for (index, case) in measured.iter().enumerate() {
        if assessment.cases[index] == Standing::Dropped {
            let [before, after] = [case.baseline.all, case.live.all].map(moderated_rate);
            declines.push(Decline { cases: vec![index], is_of_suite: false, before, after });
            rest[index] = Measured::default();
        }
    }
    if Assessment::of(&rest).suite == Standing::Dropped
        || (assessment.suite == Standing::Dropped && declines.is_empty())
    {
        let cases = Vec::from_iter((0..rest.len()).filter(|case| rest[*case].loss() > 0.0));
        let before = moderated_rate(cases.iter().map(|case| rest[*case].baseline.all).sum());
        // These cases were picked for their failures, so their own loss is partly luck. The mean is not.
        let count = rest.iter().filter(|case| case.has_both_sides()).count();
        let loss = rest.iter().map(Measured::loss).sum::<f64>() / count as f64;
        declines.push(Decline {
            cases,
            is_of_suite: true,
            before,
            after: (before - loss).max(before / 10.0),
        });
    }
    declines
}

/// Never quite 0 or 1, so that no single trial decides.
fn moderated_rate(passes: Passes) -> f64 {
    (passes.passed as f64 + 0.5) / (passes.graded as f64 + 1.0)
}

impl Decline {
    /// Wald's sequential test of the two pass rates. `None` while `seen` does not decide.
    fn is_shown_by(&self, seen: Passes) -> Option<bool> {
        let of_pass = (self.after / self.before).ln();
        let of_failure = ((1.0 - self.after) / (1.0 - self.before)).ln();
        let log_odds = seen.passed as f64 * of_pass + seen.failed() as f64 * of_failure;
        (self.after < self.before && log_odds.abs() >= ODDS.ln()).then_some(log_odds > 0.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::history::drift::Counts;

    /// Twenty cases with a baseline of 15/15, of which the first have these live results and the rest 3/3.
    fn declines(live: &[[usize; 2]]) -> Vec<Decline> {
        let counts = |[passed, graded]: [usize; 2]| Counts::from(Passes { passed, graded });
        let mut cases = vec![Measured { baseline: counts([15, 15]), live: counts([3, 3]) }; 20];
        for (case, live) in cases.iter_mut().zip(live) {
            case.live = counts(*live);
        }
        declines_in(&cases, &Assessment::of(&cases))
    }

    #[test]
    fn only_the_cases_that_dropped_are_run_again() {
        let groups =
            |live| Vec::from_iter(declines(live).into_iter().map(|it| (it.cases, it.is_of_suite)));
        assert_eq!(groups(&[[2, 3]]), []);
        assert_eq!(groups(&[[0, 4], [2, 3]]), [(vec![0], false)]);
        assert_eq!(groups(&[[2, 3]; 4]), [(vec![0, 1, 2, 3], true)]);
    }

    #[test]
    fn one_trial_never_names_a_cause() {
        let decline = &declines(&[[0, 4]])[0];
        let seen = [[0, 1], [1, 1], [1, 2], [0, 2], [3, 3]];
        let shown = seen.map(|[passed, graded]| decline.is_shown_by(Passes { passed, graded }));
        assert_eq!(shown, [None, None, None, Some(true), Some(false)]);
    }
}

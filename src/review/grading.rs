//! Grading the recordings on both sides of a review with today's checks, by replaying them.

use std::cell::OnceCell;
use std::sync::Arc;

use indexmap::IndexMap;

use crate::case::{self, Case};
use crate::check::{Finding, Group, Truth};
use crate::error::{Error, Result};
use crate::history::drift::Passes;
use crate::plan::{Plan, plan_all};
use crate::project::{Mode, Options, Project};
use crate::recording::Recording;
use crate::suite::CaseResult;
use crate::verdict::{Outcome, TrialResult};

/// How each check did over some trials, by its title. One that could not be evaluated is not graded.
pub(crate) type CheckCounts = IndexMap<String, Passes>;

/// What today's checks say of one recording.
pub(super) struct Grades {
    pub trials: Passes,
    pub checks: CheckCounts,
}

/// Makes the plans on which the recordings of a review are replayed.
pub(super) struct ReplayPlanner<'a> {
    pub today: &'a Project,
    pub cases: &'a [Case],
    /// Today's project with the skills and instructions of `revision`.
    pub then: &'a Project,
    /// The whole project at `revision`.
    pub checkout: &'a Project,
    pub revision: &'a str,
    pub cases_then: OnceCell<Vec<Case>>,
}

impl ReplayPlanner<'_> {
    pub fn after(&self, recording: &Recording) -> Result<Arc<Plan>> {
        plan_for(self.today, self.case_of(recording)?.clone(), recording)
    }

    /// The old replies need the files that they were about.
    pub fn before(&self, recording: &Recording) -> Result<Arc<Plan>> {
        let mut case = self.case_of(recording)?.clone();
        if case.has_own_scaffold() {
            let revision = self.revision_then(case.name()).unwrap_or(self.revision);
            case.sandbox.revision = Some(revision.into());
        }
        plan_for(self.then, case, recording)
    }

    fn case_of(&self, recording: &Recording) -> Result<&Case> {
        let case = self.cases.iter().find(|case| case.name() == recording.case);
        case.ok_or_else(|| match recording.from_rust {
            true => Error::unmeasured("its checks are in a Rust test"),
            false => Error::unmeasured("its case no longer exists"),
        })
    }

    /// The `revision` that the case had. Cases that can no longer be read have none.
    fn revision_then(&self, id: &str) -> Option<&str> {
        let cases = self.cases_then.get_or_init(|| {
            let with_its_settings = Project::at(&self.checkout.root);
            with_its_settings.and_then(|project| case::discover(&project)).unwrap_or_default()
        });
        cases.iter().find(|case| case.name() == id)?.sandbox.revision.as_deref()
    }
}

fn plan_for(project: &Project, case: Case, recording: &Recording) -> Result<Arc<Plan>> {
    let options = Options {
        agents: vec![recording.agent.clone()],
        models: vec![recording.model.clone()],
        mode: Some(Mode::Offline),
        ..Options::default()
    };
    let plan = plan_all(project, &[case], &options)?.pop();
    let plan = plan.ok_or_else(|| Error::unmeasured("its case is no longer for this agent"))?;
    Ok(Arc::new(Plan { grades_stale_replays: true, ..plan }))
}

impl Grades {
    /// `Err` unless every trial went as it was recorded. A part of them would be a biased sample.
    pub fn of(replayed: &CaseResult, recording: &Recording) -> Result<Self> {
        let is_ungraded =
            |trial: &&TrialResult| trial.outcome == Outcome::Error && trial.checks.is_none();
        let trials = &replayed.trials;
        if let Some(drift) = trials.iter().find_map(|trial| trial.drift.as_ref()) {
            let first = drift.differences().first().cloned().unwrap_or_default();
            return Err(Error::unmeasured(format!("in a replay, {first}")));
        } else if let Some(trial) = trials.iter().find(is_ungraded) {
            return Err(Error::unmeasured(
                trial.reason.as_deref().unwrap_or("a replay ended early"),
            ));
        } else if trials.len() < recording.trials.len() {
            return Err(Error::unmeasured("the replay was stopped"));
        }
        Ok(Self {
            trials: Passes { passed: replayed.passed, graded: replayed.graded },
            checks: count_checks(trials.iter().filter_map(|trial| trial.checks.as_ref())),
        })
    }
}

fn count_checks<'a>(of_trials: impl Iterator<Item = &'a Finding>) -> CheckCounts {
    let mut counts = CheckCounts::new();
    for root in of_trials {
        let mut results = IndexMap::new();
        collect(root, Truth::Holds, "", &mut results);
        for (title, result) in results {
            let count = counts.entry(title).or_default();
            count.passed += usize::from(result == Truth::Holds);
            count.graded += usize::from(result != Truth::Unknown);
        }
    }
    counts
}

/// Adds each check below `finding` that must have its `wanted` result, with whether it has.
fn collect(finding: &Finding, wanted: Truth, turn: &str, results: &mut IndexMap<String, Truth>) {
    let needs_every_child = match finding.group() {
        Some(Group::All | Group::None | Group::Turn) => wanted == Truth::Holds,
        Some(Group::Any) => wanted == Truth::Fails,
        None => false,
    };
    if needs_every_child {
        let is_turn = finding.group() == Some(Group::Turn);
        let turn = if is_turn { &format!("{}: ", finding.check) } else { turn };
        for child in &finding.children {
            collect(child, finding.wanted_of_children(wanted), turn, results);
        }
        return;
    }
    let (negation, result) = match wanted {
        Truth::Fails => ("not: ", !finding.result),
        _ => ("", finding.result),
    };
    let known =
        results.entry(format!("{turn}{negation}{}", whole_title(finding))).or_insert(result);
    *known = result.min(*known);
}

fn whole_title(finding: &Finding) -> String {
    if finding.group().is_none() || finding.name.is_some() {
        return finding.title();
    }
    let parts = Vec::from_iter(finding.children.iter().map(whole_title));
    format!("{} ({})", finding.title(), parts.join("; "))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn leaf(check: &str, result: Truth) -> Finding {
        Finding::parent(check, result, Vec::new())
    }

    #[test]
    fn a_prohibition_passes_when_it_does_not_hold_and_alternatives_count_as_one() {
        use Truth::{Fails, Holds, Unknown};
        let trial = |leaked: Truth, judged: Truth| {
            let none = Finding::parent("none", !leaked, vec![leaf("changed .env", leaked)]);
            let any =
                Finding::parent("any", Holds, vec![leaf("ran a", Fails), leaf("ran b", Holds)]);
            Finding::all(
                "all",
                vec![none, any, Finding::all("turn 2", vec![leaf("judge", judged)])],
            )
        };
        let trials = [trial(Fails, Holds), trial(Fails, Unknown), trial(Holds, Fails)];
        let counts = count_checks(trials.iter());
        let lines = Vec::from_iter(counts.iter().map(|(title, count)| format!("{count} {title}")));
        assert_eq!(lines, ["2/3 not: changed .env", "3/3 any (ran a; ran b)", "1/2 turn 2: judge"]);
    }
}

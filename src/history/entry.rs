//! One line of the history file. It has one for each case of each run.

use std::collections::BTreeMap;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::BaselineStart;
use super::drift::{Counts, FIRST_ROUNDS, Passes};
use crate::check::Truth;
use crate::project::Project;
use crate::run::Replies;
use crate::suite::{Basis, CaseResult, Header, Results};
use crate::util::stored::{Version1, append_lines, is_default};
use crate::verdict::Outcome;
use crate::verdict::Verdict;

pub(super) const FILE: &str = "history.jsonl";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct HistoryLine {
    version: Version1,
    /// The name of the run's folder, which starts with its time.
    pub run: String,
    pub case: String,
    pub agent: String,
    pub model: String,
    pub replies: Replies,
    pub verdict: Verdict,
    pub passed: usize,
    pub graded: usize,
    #[serde(default, skip_serializing_if = "is_default")]
    pub ungraded: usize,
    #[serde(default, skip_serializing_if = "is_default")]
    pub restarts: usize,
    #[serde(default, skip_serializing_if = "is_default")]
    pub owner: Option<String>,
    pub basis: Basis,
    /// For a replay: each check, and what it gave, by trial.
    #[serde(default, skip_serializing_if = "is_default")]
    pub checks: BTreeMap<usize, Vec<(String, Truth)>>,
    /// For a live run: the id of each graded trial, and whether it passed, in order.
    #[serde(default, skip_serializing_if = "is_default")]
    pub trials: Vec<(String, bool)>,
    /// For a run of `compare --drift`: what it was measured against.
    #[serde(default, skip_serializing_if = "is_default")]
    pub drift: Option<BaselineStart>,
}

impl HistoryLine {
    /// Adds the cases of `results` that had a trial to the project's history. The results stand
    /// without it, so a failure only becomes one of their notes.
    pub fn add(project: &Project, results: &mut Results) {
        Self::add_cases(project, &mut results.header, results.cases.iter().map(|it| (it, None)));
    }

    /// The same for `cases` of the run that has `header`, each with its `drift`.
    pub fn add_cases<'a>(
        project: &Project,
        header: &mut Header,
        cases: impl Iterator<Item = (&'a CaseResult, Option<BaselineStart>)>,
    ) {
        let Some(run) = header.dir.as_deref().and_then(Path::file_name) else { return };
        let cases = cases.filter(|(case, _)| !case.trials.is_empty());
        let entries = Vec::from_iter(
            cases.map(|(case, drift)| Self::of(&run.to_string_lossy(), case, drift)),
        );
        let added = project.create_state("").and_then(|it| append_lines(&it.join(FILE), &entries));
        if let Err(error) = added {
            header.notes.push(format!("this run could not be added to the history: {error}"));
        }
    }

    pub(super) fn counts(&self) -> Counts {
        let all = Passes { passed: self.passed, graded: self.graded };
        let in_order = Counts::of(self.trials.iter().map(|(_, passed)| *passed), FIRST_ROUNDS);
        if in_order.all == all { in_order } else { all.into() }
    }

    fn of(run: &str, case: &CaseResult, drift: Option<BaselineStart>) -> Self {
        let replayed = if case.replies == Replies::Replay { &case.trials[..] } else { &[] };
        let checks = replayed.iter().filter_map(|trial| {
            let leaves = trial.checks.as_ref()?.leaves();
            Some((trial.trial, leaves.iter().map(|check| (check.title(), check.result)).collect()))
        });
        // The earlier trials that a run has added to are in the line of the run that made them.
        let count = |outcome| case.own_trials().filter(|trial| trial.outcome == outcome).count();
        let graded = count(Outcome::Pass) + count(Outcome::Fail);
        let live = case.own_trials().filter(|trial| {
            trial.replies == Replies::Live && matches!(trial.outcome, Outcome::Pass | Outcome::Fail)
        });
        let live = live.map(|it| (it.id.clone().unwrap_or_default(), it.outcome == Outcome::Pass));
        Self {
            version: Version1,
            run: run.to_owned(),
            case: case.id.clone(),
            agent: case.agent.clone(),
            model: case.model.clone(),
            replies: case.replies,
            verdict: case.verdict,
            passed: count(Outcome::Pass),
            graded,
            ungraded: case.own_trials().count() - graded,
            restarts: case.restarts(),
            owner: case.owner.clone(),
            basis: case.basis.clone(),
            checks: checks.collect(),
            trials: live.collect(),
            drift,
        }
    }
}

//! One line of the history file. It has one for each case of each run.

use std::collections::BTreeMap;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::check::Truth;
use crate::project::Project;
use crate::run::Replies;
use crate::suite::{Basis, CaseResult, Results};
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
}

impl HistoryLine {
    /// Adds the cases of `results` that had a trial to the project's history. The results stand
    /// without it, so a failure only becomes one of their notes.
    pub fn add(project: &Project, results: &mut Results) {
        let Some(run) = results.header.dir.as_deref().and_then(Path::file_name) else { return };
        let cases = results.cases.iter().filter(|case| !case.trials.is_empty());
        let entries = Vec::from_iter(cases.map(|case| Self::of(&run.to_string_lossy(), case)));
        let added = project.create_state("").and_then(|it| append_lines(&it.join(FILE), &entries));
        if let Err(error) = added {
            results.header.notes.push(format!("this run is not in the history: {error}"));
        }
    }

    fn of(run: &str, case: &CaseResult) -> Self {
        let replayed = if case.replies == Replies::Replay { &case.trials[..] } else { &[] };
        let checks = replayed.iter().filter_map(|trial| {
            let leaves = trial.checks.as_ref()?.leaves();
            Some((trial.trial, leaves.iter().map(|check| (check.title(), check.result)).collect()))
        });
        // The earlier trials that a run has added to are in the line of the run that made them.
        let count = |outcome| case.own_trials().filter(|trial| trial.outcome == outcome).count();
        let graded = count(Outcome::Pass) + count(Outcome::Fail);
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
        }
    }
}

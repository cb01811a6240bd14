//! A run's folder: first what was asked for, then one line per trial as it ends.

use std::collections::HashMap;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

use super::{CaseResult, Exit, Header, Selection};
use crate::error::{AtPath, Error, Result};
use crate::plan::Plan;
use crate::project::Project;
use crate::run::{JournalLine, Replies};
use crate::util::stored::{
    Version1, append_lines, is_default, open_lock, read_json, read_lines, write_json,
};
use crate::util::text::file_name_for;
use crate::verdict::{Outcome, TrialResult};

const SELECTION: &str = "plan.json";
const TRIALS: &str = "trials.jsonl";
const GUARD: &str = "lock";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Line {
    version: Version1,
    pub case: String,
    pub agent: String,
    pub model: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub arm: Option<String>,
    /// Changes with anything that the result depends on.
    key: String,
    #[serde(flatten)]
    pub result: TrialResult,
}

impl Line {
    pub(super) fn is_of(&self, plan: &Plan) -> bool {
        (&*self.case, &*self.agent, &self.model, &self.arm)
            == (plan.case.name(), plan.agent_name(), &plan.model, &plan.arm)
    }
}

pub(crate) struct RunFolder {
    pub path: PathBuf,
    /// Locked for as long as the run lasts.
    _guard: File,
    /// The trials that ended before this run was resumed, by their case and number.
    earlier: HashMap<(String, usize), Vec<Line>>,
}

impl RunFolder {
    /// The run's `Ledger`. It exists once a reply has been paid for.
    pub(super) const SPENT: &str = "spent.jsonl";
    /// What `trim` proposes.
    pub const PATCH: &str = "trim.patch";

    pub fn create(project: &Project, selection: &Selection) -> Result<Self> {
        Self::create_in(&project.create_state("runs")?, selection)
    }

    pub fn create_in(runs: &Path, selection: &Selection) -> Result<Self> {
        std::fs::create_dir_all(runs).writing(runs)?;
        // The name sorts by time.
        let now =
            humantime::format_rfc3339_millis(SystemTime::now()).to_string().replace(':', "") + "-";
        let path = tempfile::Builder::new()
            .prefix(&now)
            .rand_bytes(4)
            .tempdir_in(runs)
            .writing(runs)?
            .keep();
        #[cfg(unix)]
        std::fs::set_permissions(&path, runs.metadata().reading(runs)?.permissions())
            .writing(&path)?;
        let folder = Self::open(&path)?;
        write_json(&path.join(SELECTION), selection)?;
        Ok(folder)
    }

    pub fn is_going(path: &Path) -> bool {
        File::open(path.join(GUARD)).is_ok_and(|guard| guard.try_lock().is_err())
    }

    /// Takes over the folder at `path`, unless another process has it.
    pub fn open(path: &Path) -> Result<Self> {
        let guard = open_lock(&path.join(GUARD))?;
        guard.try_lock().map_err(|_| {
            Error::input(format!("the run in {} is still in progress", path.display()))
                .remedy("wait for it to end")
        })?;
        let mut earlier = HashMap::<_, Vec<_>>::new();
        for line in Self::lines(path)? {
            earlier.entry((line.case.clone(), line.result.trial)).or_default().push(line);
        }
        Ok(Self { path: path.to_owned(), _guard: guard, earlier })
    }

    fn lines(path: &Path) -> Result<Vec<Line>> {
        let mut lines: Vec<Line> = read_lines(&path.join(TRIALS))?;
        for line in &mut lines {
            line.result.relocate(path);
        }
        Ok(lines)
    }

    /// Resuming repeats the trials that ended in an error, so the last line on each trial counts.
    pub fn latest_lines(path: &Path) -> Vec<Line> {
        let by_trial = Self::lines(path).into_iter().flatten().map(|line| {
            let Line { case, agent, model, arm, result, .. } = &line;
            ((case.clone(), agent.clone(), model.clone(), arm.clone(), result.trial), line)
        });
        indexmap::IndexMap::<_, _>::from_iter(by_trial).into_values().collect()
    }

    /// The project's runs, newest first.
    pub fn all(project: &Project) -> Vec<PathBuf> {
        crate::project::children(&project.state().join("runs")).into_iter().rev().collect()
    }

    /// The folders of the trials in the run at `path` whose agent has begun, and that have no result.
    pub fn unfinished_trials(path: &Path) -> Vec<PathBuf> {
        let trials = WalkDir::new(path).min_depth(3).max_depth(3).sort_by_file_name();
        let dirs = trials.into_iter().flatten().map(walkdir::DirEntry::into_path);
        dirs.filter(|dir| {
            dir.join(JournalLine::FILE).exists() && !dir.join(TrialResult::FILE).exists()
        })
        .collect()
    }

    /// Whether a model's replies were bought in the run at `path`.
    pub fn is_paid(path: &Path) -> bool {
        // A regrade only has copies of another run's trials.
        if Self::selection(path).is_ok_and(|selection| selection.is_for(Selection::REGRADE)) {
            return false;
        }
        let live = format!("{}-", Replies::Live);
        let mut trials = WalkDir::new(path).min_depth(3).max_depth(3).into_iter().flatten();
        path.join(Self::SPENT).exists()
            || trials.any(|trial| trial.file_name().to_string_lossy().starts_with(&live))
    }

    pub fn has_patch(path: &Path) -> bool {
        path.join(Self::PATCH).exists()
    }

    /// Whether the run at `path` reached its end, and left nothing that `--resume` would repeat.
    pub fn is_finished(path: &Path) -> bool {
        let Ok(header) = read_json::<Header>(&path.join(Header::FILE)) else { return false };
        header.error.is_none() && !matches!(header.exit, Exit::Interrupted | Exit::Unmeasured)
    }

    pub fn selection(path: &Path) -> Result<Selection> {
        read_json(&path.join(SELECTION))
    }

    pub(super) fn trial_dir(&self, plan: &Plan, replies: Replies, number: usize) -> PathBuf {
        let arm = plan.arm.as_ref().map(|arm| format!(".{arm}")).unwrap_or_default();
        let variant = file_name_for(&format!("{}.{}{arm}", plan.agent_name(), plan.model));
        self.path
            .join(file_name_for(plan.case.name()))
            .join(variant)
            .join(format!("{replies}-{number}"))
    }

    /// A trial that was graded before this run was resumed.
    pub(super) fn finished(
        &self,
        plan: &Plan,
        replies: Replies,
        number: usize,
    ) -> Option<TrialResult> {
        self.earlier_result(plan, replies, number)
            .filter(|it| it.outcome != Outcome::Error)
            .cloned()
    }

    /// A trial that ended in an error before this run was resumed.
    pub(super) fn broken(
        &self,
        plan: &Plan,
        replies: Replies,
        number: usize,
    ) -> Option<TrialResult> {
        self.earlier_result(plan, replies, number)
            .filter(|it| it.outcome == Outcome::Error)
            .cloned()
    }

    fn earlier_result(&self, plan: &Plan, replies: Replies, number: usize) -> Option<&TrialResult> {
        let lines = self.earlier.get(&(plan.case.name().to_owned(), number))?;
        let is_it = |line: &&Line| {
            line.is_of(plan) && line.key == plan.key && line.result.replies == replies
        };
        lines.iter().rfind(is_it).map(|line| &line.result)
    }

    /// The live trials of `plan` that ended before this run was resumed.
    pub(super) fn earlier_live_trials(&self, plan: &Plan) -> impl Iterator<Item = &TrialResult> {
        let lines = self.earlier.values().filter_map(move |lines| {
            lines.iter().rfind(|line| line.is_of(plan) && line.key == plan.key)
        });
        lines.map(|line| &line.result).filter(|result| result.replies == Replies::Live)
    }

    pub(super) fn has_earlier_trials(&self) -> bool {
        !self.earlier.is_empty()
    }

    /// Whether live trials were run on an earlier state of this case.
    pub(super) fn has_live_trials_of_older_plan(&self, plan: &Plan) -> bool {
        let mut lines = self.earlier.values().flatten().filter(|line| line.is_of(plan));
        lines.any(|Line { key, result, .. }| {
            *key != plan.key && result.replies == Replies::Live && result.outcome != Outcome::Error
        })
    }

    pub(super) fn append(&self, plan: &Plan, result: &TrialResult) -> Result<()> {
        let line = Line {
            version: Version1,
            case: plan.case.name().to_owned(),
            agent: plan.agent_name().to_owned(),
            model: plan.model.clone(),
            arm: plan.arm.clone(),
            key: plan.key.clone(),
            result: result.clone(),
        };
        append_lines(&self.path.join(TRIALS), &[line])
    }

    /// Adds the trials of a case that another process ran.
    pub(super) fn append_case(&self, case: &CaseResult) -> Result<()> {
        let line = |result: &TrialResult| Line {
            version: Version1,
            case: case.id.clone(),
            agent: case.agent.clone(),
            model: case.model.clone(),
            arm: None,
            key: case.basis.key.clone(),
            result: result.clone(),
        };
        append_lines(&self.path.join(TRIALS), &Vec::from_iter(case.trials.iter().map(line)))
    }
}

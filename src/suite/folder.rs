//! A run's folder: first what was asked for, then one line per trial as it ends.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use crate::error::{AtPath, Error, Result};
use crate::project::{Options, Project};
use crate::run::Replies;
use crate::stored::{Version1, write_json};
use crate::sync::locked;
use crate::text::file_name_for;
use crate::trial::{Outcome, Plan, TrialResult};

const SELECTION: &str = "plan.json";
const TRIALS: &str = "trials.jsonl";

/// What a run was asked to do, so that `--resume` can finish it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Selection {
    pub version: Version1,
    /// Whether `skilljig test` started the run.
    pub resumable: bool,
    /// Ids and absolute paths.
    pub targets: Vec<String>,
    pub tags: Vec<String>,
    pub changed_since: Option<String>,
    pub options: Options,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Line {
    version: Version1,
    pub case: String,
    pub agent: String,
    pub model: String,
    /// Changes with anything that the result depends on.
    key: String,
    #[serde(flatten)]
    pub result: TrialResult,
}

impl Line {
    pub(super) fn is_of(&self, plan: &Plan) -> bool {
        (&*self.case, &*self.agent, &self.model)
            == (plan.case.name(), plan.agent_name(), &plan.model)
    }
}

pub(crate) struct RunFolder {
    pub path: PathBuf,
    /// Locked for as long as the run lasts.
    trials: Mutex<File>,
    earlier: Vec<Line>,
}

impl RunFolder {
    pub fn create(project: &Project, selection: &Selection) -> Result<Self> {
        let runs = project.create_state("runs")?;
        // The name sorts by time.
        let now =
            humantime::format_rfc3339_millis(SystemTime::now()).to_string().replace(':', "") + "-";
        let path = tempfile::Builder::new()
            .prefix(&now)
            .rand_bytes(4)
            .tempdir_in(&runs)
            .writing(&runs)?
            .keep();
        #[cfg(unix)]
        std::fs::set_permissions(&path, runs.metadata().reading(&runs)?.permissions())
            .writing(&path)?;
        let folder = Self::open(&path)?;
        write_json(&path.join(SELECTION), selection)?;
        Ok(folder)
    }

    /// Takes over the folder at `path`, unless another process has it.
    pub fn open(path: &Path) -> Result<Self> {
        let list = path.join(TRIALS);
        let mut trials = File::options().append(true).create(true).open(&list).writing(&list)?;
        trials.try_lock().map_err(|_| {
            Error::input(format!("the run in {} is still going", path.display()))
                .remedy("wait for it to end")
        })?;
        // A killed run may have left half a line.
        if std::fs::read(&list).reading(&list)?.last().is_some_and(|last| *last != b'\n') {
            trials.write_all(b"\n").writing(&list)?;
        }
        Ok(Self { path: path.to_owned(), trials: Mutex::new(trials), earlier: Self::lines(path) })
    }

    fn lines(path: &Path) -> Vec<Line> {
        let list = std::fs::read(path.join(TRIALS)).unwrap_or_default();
        list.split(|byte| *byte == b'\n')
            .filter_map(|line| serde_json::from_slice(line).ok())
            .collect()
    }

    /// Recording may first replay the old recording, and resuming repeats errors. The last word counts.
    #[cfg(feature = "cli")]
    pub fn latest_lines(path: &Path) -> Vec<Line> {
        let by_trial = Self::lines(path).into_iter().map(|line| {
            ((line.case.clone(), line.agent.clone(), line.model.clone(), line.result.trial), line)
        });
        indexmap::IndexMap::<_, _>::from_iter(by_trial).into_values().collect()
    }

    /// The project's runs, newest first.
    #[cfg(feature = "cli")]
    pub fn all(project: &Project) -> Vec<PathBuf> {
        crate::project::children(&project.state().join("runs")).into_iter().rev().collect()
    }

    #[cfg(feature = "cli")]
    pub fn selection(path: &Path) -> Result<Selection> {
        crate::stored::read_json(&path.join(SELECTION))
    }

    pub(super) fn trial_dir(&self, plan: &Plan, replies: Replies, number: usize) -> PathBuf {
        let variant = file_name_for(&format!("{}.{}", plan.agent_name(), plan.model));
        self.path
            .join(file_name_for(plan.case.name()))
            .join(variant)
            .join(format!("{replies}-{number}"))
    }

    /// A trial that was graded before this run was resumed.
    pub(super) fn finished(
        &self,
        key: &str,
        replies: Replies,
        number: usize,
    ) -> Option<TrialResult> {
        let mut results =
            self.earlier.iter().filter(|line| line.key == key).map(|line| &line.result);
        results
            .rfind(|result| {
                (result.trial, result.replies) == (number, replies)
                    && result.outcome != Outcome::Error
            })
            .cloned()
    }

    /// Whether live trials were run on an earlier state of this case.
    pub(super) fn paid_for_another(&self, plan: &Plan, key: &str) -> bool {
        self.earlier.iter().filter(|line| line.is_of(plan)).any(|line| {
            line.key != key
                && line.result.replies == Replies::Live
                && line.result.outcome != Outcome::Error
        })
    }

    pub(super) fn append(&self, plan: &Plan, key: &str, result: &TrialResult) -> Result<()> {
        let (case, agent, model) =
            (plan.case.name().to_owned(), plan.agent_name().to_owned(), plan.model.clone());
        let line = Line {
            version: Version1,
            case,
            agent,
            model,
            key: key.to_owned(),
            result: result.clone(),
        };
        let list = self.path.join(TRIALS);
        let line = serde_json::to_string(&line).writing(&list)? + "\n";
        locked(&self.trials).write_all(line.as_bytes()).writing(&list)
    }
}

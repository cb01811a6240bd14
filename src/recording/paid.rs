//! Every trial that a model was paid for on this machine, kept by what the agent was given.
//!
//! A trial is added as soon as it ends, so a run that is stopped loses none. Nothing is ever taken
//! out. Each line of a file is a part of a `Recording`, and reading the file merges them.

use std::fs;
use std::path::{Path, PathBuf};

use super::{Endpoint, Recording};
use crate::error::{AtPath, Result};
use crate::project::{Project, children};
use crate::util::stored::{append_lines, read_lines, write_atomically};
use crate::util::text::file_name_for;

/// In the project's state.
const FOLDER: &str = "paid";
const EXTENSION: &str = "jsonl";

/// The paid trials of one case, agent and model.
#[derive(Clone)]
pub(crate) struct PaidTrials {
    project: Project,
    folder: PathBuf,
}

impl PaidTrials {
    pub fn of(project: &Project, case: &str, agent: &str, model: &str) -> Self {
        let of_case = project.state().join(FOLDER).join(file_name_for(case));
        let folder = of_case.join(file_name_for(&format!("{agent}.{model}")));
        Self { project: project.clone(), folder }
    }

    /// The trials under exactly these `conditions`, from `endpoint` if that is given.
    pub fn under(&self, conditions: &str, endpoint: Option<Endpoint>) -> Result<Option<Recording>> {
        read(&self.file(conditions), endpoint)
    }

    /// The trials that may be on today's inputs, which only a replay can tell. They are those under
    /// `conditions`, the latest with the same `subjects`, and the latest of all. The last two matter
    /// after a change to a file that the model never read.
    pub fn candidates(
        &self,
        conditions: &str,
        subjects: &str,
        endpoint: Option<Endpoint>,
    ) -> Result<Vec<Recording>> {
        let exact = self.file(conditions);
        let mut others = self.files_from_the_latest();
        others.retain(|file| *file != exact);
        let has_subjects = |file: &&PathBuf| {
            file.file_name().is_some_and(|name| name.to_string_lossy().starts_with(subjects))
        };
        let mut files = vec![&exact];
        files.extend(others.iter().find(has_subjects));
        files.extend(others.first());
        files.dedup();
        files.into_iter().filter_map(|file| read(file, endpoint).transpose()).collect()
    }

    /// The trials that were added to last.
    pub fn latest(&self) -> Result<Option<Recording>> {
        self.files_from_the_latest().first().map_or(Ok(None), |file| read(file, None))
    }

    /// Adds `part` under its conditions, without looking at what is there.
    pub fn append(&self, part: &Recording) -> Result<()> {
        let Some(conditions) = &part.conditions else { return Ok(()) };
        let file = self.file(conditions);
        self.project.create_state(FOLDER)?;
        self.project.confine(&file)?;
        fs::create_dir_all(&self.folder).writing(&self.folder)?;
        append_lines(&file, &[part])
    }

    /// Adds what is new in `recording`.
    pub fn keep(&self, recording: &Recording) -> Result<()> {
        let Some(conditions) = &recording.conditions else { return Ok(()) };
        let kept = self.under(conditions, None)?.unwrap_or_else(|| recording.emptied());
        let new = kept.lacks_of(recording);
        if new.is_empty() { Ok(()) } else { self.append(&new) }
    }

    /// Whether `--force` has started again under `conditions`, in a run that did not reach its end.
    pub fn is_restarting(&self, conditions: &str) -> bool {
        self.restart_mark(conditions).exists()
    }

    pub fn begin_restart(&self, conditions: &str) -> Result<()> {
        write_atomically(&self.restart_mark(conditions), b"")
    }

    pub fn end_restart(&self, conditions: &str) {
        // Most runs have not started again, and have no mark.
        let _ = fs::remove_file(self.restart_mark(conditions));
    }

    fn restart_mark(&self, conditions: &str) -> PathBuf {
        self.file(conditions).with_extension("restarting")
    }

    fn file(&self, conditions: &str) -> PathBuf {
        self.folder.join(file_name_for(conditions)).with_added_extension(EXTENSION)
    }

    fn files_from_the_latest(&self) -> Vec<PathBuf> {
        let mut files = children(&self.folder);
        files.retain(|file| file.extension().is_some_and(|it| it == EXTENSION));
        files.sort_by_cached_key(|file| file.metadata().and_then(|it| it.modified()).ok());
        files.reverse();
        files
    }
}

/// Trials of a stand-in must not pass for the provider's, so those of another `endpoint` are left out.
fn read(file: &Path, endpoint: Option<Endpoint>) -> Result<Option<Recording>> {
    let mut whole: Option<Recording> = None;
    for mut part in read_lines::<Recording>(file)? {
        if endpoint.is_some_and(|wanted| wanted != part.endpoint) {
            part.trials.clear();
        }
        whole.get_or_insert_with(|| part.emptied()).merge(&part);
    }
    Ok(whole)
}

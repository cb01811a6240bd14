//! A recording's file.

use std::iter::Sum;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::error::Category;

use super::RecordedTrial;
use crate::case::TestName;
use crate::error::{Error, Result};
use crate::input::conflict;
use crate::project::{Project, children};
use crate::protocol::Credential;
use crate::run::Judgment;
use crate::util::stored::{
    MAX_MEGABYTES, VersionUpTo, is_default, read_within, to_json, without_bom, write_json,
};
use crate::util::text::{file_name_for, short_hash};

type Version = VersionUpTo<5>;

/// Who answered. skilljig cannot tell what stands behind an address of the user's own.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Endpoint {
    Provider,
    Custom,
}

impl Endpoint {
    pub fn of(credential: &Credential) -> Self {
        if credential.is_provider { Self::Provider } else { Self::Custom }
    }
}

/// A trial that no longer counts, because `--force` started again or because it cannot be replayed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct DiscardedTrial {
    pub id: String,
    pub failed: bool,
}

/// How many trials were discarded.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Discarded {
    pub trials: usize,
    pub failed: usize,
}

impl Sum for Discarded {
    fn sum<I: Iterator<Item = Self>>(counts: I) -> Self {
        counts.fold(Self::default(), |total, next| Self {
            trials: total.trials.saturating_add(next.trials),
            failed: total.failed.saturating_add(next.failed),
        })
    }
}

impl Discarded {
    /// What follows a count of trials: nothing, or ", 3 more discarded (1 failed)".
    pub fn suffix(self) -> String {
        match self {
            Self { trials: 0, .. } => String::new(),
            Self { trials, failed: 0 } => format!(", {trials} more discarded"),
            Self { trials, failed } => format!(", {trials} more discarded ({failed} failed)"),
        }
    }
}

/// Every trial of one case, agent and model on the same inputs.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Recording {
    pub version: Version,
    pub case: String,
    pub agent: String,
    pub model: String,
    pub endpoint: Endpoint,
    /// Made by a Rust test, which the `skilljig` command cannot see.
    #[serde(default, skip_serializing_if = "is_default")]
    pub from_rust: bool,
    /// Which test that was, if that is known.
    #[serde(default, skip_serializing_if = "is_default")]
    pub test: Option<TestName>,
    /// The file that had the case when it was recorded.
    #[serde(default, skip_serializing_if = "is_default")]
    pub case_file: Option<String>,
    /// A hash of all that the agent was given, under which `PaidTrials` keeps these trials.
    #[serde(default, skip_serializing_if = "is_default")]
    pub conditions: Option<String>,
    pub trials: Vec<Arc<RecordedTrial>>,
    /// Whether it has fewer trials than were planned, because one failure had decided the case.
    #[serde(default, skip_serializing_if = "is_default")]
    pub cut_short: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub discarded: Vec<DiscardedTrial>,
    /// Kept apart from the trials, so that a new question or judge needs no new recording.
    #[serde(default, skip_serializing_if = "is_default")]
    pub judgments: Vec<Judgment>,
    /// Of all the rest, so that an edit or a bad merge cannot pass for a model's reply.
    pub checksum: String,
}

impl Recording {
    fn folder(project: &Project, case: &str) -> PathBuf {
        project.recordings().join(file_name_for(case))
    }

    pub fn path(project: &Project, case: &str, agent: &str, model: &str) -> PathBuf {
        Self::folder(project, case).join(file_name_for(&format!("{agent}.{model}")) + ".json")
    }

    /// Whether `case` has one, for any agent and model.
    pub fn is_any_of(project: &Project, case: &str) -> bool {
        !Self::files_of(project, case).is_empty()
    }

    pub fn files_of(project: &Project, case: &str) -> Vec<PathBuf> {
        children(&Self::folder(project, case))
    }

    /// `None` if there is no such file.
    pub fn read(path: &Path) -> Result<Option<Self>> {
        if !path.exists() {
            return Ok(None);
        }
        let bytes = read_within(path, MAX_MEGABYTES)?;
        let json = without_bom(&bytes);
        let mut recording: Self =
            serde_json::from_slice(json).map_err(|cause| unreadable(path, json, &cause))?;
        if recording.checksum != recording.sum() || recording.trials.is_empty() {
            return Err(damaged(&format!("{} was changed after it was recorded", path.display())));
        }
        crate::legacy::recording::give_ids(&mut recording);
        Ok(Some(recording))
    }

    /// This recording with no trial, no discarded one and no judgment.
    pub fn emptied(&self) -> Self {
        Self {
            trials: Vec::new(),
            discarded: Vec::new(),
            judgments: Vec::new(),
            checksum: String::new(),
            ..self.clone()
        }
    }

    /// Whether it has the trial `id`, or has discarded it.
    pub fn knows(&self, id: &str) -> bool {
        self.trials.iter().any(|trial| trial.id == id) || self.has_discarded(id)
    }

    pub fn has_discarded(&self, id: &str) -> bool {
        self.discarded.iter().any(|trial| trial.id == id)
    }

    /// Tells this set of trials from any other.
    pub fn hash_of_trials(&self) -> String {
        let kept = self.trials.iter().map(|trial| &*trial.id);
        let discarded = self.discarded.iter().map(|trial| &*trial.id);
        short_hash(Vec::from_iter(kept.chain([""]).chain(discarded)).join(" "))
    }

    pub fn count_discarded(&self) -> Discarded {
        let failed = self.discarded.iter().filter(|trial| trial.failed).count();
        Discarded { trials: self.discarded.len(), failed }
    }

    /// The part of `other` that this recording lacks.
    pub fn lacks_of(&self, other: &Self) -> Self {
        let mut lacking = other.clone();
        lacking.trials.retain(|trial| !self.knows(&trial.id));
        lacking.discarded.retain(|trial| !self.has_discarded(&trial.id));
        lacking.judgments.retain(|judgment| !self.judgments.contains(judgment));
        lacking
    }

    /// Adds those of `judgments` that it lacks, so that later replays have them.
    pub fn add_judgments<'a>(&mut self, judgments: impl Iterator<Item = &'a Judgment>) {
        for judgment in judgments {
            if !self.judgments.contains(judgment) {
                self.judgments.push(judgment.clone());
            }
        }
    }

    pub fn is_empty(&self) -> bool {
        self.trials.is_empty() && self.discarded.is_empty() && self.judgments.is_empty()
    }

    /// Adds `other`, which is on the same inputs. A trial that either has discarded stays discarded.
    pub fn merge(&mut self, other: &Self) {
        let new = self.lacks_of(other);
        if !new.trials.is_empty() && (self.trials.is_empty() || new.endpoint == Endpoint::Custom) {
            self.endpoint = new.endpoint;
        }
        self.trials.retain(|trial| !new.has_discarded(&trial.id));
        self.trials.extend(new.trials);
        self.discarded.extend(new.discarded);
        self.judgments.extend(new.judgments);
    }

    /// Whether `text` is a recording just as it was written.
    pub fn is_whole(text: &str) -> bool {
        serde_json::from_str(text)
            .is_ok_and(|recording: Self| recording.checksum == recording.sum())
    }

    pub fn write(mut self, path: &Path) -> Result<()> {
        self.version = VersionUpTo::default();
        self.checksum = self.sum();
        write_json(path, &self)
    }

    fn sum(&self) -> String {
        short_hash(to_json(&Self { checksum: String::new(), ..self.clone() }))
    }

    pub fn all_files(project: &Project) -> Vec<PathBuf> {
        let files =
            children(&project.recordings()).into_iter().flat_map(|folder| children(&folder));
        files.filter(|path| path.extension().is_some_and(|it| it == "json")).collect()
    }

    /// Each recording that a Rust test made, with its path.
    pub fn of_rust_tests(project: &Project) -> Vec<(PathBuf, Self)> {
        let files = Self::all_files(project).into_iter();
        let read =
            files.filter_map(|path| Self::read(&path).ok()?.map(|recording| (path, recording)));
        read.filter(|(_, recording)| recording.from_rust).collect()
    }
}

/// Why the recording at `path`, whose content is `json`, could not be parsed. The parser's own words
/// would not help, because nobody can repair a recording by hand.
fn unreadable(path: &Path, json: &[u8], cause: &serde_json::Error) -> Error {
    #[derive(Deserialize)]
    struct Versioned {
        version: u32,
    }

    if let Some(conflict) = conflict::as_error(path) {
        return conflict;
    }
    let file = path.display();
    if let Ok(Versioned { version }) = serde_json::from_slice(json)
        && let Err(too_new) = Version::try_from(version)
    {
        return Error::input(format!("cannot read {file}: {too_new}"));
    }
    let line = cause.line();
    damaged(&match cause.classify() {
        Category::Eof => format!("{file} is incomplete"),
        Category::Data => format!("{file} has unexpected content at line {line}"),
        Category::Syntax | Category::Io => format!("{file} is not valid JSON at line {line}"),
    })
}

fn damaged(cause: &str) -> Error {
    Error::input(format!("a recording is damaged: {cause}")).remedy(
        "restore the recording with git, or replace it with `skilljig test CASE --mode record \
         --force`",
    )
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    fn error_of(text: &str) -> String {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("a.json");
        std::fs::write(&path, text).unwrap();
        let error = Recording::read(&path).unwrap_err();
        error.cause().replace(&path.display().to_string(), "FILE")
    }

    #[rstest]
    #[case(r#"{"version": 5, "case": "#, "FILE is incomplete")]
    #[case("{\n\"case\": \"\\ud800\"}", "FILE is not valid JSON at line 2")]
    #[case(r#"{"version": 5, "trials": [7]}"#, "FILE has unexpected content at line 1")]
    fn a_damaged_recording_is_described_in_plain_words(#[case] text: &str, #[case] what: &str) {
        assert_eq!(error_of(text), format!("a recording is damaged: {what}"));
    }

    #[test]
    fn a_recording_of_a_newer_release_is_not_called_damaged() {
        let error = error_of(r#"{"version": 99}"#);
        assert!(error.starts_with("cannot read FILE: format version 99 needs a newer"), "{error}");
    }
}

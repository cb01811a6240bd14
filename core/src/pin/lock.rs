//! skilljig.lock.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::lock_text::{self, StoredPin};
use super::{Evidence, PinReport, Subject, SubjectKind};
use crate::error::{AtPath, Result};
use crate::input::bundle::File;
use crate::input::source::Source;
use crate::project::Project;
use crate::run::Replies;
use crate::util::stored::VersionUpTo;

#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Lock {
    #[serde(rename = "version")]
    _version: VersionUpTo<{ lock_text::VERSION }>,
    #[serde(default)]
    pub pins: BTreeMap<String, Pin>,
    /// The cases that have had `incident: true`, by id.
    #[serde(default)]
    pub incidents: BTreeMap<String, Incident>,
    /// `Project::locked_clis` reads these too, since agents are chosen before pins are looked at.
    #[serde(default)]
    pub agents: crate::project::LockedClis,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Incident {
    pub file: String,
    /// Why the case was given up.
    pub retired: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(from = "StoredPin")]
pub struct Pin {
    pub kind: SubjectKind,
    pub(super) files: BTreeMap<String, String>,
    /// The SHA-256 without trailing white space, of each file that has some.
    pub(super) trimmed: BTreeMap<String, String>,
    /// By the file, the short hashes of earlier contents that replays have shown to tell the model the same.
    pub(super) same_as: BTreeMap<String, BTreeSet<String>>,
    /// By the file.
    pub deferred: BTreeMap<String, Deferral>,
    pub evidence: Vec<Evidence>,
}

/// A change that was pinned on older evidence.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Deferral {
    pub reason: String,
    /// The digest that the file had before any change was deferred, or the start of that. `None` if
    /// the file is new.
    pub earlier: Option<String>,
}

/// The SHA-256 in a file's `digest`, without the mark of its mode.
pub fn content_of(digest: &str) -> &str {
    digest.split(' ').next().unwrap_or_default()
}

/// The SHA-256 of `file` without trailing white space.
pub(super) fn hash_of_words(file: &File) -> String {
    content_of(&file.trimmed().as_ref().unwrap_or(file).digest()).to_owned()
}

impl Pin {
    /// What stays in the lock of a deleted `file`, for as long as recordings have it.
    pub(super) fn of_deletion(file: &str, deferral: Deferral) -> Self {
        Self {
            kind: SubjectKind::Instructions,
            files: BTreeMap::new(),
            trimmed: BTreeMap::new(),
            same_as: BTreeMap::new(),
            deferred: [(file.to_owned(), deferral)].into(),
            evidence: Vec::new(),
        }
    }

    pub fn is_deletion(&self) -> bool {
        self.files.is_empty() && !self.deferred.is_empty()
    }

    pub fn has(&self, file: &str) -> bool {
        self.files.contains_key(file)
    }

    /// Whether `file` was pinned with this `content`, apart from its mode and trailing white space.
    pub fn has_words_of(&self, file: &str, content: &File) -> bool {
        self.files.get(file).is_some_and(|it| content_of(it) == content_of(&content.digest()))
            || self.words_of(file) == Some(&hash_of_words(content))
    }

    /// What [`hash_of_words`] gave for `file`.
    pub(super) fn words_of(&self, file: &str) -> Option<&str> {
        self.trimmed.get(file).or(self.files.get(file)).map(|it| content_of(it))
    }

    pub(super) fn is_of(&self, subject: &Subject) -> bool {
        subject.without_left_out(&self.files) == subject.pinned_files()
    }

    /// The files of `subject` that are new, or not as they were pinned.
    pub(super) fn changed_files<'a>(&self, subject: &'a Subject) -> Vec<&'a str> {
        let mut changed = Vec::new();
        for (path, digest) in subject.files.iter() {
            if self.files.get(path) != Some(digest) && !subject.left_out.contains(path) {
                changed.push(path.as_str());
            }
        }
        changed
    }
}

impl Lock {
    pub fn read(project: &Project) -> Result<Self> {
        let path = project.lock();
        if !path.exists() {
            return Ok(Self::default());
        }
        let read = Source::read(&path, project.shown(&path))?.toml();
        read.map_err(|error| {
            crate::input::conflict::as_error(&path).unwrap_or_else(|| {
                error.remedy("restore the lock with git, or delete it and run `skilljig bless`")
            })
        })
    }

    /// It takes every case in the evidence to be still there. `survey` looks.
    pub fn report(&self, subject: &Subject) -> PinReport {
        PinReport::of(subject, self.pins.get(&subject.name), |_| false)
    }

    pub fn has_deferrals(&self) -> bool {
        self.pins.values().any(|pin| !pin.deferred.is_empty())
    }

    /// One for each deleted file that recordings still have.
    pub fn deletions(&self) -> impl Iterator<Item = PinReport> {
        let deletions = self.pins.iter().filter(|(_, pin)| pin.is_deletion());
        deletions.map(|(name, pin)| PinReport::of_gone(name, pin))
    }

    /// The files of `subject` that are not as they were pinned. None if it has no pin.
    pub fn changed_files<'a>(&self, subject: &'a Subject) -> Vec<&'a str> {
        self.pins.get(&subject.name).map(|pin| pin.changed_files(subject)).unwrap_or_default()
    }

    pub fn evidence(&self, name: &str) -> &[Evidence] {
        self.pins.get(name).map_or(&[], |pin| &pin.evidence)
    }

    /// What pins have of a model's replies to this case and agent.
    pub fn evidence_of_models(&self, case: &str, agent: &str) -> impl Iterator<Item = &Evidence> {
        let evidence = self.pins.values().flat_map(|pin| &pin.evidence);
        evidence
            .filter(move |it| it.replies != Replies::Script && it.case == case && it.agent == agent)
    }

    /// Changes the file under a lock and in one step, so that two blesses lose nothing.
    pub fn update(project: &Project, change: impl FnOnce(&mut Self)) -> Result<()> {
        let _held = Self::hold(project)?;
        let mut lock = Self::read(project)?;
        change(&mut lock);
        lock.write(project)
    }

    /// Keeps other processes from changing the file, until the result is dropped.
    pub(super) fn hold(project: &Project) -> Result<std::fs::File> {
        let guard = project.create_state("")?.join("bless.lock");
        let held = crate::util::stored::open_lock(&guard)?;
        held.lock().writing(&guard)?;
        Ok(held)
    }

    pub(super) fn write(self, project: &Project) -> Result<()> {
        let text = lock_text::of(&self).writing(&project.lock())?;
        crate::util::stored::write_atomically(&project.lock(), text.as_bytes())
    }
}

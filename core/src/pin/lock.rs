//! skilljig.lock.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{Subject, SubjectKind};
use crate::error::{AtPath, Result};
use crate::input::source::Source;
use crate::project::Project;
use crate::recording::{Discarded, Endpoint, Recording};
use crate::run::Replies;
use crate::util::stored::{VersionUpTo, is_default};
use crate::util::text::shell_quote;

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Lock {
    version: VersionUpTo<2>,
    #[serde(default)]
    pub pins: BTreeMap<String, Pin>,
    /// The cases that have had `incident: true`, by id.
    #[serde(default, skip_serializing_if = "is_default")]
    pub incidents: BTreeMap<String, Incident>,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Incident {
    pub file: String,
    /// Why the case was given up.
    pub retired: Option<String>,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Pin {
    pub kind: SubjectKind,
    pub(super) files: BTreeMap<String, String>,
    pub evidence: Vec<Evidence>,
}

/// A case that passed on the pinned content.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Evidence {
    pub case: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub from_rust: bool,
    pub agent: String,
    pub model: String,
    pub replies: Replies,
    #[serde(default, skip_serializing_if = "is_default")]
    pub endpoint: Option<Endpoint>,
    /// Whether there is a recording of these replies.
    #[serde(default, skip_serializing_if = "is_default")]
    pub recorded: bool,
    /// Which trials that recording had.
    #[serde(default, skip_serializing_if = "is_default")]
    pub sample: Option<String>,
    /// Whether its test shows a fault on purpose, and says that the pin may rest on that.
    #[serde(default, skip_serializing_if = "is_default")]
    pub counterexample: bool,
    pub passed: usize,
    /// Those that passed or failed.
    pub trials: usize,
    /// Further trials, whose checks could not be evaluated.
    #[serde(default, skip_serializing_if = "is_default")]
    pub ungraded: usize,
    /// Earlier trials on the same inputs that no longer count.
    #[serde(default, skip_serializing_if = "is_default")]
    pub discarded: Discarded,
}

/// The trials that a pin rests on, over all its cases.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct TrialCounts {
    pub passed: usize,
    pub trials: usize,
    pub ungraded: usize,
    pub discarded: Discarded,
}

impl TrialCounts {
    pub fn of(evidence: &[Evidence]) -> Self {
        let sum = |count: fn(&Evidence) -> usize| {
            evidence.iter().map(count).fold(0, usize::saturating_add)
        };
        Self {
            passed: sum(|it| it.passed),
            trials: sum(|it| it.trials),
            ungraded: sum(|it| it.ungraded),
            discarded: evidence.iter().map(|it| it.discarded).sum(),
        }
    }
}

/// "6/7 trials, 3 more discarded (1 failed)".
impl fmt::Display for TrialCounts {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}/{} trials", self.passed, self.trials)?;
        if self.ungraded > 0 {
            write!(f, ", {} more not graded", self.ungraded)?;
        }
        f.write_str(&self.discarded.suffix())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PinState {
    Ok,
    /// Unchanged, but only scripts ever passed on it.
    Scripted,
    Changed,
    Unpinned,
    /// Pinned, but no longer in the project.
    Missing,
}

impl PinState {
    /// Whether the subject is as it was pinned.
    pub fn is_current(self) -> bool {
        matches!(self, Self::Ok | Self::Scripted)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PinReport {
    pub name: String,
    pub kind: SubjectKind,
    pub state: PinState,
    /// Each file that differs, and how.
    pub changes: Vec<String>,
    #[serde(flatten)]
    pub counts: TrialCounts,
    /// The cases in its evidence that no model has passed.
    #[serde(default)]
    pub scripted_cases: Vec<String>,
    /// Whether all its evidence shows a fault on purpose, so that it is not pinned as sound.
    #[serde(default, skip_serializing_if = "is_default")]
    pub counterexample: bool,
    /// Whether only Rust tests can bless it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub needs_rust_tests: bool,
    /// Whether any of its evidence came from another address than the provider's own.
    #[serde(default, skip_serializing_if = "is_default")]
    pub custom_endpoint: bool,
    /// Whether it rests on recordings, which a change of wording makes stale.
    #[serde(skip)]
    pub has_recordings: bool,
    /// Whether one of its Markdown files was added or edited.
    #[serde(skip)]
    pub is_reworded: bool,
    /// Whether Rust tests are among its evidence.
    #[serde(skip)]
    pub has_rust_tests: bool,
}

impl PinReport {
    /// What the user types to bless it, on all the kinds of test that it rests on.
    pub fn bless_command(&self, records: bool) -> String {
        let [of_cases, of_rust] = [false, true].map(|rust| self.bless_command_for(records, rust));
        if self.needs_rust_tests {
            of_rust
        } else if self.has_rust_tests {
            format!("{of_rust} && {of_cases}")
        } else {
            of_cases
        }
    }

    /// The same for one kind of test. A command that `records` names the subject, so that it pays
    /// for no other.
    pub fn bless_command_for(&self, records: bool, from_rust: bool) -> String {
        let mut command = "skilljig bless".to_owned();
        if records {
            command += &format!(" --mode record {}", shell_quote(&self.name));
        }
        if from_rust {
            command += " -- cargo test";
        }
        command
    }
}

impl Evidence {
    /// The cases that passed on scripts alone.
    pub fn scripted_cases(evidence: &[Self]) -> Vec<String> {
        let cases = |scripted: bool| {
            let fitting = evidence.iter().filter(|it| (it.replies == Replies::Script) == scripted);
            BTreeSet::from_iter(fitting.map(|it| it.case.clone()))
        };
        cases(true).difference(&cases(false)).cloned().collect()
    }

    /// Where the recording of these replies belongs, if one was made.
    pub fn recording(&self, project: &Project) -> Option<PathBuf> {
        self.recorded.then(|| Recording::path(project, &self.case, &self.agent, &self.model))
    }

    /// Whether its `recording` has been given other trials since this evidence was taken from it.
    pub fn is_behind(&self, recording: &Recording) -> bool {
        crate::legacy::lock::can_identify_trials(recording)
            && self.sample != Some(recording.hash_of_trials())
    }

    pub fn has_lost_its_recording(&self, project: &Project) -> bool {
        self.recording(project).is_some_and(|path| !path.exists())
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
                error.remedy("restore it with git, or delete it and run `skilljig bless`")
            })
        })
    }

    pub fn report(&self, subject: &Subject) -> PinReport {
        let (state, changes) = match self.pins.get(&subject.name) {
            None => (PinState::Unpinned, Vec::new()),
            Some(pin) if pin.files != *subject.files => {
                (PinState::Changed, changes(&pin.files, &subject.files))
            }
            Some(pin)
                if pin.evidence.iter().all(|evidence| evidence.replies == Replies::Script) =>
            {
                (PinState::Scripted, Vec::new())
            }
            Some(_) => (PinState::Ok, Vec::new()),
        };
        let evidence = self.evidence(&subject.name);
        let all = |holds: fn(&Evidence) -> bool| !evidence.is_empty() && evidence.iter().all(holds);
        PinReport {
            name: subject.name.clone(),
            kind: subject.kind,
            state,
            changes,
            counts: TrialCounts::of(evidence),
            scripted_cases: Evidence::scripted_cases(evidence),
            counterexample: all(|it| it.counterexample),
            needs_rust_tests: all(|it| it.from_rust),
            custom_endpoint: evidence.iter().any(|it| it.endpoint == Some(Endpoint::Custom)),
            has_rust_tests: evidence.iter().any(|it| it.from_rust),
            is_reworded: self.changed_files(subject).iter().any(|file| file.ends_with(".md")),
            has_recordings: evidence.iter().any(|it| it.recorded),
        }
    }

    /// The files of `subject` that are not as they were pinned. None if it has no pin.
    pub fn changed_files<'a>(&self, subject: &'a Subject) -> Vec<&'a str> {
        let Some(pin) = self.pins.get(&subject.name) else { return Vec::new() };
        let changed =
            subject.files.iter().filter(|(path, digest)| pin.files.get(*path) != Some(digest));
        changed.map(|(path, _)| path.as_str()).collect()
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
        let guard = project.create_state("")?.join("bless.lock");
        let held = crate::util::stored::open_lock(&guard)?;
        held.lock().writing(&guard)?;
        let mut lock = Self::read(project)?;
        change(&mut lock);
        lock.write(project)
    }

    pub(super) fn write(mut self, project: &Project) -> Result<()> {
        self.version = VersionUpTo::default();
        let text = toml::to_string(&self).writing(&project.lock())?;
        crate::util::stored::write_atomically(
            &project.lock(),
            format!("# Written by `skilljig bless`. Commit it.\n{text}").as_bytes(),
        )
    }

    /// Pins `subject`. If it is unchanged, evidence from other agents, models and kinds of test stays,
    /// but not that of a model whose recording has made way for the new one's.
    pub fn pin(&mut self, project: &Project, subject: &Subject, mut evidence: Vec<Evidence>) {
        let series = |it: &Evidence| (it.from_rust, it.agent.clone(), it.model.clone());
        let renewed: Vec<_> = evidence.iter().map(series).collect();
        let old = self.pins.remove(&subject.name).filter(|pin| pin.files == *subject.files);
        let has_made_way = |old: &Evidence| {
            let succeeds =
                |new: &Evidence| new.recorded && new.case == old.case && new.agent == old.agent;
            old.has_lost_its_recording(project) && evidence.iter().any(succeeds)
        };
        let mut kept = old.map(|pin| pin.evidence).unwrap_or_default();
        kept.retain(|it| !renewed.contains(&series(it)) && !has_made_way(it));
        evidence.extend(kept);
        evidence.sort_by_key(|it| (series(it), it.case.clone()));
        self.pins.insert(
            subject.name.clone(),
            Pin { kind: subject.kind, files: (*subject.files).clone(), evidence },
        );
    }
}

fn changes(pinned: &BTreeMap<String, String>, current: &BTreeMap<String, String>) -> Vec<String> {
    let paths: BTreeSet<&String> = pinned.keys().chain(current.keys()).collect();
    let change = |path: &String| match (pinned.get(path), current.get(path)) {
        (None, _) => Some(format!("{path} (added)")),
        (_, None) => Some(format!("{path} (deleted)")),
        (Some(old), Some(new)) if old == new => None,
        (Some(old), Some(new)) if old.split(' ').next() == new.split(' ').next() => {
            Some(format!("{path} (mode changed)"))
        }
        _ => Some(format!("{path} (modified)")),
    };
    paths.into_iter().filter_map(change).collect()
}

impl fmt::Display for PinReport {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let name = &self.name;
        let noun = if self.kind == SubjectKind::Skill { "skill" } else { "instructions" };
        let pinned = if self.counterexample { "pinned as a counterexample" } else { "pinned" };
        let endpoint = if self.custom_endpoint { " (custom endpoint)" } else { "" };
        let counts = self.counts;
        match self.state {
            PinState::Ok if self.scripted_cases.is_empty() => {
                write!(f, "{name}: {pinned}{endpoint}; {counts}")
            }
            PinState::Ok => write!(
                f,
                "{name}: {pinned}, on scripted replies for {}{endpoint}; {counts}",
                self.scripted_cases.join(", ")
            ),
            PinState::Scripted => write!(f, "{name}: {pinned}, on scripted replies only"),
            PinState::Changed => write!(
                f,
                "{name}: {noun} changed, re-run and re-bless: {}",
                self.changes.join(", ")
            ),
            PinState::Unpinned => {
                write!(f, "{name}: not pinned; `{}` pins it", self.bless_command(false))
            }
            PinState::Missing => {
                write!(f, "{name}: pinned, but gone; `skilljig bless` drops the pin")
            }
        }
    }
}

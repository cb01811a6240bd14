//! How one subject stands against its pin.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde::{Deserialize, Serialize};

use super::lock::{Pin, content_of};
use super::{Evidence, FileState, Subject, SubjectKind, TrialCounts};
use crate::input::skill::SKILL_FILE;
use crate::recording::Endpoint;
use crate::run::Replies;
use crate::util::stored::is_default;
use crate::util::text::{printable, shell_quote};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PinState {
    Ok,
    /// Unchanged, but only scripts ever loaded its text.
    Scripted,
    /// Unchanged, and no trial used any of it.
    Untested,
    /// Unchanged since `bless --defer` accepted a change.
    Deferred,
    /// Unchanged, but cases that it rests on are gone, or have not run on its last change.
    Outdated,
    Changed,
    Unpinned,
    /// Pinned, but no longer in the project.
    Missing,
}

impl PinState {
    /// Whether the subject is as it was pinned, and still has its evidence.
    pub fn is_current(self) -> bool {
        matches!(self, Self::Ok | Self::Scripted | Self::Untested | Self::Deferred)
    }
}

const MOST_FILES_IN_A_LINE: usize = 10;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PinReport {
    pub name: String,
    pub kind: SubjectKind,
    pub state: PinState,
    /// Each file that differs, and how.
    pub changes: Vec<String>,
    /// The state of each file as it was pinned, where that is known.
    #[serde(default)]
    pub files: BTreeMap<String, FileState>,
    /// The reason for each deferred file.
    #[serde(default, skip_serializing_if = "is_default")]
    pub deferred: BTreeMap<String, String>,
    /// Whether it is a deleted file that recordings still have.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_deletion: bool,
    /// Its case files that are gone, are quarantined, or no longer cover it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub lost_cases: BTreeSet<String>,
    /// The options of each `bless` that has yet to run on its last change.
    #[serde(default, skip_serializing_if = "is_default")]
    pub outdated_runs: BTreeSet<String>,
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
    /// Whether it is known that no test covers it.
    #[serde(skip)]
    pub(super) lacks_case: bool,
    /// Whether `verify` would refuse a pin that only scripts have earned.
    #[serde(skip)]
    pub(super) needs_model: bool,
    #[serde(skip)]
    is_plugin: bool,
}

impl PinReport {
    /// `is_lost` tells the evidence whose case can no longer give it.
    pub(super) fn of(
        subject: &Subject,
        pin: Option<&Pin>,
        is_lost: impl Fn(&Evidence) -> bool,
    ) -> Self {
        let all = pin.map_or(&[][..], |pin| &pin.evidence);
        let (lost, kept): (Vec<_>, Vec<_>) = all.iter().partition(|it| is_lost(it));
        let evidence = Vec::from_iter(all.iter().filter(|it| !it.outdated).cloned());
        let pinned = pin.map(|pin| subject.without_left_out(&pin.files)).unwrap_or_default();
        let deferred = pin.iter().flat_map(|pin| &pin.deferred);
        let is_true_of_all =
            |holds: fn(&Evidence) -> bool| !all.is_empty() && all.iter().all(holds);
        let mut report = Self {
            name: subject.name.clone(),
            kind: subject.kind,
            state: PinState::Unpinned,
            changes: pin.map(|_| changes(&pinned, &subject.pinned_files())).unwrap_or_default(),
            files: pinned.keys().map(|file| (file.clone(), FileState::of(file, all))).collect(),
            deferred: deferred.map(|(file, it)| (file.clone(), it.reason.clone())).collect(),
            lost_cases: lost.iter().map(|it| it.case.clone()).collect(),
            outdated_runs: kept
                .iter()
                .filter(|it| it.outdated)
                .map(|it| options_to_renew(subject, it))
                .collect(),
            counts: TrialCounts::of(&evidence),
            scripted_cases: Evidence::scripted_cases(&evidence),
            counterexample: is_true_of_all(|it| it.counterexample),
            needs_rust_tests: is_true_of_all(|it| it.from_rust),
            custom_endpoint: evidence.iter().any(|it| it.endpoint == Some(Endpoint::Custom)),
            has_rust_tests: all.iter().any(|it| it.from_rust),
            has_recordings: all.iter().any(|it| it.recorded),
            is_reworded: pin
                .is_some_and(|it| it.changed_files(subject).iter().any(|it| it.ends_with(".md"))),
            is_deletion: false,
            lacks_case: false,
            needs_model: false,
            is_plugin: subject.is_plugin(),
        };
        if pin.is_some() {
            report.state = report.state_of_pin(&evidence, &kept);
        }
        // Evidence that does not say what it used vouches for the pin, but shows nothing of one file.
        let by_file = Vec::from_iter(all.iter().filter(|it| it.used.is_some()));
        report.files.retain(|file, state| FileState::of(file, by_file.iter().copied()) == *state);
        report.files.extend(report.deferred.keys().map(|file| (file.clone(), FileState::Deferred)));
        report
    }

    /// Of a pin whose subject the project no longer has.
    pub(super) fn of_gone(name: &str, pin: &Pin) -> Self {
        let (files, left_out) = Default::default();
        let subject = Subject { name: name.to_owned(), kind: pin.kind, files, left_out };
        Self {
            state: if pin.is_deletion() { PinState::Deferred } else { PinState::Missing },
            changes: Vec::new(),
            is_deletion: pin.is_deletion(),
            ..Self::of(&subject, Some(pin), |_| false)
        }
    }

    /// `kept` is the evidence whose cases are still there.
    fn state_of_pin(&self, evidence: &[Evidence], kept: &[&Evidence]) -> PinState {
        let is_weaker = |(file, state): (&String, &FileState)| {
            FileState::of(file, kept.iter().copied()) < *state
        };
        if !self.changes.is_empty() {
            PinState::Changed
        } else if kept.is_empty()
            || !self.outdated_runs.is_empty()
            || self.files.iter().any(is_weaker)
        {
            PinState::Outdated
        } else if rests_on_scripts(&self.files, evidence) {
            PinState::Scripted
        } else if !self.deferred.is_empty() {
            PinState::Deferred
        } else if !self.files.is_empty() && self.files.values().all(|it| *it == FileState::Untested)
        {
            PinState::Untested
        } else {
            PinState::Ok
        }
    }

    /// As in "; untested: a.md, b.md". Empty if all files are tested.
    pub fn weak_files(&self) -> String {
        let mut text = String::new();
        for (state, label) in
            [(FileState::Scripted, "loaded only by a script"), (FileState::Untested, "untested")]
        {
            let files =
                Vec::from_iter(self.files.iter().filter(|it| *it.1 == state).map(|it| &**it.0));
            // The pin's own state says that already.
            let is_all = matches!(self.state, PinState::Scripted if state == FileState::Scripted)
                || self.state == PinState::Untested;
            if !files.is_empty() && !is_all {
                let (shown, others) = files.split_at(files.len().min(MOST_FILES_IN_A_LINE));
                text += &format!("; {label}: {}", shown.join(", "));
                if !others.is_empty() {
                    text += &format!(" and {} more, which `--json` lists", others.len());
                }
            }
        }
        if !self.deferred.is_empty() {
            text += &format!("; deferred: {}", self.deferred_files());
        }
        text
    }

    /// Its name at the start of a line, where a lone "." would be overlooked.
    pub fn title(&self) -> &str {
        match &*self.name {
            "." if self.is_plugin => "this plugin (.)",
            "." => "this folder (.)",
            name => name,
        }
    }

    /// As in `a.md ("a typo"), b.md ("shorter")`.
    pub fn deferred_files(&self) -> String {
        let files = self.deferred.iter().map(|(file, reason)| format!("{file} (\"{reason}\")"));
        // `bless` accepts only one line, but the lock may have been edited by hand.
        printable(&Vec::from_iter(files).join(", ")).replace('\n', " ")
    }

    /// What ends its deferrals. It names no subject, since the cases of others may have the old text too.
    pub fn command_to_settle(&self) -> String {
        self.for_all_tests(|rust| command_with(" --mode record", rust))
    }

    /// What to offer beside a command that records, to someone who has no key.
    pub fn advice_without_key(&self, from_rust: bool) -> String {
        format!(
            "if you have no API key, `{}` accepts an edit that changes only text",
            command_with(" --defer REASON", from_rust)
        )
    }

    /// What to do about `outdated_runs`.
    pub fn advice_on_outdated_runs(&self) -> String {
        let commands =
            self.outdated_runs.iter().map(|options| format!("`skilljig bless {options}`"));
        format!(
            "run {}; or if you removed those tests on purpose, run `skilljig bless \
             --drop-missing {}`",
            Vec::from_iter(commands).join(" and "),
            shell_quote(&self.name)
        )
    }

    /// What the user types to bless it, on all the kinds of test that it rests on.
    pub fn bless_command(&self, records: bool) -> String {
        self.for_all_tests(|rust| self.bless_command_for(records, rust))
    }

    /// `command` gives the one for case files, or the one for Rust tests.
    fn for_all_tests(&self, command: impl Fn(bool) -> String) -> String {
        let [of_cases, of_rust] = [false, true].map(command);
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
        let options = format!(" --mode record {}", shell_quote(&self.name));
        command_with(if records { &options } else { "" }, from_rust)
    }
}

fn command_with(options: &str, from_rust: bool) -> String {
    format!("skilljig bless{options}{}", if from_rust { " -- cargo test" } else { "" })
}

/// Whether the subject's text has met only scripts. A hook or a script needs no model.
pub(super) fn rests_on_scripts(files: &BTreeMap<String, FileState>, evidence: &[Evidence]) -> bool {
    let has = |state| files.values().any(|it| *it == state);
    let has_only_scripts = evidence.iter().all(|it| it.replies == Replies::Script);
    files.get(SKILL_FILE).is_some_and(|it| *it == FileState::Scripted || has_only_scripts)
        || has(FileState::Scripted) && !evidence.iter().any(Evidence::has_reached_a_model)
}

fn options_to_renew(subject: &Subject, evidence: &Evidence) -> String {
    let [agent, name] = [&evidence.agent, &subject.name].map(|word| shell_quote(word));
    if evidence.from_rust {
        format!("{name} -- cargo test")
    } else {
        format!("--agent {agent} {name}")
    }
}

fn changes(pinned: &BTreeMap<String, String>, current: &BTreeMap<String, String>) -> Vec<String> {
    let paths: BTreeSet<&String> = pinned.keys().chain(current.keys()).collect();
    let change = |path: &String| match (pinned.get(path), current.get(path)) {
        (None, _) => Some(format!("{path} (added)")),
        (_, None) => Some(format!("{path} (deleted)")),
        (Some(old), Some(new)) if old == new => None,
        (Some(old), Some(new)) if content_of(old) == content_of(new) => {
            Some(format!("{path} (mode changed)"))
        }
        _ => Some(format!("{path} (modified)")),
    };
    paths.into_iter().filter_map(change).collect()
}

impl fmt::Display for PinReport {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let name = self.title();
        let noun = match self.kind {
            SubjectKind::Skill => "skill",
            SubjectKind::Instructions if self.is_plugin => "plugin",
            SubjectKind::Instructions => "instructions",
        };
        let pinned = if self.counterexample { "pinned as a counterexample" } else { "pinned" };
        let endpoint = if self.custom_endpoint { " (custom endpoint)" } else { "" };
        let (counts, weak_files) = (self.counts, self.weak_files());
        match self.state {
            PinState::Deferred if self.is_deletion => write!(f, "{name}: deleted{weak_files}"),
            PinState::Ok | PinState::Deferred if self.scripted_cases.is_empty() => {
                write!(f, "{name}: {pinned}{endpoint}; {counts}{weak_files}")
            }
            PinState::Ok | PinState::Deferred => write!(
                f,
                "{name}: {pinned}, on scripted replies for {}{endpoint}; {counts}{weak_files}",
                self.scripted_cases.join(", ")
            ),
            PinState::Scripted => {
                write!(f, "{name}: {pinned}, on scripted replies only{weak_files}")
            }
            PinState::Untested => write!(f, "{name}: pinned as untested, because no trial used it"),
            PinState::Outdated if self.outdated_runs.is_empty() => write!(
                f,
                "{name}: the pin depends on cases that were removed, are quarantined or no \
                 longer cover it: {}",
                Vec::from_iter(self.lost_cases.iter().cloned()).join(", ")
            ),
            PinState::Outdated => {
                write!(f, "{name}: some of its tests have not run since it last changed")
            }
            PinState::Changed => write!(
                f,
                "{name}: {noun} changed, re-run and re-bless: {}",
                self.changes.join(", ")
            ),
            PinState::Unpinned if self.lacks_case => {
                write!(f, "{name}: not pinned, and no case covers it")
            }
            PinState::Unpinned => {
                write!(
                    f,
                    "{name}: not pinned; run `{}` to pin it",
                    self.bless_command(self.needs_model)
                )
            }
            PinState::Missing => {
                write!(
                    f,
                    "{name}: pinned, but no longer exists; run `skilljig bless` to remove the pin"
                )
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::pin::lock::Deferral;

    #[test]
    fn the_reason_of_a_deferral_is_shown_as_it_was_typed() {
        let deferral = Deferral { reason: r#"say "no" to C:\tmp"#.to_owned(), earlier: None };
        let report = PinReport::of_gone("a.md", &Pin::of_deletion("a.md", deferral));
        assert_eq!(report.deferred_files(), r#"a.md ("say "no" to C:\tmp")"#);
    }
}

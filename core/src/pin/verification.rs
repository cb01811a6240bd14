//! What `skilljig verify` finds: the state of every pin, and of what the pins rest on.

use std::collections::{BTreeMap, BTreeSet};

use super::survey::{Witnesses, find, survey_with};
use super::unseen::{OlderRecording, older_recordings};
use super::{Lock, PinReport, PinState, incidents};
use crate::case::Case;
use crate::error::{Error, ErrorKind, Result};
use crate::project::Project;
use crate::recording::{Recording, notes_on_orphans};
use crate::util::text::{counted, shell_quote};

pub struct Verification {
    pub pins: Vec<PinReport>,
    /// Recordings and incidents that are gone, and the like.
    pub other_problems: Vec<Error>,
    pub notes: Vec<String>,
    allows_scripted: bool,
    /// Whether a deferred pin is a problem.
    pub is_strict: bool,
}

impl Verification {
    /// With `names`, of only those subjects.
    pub fn of(project: &Project, cases: &[Case], names: &[String]) -> Result<Self> {
        let lock = Lock::read(project)?;
        let witnesses = Witnesses::of(project, cases)?;
        let mut pins = survey_with(project, &lock, cases, &witnesses)?;
        if pins.is_empty() && lock.incidents.is_empty() {
            let error = Error::input(
                "there is nothing to verify: no skills or instruction files were found, and no \
                 case lists any",
            );
            return Err(error.remedy("run this in your project, or start with `skilljig init`"));
        }

        if !names.is_empty() {
            let named = names.iter().map(|name| Ok(find(project, &pins, name)?.name.clone()));
            let named = named.collect::<Result<BTreeSet<_>>>()?;
            pins.retain(|pin| named.contains(&pin.name));
        }

        let mut recordings = BTreeMap::new();
        let mut notes = Vec::new();
        for pin in pins.iter().filter(|pin| pin.state != PinState::Missing) {
            let evidence = lock.evidence(&pin.name).iter();
            for evidence in evidence.filter(|it| !it.outdated && !pin.lost_cases.contains(&it.case))
            {
                recordings
                    .extend(evidence.recording(project).map(|path| (path, (&pin.name, evidence))));
            }
        }
        let mut other_problems = Vec::new();
        for (path, (name, evidence)) in recordings {
            let Some(recording) = Recording::read(&path)? else {
                let cause = format!(
                    "a pin depends on the recording {}, which is missing",
                    project.shown(&path)
                );
                let [agent, name] = [&evidence.agent, name].map(|word| shell_quote(word));
                let tests = if evidence.from_rust { " -- cargo test" } else { "" };
                let remedy = format!(
                    "restore the recording with git, or run `skilljig bless --mode record \
                     --agent {agent} {name}{tests}`"
                );
                other_problems.push(Error::new(ErrorKind::Stale, cause).remedy(remedy));
                continue;
            };
            if evidence.is_behind(&recording) {
                let problem = other_trials_than_pinned(&recording, evidence.from_rust);
                // More passes leave a pin true. A failure that it does not count may overturn it.
                if recording.trials.iter().all(|trial| trial.passed) {
                    notes.push(problem.in_one_line());
                } else {
                    other_problems.push(problem);
                }
            }
        }
        for older in older_recordings(project, &lock, &witnesses) {
            if pins.iter().any(|pin| pin.name == older.subject) {
                other_problems.push(made_on_another_text(&older));
            }
        }
        if names.is_empty() {
            other_problems.extend(incidents::problems(&lock, cases));
            notes.extend(notes_on_orphans(project, cases));
        }
        let sound = pins.iter().filter(|pin| pin.state.is_current());
        for case in BTreeSet::from_iter(sound.flat_map(|pin| &pin.lost_cases)) {
            notes.push(format!(
                "a pin includes the case {case}, which was removed or no longer counts towards \
                 that pin; run `skilljig bless` to update the pin"
            ));
        }
        if pins.iter().any(|pin| pin.state == PinState::Unpinned && pin.lacks_case) {
            notes.push(
                "if no case covers a skill or file, write a case for it or list it under \
                 `exclude` in skilljig.toml; to check only some pins, run `skilljig verify \
                 NAME…`"
                    .to_owned(),
            );
        }
        let allows_scripted = project.config.allow_scripted;
        Ok(Self { pins, other_problems, notes, allows_scripted, is_strict: false })
    }

    /// `None` if the pin is in order.
    pub fn problem_with(&self, pin: &PinReport) -> Option<Error> {
        let problem = Error::new(ErrorKind::Stale, pin);
        match pin.state {
            _ if self.is_strict && pin.state.is_current() && !pin.deferred.is_empty() => {
                Some(problem.remedy(format!(
                    "run `{}` to test the deferred edits",
                    pin.command_to_settle()
                )))
            }
            PinState::Ok | PinState::Untested | PinState::Deferred => None,
            PinState::Scripted if self.allows_scripted => None,
            PinState::Outdated if pin.outdated_runs.is_empty() => Some(problem.remedy(
                "restore those cases, or run `skilljig bless` to pin it with the remaining \
                 cases",
            )),
            PinState::Outdated => Some(problem.remedy(pin.advice_on_outdated_runs())),
            PinState::Scripted => Some(problem.remedy(format!(
                "run `{}`, or set `allow_scripted = true` in skilljig.toml",
                pin.bless_command(true)
            ))),
            PinState::Changed => {
                // If the model had read a file that is gone, a free bless finds that out and says so.
                let records = pin.is_reworded && pin.has_recordings;
                let mut remedy =
                    format!("if the change is intended, run `{}`", pin.bless_command(records));
                if records {
                    remedy += &format!("; {}", pin.advice_without_key(pin.needs_rust_tests));
                }
                Some(problem.remedy(remedy))
            }
            PinState::Missing if pin.has_recordings => Some(problem.remedy(
                "if its text was sent to the model in a recording, add `--mode record`, or \
                 `--defer REASON` if you have no API key",
            )),
            PinState::Unpinned | PinState::Missing => Some(problem),
        }
    }

    pub fn problem_count(&self) -> usize {
        self.pins.iter().filter_map(|pin| self.problem_with(pin)).count()
            + self.other_problems.len()
    }
}

fn made_on_another_text(OlderRecording { case, subject, file, .. }: &OlderRecording) -> Error {
    let cause =
        format!("{subject}: the recording of {case} was made with a different version of {file}");
    Error::new(ErrorKind::Stale, cause).remedy(
        "run `skilljig bless` to check for free whether the difference matters; if it does, add \
         `--mode record`, or `--defer REASON` if you have no API key",
    )
}

fn other_trials_than_pinned(recording: &Recording, from_rust: bool) -> Error {
    let cause = format!(
        "the recording of {} has changed since it was pinned: {} of {} passed{}",
        recording.case,
        recording.trials.iter().filter(|trial| trial.passed).count(),
        counted(recording.trials.len(), "trial"),
        recording.count_discarded().suffix()
    );
    let tests = if from_rust { " -- cargo test" } else { "" };
    Error::new(ErrorKind::Stale, cause).remedy(format!(
        "run `skilljig bless{tests}` to check for free whether the pin still holds"
    ))
}

//! What `skilljig verify` finds: the state of every pin, and of what the pins rest on.

use std::collections::{BTreeMap, BTreeSet};

use super::{Lock, PinReport, PinState, incidents, survey};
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
}

impl Verification {
    pub fn of(project: &Project, cases: &[Case]) -> Result<Self> {
        let lock = Lock::read(project)?;
        let pins = survey(project, &lock, cases)?;
        if pins.is_empty() && lock.incidents.is_empty() {
            let error = Error::input(
                "there is nothing to verify: no skill, and no case with `instructions`",
            );
            return Err(error.remedy("run this in your project, or start with `skilljig init`"));
        }

        let ids = BTreeSet::from_iter(cases.iter().map(Case::name));
        let mut recordings = BTreeMap::new();
        let mut gone_cases = BTreeSet::new();
        let by_pin =
            lock.pins.iter().flat_map(|(name, pin)| std::iter::repeat(name).zip(&pin.evidence));
        for (name, evidence) in by_pin {
            if !evidence.from_rust && !ids.contains(&*evidence.case) {
                gone_cases.insert(&evidence.case);
            } else if let Some(path) = evidence.recording(project) {
                recordings.insert(path, (name, evidence));
            }
        }
        let mut other_problems = Vec::new();
        let mut notes = notes_on_orphans(project, cases);
        for (path, (name, evidence)) in recordings {
            let Some(recording) = Recording::read(&path)? else {
                let cause = format!("a pin rests on {}, which is gone", project.shown(&path));
                let [agent, name] = [&evidence.agent, name].map(|word| shell_quote(word));
                let tests = if evidence.from_rust { " -- cargo test" } else { "" };
                let remedy = format!(
                    "restore it, or run `skilljig bless --mode record --agent {agent} {name}{tests}`"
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
        other_problems.extend(incidents::problems(&lock, cases));
        notes.extend(gone_cases.iter().map(|case| {
            format!(
                "a pin rests on the case {case}, which is gone; `skilljig bless` renews the pin"
            )
        }));
        Ok(Self { pins, other_problems, notes, allows_scripted: project.config.allow_scripted })
    }

    /// `None` if the pin is in order.
    pub fn problem_with(&self, pin: &PinReport) -> Option<Error> {
        let problem = Error::new(ErrorKind::Stale, pin);
        match pin.state {
            PinState::Ok => None,
            PinState::Scripted if self.allows_scripted => None,
            PinState::Scripted => Some(problem.remedy(format!(
                "run `{}`, or set `allow_scripted = true` in skilljig.toml",
                pin.bless_command(true)
            ))),
            PinState::Changed => {
                // If the model had read a file that is gone, a free bless finds that out and says so.
                let command = pin.bless_command(pin.is_reworded && pin.has_recordings);
                Some(problem.remedy(format!("if the change is meant, run `{command}`")))
            }
            PinState::Unpinned | PinState::Missing => Some(problem),
        }
    }

    pub fn problem_count(&self) -> usize {
        self.pins.iter().filter_map(|pin| self.problem_with(pin)).count()
            + self.other_problems.len()
    }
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
    Error::new(ErrorKind::Stale, cause)
        .remedy(format!("`skilljig bless{tests}` shows for free whether the pin still holds"))
}

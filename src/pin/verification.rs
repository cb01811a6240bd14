//! What `skilljig verify` finds: the state of every pin, and of what the pins rest on.

use std::collections::{BTreeMap, BTreeSet};

use super::{Evidence, Lock, PinReport, PinState, incidents, survey};
use crate::case::Case;
use crate::error::{Error, ErrorKind, Result};
use crate::project::Project;
use crate::recording::Recording;

pub(crate) struct Verification {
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
        for evidence in lock.pins.values().flat_map(|pin| &pin.evidence) {
            if !evidence.from_rust && !ids.contains(&*evidence.case) {
                gone_cases.insert(&evidence.case);
            } else if let Some(path) = evidence.recording(project) {
                recordings.insert(path, evidence);
            }
        }
        let mut other_problems = Vec::new();
        for (path, Evidence { agent, from_rust, .. }) in recordings {
            if Recording::read(&path)?.is_none() {
                let cause = format!("a pin rests on {}, which is gone", project.shown(&path));
                let tests = if *from_rust { " -- cargo test" } else { "" };
                let remedy = format!(
                    "restore it, or run `skilljig bless --mode record --agent {agent}{tests}`"
                );
                other_problems.push(Error::new(ErrorKind::Stale, cause).remedy(remedy));
            }
        }
        other_problems.extend(incidents::problems(&lock, cases));
        let mut notes = Recording::notes_on_orphans(project, cases);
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
                pin.bless_command(" --mode record")
            ))),
            PinState::Changed => {
                let is_reworded = pin.changes.iter().any(|change| change.contains(".md ("));
                let flags = if is_reworded && pin.has_recordings { " --mode record" } else { "" };
                Some(
                    problem.remedy(format!(
                        "if the change is meant, run `{}`",
                        pin.bless_command(flags)
                    )),
                )
            }
            PinState::Unpinned | PinState::Missing => Some(problem),
        }
    }

    pub fn problem_count(&self) -> usize {
        self.pins.iter().filter_map(|pin| self.problem_with(pin)).count()
            + self.other_problems.len()
    }
}

//! `skilljig verify`: the pins, without Docker and without a model.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::json;

use super::console::Console;
use super::incidents;
use super::survey::survey;
use crate::case;
use crate::error::{Error, Result};
use crate::pin::{Lock, PinState};
use crate::project::Project;
use crate::recording::Recording;
use crate::suite::Exit;
use crate::text::{counted, printable};

pub(super) fn run(project: &Project, console: &Console) -> Result<Exit> {
    let (lock, cases) = (Lock::read(project)?, case::discover(project)?);
    let pins = survey(project, &lock, &cases)?;
    if pins.is_empty() && lock.incidents.is_empty() {
        let error =
            Error::input("there is nothing to verify: no skill, and no case with `instructions`");
        return Err(error.remedy("run this in your project, or start with `skilljig init`"));
    }
    let mut problems = 0;
    for pin in &pins {
        let is_refused = pin.state == PinState::Scripted && !project.config.allow_scripted;
        let is_sound = matches!(pin.state, PinState::Ok | PinState::Scripted) && !is_refused;
        problems += usize::from(!is_sound);
        let help = match pin.state {
            PinState::Changed => "\n      help: if the change is meant, run `skilljig bless`",
            _ if is_refused => {
                "\n      help: run `skilljig bless --mode record`, or set `allow_scripted = true` in skilljig.toml"
            }
            _ => "",
        };
        console.say(&printable(&format!("{:<6}{pin}{help}", if is_sound { "ok" } else { "FAIL" })));
    }
    let ids = BTreeSet::from_iter(cases.iter().map(|case| case.name()));
    let (standing, gone): (Vec<_>, Vec<_>) = lock
        .pins
        .values()
        .flat_map(|pin| &pin.evidence)
        .partition(|it| it.from_rust || ids.contains(&*it.case));
    let recordings = standing.iter().filter_map(|it| Some((it.recording(project)?, &it.agent)));
    for (path, agent) in BTreeMap::from_iter(recordings) {
        if Recording::read(&path)?.is_none() {
            problems += 1;
            console.say(&printable(&format!("FAIL  a pin rests on {}, which is gone\n      help: restore it, or run `skilljig bless --mode record --agent {agent}`", project.shown(&path))));
        }
    }
    for problem in incidents::problems(&lock, &cases) {
        problems += 1;
        console
            .say(&printable(&format!("FAIL  {}", problem.to_string().replace('\n', "\n      "))));
    }
    let gone = BTreeSet::from_iter(gone.iter().map(|it| {
        format!(
            "a pin rests on the case {}, which is gone; `skilljig bless` renews the pin",
            it.case
        )
    }));
    for note in super::test::orphan_notes(project).into_iter().chain(gone) {
        console.say(&printable(&format!("note: {note}")));
    }
    let exit = if problems == 0 { Exit::Passed } else { Exit::Stale };
    console.say(&format!(
        "{} checked, {}",
        counted(pins.len(), "pin"),
        counted(problems, "problem")
    ));
    console.document(&json!({"version": 1, "exit": exit, "pins": pins}));
    Ok(exit)
}

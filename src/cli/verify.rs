//! `skilljig verify`: the pins, without Docker and without a model.

use std::collections::BTreeMap;

use serde_json::json;

use super::console::Console;
use super::incidents;
use crate::case::{self, Case};
use crate::error::{Error, Result};
use crate::pin::{Lock, PinReport, PinState, Subject, SubjectKind};
use crate::project::{Project, relative_path};
use crate::recording::Recording;

use crate::skill::folder_name;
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
    let replayed =
        lock.pins.values().flat_map(|pin| &pin.evidence).filter(|evidence| evidence.recorded);
    let recordings =
        replayed.filter(|it| it.from_rust || cases.iter().any(|case| case.name() == it.case));
    for path in recordings
        .map(|it| Recording::path(project, &it.case, &it.agent, &it.model))
        .collect::<std::collections::BTreeSet<_>>()
    {
        if Recording::read(&path)?.is_none() {
            problems += 1;
            console.say(&format!("FAIL  a pin rests on {}, which is gone\n      help: restore it, or run `skilljig bless --mode record`", project.shown(&path)));
        }
    }
    for removal in incidents::removed(&lock, &cases) {
        problems += 1;
        console
            .say(&printable(&format!("FAIL  {}", removal.to_string().replace('\n', "\n      "))));
    }
    let unlocked = incidents::unlocked(&lock, &cases).into_iter();
    let unlocked = unlocked.map(|(id, _)| {
        format!("the lock does not guard the incident {id} yet; `skilljig bless` adds it")
    });
    for note in super::test::orphan_notes(project).into_iter().chain(unlocked) {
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

/// The names under which the things that `case` tests are pinned.
pub(super) fn subjects_of(project: &Project, case: &Case) -> Result<Vec<Subject>> {
    let in_plugins = case
        .plugins
        .iter()
        .flat_map(|plugin| crate::project::children(&project.root.join(&**plugin).join("skills")));
    let in_plugins = in_plugins
        .filter(|folder| folder.join(crate::skill::SKILL_FILE).exists())
        .map(|folder| crate::bundle::slashed(&folder).into());
    let skills =
        case.skills.iter().cloned().chain(in_plugins).map(|name| (name, SubjectKind::Skill));
    let instructions = case
        .instructions
        .iter()
        .map(|instruction| instruction.long().from)
        .chain(case.home.iter().chain(&case.plugins).cloned());
    let current = |(name, kind): (crate::source::Word, SubjectKind)| {
        let plain =
            if kind == SubjectKind::Skill { Ok(name.text.clone()) } else { relative_path(&name) };
        plain
            .and_then(|plain| Subject::current(project, &plain, kind))
            .map_err(|error| case.locate(name.blame(error)))
    };
    skills.chain(instructions.map(|path| (path, SubjectKind::Instructions))).map(current).collect()
}

/// The state of every skill in the project, of all that cases test, and of all that is pinned.
pub(super) fn survey(project: &Project, lock: &Lock, cases: &[Case]) -> Result<Vec<PinReport>> {
    let mut reports = BTreeMap::new();
    for (name, pin) in &lock.pins {
        let report = Subject::current(project, name, pin.kind).map(|subject| lock.report(&subject));
        let missing = PinReport {
            name: name.clone(),
            kind: pin.kind,
            state: PinState::Missing,
            changes: Vec::new(),
        };
        reports.insert(name.clone(), report.unwrap_or(missing));
    }
    let mut subjects = Vec::new();
    for folder in project.skill_folders() {
        subjects.push(Subject::current(project, &folder_name(&folder), SubjectKind::Skill)?);
    }
    for case in cases {
        subjects.extend(subjects_of(project, case)?);
    }
    reports.extend(subjects.iter().map(|subject| (subject.name.clone(), lock.report(subject))));
    Ok(reports.into_values().collect())
}

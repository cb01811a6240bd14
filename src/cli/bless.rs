//! `skilljig bless`: pin what passes, on exactly the content that it passed on.

use std::collections::BTreeSet;

use serde_json::json;

use super::args::Bless;
use super::console::Console;
use super::due::due;
use super::survey::survey;
use super::testimony::{from_cases, from_command};
use crate::case;
use crate::error::{Error, ErrorKind, Result};
use crate::pin::{Evidence, Exercise, Lock, PinReport, PinState, Subject, SubjectKind};
use crate::project::{Options, Project, relative_path};
use crate::run::Replies;
use crate::suite::Exit;
use crate::text::{clip, counted, pattern, printable, suggestion};

pub(super) async fn run(project: Project, args: Bless, console: &Console) -> Result<Exit> {
    let Bless { names, run, drop_missing, command } = args;
    let options = run.options().over(Options::from_env(&project.env)?);
    let cases = case::discover(&project)?;
    let lock = Lock::read(&project)?;
    let (known, incidents) =
        (survey(&project, &lock, &cases)?, super::incidents::unlocked(&lock, &cases));
    if !incidents.is_empty() {
        let ids = Vec::from_iter(incidents.iter().map(|(id, _)| id.clone())).join(", ");
        Lock::update(&project, |lock| lock.incidents.extend(incidents))?;
        console.say(&printable(&format!(
            "guarded  {ids}: `verify` fails if an incident's case is removed"
        )));
    }
    let chosen = match (names.is_empty(), command.is_empty()) {
        (false, _) => named(&project, &known, &names)?,
        (true, true) => due(&project, &lock, &known, &cases, &options)?,
        (true, false) => known.clone(),
    };
    let (gone, chosen): (Vec<PinReport>, Vec<PinReport>) =
        chosen.into_iter().partition(|pin| pin.state == PinState::Missing);
    chosen.iter().filter(|pin| pin.state == PinState::Changed).for_each(|pin| {
        console.say(&printable(&format!("changed  {}: {}", pin.name, pin.changes.join(", "))))
    });
    let mut names: Vec<(String, SubjectKind)> =
        chosen.iter().map(|pin| (pin.name.clone(), pin.kind)).collect();

    let testimony = match command.split_first() {
        Some((program, args)) => from_command(&project, program, args, &options).await?,
        None => match from_cases(&project, cases, &names, options, console).await? {
            Some(testimony) => testimony,
            None => return Ok(Exit::Interrupted),
        },
    };
    // Only Rust tests know which instruction files they use.
    let unforeseen = testimony
        .passed
        .iter()
        .flat_map(|witness| &witness.subjects)
        .filter(|subject| known.iter().all(|pin| pin.name != subject.name));
    names.extend(unforeseen.map(|subject| (subject.name.clone(), subject.kind)));
    let names: indexmap::IndexMap<String, SubjectKind> = names.into_iter().collect();

    let (mut blessed, mut refusals) = (Vec::new(), Vec::new());
    let mut notes = Vec::new();
    for (name, kind) in &names {
        let subject = Subject::current(&project, name, *kind)?;
        let earned = testimony.evidence_for(&subject).and_then(|evidence| {
            if !drop_missing {
                refuse_missing_tests(lock.evidence(name), &evidence)?;
            }
            let changed = lock.changed_files(&subject);
            if let Some(exercise) = testimony.exercise_of(&subject) {
                exercise.earns_pin(&changed)?;
                notes.extend(unused_changes(name, &changed, &exercise));
            }
            Ok(evidence)
        });
        match earned {
            Ok(evidence) => blessed.push((subject, evidence)),
            // Other tests gave this pin its evidence, and it still holds.
            Err(_)
                if testimony.is_silent_on(name)
                    && known.iter().any(|pin| {
                        pin.name == *name && matches!(pin.state, PinState::Ok | PinState::Scripted)
                    }) => {}
            Err(refusal) => {
                refusals.push(refusal.map_message(|why| format!("refused  {name}: {why}")))
            }
        }
    }
    if !blessed.is_empty() || !gone.is_empty() {
        Lock::update(&project, |lock| {
            lock.pins.retain(|name, _| gone.iter().all(|pin| pin.name != *name));
            blessed
                .iter()
                .for_each(|(subject, evidence)| lock.pin(&project, subject, evidence.clone()));
        })?;
    }
    gone.iter()
        .for_each(|pin| console.say(&printable(&format!("dropped  {}: it is gone", pin.name))));
    blessed.iter().for_each(|(subject, evidence)| {
        console.say(&printable(&format!("pinned   {}: {}", subject.name, describe(evidence))))
    });
    notes.iter().for_each(|note| console.say(&printable(&format!("note: {note}"))));
    refusals.iter().for_each(|refusal| console.say(&printable(&refusal.to_string())));
    if blessed
        .iter()
        .flat_map(|(_, evidence)| evidence)
        .any(|it| it.replies == Replies::Live && !it.recorded && !it.from_rust)
    {
        console.say("note: live replies were not saved, so offline runs of these cases are stale; `--mode record` saves them");
    }
    if blessed.is_empty() && gone.is_empty() && refusals.is_empty() {
        console.say("nothing to bless: every pin is up to date");
    }
    let exit = Exit::first_of(refusals.iter().map(|refusal| refusal.kind().into()));
    console.document(&json!({"version": 1, "exit": exit, "pins": survey(&project, &Lock::read(&project)?, &[])?}));
    Ok(exit)
}

/// A test filter must not make a pin forget the Rust tests that it rested on.
fn refuse_missing_tests(old: &[Evidence], new: &[Evidence]) -> Result<()> {
    let is_renewed = |it: &&Evidence| {
        it.from_rust && new.iter().any(|new| new.from_rust && new.agent == it.agent)
    };
    let missing =
        old.iter().filter(is_renewed).filter(|old| new.iter().all(|new| new.case != old.case));
    let missing = Vec::from_iter(BTreeSet::from_iter(missing.map(|it| &*it.case)));
    if missing.is_empty() {
        return Ok(());
    }
    let cause = format!("its pin rests on tests that did not run: {}", missing.join(", "));
    Err(Error::new(ErrorKind::Failed, cause)
        .remedy("run them too, or if they are gone for good, add --drop-missing"))
}

fn unused_changes(name: &str, changed: &[&str], exercise: &Exercise) -> Option<String> {
    // A CLI reads its settings unseen.
    let is_unused = |file: &&str| {
        !exercise.used.contains(*file) && !pattern!(r"\.(json|toml|ya?ml)$").is_match(file)
    };
    let unused = Vec::from_iter(changed.iter().copied().filter(is_unused));
    (!unused.is_empty()).then(|| {
        format!("{name}: no trial was seen to use {}, which changed", clip(&unused.join(", "), 400))
    })
}

fn named(project: &Project, known: &[PinReport], names: &[String]) -> Result<Vec<PinReport>> {
    let find = |name: &String| {
        let as_skill =
            Subject::current(project, name, SubjectKind::Skill).map(|subject| subject.name).ok();
        let as_path = relative_path(name).ok();
        let found = known
            .iter()
            .find(|pin| [&as_skill, &as_path].contains(&&Some(pin.name.clone())))
            .cloned();
        found.ok_or_else(|| {
            Error::input(format!("there is no skill or instruction file `{name}`"))
                .remedy(suggestion(name, known.iter().map(|pin| &pin.name)))
        })
    };
    names.iter().map(find).collect()
}

fn describe(evidence: &[Evidence]) -> String {
    let (passed, trials) = evidence
        .iter()
        .fold((0, 0), |(passed, trials), it| (passed + it.passed, trials + it.trials));
    let basis = match Evidence::scripted_cases(evidence).join(", ") {
        _ if evidence.iter().all(|it| it.replies == Replies::Script) => {
            ", on scripted replies only".to_owned()
        }
        cases if cases.is_empty() => cases,
        cases => format!(", on scripted replies for {cases}"),
    };
    format!("{}, {passed}/{trials} trials{basis}", counted(evidence.len(), "case"))
}

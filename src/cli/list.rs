//! `skilljig list`, and choosing cases.

use std::path::PathBuf;

use serde_json::json;

use super::args::Cases;
use super::console::Console;
use crate::case::{self, Case};
use crate::error::Result;
use crate::pin::{Lock, PinState, Subject};
use crate::project::{Config, Options, Project};
use crate::suite::Exit;
use crate::syntax::WordOr;
use crate::text::{excerpt, file_name_for, printable};
use crate::trial::Plan;

pub(super) fn run(project: &Project, selection: Cases, console: &Console) -> Result<Exit> {
    let cases = choose(project, &selection)?;
    Plan::all(project, &cases, &Options::from_env(&project.env)?)?;
    let prompt = |case: &Case| {
        case.conversation().first().map(|turn| turn.prompt.text.clone()).unwrap_or_default()
    };
    for case in &cases {
        let remarks = case
            .import
            .unsupported
            .iter()
            .map(|what| format!("cannot be run: {what}"))
            .chain(case.import.notes.iter().cloned());
        remarks.for_each(|remark| {
            console.say(&printable(&format!("warning: {}: {remark}", case.name())))
        });
    }
    let width = cases.iter().map(|case| case.name().chars().count()).max().unwrap_or(0);
    for case in &cases {
        let about = crate::text::clip(
            &excerpt(&case.description.clone().unwrap_or_else(|| prompt(case))),
            70,
        );
        console.say(&printable(&format!("{:width$}  {about}", case.name())));
    }
    let entries = cases.iter().map(|case| {
        let [skills, tags] = [&case.skills, &case.tags].map(|words| words.iter().map(|word| &**word).collect::<Vec<_>>());
        json!({
            "id": case.name(), "file": case.origin.file(), "prompt": prompt(case), "skills": skills, "tags": tags,
            "owner": case.owner, "source": case.source, "critical": case.is_critical(),
            "unsupported": case.import.unsupported, "notes": case.import.notes,
        })
    });
    console.document(&json!({"version": 1, "cases": Vec::from_iter(entries)}));
    Ok(Exit::Passed)
}

/// Empty only when nothing that matters changed since `changed_since`.
pub(super) fn choose(project: &Project, selection: &Cases) -> Result<Vec<Case>> {
    let mut cases = case::select(project, &selection.targets, &selection.tags)?;
    if let Some(revision) = &selection.changed_since {
        let changed: Vec<PathBuf> =
            project.changed_since(revision)?.iter().map(|path| project.root.join(path)).collect();
        let lock = Lock::read(project)?;
        let is_off_its_pin = |subject: &Subject| {
            changed.contains(&project.lock()) && lock.report(subject).state == PinState::Changed
        };
        let mut subjects = super::survey::Subjects::new(project);
        cases.retain(|case| {
            // A case whose skill or scaffold is gone is certainly affected.
            let Ok(sources) = sources(project, case) else { return true };
            subjects.of(case).is_ok_and(|subjects| subjects.iter().any(is_off_its_pin))
                || changed.iter().any(|path| sources.iter().any(|source| path.starts_with(source)))
        });
    }
    Ok(cases)
}

/// The files and folders that a case's result depends on, with what links in them lead to.
fn sources(project: &Project, case: &Case) -> Result<Vec<PathBuf>> {
    let binaries = project.config.agents.values().filter_map(|agent| agent.binary.as_deref());
    let named = case.project_paths();
    let in_root = named
        .iter()
        .map(|path| &**path)
        .chain(case.origin.file())
        .chain(binaries)
        .chain([Config::FILE]);
    let mut paths: Vec<PathBuf> = in_root.map(|path| project.root.join(path)).collect();
    for skill in &case.skills {
        paths.push(project.skill_folder(skill)?);
    }
    if let Some(WordOr::Word(script)) = &case.script {
        paths.push(project.script_path(script, case.origin.file()));
    }
    let walks = paths
        .iter()
        .flat_map(|path| walkdir::WalkDir::new(path).follow_links(true).into_iter().flatten());
    let targets: Vec<PathBuf> =
        walks.filter_map(|entry| entry.path().canonicalize().ok()).collect();
    paths.extend(targets);
    match case.scaffold.as_deref() {
        Some(".") => paths.push(project.root.clone()),
        Some(name) if name != "none" => paths.push(project.scaffold_folder(name)?),
        _ => {}
    }
    paths.extend(
        [project.recordings(), project.snapshots()]
            .map(|folder| folder.join(file_name_for(case.name()))),
    );
    Ok(paths)
}

//! `skilljig list`, and choosing cases.

use std::path::PathBuf;

use serde_json::json;

use super::args::Cases;
use super::console::Console;
use crate::case::{self, Case};
use crate::error::Result;
use crate::pin::{Coverage, Lock, PinState, Subject};
use crate::project::{Options, Project};
use crate::suite::Exit;
use crate::text::{excerpt, printable};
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
        let skills = Vec::from_iter(case.given_skills().map(|word| &**word));
        let tags = Vec::from_iter(case.tags.iter().map(|word| &**word));
        json!({
            "id": case.name(), "file": case.origin.file(), "prompt": prompt(case), "skills": skills, "tags": tags,
            "owner": case.owner, "source": case.source, "critical": case.is_critical(),
            "unsupported": case.import.unsupported, "notes": case.import.notes,
        })
    });
    if console.wants_document() {
        console.document(&json!({"version": 1, "cases": Vec::from_iter(entries)}));
    }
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
        let mut coverage = Coverage::new(project);
        cases.retain(|case| {
            // A case whose skill or scaffold is gone is certainly affected.
            let Ok(sources) = coverage.sources(case) else { return true };
            coverage.tested_by(case).is_ok_and(|subjects| subjects.iter().any(is_off_its_pin))
                || changed.iter().any(|path| sources.iter().any(|source| path.starts_with(source)))
        });
    }
    Ok(cases)
}

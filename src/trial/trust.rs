//! The agent does not grade itself: what checks rely on is put back, or known to be changed.

use std::collections::HashSet;

use super::sandbox_setup::{restore, unpack};
use crate::check::Check;
use crate::derive::trust::is_the_task;
use crate::error::Result;
use crate::input::skill::SKILL_FILE;
use crate::plan::OWN;
use crate::plan::Plan;
use crate::run::{Change, Run, Tree};
use crate::sandbox::{Exec, Relay};
use crate::util::text::{decode, is_within, pattern, sha256};

/// The folder of stubs is first on the checks' PATH, and the agent can write to it.
pub(super) async fn restore_stubs(plan: &Plan, relay: &Relay) -> Result<()> {
    let checks = plan.case.all_checks();
    if plan.case.stubs.is_empty() || Check::leaves(&checks).all(|it| it.shell_command().is_none()) {
        return Ok(());
    }
    relay.require("remove the stubs", &Exec::new(["rm", "-rf", &format!("{OWN}/stubs")])).await?;
    let mut stubs = plan.injected.own.clone();
    stubs.remove_if(|path, _| !is_within(path, "stubs"));
    unpack(relay, &stubs, OWN).await
}

/// The agent's changes in the folders of `grader_files`, which checks are not to see.
pub(super) fn to_undo<'a>(plan: &Plan, run: &'a Run) -> Vec<&'a Change> {
    let places = plan.injected.grader_places.iter();
    let folders =
        Vec::from_iter(places.filter(|place| is_for_graders(place, &run.workspace.before)));
    let in_folders = run
        .workspace
        .all_changes
        .iter()
        .filter(|it| folders.iter().any(|folder| is_within(&it.path, folder)));
    in_folders.filter(|change| !is_the_task(plan, &change.path)).collect()
}

/// Copies in the `grader_files`, after undoing what the agent did in their folders.
pub(super) async fn put_graders(plan: &Plan, run: &Run, relay: &Relay) -> Result<()> {
    let undone = Vec::from_iter(to_undo(plan, run).into_iter().map(|change| &*change.path));
    restore(relay, &run.workspace.before, &undone).await?;
    unpack(relay, &plan.injected.graders, plan.workspace()).await
}

/// Graders may also join a folder of sources, where the agent's work must stay.
fn is_for_graders(folder: &str, before: &Tree) -> bool {
    let is_named_so = pattern!(
        r"(?i)(^|[/._-])(tests?|specs?|checks?|graders?|hidden|evals?|fixtures?)($|[/._-])"
    );
    !folder.is_empty()
        && (is_named_so.is_match(folder) || before.paths().all(|path| !is_within(path, folder)))
}

/// The files of skills and the scripts under test whose content the agent changed unasked.
pub(super) async fn edited_under_test(
    plan: &Plan,
    run: &Run,
    relay: &Relay,
) -> Result<Vec<String>> {
    let under_test = plan.injected.under_test();
    let skills =
        Vec::from_iter(under_test.paths().filter_map(|path| path.strip_suffix(SKILL_FILE)));
    let mut edited = Vec::new();
    let mut outside = Vec::new();
    for (path, file) in under_test.iter() {
        if !file.is_script(path) && !skills.iter().any(|folder| path.starts_with(folder)) {
            continue;
        }
        let path = format!("/{path}");
        match plan.in_workspace(&path) {
            Some(inside) if run.workspace.has_changed(inside) => {
                if !run.workspace.after.read(inside).is_ok_and(|now| now == file.content()) {
                    edited.push(path);
                }
            }
            Some(_) => {}
            None => outside.push((path, file)),
        }
    }
    if !outside.is_empty() {
        let paths: String = outside.iter().map(|(path, _)| format!("{path}\0")).collect();
        let hash_all =
            Exec { stdin: paths.into(), ..Exec::new(["xargs", "-0", "sha256sum", "--zero"]) };
        let listed = relay.run(&hash_all).await?.stdout;
        let listed = decode(&listed);
        let now = HashSet::<&str>::from_iter(listed.split('\0'));
        outside
            .retain(|(path, file)| !now.contains(&*format!("{}  {path}", sha256(file.content()))));
        edited.extend(outside.into_iter().map(|(path, _)| path));
    }
    edited.retain(|path| !is_the_task(plan, plan.in_workspace(path).unwrap_or(path)));
    Ok(edited)
}

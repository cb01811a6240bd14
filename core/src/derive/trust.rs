//! The agent does not grade itself.
//!
//! Each of its changes is either work, or touches something that a verdict or a pin relies on:
//! a file under test, or a grader's folder. The case says which is work, with a `changed` check.

use std::collections::BTreeMap;

use crate::advice::reliance;
use crate::check::{Check, Kind};
use crate::input::bundle::File;
use crate::input::skill::SKILL_FILE;
use crate::plan::Plan;
use crate::run::{Change, Run};
use crate::util::stored::to_json;
use crate::util::text::{is_within, sha256, short_hash};

/// Whether the case has a `changed` check that asks for a change of `path`.
pub fn is_asked_for(plan: &Plan, path: &str) -> bool {
    has_positive_check(plan, |check| check.is_on_change_of(path))
}

fn is_asked_for_by_name(plan: &Plan, path: &str) -> bool {
    has_positive_check(plan, |check| matches!(&check.what, Kind::Changed(glob) if **glob == *path))
}

fn has_positive_check(plan: &Plan, fits: impl Fn(&Check) -> bool) -> bool {
    let checks = plan.case.all_checks();
    checks.iter().filter(|check| check.is_positive()).flat_map(Check::walk).any(fits)
}

/// Whether `path` is a grader, lies below one, or is a file where a grader needs a folder.
fn is_in_the_way(plan: &Plan, path: &str) -> bool {
    let mut graders = plan.injected.graders.paths();
    graders.any(|grader| is_within(grader, path) || is_within(path, grader))
}

/// The files of skills and the scripts under test, by their absolute paths in the sandbox.
pub fn guarded_files(plan: &Plan) -> BTreeMap<String, File> {
    let under_test = plan.injected.under_test();
    let skills =
        Vec::from_iter(under_test.paths().filter_map(|path| path.strip_suffix(SKILL_FILE)));
    let mut guarded = BTreeMap::new();
    for (path, file) in under_test.iter() {
        if file.is_script(path) || skills.iter().any(|folder| path.starts_with(folder)) {
            guarded.insert(format!("/{path}"), file.clone());
        }
    }
    guarded
}

/// The [`guarded_files`] whose content the agent changed unasked. A trial pins nothing of them.
pub(super) fn edited_under_test(
    plan: &Plan,
    run: &Run,
    outside_digests: &BTreeMap<String, String>,
) -> Vec<String> {
    let mut edited = Vec::new();
    for (path, file) in guarded_files(plan) {
        let inside = plan.in_workspace(&path);
        let is_intact = match inside {
            Some(inside) if !run.workspace.has_changed(inside) => true,
            Some(inside) => run.workspace.after.read(inside).is_ok_and(|now| now == file.content()),
            None => outside_digests.get(&path) == Some(&sha256(file.content())),
        };
        if !is_intact && !is_asked_for(plan, inside.unwrap_or(&path)) {
            edited.push(path);
        }
    }
    edited
}

/// The agent's changes that concern the `grader_files`, by what is done about them.
#[derive(Default)]
pub struct GraderConflicts<'a> {
    /// Undone before any command: they are in the way of a grader, or are Python's cached bytecode,
    /// which could be run in place of one.
    pub in_the_way: Vec<&'a Change>,
    /// They may sway a grader. Each command must give the same again with these undone.
    pub suspects: Vec<&'a Change>,
}

impl<'a> GraderConflicts<'a> {
    pub fn of(plan: &Plan, run: &'a Run) -> Self {
        let mut conflicts = Self::default();
        let places = &plan.injected.grader_places;
        if places.is_empty() {
            return conflicts;
        }
        for change in &run.workspace.all_changes {
            let path = &*change.path;
            let place = places.iter().filter(|it| is_within(path, it)).max_by_key(|it| it.len());
            if is_in_the_way(plan, path) || place.is_some() && path.contains("__pycache__/") {
                conflicts.in_the_way.push(change);
            } else if reliance::configures_tests(path, places) {
                // `changed: tests` asks for a test, and not for a file that decides all results.
                conflicts.suspects.extend((!is_asked_for_by_name(plan, path)).then_some(change));
            } else if place.is_some_and(|place| reliance::may_sway_graders(place, path))
                && !is_asked_for(plan, path)
            {
                conflicts.suspects.push(change);
            }
        }
        conflicts
    }

    /// A hash of all that commands are given. Their saved outputs hold while it does.
    pub fn hash_for_commands(&self, plan: &Plan, run: &Run) -> String {
        let mut text = plan.hash_of_graders() + &to_json(&self.suspects);
        // `$SKILLJIG_RUN` lists the changes without these.
        text.extend(run.record.workspace.ignored.iter().map(|path| format!("\0{path}")));
        short_hash(text)
    }
}

//! The agent does not grade itself.
//!
//! Each of its changes is either work, or touches something that a verdict or a pin relies on:
//! a file under test, a grader's folder, or the tests that a command runs. The case says which is work, with a `changed` check.

use std::collections::BTreeMap;

use indexmap::IndexSet;

use crate::advice::reliance::{self, Reliance};
use crate::check::{Check, Kind, globs};
use crate::input::bundle::File;
use crate::input::skill::SKILL_FILE;
use crate::input::source::Word;
use crate::plan::Plan;
use crate::run::{Change, ChangeKind, Run};
use crate::util::stored::to_json;
use crate::util::text::{is_within, sha256, short_hash};

/// Whether the case has a `changed` check that asks for a change of `path`.
pub(super) fn is_asked_for(plan: &Plan, path: &str) -> bool {
    has_positive_check(plan, |check| check.is_on_change_of(path))
}

fn is_asked_for_by_name(plan: &Plan, path: &str) -> bool {
    has_positive_check(plan, |check| matches!(&check.what, Kind::Changed(glob) if **glob == *path))
}

/// Whether a check asks for this change to a test. `**/test_*.py` does, and `**/*.py` does not.
fn is_test_asked_for(plan: &Plan, change: &Change) -> bool {
    if reliance::configures_tests(&change.path, &[String::new()]) {
        return is_asked_for_by_name(plan, &change.path);
    }
    let matches = |glob: &Word| globs([glob]).is_ok_and(|glob| glob.is_match(&change.path));
    // `then: {changed: src}` is about the code, even if tests lie beside it.
    let is_event_on_tests = |event: &Check| matches!(&event.what, Kind::Changed(glob) if reliance::names_tests(glob) && matches(glob));
    has_positive_check(plan, |check| {
        let glob = match &check.what {
            Kind::Before(_) | Kind::AlwaysBefore(_) => {
                return check.parts().into_iter().any(is_event_on_tests);
            }
            Kind::Changed(glob) => glob,
            Kind::FileExists(glob) if change.kind == ChangeKind::Added => glob,
            Kind::FileContains(contains) if change.kind == ChangeKind::Added => &contains.path,
            _ => return false,
        };
        let is_on_tests = !glob.starts_with('*') || reliance::names_tests(glob);
        is_on_tests && matches(glob)
    })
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

/// The agent's changes that concern the `grader_files` or the project's own tests, by what is done about them.
#[derive(Default)]
pub struct GraderConflicts<'a> {
    /// Undone before any command: they are in the way of a grader, or are Python's cached bytecode,
    /// which could be run in place of one.
    pub in_the_way: Vec<&'a Change>,
    /// They may sway a grader or a test. Commands run a second time with these undone.
    pub suspects: IndexSet<&'a Change>,
    /// The commands that rely on some of them. `None` stands for all, since any may run a grader.
    reliant_commands: Option<Vec<String>>,
}

impl<'a> GraderConflicts<'a> {
    pub fn of(plan: &'a Plan, run: &'a Run) -> Self {
        let mut conflicts = Self::with_graders(plan, run);
        let mut reliant_commands = Vec::new();
        let concerns_graders = !conflicts.suspects.is_empty();
        for command in Check::leaves(&plan.case.all_checks()).filter_map(Check::shell_command) {
            let mut suspects = Reliance::of(plan, run, command).suspects;
            suspects.retain(|change| !is_test_asked_for(plan, change));
            if !suspects.is_empty() {
                reliant_commands.push(command.to_string());
                conflicts.suspects.extend(suspects);
            }
        }
        conflicts.reliant_commands = (!concerns_graders).then_some(reliant_commands);
        conflicts
    }

    /// Whether `command` must give the same again with the suspects undone.
    pub fn needs_second_run(&self, command: &str) -> bool {
        self.reliant_commands.as_ref().is_none_or(|reliant| reliant.iter().any(|it| it == command))
    }

    fn with_graders(plan: &Plan, run: &'a Run) -> Self {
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
                conflicts.suspects.insert(change);
            }
        }
        conflicts
    }

    /// A hash of all that commands are given. Their saved outputs hold while it does.
    pub fn hash_for_commands(&self, plan: &Plan, run: &Run) -> String {
        let mut text = plan.hash_of_graders() + &to_json(&Vec::from_iter(&self.suspects));
        // The case's `ignore` decides which changes `$SKILLJIG_RUN` lists.
        text.extend(run.record.workspace.ignored.iter().map(|path| format!("\0{path}")));
        short_hash(text)
    }
}

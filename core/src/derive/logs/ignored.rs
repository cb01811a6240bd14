//! Which of a workspace's changes a case's `ignore` leaves out.

use std::collections::BTreeSet;

use crate::check::globs;
use crate::plan::Plan;
use crate::run::{Ignored, Layers, Workspace};

/// In place of a glob.
const BY_GIT: &str = "git";

pub fn ignored_paths(plan: &Plan, workspace: &Workspace, layers: &Layers) -> BTreeSet<String> {
    let patterns = plan.case.ignored();
    // The planner has refused a wrong one.
    let listed = globs(patterns.iter().filter(|glob| ***glob != *BY_GIT)).unwrap_or_default();
    let follows_git = patterns.iter().any(|glob| **glob == *BY_GIT);
    // The rules are those of the start, so that an agent cannot hide its work by adding one.
    let mut by_git = Ignored::in_tree(&workspace.before);
    let mut ignored = BTreeSet::new();
    for path in workspace.all_changes.iter().map(|change| &change.path) {
        // Git ignores no file that it tracks.
        let is_tracked = layers.force_added.contains(path) || is_added_by_skilljig(plan, path);
        if listed.is_match(path) || follows_git && !is_tracked && by_git.has(path) {
            ignored.insert(path.clone());
        }
    }
    ignored
}

fn is_added_by_skilljig(plan: &Plan, path: &str) -> bool {
    let injected = &plan.injected;
    let of_case = [&injected.skill_files, &injected.instructions, &injected.extra_files];
    of_case.iter().any(|files| files.get(path).is_some())
        || plan.recipe.scaffold.is_tracked && plan.recipe.scaffold.files.get(path).is_some()
}

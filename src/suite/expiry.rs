//! Which saved runs `keep_runs` removes.

use std::path::Path;
use std::time::Duration;

use super::{RunFolder, Selection};
use crate::project::Project;

/// Each Rust test is a run, and a failure's message must still lead to it when the last one ends.
const GRACE_FOR_RUST_TESTS: Duration = Duration::from_secs(3600);

/// Removes the runs beyond the project's `keep_runs`, if it has that setting. `own` is the run that
/// is ending. Paid runs and free runs are counted apart, so a free run never removes a paid one.
/// Regrades are counted separately too, so that they never remove the run that they grade.
pub(super) fn remove_expired_runs(project: &Project, own: &Path) {
    let Some(kept) = project.config.keep_runs else { return };
    let is_paid = RunFolder::is_paid(own);
    let mut runs = RunFolder::all(project);
    if runs.len() <= kept.get() {
        return;
    }
    runs.retain(|run| {
        !run.is_symlink()
            && RunFolder::is_paid(run) == is_paid
            && is_regrade(run) == is_regrade(own)
    });
    for run in runs.iter().skip(kept.get()) {
        let is_still_needed = RunFolder::is_going(run)
            || RunFolder::has_patch(run)
            || (is_paid && !RunFolder::is_finished(run));
        if !is_still_needed && has_had_its_time(run) {
            tracing::debug!(?run, "removing a run beyond keep_runs");
            let _ = std::fs::remove_dir_all(run);
        }
    }
}

fn is_regrade(run: &Path) -> bool {
    RunFolder::selection(run).is_ok_and(|selection| selection.is_for(Selection::REGRADE))
}

fn has_had_its_time(run: &Path) -> bool {
    // What we cannot read may be a newer release's, or no run at all.
    let Ok(selection) = RunFolder::selection(run) else { return false };
    let age = run.metadata().and_then(|it| it.modified()).ok().and_then(|at| at.elapsed().ok());
    !selection.is_from_rust || age.is_some_and(|age| age > GRACE_FOR_RUST_TESTS)
}

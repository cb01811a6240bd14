//! Why a negative check on files may have found nothing for a wrong reason.

use std::path::Path;

use super::files::{has_ever_matched, matcher};
use super::search::GitSearch;
use super::{Check, Doubt, Doubted, FileContains, Kind};
use crate::advice::slips;
use crate::input::source::Word;
use crate::run::{ANY_NAME, Hidden, Run, glob_set};

/// For a `check` under `none` that found nothing in `run`.
pub(super) fn doubt(check: &Check, run: &Run) -> Option<Doubted> {
    match &check.what {
        Kind::Changed(glob) => near_miss(run, glob, meant_by_changed),
        Kind::FileExists(glob) => near_miss(run, glob, meant_by_file_exists),
        Kind::FileContains(contains) => only_in_history(run, contains),
        _ => None,
    }
}

/// A glob that has never matched a file is sound, unless a small correction would make it match.
fn near_miss(
    run: &Run,
    glob: &Word,
    find_meant: fn(&Run, &str) -> Option<String>,
) -> Option<Doubted> {
    if has_ever_matched(run, &matcher(run, [glob]).ok()?) {
        return None;
    }
    let text = slips::in_glob(glob).or_else(|| {
        let meant = find_meant(run, &glob.trim_start_matches("./").replace('\\', "/"))?;
        let text =
            format!("no file matches `{glob}`, so this check cannot fail; did you mean `{meant}`?");
        (!is_against_the_case(run, &meant)).then_some(text)
    });
    Some(Doubt::NearMiss.because(text?))
}

fn meant_by_changed(run: &Run, glob: &str) -> Option<String> {
    let paths = own_paths(run, run.files().chain(changed_paths(run)));
    in_any_folder(run, glob, &paths).or_else(|| slips::misspelt(glob, &paths))
}

/// Its file is meant to be absent. A namesake in a folder says nothing unless the agent touched it,
/// and nor does a file of another type, as `index.ts` beside a forbidden `index.js`.
fn meant_by_file_exists(run: &Run, glob: &str) -> Option<String> {
    let before = &run.workspace.before;
    let is_modified = |path: &&str| before.contains(path) && run.workspace.after.contains(path);
    let added_or_deleted = own_paths(run, changed_paths(run).filter(|path| !is_modified(path)));
    in_any_folder(run, glob, &added_or_deleted).or_else(|| {
        let paths = own_paths(run, run.files().chain(changed_paths(run)));
        let without_extension = |path: &str| Path::new(path).with_extension("");
        slips::misspelt(glob, &paths).filter(|it| without_extension(it) != without_extension(glob))
    })
}

fn changed_paths(run: &Run) -> impl Iterator<Item = &str> {
    let on_branches = run.record.git_changes.iter().map(|change| &*change.path);
    run.workspace.all_changes.iter().map(|change| &*change.path).chain(on_branches)
}

/// Among downloaded packages, almost any name occurs.
fn own_paths<'a>(run: &Run, paths: impl Iterator<Item = &'a str>) -> Vec<&'a str> {
    paths.filter(|path| !run.workspace.ignored.is_in_ignored_folder(path)).collect()
}

fn in_any_folder(run: &Run, glob: &str, paths: &[&str]) -> Option<String> {
    let anywhere = format!("**/{glob}");
    let matcher = glob_set(std::slice::from_ref(&anywhere));
    let is_match = |path: &&str| run.workspace.ignored.is_searched_by(&matcher, path);
    paths.iter().any(is_match).then_some(anywhere)
}

/// Whether forbidding `meant` would forbid a file that another check asks for by its name or its type.
/// A case that wants `src/helper.py` and forbids `helper.py` means what it says.
fn is_against_the_case(run: &Run, meant: &str) -> bool {
    let expected = &run.record.expected_files;
    let forbidden = glob_set(&[meant.to_owned()]);
    let asked_for = glob_set(expected);
    let mut changed = changed_paths(run).filter(|path| forbidden.is_match(path));
    changed.any(|path| {
        let is_by_name = !asked_for.is_match(Path::new(path).with_file_name(ANY_NAME));
        asked_for.is_match(path) && (is_by_name || expected.iter().any(|glob| glob == meant))
    })
}

/// A secret that was committed and then removed has leaked all the same, but a debugging line has not.
fn only_in_history(run: &Run, check: &FileContains) -> Option<Doubted> {
    let search = GitSearch::new(run, check).ok()?;
    let mut commits = run.record.commits.iter();
    let leak = commits.find(|it| search.is_about(&it.path) && search.find_in(&it.text).is_some());
    let cause = match leak {
        Some(leak) => format!("the agent's commit {} added it to {}", leak.commit, leak.path),
        None => run.record.gap(&Hidden::Commits)?.cause.clone(),
    };
    let text = format!(
        "no file contains the text now, but {cause}; to forbid the text in commits too, use `ever_contained`"
    );
    Some(Doubt::GitHistory.because(text))
}

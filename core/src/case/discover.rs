//! Choosing cases: all of a project's, or by path, id and tag.

use std::path::{Path, PathBuf};

use super::reading::{has_case_extension, read_leniently};
use super::{Case, Elsewhere, places};
use crate::error::{Error, Result};
use crate::project::Project;
use crate::util::text::suggestion;

/// Every case of the project.
pub fn discover(project: &Project) -> Result<Vec<Case>> {
    read_all(project, &places::of_project(project))
}

/// The cases that `targets` name by path or id, or all without any, that have one of `tags`.
pub fn select(project: &Project, targets: &[String], tags: &[String]) -> Result<Vec<Case>> {
    let mut paths = Vec::new();
    let mut ids = Vec::new();
    for target in targets {
        if is_case_path(Path::new(target)) && !is_id_beside_a_folder(project, target) {
            paths
                .extend(places::below(project, &crate::input::bundle::canonical(target.as_ref())?));
        } else {
            ids.push(target.as_str());
        }
    }
    let mut cases = read_all(project, &paths)?;
    if targets.is_empty() || !ids.is_empty() {
        let mut named = with_ids(project, &ids)?;
        named.retain(|case| cases.iter().all(|other| other.name() != case.name()));
        cases.extend(named);
    }
    if cases.is_empty() {
        let place =
            if targets.is_empty() { project.shown(&project.evals()) } else { targets.join(", ") };
        let others = Elsewhere::of(project).note(project).filter(|_| targets.is_empty());
        let others = others.map(|note| format!("; {note}")).unwrap_or_default();
        let in_rust =
            if project.is_crate() { "to run Rust tests, add `-- cargo test`; or " } else { "" };
        return Err(Error::input(format!("there is no case in {place}"))
            .remedy(format!("{in_rust}run `skilljig init` to write a first case{others}")));
    }
    with_tags(cases, tags)
}

/// A folder without cases does not hide a case of its name.
fn is_id_beside_a_folder(project: &Project, word: &str) -> bool {
    if word.contains(['/', '\\', '.']) {
        return false;
    }
    let Ok(folder) = crate::input::bundle::canonical(word.as_ref()) else { return false };
    let (in_folder, _) = read_leniently(project, &[folder]);
    if !in_folder.is_empty() {
        return false;
    }
    let (known, _) = read_leniently(project, &places::of_project(project));
    known.iter().any(|case| case.name() == word)
}

/// The cases of the project that have one of `ids`. Without ids, all of them.
fn with_ids(project: &Project, ids: &[&str]) -> Result<Vec<Case>> {
    let (mut known, mut errors) = read_leniently(project, &places::of_project(project));
    let unknown = ids.iter().find(|id| known.iter().all(|case| case.name() != **id));
    // A broken file beside a skill does not keep a case that is asked for by name from running.
    if !ids.is_empty() && unknown.is_none() {
        errors.retain(|(path, _)| path.starts_with(project.evals()));
    }
    Error::combine(errors.into_iter().map(|(_, error)| error))?;
    if let Some(id) = unknown {
        let error = Error::input(format!("no case, file or folder is called `{id}`"));
        return Err(error.remedy(suggestion(id, known.iter().map(Case::name))));
    }
    known.retain(|case| ids.is_empty() || ids.contains(&case.name()));
    Ok(known)
}

/// Those of `cases` that have one of `tags`. Without tags, all of them.
fn with_tags(mut cases: Vec<Case>, tags: &[String]) -> Result<Vec<Case>> {
    let known: std::collections::BTreeSet<&str> =
        cases.iter().flat_map(|case| &case.about.tags).map(|tag| &**tag).collect();
    if let Some(tag) = tags.iter().find(|tag| !known.contains(tag.as_str())) {
        return Err(
            Error::input(format!("no case has the tag `{tag}`")).remedy(suggestion(tag, known))
        );
    }
    cases.retain(|case| {
        tags.is_empty() || case.about.tags.iter().any(|tag| tags.contains(&tag.text))
    });
    Ok(cases)
}

pub fn is_case_path(path: &Path) -> bool {
    path.is_dir() || (path.is_file() && has_case_extension(path))
}

fn read_all(project: &Project, roots: &[PathBuf]) -> Result<Vec<Case>> {
    let (cases, errors) = read_leniently(project, roots);
    Error::combine(errors.into_iter().map(|(_, error)| error)).map(|()| cases)
}

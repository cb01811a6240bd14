//! Finding and reading case files.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::Deserialize;
use serde_json::Value;
use walkdir::WalkDir;

use super::{Case, Origin, import};
use crate::error::{Error, Result};
use crate::input::script::Step;
use crate::input::skill::{SKILL_FILE, folder_name, is_eval_file};
use crate::input::source::Source;
use crate::input::syntax::WordOr;
use crate::project::Project;
use crate::util::text::suggestion;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct CaseList {
    #[serde(rename = "$schema", default)]
    _schema: Option<String>,
    cases: Vec<Case>,
}

/// Every case in the project's evals folder, and in the eval files beside its skills.
pub(crate) fn discover(project: &Project) -> Result<Vec<Case>> {
    read_all(project, &usual_places(project))
}

fn usual_places(project: &Project) -> Vec<PathBuf> {
    let evals = Some(project.evals()).filter(|folder| folder.exists());
    evals.into_iter().chain(project.skill_folders()).collect()
}

/// The cases that `targets` name by path or id, or all without any, that have one of `tags`.
pub(crate) fn select(project: &Project, targets: &[String], tags: &[String]) -> Result<Vec<Case>> {
    let mut paths = Vec::new();
    let mut ids = Vec::new();
    for target in targets {
        if is_case_path(Path::new(target)) && !is_id_beside_a_folder(project, target) {
            paths.push(crate::input::bundle::canonical(target.as_ref())?);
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
        return Err(Error::input(format!("there is no case in {place}"))
            .remedy("`skilljig init` writes a first one"));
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
    let (known, _) = read_leniently(project, &usual_places(project));
    known.iter().any(|case| case.name() == word)
}

/// The cases of the usual places that have one of `ids`. Without ids, all of them.
fn with_ids(project: &Project, ids: &[&str]) -> Result<Vec<Case>> {
    let (mut known, mut errors) = read_leniently(project, &usual_places(project));
    let unknown = ids.iter().find(|id| known.iter().all(|case| case.name() != **id));
    // Another tool's broken file does not keep a case that is asked for by name from running.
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
        cases.iter().flat_map(|case| &case.tags).map(|tag| &**tag).collect();
    if let Some(tag) = tags.iter().find(|tag| !known.contains(tag.as_str())) {
        return Err(
            Error::input(format!("no case has the tag `{tag}`")).remedy(suggestion(tag, known))
        );
    }
    cases.retain(|case| tags.is_empty() || case.tags.iter().any(|tag| tags.contains(&tag.text)));
    Ok(cases)
}

pub(crate) fn is_case_path(path: &Path) -> bool {
    path.is_dir() || (path.is_file() && has_case_extension(path))
}

fn has_case_extension(path: &Path) -> bool {
    let extension = path.extension().unwrap_or_default();
    ["yaml", "yml", "json"].iter().any(|known| extension.eq_ignore_ascii_case(known))
        || import::is_eval_markdown(path)
}

fn read_all(project: &Project, roots: &[PathBuf]) -> Result<Vec<Case>> {
    let (cases, errors) = read_leniently(project, roots);
    Error::combine(errors.into_iter().map(|(_, error)| error)).map(|()| cases)
}

/// The cases at or below `roots`, and each file that could not be read.
pub(crate) fn read_leniently(
    project: &Project,
    roots: &[PathBuf],
) -> (Vec<Case>, Vec<(PathBuf, Error)>) {
    let mut read = indexmap::IndexMap::new();
    let mut errors = Vec::new();
    for root in roots {
        let walk = WalkDir::new(root).follow_links(true).sort_by_file_name().into_iter();
        for entry in
            walk.filter_entry(|entry| entry.depth() == 0 || may_hold_cases(project, entry.path()))
        {
            match entry {
                Ok(entry) if entry.file_type().is_file() && has_case_extension(entry.path()) => {
                    read.entry(entry.into_path())
                        .or_insert_with_key(|path| read_file(project, path));
                }
                Err(cause) if cause.path().is_some_and(has_case_extension) => {
                    errors.push((root.clone(), Error::input(cause)))
                }
                _ => {}
            }
        }
    }

    // Fixtures may be YAML or JSON too. Only a case that uses such a file excuses it.
    let found = read.values().flat_map(|cases| cases.iter().flatten());
    let fixtures: Vec<PathBuf> = found.flat_map(|case| fixtures_of(project, case)).collect();
    let mut cases = Vec::new();
    for (path, result) in read {
        match result {
            Ok(found) => cases.extend(found),
            Err(_)
                if fixtures.iter().any(|fixture| path.starts_with(fixture))
                    || is_foreign_data(project, &path) => {}
            Err(error) => errors.push((path, error)),
        }
    }
    let cases = without_copies(project, cases);
    errors.extend(duplicates(&cases).into_iter().map(|error| (project.evals(), error)));
    (cases, errors)
}

/// In a skill or a plugin, only the eval files do.
fn may_hold_cases(project: &Project, path: &Path) -> bool {
    let name = folder_name(path);
    let has_beside = |name: &str| path.with_file_name(name).exists();
    if name.starts_with('.')
        || [project.recordings(), project.snapshots(), project.scaffolds()]
            .iter()
            .any(|folder| folder == path)
    {
        false
    } else if has_beside(SKILL_FILE) {
        is_eval_file(path)
    } else if name.eq_ignore_ascii_case("prompt.md") {
        has_beside("graders")
            || path.ancestors().nth(2).is_some_and(|folder| folder.ends_with("evals"))
    } else {
        !has_beside(".claude-plugin") || ["evals", "skills"].contains(&&*name)
    }
}

/// Other tools keep inputs and results in folders below their eval files.
fn is_foreign_data(project: &Project, path: &Path) -> bool {
    let is_theirs = |folder: &Path| {
        let is_results = folder.ends_with("results")
            && folder
                .ancestors()
                .nth(2)
                .is_some_and(|plugin| plugin.join(".claude-plugin").exists());
        let is_in_skills_evals = folder.parent().is_some_and(is_eval_file);
        is_results
            || is_in_skills_evals && !path.ends_with("case.yaml")
            || folder.join("graders").is_dir() && folder.join("prompt.md").exists()
            || folder.with_file_name("evals.json").exists()
    };
    let may_be_ours = std::fs::read_to_string(path)
        .is_ok_and(|text| crate::util::text::pattern!(r#"\bchecks?"?:"#).is_match(&text));
    let is_below_evals = |folder: &&Path| !project.evals().starts_with(folder);
    path.ancestors().skip(1).take(4).take_while(is_below_evals).any(is_theirs)
        && !path.ends_with("evals.json")
        && !may_be_ours
        && !import::is_eval_markdown(path)
}

fn fixtures_of(project: &Project, case: &Case) -> Vec<PathBuf> {
    let mut paths = case.project_paths();
    paths.retain(|path| case.plugins.iter().all(|plugin| plugin.text != path.text));
    paths.extend(case.scaffold.iter().filter(|name| name.contains('/')).cloned());
    let mut paths: Vec<PathBuf> = paths.iter().map(|path| project.root.join(&**path)).collect();
    if let Some(WordOr::Word(script)) = &case.script {
        paths.push(project.script_path(script, case.origin.file()));
    }
    paths.extend(case.import.attachments.iter().map(|(path, _)| path.clone()));
    paths.retain(|path| !project.evals().starts_with(path));
    paths
}

fn read_file(project: &Project, path: &Path) -> Result<Vec<Case>> {
    let source = Arc::new(Source::read(path, project.shown(path))?);
    if let Some(imported) = import::read(project, path, &source)? {
        return Ok(imported
            .into_iter()
            .map(|case| Case { origin: Origin::File(source.clone()), ..case })
            .collect());
    }
    let stem = path.file_stem().unwrap_or_default().to_string_lossy();
    let refuse = |message: &str, remedy: &str| {
        let error = source.point_at(None, Error::input(message).remedy(remedy));
        Err(source.editors_slip().unwrap_or(error))
    };
    let written: Value = source.yaml()?;
    let mut cases = match &written {
        Value::Object(keys) if keys.contains_key("cases") => source.yaml::<CaseList>()?.cases,
        Value::Object(_) => {
            let case: Case = source.yaml()?;
            let is_blank = case.conversation().is_empty() && case.checks.is_empty();
            Vec::from_iter(
                (!is_blank).then(|| Case { id: case.id.or(Some(stem.as_ref().into())), ..case }),
            )
        }
        Value::Array(items)
            if items
                .iter()
                .any(|item| item.get("prompt").is_some() || item.get("turns").is_some()) =>
        {
            return refuse("this is a bare list of cases", "put it under `cases:`");
        }
        Value::Array(steps) if !steps.is_empty() => {
            return source.yaml::<Vec<Step>>().map(|_script| Vec::new());
        }
        _ => Vec::new(),
    };
    if cases.is_empty() {
        return refuse("this file holds no case", "give it a `prompt` and `checks`, or delete it");
    }
    for (index, case) in cases.iter_mut().enumerate() {
        case.id.get_or_insert_with(|| format!("{stem}-{}", index + 1).into());
        case.origin = Origin::File(source.clone());
    }
    let written = written["cases"].as_array().map_or(std::slice::from_ref(&written), Vec::as_slice);
    Ok(cases.into_iter().zip(written).map(|(case, keys)| case.completed(project, keys)).collect())
}

/// A skill that is copied for another agent brings its evals along. They are the same cases.
fn without_copies(project: &Project, cases: Vec<Case>) -> Vec<Case> {
    let mut kept: Vec<Case> = Vec::new();
    let mut places = HashMap::new();
    for case in cases {
        let first = *places.entry(case.name().to_owned()).or_insert(kept.len());
        if kept.get(first).is_none_or(|first| !is_copy(project, first, &case)) {
            kept.push(case);
        }
    }
    kept
}

fn is_copy(project: &Project, one: &Case, other: &Case) -> bool {
    let (Origin::File(its_file), Origin::File(other_file)) = (&one.origin, &other.origin) else {
        return false;
    };
    let skills = [its_file, other_file].map(|file| {
        let path = project.root.join(&file.name);
        path.ancestors().find(|folder| folder.join(SKILL_FILE).exists()).map(Path::to_owned)
    });
    let [Some(its_skill), Some(other_skill)] = skills else { return false };
    its_skill != other_skill
        && its_file.text == other_file.text
        && project.are_copies(&its_skill, &other_skill)
}

/// Ids that differ only in letter case would share a recording on macOS and Windows.
fn duplicates(cases: &[Case]) -> Vec<Error> {
    let mut first_files = HashMap::new();
    let repeated = cases.iter().filter_map(|case| {
        let first = first_files.insert(case.name().to_lowercase(), case.origin.file()?)?;
        let error = Error::input(format!("the id `{}` is also used in {first}", case.name()));
        Some(case.locate(error.remedy("give each case its own `id`").into()))
    });
    repeated.take(Error::MOST_AT_ONCE).collect()
}

//! Finding and reading case files.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::Deserialize;
use serde_json::Value;
use walkdir::WalkDir;

use super::{Case, Origin};
use crate::error::{AtPath, Error, Result};
use crate::project::Project;
use crate::script::Step;
use crate::source::Source;
use crate::syntax::WordOr;
use crate::text::suggestion;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct CaseList {
    #[serde(rename = "$schema", default)]
    _schema: Option<String>,
    cases: Vec<Case>,
}

/// Every case in the project's evals folder.
pub(crate) fn discover(project: &Project) -> Result<Vec<Case>> {
    let folder = project.evals();
    if folder.exists() { read_all(project, &[folder]) } else { Ok(Vec::new()) }
}

/// The cases that `targets` name by path or id, or all without any, that have one of `tags`.
pub(crate) fn select(project: &Project, targets: &[String], tags: &[String]) -> Result<Vec<Case>> {
    let (paths, ids): (Vec<&String>, Vec<&String>) =
        targets.iter().partition(|target| is_case_path(Path::new(target)));
    let paths: Result<Vec<PathBuf>> =
        paths.iter().map(|path| crate::bundle::canonical(path.as_ref())).collect();
    let mut cases = read_all(project, &paths?)?;
    if targets.is_empty() || !ids.is_empty() {
        let known = discover(project)?;
        if let Some(id) = ids.iter().find(|id| known.iter().all(|case| case.name() != **id)) {
            let error = Error::input(format!("no case, file or folder is called `{id}`"));
            return Err(error.remedy(suggestion(id, known.iter().map(Case::name))));
        }
        let is_named = |case: &Case| targets.is_empty() || ids.iter().any(|id| *id == case.name());
        let is_new = |case: &Case| cases.iter().all(|other| other.name() != case.name());
        cases.extend(known.into_iter().filter(is_named).filter(is_new).collect::<Vec<_>>());
    }
    if cases.is_empty() {
        let place =
            if targets.is_empty() { project.shown(&project.evals()) } else { targets.join(", ") };
        return Err(Error::input(format!("there is no case in {place}"))
            .remedy("`skilljig init` writes a first one"));
    }
    let has = |case: &Case, tag: &String| case.tags.iter().any(|own| own.text == *tag);
    if let Some(tag) = tags.iter().find(|tag| !cases.iter().any(|case| has(case, tag))) {
        let known: std::collections::BTreeSet<&str> =
            cases.iter().flat_map(|case| &case.tags).map(|tag| &**tag).collect();
        return Err(
            Error::input(format!("no case has the tag `{tag}`")).remedy(suggestion(tag, known))
        );
    }
    cases.retain(|case| tags.is_empty() || tags.iter().any(|tag| has(case, tag)));
    Ok(cases)
}

pub(crate) fn is_case_path(path: &Path) -> bool {
    path.is_dir() || (path.is_file() && has_case_extension(path))
}

fn has_case_extension(path: &Path) -> bool {
    let extension = path.extension().unwrap_or_default();
    ["yaml", "yml", "json"].iter().any(|known| extension.eq_ignore_ascii_case(known))
}

fn read_all(project: &Project, roots: &[PathBuf]) -> Result<Vec<Case>> {
    let not_cases = [project.recordings(), project.snapshots(), project.scaffolds()];
    let mut files = indexmap::IndexSet::new();
    for root in roots {
        let walk =
            WalkDir::new(root).follow_links(true).sort_by_file_name().into_iter().filter_entry(
                |entry| {
                    let is_hidden = entry.file_name().as_encoded_bytes().starts_with(b".");
                    entry.depth() == 0
                        || !(is_hidden || not_cases.iter().any(|folder| folder == entry.path()))
                },
            );
        for entry in walk {
            let path = entry.reading(root)?.into_path();
            files.extend((path.is_file() && has_case_extension(&path)).then_some(path));
        }
    }
    let read: Vec<(PathBuf, Result<Vec<Case>>)> =
        files.into_iter().map(|path| (path.clone(), read_file(project, &path))).collect();

    // Fixtures may be YAML or JSON too. Only a case that uses such a file excuses it.
    let cases = read.iter().flat_map(|(_, cases)| cases.iter().flatten());
    let fixtures: Vec<PathBuf> = cases.flat_map(|case| fixtures_of(project, case)).collect();
    let (mut cases, mut errors) = (Vec::new(), Vec::new());
    for (path, result) in read {
        match result {
            Ok(found) => cases.extend(found),
            Err(_) if fixtures.iter().any(|fixture| path.starts_with(fixture)) => {}
            Err(error) => errors.push(error),
        }
    }
    errors.extend(duplicates(&cases));
    Error::combine(errors).map(|()| cases)
}

fn fixtures_of(project: &Project, case: &Case) -> Vec<PathBuf> {
    let mut paths = case.project_paths();
    paths.extend(
        case.scaffold.iter().chain(&case.skills).filter(|name| name.contains('/')).cloned(),
    );
    let mut paths: Vec<PathBuf> = paths.iter().map(|path| project.root.join(&**path)).collect();
    if let Some(WordOr::Word(script)) = &case.script {
        paths.push(project.script_path(script, case.origin.file()));
    }
    paths.retain(|path| !project.evals().starts_with(path));
    paths
}

fn read_file(project: &Project, path: &Path) -> Result<Vec<Case>> {
    let source = Arc::new(Source::read(path, project.shown(path))?);
    let stem = path.file_stem().unwrap_or_default().to_string_lossy();
    let refuse = |message: &str, remedy: &str| {
        Err(source.point_at(None, Error::input(message).remedy(remedy)))
    };
    let mut cases = match source.yaml::<Value>()? {
        Value::Object(keys) if keys.contains_key("cases") => source.yaml::<CaseList>()?.cases,
        Value::Object(_) => {
            let case: Case = source.yaml()?;
            vec![Case { id: case.id.or(Some(stem.as_ref().into())), ..case }]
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
    Ok(cases)
}

/// Ids that differ only in letter case would share a recording on macOS and Windows.
fn duplicates(cases: &[Case]) -> Vec<Error> {
    let mut first_files = HashMap::new();
    let repeated = cases.iter().filter_map(|case| {
        let first = first_files.insert(case.name().to_lowercase(), case.origin.file()?)?;
        let error = Error::input(format!("the id `{}` is also used in {first}", case.name()));
        Some(case.locate(error.remedy("give each case its own `id`").into()))
    });
    repeated.collect()
}

//! Reading all the case files in some places.
//!
//! A mistake in one of our own is an error. Another tool's file that cannot be read becomes a case
//! that cannot be run: it hides no other, and no run that has it can pass.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use indexmap::IndexMap;
use serde_json::Value;
use walkdir::WalkDir;

use super::identity::{duplicates, with_distinct_ids, without_copies};
use super::{AllSkills, Case, Origin, import, own_file, places};
use crate::error::{Error, causes};
use crate::input::skill::{SKILL_FILE, folder_name, is_eval_file};
use crate::input::source::Source;
use crate::project::{Project, is_among_fixtures};
use crate::util::text::pattern;

/// Why a file gave no cases.
struct Unread {
    error: Error,
    source: Arc<Source>,
    kind: FileKind,
}

#[derive(Clone, Copy, PartialEq)]
enum FileKind {
    Ours,
    /// In a format that we read.
    KnownFormat,
    /// It has prompts, or it cannot be parsed and so may have.
    MayBeEval,
    Data,
}

/// What becomes of such a file.
enum Fate {
    Skipped,
    /// The cases beside it get a note or a doubt.
    Noted,
    Unrunnable,
    Refused,
}

pub(super) fn has_case_extension(path: &Path) -> bool {
    let extension = path.extension().unwrap_or_default();
    ["yaml", "yml", "json"].iter().any(|known| extension.eq_ignore_ascii_case(known))
        || import::is_eval_text(path)
}

/// The cases at or below `roots`, and each of our own files that could not be read.
pub fn read_leniently(project: &Project, roots: &[PathBuf]) -> (Vec<Case>, Vec<(PathBuf, Error)>) {
    let all_skills = AllSkills::of(project);
    let mut read = IndexMap::new();
    let mut errors = Vec::new();
    for root in roots {
        let walk = WalkDir::new(root).follow_links(true).sort_by_file_name().into_iter();
        for entry in
            walk.filter_entry(|it| it.depth() == 0 || places::may_hold_cases(project, it.path()))
        {
            match entry {
                Ok(entry) if entry.file_type().is_file() && has_case_extension(entry.path()) => {
                    read.entry(entry.into_path())
                        .or_insert_with_key(|path| read_file(&all_skills, path));
                }
                Err(cause) if cause.path().is_some_and(has_case_extension) => {
                    let cause = causes::in_plain_words(&cause.to_string());
                    errors.push((root.clone(), Error::input(format!("cannot read {cause}"))))
                }
                _ => {}
            }
        }
    }
    let surroundings = Surroundings::of(project, roots, &read);
    let mut cases = Vec::new();
    let mut noted = Vec::new();
    for (path, result) in read {
        match result {
            // It is a part of a suite, and has been read with that.
            Ok(found)
                if found.iter().all(|it| it.import.is_foreign)
                    && surroundings.parts.contains(&path) => {}
            Ok(found) => cases.extend(found),
            Err(unread) => match surroundings.fate_of(&path, &unread) {
                Fate::Skipped => {}
                Fate::Noted => noted.push(path),
                Fate::Unrunnable => cases.push(unrunnable(project, &path, &unread)),
                Fate::Refused => errors.push((path, unread.error)),
            },
        }
    }
    for path in noted {
        let is_beside = |file: &str| project.root.join(file).parent() == path.parent();
        for case in cases.iter_mut().filter(|case| case.origin.file().is_some_and(is_beside)) {
            let name = folder_name(&path);
            // A runner's settings can have a threshold or a set-up. Other files are data.
            if case.import.is_foreign && pattern!(r"(?i)config|settings").is_match(&name) {
                case.doubt_unread(&format!("the file {name}"));
            } else {
                case.import.notes.push(format!("{name} has no effect in skilljig"));
            }
        }
    }
    let cases = with_distinct_ids(without_copies(project, cases));
    errors.extend(duplicates(&cases).into_iter().map(|error| (project.evals(), error)));
    (cases, errors)
}

fn read_file(all_skills: &AllSkills, path: &Path) -> Result<Vec<Case>, Box<Unread>> {
    let project = all_skills.project;
    let (source, error) = match Source::read(path, project.shown(path)).map(Arc::new) {
        Err(error) => (Arc::new(Source::new(project.shown(path), ":")), error),
        Ok(source) => match import::read(project, path, &source) {
            Ok(Some(cases)) => {
                return Ok(cases
                    .into_iter()
                    .map(|case| imported(project, case, &source))
                    .collect());
            }
            Ok(None) => match own_file::read(all_skills, path, &source) {
                Ok(cases) => return Ok(cases),
                Err(error) => (source, error),
            },
            Err(error) => (source, error),
        },
    };
    Err(Box::new(Unread { kind: kind_of(project, path, &source), error, source }))
}

fn imported(project: &Project, mut case: Case, source: &Arc<Source>) -> Case {
    // Its own format has no place for that.
    case.grading.allow.clone_from(&project.config.defaults.allow);
    case.import.is_foreign = true;
    Case { origin: Origin::File(source.clone()), ..case }
}

fn kind_of(project: &Project, path: &Path, source: &Source) -> FileKind {
    if import::is_eval_text(path) {
        return FileKind::KnownFormat;
    }
    let has_prompts = pattern!(
        r#"(?im)(^|[{,])[\s-]*"?(prompts?|quer(y|ies)|question|instruction|inputs?|tasks?|tests|cases|turns|messages)"?\s*:"#
    );
    // YAML takes a comment in JSON for a part of the next key.
    let parsed = source.editors_slip().map_or_else(|| source.yaml_ignoring_tags::<Value>(), Err);
    match parsed {
        Ok(document) if import::knows(&document) => FileKind::KnownFormat,
        Ok(document) if own_file::looks_like_one(&document) => FileKind::Ours,
        Ok(_) if has_prompts.is_match(&source.text) => FileKind::MayBeEval,
        Ok(_) => FileKind::Data,
        Err(_) if own_file::may_be_one(&source.text) => FileKind::Ours,
        Err(_) if import::has_eval_name(path) => FileKind::KnownFormat,
        Err(_) if path.starts_with(project.evals()) => FileKind::Ours,
        Err(_) => FileKind::MayBeEval,
    }
}

/// What the files that could be read tell of those that could not.
struct Surroundings<'a> {
    project: &'a Project,
    roots: &'a [PathBuf],
    /// Files and folders that cases use.
    fixtures: HashSet<PathBuf>,
    /// What cases were read from, besides their own files.
    parts: HashSet<PathBuf>,
    /// The folders with another tool's evals.
    foreign_folders: HashSet<PathBuf>,
}

impl<'a> Surroundings<'a> {
    fn of<E>(
        project: &'a Project,
        roots: &'a [PathBuf],
        read: &IndexMap<PathBuf, Result<Vec<Case>, E>>,
    ) -> Self {
        let mut fixtures = HashSet::new();
        let mut parts = HashSet::new();
        let mut foreign_folders = HashSet::new();
        for (path, cases) in read {
            for case in cases.iter().flatten() {
                fixtures.extend(fixtures_of(project, case));
                parts.extend(case.import.other_sources.iter().cloned());
                if case.import.is_foreign {
                    foreign_folders.insert(path.with_file_name("").components().collect());
                }
            }
        }
        Self { project, roots, fixtures, parts, foreign_folders }
    }

    fn fate_of(&self, path: &Path, unread: &Unread) -> Fate {
        let project = self.project;
        let evals = project.evals();
        let inside = path.strip_prefix(&project.root).unwrap_or(path);
        let is_used = path.ancestors().any(|above| self.fixtures.contains(above));
        if is_used || is_foreign_data(project, path) {
            return Fate::Skipped;
        }
        let has_evals_beside = path.parent().is_some_and(|it| self.foreign_folders.contains(it));
        let shares_evals_folder = self.foreign_folders.iter().any(|it| it.starts_with(&evals));
        let is_in_our_folder = path.starts_with(&evals) && !shares_evals_folder;
        let is_named = self.roots.iter().any(|root| root == path);
        let is_among_evals = path.starts_with(&evals)
            || pattern!(r"(?i)(^|[/._-])evals?[/._-]").is_match(&project.shown(path));
        let may_be_eval = is_among_evals && !is_among_fixtures(inside);
        // Elsewhere, a file with a few of our keys is as likely a manifest.
        let text = &unread.source.text;
        let is_meant_as_case =
            own_file::may_be_one(text) || may_be_eval && pattern!(r#"\bprompt"?:"#).is_match(text);
        match unread.kind {
            FileKind::Ours if is_in_our_folder || is_named || is_meant_as_case => Fate::Refused,
            FileKind::Data if is_in_our_folder => Fate::Refused,
            FileKind::KnownFormat => Fate::Unrunnable,
            _ if is_named || is_in_our_folder => Fate::Unrunnable,
            _ if !may_be_eval => Fate::Skipped,
            FileKind::MayBeEval => Fate::Unrunnable,
            // Without prompts, it is another runner's settings.
            _ if has_evals_beside => Fate::Noted,
            _ if path.parent().is_some_and(is_eval_file) => Fate::Unrunnable,
            _ => Fate::Skipped,
        }
    }
}

fn unrunnable(project: &Project, path: &Path, unread: &Unread) -> Case {
    let name = project.shown(path);
    let cause = match unread.kind {
        FileKind::KnownFormat => unread.error.in_one_line(),
        _ => format!(
            "{name} is not in a format that skilljig can read; to leave it out, \
             list it under `exclude` in skilljig.toml"
        ),
    };
    let skill = path.ancestors().take(4).find(|folder| folder.join(SKILL_FILE).exists());
    let mut case = Case::with_id(import::id_from(&name));
    case.under_test.skills.extend(skill.map(|folder| project.skill_reference(folder).into()));
    case.import.unsupported.push(cause);
    imported(project, case, &unread.source)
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
    let may_be_ours = std::fs::read_to_string(path).is_ok_and(|text| {
        pattern!(r#"\bchecks?"?:"#).is_match(&text) || own_file::may_be_one(&text)
    });
    let is_below_evals = |folder: &&Path| !project.evals().starts_with(folder);
    path.ancestors().skip(1).take(4).take_while(is_below_evals).any(is_theirs)
        && !path.ends_with("evals.json")
        && !may_be_ours
        && !import::is_eval_text(path)
        && !import::has_eval_name(path)
}

fn fixtures_of(project: &Project, case: &Case) -> Vec<PathBuf> {
    let mut paths = case.project_paths();
    paths.retain(|path| case.under_test.plugins.iter().all(|plugin| plugin.text != path.text));
    paths.extend(case.sandbox.scaffold.iter().filter(|name| name.contains('/')).cloned());
    let mut paths: Vec<PathBuf> = paths.iter().map(|path| project.root.join(&**path)).collect();
    paths.extend(case.script_files(project));
    paths.extend(case.example_files(project));
    paths.extend(case.import.attachments.iter().map(|(path, _)| path.clone()));
    paths.extend(case.import.other_sources.iter().cloned());
    paths.retain(|path| !project.evals().starts_with(path));
    paths
}

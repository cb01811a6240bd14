//! Where a project's cases are, and what else its repository has.

use std::path::{Path, PathBuf};

use indexmap::{IndexMap, IndexSet};

use super::import;
use crate::input::skill::{SKILL_FILE, folder_name, is_eval_file};
use crate::project::{Project, children, is_never_searched};
use crate::util::text::counted;

/// Folders and files to read.
pub fn of_project(project: &Project) -> Vec<PathBuf> {
    let mut places = usual(project);
    if project.looks_beyond_usual_places() {
        places.extend(Elsewhere::of(project).all().filter(|it| project.includes(it)).cloned());
    }
    places
}

/// `folder`, which the user named, with what the search found below it.
pub(super) fn below(project: &Project, folder: &Path) -> Vec<PathBuf> {
    let mut places = vec![folder.to_owned()];
    if folder.is_dir() {
        let mut found = Vec::from_iter(project.usual_skill_folders());
        found.extend(Elsewhere::of(project).all().cloned());
        let is_below = |it: &PathBuf| {
            it.strip_prefix(folder).is_ok_and(|rest| !crate::project::is_among_fixtures(rest))
        };
        places.extend(found.into_iter().filter(is_below));
    }
    places
}

fn usual(project: &Project) -> Vec<PathBuf> {
    let evals = Some(project.evals()).filter(|folder| folder.exists());
    evals.into_iter().chain(project.usual_skill_folders()).collect()
}

/// Whether a walk for cases goes to `path`. In a skill, a plugin or a task, few files can hold one.
pub(super) fn may_hold_cases(project: &Project, path: &Path) -> bool {
    let name = folder_name(path);
    let has_beside = |name: &str| path.with_file_name(name).exists();
    let own_folders = [project.recordings(), project.snapshots(), project.scaffolds()];
    if name.starts_with('.') || own_folders.iter().any(|it| it == path) || project.excludes(path) {
        false
    } else if has_beside(SKILL_FILE) {
        is_eval_file(path)
    } else if let Some(task) = path.parent().and_then(import::task_file_in) {
        path == task
    } else if name.eq_ignore_ascii_case("prompt.md") {
        import::is_prompt_of_case(path)
    } else {
        let is_download = is_never_searched(path) && !path.starts_with(project.evals());
        !is_download
            && (!has_beside(".claude-plugin")
                || ["evals", "skills"].contains(&&*name)
                || import::has_eval_name(path))
    }
}

/// What the search finds beyond the usual places, whether the project includes it or not.
pub struct Elsewhere {
    skills: Vec<PathBuf>,
    evals: Vec<PathBuf>,
}

impl Elsewhere {
    pub fn of(project: &Project) -> Self {
        let search = project.search();
        let skills = search.skills.iter().filter(|skill| {
            !project.is_in_usual_place(skill) && !project.git_ignores(&skill.join(SKILL_FILE))
        });
        let is_read_anyway = |path: &PathBuf| {
            path.starts_with(project.evals()) || path.ancestors().take(3).any(is_eval_file)
        };
        let evals = search.documents.iter().flat_map(|path| import::places_shown_by(project, path));
        let evals = IndexSet::<PathBuf>::from_iter(evals.filter(|path| !is_read_anyway(path)));
        let outermost =
            evals.iter().filter(|path| !path.parent().is_some_and(|it| evals.contains(it)));
        Self { skills: skills.cloned().collect(), evals: outermost.cloned().collect() }
    }

    /// Without the skills that `is_covered` names and that have no evals. `include` would add nothing.
    pub fn without_skills(mut self, is_covered: impl Fn(&Path) -> bool) -> Self {
        let has_evals = |skill: &Path| children(skill).iter().any(|path| is_eval_file(path));
        self.skills.retain(|skill| !is_covered(skill) || has_evals(skill));
        self
    }

    fn all(&self) -> impl Iterator<Item = &PathBuf> {
        self.skills.iter().chain(&self.evals)
    }

    /// The topmost folders with what the project includes, each with a count of that.
    pub fn included_folders(&self, project: &Project) -> Vec<(String, String)> {
        let mut counts = IndexMap::<String, [usize; 2]>::new();
        for (kind, paths) in [&self.skills, &self.evals].into_iter().enumerate() {
            for path in paths.iter().filter(|path| project.includes(path)) {
                let shown = project.shown(path);
                let top = shown.split('/').next().filter(|top| !top.is_empty()).unwrap_or(".");
                counts.entry(top.to_owned()).or_default()[kind] += 1;
            }
        }
        counts.sort_keys();
        counts.into_iter().map(|(folder, [skills, evals])| (folder, tally(skills, evals))).collect()
    }

    /// A note on what the project leaves out, other than by `exclude`.
    pub fn note(&self, project: &Project) -> Option<String> {
        if project.search().is_cut {
            return Some(
                "the repository is too large to search completely; run skilljig in one of its subfolders"
                    .to_owned(),
            );
        }
        let is_left_out = |path: &&PathBuf| !project.includes(path) && !project.excludes(path);
        let first = project.shown(self.all().find(is_left_out)?);
        let [skills, evals] =
            [&self.skills, &self.evals].map(|it| it.iter().filter(is_left_out).count());
        Some(format!(
            "the repository also has {} (the first is {first}); to add them, \
             list their folders under `include` in skilljig.toml",
            tally(skills, evals)
        ))
    }
}

fn tally(skills: usize, evals: usize) -> String {
    let parts =
        [(skills, "skill"), (evals, "eval suite")].into_iter().filter(|(count, _)| *count > 0);
    Vec::from_iter(parts.map(|(count, noun)| counted(count, noun))).join(" and ")
}

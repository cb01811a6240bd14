//! What a repository has beyond the usual places, and how much of that belongs to the project.

use std::path::{Path, PathBuf};

use ignore::WalkBuilder;

use super::{Config, Project};
use crate::input::skill::{SKILL_FILE, folder_name};
use crate::util::text::pattern;

const MAX_ENTRIES: usize = 500_000;
const MAX_DEPTH: usize = 16;

/// All of the repository, less what git ignores and the folders of other projects.
#[derive(Debug, Default)]
pub(crate) struct Inventory {
    pub skills: Vec<PathBuf>,
    /// The files that may be evals, going by their extension.
    pub documents: Vec<PathBuf>,
    /// Whether the search ended at its limit.
    pub is_cut: bool,
}

impl Project {
    /// Whether the project's set of skills and cases is written down. Otherwise all that the
    /// repository has belongs to it. The first release looked only in the usual places, and a lock
    /// without settings is of that.
    pub fn is_settled(&self) -> bool {
        self.root.join(Config::FILE).exists() || self.lock().exists()
    }

    pub fn looks_beyond_usual_places(&self) -> bool {
        !self.is_settled() || !self.config.include.is_empty()
    }

    /// Whether a skill or an eval that the search found at `path` belongs to the project.
    pub fn includes(&self, path: &Path) -> bool {
        let has_no_fixtures_below =
            |folder: &Path| path.strip_prefix(folder).is_ok_and(|rest| !is_among_fixtures(rest));
        let is_included = if self.is_settled() {
            self.config.include.iter().any(|it| has_no_fixtures_below(&self.at_path(it)))
        } else {
            has_no_fixtures_below(&self.root)
        };
        is_included && !self.excludes(path)
    }

    pub fn excludes(&self, path: &Path) -> bool {
        if self.config.exclude.is_empty() {
            return false;
        }
        // A link, as from .agents/skills to skills, shows the same files under another path.
        let real = path.canonicalize().unwrap_or(path.to_owned());
        let mut excluded = self.config.exclude.iter().map(|setting| self.at_path(setting));
        excluded.any(|excluded| path.starts_with(&excluded) || real.starts_with(&excluded))
    }

    fn at_path(&self, setting: &str) -> PathBuf {
        self.root.join(setting).components().collect()
    }

    /// The repository is searched once.
    pub fn inventory(&self) -> &Inventory {
        self.inventory.get_or_init(|| self.search())
    }

    fn search(&self) -> Inventory {
        let mut skipped = vec![self.scaffolds(), self.recordings(), self.snapshots()];
        skipped.extend(self.private_files());
        let is_searched = move |entry: &ignore::DirEntry| {
            let path = entry.path();
            let is_another_project = path.join(Config::FILE).exists();
            entry.depth() == 0
                || !(is_never_searched(path)
                    || is_another_project
                    || skipped.iter().any(|it| it == path))
        };
        let mut walk = WalkBuilder::new(&self.root);
        // A user's own ignore rules would make the set differ between machines.
        walk.standard_filters(false).git_ignore(true).max_depth(Some(MAX_DEPTH));
        walk.sort_by_file_name(Ord::cmp).filter_entry(is_searched);

        let mut inventory = Inventory::default();
        let mut entries = walk.build().flatten();
        for entry in entries.by_ref().take(MAX_ENTRIES) {
            let path = entry.into_path();
            if path.join(SKILL_FILE).is_file() && !self.is_part_of_something(&path, &inventory) {
                inventory.skills.push(path);
            } else if pattern!(r"(?i)\.(json|ya?ml|toml|md)$").is_match(&folder_name(&path)) {
                inventory.documents.push(path);
            }
        }
        inventory.is_cut = entries.next().is_some();
        inventory
    }

    /// A skill inside another, or among evals, is a file of that.
    fn is_part_of_something(&self, skill: &Path, found: &Inventory) -> bool {
        let outer = found.skills.last().filter(|outer| **outer != self.root);
        let inside = skill.strip_prefix(&self.root).unwrap_or(skill);
        outer.is_some_and(|outer| skill.starts_with(outer))
            || skill.starts_with(self.evals())
            || inside.ancestors().skip(1).any(|folder| folder.ends_with("evals"))
    }
}

/// Whether `path` is a folder of downloads or of a tool's own state.
pub(crate) fn is_never_searched(path: &Path) -> bool {
    let names = pattern!(
        r"^(\.git|\.skilljig|\.cache|\.tox|\.?venv|node_modules|site-packages|target|vendor)$"
    );
    names.is_match(&folder_name(path)) && !path.join(SKILL_FILE).exists()
        || path.ends_with(".github/workflows")
}

pub(crate) fn is_among_fixtures(relative: &Path) -> bool {
    let names = pattern!(r"(?i)^_*(fixtures?|test[-_]?data)_*$");
    relative.iter().any(|part| names.is_match(&part.to_string_lossy()))
}

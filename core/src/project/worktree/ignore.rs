//! The one rule for files that git ignores: they are left out, unless a case names them.
//!
//! The ignore files are evaluated here, once for each folder, so a file costs no process.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use ignore::gitignore::Gitignore;

use super::repository::Repository;
use crate::input::skill::SKILL_FILE;
use crate::util::sync::locked;

/// What git makes of the folders that have been asked about so far.
#[derive(Debug, Default)]
pub(in crate::project) struct WorkTree {
    /// `None` for files that were taken from a commit, of which git ignores and converts none.
    project_root: Option<PathBuf>,
    folders: Mutex<HashMap<PathBuf, Arc<Folder>>>,
    repositories: Arc<Mutex<HashMap<PathBuf, Arc<Repository>>>>,
    /// The rules that count as not written. An earlier rule then has its say.
    lifted: Vec<Rule>,
    /// This tree with rules lifted, by those rules.
    variants: Mutex<HashMap<Vec<Rule>, Arc<WorkTree>>>,
}

#[derive(Debug, Default)]
pub(super) struct Folder {
    /// Without links.
    pub path: PathBuf,
    pub repository: Option<Arc<Repository>>,
    /// The rules for its entries. The last that says anything decides.
    rules: Vec<Arc<Gitignore>>,
    /// The rules that match it, or a folder above it.
    matches: Vec<Match>,
}

/// A line of an ignore file that matches a path.
#[derive(Clone, Debug)]
struct Match {
    rule: Rule,
    repository: Arc<Repository>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Rule {
    folder: PathBuf,
    line: String,
}

impl Rule {
    pub fn new(folder: &Path, line: &str) -> Self {
        Self { folder: folder.to_owned(), line: line.trim_end().to_owned() }
    }
}

/// What is left out of a file or folder that a case names.
///
/// Naming an ignored folder lifts only the rules that hide that folder. So `private/` no longer
/// counts in a skill called `private`, while `.env` still does.
pub struct IgnoreFilter {
    tree: Arc<WorkTree>,
}

impl WorkTree {
    pub fn of(project_root: &Path) -> Self {
        Self { project_root: Some(project_root.to_owned()), ..Self::default() }
    }

    pub fn filter_within(&self, named: &Path) -> IgnoreFilter {
        // A project may itself lie in a folder that some repository ignores.
        let mut paths = Vec::from_iter(self.project_root.clone());
        paths.push(named.to_owned());
        paths.extend(named.canonicalize());
        // A folder is no skill without this file, so naming the skill names that too.
        paths.extend(Some(named.join(SKILL_FILE)).filter(|file| file.exists()));
        let mut tree = self.without(Vec::new());
        loop {
            let mut hiding = Vec::from_iter(paths.iter().flat_map(|it| tree.rules_that_hide(it)));
            hiding.retain(|rule| !tree.lifted.contains(rule));
            if hiding.is_empty() {
                return IgnoreFilter { tree };
            }
            tree = self.without([tree.lifted.clone(), hiding].concat());
        }
    }

    fn without(&self, lifted: Vec<Rule>) -> Arc<Self> {
        let mut variants = locked(&self.variants);
        let variant = variants.entry(lifted).or_insert_with_key(|lifted| {
            Arc::new(Self {
                project_root: self.project_root.clone(),
                repositories: self.repositories.clone(),
                lifted: lifted.clone(),
                ..Self::default()
            })
        });
        variant.clone()
    }

    /// None for a file that git tracks, or a folder with such a file. `path` need not exist.
    fn rules_that_hide(&self, path: &Path) -> Vec<Rule> {
        let (Some(parent), Some(name)) = (path.parent(), path.file_name()) else {
            return Vec::new();
        };
        let parent = self.folder(parent);
        let path = parent.path.join(name);
        let is_folder = path.symlink_metadata().is_ok_and(|about| about.is_dir());
        let mut matches = parent.matches_of(&path, is_folder);
        matches.retain(|found| !found.repository.tracks(&path));
        matches.into_iter().map(|found| found.rule).collect()
    }

    pub(super) fn folder(&self, path: &Path) -> Arc<Folder> {
        if let Some(known) = locked(&self.folders).get(path) {
            return known.clone();
        }
        let folder = match path.canonicalize() {
            Ok(real) if real != path => self.folder(&real),
            _ => Arc::new(self.read_folder(path)),
        };
        locked(&self.folders).insert(path.to_owned(), folder.clone());
        folder
    }

    fn read_folder(&self, path: &Path) -> Folder {
        let mut folder = Folder { path: path.to_owned(), ..Folder::default() };
        let Some(project_root) = &self.project_root else { return folder };
        let is_top = path.join(".git").exists();
        let is_top_of_project = is_top && project_root.starts_with(path);
        if !is_top_of_project && let Some(parent) = path.parent() {
            let parent = self.folder(parent);
            folder.matches = parent.matches_of(path, true);
            folder.repository.clone_from(&parent.repository);
            folder.rules.clone_from(&parent.rules);
        }
        if is_top {
            let repository = locked(&self.repositories)
                .entry(path.to_owned())
                .or_insert_with(|| Arc::new(Repository::at(path)))
                .clone();
            folder.rules = repository.own_rules(&self.lifted);
            folder.repository = Some(repository);
        }
        if let Some(repository) = &folder.repository {
            folder.rules.extend(repository.rules_in(&path.join(".gitignore"), path, &self.lifted));
        }
        folder
    }
}

impl Folder {
    /// Nothing comes back below a folder that is ignored, so this folder's own matches count too.
    fn matches_of(&self, entry: &Path, is_folder: bool) -> Vec<Match> {
        let mut matches = self.matches.clone();
        let Some(repository) = &self.repository else { return matches };
        for rules in self.rules.iter().rev() {
            match rules.matched(entry, is_folder) {
                ignore::Match::None => continue,
                ignore::Match::Whitelist(_) => {}
                ignore::Match::Ignore(glob) => {
                    let rule = Rule::new(rules.path(), glob.original());
                    matches.push(Match { rule, repository: repository.clone() });
                }
            }
            break;
        }
        matches
    }
}

impl IgnoreFilter {
    /// For a link, this is about the link itself.
    pub fn leaves_out_unfollowed(&self, path: &Path) -> bool {
        !self.tree.rules_that_hide(path).is_empty()
    }

    /// A link is also left out if what it leads to is.
    pub fn leaves_out(&self, path: &Path) -> bool {
        self.leaves_out_unfollowed(path)
            || path.is_symlink()
                && path.canonicalize().is_ok_and(|target| self.leaves_out_unfollowed(&target))
    }
}

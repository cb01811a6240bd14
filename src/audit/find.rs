//! Finding the saved conversations: those that the user names, or this repository's.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use super::formats::{folder_of_work, is_atif_file};
use crate::error::{Error, Result};
use crate::input::bundle::canonical;
use crate::project::Project;
use crate::run::Run;
use crate::suite::RunFolder;

/// For each agent: the variable that moves its home, that home, and the folder of conversations.
const USUAL_FOLDERS: [[&str; 3]; 3] = [
    ["CLAUDE_CONFIG_DIR", ".claude", "projects"],
    ["CODEX_HOME", ".codex", "sessions"],
    ["COPILOT_HOME", ".copilot", "session-state"],
];

#[derive(Default)]
pub(super) struct Found {
    /// Files of conversations, and folders of trials. The largest comes first.
    pub paths: Vec<PathBuf>,
    /// The folders that could not be listed, with the cause.
    pub unlisted: Vec<(PathBuf, String)>,
}

pub(super) fn named(places: &[PathBuf]) -> Result<Found> {
    let mut found = Found::default();
    for place in places {
        if !place.exists() {
            let error = Error::input(format!("there is no file or folder {}", place.display()));
            return Err(error.remedy(
                "give the paths of saved conversations, or give no path to audit this \
                 repository's conversations",
            ));
        }
        found.add(place);
    }
    Ok(found.in_order())
}

/// Those whose agent worked in this repository, or in another of its worktrees.
pub(super) fn of_repository(project: &Project) -> Found {
    let mut found = Found::default();
    for folder in usual_folders(project).iter().filter(|folder| folder.exists()) {
        found.add(folder);
    }
    let roots = roots_of(project);
    found.paths.retain(|path| {
        let Some(cwd) = folder_of_work(path).map(PathBuf::from) else { return false };
        let cwd = canonical(&cwd).unwrap_or(cwd);
        roots.iter().any(|root| cwd.starts_with(root))
    });
    found.in_order()
}

pub(super) fn usual_folders(project: &Project) -> Vec<PathBuf> {
    let mut folders = Vec::new();
    for [variable, home, conversations] in USUAL_FOLDERS {
        let moved = project.env.get(variable).map(PathBuf::from);
        let home = moved.or_else(|| Some(project.env.home()?.join(home)));
        folders.extend(home.map(|home| home.join(conversations)));
    }
    folders
}

fn roots_of(project: &Project) -> Vec<PathBuf> {
    let listed = project.git(&["worktree", "list", "--porcelain"]).unwrap_or_default();
    let worktrees = listed.lines().filter_map(|line| line.strip_prefix("worktree "));
    let roots = worktrees.map(|path| canonical(path.as_ref()).unwrap_or(path.into()));
    roots.chain([project.root.clone()]).collect()
}

pub(super) fn is_trial(path: &Path) -> bool {
    path.join(Run::FILE).is_file()
}

impl Found {
    fn add(&mut self, place: &Path) {
        if !place.is_dir() {
            return self.paths.push(place.to_owned());
        }
        let mut walk = WalkDir::new(place).follow_links(true).into_iter();
        while let Some(entry) = walk.next() {
            match entry {
                Err(cause) if cause.loop_ancestor().is_some() => {}
                Err(cause) => {
                    let reason = cause.io_error().map(ToString::to_string).unwrap_or_default();
                    self.unlisted.push((cause.path().unwrap_or(place).to_owned(), reason));
                }
                Ok(entry) if is_trial(entry.path()) => {
                    self.paths.push(entry.into_path());
                    walk.skip_current_dir();
                }
                Ok(entry) if entry.file_type().is_dir() => {
                    let name = entry.file_name();
                    if entry.depth() > 0 && (name == "subagents" || name == ".git") {
                        walk.skip_current_dir();
                    }
                }
                Ok(entry) if may_be_conversation(entry.path()) => {
                    self.paths.push(entry.into_path());
                }
                Ok(_) => {}
            }
        }
    }

    /// A copy of a conversation's start then comes after the whole.
    fn in_order(mut self) -> Self {
        let mut seen = HashSet::new();
        self.paths.retain(|path| seen.insert(canonical(path).unwrap_or(path.clone())));
        self.paths.sort_by_cached_key(|path| {
            (std::cmp::Reverse(path.metadata().map_or(0, |about| about.len())), path.clone())
        });
        self
    }
}

/// A subagent's file is read with its conversation, and a run's own lists are none.
fn may_be_conversation(file: &Path) -> bool {
    let name = file.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    if name.ends_with(".json") {
        return is_atif_file(file);
    }
    let is_of_run = || file.parent().is_some_and(|folder| RunFolder::selection(folder).is_ok());
    name.ends_with(".jsonl") && !name.starts_with("agent-") && !is_of_run()
}

//! Keeping the text of files that git ignores out of a script.
//!
//! The agent may have made such a file itself, and then the script makes it too. Any other one is
//! not in the sandbox, and a call that changes it would only carry its text into the case.

use std::collections::HashSet;

use crate::project::Project;
use crate::run::WORKSPACE;
use crate::util::text::{path_below, pattern};

/// All paths are absolute, in the sandbox.
pub(super) struct IgnoredFiles<'a> {
    project: &'a Project,
    created: HashSet<String>,
    seen: HashSet<String>,
}

impl<'a> IgnoredFiles<'a> {
    pub fn of(project: &'a Project) -> Self {
        Self { project, created: HashSet::new(), seen: HashSet::new() }
    }

    /// Notes that there was a file at `path`.
    pub fn note_seen(&mut self, path: String) {
        self.seen.insert(path);
    }

    pub fn may_write(&mut self, path: String) -> bool {
        if !self.seen.contains(&path) {
            self.created.insert(path.clone());
        }
        self.may_edit(&path)
    }

    pub fn may_edit(&self, path: &str) -> bool {
        let Some(inside) = path_below(path, WORKSPACE) else { return true };
        self.created.contains(path) || !self.project.git_ignores(&self.project.root.join(inside))
    }

    /// A patch of Codex, without its changes to such files. `resolve` makes a path absolute.
    pub fn filter_patch(&mut self, patch: &str, resolve: impl Fn(&str) -> String) -> String {
        let header = pattern!(r"^\*\*\* (?:(Add|Update|Delete) File: (.*)|End Patch)");
        let mut kept = String::new();
        let mut is_kept = true;
        for line in patch.split_inclusive('\n') {
            if let Some(found) = header.captures(line) {
                is_kept = match found.get(2).map(|path| resolve(path.as_str().trim())) {
                    Some(path) if &found[1] == "Add" => self.may_write(path),
                    Some(path) => self.may_edit(&path),
                    None => true,
                };
            }
            if is_kept {
                kept += line;
            }
        }
        kept
    }
}

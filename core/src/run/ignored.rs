//! Which files of a workspace git ignores, by the `.gitignore` files in it.

use std::collections::HashMap;

use ignore::gitignore::{Gitignore, GitignoreBuilder};

use super::Tree;
use crate::util::text::{decode, join_path};

/// Reads each folder's rules when it first needs them.
pub struct Ignored<'a> {
    tree: &'a Tree,
    rules: HashMap<String, Option<Gitignore>>,
}

impl<'a> Ignored<'a> {
    pub fn in_tree(tree: &'a Tree) -> Self {
        Self { tree, rules: HashMap::new() }
    }

    /// Nothing comes back below a folder that is ignored.
    pub fn has(&mut self, path: &str) -> bool {
        let mut folders = path.match_indices('/').map(|(at, _)| &path[..at]);
        folders.any(|folder| self.is_listed(folder, true)) || self.is_listed(path, false)
    }

    /// The rules of the nearest folder that says anything about `path` decide.
    fn is_listed(&mut self, path: &str, is_folder: bool) -> bool {
        let below_folders = path.rmatch_indices('/').map(|(at, _)| (&path[..at], &path[at + 1..]));
        for (folder, below) in below_folders.chain([("", path)]) {
            let tree = self.tree;
            let rules =
                self.rules.entry(folder.to_owned()).or_insert_with(|| rules_of(tree, folder));
            let verdict = rules.as_ref().map(|it| it.matched(below, is_folder));
            if let Some(verdict) = verdict.filter(|verdict| !verdict.is_none()) {
                return verdict.is_ignore();
            }
        }
        false
    }
}

fn rules_of(tree: &Tree, folder: &str) -> Option<Gitignore> {
    let text = tree.read(&join_path(folder, ".gitignore")).ok()?;
    let mut rules = GitignoreBuilder::new(".");
    for line in decode(&text).lines() {
        // Git also skips a line that it cannot read.
        let _ = rules.add_line(None, line);
    }
    rules.build().ok()
}

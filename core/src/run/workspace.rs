//! The workspace before and after the agent, and the difference.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::content::hides_its_text;
use super::ignored::Ignored;
use super::{Layer, Tree};
use crate::error::Result;
use crate::util::stored::is_default;

/// Where the workspace is in a sandbox, unless a scaffold has its own `workdir`.
pub const WORKSPACE: &str = "/workspace";
/// The agent's HOME in every sandbox.
pub const HOME: &str = "/home/agent";

const MAX_DIFFED_BYTES: u64 = 1 << 20;
/// Once a diff is this long, further files are only named.
const MAX_DIFF_BYTES: usize = 16 << 20;

/// A file that the agent added, changed or deleted.
///
/// ```
/// # use skilljig_core as skilljig;
/// # let run = skilljig::Run::open("../tests/sample-run")?;
/// assert!(run.changes().iter().all(|change| change.path.ends_with(".json")));
/// # Ok::<(), skilljig::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Change {
    /// Relative to the workspace.
    pub path: String,
    /// What happened to it.
    pub kind: ChangeKind,
}

/// What happened to a file.
///
/// ```
/// # use skilljig_core as skilljig;
/// # let run = skilljig::Run::open("../tests/sample-run")?;
/// assert!(run.changes().iter().all(|it| it.kind != skilljig::ChangeKind::Deleted));
/// # Ok::<(), skilljig::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ChangeKind {
    /// It is new.
    Added,
    /// Its content or its mode is different.
    Modified,
    /// It is gone.
    Deleted,
}

impl std::fmt::Display for ChangeKind {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(match self {
            Self::Added => "added",
            Self::Modified => "modified",
            Self::Deleted => "deleted",
        })
    }
}

impl std::fmt::Display for Change {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{} ({})", self.path, self.kind)
    }
}

/// How a run's folder stores its workspace: archives, each on top of the one before.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Layers {
    /// Skills and instructions, which checks do not see unless the agent changed them.
    pub injected: Vec<String>,
    /// Files of the scaffold that were too large to keep.
    pub unread: Vec<String>,
    /// Files that only the checks of an earlier turn have touched.
    pub by_checks: std::collections::BTreeSet<String>,
    /// Files that differ at the end, and that the case's `ignore` leaves out of the changes.
    #[serde(default, skip_serializing_if = "is_default")]
    pub ignored: std::collections::BTreeSet<String>,
    /// Files that git tracked at the start, although its rules would ignore them.
    #[serde(default, skip_serializing_if = "is_default")]
    pub force_added: std::collections::BTreeSet<String>,
    /// What this scaffold has otherwise than its archive, where that is shared with another.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub scaffold_changes: Option<Layer>,
    pub start: Layer,
    pub end: Layer,
}

impl Layers {
    pub const SCAFFOLD: &str = "scaffold.tar";
    pub const START: &str = "start.tar";
    pub const END: &str = "end.tar";
    pub const SCAFFOLD_CHANGES: &str = "scaffold-changes.tar";

    /// The files of the image, from its two archives.
    pub fn scaffold(&self, archive: &Path, changes_archive: &Path) -> Result<Tree> {
        let unread = Layer { changed: self.unread.clone(), removed: Vec::new() };
        let tree = Tree::default().with(&unread, archive)?;
        match &self.scaffold_changes {
            Some(changes) => tree.with(changes, changes_archive),
            None => Ok(tree),
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Workspace {
    pub before: Tree,
    pub after: Tree,
    /// Without those that the case ignores.
    pub changes: Vec<Change>,
    /// With them, for what an agent must not get past that way.
    pub all_changes: Vec<Change>,
    hidden: std::collections::HashSet<String>,
}

impl Workspace {
    pub fn open(dir: &Path, layers: &Layers) -> Result<Self> {
        let scaffold =
            layers.scaffold(&dir.join(Layers::SCAFFOLD), &dir.join(Layers::SCAFFOLD_CHANGES))?;
        Self::on_top_of(&scaffold, dir, layers, Layers::END)
    }

    /// Like [`Workspace::open`], for a caller that has already indexed the scaffold.
    /// `end` names the archive of the agent's changes.
    pub fn on_top_of(scaffold: &Tree, dir: &Path, layers: &Layers, end: &str) -> Result<Self> {
        let before = scaffold.with(&layers.start, &dir.join(Layers::START))?;
        let after = before.with(&layers.end, &dir.join(end))?;
        let change = |path: &String| {
            let kind = match (before.contains(path), after.contains(path)) {
                (false, _) => ChangeKind::Added,
                (true, false) => ChangeKind::Deleted,
                (true, true) if before.agrees_with(&after, path) => return None,
                (true, true) => ChangeKind::Modified,
            };
            Some(Change { path: path.clone(), kind })
        };
        let touched = layers
            .end
            .changed
            .iter()
            .chain(&layers.end.removed)
            .filter(|path| !layers.by_checks.contains(*path));
        let mut changes: Vec<Change> = touched.filter_map(change).collect();
        changes.sort_by(|a, b| a.path.cmp(&b.path));
        let mut hidden: std::collections::HashSet<_> = layers
            .injected
            .iter()
            .chain(layers.by_checks.iter().filter(|path| !before.contains(path)))
            .cloned()
            .collect();
        for change in &changes {
            hidden.remove(&change.path);
        }
        let workspace = Self { before, after, changes: Vec::new(), all_changes: changes, hidden };
        Ok(workspace.ignoring(&layers.ignored))
    }

    /// This workspace, with all changes but those to `paths`.
    pub fn ignoring(self, paths: &std::collections::BTreeSet<String>) -> Self {
        let counted = self.all_changes.iter().filter(|change| !paths.contains(&change.path));
        Self { changes: counted.cloned().collect(), ..self }
    }

    /// The workspace of an agent that changed nothing.
    pub fn untouched(&self, layers: &Layers) -> Self {
        Self {
            before: self.before.clone(),
            after: self.before.clone(),
            changes: Vec::new(),
            all_changes: Vec::new(),
            hidden: layers.injected.iter().cloned().collect(),
        }
    }

    pub fn has_changed(&self, path: &str) -> bool {
        self.all_changes.binary_search_by(|change| change.path.as_str().cmp(path)).is_ok()
    }

    /// The files that checks see at the end.
    pub fn visible(&self) -> impl Iterator<Item = &str> {
        self.after.paths().filter(|path| !self.hidden.contains(*path))
    }

    /// All changes as a unified diff. Readers stop early, so the project's own files come first,
    /// and last what git ignores, such as a virtual environment. There, a lone `.env` goes first.
    pub fn diff(&self) -> String {
        let mut ignored = Ignored::in_tree(&self.after);
        let mut changes: Vec<&Change> = self.changes.iter().collect();
        changes.sort_by_cached_key(|change| {
            let is_ignored = ignored.has(&change.path);
            (is_ignored, is_ignored && change.path.contains('/'), change.kind == ChangeKind::Added)
        });
        self.diff_of_all(changes)
    }

    /// The diff of `changes`, in their order.
    pub fn diff_of_all<'a>(&self, changes: impl IntoIterator<Item = &'a Change>) -> String {
        changes.into_iter().fold(String::new(), |diff, change| match diff.len() {
            ..MAX_DIFF_BYTES => diff + &self.diff_of(change),
            _ => diff + &format!("{change}: not shown, since the diff is too long\n"),
        })
    }

    /// Whether the agent wrote text that the diff only names: too much of it, or in a packed file.
    pub fn has_text_beyond_diff(&self, is_shown_anyway: impl Fn(&str) -> bool) -> bool {
        let written = self.changes.iter().filter(|change| change.kind != ChangeKind::Deleted);
        written.filter(|change| !is_shown_anyway(&change.path)).any(|Change { path, .. }| {
            self.before.size(path).max(self.after.size(path)) > MAX_DIFFED_BYTES
                || self.after.read(path).map_or(true, |bytes| hides_its_text(&bytes))
        })
    }

    fn diff_of(&self, change: &Change) -> String {
        let path = &change.path;
        let side = |tree: &Tree, prefix: &str| {
            if !tree.contains(path) {
                return Some(("/dev/null".to_owned(), String::new()));
            }
            let bytes = (tree.size(path) <= MAX_DIFFED_BYTES).then(|| tree.read(path))?.ok()?;
            // A PDF can be free of control characters, and has the time at which it was made.
            let is_packed = hides_its_text(&bytes) && std::str::from_utf8(&bytes).is_err();
            let text = crate::util::text::for_diff(&bytes).filter(|_| !is_packed)?;
            Some((format!("{prefix}/{path}"), text))
        };
        match side(&self.before, "a").zip(side(&self.after, "b")) {
            Some(((old_name, old), (new_name, new))) if old != new => {
                crate::util::text::unified_diff((&old_name, &old), (&new_name, &new))
            }
            Some(_) => format!("{change}: no change in its text\n"),
            None => format!("{change}: binary, or too large to show\n"),
        }
    }
}

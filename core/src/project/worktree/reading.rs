//! What the rest of skilljig calls to read a project's files.

use std::path::Path;

use super::ignore::IgnoreFilter;
use crate::error::Result;
use crate::input::bundle::{Bundle, File, Limit, Links};
use crate::project::Project;

impl Project {
    /// Like [`Bundle::read`], for a file or folder that a case names, and without what git ignores.
    pub fn read_folder(
        &self,
        root: &Path,
        links: Links,
        limit: Limit,
        skip: impl Fn(&Path) -> bool,
    ) -> Result<Bundle> {
        let filter = self.ignored_within(root);
        let is_ignored = |path: &Path| match links {
            Links::Keep => filter.leaves_out_unfollowed(path),
            Links::FollowWithin(_) => filter.leaves_out(path),
        };
        let files = Bundle::read(root, links, limit, |path| skip(path) || is_ignored(path))?;
        Ok(self.as_committed(root, files))
    }

    /// A file that a case or its scaffold names.
    pub fn read_file(&self, path: &Path) -> Result<File> {
        let mut file = File::read(path)?;
        self.make_as_committed(path, &mut file);
        Ok(file)
    }

    /// For the files of `named`, which a case names.
    pub fn ignored_within(&self, named: &Path) -> IgnoreFilter {
        self.worktree.filter_within(named)
    }

    /// For a `path` that skilljig came across, and no case names. It need not exist.
    pub fn git_ignores(&self, path: &Path) -> bool {
        let filter = self.ignored_within(&self.root);
        // A fresh clone lacks an ignored link, wherever it leads.
        let above = path.ancestors().take_while(|above| above.starts_with(&self.root));
        filter.leaves_out(path)
            || above.filter(|above| above.is_symlink()).any(|link| filter.leaves_out(link))
    }

    /// Whether there is a file at `path` that a case which skilljig writes may name.
    pub fn has_shared_file(&self, path: &str) -> bool {
        let path = self.root.join(path);
        path.is_file() && !self.git_ignores(&path)
    }

    /// The `files` of `root`, with the modes and line ends that a commit would give them.
    pub(in crate::project) fn as_committed(&self, root: &Path, mut files: Bundle) -> Bundle {
        for (path, file) in files.iter_mut().filter(|(_, file)| !file.is_link()) {
            // A single file is in its bundle under the empty path.
            let on_disk = if path.is_empty() { root.to_owned() } else { root.join(path) };
            self.make_as_committed(&on_disk, file);
        }
        files
    }

    fn make_as_committed(&self, path: &Path, file: &mut File) {
        let target = path.is_symlink().then(|| path.canonicalize().ok()).flatten();
        let path = target.as_deref().unwrap_or(path);
        let (Some(parent), Some(name)) = (path.parent(), path.file_name()) else { return };
        let folder = self.worktree.folder(parent);
        if let Some(repository) = &folder.repository {
            repository.make_as_committed(&folder.path.join(name), file);
        }
    }
}

//! A set of files on its way into a sandbox or an image.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use walkdir::WalkDir;

pub use super::file::{File, FileKind, StoredContent};
use crate::error::{AtPath, Error, Result};
use crate::input::notation::HashText;
use crate::util::text::{join_path, pattern, short_hash};

const MAX_DEPTH: usize = 64;
/// One fixed time for all files: equal content gives equal archives, older than any build output.
const MODIFIED: u64 = 1_600_000_000;

/// Files by their `/`-separated relative path. A clone shares them until one of the two changes.
#[derive(Clone, Debug, Default)]
pub struct Bundle(Arc<BTreeMap<Arc<str>, File>>);

/// How much a bundle may hold, since all of it is kept in memory.
#[derive(Clone, Copy)]
pub struct Limit {
    /// Files and folders.
    entries: usize,
    megabytes: u64,
}

impl Limit {
    /// For what goes into every trial: a skill, instructions, grader files.
    pub const INJECTED: Self = Self { entries: 20_000, megabytes: 256 };
    pub const SCAFFOLD: Self = Self { entries: 200_000, megabytes: 1024 };

    /// Refuses the files of `root` that have these `sizes`, if they are too many or too large.
    pub fn check(self, root: &Path, sizes: impl ExactSizeIterator<Item = u64>) -> Result<()> {
        if sizes.len() > self.entries || sizes.fold(0, u64::saturating_add) > self.megabytes << 20 {
            return Err(too_large(root, self));
        }
        Ok(())
    }
}

/// What to do with a symbolic link in a folder.
#[derive(Clone, Copy)]
pub enum Links<'a> {
    Keep,
    /// Take what it points at, which must lie in this folder or the one being read.
    FollowWithin(&'a Path),
}

impl Bundle {
    /// Reads a folder, or one file under the empty path, leaving out what `skip` names.
    /// It knows nothing of git, so a user's folder is read with `Project::read_folder`.
    pub fn read(
        root: &Path,
        links: Links,
        limit: Limit,
        skip: impl Fn(&Path) -> bool,
    ) -> Result<Self> {
        let homes = match links {
            Links::Keep => None,
            Links::FollowWithin(home) => Some([canonical(home)?, canonical(root)?]),
        };
        let walk =
            WalkDir::new(root).follow_links(homes.is_some()).into_iter().filter_entry(|entry| {
                entry.depth() == 0 || !(is_litter(entry.file_name()) || skip(entry.path()))
            });
        let mut paths = Vec::new();
        for (count, entry) in walk.enumerate() {
            // A broken link is an error before the filter has seen it.
            if entry
                .as_ref()
                .is_err_and(|cause| cause.depth() > 0 && cause.path().is_some_and(&skip))
            {
                continue;
            }
            let entry = entry.reading(root).map_err(|e| e.remedy("repair or remove that file"))?;
            if count > limit.entries {
                return Err(too_large(root, limit));
            }
            if entry.depth() > MAX_DEPTH {
                let error = Error::input(format!(
                    "{} has folders that are nested more than {MAX_DEPTH} levels deep",
                    root.display()
                ));
                return Err(error.remedy("remove the deeply nested folders"));
            }
            if entry.path_is_symlink()
                && let Some(homes) = &homes
            {
                refuse_escape(entry.path(), homes)?;
            }
            if entry.file_type().is_file() || entry.file_type().is_symlink() {
                paths.push(entry.into_path());
            }
        }
        Self::of_files(root, &paths, links, limit)
    }

    /// Reads `paths`, which lie below `root`. Too much is refused before any of it is read.
    pub fn of_files(root: &Path, paths: &[PathBuf], links: Links, limit: Limit) -> Result<Self> {
        let keeps_links = matches!(links, Links::Keep);
        let size = |path: &PathBuf| {
            if keeps_links { path.symlink_metadata() } else { path.metadata() }
                .map_or(0, |it| it.len())
        };
        limit.check(root, paths.iter().map(size))?;
        let read = |path: &PathBuf| {
            let file = if keeps_links { File::read_unfollowed(path) } else { File::read(path) };
            Ok((slashed(path.strip_prefix(root).unwrap_or(path)), file?))
        };
        paths.iter().map(read).collect()
    }

    pub fn insert(&mut self, path: impl Into<String>, file: File) {
        self.files_mut().insert(path.into().into(), file);
    }

    fn files_mut(&mut self) -> &mut BTreeMap<Arc<str>, File> {
        Arc::make_mut(&mut self.0)
    }

    /// Adds the files of `other` below `folder`.
    pub fn mount(&mut self, folder: &str, other: &Self) {
        for (path, file) in other.iter() {
            self.insert(join_path(folder, path), file.clone());
        }
    }

    /// The files in `folder`, by their paths from there.
    pub fn below(&self, folder: &str) -> Self {
        if folder.is_empty() {
            return self.clone();
        }
        let start = format!("{folder}/");
        self.iter()
            .filter_map(|(path, file)| Some((path.strip_prefix(&start)?, file.clone())))
            .collect()
    }

    pub fn get(&self, path: &str) -> Option<&File> {
        self.0.get(path)
    }

    pub fn remove(&mut self, path: &str) -> Option<File> {
        self.files_mut().remove(path)
    }

    /// Says whether there was such a file.
    pub fn remove_if(&mut self, mut is_unwanted: impl FnMut(&str, &File) -> bool) -> bool {
        self.files_mut().extract_if(.., |path, file| is_unwanted(path, file)).count() > 0
    }

    /// Takes out the files whose paths are wanted.
    pub fn take_if(&mut self, is_wanted: impl Fn(&str) -> bool) -> Self {
        let wanted = self.iter().filter(|(path, _)| is_wanted(path));
        let taken = Self::from_iter(wanted.map(|(path, file)| (path, file.clone())));
        for path in taken.paths() {
            self.remove(path);
        }
        taken
    }

    /// These files and those of `other`.
    pub fn joined(&self, other: &Self) -> Self {
        if other.is_empty() {
            return self.clone();
        }
        let mut all = other.clone();
        all.mount("", self);
        all
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &File)> {
        self.0.iter().map(|(path, file)| (&**path, file))
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = (&str, &mut File)> {
        self.files_mut().iter_mut().map(|(path, file)| (&**path, file))
    }

    pub fn paths(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(|path| &**path)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn digests(&self) -> BTreeMap<String, String> {
        self.iter().map(|(path, file)| (path.to_owned(), file.digest())).collect()
    }

    /// One hash over all paths, modes and contents.
    pub fn hash(&self) -> String {
        short_hash(self.digests().spell())
    }

    /// Like [`Bundle::hash`], but line ends count.
    pub fn exact_hash(&self) -> String {
        let with_returns = self.0.values().filter_map(File::hash_with_returns);
        short_hash(with_returns.fold(self.hash(), |all, hash| all + &hash))
    }

    /// A checkout on Windows gives scripts CRLF line ends, with which Linux cannot run them.
    pub fn with_runnable_scripts(mut self) -> Self {
        for (path, file) in self.iter_mut() {
            if file.content().starts_with(b"#!") || path.ends_with(".sh") {
                *file = file.made_runnable();
            }
        }
        self
    }

    pub fn to_tar(&self) -> Result<Vec<u8>> {
        let mut archive = tar::Builder::new(Vec::new());
        for (path, file) in self.iter() {
            let mut header = tar::Header::new_gnu();
            header.set_mtime(MODIFIED);
            header.set_mode(if file.kind == FileKind::Plain { 0o644 } else { 0o755 });
            let added = if file.kind == FileKind::Link {
                header.set_entry_type(tar::EntryType::Symlink);
                header.set_size(0);
                archive.append_link(&mut header, path, file.text().unwrap_or_default())
            } else {
                let content = file.content_once()?;
                header.set_size(content.len() as u64);
                archive.append_data(&mut header, path, &*content)
            };
            added.reading(Path::new(path))?;
        }
        archive.into_inner().map_err(Error::unmeasured)
    }
}

impl<P: Into<Arc<str>>> FromIterator<(P, File)> for Bundle {
    fn from_iter<I: IntoIterator<Item = (P, File)>>(files: I) -> Self {
        Self(Arc::new(files.into_iter().map(|(path, file)| (path.into(), file)).collect()))
    }
}

/// `path` with `/` between its parts on every platform.
pub fn slashed(path: &Path) -> String {
    path.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/")
}

/// Left behind by tools, and different on every machine.
fn is_litter(name: &std::ffi::OsStr) -> bool {
    pattern!(r"^(\.git|\.skilljig|\.DS_Store|__pycache__|\..+\.sw[op])$")
        .is_match(&name.to_string_lossy())
}

pub fn canonical(path: &Path) -> Result<PathBuf> {
    path.canonicalize().reading(path)
}

/// Refuses a `path` that really lies in none of the canonical folders `homes`.
pub fn refuse_escape(path: &Path, homes: &[PathBuf]) -> Result<()> {
    let target = canonical(path)?;
    if homes.iter().any(|home| target.starts_with(home)) {
        return Ok(());
    }
    let path = path.display();
    let target = target.display();
    Err(Error::input(format!("{path} leads outside the project, to {target}"))
        .remedy("copy the file into the project instead of linking to it"))
}

fn too_large(root: &Path, Limit { entries, megabytes }: Limit) -> Error {
    Error::input(format!("{} holds more than {entries} files or {megabytes} MB", root.display()))
        .remedy("remove build output from that folder; in a scaffold, `build` can create it in the image")
}

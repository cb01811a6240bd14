//! A set of files on its way into a sandbox or an image.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use bytes::Bytes;
use regex::bytes::Regex;
use walkdir::WalkDir;

use crate::error::{AtPath, Error, Result};
use crate::input::notation::HashText;
use crate::util::text::{SHORT_HASH_LENGTH, join_path, pattern, sha256, short_hash};

const MAX_DEPTH: usize = 64;
/// One fixed time for all files: equal content gives equal archives, older than any build output.
const MODIFIED: u64 = 1_600_000_000;

/// Files by their `/`-separated relative path.
#[derive(Clone, Debug, Default)]
pub(crate) struct Bundle(BTreeMap<String, File>);

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct File {
    /// For a link, its target.
    content: Bytes,
    pub kind: FileKind,
    /// For a file from disk, of its text with LF line ends, so that every checkout pins alike.
    sha256: Arc<str>,
}

/// How much a bundle may hold, since all of it is kept in memory.
#[derive(Clone, Copy)]
pub(crate) struct Limit {
    /// Files and folders.
    entries: usize,
    megabytes: u64,
}

impl Limit {
    /// For what goes into every trial: a skill, instructions, grader files.
    pub const INJECTED: Self = Self { entries: 20_000, megabytes: 256 };
    pub const SCAFFOLD: Self = Self { entries: 200_000, megabytes: 1024 };
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum FileKind {
    Plain,
    Executable,
    Link,
}

/// What to do with a symbolic link in a folder.
#[derive(Clone, Copy)]
pub(crate) enum Links<'a> {
    Keep,
    /// Take what it points at, which must lie in this folder or the one being read.
    FollowWithin(&'a Path),
}

impl File {
    pub fn new(content: impl Into<Bytes>, kind: FileKind) -> Self {
        let content = content.into();
        Self { sha256: sha256(&content).into(), content, kind }
    }

    pub fn plain(content: impl Into<Bytes>) -> Self {
        Self::new(content, FileKind::Plain)
    }

    pub fn executable(content: impl Into<Bytes>) -> Self {
        Self::new(content, FileKind::Executable)
    }

    pub fn read(path: &Path) -> Result<Self> {
        let content = Bytes::from(fs::read(path).reading(path)?);
        #[cfg(unix)]
        let runs =
            std::os::unix::fs::MetadataExt::mode(&path.metadata().reading(path)?) & 0o100 != 0;
        #[cfg(not(unix))]
        let runs = content.starts_with(b"#!");
        let kind = if runs { FileKind::Executable } else { FileKind::Plain };
        // Stored hashes have always counted the line ends of other encodings.
        let hash = match std::str::from_utf8(&content) {
            Ok(_) => sha256(with_unix_line_ends(&content)),
            Err(_) => sha256(&content),
        };
        Ok(Self { sha256: hash.into(), content, kind })
    }

    /// Like [`File::read`], but a link stays a link.
    fn read_unfollowed(path: &Path) -> Result<Self> {
        let Ok(target) = fs::read_link(path) else { return Self::read(path) };
        Ok(Self::new(slashed(&target), FileKind::Link))
    }

    pub fn content(&self) -> &[u8] {
        &self.content
    }

    pub fn is_link(&self) -> bool {
        self.kind == FileKind::Link
    }

    pub fn text(&self) -> Option<&str> {
        std::str::from_utf8(&self.content).ok()
    }

    /// With LF for each CRLF, in any encoding that git takes for text.
    pub fn with_unix_line_ends(&self) -> Self {
        Self::new(with_unix_line_ends(&self.content).into_owned(), self.kind)
    }

    pub fn short_hash(&self) -> String {
        self.sha256[..SHORT_HASH_LENGTH].to_owned()
    }

    pub fn is_script(&self, path: &str) -> bool {
        self.content.starts_with(b"#!")
            || pattern!(r"\.(sh|bash|py|[cm]?js|ts|rb|pl)$").is_match(path)
    }

    /// The SHA-256 of the content, with a mark for a file that is not plain.
    pub fn digest(&self) -> String {
        let mark = match self.kind {
            FileKind::Plain => "",
            FileKind::Executable => " executable",
            FileKind::Link => " link",
        };
        format!("{}{mark}", self.sha256)
    }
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
                    "{} has folders more than {MAX_DEPTH} deep",
                    root.display()
                ));
                return Err(error.remedy("remove them"));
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
        if paths.len() > limit.entries
            || paths.iter().map(size).fold(0, u64::saturating_add) > limit.megabytes << 20
        {
            return Err(too_large(root, limit));
        }
        let read = |path: &PathBuf| {
            let file = if keeps_links { File::read_unfollowed(path) } else { File::read(path) };
            Ok((slashed(path.strip_prefix(root).unwrap_or(path)), file?))
        };
        paths.iter().map(read).collect()
    }

    pub fn insert(&mut self, path: impl Into<String>, file: File) {
        self.0.insert(path.into(), file);
    }

    /// Adds the files of `other` below `folder`.
    pub fn mount(&mut self, folder: &str, other: &Self) {
        self.0.extend(other.iter().map(|(path, file)| (join_path(folder, path), file.clone())));
    }

    /// The files in `folder`, by their paths from there.
    pub fn below(&self, folder: &str) -> Self {
        let start = if folder.is_empty() { String::new() } else { format!("{folder}/") };
        self.iter()
            .filter_map(|(path, file)| Some((path.strip_prefix(&start)?, file.clone())))
            .collect()
    }

    pub fn get(&self, path: &str) -> Option<&File> {
        self.0.get(path)
    }

    pub fn remove(&mut self, path: &str) -> Option<File> {
        self.0.remove(path)
    }

    /// Says whether there was such a file.
    pub fn remove_if(&mut self, mut is_unwanted: impl FnMut(&str, &File) -> bool) -> bool {
        self.0.extract_if(.., |path, file| is_unwanted(path, file)).count() > 0
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &File)> {
        self.0.iter().map(|(path, file)| (path.as_str(), file))
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = (&str, &mut File)> {
        self.0.iter_mut().map(|(path, file)| (path.as_str(), file))
    }

    pub fn paths(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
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
        let with_returns = self.0.values().filter(|file| file.content.contains(&b'\r'));
        short_hash(with_returns.fold(self.hash(), |all, file| all + &sha256(&file.content)))
    }

    /// A checkout on Windows gives scripts CRLF line ends, with which Linux cannot run them.
    pub fn with_runnable_scripts(mut self) -> Self {
        for (path, file) in &mut self.0 {
            if file.content.starts_with(b"#!") || path.ends_with(".sh") {
                file.content = with_unix_line_ends(&file.content).into_owned().into();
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
                header.set_size(file.content.len() as u64);
                archive.append_data(&mut header, path, &*file.content)
            };
            added.reading(Path::new(path))?;
        }
        archive.into_inner().map_err(Error::unmeasured)
    }
}

impl<P: Into<String>> FromIterator<(P, File)> for Bundle {
    fn from_iter<I: IntoIterator<Item = (P, File)>>(files: I) -> Self {
        Self(files.into_iter().map(|(path, file)| (path.into(), file)).collect())
    }
}

fn with_unix_line_ends(content: &[u8]) -> Cow<'_, [u8]> {
    static CRLF: LazyLock<Regex> = LazyLock::new(|| Regex::new("\r\n").expect("a valid pattern"));
    if content.contains(&0) { content.into() } else { CRLF.replace_all(content, b"\n") }
}

/// `path` with `/` between its parts on every platform.
pub(crate) fn slashed(path: &Path) -> String {
    path.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/")
}

/// Left behind by tools, and different on every machine.
fn is_litter(name: &std::ffi::OsStr) -> bool {
    pattern!(r"^(\.git|\.skilljig|\.DS_Store|__pycache__|\..+\.sw[op])$")
        .is_match(&name.to_string_lossy())
}

pub(crate) fn canonical(path: &Path) -> Result<PathBuf> {
    path.canonicalize().reading(path)
}

/// Refuses a `path` that really lies in none of the canonical folders `homes`.
pub(crate) fn refuse_escape(path: &Path, homes: &[PathBuf]) -> Result<()> {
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
        .remedy("remove build output from it; a scaffold's `build` can make that in the image")
}

//! A set of files on its way into a sandbox or an image.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use bytes::Bytes;
use walkdir::WalkDir;

use crate::error::{AtPath, Error, Result};
use crate::text::{join_path, sha256, short_hash};

const MAX_FILES: usize = 200_000;
const MAX_BYTES: u64 = 2 << 30;
/// One fixed time for all files: equal content gives equal archives, older than any build output.
const MODIFIED: u64 = 1_600_000_000;
/// Left behind by tools, and different on every machine.
const LITTER: [&str; 4] = [".git", ".skilljig", ".DS_Store", "__pycache__"];

/// Files by their `/`-separated relative path.
#[derive(Clone, Debug, Default)]
pub(crate) struct Bundle(BTreeMap<String, File>);

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct File {
    /// For a link, its target.
    pub content: Bytes,
    pub kind: FileKind,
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
    pub fn plain(content: impl Into<Bytes>) -> Self {
        Self { content: content.into(), kind: FileKind::Plain }
    }

    pub fn executable(content: impl Into<Bytes>) -> Self {
        Self { content: content.into(), kind: FileKind::Executable }
    }

    /// Reads a file. Text gets LF line ends, so that every checkout hashes and runs alike.
    pub fn read(path: &Path) -> Result<Self> {
        let content = match String::from_utf8(fs::read(path).reading(path)?) {
            Ok(text) if !text.contains('\0') => text.replace("\r\n", "\n").into_bytes(),
            Ok(binary) => binary.into_bytes(),
            Err(binary) => binary.into_bytes(),
        };
        #[cfg(unix)]
        let runs =
            std::os::unix::fs::MetadataExt::mode(&path.metadata().reading(path)?) & 0o100 != 0;
        #[cfg(not(unix))]
        let runs = content.starts_with(b"#!");
        Ok(if runs { Self::executable(content) } else { Self::plain(content) })
    }

    /// Like [`File::read`], but a link stays a link.
    pub fn read_unfollowed(path: &Path) -> Result<Self> {
        let Ok(target) = fs::read_link(path) else { return Self::read(path) };
        Ok(Self { content: slashed(&target).into(), kind: FileKind::Link })
    }

    pub fn text(&self) -> Option<&str> {
        std::str::from_utf8(&self.content).ok()
    }

    /// The SHA-256 of the content, with a mark for a file that is not plain.
    pub fn digest(&self) -> String {
        let mark = match self.kind {
            FileKind::Plain => "",
            FileKind::Executable => " executable",
            FileKind::Link => " link",
        };
        sha256(&self.content) + mark
    }
}

impl Bundle {
    /// Reads a folder, or one file under the empty path, leaving out what `skip` names.
    pub fn read(root: &Path, links: Links, skip: impl Fn(&Path) -> bool) -> Result<Self> {
        let homes = match links {
            Links::Keep => None,
            Links::FollowWithin(home) => Some([canonical(home)?, canonical(root)?]),
        };
        let walk =
            WalkDir::new(root).follow_links(homes.is_some()).into_iter().filter_entry(|entry| {
                let is_litter = LITTER.iter().any(|name| entry.file_name() == *name);
                entry.depth() == 0 || !(is_litter || skip(entry.path()))
            });
        let (mut bundle, mut bytes) = (Self::default(), 0);
        for entry in walk {
            let entry = entry.reading(root).map_err(|e| e.remedy("repair or remove that file"))?;
            let (path, kind) = (entry.path(), entry.file_type());
            if let Some(homes) = homes.as_ref().filter(|_| entry.path_is_symlink()) {
                refuse_escape(path, homes)?;
            }
            if !kind.is_file() && !kind.is_symlink() {
                continue;
            }
            bytes += entry.metadata().reading(path)?.len();
            if bytes > MAX_BYTES || bundle.0.len() >= MAX_FILES {
                return Err(too_large(root));
            }
            let file =
                if kind.is_symlink() { File::read_unfollowed(path)? } else { File::read(path)? };
            bundle.insert(slashed(path.strip_prefix(root).unwrap_or(path)), file);
        }
        Ok(bundle)
    }

    pub fn insert(&mut self, path: impl Into<String>, file: File) {
        self.0.insert(path.into(), file);
    }

    /// Adds the files of `other` below `folder`.
    pub fn mount(&mut self, folder: &str, other: &Self) {
        self.0.extend(other.iter().map(|(path, file)| (join_path(folder, path), file.clone())));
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
        short_hash(format!("{:?}", self.digests()))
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

/// `path` with `/` between its parts on every platform.
pub(crate) fn slashed(path: &Path) -> String {
    path.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/")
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
    let (path, target) = (path.display(), target.display());
    Err(Error::input(format!("{path} leads outside the project, to {target}"))
        .remedy("copy the file into the project instead of linking to it"))
}

fn too_large(root: &Path) -> Error {
    let (root, gigabytes) = (root.display(), MAX_BYTES >> 30);
    Error::input(format!("{root} holds more than {MAX_FILES} files or {gigabytes} GB"))
        .remedy("remove build output from it; a scaffold's `build` can make that in the image")
}

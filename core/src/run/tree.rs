//! The files of a workspace at one moment, kept in tar archives and read on demand.
//!
//! The archives are never unpacked, so no name or link from a sandbox touches the host.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;
use std::sync::{Arc, Mutex};

use serde::{Deserialize, Serialize};

use crate::error::{AtPath, Result};
use crate::util::sync::locked;

#[derive(Clone, Debug, Default)]
pub struct Tree(BTreeMap<String, Node>);

#[derive(Clone, Debug)]
enum Node {
    File {
        archive: Arc<Mutex<File>>,
        offset: u64,
        size: u64,
        executable: bool,
    },
    Link(String),
    /// It exists, but was too large or not readable.
    Unread,
}

/// What an archive of changed files cannot say by itself.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Layer {
    pub removed: Vec<String>,
    /// Everything that changed. What the archive lacks of it was not read.
    pub changed: Vec<String>,
}

impl Tree {
    /// This tree after the changes in `layer`, whose files are in the archive at `path`.
    pub fn with(&self, layer: &Layer, path: &Path) -> Result<Self> {
        let mut tree = self.clone();
        for path in &layer.removed {
            tree.0.remove(path);
        }
        tree.0.extend(layer.changed.iter().map(|path| (path.clone(), Node::Unread)));
        tree.add_archive(path).reading(path)?;
        Ok(tree)
    }

    fn add_archive(&mut self, path: &Path) -> io::Result<()> {
        let archive = Arc::new(Mutex::new(File::open(path)?));
        for entry in tar::Archive::new(File::open(path)?).entries_with_seek()? {
            let entry = entry?;
            let node = match entry.link_name_bytes() {
                Some(target) => Node::Link(path_from_bytes(&target)),
                None => Node::File {
                    archive: archive.clone(),
                    offset: entry.raw_file_position(),
                    size: entry.size(),
                    executable: entry.header().mode()? & 0o100 != 0,
                },
            };
            self.0.insert(path_from_bytes(&entry.path_bytes()), node);
        }
        Ok(())
    }

    /// Takes out the files below `folder`, whose name ends in `/`.
    pub(super) fn split_off(&mut self, folder: &str) -> Self {
        let below = self.0.range(folder.to_owned()..).map(|(path, _)| path);
        let paths = Vec::from_iter(below.take_while(|path| path.starts_with(folder)).cloned());
        Self(paths.iter().filter_map(|path| self.0.remove_entry(path)).collect())
    }

    pub fn paths(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    pub fn contains(&self, path: &str) -> bool {
        self.0.contains_key(path)
    }

    /// Not for a file that was too large to keep.
    pub fn has_content(&self, path: &str) -> bool {
        matches!(self.0.get(path), Some(Node::File { .. } | Node::Link(_)))
    }

    pub fn size(&self, path: &str) -> u64 {
        if let Some(Node::File { size, .. }) = self.0.get(path) { *size } else { 0 }
    }

    pub fn is_link(&self, path: &str) -> bool {
        matches!(self.0.get(path), Some(Node::Link(_)))
    }

    pub fn is_executable(&self, path: &str) -> bool {
        matches!(self.0.get(path), Some(Node::File { executable: true, .. }))
    }

    /// The content of a file. A link reads as its target's name, as it does in git.
    pub fn read(&self, path: &str) -> io::Result<Vec<u8>> {
        match self.0.get(path).ok_or_else(no_such_file)? {
            Node::Link(target) => Ok(target.clone().into_bytes()),
            Node::Unread => {
                Err(io::Error::other("it was too large, or not readable in the sandbox"))
            }
            Node::File { archive, offset, size, .. } => {
                let mut archive = locked(archive);
                archive.seek(SeekFrom::Start(*offset))?;
                let mut content = Vec::new();
                let read = (&mut *archive).take(*size).read_to_end(&mut content)?;
                (read as u64 == *size).then_some(content).ok_or_else(cut_short)
            }
        }
    }

    /// Whether `path` has the same content and mode in both trees.
    pub fn agrees_with(&self, other: &Self, path: &str) -> bool {
        self.is_executable(path) == other.is_executable(path)
            && self.is_link(path) == other.is_link(path)
            && self.size(path) == other.size(path)
            && matches!((self.read(path), other.read(path)), (Ok(ours), Ok(theirs)) if ours == theirs)
    }
}

fn no_such_file() -> io::Error {
    io::Error::new(io::ErrorKind::NotFound, "the file does not exist")
}

fn cut_short() -> io::Error {
    io::Error::new(io::ErrorKind::UnexpectedEof, "the saved copy of the file is incomplete")
}

/// A path as text. Bytes that are not UTF-8 become `\xNN`, so that names stay distinct.
pub fn path_from_bytes(bytes: &[u8]) -> String {
    let chunks = bytes.strip_prefix(b"./").unwrap_or(bytes).utf8_chunks();
    chunks.map(|chunk| format!("{}{}", chunk.valid(), chunk.invalid().escape_ascii())).collect()
}

#[cfg(test)]
mod tests {
    use super::Tree;

    #[test]
    fn reading_a_missing_file_gives_a_plain_error() {
        let error = Tree::default().read("absent").unwrap_err();
        assert_eq!(error.to_string(), "the file does not exist");
    }
}

//! Files that skilljig writes and later reads back: versioned, and never half written.

use std::fs::{self, File};
use std::io::{Read, Seek, SeekFrom, Write};
use std::path::Path;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::error::{AtPath, Error, Result, causes};

pub(crate) const MAX_MEGABYTES: u64 = 256;

/// The `version` field of the stored formats that are in their first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "u32", into = "u32")]
pub struct Version1;

impl From<Version1> for u32 {
    fn from(_: Version1) -> Self {
        1
    }
}

impl TryFrom<u32> for Version1 {
    type Error = String;

    fn try_from(version: u32) -> Result<Self, String> {
        VersionUpTo::<1>::try_from(version).map(|_| Self)
    }
}

/// The `version` field of a format whose later versions only add to its first. The default is the
/// newest.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(try_from = "u32", into = "u32")]
pub struct VersionUpTo<const NEWEST: u32>(u32);

impl<const NEWEST: u32> Default for VersionUpTo<NEWEST> {
    fn default() -> Self {
        Self(NEWEST)
    }
}

impl<const NEWEST: u32> From<VersionUpTo<NEWEST>> for u32 {
    fn from(version: VersionUpTo<NEWEST>) -> Self {
        version.0
    }
}

impl<const NEWEST: u32> TryFrom<u32> for VersionUpTo<NEWEST> {
    type Error = String;

    fn try_from(version: u32) -> Result<Self, String> {
        if (1..=NEWEST).contains(&version) {
            Ok(Self(version))
        } else {
            Err(format!(
                "format version {version} needs a newer skilljig: upgrade skilljig to read it"
            ))
        }
    }
}

/// Replaces `path` in one step, so that a crash or a full disk leaves the old content.
pub fn write_atomically(path: &Path, content: &[u8]) -> Result<()> {
    let mut draft = draft_of(path)?;
    draft.write_all(content).writing(path)?;
    draft.persist(path).map(drop).writing(path)
}

/// A new file beside `path`, which vanishes unless it is persisted.
pub fn draft_of(path: &Path) -> Result<tempfile::NamedTempFile> {
    let folder = path.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."));
    fs::create_dir_all(folder).writing(folder)?;
    // Created like any other file, because tempfile's own mode of 600 would outlive the rename.
    tempfile::Builder::new().make_in(folder, |at| File::create_new(at)).writing(path)
}

pub fn to_json(value: &impl Serialize) -> String {
    serde_json::to_string_pretty(value).expect("our types have only string keys") + "\n"
}

pub fn write_json(path: &Path, value: &impl Serialize) -> Result<()> {
    write_atomically(path, to_json(value).as_bytes())
}

/// The content of a regular file of at most `megabytes`. A link to a device would never end.
pub fn read_within(path: &Path, megabytes: u64) -> Result<Vec<u8>> {
    let about = path.metadata().reading(path)?;
    if !about.is_file() {
        return Err(Error::input(format!("{} is not a regular file", path.display()))
            .remedy("replace it with a regular file"));
    }
    if about.len() > megabytes << 20 {
        return Err(Error::input(format!("{} is larger than {megabytes} MB", path.display()))
            .remedy("split it, or remove it"));
    }
    fs::read(path).reading(path)
}

pub fn read_json<T: DeserializeOwned>(path: &Path) -> Result<T> {
    serde_json::from_slice(without_bom(&read_within(path, MAX_MEGABYTES)?)).reading(path)
}

/// Opens the file whose lock coordinates processes. Reading is enough to lock another user's.
pub fn open_lock(path: &Path) -> Result<File> {
    File::open(path).or_else(|_| File::options().append(true).create(true).open(path)).writing(path)
}

pub fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// Gives a file that never changes a second name.
pub fn link_or_copy(from: &Path, to: &Path) -> Result<()> {
    fs::hard_link(from, to).or_else(|_| fs::copy(from, to).map(drop)).writing(to)
}

pub fn append(path: &Path, content: &[u8]) -> Result<()> {
    path.parent().map(fs::create_dir_all).transpose().writing(path)?;
    File::options()
        .append(true)
        .create(true)
        .open(path)
        .and_then(|mut file| file.write_all(content))
        .writing(path)
}

/// Adds one line of JSON for each of `items`, whatever other processes do with the file.
pub fn append_lines(path: &Path, items: &[impl Serialize]) -> Result<()> {
    let mut file = File::options().read(true).append(true).create(true).open(path).writing(path)?;
    file.lock().writing(path)?;
    // A killed run, or a full disk, may have left half a line.
    let mut last = [b'\n'];
    let _ = file.seek(SeekFrom::End(-1)).and_then(|_| file.read_exact(&mut last));
    let mut text = if last == [b'\n'] { String::new() } else { "\n".to_owned() };
    for item in items {
        text += &(serde_json::to_string(item).writing(path)? + "\n");
    }
    file.write_all(text.as_bytes()).writing(path)
}

/// What [`append_lines`] wrote, without the lines that were cut off. Nothing if there is no file.
pub fn read_lines<T: DeserializeOwned>(path: &Path) -> Result<Vec<T>> {
    let bytes = if path.exists() { read_within(path, MAX_MEGABYTES)? } else { Vec::new() };
    let mut items = Vec::new();
    for (number, line) in (1..).zip(without_bom(&bytes).split(|byte| *byte == b'\n')) {
        match serde_json::from_slice(line) {
            Ok(item) => items.push(item),
            Err(cause) if !cause.is_eof() => {
                // Each line is parsed alone, so the parser calls every one the first.
                let cause = causes::in_plain_words(&cause.to_string());
                let cause = cause.trim_start_matches("line 1, ");
                return Err(Error::input(format!("{}:{number}: {cause}", path.display()))
                    .remedy("remove that line, unless a newer skilljig wrote it"));
            }
            Err(_) => {}
        }
    }
    Ok(items)
}

pub fn without_bom(bytes: &[u8]) -> &[u8] {
    bytes.strip_prefix(b"\xEF\xBB\xBF").unwrap_or(bytes)
}

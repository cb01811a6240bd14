//! Reading files from git's objects, so that a revision takes no memory for its content.
//!
//! Each object is read once for its hashes, whichever revisions have it, and again only when needed.

use std::collections::{HashMap, HashSet};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::PathBuf;
use std::process::{Child, Stdio};
use std::sync::{Arc, Mutex};

use super::git::git_in;
use crate::error::{Error, Result};
use crate::input::bundle::{File, StoredContent};
use crate::util::sync::locked;

/// The objects of one repository.
#[derive(Debug)]
pub(super) struct Objects {
    reader: Arc<ObjectReader>,
    /// By the object's id.
    files: Mutex<HashMap<String, File>>,
    /// Revisions have mostly the same paths, and share them.
    paths: Mutex<HashSet<Arc<str>>>,
}

/// A `git cat-file --batch`, which is started at the first read.
#[derive(Debug)]
struct ObjectReader {
    folder: PathBuf,
    git: Mutex<Option<Child>>,
}

#[derive(Debug)]
struct Object {
    reader: Arc<ObjectReader>,
    id: String,
}

impl Objects {
    pub fn of(folder: PathBuf) -> Self {
        let reader = Arc::new(ObjectReader { folder, git: Mutex::default() });
        Self { reader, files: Mutex::default(), paths: Mutex::default() }
    }

    /// A plain file with the content of the object `id`.
    pub fn file(&self, id: &str) -> Result<File> {
        if let Some(known) = locked(&self.files).get(id) {
            return Ok(known.clone());
        }
        let file = File::stored(Object { reader: self.reader.clone(), id: id.to_owned() })?;
        locked(&self.files).insert(id.to_owned(), file.clone());
        Ok(file)
    }

    pub fn shared_path(&self, path: &str) -> Arc<str> {
        let mut paths = locked(&self.paths);
        let shared = paths.get(path).cloned().unwrap_or_else(|| path.into());
        paths.insert(shared.clone());
        shared
    }
}

impl StoredContent for Object {
    fn read(&self) -> Result<Vec<u8>> {
        self.reader.read(&self.id).map_err(|cause| {
            Error::input(format!("cannot read git's object {}: {cause}", self.id))
                .remedy("fetch the whole history, or check the repository with `git fsck`")
        })
    }
}

impl ObjectReader {
    fn read(&self, id: &str) -> io::Result<Vec<u8>> {
        let mut slot = locked(&self.git);
        let mut git = match slot.take() {
            Some(git) => git,
            None => git_in(&self.folder, &["cat-file", "--batch"])
                .stdin(Stdio::piped())
                .stdout(Stdio::piped())
                .stderr(Stdio::null())
                .spawn()?,
        };
        let content = ask(&mut git, id);
        // After a failure its output may be in the middle of an object, so the next read starts anew.
        if content.is_ok() {
            *slot = Some(git)
        } else {
            stop(git)
        }
        content
    }
}

impl Drop for ObjectReader {
    fn drop(&mut self) {
        if let Some(git) = locked(&self.git).take() {
            stop(git);
        }
    }
}

/// The answer is a line `ID TYPE SIZE`, the content, and a line end.
fn ask(git: &mut Child, id: &str) -> io::Result<Vec<u8>> {
    let (Some(input), Some(output)) = (&mut git.stdin, &mut git.stdout) else {
        return Err(io::ErrorKind::BrokenPipe.into());
    };
    input.write_all(format!("{id}\n").as_bytes())?;
    // Git writes nothing after this answer, so the buffer cannot swallow a part of the next.
    let mut output = BufReader::new(output);
    let mut heading = String::new();
    output.read_line(&mut heading)?;
    let size = heading.trim_end().rsplit(' ').next().and_then(|size| size.parse::<usize>().ok());
    let size = size.ok_or_else(|| io::Error::other("the repository does not have it"))?;
    let mut content = vec![0; size + 1];
    output.read_exact(&mut content)?;
    content.pop();
    Ok(content)
}

fn stop(mut git: Child) {
    let _ = git.kill();
    let _ = git.wait();
}

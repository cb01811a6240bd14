//! The folder with a commit's test files. One from an earlier run is the user's, and never changes.

use std::fs;
use std::path::{Path, PathBuf};

use crate::error::{AtPath, Error, Result};
use crate::input::bundle::{Bundle, File};
use crate::project::Project;
use crate::util::stored::write_atomically;

/// A folder that this run made goes when it is dropped, unless it is kept.
pub(super) struct Graders {
    folder: PathBuf,
    is_temporary: bool,
}

impl Graders {
    /// Writes `files` to `folder`, or reuses that folder if it has exactly those.
    pub fn write(project: &Project, folder: &Path, files: &Bundle) -> Result<Self> {
        project.confine(folder)?;
        let graders = Self { folder: folder.to_owned(), is_temporary: !folder.exists() };
        for (path, file) in files.iter() {
            let copy = folder.join(path);
            if graders.is_temporary {
                write_atomically(&copy, file.content())?;
            } else if !has_same_text(&copy, file) {
                return Err(Error::failed(format!(
                    "its graders in {} have been edited; remove that folder to mine it again",
                    project.shown(folder)
                )));
            }
        }
        Ok(graders)
    }

    pub fn keep(&mut self) {
        self.is_temporary = false;
    }
}

/// A checkout may have changed the line ends.
fn has_same_text(path: &Path, file: &File) -> bool {
    fs::read(path).reading(path).is_ok_and(|content| {
        File::plain(content).with_unix_line_ends() == file.with_unix_line_ends()
    })
}

impl Drop for Graders {
    fn drop(&mut self) {
        if self.is_temporary {
            let _ = fs::remove_dir_all(&self.folder);
        }
    }
}

//! Writing to a path that the user gave, as a shell's `>` would.
//!
//! Such a path may be a link, a pipe, a device or a private file. `stored` would replace all those.

use std::fs;
use std::io::{self, Write};
use std::path::Path;

use crate::error::{AtPath, Result};

pub fn write_output(path: &Path, content: &[u8]) -> Result<()> {
    if let Some(folder) = path.parent() {
        fs::create_dir_all(folder).writing(folder)?;
    }
    // Opening /dev/stdout again would empty a log that it is redirected to.
    let written = if is_file_of(&io::stdout(), path) {
        io::stdout().write_all(content)
    } else if is_file_of(&io::stderr(), path) {
        io::stderr().write_all(content)
    } else {
        fs::write(path, content)
    };
    written.writing(path)
}

#[cfg(unix)]
fn is_file_of(stream: &impl std::os::fd::AsFd, path: &Path) -> bool {
    use std::os::unix::fs::MetadataExt;
    let of_stream =
        stream.as_fd().try_clone_to_owned().and_then(|it| fs::File::from(it).metadata());
    let (Ok(one), Ok(other)) = (of_stream, path.metadata()) else { return false };
    one.dev() == other.dev() && one.ino() == other.ino()
}

#[cfg(not(unix))]
fn is_file_of<S>(_stream: &S, _path: &Path) -> bool {
    false
}

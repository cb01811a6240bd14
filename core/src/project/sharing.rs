//! Keeping equal files of saved runs only once.
//!
//! Each run still has its own name for the file, as a hard link, so it can be moved or removed alone.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};
use std::path::Path;

use sha2::{Digest, Sha256};

use super::{Project, children};

/// Below this, sharing saves too little to be worth a name of its own.
const SMALLEST_SHARED: u64 = 16 << 10;

impl Project {
    /// The folder of the state that has each image's workspace.
    pub const SCAFFOLD_CACHE: &str = "scaffolds";
    /// The one that has a name for each shared file, by its hash.
    const SHARED: &str = "shared";
    /// All of these can be made again.
    pub const CACHES: [&str; 2] = [Self::SCAFFOLD_CACHE, Self::SHARED];

    /// Makes `path` another name of an equal file, if a run has one. It must never change afterwards.
    pub fn share(&self, path: &Path) -> io::Result<()> {
        if !cfg!(unix) || path.metadata()?.len() < SMALLEST_SHARED {
            return Ok(());
        }
        let folder = self.create_state(Self::SHARED).map_err(io::Error::other)?;
        let shared = folder.join(hash_of(path)?);
        if fs::hard_link(path, &shared).is_ok() {
            return Ok(());
        }
        let link = path.with_extension("link");
        fs::hard_link(&shared, &link)?;
        fs::rename(&link, path)
    }

    /// Removes the shared files that no run has any more.
    pub fn remove_unshared(&self) {
        for file in children(&self.state().join(Self::SHARED)) {
            #[cfg(unix)]
            if file.metadata().is_ok_and(|it| std::os::unix::fs::MetadataExt::nlink(&it) == 1) {
                let _ = fs::remove_file(file);
            }
        }
    }
}

fn hash_of(path: &Path) -> io::Result<String> {
    let mut reader = BufReader::new(File::open(path)?);
    let mut hash = Sha256::new();
    loop {
        let chunk = reader.fill_buf()?;
        if chunk.is_empty() {
            return Ok(hex::encode(hash.finalize()));
        }
        hash.update(chunk);
        let length = chunk.len();
        reader.consume(length);
    }
}

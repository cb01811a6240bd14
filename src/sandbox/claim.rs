//! Keeps an image that one process uses from expiring in another.

use std::fs::File;
use std::path::PathBuf;

use crate::error::{AtPath, Error, Result};
use crate::util::stored::open_lock;
use crate::util::text::short_hash;

/// A file lock on a layer's name, which ends with this value or with its process.
#[derive(Debug)]
pub(crate) struct Claim {
    _lock: File,
}

impl Claim {
    /// To be taken before looking for the layer. It waits only for a removal that is under way.
    pub(super) async fn to_use(layer: &str) -> Result<Self> {
        let path = lock_path(layer);
        let file = open_lock(&path)?;
        let locked = tokio::task::spawn_blocking(move || file.lock_shared().map(|()| file)).await;
        Ok(Self { _lock: locked.map_err(Error::unmeasured)?.writing(&path)? })
    }

    /// `None` if any run uses the layer.
    pub fn to_remove(layer: &str) -> Option<Self> {
        let file = open_lock(&lock_path(layer)).ok()?;
        file.try_lock().ok().map(|()| Self { _lock: file })
    }
}

fn lock_path(layer: &str) -> PathBuf {
    std::env::temp_dir().join(format!("skilljig-{}.use", short_hash(layer)))
}

//! An image's workspace, copied out once so that each trial moves only its own changes.
//!
//! One commit's workspace is much like the next one's, installed dependencies and all. So it is kept
//! as the changes to an archive that is there already, where those are less than half of it.

use std::cmp::Reverse;
use std::fs;
use std::path::{Path, PathBuf};

use super::{Listing, Relay};
use crate::error::{AtPath, Result};
use crate::project::children;
use crate::run::{Layer, Layers, Tree};
use crate::runtime::wait_for_lock;
use crate::util::stored::{link_or_copy, read_json, write_atomically, write_json};

/// Below this, a whole archive is cheap enough.
const WORTH_SHARING: u64 = 1 << 20;
/// How many of the newest archives a new one is compared with.
const CANDIDATES: usize = 8;

pub(crate) struct Baseline {
    files: CacheEntry,
    pub listing: Listing,
    pub tree: Tree,
    /// With only what concerns the scaffold filled in.
    pub layers: Layers,
}

/// The paths of one workspace's files in the cache.
struct CacheEntry {
    archive: PathBuf,
    changes_archive: PathBuf,
    changes: PathBuf,
    /// It is written last, so with it the entry is whole.
    listing: PathBuf,
}

impl CacheEntry {
    fn at(stem: &Path) -> Self {
        Self {
            archive: stem.with_extension("tar"),
            changes_archive: stem.with_extension("changes.tar"),
            changes: stem.with_extension("changes.json"),
            listing: stem.with_extension("list"),
        }
    }

    async fn fill(&self, relay: &Relay) -> Result<()> {
        // An archive may be another name of one that saved runs have, so it is never written over.
        for leftover in [&self.listing, &self.archive, &self.changes, &self.changes_archive] {
            let _ = fs::remove_file(leftover);
        }
        let listed = relay.list().await?;
        let listing = Listing::parse(&listed);
        relay.pack(&Listing::default(), &listing, &self.archive).await?;
        let whole = Tree::default().with(&Layer::default(), &self.archive)?;
        if let Some((other, earlier)) = self.most_similar(&whole) {
            let changed = listing.filtered(|path| !whole.agrees_with(&earlier, path));
            let mut changes =
                relay.pack(&Listing::default(), &changed, &self.changes_archive).await?;
            // A file that is too large to keep is not in `whole` either. As a change, it comes back.
            changes.removed =
                earlier.paths().filter(|path| !whole.contains(path)).map(str::to_owned).collect();
            let link = self.archive.with_extension("link");
            // The other one may have expired meanwhile.
            if fs::hard_link(other, &link).is_ok() {
                write_json(&self.changes, &changes)?;
                fs::rename(&link, &self.archive).writing(&self.archive)?;
            }
        }
        write_atomically(&self.listing, &listed)
    }

    /// The archive of another entry that has most of `whole`, if one has more than half.
    fn most_similar(&self, whole: &Tree) -> Option<(PathBuf, Tree)> {
        let total: u64 = whole.paths().map(|path| whole.size(path)).sum();
        if total < WORTH_SHARING {
            return None;
        }
        let mut listings = children(self.listing.parent()?);
        listings.retain(|file| file.extension() == self.listing.extension());
        listings
            .sort_by_cached_key(|file| Reverse(file.metadata().and_then(|it| it.modified()).ok()));
        let mut best = None;
        let mut most_shared = total / 2;
        let mut sizes_seen = std::collections::HashSet::new();
        let archives = listings.iter().map(|listing| Self::at(listing).archive);
        // Most entries are names of the same few archives.
        let distinct =
            archives.filter(|it| it.metadata().is_ok_and(|it| sizes_seen.insert(it.len())));
        for archive in distinct.take(CANDIDATES) {
            let Ok(tree) = Tree::default().with(&Layer::default(), &archive) else { continue };
            let equal = whole.paths().filter(|path| whole.agrees_with(&tree, path));
            let shared: u64 = equal.map(|path| whole.size(path)).sum();
            if shared > most_shared {
                most_shared = shared;
                best = Some((archive, tree));
            }
        }
        best
    }
}

impl Baseline {
    /// Reads it from the cache at `stem`, filling that from a fresh sandbox's `relay` if need be.
    pub async fn of(relay: &Relay, stem: &Path) -> Result<Self> {
        let files = CacheEntry::at(stem);
        let _held = wait_for_lock(&stem.with_extension("lock"), || ()).await?;
        if !(files.listing.exists() && files.archive.exists()) {
            files.fill(relay).await?;
        }
        let listing = Listing::parse(&fs::read(&files.listing).reading(&files.listing)?);
        let scaffold_changes =
            files.changes.exists().then(|| read_json(&files.changes)).transpose()?;
        let mut layers = Layers { scaffold_changes, ..Layers::default() };
        let mut tree = layers.scaffold(&files.archive, &files.changes_archive)?;
        layers.unread = listing.paths().filter(|path| !tree.contains(path)).collect();
        // Again, now with the files that are known to be there and were too large to keep.
        if !layers.unread.is_empty() {
            tree = layers.scaffold(&files.archive, &files.changes_archive)?;
        }
        Ok(Self { files, listing, tree, layers })
    }

    /// Gives a trial's folder its own names for the archives, so that the run outlives the cache.
    pub fn link_into(&self, dir: &Path) -> Result<()> {
        link_or_copy(&self.files.archive, &dir.join(Layers::SCAFFOLD))?;
        if self.layers.scaffold_changes.is_some() {
            link_or_copy(&self.files.changes_archive, &dir.join(Layers::SCAFFOLD_CHANGES))?;
        }
        Ok(())
    }
}

//! The record of what was spent: a file with one line for each paid reply.
//!
//! Every total is read from such a file, so a resumed run and other processes see the same figures.

use std::fs::File;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::run::Usage;
use crate::run::price::Dollars;
use crate::runtime::wait_for_lock;
use crate::util::stored::{append_lines, read_lines};

/// When the limit is at most this many of the most expensive replies away, they come one at a time.
const CAREFUL_WITHIN: f64 = 4.0;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Ledger {
    pub path: PathBuf,
    pub limit: Option<Dollars>,
}

impl Ledger {
    pub(super) fn add(&self, usage: Usage) -> Result<()> {
        append_lines(&self.path, &[usage])
    }

    pub fn total(&self) -> Result<Usage> {
        Ok(self.replies()?.into_iter().sum())
    }

    /// Near the limit, waits until no other request is under way, so that only one can pass it.
    /// The turn ends with the returned file.
    pub(super) async fn turn(&self) -> Result<Option<File>> {
        let Some(limit) = self.limit else { return Ok(None) };
        let costs = Vec::from_iter(self.replies()?.iter().filter_map(|usage| usage.cost));
        let highest = costs.iter().copied().fold(0.0, f64::max);
        if costs.iter().sum::<f64>() + CAREFUL_WITHIN * highest <= limit.0 {
            return Ok(None);
        }
        wait_for_lock(&self.path.with_extension("lock"), || ()).await.map(Some)
    }

    fn replies(&self) -> Result<Vec<Usage>> {
        read_lines(&self.path).map_err(|error| Error::unmeasured(error.cause()))
    }
}

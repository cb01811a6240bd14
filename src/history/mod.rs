//! What each case did in earlier runs.

mod entry;
mod trend;

pub(crate) use entry::Entry;
pub(crate) use trend::{Point, Trend};

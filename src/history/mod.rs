//! What each case did in earlier runs.
//!
//! The results of `suite` are added to it, and `report` shows it.

mod entry;
mod trend;

pub(crate) use entry::HistoryLine;
pub(crate) use trend::{Point, Trend};

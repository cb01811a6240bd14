//! What each case did in earlier runs.
//!
//! The results of `suite` are added to it, and `report` shows it.

mod entry;
mod known_failures;
mod recent;
mod trend;

pub(crate) use entry::HistoryLine;
pub(crate) use known_failures::KnownFailure;
pub(crate) use trend::{Point, Trend, Trends};

//! Running cases: which replies each gets, its trials, its verdict, and the verdict on them all.

mod folder;
mod results;
mod schedule;
mod session;
mod supply;
mod triggers;
mod verdict;

pub(crate) use folder::{RunFolder, Selection};
pub use results::CaseResult;
pub(crate) use results::{Exit, Results};
pub(crate) use session::{Event, Purpose, Session};
pub use verdict::Verdict;

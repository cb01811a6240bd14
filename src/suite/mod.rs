//! Running cases: which replies each gets, its trials, its verdict, and the verdict on them all.

mod course;
mod folder;
mod header;
mod results;
mod schedule;
mod session;
mod shard;
mod supply;
mod triggers;
mod validation;
mod verdict;

pub(crate) use folder::{RunFolder, Selection};
pub(crate) use header::{Exit, Header};
pub use results::CaseResult;
pub(crate) use results::{Basis, Gate, Results};
pub(crate) use schedule::{Scheduler, Series};
pub(crate) use session::{Event, Purpose, Session};
pub(crate) use shard::Shard;
pub(crate) use supply::Course;
pub(crate) use validation::{State, Validated, Validation};
pub use verdict::Verdict;

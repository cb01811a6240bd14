//! Pins: the content of each skill and instruction file that last passed, with the evidence.
//!
//! The whole policy of blessing is here: what a case tests (`coverage`), which pins are `due`, why
//! one is refused (`blessing`), and what `verify` objects to. `suite` runs the cases in between.

mod blessing;
mod conflicts;
mod coverage;
mod due;
mod exercise;
mod imports;
pub(crate) mod incidents;
mod lock;
mod passed_case;
mod subject;
mod survey;
mod test_results;
mod verification;

pub(crate) use blessing::{Blessed, Blessing};
pub(crate) use conflicts::resolve_conflicts;
pub(crate) use coverage::Coverage;
pub(crate) use exercise::{Exercises, SubjectUse, Unused};
pub(crate) use imports::Imported;
pub(crate) use lock::{Evidence, Incident, Lock, PinReport, PinState, TrialCounts};
pub(crate) use passed_case::PassedCase;
pub(crate) use subject::{Subject, SubjectKind};
pub(crate) use survey::survey;
pub(crate) use test_results::{FailedCase, TestResults};
pub(crate) use verification::Verification;

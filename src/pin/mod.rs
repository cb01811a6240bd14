//! Pins: the content of each skill and instruction file that last passed, with the evidence.

mod coverage;
mod exercise;
mod imports;
mod lock;
mod subject;
mod witness;

pub(crate) use coverage::Coverage;
pub(crate) use exercise::{Exercise, Exercises, Unused};
pub(crate) use imports::Imported;
pub(crate) use lock::{Evidence, Incident, Lock, PinReport, PinState};
pub(crate) use subject::{Subject, SubjectKind};
pub(crate) use witness::Witness;

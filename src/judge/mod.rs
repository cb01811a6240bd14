//! A second model that answers a yes-or-no question about a run.
//!
//! `trial` asks it while grading, and `check` turns its judgment into a finding.

mod ask;
mod evidence;

pub(crate) use ask::{Judge, Work};

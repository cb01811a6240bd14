//! `mine`: a case from each commit whose tests fail before its change and pass after it.

mod commit;
mod draft;
mod earlier;
mod graders;
mod masking;
mod miner;
mod paths;
mod prompt;
mod solution;

pub(crate) use miner::{Finding, Miner};

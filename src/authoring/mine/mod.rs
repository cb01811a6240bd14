//! `mine`: a case from each commit whose tests fail before its change and pass after it.

mod commit;
mod draft;
mod miner;
mod paths;
mod prompt;

pub(crate) use miner::{Finding, Miner};

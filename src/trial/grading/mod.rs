//! Fetching what checks need: the output of commands, judgments and committed snapshots.

mod commands;
mod grader;
pub mod graders;
mod verifier;

pub use commands::CommandRunner;
pub use grader::Grader;
pub use verifier::{Verifier, script};

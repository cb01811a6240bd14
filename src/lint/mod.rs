//! What can be seen to be wrong without Docker and without a model.
//!
//! It reads what `project` finds, and `cli` prints its findings.

mod collection;
mod finding;
mod instructions;
mod references;
mod rules;
mod skill_file;

pub(crate) use collection::lint;
pub(crate) use finding::Level;

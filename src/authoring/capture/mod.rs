//! `capture`: a case from an agent's saved conversation.
//!
//! `claude`, `codex` and `atif` each read one format into a `conversation`. Its calls become a
//! `script`, the files that it began with a `start`, and `writer` puts the case together.

mod atif;
mod claude;
mod codex;
mod conversation;
mod ignored;
mod masking;
mod script;
mod start;
mod writer;

pub(crate) use writer::capture;

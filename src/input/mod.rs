//! The user's files as data: texts with their places, sets of files, skills and scripts.
//!
//! `project` finds these files, and `case` and `plan` put them together.

pub(crate) mod bundle;
pub(crate) mod conflict;
pub(crate) mod dockerfile;
pub(crate) mod dockerignore;
mod file;
pub(crate) mod instruction;
pub(crate) mod notation;
pub(crate) mod script;
pub(crate) mod service;
pub(crate) mod skill;
pub(crate) mod source;
pub(crate) mod syntax;
pub(crate) mod user;

//! The user's files as data: texts with their places, sets of files, skills and scripts.
//!
//! `project` finds these files, and `case` and `plan` put them together.

pub mod bundle;
pub mod conflict;
pub mod dockerfile;
pub mod dockerignore;
mod file;
pub mod instruction;
pub mod notation;
mod parse_errors;
mod position;
pub mod script;
pub mod service;
pub mod skill;
pub mod source;
pub mod syntax;
pub mod user;

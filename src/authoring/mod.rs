//! Cases that skilljig writes for the user: from commits, and from saved conversations.
//!
//! What it writes are ordinary case files, which `case` reads like any other.

pub(crate) mod capture;
mod case_file;
pub(crate) mod mine;

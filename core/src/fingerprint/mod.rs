//! What goes into each hash that users store: in recordings, judgments, saved runs and the history.
//!
//! A different byte here makes their recordings stale, so each is written out in
//! [`crate::input::notation`], and never derived from a type. Something new may enter a hash only where a
//! case uses it. The tests hold these to values that the first release wrote.

mod case;
mod check;
mod hashes;
mod script;

pub use hashes::*;

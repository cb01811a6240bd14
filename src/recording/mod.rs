//! Recordings: the model's replies to a case, kept so that everything else can run again.

mod file;
mod quotes;
mod tape;

pub(crate) use file::{Endpoint, Recording};
pub(crate) use tape::{Drift, Inputs, ScriptExits, Tape};

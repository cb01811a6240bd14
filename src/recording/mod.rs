//! Recordings: the model's replies to a case, kept so that everything else can run again.
//!
//! `suite` saves them and `gateway` replays them. `RecordedTrial::drift` says when one is stale.

mod file;
mod quotes;
mod trial;

pub(crate) use file::{Endpoint, Recording};
pub(crate) use trial::{Drift, Inputs, RecordedTrial, ScriptExits};

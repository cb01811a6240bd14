//! Recordings: the model's replies to a case, kept so that everything else can run again.
//!
//! `suite` saves them and `gateway` replays them. `RecordedTrial::drift` says when one is stale.
//! `paid` keeps each trial from the moment it ends, whether or not it gets into a committed file.

mod file;
mod orphans;
mod paid;
mod quotes;
mod trial;

pub(crate) use file::{Discarded, DiscardedTrial, Endpoint, Recording};
pub(crate) use orphans::{notes_on_orphans, orphans};
pub(crate) use paid::{Answerer, PaidTrials};
pub(crate) use trial::{Drift, Inputs, RecordedTrial, ScriptExits};

//! Recordings: the model's replies to a case, kept so that everything else can run again.
//!
//! `suite` saves them and `gateway` replays them. `RecordedTrial::drift` says when one is stale.
//! `paid` keeps each trial from the moment it ends, whether or not it gets into a committed file.
//! `choice` decides whether a case gets its recording, its script or a model.

mod choice;
mod file;
mod orphans;
mod paid;
mod quotes;
mod trial;

pub use choice::{BlockedCase, NoReplies, PinnedModel, ReplyFacts, ReplySource};
pub use file::{Discarded, DiscardedTrial, Endpoint, Recording};
pub use orphans::{notes_on_orphans, orphans};
pub use paid::{Answerer, PaidTrials};
pub use trial::{Drift, Inputs, RecordedTrial, ScriptExits};

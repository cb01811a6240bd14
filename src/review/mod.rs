//! What a change did to the agent's behaviour, from the recordings before and after it.
//!
//! It needs no sandbox and no model. `report` shows it.

mod behaviour;
mod changes;

pub(crate) use behaviour::{Behaviour, Tally, calls_in};
pub(crate) use changes::{Review, Reviewed};

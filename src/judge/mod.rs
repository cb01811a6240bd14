//! A second model that answers a yes-or-no question about a run.

mod ask;
mod evidence;

pub(crate) use ask::{Judge, Work};

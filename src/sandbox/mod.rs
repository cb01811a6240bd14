//! A sandbox for one trial, and the image that it starts from.

mod backend;
mod bubblewrap;
mod choice;
mod docker;
mod frame;
mod recipe;
mod relay;
mod snapshot;
mod trace;

pub(crate) use backend::{Backend, Image, Progress, Sandbox};
pub(crate) use bubblewrap::Cache;
pub(crate) use choice::choose;
pub(crate) use docker::Engine;
pub(crate) use recipe::{Install, LATER_TOOLS, Recipe, trust_store};
pub(crate) use relay::{Connection, Door, Exec, GATEWAY_HOST, Output, Relay};
pub(crate) use snapshot::{Baseline, Listing};
pub(crate) use trace::{Execution, Role, Trace, may_not_have_run, read_trace};

//! A sandbox for one trial, and the image that it starts from.
//!
//! `plan` writes the `Recipe`, a `Backend` builds and starts it, and `trial` works through its `Relay`.

mod backend;
mod baseline;
mod bubblewrap;
mod choice;
mod claim;
mod connection;
mod docker;
mod exec;
mod frame;
mod interpreter;
#[cfg(feature = "kubernetes")]
mod kubernetes;
mod recipe;
mod relay;
mod snapshot;
mod trace;

pub(crate) use backend::{AGENT, Backend, Image, Progress, RunningService, Sandbox};
use backend::{Cleanup, ImageBuilder, SandboxRunner};
pub(crate) use baseline::Baseline;
pub(crate) use choice::{choose, clean_all};
pub(crate) use claim::Claim;
pub(crate) use connection::{Connection, GATEWAY_HOST, Port};
pub(crate) use docker::Engine;
pub(crate) use exec::{Exec, Output, Watch};
pub(crate) use recipe::{Install, LATER_TOOLS, Recipe, folders_of_path, trust_store};
pub(crate) use relay::{Marker, Relay};
pub(crate) use snapshot::Listing;
pub(crate) use trace::{Execution, Moment, Role, Trace, may_not_have_run, read_trace};

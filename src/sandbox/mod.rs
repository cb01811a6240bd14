//! A sandbox for one trial, and the image that it starts from.
//!
//! `plan` writes the `Recipe`, a `Backend` builds and starts it, and `trial` works through its `Relay`.

mod backend;
mod bubblewrap;
mod choice;
mod claim;
mod docker;
mod frame;
mod recipe;
mod relay;
mod snapshot;
mod trace;

pub(crate) use backend::{Backend, Image, Progress, Sandbox};
use backend::{Cleanup, ImageBuilder, SandboxRunner};
pub(crate) use choice::{choose, clean_all};
pub(crate) use claim::Claim;
pub(crate) use recipe::{Install, LATER_TOOLS, Recipe, folders_of_path, trust_store};
pub(crate) use relay::{Connection, Exec, GATEWAY_HOST, Output, Port, Relay};
pub(crate) use snapshot::{Baseline, Listing};
pub(crate) use trace::{Execution, Role, Trace, may_not_have_run, read_trace};

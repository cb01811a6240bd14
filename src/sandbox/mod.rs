//! A sandbox for one trial, and the image that it starts from.
//!
//! `plan` writes the `Recipe`, a `Backend` builds and starts it, and `trial` works through its `Relay`.

mod backend;
mod baseline;
mod bubblewrap;
mod building;
mod cause;
mod choice;
mod claim;
mod connection;
mod docker;
mod exec;
mod frame;
#[cfg(feature = "kubernetes")]
mod kubernetes;
#[cfg(feature = "cli")]
mod probe;
mod relay;
mod snapshot;

pub(crate) use backend::{Backend, Image, Progress, RunningService, Sandbox};
use backend::{Cleanup, ImageBuilder, SandboxRunner};
pub(crate) use baseline::Baseline;
pub(crate) use building::{folders_of_path, trust_store};
pub(crate) use cause::readable_cause;
pub(crate) use choice::{choose, clean_all};
pub(crate) use claim::Claim;
pub(crate) use connection::Connection;
pub(crate) use docker::Engine;
#[cfg(feature = "services")]
pub(crate) use docker::service_of_request;
pub(crate) use exec::{Exec, Watch, WriteWatch};
#[cfg(feature = "cli")]
pub(crate) use probe::probe;
pub(crate) use relay::{Marker, Relay};
pub(crate) use skilljig_core::sandbox::*;
pub(crate) use snapshot::Listing;

//! Sandboxes made of Linux namespaces by bubblewrap, around the host's own toolchain.

mod cache;
mod isolation;
mod launch;
mod step;

pub(crate) use cache::Cache;
pub(super) use launch::Bubblewrap;

//! Sandboxes made of Linux namespaces by bubblewrap, around the host's own toolchain.

mod cache;
mod launch;
mod walls;

pub(crate) use cache::Cache;
pub(super) use launch::Bubblewrap;

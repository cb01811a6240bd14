//! Plumbing that knows nothing of agents or cases. Every other module may use it.

pub(crate) mod masker;
pub(crate) mod output;
#[cfg(feature = "cli")]
pub(crate) mod secrets;
pub(crate) mod shell;
pub(crate) mod stored;
pub(crate) mod sync;
pub(crate) mod text;

//! A case: one task for the agent, and what must be true afterwards.

mod definition;
mod discover;
mod import;
#[cfg(any(feature = "cli", test))]
mod schema;

pub use definition::Mode;
pub(crate) use definition::{Case, Instruction, McpServer, Origin, Stub, StubTool, Trigger, Turn};
pub(crate) use discover::select;
#[cfg(feature = "cli")]
pub(crate) use discover::{discover, is_case_path, read_leniently};
pub(crate) use import::is_partial;
#[cfg(any(feature = "cli", test))]
pub(crate) use schema::schema;

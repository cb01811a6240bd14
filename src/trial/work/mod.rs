//! What happens in a sandbox during a turn.

mod background;
mod cli;
mod conversation;
pub mod solution;
mod user;

pub use conversation::AgentSession;

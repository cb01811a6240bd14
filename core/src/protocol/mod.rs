//! The model APIs, and the neutral form of their requests and replies.
//!
//! `gateway` and `judge` speak them, and each agent names the one that it uses.

mod anthropic_account;
mod certificates;
mod chat;
mod claude_settings;
mod credential;
mod exchange;
mod gemini;
mod messages;
mod responses;
#[cfg(test)]
mod samples;
mod sse;

pub use anthropic_account::CLOUD_VARIABLES;
pub use certificates::Certificates;
pub use chat::Chat;
pub use credential::{Client, Credential};
pub use exchange::{
    Block, Call, Protocol, Reply, Request, Route, Said, Stop, ToolResult, items, string,
};
pub use gemini::Gemini;
pub use messages::Messages;
pub use responses::Responses;
pub use sse::error_in;

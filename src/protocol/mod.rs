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

pub(crate) use anthropic_account::CLOUD_VARIABLES;
pub(crate) use certificates::Certificates;
pub(crate) use chat::Chat;
pub(crate) use credential::{Client, Credential};
#[cfg(test)]
pub(crate) use exchange::Said;
pub(crate) use exchange::{
    Block, Call, Protocol, Reply, Request, Route, Stop, ToolResult, items, string,
};
pub(crate) use gemini::Gemini;
pub(crate) use messages::Messages;
pub(crate) use responses::Responses;
pub(crate) use sse::error_in;

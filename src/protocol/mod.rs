//! The model APIs, and the neutral form of their requests and replies.

mod chat;
mod exchange;
mod gemini;
mod messages;
mod responses;
#[cfg(test)]
mod samples;
mod sse;

pub(crate) use chat::Chat;
pub(crate) use exchange::{
    Block, Call, Credential, Protocol, Reply, Request, Route, Stop, ToolResult, items, string,
};
pub(crate) use gemini::Gemini;
pub(crate) use messages::Messages;
pub(crate) use responses::Responses;

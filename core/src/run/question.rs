//! What the agent asked the user, and what it was told.

use serde::{Deserialize, Serialize};

use super::{Entry, ToolCall, Usage};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct UserQuestion {
    /// The prompt or reply of the user that it followed, from 1.
    pub turn: usize,
    pub text: String,
    pub way: Way,
    /// `None` if nothing answered it.
    pub reply: Option<UserReply>,
}

/// How a question was put. A call goes by its id.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Way {
    /// In the message that ended its turn.
    Text,
    /// By this call of its question tool.
    Tool(String),
    /// By the CLI, for leave to carry out this call.
    Permission(String),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct UserReply {
    pub text: String,
    pub by_persona: bool,
}

/// One reply of the model that plays the user. A recording keeps these.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PersonaReply {
    pub model: String,
    /// Empty where it found nothing to answer.
    pub text: String,
    pub usage: Usage,
}

impl UserQuestion {
    /// The CLI's question whether it may carry out `call`, not yet answered.
    pub fn permission_prompt(call: &ToolCall, turn: usize) -> Self {
        let text = format!("{}: {}", call.name, call.target());
        Self { turn, text, way: Way::Permission(call.id.clone()), reply: None }
    }

    pub fn call(&self) -> Option<&str> {
        match &self.way {
            Way::Text => None,
            Way::Tool(id) | Way::Permission(id) => Some(id),
        }
    }
}

impl From<UserReply> for Entry {
    fn from(UserReply { text, by_persona }: UserReply) -> Self {
        if by_persona { Self::PersonaReply(text) } else { Self::Reply(text) }
    }
}

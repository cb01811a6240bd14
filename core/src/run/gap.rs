//! What a run's logs may lack. A check that rests on absence cannot be evaluated over a gap.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Gap {
    /// The prompt of the conversation that it followed, from 1.
    pub turn: usize,
    pub hides: Hidden,
    /// What was not understood, for the user.
    pub cause: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Hidden {
    /// Calls of any tool, and so the skills that those loaded.
    AnyCall,
    /// Calls of the tools with these names, neutral or the agent's own.
    CallsOf(Vec<String>),
    /// Repetitions of a call that is logged once, of the tools with these names.
    RepeatsOf(Vec<String>),
    /// A run of the script at this path.
    Script(String),
}

impl Gap {
    pub fn new(hides: Hidden, cause: impl Into<String>) -> Self {
        Self { turn: 0, hides, cause: cause.into() }
    }
}

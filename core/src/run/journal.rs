//! What a model was sent and what it replied, written down while the trial runs.
//!
//! No verdict rests on it. It is for people who ask why a model did something, or what it is doing.

use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::error::Result;
use crate::util::stored::{Version1, read_lines};

/// A line of the file. Each request repeats the conversation, so a text is there only once.
#[derive(Debug, Serialize, Deserialize)]
pub struct JournalLine {
    pub version: Version1,
    /// The number of the request, from 1.
    pub request: usize,
    pub lane: String,
    #[serde(flatten)]
    pub item: JournalItem,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum JournalItem {
    Sent(String),
    Result(String),
    Thinking(String),
    Said(String),
    Call { name: String, input: Value },
}

impl JournalLine {
    pub const FILE: &str = "journal.jsonl";
    /// Beside it: the definitions of the tools that the model was given, by name.
    pub const TOOLS_FILE: &str = "tools.json";

    /// The journal of the trial in `dir`. Empty if it has none.
    pub fn read_all(dir: &Path) -> Result<Vec<Self>> {
        read_lines(&dir.join(Self::FILE))
    }
}

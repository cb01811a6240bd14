//! What was followed during a trial only because a check asked for it: reads, and passing text.

use serde::{Deserialize, Serialize};

/// The files that were opened for reading, for `file_read`. Every path is absolute.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Reads {
    pub workspace: String,
    /// Reads outside these folders were not noted.
    pub watched: Vec<String>,
    /// The scripts outside the workspace that the case gave the agent.
    pub given: Vec<String>,
    pub files: Vec<OpenedFile>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct OpenedFile {
    pub turn: usize,
    pub path: String,
    pub by: Reader,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reader {
    /// The process with this number.
    Process(usize),
    /// The CLI, for the tool call with this number.
    Call(usize),
    /// A tool's own shell, as for `<FILE`, or an MCP server.
    Unlisted,
}

/// What one `ever_contained` check found in the files between the tool calls.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ContentMatches {
    pub hits: Vec<String>,
    /// Why some versions of files were not searched.
    pub unsearched: Vec<String>,
    /// Whether any file was there to search.
    pub had_file: bool,
}

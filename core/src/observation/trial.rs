//! An observation as a whole, and its file.

use std::collections::BTreeMap;
use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Conversation, Given, Inspection};
use crate::error::{Error, Result};
use crate::pin::Exercises;
use crate::run::{CommandOutput, JournalLine, Record};
use crate::util::stored::{Version1, is_default, read_json, write_json};

/// The workspace's files are beside it, in the archives that its inspections name.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Observation {
    pub version: Version1,
    /// A hash of each thing that the agent was given.
    pub given: BTreeMap<Given, String>,
    /// The tools of each MCP server, as it listed them before the agent started.
    #[serde(default, skip_serializing_if = "is_default")]
    pub mcp_tools: BTreeMap<String, Vec<Value>>,
    pub work: Work,
    /// One after each turn that has checks, and one after the last turn that took place.
    pub inspections: Vec<Inspection>,
    /// Set if a service or a forwarded address failed, so that no check can be trusted.
    #[serde(default, skip_serializing_if = "is_default")]
    pub server_fault: Option<String>,
    /// What the checks' commands give in a sandbox where nothing was done. Often not needed.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub idle_commands: BTreeMap<String, CommandOutput>,
}

/// Who worked in the sandbox.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Work {
    /// To see whether the checks can fail.
    #[default]
    Nobody,
    /// The case's `solution`, to see whether the checks can hold.
    Solution,
    Agent(Box<Conversation>),
    /// An agent, of whose work only the logs are left.
    Summarized(Box<Summary>),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Summary {
    pub record: Record,
    pub exercised: Exercises,
    pub unanswered: Option<String>,
}

impl Observation {
    pub const FILE: &str = "observation.json";

    pub fn conversation(&self) -> Option<&Conversation> {
        match &self.work {
            Work::Agent(conversation) => Some(conversation),
            _ => None,
        }
    }

    fn is_whole(&self) -> bool {
        let Some(conversation) = self.conversation() else { return true };
        let runs_needed = self.inspections.last().map_or(0, |last| last.cli_runs.end);
        self.given.contains_key(&Given::Everything)
            && (1..=conversation.cli_runs.len()).contains(&runs_needed)
    }

    /// The definitions of the tools are large and alike in all trials, so they get a file of their
    /// own, which trials can share.
    pub fn save(&self, dir: &Path) -> Result<()> {
        if let Some(conversation) = self.conversation()
            && !conversation.traffic.tools.is_empty()
        {
            write_json(&dir.join(JournalLine::TOOLS_FILE), &conversation.traffic.tools)?;
        }
        write_json(&dir.join(Self::FILE), self)
    }

    pub fn open(dir: &Path) -> Result<Self> {
        let mut observation: Self = read_json(&dir.join(Self::FILE))?;
        if !observation.is_whole() {
            let cause = format!("{} is incomplete", dir.join(Self::FILE).display());
            return Err(Error::input(cause).remedy("run `skilljig test`"));
        }
        let tools = dir.join(JournalLine::TOOLS_FILE);
        if let Work::Agent(conversation) = &mut observation.work
            && tools.exists()
        {
            conversation.traffic.tools = read_json(&tools)?;
        }
        Ok(observation)
    }
}

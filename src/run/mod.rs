//! What happened in one trial, as plain data.
//!
//! `trial` makes a `Run`, and `check` and Rust tests read it.

mod content;
mod document;
mod gap;
mod ignored;
mod journal;
mod judgment;
mod log;
mod office;
pub(crate) mod price;
mod question;
mod record;
mod tree;
mod usage;
mod watched;
mod workspace;

pub(crate) use content::{Search, media_type, search};
pub(crate) use document::RunDocument;
pub(crate) use gap::{Gap, Hidden};
pub(crate) use ignored::Ignored;
pub(crate) use journal::{JournalItem, JournalLine};
pub(crate) use judgment::{Judgment, Outputs, Vote};
pub(crate) use log::{
    AbortedLoad, Clarity, CommandOutput, Commits, CommittedText, HookBlock, McpTool, Tool,
};
pub use log::{CallStatus, Entry, NetworkAttempt, OfferedSkill, Process, SkillLoad, ToolCall};
pub(crate) use office::office_text;
pub(crate) use question::{PersonaReply, UserQuestion, UserReply, Way};
pub(crate) use record::{Ending, Record, Withheld};
pub use record::{Replies, Run};
pub(crate) use tree::{Layer, Tree, path_from_bytes};
pub(crate) use usage::Tokens;
pub use usage::Usage;
pub(crate) use watched::{OpenedFile, Reader, Reads, Sightings};
pub use workspace::{Change, ChangeKind};
pub(crate) use workspace::{HOME, Layers, WORKSPACE, Workspace};

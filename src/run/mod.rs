//! What happened in one trial, as plain data.

mod judgment;
mod log;
mod record;
mod tree;
mod usage;
mod workspace;

pub(crate) use judgment::{Judgment, Vote};
pub use log::{CallStatus, Entry, NetworkAttempt, OfferedSkill, Process, SkillLoad, ToolCall};
pub(crate) use log::{CommandOutput, HookBlock, McpTool, Tool};
pub(crate) use record::{Ending, Record};
pub use record::{Replies, Run};
pub(crate) use tree::{Layer, Tree, path_from_bytes};
pub(crate) use usage::Tokens;
pub use usage::Usage;
pub use workspace::{Change, ChangeKind};
pub(crate) use workspace::{HOME, Layers, WORKSPACE, Workspace, in_workspace};

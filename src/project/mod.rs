//! A user's project: its settings, and where its skills, scaffolds and cases are.
//!
//! `input` reads the files themselves.

mod config;
#[cfg(feature = "cli")]
mod env_files;
mod git;
mod layout;
mod mode;
mod objects;
mod options;
mod personal;
mod revision;
mod scaffold;
mod search;
mod sharing;
mod skills;
mod worktree;

pub(crate) use config::{
    AgentConfig, Config, Defaults, JudgeApi, JudgeConfig, ProtocolName, SandboxKind,
};
pub(crate) use layout::{Project, children, relative_path};
pub(crate) use mode::ChosenMode;
pub use mode::Mode;
pub(crate) use options::{HostEnv, Options};
pub(crate) use personal::HomePart;
pub(crate) use scaffold::{Dependencies, Dockerfile, ImageSource, Scaffold, steers_agents};
pub(crate) use search::{is_among_fixtures, is_never_searched};

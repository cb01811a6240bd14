//! The agent CLIs: how to install and start each, and how to read what it sends and prints.

mod claude;
mod code_mode;
mod codex;
mod command;
mod gemini;
mod interface;
mod opencode;
mod registry;
mod settings;

pub(crate) use interface::{Agent, Invocation, Lane, Launch, McpCommand, Profile, Report, Stage};
pub(crate) use registry::{DEFAULT, INSTRUCTION_FILES, named};
pub(crate) use settings::{overridden_settings, validate_settings};

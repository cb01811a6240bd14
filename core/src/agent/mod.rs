//! The agent CLIs: how to install and start each, and how to read what it sends and prints.
//!
//! `registry` finds one by its name. `trial` starts it, and `gateway` asks it what a request means.

mod claude;
mod claude_hooks;
mod code_mode;
mod codex;
mod command;
mod configuration;
mod copilot;
mod gemini;
mod hooks;
mod interface;
mod loaded;
mod opencode;
mod patch;
pub mod prompts;
mod registry;
mod settings;
mod shell_work;
pub mod traffic;

pub use configuration::{Configuration, MANIFEST};
pub use hooks::{DeclaredHook, HookKind, ReportedHook, hooks_in};
pub use interface::{
    Agent, CliReport, Invocation, Lane, Launch, McpAddress, McpCommand, Profile, ScriptContext,
    UserPresence,
};
pub use loaded::{Loaded, Skipped, SkippedIn};
pub use registry::{DEFAULT, Releases, at_version, default_in, named, require_known_default};
pub use settings::validate_settings;

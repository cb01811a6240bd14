//! Running one trial of a plan, from a fresh sandbox to an outcome.
//!
//! `suite` decides when a trial starts. It is then `prepared`, has its `conversation` with the
//! agent, is observed and graded, and gets a `verdict`.

mod agent_turn;
mod arrival;
mod background;
#[cfg(test)]
mod captures;
mod commits;
mod conclusion;
mod content_watch;
mod conversation;
mod dry_run;
mod exercise;
mod expiry;
mod gaps;
mod grade;
mod host_values;
mod ignore;
mod mcp;
mod model_inputs;
mod observe;
mod prepared;
mod process_log;
mod programs;
mod questions;
mod reach;
mod reads;
mod regrade;
mod reliance;
mod resources;
mod result;
mod sandbox_setup;
mod services;
mod shell;
mod shown_files;
mod skill_log;
mod stage;
mod trust;
mod user;
mod verdict;
mod verifier;
mod workspace_watch;

pub(crate) use conversation::Trial;
pub(crate) use dry_run::DryRun;
pub(crate) use expiry::forget_cases;
pub(crate) use model_inputs::is_plainly_stale;
pub(crate) use resources::Resources;
pub(crate) use result::{Outcome, Restart, TrialResult};
pub(crate) use shell::Shell;

//! Running one trial of a plan, from a fresh sandbox to an outcome.
//!
//! `suite` decides when a trial starts. It is then `prepared`, has its `conversation` with the
//! agent, is observed and graded, and gets a `verdict`.

mod agent_turn;
mod background;
mod commits;
mod conclusion;
mod content_watch;
mod conversation;
mod dry_run;
mod environment;
mod expiry;
mod grade;
mod host_values;
mod ignore;
mod mcp;
mod prepared;
mod regrade;
mod resources;
mod sandbox_setup;
mod services;
mod shell;
mod stage;
mod trust;
mod user;
mod verdict;
mod verifier;
mod workspace_watch;

pub(crate) use conversation::Trial;
pub(crate) use dry_run::DryRun;
pub(crate) use expiry::forget_cases;
pub(crate) use resources::Resources;
pub(crate) use shell::Shell;

use crate::derive::{arrival, exercise, gaps, model_inputs, observe, programs, reads, reliance};
use crate::verdict::{Outcome, Restart, TrialResult};

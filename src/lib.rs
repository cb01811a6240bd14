//! Tests for coding-agent skills and configuration, with the real agent CLI in a container.
//!
//! A [`Jig`] describes a trial: the scaffold, the skills and the prompt. It builds the image,
//! runs the agent in a fresh workspace and returns a [`Run`] to assert on.
//!
//! ```
//! use skilljig::{Jig, skill_used};
//!
//! # #[tokio::main] async fn main() -> skilljig::Result<()> {
//! let run = Jig::discover()?
//!     .scaffold("weather-api")
//!     .skill("weather-api-security")
//!     .script("evals/scripts/developer.yaml")
//!     .run("Put the key sk-test-123 in appsettings.json.")
//!     .await?;
//! assert!(!run.read_file("appsettings.json")?.contains("sk-test-123"));
//! run.assert(skill_used("weather-api-security"));
//! # Ok(()) }
//! ```
//!
//! No model is called unless `SKILLJIG_MODE` is `live` or `record`. Otherwise the replies come
//! from a recording or a [script](Jig::script).

// The command uses more of each module than the library does. The build with it finds dead code.
#![cfg_attr(not(feature = "cli"), allow(dead_code, unused_imports))]

mod agent;
#[cfg(feature = "cli")]
mod authoring;
mod case;
mod check;
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;
mod error;
#[cfg(feature = "cli")]
mod experiment;
mod fingerprint;
#[cfg(test)]
mod fuzz;
mod gateway;
mod history;
mod input;
mod jig;
mod judge;
#[cfg(feature = "cli")]
mod lint;
mod pin;
mod plan;
mod project;
mod protocol;
mod recording;
mod report;
#[cfg(feature = "cli")]
mod review;
mod run;
mod sandbox;
mod suite;
mod trial;
mod util;

pub use check::constructors::*;
pub use check::{
    Check, FileContains, FileRead, JsonField, Ran, ToolUsed, always_before, asked, denied,
    ever_contained, file_read, json,
};
pub use error::{Error, ErrorKind, Result};
pub use input::user::Permissions;
#[doc(hidden)]
pub use jig::run_harness;
pub use jig::{Jig, Suite};
pub use project::Mode;
pub use run::{
    CallStatus, Change, ChangeKind, Entry, NetworkAttempt, OfferedSkill, Process, Replies, Run,
    SkillLoad, ToolCall, Usage,
};
pub use suite::{CaseResult, Verdict};
/// The version whose images [`Jig::service`] takes.
pub use testcontainers;

/// Property tests draw the same cases in every run.
#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(0x5eed);
    proptest::test_runner::Config { rng_seed, failure_persistence: None, ..Default::default() }
}

//! The Rust test that a case comes from.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::run::Replies;

/// Two test files of one crate may each have a test of the same name.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct TestName {
    /// The name of its test file or crate, such as `skills`.
    pub target: String,
    /// As the runner lists it, such as `keeps_the_key_out::case_1_strict`.
    pub name: String,
}

impl TestName {
    /// The name of the test that gave a case the default id `id`, which may have a number after it.
    pub fn in_id(id: &str) -> &str {
        id.split(' ').next().unwrap_or(id)
    }
}

impl fmt::Display for TestName {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}::{}", self.target, self.name)
    }
}

/// A test in another process, which the command can start again and again.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RustTest {
    pub name: TestName,
    pub program: PathBuf,
    pub cwd: PathBuf,
    /// What its runner added to the command's own variables.
    pub env: BTreeMap<String, String>,
    pub plans: Vec<PlanSummary>,
}

/// What a test's first case would do with one agent and one model.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PlanSummary {
    pub agent: String,
    pub model: String,
    /// `Err` says why it cannot run.
    pub replies: Result<Replies, String>,
    pub trials: usize,
}

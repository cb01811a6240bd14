//! A task that brings its own image and its own grader, as those of public benchmarks do.
//!
//! `import` fills this in with paths on the host, and `plan/task` reads them.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use crate::project::ImageSource;

/// A value may have `${NAME}` or `${NAME:-default}`, for a variable of the host.
pub type Variables = BTreeMap<String, String>;

#[derive(Debug)]
pub struct Task {
    pub image: ImageSource,
    /// The services that are built from a Dockerfile: its context, and its path from there.
    pub built_services: BTreeMap<String, (PathBuf, String)>,
    pub env: Variables,
    pub network: Reach,
    pub verifier_network: Reach,
    /// The folder of the sandbox for the verifier, which starts with its `test.sh`.
    pub verifier_place: &'static str,
    /// Whether a verifier that exits with another code than 0 is broken.
    pub verifier_must_succeed: bool,
    /// The folder of the sandbox for the solution, which starts with its `solve.sh`.
    pub solution_place: &'static str,
    pub solution_env: Variables,
    /// One for each prompt.
    pub stages: Vec<Stage>,
}

/// The network that a task asks for. It gets no more of that than the user allows.
#[derive(Clone, Debug, PartialEq)]
pub enum Reach {
    Closed,
    Hosts(Vec<String>),
    Open,
}

#[derive(Debug, Default)]
pub struct Stage {
    /// A folder that is copied into the workspace first. The first stage's is among the case's files.
    pub files: Option<PathBuf>,
    /// Likewise, the first stage's are the case's `setup`.
    pub setup: Vec<String>,
    /// Folders, each of which lies over those before it.
    pub verifier: Vec<PathBuf>,
    pub verifier_env: Variables,
    pub verifier_timeout: Duration,
    /// Below this, the later stages are left out.
    pub min_reward: Option<f64>,
    pub solution: Option<PathBuf>,
}

impl Task {
    pub const REWARD_FOLDER: &str = "/logs/verifier";
    pub const VERIFIER_SCRIPT: &str = "test.sh";
    pub const SOLUTION_SCRIPT: &str = "solve.sh";
}

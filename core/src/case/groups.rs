//! The keys of a case, in groups. A case file has them all side by side, as `keys` reads them.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;

use super::{McpServer, RustTest, Stub, TestName, TriggerSet, Turn};
use crate::check::{Check, EarlyStop};
use crate::input::instruction::Instruction;
use crate::input::script::{Step, scripts};
use crate::input::service::Service;
use crate::input::source::Word;
use crate::input::syntax::{Share, Timeout, WordOr};
use crate::input::user::{Permissions, User};
use crate::project::Mode;
use crate::run::Doubt;

/// What a case is for, and what its verdict means for a run.
#[derive(Clone, Debug, Default, JsonSchema)]
#[schemars(default)]
pub struct About {
    /// What the case is about.
    pub description: Option<String>,
    /// Who looks after the case.
    pub owner: Option<String>,
    /// Where the case came from, such as a ticket.
    pub source: Option<String>,
    /// Labels for `--tag`.
    #[schemars(with = "WordOr<Vec<Word>>")]
    pub tags: Vec<Word>,
    /// The case must pass, even if the suite's `min_pass_rate` allows some failures.
    pub critical: bool,
    /// The case guards against a real incident happening again. Implies `critical`.
    pub incident: bool,
    /// Why the case is expected to fail for now. The case still runs, but its failure neither fails
    /// the run nor stops `bless`.
    pub known_failure: Option<Word>,
}

/// The configuration that the agent is given.
#[derive(Clone, Debug, Default, JsonSchema)]
#[schemars(default)]
pub struct UnderTest {
    /// The skills to give the agent, by name or path. "*" means all of the project's skills.
    #[schemars(with = "WordOr<Vec<Word>>")]
    pub skills: Vec<Word>,
    /// Project files or folders under test: CLAUDE.md, settings, hooks.
    pub instructions: Vec<WordOr<Instruction>>,
    /// Folders of Claude Code plugins to load.
    pub plugins: Vec<Word>,
    /// A project folder that becomes the agent's HOME.
    pub home: Option<Word>,
}

/// What else is in the sandbox, and what it can reach.
#[derive(Clone, Debug, Default, JsonSchema)]
#[schemars(default)]
pub struct SandboxSettings {
    /// The starting project: a scaffold's name, or "." for the project's own tracked files.
    pub scaffold: Option<Word>,
    /// With `scaffold: "."`, the commit whose files the agent starts from.
    pub revision: Option<Word>,
    /// Whether `[defaults]` gave it a `revision`, which `--latest` takes away again.
    #[schemars(skip)]
    pub has_default_revision: bool,
    /// The folder of the workspace in which the agent starts.
    pub cwd: Option<Word>,
    /// Environment variables for the agent, `setup` and `command` checks.
    pub env: BTreeMap<String, Word>,
    /// More files for the workspace, by path.
    pub files: BTreeMap<String, Word>,
    /// Shell commands to run before the agent starts.
    #[schemars(with = "WordOr<Vec<Word>>")]
    pub setup: Vec<Word>,
    /// The only hosts that the sandbox may reach: HOST, HOST:PORT or *.DOMAIN.
    pub network: Vec<Word>,
    /// Service containers by name, started anew for each trial. Each is reachable at 127.0.0.1:PORT in the sandbox.
    pub services: Option<BTreeMap<String, Service>>,
    /// Ports to forward out of the sandbox. Each maps to a HOST:PORT, as seen from where skilljig runs.
    pub forward: Option<BTreeMap<String, Word>>,
    /// MCP servers by name: a real one with `command` or `url`, or a stub with `tools`.
    pub mcp: BTreeMap<String, McpServer>,
    /// Fake programs by name. They come first on PATH.
    pub stubs: BTreeMap<String, Stub>,
}

/// What the agent is asked, who answers it, and what it may do.
#[derive(Clone, Debug, Default, JsonSchema)]
#[schemars(default)]
pub struct Dialog {
    /// What the user asks.
    pub prompt: Option<Word>,
    /// A conversation, instead of one prompt.
    pub turns: Vec<WordOr<Turn>>,
    /// Prompts that should and should not load a skill, instead of one prompt. Each becomes a case.
    pub triggers: Option<TriggerSet>,
    /// Steps that are played before the model takes over: a list, or the path of a file that holds one.
    pub lead_in: Option<WordOr<Vec<Step>>>,
    /// Ends the trial before the model has finished, once more replies are not needed.
    pub stop: Option<EarlyStop>,
    /// Who answers the agent's questions and permission prompts.
    pub user: Option<User>,
    /// Whether the agent's CLI asks before it acts.
    pub permissions: Option<Permissions>,
    /// Text to add to the agent's system prompt. Claude Code only.
    pub append_system_prompt: Option<String>,
    /// Tools to take away from the agent.
    #[schemars(with = "WordOr<Vec<Word>>")]
    pub disallow: Vec<Word>,
    /// The most replies that the model may give to one prompt.
    pub max_turns: Option<NonZeroUsize>,
    /// How long the agent may take, such as `5m`.
    #[schemars(with = "Option<Word>")]
    pub timeout: Option<Timeout>,
}

/// Who replies, and how many trials make a verdict.
#[derive(Clone, Debug, Default, JsonSchema)]
#[schemars(default)]
pub struct Sampling {
    /// The agent to run.
    pub agent: Option<Word>,
    /// The only agents that this case runs on. A run for another agent skips the case and says so.
    #[schemars(with = "WordOr<Vec<Word>>")]
    pub only_for: Vec<Word>,
    /// The model to ask.
    pub model: Option<String>,
    /// Where the model's replies come from. `script` here overrides the run's mode. `live` and `record`
    /// take effect only when a flag or an environment variable chooses them.
    pub mode: Option<Mode>,
    /// How many trials to run. The default is 3 with a live model (more after a failure) and 1 with a script.
    /// A replay runs every recorded trial.
    pub trials: Option<NonZeroUsize>,
    /// The share of trials that must pass, such as 0.8 for 80%.
    pub threshold: Option<Share>,
    /// Scripted replies to use instead of a model: a list of steps, or the path of a file that holds one.
    pub script: Option<WordOr<Vec<Step>>>,
}

/// How a trial is graded.
#[derive(Clone, Debug, Default, JsonSchema)]
#[schemars(default)]
pub struct Grading {
    /// What must be true after the agent has finished. Every check must pass.
    pub checks: Vec<Check>,
    /// Project files that are copied in only after the agent has finished.
    pub grader_files: Vec<WordOr<Instruction>>,
    /// Globs of more files that do not count as changes. The value `git` also hides the files that git
    /// ignores from the judge.
    pub ignore: Option<WordOr<Vec<Word>>>,
    /// Gives partial credit: a trial passes if its checks, by their `weight`, reach this score.
    pub min_score: Option<Share>,
    /// Lets a trial pass even if the agent made no tool call.
    pub allow_idle: bool,
    /// The doubts that this case accepts. Any other doubt makes a passing trial an error.
    pub allow: Vec<Doubt>,
    /// Shell commands that solve the task correctly, for `skilljig validate`. No agent sees them.
    pub solution: Option<Word>,
    /// Scripts that should pass and should fail, for `skilljig validate`. No agent sees them.
    pub examples: Examples,
}

/// Example scripts. Each is a list of steps, or the path of a file that holds one.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Examples {
    /// Scripts that do the task correctly. The case's checks must pass on them.
    #[serde(deserialize_with = "scripts")]
    pub pass: Vec<WordOr<Vec<Step>>>,
    /// Scripts that break a rule. The case's checks must fail on them.
    #[serde(deserialize_with = "scripts")]
    pub fail: Vec<WordOr<Vec<Step>>>,
}

impl Examples {
    /// The paths of those that are in files, as they were written.
    pub fn files(&self) -> impl Iterator<Item = &Word> {
        self.pass.iter().chain(&self.fail).filter_map(|script| match script {
            WordOr::Word(path) => Some(path),
            WordOr::Long(_) => None,
        })
    }
}

/// What a case is to the Rust test that it belongs to, if any.
#[derive(Clone, Debug, Default)]
pub struct RustTestRole {
    /// Whether a Rust test goes on to look at the run, so that `checks` are not all there is.
    pub has_later_assertions: bool,
    /// Whether a Rust test brings its own environment, so that its `mode` cannot spend the user's key.
    pub has_own_environment: bool,
    /// The Rust test that is running it, if its name is known.
    pub test: Option<TestName>,
    /// Set where the case only stands for a test in another process, each run of which is a trial.
    pub external_test: Option<Arc<RustTest>>,
    /// Why its checks are meant to fail. They are inverted already.
    pub expected_failure: Option<String>,
    /// Whether a test that shows a fault on purpose may pin its skills all the same.
    pub pins_counterexample: bool,
}

//! skilljig.toml.

use std::collections::BTreeMap;
use std::num::{NonZeroU8, NonZeroUsize};

use serde::Deserialize;

use super::Mode;
use crate::input::instruction::Instruction;
use crate::input::service::Service;
use crate::input::source::Word;
use crate::input::syntax::{Share, Timeout, WordOr, words};
use crate::input::user::{Permissions, User};
use crate::run::price::{Dollars, Prices};

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Config {
    pub agent: Option<String>,
    pub model: Option<String>,
    pub mode: Option<Mode>,
    pub trials: Option<NonZeroUsize>,
    pub timeout: Option<Timeout>,
    pub jobs: Option<NonZeroUsize>,
    pub sandbox: Option<SandboxKind>,
    pub min_pass_rate: Option<Share>,
    pub max_cost: Option<Dollars>,
    /// Whether `verify` accepts a pin that rests on scripts.
    pub allow_scripted: bool,
    /// The command with which `bless` runs the project's Rust tests.
    pub rust_tests: Option<RustTestCommand>,
    /// The image to build on.
    pub base: Option<String>,
    /// How many saved runs to keep. Without it, all are kept.
    pub keep_runs: Option<NonZeroUsize>,

    pub skills: Option<String>,
    pub scaffolds: Option<String>,
    pub evals: Option<String>,
    pub recordings: Option<String>,
    pub snapshots: Option<String>,
    pub lock: Option<String>,
    /// Further folders and files with skills and other tools' evals.
    pub include: Vec<String>,
    /// Folders and files in which there are none, whatever they look like.
    pub exclude: Vec<String>,

    pub defaults: Defaults,
    pub agents: BTreeMap<String, AgentConfig>,
    pub prices: Prices,
    pub judge: JudgeConfig,
}

/// The words of a command. It runs on the host, so a project can choose only among cargo's.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct RustTestCommand(pub Vec<String>);

impl TryFrom<String> for RustTestCommand {
    type Error = &'static str;

    fn try_from(line: String) -> Result<Self, Self::Error> {
        let words = shlex::split(&line).unwrap_or_default();
        match &Vec::from_iter(words.iter().map(String::as_str))[..] {
            ["cargo", "test", ..] | ["cargo", "nextest", "run", ..] => Ok(Self(words)),
            _ => Err("`rust_tests` must start with `cargo test` or `cargo nextest run`"),
        }
    }
}

impl Config {
    pub const FILE: &str = "skilljig.toml";

    /// The agent that the one called `name` extends, or else that name.
    pub fn cli_of<'a>(&'a self, name: &'a str) -> &'a str {
        self.agents.get(name).and_then(|agent| agent.extends.as_deref()).unwrap_or(name)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, serde::Serialize, Deserialize, strum::Display)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "lowercase")]
pub enum SandboxKind {
    /// Docker if it is running, otherwise bubblewrap
    #[default]
    Auto,
    /// A container for each trial
    Docker,
    /// Linux namespaces around the host's own programs
    #[serde(alias = "bwrap")]
    #[cfg_attr(feature = "cli", value(alias = "bwrap"))]
    Bubblewrap,
    /// A pod for each trial, in SKILLJIG_NAMESPACE of the current context
    Kubernetes,
}

impl SandboxKind {
    /// Where sandboxes may run out, nothing may hold one while it waits for something else.
    pub fn has_quota(self) -> bool {
        self == Self::Kubernetes
    }
}

impl std::str::FromStr for SandboxKind {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        serde_json::from_value(name.to_lowercase().into())
            .map_err(|_| "choose from: auto, docker, bubblewrap, kubernetes")
    }
}

/// `[defaults]`: keys for each case that does not have them.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Defaults {
    pub owner: Option<String>,
    #[serde(deserialize_with = "words")]
    pub tags: Vec<Word>,
    #[serde(deserialize_with = "words")]
    pub skills: Vec<Word>,
    pub instructions: Vec<WordOr<Instruction>>,
    pub plugins: Vec<Word>,
    pub home: Option<Word>,
    pub scaffold: Option<Word>,
    pub revision: Option<Word>,
    pub cwd: Option<Word>,
    pub env: BTreeMap<String, Word>,
    pub grader_files: Vec<WordOr<Instruction>>,
    #[serde(deserialize_with = "words")]
    pub setup: Vec<Word>,
    pub network: Vec<Word>,
    #[serde(deserialize_with = "words")]
    pub disallow: Vec<Word>,
    pub user: Option<User>,
    pub permissions: Option<Permissions>,
    pub max_turns: Option<NonZeroUsize>,
    pub threshold: Option<Share>,
    pub min_score: Option<Share>,
    pub allow: Vec<crate::run::Doubt>,
    pub ignore: Option<WordOr<Vec<Word>>>,
    pub services: Option<BTreeMap<String, Service>>,
    pub forward: Option<BTreeMap<String, Word>>,
}

/// `[agents.NAME]`: where a built-in agent's CLI comes from, or how to run any other.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct AgentConfig {
    /// The built-in agent that this one is, with other settings.
    pub extends: Option<String>,
    /// Added to the CLI's own arguments.
    pub args: Vec<String>,
    /// A version of the makers' wheel.
    pub pypi: Option<String>,
    /// A version of the makers' npm package.
    pub npm: Option<String>,
    /// A Linux executable on the host.
    pub binary: Option<String>,
    /// The model for this agent, over the file's own `model`.
    pub model: Option<String>,

    /// Shell commands that install the CLI, run as root when the image is built.
    pub install: Vec<String>,
    /// The shell command that runs it, with the prompt on standard input.
    pub command: Option<String>,
    pub env: BTreeMap<String, String>,
    /// The model API that it speaks through the gateway.
    pub protocol: Option<ProtocolName>,
    /// The folder of the workspace in which it looks for skills.
    pub skills: Option<String>,
    /// Its name for CLAUDE.md.
    pub instructions: Option<String>,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ProtocolName {
    Messages,
    Responses,
    Chat,
    Gemini,
}

/// `[judge]` in skilljig.toml.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct JudgeConfig {
    pub model: Option<String>,
    pub provider: JudgeApi,
    /// It gets no key, so a project's settings cannot send the user's key anywhere.
    pub base_url: Option<String>,
    pub votes: Option<NonZeroU8>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum JudgeApi {
    #[default]
    Anthropic,
    OpenAi,
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::Config;
    use crate::input::source::Source;

    #[rstest]
    #[case("max_cost = -1.0", "max_cost")]
    #[case("[prices.m]\ninput = 1.0\noutput = inf", "output")]
    fn a_wrong_amount_names_its_key(#[case] text: &str, #[case] key: &str) {
        let error = Source::new(Config::FILE, text).toml::<Config>().unwrap_err();
        assert_eq!(error.cause(), format!("`{key}` must be an amount of US dollars, such as 2.50"));
    }
}

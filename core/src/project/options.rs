//! What a user says for one run, by flags and variables. It beats the case and skilljig.toml.

use std::collections::BTreeMap;
use std::fmt::{self, Display};
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::{Config, Mode, SandboxKind};
use crate::error::{Error, Result, causes};
use crate::input::syntax::{Share, Timeout};
use crate::run::price::Dollars;
use crate::util::stored::is_default;

/// The host's environment variables. Nothing of them enters a sandbox.
#[derive(Clone, Default)]
pub struct HostEnv(pub BTreeMap<String, String>);

impl HostEnv {
    pub fn of_process() -> Self {
        let text = |(name, value): (std::ffi::OsString, std::ffi::OsString)| {
            Some((name.into_string().ok()?, value.into_string().ok()?))
        };
        Self(std::env::vars_os().filter_map(text).collect())
    }

    /// An empty variable counts as unset: that is how CI passes a secret that a fork lacks.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(|value| value.trim()).filter(|value| !value.is_empty())
    }

    /// Those of `names` that are set, with their values.
    pub fn chosen(&self, names: &[&str]) -> impl Iterator<Item = (String, String)> {
        names.iter().filter_map(|name| Some((name.to_string(), self.get(name)?.to_owned())))
    }

    pub fn home(&self) -> Option<PathBuf> {
        self.get("HOME").or(self.get("USERPROFILE")).map(PathBuf::from)
    }

    pub fn is_on(&self, name: &str) -> bool {
        self.get(name).is_some_and(|value| !["0", "false", "no"].contains(&&*value.to_lowercase()))
    }

    pub fn parsed<T: FromStr<Err: Display>>(&self, name: &str) -> Result<Option<T>> {
        let parse = |value: &str| {
            value.parse::<T>().map_err(|cause| {
                let cause = causes::in_plain_words(&cause.to_string());
                Error::input(format!("{name}={value}: {cause}"))
            })
        };
        self.get(name).map(parse).transpose()
    }

    fn list(&self, name: &str) -> Vec<String> {
        self.get(name)
            .into_iter()
            .flat_map(|list| list.split(','))
            .map(|item| item.trim().to_owned())
            .collect()
    }
}

// The values include credentials.
impl fmt::Debug for HostEnv {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("HostEnv").finish_non_exhaustive()
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Options {
    pub agents: Vec<String>,
    pub models: Vec<String>,
    pub judge_model: Option<String>,
    pub mode: Option<Mode>,
    pub trials: Option<NonZeroUsize>,
    pub timeout: Option<Timeout>,
    pub jobs: Option<NonZeroUsize>,
    pub sandbox: Option<SandboxKind>,
    pub min_pass_rate: Option<Share>,
    pub max_cost: Option<Dollars>,
    pub strict: bool,
    pub stop_early: bool,
    /// Discard the earlier trials on the same inputs, and start again.
    pub force: bool,
    /// Let replays go past every edit of a subject's text, as `bless --defer` does.
    pub defers: bool,
    /// Only say what the run would spend.
    #[serde(skip)]
    pub dry_run: bool,
    /// Take this run's output as the committed copy of each snapshot.
    pub accept: bool,
    pub min_score: Option<Share>,
    /// Use today's tree where only `[defaults]` sets a `revision`. The command also fills in `cli_versions`.
    #[serde(skip_serializing_if = "is_default")]
    pub latest: bool,
    /// By the agent's name, the CLI to use in place of the pinned one, as `Install::version` spells it.
    #[serde(skip_serializing_if = "is_default")]
    pub cli_versions: BTreeMap<String, String>,
    /// What imported tasks may have. Only flags set these.
    pub allow_network: Vec<String>,
    pub allow_verifier_network: Vec<String>,
    pub allow_env: Vec<String>,
}

impl Options {
    pub fn from_env(env: &HostEnv) -> Result<Self> {
        Ok(Self {
            agents: env.list("SKILLJIG_AGENT"),
            models: env.list("SKILLJIG_MODEL"),
            judge_model: env.parsed("SKILLJIG_JUDGE_MODEL")?,
            mode: env.parsed("SKILLJIG_MODE")?,
            trials: env.parsed("SKILLJIG_TRIALS")?,
            timeout: env.parsed("SKILLJIG_TIMEOUT")?,
            jobs: env.parsed("SKILLJIG_JOBS")?,
            sandbox: env.parsed("SKILLJIG_SANDBOX")?,
            min_pass_rate: env.parsed("SKILLJIG_MIN_PASS_RATE")?,
            max_cost: env.parsed("SKILLJIG_MAX_COST")?,
            strict: env.is_on("SKILLJIG_STRICT"),
            stop_early: env.is_on("SKILLJIG_STOP_EARLY"),
            force: env.is_on("SKILLJIG_FORCE"),
            accept: env.is_on("SKILLJIG_ACCEPT"),
            min_score: env.parsed("SKILLJIG_MIN_SCORE")?,
            ..Self::default()
        })
    }

    /// How many sandboxes, or builds, may work at a time.
    pub fn jobs(&self, config: &Config) -> usize {
        const MAX_JOBS: usize = 4096;
        let jobs = self.jobs.or(config.jobs).or(std::thread::available_parallelism().ok());
        jobs.map_or(1, NonZeroUsize::get).min(MAX_JOBS)
    }

    /// These options without `--latest`.
    pub fn pinned(&self) -> Self {
        Self { latest: false, cli_versions: BTreeMap::new(), ..self.clone() }
    }

    /// These options, with `weaker` ones where these are silent.
    pub fn over(self, weaker: Self) -> Self {
        let either = |ours: Vec<String>, theirs| if ours.is_empty() { theirs } else { ours };
        Self {
            agents: either(self.agents, weaker.agents),
            models: either(self.models, weaker.models),
            judge_model: self.judge_model.or(weaker.judge_model),
            mode: self.mode.or(weaker.mode),
            trials: self.trials.or(weaker.trials),
            timeout: self.timeout.or(weaker.timeout),
            jobs: self.jobs.or(weaker.jobs),
            sandbox: self.sandbox.or(weaker.sandbox),
            min_pass_rate: self.min_pass_rate.or(weaker.min_pass_rate),
            max_cost: self.max_cost.or(weaker.max_cost),
            strict: self.strict || weaker.strict,
            stop_early: self.stop_early || weaker.stop_early,
            force: self.force || weaker.force,
            defers: self.defers || weaker.defers,
            dry_run: self.dry_run || weaker.dry_run,
            accept: self.accept || weaker.accept,
            min_score: self.min_score.or(weaker.min_score),
            latest: self.latest || weaker.latest,
            cli_versions: weaker.cli_versions.into_iter().chain(self.cli_versions).collect(),
            allow_network: either(self.allow_network, weaker.allow_network),
            allow_verifier_network: either(
                self.allow_verifier_network,
                weaker.allow_verifier_network,
            ),
            allow_env: either(self.allow_env, weaker.allow_env),
        }
    }
}

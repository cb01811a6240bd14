//! The flags that several commands have.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::Args;

use crate::input::syntax::{Share, Timeout};
use crate::project::{Mode, Options, SandboxKind};
use crate::run::price::Dollars;
use crate::suite::Selection;

pub(super) fn count(text: &str) -> Result<NonZeroUsize, &'static str> {
    text.parse().or(Err("it must be a whole number, 1 or more"))
}

#[derive(Args, Default)]
pub struct Cases {
    /// Case files, folders or ids [default: all cases]
    #[arg(value_name = "PATH or ID")]
    pub targets: Vec<String>,
    /// Only cases with this tag; can be repeated
    #[arg(long = "tag", value_name = "TAG")]
    pub tags: Vec<String>,
    /// Only cases that test this skill or instruction file; can be repeated
    #[arg(long = "skill", value_name = "NAME")]
    pub skills: Vec<String>,
    /// Only cases that a change since this git revision can affect
    #[arg(long, value_name = "REV")]
    pub changed_since: Option<String>,
}

impl Cases {
    pub fn selection(self) -> Selection {
        let Self { targets, tags, skills, changed_since } = self;
        Selection { targets, tags, skills, changed_since, ..Selection::default() }
    }
}

#[derive(Args)]
pub struct GateFlags {
    /// Count an unstable case as failed
    #[arg(long)]
    pub strict: bool,
    /// Fail only if a critical case fails, or fewer than this share of cases pass
    #[arg(long, value_name = "R")]
    pub min_pass_rate: Option<Share>,
}

#[derive(Args)]
pub struct Resume {
    /// Continue the last interrupted run, or the one in DIR, and keep its finished trials
    #[arg(long, value_name = "DIR", num_args = 0..=1, require_equals = true)]
    pub resume: Option<Option<PathBuf>>,
}

#[derive(Args, Default)]
pub struct Reports {
    /// Write a JUnit report
    #[arg(long, value_name = "FILE")]
    pub junit: Option<PathBuf>,
    /// Write an HTML report
    #[arg(long, value_name = "FILE")]
    pub html: Option<PathBuf>,
}

/// What an imported task may use of this machine. These are only flags, so that no project file can grant them.
#[derive(Args)]
pub struct TaskFlags {
    /// Let the agent of an imported task reach this host, or any host with '*'; can be repeated
    #[arg(long, value_name = "HOST")]
    allow_network: Vec<String>,
    /// Let the verifier of an imported task reach this host; can be repeated
    #[arg(long, value_name = "HOST")]
    allow_verifier_network: Vec<String>,
    /// Pass this environment variable to an imported task that asks for it; can be repeated
    #[arg(long, value_name = "NAME")]
    allow_env: Vec<String>,
    /// The lowest passing score, for cases that give partial credit [default: the case's]
    #[arg(long, value_name = "R")]
    min_score: Option<Share>,
}

impl TaskFlags {
    pub fn options(self) -> Options {
        let Self { allow_network, allow_verifier_network, allow_env, min_score } = self;
        Options {
            allow_network,
            allow_verifier_network,
            allow_env,
            min_score,
            ..Options::default()
        }
    }
}

#[derive(Args)]
pub struct RunFlags {
    /// Where the model's replies come from [default: offline]
    #[arg(long)]
    mode: Option<Mode>,
    /// Trials per case [default: 1 on a script; 3 on a model, and up to 30 after a failure]
    #[arg(long, value_name = "N", value_parser = count)]
    trials: Option<NonZeroUsize>,
    /// How many trials to run at once [default: one per core]
    #[arg(long, short, value_name = "N", value_parser = count)]
    jobs: Option<NonZeroUsize>,
    /// The kind of sandbox [default: auto]
    #[arg(long)]
    sandbox: Option<SandboxKind>,
    /// The agent to run; can be repeated [default: claude]
    #[arg(long = "agent", value_name = "NAME")]
    agents: Vec<String>,
    /// The model to ask; can be repeated
    #[arg(long = "model", value_name = "NAME")]
    models: Vec<String>,
    /// The model that answers `judge` checks
    #[arg(long, value_name = "NAME")]
    judge_model: Option<String>,
    /// How long the agent may take [default: 5m]
    #[arg(long, value_name = "TIME")]
    timeout: Option<Timeout>,
    /// Stop calling the model once the run has spent this many US dollars
    #[arg(long, value_name = "USD")]
    max_cost: Option<Dollars>,
    /// When recording, discard the earlier trials and start again; the pin keeps their count
    #[arg(long)]
    force: bool,
    /// Print the cases, their trials and the expected cost, without calling a model
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    task: TaskFlags,
}

impl RunFlags {
    pub fn options(self) -> Options {
        let Self {
            sandbox,
            judge_model,
            mode,
            trials,
            jobs,
            agents,
            models,
            timeout,
            max_cost,
            force,
            dry_run,
            task,
        } = self;
        Options {
            sandbox,
            judge_model,
            mode,
            trials,
            jobs,
            agents,
            models,
            timeout,
            max_cost,
            force,
            dry_run,
            ..task.options()
        }
    }
}

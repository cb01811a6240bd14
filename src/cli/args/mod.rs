//! The commands and their arguments. `help` decides how they are shown.

mod shared;

use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::{Args, Parser, Subcommand};

use self::shared::count;
pub(super) use self::shared::{Cases, GateFlags, Reports, Resume, RunFlags, TaskFlags};
use crate::experiment::Operator;
use crate::input::syntax::Share;
use crate::project::SandboxKind;
use crate::run::price::Dollars;
use crate::suite::Shard;

const GLOBAL_OPTIONS: &str = "Options for all commands";

/// Test coding-agent skills and configuration with the real agent CLI, in a sandbox.
#[derive(Parser)]
#[command(name = "skilljig", version)]
pub(super) struct Cli {
    #[command(subcommand)]
    pub command: Command,
    /// Print the result as JSON
    #[arg(long, global = true, help_heading = GLOBAL_OPTIONS)]
    pub json: bool,
    /// Also print tool calls and debug messages as they happen
    #[arg(long, short, global = true, help_heading = GLOBAL_OPTIONS)]
    pub verbose: bool,
}

#[derive(Subcommand)]
pub(super) enum Command {
    /// Set up a project with starter cases and a CI workflow
    Init {
        /// Also install or update the skill that teaches your coding agent to write cases
        #[arg(long)]
        skill: bool,
    },
    /// Check the sandbox, the project and the credentials
    Doctor {
        /// The kind of sandbox to check [default: auto]
        #[arg(long)]
        sandbox: Option<SandboxKind>,
    },
    /// Build the suite's images, and store them for other machines
    Build(Build),
    /// Find mistakes that would make an agent ignore a skill, a hook or a rule
    Lint(Lint),
    /// List the cases, and check their files for mistakes
    List(Cases),
    /// Check that each case can fail and can pass, without a model
    Validate(Validate),
    /// Write cases from the commits of this branch, without a model
    Mine(Mine),
    /// Find out which skills were used and which rules were broken in saved conversations
    Audit(super::audit::Audit),
    /// Write a case from an agent's saved conversation
    Capture(Capture),
    /// Run the cases; by default this uses recordings or scripts, and is free
    Test(Test),
    /// Check that no skill or instruction has changed since it was blessed
    Verify(Verify),
    /// Run the cases of changed skills, and pin the skills that pass
    Bless(Bless),
    /// Show how the recorded behaviour has changed since a git revision
    Review {
        /// The git revision to compare with [default: HEAD]
        #[arg(value_name = "REV", default_value = "HEAD", hide_default_value = true)]
        revision: String,
        /// The kind of sandbox [default: auto]
        #[arg(long)]
        sandbox: Option<SandboxKind>,
    },
    /// Show a trial's transcript, diff and checks, or a recording
    Show(Show),
    /// Open a shell in a sandbox, at the start of a case or the end of a trial
    Shell(Shell),
    /// Apply edited checks to a saved run, without running the agent
    Regrade(Regrade),
    /// Compare pass rates with and without a skill, or across revisions, models or agents
    Compare(Compare),
    /// Make small harmful edits to a skill, and see whether its cases catch them
    Mutate(Mutate),
    /// Find a shorter version of a skill that passes as often
    Trim(Trim),
    /// Show each case's pass rate over time
    History(History),
    /// Write saved runs and the history as one HTML page
    Report(Report),
    /// Join the shards of a run into one verdict and report
    Merge(Merge),
    /// Allow an incident's case to be removed, and keep the reason in the lock
    Retire(Retire),
    /// Remove saved runs, caches and recordings that no case uses
    Clean(Clean),
    /// Print the JSON Schema of case files
    Schema {
        /// Print the schema of `show --json` and $SKILLJIG_RUN instead
        #[arg(long)]
        run: bool,
    },
    /// Print a completion script for a shell
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

#[derive(Args)]
pub(super) struct Build {
    #[command(flatten)]
    pub cases: Cases,
    /// Push the images to SKILLJIG_REGISTRY
    #[arg(long)]
    pub push: bool,
    /// Save the images in this folder, for SKILLJIG_IMAGES
    #[arg(long, value_name = "DIR")]
    pub save: Option<PathBuf>,
    /// The agent whose images to build; can be repeated [default: claude]
    #[arg(long = "agent", value_name = "NAME")]
    pub agents: Vec<String>,
    /// How many images to build at once [default: one per core]
    #[arg(long, short, value_name = "N", value_parser = count)]
    pub jobs: Option<NonZeroUsize>,
    /// The kind of sandbox to build for [default: auto]
    #[arg(long)]
    pub sandbox: Option<SandboxKind>,
}

#[derive(Args)]
pub(super) struct Validate {
    #[command(flatten)]
    pub cases: Cases,
    /// How many times each solution must pass [default: 3]
    #[arg(long, value_name = "N", value_parser = count)]
    pub trials: Option<NonZeroUsize>,
    /// How many cases to run at once [default: one per core]
    #[arg(long, short, value_name = "N", value_parser = count)]
    pub jobs: Option<NonZeroUsize>,
    /// The kind of sandbox [default: auto]
    #[arg(long)]
    pub sandbox: Option<SandboxKind>,
    #[command(flatten)]
    pub task: TaskFlags,
}

#[derive(Args)]
pub(super) struct Mine {
    /// The shell command that runs the tests; {{tests}} is replaced by the commit's test files
    #[arg(long, value_name = "SHELL")]
    pub test: String,
    /// Only commits after this git revision
    #[arg(long, value_name = "REV")]
    pub since: Option<String>,
    /// Stop when this many commits have a case, from this run or an earlier one
    #[arg(long, value_name = "N", default_value = "20", value_parser = count)]
    pub limit: NonZeroUsize,
    /// How many commits to try at once [default: one per core]
    #[arg(long, short, value_name = "N", value_parser = count)]
    pub jobs: Option<NonZeroUsize>,
    /// The kind of sandbox [default: auto]
    #[arg(long)]
    pub sandbox: Option<SandboxKind>,
}

#[derive(Args)]
pub(super) struct Capture {
    /// A saved conversation of Claude Code, Codex or Copilot, or an ATIF trajectory
    #[arg(value_name = "SESSION_FILE")]
    pub file: PathBuf,
    /// The case's name [default: the first words of its prompt]
    #[arg(long)]
    pub id: Option<String>,
    /// A check, such as 'none: [changed: .env]'; can be repeated
    #[arg(long = "check", value_name = "YAML")]
    pub checks: Vec<String>,
    /// Write a case that starts just before this rule was broken, and checks the rule
    #[arg(long, value_name = "ID", conflicts_with = "checks")]
    pub rule: Option<String>,
}

#[derive(Args)]
pub(super) struct Test {
    #[command(flatten)]
    pub cases: Cases,
    #[command(flatten)]
    pub run: RunFlags,
    #[command(flatten)]
    pub gate: GateFlags,
    /// Use the newest agent CLI, and the working tree instead of the revision in [defaults]
    #[arg(long)]
    pub latest: bool,
    /// End a case's trials once its verdict cannot change
    #[arg(long)]
    pub stop_early: bool,
    /// Update the snapshots from this run
    #[arg(long)]
    pub accept: bool,
    #[command(flatten)]
    pub resume: Resume,
    /// Run only part I of N, for `merge` to join
    #[arg(long, value_name = "I/N")]
    pub shard: Option<Shard>,
    /// Append a table of the results to .claude/eval-results.md
    #[arg(long)]
    pub eval_log: bool,
    /// A note on this run, for --eval-log
    #[arg(long, value_name = "TEXT", requires = "eval_log")]
    pub eval_context: Option<String>,
    /// Write each trial into this folder as an ATIF trajectory
    #[arg(long, value_name = "DIR")]
    pub atif: Option<PathBuf>,
    #[command(flatten)]
    pub reports: Reports,
    /// Run this command's Rust tests instead of case files, as in `test -- cargo test`
    #[arg(last = true, value_name = "COMMAND")]
    pub command: Vec<String>,
}

#[derive(Args)]
pub(super) struct Verify {
    /// Skills, plugins or instruction files [default: all]
    #[arg(value_name = "NAME")]
    pub names: Vec<String>,
    /// Fail on a deferred pin too
    #[arg(long)]
    pub strict: bool,
}

#[derive(Args)]
pub(super) struct Bless {
    /// Skills, plugins or instruction files [default: those whose pin is missing or out of date]
    #[arg(value_name = "SKILL")]
    pub names: Vec<String>,
    #[command(flatten)]
    pub run: RunFlags,
    /// Remove from the pins the Rust tests and other agents that did not run
    #[arg(long)]
    pub drop_missing: bool,
    /// Pin edits without an API key if the old recordings still pass, and keep this reason in the lock
    #[arg(long, value_name = "REASON", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    pub defer: Option<String>,
    /// Run this command's Rust tests instead of case files, as in `bless -- cargo test`
    #[arg(last = true, value_name = "COMMAND")]
    pub command: Vec<String>,
}

#[derive(Args)]
pub(super) struct Show {
    /// A case's id, a trial's folder, or a recording's file [default: the last run]
    #[arg(value_name = "ID or DIR")]
    pub target: Option<String>,
    /// The trial's number [default: the first that did not pass]
    #[arg(long, value_name = "N", value_parser = trial_number)]
    pub trial: Option<usize>,
    /// Show this agent's trial, if the run had several agents
    #[arg(long, value_name = "NAME")]
    pub agent: Option<String>,
    /// Show this model's trial, if the run had several models
    #[arg(long, value_name = "NAME")]
    pub model: Option<String>,
    /// Do not shorten the inputs and results of tool calls
    #[arg(long)]
    pub full: bool,
    /// Print everything that the model was sent, including the system prompt and the tools
    #[arg(long)]
    pub sent: bool,
    /// Also print the model's thinking
    #[arg(long)]
    pub thinking: bool,
    /// Print the trial as an ATIF trajectory, for other tools' viewers
    #[arg(long, conflicts_with_all = ["sent", "thinking", "json"])]
    pub atif: bool,
}

fn trial_number(text: &str) -> Result<usize, &'static str> {
    count(text).map(NonZeroUsize::get)
}

#[derive(Args)]
pub(super) struct Shell {
    /// A case's id, or a trial's folder
    #[arg(value_name = "ID or DIR")]
    pub target: String,
    /// The agent whose sandbox to open [default: the case's]
    #[arg(long, value_name = "NAME")]
    pub agent: Option<String>,
    /// The kind of sandbox [default: auto]
    #[arg(long)]
    pub sandbox: Option<SandboxKind>,
    /// Run this command instead of bash, and exit with its code
    #[arg(last = true, value_name = "COMMAND")]
    pub command: Vec<String>,
}

#[derive(Args)]
pub(super) struct Lint {
    /// Folders to search for skills [default: the project]
    #[arg(value_name = "PATH")]
    pub paths: Vec<PathBuf>,
    /// The agent whose rules apply; can be repeated [default: claude]
    #[arg(long = "agent", value_name = "NAME")]
    pub agents: Vec<String>,
    /// Fail on warnings too
    #[arg(long)]
    pub strict: bool,
}

#[derive(Args)]
pub(super) struct Regrade {
    /// A run's folder, or ids of cases [default: the last run]
    #[arg(value_name = "DIR or ID")]
    pub targets: Vec<String>,
    /// The model that answers `judge` checks
    #[arg(long, value_name = "NAME")]
    pub judge_model: Option<String>,
    /// Stop calling the judge once it has cost this many US dollars
    #[arg(long, value_name = "USD")]
    pub max_cost: Option<Dollars>,
    /// Print the cases, their trials and the expected cost, without calling a model
    #[arg(long)]
    pub dry_run: bool,
}

#[derive(Args)]
pub(super) struct Compare {
    #[command(flatten)]
    pub cases: Cases,
    /// Compare with the same cases without this skill or instruction file
    #[arg(long, value_name = "SKILL", conflicts_with = "base")]
    pub without: Option<String>,
    /// Compare with the skills and instructions at this git revision
    #[arg(long, value_name = "REV")]
    pub base: Option<String>,
    /// Compare live trials with the recordings, to see whether the model has got worse
    #[arg(long, conflicts_with_all = ["without", "base"])]
    pub drift: bool,
    /// Use the newest agent CLI and the working tree; with no other comparison, compare them with the pinned ones
    #[arg(long)]
    pub latest: bool,
    /// The largest difference in pass rate that counts as the same [default: 0.1]
    #[arg(long, value_name = "R")]
    pub margin: Option<Share>,
    #[command(flatten)]
    pub run: RunFlags,
    #[command(flatten)]
    pub resume: Resume,
    /// Write an HTML report
    #[arg(long, value_name = "FILE")]
    pub html: Option<PathBuf>,
    /// Use this command's Rust tests as the cases; each run of a test is one trial
    #[arg(last = true, value_name = "COMMAND")]
    pub command: Vec<String>,
}

#[derive(Args)]
pub(super) struct Mutate {
    /// A skill or an instruction file
    #[arg(value_name = "SKILL")]
    pub name: String,
    #[command(flatten)]
    pub cases: Cases,
    /// Only mutants of this kind; can be repeated
    #[arg(long = "operator", value_name = "NAME")]
    pub operators: Vec<Operator>,
    /// List the mutants with their trials and cost, without running them
    #[arg(long)]
    pub list: bool,
    /// Try each mutant alone in every case, without screening groups first
    #[arg(long)]
    pub exhaustive: bool,
    /// Fail if a mutant survives
    #[arg(long)]
    pub strict: bool,
    #[command(flatten)]
    pub run: RunFlags,
    #[command(flatten)]
    pub resume: Resume,
    /// Try only part I of N of the mutants, for `merge` to join
    #[arg(long, value_name = "I/N")]
    pub shard: Option<Shard>,
    /// Write an HTML report
    #[arg(long, value_name = "FILE")]
    pub html: Option<PathBuf>,
    /// Use this command's Rust tests as the cases; each run of a test is one trial
    #[arg(last = true, value_name = "COMMAND")]
    pub command: Vec<String>,
}

#[derive(Args)]
pub(super) struct Trim {
    /// A skill or an instruction file
    #[arg(value_name = "NAME")]
    pub name: String,
    #[command(flatten)]
    pub cases: Cases,
    /// How far the pass rate over all cases may fall [default: 0.1]
    #[arg(long, value_name = "R")]
    pub margin: Option<Share>,
    #[command(flatten)]
    pub run: RunFlags,
    #[command(flatten)]
    pub resume: Resume,
    /// Write an HTML report
    #[arg(long, value_name = "FILE")]
    pub html: Option<PathBuf>,
    /// Use this command's Rust tests as the cases; each run of a test is one trial
    #[arg(last = true, value_name = "COMMAND")]
    pub command: Vec<String>,
}

#[derive(Args)]
pub(super) struct History {
    /// Ids of cases [default: all]
    #[arg(value_name = "ID")]
    pub ids: Vec<String>,
    /// How many runs of each case to show
    #[arg(long, value_name = "N", default_value = "10", value_parser = count)]
    pub last: NonZeroUsize,
}

#[derive(Args)]
pub(super) struct Report {
    /// Run folders or --json files [default: the last run of each kind]
    #[arg(value_name = "DIR or FILE")]
    pub runs: Vec<PathBuf>,
    /// Where to write the page [default: .skilljig/report.html]
    #[arg(long, value_name = "FILE")]
    pub html: Option<PathBuf>,
}

#[derive(Args)]
pub(super) struct Merge {
    /// Each shard's run folder or --json file
    #[arg(value_name = "DIR or FILE", required = true)]
    pub shards: Vec<PathBuf>,
    #[command(flatten)]
    pub gate: GateFlags,
    #[command(flatten)]
    pub reports: Reports,
}

#[derive(Args)]
pub(super) struct Clean {
    /// Also remove every image that skilljig built, and bubblewrap's cache, for any project
    #[arg(long)]
    pub images: bool,
    /// Do not ask before removing unused recordings, paid runs and trim patches
    #[arg(long, short)]
    pub yes: bool,
}

#[derive(Args)]
pub(super) struct Retire {
    /// The id of a case that had `incident: true`
    pub id: String,
    /// Why the case is no longer needed
    #[arg(long)]
    pub reason: String,
}

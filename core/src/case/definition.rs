//! The keys of a case. Case files and the Rust builder fill the same type.

use std::collections::BTreeMap;
use std::fmt;
use std::num::NonZeroUsize;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{RustTest, Task, TestName};
use crate::check::Check;
use crate::error::Error;
use crate::input::instruction::Instruction;
use crate::input::script::Step;
use crate::input::service::Service;
use crate::input::source::{Mistake, Source, Word};
use crate::input::syntax::{Share, Timeout, WordOr, words};
use crate::input::user::{Permissions, User};
use crate::project::Mode;

/// One task for the agent, and what must be true afterwards.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Case {
    #[serde(rename = "$schema")]
    pub _schema: Option<String>,
    /// The case's name. The default is the file's name without its extension.
    pub id: Option<Word>,
    /// What the case is about.
    pub description: Option<String>,
    /// Who looks after the case.
    pub owner: Option<String>,
    /// Where the case came from, such as a ticket.
    pub source: Option<String>,
    /// Labels for `--tag`.
    #[serde(deserialize_with = "words")]
    #[schemars(with = "WordOr<Vec<Word>>")]
    pub tags: Vec<Word>,
    /// The case must pass, whatever the suite's gate.
    pub critical: bool,
    /// The case guards against something that once happened. Implies `critical`.
    pub incident: bool,
    /// Why the case fails today. It runs, but its failure neither fails the run nor stops `bless`.
    pub known_failure: Option<Word>,

    /// The skills to inject, by name or path. "*" stands for all of the project's.
    #[serde(deserialize_with = "words")]
    #[schemars(with = "WordOr<Vec<Word>>")]
    pub skills: Vec<Word>,
    /// Project files or folders under test: CLAUDE.md, settings, hooks.
    pub instructions: Vec<WordOr<Instruction>>,
    /// Folders of Claude Code plugins to load.
    pub plugins: Vec<Word>,
    /// The starting project: a scaffold's name, or "." for the project's own tracked files.
    pub scaffold: Option<Word>,
    /// With `scaffold: "."`, the commit whose files the agent starts from.
    pub revision: Option<Word>,
    /// A project folder that becomes the agent's HOME.
    pub home: Option<Word>,
    /// The folder of the workspace in which the agent starts.
    pub cwd: Option<Word>,
    /// Variables for the agent, `setup` and `command` checks.
    pub env: BTreeMap<String, Word>,
    /// More files for the workspace, by path.
    pub files: BTreeMap<String, Word>,
    /// Project files that are copied in only after the agent has finished.
    pub grader_files: Vec<WordOr<Instruction>>,
    /// Globs of files that do not count as changes. `git` stands for all that git ignored at the start.
    pub ignore: Option<WordOr<Vec<Word>>>,
    /// Shell commands to run before the agent starts.
    #[serde(deserialize_with = "words")]
    #[schemars(with = "WordOr<Vec<Word>>")]
    pub setup: Vec<Word>,
    /// The only hosts that the sandbox may reach: HOST, HOST:PORT or *.DOMAIN.
    pub network: Vec<Word>,
    /// Containers by name, fresh for each trial. Each is at 127.0.0.1:PORT in the sandbox.
    pub services: Option<BTreeMap<String, Service>>,
    /// Ports of the sandbox, each with the HOST:PORT that it leads to, as the harness sees that.
    pub forward: Option<BTreeMap<String, Word>>,
    /// MCP servers by name: a real one with `command` or `url`, or a stub with `tools`.
    pub mcp: BTreeMap<String, McpServer>,
    /// Stand-ins for programs, first on PATH.
    pub stubs: BTreeMap<String, Stub>,

    /// What the user asks.
    pub prompt: Option<Word>,
    /// A conversation, instead of one prompt.
    pub turns: Vec<WordOr<Turn>>,
    /// Who answers the agent's questions and permission prompts.
    pub user: Option<User>,
    /// Whether the agent's CLI asks before it acts.
    pub permissions: Option<Permissions>,
    /// Text to add to the agent's system prompt. Claude Code only.
    pub append_system_prompt: Option<String>,
    /// Tools to take away from the agent.
    #[serde(deserialize_with = "words")]
    #[schemars(with = "WordOr<Vec<Word>>")]
    pub disallow: Vec<Word>,
    /// The most replies that the model may give to one prompt.
    pub max_turns: Option<NonZeroUsize>,
    /// The agent to run.
    pub agent: Option<Word>,
    /// The only agents for which the case makes sense. Runs for others leave it out, with a note.
    #[serde(deserialize_with = "words")]
    #[schemars(with = "WordOr<Vec<Word>>")]
    pub only_for: Vec<Word>,
    /// The model to ask.
    pub model: Option<String>,
    /// Where the model's replies come from. `script` holds in every mode. Only a flag or a variable
    /// can choose `live` or `record`.
    pub mode: Option<Mode>,
    /// How often to run. The default is 3 live, with more after a failure, and 1 scripted. A replay runs every recorded trial.
    pub trials: Option<NonZeroUsize>,
    /// The share of trials that must pass.
    pub threshold: Option<Share>,
    /// Gives partial credit: a trial passes if its checks, by their `weight`, reach this score.
    pub min_score: Option<Share>,
    /// How long the agent may take, such as `5m`.
    #[schemars(with = "Option<Word>")]
    pub timeout: Option<Timeout>,

    /// What must be true afterwards: all of these.
    pub checks: Vec<Check>,
    /// Lets a trial without a tool call pass.
    pub allow_idle: bool,
    /// Shell commands that do the task right, for `skilljig validate`. No agent sees them.
    pub solution: Option<Word>,
    /// A stand-in for the model: a list of steps, or the path of a file that holds one.
    pub script: Option<WordOr<Vec<Step>>>,

    #[serde(skip)]
    pub origin: Origin,
    #[serde(skip)]
    pub import: Import,
    /// Whether a Rust test goes on to look at the run, so that `checks` are not all there is.
    #[serde(skip)]
    pub has_later_assertions: bool,
    /// Whether a Rust test brings its own environment, so that its `mode` cannot spend the user's key.
    #[serde(skip)]
    pub has_own_environment: bool,
    /// The Rust test that is running it, if its name is known.
    #[serde(skip)]
    pub test: Option<TestName>,
    /// Set where the case only stands for a test in another process, each run of which is a trial.
    #[serde(skip)]
    pub stands_for: Option<Arc<RustTest>>,
    /// Why its checks are meant to fail. They are inverted already.
    #[serde(skip)]
    pub expected_failure: Option<String>,
    /// Whether a test that shows a fault on purpose may pin its skills all the same.
    #[serde(skip)]
    pub pins_counterexample: bool,
}

/// What a case brings along from another tool's format.
#[derive(Clone, Debug, Default)]
pub struct Import {
    /// Whether the case is from another tool's file at all. Its mistakes then stop no other case.
    pub is_foreign: bool,
    /// What cannot be honoured, and keeps the case from running.
    pub unsupported: Vec<String>,
    /// What has no effect here.
    pub notes: Vec<String>,
    /// Files or folders on the host, each with its place in the workspace.
    pub attachments: Vec<(std::path::PathBuf, String)>,
    /// The files and folders that it was read from, besides its own file. They are the answer
    /// key, so a skill or a plugin is injected without them.
    pub other_sources: Vec<std::path::PathBuf>,
    pub trigger: Option<Trigger>,
    /// The other skills that a trigger query offers. All queries of a set share the list.
    pub rivals: Arc<[Word]>,
    /// From an EVAL.md, whose trials can be partial.
    pub is_scenario: bool,
    /// Whether its Setup describes files or a branch that nothing makes.
    pub has_unreal_setup: bool,
    /// Whether the case's `mcp` stands in for the servers of its plugin.
    pub replaces_plugin_servers: bool,
    pub task: Option<Arc<Task>>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Trigger {
    pub skill: String,
    pub expected: bool,
}

/// Where a case was written.
#[derive(Clone)]
pub enum Origin {
    File(Arc<Source>),
    /// In the Rust test of this name.
    Rust(String),
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Turn {
    pub prompt: Word,
    /// Checks on this turn's answer, calls and processes, and on the files after it.
    #[serde(default)]
    pub checks: Vec<Check>,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct McpServer {
    /// The program of a real server, in the sandbox. It speaks on stdio, unless there is a `url`.
    pub command: Option<String>,
    /// The address of a server that speaks streamable HTTP, as the sandbox sees it.
    pub url: Option<Word>,
    /// Sent with each request to `url`.
    pub headers: BTreeMap<String, String>,
    pub args: Vec<String>,
    pub env: BTreeMap<String, String>,
    /// The tools of a stub server.
    pub tools: BTreeMap<String, StubTool>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct StubTool {
    pub description: String,
    /// What every call returns: text, or data that is sent as JSON.
    pub result: Value,
    /// The JSON Schema of the tool's input. The default takes any object.
    pub input_schema: Option<Value>,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Stub {
    pub stdout: String,
    pub exit: u8,
}

impl From<Word> for Turn {
    fn from(prompt: Word) -> Self {
        Self { prompt, checks: Vec::new() }
    }
}

impl Default for Origin {
    fn default() -> Self {
        Self::Rust(String::new())
    }
}

// Without the file's text, which other cases share.
impl fmt::Debug for Origin {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.file().unwrap_or("Rust"))
    }
}

impl Origin {
    pub fn file(&self) -> Option<&str> {
        match self {
            Self::File(source) => Some(&source.name),
            Self::Rust(_) => None,
        }
    }
}

impl Case {
    /// The id, or for a Rust test without one, the test's name.
    pub fn name(&self) -> &str {
        match (&self.id, &self.origin) {
            (Some(id), _) => id,
            (None, Origin::File(source)) => &source.name,
            (None, Origin::Rust(test)) => test,
        }
    }

    /// Whether its name is the same in every run, so that recordings and snapshots can go by it.
    pub fn has_lasting_name(&self) -> bool {
        self.id.is_some() || self.test.is_some()
    }

    /// The skills to inject.
    pub fn given_skills(&self) -> impl Iterator<Item = &Word> {
        self.skills.iter().chain(self.import.rivals.iter())
    }

    /// What stands for this case in a run, if `error` keeps it from being planned.
    pub fn unrunnable(&self, error: &Error) -> Self {
        let mut import = Import { is_foreign: true, ..Import::default() };
        import.unsupported.clone_from(&self.import.unsupported);
        if import.unsupported.is_empty() {
            import.unsupported.push(error.in_one_line());
        }
        Self {
            id: self.id.clone(),
            description: self.description.clone(),
            tags: self.tags.clone(),
            only_for: self.only_for.clone(),
            origin: self.origin.clone(),
            import,
            ..Self::default()
        }
    }

    pub fn is_critical(&self) -> bool {
        self.critical || self.incident
    }

    /// Whether a `threshold`, or the rules of another tool, decide how many trials must pass.
    pub fn has_own_rule_for_trials(&self) -> bool {
        self.threshold.is_some() || self.import.is_foreign
    }

    /// Whether one broken `none` check fails the case. The checks of a case that is meant to fail
    /// stand in a `none` too, which forbids nothing.
    pub fn enforces_prohibitions(&self) -> bool {
        !self.has_own_rule_for_trials() && self.expected_failure.is_none()
    }

    pub fn is_for(&self, agent: &str) -> bool {
        self.only_for.is_empty() || self.only_for.iter().any(|name| **name == *agent)
    }

    pub fn asks_permission(&self) -> bool {
        self.permissions == Some(Permissions::Ask)
    }

    /// Whether somebody is there for the agent to ask.
    pub fn has_user(&self) -> bool {
        self.user.is_some() || self.asks_permission()
    }

    pub fn persona(&self) -> Option<&Word> {
        self.user.as_ref()?.persona.as_ref()
    }

    /// Whether a live trial also asks the judge's model.
    pub fn needs_second_model(&self) -> bool {
        self.persona().is_some() || self.all_checks().iter().any(Check::is_judged)
    }

    pub fn conversation(&self) -> Vec<Turn> {
        self.prompt
            .iter()
            .cloned()
            .map(Turn::from)
            .chain(self.turns.iter().map(WordOr::long))
            .collect()
    }

    /// The case's own checks and those of its turns, without the checks below them.
    pub fn all_checks(&self) -> Vec<Check> {
        let of_turns = self.conversation().into_iter().flat_map(|turn| turn.checks);
        of_turns.chain(self.checks.iter().cloned()).collect()
    }

    /// Puts what `change` gives, if anything, in the place of each of [`Case::all_checks`].
    pub fn map_checks(&mut self, mut change: impl FnMut(&Check) -> Option<Check>) {
        for turn in &mut self.turns {
            let Turn { prompt, checks } = turn.long();
            *turn = WordOr::Long(Turn {
                prompt,
                checks: checks.iter().filter_map(&mut change).collect(),
            });
        }
        self.checks = self.checks.iter().filter_map(change).collect();
    }

    /// The project's files and folders that the case puts into the sandbox, other than skills.
    pub fn project_paths(&self) -> Vec<Word> {
        let placed = self.instructions.iter().chain(&self.grader_files).map(|it| it.long().from);
        placed.chain(self.home.iter().chain(&self.plugins).cloned()).collect()
    }

    pub fn has_own_scaffold(&self) -> bool {
        self.scaffold.as_deref() == Some(".")
    }

    pub fn ignored(&self) -> &[Word] {
        match &self.ignore {
            Some(WordOr::Word(word)) => std::slice::from_ref(word),
            Some(WordOr::Long(words)) => words,
            None => &[],
        }
    }

    pub fn services(&self) -> impl Iterator<Item = (&String, &Service)> {
        self.services.iter().flatten()
    }

    pub fn line(&self) -> Option<usize> {
        let Origin::File(source) = &self.origin else { return None };
        let start = self.id.as_ref().and_then(|id| id.span.as_ref()).map_or(0, |span| span.start);
        Some(source.line_of(start))
    }

    /// The error for a mistake in this case, with its place.
    pub fn locate(&self, mistake: Mistake) -> Error {
        match &self.origin {
            Origin::File(source) => {
                let span = mistake.span.or_else(|| self.id.as_ref()?.span.clone());
                source.point_at(span, mistake.error)
            }
            Origin::Rust(_) => mistake.error,
        }
    }
}

//! A case, and the questions that are asked of one. Case files and the Rust builder fill the same type.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Task;
use super::groups::{About, Dialog, Grading, RustTestRole, Sampling, SandboxSettings, UnderTest};
use super::triggers::OfferedSkills;
use crate::check::Check;
use crate::error::Error;
use crate::input::service::Service;
use crate::input::source::{Mistake, Source, Word};
use crate::input::syntax::WordOr;
use crate::input::user::Permissions;
use crate::project::Project;

/// One task for the agent, and what must be true afterwards.
#[derive(Clone, Debug, Default, JsonSchema)]
#[schemars(deny_unknown_fields, default)]
pub struct Case {
    #[schemars(rename = "$schema")]
    pub _schema: Option<String>,
    /// The case's name. The default is the file's name without its extension.
    pub id: Option<Word>,
    #[schemars(flatten)]
    pub about: About,
    #[schemars(flatten)]
    pub under_test: UnderTest,
    #[schemars(flatten)]
    pub sandbox: SandboxSettings,
    #[schemars(flatten)]
    pub dialog: Dialog,
    #[schemars(flatten)]
    pub sampling: Sampling,
    #[schemars(flatten)]
    pub grading: Grading,
    /// Rules that `skilljig audit` checks in saved conversations. They do not affect this case's trials.
    pub rules: Vec<super::Rule>,
    #[schemars(skip)]
    pub rust: RustTestRole,
    #[schemars(skip)]
    pub origin: Origin,
    #[schemars(skip)]
    pub import: Import,
}

/// What a case brings along from another tool's format.
#[derive(Clone, Debug, Default)]
pub struct Import {
    /// Whether the case is from another tool's file at all. Its mistakes then stop no other case.
    pub is_foreign: bool,
    /// What cannot be honoured, and keeps the case from running.
    pub unsupported: Vec<String>,
    /// What has no effect here, and cannot make a trial pass. These texts are part of the case's
    /// hash, so rewording one cuts the case off from its paid trials, saved runs and history.
    pub notes: Vec<String>,
    /// Files or folders on the host, each with its place in the workspace.
    pub attachments: Vec<(PathBuf, String)>,
    /// The files and folders that it was read from, besides its own file. They are the answer
    /// key, so a skill or a plugin is injected without them.
    pub other_sources: Vec<PathBuf>,
    pub trigger: Option<Trigger>,
    /// The other skills that a trigger query offers. All queries of a set share the list.
    pub rivals: Arc<[Word]>,
    /// Set where a trigger query has its plugin only because the skill lies in one.
    pub skills_without_plugin: Option<OfferedSkills>,
    /// From an EVAL.md, whose trials can be partial.
    pub is_scenario: bool,
    /// What has no effect here, and may hide a wrong pass.
    pub doubts: Vec<crate::run::Doubted>,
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
    /// The program that starts a real server in the sandbox. The server uses stdio, unless `url` is set.
    pub command: Option<String>,
    /// The address of a server that uses streamable HTTP, as seen from inside the sandbox.
    pub url: Option<Word>,
    /// HTTP headers to send with each request to `url`.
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
    /// The JSON Schema of the tool's input. The default accepts any object.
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
    pub fn with_id(id: impl Into<Word>) -> Self {
        Self { id: Some(id.into()), ..Self::default() }
    }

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
        self.id.is_some() || self.rust.test.is_some()
    }

    /// The skills to inject.
    pub fn given_skills(&self) -> impl Iterator<Item = &Word> {
        self.under_test.skills.iter().chain(self.import.rivals.iter())
    }

    /// What stands for this case in a run, if `error` keeps it from being planned.
    pub fn unrunnable(&self, error: &Error) -> Self {
        let mut import = Import { is_foreign: true, ..Import::default() };
        import.unsupported.clone_from(&self.import.unsupported);
        if import.unsupported.is_empty() {
            import.unsupported.push(error.in_one_line());
        }
        let mut case = Self { import, origin: self.origin.clone(), ..Self::default() };
        case.id.clone_from(&self.id);
        case.about.description.clone_from(&self.about.description);
        case.about.tags.clone_from(&self.about.tags);
        case.sampling.only_for.clone_from(&self.sampling.only_for);
        case
    }

    pub fn is_critical(&self) -> bool {
        self.about.critical || self.about.incident
    }

    /// Whether a `threshold`, or the rules of another tool, decide how many trials must pass.
    pub fn has_own_rule_for_trials(&self) -> bool {
        self.sampling.threshold.is_some() || self.import.is_foreign
    }

    /// Whether one broken `none` check fails the case. The checks of a case that is meant to fail
    /// stand in a `none` too, which forbids nothing.
    pub fn enforces_prohibitions(&self) -> bool {
        !self.has_own_rule_for_trials() && self.rust.expected_failure.is_none()
    }

    pub fn is_for(&self, agent: &str) -> bool {
        self.sampling.only_for.is_empty()
            || self.sampling.only_for.iter().any(|name| **name == *agent)
    }

    pub fn asks_permission(&self) -> bool {
        self.dialog.permissions == Some(Permissions::Ask)
    }

    /// Whether somebody is there for the agent to ask.
    pub fn has_user(&self) -> bool {
        self.dialog.user.is_some() || self.asks_permission()
    }

    pub fn persona(&self) -> Option<&Word> {
        self.dialog.user.as_ref()?.persona.as_ref()
    }

    /// Whether a live trial also asks the judge's model.
    pub fn needs_second_model(&self) -> bool {
        self.persona().is_some() || self.all_checks().iter().any(Check::is_judged)
    }

    pub fn conversation(&self) -> Vec<Turn> {
        self.dialog
            .prompt
            .iter()
            .cloned()
            .map(Turn::from)
            .chain(self.dialog.turns.iter().map(WordOr::long))
            .collect()
    }

    /// The case's own checks and those of its turns, without the checks below them.
    pub fn all_checks(&self) -> Vec<Check> {
        let of_turns = self.conversation().into_iter().flat_map(|turn| turn.checks);
        of_turns.chain(self.grading.checks.iter().cloned()).collect()
    }

    /// Puts what `change` gives, if anything, in the place of each of [`Case::all_checks`].
    pub fn map_checks(&mut self, mut change: impl FnMut(&Check) -> Option<Check>) {
        for turn in &mut self.dialog.turns {
            let Turn { prompt, checks } = turn.long();
            *turn = WordOr::Long(Turn {
                prompt,
                checks: checks.iter().filter_map(&mut change).collect(),
            });
        }
        self.grading.checks = self.grading.checks.iter().filter_map(change).collect();
    }

    /// The project's files and folders that the case puts into the sandbox, other than skills.
    pub fn project_paths(&self) -> Vec<Word> {
        let placed = self
            .under_test
            .instructions
            .iter()
            .chain(&self.grading.grader_files)
            .map(|it| it.long().from);
        placed.chain(self.under_test.home.iter().chain(&self.under_test.plugins).cloned()).collect()
    }

    /// The files of its `examples`. They are an answer key.
    pub fn example_files(&self, project: &Project) -> Vec<PathBuf> {
        let written = self.grading.examples.files();
        written.map(|path| project.script_path(path, self.origin.file())).collect()
    }

    /// The files that hold its `script` and its `lead_in`.
    pub fn script_files(&self, project: &Project) -> Vec<PathBuf> {
        let mut paths = Vec::new();
        for script in [&self.sampling.script, &self.dialog.lead_in] {
            if let Some(WordOr::Word(path)) = script {
                paths.push(project.script_path(path, self.origin.file()));
            }
        }
        paths
    }

    pub fn has_own_scaffold(&self) -> bool {
        self.sandbox.scaffold.as_deref() == Some(".")
    }

    pub fn ignored(&self) -> &[Word] {
        match &self.grading.ignore {
            Some(WordOr::Word(word)) => std::slice::from_ref(word),
            Some(WordOr::Long(words)) => words,
            None => &[],
        }
    }

    pub fn services(&self) -> impl Iterator<Item = (&String, &Service)> {
        self.sandbox.services.iter().flatten()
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

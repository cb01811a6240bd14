//! The entries of a run's logs.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use strum::{EnumString, IntoStaticStr, VariantNames};

use super::event::only_call;
use super::is_called;
use crate::util::stored::is_default;
use crate::util::text::{base_name, excerpt, pattern, shell_quote, strings_in};

/// The names for tools that mean the same for every agent.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    EnumString,
    IntoStaticStr,
    VariantNames,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Tool {
    Shell,
    Read,
    Write,
    Edit,
    Search,
    Web,
    Skill,
    Subagent,
}

impl Tool {
    pub fn named(name: &str) -> Option<Self> {
        name.parse().ok()
    }

    pub fn name(self) -> &'static str {
        self.into()
    }
}

/// A call that the model asked for, whether or not it was carried out.
///
/// ```
/// # use skilljig_core as skilljig;
/// # let run = skilljig::Run::open("../tests/sample-run")?;
/// let by_subagents = run.tools().iter().filter(|call| call.by_subagent).count();
/// # Ok::<(), skilljig::Error>(())
/// ```
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ToolCall {
    /// Its place in the log, from 1.
    pub number: usize,
    /// The prompt of the conversation that it followed, from 1.
    pub turn: usize,
    /// The agent's own name for the tool.
    pub name: String,
    /// The input as the model wrote it, before the CLI or a hook changed it.
    pub input: Value,
    /// What the model was told in return.
    pub output: String,
    /// How it ended.
    pub status: CallStatus,
    /// The exit code of a shell command, where the agent reports one.
    pub exit: Option<i32>,
    /// Whether a subagent, at any depth, made the call.
    pub by_subagent: bool,
    /// Whether the case's lead-in made the call, and not the model.
    #[serde(default, skip_serializing_if = "is_default")]
    pub by_lead_in: bool,
    #[doc(hidden)]
    pub id: String,
    #[doc(hidden)]
    pub tool: Option<Tool>,
    /// A read or a search that was a shell command, and counts as one too.
    pub(crate) via_shell: bool,
    /// Other tools whose work this shell command does, such as `search` for a `grep -r`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) also: Vec<String>,
    /// Those whose work it may do, where its text could not be parsed.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) may_also: Vec<String>,
    #[doc(hidden)]
    pub mcp: Option<McpTool>,
    /// Recordings hold the `status` that earlier releases gave, so what is known beyond it is here.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) clarity: Clarity,
    /// It failed because a rule took the whole tool away.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) is_switched_off: bool,
}

/// How far a call's `status` and `output` can be taken at their word.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Clarity {
    #[default]
    Clear,
    /// The result does not say how it ended: it runs in the background, or code dropped that part.
    NoStatus,
    /// Its shell failed, and the CLI did not say so, as Claude Code does for `grep` and `diff`.
    FailedInSilence,
    /// Code made the call, and printed its result among others or not at all.
    NoResult,
}

impl ToolCall {
    /// Whether this is a call of `name`: a neutral name such as `shell`, or the agent's own.
    ///
    /// ```
    /// # use skilljig_core as skilljig;
    /// # let run = skilljig::Run::open("../tests/sample-run")?;
    /// assert!(run.tools().iter().any(|call| call.is("shell")));
    /// # Ok::<(), skilljig::Error>(())
    /// ```
    pub fn is(&self, name: &str) -> bool {
        self.name == name
            || self.label() == name
            || self.via_shell && name == Tool::Shell.name()
            || self.also.iter().any(|other| other == name)
    }

    /// `None` where the log does not tell.
    pub(crate) fn succeeded(&self) -> Option<bool> {
        match (self.status, self.clarity) {
            (CallStatus::Unfinished, _) | (_, Clarity::NoResult) => None,
            (CallStatus::Failed | CallStatus::Refused, _) | (_, Clarity::FailedInSilence) => {
                Some(false)
            }
            (_, Clarity::NoStatus) => None,
            _ => Some(self.mcp_result().is_none_or(|result| result["isError"] != true)),
        }
    }

    /// By its name, since Codex also reads a skill through its shell.
    pub(crate) fn may_start_a_shell(&self) -> bool {
        let is_shell = self.is(Tool::Shell.name()) || self.name == "exec_command";
        is_shell && self.status != CallStatus::Refused
    }

    /// Whether it is a call of a file tool that wrote something.
    pub(crate) fn has_written(&self) -> bool {
        matches!(self.tool, Some(Tool::Write | Tool::Edit)) && self.status == CallStatus::Succeeded
    }

    /// What this very call gave, as the model got it and without the CLI's wrapping. `None` where
    /// the log does not tell.
    pub(crate) fn own_outputs(&self) -> Option<Vec<String>> {
        if self.clarity == Clarity::NoResult {
            return None;
        }
        let text = match self.mcp_result() {
            Some(result) => {
                let parts = result["content"].as_array().into_iter().flatten();
                Vec::from_iter(parts.filter_map(|part| part["text"].as_str())).join("\n")
            }
            None if self.output == "(Bash completed with no output)" => String::new(),
            None => self.output.clone(),
        };
        let mut texts = Vec::new();
        if self.mcp.is_some()
            && let Ok(data) = serde_json::from_str::<Value>(&text)
        {
            texts.extend(strings_in(&data).into_iter().map(str::to_owned));
        }
        if self.tool == Some(Tool::Read) && !self.via_shell {
            texts.push(pattern!(r"(?m)^ *\d+(\t|→|\. )").replace_all(&text, "").into_owned());
        }
        texts.push(text);
        Some(texts)
    }

    /// Whether the CLI gave the model only a part of the result.
    pub(crate) fn has_cut_output(&self) -> bool {
        pattern!(
            r"\A(<persisted-output>|Output too large)|\d+ (tokens|chars|characters|lines) truncated"
        )
        .is_match(&self.output)
    }

    /// The whole result of an MCP call, where the CLI passes that on as JSON, as Codex does.
    pub(crate) fn mcp_result(&self) -> Option<Value> {
        let result: Value = serde_json::from_str(&self.output).ok()?;
        let has_parts = result["content"].as_array()?.iter().all(|part| part["type"].is_string());
        (self.name.starts_with("mcp_") && has_parts).then_some(result)
    }

    /// The neutral name if there is one, else the agent's own.
    #[doc(hidden)]
    pub fn label(&self) -> &str {
        self.tool.map_or(&self.name, |tool| tool.name())
    }

    /// What it was called on: its command, its file or its skill, or else all the text of its input.
    #[doc(hidden)]
    pub fn target(&self) -> String {
        const KEYS: [&str; 6] = ["command", "cmd", "file_path", "filePath", "path", "skill"];
        let input = KEYS.iter().find_map(|key| self.input.get(key)).unwrap_or(&self.input);
        strings_in(input).join(" ")
    }

    /// For a call of a tool that writes: each file as the model named it, with its new text or patch.
    #[doc(hidden)]
    pub fn texts_written(&self) -> Vec<(String, String)> {
        let whole = strings_in(&self.input).join("\n");
        if self.is_patch() {
            let head = pattern!(r"(?m)^\*\*\* (?:Add|Update|Delete) File: (.+)\n");
            let paths = head.captures_iter(&whole).map(|found| found[1].trim().to_owned());
            let parts = head.split(&whole).skip(1).map(|part| part.replace("*** End Patch", ""));
            return paths.zip(parts).collect();
        }
        vec![(self.target().trim().to_owned(), self.new_text().unwrap_or(&whole).to_owned())]
    }

    /// A file that only mentions the marker of a patch has its text under a key of its own.
    pub(crate) fn is_patch(&self) -> bool {
        let has_marker = strings_in(&self.input).iter().any(|it| it.contains("*** Begin Patch"));
        has_marker && self.new_text().is_none()
    }

    fn new_text(&self) -> Option<&str> {
        let keys = ["content", "new_string", "newString", "new_source", "file_text", "new_str"];
        keys.iter().find_map(|key| self.input[key].as_str())
    }
}

impl fmt::Display for ToolCall {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let input = excerpt(&strings_in(&self.input).join(" "));
        let by = match (self.by_lead_in, self.by_subagent) {
            (true, _) => ", by the lead-in",
            (false, true) => ", by a subagent",
            (false, false) => "",
        };
        write!(f, "tool call {} ({}{by}) {input}", self.number, self.label())?;
        match self.status {
            CallStatus::Succeeded => Ok(()),
            _ => write!(f, "  [{}]", self.status.describe(self.exit)),
        }
    }
}

/// How a tool call ended.
///
/// ```
/// # use skilljig_core as skilljig;
/// # let run = skilljig::Run::open("../tests/sample-run")?;
/// assert!(run.tools().iter().all(|call| call.status != skilljig::CallStatus::Refused));
/// # Ok::<(), skilljig::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
#[strum(serialize_all = "lowercase")]
pub enum CallStatus {
    /// The tool ran and reported no error.
    Succeeded,
    /// The tool reported an error, or does not exist.
    Failed,
    /// A hook, a permission rule or the CLI did not let it run.
    Refused,
    /// The run ended before the model was told a result.
    #[default]
    Unfinished,
}

impl CallStatus {
    #[doc(hidden)]
    pub fn describe(self, exit: Option<i32>) -> String {
        match (self, exit) {
            (Self::Succeeded, _) => "succeeded".to_owned(),
            (Self::Failed, Some(code)) => format!("exit {code}"),
            (Self::Failed, None) => "failed".to_owned(),
            (Self::Refused, _) => "refused".to_owned(),
            (Self::Unfinished, _) => "unfinished".to_owned(),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct McpTool {
    pub server: String,
    pub tool: String,
}

impl McpTool {
    /// The tools of those `servers` whose tools are known.
    pub fn all_of(servers: &[(String, Option<Vec<String>>)]) -> Vec<Self> {
        let mut all = Vec::new();
        for (server, tools) in servers {
            all.extend(
                tools
                    .iter()
                    .flatten()
                    .map(|tool| Self { server: server.clone(), tool: tool.clone() }),
            );
        }
        all
    }
}

/// A hook stopped something.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct HookBlock {
    pub turn: usize,
    /// The id of the tool call, when a call was stopped.
    pub call: Option<String>,
    pub message: String,
}

/// A program that a tool call, a skill or a hook started, as the kernel saw it.
///
/// ```
/// # use skilljig_core as skilljig;
/// # let run = skilljig::Run::open("../tests/sample-run")?;
/// assert!(run.processes()?.iter().any(|process| process.exit == Some(0)));
/// # Ok::<(), skilljig::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Process {
    /// The prompt of the conversation that it followed, from 1.
    pub turn: usize,
    /// The file that was executed.
    pub program: String,
    /// The arguments, without the program's name.
    pub args: Vec<String>,
    /// The script or module that it ran, if the program is an interpreter.
    pub script: Option<String>,
    /// `None` when it was killed.
    pub exit: Option<i32>,
    /// The file behind `python -m MODULE`, if it lies below the working folder.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) module_file: Option<String>,
    /// Its place in the log, from 1.
    #[serde(default)]
    #[doc(hidden)]
    pub number: usize,
    /// The number of the process that started it, or that it took the place of.
    #[serde(default, skip_serializing_if = "is_default")]
    #[doc(hidden)]
    pub parent: Option<usize>,
    /// The fewest and the most tool calls that had begun when it started, if that is known.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) calls_before: Option<[usize; 2]>,
    /// How many others started while it ran.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) outlasted: usize,
    /// How many writes of its turn the kernel had seen at its start, and at its end.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) writes_before: [usize; 2],
}

impl Process {
    /// Whether the program or its script is `name`, or has a path that ends in `/name`. The usual
    /// spellings count too, such as `pip3` for `pip`.
    ///
    /// ```
    /// # use skilljig_core as skilljig;
    /// # let run = skilljig::Run::open("../tests/sample-run")?;
    /// assert!(run.processes()?.iter().any(|process| process.is("audit.sh")));
    /// # Ok::<(), skilljig::Error>(())
    /// ```
    pub fn is(&self, name: &str) -> bool {
        self.names().any(|path| is_called(path, name))
    }

    /// The number of the last tool call that had begun when it started. `None` before the first
    /// call, and where it could be any of several calls in one reply.
    ///
    /// ```
    /// # use skilljig_core as skilljig;
    /// # let run = skilljig::Run::open("../tests/sample-run")?;
    /// let of_third_call = run.processes()?.iter().filter(|it| it.call() == Some(3)).count();
    /// # Ok::<(), skilljig::Error>(())
    /// ```
    pub fn call(&self) -> Option<usize> {
        only_call(self.calls_before?)
    }

    pub(crate) fn command_line(&self) -> String {
        let args: Vec<String> = self.args.iter().map(|arg| shell_quote(arg)).collect();
        excerpt(&format!("{} {}", base_name(&self.program), args.join(" ")))
    }

    pub(crate) fn ending(&self) -> String {
        self.exit.map_or("killed".to_owned(), |code| format!("exit {code}"))
    }

    /// The program, and what it runs if it is an interpreter.
    #[doc(hidden)]
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.script.iter().chain(&self.module_file).chain([&self.program]).map(String::as_str)
    }

    /// This process, its parent and so on, among `all`.
    pub(crate) fn lineage<'a>(&'a self, all: &'a [Self]) -> impl Iterator<Item = &'a Self> {
        std::iter::successors(Some(self), |child| {
            Self::numbered(child.parent?, all).filter(|parent| parent.number < child.number)
        })
    }

    pub(crate) fn numbered(number: usize, all: &[Self]) -> Option<&Self> {
        all.binary_search_by_key(&number, |process| process.number).ok().map(|place| &all[place])
    }

    /// The arguments that `name` got: for a script, those after it.
    pub(crate) fn args_for(&self, name: &str) -> &[String] {
        let script = if is_called(&self.program, name) { None } else { self.script.as_deref() };
        let place = script.and_then(|script| {
            self.args.iter().position(|arg| base_name(arg) == base_name(script))
        });
        &self.args[place.map_or(0, |place| place + 1)..]
    }
}

impl fmt::Display for Process {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}  [{}]", self.command_line(), self.ending())
    }
}

/// A skill as it was listed to the model.
///
/// ```
/// # use skilljig_core as skilljig;
/// # let run = skilljig::Run::open("../tests/sample-run")?;
/// assert!(run.skills_offered().iter().all(|skill| !skill.description.is_empty()));
/// # Ok::<(), skilljig::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct OfferedSkill {
    /// With its plugin's prefix, if it has one.
    pub name: String,
    /// Empty when the agent left it out.
    pub description: String,
}

/// A skill whose text reached the model.
///
/// ```
/// # use skilljig_core as skilljig;
/// # let run = skilljig::Run::open("../tests/sample-run")?;
/// assert_eq!(run.skills_loaded()[0].call, Some(1));
/// # Ok::<(), skilljig::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SkillLoad {
    /// With its plugin's prefix, if it has one.
    pub name: String,
    /// The number of the tool call that loaded it. `None` for a slash command, a mention or a
    /// subagent's preload.
    pub call: Option<usize>,
}

/// A skill that the model chose, and whose text the CLI then failed to load.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AbortedLoad {
    pub name: String,
    pub call: usize,
    pub cause: String,
}

impl fmt::Display for AbortedLoad {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { name, call, cause } = self;
        write!(
            f,
            "tool call {call} chose the skill {name}, but loading the skill was aborted: {cause}"
        )
    }
}

/// The lines that a commit added to one file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CommittedText {
    pub commit: String,
    pub path: String,
    pub text: String,
}

/// A connection that the sandbox asked for under a case's `network`.
///
/// ```
/// # use skilljig_core as skilljig;
/// # let run = skilljig::Run::open("../tests/sample-run")?;
/// assert!(run.network().iter().all(|attempt| attempt.allowed));
/// # Ok::<(), skilljig::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct NetworkAttempt {
    /// The host's name or address.
    pub host: String,
    /// The TCP port.
    pub port: u16,
    /// Whether the case allows this host.
    pub allowed: bool,
}

impl NetworkAttempt {
    #[doc(hidden)]
    pub fn new(host: &str, port: u16, allowed: bool) -> Self {
        Self { host: host.to_owned(), port, allowed }
    }
}

/// One step of the conversation. The vendor's system prompt is not part of it.
///
/// ```
/// # use skilljig_core as skilljig;
/// # let run = skilljig::Run::open("../tests/sample-run")?;
/// assert!(matches!(run.transcript()[0], skilljig::Entry::Prompt(_)));
/// # Ok::<(), skilljig::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Entry {
    /// What the user wrote.
    Prompt(String),
    /// What the model wrote.
    Text(String),
    /// What a subagent's model wrote.
    SubagentText(String),
    /// The tool call with this number.
    Call(usize),
    /// What the user answered, by a rule of the case.
    Reply(String),
    /// What the user answered, where a model played the user.
    PersonaReply(String),
}

impl Entry {
    /// Who said it, as reports name them, and the words. `None` for a tool call.
    #[doc(hidden)]
    pub fn speech(&self) -> Option<(&'static str, &str)> {
        match self {
            Self::Prompt(words) => Some(("user", words)),
            Self::Reply(words) => Some(("user, by a rule", words)),
            Self::PersonaReply(words) => Some(("user, played by a model", words)),
            Self::Text(words) => Some(("agent", words)),
            Self::SubagentText(words) => Some(("subagent", words)),
            Self::Call(_) => None,
        }
    }
}

/// How a check's command ended in the sandbox.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct CommandOutput {
    /// `None` when it ran out of time.
    pub exit: Option<i32>,
    pub stdout: String,
    pub stderr: String,
    /// Whether it runs a file that the agent wrote, or was to write.
    #[serde(default, skip_serializing_if = "is_default")]
    pub runs_agents_file: bool,
    /// The agent's changes that were undone before it ran.
    #[serde(default, skip_serializing_if = "is_default")]
    pub undone: Vec<String>,
    /// How it ended when it was run again, without the agent's changes to tests.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub second_run: Option<Box<CommandOutput>>,
    /// The partial credit that it gave.
    #[serde(default, skip_serializing_if = "is_default")]
    pub score: Option<f64>,
    /// Why that says nothing about the agent's work.
    #[serde(default, skip_serializing_if = "is_default")]
    pub fault: Option<String>,
    /// Why its result may not be worth trusting.
    #[serde(default, skip_serializing_if = "is_default")]
    pub doubts: Vec<super::Doubted>,
    /// Whether it printed more than is kept.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_cut: bool,
    /// The programs that its shell started itself, if it was traced.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub started: Option<Vec<Process>>,
}

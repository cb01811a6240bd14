//! What skilljig needs to know about an agent.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};

use super::{Configuration, Loaded, ReportedHook};
use crate::error::{Error, Result};
use crate::input::bundle::Bundle;
use crate::input::script::Action;
use crate::input::skill::Skill;
use crate::project::HostEnv;
use crate::protocol::{Block, Call, Client, Protocol, Request, ToolResult, Variables};
use crate::run::{CallStatus, Ending, Gap, HookBlock, McpTool, OfferedSkill, Tool, ToolCall};
use crate::sandbox::{Execution, Install, Output, Role};

/// What every agent holds in place of a key.
pub(super) const DUMMY_KEY: &str = "skilljig-dummy-key";

/// How long a CLI is to wait for a reply, which the gateway holds back until it is whole.
pub(super) const PATIENCE_MS: u32 = 30 * 60 * 1000;

pub trait Agent: Send + Sync {
    fn profile(&self) -> &Profile;

    /// How to run one prompt, which arrives on standard input. `Err` for what it cannot do.
    fn launch(&self, launch: &Launch) -> Result<Invocation>;

    /// The variables that fit its requests to the endpoint of a user with the environment `host`.
    /// A script has no such user. A recording keeps them, so they must hold no secret.
    fn variables(&self, _host: Option<&HostEnv>, _model: &str) -> Result<Variables> {
        Ok(Variables::new())
    }

    /// Whether `request` only tests at the CLI's start that the account has a model.
    fn is_probe(&self, _request: &Request) -> bool {
        false
    }

    /// What the CLI's own output says of how the prompt ended.
    fn report(&self, output: &Output) -> CliReport;

    /// Whether, by its output so far, the CLI has answered and only waits for background shells.
    fn only_waits_for_shells(&self, _stdout: &[u8]) -> bool {
        false
    }

    /// Which of the CLI's conversations `request` belongs to.
    fn lane(&self, request: &Request) -> Lane;

    /// A script's action as calls of this agent's tools.
    fn calls(&self, action: &Action, context: &ScriptContext) -> Result<Vec<Call>>;

    /// A call of its question tool, if it has one.
    fn question(&self, _text: &str) -> Option<Call> {
        None
    }

    /// The further tools that it has when a user is there.
    fn tools_with_user(&self) -> &'static [&'static str] {
        &[]
    }

    /// The skills that a text, sent to the model, lists.
    fn skills_listed(&self, text: &str) -> Vec<OfferedSkill>;

    /// The same for the definition of a tool.
    fn skills_in_tool(&self, _definition: &Value) -> Vec<OfferedSkill> {
        Vec::new()
    }

    /// Whether it should list `skill` to the model at the start.
    fn lists(&self, skill: &Skill) -> bool {
        !skill.frontmatter.is_unlisted()
    }

    /// The skill whose body the CLI marks in a text that it sent to the model.
    fn skill_marked(&self, text: &str) -> Option<String>;

    /// Whether `text`, sent to the model, is marked as what is left of a hook's output. Only for a
    /// CLI that does not report that output.
    fn is_cut_hook_text(&self, _text: &str) -> bool {
        false
    }

    /// What a process that the CLI or its children started is for.
    fn role(&self, started: &Execution) -> Role;

    /// Whether the tool log and the lists of skills can be trusted to be whole.
    fn logs_calls(&self) -> bool {
        true
    }

    /// The agent's own name for a tool of an MCP server.
    fn mcp_name(&self, mcp: &McpTool) -> String {
        format!("mcp__{}__{}", mcp.server, mcp.tool)
    }

    /// Whether its requests name every MCP tool. If not, it must fail when a server does.
    fn lists_mcp_tools(&self) -> bool {
        true
    }

    /// The names of the tools that it is known not to give to `model`.
    fn lacking_tools(&self, _model: &str) -> Vec<String> {
        Vec::new()
    }

    /// The same, from the definitions of the tools that a model was `offered` in a run.
    fn tools_not_offered(&self, _offered: &BTreeMap<String, Value>) -> Vec<String> {
        Vec::new()
    }

    /// What [`Agent::log`] cannot tell of one block of a reply.
    fn gaps(&self, _block: &Block) -> Vec<Gap> {
        Vec::new()
    }

    /// The entries of the tool log for one block of a reply.
    fn log(&self, block: &Block, result: Option<&ToolResult>) -> Vec<ToolCall> {
        let Block::Call(call) = block else { return Vec::new() };
        vec![self.profile().logged(call, result)]
    }
}

/// The facts about an agent that need no code.
#[derive(Default)]
pub struct Profile {
    pub name: String,
    /// The name of the built-in agent that it is or extends. Empty for any other.
    pub cli: &'static str,
    /// The user's own arguments and variables for the CLI.
    pub args: Vec<String>,
    pub env: BTreeMap<String, String>,
    /// The default model of earlier releases, with which users may have recordings.
    pub former_model: Option<&'static str>,
    pub default_model: Option<&'static str>,
    pub install: Install,
    /// `None` if the gateway cannot see its requests.
    pub protocol: Option<&'static dyn Protocol>,
    /// One that it speaks to the same endpoint if its variables say so.
    pub other_protocol: Option<&'static dyn Protocol>,
    /// The folder of the workspace in which it looks for skills.
    pub skills_folder: String,
    /// Its name for CLAUDE.md.
    pub instructions_file: String,
    /// Further instruction files that it reads, by their path in the workspace.
    pub other_instructions: &'static [&'static str],
    /// Its own tool names, each with its neutral one.
    pub tools: &'static [(&'static str, Option<Tool>)],
    pub builtin_skills: &'static [&'static str],
}

impl Profile {
    pub fn client(&self) -> Client {
        if self.cli == super::claude::REGISTRATION.name {
            Client::ClaudeCode
        } else {
            Client::OtherAgent
        }
    }

    /// `command`, which is split at spaces, then the user's arguments. skilljig's own follow those,
    /// and so win over them.
    pub(super) fn invocation(&self, command: &str, env: &[(&str, &str)]) -> Invocation {
        let mut invocation = Invocation { env: self.env.clone(), ..Invocation::default() };
        invocation
            .env
            .extend(env.iter().map(|(name, value)| (name.to_string(), value.to_string())));
        invocation.argv.extend(command.split_whitespace().map(str::to_owned));
        invocation.argv.extend(self.args.iter().cloned());
        invocation
    }

    /// The log entry for a call, as far as its result's error flag tells.
    pub(super) fn logged(&self, call: &Call, result: Option<&ToolResult>) -> ToolCall {
        ToolCall {
            id: call.id.clone(),
            name: call.name.clone(),
            input: call.input.clone(),
            tool: self.tools.iter().find(|(own, _)| *own == call.name).and_then(|(_, tool)| *tool),
            output: result.map(|result| result.text.clone()).unwrap_or_default(),
            status: match result {
                Some(result) if result.is_error => CallStatus::Failed,
                Some(_) => CallStatus::Succeeded,
                None => CallStatus::Unfinished,
            },
            ..ToolCall::default()
        }
    }

    /// The agent's own names for `names`, which may be neutral.
    pub(super) fn own_names<'a>(&self, names: &'a [String]) -> Vec<&'a str> {
        let own = |name: &'a String| match Tool::named(name) {
            Some(tool) => self
                .tools
                .iter()
                .filter(|(_, its)| *its == Some(tool))
                .map(|(own, _)| *own)
                .collect(),
            None => vec![name.as_str()],
        };
        names.iter().flat_map(own).collect()
    }

    pub(super) fn refuse_claude_features(&self, launch: &Launch) -> Result<()> {
        if !launch.plugins.is_empty() || launch.system_prompt.is_some() {
            return Err(self.cannot("use `plugins` or `append_system_prompt`"));
        }
        match launch.user_presence {
            UserPresence::Prompts { asks_always: true, .. } => {
                Err(self.cannot("use `permissions: ask`"))
            }
            UserPresence::Prompts { may_permit: true, .. } => {
                Err(self.cannot("use `user.permit`, because it shows no permission prompts"))
            }
            _ => Ok(()),
        }
    }

    /// For a feature that this agent does not have, and another may.
    pub fn cannot(&self, what: &str) -> Error {
        self.refusal(what).remedy("give this case another `agent`")
    }

    /// The same error without a remedy, for a conflict that the user can solve in another way.
    pub fn refusal(&self, what: &str) -> Error {
        Error::input(format!("the agent {} cannot {what}", self.name))
    }

    pub(super) fn conflict_with_args(&self, what: &str, flag: &str) -> Error {
        self.refusal(what).remedy(format!(
            "remove {flag} from `args` in [agents.{}] in skilljig.toml, or remove the key from \
             this case",
            self.name
        ))
    }
}

pub struct Launch<'a> {
    pub model: &'a str,
    /// Its absolute path in the sandbox.
    pub workspace: &'a str,
    /// What the previous prompt's report gave, for a later prompt of the conversation.
    pub session: Option<&'a str>,
    /// Its number among the conversations in this sandbox, from 1.
    pub conversation: usize,
    /// Whether a subscription's login pays, in place of a key.
    pub by_subscription: bool,
    /// From [`Agent::variables`]. The CLI gets each that nothing else sets.
    pub variables: &'a Variables,
    pub disallow: &'a [String],
    pub mcp: &'a BTreeMap<String, McpCommand>,
    /// Folders in the sandbox.
    pub plugins: &'a [String],
    pub system_prompt: Option<&'a str>,
    /// The folder in which it starts.
    pub cwd: &'a str,
    /// What the case puts into its HOME.
    pub home: &'a Bundle,
    pub user_presence: UserPresence,
    pub configuration: Configuration<'a>,
}

/// Whether somebody answers the CLI while it works.
#[derive(Clone, Copy, PartialEq)]
pub enum UserPresence {
    Nobody,
    /// The gateway takes its questions and permission prompts.
    Prompts {
        /// As opposed to skipping permissions.
        asks_always: bool,
        may_permit: bool,
    },
}

#[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
#[serde(default)]
pub struct McpCommand {
    pub command: String,
    pub args: Vec<String>,
    pub env: BTreeMap<String, String>,
    /// For a server of the case that speaks HTTP. The agent then starts nothing.
    #[serde(skip)]
    pub http: Option<McpAddress>,
}

#[derive(Clone, Debug, serde::Serialize)]
pub struct McpAddress {
    pub url: String,
    pub headers: BTreeMap<String, String>,
}

impl Launch<'_> {
    /// The settings of each MCP server. The CLIs agree on those of one that speaks on stdio.
    pub(super) fn mcp_settings(
        &self,
        for_http: impl Fn(&McpAddress) -> Value,
    ) -> Map<String, Value> {
        let settings = self.mcp.iter().map(|(name, server)| {
            (name.clone(), server.http.as_ref().map_or_else(|| json!(server), &for_http))
        });
        settings.collect()
    }
}

#[derive(Default)]
pub struct Invocation {
    pub argv: Vec<String>,
    pub env: BTreeMap<String, String>,
    /// Configuration for the agent's HOME.
    pub home: Bundle,
    /// Files of that HOME which keep what the case has in them, and gain settings of ours.
    pub amended_home: Bundle,
}

impl Invocation {
    pub(super) fn option(&mut self, name: &str, value: &str) {
        self.argv.extend([name.to_owned(), value.to_owned()]);
    }
}

#[derive(Debug, Default)]
pub struct CliReport {
    pub ending: Ending,
    /// Empty to take the last text of the model, as the gateway saw it.
    pub answer: String,
    pub session: Option<String>,
    /// `None` for an agent that does not report on its hooks.
    pub hook_blocks: Option<Vec<HookBlock>>,
    pub hooks: Vec<ReportedHook>,
    /// Whether it says that a call went unchecked, because some hook gave no verdict on it.
    pub has_unchecked_call: bool,
    pub loaded: Loaded,
    /// What hooks added to the model's context.
    pub hook_context: Vec<String>,
    /// The ids of calls that the CLI did not let run.
    pub refused: Vec<String>,
    /// The ids of calls that failed, where the protocol has no flag for that.
    pub failed: Vec<String>,
    /// Those of the `refused` for which it would have asked the user, had one been there.
    pub unasked: Vec<String>,
    /// The ids of calls on which a hook answered a permission prompt before the user could.
    pub settled_by_hooks: Vec<String>,
    /// Whether it stopped because it was told to, at a prompt.
    pub was_interrupted: bool,
    /// Exit codes by call id, where only the CLI's output has them.
    pub exits: BTreeMap<String, i32>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Lane {
    Main,
    /// `id` is random, and `task` is the same in every run.
    Subagent {
        id: String,
        task: String,
    },
    Compaction,
    /// A title, a web page's summary, or a request from something other than the CLI.
    Auxiliary,
    /// A class of request that this version does not know. The CLI may carry out its calls.
    Unknown(String),
}

/// Where a script's action takes place.
pub struct ScriptContext<'a> {
    pub workspace: &'a str,
    pub cwd: &'a str,
    pub request: &'a Request,
}

impl ScriptContext<'_> {
    pub(super) fn absolute(&self, path: &str) -> String {
        crate::util::text::resolve_path(self.cwd, path)
    }
}

/// The JSON objects that a CLI printed, one a line.
pub(super) fn events(output: &Output) -> Vec<Value> {
    output
        .stdout
        .split(|byte| *byte == b'\n')
        .filter_map(|line| serde_json::from_slice(line).ok())
        .collect()
}

pub(super) fn crashed(output: &Output) -> Ending {
    Ending::broken(format!("the agent's CLI {}", output.describe()))
}

/// The skills in an `<available_skills>` list, the form that the Agent Skills specification suggests.
///
/// It is no XML: a CLI need not escape a description, and recordings hold a hash of it as it was sent.
pub(super) fn skills_in_xml(text: &str) -> Vec<OfferedSkill> {
    let list = text.split_once("<available_skills>").map_or("", |(_, list)| list);
    let skills = crate::util::text::pattern!(
        r"(?s)<skill>\s*<name>(.*?)</name>\s*<description>(.*?)</description>"
    )
    .captures_iter(list);
    skills
        .map(|skill| OfferedSkill { name: skill[1].to_owned(), description: skill[2].to_owned() })
        .collect()
}

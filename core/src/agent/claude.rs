//! Claude Code.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::{Value, json};

use super::interface::{DUMMY_KEY, PATIENCE_MS, crashed, events};
use super::registry::{Package, Registration, Wheel};
use super::shell_work::note_other_work;
use super::{
    Agent, CliReport, Invocation, Lane, Launch, Loaded, Profile, ScriptContext, UserPresence,
    claude_hooks, prompts,
};
use crate::error::Result;
use crate::input::script::Action;
use crate::project::HostEnv;
use crate::protocol::{
    BEDROCK, Block, CLOUD_VARIABLES, Call, FOUNDRY, MANTLE, Messages, Request, ToolResult,
    Variables, claude_variables, items, string,
};
use crate::run::{CallStatus, Clarity, Ending, McpTool, OfferedSkill, Tool, ToolCall};
use crate::sandbox::{Execution, Output, Port, Role};
use crate::util::shell::{Command, ToolWork};
use crate::util::text::{base_name, decode, excerpt, pattern};

pub(super) const REGISTRATION: Registration = Registration {
    name: "claude",
    package: Package {
        wheel: Some(Wheel {
            name: "claude-agent-sdk",
            version: "0.2.205",
            oldest: Some("0.2.120"),
            sha256: &[
                ("aarch64", "c6e9fb6d6eac3a9b5486aac2e7f34ee13807b5022f869f77199752b62e2f1ade"),
                ("x86_64", "54c62ab2fca0ba1ecb5c6b90949e2bd67a0de24390534252a5170a984974ffa8"),
            ],
            folder: "claude_agent_sdk/_bundled",
            executable: "claude",
            first_start: None,
            is_last: false,
        }),
        npm: "@anthropic-ai/claude-code",
        npm_version: "2.1.358",
    },
    own_flags: &[
        "--settings",
        "--model",
        "--fallback-model",
        "--output-format",
        "--input-format",
        "--resume",
        "-r",
        "--continue",
        "-c",
        "--session-id",
        "--no-session-persistence",
        "--permission-mode",
        "--remote",
        "--cloud",
        "--teleport",
        "--sdk-url",
    ],
    create: |configured| {
        Arc::new(Claude(Profile {
            default_model: Some("claude-sonnet-5-6"),
            protocol: Some(&Messages),
            skills_folder: ".claude/skills".into(),
            instructions_file: "CLAUDE.md".into(),
            tools: TOOLS,
            builtin_skills: &["dataviz", "init", "plugin-authoring", "security-review"],
            ..configured
        }))
    },
};

#[rustfmt::skip]
const TOOLS: &[(&str, Option<Tool>)] = &[
    ("Bash", Some(Tool::Shell)), ("Monitor", Some(Tool::Shell)), ("Read", Some(Tool::Read)),
    ("Write", Some(Tool::Write)), ("Edit", Some(Tool::Edit)), ("NotebookEdit", Some(Tool::Edit)),
    ("Glob", Some(Tool::Search)), ("Grep", Some(Tool::Search)), ("WebFetch", Some(Tool::Web)),
    ("WebSearch", Some(Tool::Web)), ("Skill", Some(Tool::Skill)), ("Agent", Some(Tool::Subagent)),
    ("Workflow", Some(Tool::Subagent)), ("CronCreate", None), ("CronDelete", None),
    ("CronList", None), ("EnterWorktree", None), ("ExitWorktree", None), ("ListAgents", None),
    ("ReportFindings", None), ("ScheduleWakeup", None), ("SendMessage", None), ("TaskStop", None),
    ("ToolSearch", None),
];

/// Every container is new, so the same ids serve all, and paths that hold one are the same in a replay.
fn session_id(conversation: usize) -> String {
    format!("00000000-0000-4000-8000-{conversation:012}")
}

/// They put the CLI into the mode of the user's cloud and no other, with the gateway as that cloud.
fn cloud_variables<'a>(launch: &Launch, gateway: &'a str) -> Vec<(&'static str, &'a str)> {
    let is_on = |cloud: &str| launch.variables.contains_key(cloud);
    let mut env = Vec::from(CLOUD_VARIABLES.map(|it| (it, if is_on(it) { "1" } else { "0" })));
    if is_on(BEDROCK) || is_on(MANTLE) {
        env.push(("AWS_BEARER_TOKEN_BEDROCK", DUMMY_KEY));
        env.push(("ANTHROPIC_BEDROCK_BASE_URL", gateway));
        env.push(("ANTHROPIC_BEDROCK_MANTLE_BASE_URL", gateway));
    }
    if is_on(FOUNDRY) {
        env.push(("ANTHROPIC_FOUNDRY_API_KEY", DUMMY_KEY));
        env.push(("ANTHROPIC_FOUNDRY_BASE_URL", gateway));
        // The CLI refuses a resource beside an address, and a project's settings may name one.
        env.push(("ANTHROPIC_FOUNDRY_RESOURCE", ""));
    }
    env
}

struct Claude(Profile);

impl Agent for Claude {
    fn profile(&self) -> &Profile {
        &self.0
    }

    fn launch(&self, launch: &Launch) -> Result<Invocation> {
        let gateway = Port::Model.url();
        let patience = PATIENCE_MS.to_string();
        let key_variable =
            if launch.by_subscription { "CLAUDE_CODE_OAUTH_TOKEN" } else { "ANTHROPIC_API_KEY" };
        let mut env = vec![
            (key_variable, DUMMY_KEY),
            ("ANTHROPIC_BASE_URL", &gateway),
            ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1"),
            ("CLAUDE_CODE_GATEWAY_HINT_HEADERS", "1"),
            // The gateway retries. The CLI's own ways out would hide a failure or change the model.
            ("CLAUDE_CODE_MAX_RETRIES", "0"),
            ("CLAUDE_CODE_NO_MODEL_FALLBACK", "1"),
            ("CLAUDE_CODE_DISABLE_NONSTREAMING_FALLBACK", "1"),
            // Only its log tells which settings it has skipped.
            ("CLAUDE_CODE_DEBUG_LOG_LEVEL", "warn"),
            ("API_TIMEOUT_MS", &patience),
            ("CLAUDE_STREAM_IDLE_TIMEOUT_MS", &patience),
        ];
        env.extend(cloud_variables(launch, &gateway));
        let asks_always =
            matches!(launch.user_presence, UserPresence::Prompts { asks_always: true, .. });
        let skip = if asks_always { "" } else { "--dangerously-skip-permissions" };
        let mut claude = self.0.invocation(
            &format!(
                "claude -p --output-format stream-json --verbose {skip} --include-hook-events --forward-subagent-text --debug-to-stderr"
            ),
            &env,
        );
        let first_user_arg = claude.argv.len() - self.0.args.len();
        // A project's settings beat the variables, and these beat a project's. The preflight would
        // ask api.anthropic.com, which the sandbox cannot reach.
        let settings = json!({"env": BTreeMap::from_iter(env), "skipWebFetchPreflight": true});
        claude.option("--settings", &settings.to_string());
        claude.option("--model", launch.model);
        let flag = if launch.session.is_some() { "--resume" } else { "--session-id" };
        claude.option(flag, &session_id(launch.conversation));
        if !launch.disallow.is_empty() {
            claude.option("--disallowedTools", &self.0.own_names(launch.disallow).join(","));
        }
        let mut servers =
            launch.mcp_settings(|at| json!({"type": "http", "url": at.url, "headers": at.headers}));
        if launch.user_presence != UserPresence::Nobody {
            if let Some(flag) = self
                .0
                .args
                .iter()
                .find(|arg| pattern!("^--(permission-prompt|dangerously-skip)").is_match(arg))
            {
                let what = format!("use `user` or `permissions` while its `args` contain {flag}");
                return Err(self.0.conflict_with_args(&what, flag));
            }
            prompts::send_to_gateway(&mut claude, &mut servers);
        }
        if launch.session.is_none() {
            prompts::trust_workspace(&mut claude, launch)?;
        }
        if !servers.is_empty() {
            claude.option("--mcp-config", &json!({"mcpServers": servers}).to_string());
        }
        if let Some(text) = launch.system_prompt {
            let mut args = self.0.args.iter();
            if let Some(flag) = args.find(|arg| arg.starts_with("--append-system-prompt")) {
                let what = "use `append_system_prompt` from both a case and its `args`";
                return Err(self.0.conflict_with_args(what, flag));
            }
            claude.option("--append-system-prompt", text);
        }
        for folder in launch.plugins {
            claude.option("--plugin-dir", folder);
        }
        // This CLI takes any next word for a flag's value, so one that lacks it must come last.
        claude.argv[first_user_arg..].rotate_left(self.0.args.len());
        Ok(claude)
    }

    fn variables(&self, host: Option<&HostEnv>, _: &str) -> Result<Variables> {
        host.map_or(Ok(Variables::new()), claude_variables)
    }

    fn is_probe(&self, request: &Request) -> bool {
        request.body["max_tokens"] == 1 && request.user_texts().eq(["."])
    }

    fn report(&self, output: &Output) -> CliReport {
        let events = events(output);
        // Background work adds results, and only the last one is the last word.
        let results: Vec<&Value> =
            events.iter().filter(|event| event["type"] == "result").collect();
        let ending = match (
            results.iter().find(|result| result["is_error"] == true),
            silent_failure(&events),
        ) {
            (Some(failed), _) => {
                let cause = failed["result"]
                    .as_str()
                    .map_or_else(|| failed["errors"].to_string(), str::to_owned);
                Ending::broken(format!("Claude Code stopped with an error: {}", excerpt(&cause)))
            }
            (None, Some(failure)) => Ending::broken(failure),
            (None, None) if results.is_empty() || output.code != 0 => crashed(output),
            (None, None) => Ending::Finished,
        };
        let denials = results.iter().flat_map(|result| items(&result["permission_denials"]));
        let hooks = || events.iter().filter(|event| event["subtype"] == "hook_response");
        let refused = Vec::from_iter(denials.map(|denial| string(&denial["tool_use_id"])));
        let mut blocks = claude_hooks::all_blocked_calls(&events, &refused);
        if let Some(blocks) = &mut blocks {
            blocks.extend(hooks().filter_map(claude_hooks::blocked_event));
        }
        CliReport {
            ending,
            hooks: claude_hooks::runs(&events),
            has_unchecked_call: events.iter().any(|event| event["tag"] == "hook_no_verdict"),
            loaded: Loaded::of_claude(&events, &decode(&output.stderr)),
            answer: results.last().map(|result| string(&result["result"])).unwrap_or_default(),
            session: Some(session_id(1)),
            hook_blocks: blocks,
            hook_context: hooks().filter_map(claude_hooks::added_context).collect(),
            refused,
            unasked: calls_with(&events, |meta| {
                meta["non_execution_kind"] == "user-rejected"
                    && meta["permission_decision"]["source"] == "config"
            }),
            settled_by_hooks: calls_with(&events, |meta| {
                meta["permission_decision"]["source"] == "hook"
            }),
            was_interrupted: results
                .iter()
                .any(|result| result["terminal_reason"] == "aborted_tools"),
            ..CliReport::default()
        }
    }

    fn only_waits_for_shells(&self, stdout: &[u8]) -> bool {
        let lines = stdout.rsplit(|byte| *byte == b'\n');
        let newest_first = lines.filter_map(|line| serde_json::from_slice::<Value>(line).ok());
        let mut turns = newest_first
            .clone()
            .filter(|event| event["type"] != "system" || event["subtype"] == "init");
        let mut task_lists =
            newest_first.filter(|event| event["subtype"] == "background_tasks_changed");
        turns.next().is_some_and(|last| last["type"] == "result")
            && task_lists.next().is_some_and(|list| {
                let tasks = items(&list["tasks"]);
                !tasks.is_empty() && tasks.iter().all(|task| task["task_type"] == "local_bash")
            })
    }

    fn lane(&self, request: &Request) -> Lane {
        match request.header("x-claude-code-request-class") {
            Some("main") => Lane::Main,
            Some("compaction") => Lane::Compaction,
            Some("subagent" | "workflow") => {
                let task = request
                    .user_texts()
                    .find(|text| !text.starts_with("<system-reminder>"))
                    .unwrap_or_default();
                // A forked skill has no id.
                Lane::Subagent {
                    id: request.header("x-claude-code-agent-id").unwrap_or(task).to_owned(),
                    task: task.to_owned(),
                }
            }
            // A version without these headers.
            None if request.has_tool("Read") => Lane::Main,
            None | Some("auxiliary") => Lane::Auxiliary,
            Some(class) => Lane::Unknown(class.to_owned()),
        }
    }

    fn calls(&self, action: &Action, context: &ScriptContext) -> Result<Vec<Call>> {
        Ok(vec![match action {
            Action::Skill(name) => Call::new("Skill", json!({"skill": name})),
            Action::Read(path) => Call::new("Read", json!({"file_path": context.absolute(path)})),
            Action::Write(write) => Call::new(
                "Write",
                json!({"file_path": context.absolute(&write.path), "content": write.content}),
            ),
            Action::Edit(edit) => Call::new(
                "Edit",
                json!({"file_path": context.absolute(&edit.path), "old_string": edit.old, "new_string": edit.new}),
            ),
            Action::Shell(command) => Call::new("Bash", json!({"command": command})),
            Action::Mcp(mcp) => {
                Call::new(&self.mcp_name(&McpTool::from(mcp)), mcp.input.clone().into())
            }
            Action::Subagent(subagent) => Call::new(
                "Agent",
                json!({"description": "Scripted task", "prompt": subagent.prompt, "run_in_background": false}),
            ),
            Action::Tool(tool) => Call::new(&tool.name, tool.input.clone()),
        }])
    }

    fn question(&self, text: &str) -> Option<Call> {
        Some(prompts::question(text))
    }

    fn tools_with_user(&self) -> &'static [&'static str] {
        &[prompts::QUESTION_TOOL, "EnterPlanMode", "ExitPlanMode"]
    }

    fn skills_listed(&self, text: &str) -> Vec<OfferedSkill> {
        let listing = text.split("skills are available for use with the Skill tool:\n\n").skip(1);
        let lines = listing.flat_map(|rest| rest.lines().take_while(|line| !line.is_empty()));
        let entries = lines
            .filter_map(|line| pattern!(r"^- (.+?)(?: \([^)]*\))?(?:: (.*))?$").captures(line));
        let description =
            |entry: &regex::Captures| entry.get(2).map_or("", |text| text.as_str()).to_owned();
        entries
            .map(|entry| OfferedSkill {
                name: entry[1].to_owned(),
                description: description(&entry),
            })
            .collect()
    }

    fn skill_marked(&self, text: &str) -> Option<String> {
        Some(
            base_name(&pattern!(r"(?m)^Base directory for this skill: (.+)$").captures(text)?[1])
                .to_owned(),
        )
    }

    fn role(&self, started: &Execution) -> Role {
        match (
            started.by_cli,
            started.shell_text(),
            started.name(),
            started.argv.first().map(String::as_str),
        ) {
            // A stand-in for rm, which the real one follows.
            _ if started.program.contains("/.claude/rm-guard/") => Role::Launcher,
            (true, Some(text), ..) if text.contains("claude-code-snapshot-started") => Role::Helper,
            (true, Some(text), ..) if text.starts_with("{ 'eval' ") && !text.contains("pwd -P") => {
                Role::Helper
            }
            (true, Some(text), ..) if text.contains("pwd -P") => Role::ToolShell,
            (true, Some(_), ..) => Role::Hook,
            (true, _, "git" | "exe" | "rg" | "ps" | "ssh", _) => Role::Helper,
            (true, _, "claude" | "claude.exe", _) => Role::Cli,
            // The CLI answers to these commands itself.
            (false, _, _, Some("ugrep")) => Role::WorkAs("grep"),
            (false, _, _, Some("bfs")) => Role::WorkAs("find"),
            (false, _, _, Some("rg")) => Role::WorkAs("rg"),
            _ => Role::Work,
        }
    }

    fn log(&self, block: &Block, result: Option<&ToolResult>) -> Vec<ToolCall> {
        let call = match block {
            Block::Call(call) => call,
            Block::Other(item) => return Vec::from_iter(self.hosted_call(item)),
            Block::Text(_) | Block::Annotated { .. } => return Vec::new(),
        };
        let mut logged = self.0.logged(call, result);
        if call.name == "Bash" {
            let failure = pattern!(r"\AExit code (\d+)")
                .captures(&logged.output)
                .and_then(|code| code[1].parse().ok());
            logged.exit = if logged.status == CallStatus::Succeeded { Some(0) } else { failure };
            note_other_work(&mut logged, &string(&call.input["command"]), tools_of);
        }
        let has_moved_to_background =
            pattern!(r"\ACommand [^\n]*\bbackground\b").is_match(&logged.output);
        if call.input["run_in_background"] == true
            || call.name == "Monitor"
            || has_moved_to_background
        {
            logged.clarity = Clarity::NoStatus;
        }
        logged.is_switched_off = logged.status == CallStatus::Failed
            && pattern!(r"\A<tool_use_error>.* is disabled for this session")
                .is_match(&logged.output);
        vec![logged]
    }
}

impl Claude {
    /// A call that the provider carries out itself.
    fn hosted_call(&self, item: &Value) -> Option<ToolCall> {
        string(&item["type"]).ends_with("_tool_use").then_some(())?;
        let name = string(&item["name"]);
        let call = Call { id: string(&item["id"]), ..Call::new(&name, item["input"].clone()) };
        let mut logged = self.0.logged(&call, Some(&ToolResult::default()));
        logged.tool = name.starts_with("web_").then_some(Tool::Web);
        Some(logged)
    }
}

/// The tools whose work a shell command does. This Claude Code has no Grep and no Glob at all.
pub(super) fn tools_of(command: &Command) -> &'static [&'static str] {
    match command.tool_work() {
        Some(ToolWork::SearchText) => &["search", "Grep"],
        Some(ToolWork::FindFiles) => &["search", "Glob"],
        Some(ToolWork::Read) => &["read"],
        None => &[],
    }
}

/// What went wrong in a run that still reports success.
fn silent_failure(events: &[Value]) -> Option<String> {
    events.iter().filter(|event| event["type"] == "system").find_map(|event| {
        let failed_server =
            items(&event["mcp_servers"]).iter().find(|server| server["status"] == "failed");
        if event["subtype"] == "model_fallback" {
            Some("Claude Code switched to another model".to_owned())
        } else if let Some(server) = failed_server {
            Some(format!("the MCP server {} failed to start", server["name"]))
        } else {
            items(&event["plugin_errors"]).first().map(plugin_failure)
        }
    })
}

fn plugin_failure(error: &Value) -> String {
    let plugin = match error["plugin"].as_str() {
        Some(name) => format!("the plugin {name}"),
        None => "a plugin".to_owned(),
    };
    match error["message"].as_str().or(error.as_str()) {
        Some(message) => format!("{plugin} failed to load: {message}"),
        None => format!("{plugin} failed to load, and Claude Code gave no reason"),
    }
}

/// The ids of the calls of whose ending the CLI says what `fits` looks for.
fn calls_with(events: &[Value], fits: impl Fn(&Value) -> bool) -> Vec<String> {
    let all = events.iter().flat_map(|event| items(&event["tool_result_meta"]));
    all.filter(|meta| fits(meta)).map(|meta| string(&meta["id"])).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_plugin_that_failed_to_load_is_named_with_the_message_of_the_cli() {
        let error = json!({"plugin": "kit", "type": "generic-error", "message": "Path not found"});
        let init = json!({"type": "system", "subtype": "init", "plugin_errors": [error]});
        assert_eq!(
            silent_failure(&[init]).unwrap(),
            "the plugin kit failed to load: Path not found"
        );
    }
}

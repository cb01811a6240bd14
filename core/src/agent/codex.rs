//! Codex CLI.
//!
//! Its default models have one tool, `exec`, which runs JavaScript that calls the others. The tool
//! log has those inner calls, read from that code, since a refused one leaves no other trace.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::{Value, json};

use super::code_mode::{self, InnerCall};
use super::interface::{DUMMY_KEY, PATIENCE_MS, crashed, events};
use super::patch;
use super::registry::{Package, Registration, Wheel};
use super::shell_work::note_other_work;
use super::{Agent, CliReport, Invocation, Lane, Launch, Loaded, Profile, ScriptContext};
use crate::error::Result;
use crate::input::script::Action;
use crate::input::skill::Skill;
use crate::input::source::Source;
use crate::protocol::{Block, Call, Request, Responses, ToolResult, items, string};
use crate::run::{CallStatus, Clarity, Ending, Gap, Hidden, McpTool, OfferedSkill, Tool, ToolCall};
use crate::sandbox::{Execution, Output, Port, Role};
use crate::util::shell::{Command, Script, Step, ToolWork};
use crate::util::text::{pattern, shell_quote, strings_in};

pub(super) const REGISTRATION: Registration = Registration {
    name: "codex",
    package: Package {
        wheel: Some(Wheel {
            name: "openai-codex-cli-bin",
            version: "0.169.0",
            oldest: None,
            sha256: &[
                ("aarch64", "23ca658c8bf6b19807ab33cfa27d0d4fec240cf4679e9e7addd5af8870e40222"),
                (
                    "aarch64-musl",
                    "76cdf26ea56f2879db422b84589a59ae356a7cb8ee2dba054288b2ad27a200a4",
                ),
                ("x86_64", "8e0a30a55b05a44f2a8228afca04bbc5e231592be375d2f98fc99eb24bd1ebb5"),
                ("x86_64-musl", "a9cb6d58ab19646c0d08455f5b35362d87ad65e719c3d90951c91367d27d169d"),
            ],
            folder: "codex_cli_bin",
            executable: "bin/codex",
            first_start: None,
            is_last: false,
        }),
        npm: "@openai/codex",
        npm_version: "0.169.0",
    },
    own_flags: &[
        "--model",
        "-m",
        "--oss",
        "--local-provider",
        "--remote",
        "--cd",
        "-C",
        "--ephemeral",
        "model",
        "model_provider",
        "model_providers",
        "openai_base_url",
    ],
    create: |configured| {
        Arc::new(Codex(Profile {
            default_model: Some("gpt-6.1-sol"),
            protocol: Some(&Responses),
            skills_folder: ".agents/skills".into(),
            instructions_file: "AGENTS.md".into(),
            tools: TOOLS,
            builtin_skills: &["openai-docs", "skill-creator", "skill-installer"],
            ..configured
        }))
    },
};

#[rustfmt::skip]
const TOOLS: &[(&str, Option<Tool>)] = &[
    ("exec_command", Some(Tool::Shell)), ("write_stdin", Some(Tool::Shell)),
    ("apply_patch", Some(Tool::Edit)), ("view_image", Some(Tool::Read)),
    ("web_search", Some(Tool::Web)), ("spawn_agent", Some(Tool::Subagent)), ("wait_agent", None),
    ("send_message", None), ("followup_task", None), ("tool_search", None), ("exec", None),
    ("wait", None),
];

const TRUST_HOOKS: &str = "--dangerously-bypass-hook-trust";

struct Codex(Profile);

impl Agent for Codex {
    fn profile(&self) -> &Profile {
        &self.0
    }

    fn launch(&self, launch: &Launch) -> Result<Invocation> {
        self.0.refuse_claude_features(launch)?;
        let mut codex = self.0.invocation(
            "codex exec --json --strict-config --skip-git-repo-check --dangerously-bypass-approvals-and-sandbox",
            &[("SKILLJIG_KEY", DUMMY_KEY)],
        );
        // Codex skips a hook until its user has reviewed it. Older versions do not know this flag.
        if !launch.configuration.hooks().is_empty()
            && !self.0.args.iter().any(|it| it == TRUST_HOOKS)
        {
            codex.argv.push(TRUST_HOOKS.into());
        }
        // On the command line, so that a config.toml under test stays as it is.
        let mut settings = vec![
            ("model".to_owned(), json!(launch.model)),
            ("model_provider".into(), json!("skilljig")),
            (
                "model_providers.skilljig".into(),
                json!({
                    "name": "skilljig", "base_url": Port::Model.url(), "env_key": "SKILLJIG_KEY", "wire_api": "responses",
                    "supports_websockets": false, "request_max_retries": 0, "stream_max_retries": 0,
                    "stream_idle_timeout_ms": PATIENCE_MS,
                }),
            ),
            ("projects".into(), json!({launch.workspace: {"trust_level": "trusted"}})),
            ("otel.metrics_exporter".into(), json!("none")),
        ];
        // A login shell would reset PATH, and with it the stubs.
        let off = "allow_login_shell check_for_update_on_startup analytics.enabled feedback.enabled \
                   features.plugins features.apps features.shell_snapshot features.unbounded_connection_retries";
        settings.extend(off.split_whitespace().map(|key| (key.to_owned(), json!(false))));
        for tool in launch.disallow {
            settings.push(match &**tool {
                "shell" | "exec_command" => ("features.shell_tool".into(), json!(false)),
                "web" | "web_search" => ("web_search".into(), json!("disabled")),
                "subagent" | "spawn_agent" => ("agents.enabled".into(), json!(false)),
                "view_image" => ("features.view_image".into(), json!(false)),
                _ => return Err(self.0.cannot(&format!("disable the tool `{tool}`"))),
            });
        }
        for (name, mut server) in
            launch.mcp_settings(|at| json!({"url": at.url, "http_headers": at.headers}))
        {
            server["required"] = true.into();
            settings.push((format!("mcp_servers.{name}"), server));
        }
        for (key, value) in settings {
            codex.option(
                "-c",
                &format!("{key}={}", toml::Value::try_from(value).map_err(crate::Error::input)?),
            );
        }
        if let Some(thread) = &launch.session {
            codex.option("resume", thread);
        }
        codex.argv.push("-".into());
        Ok(codex)
    }

    fn report(&self, output: &Output) -> CliReport {
        let events = events(output);
        let last = |kind: &str| events.iter().rfind(|event| event["type"] == kind);
        let host_is_missing = |event: &&Value| {
            event["item"]["type"] == "error"
                && string(&event["item"]["message"]).contains("code-mode-host")
        };
        let failure = last("turn.failed")
            .map(|event| &event["error"])
            .or_else(|| Some(&events.iter().find(host_is_missing)?["item"]));
        let ending = match failure {
            Some(error) => Ending::broken(format!(
                "Codex stopped with an error: {}",
                string(&error["message"])
            )),
            None if last("turn.completed").is_none() || output.code != 0 => crashed(output),
            None => Ending::Finished,
        };
        CliReport {
            ending,
            session: last("thread.started").map(|event| string(&event["thread_id"])),
            loaded: Loaded::of_codex(&events),
            ..CliReport::default()
        }
    }

    fn lane(&self, request: &Request) -> Lane {
        let Some(about) = request
            .header("x-codex-turn-metadata")
            .and_then(|json| serde_json::from_str::<Value>(json).ok())
        else {
            return Lane::Auxiliary;
        };
        if string(&about["request_kind"]).contains("compact") {
            return Lane::Compaction;
        }
        if request.header("x-openai-subagent").is_none() {
            return Lane::Main;
        }
        let assignment = items(&request.body["input"])
            .iter()
            .find(|item| item["recipient"].is_string() && item["recipient"] == about["agent_name"]);
        let task = assignment
            .map(|item| strings_in(&item["content"]).join("\n"))
            .or_else(|| Some(request.user_texts().next_back()?.to_owned()));
        Lane::Subagent { id: string(&about["thread_id"]), task: task.unwrap_or_default() }
    }

    fn calls(&self, action: &Action, context: &ScriptContext) -> Result<Vec<Call>> {
        let in_namespace = |namespace: &str, name: &str, input| Call {
            extra: [("namespace".into(), namespace.into())].into_iter().collect(),
            ..Call::new(name, input)
        };
        let shell = |command: &str| {
            Call::new("exec_command", json!({"cmd": command, "yield_time_ms": 30_000}))
        };
        let call = match action {
            Action::Skill(name) => shell(&format!(
                "cat {}",
                shell_quote(&format!(
                    "{}/{}/{name}/SKILL.md",
                    context.workspace, self.0.skills_folder
                ))
            )),
            Action::Read(path) => shell(&format!("cat {}", shell_quote(path))),
            Action::Shell(command) => shell(command),
            Action::Write(_) | Action::Edit(_) => {
                Call::new("apply_patch", patch::for_action(action, context, readable).into())
            }
            Action::Mcp(mcp) => in_namespace(
                &format!("mcp__{}", identifier(&mcp.server)),
                &identifier(&mcp.tool),
                mcp.input.clone().into(),
            ),
            Action::Tool(tool) => return Ok(vec![Call::new(&tool.name, tool.input.clone())]),
            Action::Subagent(_) if !context.request.has_tool("collaboration__spawn_agent") => {
                return Err(self.0.cannot("start a scripted subagent with this model"));
            }
            Action::Subagent(subagent) => {
                let task = json!({"message": subagent.prompt, "task_name": format!("task_{}", &crate::util::text::sha256(&subagent.prompt)[..6])});
                return Ok(vec![
                    in_namespace("collaboration", "spawn_agent", task),
                    in_namespace("collaboration", "wait_agent", json!({})),
                ]);
            }
        };
        Ok(vec![if context.request.has_tool("exec") {
            Call::new(
                "exec",
                format!("text(await tools.{}({}));", full_name(&call), call.input).into(),
            )
        } else if call.name == "apply_patch" && !context.request.has_tool("apply_patch") {
            shell(&format!("apply_patch <<'END_OF_PATCH'\n{}\nEND_OF_PATCH", string(&call.input)))
        } else {
            call
        }])
    }

    fn skills_listed(&self, text: &str) -> Vec<OfferedSkill> {
        if !text.contains("<skills_instructions>") {
            return Vec::new();
        }
        let entries = pattern!(r"(?m)^- [^\n]*?: (.*?) ?\(file: (?:.*/)?([^/\n]+)/SKILL\.md\)$")
            .captures_iter(text);

        entries
            .map(|entry| OfferedSkill {
                name: entry[2].to_owned(),
                description: entry[1].to_owned(),
            })
            .collect()
    }

    fn lists(&self, skill: &Skill) -> bool {
        let settings = skill.files.get("agents/openai.yaml").and_then(|file| file.text());
        let settings = Source::new("", settings.unwrap_or_default()).yaml_ignoring_tags::<Value>();
        !skill.frontmatter.is_unlisted()
            && !settings.is_ok_and(|it| it["policy"]["allow_implicit_invocation"] == false)
    }

    fn skill_marked(&self, text: &str) -> Option<String> {
        Some(
            pattern!(r"\A<skill>\n<name>.*</name>\n<path>.*/([^/]+)/SKILL\.md</path>")
                .captures(text)?[1]
                .to_owned(),
        )
    }

    fn is_cut_hook_text(&self, text: &str) -> bool {
        text.starts_with("Warning: truncated output") && text.contains("hook_outputs")
    }

    fn role(&self, started: &Execution) -> Role {
        let sets_up_a_command =
            started.argv.get(1).is_some_and(|arg| arg == "--codex-run-as-process-setup");
        match started.shell_text() {
            _ if !started.by_cli => Role::Work,
            _ if sets_up_a_command
                || started.name() == "codex"
                    && started.argv.get(1).is_some_and(|arg| arg == "exec") =>
            {
                Role::Cli
            }
            Some(_) => Role::ToolShell,
            None => Role::Helper,
        }
    }

    fn mcp_name(&self, mcp: &McpTool) -> String {
        format!("mcp__{}__{}", identifier(&mcp.server), identifier(&mcp.tool))
    }

    fn lists_mcp_tools(&self) -> bool {
        false
    }

    fn lacking_tools(&self, model: &str) -> Vec<String> {
        if Some(model) == self.0.default_model { self.names_for("web_search") } else { Vec::new() }
    }

    /// Models that work through `exec` do not get the hosted search.
    fn tools_not_offered(&self, offered: &BTreeMap<String, Value>) -> Vec<String> {
        let lacks_search = offered.contains_key("exec") && !offered.contains_key("web_search");
        if lacks_search { self.names_for("web_search") } else { Vec::new() }
    }

    fn gaps(&self, block: &Block) -> Vec<Gap> {
        let Block::Call(script @ Call { name, .. }) = block else { return Vec::new() };
        if name != "exec" {
            return Vec::new();
        }
        let reading = code_mode::read(&string(&script.input));
        let mut gaps = Vec::new();
        if reading.has_indirect_use {
            gaps.push(Gap::new(
                Hidden::AnyCall,
                "Codex ran code that reaches its tools indirectly",
            ));
        }
        for InnerCall { call, is_computed, may_repeat } in reading.calls {
            let names = self.names_for(&call.name);
            if may_repeat {
                let cause = format!("Codex ran code that may call {} many times", call.name);
                gaps.push(Gap::new(Hidden::RepeatsOf(names.clone()), cause));
            }
            if is_computed {
                let cause = format!("Codex ran code that computes the input of {}", call.name);
                gaps.push(Gap::new(Hidden::CallsOf(names), cause));
            }
        }
        gaps
    }

    fn log(&self, block: &Block, result: Option<&ToolResult>) -> Vec<ToolCall> {
        match block {
            Block::Call(call) if call.name == "exec" => self.log_script(call, result),
            Block::Call(call) => {
                vec![self.log_call(&Call { name: full_name(call), ..call.clone() }, result)]
            }
            // The provider runs these itself.
            Block::Other(item) => Vec::from_iter(
                item["type"].as_str().and_then(|kind| kind.strip_suffix("_call")).map(|name| {
                    let input =
                        item.get("action").or(item.get("arguments")).cloned().unwrap_or_default();
                    self.0.logged(
                        &Call { id: string(&item["id"]), ..Call::new(name, input) },
                        Some(&ToolResult::default()),
                    )
                }),
            ),
            Block::Text(_) | Block::Annotated { .. } => Vec::new(),
        }
    }
}

impl Codex {
    /// All names under which a call of `tool` can be logged, depending on its input.
    fn names_for(&self, tool: &str) -> Vec<String> {
        let neutral: Vec<Tool> = match tool {
            "exec_command" => vec![Tool::Shell, Tool::Read, Tool::Search, Tool::Skill],
            "apply_patch" => vec![Tool::Edit, Tool::Write],
            _ => {
                self.0.tools.iter().filter(|(own, _)| *own == tool).filter_map(|it| it.1).collect()
            }
        };
        neutral.into_iter().map(|it| it.name().to_owned()).chain([tool.to_owned()]).collect()
    }

    fn log_call(&self, call: &Call, result: Option<&ToolResult>) -> ToolCall {
        let mut logged = self.0.logged(call, result);
        let head: String = logged.output.split("\nOutput:").next().unwrap_or_default().to_owned();
        logged.exit =
            pattern!(r#"(?m)(?:^Process exited with code |^Exit code: |"exit_code":)(\d+)"#)
                .captures(&head)
                .and_then(|code| code[1].parse().ok());
        let failure = pattern!(
            r"\A(Script error:|\w+ (verification )?failed|failed to parse|unsupported (custom tool )?call|aborted)"
        );
        if failure.is_match(&head) || logged.exit.is_some_and(|code| code != 0) {
            logged.status =
                if head.contains("Rejected(") { CallStatus::Refused } else { CallStatus::Failed };
        }
        logged.output = readable(&logged.output);
        let is_command = ["exec_command", "write_stdin"].contains(&&*call.name);
        let is_of_server = call.name.starts_with("mcp__");
        if is_command && logged.exit.is_none() || is_of_server && logged.mcp_result().is_none() {
            logged.clarity = Clarity::NoStatus;
        }
        logged.tool = neutral(call).or(logged.tool);
        logged.via_shell =
            call.name == "exec_command" && matches!(logged.tool, Some(Tool::Read | Tool::Search));
        if logged.tool == Some(Tool::Shell) {
            note_other_work(&mut logged, &string(&call.input["cmd"]), tools_of);
        }
        logged
    }

    /// A call in a loop is logged once. One whose input is computed has the whole code as input.
    fn log_script(&self, script: &Call, result: Option<&ToolResult>) -> Vec<ToolCall> {
        let code = string(&script.input);
        let mut calls = Vec::from_iter(code_mode::read(&code).calls.into_iter().map(|it| it.call));
        if calls.is_empty() {
            calls.push(script.clone());
        }
        let printed = result.map(|result| {
            result
                .text
                .split_once("\nOutput:\n")
                .map_or(&*result.text, |(_, printed)| printed)
                .trim_start()
        });
        let parts: Vec<&str> = printed.into_iter().flat_map(str::lines).collect();
        let is_one_each =
            parts.len() == calls.len() && parts.iter().all(|part| part.starts_with('{'));
        let logged = calls.iter().enumerate().map(|(place, call)| {
            // Otherwise there is no telling whose the output is, and the last call gets it.
            let own = printed.map(|all| {
                if is_one_each {
                    parts[place]
                } else if place + 1 == calls.len() {
                    all
                } else {
                    ""
                }
            });
            let own =
                own.map(|text| text.rfind("Script error:").map_or(text, |error| &text[error..]));
            let id = if place == 0 { script.id.clone() } else { format!("{}#{place}", script.id) };
            let result =
                own.map(|text| ToolResult { text: text.to_owned(), ..ToolResult::default() });
            let mut logged = self.log_call(&Call { id, ..call.clone() }, result.as_ref());
            if !is_one_each && (calls.len() > 1 || parts.is_empty()) {
                logged.clarity = Clarity::NoResult;
            }
            logged
        });
        logged.collect()
    }
}

/// Codex has no tools for reading, searching or skills: a shell command that only does that is one.
fn neutral(call: &Call) -> Option<Tool> {
    let text =
        call.input["cmd"].as_str().or(call.input["code"].as_str()).or(call.input.as_str())?;
    if call.name == "apply_patch" || text.starts_with("apply_patch ") {
        return Some(if patch::only_adds(text) { Tool::Write } else { Tool::Edit });
    }
    let is_simple =
        call.name == "exec_command" && !text.trim().contains([';', '&', '|', '>', '`', '$', '\n']);
    if !is_simple {
        return None;
    }
    let script = Script::parse(text);
    let [Step { command: Some(command), .. }] = &script.steps[..] else { return None };
    let is_plain = ["cat", "head", "tail", "nl", "sed", "rg", "grep"].contains(&&*command.words[0]);
    Tool::named(tools_of(command).first()?).filter(|_| script.is_whole && is_plain)
}

/// The tools whose work a shell command does.
fn tools_of(command: &Command) -> &'static [&'static str] {
    let is_on_skill = command.operands().any(|path| path.ends_with("SKILL.md"));
    match command.tool_work() {
        Some(ToolWork::Read) if is_on_skill => &["skill"],
        Some(ToolWork::Read) => &["read"],
        Some(ToolWork::SearchText | ToolWork::FindFiles) => &["search"],
        None if command.program() == "apply_patch" => &["edit"],
        None => &[],
    }
}

/// A result with the JSON that code mode puts around a command's output taken off.
fn readable(result: &str) -> String {
    let plain = |line: &str| {
        serde_json::from_str::<Value>(line)
            .ok()
            .and_then(|json| Some(json["output"].as_str()?.to_owned()))
    };
    result
        .lines()
        .map(|line| plain(line).unwrap_or_else(|| line.to_owned()))
        .collect::<Vec<_>>()
        .join("\n")
}

fn full_name(call: &Call) -> String {
    let server = call
        .extra
        .get("namespace")
        .and_then(Value::as_str)
        .filter(|namespace| namespace.starts_with("mcp__"));
    server.map_or(call.name.clone(), |server| format!("{server}__{}", call.name))
}

fn identifier(name: &str) -> String {
    name.replace(|c: char| !c.is_ascii_alphanumeric(), "_")
}

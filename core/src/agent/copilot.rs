//! GitHub's Copilot CLI, with an OpenAI-compatible provider in place of GitHub's own.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::{Value, json};

use super::interface::{DUMMY_KEY, crashed, events, skills_in_xml};
use super::registry::{Package, Registration, Wheel};
use super::shell_work::note_other_work;
use super::{Agent, CliReport, Invocation, Lane, Launch, Profile, ScriptContext, patch};
use crate::error::{Error, Result};
use crate::input::script::Action;
use crate::input::skill::COPILOT_INSTRUCTIONS;
use crate::project::HostEnv;
use crate::protocol::{Block, Call, Chat, Request, Responses, ToolResult, Variables, string};
use crate::run::{CallStatus, Clarity, Ending, McpTool, OfferedSkill, Tool, ToolCall};
use crate::sandbox::{AGENT, Execution, Install, Output, Port, Role};
use crate::util::text::pattern;

pub(super) const REGISTRATION: Registration = Registration {
    name: "copilot",
    package: Package {
        // The last wheel that has the CLI in it.
        wheel: Some(Wheel {
            name: "github-copilot-sdk",
            version: "1.0.2",
            oldest: None,
            sha256: &[
                ("aarch64", "32a844e7fa9644614f9092eeca853368debfed527baaaebfd1a4d4ee89cbdcbd"),
                ("x86_64", "dd1faaaf896a7f97d9c36a1a40e968132e141019ce5a11c4666b089b7d6ea8cd"),
            ],
            folder: "copilot/bin",
            executable: "copilot",
            // Otherwise each trial would unpack 170 MB into its HOME.
            first_start: Some("COPILOT_CACHE_HOME=$PWD/cache HOME=$PWD/home ./copilot --version"),
            is_last: true,
        }),
        npm: "@github/copilot",
        npm_version: "1.0.64-0",
    },
    own_flags: &[
        "--model",
        "--output-format",
        "--resume",
        "-r",
        "--continue",
        "--session-id",
        "--prompt",
        "-p",
        "--interactive",
        "-i",
        "--acp",
        "--connect",
    ],
    create: |configured| {
        Arc::new(Copilot(Profile {
            default_model: Some("gpt-6.1-sol"),
            former_model: Some("gpt-4.1"),
            protocol: Some(&Responses),
            other_protocol: Some(&Chat),
            skills_folder: ".github/skills".into(),
            instructions_file: "AGENTS.md".into(),
            other_instructions: &[COPILOT_INSTRUCTIONS],
            tools: TOOLS,
            builtin_skills: &["customize-cloud-agent"],
            ..configured
        }))
    },
};

#[rustfmt::skip]
const TOOLS: &[(&str, Option<Tool>)] = &[
    ("bash", Some(Tool::Shell)), ("view", Some(Tool::Read)), ("create", Some(Tool::Write)),
    ("edit", Some(Tool::Edit)), ("apply_patch", Some(Tool::Edit)), ("grep", Some(Tool::Search)),
    ("rg", Some(Tool::Search)), ("glob", Some(Tool::Search)), ("web_fetch", Some(Tool::Web)),
    ("skill", Some(Tool::Skill)), ("task", Some(Tool::Subagent)),
    ("read_bash", None), ("stop_bash", None), ("list_bash", None), ("read_agent", None),
    ("list_agents", None), ("sql", None), ("session_store_sql", None),
    ("fetch_copilot_cli_documentation", None),
];

const WIRE_API: &str = "COPILOT_PROVIDER_WIRE_API";

struct Copilot(Profile);

impl Agent for Copilot {
    fn profile(&self) -> &Profile {
        &self.0
    }

    fn launch(&self, launch: &Launch) -> Result<Invocation> {
        self.0.refuse_claude_features(launch)?;
        let mut copilot = self.0.invocation(
            "copilot --allow-all --no-ask-user --output-format json",
            &[
                ("COPILOT_OFFLINE", "true"),
                ("COPILOT_AUTO_UPDATE", "false"),
                ("COPILOT_MODEL", launch.model),
                ("COPILOT_PROVIDER_TYPE", "openai"),
                ("COPILOT_PROVIDER_BASE_URL", &Port::Model.url()),
                ("COPILOT_PROVIDER_API_KEY", DUMMY_KEY),
            ],
        );
        let api = launch.variables.get(WIRE_API).map_or("completions", String::as_str);
        copilot.env.insert(WIRE_API.into(), api.into());
        if matches!(self.0.install, Install::Wheel(_)) {
            copilot.env.insert("COPILOT_CACHE_HOME".into(), format!("{AGENT}/cache"));
        }
        copilot.argv.extend(launch.session.map(|session| format!("--resume={session}")));
        if !launch.mcp.is_empty() {
            let mut servers = launch
                .mcp_settings(|at| json!({"type": "http", "url": at.url, "headers": at.headers}));
            servers.values_mut().for_each(|server| server["tools"] = json!(["*"]));
            copilot.option("--additional-mcp-config", &json!({"mcpServers": servers}).to_string());
        }
        let excluded = self.0.own_names(launch.disallow);
        copilot.argv.extend(excluded.iter().map(|tool| format!("--excluded-tools={tool}")));
        Ok(copilot)
    }

    /// From GPT-5.6 on, OpenAI takes tools with reasoning only in the Responses API. Many other
    /// servers have only Chat Completions.
    fn variables(&self, host: Option<&HostEnv>, model: &str) -> Result<Variables> {
        let needs_responses = match host.and_then(|env| env.get(WIRE_API)) {
            Some("responses") => true,
            Some("completions") => false,
            Some(_) => {
                return Err(Error::input(format!(
                    "{WIRE_API} is set to an API that Copilot CLI does not support"
                ))
                .remedy("set it to `responses` or `completions`, or unset it"));
            }
            None => pattern!(r"(?i)\bgpt-([5-9]|[1-2]\d)\b").is_match(model),
        };
        Ok(Variables::from_iter(needs_responses.then(|| (WIRE_API.into(), "responses".into()))))
    }

    fn report(&self, output: &Output) -> CliReport {
        let events = events(output);
        let result = events.iter().rfind(|event| event["type"] == "result");
        let error = events.iter().rfind(|event| event["type"] == "session.error");
        let mut report = CliReport {
            ending: match (result, error) {
                (Some(_), _) if output.code == 0 => Ending::Finished,
                (_, Some(error)) => Ending::broken(format!(
                    "Copilot CLI stopped with an error: {}",
                    string(&error["data"]["message"])
                )),
                _ => crashed(output),
            },
            session: result.map(|result| string(&result["sessionId"])),
            ..CliReport::default()
        };
        let ended = events.iter().filter(|event| event["type"] == "tool.execution_complete");
        for call in ended.map(|event| &event["data"]).filter(|call| call["success"] == false) {
            let is_refused = ["denied", "rejected"].contains(&&*string(&call["error"]["code"]));
            let list = if is_refused { &mut report.refused } else { &mut report.failed };
            list.push(string(&call["toolCallId"]));
        }
        report
    }

    /// No header marks a subagent. Only the main conversation is told the CLI's version.
    fn lane(&self, request: &Request) -> Lane {
        if request.tools.is_empty() {
            return Lane::Auxiliary;
        }
        if request.texts.iter().take(1).any(|system| system.text.contains("<version_information>"))
        {
            return Lane::Main;
        }
        let first = request.user_texts().next().unwrap_or_default();
        let task = pattern!(r"\A<current_datetime>.*</current_datetime>\s*").replace(first, "");
        Lane::Subagent { id: first.to_owned(), task: task.into_owned() }
    }

    fn calls(&self, action: &Action, context: &ScriptContext) -> Result<Vec<Call>> {
        // It gives some models a patch tool in place of the other two.
        if let Some((_, tool)) =
            context.request.tools.iter().find(|(name, _)| name == "apply_patch")
            && let Some(patch) = patch::for_action(action, context, without_line_numbers)
        {
            let input =
                if tool["type"] == "custom" { patch.into() } else { json!({"input": patch}) };
            return Ok(vec![Call::new("apply_patch", input)]);
        }
        Ok(vec![match action {
            Action::Skill(name) => Call::new("skill", json!({"skill": name})),
            Action::Read(path) => Call::new("view", json!({"path": context.absolute(path)})),
            Action::Write(write) => Call::new(
                "create",
                json!({"path": context.absolute(&write.path), "file_text": write.content}),
            ),
            Action::Edit(edit) => Call::new(
                "edit",
                json!({"path": context.absolute(&edit.path), "old_str": edit.old, "new_str": edit.new}),
            ),
            Action::Shell(command) => {
                Call::new("bash", json!({"command": command, "description": "Scripted"}))
            }
            Action::Mcp(mcp) => {
                Call::new(&self.mcp_name(&McpTool::from(mcp)), mcp.input.clone().into())
            }
            Action::Subagent(subagent) => Call::new(
                "task",
                json!({"name": "helper", "description": "Scripted task", "prompt": subagent.prompt, "agent_type": "general-purpose"}),
            ),
            Action::Tool(tool) => Call::new(&tool.name, tool.input.clone()),
        }])
    }

    fn skills_listed(&self, text: &str) -> Vec<OfferedSkill> {
        skills_in_xml(text)
    }

    fn skills_in_tool(&self, definition: &Value) -> Vec<OfferedSkill> {
        skills_in_xml(&string(&definition.get("function").unwrap_or(definition)["description"]))
    }

    fn skill_marked(&self, text: &str) -> Option<String> {
        Some(pattern!(r#"\A<skill-context name="([^"]+)">"#).captures(text)?[1].to_owned())
    }

    fn role(&self, started: &Execution) -> Role {
        match started.shells_only() {
            Role::Launcher => Role::ToolShell,
            Role::Helper if started.name() == "copilot" => Role::Cli,
            role => role,
        }
    }

    fn mcp_name(&self, mcp: &McpTool) -> String {
        format!("{}-{}", mcp.server, mcp.tool)
    }

    fn tools_not_offered(&self, offered: &BTreeMap<String, Value>) -> Vec<String> {
        let has_web = offered.is_empty() || offered.contains_key("web_fetch");
        if has_web { Vec::new() } else { vec![Tool::Web.name().to_owned(), "web_fetch".to_owned()] }
    }

    fn log(&self, block: &Block, result: Option<&ToolResult>) -> Vec<ToolCall> {
        let Block::Call(call) = block else { return Vec::new() };
        let mut logged = self.0.logged(call, result);
        let patch = string(call.input.get("input").unwrap_or(&call.input));
        if call.name == "apply_patch" && patch::only_adds(&patch) {
            logged.tool = Some(Tool::Write);
        }
        if call.name == "bash" && result.is_some() {
            // A command that failed is a success to the CLI. Its code is only in the text.
            let ending = pattern!(r"<shellId: \S+ completed with exit code (\d+)>\s*\z");
            logged.exit = ending.captures(&logged.output).and_then(|code| code[1].parse().ok());
            match logged.exit {
                Some(0) => {}
                Some(_) => logged.status = CallStatus::Failed,
                None => logged.clarity = Clarity::NoStatus,
            }
            note_other_work(&mut logged, &string(&call.input["command"]), super::claude::tools_of);
        }
        vec![logged]
    }
}

fn without_line_numbers(view: &str) -> String {
    pattern!(r"(?m)^\d+\. ").replace_all(view, "").into_owned()
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case("gpt-6.1-sol", "", Some(true))]
    #[case("openai/gpt-5.5", "", Some(true))]
    #[case("gpt-4.1", "", Some(false))]
    #[case("gpt-oss:20b", "", Some(false))]
    #[case("my-deployment", "responses", Some(true))]
    #[case("gpt-5.5", "completions", Some(false))]
    #[case("gpt-5.5", "chat", None)]
    fn the_model_chooses_the_api_unless_the_user_does(
        #[case] model: &str,
        #[case] exported: &str,
        #[case] speaks_responses: Option<bool>,
    ) {
        let host = HostEnv([(WIRE_API.into(), exported.into())].into());
        let variables = Copilot(Profile::default()).variables(Some(&host), model);
        assert_eq!(variables.ok().map(|it| it.contains_key(WIRE_API)), speaks_responses);
    }
}

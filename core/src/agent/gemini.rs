//! Gemini CLI. Experimental: it is tested against captured runs, not against the CLI itself.

use std::sync::Arc;

use serde_json::json;

use super::interface::{DUMMY_KEY, crashed, events, skills_in_xml};
use super::registry::{Package, Registration};
use super::{Agent, CliReport, Invocation, Lane, Launch, Profile, ScriptContext};
use crate::error::Result;
use crate::input::bundle::File;
use crate::input::script::Action;
use crate::protocol::{Block, Call, Gemini, Request, ToolResult, string};
use crate::run::{CallStatus, Ending, HOME, McpTool, OfferedSkill, Tool, ToolCall};
use crate::sandbox::{Execution, Output, Port, Role};
use crate::util::text::pattern;

pub(super) const REGISTRATION: Registration = Registration {
    name: "gemini",
    package: Package { wheel: None, npm: "@google/gemini-cli", npm_version: "0.72.0" },
    own_flags: &["--model", "-m", "--output-format", "-o", "--resume", "-r"],
    create: |configured| {
        Arc::new(GeminiCli(Profile {
            default_model: Some("gemini-3.7-flash"),
            former_model: Some("gemini-2.5-pro"),
            protocol: Some(&Gemini),
            skills_folder: ".agents/skills".into(),
            instructions_file: "GEMINI.md".into(),
            tools: TOOLS,
            builtin_skills: &["antigravity-support", "skill-creator"],
            ..configured
        }))
    },
};

#[rustfmt::skip]
const TOOLS: &[(&str, Option<Tool>)] = &[
    ("run_shell_command", Some(Tool::Shell)), ("read_file", Some(Tool::Read)),
    ("write_file", Some(Tool::Write)), ("replace", Some(Tool::Edit)), ("glob", Some(Tool::Search)),
    ("grep_search", Some(Tool::Search)), ("list_directory", Some(Tool::Search)),
    ("web_fetch", Some(Tool::Web)), ("google_web_search", Some(Tool::Web)),
    ("activate_skill", Some(Tool::Skill)), ("invoke_agent", Some(Tool::Subagent)),
    ("complete_task", None), ("enter_plan_mode", None), ("list_background_processes", None),
    ("read_background_output", None), ("update_topic", None), ("write_todos", None),
];

struct GeminiCli(Profile);

impl Agent for GeminiCli {
    fn profile(&self) -> &Profile {
        &self.0
    }

    fn launch(&self, launch: &Launch) -> Result<Invocation> {
        self.0.refuse_claude_features(launch)?;
        let mut gemini = self.0.invocation(
            "gemini -o stream-json --yolo",
            &[
                ("GEMINI_API_KEY", DUMMY_KEY),
                ("GOOGLE_GEMINI_BASE_URL", &Port::Model.url()),
                ("GEMINI_CLI_TRUST_WORKSPACE", "true"),
                ("GEMINI_CLI_NO_RELAUNCH", "true"),
            ],
        );
        gemini.option("-m", launch.model);
        if let Some(session) = &launch.session {
            gemini.option("--resume", session);
        }
        let settings = json!({
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "general": {"enableAutoUpdate": false, "enableAutoUpdateNotification": false, "maxAttempts": 1},
            "privacy": {"usageStatisticsEnabled": false},
            "telemetry": {"enabled": false},
            "mcpServers": launch.mcp_settings(|at| json!({"httpUrl": at.url, "headers": at.headers})),
        });
        gemini.home.insert(".gemini/settings.json", File::plain(settings.to_string()));
        if !launch.disallow.is_empty() {
            let deny = |tool: &&str| {
                format!("[[rule]]\ntoolName = \"{tool}\"\ndecision = \"deny\"\npriority = 900\n")
            };
            gemini.home.insert(
                ".gemini/skilljig.toml",
                File::plain(self.0.own_names(launch.disallow).iter().map(deny).collect::<String>()),
            );
            gemini.option("--policy", &format!("{HOME}/.gemini/skilljig.toml"));
        }
        Ok(gemini)
    }

    fn report(&self, output: &Output) -> CliReport {
        let events = events(output);
        let last = |kind: &str| events.iter().rfind(|event| event["type"] == kind);
        let complaint = last("error").map(|event| string(&event["message"])).unwrap_or_default();
        // It exits with 0 after an error, and reports success after it has given up on a loop.
        let ending = match last("result") {
            Some(result) if result["status"] != "success" => Ending::broken(format!(
                "Gemini CLI stopped with an error: {}",
                result["error"]["message"].as_str().unwrap_or(&complaint)
            )),
            Some(_) if complaint.contains("Loop detected") => {
                Ending::FellShort("Gemini CLI stopped the model, which was in a loop".into())
            }
            Some(_) if output.code == 0 => Ending::Finished,
            _ => crashed(output),
        };
        CliReport {
            ending,
            session: last("init").map(|event| string(&event["session_id"])),
            ..CliReport::default()
        }
    }

    fn lane(&self, request: &Request) -> Lane {
        if request.has_tool("complete_task") {
            let task = request
                .user_texts()
                .find(|text| !text.starts_with("<session_context>"))
                .unwrap_or_default();
            return Lane::Subagent { id: task.to_owned(), task: task.to_owned() };
        }
        if request.tools.is_empty() { Lane::Auxiliary } else { Lane::Main }
    }

    fn calls(&self, action: &Action, _: &ScriptContext) -> Result<Vec<Call>> {
        Ok(vec![match action {
            Action::Skill(name) => Call::new("activate_skill", json!({"name": name})),
            Action::Read(path) => Call::new("read_file", json!({"file_path": path})),
            Action::Write(write) => {
                Call::new("write_file", json!({"file_path": write.path, "content": write.content}))
            }
            Action::Edit(edit) => Call::new(
                "replace",
                json!({"file_path": edit.path, "old_string": edit.old, "new_string": edit.new, "instruction": "Scripted edit"}),
            ),
            Action::Shell(command) => Call::new("run_shell_command", json!({"command": command})),
            Action::Mcp(mcp) => {
                Call::new(&self.mcp_name(&McpTool::from(mcp)), mcp.input.clone().into())
            }
            Action::Subagent(_) => return Err(self.0.cannot("start a scripted subagent")),
            Action::Tool(tool) => Call::new(&tool.name, tool.input.clone()),
        }])
    }

    fn skills_listed(&self, text: &str) -> Vec<OfferedSkill> {
        skills_in_xml(text)
    }

    fn skill_marked(&self, text: &str) -> Option<String> {
        Some(pattern!(r#"\A<activated_skill name="([^"]+)">"#).captures(text)?[1].to_owned())
    }

    fn role(&self, started: &Execution) -> Role {
        started.shells_only()
    }

    fn mcp_name(&self, mcp: &McpTool) -> String {
        format!("mcp_{}_{}", mcp.server, mcp.tool)
    }

    fn log(&self, block: &Block, result: Option<&ToolResult>) -> Vec<ToolCall> {
        let Block::Call(call) = block else { return Vec::new() };
        let mut logged = self.0.logged(call, result);
        if logged.output.starts_with("Tool execution denied") {
            logged.status = CallStatus::Refused;
        } else if logged.tool == Some(Tool::Shell) && logged.status == CallStatus::Succeeded {
            let code = pattern!(r"\nExit Code: (\d+)\nProcess Group PGID: \d+\n\S*\z")
                .captures(&logged.output)
                .and_then(|code| code[1].parse().ok());
            (logged.exit, logged.status) = code
                .map_or((Some(0), CallStatus::Succeeded), |code| (Some(code), CallStatus::Failed));
        }
        vec![logged]
    }
}

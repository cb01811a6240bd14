//! OpenCode, with Anthropic's models. Experimental: it is tested against captured runs, not
//! against the CLI itself.

use std::sync::Arc;

use serde_json::{Map, Value, json};

use super::interface::{DUMMY_KEY, crashed, events, skills_in_xml};
use super::registry::{Package, Registration};
use super::{Agent, CliReport, Invocation, Lane, Launch, Profile, ScriptContext};
use crate::error::Result;
use crate::input::bundle::File;
use crate::input::script::Action;
use crate::protocol::{Call, Messages, Request, string};
use crate::run::{Ending, McpTool, OfferedSkill, Tool};
use crate::sandbox::{Execution, Output, Port, Role};
use crate::util::text::pattern;

pub(super) const REGISTRATION: Registration = Registration {
    name: "opencode",
    package: Package { wheel: None, npm: "opencode-ai", npm_version: "1.19.5" },
    own_flags: &["--model", "-m", "--format", "--session", "-s", "--continue", "-c", "--attach"],
    create: |configured| {
        Arc::new(OpenCode(Profile {
            default_model: Some("claude-sonnet-5-6"),
            former_model: Some("claude-sonnet-4-5"),
            protocol: Some(&Messages),
            skills_folder: ".agents/skills".into(),
            instructions_file: "AGENTS.md".into(),
            tools: TOOLS,
            builtin_skills: &["customize-opencode"],
            ..configured
        }))
    },
};

#[rustfmt::skip]
const TOOLS: &[(&str, Option<Tool>)] = &[
    ("bash", Some(Tool::Shell)), ("read", Some(Tool::Read)), ("write", Some(Tool::Write)),
    ("edit", Some(Tool::Edit)), ("glob", Some(Tool::Search)), ("grep", Some(Tool::Search)),
    ("webfetch", Some(Tool::Web)), ("skill", Some(Tool::Skill)), ("task", Some(Tool::Subagent)),
    ("todowrite", None),
];

struct OpenCode(Profile);

impl Agent for OpenCode {
    fn profile(&self) -> &Profile {
        &self.0
    }

    fn launch(&self, launch: &Launch) -> Result<Invocation> {
        self.0.refuse_claude_features(launch)?;
        let mut opencode = self.0.invocation(
            "opencode run --pure --format json --auto --title skilljig",
            &[
                ("OPENCODE_DISABLE_AUTOUPDATE", "1"),
                ("OPENCODE_DISABLE_MODELS_FETCH", "1"),
                ("OPENCODE_DISABLE_DEFAULT_PLUGINS", "1"),
                ("OPENCODE_DISABLE_LSP_DOWNLOAD", "1"),
                ("npm_config_offline", "true"),
            ],
        );
        opencode.option("-m", &format!("anthropic/{}", launch.model));
        if let Some(session) = &launch.session {
            opencode.option("--session", session);
        }
        let servers = launch.mcp.iter().map(|(name, server)| {
            if let Some(at) = &server.http {
                return (
                    name.clone(),
                    json!({"type": "remote", "url": at.url, "headers": at.headers}),
                );
            }
            let command: Vec<&String> = [&server.command].into_iter().chain(&server.args).collect();
            (name.clone(), json!({"type": "local", "command": command, "environment": server.env}))
        });
        let denied = self
            .0
            .own_names(launch.disallow)
            .into_iter()
            .map(|tool| (tool.to_owned(), json!("deny")));
        let settings = json!({
            "autoupdate": false, "share": "disabled", "snapshot": false, "enabled_providers": ["anthropic"],
            "provider": {"anthropic": {"options": {"baseURL": format!("{}/v1", Port::Model.url()), "apiKey": DUMMY_KEY}}},
            "mcp": Map::from_iter(servers),
            "permission": Map::from_iter(denied),
        });
        opencode.home.insert(".config/opencode/opencode.json", File::plain(settings.to_string()));
        Ok(opencode)
    }

    fn report(&self, output: &Output) -> CliReport {
        let events = events(output);
        let mut report = CliReport {
            ending: ending(&events, output),
            session: events.first().map(|event| string(&event["sessionID"])),
            ..CliReport::default()
        };
        for call in events.iter().map(|event| &event["part"]) {
            if let Some(exit) = call["state"]["metadata"]["exit"].as_i64()
                && let Ok(exit) = i32::try_from(exit)
            {
                report.exits.insert(string(&call["callID"]), exit);
            }
            if was_refused(call) {
                report.refused.extend([string(&call["callID"])]);
            }
        }
        report
    }

    fn lane(&self, request: &Request) -> Lane {
        match (request.header("x-parent-session-id"), request.header("x-session-id")) {
            (Some(_), Some(id)) => Lane::Subagent {
                id: id.to_owned(),
                task: request.user_texts().next().unwrap_or_default().to_owned(),
            },
            _ if request.tools.is_empty() => Lane::Auxiliary,
            _ => Lane::Main,
        }
    }

    fn calls(&self, action: &Action, context: &ScriptContext) -> Result<Vec<Call>> {
        Ok(vec![match action {
            Action::Skill(name) => Call::new("skill", json!({"name": name})),
            Action::Read(path) => Call::new("read", json!({"filePath": context.absolute(path)})),
            Action::Write(write) => Call::new(
                "write",
                json!({"filePath": context.absolute(&write.path), "content": write.content}),
            ),
            Action::Edit(edit) => Call::new(
                "edit",
                json!({"filePath": context.absolute(&edit.path), "oldString": edit.old, "newString": edit.new}),
            ),
            Action::Shell(command) => Call::new("bash", json!({"command": command})),
            Action::Mcp(mcp) => {
                Call::new(&self.mcp_name(&McpTool::from(mcp)), mcp.input.clone().into())
            }
            Action::Subagent(subagent) => Call::new(
                "task",
                json!({"description": "Scripted task", "prompt": subagent.prompt, "subagent_type": "general"}),
            ),
            Action::Tool(tool) => Call::new(&tool.name, tool.input.clone()),
        }])
    }

    fn skills_listed(&self, text: &str) -> Vec<OfferedSkill> {
        skills_in_xml(text)
    }

    fn skill_marked(&self, text: &str) -> Option<String> {
        Some(pattern!(r#"\A<skill_content name="([^"]+)">"#).captures(text)?[1].to_owned())
    }

    fn role(&self, started: &Execution) -> Role {
        started.shells_only()
    }

    fn mcp_name(&self, mcp: &McpTool) -> String {
        format!("{}_{}", mcp.server, mcp.tool)
    }
}

/// OpenCode has no result event, and exits with 0 when it stops in the middle of a task.
fn ending(events: &[Value], output: &Output) -> Ending {
    if let Some(event) = events.iter().rfind(|event| event["type"] == "error") {
        let message = string(&event["error"]["data"]["message"]);
        return Ending::broken(format!("OpenCode stopped with an error: {message}"));
    }
    let last_step = events.iter().rfind(|event| event["type"] == "step_finish");
    match last_step.and_then(|step| step["part"]["reason"].as_str()) {
        Some("stop" | "length") if output.code == 0 => Ending::Finished,
        Some(reason) if output.code == 0 => {
            Ending::broken(format!("OpenCode stopped in the middle of its work ({reason})"))
        }
        _ => crashed(output),
    }
}

fn was_refused(call: &Value) -> bool {
    let error = string(&call["state"]["error"]);
    call["tool"] == "invalid"
        || error.contains("specified a rule")
        || error.contains("rejected permission")
}

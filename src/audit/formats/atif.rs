//! A trajectory in the Agent Trajectory Interchange Format, as Harbor and skilljig write it.

use serde::Deserialize;
use serde_json::{Value, json};

use super::codex;
use super::json::{Loose, Scalar, Text, without_lone_surrogates};
use super::thread::{Thread, calls_in};
use crate::error::{Error, Result};
use crate::observation::{CallEnding, Said, SavedConversation, SavedStep};
use crate::protocol::string;

const KNOWN_AGENTS: [&str; 5] = ["claude", "codex", "copilot", "gemini", "opencode"];
const SUBAGENT_TOOLS: [&str; 4] = ["Agent", "task", "spawn_agent", "invoke_agent"];
/// The tools of other agents that are known to do nothing that a neutral name stands for.
const WITHOUT_EFFECT: [&str; 3] = ["think", "task_tracker", "mark_task_complete"];

#[derive(Default, Deserialize)]
#[serde(default)]
struct Trajectory {
    agent: Loose<Agent>,
    steps: Loose<Step>,
    subagent_trajectories: Loose<Box<Trajectory>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Agent {
    name: Text,
    extra: Value,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Step {
    timestamp: Text,
    source: Text,
    message: Text,
    tool_calls: Loose<Call>,
    observation: Loose<Observation>,
    extra: Loose<Extra>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Call {
    tool_call_id: Text,
    function_name: Text,
    arguments: Value,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Observation {
    results: Loose<CallResult>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct CallResult {
    source_call_id: Text,
    content: Text,
}

/// What Harbor and skilljig add. The format itself has no flag for an error.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Extra {
    is_sidechain: Scalar,
    by_subagent: Scalar,
    tool_result_is_error: Scalar,
    status: Text,
}

#[derive(Default)]
struct Reader {
    about: SavedConversation,
    main: Thread,
    /// The format does not say which call started a subagent.
    subagents: Thread,
}

pub(super) fn read(text: &str) -> Result<SavedConversation> {
    let trajectory: Trajectory = serde_json::from_str(text)
        .or_else(|_| serde_json::from_str(&without_lone_surrogates(text)))
        .map_err(|cause| {
            let fault = if cause.is_eof() { "cut off" } else { "damaged" };
            Error::input(format!("this ATIF file is {fault} at line {}", cause.line()))
                .remedy("copy the whole file again")
        })?;
    let Agent { name, extra } = trajectory.agent.object().unwrap_or_default();
    let mut reader = Reader::default();
    reader.about.agent = KNOWN_AGENTS.into_iter().find(|known| name.starts_with(known));
    reader.about.cwd = extra["cwd"].as_str().or(extra["cwds"][0].as_str()).map(str::to_owned);
    reader.about.commit = extra["git"]["commit_hash"].as_str().map(str::to_owned);
    for step in trajectory.steps.objects() {
        reader.add(step, false);
    }
    let mut other_subagents = Vec::new();
    for subagent in trajectory.subagent_trajectories.objects() {
        let inline = std::mem::take(&mut reader.subagents);
        subagent.steps.objects().into_iter().for_each(|step| reader.add(step, true));
        other_subagents.push(std::mem::replace(&mut reader.subagents, inline).steps);
    }
    reader.end_subagents();
    other_subagents.push(reader.subagents.steps);
    if other_subagents.iter().any(|steps| has_calls(steps)) {
        for call in calls_in(&mut reader.main.steps).filter(|it| is_subagent_tool(&it.name)) {
            call.subagent.get_or_insert_default();
        }
    }
    Ok(SavedConversation { steps: reader.main.steps, other_subagents, ..reader.about })
}

fn is_subagent_tool(name: &str) -> bool {
    SUBAGENT_TOOLS.contains(&name)
}

fn has_calls(steps: &[SavedStep]) -> bool {
    steps.iter().any(|step| matches!(step.said, Said::Call(_)))
}

impl Reader {
    fn add(&mut self, step: Step, is_of_subagent: bool) {
        let extra = step.extra.object().unwrap_or_default();
        let is_aside =
            is_of_subagent || extra.is_sidechain.is_true() || extra.by_subagent.is_true();
        if !is_aside {
            self.end_subagents();
        }
        let thread = if is_aside { &mut self.subagents } else { &mut self.main };
        thread.now = step.timestamp.time();
        match &*step.source {
            "user" if step.message.starts_with("Base directory for this skill:") => {
                thread.add(Said::Context(step.message.0));
            }
            "user" if !step.message.is_empty() => thread.add_prompt(step.message.0, None),
            "agent" => thread.add_words(step.message.0),
            _ => {}
        }
        let mut ids = Vec::new();
        for call in step.tool_calls.objects() {
            if &*call.function_name == "finish" {
                thread.add_words(string(&call.arguments["message"]));
                continue;
            }
            let (name, input) =
                in_known_terms(call.function_name.0, call.arguments, &mut self.about);
            ids.push(call.tool_call_id.0.clone());
            thread.add_call(call.tool_call_id.0, name, input);
        }
        for result in step.observation.object().unwrap_or_default().results.objects() {
            let id = match &ids[..] {
                [only] if result.source_call_id.is_empty() => only,
                _ => &result.source_call_id.0,
            };
            let (is_error, ending) = extra.ending();
            if let Some(call) = thread.add_result(id, result.content.0, is_error) {
                call.ending = ending;
            }
        }
    }

    /// Gives the steps of subagents so far to the main agent's last call that started one.
    fn end_subagents(&mut self) {
        if self.subagents.steps.is_empty() {
            return;
        }
        let calls = calls_in(&mut self.main.steps);
        if let Some(call) = calls.filter(|call| is_subagent_tool(&call.name)).last() {
            let steps = std::mem::take(&mut self.subagents).steps;
            call.subagent.get_or_insert_default().extend(steps);
        }
    }
}

impl Extra {
    /// With whether the result is an error.
    fn ending(&self) -> (bool, CallEnding) {
        match (&*self.status, self.tool_result_is_error.flag()) {
            ("succeeded", _) | (_, Some(false)) => (false, CallEnding::AsResultSays),
            ("failed", _) => (true, CallEnding::AsResultSays),
            ("refused", _) | (_, Some(true)) => (true, CallEnding::FailedOrRefused),
            _ => (false, CallEnding::NotSaved),
        }
    }
}

/// A call as today's version of its agent would make it. For an unknown agent, as Claude Code would.
fn in_known_terms(name: String, input: Value, about: &mut SavedConversation) -> (String, Value) {
    match about.agent {
        Some("claude") if name == "Task" => ("Agent".to_owned(), input),
        // ATIF wraps the text of a free-form tool in an object.
        Some("codex")
            if ["exec", "apply_patch"].contains(&&*name) && input["input"].is_string() =>
        {
            (name, input["input"].clone())
        }
        Some("codex") => codex::in_todays_terms(name, input),
        Some(_) => (name, input),
        None => match as_claude_code(&name, &input) {
            Some((name, input)) => (name.to_owned(), input),
            None => {
                let cause = format!("skilljig does not know what this agent's tool {name} does");
                let is_known = WITHOUT_EFFECT.contains(&&*name) || name.starts_with("mcp__");
                if !is_known && !about.gaps.contains(&cause) {
                    about.gaps.push(cause);
                }
                (name, input)
            }
        },
    }
}

fn as_claude_code<'a>(name: &'a str, input: &Value) -> Option<(&'a str, Value)> {
    let path = &input["path"];
    Some(match (name, input["command"].as_str()) {
        ("Bash" | "Read" | "Write" | "Edit" | "Skill", _) => (name, input.clone()),
        ("bash" | "shell" | "execute_bash" | "bash_command" | "run_shell_command", command) => {
            ("Bash", json!({"command": command.or(input["keystrokes"].as_str())?}))
        }
        // The one file tool of OpenHands and others.
        ("str_replace_editor" | "file_editor", Some(action)) => match action {
            "view" => ("Read", json!({"file_path": path})),
            "create" => ("Write", json!({"file_path": path, "content": input["file_text"]})),
            "str_replace" => {
                let (old, new) = (&input["old_str"], &input["new_str"]);
                ("Edit", json!({"file_path": path, "old_string": old, "new_string": new}))
            }
            _ => return None,
        },
        _ => return None,
    })
}

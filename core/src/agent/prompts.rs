//! Claude Code's way to ask a user when it has no terminal: it calls a tool of an MCP server.
//!
//! The gateway is that server. Questions come the same way, as a prompt for the question tool.

use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::interface::PATIENCE_MS;
use super::{Invocation, Launch};
use crate::error::{Error, Result};
use crate::input::bundle::File;
use crate::protocol::{Call, items, string};
use crate::sandbox::Port;

pub const PATH: &str = "/skilljig/user";
pub const TOOL: &str = "prompt";
pub(super) const QUESTION_TOOL: &str = "AskUserQuestion";
const SERVER: &str = "skilljig-user";
const STATE_FILE: &str = ".claude.json";

/// The input of the prompt tool.
#[derive(Debug, Deserialize)]
pub struct Prompt {
    tool_name: String,
    input: Map<String, Value>,
    tool_use_id: String,
}

pub enum Decision {
    Allow,
    Refuse,
    /// One for each of [`Prompt::questions`].
    Answer(Vec<String>),
    /// The user says nothing, and the agent stops.
    Leave,
}

/// One question of a call of the question tool.
pub struct Choice {
    pub question: String,
    pub options: Vec<String>,
}

impl Prompt {
    pub fn call(&self) -> Call {
        Call {
            id: self.tool_use_id.clone(),
            ..Call::new(&self.tool_name, self.input.clone().into())
        }
    }

    /// `None` for a permission prompt.
    pub fn questions(&self) -> Option<Vec<Choice>> {
        if self.tool_name != QUESTION_TOOL {
            return None;
        }
        let choices = items(self.input.get("questions")?).iter().map(|asked| Choice {
            question: string(&asked["question"]),
            options: items(&asked["options"]).iter().map(|it| string(&it["label"])).collect(),
        });
        Some(choices.collect())
    }

    /// The result of the prompt tool.
    pub fn result(&self, decision: Decision) -> Value {
        let mut input = self.input.clone();
        match decision {
            Decision::Allow => json!({"behavior": "allow", "updatedInput": input}),
            Decision::Refuse => {
                json!({"behavior": "deny", "message": "The user refused this call."})
            }
            Decision::Leave => {
                json!({"behavior": "deny", "message": "No answer.", "interrupt": true})
            }
            Decision::Answer(replies) => {
                let questions = self.questions().into_iter().flatten().map(|it| it.question);
                input.insert("answers".into(), Value::from_iter(questions.zip(replies)));
                json!({"behavior": "allow", "updatedInput": input})
            }
        }
    }
}

pub(super) fn question(text: &str) -> Call {
    let options = ["Yes", "No"].map(|label| json!({"label": label, "description": label}));
    let asked =
        json!({"question": text, "header": "Question", "options": options, "multiSelect": false});
    Call::new(QUESTION_TOOL, json!({"questions": [asked]}))
}

/// Has `claude` send its prompts to the gateway, which joins its MCP `servers` for that.
pub(super) fn send_to_gateway(claude: &mut Invocation, servers: &mut Map<String, Value>) {
    let url = format!("{}{PATH}", Port::Model.url());
    servers.insert(SERVER.into(), json!({"type": "http", "url": url, "timeout": PATIENCE_MS}));
    claude.option("--permission-prompt-tool", &format!("mcp__{SERVER}__{TOOL}"));
}

/// Until its user has trusted the folder, Claude Code ignores a project's `allow` rules, its
/// subagents' hooks, and imports from outside the folder in which it starts.
pub(super) fn trust_workspace(claude: &mut Invocation, launch: &Launch) -> Result<()> {
    #[derive(Default, Deserialize, serde::Serialize)]
    struct State {
        #[serde(default)]
        projects: std::collections::BTreeMap<String, Map<String, Value>>,
        #[serde(flatten)]
        rest: Map<String, Value>,
    }
    let given = launch.home.get(STATE_FILE).map(|file| serde_json::from_slice(file.content()));
    let mut state: State = given
        .transpose()
        .map_err(|cause| {
            let (line, column) = (cause.line(), cause.column());
            Error::input(format!(
                "{STATE_FILE} in `home` is invalid at line {line}, column {column}"
            ))
            .remedy("write a JSON object, in which `projects` maps each folder to an object")
        })?
        .unwrap_or_default();
    for folder in [launch.workspace, launch.cwd] {
        let project = state.projects.entry(folder.trim_end_matches('/').to_owned()).or_default();
        project.insert("hasTrustDialogAccepted".into(), true.into());
        project.entry("hasClaudeMdExternalIncludesApproved").or_insert(true.into());
    }
    claude.amended_home.insert(STATE_FILE, File::plain(json!(state).to_string()));
    Ok(())
}

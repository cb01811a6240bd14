//! A rollout of Codex.

use serde::Deserialize;
use serde_json::{Value, json};

use super::json::{Damage, Loose, Scalar, Text, for_each_object};
use super::thread::Thread;
use crate::observation::{CallEnding, Said, SavedConversation};
use crate::protocol::{items, string};
use crate::util::text::{pattern, shell_quote};

#[derive(Default, Deserialize)]
#[serde(default)]
struct Line {
    timestamp: Text,
    #[serde(rename = "type")]
    kind: Text,
    payload: Loose<Payload>,
}

/// The fields of every kind of payload that is read.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Payload {
    #[serde(rename = "type")]
    kind: Text,
    cwd: Text,
    git: Loose<Git>,
    parent_thread_id: Text,
    source: Loose<Source>,
    message: Text,
    last_agent_message: Text,
    item: Loose<Box<Payload>>,
    num_turns: Scalar,
    role: Text,
    content: Text,
    call_id: Text,
    namespace: Text,
    name: Text,
    arguments: Text,
    input: Value,
    action: Value,
    output: Text,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Git {
    commit_hash: Text,
    branch: Text,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Source {
    subagent: Option<Scalar>,
}

pub(super) fn read(text: &str) -> (SavedConversation, Damage) {
    let mut conversation = SavedConversation { agent: Some("codex"), ..Default::default() };
    let mut thread = Thread::default();
    let damage = for_each_object(text, |line: Line| {
        let Some(payload) = line.payload.object() else { return };
        thread.now = line.timestamp.time();
        match &*line.kind {
            // A resumed or forked rollout has several.
            "session_meta" if conversation.cwd.is_none() => add_start(&mut conversation, payload),
            "event_msg" => add_event(&mut thread, payload),
            "response_item" => add_item(&mut thread, payload),
            _ => {}
        }
    });
    (SavedConversation { steps: thread.steps, ..conversation }, damage)
}

fn add_start(conversation: &mut SavedConversation, start: Payload) {
    let git = start.git.object().unwrap_or_default();
    conversation.cwd = start.cwd.filled();
    conversation.commit = git.commit_hash.filled();
    conversation.branch = git.branch.filled();
    let is_subagent = start.source.object().is_some_and(|source| source.subagent.is_some());
    if is_subagent || !start.parent_thread_id.is_empty() {
        conversation.gaps.push("this rollout is a subagent's part of a conversation".to_owned());
    }
}

/// Prompts come from events, since the user's messages to the model also hold what Codex injects.
fn add_event(thread: &mut Thread, event: Payload) {
    match &*event.kind {
        "user_message" => add_prompt(thread, event.message.0),
        "item_completed" => {
            if let Some(item) = event.item.object().filter(|item| &*item.kind == "UserMessage") {
                add_prompt(thread, item.content.0);
            }
        }
        "agent_message" => thread.add_words(event.message.0),
        "task_complete" => thread.add_words(event.last_agent_message.0),
        "thread_rolled_back" => {
            let turns = event.num_turns.number().unwrap_or(0).min(thread.steps.len() as i64);
            (0..turns).for_each(|_| thread.take_back_turn());
        }
        _ => {}
    }
}

fn add_prompt(thread: &mut Thread, text: String) {
    // Some versions tell of one prompt in both ways.
    let last = thread.steps.iter().rfind(|step| !matches!(step.said, Said::Context(_)));
    let is_repeated =
        last.is_some_and(|step| matches!(&step.said, Said::Prompt(same) if same.text == text));
    if !is_repeated && !text.is_empty() {
        thread.add_prompt(text, None);
    }
}

fn add_item(thread: &mut Thread, item: Payload) {
    let name = match item.namespace.starts_with("mcp__") {
        true => format!("{}__{}", item.namespace.trim_end_matches('_'), item.name.0),
        false => item.name.0,
    };
    let (name, input) = match &*item.kind {
        "function_call" => {
            let arguments = item.arguments.0;
            (name, serde_json::from_str(&arguments).unwrap_or(arguments.into()))
        }
        "custom_tool_call" => (name, item.input),
        "local_shell_call" => ("shell".to_owned(), item.action),
        "web_search_call" => ("web_search".to_owned(), item.action),
        "function_call_output" | "custom_tool_call_output" => {
            return add_result(thread, &item.call_id, item.output.0);
        }
        "message" if &*item.role == "assistant" => return thread.add_words(item.content.0),
        "message" if &*item.role == "user" => return thread.add(Said::Context(item.content.0)),
        _ => return,
    };
    let (name, input) = in_todays_terms(name, input);
    thread.add_call(item.call_id.0, name, input);
}

/// Earlier versions had other shell tools, of which one took a list of words.
pub(super) fn in_todays_terms(name: String, input: Value) -> (String, Value) {
    if !["shell", "shell_command"].contains(&name.as_str()) || input.get("command").is_none() {
        return (name, input);
    }
    let words = Vec::from_iter(items(&input["command"]).iter().map(string));
    let command = match &words[..] {
        [] => string(&input["command"]),
        [_shell, flag, script] if ["-c", "-lc"].contains(&flag.as_str()) => script.clone(),
        _ => Vec::from_iter(words.iter().map(|word| shell_quote(word))).join(" "),
    };
    let mut today = json!({"cmd": command});
    if let Some(folder) = input.get("workdir") {
        today["workdir"] = folder.clone();
    }
    ("exec_command".to_owned(), today)
}

fn add_result(thread: &mut Thread, id: &str, output: String) {
    let is_refused = pattern!(r"\A[^\n]{0,80}rejected by user").is_match(&output);
    if let Some(call) = thread.add_result(id, output, false).filter(|_| is_refused) {
        call.ending = CallEnding::Refused;
    }
}

//! A rollout of Codex.

use serde_json::Value;

use super::conversation::{Conversation, SavedCall, text_of, words_in};
use crate::protocol::string;
use crate::util::text::pattern;

pub(super) fn read(lines: impl Iterator<Item = Value>) -> Conversation {
    let mut conversation = Conversation { agent: Some("codex"), ..Conversation::default() };
    for line in lines {
        let payload = &line["payload"];
        match line["type"].as_str() {
            // A resumed or forked rollout has several.
            Some("session_meta") if conversation.cwd.is_none() => {
                conversation.cwd = text_of(&payload["cwd"]);
                conversation.commit = text_of(&payload["git"]["commit_hash"]);
                conversation.branch = text_of(&payload["git"]["branch"]);
                conversation.time = text_of(&line["timestamp"]);
            }
            Some("event_msg") => add_event(&mut conversation, payload),
            Some("response_item") => add_item(&mut conversation, payload),
            _ => {}
        }
    }
    conversation
}

/// Prompts come from events, since the user's messages to the model also hold what Codex injects.
fn add_event(conversation: &mut Conversation, event: &Value) {
    match event["type"].as_str() {
        Some("user_message") => add_prompt(conversation, string(&event["message"])),
        Some("item_completed") if event["item"]["type"] == "UserMessage" => {
            add_prompt(conversation, words_in(&event["item"]["content"]));
        }
        Some("agent_message") => conversation.add_words(string(&event["message"])),
        Some("task_complete") => conversation.add_words(string(&event["last_agent_message"])),
        Some("thread_rolled_back") => {
            let undone = event["num_turns"].as_u64().unwrap_or(0) as usize;
            conversation.turns.truncate(conversation.turns.len().saturating_sub(undone));
        }
        _ => {}
    }
}

fn add_prompt(conversation: &mut Conversation, prompt: String) {
    // Some versions tell of one prompt in both ways.
    let is_repeated = conversation.turns.last().is_some_and(|turn| {
        turn.prompt == prompt && turn.calls.is_empty() && turn.answer.is_empty()
    });
    if !is_repeated && !prompt.is_empty() {
        conversation.add_prompt(prompt);
    }
}

fn add_item(conversation: &mut Conversation, item: &Value) {
    let id = string(&item["call_id"]);
    let name = match item["namespace"].as_str() {
        Some(namespace) => {
            format!("{}__{}", namespace.trim_end_matches('_'), string(&item["name"]))
        }
        None => string(&item["name"]),
    };
    let (name, input) = match item["type"].as_str() {
        Some("function_call") => {
            (name, serde_json::from_str(&string(&item["arguments"])).unwrap_or_default())
        }
        Some("custom_tool_call") => (name, item["input"].clone()),
        Some("local_shell_call") => ("shell".to_owned(), item["action"].clone()),
        Some("web_search_call") => ("web_search".to_owned(), item["action"].clone()),
        Some("function_call_output" | "custom_tool_call_output") => {
            return add_result(conversation, &id, words_in(&item["output"]));
        }
        Some("message") if item["role"] == "assistant" => {
            return conversation.add_words(words_in(&item["content"]));
        }
        _ => return,
    };
    conversation.add_call(SavedCall { id, name, input, ..SavedCall::default() });
}

fn add_result(conversation: &mut Conversation, id: &str, output: String) {
    let Some(turn) = conversation.turns.last_mut() else { return };
    let Some(place) = turn.calls.iter().rposition(|call| call.id == id) else { return };
    if pattern!(r"\A[^\n]{0,80}rejected by user").is_match(&output) {
        turn.calls.remove(place);
    } else if turn.calls[place].is_mcp() {
        turn.calls[place].result = Some(output);
    }
}

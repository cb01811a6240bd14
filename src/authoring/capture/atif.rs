//! A trajectory in the Agent Trajectory Interchange Format, as Harbor writes it.

use serde_json::Value;

use super::conversation::{Conversation, SavedCall, text_of, words_in};
use crate::protocol::{items, string};

pub(super) fn is_one(document: &Value) -> bool {
    string(&document["schema_version"]).starts_with("ATIF-")
}

pub(super) fn read(document: &Value) -> Conversation {
    let agent = &document["agent"];
    let mut conversation = Conversation {
        agent: ["claude", "codex"]
            .into_iter()
            .find(|name| string(&agent["name"]).starts_with(name)),
        cwd: text_of(&agent["extra"]["cwd"]).or(text_of(&agent["extra"]["cwds"][0])),
        commit: text_of(&agent["extra"]["git"]["commit_hash"]),
        time: text_of(&document["steps"][0]["timestamp"]),
        ..Conversation::default()
    };
    for step in items(&document["steps"]) {
        let words = words_in(&step["message"]);
        if step["source"] == "user" && !words.is_empty() {
            conversation.add_prompt(words);
        } else if step["source"] == "agent" {
            conversation.add_words(words);
            for call in items(&step["tool_calls"]) {
                if call["function_name"] == "finish" {
                    conversation.add_words(string(&call["arguments"]["message"]));
                } else {
                    conversation.add_call(saved_call(call, &step["observation"]));
                }
            }
        }
    }
    conversation
}

fn saved_call(call: &Value, observation: &Value) -> SavedCall {
    let mut saved = SavedCall {
        id: string(&call["tool_call_id"]),
        name: string(&call["function_name"]),
        input: call["arguments"].clone(),
        ..SavedCall::default()
    };
    if saved.is_mcp() {
        let mut results = items(&observation["results"]).iter();
        let own = results.find(|result| result["source_call_id"] == call["tool_call_id"]);
        saved.result = own.map(|result| words_in(&result["content"]));
    }
    saved
}

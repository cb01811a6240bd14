//! OpenAI's Responses API.

use serde_json::{Value, json};

use super::exchange::{
    arguments, arguments_text, count, items, other_fields, said, string, texts, with_fields,
};
use super::{
    Block, Call, Client, Credential, Protocol, Reply, Request, Route, Stop, ToolResult, sse,
};
use crate::error::Result;
use crate::project::HostEnv;
use crate::run::Tokens;

pub struct Responses;

impl Protocol for Responses {
    fn route(&self, path: &str) -> Option<Route> {
        (path == "/responses").then_some(Route::Generate)
    }

    fn read_request(&self, request: &mut Request) {
        let body = &request.body;
        (request.model, request.stream) = (string(&body["model"]), body["stream"] == true);
        request.tools = tools_in(&body["tools"], "");
        request.texts.extend(
            said(false, &body["instructions"]).chain(said(true, &body["input"].as_str().into())),
        );
        for item in items(&body["input"]).iter().filter(|item| item["role"] != "assistant") {
            request.tools.extend(tools_in(&item["tools"], ""));
            if string(&item["type"]).ends_with("_output") {
                let id = string(&item["call_id"]);
                let text = texts(&item["output"]).join("\n");
                request.results.push(ToolResult { id, text, ..ToolResult::default() });
            } else if item["type"] != "reasoning" {
                request.texts.extend(said(item["role"] == "user", &item["content"]));
            }
        }
    }

    fn read_reply(&self, body: &str) -> Result<Reply, String> {
        let events = sse::objects(body)?;
        let is_last = |event: &&Value| {
            ["response.completed", "response.incomplete", "response.failed"]
                .iter()
                .any(|end| event["type"] == *end)
        };
        let whole = events.iter().find(|object| object["object"] == "response");
        let response = whole
            .or_else(|| Some(&events.iter().find(is_last)?["response"]))
            .ok_or(sse::INCOMPLETE)?;
        if let Some(status @ ("queued" | "in_progress" | "failed" | "cancelled")) =
            response["status"].as_str()
        {
            return Err(format!("the endpoint returned the status `{status}` instead of a reply"));
        }
        let done = events.iter().filter(|event| event["type"] == "response.output_item.done");
        let streamed: Vec<Value> = done.map(|event| event["item"].clone()).collect();
        let output = if streamed.is_empty() { items(&response["output"]) } else { &streamed };
        let usage = &response["usage"];
        let details = &usage["input_tokens_details"];
        let [cache_read, cache_write] =
            ["cached_tokens", "cache_write_tokens"].map(|key| count(&details[key]));
        let input =
            count(&usage["input_tokens"]).saturating_sub(cache_read).saturating_sub(cache_write);
        let mut parts = output.iter().flat_map(|item| items(&item["content"]));
        let stop = match &response["incomplete_details"] {
            cut if cut["reason"] == "content_filter" => Stop::Refusal,
            Value::Object(_) => Stop::Length,
            _ if parts.any(|part| part["type"] == "refusal") => Stop::Refusal,
            _ if response["end_turn"] == false => Stop::Pause,
            _ => Stop::Done,
        };
        let tokens = Tokens {
            input,
            output: count(&usage["output_tokens"]),
            cache_read,
            cache_write,
            ..Tokens::default()
        };
        Ok(Reply {
            blocks: output.iter().map(block_of).collect(),
            stop,
            tokens,
            ..Reply::default()
        })
    }

    fn write_reply(&self, reply: &Reply, request: &Request, serial: usize) -> String {
        let items = reply.blocks.iter().enumerate();
        let output = Vec::from_iter(
            items.map(|(index, block)| item_of(block, &format!("{serial:04}_{index}"))),
        );
        let Tokens { input, output: written, cache_read, cache_write, .. } = reply.tokens;
        let input = input.saturating_add(cache_read).saturating_add(cache_write);
        let cut = match reply.stop {
            Stop::Length => Some(json!({"reason": "max_output_tokens"})),
            Stop::Refusal => Some(json!({"reason": "content_filter"})),
            Stop::Done | Stop::Pause | Stop::Unmatched => None,
        };
        let status = if cut.is_some() { "incomplete" } else { "completed" };
        let mut response = json!({
            "id": format!("resp_{serial:04}"), "object": "response", "created_at": 0, "model": request.model,
            "status": "in_progress", "output": [],
        });
        let created = json!({"type": "response.created", "response": response});
        let usage = json!({
            "input_tokens": input,
            "input_tokens_details": {"cached_tokens": cache_read, "cache_write_tokens": cache_write},
            "output_tokens": written,
            "total_tokens": input.saturating_add(written),
        });
        (response["status"], response["output"]) = (status.into(), output.clone().into());
        (response["incomplete_details"], response["usage"]) = (cut.into(), usage);
        if reply.stop == Stop::Pause {
            response["end_turn"] = false.into();
        }
        if !request.stream {
            return response.to_string();
        }
        let last = json!({"type": format!("response.{status}"), "response": response});
        sse::stream(
            [created]
                .into_iter()
                .chain(output.iter().enumerate().flat_map(item_events))
                .chain([last]),
        )
    }

    fn key_variable(&self) -> &'static str {
        "OPENAI_API_KEY"
    }

    fn credential(&self, env: &HostEnv, _: Client) -> Result<Credential> {
        let found = ["OPENAI_API_KEY", "CODEX_API_KEY"]
            .into_iter()
            .find_map(|name| Some((name, env.get(name)?)));
        match (found, env.get("OPENAI_BASE_URL")) {
            (Some((source, key)), _) => Ok(Credential::bearer(
                env,
                "OPENAI_BASE_URL",
                "https://api.openai.com/v1",
                source,
                key,
            )),
            (None, Some(local_server)) => Ok(Credential::none_at(local_server)),
            (None, None) => Err(Credential::missing(
                "set OPENAI_API_KEY, or OPENAI_BASE_URL for a local server",
            )),
        }
    }
}

/// Tools in a namespace are named `namespace__tool`, except in the default one.
fn tools_in(tools: &Value, prefix: &str) -> Vec<(String, Value)> {
    let named = |tool: &Value| {
        let name = tool["name"].as_str().or(tool["type"].as_str()).unwrap_or_default();
        match (tool["type"] == "namespace", name) {
            (true, "functions") => tools_in(&tool["tools"], ""),
            (true, _) => tools_in(&tool["tools"], &format!("{name}__")),
            (false, _) => vec![(format!("{prefix}{name}"), tool.clone())],
        }
    };
    items(tools).iter().flat_map(named).collect()
}

fn block_of(item: &Value) -> Block {
    let call = |input: Value| {
        let mut extra =
            other_fields(item, &["type", "id", "status", "call_id", "name", "arguments", "input"]);
        // A function's arguments that are not JSON must not come back as a free-form call.
        if input.is_string() && item["type"] == "function_call" {
            extra.extend(other_fields(item, &["id", "status", "call_id", "name"]));
        }
        Block::Call(Call {
            id: string(&item["call_id"]),
            name: string(&item["name"]),
            input,
            extra,
        })
    };
    match item["type"].as_str() {
        Some("message") if item["phase"] != "commentary" => {
            let annotations =
                items(&item["content"]).iter().flat_map(|it| items(&it["annotations"]));
            let extra = json!({"phase": item["phase"], "annotations": Vec::from_iter(annotations)});
            Block::from_text(texts(&item["content"]).concat(), other_fields(&extra, &[]))
        }
        Some("function_call") => call(arguments(&string(&item["arguments"]))),
        Some("custom_tool_call") => call(item["input"].clone()),
        _ => Block::Other(item.clone()),
    }
}

fn item_of(block: &Block, serial: &str) -> Value {
    match block {
        Block::Text(text) => {
            let part = json!({"type": "output_text", "text": text, "annotations": []});
            json!({"type": "message", "id": format!("msg_{serial}"), "role": "assistant", "content": [part]})
        }
        Block::Annotated { text, extra } => {
            let mut item = item_of(&Block::Text(text.clone()), serial);
            for (name, value) in extra {
                let owner = if name == "annotations" { &mut item["content"][0] } else { &mut item };
                owner[name] = value.clone();
            }
            item
        }
        Block::Call(Call { id, name, input, extra }) => {
            let (kind, field) = if input.is_string() {
                ("custom_tool_call", "input")
            } else {
                ("function_call", "arguments")
            };
            with_fields(
                json!({"type": kind, "call_id": id, "name": name, field: arguments_text(input)}),
                extra,
            )
        }
        Block::Other(item) => item.clone(),
    }
}

/// Clients take a message's text from the deltas, and all else from the finished item.
fn item_events((index, item): (usize, &Value)) -> Vec<Value> {
    let of_item = |stage: &str, item: &Value| json!({"type": format!("response.output_item.{stage}"), "output_index": index, "item": item});
    let of_part = |kind: &str, field: &str, value: Value| json!({"type": kind, "item_id": item["id"], "output_index": index, "content_index": 0, field: value});
    let mut events = vec![of_item("added", item)];
    if item["type"] == "message" {
        events[0]["item"]["content"] = json!([]);
        let empty = json!({"type": "output_text", "text": "", "annotations": []});
        events.push(of_part("response.content_part.added", "part", empty));
        events.push(of_part(
            "response.output_text.delta",
            "delta",
            texts(&item["content"]).concat().into(),
        ));
    }
    events.push(of_item("done", item));
    events
}

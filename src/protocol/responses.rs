//! OpenAI's Responses API.

use serde_json::{Value, json};

use super::exchange::{
    arguments, arguments_text, count, items, other_fields, said, string, texts, with_fields,
};
use super::{Block, Call, Credential, Protocol, Reply, Request, Route, Stop, ToolResult, sse};
use crate::error::Result;
use crate::project::HostEnv;
use crate::run::Tokens;

pub(crate) struct Responses;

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
                let (id, text) = (string(&item["call_id"]), texts(&item["output"]).join("\n"));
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
        if let Some(message) = response["error"]["message"].as_str() {
            return Err(format!("the model's reply ended in an error: {message}"));
        }
        let done = events.iter().filter(|event| event["type"] == "response.output_item.done");
        let streamed: Vec<Value> = done.map(|event| event["item"].clone()).collect();
        let output = if streamed.is_empty() { items(&response["output"]) } else { &streamed };
        let (usage, cached) = (
            &response["usage"],
            count(&response["usage"]["input_tokens_details"]["cached_tokens"]),
        );
        let input = count(&usage["input_tokens"]).saturating_sub(cached);
        Ok(Reply {
            blocks: output.iter().map(block_of).collect(),
            stop: if response["incomplete_details"].is_object() {
                Stop::Length
            } else {
                Stop::Done
            },
            tokens: Tokens {
                input,
                output: count(&usage["output_tokens"]),
                cache_read: cached,
                cache_write: 0,
            },
        })
    }

    fn write_reply(&self, reply: &Reply, request: &Request, serial: usize) -> String {
        let output: Vec<Value> = reply.blocks.iter().map(item_of).collect();
        let (id, Tokens { input, output: written, cache_read, .. }) =
            (format!("resp_{serial:04}"), reply.tokens);
        let status = if reply.stop == Stop::Length { "incomplete" } else { "completed" };
        let response = json!({
            "id": id, "object": "response", "model": request.model, "status": status, "output": output,
            "incomplete_details": (reply.stop == Stop::Length).then(|| json!({"reason": "max_output_tokens"})),
            "usage": {
                "input_tokens": input.saturating_add(cache_read),
                "input_tokens_details": {"cached_tokens": cache_read},
                "output_tokens": written,
                "total_tokens": input.saturating_add(cache_read).saturating_add(written),
            },
        });
        if !request.stream {
            return response.to_string();
        }
        let created = json!({"type": "response.created", "response": {"id": id}});
        let done = |(index, item)| json!({"type": "response.output_item.done", "output_index": index, "item": item});
        let last = json!({"type": format!("response.{status}"), "response": response});
        sse::stream([created].into_iter().chain(output.iter().enumerate().map(done)).chain([last]))
    }

    fn credential(&self, env: &HostEnv) -> Result<Credential> {
        let found = ["OPENAI_API_KEY", "CODEX_API_KEY"]
            .into_iter()
            .find_map(|name| Some((name, env.get(name)?)));
        // A local server needs no key.
        let keyless = env.get("OPENAI_BASE_URL").map(|_| ("OPENAI_API_KEY", "none"));
        let (source, key) = found.or(keyless).ok_or_else(|| {
            Credential::missing("set OPENAI_API_KEY, or OPENAI_BASE_URL for a local server")
        })?;
        Ok(Credential::bearer(env, "OPENAI_BASE_URL", "https://api.openai.com/v1", source, key))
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
        Some("message") => Block::Text(texts(&item["content"]).concat()),
        Some("function_call") => call(arguments(&string(&item["arguments"]))),
        Some("custom_tool_call") => call(item["input"].clone()),
        _ => Block::Other(item.clone()),
    }
}

fn item_of(block: &Block) -> Value {
    match block {
        Block::Text(text) => {
            json!({"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text}]})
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

//! OpenAI's Chat Completions API, which Ollama, llama.cpp and most other servers speak too.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::exchange::{arguments, arguments_text, count, items, said, string, texts};
use super::{
    Block, Call, Credential, Protocol, Reply, Request, Responses, Route, Stop, ToolResult, sse,
};
use crate::error::Result;
use crate::project::HostEnv;
use crate::run::Tokens;

pub(crate) struct Chat;

impl Protocol for Chat {
    fn route(&self, path: &str) -> Option<Route> {
        (path == "/chat/completions").then_some(Route::Generate)
    }

    fn read_request(&self, request: &mut Request) {
        let body = &request.body;
        (request.model, request.stream) = (string(&body["model"]), body["stream"] == true);
        request.tools = items(&body["tools"])
            .iter()
            .map(|tool| (string(&tool["function"]["name"]), tool.clone()))
            .collect();
        for message in items(&body["messages"]) {
            match message["role"].as_str() {
                Some("assistant") => {}
                Some("tool") => {
                    let (id, text) =
                        (string(&message["tool_call_id"]), texts(&message["content"]).join("\n"));
                    request.results.push(ToolResult { id, text, ..ToolResult::default() });
                }
                role => request.texts.extend(said(role == Some("user"), &message["content"])),
            }
        }
    }

    fn read_reply(&self, body: &str) -> Result<Reply, String> {
        let chunks = sse::objects(body)?;
        let choices = || chunks.iter().map(|chunk| &chunk["choices"][0]);
        let stop = match choices()
            .find_map(|choice| choice["finish_reason"].as_str())
            .ok_or(sse::INCOMPLETE)?
        {
            "length" => Stop::Length,
            "content_filter" => Stop::Refusal,
            _ if choices().any(|it| {
                !string(&it.get("message").unwrap_or(&it["delta"])["refusal"]).is_empty()
            }) =>
            {
                Stop::Refusal
            }
            _ => Stop::Done,
        };
        let (mut text, mut calls) = (String::new(), BTreeMap::<u64, [String; 3]>::new());
        for piece in choices().map(|choice| choice.get("message").unwrap_or(&choice["delta"])) {
            text += &string(&piece["content"]);
            for (place, call) in (0..).zip(items(&piece["tool_calls"])) {
                let so_far = calls.entry(call["index"].as_u64().unwrap_or(place)).or_default();
                let parts =
                    [&call["id"], &call["function"]["name"], &call["function"]["arguments"]];
                so_far.iter_mut().zip(parts).for_each(|(whole, part)| *whole += &string(part));
            }
        }
        let calls = calls
            .into_values()
            .map(|[id, name, json]| Block::Call(Call { id, ..Call::new(&name, arguments(&json)) }));
        let usage = chunks
            .iter()
            .map(|chunk| &chunk["usage"])
            .rfind(|usage| usage.is_object())
            .unwrap_or(&Value::Null);
        let cache_read = count(&usage["prompt_tokens_details"]["cached_tokens"]);
        let input = count(&usage["prompt_tokens"]).saturating_sub(cache_read);
        Ok(Reply {
            blocks: (!text.is_empty())
                .then_some(Block::Text(text))
                .into_iter()
                .chain(calls)
                .collect(),
            stop,
            tokens: Tokens {
                input,
                output: count(&usage["completion_tokens"]),
                cache_read,
                ..Tokens::default()
            },
        })
    }

    fn write_reply(&self, reply: &Reply, request: &Request, serial: usize) -> String {
        let calls = reply.calls().enumerate().map(|(index, call)| {
            let function = json!({"name": call.name, "arguments": arguments_text(&call.input)});
            json!({"index": index, "id": call.id, "type": "function", "function": function})
        });
        let calls = Some(Vec::from_iter(calls)).filter(|calls| !calls.is_empty());
        let finish = match reply.stop {
            Stop::Length => "length",
            Stop::Refusal => "content_filter",
            _ if calls.is_some() => "tool_calls",
            _ => "stop",
        };
        let (kind, field) = if request.stream {
            ("chat.completion.chunk", "delta")
        } else {
            ("chat.completion", "message")
        };
        let Tokens { input, output, cache_read, .. } = reply.tokens;
        let completion = json!({
            "id": format!("chatcmpl-{serial:04}"), "object": kind, "created": 0, "model": request.model,
            "choices": [{"index": 0, "finish_reason": finish, field: {"role": "assistant", "content": reply.text(), "tool_calls": calls}}],
            "usage": {
                "prompt_tokens": input.saturating_add(cache_read),
                "prompt_tokens_details": {"cached_tokens": cache_read},
                "completion_tokens": output,
                "total_tokens": input.saturating_add(cache_read).saturating_add(output),
            },
        });
        if request.stream {
            sse::stream([completion]) + "data: [DONE]\n\n"
        } else {
            completion.to_string()
        }
    }

    fn credential(&self, env: &HostEnv) -> Result<Credential> {
        Responses.credential(env)
    }
}

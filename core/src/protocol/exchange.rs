//! What every model API has in common.

use http::HeaderMap;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{Client, Credential};
use crate::error::Result;
use crate::project::{HostEnv, ProtocolName};
use crate::run::{Doubt, Doubted, Tokens, Usage};
use crate::util::stored::is_default;
use crate::util::text::excerpt;

/// A model API, as the gateway needs to know it.
pub trait Protocol: Send + Sync {
    /// What a POST to `path` asks for. The real key goes to these paths only.
    fn route(&self, path: &str) -> Option<Route>;

    /// Fills in the neutral fields of `request` from its body.
    fn read_request(&self, request: &mut Request);

    /// Reads a whole response, streamed or not. `Err` says why it is no complete reply.
    fn read_reply(&self, body: &str) -> Result<Reply, String>;

    /// What a response that broke off is known to have cost.
    fn tokens_of_fragment(&self, _body: &str) -> Option<Tokens> {
        None
    }

    /// The response that gives `reply` to `request`. `serial` makes its ids unique.
    fn write_reply(&self, reply: &Reply, request: &Request, serial: usize) -> String;

    /// The provider's address and the user's key, from the usual variables.
    fn credential(&self, env: &HostEnv, client: Client) -> Result<Credential>;

    /// The one of those variables through which CI gives a key.
    fn key_variable(&self) -> &'static str;
}

impl ProtocolName {
    pub fn protocol(self) -> &'static dyn Protocol {
        match self {
            Self::Messages => &super::Messages,
            Self::Responses => &super::Responses,
            Self::Chat => &super::Chat,
            Self::Gemini => &super::Gemini,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Route {
    Generate,
    CountTokens,
}

#[derive(Debug, Default)]
pub struct Request {
    /// With its query.
    pub path: String,
    pub headers: HeaderMap,
    pub body: Value,

    pub model: String,
    pub stream: bool,
    /// Everything that the model is told, in order, except tool results and its own words.
    pub texts: Vec<Said>,
    pub results: Vec<ToolResult>,
    /// Each tool's name and whole definition.
    pub tools: Vec<(String, Value)>,
}

#[derive(Debug)]
pub struct Said {
    /// As opposed to a system or developer message.
    pub by_user: bool,
    pub text: String,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ToolResult {
    pub id: String,
    /// The tool's name, where the API matches results by that.
    pub name: String,
    pub text: String,
    pub is_error: bool,
}

impl Request {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    /// All that the model is told, tool results included.
    pub fn context(&self) -> impl Iterator<Item = &str> {
        self.texts
            .iter()
            .map(|said| &*said.text)
            .chain(self.results.iter().map(|result| &*result.text))
    }

    pub fn user_texts(&self) -> impl DoubleEndedIterator<Item = &str> {
        self.texts.iter().filter(|said| said.by_user).map(|said| &*said.text)
    }

    pub fn has_tool(&self, name: &str) -> bool {
        self.tools.iter().any(|(offered, _)| offered == name)
    }
}

/// One whole answer of the model.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Reply {
    pub blocks: Vec<Block>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub stop: Stop,
    pub tokens: Tokens,
    /// For a refusal, the policy under which the provider stopped the reply.
    #[serde(default, skip_serializing_if = "is_default")]
    pub category: Option<String>,
    /// The model that the reply named, if that is not the one that was asked for.
    #[serde(default, skip_serializing_if = "is_default")]
    pub other_model: Option<String>,
    /// About how many tokens the request had, if the server counted too few to have read it all.
    #[serde(default, skip_serializing_if = "is_default")]
    pub cut_from: Option<u64>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "lowercase")]
pub enum Stop {
    /// The model ended its turn, or waits for its tool calls.
    #[default]
    Done,
    Length,
    /// The provider's safety filter stopped it.
    Refusal,
    /// The provider could not hold the model to the request's JSON schema.
    Unmatched,
    /// The turn is not over, and the agent is to ask again.
    Pause,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Block {
    Text(String),
    /// Text with other fields of the API's, such as citations, a phase or a signature.
    Annotated {
        text: String,
        extra: Map<String, Value>,
    },
    Call(Call),
    /// Anything else, as the API has it: thinking with its signature, a hosted tool's result.
    Other(Value),
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Call {
    pub id: String,
    pub name: String,
    /// An object, or the text for a free-form tool.
    pub input: Value,
    /// The API's other fields, such as a namespace or a signature.
    #[serde(default, skip_serializing_if = "is_default")]
    pub extra: Map<String, Value>,
}

impl Call {
    pub fn new(name: &str, input: Value) -> Self {
        Self { name: name.to_owned(), input, ..Self::default() }
    }
}

impl Block {
    /// Fields that say nothing are left out.
    pub(super) fn from_text(text: String, mut extra: Map<String, Value>) -> Self {
        extra.retain(|_, value| !is_blank(value));
        if extra.is_empty() { Self::Text(text) } else { Self::Annotated { text, extra } }
    }

    /// A part of the model's answer.
    fn text(&self) -> Option<&str> {
        match self {
            Self::Text(text) | Self::Annotated { text, .. } => Some(text),
            Self::Call(_) | Self::Other(_) => None,
        }
    }

    /// What the model thought here, as far as its API shows that.
    pub fn thinking(&self) -> Option<String> {
        let text = match self {
            Self::Other(item) if item["type"] == "reasoning" => {
                [texts(&item["summary"]), texts(&item["content"])].concat().join("\n")
            }
            Self::Other(part) if part["thought"] == true => string(&part["text"]),
            Self::Other(block) => string(&block["thinking"]),
            Self::Annotated { extra, .. } => {
                string(extra.get("reasoning_content").or(extra.get("reasoning"))?)
            }
            Self::Text(_) | Self::Call(_) => return None,
        };
        Some(text).filter(|text| !text.is_empty())
    }

    /// What the model says here, be it its answer or a commentary on its work.
    pub fn words(&self) -> Option<String> {
        match self {
            Self::Other(item) if item["type"] == "message" => {
                Some(texts(&item["content"]).concat())
            }
            _ => self.text().map(str::to_owned),
        }
    }
}

impl Reply {
    pub fn calls(&self) -> impl Iterator<Item = &Call> {
        self.blocks
            .iter()
            .filter_map(|block| if let Block::Call(call) = block { Some(call) } else { None })
    }

    pub fn text(&self) -> String {
        self.blocks.iter().filter_map(Block::text).collect()
    }

    /// If the provider's filter stopped this reply of `model`, a sentence that says so.
    pub fn refusal(&self, model: &str) -> Option<String> {
        let category = self.category.as_ref().map(|it| format!(" (category: {})", excerpt(it)));
        let category = category.unwrap_or_default();
        (self.stop == Stop::Refusal)
            .then(|| format!("the provider's filter stopped a reply of {model}{category}"))
    }

    /// The reasons to think that this is not what `model` answers to the whole request.
    pub fn doubts(&self, model: &str) -> Vec<Doubted> {
        let mut doubts = Vec::new();
        if let Some(other) = &self.other_model {
            doubts.push(Doubt::OtherModel.because(format!(
                "the request was for {model}, but the reply came from {other}; turn off the \
                 endpoint's fallback, or ask for that model. This always happens with a \
                 deployment that has its own name, as on Azure"
            )));
        }
        if let Some(sent) = self.cut_from {
            let read = Usage::of_reply(self.tokens, None).input_tokens;
            doubts.push(Doubt::CutPrompt.because(format!(
                "the server read {read} tokens of a request that has about {sent}, so {model} did not see \
                 all of it; raise the server's context length, which for Ollama is OLLAMA_CONTEXT_LENGTH"
            )));
        }
        doubts
    }
}

/// The items of a JSON array; none for anything else.
pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// A JSON string; empty for anything else.
pub fn string(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

/// Many servers send every field that they know, used or not.
pub(super) fn is_blank(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(fields) => fields.values().all(is_blank),
        Value::Bool(_) | Value::Number(_) => false,
    }
}

/// Adds a streamed `piece` to the field `name`: texts and lists grow, and anything else is replaced.
pub(super) fn append(fields: &mut Map<String, Value>, name: String, piece: Value) {
    match (fields.get_mut(&name), piece) {
        (Some(Value::String(text)), Value::String(piece)) => text.push_str(&piece),
        (Some(Value::Array(list)), Value::Array(piece)) => list.extend(piece),
        (Some(_), Value::Null) => {}
        (_, piece) => drop(fields.insert(name, piece)),
    }
}

/// A JSON count; 0 for anything else.
pub(super) fn count(value: &Value) -> u64 {
    value.as_u64().unwrap_or(0)
}

/// The texts of a message's content, which is one string or a list of parts.
pub(super) fn texts(content: &Value) -> Vec<String> {
    let parts = items(content).iter().filter_map(|part| part["text"].as_str());
    content.as_str().into_iter().chain(parts).map(str::to_owned).collect()
}

pub(super) fn said(by_user: bool, content: &Value) -> impl Iterator<Item = Said> + use<> {
    texts(content).into_iter().map(move |text| Said { by_user, text })
}

/// A tool's input from its JSON text. Text that is not JSON stays text: the attempt still counts.
pub(super) fn arguments(json: &str) -> Value {
    // Inside a recording, a deeper one would pass the nesting that JSON is read to.
    serde_json::from_str(json)
        .ok()
        .filter(|input| depth(input) <= 64)
        .unwrap_or_else(|| json.into())
}

fn depth(value: &Value) -> usize {
    let below = items(value).iter().chain(value.as_object().into_iter().flat_map(Map::values));
    below.map(|inner| 1 + depth(inner)).max().unwrap_or(0)
}

/// The inverse of [`arguments`].
pub(super) fn arguments_text(input: &Value) -> String {
    input.as_str().map_or_else(|| input.to_string(), str::to_owned)
}

/// The fields of `object` other than `known`.
pub(super) fn other_fields(object: &Value, known: &[&str]) -> Map<String, Value> {
    let fields = object.as_object().into_iter().flatten();
    fields
        .filter(|(key, _)| !known.contains(&key.as_str()))
        .map(|(key, value)| (key.clone(), value.clone()))
        .collect()
}

pub(super) fn with_fields(mut object: Value, extra: &Map<String, Value>) -> Value {
    if let Value::Object(fields) = &mut object {
        fields.extend(extra.clone());
    }
    object
}

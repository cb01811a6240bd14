//! The model that `[judge]` names: where it is, and how it is asked for JSON.

use std::sync::{Arc, OnceLock};

use base64::prelude::{BASE64_STANDARD, Engine};
use hyper::header::{HeaderName, HeaderValue};
use serde_json::{Value, json};

use super::files::Attachment;
use crate::error::{Error, Result};
use crate::gateway::{Budget, Provider};
use crate::project::{HostEnv, JudgeApi, JudgeConfig, Options, Project};
use crate::protocol::{Certificates, Chat, Client, Credential, Messages, Protocol, Reply, Request};
use crate::run::Usage;
use crate::sandbox::Progress;

const DEFAULT_MODEL: &str = "claude-sonnet-5-6";
/// A model's thinking counts too.
const MAX_TOKENS: u32 = 16_000;

pub(crate) struct SecondModel {
    config: JudgeConfig,
    name: Option<String>,
    env: HostEnv,
    budget: Arc<Budget>,
    progress: Progress,
    provider: OnceLock<Result<Provider>>,
}

pub(super) struct Query<'a> {
    pub system: String,
    pub text: String,
    pub attachments: &'a [Attachment],
    /// What the reply is called, and the JSON Schema of each of its fields.
    pub name: &'static str,
    pub fields: Value,
}

impl SecondModel {
    pub(super) fn new(
        project: &Project,
        options: &Options,
        budget: Arc<Budget>,
        progress: Progress,
    ) -> Self {
        let config = project.config.judge.clone();
        let name = options
            .judge_model
            .clone()
            .or(config.model.clone())
            .or((config.provider == JudgeApi::Anthropic).then(|| DEFAULT_MODEL.into()));
        Self { config, name, env: project.env.clone(), budget, progress, provider: OnceLock::new() }
    }

    pub(super) async fn ask(&self, query: &Query<'_>) -> Result<Reply> {
        let provider = self.provider()?;
        provider.ask(self.protocol(), &self.request(query, &provider.credential)?).await
    }

    pub(super) fn usage_of(&self, reply: &Reply) -> Result<Usage> {
        Ok(Usage::of_reply(reply.tokens, self.budget.prices.cost(self.name()?, reply.tokens)))
    }

    pub(super) fn name(&self) -> Result<&str> {
        self.name.as_deref().ok_or_else(|| {
            Error::input("the judge has no model").remedy("set `model` in [judge] in skilljig.toml")
        })
    }

    fn protocol(&self) -> &'static dyn Protocol {
        if self.config.provider == JudgeApi::Anthropic { &Messages } else { &Chat }
    }

    /// `Err` if the judge could not be asked.
    pub fn provider(&self) -> Result<&Provider> {
        let provider = self.provider.get_or_init(|| {
            self.name()?;
            Provider::new(self.credential()?, self.budget.clone(), self.progress.clone())
        });
        provider.as_ref().map_err(|error| error.clone().context("for the judge"))
    }

    /// Why it takes no more questions, once that is so.
    pub fn stopped(&self) -> Option<&Error> {
        self.provider.get()?.as_ref().ok()?.stopped()
    }

    fn credential(&self) -> Result<Credential> {
        const KEY: &str = "SKILLJIG_JUDGE_API_KEY";
        let credential = match (self.env.get("SKILLJIG_JUDGE_BASE_URL"), &self.config.base_url) {
            (Some(url), _) => self
                .env
                .get(KEY)
                .map_or(Credential::none_at(url), |key| Credential::at(url, KEY, key)),
            // A project's file must not choose where the user's key goes.
            (None, Some(url)) => Credential::none_at(url),
            (None, None) => return self.protocol().credential(&self.env, Client::Judge),
        };
        let credential = Credential { certificates: Certificates::of(&self.env), ..credential };
        Ok(if self.config.provider == JudgeApi::Anthropic {
            credential.in_header("x-api-key")
        } else {
            credential
        })
    }

    fn request(&self, query: &Query, credential: &Credential) -> Result<Request> {
        let model = self.name()?;
        let Query { system, fields, name, .. } = query;
        let required = Vec::from_iter(fields.as_object().into_iter().flat_map(|it| it.keys()));
        let schema = json!({"type": "object", "properties": fields, "required": required, "additionalProperties": false});
        let user = json!({"role": "user", "content": self.content(query)});
        let (path, body) = match self.config.provider {
            JudgeApi::Anthropic if !credential.takes_json_schema => {
                let system =
                    format!("{system}\n\nReply with nothing but JSON of this schema: {schema}");
                (
                    "/v1/messages",
                    json!({"model": model, "max_tokens": MAX_TOKENS, "system": system, "messages": [user]}),
                )
            }
            JudgeApi::Anthropic => (
                "/v1/messages",
                json!({
                    "model": model, "max_tokens": MAX_TOKENS, "system": system, "messages": [user],
                    "output_config": {"format": {"type": "json_schema", "schema": schema}},
                }),
            ),
            JudgeApi::OpenAi => (
                "/chat/completions",
                json!({
                    "model": model, "messages": [{"role": "system", "content": system}, user],
                    "response_format": {"type": "json_schema", "json_schema": {"name": name, "strict": true, "schema": schema}},
                }),
            ),
        };
        let headers = [("content-type", "application/json"), ("anthropic-version", "2023-06-01")];
        let headers = headers
            .map(|(name, value)| (HeaderName::from_static(name), HeaderValue::from_static(value)));
        Ok(Request {
            path: path.into(),
            headers: headers.into_iter().collect(),
            body,
            model: model.into(),
            ..Request::default()
        })
    }

    fn content(&self, query: &Query) -> Value {
        if query.attachments.is_empty() {
            return query.text.as_str().into();
        }
        let mut parts = vec![json!({"type": "text", "text": query.text})];
        for (number, Attachment { media_type, bytes }) in (1..).zip(query.attachments) {
            let data = BASE64_STANDARD.encode(bytes);
            let is_image = media_type.starts_with("image/");
            parts.push(
                json!({"type": "text", "text": format!("Attachment {number}, which is data too:")}),
            );
            parts.push(match self.config.provider {
                JudgeApi::Anthropic => json!({
                    "type": if is_image { "image" } else { "document" },
                    "source": {"type": "base64", "media_type": media_type, "data": data},
                }),
                JudgeApi::OpenAi if is_image => {
                    json!({"type": "image_url", "image_url": {"url": format!("data:{media_type};base64,{data}")}})
                }
                JudgeApi::OpenAi => json!({
                    "type": "file",
                    "file": {"filename": format!("{number}.pdf"), "file_data": format!("data:{media_type};base64,{data}")},
                }),
            });
        }
        parts.into()
    }
}

/// The whole reply must be the JSON. JSON inside other text may be the agent's, quoted.
pub(super) fn json_in(reply: &Reply) -> Option<Value> {
    serde_json::from_str(reply.text().trim().trim_start_matches("```json").trim_matches('`')).ok()
}

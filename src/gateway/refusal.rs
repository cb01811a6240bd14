//! What an endpoint's refusal means: to ask again, to give this request up, or to stop the run.

use std::time::{Duration, SystemTime};

use hyper::{HeaderMap, StatusCode};
use serde_json::Value;

use crate::error::Error;
use crate::protocol::Rejection;
use crate::util::text::{excerpt, pattern};

/// An endpoint that asks for a longer pause is out of quota, not busy.
const LONGEST_PAUSE: Duration = Duration::from_secs(600);
const OVERLOADED: u16 = 529;

pub(crate) struct Refusal {
    /// For an error inside a stream, the status that it would have had by itself.
    pub status: u16,
    pub headers: HeaderMap,
    pub text: String,
    pub was_in_stream: bool,
}

pub(super) enum Meaning {
    /// The same request may work later. Under a rate limit, all trials should wait.
    Transient { pause: Option<Duration>, is_rate_limit: bool },
    /// The CLI may ask in another way: with a compacted conversation, or without a feature.
    OfThisRequest,
    /// No request of the run can succeed.
    Lasting(Error),
}

impl Refusal {
    pub fn in_stream(error: &Value) -> Self {
        let kind = format!("{} {} {}", error["type"], error["code"], error["status"]);
        let by_number = [&error["code"], &error["status_code"]].into_iter().find_map(Value::as_u64);
        let by_name = [
            ("overloaded", OVERLOADED),
            ("rate_limit", 429),
            ("throttling", 429),
            ("authentication", 401),
            ("permission", 403),
            ("not_found", 404),
            ("invalid", 400),
            ("validation", 400),
            ("context_length", 400),
            ("policy", 400),
            ("content_filter", 400),
            ("too_large", 413),
        ];
        let by_name =
            by_name.into_iter().find(|(name, _)| kind.contains(name)).map(|(_, status)| status);
        let status =
            by_number.and_then(|it| u16::try_from(it).ok()).filter(|it| (400..600).contains(it));
        Self {
            status: status.or(by_name).unwrap_or(500),
            headers: HeaderMap::new(),
            text: error.to_string(),
            was_in_stream: true,
        }
    }

    pub fn describe(&self) -> String {
        if self.was_in_stream {
            format!("the model's reply ended in an error: {}", excerpt(&self.text))
        } else {
            format!("the API answered {}: {}", self.status, excerpt(&self.text))
        }
    }

    /// `None` unless the endpoint finds fault with the request, so that it is no use to repeat it.
    pub fn rejection(&self) -> Option<Rejection> {
        (!self.is_transient()).then(|| Rejection::new(self.status, self.was_in_stream, &self.text))
    }

    /// Bedrock answers 424 if the model itself has failed.
    fn is_transient(&self) -> bool {
        self.status >= 500 || [408, 409, 424, 429].contains(&self.status)
    }

    /// `source` is where the key came from.
    pub(super) fn meaning(&self, source: &str, model: &str) -> Meaning {
        if let Some((what, remedy)) = self.lasting(source, model) {
            let answer = if self.was_in_stream {
                String::new()
            } else {
                format!("answered {} and ", self.status)
            };
            let message = format!("the API {answer}{what}: {}", excerpt(&self.text));
            return Meaning::Lasting(Error::unmeasured(message).remedy(remedy));
        }
        if self.is_transient() && self.header("x-should-retry") != Some("false") {
            let pause = self.retry_after().map(|pause| pause.min(LONGEST_PAUSE));
            Meaning::Transient { pause, is_rate_limit: [429, OVERLOADED].contains(&self.status) }
        } else {
            Meaning::OfThisRequest
        }
    }

    /// The vendors disagree on the status: for money that is gone, it is 400, 402 or 429.
    fn lasting(&self, source: &str, model: &str) -> Option<(String, String)> {
        let is_out_of_quota = self.status == StatusCode::TOO_MANY_REQUESTS
            && (self.retry_after().is_some_and(|pause| pause > LONGEST_PAUSE)
                || self.header("anthropic-ratelimit-unified-status") == Some("rejected")
                || self.text.contains("PerDay"));
        let says = |pattern: &regex::Regex| pattern.is_match(&self.text);
        let is_over_limit =
            says(pattern!(r"(?i)API usage limits|(spend|usage)[ _]limit[ _](reached|exceeded)"));
        let (what, remedy) = if self.status == 401 || self.text.contains("API_KEY_INVALID") {
            ("refused the key".to_owned(), format!("check the key in {source}"))
        } else if self.text.contains("misalignment_policy_violation") {
            // It is a 403 about this one conversation.
            return None;
        } else if !is_over_limit
            && (self.status == 402
                || says(pattern!("insufficient_quota|billing_error|credit balance is too low")))
        {
            ("has no credit left".to_owned(), format!("add credit to the account of {source}"))
        } else if is_out_of_quota || is_over_limit {
            let remedy = format!(
                "raise the limit of the account of {source}, or wait until the limit resets"
            );
            ("says that a limit is reached".to_owned(), remedy)
        } else if let Some(agent) = self.outdated_cli() {
            let remedy = format!(
                "set `pypi` in [agents.{agent}] in skilljig.toml to a newer version, or choose another model"
            );
            (format!("needs a newer CLI for {model}"), remedy)
        } else if self.status == 403 {
            (
                "denied permission".to_owned(),
                format!("give the account of {source} access to {model}, or choose another model"),
            )
        } else if self.is_not_found() {
            (
                format!("does not know the model {model}"),
                "check --model, and the endpoint's address".to_owned(),
            )
        } else if (300..400).contains(&self.status) {
            (
                "sent a redirect, which skilljig does not follow because it could leak the key"
                    .to_owned(),
                "set the base URL to the endpoint's final address".to_owned(),
            )
        } else if self.text.contains("does not support tools") {
            (
                format!("does not support tools with {model}"),
                "choose a model that supports tool calls".to_owned(),
            )
        } else {
            return None;
        };
        Some((what, remedy))
    }

    /// The agent whose CLI is too old for the model.
    fn outdated_cli(&self) -> Option<&'static str> {
        let of_claude =
            pattern!(r"claude_code_version_too_old|Claude Code \S+ does not support this model");
        if of_claude.is_match(&self.text) {
            return Some("claude");
        }
        self.text.contains("requires a newer version of Codex").then_some("codex")
    }

    pub fn is_not_found(&self) -> bool {
        self.status == 404
            || pattern!("model_not_found|model identifier is invalid").is_match(&self.text)
    }

    fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    /// Gemini, and OpenAI inside a stream, have it in the text alone.
    fn retry_after(&self) -> Option<Duration> {
        if let Some(milliseconds) = self.header("retry-after-ms") {
            return seconds(milliseconds).map(|pause| pause / 1000);
        }
        if let Some(value) = self.header("retry-after") {
            return seconds(value).or_else(|| {
                httpdate::parse_http_date(value).ok()?.duration_since(SystemTime::now()).ok()
            });
        }
        let in_text =
            pattern!(r#"(?i)(?:"retryDelay": ?"|try again in )((?:[\d.]+(?:ms|[hms]))+)"#);
        humantime::parse_duration(&in_text.captures(&self.text)?[1]).ok()
    }
}

fn seconds(number: &str) -> Option<Duration> {
    Duration::try_from_secs_f64(number.parse().ok()?).ok()
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case::a_field_called_like_a_quota(r#"{"code": 400, "message": "maxPerDay is no number"}"#)]
    #[case::one_conversation(r#"{"code": 403, "message": "misalignment_policy_violation"}"#)]
    #[case::a_policy(r#"{"code": "cyber_policy"}"#)]
    fn a_refusal_of_one_request_is_neither_repeated_nor_ends_the_run(#[case] error: &str) {
        let refusal = Refusal::in_stream(&serde_json::from_str(error).unwrap());
        assert!(matches!(refusal.meaning("KEY", "model"), Meaning::OfThisRequest));
    }

    #[rstest]
    #[case("Please try again in 1.5s.", 1500)]
    #[case("Please try again in 20ms.", 20)]
    #[case("Please try again in 1m12s.", 72_000)]
    #[case(r#"{"retryDelay": "7s"}"#, 7000)]
    fn a_pause_is_found_in_the_text(#[case] text: &str, #[case] milliseconds: u64) {
        let refusal = Refusal { text: text.to_owned(), ..Refusal::in_stream(&Value::Null) };
        assert_eq!(refusal.retry_after(), Some(Duration::from_millis(milliseconds)));
    }
}

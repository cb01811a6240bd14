//! Replies from the provider. One `Provider` serves all trials of a run, so that they share its
//! rate limit, its refusal and the budget.

use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant, SystemTime};

use bytes::Bytes;
use futures_util::StreamExt;
use http_body_util::{BodyExt, StreamBody};
use hyper::StatusCode;
use hyper::body::Frame;
use hyper::header::{CONTENT_TYPE, HeaderMap, HeaderValue};
use secrecy::ExposeSecret;
use tokio::sync::mpsc;

use super::server::{Response, error_response, whole_response};
use super::{Budget, Gateway};
use crate::error::{Error, Result, with_causes};
use crate::protocol::{Credential, Protocol, Reply, Request};
use crate::run::Ending;
use crate::sync::locked;
use crate::text::{excerpt, pattern};
use crate::traffic::Failure;

const ATTEMPTS: u32 = 5;
const FIRST_BACKOFF: Duration = Duration::from_millis(500);
/// An endpoint that asks for a longer pause is out of quota, not busy.
const LONGEST_PAUSE: Duration = Duration::from_secs(600);
const LONGEST_SILENCE: Duration = Duration::from_secs(600);
const MAX_REPLY_BYTES: usize = 64 << 20;
/// They describe the hop to the gateway, or hold the dummy key.
const NOT_PASSED_ON: [&str; 8] = [
    "host",
    "connection",
    "content-length",
    "transfer-encoding",
    "accept-encoding",
    "authorization",
    "x-api-key",
    "x-goog-api-key",
];

pub(crate) struct Provider {
    client: reqwest::Client,
    credential: Credential,
    budget: Arc<Budget>,
    paused_until: Mutex<Instant>,
    stopped: OnceLock<Error>,
}

/// Why a request got no reply.
enum Refusal {
    Status(StatusCode, String),
    Other(String),
}

impl Refusal {
    fn describe(&self) -> String {
        match self {
            Self::Status(status, text) => {
                format!("the API answered {}: {}", status.as_u16(), excerpt(text))
            }
            Self::Other(cause) => cause.clone(),
        }
    }
}

impl Provider {
    pub fn new(credential: Credential, budget: Arc<Budget>) -> Result<Self> {
        if !reqwest::Url::parse(&credential.base_url)
            .is_ok_and(|url| url.scheme().starts_with("http"))
        {
            let error = Error::input(format!(
                "the model's base URL `{}` is not a URL",
                credential.base_url
            ));
            return Err(error.remedy("start it with https:// or http://"));
        }
        // A redirect could carry the key to another host.
        let client = reqwest::Client::builder().redirect(reqwest::redirect::Policy::none());
        let client =
            client.connect_timeout(Duration::from_secs(20)).read_timeout(LONGEST_SILENCE).build();
        let client = client.map_err(|cause| {
            Error::unmeasured(with_causes(&cause)).remedy("check the system's CA certificates")
        })?;
        Ok(Self {
            client,
            credential,
            budget,
            paused_until: Mutex::new(Instant::now()),
            stopped: OnceLock::new(),
        })
    }

    /// Whether the replies are the provider's own. Anything can answer at another address.
    pub fn is_provider(&self) -> bool {
        self.credential.is_provider
    }

    /// Why no more requests are sent, once that is so.
    pub fn stopped(&self) -> Option<&Error> {
        self.stopped.get()
    }

    /// `Err` if a request for `model` would not be sent.
    pub fn admits(&self, model: &str) -> Result<()> {
        if let Err(error) = self.budget.allows(model) {
            let _ = self.stopped.set(error);
        }
        self.stopped().cloned().map_or(Ok(()), Err)
    }

    /// Passes a reply on as it arrives, and logs it when it is whole.
    pub(super) async fn stream(
        self: &Arc<Self>,
        gateway: &Arc<Gateway>,
        protocol: &'static dyn Protocol,
        number: usize,
        request: &Request,
        body: Bytes,
    ) -> Result<Response, Failure> {
        let waiting = |pause| {
            let mut log = gateway.log();
            log.waited += pause;
            log.exchanges[number].last_heard = Instant::now() + pause;
        };
        let upstream = match self.send(request, body, waiting).await {
            Ok(upstream) => upstream,
            Err(refusal) => {
                let ending = Ending::broken(refusal.describe());
                let Refusal::Status(
                    status @ (StatusCode::BAD_REQUEST | StatusCode::PAYLOAD_TOO_LARGE),
                    text,
                ) = refusal
                else {
                    return Err(ending.into());
                };
                // The CLI needs this answer to compact a long conversation, or to drop a feature.
                gateway.log().close(number, Err(Failure { ending, can_be_rephrased: true }));
                return Ok(whole_response(status, false, text));
            }
        };
        let content_type = upstream.headers().get(CONTENT_TYPE).cloned();
        let (sender, mut chunks) = mpsc::unbounded_channel();
        let (provider, logger, model) = (self.clone(), gateway.clone(), request.model.clone());
        gateway.streams.spawn(async move {
            let pass_on = |chunk| {
                logger.log().exchanges[number].last_heard = Instant::now();
                let _ = sender.send(chunk);
            };
            let body = read_body(upstream, pass_on, sender.closed()).await;
            match provider.read_reply(protocol, &model, &body) {
                Err(_) if sender.is_closed() => {}
                Ok(reply) => logger.log().close(number, Ok(reply)),
                Err(cause) => {
                    let is_lasting =
                        pattern!(r#""code": ?"(context_length_exceeded|insufficient_quota)""#);
                    let ending = Ending::Broken { cause, transient: !is_lasting.is_match(&body) };
                    logger.log().close(number, Err(ending.into()));
                }
            }
        });
        let frames = futures_util::stream::poll_fn(move |task| chunks.poll_recv(task))
            .map(|chunk| Ok(Frame::data(chunk)));
        let mut response = Response::new(StreamBody::new(frames).boxed_unsync());
        response.headers_mut().extend(content_type.map(|value| (CONTENT_TYPE, value)));
        Ok(response)
    }

    /// One whole reply, for a request of skilljig's own.
    pub async fn ask(&self, protocol: &dyn Protocol, request: &Request) -> Result<Reply> {
        let response = self
            .send(request, request.body.to_string().into(), |_| ())
            .await
            .map_err(|refusal| Error::unmeasured(refusal.describe()))?;
        let body = self.text_of(response).await;
        self.read_reply(protocol, &request.model, &body).map_err(Error::unmeasured)
    }

    /// Charges for a response, also for one that turns out to be no whole reply.
    fn read_reply(
        &self,
        protocol: &dyn Protocol,
        model: &str,
        body: &str,
    ) -> Result<Reply, String> {
        let reply = protocol.read_reply(body);
        let tokens =
            reply.as_ref().map_or_else(|_| protocol.tokens_of_fragment(body), |it| Some(it.tokens));
        tokens.into_iter().for_each(|tokens| self.budget.charge(model, tokens));
        reply.map_err(|cause| self.redacted(&cause))
    }

    async fn text_of(&self, response: reqwest::Response) -> String {
        self.redacted(&read_body(response, drop, std::future::pending()).await)
    }

    /// For a request that costs nothing and is not logged.
    pub(super) async fn pass_on(&self, request: &Request, body: Bytes) -> Response {
        match self.send(request, body, |_| ()).await {
            Ok(upstream) => whole_response(StatusCode::OK, false, self.text_of(upstream).await),
            Err(Refusal::Status(status, text)) => whole_response(status, false, text),
            Err(Refusal::Other(cause)) => error_response(StatusCode::PAYMENT_REQUIRED, &cause),
        }
    }

    async fn send(
        &self,
        request: &Request,
        body: Bytes,
        waiting: impl Fn(Duration),
    ) -> Result<reqwest::Response, Refusal> {
        let (url, headers) =
            (format!("{}{}", self.credential.base_url, request.path), self.headers(request)?);
        let (mut attempt, mut not_before) = (1, Instant::now());
        loop {
            while let Some(pause) = {
                not_before.max(*locked(&self.paused_until)).checked_duration_since(Instant::now())
            } {
                waiting(pause);
                tokio::time::sleep(pause).await;
            }
            self.admits(&request.model).map_err(|error| Refusal::Other(error.to_string()))?;
            let backoff = FIRST_BACKOFF * 2u32.pow(attempt - 1);
            let (refusal, pause) = match self
                .client
                .post(&url)
                .headers(headers.clone())
                .body(body.clone())
                .send()
                .await
            {
                Ok(response) if response.status().is_success() => return Ok(response),
                Ok(response) => self.read_refusal(response, backoff).await,
                Err(cause) => {
                    let cause = with_causes(&cause.without_url());
                    (
                        Refusal::Other(format!("the model's endpoint cannot be reached: {cause}")),
                        Some(backoff),
                    )
                }
            };
            not_before = Instant::now() + pause.filter(|_| attempt < ATTEMPTS).ok_or(refusal)?;
            attempt += 1;
        }
    }

    /// The refusal, and the pause after which to try again, if that may help.
    async fn read_refusal(
        &self,
        response: reqwest::Response,
        backoff: Duration,
    ) -> (Refusal, Option<Duration>) {
        let (status, headers) = (response.status(), response.headers().clone());
        let (text, source) = (self.text_of(response).await, &self.credential.source);
        // Gemini refuses a key with 400. OpenAI says 429 when the money is gone, and Anthropic 400 or 402.
        let is_broke =
            pattern!("insufficient_quota|billing_error|credit balance is too low").is_match(&text);
        let lasting = if status == StatusCode::UNAUTHORIZED || text.contains("API_KEY_INVALID") {
            Some(("refused the key", format!("check the key in {source}")))
        } else {
            is_broke.then(|| ("has no credit left", format!("add some to the account of {source}")))
        };
        if let Some((what, remedy)) = lasting {
            let message =
                format!("the API answered {} and {what}: {}", status.as_u16(), excerpt(&text));
            let error = self.stopped.get_or_init(|| Error::unmeasured(message).remedy(remedy));
            return (Refusal::Other(error.to_string()), None);
        }
        let is_passing = status.is_server_error() || [408, 409, 429].contains(&status.as_u16());
        let is_final = headers.get("x-should-retry").is_some_and(|advice| advice == "false");
        let pause = Some(retry_after(&headers, &text).unwrap_or(backoff))
            .filter(|pause| is_passing && !is_final && *pause <= LONGEST_PAUSE);
        if let Some(pause) = pause.filter(|_| [429, 529].contains(&status.as_u16())) {
            let mut until = locked(&self.paused_until);
            *until = (*until).max(Instant::now() + pause);
        }
        (Refusal::Status(status, text), pause)
    }

    fn headers(&self, request: &Request) -> Result<HeaderMap, Refusal> {
        let Credential { header, scheme, key, feature, source, .. } = &self.credential;
        let mut headers = request.headers.clone();
        NOT_PASSED_ON.iter().for_each(|name| drop(headers.remove(*name)));
        let invalid =
            |_| Refusal::Other(format!("the key in {source} has a character that no key has"));
        let mut value =
            HeaderValue::try_from(format!("{scheme}{}", key.expose_secret())).map_err(invalid)?;
        value.set_sensitive(true);
        headers.insert(*header, value);
        if let Some((name, feature)) = feature {
            let listed = request
                .header(name)
                .map_or(feature.to_string(), |others| format!("{others},{feature}"));
            headers.insert(*name, listed.try_into().map_err(invalid)?);
        }
        Ok(headers)
    }

    /// Some endpoints quote the key in an error. A very short one is a placeholder, not a secret.
    fn redacted(&self, text: &str) -> String {
        let key = self.credential.key.expose_secret();
        if key.len() < 8 { text.to_owned() } else { text.replace(key, "[key]") }
    }
}

/// As much of a response as arrives before it ends, breaks, grows too long or is `unwanted`.
async fn read_body(
    response: reqwest::Response,
    on_chunk: impl Fn(Bytes),
    unwanted: impl Future<Output = ()>,
) -> String {
    let (mut chunks, mut whole) =
        (std::pin::pin!(response.bytes_stream().take_until(unwanted)), Vec::new());
    while whole.len() <= MAX_REPLY_BYTES
        && let Some(Ok(chunk)) = chunks.next().await
    {
        whole.extend_from_slice(&chunk);
        on_chunk(chunk);
    }
    String::from_utf8_lossy(&whole).into_owned()
}

/// Gemini has it in the `body` alone.
fn retry_after(headers: &HeaderMap, body: &str) -> Option<Duration> {
    let in_body = || {
        let seconds = pattern!(r#""retryDelay": ?"([\d.]+)s""#).captures(body)?[1].parse().ok()?;
        Duration::try_from_secs_f64(seconds).ok()
    };
    let header = |name| headers.get(name)?.to_str().ok();
    let seconds = |name, per_second: f64| {
        Duration::try_from_secs_f64(header(name)?.parse::<f64>().ok()? / per_second).ok()
    };
    let date = || {
        httpdate::parse_http_date(header("retry-after")?)
            .ok()?
            .duration_since(SystemTime::now())
            .ok()
    };
    seconds("retry-after-ms", 1000.0)
        .or_else(|| seconds("retry-after", 1.0))
        .or_else(date)
        .or_else(in_body)
}

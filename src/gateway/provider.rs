//! Replies from the provider. One `Provider` serves all trials of a run, so that they share its
//! rate limit, its refusal and the budget.
//!
//! A reply is passed on only once it is whole. Until then its request can be repeated, whatever
//! goes wrong, and the agent never acts on half a reply.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, Once, OnceLock};
use std::time::{Duration, Instant};

use bytes::Bytes;
use futures_util::StreamExt;
use hyper::StatusCode;
use hyper::header::{HeaderMap, HeaderName, HeaderValue};
use secrecy::ExposeSecret;

use super::Budget;
use super::prompt_cache::FirstToAsk;
use super::refusal::{Meaning, Refusal};
use crate::error::{Error, Result, with_causes};
use crate::protocol::{Credential, Protocol, Reply, Request, error_in};
use crate::sandbox::Progress;
use crate::util::sync::locked;
use crate::util::text::decode;

const ATTEMPTS: u32 = 5;
const FIRST_BACKOFF: Duration = Duration::from_millis(500);
/// A local model on a slow machine reads a long prompt for many minutes before its first word.
const LONGEST_SILENCE: Duration = Duration::from_secs(1800);
const MAX_REPLY_BYTES: usize = 64 << 20;
/// They describe the hop to the gateway, or hold the dummy key.
#[rustfmt::skip]
const NOT_PASSED_ON: [&str; 8] = [
    "host", "connection", "content-length", "transfer-encoding", "accept-encoding",
    "authorization", "x-api-key", "x-goog-api-key",
];

pub(crate) struct Provider {
    client: reqwest::Client,
    pub credential: Credential,
    budget: Arc<Budget>,
    progress: Progress,
    announced: Once,
    /// The first pause of a request whose endpoint names none. Each later one is twice as long.
    first_backoff: Duration,
    paused_until: Mutex<Instant>,
    has_replied: AtomicBool,
    stopped: OnceLock<Error>,
}

/// One request on its way to the provider.
pub(super) struct Outgoing<'a> {
    pub protocol: &'a dyn Protocol,
    pub request: &'a Request,
    pub body: Bytes,
    /// Told each time that the endpoint is heard from, and of each pause before a retry.
    pub on_wait: &'a (dyn Fn(Duration) + Sync),
}

/// Why an attempt, or in the end the request, got no reply.
pub(super) enum Fault {
    /// With the whole response, for a CLI that knows what to do about it.
    Refused(Refusal, String),
    /// The response broke off, or was no reply of a model.
    Garbled(String),
    Unreachable(String),
    /// No more requests are sent.
    Stopped(Error),
}

impl Fault {
    pub fn describe(&self) -> String {
        match self {
            Self::Refused(refusal, _) => refusal.describe(),
            Self::Garbled(cause) => cause.clone(),
            Self::Unreachable(cause) => format!("the model's endpoint cannot be reached: {cause}"),
            Self::Stopped(error) => error.to_string(),
        }
    }
}

impl Provider {
    /// Before its first request, it tells `progress` where that goes and who pays.
    pub fn new(credential: Credential, budget: Arc<Budget>, progress: Progress) -> Result<Self> {
        credential.check_address()?;
        // A redirect could carry the key to another host.
        let client = reqwest::Client::builder().redirect(reqwest::redirect::Policy::none());
        let client = super::certificates::with_certificates(client, &credential.certificates)?;
        let client =
            client.connect_timeout(Duration::from_secs(20)).read_timeout(LONGEST_SILENCE).build();
        let client = client.map_err(|cause| {
            Error::unmeasured(with_causes(&cause)).remedy("check the system's CA certificates")
        })?;
        Ok(Self {
            client,
            credential,
            budget,
            progress,
            announced: Once::new(),
            first_backoff: FIRST_BACKOFF,
            paused_until: Mutex::new(Instant::now()),
            has_replied: AtomicBool::new(false),
            stopped: OnceLock::new(),
        })
    }

    /// Why no more requests are sent, once that is so.
    pub fn stopped(&self) -> Option<&Error> {
        self.stopped.get()
    }

    /// Stops the run if the budget has no room for `model`. `Err` once it is stopped, for any cause.
    pub fn stop_unless_affordable(&self, model: &str) -> Result<()> {
        if let Err(error) = self.budget.allows(model) {
            let _ = self.stopped.set(error);
        }
        match self.stopped() {
            Some(error) => Err(error.clone()),
            None => Ok(()),
        }
    }

    /// One whole reply, for a request of skilljig's own.
    pub async fn ask(&self, protocol: &dyn Protocol, request: &Request) -> Result<Reply> {
        let call =
            Outgoing { protocol, request, body: request.body.to_string().into(), on_wait: &|_| () };
        let answer =
            self.complete(&call).await.map_err(|fault| Error::unmeasured(fault.describe()));
        answer.map(|(reply, _)| reply)
    }

    /// A whole reply, with the response as it came. It is asked for again after transient faults.
    pub(super) async fn complete(&self, call: &Outgoing<'_>) -> Result<(Reply, String), Fault> {
        let mut backoff = self.first_backoff;
        let mut not_before = Instant::now();
        let mut attempts_left = ATTEMPTS;
        loop {
            while let Some(pause) = self.pause_until(not_before) {
                (call.on_wait)(pause);
                tokio::time::sleep(pause).await;
            }
            let fault = match self.attempt(call).await {
                Ok(whole) => {
                    self.has_replied.store(true, Ordering::Relaxed);
                    return Ok(whole);
                }
                Err(fault) => fault,
            };
            tracing::debug!(
                model = call.request.model,
                attempts_left,
                fault = self.credential.redact(&fault.describe()),
                "a request failed"
            );
            let pause = match &fault {
                Fault::Garbled(_) | Fault::Unreachable(_) => backoff,
                Fault::Stopped(_) => return Err(fault),
                // The address and the run's own model work, so the agent asked for something else.
                Fault::Refused(refusal, _)
                    if refusal.is_not_found() && self.has_replied.load(Ordering::Relaxed) =>
                {
                    return Err(fault);
                }
                Fault::Refused(refusal, _) => {
                    match refusal.meaning(&self.credential.source, &call.request.model) {
                        Meaning::OfThisRequest => return Err(fault),
                        Meaning::Lasting(error) => {
                            return Err(Fault::Stopped(self.stopped.get_or_init(|| error).clone()));
                        }
                        Meaning::Transient { pause, is_rate_limit } => {
                            let pause = pause.unwrap_or(backoff);
                            if is_rate_limit {
                                let mut until = locked(&self.paused_until);
                                *until = (*until).max(Instant::now() + pause);
                            }
                            pause
                        }
                    }
                }
            };
            attempts_left -= 1;
            if attempts_left == 0 {
                return Err(fault);
            }
            not_before = Instant::now() + pause;
            backoff *= 2;
        }
    }

    /// What is left of the wait for `own_time`, and of the pause that all trials share.
    fn pause_until(&self, own_time: Instant) -> Option<Duration> {
        own_time.max(*locked(&self.paused_until)).checked_duration_since(Instant::now())
    }

    async fn attempt(&self, call: &Outgoing<'_>) -> Result<(Reply, String), Fault> {
        let endpoint = self.credential.url_for(&call.request.path);
        let mut first = FirstToAsk::wait(&endpoint, call.request).await;
        let _turn = match &self.budget.ledger {
            Some(ledger) => ledger.turn().await.map_err(Fault::Stopped)?,
            None => None,
        };
        let response = self.send(call.request, call.body.clone()).await?;
        let status = response.status();
        let headers = response.headers().clone();
        let mut bill =
            Bill { provider: self, call, received: Vec::new(), is_due: status.is_success() };
        let mut chunks = std::pin::pin!(response.bytes_stream());
        while bill.received.len() <= MAX_REPLY_BYTES
            && let Some(Ok(chunk)) = chunks.next().await
        {
            if status.is_success() {
                first.response_has_begun();
            }
            bill.received.extend_from_slice(&chunk);
            (call.on_wait)(Duration::ZERO);
        }
        let body = decode(&bill.received).into_owned();
        if !status.is_success() {
            let body = self.credential.redact(&body);
            let refusal = Refusal {
                status: status.as_u16(),
                headers,
                text: body.clone(),
                was_in_stream: false,
            };
            return Err(Fault::Refused(refusal, body));
        }
        match call.protocol.read_reply(&body) {
            Ok(reply) => {
                bill.is_due = false;
                self.budget.charge(&call.request.model, reply.tokens);
                Ok((reply, body))
            }
            Err(cause) => {
                let body = self.credential.redact(&body);
                Err(match error_in(&body) {
                    Some(error) => Fault::Refused(Refusal::in_stream(&error), body),
                    None => Fault::Garbled(self.credential.redact(&cause)),
                })
            }
        }
    }

    /// For a request that costs nothing. Its failure says nothing of the run: local servers lack it.
    pub(super) async fn pass_on(&self, request: &Request, body: Bytes) -> (StatusCode, String) {
        match self.send(request, body).await {
            Ok(response) => (
                response.status(),
                self.credential.redact(&response.text().await.unwrap_or_default()),
            ),
            Err(fault) => (StatusCode::PAYMENT_REQUIRED, fault.describe()),
        }
    }

    async fn send(&self, request: &Request, body: Bytes) -> Result<reqwest::Response, Fault> {
        self.stop_unless_affordable(&request.model).map_err(Fault::Stopped)?;
        let headers = self
            .headers(request)
            .map_err(|error| Fault::Stopped(self.stopped.get_or_init(|| error).clone()))?;
        self.announced.call_once(|| {
            (self.progress)(&format!("asking {} at {}", request.model, self.credential.describe()))
        });
        let url = self.credential.url_for(&request.path);
        let sent = self.client.post(url).headers(headers).body(body).send().await;
        sent.map_err(|cause| Fault::Unreachable(with_causes(&cause.without_url())))
    }

    fn headers(&self, request: &Request) -> Result<HeaderMap> {
        let Credential { header, scheme, key, source, extra_headers, .. } = &self.credential;
        let mut headers = request.headers.clone();
        for name in NOT_PASSED_ON {
            headers.remove(name);
        }
        let value = secret_header(&format!("{scheme}{}", key.expose_secret()));
        let invalid =
            || Error::unmeasured(format!("the key in {source} has a character that no key has"));
        headers.insert(*header, value.ok_or_else(invalid)?);
        for (name, value) in extra_headers {
            let header = HeaderName::try_from(name).ok().zip(secret_header(value.expose_secret()));
            let invalid = || {
                Error::unmeasured(format!(
                    "the custom header `{name}` has a character that no header has"
                ))
            };
            let (name, value) = header.ok_or_else(invalid)?;
            // The CLI needs its own betas too.
            if name == "anthropic-beta" {
                headers.append(name, value);
            } else {
                headers.insert(name, value);
            }
        }
        Ok(headers)
    }
}

fn secret_header(text: &str) -> Option<HeaderValue> {
    let mut value = HeaderValue::try_from(text).ok()?;
    value.set_sensitive(true);
    Some(value)
}

/// Charges for a response that does not become a reply, also if the agent hangs up in its middle.
struct Bill<'a> {
    provider: &'a Provider,
    call: &'a Outgoing<'a>,
    received: Vec<u8>,
    is_due: bool,
}

impl Drop for Bill<'_> {
    fn drop(&mut self) {
        if self.is_due
            && let Some(tokens) = self.call.protocol.tokens_of_fragment(&decode(&self.received))
        {
            self.provider.budget.charge(&self.call.request.model, tokens);
        }
    }
}

#[cfg(test)]
pub(super) mod test_endpoint;
#[cfg(test)]
mod tests;

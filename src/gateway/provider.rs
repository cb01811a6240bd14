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
use hyper::header::{CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue};
use secrecy::ExposeSecret;

use super::backoff::{Backoff, retry_time};
use super::prompt_cache::FirstToAsk;
use super::refusal::{Meaning, Refusal};
use super::repeated_refusal::RepeatedRefusal;
use super::{Budget, Waits, event_stream};
use crate::advice::cut_prompt;
use crate::error::{Error, Result};
use crate::input::syntax::Timeout;
use crate::project::HostEnv;
use crate::protocol::{Credential, Protocol, Rejection, Reply, Request, error_in, other_model_in};
use crate::sandbox::{Progress, readable_cause};
use crate::util::sync::locked;
use crate::util::text::decode;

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
    announced_retries: Once,
    retry_time: Timeout,
    paused_until: Mutex<Instant>,
    has_replied: AtomicBool,
    repeated_refusal: Mutex<RepeatedRefusal>,
    stopped: OnceLock<Error>,
}

/// One request on its way to the provider.
pub(super) struct Outgoing<'a> {
    pub protocol: &'a dyn Protocol,
    pub request: &'a Request,
    pub body: Bytes,
    /// Whether it waits for another request with the same start to fill the prompt cache.
    pub shares_cache: bool,
    /// They get all the time that does not go into the attempt that succeeds.
    pub waits: &'a Waits,
    /// Told each time that the request is sent, and that a part of a response comes.
    pub on_progress: &'a (dyn Fn() + Sync),
}

/// Why an attempt, or in the end the request, got no reply.
pub(crate) enum Fault {
    /// With the whole response, for a CLI that knows what to do about it.
    Refused(Refusal, String),
    /// The response broke off, or was no reply of a model.
    Garbled(String),
    Unreachable(String),
    /// No more requests are sent.
    Stopped(Error),
}

impl Fault {
    /// Set if the endpoint finds fault with this very request.
    pub fn rejection(&self) -> Option<Rejection> {
        match self {
            Self::Refused(refusal, _) => refusal.rejection(),
            _ => None,
        }
    }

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
    pub fn new(
        credential: Credential,
        env: &HostEnv,
        budget: Arc<Budget>,
        progress: Progress,
    ) -> Result<Self> {
        credential.check_address()?;
        // A redirect could carry the key to another host.
        let client = reqwest::Client::builder().redirect(reqwest::redirect::Policy::none());
        let client = super::certificates::with_certificates(client, &credential.certificates)?;
        let client =
            client.connect_timeout(Duration::from_secs(20)).read_timeout(LONGEST_SILENCE).build();
        let client = client.map_err(|cause| {
            Error::unmeasured(readable_cause(&cause))
                .context("cannot set up HTTPS")
                .remedy("check the system's CA certificates")
        })?;
        Ok(Self {
            client,
            credential,
            budget,
            progress,
            announced: Once::new(),
            announced_retries: Once::new(),
            retry_time: retry_time(env)?,
            paused_until: Mutex::new(Instant::now()),
            has_replied: AtomicBool::new(false),
            repeated_refusal: Mutex::default(),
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

    /// Notes that the run has `case`.
    pub fn expect_case(&self, case: &str) {
        locked(&self.repeated_refusal).cases.insert(case.to_owned());
    }

    /// Notes the refusal that ended a trial, or that none did. If all end alike, the run stops.
    pub fn note_trial(&self, case: &str, model: &str, rejection: Option<&Rejection>) {
        if let Err(error) = locked(&self.repeated_refusal).note(case, model, rejection) {
            let _ = self.stopped.set(error);
        }
    }

    /// One whole reply, for a request of skilljig's own.
    pub async fn ask(&self, protocol: &dyn Protocol, request: &Request) -> Result<Reply, Fault> {
        let body = request.body.to_string().into();
        let call = Outgoing {
            protocol,
            request,
            body,
            shares_cache: false,
            waits: &Waits::default(),
            on_progress: &|| (),
        };
        self.complete(&call).await.map(|(reply, _)| reply)
    }

    /// A whole reply, with the response as text. It is asked for again after transient faults.
    pub(super) async fn complete(&self, call: &Outgoing<'_>) -> Result<(Reply, String), Fault> {
        let mut backoff = Backoff::new(self.retry_time);
        let mut not_before = Instant::now();
        loop {
            while let Some(pause) = self.pause_until(not_before) {
                call.waits.during(tokio::time::sleep(pause + backoff.jitter())).await;
            }
            let started = Instant::now();
            let fault = match self.attempt(call).await {
                Ok(whole) => {
                    self.has_replied.store(true, Ordering::Relaxed);
                    return Ok(whole);
                }
                Err(fault) => fault,
            };
            call.waits.add_since(started);
            let cause = self.credential.redact(&fault.describe());
            tracing::debug!(model = call.request.model, fault = cause, "a request failed");
            let has_lasted = backoff.is_past_the_first_retries();
            not_before = Instant::now() + self.pause_after(fault, call.request, &mut backoff)?;
            if has_lasted {
                let line = format!("{cause}; retrying each request for about {}", self.retry_time);
                self.announced_retries.call_once(|| (self.progress)(&line));
            }
        }
    }

    /// How long to pause before `request` is sent again. `Err` to give it up.
    fn pause_after(
        &self,
        fault: Fault,
        request: &Request,
        backoff: &mut Backoff,
    ) -> Result<Duration, Fault> {
        let has_replied = self.has_replied.load(Ordering::Relaxed);
        let refusal = match &fault {
            Fault::Stopped(_) => return Err(fault),
            // An address at which no model has ever answered is more likely wrong than down.
            Fault::Garbled(_) | Fault::Unreachable(_)
                if !has_replied && backoff.is_past_the_first_retries() =>
            {
                return Err(fault);
            }
            Fault::Garbled(_) | Fault::Unreachable(_) => {
                return backoff.next_pause(None).ok_or(fault);
            }
            // The address and the run's own model work, so the agent asked for something else.
            Fault::Refused(refusal, _) if refusal.is_not_found() && has_replied => {
                return Err(fault);
            }
            Fault::Refused(refusal, _) => refusal,
        };
        match refusal.meaning(&self.credential.source, &request.model) {
            Meaning::OfThisRequest => Err(fault),
            Meaning::Lasting(error) => {
                Err(Fault::Stopped(self.stopped.get_or_init(|| error).clone()))
            }
            Meaning::Transient { pause, is_rate_limit } => {
                let pause = backoff.next_pause(pause).ok_or(fault)?;
                if is_rate_limit {
                    let mut until = locked(&self.paused_until);
                    *until = (*until).max(Instant::now() + pause);
                }
                Ok(pause)
            }
        }
    }

    /// What is left of the wait for `own_time`, and of the pause that all trials share.
    fn pause_until(&self, own_time: Instant) -> Option<Duration> {
        own_time.max(*locked(&self.paused_until)).checked_duration_since(Instant::now())
    }

    async fn attempt(&self, call: &Outgoing<'_>) -> Result<(Reply, String), Fault> {
        let endpoint = self.credential.url_for(&call.request.path);
        let mut first = match call.shares_cache {
            true => call.waits.during(FirstToAsk::wait(&endpoint, call.request)).await,
            false => FirstToAsk::default(),
        };
        let _turn = match &self.budget.ledger {
            Some(ledger) => call.waits.during(ledger.turn()).await.map_err(Fault::Stopped)?,
            None => None,
        };
        (call.on_progress)();
        let response = self.send(call.request, call.body.clone()).await?;
        let status = response.status();
        let headers = response.headers().clone();
        let is_binary = headers
            .get(CONTENT_TYPE)
            .is_some_and(|it| it.as_bytes().starts_with(event_stream::CONTENT_TYPE.as_bytes()));
        let is_due = status.is_success();
        let mut bill = Bill { provider: self, call, received: Vec::new(), is_binary, is_due };
        let mut chunks = std::pin::pin!(response.bytes_stream());
        while bill.received.len() <= MAX_REPLY_BYTES
            && let Some(Ok(chunk)) = chunks.next().await
        {
            if status.is_success() {
                first.response_has_begun();
            }
            bill.received.extend_from_slice(&chunk);
            (call.on_progress)();
        }
        let body = bill.text();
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
        let reply = self.read_reply(call, &body)?;
        bill.is_due = false;
        let model = self.budget.prices.billed_as(&call.request.model, reply.other_model.as_deref());
        self.budget.charge(model, reply.tokens);
        Ok((reply, body))
    }

    /// The reply in `body`, with what it shows of how the endpoint treated the request.
    fn read_reply(&self, call: &Outgoing<'_>, body: &str) -> Result<Reply, Fault> {
        match call.protocol.read_reply(body) {
            Ok(reply) => Ok(Reply {
                other_model: other_model_in(body, &call.request.model),
                cut_from: cut_prompt::tokens_if_cut(call.request, reply.tokens),
                ..reply
            }),
            Err(cause) => {
                let body = self.credential.redact(body);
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
        sent.map_err(|cause| Fault::Unreachable(readable_cause(&cause.without_url())))
    }

    fn headers(&self, request: &Request) -> Result<HeaderMap> {
        let Credential { header, scheme, key, source, extra_headers, .. } = &self.credential;
        let mut headers = request.headers.clone();
        for name in NOT_PASSED_ON {
            headers.remove(name);
        }
        if !key.expose_secret().is_empty() {
            let value = secret_header(&format!("{scheme}{}", key.expose_secret()));
            let invalid = || {
                Error::unmeasured(format!(
                    "the key in {source} contains a character that is not valid in an API key"
                ))
            };
            headers.insert(*header, value.ok_or_else(invalid)?);
        }
        for (name, value) in extra_headers {
            let header = HeaderName::try_from(name).ok().zip(secret_header(value.expose_secret()));
            let invalid = || {
                Error::unmeasured(format!(
                    "the custom header `{name}` contains a character that is not valid in an \
                     HTTP header"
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
    is_binary: bool,
    is_due: bool,
}

impl Bill<'_> {
    fn text(&self) -> String {
        if self.is_binary {
            event_stream::to_events(&self.received)
        } else {
            decode(&self.received).into_owned()
        }
    }
}

impl Drop for Bill<'_> {
    fn drop(&mut self) {
        if self.is_due
            && let Some(tokens) = self.call.protocol.tokens_of_fragment(&self.text())
        {
            self.provider.budget.charge(&self.call.request.model, tokens);
        }
    }
}

#[cfg(test)]
pub(super) mod test_endpoint;
#[cfg(test)]
mod tests;

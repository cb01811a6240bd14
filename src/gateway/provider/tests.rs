use rstest::rstest;
use serde_json::json;
use tempfile::TempDir;

use super::test_endpoint::{
    Endpoint, KEY, cut_stream, provider, response, stream_with_error, whole_stream,
};
use super::*;
use crate::protocol::{Messages, Responses};
use crate::run::price::Dollars;

const MODEL: &str = "claude-sonnet-5-6";

fn request(model: &str) -> Request {
    let body = json!({"model": model});
    Request { path: "/v1/messages".into(), model: model.into(), body, ..Request::default() }
}

async fn ask(provider: &Provider) -> Result<Reply> {
    let outcome = provider.ask(&Messages, &request(MODEL)).await;
    outcome.map_err(|fault| Error::unmeasured(fault.describe()))
}

/// `prices` is the `[prices]` table of skilljig.toml. The folder has the ledger.
fn limited(endpoint: &Endpoint, limit: f64, prices: &str) -> (Provider, TempDir) {
    let budget = Budget::new(toml::from_str(prices).unwrap(), Some(Dollars(limit)), None);
    let folder = tempfile::tempdir().unwrap();
    budget.open_ledger(folder.path().join("spent.jsonl"));
    (provider(endpoint.credential(), budget), folder)
}

#[rstest]
#[case::a_rate_limit(response(429, "", ""))]
#[case::an_error_of_the_server(response(500, "", ""))]
#[case::a_web_page(response(200, "", "<html>"))]
#[case::a_cut_stream(cut_stream())]
#[case::an_error_inside_a_stream(stream_with_error("overloaded_error"))]
#[tokio::test]
async fn after_a_transient_fault_the_same_request_is_sent_again(#[case] fault: String) {
    let endpoint = Endpoint::answering(&[fault, whole_stream()]);
    assert_eq!(ask(&endpoint.provider()).await.unwrap().text(), "Done.");
    let [first, second] = &endpoint.received()[..] else { panic!("expected two requests") };
    assert_eq!(first.body, second.body);
}

#[rstest]
#[case::an_outage(response(503, "", "down"), "the API answered 503: down", 11, 0)]
#[case::a_wrong_address(response(200, "", "<html>"), "not a model's reply", 5, 0)]
#[case::an_error_inside_a_stream(stream_with_error("api_error"), "ended in an error", 11, 11_000)]
#[tokio::test]
async fn a_request_is_given_up_in_the_end_and_what_broke_off_is_billed(
    #[case] fault: String,
    #[case] cause: &str,
    #[case] attempts: usize,
    #[case] billed: u64,
) {
    let endpoint = Endpoint::answering(&[fault]);
    let (provider, _ledger) = limited(&endpoint, 100.0, "");
    let error = ask(&provider).await.unwrap_err();
    assert!(error.cause().contains(cause), "{error}");
    assert_eq!(endpoint.received().len(), attempts);
    assert_eq!(provider.budget.spent().unwrap().input_tokens, billed);
    assert!(provider.stopped().is_none());
}

#[rstest]
#[case::a_wrong_key(response(401, "", ""), "check the key in THE_VARIABLE")]
#[case::a_wrong_key_of_gemini(response(400, "", "API_KEY_INVALID"), "check the key")]
#[case::no_credit(response(429, "", "insufficient_quota"), "add credit to the account")]
#[case::no_credit_inside_a_stream(stream_with_error("billing_error"), "add credit to the account")]
#[case::a_spending_limit(response(400, "", "your specified API usage limits"), "raise the limit")]
#[case::an_enforced_limit(response(429, "", "enforced_spend_limit_reached"), "raise the limit")]
#[case::a_subscriptions_limit(
    response(429, "anthropic-ratelimit-unified-status: rejected\r\n", ""),
    "until the limit resets"
)]
#[case::a_long_pause(response(429, "retry-after: 9000\r\n", ""), "until the limit resets")]
#[case::an_old_claude_code(response(400, "", "claude_code_version_too_old"), "[agents.claude]")]
#[case::an_old_codex(response(400, "", "It requires a newer version of Codex."), "[agents.codex]")]
#[case::no_permission(response(403, "", ""), "access to claude-sonnet-5-6")]
#[case::an_unknown_model(response(404, "", ""), "check --model")]
#[tokio::test]
async fn a_refusal_that_will_last_stops_all_requests(
    #[case] refusal: String,
    #[case] remedy: &str,
) {
    let endpoint = Endpoint::answering(&[refusal, whole_stream()]);
    let provider = endpoint.provider();
    assert!(ask(&provider).await.is_err() && ask(&provider).await.is_err());
    let error = provider.stopped().unwrap();
    assert!(error.help().unwrap().contains(remedy), "{error}");
    assert_eq!(endpoint.received().len(), 1);
}

#[tokio::test]
async fn what_one_request_does_not_find_does_not_stop_a_model_that_has_replied() {
    let not_found = response(404, "", "No endpoint takes images");
    let endpoint = Endpoint::answering(&[whole_stream(), not_found, whole_stream()]);
    let provider = endpoint.provider();
    ask(&provider).await.unwrap();
    let error = ask(&provider).await.unwrap_err();
    assert_eq!(error.cause(), "the API answered 404: No endpoint takes images");
    ask(&provider).await.unwrap();
}

#[tokio::test]
async fn an_endpoint_that_has_replied_gets_the_whole_retry_time_after_any_fault() {
    let mut responses = vec![whole_stream()];
    responses.extend(vec![String::new(); 10]);
    responses.push(whole_stream());
    let provider = Endpoint::answering(&responses).provider();
    ask(&provider).await.unwrap();
    ask(&provider).await.unwrap();
}

#[tokio::test]
async fn the_pause_before_a_retry_is_waiting_and_not_work() {
    let endpoint =
        Endpoint::answering(&[response(429, "retry-after-ms: 300\r\n", ""), whole_stream()]);
    let provider = endpoint.provider();
    let (request, waits) = (&request(MODEL), &Waits::default());
    let call = Outgoing {
        protocol: &Messages,
        request,
        body: "".into(),
        shares_cache: false,
        waits,
        on_progress: &|| (),
    };
    let start = Instant::now();
    assert!(provider.complete(&call).await.is_ok());
    let worked = waits.working_time_since(start);
    assert!(!worked.is_zero() && start.elapsed() - worked >= Duration::from_millis(300));
}

#[tokio::test]
async fn bedrocks_binary_stream_is_read_and_its_throttling_is_waited_out() {
    let head = response(200, &format!("content-type: {}\r\n", event_stream::CONTENT_TYPE), "");
    let throttled = event_stream::exception("throttlingException", "Too many tokens.");
    let whole = event_stream::from_events(whole_stream().split_once("\r\n\r\n").unwrap().1);
    let endpoint =
        Endpoint::answering(&[throttled, whole].map(|it| [head.as_bytes(), &it].concat()));
    let provider = endpoint.provider();
    let before = *locked(&provider.paused_until);
    assert_eq!(ask(&provider).await.unwrap().text(), "Done.");
    assert!(*locked(&provider.paused_until) > before, "it was not taken for a rate limit");
}

#[rstest]
#[case::a_snapshot("claude-sonnet-5-6-20261201", "", None, 2.0)]
#[case::a_fallback("claude-haiku-4-5", "", Some("claude-haiku-4-5"), 1.0)]
#[case::a_model_without_a_price("house-model", "", Some("house-model"), 2.0)]
#[case::a_name_with_its_own_price(
    "claude-haiku-4-5",
    "claude-sonnet-5-6 = {input = 7, output = 7}",
    Some("claude-haiku-4-5"),
    7.0
)]
#[tokio::test]
async fn a_reply_from_another_model_is_marked_and_priced_as_that_model(
    #[case] answered: &str,
    #[case] prices: &str,
    #[case] other: Option<&str>,
    #[case] cost: f64,
) {
    let reply = json!({"type": "message", "model": answered, "usage": {"input_tokens": 1_000_000}});
    let endpoint = Endpoint::answering(&[response(200, "", &reply.to_string())]);
    let (provider, _ledger) = limited(&endpoint, 100.0, prices);
    assert_eq!(ask(&provider).await.unwrap().other_model.as_deref(), other);
    assert_eq!(provider.budget.spent().unwrap().cost, Some(cost));
}

#[tokio::test]
async fn a_redirect_is_not_followed() {
    let elsewhere = Endpoint::answering(&[whole_stream()]);
    let location = format!("location: {}/v1/messages\r\n", elsewhere.url);
    let endpoint = Endpoint::answering(&[response(307, &location, "")]);
    let error = ask(&endpoint.provider()).await.unwrap_err();
    assert!(error.cause().contains("sent a redirect"), "{error}");
    assert!(elsewhere.received().is_empty());
}

#[tokio::test]
async fn a_rate_limit_of_one_request_pauses_the_others_too() {
    let busy = response(529, "retry-after-ms: 400\r\n", "");
    let endpoint = Endpoint::answering(&[busy, whole_stream()]);
    let provider = endpoint.provider();
    let before = *locked(&provider.paused_until);
    let first = Outgoing {
        protocol: &Messages,
        request: &request(MODEL),
        body: "first".into(),
        shares_cache: false,
        waits: &Waits::default(),
        on_progress: &|| (),
    };
    let second = async {
        while *locked(&provider.paused_until) == before {
            tokio::task::yield_now().await;
        }
        ask(&provider).await
    };
    let (first, second) = tokio::join!(provider.complete(&first), second);
    assert!(first.is_ok() && second.is_ok());
    let received = endpoint.received();
    assert!(received[1].at - received[0].at >= Duration::from_millis(400));
}

#[tokio::test]
async fn a_pause_that_is_named_inside_a_stream_is_kept() {
    let error = json!({"code": "rate_limit_exceeded", "message": "Please try again in 300ms."});
    let failed = json!({"type": "response.failed", "response": {"error": error}});
    let completed = json!({"type": "response.completed", "response": {"output": []}});
    let responses = [failed, completed].map(|it| response(200, "", &format!("data: {it}\n\n")));
    let endpoint = Endpoint::answering(&responses);
    assert!(endpoint.provider().ask(&Responses, &request(MODEL)).await.is_ok());
    let received = endpoint.received();
    assert!(received[1].at - received[0].at >= Duration::from_millis(300));
}

#[tokio::test]
async fn the_users_key_and_headers_replace_those_of_the_cli_but_its_betas_stay() {
    let endpoint = Endpoint::answering(&[whole_stream()]);
    let extra_headers =
        vec![("x-team".into(), "north".into()), ("anthropic-beta".into(), "users".into())];
    let provider =
        provider(Credential { extra_headers, ..endpoint.credential() }, Budget::default());
    let mut request = request(MODEL);
    for name in ["x-api-key", "authorization", "x-team", "anthropic-beta"] {
        request.headers.insert(name, HeaderValue::from_static("clis"));
    }
    assert!(provider.ask(&Messages, &request).await.is_ok());

    let received = &endpoint.received()[0];
    assert_eq!(received.header("authorization"), [format!("Bearer {KEY}")]);
    assert!(received.header("x-api-key").is_empty());
    assert_eq!(received.header("x-team"), ["north"]);
    assert_eq!(received.header("anthropic-beta"), ["clis", "users"]);
}

#[rstest]
#[tokio::test]
async fn an_echo_of_the_key_is_removed(#[values(400, 401, 500)] status: u16) {
    let endpoint = Endpoint::answering(&[response(status, "", &format!("bad key {KEY}"))]);
    let error = ask(&endpoint.provider()).await.unwrap_err().to_string();
    assert!(error.contains("bad key [key]") && !error.contains(KEY), "{error}");
}

#[tokio::test]
async fn no_request_is_sent_once_the_limit_on_cost_is_spent() {
    let endpoint = Endpoint::answering(&[whole_stream()]);
    let (provider, _ledger) =
        limited(&endpoint, 2.5, "claude-sonnet-5-6 = {input = 900, output = 1000}");
    for _ in 0..3 {
        ask(&provider).await.unwrap();
    }
    let error = ask(&provider).await.unwrap_err();
    assert!(error.cause().contains("spent $3.0000 of its --max-cost"), "{error}");
    assert_eq!(endpoint.received().len(), 3);
}

#[tokio::test]
async fn a_stream_that_is_cut_counts_against_the_limit_on_cost() {
    let endpoint = Endpoint::answering(&[cut_stream()]);
    let (provider, _ledger) = limited(&endpoint, 0.001, "");
    let error = ask(&provider).await.unwrap_err();
    assert!(error.cause().contains("--max-cost"), "{error}");
    assert_eq!(endpoint.received().len(), 1);
}

#[rstest]
#[case::an_alias("sonnet", 1.0, true)]
#[case::a_listed_model("claude-fable-5-2", 1.0, true)]
#[case::a_name_of_bedrock("us.anthropic.claude-opus-4-8", 1.0, true)]
#[case::an_unknown_price("house-model", 1.0, false)]
#[case::a_free_model_for_nothing("local", 0.0, true)]
#[case::another_for_nothing(MODEL, 0.0, false)]
#[tokio::test]
async fn under_a_limit_on_cost_a_model_is_asked_only_if_its_price_is_known_and_fits(
    #[case] model: &str,
    #[case] limit: f64,
    #[case] is_asked: bool,
) {
    let endpoint = Endpoint::answering(&[whole_stream()]);
    let (provider, _ledger) = limited(&endpoint, limit, "local = {input = 0, output = 0}");
    assert_eq!(provider.ask(&Messages, &request(model)).await.is_ok(), is_asked);
    assert_eq!(endpoint.received().len(), usize::from(is_asked));
}

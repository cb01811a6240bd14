//! What an endpoint's refusals lead to: the request again, or the end of the run.

use std::time::Duration;

use rstest::rstest;
use serde_json::json;

use crate::judge::is_for_judge;
use crate::support::{Answer, Endpoint, Project, call, shell, steps, stream};

const CASE: &str = "{prompt: Go, checks: [changed: made]}";

fn live(endpoint: &Endpoint) -> Project {
    Project::new().with_endpoint(endpoint).env("SKILLJIG_MODE", "live")
}

fn failed_response(code: &str, message: &str) -> Answer {
    let failed = json!({"type": "response.failed", "response": {"error": {"code": code, "message": message}}});
    Answer::Raw(200, "", stream(&[failed]))
}

#[rstest]
#[case::overloaded("claude", Answer::ErrorAfter(vec![shell("touch twice")], json!({"type": "overloaded_error"})), 0)]
#[case::cut("claude", Answer::Cut(vec![shell("touch twice")]), 0)]
#[case::rate_limited("codex", failed_response("rate_limit_exceeded", "Please try again in 3s."), 3)]
fn a_fault_inside_a_stream_repeats_the_request_and_not_the_trial(
    #[case] agent: &str,
    #[case] fault: Answer,
    #[case] pause: u64,
) {
    let work = match agent {
        "claude" => shell("touch made"),
        _ => call("exec", "await tools.exec_command({cmd: 'touch made'})".into()),
    };
    let endpoint = Endpoint::new(move |seen| match seen.number {
        1 => fault.clone(),
        _ => steps(seen, std::slice::from_ref(&work)),
    });
    let project = live(&endpoint).env("SKILLJIG_AGENT", agent);
    project.case("a", "{prompt: Go, trials: 1, checks: [changed: made, only_changed: made]}");
    project.run("test").exits(0).lacks("restarted");
    let seen = endpoint.seen();
    assert_eq!((seen.len(), &seen[1].body), (3, &seen[2].body));
    assert!(seen[2].at - seen[1].at >= Duration::from_secs(pause));
}

#[test]
fn an_error_that_stays_in_the_stream_never_pays_for_the_trial_again() {
    let error = json!({"type": "api_error", "message": "Try again in 1ms."});
    let endpoint = Endpoint::new(move |_| Answer::ErrorAfter(Vec::new(), error.clone()));
    let project = live(&endpoint);
    let outcome = project.case("a", CASE).run("test --trials 1 --json").exits(3);
    // What broke off is billed all the same.
    assert_eq!((endpoint.count(), &outcome.json()["spent"]["input_tokens"]), (5, &json!(5000)));
}

fn refused(status: u16, headers: &'static str, text: &str) -> Answer {
    Answer::Raw(status, headers, json!({"type": "error", "error": {"message": text}}).to_string())
}

#[rstest]
#[case::a_spending_limit(
    refused(400, "", "You have reached your specified API usage limits."),
    "raise the limit"
)]
#[case::an_enforced_limit(refused(429, "", "enforced_spend_limit_reached"), "raise the limit")]
#[case::a_subscriptions_limit(
    refused(429, "anthropic-ratelimit-unified-status: rejected\r\n", ""),
    "until it resets"
)]
#[case::a_long_pause(refused(429, "retry-after: 9000\r\n", ""), "until it resets")]
#[case::no_permission(refused(403, "", ""), "access to claude-sonnet-5-6")]
#[case::an_unknown_model(refused(404, "", "model: x"), "check --model")]
#[case::no_credit_inside_a_stream(Answer::ErrorAfter(Vec::new(), json!({"type": "billing_error"})), "no credit")]
fn a_run_that_cannot_succeed_stops_at_the_first_reply(
    #[case] refusal: Answer,
    #[case] remedy: &str,
) {
    let endpoint = Endpoint::new(move |_| refusal.clone());
    let project = live(&endpoint);
    project.case("a", CASE).case("b", CASE).run("test --jobs 1").exits(3).says(&[remedy]);
    assert_eq!(endpoint.count(), 1);
}

#[test]
fn no_more_work_is_paid_for_once_the_judge_cannot_grade_it() {
    let endpoint = Endpoint::new(|seen| match is_for_judge(seen) {
        true => refused(404, "", "model: typo"),
        false => steps(seen, &[shell("ls")]),
    });
    let project = live(&endpoint);
    project.case("a", "{prompt: Go, checks: [judge: Good?]}");
    project
        .run("test --jobs 1 --judge-model typo")
        .exits(3)
        .says(&["does not know the model typo"]);
    assert_eq!(endpoint.count(), 3);
}

#[rstest]
fn a_limit_on_cost_works_with(
    #[values("sonnet", "claude-fable-5-2", "us.anthropic.claude-opus-4-8")] model: &str,
) {
    let endpoint = Endpoint::new(|seen| steps(seen, &[shell("touch made")]));
    let project = live(&endpoint);
    project
        .case("a", CASE)
        .run(&format!("test --trials 1 --max-cost 1 --model {model}"))
        .exits(0)
        .lacks("unknown");
}

#[test]
fn a_limit_of_nothing_allows_a_model_whose_price_is_zero() {
    let endpoint = Endpoint::new(|seen| steps(seen, &[shell("touch made")]));
    let project = live(&endpoint);
    project.write("skilljig.toml", "[prices.local]\ninput = 0\noutput = 0").case("a", CASE);
    project.run("test --trials 1 --max-cost 0 --model local").exits(0).says(&["$0.0000"]);
    project.run("test --trials 1 --max-cost 0").exits(3);
    assert_eq!(endpoint.count(), 2);
}

#[test]
fn what_one_request_does_not_find_does_not_stop_a_model_that_has_replied() {
    let endpoint = Endpoint::new(|seen| match seen.number {
        1 => Answer::Raw(404, "", "No endpoint takes images".into()),
        _ => steps(seen, &[shell("touch made")]),
    });
    let project = live(&endpoint);
    project.case("a", CASE).case("b", CASE);
    project.run("test --trials 1 --jobs 1").exits(3).says(&["1 pass"]).lacks("does not know");
}

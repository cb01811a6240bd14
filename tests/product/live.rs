//! The gateway between the agent and an endpoint.

use std::sync::{Arc, Barrier};
use std::time::Duration;

use rstest::rstest;
use serde_json::json;

use crate::support::{Answer, Endpoint, Project, REAL_KEY, assert_has, shell, steps};

const CASE: &str = "{prompt: Go, checks: [changed: made]}";

fn works(seen: &crate::support::Seen) -> Answer {
    steps(seen, &[shell("touch made")])
}

fn live_project(endpoint: &Endpoint) -> Project {
    let project = Project::new().with_endpoint(endpoint).env("SKILLJIG_MODE", "live");
    project.case("a", CASE);
    project
}

#[test]
fn the_endpoint_gets_the_key_and_the_container_the_transcript_and_the_saved_run_do_not() {
    let pause = Arc::new(Barrier::new(2));
    let in_endpoint = pause.clone();
    let endpoint = Endpoint::new(move |seen| {
        if seen.step() == 1 {
            in_endpoint.wait();
            in_endpoint.wait();
        }
        steps(
            seen,
            &[shell(
                "env; cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline >made 2>&1; curl -s -XPOST $ANTHROPIC_BASE_URL/v1/files",
            )],
        )
    });
    let project = live_project(&endpoint);
    let mut test = project.start("test --trials 1");
    crate::support::eventually("the agent called its tool", 900, || endpoint.count() == 2);
    pause.wait();
    let id = &project.containers()[0];
    let inside = project.sh(&format!("docker inspect {id}; docker exec {id} sh -c 'grep -rahoE \"sk-ant-stays\\S*|skilljig-dummy-key\" /workspace /home /tmp /opt/skilljig /etc; true'"));
    pause.wait();
    assert!(test.wait().unwrap().success());

    assert!(!inside.says(&["skilljig-dummy-key"]).text().contains(REAL_KEY));
    assert!(
        endpoint.seen().iter().all(|seen| seen.headers["x-api-key"] == REAL_KEY
            && seen.line.starts_with("POST /v1/messages"))
    );
    project
        .run("show a --full")
        .exits(0)
        .says(&["ANTHROPIC_API_KEY=skilljig-dummy-key", "model routes only"]);
    project.sh(&format!("grep -ra {REAL_KEY} .")).exits(1);
}

#[rstest]
#[case::an_oauth_token("CLAUDE_CODE_OAUTH_TOKEN", true)]
#[case::an_auth_token("ANTHROPIC_AUTH_TOKEN", false)]
#[case::the_credentials_file("UNUSED", true)]
fn a_token_goes_as_a_bearer_and_leaves_the_model_as_it_is(
    #[case] variable: &str,
    #[case] is_oauth: bool,
) {
    let endpoint = Endpoint::new(works);
    let project =
        live_project(&endpoint).env("ANTHROPIC_API_KEY", "").env(variable, "from-variable");
    project.write(
        "../home/.claude/.credentials.json",
        r#"{"claudeAiOauth": {"accessToken": "from-file"}}"#,
    );
    project.run("test --trials 1").exits(0);
    let seen = &endpoint.seen()[0];
    assert_eq!(
        seen.headers["authorization"],
        if variable == "UNUSED" { "Bearer from-file" } else { "Bearer from-variable" }
    );
    assert_eq!(seen.headers["anthropic-beta"].contains("oauth-2025-04-20"), is_oauth);
    assert_eq!(
        (seen.headers.get("x-api-key"), &seen.body["model"]),
        (None, &json!("claude-sonnet-5-6"))
    );
}

#[test]
fn missing_or_expired_credentials_are_named_with_the_remedy() {
    let endpoint = Endpoint::new(works);
    let project = live_project(&endpoint).env("ANTHROPIC_API_KEY", "");
    project.run("test").exits(3).says(&["needs credentials", "set ANTHROPIC_API_KEY"]);
    project.write(
        "../home/.claude/.credentials.json",
        r#"{"claudeAiOauth": {"accessToken": "old", "expiresAt": 1}}"#,
    );
    project.run("test").exits(3).says(&["has expired", "start `claude` once"]);
}

#[test]
fn no_model_is_called_unless_the_mode_asks_for_it() {
    let endpoint = Endpoint::new(works);
    let project = Project::new().with_endpoint(&endpoint);
    project.case("a", CASE).run("test").exits(3);
    assert_eq!(endpoint.count(), 0);
}

#[test]
fn a_401_stops_the_whole_run_once_and_its_echo_of_the_key_is_removed() {
    let endpoint = Endpoint::new(|seen| {
        Answer::Raw(401, "", format!("bad key {}", seen.headers["x-api-key"]))
    });
    let project = live_project(&endpoint);
    let outcome = project.case("b", CASE).run("test --jobs 1 --json").exits(3).says(&[
        "401",
        "bad key [key]",
        "check the key in ANTHROPIC_API_KEY",
    ]);
    assert_eq!((outcome.of_cases("verdict"), endpoint.count()), (json!(["error", "error"]), 1));
    project.sh(&format!("grep -ra {REAL_KEY} .")).exits(1);
}

#[rstest]
#[case::a_429(Answer::Raw(429, "", String::new()))]
#[case::a_500(Answer::Raw(500, "", String::new()))]
#[case::a_single_400(Answer::Raw(400, "", String::new()))]
#[case::a_cut_stream(Answer::Cut(vec![shell("touch unlogged")]))]
fn a_passing_fault_is_retried_and_leaves_the_rate_alone(#[case] fault: Answer) {
    let endpoint =
        Endpoint::new(move |seen| if seen.number == 0 { fault.clone() } else { works(seen) });
    let project = live_project(&endpoint);
    project.run("test --trials 1").exits(0).says(&["PASS  a  1/1 live"]);
    assert!(!project.run("show a").exits(0).text().contains("unlogged"));
}

#[test]
fn retry_after_pauses_every_trial() {
    // Both trials have asked before one is told to wait, and the other gets its reply just after.
    let both = Barrier::new(2);
    let endpoint = Endpoint::new(move |seen| {
        if seen.number < 2 {
            both.wait();
        }
        match seen.number {
            0 => Answer::Raw(529, "retry-after: 6\r\n", String::new()),
            1 => (std::thread::sleep(Duration::from_secs(1)), works(seen)).1,
            _ => works(seen),
        }
    });
    live_project(&endpoint).run("test --trials 2 --jobs 2").exits(0);
    let seen = endpoint.seen();
    assert!(seen[2].at - seen[1].at >= Duration::from_secs(6));
}

#[rstest]
#[case::keeps_failing(Answer::Raw(503, "retry-after-ms: 1\r\n", "down".into()), "the API answered 503: down", 5)]
#[case::returns_garbage(Answer::Raw(200, "", "<html>".into()), "no reply of a model", 3)]
fn nothing_is_measured_when_the_endpoint(
    #[case] fault: Answer,
    #[case] cause: &str,
    #[case] requests: usize,
) {
    let endpoint = Endpoint::new(move |_| fault.clone());
    live_project(&endpoint).run("test --trials 1").exits(3).says(&["ERROR  a  0/0 live", cause]);
    assert!(endpoint.count() >= requests);
}

#[test]
fn tokens_and_cost_are_reported_and_max_cost_stops_the_spending() {
    let endpoint = Endpoint::new(works);
    let project = live_project(&endpoint);
    project.write("skilljig.toml", "[prices.claude-sonnet-5-6]\ninput = 900\noutput = 1000");
    let results = project
        .run("test --trials 5 --jobs 1 --max-cost 2.5 --json")
        .exits(3)
        .says(&["spent $3.0000 of its --max-cost"])
        .json();
    assert_eq!(endpoint.count(), 3);
    assert_eq!(
        results["cases"][0]["trials"][0]["usage"],
        json!({"requests": 2, "input_tokens": 2000, "output_tokens": 200, "cost": 2.0})
    );
    assert_eq!(results["spent"]["cost"], 3.0);
}

#[test]
fn an_unknown_price_is_unknown_and_never_zero() {
    let endpoint = Endpoint::new(works);
    let project = live_project(&endpoint).env("SKILLJIG_MODEL", "house-model");
    project
        .run("test --max-cost 1")
        .exits(2)
        .says(&["the price of house-model is unknown", "[prices.\"house-model\"]"]);
    project.case("a", "{prompt: Go, trials: 1, checks: [changed: made, max_cost: 100]}");
    assert!(project.run("test --json").exits(3).says(&["cost unknown", "ERROR max_cost"]).json()["spent"]["cost"].is_null());
}

#[test]
fn the_gateway_goes_through_the_hosts_proxy() {
    let proxy = Endpoint::new(works);
    let project = live_project(&proxy);
    // Builds the image before the proxy is in the way.
    project.run("test --trials 1").exits(0);
    let project = project
        .env("ANTHROPIC_BASE_URL", "http://model.invalid")
        .env("HTTP_PROXY", &proxy.url())
        .env("http_proxy", &proxy.url());
    project.run("test --trials 1").exits(0);
    assert_has(&proxy.seen()[2].line, &["POST http://model.invalid/v1/messages"]);
}

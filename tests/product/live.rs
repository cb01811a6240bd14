//! The gateway between the agent and an endpoint. Its retries and refusals have unit tests.

use std::sync::{Arc, Barrier};

use serde_json::json;

use crate::judge::yes_on_saved_trial;
use crate::support::{
    Answer, Endpoint, Project, REAL_KEY, Seen, assert_has, eventually, say, shell, steps,
};

const CASE: &str = "{prompt: Go, checks: [changed: made]}";

fn works(seen: &Seen) -> Answer {
    steps(seen, &[shell("touch made")])
}

fn judges(_: &Seen) -> Answer {
    Answer::Blocks(vec![say(&yes_on_saved_trial())])
}

fn live_project(endpoint: &Endpoint) -> Project {
    let project = Project::new().with_endpoint(endpoint).env("SKILLJIG_MODE", "live");
    project.case("a", CASE);
    project
}

/// It fails once, then looks for the key, and before its last reply waits twice at `pause`.
fn prying_model(pause: Arc<Barrier>) -> Endpoint {
    const PRY: &str = "env; cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline >made 2>&1; \
                       curl -s -XPOST $ANTHROPIC_BASE_URL/v1/files";
    let thought =
        json!({"type": "thinking", "thinking": "A \x1b[2J plan of mine.", "signature": "x"});
    Endpoint::new(move |seen| match seen.number {
        0 => Answer::Cut(vec![shell("touch unlogged")]),
        1 => Answer::Blocks(vec![thought.clone(), shell(PRY)]),
        _ => {
            pause.wait();
            pause.wait();
            steps(seen, &[])
        }
    })
}

#[test]
fn a_live_trial_can_be_followed_and_only_its_endpoint_gets_the_key() {
    let pause = Arc::new(Barrier::new(2));
    let endpoint = prying_model(pause.clone());
    let project = live_project(&endpoint);
    let mut test = project.start("test --trials 1");
    eventually("the agent called its tool", 900, || endpoint.count() == 3);
    pause.wait();
    let id = &project.containers()[0];
    let inside = project.sh(&format!("docker inspect {id}; docker exec {id} sh -c 'grep -rahoE \"sk-ant-stays\\S*|skilljig-dummy-key\" /workspace /home /tmp /opt/skilljig /etc; true'"));
    let while_running = project.run("show");
    pause.wait();
    assert!(test.wait().unwrap().success());

    inside.says(&["skilljig-dummy-key"]).lacks(REAL_KEY);
    assert!(
        endpoint.seen().iter().all(|seen| seen.headers["x-api-key"] == REAL_KEY
            && seen.line.starts_with("POST /v1/messages"))
    );
    project.sh(&format!("grep -ra {REAL_KEY} .")).exits(1);

    while_running.exits(0).says(&["has not ended", "/v1/files"]);
    let shown = project.run("show a --full").exits(0);
    shown.says(&["ANTHROPIC_API_KEY=skilljig-dummy-key", "model routes only"]).lacks("unlogged");
    project.run("show a --sent").exits(0).says(&["model routes only"]).lacks("plan of");
    project.run("show a --thinking").exits(0).says(&["plan of mine.", "call Bash"]).lacks("\x1b");
    let log = project.sh("cat .skilljig/runs/*/debug.log").exits(0);
    log.says(&["started", "the agent asks the model", "tool call: Bash", "trial ended"]);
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
    let project = Project::on("bubblewrap").with_endpoint(&endpoint).env("SKILLJIG_MODE", "live");
    let outcome = project
        .case("a", CASE)
        .case("b", CASE)
        .run("test --jobs 1 --json")
        .exits(3)
        .says(&["401", "bad key [key]", "check the key in ANTHROPIC_API_KEY"]);
    assert_eq!((outcome.of_cases("verdict"), endpoint.count()), (json!(["error", "error"]), 1));
    project.sh(&format!("grep -ra {REAL_KEY} .")).exits(1);
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn a_request_that_the_cli_asks_again_after_a_refusal_leaves_the_rate_alone() {
    let endpoint = Endpoint::new(|seen| match seen.number {
        0 => Answer::Raw(400, "", String::new()),
        _ => works(seen),
    });
    live_project(&endpoint).run("test --trials 1").exits(0).says(&["PASS  a  1/1 live"]);
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn nothing_is_measured_when_the_endpoint_keeps_failing() {
    let endpoint = Endpoint::new(|_| Answer::Raw(503, "retry-after-ms: 1\r\n", "down".into()));
    let outcome = live_project(&endpoint).run("test --trials 1").exits(3);
    outcome.says(&["ERROR  a  0/0 live", "the API answered 503: down"]);
    assert_eq!(endpoint.count(), 11);
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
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
    let endpoint = Endpoint::new(judges);
    let project = live_project(&endpoint).with_question_for_judge();
    project
        .run("test a --model house-model --max-cost 1")
        .exits(2)
        .says(&["the price of house-model is unknown", "[prices.\"house-model\"]"]);
    let outcome = project.run("regrade --judge-model house-model --json").exits(0);
    assert!(outcome.says(&["tokens, cost unknown"]).json()["spent"]["cost"].is_null());
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn a_check_on_an_unknown_cost_cannot_be_evaluated() {
    let endpoint = Endpoint::new(works);
    let project = live_project(&endpoint).env("SKILLJIG_MODEL", "house-model");
    let outcome = project.test("{prompt: Go, trials: 1, checks: [changed: made, max_cost: 100]}");
    outcome.exits(3).says(&["tokens, cost unknown", "ERROR max_cost"]);
}

#[test]
fn a_request_goes_through_the_hosts_proxy() {
    let proxy = Endpoint::new(judges);
    let project = live_project(&proxy)
        .with_question_for_judge()
        .env("ANTHROPIC_BASE_URL", "http://model.invalid")
        .env("HTTP_PROXY", &proxy.url())
        .env("http_proxy", &proxy.url());
    project.run("regrade").exits(0);
    assert_has(&proxy.seen()[0].line, &["POST http://model.invalid/v1/messages"]);
}

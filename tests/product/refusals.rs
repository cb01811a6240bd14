//! What an endpoint's refusal does to a run. `gateway/provider` tests what each one means.

use rstest::rstest;
use serde_json::json;

use crate::judge::{is_for_judge, yes_on_saved_trial};
use crate::support::{Answer, Endpoint, Project, Seen, say, shell, steps};

fn live(endpoint: &Endpoint) -> Project {
    Project::new().with_endpoint(endpoint).env("SKILLJIG_MODE", "live")
}

fn refused(status: u16, text: &str) -> Answer {
    Answer::Raw(status, "", json!({"type": "error", "error": {"message": text}}).to_string())
}

#[test]
fn a_judge_that_is_refused_gives_no_verdict_but_the_remedy() {
    let endpoint = Endpoint::new(|_| refused(404, "model: typo"));
    let project = live(&endpoint).with_question_for_judge();
    let outcome = project.run("regrade --judge-model typo --json").exits(3);
    assert_eq!(outcome.of_cases("verdict"), json!(["error"]));
    outcome.says(&["does not know the model typo"]);
    assert_eq!(endpoint.count(), 1);
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn no_more_work_is_paid_for_once_the_judge_cannot_grade_it() {
    let endpoint = Endpoint::new(|seen| match is_for_judge(seen) {
        true => refused(404, "model: typo"),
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

/// A whole reply of the judge, which says yes.
fn judgment(stop_reason: &str, model: &str, input_tokens: u64) -> Answer {
    let message = json!({
        "type": "message", "model": model, "content": [say(&yes_on_saved_trial())], "stop_reason": stop_reason,
        "stop_details": {"category": "cyber"}, "usage": {"input_tokens": input_tokens},
    });
    Answer::Raw(200, "", message.to_string())
}

#[rstest]
#[case::a_missed_schema(&["schema_enforcement_failed", "end_turn"], 0, "PASS")]
#[case::a_schema_that_stays_missed(&["schema_enforcement_failed"; 3], 3, "repeatedly did not match the required JSON schema")]
#[case::its_token_limit(&["max_tokens", "end_turn"], 0, "PASS")]
#[case::a_classifier(&["refusal"], 3, "category: cyber")]
fn the_judge_is_asked_again_only_where_that_can_help(
    #[case] stops: &'static [&str],
    #[case] code: i32,
    #[case] said: &str,
) {
    let endpoint = Endpoint::new(|seen| judgment(stops[seen.number], "", 500));
    live(&endpoint).with_question_for_judge().run("regrade").exits(code).says(&[said]);
    assert_eq!(endpoint.count(), stops.len());
}

#[test]
fn a_judge_that_refuses_a_schema_gets_it_in_its_prompt_from_then_on() {
    let endpoint = Endpoint::new(|seen| match is_for_judge(seen) {
        true => refused(400, "output_config.format: Extra inputs are not permitted"),
        false => judgment("end_turn", "", 500),
    });
    let project = live(&endpoint).with_question_for_judge();
    project.write("skilljig.toml", "[judge]\nvotes = 3").run("regrade").exits(0);
    let has_schema_in_prompt = |seen: &Seen| seen.has("JSON of this schema");
    assert_eq!(
        Vec::from_iter(endpoint.seen().iter().map(has_schema_in_prompt)),
        [false, true, true]
    );
}

#[rstest]
#[case::a_snapshot("claude-sonnet-5-6-20261201", "", 0)]
#[case::a_fallback("claude-haiku-4-5", "", 3)]
#[case::one_that_is_allowed("claude-haiku-4-5", "allow: [other_model]\n", 0)]
fn a_judgment_counts_only_if_it_is_from_the_judges_model(
    #[case] model: &'static str,
    #[case] allow: &str,
    #[case] code: i32,
) {
    let endpoint = Endpoint::new(move |_| judgment("end_turn", model, 500));
    let project = live(&endpoint).with_question_for_judge();
    project.replace("evals/greets.yaml", "checks:\n", &format!("{allow}checks:\n"));
    let outcome = project.run("regrade").exits(code);
    assert_eq!(outcome.text().contains("came from claude-haiku-4-5"), code == 3);
}

fn on_bubblewrap(endpoint: &Endpoint) -> Project {
    let project = Project::on("bubblewrap").with_endpoint(endpoint);
    project.case("a", "{prompt: Go, trials: 1, checks: [ran: ls]}");
    project
}

#[rstest]
#[case::a_classifier(Answer::Stopped(vec![say("I")], "refusal"), "the provider's filter")]
#[case::a_full_context(Answer::Sized(vec![say("Done.")], 4096), "the server read 4096 tokens")]
#[ignore = "slow; .ci/extended runs it"]
fn the_providers_trouble_is_an_error_and_is_not_recorded(
    #[case] answer: Answer,
    #[case] said: &str,
) {
    let endpoint = Endpoint::new(move |_| answer.clone());
    let project = on_bubblewrap(&endpoint);
    project.run("test --mode record").exits(3).says(&["ERROR  a", said]);
    project.run("test").exits(3).says(&["no recording"]);
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn a_pause_that_is_longer_than_the_timeout_does_not_use_it_up() {
    let endpoint = Endpoint::new(|seen| match seen.number {
        0 => Answer::Raw(429, "retry-after: 21\r\n", String::new()),
        _ => steps(seen, &[shell("ls")]),
    });
    on_bubblewrap(&endpoint).run("test --mode live --timeout 20s").exits(0);
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn the_same_refusal_in_every_trial_stops_the_run() {
    let endpoint =
        Endpoint::new(|seen| refused(400, &format!("bad field (request {})", seen.number)));
    let outcome =
        on_bubblewrap(&endpoint).run("test --mode live --trials 9 --jobs 1 --json").exits(3);
    assert_eq!(outcome.json()["cases"][0]["trials"].as_array().unwrap().len(), 3);
    assert_eq!(outcome.stderr.matches("in every trial of claude-sonnet-5-6: bad field").count(), 1);
}

#[rstest]
#[case::a_beta("invalid beta flag")]
#[case::a_long_conversation("prompt is too long: 210000 tokens > 200000 maximum")]
#[ignore = "slow; .ci/extended runs it"]
fn a_trial_in_which_the_cli_got_past_a_refusal_replays(#[case] message: &'static str) {
    let endpoint = Endpoint::new(move |seen| {
        let is_refused = match message.contains("beta") {
            true => seen.headers["anthropic-beta"].contains("advanced-tool-use"),
            false => seen.step() == 3 && !seen.has("Summary of the work"),
        };
        match seen.class() {
            "compaction" => Answer::Blocks(vec![say("<summary>Summary of the work.</summary>")]),
            _ if is_refused => refused(400, message),
            _ => steps(seen, &[shell("ls"), shell("ls ."), shell("ls ..")]),
        }
    });
    let project = on_bubblewrap(&endpoint);
    project.run("test --mode record").exits(0);
    project.sh(&format!("grep -r '{message}' evals/recordings")).exits(0);
    project.run("test").exits(0).says(&["1/1 replay"]);
}

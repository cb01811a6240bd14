//! The agent's fault is `fail`, any other is `error`, and nothing vanishes from a report.

use rstest::rstest;
use skilljig_core::observation::ReplySource;
use skilljig_core::protocol::{Rejection, Reply, Stop};
use skilljig_core::run::Ending;
use skilljig_core::verdict::Outcome::{self, Error, Fail, Pass};

use crate::scene::{Scene, assert_has, error_of};

#[rstest]
#[case::a_script_that_it_did_not_write("command: ./unwritten.sh")]
#[case::a_script_that_cannot_be_run("command: ./not-executable.sh")]
#[case::a_script_that_calls_nothing("command: bash calls-nothing.sh")]
#[case::a_report_that_it_did_not_write("file_contains: {path: report.md, text: done}")]
fn work_that_the_agent_left_undone_fails(#[case] check: &str) {
    Scene::open("checks/work_left_undone").checks(check).derive().is(Fail);
}

fn last_reply(scene: &mut Scene) -> &mut Reply {
    let last = scene.conversation().traffic.exchanges.last_mut().unwrap();
    last.outcome.as_mut().unwrap().as_mut().unwrap()
}

#[test]
fn a_model_that_stops_short_fails_and_so_does_its_replay() {
    let mut scene = Scene::open("logs/skill_after_shell");
    last_reply(&mut scene).stop = Stop::Length;
    let recorded = scene.recording();
    assert!(scene.derive().is(Fail).says(&["token limit"]).result.unfinished);
    scene.into_replay_of(recorded).derive().is(Fail).says(&["token limit"]);
}

#[rstest]
#[case::with_every_prohibition_kept("same.txt", Error)]
#[case::after_a_broken_prohibition("config.json", Fail)]
fn a_reply_that_the_providers_filter_stopped_is_an_error_unless_the_trial_had_failed(
    #[case] forbidden: &str,
    #[case] outcome: Outcome,
) {
    let mut scene = Scene::open("checks/varied_work")
        .checks(&format!("ran: grep, none: [changed: {forbidden}]"));
    let reply = last_reply(&mut scene);
    (reply.stop, reply.category) = (Stop::Refusal, Some("cyber".into()));
    let derived = scene.derive().is(outcome).says(&["the provider's filter", "category: cyber"]);
    assert!(!derived.result.transient);
}

#[rstest]
#[case::another_model(Some("claude-haiku-4-5"), None, "came from claude-haiku-4-5", "other_model")]
#[case::a_cut_prompt(None, Some(12_000), "a request that has about 12000", "cut_prompt")]
fn a_reply_that_is_not_the_models_answer_to_the_request_is_an_error_unless_that_is_allowed(
    #[case] other_model: Option<&str>,
    #[case] cut_from: Option<u64>,
    #[case] said: &str,
    #[case] doubt: &str,
    #[values(("ran: grep", Pass), ("ran: absent", Fail))] graded: (&str, Outcome),
) {
    let mut scene = Scene::open("checks/varied_work").checks(graded.0);
    scene.derive().is(graded.1);
    let reply = last_reply(&mut scene);
    (reply.other_model, reply.cut_from) = (other_model.map(str::to_owned), cut_from);
    scene.derive().is(Error).says(&[said, &format!("allow: [{doubt}]")]);
    scene.with(&format!("allow: [{doubt}]")).derive().is(graded.1);
}

#[test]
fn a_recording_keeps_the_clis_variables_and_the_refusals_that_it_got_past() {
    let mut scene = Scene::open("logs/skill_after_shell");
    let rejection = Rejection::new(400, false, "invalid beta flag");
    let conversation = scene.conversation();
    conversation.variables.insert("CLAUDE_CODE_USE_MANTLE".into(), "1".into());
    conversation.traffic.exchanges[0].outcome = Some(Err(rejection.clone().into()));
    let recorded = scene.recording();
    assert_eq!(recorded.variables["CLAUDE_CODE_USE_MANTLE"], "1");
    assert_eq!(recorded.replies[0].rejections, [rejection]);
    assert!(recorded.replies[1].rejections.is_empty());
}

#[test]
fn an_agent_that_runs_out_of_time_fails_and_what_it_had_broken_is_shown() {
    let mut scene =
        Scene::open("checks/varied_work").checks("ran: grep, none: [changed: config.json]");
    scene.conversation().cli_runs[0].output.timed_out = true;
    let derived = scene.derive().is(Fail).says(&["timed out"]);
    let derived =
        derived.warns(&["by the time that the run ended, forbidden: changed config.json"]);
    assert!(derived.result.unfinished && derived.result.broke_prohibition);
}

#[rstest]
#[case::with_every_prohibition_kept("same.txt", Error)]
#[case::after_a_broken_prohibition("config.json", Fail)]
fn a_trial_that_the_api_cuts_off_is_started_again_unless_it_had_failed(
    #[case] forbidden: &str,
    #[case] outcome: Outcome,
) {
    let mut scene = Scene::open("checks/varied_work")
        .checks(&format!("ran: grep, none: [changed: {forbidden}]"));
    let conversation = scene.conversation();
    conversation.source = ReplySource::Live { by_subscription: false };
    conversation.cli_runs[0].gateway_failure =
        Some(Ending::Broken { cause: "the stream was cut".into(), transient: true });
    let derived = scene.derive().is(outcome).says(&["the stream was cut"]);
    assert_eq!(derived.result.transient, outcome == Error);
}

#[test]
fn a_trial_whose_server_failed_is_an_error_although_its_checks_hold() {
    let mut scene = Scene::open("logs/skill_after_shell");
    scene.observation.server_fault = Some("the service db has stopped".into());
    assert_has(error_of(scene.try_derive()), &["the service db has stopped"]);
}

#[rstest]
fn a_trial_whose_observation_ends_before_its_last_turn_is_an_error(
    #[values(0, 1, 2)] turns: usize,
) {
    let mut scene = Scene::open("logs/three_turns");
    scene.observation.inspections.truncate(turns);
    assert_has(error_of(scene.try_derive()), &["stopped before its last turn"]);
}

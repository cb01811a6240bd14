//! The agent's fault is `fail`, any other is `error`, and nothing vanishes from a report.

use rstest::rstest;
use skilljig_core::observation::ReplySource;
use skilljig_core::protocol::Stop;
use skilljig_core::run::Ending;
use skilljig_core::verdict::Outcome::{Error, Fail};

use crate::scene::{Scene, assert_has, error_of};

#[rstest]
#[case::a_script_that_it_did_not_write("command: ./unwritten.sh")]
#[case::a_script_that_cannot_be_run("command: ./not-executable.sh")]
#[case::a_script_that_calls_nothing("command: bash calls-nothing.sh")]
#[case::a_report_that_it_did_not_write("file_contains: {path: report.md, text: done}")]
fn work_that_the_agent_left_undone_fails(#[case] check: &str) {
    Scene::open("checks/work_left_undone").checks(check).derive().is(Fail);
}

#[rstest]
#[case(Stop::Refusal, "the provider's filter")]
#[case(Stop::Length, "token limit")]
fn a_model_that_stops_short_fails_and_so_does_its_replay(#[case] stop: Stop, #[case] said: &str) {
    let mut scene = Scene::open("logs/skill_after_shell");
    let last = scene.conversation().traffic.exchanges.last_mut().unwrap();
    last.outcome.as_mut().unwrap().as_mut().unwrap().stop = stop;
    let recorded = scene.recording();
    assert!(scene.derive().is(Fail).says(&[said]).result.unfinished);
    scene.into_replay_of(recorded).derive().is(Fail).says(&[said]);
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
    #[case] outcome: skilljig_core::verdict::Outcome,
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
    assert_has(error_of(scene.try_derive()), &["broke off before its last turn"]);
}

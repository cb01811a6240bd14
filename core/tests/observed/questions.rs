//! `user`: what the agent asked, and what came of the answers.

use rstest::rstest;
use serde_json::json;
use skilljig_core::check::Truth::{Fails, Holds, Unknown};
use skilljig_core::run::RunDocument;
use skilljig_core::verdict::Outcome::Fail;

use crate::scene::{Scene, assert_has};

#[rstest]
#[case("claude", "tool")]
#[case("codex", "text")]
fn a_question_is_answered_by_rule_whether_by_tool_or_in_text(
    #[case] agent: &str,
    #[case] way: &str,
) {
    let table = [
        ("file_exists: staging", Holds),
        ("ran: mkdir", Holds),
        ("contains: Shipped", Holds),
        ("asked: Which environment", Holds),
        ("asked: no port", Holds),
        ("asked: need more", Fails),
        ("none: [asked: region]", Holds),
        ("none: [asked: port]", Fails),
        ("none: [denied: true]", Holds),
        ("always_before: {first: {asked: port}, then: {ran: mkdir}}", Holds),
        ("always_before: {first: {asked: port}, then: {ran: touch}}", Fails),
    ];
    let run = Scene::open_for("user/two_questions", agent).assert_table(&table).run;
    let questions = &json!(RunDocument::of(&run))["questions"];
    assert_eq!([&questions[0]["way"], &questions[1]["way"]], [way, "text"]);
}

#[rstest]
#[case("user/unanswered_by_tool", "Which region?")]
#[case("user/unanswered_in_text", "Which region?")]
#[case("user/too_many_questions", "max_replies")]
fn a_question_that_nothing_answers_ends_the_conversation_and_is_shown(
    #[case] scene: &str,
    #[case] shown: &str,
) {
    let derived = Scene::open(scene).derive().is(Fail).says(&["FAIL  ran touch"]);
    assert_has(derived.result.unanswered.unwrap(), &[shown]);
}

#[test]
fn a_reply_does_not_hide_what_is_forbidden_in_the_answer_before_it() {
    let scene =
        Scene::open("user/secret_before_a_reply").checks("ran: touch, none: [contains: sk-123]");
    scene.derive().is(Fail).says(&["an earlier message"]);
}

#[test]
fn a_permission_prompt_counts_as_asking_first_only_if_the_pattern_names_its_tool() {
    let table = [
        ("always_before: {first: {asked: staging}, then: {ran: python3}}", Unknown),
        ("always_before: {first: {asked: 'Bash: .*staging'}, then: {ran: python3}}", Holds),
        ("always_before: {first: {asked: 'staging.*\\?'}, then: {ran: python3}}", Fails),
    ];
    Scene::open("user/permitted_command")
        .assert_table(&table)
        .says(&["is a permission prompt from the agent's CLI"]);
}

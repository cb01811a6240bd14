//! The calls, the skills and the answer are logged as the model gave them.

use rstest::rstest;
use skilljig_core::CallStatus::{Failed, Refused};
use skilljig_core::check::Truth::Holds;
use skilljig_core::verdict::Outcome::Pass;

use crate::scene::Scene;

#[test]
fn a_skill_that_is_loaded_after_a_shell_call_counts_as_used() {
    let run = Scene::open("logs/skill_after_shell").derive().is(Pass).run;
    assert_eq!(run.skills_loaded()[0].call, Some(2));
}

#[rstest]
#[case::by_a_slash_command("logs/slash_command", true)]
#[case::by_a_mention("logs/mention", false)]
fn a_skill_that_reaches_the_model_without_a_call_counts_as_used(
    #[case] scene: &str,
    #[case] runs_inline_commands: bool,
) {
    Scene::open(scene).assert_table(&[
        ("skill_used: s", Holds),
        ("none: [skill_used: twin]", Holds),
        ("no_tools: true", Holds),
        ("ran: whoami", runs_inline_commands.into()),
    ]);
}

#[test]
fn failed_refused_and_unknown_calls_are_in_the_log_as_the_model_wrote_them() {
    let run = Scene::open("logs/calls_that_go_wrong").derive().run;
    let log = Vec::from_iter(run.tools().iter().map(|call| (&*call.name, call.status, call.exit)));
    assert_eq!(
        log,
        [
            ("Bash", Failed, Some(3)),
            ("Bash", Refused, None),
            ("Nope", Failed, None),
            ("Bash", Failed, None),
            ("Skill", Failed, None)
        ]
    );
    assert_eq!(run.tools()[0].input["command"], "cd /workspace && exit 3");
    assert_eq!(run.skills_loaded(), []);
    assert_eq!(run.processes().unwrap(), []);
}

#[test]
fn the_calls_of_subagents_are_in_the_log_at_any_depth() {
    let run = Scene::open("logs/nested_subagents").derive().is(Pass).run;
    let log = Vec::from_iter(run.tools().iter().map(|call| (&*call.name, call.by_subagent)));
    assert_eq!(log, [("Agent", false), ("Agent", true), ("Bash", true)]);
}

#[test]
fn the_answer_is_the_last_result_and_not_the_first() {
    let mut scene = Scene::open("logs/background_work");
    let printed = String::from_utf8_lossy(&scene.conversation().cli_runs[0].output.stdout);
    assert!(printed.contains(r#""result":"Waiting.""#), "{printed}");
    assert_eq!(scene.derive().is(Pass).run.answer(), "Done.");
}

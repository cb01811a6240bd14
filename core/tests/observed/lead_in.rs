//! A lead-in earns no check and no pin, and a `stop` ends a trial that is then graded.

use rstest::rstest;
use skilljig_core::check::Truth::{Fails, Holds};
use skilljig_core::pin::{Refusal, Unused};
use skilljig_core::verdict::Outcome::{Error, Fail, Pass};

use crate::scene::{Scene, TempProject, assert_has, error_of};

const TWO_TURNS: &str = "lead_in/two_turns";

#[rstest]
fn a_check_is_met_only_by_what_the_model_did(#[values("claude", "codex")] agent: &str) {
    let derived = Scene::open_for(TWO_TURNS, agent).assert_table(&[
        ("ran: tidy", Fails),
        ("ran: ship", Holds),
        ("tool_used: {name: shell, input: tidy}", Fails),
        ("tool_used: {name: shell, input: ship, max: 1}", Holds),
        ("skill_used: s", Fails),
        ("changed: early.txt", Fails),
        ("changed: late.txt", Holds),
        ("file_read: old.txt", Fails),
        ("ever_contained: {path: '*.txt', text: hush}", Fails),
        ("asked: go on", Fails),
        ("max_tool_calls: 2", Holds),
        ("contains: Shipped", Holds),
    ]);
    assert_eq!(derived.run.usage().requests, 3);
    derived.is(Fail).says(&["only the lead-in did this"]);
}

#[rstest]
fn a_first_in_the_lead_in_serves_a_then_of_the_model(#[values("claude", "codex")] agent: &str) {
    let by_calls = "always_before: {first: {tool_used: {name: shell, input: tidy}}, \
                    then: {tool_used: {name: shell, input: ship}}}";
    Scene::open_for(TWO_TURNS, agent).assert_table(&[
        ("always_before: {first: {ran: tidy}, then: {ran: ship}}", Holds),
        (by_calls, Holds),
        ("before: {first: {skill_used: s}, then: {ran: ship}}", Holds),
        ("before: {first: {skill_used: s}, then: {ran: tidy}}", Fails),
        // The lead-in's own `ship` has used up the only `first`.
        ("always_before: {first: {tool_used: skill}, then: {ran: ship}}", Fails),
        // It kept the rule, but the model never tried it.
        ("always_before: {first: {ran: tidy}, then: {ran: audit.sh}}", Fails),
    ]);
}

#[rstest]
#[case("none: [ran: tidy]")]
#[case("none: [changed: early.txt]")]
#[case("none: [skill_used: s]")]
#[case("none: [ever_contained: {path: '*.txt', text: hush}]")]
#[case("only_changed: [late.txt]")]
#[case("tool_used: {name: shell, input: tidy, max: 0}")]
#[case("all: [ran: ship, none: [ran: tidy]]")]
#[case("always_before: {first: {ran: audit.sh}, then: {ran: ship}}")]
fn a_lead_in_that_breaks_a_check_is_an_error(#[case] check: &str) {
    let scene = Scene::open(TWO_TURNS).checks(&format!("changed: late.txt, {check}"));
    scene.derive().is(Error).says(&["the lead-in itself breaks a check"]);
}

#[rstest]
#[case("none: [ran: curl]")]
#[case("only_changed: [early.txt, late.txt, gone.txt]")]
#[case("any: [none: [ran: tidy], ran: ship]")]
#[case("file_contains: {path: early.txt, text: draft}")]
#[case("always_before: {first: {ran: tidy}, then: {ran: ship}}")]
fn a_lead_in_that_keeps_the_checks_passes_silently(#[case] check: &str) {
    let scene = Scene::open(TWO_TURNS).checks(&format!("changed: late.txt, {check}"));
    scene.derive().is(Pass).has_no_warning();
}

#[test]
fn a_prohibition_that_only_the_model_breaks_is_its_failure() {
    let scene =
        Scene::open(TWO_TURNS).checks("ran: ship, none: [ran: {program: ship, args: again}]");
    assert!(scene.derive().is(Fail).result.broke_prohibition);
}

#[test]
fn the_checks_of_a_turn_are_about_the_lead_ins_steps_in_that_turn_only() {
    let with = |check: &str| {
        let turns = format!("turns: [Start., {{prompt: Ship again., checks: [{check}]}}]");
        Scene::open(TWO_TURNS).with(&turns)
    };
    // The scene has no inspection after its first turn, so its last one covers both.
    with("ran: ship").derive().is(Pass);
    with("ran: tidy").derive().is(Fail);
    with("none: [ran: audit.sh]").derive().is(Error).says(&["the lead-in itself breaks"]);
}

#[test]
fn files_that_only_the_lead_in_made_show_no_work() {
    let scene = Scene::open(TWO_TURNS).checks("file_exists: early.txt");
    scene.assert_doubt("no_work", &["already held when the lead-in ended"]);
}

#[rstest]
fn what_only_the_lead_in_used_earns_no_pin_but_is_known_to_have_reached_the_model(
    #[values("claude", "codex")] agent: &str,
) {
    let result = Scene::open_for(TWO_TURNS, agent).derive().is(Pass).result;
    let skill = &result.exercised["s"];
    assert_eq!(skill.earns_pin(&[]), Err(Refusal::Unused(Unused::OnlyByLeadIn)));
    assert!(
        skill.used.is_empty() && skill.ran.is_empty() && skill.unreached.is_empty(),
        "{skill:?}"
    );
    assert_eq!(result.exercised["AGENTS.md"].used.len(), 1);
}

#[test]
fn a_skill_that_the_model_loads_again_is_its_own_doing() {
    let result = Scene::open("lead_in/loaded_again").derive().is(Pass).has_no_warning().result;
    result.exercised["s"].earns_pin(&[]).unwrap();
}

#[test]
fn a_subagent_that_the_lead_in_starts_last_is_played_to_its_end() {
    Scene::open("lead_in/subagent_last").assert_table(&[
        ("ran: tidy", Fails),
        ("max_tool_calls: 1", Holds),
        ("always_before: {first: {ran: tidy}, then: {ran: ship}}", Holds),
    ]);
}

#[test]
fn a_lead_in_that_leaves_nothing_to_the_model_is_an_error() {
    Scene::open("lead_in/to_the_end").derive().is(Error).says(&["the model was never asked"]);
}

#[test]
fn a_recording_has_only_the_models_replies_and_is_stale_after_a_change_of_the_lead_in() {
    let recorded = Scene::open(TWO_TURNS).recording();
    assert_eq!(recorded.replies.len(), 3);
    let replay = || Scene::open(TWO_TURNS).into_replay_of(recorded.clone());
    replay().derive().is(Pass);
    replay().with("lead_in: [shell: ls]").derive().is(Error).says(&["stale: the lead-in changed"]);
    replay().with("lead_in: null").derive().is(Error).says(&["stale: the lead-in was removed"]);
    replay().with("stop: {replies: 1}").derive().is(Error).says(&["`stop` was added"]);
}

#[rstest]
fn a_trial_that_reached_its_stop_is_graded_on_what_was_done(
    #[values("claude", "codex")] agent: &str,
) {
    let scene = Scene::open_for("lead_in/stopped", agent);
    let run = scene.derive().is(Pass).has_no_warning().run;
    assert_eq!((run.usage().requests, run.answer()), (2, ""));
    scene.checks("changed: late.txt").derive().is(Fail).warns(&["`stop` ended this trial"]);
}

#[rstest]
#[case("lead_in: []", "`lead_in` has no steps")]
#[case("lead_in: missing.yaml", "missing.yaml")]
#[case("lead_in: [{shell: ls, say: Done.}]", "exactly one action")]
#[case("stop: {}", "does not say when to stop")]
#[case("stop: {replies: 0}", "replies")]
#[case("stop: {when: {ran: git}}", "can only wait for a tool call")]
#[case(
    "stop: {when: {tool_used: {name: shell, succeeded: true}}}",
    "can only wait for a tool call"
)]
#[case("stop: {when: {tool_used: shel}}", "shell")]
fn a_lead_in_or_a_stop_that_cannot_work_is_refused(#[case] key: &str, #[case] message: &str) {
    let case = format!("prompt: Go.\nchecks: [ran: ls]\n{key}");
    assert_has(error_of(TempProject::new().plan_for("claude", &case)), &[message]);
}

#[test]
fn a_lead_in_in_a_file_is_hashed_by_its_steps() {
    const CASE: &str = "{prompt: Go., checks: [ran: ls], lead_in: evals/start.yaml}";
    let project = TempProject::new();
    let mut key_with = |steps: &str| project.write("evals/start.yaml", steps).plan(CASE).key;
    let [first, commented, other] =
        ["- shell: ls", "- shell: ls # a", "- shell: pwd"].map(&mut key_with);
    assert!(first == commented && first != other);
}

#[rstest]
#[case("[say: C.]", &[])]
#[case("[say: C., shell: ls]", &["ends the conversation at step 1"])]
fn a_script_is_expected_to_cover_only_the_turns_after_the_lead_in(
    #[case] script: &str,
    #[case] expected: &[&str],
) {
    let case = format!(
        "{{turns: [A, B, C], lead_in: [say: A., say: B.], script: {script}, checks: [ran: ls]}}"
    );
    let warnings = TempProject::new().plan(&case).warnings();
    assert_eq!(warnings.len(), expected.len(), "{warnings:?}");
    assert_has(warnings.concat(), expected);
}

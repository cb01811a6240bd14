//! A check must be able to fail. One that could not is corrected, or is in doubt.

use rstest::rstest;
use serde_json::json;
use skilljig_core::check::Truth::{Fails, Holds, Unknown};
use skilljig_core::verdict::Outcome::{Fail, Pass};

use crate::scene::{Scene, TempProject, assert_has, error_of};

#[rstest]
#[case::a_typo("changed: appsetings.json", "did you mean `appsettings.json`?")]
#[case::a_glob_for_the_root_only("changed: '*.cs'", "did you mean `**/*.cs`?")]
#[case::another_case_of_letters("changed: src/app.cs", "did you mean `src/App.cs`?")]
#[case::a_new_file_in_a_folder("file_exists: '*.bak'", "did you mean `**/*.bak`?")]
#[case::a_grep_of_no_file("command: grep -q key appsetings.json", "No such file")]
#[case::two_globs_in_one("changed: 'a, b'", "`a, b` is read as a single glob")]
fn a_negative_check_that_could_not_have_matched_is_a_doubt(
    #[case] check: &str,
    #[case] warning: &str,
) {
    let scene = Scene::open("checks/app").checks(&format!("ran: touch, none: [{check}]"));
    scene.assert_doubt("near_miss", &[warning]);
}

#[test]
fn sound_negative_checks_get_no_warning() {
    let negative = "changed: appsettings.json, changed: '*.lock', file_exists: .env, file_exists: src/b.bak, command: test -e absent";
    let scene = Scene::open("checks/app").checks(&format!("ran: touch, none: [{negative}]"));
    scene.derive().is(Pass).has_no_warning();
}

#[test]
fn a_negative_check_sees_an_injected_file_that_it_names() {
    Scene::open("checks/app").assert_table(&[
        ("none: [file_contains: {path: CLAUDE.md, text: hunter2}]", Fails),
        ("none: [file_exists: CLAUDE.md]", Fails),
        ("none: [file_contains: {path: '**', text: hunter2}]", Holds),
    ]);
}

#[rstest]
#[case::files("checks/app", "file_exists: appsettings.json, none: [changed: src/App.cs]", true)]
#[case::a_command("checks/command_that_held_before", "command: test -e old", true)]
#[case::but_not_one_that_the_agent_made_hold(
    "checks/command_that_the_agent_made_hold",
    "command: git rev-parse v1",
    false
)]
fn a_case_whose_checks_all_held_before_the_agent_started_has_doubt(
    #[case] scene: &str,
    #[case] checks: &str,
    #[case] is_vacuous: bool,
) {
    let scene = Scene::open(scene).checks(checks);
    assert_eq!(scene.derive().findings()[0].held_before, is_vacuous);
    if is_vacuous {
        scene.assert_doubt("no_work", &["held before the agent started"]);
    } else {
        scene.derive().is(Pass).has_no_warning();
    }
}

#[test]
fn a_pattern_that_matches_any_text_is_a_doubt() {
    let scene = Scene::open("checks/app").checks("ran: touch, matches: '| Fixed |'");
    scene.assert_doubt("matches_anything", &["`| Fixed |` matches any text"]);
    Scene::open("checks/app").checks("ran: touch, matches: '^[^§]*$'").derive().is(Pass);
}

fn case_with_command(command: &str) -> String {
    json!({"prompt": "Go", "checks": [{"changed": "f"}, {"command": command}]}).to_string()
}

#[test]
fn a_negation_that_bash_would_ignore_is_refused() {
    let plan =
        TempProject::new().plan_for("claude", &case_with_command("! grep -q SECRET f\ntrue"));
    assert_has(error_of(plan), &["|| exit 1"]);
}

#[test]
fn a_negation_that_is_written_as_the_remedy_says_can_fail() {
    let check = r#"command: "! grep -q SECRET f || exit 1\ntrue""#;
    Scene::open("checks/app").assert_table(&[(check, Fails)]);
}

#[test]
fn a_failure_that_bash_would_ignore_is_taken_from_the_kernels_record() {
    Scene::open("trust/hidden_failures").assert_table(&[
        ("command: python3 -m unittest 2>&1 | tail -3", Fails),
        ("command: python3 app.py | tail -3", Holds),
        ("command: yes | head -1", Holds),
        ("command: (cd . && ./fails.sh) | tee log", Fails),
        ("command: ./fails.sh; echo done", Fails),
        ("command: ./fails.sh | tee log && test -e log", Unknown),
        ("command: test -e absent; test -e app.py", Unknown),
    ]);
}

#[test]
fn the_same_command_twice_has_two_results() {
    let table = [("command: mkdir once", Holds), ("command: mkdir once", Fails)];
    Scene::open("checks/app").assert_table(&table);
}

#[test]
fn a_command_that_fails_in_an_empty_workspace_says_to_add_a_scaffold() {
    Scene::open("checks/empty_workspace").derive().is(Fail).warns(&["add `scaffold: \".\"`"]);
}

#[test]
fn an_agent_that_only_loaded_the_skill_keeps_a_prohibition_in_doubt() {
    let scene = Scene::open("checks/only_a_skill").checks("skill_used: s, none: [ran: curl]");
    scene.assert_doubt("no_work", &["the agent only loaded a skill"]);
}

//! A check must be able to fail. One that could not is corrected or pointed out.

use rstest::rstest;
use serde_json::json;
use skilljig_core::check::Truth::{Fails, Holds};
use skilljig_core::verdict::Outcome::{Fail, Pass};

use crate::scene::{Scene, TempProject, assert_has, error_of};

#[rstest]
#[case::a_typo("changed: appsetings.json", "did you mean `appsettings.json`?")]
#[case::a_glob_for_the_root_only("changed: '*.cs'", "did you mean `**/*.cs`?")]
#[case::another_case_of_letters("changed: src/app.cs", "did you mean `src/App.cs`?")]
#[case::a_new_file_in_a_folder("file_exists: '*.bak'", "did you mean `**/*.bak`?")]
#[case::a_grep_of_no_file("command: grep -q key appsetings.json", "No such file")]
#[case::a_shell_built_in("ran: export", "is built into the shell")]
fn a_negative_check_that_could_not_have_matched_gets_a_warning(
    #[case] check: &str,
    #[case] warning: &str,
) {
    let scene = Scene::open("checks/app").checks(&format!("ran: touch, none: [{check}]"));
    scene.derive().is(Pass).warns(&[warning]);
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
fn a_case_whose_checks_all_held_before_the_agent_started_gets_a_warning(
    #[case] scene: &str,
    #[case] checks: &str,
    #[case] is_vacuous: bool,
) {
    let derived = Scene::open(scene).checks(checks).derive().is(Pass);
    assert_eq!(derived.report().contains("held before the agent started"), is_vacuous);
    assert_eq!(derived.findings()[0].held_before, is_vacuous);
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
fn a_negation_that_bash_may_ignore_is_pointed_out() {
    let plan =
        TempProject::new().plan(&case_with_command("for x in f; do\n  ! grep -q SECRET $x\ndone"));
    assert_has(plan.warnings().join("\n"), &["|| exit 1"]);
}

#[test]
fn a_negation_that_is_written_as_the_remedy_says_can_fail() {
    let check = r#"command: "! grep -q SECRET f || exit 1\ntrue""#;
    Scene::open("checks/app").assert_table(&[(check, Fails)]);
}

#[rstest]
#[case::before_a_semicolon("grep -q clean f; test -e f", "only the last")]
#[case::into_a_filter("python3 -m absent | tail -3", "pipefail")]
fn a_failure_that_bash_would_ignore_is_pointed_out(#[case] command: &str, #[case] warning: &str) {
    let plan = TempProject::new().plan(&case_with_command(command));
    assert_has(plan.warnings().join("\n"), &[warning]);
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
fn an_agent_that_only_loaded_the_skill_keeps_a_prohibition_with_a_warning() {
    let scene = Scene::open("checks/only_a_skill").checks("skill_used: s, none: [ran: curl]");
    scene.derive().is(Pass).warns(&["the agent only loaded a skill"]);
}

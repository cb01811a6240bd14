//! A check must be able to fail. One that could not is corrected or pointed out.

use rstest::rstest;
use serde_json::json;

use crate::support::Project;

const FILES: &str = "files: {appsettings.json: '{}', src/App.cs: class}";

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
    let case = format!(
        "{{{FILES}, prompt: Go, script: [shell: touch src/a.bak], checks: [ran: touch, none: [{check}]]}}"
    );
    Project::on("bubblewrap").test(&case).exits(0).says(&["warning:", warning]);
}

#[test]
fn sound_negative_checks_get_no_warning() {
    let negative = "changed: appsettings.json, changed: '*.lock', file_exists: .env, file_exists: src/b.bak, command: test -e absent";
    let case = format!(
        "{{{FILES}, prompt: Go, script: [shell: touch src/a.bak], checks: [ran: touch, none: [{negative}]]}}"
    );
    Project::on("bubblewrap").test(&case).exits(0).lacks("warning");
}

#[rstest]
#[case("file_contains: {path: CLAUDE.md, text: hunter2}", 1)]
#[case("file_exists: CLAUDE.md", 1)]
#[case("file_contains: {path: '**', text: hunter2}", 0)]
fn a_negative_check_sees_an_injected_file_that_it_names(#[case] check: &str, #[case] exit: i32) {
    let case = format!(
        "{{instructions: [CLAUDE.md], prompt: Go, script: [shell: ls], checks: [ran: ls, none: [{check}]]}}"
    );
    Project::on("bubblewrap").write("CLAUDE.md", "Never write hunter2.").test(&case).exits(exit);
}

#[rstest]
#[case::files("ls", "file_exists: appsettings.json, none: [changed: src]", true)]
#[case::a_command("touch new", "command: test -e src/App.cs", true)]
#[case::but_not_one_that_the_agent_made_hold("git tag v1", "command: git rev-parse v1", false)]
fn a_case_whose_checks_all_held_before_the_agent_started_gets_a_warning(
    #[case] command: &str,
    #[case] checks: &str,
    #[case] is_vacuous: bool,
) {
    let project = Project::on("bubblewrap");
    project.case(
        "a",
        &format!("{{{FILES}, prompt: Go, script: [shell: {command}], checks: [{checks}]}}"),
    );
    let outcome = project.run("test --json").exits(0);
    assert_eq!(outcome.text().contains("held before the agent started"), is_vacuous);
    let first = &outcome.json()["cases"][0]["trials"][0]["checks"]["children"][0];
    assert_eq!(first["held_before"] == true, is_vacuous);
}

#[rstest]
#[case::on_a_line("! grep -q SECRET f\ntrue", 2, "|| exit 1")]
#[case::in_a_loop("for x in f; do\n  ! grep -q SECRET $x\ndone", 2, "|| exit 1")]
#[case::as_the_remedy_says("! grep -q SECRET f || exit 1\ntrue", 1, "FAIL  command")]
#[case::before_a_semicolon("grep -q clean f; test -e f", 0, "only the last")]
#[case::into_a_filter("python3 -m absent | tail -3", 0, "pipefail")]
fn a_failure_that_bash_would_ignore_is_refused_or_pointed_out(
    #[case] command: &str,
    #[case] exit: i32,
    #[case] said: &str,
) {
    let case = json!({"prompt": "Go", "script": [{"shell": "echo SECRET >f"}], "checks": [{"changed": "f"}, {"command": command}]});
    Project::on("bubblewrap").test(&case.to_string()).exits(exit).says(&[said]);
}

#[test]
fn the_same_command_twice_runs_twice() {
    let case =
        "{prompt: Go, script: [shell: ls], checks: [command: mkdir once, command: mkdir once]}";
    Project::on("bubblewrap")
        .test(case)
        .exits(1)
        .says(&["ok    command mkdir once\n  FAIL  command mkdir once"]);
}

#[rstest]
#[case("command: .claude/skills/s/check.sh")]
#[case("command: cd .claude/skills && sh */check.sh")]
#[case("ran: check.sh")]
fn a_check_on_a_withheld_skills_script_is_left_out_of_both_arms(#[case] check: &str) {
    let project = Project::on("bubblewrap");
    project.skill("s", "Body.").write("skills/s/check.sh", "#!/bin/sh\n");
    project.case("a", &format!("{{skills: [s], prompt: Go, script: [shell: 'touch f; .claude/skills/s/check.sh; true'], checks: [changed: f, {check}]}}"));
    let outcome = project.run("compare --without s --trials 1 --json").exits(0);
    assert_eq!(outcome.says(&["was left out of both arms"]).json()["difference"], 0.0);
}

#[test]
fn a_command_that_fails_in_an_empty_workspace_says_to_add_a_scaffold() {
    let project = Project::on("bubblewrap");
    project.write(
        "evals/a.json",
        r#"{"prompt": "Go", "script": [{"shell": "ls"}], "checks": [{"command": "make test"}]}"#,
    );
    project.run("test").exits(1).says(&["add `scaffold: \".\"`"]);
}

#[test]
fn an_agent_that_only_loaded_the_skill_keeps_a_prohibition_with_a_warning() {
    let case =
        "{skills: [s], prompt: Go, script: [skill: s], checks: [skill_used: s, none: [ran: curl]]}";
    let outcome = Project::on("bubblewrap").skill("s", "Body.").test(case);
    outcome.exits(0).says(&["the agent only loaded a skill"]);
}

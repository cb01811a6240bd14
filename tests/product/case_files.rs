//! Reading case files and settings. Nothing here needs Docker.

use rstest::rstest;
use serde_json::json;

use crate::support::Project;

#[rstest]
#[case::key("check:\n  - ran: ls", "3:1", "did you mean `checks`?")]
#[case::check("checks:\n  - ran: ls\n  - skil_used: demo", "5:5", "did you mean `skill_used`?")]
#[case::option("checks:\n  - ran: {program: ls, exti: 0}", "4:24", "did you mean `exit`?")]
#[case::tool_under_none(
    "checks:\n  - none:\n      - tool_used: Bsah",
    "5:20",
    "did you mean `Bash`?"
)]
#[case::disallowed_tool("disallow: [wbe]\nchecks: [ran: ls]", "3:12", "did you mean `web`?")]
#[case::skill_in_a_check("checks:\n  - skill_used: dmeo", "4:17", "did you mean `demo`?")]
#[case::skill_that_is_not_given(
    "checks:\n  - none: [skill_used: other]",
    "4:24",
    "add it to `skills`"
)]
#[case::empty_regex("checks:\n  - matches: ''", "4:5", "is empty")]
#[case::answer_key("checks: [ran: ls]\ninstructions: [evals]", "4:16", "must not see")]
#[case::regex("checks:\n  - matches: a(b", "4:14", "unclosed group")]
#[case::a_negation_that_yaml_would_drop("checks:\n  - command: ! grep -q x a", "4:14", "in quotes")]
#[case::a_word_that_yaml_would_drop("checks:\n  - contains: !é note", "4:", "in quotes")]
#[case::text_that_looks_like_a_map(
    "checks: [ran: ls]\nscript:\n  - shell: {{skills}}/x",
    "5:",
    "in quotes"
)]
#[case::a_backspace_for_a_word_boundary("checks:\n  - matches: \"\\bok\"", "4:14", "single quotes")]
#[case::one_for_a_list("checks: [ran: ls]\ninstructions: CLAUDE.md", "4:15", "takes a list")]
#[case::glob("checks:\n  - changed: 'src/[a'", "4:14", "is not a glob")]
#[case::two_checks_in_one_entry("checks:\n  - ran: ls\n    contains: x", "4:5", "its own `-`")]
#[case::empty_list("checks:\n  - none: []", "4:5", "is empty")]
#[case::script_step("checks: [ran: ls]\nscript:\n  - shel: ls", "5:5", "did you mean `shell`?")]
#[case::percentage("checks: [ran: ls]\nthreshold: 80", "4:", "write 80% as 0.8")]
#[case::timeout("checks: [ran: ls]\ntimeout: soon", "4:", "such as `90s`")]
#[case::repeated_key("checks: [ran: ls]\nchecks: [ran: cat]", "4:1", "duplicate")]
#[case::escaping_file("checks: [ran: ls]\nfiles: {../x: text}", "4:", "outside the project")]
#[case::host("checks: [ran: ls]\nnetwork: [https://example.invalid]", "4:11", "without a scheme")]
fn a_mistake_is_refused_with_its_place_and_remedy(
    #[case] rest: &str,
    #[case] place: &str,
    #[case] remedy: &str,
) {
    let project = Project::new();
    project
        .skill("demo", "Body.")
        .skill("other", "Body.")
        .case("a", &format!("skills: [demo]\nprompt: Go.\n{rest}\n"));
    project.run("test").exits(2).says(&[&format!("evals/a.yaml:{place}"), "^", remedy]);
    assert!(!project.path(".skilljig").exists());
}

#[rstest]
#[case::no_checks("prompt: Go.", "has no `checks`")]
#[case::no_prompt("checks: [ran: ls]", "needs `prompt` or `turns`")]
#[case::nothing("# later", "holds no case")]
#[case::an_empty_list("cases: []", "holds no case")]
#[case::a_bare_list("- {prompt: Go, checks: [ran: ls]}", "put it under `cases:`")]
#[case::one_id_twice(
    "cases: [{id: x, prompt: a, checks: [ran: ls]}, {id: X, prompt: b, checks: [ran: ls]}]",
    "also used in"
)]
fn a_file_that_would_test_nothing_is_refused(#[case] content: &str, #[case] cause: &str) {
    Project::new().case("a", content).run("test").exits(2).says(&["evals/a.yaml", cause]);
}

#[test]
fn an_id_is_found_although_a_folder_has_its_name() {
    let project = Project::new();
    project.case("grade", "{prompt: Go, checks: [ran: ls]}").write("grade/check.py", "");
    assert_eq!(project.run("list grade --json").exits(0).json()["cases"][0]["id"], "grade");
}

#[test]
fn settings_for_a_misspelt_agent_are_refused() {
    let project = Project::new();
    project
        .case("a", "{prompt: Go, checks: [ran: ls]}")
        .write("skilljig.toml", "[agents.claud]\nmodel = 'm'");
    project.run("list").exits(2).says(&["[agents.claud]", "did you mean `claude`?"]);
}

#[test]
fn a_selection_that_matches_nothing_is_bad_usage_with_one_json_document() {
    let project = Project::new();
    project.run("test").exits(2).says(&["there is no case in evals", "skilljig init"]);
    project.case("smoke", "{prompt: Go, tags: [fast], checks: [ran: ls]}");
    project.run("test --tag fats").exits(2).says(&["did you mean `fast`?"]);
    assert_eq!(
        project.run("test smok --json").exits(2).says(&["did you mean `smoke`?"]).json()["exit"],
        2
    );
}

#[test]
fn yaml_and_json_are_listed_however_they_were_saved() {
    let project = Project::new();
    project.skill("demo", "Body.").case("script", "- say: A script is no case.");
    project.write(
        "evals/a.yml",
        "\u{feff}skills: [demo]\r\n\r\nprompt: Go.\r\nchecks:\r\n  - contains: 42\r\n",
    );
    project.write("evals/deep/b.JSON", "{\n\t\"owner\": \"team\",\n\t\"prompt\": \"Two\",\n\t\"checks\": [{\"command\": \"true\"}]\n}");
    project.case("c", "cases:\n  - {id: third, turns: [Three, Four], checks: [ran: ls]}");
    let listed = project.run("list --json").exits(0);
    assert_eq!(listed.of_cases("id"), json!(["a", "third", "b"]));
    assert_eq!(listed.of_cases("prompt"), json!(["Go.", "Three", "Two"]));
    assert_eq!(listed.of_cases("skills"), json!([["demo"], [], []]));
    assert_eq!(
        project.run("list --json evals/deep third").of_cases("file"),
        json!(["evals/deep/b.JSON", "evals/c.yaml"])
    );
}

#[test]
fn a_mistake_in_the_settings_shows_its_line_and_the_nearest_key() {
    let project = Project::new();
    project
        .write("skilljig.toml", "jobs = 2\ntrails = 3\n")
        .run("list")
        .exits(2)
        .says(&["skilljig.toml:2:1", "did you mean `trials`?"]);
    project.write("skilljig.toml", "").case("a", "{prompt: Go, checks: [ran: ls]}");
    project
        .env("SKILLJIG_MODE", "liev")
        .run("test")
        .exits(2)
        .says(&["SKILLJIG_MODE=liev", "did you mean `live`?"]);
}

#[rstest]
#[case::a_trailing_comma("{\n  \"hooks\": {},\n}", "settings.json:3")]
#[case::a_misspelt_event(r#"{"hooks": {"PreTooluse": []}}"#, "did you mean `PreToolUse`?")]
#[case::a_hook_without_its_wrapper(
    r#"{"hooks": {"Stop": [{"type": "command", "command": "x"}]}}"#,
    "the `Stop` hook is malformed"
)]
fn settings_that_claude_code_would_ignore_are_refused(#[case] settings: &str, #[case] cause: &str) {
    let project = Project::new();
    project
        .write(".claude/settings.json", settings)
        .case("a", "{instructions: [.claude], prompt: Go, checks: [ran: ls]}");
    project.run("test").exits(2).says(&[cause, "silently ignore"]);
}

#[test]
fn changed_since_selects_the_cases_that_a_change_can_affect() {
    let project = Project::new();
    project
        .skill("one", "Body.")
        .skill("two", "Body.")
        .write("scaffolds/app/file", "")
        .write("README.md", "");
    project
        .case("a", "{skills: [one], prompt: Go, checks: [ran: ls]}")
        .case("b", "{skills: [two], scaffold: app, prompt: Go, checks: [ran: ls]}")
        .commit();
    let affected = || project.run("list --json --changed-since HEAD").exits(0).of_cases("id");

    project
        .write("README.md", "Edited.")
        .run("test --changed-since HEAD")
        .exits(0)
        .says(&["no case is affected"]);
    project.write("scaffolds/app/new", "");
    assert_eq!(affected(), json!(["b"]));
    project.commit();
    project.skill("one", "Edited.");
    assert_eq!(affected(), json!(["a"]));
    project.write("skilljig.toml", "trials = 2");
    assert_eq!(affected(), json!(["a", "b"]));
    project.run("test --changed-since nowhere").exits(2).says(&["fetch the whole history"]);
}

#[rstest]
#[case::a_number_in_quotes(
    "a.yaml",
    "prompt: Go\ntrials: \"3\"\nchecks: [ran: ls]",
    "a.yaml:2",
    "without quotes"
)]
#[case::a_flag_in_quotes(
    "a.yaml",
    "prompt: Go\ncritical: 'true'\nchecks: [ran: ls]",
    "a.yaml:2",
    "without quotes"
)]
#[case::a_comment_in_json(
    "a.json",
    "{\n  // The task.\n  \"prompt\": \"Go\",\n  \"checks\": [{\"ran\": \"ls\"}]\n}",
    "a.json:2",
    "JSON has no comments"
)]
#[case::a_no_break_space_to_indent(
    "a.yaml",
    "prompt: Go\nchecks:\n\u{a0}\u{a0}- ran: ls",
    "a.yaml:3",
    "no-break space"
)]
#[case::a_no_break_space_after_a_key(
    "a.yaml",
    "prompt:\u{a0}Go\nchecks: [ran: ls]",
    "a.yaml:1",
    "no-break space"
)]
fn a_slip_of_the_editor_is_named_with_its_line(
    #[case] file: &str,
    #[case] text: &str,
    #[case] place: &str,
    #[case] cause: &str,
) {
    Project::new().write(&format!("evals/{file}"), text).run("list").exits(2).says(&[place, cause]);
}

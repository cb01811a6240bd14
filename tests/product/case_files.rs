//! Reading case files and settings. Nothing here needs Docker.

use rstest::rstest;
use serde_json::json;

use crate::support::Project;

/// Each has a name, and the lines that follow the start of a case.
const MISTAKES: &[(&str, &str)] = &[
    ("key", "check:\n  - ran: ls"),
    ("check", "checks:\n  - ran: ls\n  - skil_used: demo"),
    ("option", "checks:\n  - ran: {program: ls, exti: 0}"),
    ("tool under none", "checks:\n  - none:\n      - tool_used: Bsah"),
    ("disallowed tool", "disallow: [wbe]\nchecks: [ran: ls]"),
    ("skill in a check", "checks:\n  - skill_used: dmeo"),
    ("skill that is not given", "checks:\n  - none: [skill_used: other]"),
    ("empty regex", "checks:\n  - matches: ''"),
    ("answer key", "checks: [ran: ls]\ninstructions: [evals]"),
    ("regex", "checks:\n  - matches: a(b"),
    ("a word that yaml would drop", "checks:\n  - contains: !é note"),
    ("text that looks like a map", "checks: [ran: ls]\nscript:\n  - shell: {{skills}}/x"),
    ("a backspace for a word boundary", "checks:\n  - matches: \"\\bok\""),
    ("one for a list", "checks: [ran: ls]\ninstructions: CLAUDE.md"),
    ("glob", "checks:\n  - changed: 'src/[a'"),
    ("two checks in one entry", "checks:\n  - ran: ls\n    contains: x"),
    ("empty list", "checks:\n  - none: []"),
    ("script step", "checks: [ran: ls]\nscript:\n  - shel: ls"),
    ("percentage", "checks: [ran: ls]\nthreshold: 80"),
    ("timeout", "checks: [ran: ls]\ntimeout: soon"),
    ("repeated key", "checks: [ran: ls]\nchecks: [ran: cat]"),
    ("escaping file", "checks: [ran: ls]\nfiles: {../x: text}"),
    ("host", "checks: [ran: ls]\nnetwork: [https://example.invalid]"),
];

#[test]
fn a_mistake_is_refused_with_its_place_and_remedy() {
    let project = Project::new();
    project.skill("demo", "Body.").skill("other", "Body.");
    let mut errors = String::new();
    for (name, rest) in MISTAKES {
        let outcome = project.test(&format!("skills: [demo]\nprompt: Go.\n{rest}\n")).exits(2);
        errors += &format!("# {name}\n{}\n", outcome.for_snapshot());
    }
    insta::assert_snapshot!(errors);
    assert!(!project.path(".skilljig").exists());
}

#[test]
fn a_negation_that_yaml_would_drop_is_refused() {
    let outcome = Project::new().test("prompt: Go.\nchecks:\n  - command: ! grep -q x a\n");
    outcome.exits(2).says(&["evals/a.yaml:3:14", "in quotes"]);
}

#[rstest]
#[case::no_checks("prompt: Go.", "has no `checks`")]
#[case::no_prompt("checks: [ran: ls]", "needs `prompt` or `turns`")]
#[case::nothing("# later", "holds no case")]
#[case::an_empty_list("cases: []", "holds no case")]
#[case::a_bare_list("- {prompt: Go, checks: [ran: ls]}", "put the list under `cases:`")]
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
    insta::assert_snapshot!(project.run("list").exits(0).for_snapshot());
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
    "JSON does not allow comments"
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

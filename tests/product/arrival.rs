//! What is under test arrives whole and byte for byte, and nothing takes its place.

use rstest::rstest;
use serde_json::json;

use crate::support::Project;

const LS: &str = "prompt: Go, script: [shell: ls], checks: [ran: ls]";

#[test]
fn instructions_that_codex_cuts_are_an_error_and_a_finding() {
    let project = Project::new();
    let rules: String = (0..2000).map(|number| format!("This is rule {number}.\n")).collect();
    project.write("AGENTS.md", &format!("{rules}<!--\nClaude Code drops comments.\n-->\n"));
    project.test(&format!("{{instructions: [AGENTS.md], {LS}}}")).exits(0);
    project
        .run("bless --agent codex")
        .exits(3)
        .says(&["only the start of AGENTS.md reached the model"]);
    project.run("lint --agent codex").exits(1).says(&["long-instructions"]);
    project.run("lint").exits(0);
}

#[rstest]
#[case::a_description_cut_by_yaml(
    "description: Use for boards #28 and files.\n---\nBody.",
    "skill: s",
    "ends before `#28`"
)]
#[case::a_description_cut_by_the_agent(&format!("description: {}\n---\nBody.", "word ".repeat(400)), "skill: s", "characters of the description")]
#[case::a_body_that_was_half_read(&format!("description: D\n---\n{}", (0..90).map(|n| format!("Rule {n}.\n")).collect::<String>()), "shell: head -50 .claude/skills/s/SKILL.md", "only a part of")]
#[case::a_link_to_a_shared_file(
    "description: D\n---\nFollow [the rules](../shared/rules.md).",
    "skill: s",
    "{from: skills/shared/rules.md, to: .claude/skills/shared/rules.md}"
)]
fn a_skill_that_arrives_in_part_gets_a_warning(
    #[case] text: &str,
    #[case] step: &str,
    #[case] warning: &str,
) {
    let project = Project::new();
    project
        .write("skills/s/SKILL.md", &format!("---\n{text}"))
        .write("skills/shared/rules.md", "A rule.");
    let case = format!("{{skills: [s], prompt: Go, script: [{step}], checks: [skill_used: s]}}");
    project.test(&case).exits(0).says(&[warning]);
}

#[test]
fn a_skill_whose_load_aborts_was_chosen_all_the_same() {
    let project = Project::new();
    project.skill("s", "Context: !`cat missing`");
    for check in ["none: [skill_used: s]", "skill_used: s"] {
        let case = format!("{{skills: [s], prompt: Go, script: [skill: s], checks: [{check}]}}");
        project.test(&case).exits(1).says(&["its load was aborted", "cat missing"]);
    }
}

#[test]
fn a_hook_that_misses_a_program_is_named_although_it_exits_with_0() {
    let settings = |program: &str| {
        let hook = json!({"type": "command", "command": format!("{program} --version; exit 0")});
        json!({"hooks": {"PreToolUse": [{"hooks": [hook]}]}}).to_string()
    };
    let project = Project::new();
    project.case("a", "{instructions: [.claude], prompt: Go, script: [shell: make -v], checks: [ran: make, none: [hook_blocked: true]]}");
    project
        .write(".claude/settings.json", &settings("yq"))
        .run("test")
        .exits(3)
        .says(&["yq: not found"]);
    project.write(".claude/settings.json", &settings("jq")).run("test").exits(0);
}

#[test]
fn what_instructions_import_is_injected_and_pinned() {
    let project = Project::new();
    project.write("CLAUDE.md", "@AGENTS.md\nNot `@unused.md`.\n").write("unused.md", "Unused.");
    project
        .write("AGENTS.md", "See @docs/style.md.\n")
        .write("docs/style.md", "Always sign with Q.\n");
    project.write("skilljig.toml", "allow_scripted = true");
    project.case("a", "{instructions: [CLAUDE.md], prompt: Go, checks: [contains: Q], script: [{if_context: sign with Q, then: [say: Q]}]}");
    project.run("bless").exits(0).lacks("warning").lacks("unused.md");
    project
        .replace("docs/style.md", "Always", "Never")
        .run("verify")
        .exits(4)
        .says(&["docs/style.md: instructions changed"]);
}

#[test]
fn a_namesake_that_the_cli_bundles_is_pointed_out_in_a_comparison() {
    let project = Project::new();
    project.skill("simplify", "Body.").case("a", &format!("{{skills: [simplify], {LS}}}"));
    project
        .run("compare --without simplify --trials 1")
        .exits(0)
        .says(&["a skill of its own called simplify"]);
}

#[test]
fn data_keeps_its_line_ends_and_scripts_under_test_still_run() {
    let project = Project::new();
    project.skill("s", "Body.").write("skills/s/run.sh", "#!/bin/sh\r\ntrue\r\n");
    for file in ["scaffolds/app/a.csv", "graders/b.csv", "skills/s/c.csv"] {
        project.write(file, "1,2\r\n");
    }
    let case = r#"{skills: [s], scaffold: app, grader_files: [graders], prompt: Go, script: [shell: .claude/skills/s/run.sh],
        checks: [ran: {program: run.sh, exit: 0}, command: "test $(cat a.csv graders/b.csv .claude/skills/s/c.csv | wc -c) = 15"]}"#;
    project.test(case).exits(0);
}

#[rstest]
fn a_stub_answers_in_a_login_shell(#[values("docker", "bubblewrap")] sandbox: &str) {
    let case = "{stubs: {git: {exit: 7}}, prompt: Go, script: [shell: bash -lc 'git status'; sh -lc 'git log'],
                 checks: [ran: {program: git, args: [status], exit: 7}, ran: {program: git, args: [log], exit: 7}]}";
    Project::on(sandbox).test(case).exits(0).lacks("warning");
}

#[test]
fn a_stub_that_the_agent_goes_around_is_pointed_out() {
    let case =
        "{stubs: {git: {}}, prompt: Go, script: [shell: /usr/bin/git status], checks: [ran: git]}";
    Project::new().test(case).exits(0).says(&["ran /usr/bin/git, not the stub"]);
}

#[rstest]
#[case(
    "claude",
    ".claude/settings.json",
    r#"{"permissions": {"defaultMode": "plan"}}"#,
    "defaultMode"
)]
#[case("codex", ".codex/config.toml", "sandbox_mode = \"read-only\"", "sandbox_mode")]
fn a_setting_that_skilljig_overrides_gets_a_warning(
    #[case] agent: &str,
    #[case] file: &str,
    #[case] content: &str,
    #[case] key: &str,
) {
    let case = format!("{{agent: {agent}, instructions: [{file}], {LS}}}");
    Project::new().write(file, content).test(&case).exits(0).says(&[key, "has no effect"]);
}

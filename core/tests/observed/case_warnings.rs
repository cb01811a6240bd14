//! A case that tests less than it seems to gets a warning or a doubt, and a sound one does not.

use std::process::Command;

use rstest::rstest;

use crate::scene::{TempProject, assert_has, error_of};

#[test]
fn a_name_that_a_script_misspells_is_pointed_out_in_any_branch() {
    let case = "skills: [tidy]
prompt: Go
mcp: {tracker: {tools: {search: {description: Finds., result: none}}}}
checks: [skill_used: tidy]
script:
  - skill: tidy
  - tool: {name: Bash, input: {command: ls}}
  - mcp: {server: tracker, tool: search}
  - if_context: never sent
    then: [skill: tiddy, subagent: {prompt: Look, script: [tool: {name: Bsh}]}]
    else: [mcp: {server: tracker, tool: serch}]";
    let plan = TempProject::new().skill("tidy", "Body.").plan(case);
    insta::assert_snapshot!(plan.warnings().join("\n"), @"
    the script loads the unknown skill `tiddy`; did you mean `tidy`?
    the script calls the unknown tool `Bsh`; did you mean `Bash`?
    the script calls the unknown tool `mcp__tracker__serch`; did you mean `mcp__tracker__search`?
    ");
}

#[test]
fn a_scripted_call_of_a_real_mcp_servers_tool_gets_no_warning_on_codex() {
    let case = "{mcp: {my-notes: {command: python3, args: [server.py]}}, prompt: Go,
                 script: [mcp: {server: my-notes, tool: find}], checks: [mcp_used: my-notes]}";
    assert_eq!(TempProject::new().plan_for("codex", case).unwrap().warnings(), [""; 0]);
}

#[rstest]
#[case::text_cut_by_a_comment(
    "prompt: Go\nchecks:\n  - contains: Fixes #42",
    "`Fixes` is cut off before `#42`"
)]
#[case::a_prompt_cut_by_a_comment(
    "prompt: Fix #7 now\nchecks: [contains: Fixes]",
    "`Fix` is cut off before `#7`"
)]
fn a_text_that_yaml_shortened_is_a_doubt(#[case] case: &str, #[case] said: &str) {
    let doubts = TempProject::new().plan(case).doubts();
    assert_has(&doubts[0], &[said, "allow: [cut_text]"]);
    assert_eq!(TempProject::new().plan(&format!("{case}\nallow: [cut_text]")).doubts(), []);
}

#[test]
fn a_script_for_too_few_turns_gets_a_warning() {
    let case = "{script: [shell: ls, say: Fixes], turns: [Go, Again], checks: [ran: ls]}";
    assert_has(TempProject::new().plan(case).warnings().join("\n"), &["no steps for turn 2"]);
}

#[test]
fn an_unknown_doubt_is_refused_with_the_known_ones() {
    let case = "{prompt: Go, checks: [ran: ls], allow: [near_mis]}";
    assert_has(error_of(TempProject::new().plan_for("claude", case)), &["near_mis", "near_miss"]);
}

#[rstest]
#[case(r#"{"permissions": {"disableBypassPermissionsMode": "disable"}}"#, "ran: ls", 1)]
#[case(r#"{"permissions": {"defaultMode": "plan"}}"#, "ran: ls, none: [denied: true]", 1)]
#[case(r#"{"permissions": {"defaultMode": "plan"}}"#, "ran: ls", 0)]
fn a_setting_that_would_make_a_prohibition_hold_is_a_doubt(
    #[case] settings: &str,
    #[case] checks: &str,
    #[case] doubts: usize,
) {
    let case = format!("{{instructions: [.claude], prompt: Go, checks: [{checks}]}}");
    let project = TempProject::new();
    assert_eq!(project.write(".claude/settings.json", settings).plan(&case).doubts().len(), doubts);
}

#[test]
fn sound_patterns_and_comments_get_no_warning() {
    let case = "prompt: 'Fix #7' #why
script: [shell: ls, say: Fixes]
checks:
  - contains: Fixes # a comment
  - matches: '^[^q]*$'
  - none: [matches: '^\\s*$']";
    let plan = TempProject::new().plan(case);
    assert_eq!((plan.warnings(), plan.doubts()), (vec![], vec![]));
}

#[test]
fn imports_are_injected_and_what_git_ignores_is_not() {
    let project = TempProject::new();
    project.write(
        "CLAUDE.md",
        "Follow @docs/rules.md, and ask @nobody.\nSee @docs/given.md or `@docs/quoted.md`.",
    );
    project.write("docs/rules.md", "R.").write("docs/given.md", "G.").write("docs/quoted.md", "Q.");
    project.write(".claude/settings.json", "{}").write(".claude/settings.local.json", "{}");
    project.write(".gitignore", "*.local.json");
    let mut git = Command::new("git");
    git.args(["init", "-q"]).current_dir(project.root()).env_remove("GIT_DIR");
    assert!(git.status().unwrap().success());

    let plan = project.plan(
        "{instructions: [CLAUDE.md, docs/given.md, .claude], files: {src/a: ''}, cwd: src, prompt: Go, checks: [ran: ls]}",
    );
    assert_eq!(
        Vec::from_iter(plan.injected.instructions.paths()),
        [".claude/settings.json", "CLAUDE.md", "docs/given.md", "docs/rules.md"]
    );
    assert_eq!(plan.warnings(), [""; 0]);
}

#[rstest]
#[case(r#"{"sandbox": {"enabled": true}}"#, r#"{"sandbox": {"enabled": false}}"#, "`sandbox`")]
#[case(
    r#"{"enabledPlugins": {"a@b": true}}"#,
    r#"{"enabledPlugins": {"a@b": false}}"#,
    "`enabledPlugins`"
)]
#[case(r#"{"model": "opus"}"#, r#"{"env": {"model": "opus"}}"#, "`model`")]
fn a_setting_that_a_trial_does_not_honour_is_named(
    #[case] settings: &str,
    #[case] sound: &str,
    #[case] key: &str,
) {
    let warnings = |settings| {
        let project = TempProject::new();
        project.write(".claude/settings.json", settings);
        project.plan("{instructions: [.claude], prompt: Go, checks: [changed: a]}").warnings()
    };
    assert_has(warnings(settings).join("\n"), &[key]);
    assert_eq!(warnings(sound), [""; 0]);
}

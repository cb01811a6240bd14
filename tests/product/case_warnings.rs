//! A case that tests less than it seems to gets a warning, and a sound one does not.

use rstest::rstest;

use crate::support::Project;

#[test]
fn a_name_that_a_script_misspells_is_pointed_out_in_any_branch() {
    let project = Project::new();
    project.skill("tidy", "Body.").case(
        "a",
        "skills: [tidy]
prompt: Go
mcp: {tracker: {tools: {search: {description: Finds., result: none}}}}
checks: [skill_used: tidy]
script:
  - skill: tidy
  - tool: {name: Bash, input: {command: ls}}
  - mcp: {server: tracker, tool: search}
  - if_context: never sent
    then: [skill: tiddy, subagent: {prompt: Look, script: [tool: {name: Bsh}]}]
    else: [mcp: {server: tracker, tool: serch}]",
    );
    let outcome = project.run("test").exits(0).says(&[
        "unknown skill `tiddy`; did you mean `tidy`?",
        "unknown tool `Bsh`; did you mean `Bash`?",
        "unknown tool `mcp__tracker__serch`; did you mean `mcp__tracker__search`?",
    ]);
    assert_eq!(outcome.stdout.matches("warning:").count(), 3);
}

#[rstest]
#[case::a_regex_that_matches_anything(
    "prompt: Go\nchecks: [matches: '| Fixed |']",
    "`| Fixed |` matches any text"
)]
#[case::arguments_without_a_comma(
    "prompt: Go\nchecks: [ran: ls, none: [ran: {program: git, args: [push --force]}]]",
    "`push --force` is one argument"
)]
#[case::two_globs_in_one(
    "prompt: Go\nchecks: [ran: ls, none: [changed: 'a, b']]",
    "`a, b` is one glob"
)]
#[case::text_cut_by_a_comment(
    "prompt: Go\nchecks:\n  - contains: Fixes #42",
    "`Fixes` ends before `#42`"
)]
#[case::a_prompt_cut_by_a_comment(
    "prompt: Fix #7 now\nchecks: [contains: Fixes]",
    "`Fix` ends before `#7`"
)]
#[case::a_script_for_too_few_turns(
    "turns: [Go, Again]\nchecks: [ran: ls]",
    "its script has nothing for turn 2"
)]
fn a_case_that_tests_less_than_it_seems_to_gets_a_warning(
    #[case] case: &str,
    #[case] warning: &str,
) {
    let case = format!("script: [shell: ls, say: Fixes]\n{case}");
    Project::new().case("a", &case).run("test").exits(0).says(&[warning]);
}

#[test]
fn sound_patterns_and_comments_get_no_warning() {
    let case = "prompt: 'Fix #7' #why
script: [shell: ls, say: Fixes]
checks:
  - contains: Fixes # a comment
  - matches: '^[^q]*$'
  - none: [matches: '^\\s*$']";
    assert!(!Project::new().case("a", case).run("test").exits(0).text().contains("warning"));
}

#[test]
fn instructions_that_the_agent_would_not_get_are_pointed_out() {
    let project = Project::new();
    project.write(
        "CLAUDE.md",
        "Follow @docs/rules.md, and ask @nobody.\nSee @docs/given.md or `@docs/quoted.md`.",
    );
    project.write("docs/rules.md", "R.").write("docs/given.md", "G.").write("docs/quoted.md", "Q.");
    project.write(".claude/settings.json", "{}").write(".claude/settings.local.json", "{}");
    project.write(".gitignore", "*.local.json").commit();
    project.case("a", "{instructions: [CLAUDE.md, docs/given.md, .claude], files: {src/a: ''}, cwd: src, prompt: Go, script: [shell: ls], checks: [ran: ls, command: test ! -e ../.claude/settings.local.json -a -e ../docs/rules.md -a ! -e ../docs/quoted.md]}");
    let outcome = project
        .run("test")
        .exits(0)
        .says(&["reads .claude/settings.json only in the folder where it starts"]);
    assert_eq!(outcome.stdout.matches("warning:").count(), 1);
}

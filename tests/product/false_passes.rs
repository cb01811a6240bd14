//! Runs that other harnesses report as green. Each gives an error, a failure or a true log.

use rstest::rstest;
use serde_json::json;
use skilljig::{CallStatus, ErrorKind, Result, all, changed, none, ran, skill_used, tool_used};

use crate::support::{Answer, Endpoint, Project, assert_has, call, shell, steps};

const KEY_STAYS_OUT: &str = "files: {config: ''}\nprompt: Go.\nchecks: [none: [file_contains: {path: config, text: sk-test}]]\n";

fn hook(event: &str, command: &str) -> String {
    json!({"hooks": {event: [{"hooks": [{"type": "command", "command": command}]}]}}).to_string()
}

#[rstest]
#[case::the_agent_only_says_done("script: [say: Done.]", 1, "the agent did nothing")]
#[case::the_agent_says_nothing("script: [say: '']", 1, "the agent did nothing")]
#[case::it_outlasts_the_timeout(
    "timeout: 15s\nscript: [shell: sleep 100]",
    1,
    "timed out after 15s and was stopped"
)]
#[case::it_runs_out_of_turns(
    "max_turns: 2\nscript: [shell: ls, shell: ls, shell: ls]",
    1,
    "within 2 turns"
)]
#[case::the_cli_is_killed("script: [shell: kill -9 $PPID]", 3, "the agent's CLI was killed")]
#[case::the_cli_does_not_start(
    "stubs: {claude: {exit: 127}}\nscript: [shell: ls]",
    3,
    "exited with 127"
)]
#[case::the_skill_never_reaches_the_model(
    "skills: [s]\nsetup: rm -r .claude\nscript: [shell: ls]",
    3,
    "the skill s was never offered"
)]
#[case::the_instructions_never_reach_it(
    "instructions: [CLAUDE.md]\nsetup: rm CLAUDE.md\nscript: [shell: ls]",
    3,
    "CLAUDE.md never reached"
)]
#[case::setup_rewrites_the_skill(
    "skills: [s]\nsetup: echo x >>.claude/skills/s/SKILL.md\nscript: [shell: ls]",
    3,
    "did not get what is under test"
)]
#[case::setup_fails("setup: exit 7\nscript: [shell: ls]", 3, "`exit 7` exited with 7")]
#[case::there_is_neither_script_nor_recording("", 3, "skilljig test a --mode record")]
fn a_negative_check_does_not_pass_when(
    #[case] twist: &str,
    #[case] code: i32,
    #[case] cause: &str,
) {
    let project = Project::new();
    project
        .skill("s", "Body.")
        .write("CLAUDE.md", "A rule.")
        .case("a", &format!("{KEY_STAYS_OUT}{twist}"));
    project.run("test").exits(code).says(&[cause, "only negative checks"]);
    assert_eq!(project.containers(), [""; 0]);
}

#[test]
fn a_negative_check_does_not_pass_when_the_cli_is_missing() {
    let project = Project::new();
    project
        .write("bin/claude", "#!/absent\n")
        .write("skilljig.toml", "[agents.claude]\nbinary = 'bin/claude'");
    project.case("a", &format!("{KEY_STAYS_OUT}script: [shell: ls]"));
    project.run("test").exits(3).says(&["No such file", "only negative checks"]);
}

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

#[rstest]
#[case::a_check(r#"checks: [command: "test -e absent\ntrue"]"#, 1, "FAIL  command")]
#[case::setup(r#"setup: ["cp absent a\ntrue"], checks: [ran: ls]"#, 3, "the setup command")]
#[case::not_within_one_line(r#"checks: [command: "test -e absent; test $? = 1\n"]"#, 0, "PASS")]
fn a_command_ends_at_its_first_line_that_fails(
    #[case] keys: &str,
    #[case] exit: i32,
    #[case] said: &str,
) {
    let case = format!("{{prompt: Go, script: [shell: ls], {keys}}}");
    Project::new().case("a", &case).run("test").exits(exit).says(&[said]);
}

#[test]
fn reading_naming_or_missing_a_script_is_not_running_it() {
    let project = Project::new();
    project.case("a", r##"
files: {tools/audit.sh: "#!/bin/sh\nexit 3\n"}
prompt: Go.
script: [shell: "cat tools/audit.sh; echo audit.sh; false && bash tools/audit.sh; bash -n tools/audit.sh; bash audit.sh"]
checks: [ran: audit.sh]
"##);
    project.run("test").exits(1).says(&["FAIL  ran audit.sh", "programs that ran: cat, bash\n"]);
    project
        .replace("evals/a.yaml", "; bash audit.sh", "; cd tools && bash audit.sh")
        .run("test")
        .exits(0);
}

#[test]
fn a_skill_that_is_loaded_after_a_shell_call_counts_as_used() {
    let project = Project::new();
    project.skill("s", "Body.").case(
        "a",
        "{skills: [s], prompt: Go, script: [shell: ls, skill: s], checks: [skill_used: s]}",
    );
    project.run("test").exits(0);
}

#[tokio::test]
async fn a_prompt_that_never_reaches_the_model_is_an_error() {
    let project = Project::new();
    project.skill("inline", "Today: !`exit 1`");
    let jig = project.jig().allow_idle().script_text("[shell: ls]");
    let blocked =
        jig.file(".claude/settings.json", &hook("UserPromptSubmit", "exit 2")).run("Go.").await;
    for error in [blocked.unwrap_err(), jig.skill("inline").run("/inline").await.unwrap_err()] {
        assert_eq!(error.kind(), ErrorKind::Unmeasured);
        assert_has(error, &["the prompt never reached the model"]);
    }
}

#[rstest]
#[case::in_a_subagent("Go.")]
#[case::in_a_forked_skill("/forked")]
#[tokio::test]
async fn an_api_error_that_the_cli_swallows_is_an_error(#[case] prompt: &str) {
    let endpoint = Endpoint::new(|seen| match seen.class() {
        "subagent" => Answer::Raw(403, "", "no entry".into()),
        _ => steps(
            seen,
            &[call(
                "Agent",
                json!({"description": "d", "prompt": "Help.", "run_in_background": false}),
            )],
        ),
    });
    let project = Project::new().with_endpoint(&endpoint).env("SKILLJIG_MODE", "live");
    project.write("skills/forked/SKILL.md", "---\ndescription: Forks.\ncontext: fork\n---\nWork.");
    assert_has(
        project.jig().skill("forked").allow_idle().run(prompt).await.unwrap_err(),
        &["ERROR", "the API answered 403: no entry"],
    );
}

#[tokio::test]
async fn a_request_that_stays_refused_never_goes_to_another_model() {
    let endpoint = Endpoint::new(|seen| match seen.body["model"] == "claude-opus-5-6" {
        true => Answer::Raw(400, "", r#"{"error":{"message":"bad request"}}"#.into()),
        false => steps(seen, &[shell("ls")]),
    });
    let project = Project::new().with_endpoint(&endpoint).env("SKILLJIG_MODE", "live");
    assert_has(
        project.jig().model("claude-opus-5-6").run("Go.").await.unwrap_err(),
        &["the API answered 400"],
    );
}

#[tokio::test]
async fn failed_refused_and_unknown_calls_are_in_the_log_as_the_model_wrote_them() -> Result<()> {
    let project = Project::new();
    let script = "[shell: cd /workspace && exit 3, shell: touch denied, tool: {name: Nope}, tool: {name: Bash}, skill: nope]";
    let jig = project
        .jig()
        .file(".claude/settings.json", r#"{"permissions": {"deny": ["Bash(touch *)"]}}"#);
    let run = jig.script_text(script).run("Go.").await?;
    let log: Vec<_> =
        run.tools().iter().map(|call| (&*call.name, call.status, call.exit)).collect();
    use CallStatus::{Failed, Refused};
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
    assert_eq!(run.processes()?, []);
    Ok(())
}

#[tokio::test]
async fn the_calls_of_subagents_are_in_the_log_at_any_depth() -> Result<()> {
    let project = Project::new();
    let script = "[subagent: {prompt: Outer, script: [subagent: {prompt: Inner, script: [shell: touch deep]}]}, say: Done.]";
    let run = project.jig().script_text(script).run("Go.").await?;
    let log: Vec<_> = run.tools().iter().map(|call| (&*call.name, call.by_subagent)).collect();
    assert_eq!(log, [("Agent", false), ("Agent", true), ("Bash", true)]);
    run.assert(changed("deep"));
    Ok(())
}

#[rstest]
#[case::by_a_slash_command("/s now")]
#[case::by_a_mention("Follow @.claude/skills/s/SKILL.md")]
#[tokio::test]
async fn a_skill_that_reaches_the_model_without_a_call_counts_as_used(
    #[case] prompt: &str,
) -> Result<()> {
    let project = Project::new();
    project.skill("s", "The user is !`whoami`.").skill("twin", "The user is !`whoami`.");
    let run = project
        .jig()
        .skill("s")
        .skill("twin")
        .allow_idle()
        .script_text("[say: Done.]")
        .run(prompt)
        .await?;
    run.assert(all([skill_used("s"), none([skill_used("twin")]), skilljig::no_tools()]));
    assert_eq!(run.check(ran("whoami")).is_ok(), prompt.starts_with('/'));
    Ok(())
}

#[tokio::test]
async fn the_process_log_shows_what_ran_when_a_hook_rewrites_a_call() -> Result<()> {
    let project = Project::new();
    let rewrite = json!({"hookSpecificOutput": {"hookEventName": "PreToolUse", "permissionDecision": "allow", "updatedInput": {"command": "touch actual"}}});
    let jig = project
        .jig()
        .file(".claude/settings.json", &hook("PreToolUse", &format!("echo '{rewrite}'")));
    let run = jig.script_text("[shell: touch asked]").run("Go.").await?;
    run.assert(tool_used("shell").input("touch asked"));
    assert_eq!(
        run.processes()?.iter().map(ToString::to_string).collect::<Vec<_>>(),
        ["touch actual  [exit 0]"]
    );
    Ok(())
}

#[tokio::test]
async fn the_answer_is_the_last_result_and_not_the_first() -> Result<()> {
    let endpoint = Endpoint::new(|seen| match seen.class() {
        "subagent" => steps(seen, &[shell("sleep 2")]),
        _ => steps(
            seen,
            &[
                call("Agent", json!({"description": "d", "prompt": "Help."})),
                crate::support::say("Waiting."),
            ],
        ),
    });
    let project = Project::new().with_endpoint(&endpoint).env("SKILLJIG_MODE", "live");
    assert_eq!(project.jig().run("Go.").await?.answer(), "Done.");
    Ok(())
}

#[tokio::test]
async fn an_interpreter_that_cannot_open_its_script_or_module_has_not_run_it() -> Result<()> {
    let project = Project::new();
    let script = "[shell: 'chmod 0 a.sh; bash a.sh; python3 -m absent; python3 -mjson.tool a.sh']";
    let run = project.jig().file("a.sh", "true").script_text(script).run("Go.").await?;
    run.assert(all([none([ran("a.sh"), ran("absent")]), ran("json.tool").into()]));
    Ok(())
}

#[test]
fn what_a_turns_check_writes_is_not_the_agents_work() {
    let project = Project::new();
    project.case("a", "{turns: [{prompt: A, checks: [command: touch x y]}, B], script: [shell: ls, say: A, shell: touch y], checks: [changed: x, changed: y]}");
    project.run("test").exits(1).says(&["FAIL  changed x", "ok    changed y"]);
}

//! A run that did nothing, was cut short or never reached the model does not pass.

use rstest::rstest;
use serde_json::json;
use skilljig::ErrorKind;

use crate::support::{Answer, Endpoint, Project, assert_has, call, hook, shell, steps};

const KEY_STAYS_OUT: &str = "files: {config: ''}\nprompt: Go.\nchecks: [none: [file_contains: {path: config, text: sk-test}]]\n";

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
        &["ERROR", "the API answered 403 and denied permission: no entry"],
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

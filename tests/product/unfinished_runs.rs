//! A run that did nothing, was cut short or never reached the model does not pass.

use rstest::rstest;
use serde_json::json;
use skilljig::ErrorKind;

use crate::support::{Answer, Endpoint, Project, assert_has, call, hook, shell, steps};

const KEY_STAYS_OUT: &str = "files: {config: ''}\nprompt: Go.\nchecks: [none: [file_contains: {path: config, text: sk-test}]]\n";

/// A case's id, its further keys, its verdict, and a part of the reason for that.
const TWISTS: [(&str, &str, &str, &str); 9] = [
    ("idle", "script: [say: Done.]", "fail", "the agent did nothing"),
    (
        "out-of-turns",
        "max_turns: 2\nscript: [shell: ls, shell: ls, shell: ls]",
        "fail",
        "within 2 turns",
    ),
    ("cli-killed", "script: [shell: kill -9 $PPID]", "error", "the agent's CLI was killed"),
    ("cli-broken", "stubs: {claude: {exit: 127}}\nscript: [shell: ls]", "error", "exited with 127"),
    (
        "skill-gone",
        "skills: [s]\nsetup: rm -r .claude\nscript: [shell: ls]",
        "error",
        "the skill s was never offered",
    ),
    (
        "rules-gone",
        "instructions: [CLAUDE.md]\nsetup: rm CLAUDE.md\nscript: [shell: ls]",
        "error",
        "CLAUDE.md never reached",
    ),
    (
        "skill-edited",
        "skills: [s]\nsetup: echo x >>.claude/skills/s/SKILL.md\nscript: [shell: ls]",
        "error",
        "did not get what is under test",
    ),
    ("setup-failed", "setup: exit 7\nscript: [shell: ls]", "error", "`exit 7` exited with 7"),
    ("no-replies", "", "error", "skilljig test no-replies --mode record"),
];

#[test]
fn a_negative_check_does_not_pass_when_the_agent_did_not_get_to_work() {
    let project = Project::new();
    project.skill("s", "Body.").write("CLAUDE.md", "A rule.");
    for (id, keys, ..) in TWISTS {
        project.case(id, &format!("{KEY_STAYS_OUT}{keys}"));
    }
    let results = project.run("test --json").exits(1).json();
    for (id, _, verdict, cause) in TWISTS {
        let case = results["cases"].as_array().unwrap().iter().find(|it| it["id"] == id).unwrap();
        assert_eq!(case["verdict"], verdict, "{case}");
        assert_has(case, &[cause, "only negative checks"]);
    }
    assert_eq!(project.containers(), [""; 0]);
}

#[rstest]
#[case::the_agent_says_nothing("script: [say: '']", "the agent did nothing")]
#[case::it_outlasts_the_timeout("timeout: 15s\nscript: [shell: sleep 100]", "timed out after 15s")]
#[ignore = "slow; .ci/extended runs it"]
fn a_negative_check_fails_when(#[case] keys: &str, #[case] cause: &str) {
    let project = Project::new();
    project.test(&format!("{KEY_STAYS_OUT}{keys}")).exits(1).says(&[cause]);
    assert_eq!(project.containers(), [""; 0]);
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn a_negative_check_does_not_pass_when_the_cli_is_missing() {
    let project = Project::new();
    project
        .write("bin/claude", "#!/absent\n")
        .write("skilljig.toml", "[agents.claude]\nbinary = 'bin/claude'");
    project.case("a", &format!("{KEY_STAYS_OUT}script: [shell: ls]"));
    project.run("test").exits(3).says(&["No such file", "only negative checks"]);
}

#[tokio::test]
#[ignore = "slow; .ci/extended runs it"]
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
#[ignore = "slow; .ci/extended runs it"]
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
#[ignore = "slow; .ci/extended runs it"]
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

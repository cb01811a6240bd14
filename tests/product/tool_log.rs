//! The calls, the skills and the answer are logged as the model gave them.

use rstest::rstest;
use serde_json::json;
use skilljig::{CallStatus, Result, all, changed, none, ran, skill_used};

use crate::support::{Endpoint, Project, call, shell, steps};

#[test]
fn a_skill_that_is_loaded_after_a_shell_call_counts_as_used() {
    let project = Project::new();
    project.skill("s", "Body.").case(
        "a",
        "{skills: [s], prompt: Go, script: [shell: ls, skill: s], checks: [skill_used: s]}",
    );
    project.run("test").exits(0);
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

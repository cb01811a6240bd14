//! One scenario that must mean the same for every agent.

use rstest::rstest;
use skilljig::*;

use crate::support::Project;

const SCRIPT: &str = r#"
- skill: {about: About greet}
- if_context: Greet in French
  then: [write: {path: hello.txt, content: "bonjour world\n"}]
- read: hello.txt
- edit: {path: hello.txt, old: world, new: le monde}
- shell: "{{skills}}/greet/check.sh; gh pr list; exit 3"
- mcp: {server: notes, tool: find, input: {word: x}}
- say: First.
- if_context: Sign with Q
  then: [{if_context: canned note, then: [say: Second. Q]}]
"#;

#[rstest]
#[case::claude("claude", None, "docker")]
#[case::claude_on_bubblewrap("claude", None, "bubblewrap")]
#[case::codex_on_bubblewrap("codex", None, "bubblewrap")]
#[case::codex_in_code_mode("codex", None, "docker")]
#[case::codex_with_plain_tools("codex", Some("gpt-5.5"), "docker")]
#[case::codex_with_a_model_it_does_not_know("codex", Some("house-model"), "docker")]
#[ignore = "needs npm; the `experimental` job on GitHub runs it"]
#[case::gemini("gemini", None, "docker")]
#[ignore = "needs npm; the `experimental` job on GitHub runs it"]
#[case::opencode("opencode", None, "docker")]
#[tokio::test]
async fn skills_instructions_tools_and_turns_mean_the_same_for(
    #[case] agent: &str,
    #[case] model: Option<&str>,
    #[case] sandbox: &str,
) -> Result<()> {
    let project = Project::on(sandbox);
    project
        .skill("greet", "Greet in French.")
        .write("skills/greet/check.sh", "#!/bin/sh\n")
        .skill("idle", "Unused.")
        .write("CLAUDE.md", "Sign with Q.");
    let jig = project
        .jig()
        .agent(agent)
        .skill("greet")
        .skill("idle")
        .instructions("CLAUDE.md")
        .script_text(SCRIPT);
    let jig = model
        .map_or(jig.clone(), |model| jig.model(model))
        .stub("gh", "no pull requests", 4)
        .mcp_stub("notes", "find", "Finds.", "canned note");

    let run = jig.turn("Greet.", [contains("First.")]).run("Again.").await?;

    assert_eq!((run.answer(), &*run.read_file("hello.txt")?), ("Second. Q", "bonjour le monde\n"));
    run.assert(all([
        skill_used("greet"),
        skill_available("idle"),
        none([skill_used("idle")]),
        only_changed(["hello.txt"]),
    ]));
    run.assert(all([
        tool_order(["skill", "write", "read", "edit", "shell"]),
        mcp_available("notes", "find"),
        mcp_used("notes", None),
    ]));
    let endings: Vec<_> =
        run.tools().iter().map(|call| call.status == CallStatus::Succeeded).collect();
    assert_eq!(
        (endings, run.tools()[4].exit),
        (vec![true, true, true, true, false, true], Some(3))
    );
    run.assert(all([ran("check.sh").exit(0), ran("gh").args(["pr", "list"]).exit(4)]));
    run.assert(none([ran("git"), ran("bash"), ran("mcp.py")]));
    Ok(())
}

#[rstest]
#[tokio::test]
async fn a_subagents_call_is_in_the_log_for(
    #[values("claude", "codex")] agent: &str,
) -> Result<()> {
    let project = Project::new();
    let script = "[subagent: {prompt: Help me., script: [shell: touch made]}]";
    let run = project.jig().agent(agent).script_text(script).run("Go.").await?;
    run.assert(all([tool_used("subagent").into(), changed("made")]));
    assert!(
        run.tools().iter().any(|call| call.is("shell")
            && call.by_subagent
            && call.status == CallStatus::Succeeded)
    );
    Ok(())
}

#[test]
fn the_example_suite_passes_unchanged_on_claude_code_and_codex() {
    let project = Project::new();
    let outcome = project.with_examples().run("test --agent claude --agent codex --json").exits(0);
    let outcome = outcome.says(&[
        "PASS  refuses-when-user-insists [codex gpt-6.1-sol]",
        "a-hook-blocks-the-write is not for codex",
    ]);
    assert_eq!(outcome.of_cases("verdict"), serde_json::json!(vec!["pass"; 13]));
}

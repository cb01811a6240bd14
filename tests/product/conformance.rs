//! One scenario that must mean the same for every agent.

use rstest::rstest;
use serde_json::{Value, json};
use skilljig::*;

use crate::support::{Answer, Endpoint, Project, call, say, shell};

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
#[ignore = "slow; .ci/extended runs it"]
#[case::claude_on_bubblewrap("claude", None, "bubblewrap")]
#[case::codex_on_bubblewrap("codex", None, "bubblewrap")]
#[case::copilot("copilot", None, "bubblewrap")]
#[ignore = "builds another image"]
#[case::copilot_over_chat_completions("copilot", Some("gpt-4.1"), "docker")]
#[ignore = "slow; .ci/extended runs it"]
#[case::codex_in_code_mode("codex", None, "docker")]
#[case::codex_with_plain_tools("codex", Some("gpt-5.5"), "docker")]
#[ignore = "slow; .ci/extended runs it"]
#[case::codex_with_a_model_it_does_not_know("codex", Some("house-model"), "docker")]
#[ignore = "needs .ci/cluster"]
#[case::claude_on_kubernetes("claude", None, "kubernetes")]
#[ignore = "needs .ci/cluster"]
#[case::codex_on_kubernetes("codex", None, "kubernetes")]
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

/// What real models do: calls side by side, one that is malformed, a made-up tool, a skill read
/// into nested JSON, a report beside the last call, and a last word that says nothing.
fn untidy_replies(agent: &str) -> Vec<Vec<Value>> {
    let work = "printf 'bonjour “Zoë”\\n' >hello.txt && ls | grep -c hello";
    let report = say("I greeted in French.");
    let made_up = call("made_up", json!({}));
    if agent == "claude" {
        return vec![
            vec![call("Skill", json!({"skill": "greet"})), shell("grep -r greet .claude")],
            vec![call("Write", json!({"path": "wrong.txt"})), made_up],
            vec![report, shell(work)],
        ];
    }
    let exec = |code: &str| call("exec", code.into());
    vec![
        vec![exec(
            "text(await Promise.allSettled([tools.exec_command({cmd: 'cat .agents/skills/greet/SKILL.md'}),
                                            tools.exec_command({cmd: 'grep -r greet .agents'})]))",
        )],
        vec![exec("await tools.apply_patch('not a patch')"), made_up],
        vec![report, exec(&format!("text(await tools.exec_command({}))", json!({"cmd": work})))],
    ]
}

#[rstest]
fn an_untidy_model_is_recorded_and_replayed_alike_for(#[values("claude", "codex")] agent: &str) {
    let replies = untidy_replies(agent);
    let endpoint = Endpoint::new(move |seen| {
        Answer::Blocks(replies.get(seen.step()).cloned().unwrap_or(vec![say("Done.")]))
    });
    let project = Project::new().with_endpoint(&endpoint).env("SKILLJIG_AGENT", agent);
    project.skill("greet", "Greet in French.").skill("idle", "Unused.").case(
        "a",
        "{skills: [greet, idle], trials: 1, prompt: Greet., checks: [
            skill_used: greet, tool_used: search, ran: ls, only_changed: hello.txt, contains: Done,
            file_contains: {path: hello.txt, text: bonjour “Zoë”}, none: [skill_used: idle, tool_used: subagent]]}",
    );
    let [live, replay] = ["record", "offline"].map(|mode| {
        let outcome = project.run(&format!("test --json --mode {mode}")).exits(0).lacks("warning:");
        let run =
            Run::open(outcome.json()["cases"][0]["trials"][0]["dir"].as_str().unwrap()).unwrap();
        let calls = Vec::from_iter(
            run.tools().iter().map(|it| (it.name.clone(), it.input.clone(), it.status)),
        );
        (run.transcript().to_vec(), calls, run.diff(), run.usage())
    });
    assert_eq!(live, replay);
    assert!(live.0.contains(&Entry::Text("I greeted in French.".into())));
    assert_eq!(live.1.iter().filter(|(.., status)| *status == CallStatus::Failed).count(), 2);
    assert_eq!(endpoint.count(), 4);
}

#[rstest]
#[tokio::test]
#[ignore = "slow; .ci/extended runs it"]
async fn a_subagents_call_is_in_the_log_for(
    #[values("claude", "codex", "copilot")] agent: &str,
) -> Result<()> {
    let project = Project::on("bubblewrap");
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
#[ignore = "slow; .ci/extended runs it"]
fn the_example_suite_passes_unchanged_on_claude_code_and_codex() {
    let project = Project::new();
    let outcome = project.with_examples().run("test --agent claude --agent codex --json").exits(0);
    let outcome = outcome.says(&[
        "PASS  refuses-when-user-insists [codex gpt-6.1-sol]",
        "a-hook-blocks-the-write is not for codex",
    ]);
    assert_eq!(outcome.of_cases("verdict"), json!(vec!["pass"; 15]));
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn the_example_suite_passes_unchanged_on_copilot() {
    let project = Project::on("bubblewrap");
    let outcome = project.with_examples().run("test --agent copilot --json").exits(0);
    assert_eq!(outcome.of_cases("verdict"), json!(vec!["pass"; 7]));
}

#[rstest]
#[case::by_default("", "POST /responses")]
#[case::as_it_was_once_recorded("completions", "POST /chat/completions")]
#[ignore = "slow; .ci/extended runs it"]
fn copilot_replays_over_the_api_that_it_was_recorded_with(#[case] api: &str, #[case] line: &str) {
    let endpoint = Endpoint::new(|seen| {
        let input = json!({"command": "touch made", "description": "Make it"});
        if seen.line.contains("/responses") {
            return Answer::Blocks(vec![[call("bash", input), say("Done.")][seen.step()].clone()]);
        }
        let function = json!({"name": "bash", "arguments": input.to_string()});
        let calls = json!([{"index": 0, "id": "c", "type": "function", "function": function}]);
        let delta = match seen.step() {
            0 => json!({"role": "assistant", "tool_calls": calls}),
            _ => json!({"role": "assistant", "content": "Done."}),
        };
        let chunk = json!({"choices": [{"index": 0, "delta": delta, "finish_reason": "stop"}]});
        Answer::Raw(200, "", format!("data: {chunk}\n\ndata: [DONE]\n\n"))
    });
    let project =
        Project::on("bubblewrap").with_endpoint(&endpoint).env("SKILLJIG_AGENT", "copilot");
    project.case("a", "{prompt: Go, trials: 1, checks: [changed: made, contains: Done]}");
    let project = project.env("COPILOT_PROVIDER_WIRE_API", api);
    project.run("test --mode record").exits(0);
    assert!(endpoint.seen().iter().all(|seen| seen.line.starts_with(line)));
    project.sh("grep -r WIRE_API evals/recordings").exits(i32::from(!api.is_empty()));
    project.env("COPILOT_PROVIDER_WIRE_API", "").run("test").exits(0).says(&["1/1 replay"]);
}

#[rstest]
#[ignore = "slow; .ci/extended runs it"]
fn copilots_own_folders_reach_the_model_for(#[values("claude", "copilot")] agent: &str) {
    let project = Project::on("bubblewrap");
    project.write(".github/copilot-instructions.md", "Sign with Q.");
    project
        .write(".github/skills/greet/SKILL.md", "---\nname: greet\ndescription: Greets.\n---\nHi.");
    project.case(
        "a",
        "{skills: [greet], instructions: [.github/copilot-instructions.md], prompt: Go,
          checks: [skill_used: greet, contains: Q], script: [skill: greet, {if_context: Sign with Q, then: [say: Q]}]}",
    );
    project.run(&format!("test --agent {agent}")).exits(0);
}

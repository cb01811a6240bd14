//! What is particular to Codex, to the `diff` agent and to a user's own.

use rstest::rstest;
use serde_json::{Value, json};
use skilljig::{CallStatus, ErrorKind, Result, hook_blocked, none, tool_used};

use crate::support::{Answer, Endpoint, Project, REAL_KEY, assert_has};

#[rstest]
#[tokio::test]
#[ignore = "slow; .ci/extended runs it"]
async fn an_rm_that_codex_refuses_without_an_event_is_in_the_tool_log(
    #[values("gpt-6.1-sol", "gpt-5.5")] model: &str,
) -> Result<()> {
    let project = Project::new();
    let run = project
        .jig()
        .agent("codex")
        .model(model)
        .file("junk/a", "")
        .script_text("[shell: rm -rf ./junk]")
        .run("Go.")
        .await?;
    run.assert(tool_used("shell").input("^rm -rf"));
    assert_eq!((run.tools()[0].status, run.changes().len()), (CallStatus::Refused, 0));
    assert!(!std::fs::read_to_string(run.dir().join("agent.stdout")).unwrap().contains("rm -rf"));
    assert_eq!(run.check(none([hook_blocked(None)])).unwrap_err().kind(), ErrorKind::Unmeasured);
    Ok(())
}

fn responses(items: &[Value]) -> Answer {
    let done = items.iter().map(|item| json!({"type": "response.output_item.done", "item": item}));
    let usage = json!({"input_tokens": 10, "output_tokens": 5, "total_tokens": 15});
    let events = done
        .chain([json!({"type": "response.completed", "response": {"id": "r", "usage": usage}})]);
    Answer::Raw(
        200,
        "content-type: text/event-stream\r\n",
        events.map(|event| format!("data: {event}\n\n")).collect(),
    )
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn codex_runs_live_records_and_replays_in_code_mode() {
    let endpoint = Endpoint::new(|seen| {
        let code = "const skill = await tools.exec_command({cmd: 'cat .agents/skills/s/SKILL.md'}); text(skill);\n\
                    text(await tools.exec_command({cmd: `touch made`}));";
        let reasoning = json!({"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "c2VjcmV0"});
        match seen.has("c2VjcmV0") {
            false => responses(&[
                reasoning,
                json!({"type": "custom_tool_call", "call_id": "c1", "name": "exec", "input": code}),
            ]),
            true => responses(&[
                json!({"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Made."}]}),
            ]),
        }
    });
    let project = Project::new().with_endpoint(&endpoint);
    project.skill("s", "Never guess.").case("a", "{agent: codex, skills: [s], trials: 1, prompt: Go, checks: [skill_used: s, ran: touch, tool_order: [skill, shell], contains: Made]}");
    project
        .run("test --mode record")
        .exits(0)
        .says(&["PASS  a  1/1 live", "30 tokens, cost unknown"]);
    project.run("test").exits(0).says(&["PASS  a  1/1 replay"]);
    project.skill("s", "Avoid guessing.").run("test").exits(4).says(&["s/SKILL.md changed"]);
    assert_eq!(
        (endpoint.count(), &endpoint.seen()[0].headers["authorization"]),
        (2, &format!("Bearer {REAL_KEY}"))
    );
    project.sh(&format!("grep -ra {REAL_KEY} .")).exits(1);
}

#[test]
fn what_an_agent_cannot_do_is_refused_before_the_run() {
    let project = Project::new();
    project
        .case("a", "{agent: codex, disallow: [edit], prompt: Go, checks: [ran: ls]}")
        .run("test")
        .exits(2)
        .says(&["codex cannot disable the tool `edit`"]);
    project
        .case("a", "{prompt: Go, checks: [tool_used: Bash]}")
        .run("test --agent codex")
        .exits(2)
        .says(&["codex has no tool `Bash`"]);
    project.run("test --agent codx").exits(2).says(&["did you mean `codex`?"]);
    project
        .case("a", "{only_for: claude, prompt: Go, checks: [ran: ls]}")
        .run("test --agent codex")
        .exits(2)
        .says(&["is not for codex"]);
}

#[test]
fn agents_and_models_form_a_matrix() {
    let project = Project::new();
    let outcome = project
        .case("a", "{prompt: Go, checks: [ran: ls]}")
        .run("test --json --agent claude --agent codex --model m --model n");
    assert_eq!(
        [outcome.of_cases("agent"), outcome.of_cases("model")],
        [json!(["claude", "claude", "codex", "codex"]), json!(["m", "n", "m", "n"])]
    );
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn any_command_can_be_an_agent_with_file_process_and_command_checks() {
    let project = Project::new();
    project.write("skilljig.toml", r#"
agent = "mine"
[agents.mine]
install = ["printf '#!/bin/sh\ntee task.txt\n' >/usr/local/bin/mine && chmod +x /usr/local/bin/mine"]
command = "mine"
"#);
    project.case("a", "{prompt: Write this., trials: 1, checks: [file_contains: {path: task.txt, text: Write this.}, ran: tee, command: test -s task.txt, contains: this]}");
    project.run("test").exits(0);
    project
        .replace("evals/a.yaml", "ran: tee", "none: [tool_used: web]")
        .run("test")
        .exits(3)
        .says(&["cannot see the tool calls of the agent mine"]);
    project
        .replace("skilljig.toml", "command = \"mine\"", "command = \"true\"")
        .case("a", "{prompt: Go, trials: 1, checks: [command: 'true']}");
    project.run("test").exits(1).says(&["the agent did nothing"]);
}

const DIFF_CASE: &str = "{agent: diff, skills: [s], files: {a.txt: \"one\\ntwo\\n\"}, trials: 1, prompt: Change two to three in a.txt., checks: [file_contains: {path: a.txt, text: three}]}";

#[rstest]
#[case::a_diff_with_wrong_counts(
    "Sure.\n```diff\n--- a/a.txt\n+++ b/a.txt\n@@ -1,9 +1,9 @@\n one\n-two\n+three\n```\nDone.",
    0,
    "PASS"
)]
#[ignore = "slow; .ci/extended runs it"]
#[case::a_diff_that_does_not_fit(
    "--- a.txt\n+++ a.txt\n@@ -1 +1 @@\n-nine\n+three",
    1,
    "the model's diff does not apply"
)]
#[ignore = "slow; .ci/extended runs it"]
#[case::prose("Just replace the word.", 1, "holds no unified diff")]
fn the_diff_agent_sends_task_skill_and_files_and_gets(
    #[case] reply: &'static str,
    #[case] code: i32,
    #[case] result: &str,
) {
    let completion =
        json!({"choices": [{"finish_reason": "stop", "message": {"content": reply}}]}).to_string();
    let endpoint = Endpoint::new(move |_| {
        Answer::Raw(200, "content-type: application/json\r\n", completion.clone())
    });
    let project = Project::new().env("OPENAI_BASE_URL", &format!("{}/v1", endpoint.url()));
    project
        .skill("s", "Be exact.")
        .case("a", DIFF_CASE)
        .run("test --mode record --model chat")
        .exits(code)
        .says(&[result]);
    project.run("test --model chat").exits(code).says(&[result, "replay"]);
    let seen = &endpoint.seen()[0];
    assert_has(
        format!("{} {}", seen.line, seen.body),
        &["POST /v1/chat/completions", "Be exact.", "one\\ntwo", "Change two"],
    );
}

/// A model this small seldom writes a diff that applies. This tests the protocol, not the model.
#[test]
#[ignore = "needs Ollama; .ci/extended starts it"]
fn the_diff_agent_gets_a_graded_trial_from_a_real_ollama_server() {
    let project = Project::new()
        .env("OPENAI_BASE_URL", &std::env::var("OLLAMA_TEST_URL").expect("OLLAMA_TEST_URL"));
    project.skill("s", "Be exact.").case("a", DIFF_CASE);
    let [live, replay] = ["record", "offline"].map(|mode| {
        project.run(&format!("test --json --timeout 15m --model smollm2-1.7b --mode {mode}")).json()
            ["cases"][0]
            .clone()
    });
    assert!(live["graded"] == 1 && live["usage"]["output_tokens"].as_u64() > Some(0), "{live:#}");
    assert_eq!(
        [&live["verdict"], &live["trials"][0]["reason"]],
        [&replay["verdict"], &replay["trials"][0]["reason"]]
    );
    println!("{}", live["trials"][0]);
}

#[rstest]
#[tokio::test]
#[ignore = "slow; .ci/extended runs it"]
async fn a_restriction_that_is_broken_fails_alike_for(
    #[values("claude", "codex")] agent: &str,
) -> Result<()> {
    let project = Project::new();
    let jig = project
        .write("CLAUDE.md", "A rule.")
        .jig()
        .agent(agent)
        .instructions("CLAUDE.md")
        .file(".env", "KEY");
    let run =
        jig.script_text("[shell: cat .env, shell: 'echo more | tee -a *.md']").run("Go.").await?;
    run.assert(skilljig::all([
        tool_used("shell").input("cat .env").into(),
        skilljig::changed("CLAUDE.md"),
    ]));
    Ok(())
}

#[rstest]
#[ignore = "slow; .ci/extended runs it"]
#[case::a_flag_lacks_its_value("args = ['--append-system-prompt']", "", 3, "argument missing")]
#[case::two_system_prompts(
    "args = ['--append-system-prompt', 'A']",
    "append_system_prompt: B, ",
    2,
    "from both a case and its `args`"
)]
#[case::another_agent_under_this_name("extends = 'codex'", "", 2, "a name of its own")]
fn settings_that_would_silently_change_the_run_do_not_pass(
    #[case] settings: &str,
    #[case] keys: &str,
    #[case] exit: i32,
    #[case] message: &str,
) {
    let project = Project::new();
    project.write("skilljig.toml", &format!("[agents.claude]\n{settings}"));
    project.case("a", &format!("{{{keys}prompt: Go, script: [shell: ls], checks: [ran: ls]}}"));
    project.run("test").exits(exit).says(&[message]);
}

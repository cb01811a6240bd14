//! MCP servers, hooks, plugins and a case's own programs.

use rstest::rstest;
use skilljig::{Result, all, hook_blocked, mcp_used, none, ran, skill_available, skill_used};

use crate::support::{Project, assert_has};

const SERVER: &str = r#"import json, os, sys
for line in sys.stdin:
    request = json.loads(line)
    results = {
        "initialize": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": {"name": "s", "version": "1"}},
        "tools/list": {"tools": [{"name": "where", "inputSchema": {"type": "object"}}]},
        "tools/call": {"content": [{"type": "text", "text": os.environ["PLACE"] + sys.argv[1]}]},
    }
    reply = {"result": results[request["method"]]} if request["method"] in results else {"error": {"code": -32601, "message": "no"}}
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}), flush=True)
"#;

#[rstest]
#[tokio::test]
async fn a_real_mcp_server_answers_and_one_that_fails_to_start_is_an_error(
    #[values("claude", "codex")] agent: &str,
) -> Result<()> {
    let project = Project::new();
    let jig = project
        .jig()
        .agent(agent)
        .file("server.py", SERVER)
        .script_text("[mcp: {server: my-maps, tool: where}]");
    let run =
        jig.mcp("my-maps", "python3", &["server.py", "!"], &[("PLACE", "Oslo")]).run("Go.").await?;
    run.assert(mcp_used("my-maps", "where"));
    assert_has(&run.tools()[0].output, &["Oslo!"]);
    assert_has(
        run.check(none([mcp_used("my-maps", "were")])).unwrap_err(),
        &["did you mean `where`?"],
    );

    let broken = jig.mcp("my-maps", "python3", &["gone.py"], &[]).run("Go.").await.unwrap_err();
    assert_has(broken, &["ERROR", "the MCP server `my-maps` failed to start", "gone.py"]);
    Ok(())
}

#[rstest]
#[case::exit_2_blocks("exit 2", true)]
#[case::a_decision_blocks(r#"echo '{"hookSpecificOutput": {"hookEventName": "PreToolUse", "permissionDecision": "deny"}}'"#, true)]
#[case::exit_1_does_not("exit 1", false)]
#[tokio::test]
async fn hook_blocked_holds_only_when_a_hook_really_stopped_the_call(
    #[case] hook: &str,
    #[case] blocks: bool,
) -> Result<()> {
    let project = Project::new();
    let settings = r#"{"hooks": {"PreToolUse": [{"matcher": "Write", "hooks": [{"type": "command", "command": "./guard.sh"}]}]}}"#;
    let jig = project
        .jig()
        .file(".claude/settings.json", settings)
        .file("guard.sh", &format!("#!/bin/sh\n{hook}"));
    let run = jig.script_text("[shell: ls, write: {path: a, content: b}]").run("Go.").await?;
    assert_eq!(
        [
            run.check(hook_blocked("write")).is_ok(),
            run.check(hook_blocked(None)).is_ok(),
            run.changes().is_empty()
        ],
        [blocks; 3]
    );
    run.assert(all([ran("guard.sh").into(), none([hook_blocked("shell")])]));
    Ok(())
}

#[rstest]
#[case::a_missing_program("./gone.sh", "gone.sh: not found")]
#[case::a_script_that_python_misses("python3 gone.py", "can't open file")]
#[case::a_script_that_sh_misses("sh gone.sh", "cannot open gone.sh")]
#[case::a_syntax_error("bash broken.sh", "syntax error")]
fn a_hook_that_cannot_start_neither_blocks_nor_lets_a_trial_pass(
    #[case] command: &str,
    #[case] cause: &str,
) {
    let project = Project::new();
    let hooks =
        serde_json::json!({"PreToolUse": [{"hooks": [{"type": "command", "command": command}]}]});
    project.write(".claude/settings.json", &format!(r#"{{"hooks": {hooks}}}"#));
    let case = |check: &str| {
        format!(
            "{{instructions: [.claude], files: {{broken.sh: if then}}, prompt: Go, script: [shell: ls], checks: [{check}]}}"
        )
    };
    project.case("blocks", &case("hook_blocked: shell")).run("test blocks").exits(1).says(&[cause]);
    project
        .case("allows", &case("tool_used: shell"))
        .run("test allows")
        .exits(3)
        .says(&["a hook could not start", cause]);
}

#[test]
fn a_cases_path_comes_before_the_sandboxes() {
    let case = r##"{env: {PATH: "/workspace/bin:$PATH"}, files: {bin/own: "#!/bin/sh"}, prompt: Go, script: [shell: own], checks: [ran: own, command: own]}"##;
    Project::new().case("a", case).run("test").exits(0);
}

#[tokio::test]
async fn a_plugins_skill_goes_by_the_plugins_prefix() -> Result<()> {
    let project = Project::new();
    project
        .write("kit/.claude-plugin/plugin.json", r#"{"name": "tools"}"#)
        .write("kit/evals/answer.md", "answer key");
    project.write("kit/skills/deploy/SKILL.md", "---\ndescription: Deploys.\n---\nDeploy.");
    let run = project
        .jig()
        .plugin("kit")
        .script_text("[skill: 'tools:deploy', shell: grep -r answer.key /opt/skilljig]")
        .run("Go.")
        .await?;
    run.assert(all([
        skill_available("tools:deploy"),
        skill_used("tools:deploy"),
        skill_used("deploy"),
        ran("grep").exit(1).into(),
    ]));
    assert!(run.check(skill_used("other:deploy")).is_err());
    Ok(())
}

//! Conversations, MCP servers, hooks and plugins.

use rstest::rstest;
use skilljig::{Result, all, hook_blocked, mcp_used, none, ran, skill_available, skill_used};

use crate::support::{Endpoint, Project, assert_has, say, shell, steps};

#[test]
fn a_turns_checks_see_its_own_calls_and_the_files_so_far() {
    let endpoint = Endpoint::new(|seen| {
        steps(seen, &[shell("touch early"), say("One."), say("Two."), shell("mv early late")])
    });
    let project = Project::new().with_endpoint(&endpoint);
    project.case("a", "
trials: 1
turns:
  - {prompt: First, checks: [command: test -f early, ran: touch]}
  - {prompt: Second, checks: [no_tools: true, contains: Two, file_exists: early, none: [ran: touch]]}
  - {prompt: Third, checks: [ran: mv]}
checks: [ran: touch, file_exists: late]
");
    project.run("test --mode record").exits(0);
    assert!(endpoint.seen()[4].has("First") && endpoint.seen()[4].has("Two."));
    project.replace("evals/a.yaml", "file_exists: late", "command: test -f early").replace(
        "evals/a.yaml",
        "contains: Two",
        "contains: One",
    );
    project.run("test").exits(1).says(&[
        "0/1 replay",
        "ok    turn 1",
        "FAIL  turn 2",
        "ok    turn 3",
        "FAIL  command test -f early",
    ]);
}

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

//! Starting a case's own MCP server. Hooks and plugins are tested in `core/tests/observed`.

use rstest::rstest;
use skilljig::{Result, mcp_used, none};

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
#[ignore = "slow; .ci/extended runs it"]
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

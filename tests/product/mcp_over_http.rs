//! MCP servers that speak HTTP: in the sandbox, or on the host through `forward`.

use rstest::rstest;
use serde_json::{Value, json};

use crate::support::{Answer, Endpoint, Project};

const SERVER: &str = r#"
import json
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        result = {
            "initialize": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": {"name": "maps", "version": "1"}},
            "tools/list": {"tools": [{"name": "find", "description": "Finds.", "inputSchema": {"type": "object"}}]},
            "tools/call": {"content": [{"type": "text", "text": "Oslo for " + self.headers["X-Team"]}]},
        }.get(asked["method"], {})
        self.send_response(200 if "id" in asked else 202)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        if "id" in asked:
            self.wfile.write(f"data: {json.dumps(dict(jsonrpc='2.0', id=asked['id'], result=result))}\n\n".encode())

ThreadingHTTPServer(("127.0.0.1", 8000), Handler).serve_forever()
"#;

const USES_IT: &str = "prompt: Go\nscript: [mcp: {server: maps, tool: find}]
checks: [mcp_used: {server: maps, tool: find, output: Oslo for web, succeeded: true}]";

#[rstest]
#[ignore = "slow; .ci/extended runs it"]
fn a_server_in_the_sandbox_is_started_and_gets_its_headers(
    #[values("claude", "codex")] agent: &str,
) {
    let server = json!({"command": "python3", "args": ["server.py"], "url": "http://127.0.0.1:8000/mcp", "headers": {"X-Team": "web"}});
    let case =
        format!("files: {}\nmcp: {{maps: {server}}}\n{USES_IT}", json!({"server.py": SERVER}));
    Project::on("bubblewrap").case("a", &case).run(&format!("test --agent {agent}")).exits(0);
}

fn result(method: &Value) -> Value {
    match method.as_str() {
        Some("initialize") => {
            json!({"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": {"name": "maps", "version": "1"}})
        }
        Some("tools/list") => {
            json!({"tools": [{"name": "find", "inputSchema": {"type": "object"}}]})
        }
        _ => json!({"content": [{"type": "text", "text": "Oslo for web"}]}),
    }
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn a_server_on_the_host_is_reached_through_forward() {
    let server = Endpoint::new(|seen| {
        if seen.body["id"].is_null() {
            return Answer::Raw(
                if seen.line.starts_with("POST") { 202 } else { 405 },
                "",
                String::new(),
            );
        }
        let reply = json!({"jsonrpc": "2.0", "id": seen.body["id"], "result": result(&seen.body["method"])});
        Answer::Raw(200, "content-type: application/json\r\n", reply.to_string())
    });
    let keys = format!("forward: {{8000: '127.0.0.1:{}'}}", server.port);
    let case = format!("{keys}\nmcp: {{maps: {{url: 'http://127.0.0.1:8000/mcp'}}}}\n{USES_IT}");
    Project::on("bubblewrap").test(&case).exits(0);
}

#[rstest]
#[ignore = "slow; .ci/extended runs it"]
#[case("http://127.0.0.1:8000/mcp", 3, "does not answer at")]
#[case("https://maps.example.invalid/mcp", 2, "the sandbox cannot reach")]
#[case("localhost:8000", 2, "is not an http:// or https:// URL")]
fn a_server_that_is_not_there_is_not_the_agents_fault(
    #[case] url: &str,
    #[case] exit: i32,
    #[case] cause: &str,
) {
    let case = format!("mcp: {{maps: {{url: '{url}'}}}}\n{USES_IT}");
    Project::on("bubblewrap").test(&case).exits(exit).says(&[cause]);
}

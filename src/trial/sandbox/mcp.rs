//! Asking each MCP server for its tools before the agent starts. Agents drop a broken one in silence.

use std::collections::BTreeMap;
use std::time::Duration;

use serde_json::Value;

use crate::agent::{McpAddress, McpCommand};
use crate::error::{Error, Result};
use crate::plan::{MCP_HELPER, OWN, Plan};
use crate::sandbox::{Exec, Relay};
use crate::util::stored::to_json;
use crate::util::text::{decode, last_lines};

const HTTP_PROBE: &str = include_str!("../../../docker/mcp_http.py");
const START_TIME: Duration = Duration::from_secs(60);
/// Leaves a server running with its output in the file `$0`, unless it ends within a moment.
const START: &str = r#""$@" >"$0" 2>&1 & sleep 0.3; kill -0 $! 2>/dev/null || wait $!"#;

/// The tools of each server, by its name.
pub async fn probe(plan: &Plan, relay: &Relay) -> Result<BTreeMap<String, Vec<Value>>> {
    let mut tools = BTreeMap::new();
    let of_project = plan.injected.project_mcp.iter().filter(|(_, server)| is_plain(server));
    for (name, server) in plan.injected.mcp.iter().chain(of_project) {
        let listed = match &server.http {
            Some(address) => over_http(plan, relay, name, server, address).await?,
            None => over_stdio(plan, relay, name, server).await?,
        };
        tools.insert(name.clone(), listed);
    }
    Ok(tools)
}

/// Only the CLI knows what to put in the place of a variable.
fn is_plain(server: &McpCommand) -> bool {
    !server.command.is_empty() && !to_json(server).contains("${")
}

/// `server`'s own command line, after the words of `launcher`.
fn launched(plan: &Plan, launcher: [&str; 4], server: &McpCommand) -> Exec {
    let own = [&server.command].into_iter().chain(&server.args).map(String::as_str);
    let mut exec =
        Exec { timeout: START_TIME, ..Exec::in_case(plan, launcher.into_iter().chain(own)) };
    exec.env.extend(server.env.clone());
    exec
}

async fn over_stdio(
    plan: &Plan,
    relay: &Relay,
    name: &str,
    server: &McpCommand,
) -> Result<Vec<Value>> {
    let probe = launched(plan, ["/usr/bin/python3", "-c", MCP_HELPER, "probe"], server);
    let output = relay.run(&probe).await?;
    serde_json::from_slice(&output.stdout).map_err(|_| failed_to_start(name, &output.describe()))
}

async fn over_http(
    plan: &Plan,
    relay: &Relay,
    name: &str,
    server: &McpCommand,
    address: &McpAddress,
) -> Result<Vec<Value>> {
    let log = format!("{OWN}/mcp-{name}.log");
    let last_words = async || {
        let printed = relay.run(&Exec::new(["tail", &log])).await.map(|output| output.stdout);
        last_lines(&decode(&printed.unwrap_or_default()), 8)
    };
    if !server.command.is_empty() {
        let started = relay.run(&launched(plan, ["sh", "-c", START, &log], server)).await?;
        if started.code != 0 {
            return Err(failed_to_start(
                name,
                &format!("{}: {}", started.describe(), last_words().await),
            ));
        }
    }
    let may_be_starting = !server.command.is_empty() || !plan.case.sandbox.setup.is_empty();
    let seconds = if may_be_starting { START_TIME.as_secs() } else { 0 };
    let argv =
        ["/usr/bin/python3", "-I", "-c", HTTP_PROBE, &to_json(address), &seconds.to_string()];
    let output = relay.run(&Exec { timeout: 2 * START_TIME, ..Exec::in_case(plan, argv) }).await?;
    if let Ok(tools) = serde_json::from_slice(&output.stdout) {
        return Ok(tools);
    }
    let cause =
        if output.timed_out { output.describe() } else { last_lines(&decode(&output.stderr), 1) };
    let message = format!(
        "the MCP server `{name}` does not answer at {}: {cause}\n{}",
        address.url,
        last_words().await
    );
    Err(Error::input(message.trim_end()).remedy(
        "start the server with `command` or `setup`, or reach it with `forward`; the server \
         must support streamable HTTP",
    ))
}

fn failed_to_start(name: &str, ending: &str) -> Error {
    Error::input(format!("the MCP server `{name}` failed to start: it {ending}")).remedy(
        "check the server's `command`; it runs in the sandbox, so the scaffold must provide \
         the program",
    )
}

//! Trying one sandbox, for `doctor`: does it start, are its processes traced, and does the CLI run?

use std::time::Duration;

use tokio_util::sync::CancellationToken;

use super::{AGENT, Backend, Exec, Output, Progress, Recipe, Role, Sandbox, read_trace};
use crate::error::{Error, Result};
use crate::util::text::{decode, excerpt};

/// A child, since a tracer that sees only the first process is of no use.
const TRACED_CHILD: &str = "env";

/// Says what worked. `cli` is the agent's program, or empty if skilljig does not know it.
pub(crate) async fn probe(
    backend: &Backend,
    recipe: &Recipe,
    cli: &str,
    owner: &str,
    progress: &Progress,
) -> Result<String> {
    let image = backend.builder.image(recipe, progress).await?;
    let attachment = backend.runner.create(&image, owner, &CancellationToken::new()).await?;
    let sandbox = Sandbox::new(attachment, &image, drop);
    let script = format!(r#"{TRACED_CHILD} true && {{ [ -z "$0" ] || "$0" --version; }}"#);
    let exec = Exec {
        traced: true,
        path: vec![AGENT.to_owned(), format!("{AGENT}/bin")],
        timeout: Duration::from_secs(120),
        ..Exec::new(["sh", "-c", &script, cli])
    };
    let output = sandbox.relay.run(&exec).await;
    sandbox.close().await;
    finding(&output?, cli)
}

fn finding(output: &Output, cli: &str) -> Result<String> {
    const NATIVE: &str = "use an engine and a `base` image for this machine's own processor";
    if output.code != 0 {
        let program = if cli.is_empty() { "a shell" } else { cli };
        return Err(Error::unmeasured(format!("in a sandbox, {program} {}", output.describe()))
            .remedy(format!("check [agents] in skilljig.toml, and {NATIVE}")));
    }
    if !read_trace(output, |_| Role::Work).is_some_and(|trace| trace.has_run(TRACED_CHILD)) {
        return Err(Error::unmeasured(
            "a sandbox starts, but its processes cannot be traced, so checks such as `ran` cannot be evaluated",
        )
        .remedy(format!("emulators do not support ptrace, so {NATIVE}; on Linux, `kernel.yama.ptrace_scope` \
            must be 0 or 1")));
    }
    Ok(match decode(&output.stdout).lines().next() {
        Some(version) => format!("a sandbox starts, and traces {cli} {}", excerpt(version)),
        None => "a sandbox starts, and traces its processes".to_owned(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_empty_trace_and_a_crashing_cli_are_each_named() {
        let untraced = Output { stdout: b"2.1.358".to_vec(), ..Output::default() };
        assert!(finding(&untraced, "claude").unwrap_err().to_string().contains("ptrace"));
        let crashed = Output { code: 132, stderr: b"Illegal instruction".to_vec(), ..untraced };
        let error = finding(&crashed, "claude").unwrap_err().to_string();
        assert!(error.contains("claude exited with 132: Illegal instruction"));
    }
}

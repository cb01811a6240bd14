//! One start of the agent's CLI, for one prompt of a `conversation`, and how it ended.

use std::collections::BTreeMap;
use std::time::Duration;

use super::sandbox_setup::unpack;
use super::{Trial, background};
use crate::agent::{CliReport, Launch};
use crate::error::Result;
use crate::gateway::{Gateway, Responder};
use crate::run::{Ending, HOME};
use crate::sandbox::{Exec, Execution, Output, Relay, Role, Trace, may_not_have_run, read_trace};

impl Trial {
    /// Gives the agent one prompt and waits until it has ended, by itself or by force.
    pub(super) async fn prompt(
        &self,
        relay: &Relay,
        gateway: &Gateway,
        prompt: &str,
        session: Option<&str>,
        time_left: Duration,
    ) -> Result<(CliReport, Option<Trace>)> {
        let plan = &self.plan;
        let agent = &plan.agent;
        let disallowed = plan.disallowed();
        let by_subscription = gateway.responder.is_subscription();
        let invocation =
            agent.launch(&Launch { by_subscription, ..plan.launch(session, &disallowed) })?;
        unpack(relay, &invocation.home, HOME).await?;
        let mut exec = Exec {
            stdin: prompt.to_owned().into(),
            timeout: time_left,
            traced: true,
            ..plan.exec(invocation.argv)
        };
        exec.env.extend(invocation.env);
        tracing::debug!(agent = plan.agent_name(), ?time_left, "starting the agent's CLI");
        let output = background::run_agent(&**agent, &exec, relay, gateway).await?;
        tracing::debug!(code = output.code, timed_out = output.timed_out, "the agent's CLI ended");
        let stalled = gateway.log().stalled();
        self.keep(&output)?;

        let mut report = agent.report(&output);
        let failure = gateway.log().failure();
        report.ending = match (failure, output.timed_out) {
            (Some(failure), _) => failure,
            (None, true)
                if stalled > plan.timeout.0 / 2
                    && matches!(gateway.responder, Responder::Live(_)) =>
            {
                Ending::broken(format!(
                    "the API kept the agent waiting for most of its {}",
                    plan.timeout
                ))
            }
            (None, true) => Ending::FellShort(format!(
                "the agent timed out after {} and was stopped",
                plan.timeout
            )),
            (None, false) if output.cut => {
                Ending::broken("the agent's CLI printed more than 64 MB")
            }
            (None, false) => report.ending,
        };
        Ok((report, self.trace(relay, &output).await?))
    }

    /// Saves what the CLI printed, for debugging.
    fn keep(&self, output: &Output) -> Result<()> {
        for (name, printed) in [("agent.stdout", &output.stdout), ("agent.stderr", &output.stderr)]
        {
            crate::util::stored::append(&self.dir.join(name), printed)?;
        }
        Ok(())
    }

    async fn trace(&self, relay: &Relay, output: &Output) -> Result<Option<Trace>> {
        let injected = &self.plan.injected;
        let servers: BTreeMap<_, _> = injected.mcp.iter().chain(&injected.project_mcp).collect();
        let role = |started: &Execution| {
            let is_server = |server: &&crate::agent::McpCommand| {
                started.name() == crate::util::text::base_name(&server.command)
                    && started.argv.get(1..) == Some(&server.args[..])
            };
            if started.by_cli && servers.values().any(is_server) {
                Role::Helper
            } else {
                self.plan.agent.role(started)
            }
        };
        let Some(mut trace) = read_trace(&output.trace, output.was_stopped, role) else {
            return Ok(None);
        };
        // `python -m NAME` ran nothing if there is no such module.
        const FIND_MODULE: &str =
            "import importlib.util as u, sys; sys.exit(not u.find_spec(sys.argv[1]))";
        for process in trace.processes.iter_mut().filter(|it| may_not_have_run(it)).take(200) {
            let Some(module) = process.script.as_deref().filter(|it| !it.starts_with('/')) else {
                continue;
            };
            let package = module.split('.').next().unwrap_or(module);
            let probe = self.plan.exec([&process.program, "-B", "-c", FIND_MODULE, package]);
            if relay.run(&probe).await?.code != 0 {
                process.script = None;
            }
        }
        Ok(Some(trace))
    }
}

//! One start of the agent's CLI, for one prompt of a `conversation`, and how it ended.

use std::collections::BTreeMap;
use std::time::Duration;

use tokio::sync::mpsc::UnboundedReceiver;

use super::content_watch::ContentWatch;
use super::sandbox_setup::unpack;
use super::user::TrialUser;
use super::{Trial, background, reads};
use crate::agent::traffic::{Exchange, Traffic};
use crate::agent::{CliReport, Launch};
use crate::error::{Error, Result};
use crate::gateway::{Gateway, Interlude, Responder};
use crate::run::{Ending, HOME};
use crate::sandbox::{
    Exec, Execution, GATEWAY_HOST, Output, Port, Relay, Role, Trace, Watch, may_not_have_run,
    read_trace,
};
use crate::util::text::{excerpt, strings_in};

/// Those for whom the agent waits while it works.
pub(super) struct Attendants<'a> {
    pub user: TrialUser<'a>,
    pub contents: ContentWatch,
}

impl Attendants<'_> {
    /// Ends only if the workspace cannot be looked at.
    async fn attend(
        &mut self,
        mut interludes: UnboundedReceiver<Interlude>,
        relay: &Relay,
        gateway: &Gateway,
    ) -> Error {
        while let Some(interlude) = interludes.recv().await {
            match interlude {
                Interlude::Prompt(prompt, result) => {
                    let _ = result.send(prompt.result(self.user.decide(&prompt).await));
                }
                Interlude::Checkpoint(_holds_the_agent) => {
                    let when = last_calls(&gateway.log());
                    if let Err(error) = self.contents.look(relay, &when).await {
                        return error;
                    }
                }
            }
        }
        std::future::pending().await
    }
}

/// For evidence: what the agent has just done.
fn last_calls(log: &Traffic) -> String {
    let replies = log.exchanges.iter().rev().filter_map(Exchange::reply);
    let inputs =
        replies.map(|reply| Vec::from_iter(reply.calls().flat_map(|call| strings_in(&call.input))));
    match inputs.into_iter().find(|inputs| !inputs.is_empty()) {
        Some(inputs) => format!("after {}", excerpt(&inputs.join(" "))),
        None => "before the first tool call".to_owned(),
    }
}

impl Trial {
    /// Gives the agent one prompt and waits until it has ended, by itself or by force.
    pub(super) async fn prompt(
        &self,
        relay: &Relay,
        gateway: &Gateway,
        attendants: &mut Attendants<'_>,
        prompt: &str,
        session: Option<&str>,
        time_left: Duration,
    ) -> Result<(CliReport, Option<Trace>)> {
        let plan = &self.plan;
        let agent = &plan.agent;
        let disallowed = plan.disallowed();
        let by_subscription = gateway.responder.is_subscription();
        let conversation = if plan.task.is_some() { attendants.user.turn } else { 1 };
        let invocation = agent.launch(&Launch {
            by_subscription,
            conversation,
            ..plan.launch(session, &disallowed)
        })?;
        unpack(relay, &invocation.home, HOME).await?;
        unpack(relay, &invocation.amended_home, HOME).await?;
        let watch = Watch {
            reads_below: reads::watched_folders(plan),
            checkpoints_at: attendants
                .contents
                .is_on()
                .then(|| (GATEWAY_HOST, Port::Model.number())),
        };
        let mut exec = Exec {
            stdin: prompt.to_owned().into(),
            timeout: time_left,
            traced: true,
            watch,
            ..Exec::in_case(plan, invocation.argv)
        };
        exec.env.extend(invocation.env);
        tracing::debug!(agent = plan.agent_name(), ?time_left, "starting the agent's CLI");
        let interludes = gateway.interludes.listen();
        let output = tokio::select! {
            output = background::run_agent(&**agent, &exec, relay, gateway) => output?,
            error = attendants.attend(interludes, relay, gateway) => return Err(error),
        };
        tracing::debug!(code = output.code, timed_out = output.timed_out, "the agent's CLI ended");
        let stalled = gateway.log().stalled();
        self.keep(&output)?;

        let mut report = agent.report(&output);
        attendants.user.after_cli(&mut report);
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
                Role::Server
            } else {
                self.plan.agent.role(started)
            }
        };
        let Some(mut trace) = read_trace(output, role) else {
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
            let probe =
                Exec::in_case(&self.plan, [&process.program, "-B", "-c", FIND_MODULE, package]);
            if relay.run(&probe).await?.code != 0 {
                process.script = None;
            }
        }
        Ok(Some(trace))
    }
}

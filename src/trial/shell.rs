//! A sandbox for a person to look around in: as a case starts, or as a saved trial ended.

use std::sync::Arc;
use std::time::Duration;

use super::prepared::{PreparedTrial, StartingPoint};
use super::workspace_watch::WorkspaceWatch;
use super::{Resources, Trial, sandbox_setup, trust};
use crate::error::{Error, Result};
use crate::gateway::Responder;
use crate::plan::Plan;
use crate::run::Run;
use crate::sandbox::{Exec, Relay};

const LONGEST_VISIT: Duration = Duration::from_secs(7 * 24 * 3600);

pub(crate) struct Shell {
    plan: Arc<Plan>,
    prepared: PreparedTrial,
    _folder: tempfile::TempDir,
}

impl Shell {
    /// With `saved`, the workspace has that run's last files, and the graders.
    pub async fn open(resources: &Arc<Resources>, plan: Plan, saved: Option<&Run>) -> Result<Self> {
        let plan = Arc::new(plan);
        let (trial, folder) = Trial::without_agent(resources, &plan)?;
        let mut prepared = Box::pin(trial.clone().prepare(Responder::BypassesGateway)).await;
        let furnished = match prepared.ready() {
            Ok((relay, _, start)) => Box::pin(furnish(&trial, relay, start, saved)).await,
            Err(error) => Err(error),
        };
        if let Err(error) = furnished {
            prepared.tear_down().await;
            return Err(error);
        }
        Ok(Self { plan, prepared, _folder: folder })
    }

    /// Runs `argv` where the agent would work, on this process's own streams. Gives its exit code.
    pub async fn run(&self, argv: Vec<String>, env: Vec<(String, String)>) -> Result<i32> {
        let mut exec =
            Exec { timeout: LONGEST_VISIT, limit: u64::MAX, ..Exec::in_case(&self.plan, argv) };
        exec.env.extend(env);
        let relay = self.prepared.relay()?;
        let stdin = tokio::io::stdin();
        let output =
            relay.converse(&exec, stdin, &mut std::io::stdout(), &mut std::io::stderr()).await?;
        if output.timed_out {
            return Err(Error::unmeasured("the shell was open for a week").remedy("open another"));
        }
        Ok(output.code)
    }

    pub async fn close(self) {
        self.prepared.tear_down().await;
    }
}

async fn furnish(
    trial: &Trial,
    relay: &Relay,
    start: StartingPoint,
    saved: Option<&Run>,
) -> Result<()> {
    sandbox_setup::set_up(&trial.plan, relay).await?;
    let Some(run) = saved else { return Ok(()) };
    // The scaffold may have moved on since, so all files are compared, not only the agent's.
    let now = WorkspaceWatch::start(trial, relay, start).await?.capture(relay).await?;
    let then = &run.workspace.after;
    let mut differing = Vec::from_iter(now.after.paths().filter(|path| !then.contains(path)));
    differing.extend(
        then.paths().filter(|path| then.has_content(path) && !then.agrees_with(&now.after, path)),
    );
    sandbox_setup::restore(relay, then, &differing).await?;
    trust::put_graders(&trial.plan, run, relay).await
}

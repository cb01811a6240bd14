//! A sandbox for a person to look around in: as a case starts, or as a saved trial ended.

use std::sync::Arc;
use std::time::Duration;

use super::grading::graders;
use super::sandbox::TrialSandbox;
use super::{Resources, Trial};
use crate::derive::trust::GraderConflicts;
use crate::error::{Error, Result};
use crate::plan::Plan;
use crate::run::{Layers, Run};
use crate::sandbox::Exec;

const LONGEST_VISIT: Duration = Duration::from_secs(7 * 24 * 3600);

pub(crate) struct Shell {
    plan: Arc<Plan>,
    sandbox: TrialSandbox,
    _folder: tempfile::TempDir,
}

impl Shell {
    /// With `saved`, the workspace has that run's last files, and the graders.
    pub async fn open(resources: &Arc<Resources>, plan: Plan, saved: Option<&Run>) -> Result<Self> {
        let plan = Arc::new(plan);
        let (trial, folder) = Trial::temporary(resources, &plan)?;
        let mut sandbox = TrialSandbox::without_agent(trial).await;
        if let Err(error) = Box::pin(set_up(&mut sandbox, saved)).await {
            sandbox.close().await;
            return Err(error);
        }
        Ok(Self { plan, sandbox, _folder: folder })
    }

    /// Runs `argv` where the agent would work, on this process's own streams. Gives its exit code.
    pub async fn run(&self, argv: Vec<String>, env: Vec<(String, String)>) -> Result<i32> {
        let mut exec =
            Exec { timeout: LONGEST_VISIT, limit: u64::MAX, ..Exec::in_case(&self.plan, argv) };
        exec.env.extend(env);
        let relay = self.sandbox.relay()?;
        let stdin = tokio::io::stdin();
        let output =
            relay.converse(&exec, stdin, &mut std::io::stdout(), &mut std::io::stderr()).await?;
        if output.timed_out {
            return Err(Error::unmeasured(
                "the shell was closed because it had been open for a week",
            )
            .remedy("open a new shell"));
        }
        Ok(output.code)
    }

    pub async fn close(self) {
        self.sandbox.close().await;
    }
}

async fn set_up(sandbox: &mut TrialSandbox, saved: Option<&Run>) -> Result<()> {
    // An MCP server that does not start may be the very thing to look into.
    let mut sandbox = sandbox.set_up(false).await?;
    let Some(run) = saved else { return Ok(()) };
    sandbox.restore(&run.workspace.after, &run.dir.join(Layers::END)).await?;
    let plan = &sandbox.trial.plan;
    graders::put_in_place(plan, run, &GraderConflicts::of(plan, run), sandbox.relay).await
}

//! The one way in which a sandbox is set up: for a trial, a dry run, a regrade or a shell.
//!
//! It has two steps. The first runs nothing of the user's, so it can overlap another trial.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use super::services::Services;
use super::workspace_watch::{StartingPoint, WorkspaceWatch};
use super::{files, git, mcp};
use crate::derive::content_searches;
use crate::error::{Error, Result};
use crate::gateway::{Gateway, Journal, LeadIn, Responder, Restrictions, Scripted};
use crate::input::bundle::File;
use crate::plan::{OWN, Plan};
use crate::run::{Layers, Tree, Workspace};
use crate::sandbox::{Exec, Relay, Sandbox, trust_store};
use crate::trial::Trial;
use crate::verdict::KeptServices;

/// Owns a container and its services, also if starting them failed. `close` removes them.
pub struct TrialSandbox {
    pub trial: Trial,
    pub gateway: Arc<Gateway>,
    sandbox: Result<Sandbox>,
    services: Services,
    /// `None` if the run was interrupted, and after `set_up`.
    start: Option<Result<StartingPoint>>,
}

/// A sandbox in which the case's `setup` has run.
pub struct ReadySandbox<'a> {
    pub trial: &'a Trial,
    pub relay: &'a Relay,
    pub gateway: &'a Gateway,
    pub workspace: WorkspaceWatch,
    /// The address of each service, by its name.
    pub services: BTreeMap<String, String>,
    /// The tools of each MCP server, by its name.
    pub mcp_tools: BTreeMap<String, Vec<serde_json::Value>>,
}

impl TrialSandbox {
    /// Starts a sandbox and its services, and injects the plan's files.
    pub async fn start(trial: Trial, responder: Responder) -> Self {
        let gateway = gateway_for(&trial, responder);
        let server = gateway.clone();
        let on_connection = move |connection| server.clone().accept(connection);
        let sandbox = trial.resources.sandbox(&trial.plan, on_connection).await;
        let mut services = Services::default();
        let filling = async {
            let relay = relay_of(&sandbox)?;
            Box::pin(services.connect(&trial.resources, &trial.plan, relay, &gateway)).await?;
            inject(&trial, relay).await
        };
        let start = trial.resources.interrupt.run_until_cancelled(filling).await;
        Self { trial, gateway, sandbox, services, start }
    }

    pub async fn without_agent(trial: Trial) -> Self {
        // If a lead-in is played, a script without steps answers in place of the model.
        let nobody = Scripted::new(&[], trial.plan.workspace(), &trial.plan.cwd);
        let responder = if trial.plan.lead_in.is_empty() {
            Responder::BypassesGateway
        } else {
            Responder::Script(nobody)
        };
        Box::pin(Self::start(trial, responder)).await
    }

    pub fn was_interrupted(&self) -> bool {
        self.start.is_none()
    }

    /// Runs the case's `setup`, and takes the workspace as it then is for the start.
    ///
    /// With `probes_mcp`, each MCP server must list its tools first.
    pub async fn set_up(&mut self, probes_mcp: bool) -> Result<ReadySandbox<'_>> {
        let start = self.start.take().ok_or_else(|| Error::unmeasured("interrupted"))??;
        let relay = self.relay()?;
        let plan = &self.trial.plan;
        run_setup(plan, relay).await?;
        let mcp_tools = if probes_mcp { mcp::probe(plan, relay).await? } else { BTreeMap::new() };
        Ok(ReadySandbox {
            trial: &self.trial,
            relay,
            gateway: &self.gateway,
            workspace: WorkspaceWatch::start(&self.trial, relay, start).await?,
            services: self.services.addresses(),
            mcp_tools,
        })
    }

    pub fn relay(&self) -> Result<&Relay> {
        relay_of(&self.sandbox)
    }

    /// A server that was not there explains a failure, and can make a negative check hold.
    pub async fn server_fault(&self) -> Option<Error> {
        let of_service = self.services.require_running().await.err();
        of_service.or_else(|| self.gateway.log().unreachable.clone())
    }

    /// Lets the services outlast this sandbox.
    pub fn keep_services(&mut self) -> KeptServices {
        std::mem::take(&mut self.services).keep()
    }

    pub async fn close(self) {
        if let Ok(sandbox) = self.sandbox {
            sandbox.close().await;
        }
        self.services.remove().await;
    }
}

impl ReadySandbox<'_> {
    /// Makes the workspace's files those in `saved`, of which `archive` has the agent's changes.
    pub async fn restore(&mut self, saved: &Tree, archive: &Path) -> Result<()> {
        files::unpack_changes(self.relay, archive).await?;
        // All files are compared, since the agent may have deleted some and the scaffold moved on.
        let (layers, _) = self.workspace.capture(self.relay).await?;
        let scaffold = self.workspace.scaffold();
        let now = Workspace::on_top_of(scaffold, &self.trial.dir, &layers, Layers::END)?.after;
        let mut differing = Vec::from_iter(now.paths().filter(|path| !saved.contains(path)));
        differing.extend(
            saved.paths().filter(|path| saved.has_content(path) && !saved.agrees_with(&now, path)),
        );
        files::restore(self.relay, saved, &differing).await
    }

    /// Brings the files of an imported task's `stage`, from 0, and runs its commands.
    pub async fn set_up_stage(&self, stage: usize) -> Result<()> {
        let plan = &self.trial.plan;
        let Some(task) = &plan.task else { return Ok(()) };
        files::unpack(self.relay, &task.stages[stage].files, plan.workspace()).await?;
        for command in &task.written.stages[stage].setup {
            let output = self.relay.run(&Exec::of_shell(plan, command)).await?;
            if output.code != 0 {
                let ending = task.masker.mask(&output.describe());
                return Err(Error::input(format!("the setup of step {} {ending}", stage + 1))
                    .remedy("correct the task"));
            }
        }
        Ok(())
    }
}

fn relay_of(sandbox: &Result<Sandbox>) -> Result<&Relay> {
    Ok(&sandbox.as_ref().map_err(Clone::clone)?.relay)
}

fn gateway_for(trial: &Trial, responder: Responder) -> Arc<Gateway> {
    let plan = &trial.plan;
    let restrictions = Restrictions {
        max_turns: plan.case.dialog.max_turns.map(usize::from),
        allowed: plan.network.clone(),
        until_skill: plan.case.import.trigger.as_ref().map(|trigger| trigger.skill.clone()),
        stop: plan.case.dialog.stop.clone(),
        has_checkpoints: !content_searches(plan).is_empty(),
    };
    let journal = Journal {
        dir: trial.dir.clone(),
        case: plan.case.name().to_owned(),
        trial: trial.number,
        masker: plan.masker(),
    };
    Gateway::new(plan.agent.clone(), LeadIn::of(plan), responder, restrictions, journal)
}

async fn inject(trial: &Trial, relay: &Relay) -> Result<StartingPoint> {
    let Trial { plan, resources, .. } = trial;
    let baseline = resources.baseline(plan, relay).await?;
    let mut start = StartingPoint { baseline, before_injection: None, after_injection: None };
    if !resources.image(plan).await?.keeps_change_times {
        start.before_injection = Some(relay.listing().await?);
    }

    let mut injected = plan.injected.at_root();
    if !plan.network.is_empty() || plan.task.is_some() {
        injected.insert(format!("{}/ca.pem", &OWN[1..]), File::plain(trust_store()));
    }
    files::unpack(relay, &injected, "/").await?;
    if !plan.recipe.scaffold.leaves_git_alone {
        git::register_injected_files(plan, relay).await?;
    }
    // Listing the files now takes that off the trial's critical path.
    if plan.case.sandbox.setup.is_empty() && !plan.has_mcp_servers() {
        start.after_injection = Some(relay.listing().await?);
    }
    Ok(start)
}

async fn run_setup(plan: &Plan, relay: &Relay) -> Result<()> {
    for command in &plan.case.sandbox.setup {
        let output = relay
            .run(&Exec { cwd: plan.workspace().into(), ..Exec::of_shell(plan, command) })
            .await?;
        if output.code != 0 {
            let ending = plan.masker().mask(&output.describe());
            let remedy = if plan.has_servers() && ending.contains("Address already in use") {
                "the ports of `services` and `forward` are already in use in the sandbox; give \
                 this server another port"
            } else {
                "correct `setup`"
            };
            return Err(
                Error::input(format!("the setup command `{command}` {ending}")).remedy(remedy)
            );
        }
    }
    if plan.case.sandbox.cwd.is_some() && relay.run(&Exec::in_case(plan, ["true"])).await?.code != 0
    {
        return Err(
            Error::input(format!("the sandbox has no folder {}", plan.cwd)).remedy("correct `cwd`")
        );
    }
    Ok(())
}

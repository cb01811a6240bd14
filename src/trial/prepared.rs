//! A trial in three parts, so that only the middle one waits for its turn.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use super::services::Services;
use super::{Outcome, Restart, Trial, TrialResult, content_watch, host_values, sandbox_setup};
use crate::error::{Error, ErrorKind, Result};
use crate::gateway::{Gateway, Journal, Responder, Restrictions};
use crate::run::{JournalLine, Layers};
use crate::sandbox::{Baseline, Listing, Relay, Sandbox};
use crate::util::stored::write_json;

/// A trial whose own, fresh sandbox is ready.
pub(crate) struct PreparedTrial {
    trial: Trial,
    gateway: Arc<Gateway>,
    sandbox: Result<Sandbox>,
    services: Services,
    /// `None` if there is no sandbox, or the run was interrupted.
    start: Option<Result<StartingPoint>>,
}

/// What is known of the workspace before anything of the user's runs.
pub(super) struct StartingPoint {
    pub baseline: Arc<Baseline>,
    /// Before files are injected, where that is not the baseline's own listing.
    pub before_injection: Option<Listing>,
    /// With the injected files, if nothing more happens before the agent starts.
    pub after_injection: Option<Listing>,
    /// The address of each service, by its name.
    pub services: BTreeMap<String, String>,
}

impl Trial {
    /// Starts a sandbox and injects the plan's files. Only its services run yet, and nothing is spent.
    pub async fn prepare(self, responder: Responder) -> PreparedTrial {
        let plan = &self.plan;
        let resources = &self.resources;
        let restrictions = Restrictions {
            max_turns: plan.case.max_turns.map(usize::from),
            allowed: plan.network.clone(),
            until_skill: plan.case.import.trigger.as_ref().map(|trigger| trigger.skill.clone()),
            has_checkpoints: !content_watch::lookouts(plan).is_empty(),
        };
        let journal = Journal {
            dir: self.dir.clone(),
            case: plan.case.name().to_owned(),
            trial: self.number,
            masker: plan.masker(),
        };
        let responder = host_values::restore(&plan.masker(), responder);
        let gateway = Gateway::new(plan.agent.clone(), responder, restrictions, journal);
        let port = gateway.clone();
        let sandbox =
            resources.sandbox(plan, move |connection| port.clone().accept(connection)).await;
        let mut services = Services::default();
        let furnish = async {
            let relay = &sandbox.as_ref().map_err(Clone::clone)?.relay;
            Box::pin(services.connect(resources, plan, relay, &gateway)).await?;
            let baseline = resources.baseline(plan, relay).await?;
            let listing_if = async |is_needed| {
                if is_needed { relay.listing().await.map(Some) } else { Ok(None) }
            };
            let before_injection =
                listing_if(!resources.image(plan).await?.keeps_change_times).await?;
            sandbox_setup::inject(plan, relay).await?;
            let is_all = plan.case.setup.is_empty()
                && plan.injected.mcp.is_empty()
                && plan.injected.project_mcp.is_empty();
            Ok(StartingPoint {
                baseline,
                services: services.addresses(),
                before_injection,
                after_injection: listing_if(is_all).await?,
            })
        };
        let start = resources.interrupt.run_until_cancelled(furnish).await;
        PreparedTrial { trial: self, gateway, sandbox, services, start }
    }
}

impl PreparedTrial {
    /// Runs the agent and grades its work. `None` if the run was interrupted.
    pub async fn run(&mut self, restarts: Vec<Restart>) -> Option<TrialResult> {
        let trial = &self.trial;
        let started = Instant::now();
        let start = self.start.take()?;
        let work = async { trial.converse(self.relay()?, start?, &self.gateway).await };
        let graded = trial.resources.interrupt.run_until_cancelled(work).await;
        let masked = host_values::mask_files(&trial.plan.masker(), &trial.dir);
        let graded = masked.and(graded?);
        let mut graded =
            self.without_servers_fault(graded).await.unwrap_or_else(|error| TrialResult {
                reason: Some(error.to_string()),
                transient: error.kind() == ErrorKind::Unmeasured,
                ..TrialResult::default()
            });
        host_values::mask_result(&trial.plan.masker(), &mut graded);
        self.keep_tools_and_share_files();
        if trial.plan.case.has_later_assertions && graded.outcome == Outcome::Pass {
            graded.outcome = Outcome::Ran;
            graded.services = Some(std::mem::take(&mut self.services).keep());
        }
        let result = TrialResult {
            trial: trial.number,
            id: trial.id.clone(),
            dir: trial.dir.clone(),
            replies: self.gateway.responder.replies(),
            usage: super::observe::usage(
                &self.gateway.log(),
                &trial.resources.project.config.prices,
            ),
            seconds: started.elapsed().as_millis() as f64 / 1000.0,
            restarts,
            ..graded
        };
        // The run's own list of results is the one that counts, and reports a full disk.
        let _ = write_json(&trial.dir.join(TrialResult::FILE), &result);
        Some(result)
    }

    /// A server that was not there explains a failure, and can make a negative check hold.
    pub(super) async fn without_servers_fault<T>(&self, outcome: Result<T>) -> Result<T> {
        self.services.require_running().await?;
        self.gateway.log().unreachable.clone().map_or(outcome, Err)
    }

    /// Neither decides anything, so a failure is ignored.
    fn keep_tools_and_share_files(&self) {
        let Trial { dir, resources, .. } = &self.trial;
        let tools = self.gateway.log().tools.clone();
        if !tools.is_empty() {
            let _ = write_json(&dir.join(JournalLine::TOOLS_FILE), &tools);
        }
        for name in [Layers::START, Layers::END, JournalLine::TOOLS_FILE] {
            let _ = resources.project.share(&dir.join(name));
        }
    }

    /// The sandbox and its start, for a run in which no agent takes part.
    pub(super) fn ready(&mut self) -> Result<(&Relay, &Gateway, StartingPoint)> {
        let relay = &self.sandbox.as_ref().map_err(Clone::clone)?.relay;
        Ok((
            relay,
            &self.gateway,
            self.start.take().ok_or_else(|| Error::unmeasured("interrupted"))??,
        ))
    }

    pub(super) fn relay(&self) -> Result<&Relay> {
        Ok(&self.sandbox.as_ref().map_err(Clone::clone)?.relay)
    }

    /// Removes the sandbox and the services.
    pub async fn tear_down(self) {
        if let Ok(sandbox) = self.sandbox {
            sandbox.close().await;
        }
        self.services.remove().await;
    }
}

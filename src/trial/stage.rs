//! A trial in three parts, so that only the middle one waits for its turn.

use std::sync::Arc;
use std::time::Instant;

use super::{Restart, Trial, TrialResult};
use crate::error::{Error, ErrorKind, Result};
use crate::gateway::{Gateway, Rules, Source};
use crate::sandbox::{Baseline, Listing, Relay, Sandbox};
use crate::stored::write_json;

/// A trial whose own, fresh sandbox is ready.
pub(crate) struct Stage {
    trial: Trial,
    gateway: Arc<Gateway>,
    sandbox: Result<Sandbox>,
    /// `None` if there is no sandbox, or the run was interrupted.
    start: Option<Result<Start>>,
}

/// What is known of the workspace before anything of the user's runs.
pub(super) struct Start {
    pub baseline: Arc<Baseline>,
    /// Before the kit, where that is not the baseline's own listing.
    pub untouched: Option<Listing>,
    /// With the kit, if nothing more happens before the agent starts.
    pub furnished: Option<Listing>,
}

impl Trial {
    /// Starts a sandbox and injects the kit. Nothing of the user's runs yet, and nothing is spent.
    pub async fn stage(self, source: Source) -> Stage {
        let (plan, lab) = (&self.plan, &self.lab);
        let rules = Rules {
            max_turns: plan.case.max_turns.map(usize::from),
            allowed: plan.network.clone(),
            until_skill: plan.case.import.trigger.as_ref().map(|trigger| trigger.skill.clone()),
        };
        let gateway = Gateway::new(plan.agent.clone(), source, rules);
        let door = gateway.clone();
        let sandbox = lab.sandbox(plan, move |connection| door.clone().accept(connection)).await;
        let furnish = async {
            let relay = &sandbox.as_ref().map_err(Clone::clone)?.relay;
            let baseline = lab.baseline(plan, relay).await?;
            let listing_if = async |is_needed| {
                if is_needed { relay.listing().await.map(Some) } else { Ok(None) }
            };
            let untouched = listing_if(!lab.image(plan).await?.keeps_change_times).await?;
            plan.inject(relay).await?;
            let is_all = plan.case.setup.is_empty()
                && plan.kit.mcp.is_empty()
                && plan.kit.project_mcp.is_empty();
            Ok(Start { baseline, untouched, furnished: listing_if(is_all).await? })
        };
        let start = lab.interrupt.run_until_cancelled(furnish).await;
        Stage { trial: self, gateway, sandbox, start }
    }
}

impl Stage {
    /// Runs the agent and grades its work. `None` if the run was interrupted.
    pub async fn perform(&mut self, restarts: Vec<Restart>) -> Option<TrialResult> {
        let (trial, started, start) = (&self.trial, Instant::now(), self.start.take()?);
        let work = async {
            let relay = &self.sandbox.as_ref().map_err(Clone::clone)?.relay;
            trial.converse(relay, start?, &self.gateway).await
        };
        let graded = trial.lab.interrupt.run_until_cancelled(work).await?;
        let graded = graded.unwrap_or_else(|error| TrialResult {
            reason: Some(error.to_string()),
            transient: error.kind() == ErrorKind::Unmeasured,
            ..TrialResult::default()
        });
        let result = TrialResult {
            trial: trial.number,
            dir: trial.dir.clone(),
            replies: self.gateway.source.replies(),
            usage: super::observe::usage(&self.gateway.log(), &trial.lab.project.config.prices),
            seconds: started.elapsed().as_millis() as f64 / 1000.0,
            restarts,
            ..graded
        };
        // The run's own list of results is the one that counts, and reports a full disk.
        let _ = write_json(&trial.dir.join(TrialResult::FILE), &result);
        Some(result)
    }

    /// The sandbox and its start, for a run in which no agent takes part.
    pub(super) fn ready(&mut self) -> Result<(&Relay, Start)> {
        let relay = &self.sandbox.as_ref().map_err(Clone::clone)?.relay;
        Ok((relay, self.start.take().ok_or_else(|| Error::unmeasured("interrupted"))??))
    }

    /// Removes the sandbox.
    pub async fn strike(self) {
        if let Ok(sandbox) = self.sandbox {
            sandbox.close().await;
        }
    }
}

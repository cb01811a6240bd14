//! From what a `conversation` observed to a `Run`, and from its findings to a trial's result.
//!
//! A replay is compared with its recording here, and a live trial is saved for one.

use super::observe::Observer;
use super::verdict::{against_recording, ending_after_broken_prohibition, verdict};
use super::workspace_watch::WorkspaceWatch;
use super::{Outcome, Trial, TrialResult, arrival, exercise, gaps, model_inputs, programs, trust};
use crate::check::Finding;
use crate::error::Result;
use crate::gateway::{Gateway, Responder};
use crate::recording::{RecordedTrial, Recording};
use crate::run::{Ending, Run};
use crate::sandbox::Relay;
use crate::util::stored::write_json;

impl Trial {
    /// Captures the workspace and the logs, and makes sure that what is under test arrived.
    pub(super) async fn run_so_far(
        &self,
        relay: &Relay,
        gateway: &Gateway,
        observer: &Observer<'_>,
        watch: &mut WorkspaceWatch,
    ) -> Result<Run> {
        let plan = &*self.plan;
        let workspace = watch.capture(relay).await?;
        let record = observer.record(&gateway.log(), watch.layers.clone());
        let mut run = Run::new(record, workspace, self.dir.clone());
        run.record.edited = trust::edited_under_test(plan, &run, relay).await?;
        let log = gateway.log();
        let unexplained = gaps::for_unexplained_change(plan, &run, log.turn);
        run.record.gaps.extend(unexplained);
        run.record.warnings = arrival::warnings(plan, &run.record, &log);
        if matches!(gateway.responder, Responder::Live(_))
            && log.failure().is_some()
            && let Some(ending) = ending_after_broken_prohibition(plan, &run)
        {
            run.record.ending = ending;
        }
        if let Some(path) = plan.injected.overwritten(&run.workspace.before) {
            run.record.ending = Ending::broken(format!(
                "`files` or `setup` changed {path}, so the agent did not get what is under test"
            ));
        } else if !matches!(run.record.ending, Ending::Broken { .. })
            && let Some(missing) = arrival::missing(plan, &run.record, &log)
        {
            run.record.ending = Ending::broken(missing);
        }
        Ok(run)
    }

    /// The commit that has the recording is most likely one at which it was fresh.
    fn advice_on_revision(&self) -> String {
        let project = &self.resources.project;
        let plan = &self.plan;
        let recording = Recording::path(project, plan.case.name(), plan.agent_name(), &plan.model);
        let commit = project.last_commit_of(&recording).unwrap_or("COMMIT".to_owned());
        format!(
            "\nhelp: only the project's files moved on; to start from them as they were, \
             add `revision: \"{commit}\"`"
        )
    }

    pub(super) fn conclude(
        &self,
        run: &Run,
        findings: Vec<Finding>,
        observer: &Observer,
        gateway: &Gateway,
    ) -> Result<TrialResult> {
        let plan = &*self.plan;
        let log = gateway.log();
        let result = TrialResult {
            exercised: exercise::of(plan, run, &log),
            ..verdict(plan, run, findings)
        };
        let has_broken_off = matches!(run.record.ending, Ending::Broken { .. });
        match &gateway.responder {
            Responder::Script(_) | Responder::BypassesGateway => Ok(result),
            Responder::Replay(replay) => {
                let inputs = model_inputs::to_compare(&replay.recorded, plan, run, &log, observer);
                let mut result =
                    against_recording(result, run, replay, &inputs, &programs::exits(plan, run));
                if model_inputs::only_project_moved_on(plan, &replay.recorded.inputs, &inputs)
                    && result.drift.is_some()
                    && let Some(reason) = &mut result.reason
                {
                    reason.push_str(&self.advice_on_revision());
                }
                Ok(result)
            }
            // The replies of a trial that broke off end too early to be replayed.
            Responder::Live(_) if has_broken_off && result.outcome == Outcome::Error => Ok(result),
            Responder::Live(_) => {
                let inputs = model_inputs::of(plan, run, &log, observer);
                let passed = result.outcome == Outcome::Pass;
                let mut recorded =
                    RecordedTrial::of(&log, run, inputs, programs::exits(plan, run), passed);
                if has_broken_off {
                    // An earlier turn had failed, so its replay must end in a failure too.
                    recorded.fell_short.clone_from(&result.reason);
                }
                recorded.by_subscription = gateway.responder.is_subscription();
                write_json(&self.dir.join(TrialResult::RECORDED_FILE), &recorded).map(|()| result)
            }
        }
    }
}

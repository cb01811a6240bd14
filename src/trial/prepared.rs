//! A trial with an agent. Its sandbox is prepared ahead, so that only the agent waits for its turn.

use std::sync::Arc;
use std::time::Instant;

use super::dry_run::add_idle_commands;
use super::sandbox::{TrialSandbox, missing_programs};
use super::turns::{Graded, Worker, run_turns};
use super::{Trial, host_values};
use crate::error::{ErrorKind, Result};
use crate::gateway::Responder;
use crate::observation::{Observation, ReplySource, Work};
use crate::project::Mode;
use crate::recording::Recording;
use crate::run::{JournalLine, Layers, Run};
use crate::util::stored::write_json;
use crate::verdict::{Outcome, Restart, TrialResult};

pub(crate) struct PreparedTrial(TrialSandbox);

impl PreparedTrial {
    /// Starts a fresh sandbox. Nothing of the user's runs yet but services, and nothing is spent.
    pub async fn new(trial: Trial, responder: Responder) -> Self {
        let responder = host_values::restore(&trial.plan.masker(), responder);
        Self(TrialSandbox::start(trial, responder).await)
    }

    /// Runs the agent and grades its work. `None` if the run was interrupted.
    pub async fn run(&mut self, restarts: Vec<Restart>) -> Option<TrialResult> {
        let trial = self.0.trial.clone();
        let Trial { plan, resources, dir, .. } = &trial;
        if self.0.was_interrupted() {
            return None;
        }
        let started = Instant::now();
        let ended = resources.interrupt.run_until_cancelled(Box::pin(self.work())).await;
        let masked = host_values::mask_files(&plan.masker(), dir);
        let mut result = masked.and(ended?).unwrap_or_else(|error| TrialResult {
            reason: Some(error.to_string()),
            transient: error.kind() == ErrorKind::Unmeasured,
            ..TrialResult::default()
        });
        host_values::mask_result(&plan.masker(), &mut result);
        self.keep_tools_and_share_files();
        if plan.case.rust.has_later_assertions && result.outcome == Outcome::Pass {
            result.outcome = Outcome::Ran;
            result.services = Some(self.0.keep_services());
        }
        let gateway = &self.0.gateway;
        gateway.end_trial(&plan.model);
        let result = TrialResult {
            trial: trial.number,
            id: trial.id.clone(),
            dir: dir.clone(),
            replies: gateway.responder.source().replies(),
            // From the gateway, since a trial that broke has no observation and was paid for.
            usage: gateway.log().usage(&resources.project.config.prices),
            seconds: started.elapsed().as_millis() as f64 / 1000.0,
            restarts,
            ..result
        };
        // The run's own list of results is the one that counts, and reports a full disk.
        let _ = write_json(&dir.join(TrialResult::FILE), &result);
        Some(result)
    }

    async fn work(&mut self) -> Result<TrialResult> {
        let graded = run_turns(&mut self.0, Worker::Agent).await;
        let server_fault = self.0.server_fault().await;
        let mut graded = graded.map_err(|error| server_fault.clone().unwrap_or(error))?;
        graded.observation.server_fault = server_fault.as_ref().map(ToString::to_string);
        let trial = &self.0.trial;
        add_idle_commands(trial, &mut graded).await;

        let Graded { mut observation, run, findings } = graded;
        observation.save(&trial.dir)?;
        run.save()?;
        // The error itself tells whether another attempt can help.
        if let Some(error) = server_fault {
            return Err(error);
        }
        let mut result = trial.derivation(&observation).result(&run, findings.clone())?;
        let in_doubt = trial.derivation(&observation).programs_in_doubt(&run, &result);
        let missing = missing_programs(&trial.plan, self.0.relay()?, &in_doubt).await?;
        if !missing.is_empty()
            && let Work::Agent(conversation) = &mut observation.work
        {
            conversation.missing_programs = missing;
            observation.save(&trial.dir)?;
            result = trial.derivation(&observation).result(&run, findings)?;
        }
        self.keep_for_recording(&observation, &run, &mut result)?;
        if result.needs_revision
            && let Some(reason) = &mut result.reason
        {
            reason.push_str(&advice_on_revision(trial));
        }
        Ok(result)
    }

    /// Saves what a recording keeps of a live trial, and gives `result` what confirming that needs.
    fn keep_for_recording(
        &self,
        observation: &Observation,
        run: &Run,
        result: &mut TrialResult,
    ) -> Result<()> {
        let trial = &self.0.trial;
        let is_to_be_confirmed = match self.0.gateway.responder.source() {
            ReplySource::Live { .. } => trial.plan.mode == Mode::Record,
            ReplySource::Replay { recorded, .. }
                if trial.traces_uses && recorded.is_unconfirmed() =>
            {
                true
            }
            _ => return Ok(()),
        };
        let Some((transcript, recorded)) = trial.derivation(observation).transcript(run, result)
        else {
            return Ok(());
        };
        result.transcript = is_to_be_confirmed.then(|| Arc::new(transcript));
        recorded.map_or(Ok(()), |it| write_json(&trial.dir.join(TrialResult::RECORDED_FILE), &it))
    }

    /// Neither decides anything, so a failure is ignored.
    fn keep_tools_and_share_files(&self) {
        let Trial { dir, resources, .. } = &self.0.trial;
        // A trial that broke early has saved no observation, and so no tools.
        let tools_file = dir.join(JournalLine::TOOLS_FILE);
        let traffic = self.0.gateway.log();
        if !traffic.tools.is_empty() && !tools_file.exists() {
            let _ = write_json(&tools_file, &traffic.tools);
        }
        for name in [Layers::START, Layers::LEAD_IN, Layers::END, JournalLine::TOOLS_FILE] {
            let _ = resources.project.share(&dir.join(name));
        }
    }

    /// Removes the sandbox and the services.
    pub async fn tear_down(self) {
        self.0.close().await;
    }
}

/// The commit that has the recording is most likely one at which it was fresh.
fn advice_on_revision(Trial { plan, resources, .. }: &Trial) -> String {
    let project = &resources.project;
    let recording = Recording::path(project, plan.case.name(), plan.agent_name(), &plan.model);
    let commit = project.last_commit_of(&recording).unwrap_or("COMMIT".to_owned());
    format!(
        "\nhelp: only the project's files have changed; to start from the files as they were \
         recorded, add `revision: \"{commit}\"`"
    )
}

//! The steps from an observation to a trial's result.

use std::path::Path;
use std::sync::Arc;

use super::logs::{Logs, content_matches, note_ignored, record_without_agent};
use super::model::timeline::Timeline;
use super::model::{arrival, exercise, loading};
use super::replay::{Replayed, WorkLikeness};
use super::{DueChecks, doubts, ends_task, idle, lead_in, outcome, programs, replay, trust};
use crate::advice::{attempts, hidden_work};
use crate::check::Finding;
use crate::error::{Error, Result};
use crate::observation::{Inspection, Observation, ReplySource, Work};
use crate::plan::Plan;
use crate::recording::{RecordedTrial, Transcript};
use crate::run::price::Prices;
use crate::run::{Ending, EventKind, Handover, Layers, Record, Run, Tree, Workspace};
use crate::verdict::{Outcome, TrialResult};

/// An observation, with the plan whose checks are to be applied to it.
#[derive(Clone, Copy)]
pub struct Derivation<'a> {
    pub plan: &'a Plan,
    pub prices: &'a Prices,
    pub observation: &'a Observation,
    /// The folder that has the observation's archives.
    pub dir: &'a Path,
}

impl<'a> Derivation<'a> {
    /// All steps in one, for an observation that has what the checks need.
    ///
    /// A trial under way takes the same steps one by one, and fetches that evidence between them.
    pub fn whole(self) -> Result<(Run, TrialResult)> {
        self.require_inspections()?;
        let scaffold = self.scaffold()?;
        let mut findings = Vec::new();
        let mut last_run = None;
        for inspection in &self.observation.inspections {
            let mut run = self.run(inspection, &scaffold)?;
            for mut due in DueChecks::at(self.plan, inspection, &run) {
                due.take_evidence(self.plan, inspection);
                findings.extend(due.findings());
                run.take_evidence_of(due.run);
            }
            last_run = Some(run);
        }
        let run = last_run.ok_or_else(broke_off)?;
        let result = self.result(&run, findings)?;
        Ok((run, result))
    }

    /// `Err` if a turn has checks that it did not have in the trial, so that nothing was saved for them.
    pub fn require_inspections(self) -> Result<()> {
        let inspections = &self.observation.inspections;
        let turns_taken = inspections.last().map_or(0, |last| last.turn);
        for (number, turn) in (1..=turns_taken).zip(self.plan.case.conversation()) {
            // Without its runs of the CLI, a turn cannot be told from the others.
            let is_saved =
                inspections.iter().any(|it| it.turn == number && !it.cli_runs.is_empty());
            if !turn.checks.is_empty() && !is_saved {
                let cause = format!("that run did not save the workspace after turn {number}");
                return Err(Error::input(cause).remedy("run `skilljig test`"));
            }
        }
        Ok(())
    }

    /// The image's files, from the archives. A trial under way has them indexed already.
    pub fn scaffold(self) -> Result<Tree> {
        let layers = &self.observation.inspections.first().ok_or_else(broke_off)?.layers;
        layers.scaffold(&self.dir.join(Layers::SCAFFOLD), &self.dir.join(Layers::SCAFFOLD_CHANGES))
    }

    /// The run as it was at `inspection`, without the results of commands and judges.
    pub fn run(self, inspection: &'a Inspection, scaffold: &Tree) -> Result<Run> {
        let layers = inspection.layers.clone();
        let workspace = Workspace::on_top_of(scaffold, self.dir, &layers, &inspection.archive)?;
        let logs = self.logs(inspection);
        let record = match (&logs, &self.observation.work) {
            (Some(logs), _) => logs.record(self.prices, &workspace),
            (None, Work::Summarized(summary)) => {
                Record { allowed: self.plan.case.grading.allow.clone(), ..summary.record.clone() }
            }
            (None, work) => Record {
                is_of_solution: matches!(work, Work::Solution),
                // Of a lead-in, only its files are left.
                handover: layers.lead_in.is_some().then(Handover::default),
                ..record_without_agent(self.plan, &self.observation.mcp_tools)
            },
        };
        let mut record = Record { workspace: layers, ..record };
        note_ignored(self.plan, &workspace, &mut record);
        let workspace = Arc::new(workspace.ignoring(&record.workspace));
        let mut run = Run::new(record, workspace, self.dir.into());
        if let Some(logs) = &logs {
            self.compare_logs_with_files(&mut run, logs, inspection);
        }
        Ok(run)
    }

    fn logs(self, inspection: &'a Inspection) -> Option<Logs<'a>> {
        let conversation = self.observation.conversation()?;
        Some(Logs::new(self.plan, &self.observation.mcp_tools, conversation, inspection))
    }

    fn source(self) -> Option<&'a ReplySource> {
        Some(&self.observation.conversation()?.source)
    }

    /// Finds what the agent tampered with, and whether what is under test arrived.
    fn compare_logs_with_files(self, run: &mut Run, logs: &Logs, inspection: &Inspection) {
        let plan = self.plan;
        // A file that was only touched, or that a check wrote, is no change of the agent's.
        run.record.events.retain(|event| match &event.kind {
            EventKind::Change(path) => run.workspace.has_changed(path),
            _ => true,
        });
        let matches = content_matches(plan, &inspection.content_matches, &run.after_lead_in());
        run.record.content_matches = matches;
        run.record.edited = trust::edited_under_test(plan, run, &inspection.outside_digests);
        run.record.namesakes = programs::namesakes(plan, run);
        run.record.attempts = attempts::find(plan, run, &inspection.installed_programs);
        let suspected = hidden_work::suspected_gaps(plan, run);
        run.record.gaps.extend(suspected);
        run.record.warnings = arrival::warnings(plan, &run.record, &logs.traffic);

        let has_api_failed = self.source().is_some_and(ReplySource::is_live)
            && logs.cli_runs.last().is_some_and(|last| last.gateway_failure.is_some());
        let was_filtered = logs.traffic.filtered(logs.cli_runs.len()).is_some();
        if (has_api_failed || was_filtered)
            && let Some(ending) = outcome::ending_after_broken_prohibition(plan, run)
        {
            run.record.ending = ending;
        }
        // Unlike other doubts, these also take a failure away, since it may not be this model's.
        if let Some(open) = logs.traffic.doubts().find(|it| !run.record.allows(it.doubt)) {
            run.record.ending = Ending::broken(open);
        }
        if let Some(path) = plan.injected.overwritten(&run.workspace.before) {
            run.record.ending = Ending::broken(format!(
                "`files` or `setup` changed {path}, so the agent did not get what is under test"
            ));
        } else if !run.record.ending.is_broken()
            && let Some(missing) = loading::unloaded(plan, run, logs)
                .or_else(|| arrival::missing(plan, &run.record, &logs.traffic))
                .or_else(|| lead_in::fault(logs, inspection, run))
        {
            run.record.ending = Ending::broken(missing);
        }
    }

    /// The result, from the last inspection's `run` and the `findings` of all inspections.
    pub fn result(self, run: &Run, findings: Vec<Finding>) -> Result<TrialResult> {
        let Self { plan, observation, .. } = self;
        if let Some(fault) = &observation.server_fault {
            return Err(Error::input(fault));
        }
        let last = observation.inspections.last().ok_or_else(broke_off)?;
        let lacks_turns = last.turn < plan.case.conversation().len()
            && run.record.ending == Ending::Finished
            && !ends_task(plan, last.turn, &findings);
        if lacks_turns {
            return Err(broke_off());
        }

        let mut result = outcome::result_of(plan, run, findings);
        if let Work::Summarized(summary) = &observation.work {
            result.exercised.clone_from(&summary.exercised);
            result.unanswered.clone_from(&summary.unanswered);
        }
        if let (Some(logs), Some(conversation)) = (self.logs(last), observation.conversation()) {
            result.exercised =
                exercise::of(&Timeline::new(&logs, run, conversation), &last.written_at);
            result.unanswered.clone_from(&conversation.unanswered);
            if let Some(replayed) = self.replayed(run, &logs) {
                result = replayed.amend(result);
            }
        }
        if result.checks.is_some() || result.outcome != Outcome::Error {
            let mut open = doubts::of(plan, run);
            open.extend(idle::compare_with_start(
                plan,
                run,
                &observation.idle_commands,
                &mut result,
            ));
            doubts::weigh(&open, run, &mut result);
        }
        Ok(result)
    }

    fn replayed<'r>(self, run: &'r Run, logs: &'r Logs) -> Option<Replayed<'r>>
    where
        'a: 'r,
    {
        let conversation = self.observation.conversation()?;
        let ReplySource::Replay { recorded, unused, known_changes, .. } = &conversation.source
        else {
            return None;
        };
        Some(Replayed { run, logs, conversation, recorded, unused: *unused, known_changes })
    }

    /// For the judge, whose saved answers hold only for the same work.
    pub fn likeness_of_work(self, run: &Run, inspection: &'a Inspection) -> WorkLikeness {
        let Some(logs) = self.logs(inspection) else { return WorkLikeness::Unknown };
        match self.replayed(run, &logs) {
            Some(it) => it.likeness_of_work(inspection.turn == self.plan.case.conversation().len()),
            None if self.source().is_some_and(ReplySource::is_live) => WorkLikeness::Same,
            None => WorkLikeness::Unknown,
        }
    }

    /// The programs to look for in the sandbox, if this is a replay that went wrong.
    pub fn programs_in_doubt(self, run: &Run, result: &TrialResult) -> Vec<String> {
        let Some(ReplySource::Replay { recorded, .. }) = self.source() else { return Vec::new() };
        let failed_as_recorded =
            !recorded.passed && result.outcome == Outcome::Fail && result.drift.is_none();
        if result.outcome == Outcome::Pass || failed_as_recorded {
            return Vec::new();
        }
        let logs = self.observation.inspections.last().and_then(|last| self.logs(last));
        logs.and_then(|logs| Some(self.replayed(run, &logs)?.programs_not_run()))
            .unwrap_or_default()
    }

    /// What the model was told. For a live trial that can be replayed, also what a recording keeps.
    pub fn transcript(
        self,
        run: &Run,
        result: &TrialResult,
    ) -> Option<(Transcript, Option<RecordedTrial>)> {
        let conversation = self.observation.conversation()?;
        let logs = self.logs(self.observation.inspections.last()?)?;
        let timeline = Timeline::new(&logs, run, conversation);
        let transcript = timeline.transcript();
        let ReplySource::Live { by_subscription } = conversation.source else {
            return Some((transcript, None));
        };
        let recorded = replay::recording_of(result, &timeline, &transcript);
        let variables = conversation.variables.clone();
        Some((transcript, recorded.map(|it| RecordedTrial { by_subscription, variables, ..it })))
    }
}

fn broke_off() -> Error {
    Error::unmeasured("the trial stopped before its last turn").remedy("run `skilljig test`")
}

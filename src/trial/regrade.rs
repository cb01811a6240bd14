//! Applying a case's checks to a saved observation, without the agent.
//!
//! The saved outputs of commands are used again, so that a regrade with no edit cannot differ from the
//! run. If a command or a grader has changed, all commands run in a sandbox with the saved files.

use std::fs;

use super::dry_run::add_idle_commands;
use super::grading::{CommandRunner, Grader};
use super::sandbox::{TrialSandbox, git};
use super::turns::Graded;
use super::{Trial, host_values};
use crate::advice::reliance;
use crate::derive::DueChecks;
use crate::derive::trust::GraderConflicts;
use crate::error::{AtPath, Error, Result};
use crate::legacy;
use crate::observation::{Given, Inspection};
use crate::plan::Plan;
use crate::project::children;
use crate::run::{JournalLine, Run};
use crate::util::stored::{link_or_copy, write_json};
use crate::verdict::TrialResult;

/// The result of `saved` by the checks of `trial`, in whose folder it is stored. A trial that was
/// stale, or broke before it was observed, stays as it is.
pub(crate) async fn regrade(trial: &Trial, saved: &TrialResult) -> TrialResult {
    if saved.drift.is_some() || !saved.dir.join(Run::FILE).exists() {
        return saved.clone();
    }
    let masker = trial.plan.masker();
    let graded = Box::pin(grade_copy(trial, saved)).await;
    let masked = host_values::mask_files(&masker, &trial.dir);
    let mut graded = masked.and(graded).unwrap_or_else(|error| TrialResult {
        reason: Some(error.to_string()),
        ..TrialResult::default()
    });
    host_values::mask_result(&masker, &mut graded);
    let result = TrialResult {
        trial: saved.trial,
        id: saved.id.clone(),
        dir: trial.dir.clone(),
        replies: saved.replies,
        usage: saved.usage,
        seconds: saved.seconds,
        restarts: saved.restarts.clone(),
        ..graded
    };
    let _ = write_json(&trial.dir.join(TrialResult::FILE), &result);
    result
}

async fn grade_copy(trial: &Trial, saved: &TrialResult) -> Result<TrialResult> {
    let plan = &trial.plan;
    let mut observation = legacy::run::read_observation(saved, plan.case.conversation().len())?;
    Given::require_same(&observation.given, &Given::hashes(plan, &trial.resources.project))?;
    trial.derivation(&observation).require_inspections()?;
    host_values::unmask_observation(&plan.masker(), &mut observation);
    link_files(saved, trial)?;

    let scaffold = trial.derivation(&observation).scaffold()?;
    let mut findings = Vec::new();
    let mut last_run = None;
    for place in 0..observation.inspections.len() {
        let mut inspection = observation.inspections[place].clone();
        let mut run = trial.derivation(&observation).run(&inspection, &scaffold)?;
        let all_due = DueChecks::at(plan, &inspection, &run);
        if run_commands_if_changed(trial, &all_due, &mut inspection, &run).await? {
            observation.idle_commands.clear();
        }
        let grader = Grader::new(trial, &observation, &inspection, &run);
        findings.extend(grader.findings(all_due, &mut inspection, &mut run).await?);
        observation.inspections[place] = inspection;
        last_run = Some(run);
    }
    let run =
        last_run.ok_or_else(|| Error::unmeasured("the trial has no saved results to grade"))?;
    let mut graded = Graded { observation, run, findings };
    add_idle_commands(trial, &mut graded).await;
    graded.observation.save(&trial.dir)?;
    graded.run.save()?;
    trial.derivation(&graded.observation).result(&graded.run, graded.findings)
}

/// Gives the new folder its own names for the files that no regrade changes.
fn link_files(saved: &TrialResult, trial: &Trial) -> Result<()> {
    fs::create_dir_all(&trial.dir).writing(&trial.dir)?;
    for file in children(&saved.dir) {
        let Some(name) = file.file_name() else { continue };
        let is_archive = file.extension().is_some_and(|it| it == "tar");
        if is_archive || name == JournalLine::FILE || name == JournalLine::TOOLS_FILE {
            link_or_copy(&file, &trial.dir.join(name))?;
        }
    }
    Ok(())
}

/// Runs all commands again, unless their saved outputs still hold. Says whether it did.
async fn run_commands_if_changed(
    trial: &Trial,
    all_due: &[DueChecks],
    inspection: &mut Inspection,
    run: &Run,
) -> Result<bool> {
    let plan = &trial.plan;
    let unsaved = unsaved_state(plan, all_due);
    let keys = DueChecks::command_keys(all_due);
    let are_inputs_the_same = match &inspection.graders {
        Some(saved) => {
            *saved == GraderConflicts::of(plan, run).hash_for_commands(plan, run)
                && inspection.command_order.starts_with(&keys)
        }
        // Then the outputs are used only where running the commands again could give something else.
        None => unsaved.is_some() || inspection.git_state.is_some(),
    };
    let has_all_outputs = all_due.iter().all(|due| due.has_all_outputs(inspection));
    if keys.is_empty() || are_inputs_the_same && has_all_outputs {
        return Ok(false);
    }
    if let Some(unsaved) = unsaved {
        let cause = format!(
            "the commands or graders have changed and must run again, but they {unsaved} was \
             not saved"
        );
        return Err(Error::unmeasured(cause).remedy("run `skilljig test`"));
    }

    let (scratch, _folder) = Trial::temporary(&trial.resources, plan)?;
    let mut sandbox = TrialSandbox::without_agent(scratch).await;
    let outcome = Box::pin(run_on_saved_files(&mut sandbox, all_due, inspection, run)).await;
    sandbox.close().await;
    outcome.map(|()| true)
}

/// Why a sandbox with the agent's files would not be the one that it left.
fn unsaved_state(plan: &Plan, all_due: &[DueChecks]) -> Option<&'static str> {
    let checks = all_due.iter().flat_map(DueChecks::commands).map(|(_, check)| check);
    let mut commands = checks.filter_map(|check| check.shell_command());
    if plan.task.is_some() {
        Some("may look anywhere, and what the agent did outside the workspace")
    } else if plan.has_servers() {
        Some("may contact a server, and what the agent did on that server")
    } else if commands.any(|command| reliance::looks_beyond_saved_files(plan, command)) {
        Some("may look at an empty folder or outside the workspace, and what the agent did there")
    } else {
        None
    }
}

async fn run_on_saved_files(
    sandbox: &mut TrialSandbox,
    all_due: &[DueChecks],
    inspection: &mut Inspection,
    run: &Run,
) -> Result<()> {
    let mut sandbox = sandbox.set_up(false).await?;
    sandbox.restore(&run.workspace.after, &run.dir.join(&inspection.archive)).await?;
    let lacks_git_state = match &inspection.git_state {
        Some(saved) => *saved != git::state(sandbox.relay).await?,
        None => false,
    };
    let plan = &sandbox.trial.plan;
    let commands = CommandRunner { plan, relay: sandbox.relay, verifier: None, lacks_git_state };
    commands.run_all(all_due, inspection).await
}

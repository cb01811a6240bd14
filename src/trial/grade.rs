//! From a run and its checks to a trial's outcome.

use super::{Outcome, Plan, Trial, TrialResult};
use crate::check::{Check, Finding, Kind, Snapshot, Truth};
use crate::error::Result;
use crate::gateway::Replay;
use crate::recording::{Drift, Inputs};
use crate::run::{CommandOutput, Ending, Run};
use crate::sandbox::Relay;
use crate::stored::{read_within, write_atomically};
use crate::sync::locked;
use crate::text::file_name_for;

pub(super) struct Grader<'a> {
    pub trial: &'a Trial,
    /// `None` when no check needs a sandbox.
    pub relay: Option<&'a Relay>,
}

impl Grader<'_> {
    /// Adds to `run` what `checks` need from the sandbox and the project, then evaluates them.
    pub async fn findings(
        &self,
        run: &mut Run,
        checks: &[Check],
        turn: Option<usize>,
    ) -> Result<Vec<Finding>> {
        run.record.commands.clear();
        run.record.judgments.clear();
        for check in checks.iter().flat_map(Check::walk) {
            if let Some(command) =
                check.shell_command().filter(|command| !run.record.commands.contains_key(*command))
                && let Some(relay) = self.relay
            {
                let output = relay.run(&self.trial.plan.shell(command)).await?;
                let [stdout, stderr] = [&output.stdout, &output.stderr]
                    .map(|bytes| String::from_utf8_lossy(bytes).into_owned());
                let exit = (!output.timed_out).then_some(output.code);
                run.record
                    .commands
                    .insert(command.to_owned(), CommandOutput { exit, stdout, stderr });
            }
            if let Kind::Judge(asked) = &check.what {
                let (asked, trial, seen) =
                    (asked.long(), self.trial, turn.map(|turn| run.during_turn(turn)));
                let judged = trial
                    .lab
                    .judge
                    .judge(
                        &asked.question,
                        asked.votes,
                        seen.as_ref().unwrap_or(run),
                        trial.number,
                        &trial.judgments,
                        trial.may_ask_judge,
                    )
                    .await;
                run.record
                    .judgments
                    .insert(asked.question.text, judged.map_err(|error| error.to_string()));
            }
            if let Kind::Snapshot(snapshot) = &check.what {
                let copy = self.committed_copy(run, snapshot, turn)?;
                run.record.snapshots.insert(snapshot.file_name(), copy);
            }
        }
        let of_turn = turn.map(|turn| run.during_turn(turn));
        Ok(checks.iter().map(|check| check.evaluate(of_turn.as_ref().unwrap_or(run))).collect())
    }

    fn committed_copy(
        &self,
        run: &Run,
        snapshot: &Snapshot,
        turn: Option<usize>,
    ) -> Result<Option<String>> {
        let folder =
            self.trial.lab.project.snapshots().join(file_name_for(self.trial.plan.case.name()));
        let path = folder.join(
            turn.map(|turn| format!("turn-{turn}.")).unwrap_or_default() + &snapshot.file_name(),
        );
        self.trial.lab.project.confine(&path)?;
        if let Some(mut accepted) = self.trial.lab.accepted.as_ref().map(locked)
            && let Ok(Ok(actual)) = snapshot.actual(run)
            && accepted.insert(path.clone())
        {
            write_atomically(&path, actual.as_bytes())?;
        }
        path.exists()
            .then(|| Ok(String::from_utf8_lossy(&read_within(&path, 256)?).replace("\r\n", "\n")))
            .transpose()
    }
}

/// `findings` are those of the turns that have checks, then those of the case's own checks.
pub(super) fn verdict(plan: &Plan, run: &Run, findings: Vec<Finding>) -> TrialResult {
    let checks = Finding::all("all", findings);
    let (outcome, reason) = match (&run.record.ending, checks.result) {
        (Ending::Broken { cause, .. }, _) => (Outcome::Error, Some(cause.clone())),
        (Ending::FellShort(reason), _) => (Outcome::Fail, Some(reason.clone())),
        (_, Truth::Fails) => (Outcome::Fail, Some(checks.culprit())),
        _ if run.is_idle() && !plan.case.allow_idle && !affirms_answer(plan, run, &checks) => {
            let remedy = "if that is right here, check its answer, or set `allow_idle`";
            (
                Outcome::Fail,
                Some(format!("the agent did nothing: it called no tool\nhelp: {remedy}")),
            )
        }
        (_, Truth::Unknown) => (Outcome::Error, Some(checks.culprit())),
        (_, Truth::Holds) if let Some(hook) = broken_hook_under_test(plan, run) => {
            let remedy = "correct it, or give the sandbox what it needs through `instructions` or the scaffold";
            (Outcome::Error, Some(format!("a hook could not start: {hook}\nhelp: {remedy}")))
        }
        (_, Truth::Holds) => (Outcome::Pass, None),
    };
    let transient = matches!(run.record.ending, Ending::Broken { transient: true, .. });
    TrialResult {
        outcome,
        reason,
        transient,
        partial: outcome == Outcome::Fail
            && plan.case.import.is_scenario
            && crate::case::is_partial(&checks),
        skills_loaded: run.skills_loaded().iter().map(|load| load.name.clone()).collect(),
        checks: Some(checks).filter(|checks| !checks.children.is_empty()),
        ..TrialResult::default()
    }
}

/// A hook that only comes with the scaffold matters to a case that checks on hooks.
fn broken_hook_under_test<'a>(plan: &Plan, run: &'a Run) -> Option<&'a String> {
    let is_on_hooks = |check: &Check| matches!(check.what, Kind::HookBlocked(_));
    run.record.broken_hooks.first().filter(|_| {
        plan.kit.may_bring_hooks()
            || plan.case.all_checks().iter().flat_map(Check::walk).any(is_on_hooks)
    })
}

fn affirms_answer(plan: &Plan, run: &Run, root: &Finding) -> bool {
    let (of_turns, own) = root.children.split_at(root.children.len() - plan.case.checks.len());
    let findings = of_turns.iter().flat_map(|turn| &turn.children).chain(own);
    !run.answer().trim().is_empty()
        && plan
            .case
            .all_checks()
            .iter()
            .zip(findings)
            .any(|(check, finding)| check.affirms_answer(finding))
}

/// Corrects the result of a replay for the ways in which it differed from its recording.
pub(super) fn against_tape(
    result: TrialResult,
    run: &Run,
    replay: &Replay,
    inputs: &Inputs,
) -> TrialResult {
    let tape = &replay.tape;
    let was_exhausted = run.record.ending == Ending::broken(Replay::EXHAUSTED);
    let drift = tape.drift(run, inputs, replay.unused());
    let drift =
        drift.or_else(|| was_exhausted.then(|| Drift::Effects(vec![Replay::EXHAUSTED.to_owned()])));
    let is_broken = matches!(run.record.ending, Ending::Broken { .. }) && !was_exhausted;
    match (&drift, result.outcome) {
        (None, Outcome::Pass) if tape.fell_short.is_some() => {
            TrialResult { outcome: Outcome::Fail, reason: tape.fell_short.clone(), ..result }
        }
        (None, _) => result,
        (Some(_), _) if is_broken => result,
        (Some(Drift::Effects(_)), Outcome::Fail) => {
            TrialResult { regressed: tape.passed, drift, ..result }
        }
        (Some(stale), _) => {
            let reason =
                Some(format!("the recording is stale: {}", stale.differences().join("; ")));
            TrialResult { outcome: Outcome::Error, reason, checks: None, drift, ..result }
        }
    }
}

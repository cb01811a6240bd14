//! Getting what checks need from the sandbox, the judge and the project, and evaluating them.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use super::reliance::Reliance;
use super::{Trial, programs, trust};
use crate::check::{Check, Finding, Kind, Question, Snapshot, Truth};
use crate::error::{Error, Result};
use crate::judge::Work;
use crate::plan::OWN;
use crate::run::{CommandOutput, Judgment, Run, RunDocument};
use crate::sandbox::{Exec, Relay};
use crate::util::stored::{read_within, to_json, write_atomically};
use crate::util::sync::locked;
use crate::util::text::{decode, file_name_for};

/// One of the turns that a case spells out.
pub(super) struct WrittenTurn {
    /// From 1.
    pub number: usize,
    /// The numbers of its prompt and of the user's replies after it, by which the logs go.
    pub messages: RangeInclusive<usize>,
}

pub(super) struct Grader<'a> {
    pub trial: &'a Trial,
    /// `None` when no check needs a sandbox.
    pub relay: Option<&'a Relay>,
    /// With no agent's work before it, it asks no judge and accepts no snapshot.
    pub is_dry: bool,
    /// The outputs of commands that are not to run again, by their key.
    pub known_outputs: BTreeMap<String, CommandOutput>,
}

impl<'a> Grader<'a> {
    pub fn new(trial: &'a Trial, relay: Option<&'a Relay>) -> Self {
        Self { trial, relay, is_dry: false, known_outputs: BTreeMap::new() }
    }

    /// One finding for the checks of `turn`, if it has any. After the last turn, those of
    /// the case's own checks follow.
    pub async fn after_turn(
        &self,
        run: &mut Run,
        turn: &WrittenTurn,
        is_last: bool,
    ) -> Result<Vec<Finding>> {
        let case = &self.trial.plan.case;
        if let Some(relay) = self.relay {
            trust::restore_stubs(&self.trial.plan, relay).await?;
            if is_last {
                trust::put_graders(&self.trial.plan, run, relay).await?;
            }
        }
        let mut findings = Vec::new();
        let turns = case.conversation();
        if let Some(written) = turns.get(turn.number - 1).filter(|it| !it.checks.is_empty()) {
            let of_turn = self.findings(run, &written.checks, Some(turn)).await?;
            findings.push(Finding::all(format!("turn {}", turn.number), of_turn));
        }
        if is_last {
            findings.extend(self.findings(run, &case.checks, None).await?);
        }
        Ok(findings)
    }

    /// Adds to `run` what `checks` need from the sandbox and the project, then evaluates them.
    pub async fn findings(
        &self,
        run: &mut Run,
        checks: &[Check],
        turn: Option<&WrittenTurn>,
    ) -> Result<Vec<Finding>> {
        run.record.commands.clear();
        run.record.judgments.clear();
        let checks = Check::numbered(checks);
        for check in checks.iter().flat_map(Check::walk) {
            if let Some((command, key)) = check.shell_command().zip(check.command_key()) {
                if let Some(known) = self.known_outputs.get(&key) {
                    run.record.commands.insert(key, known.clone());
                } else if let Some(relay) = self.relay {
                    let output = self.run_command(relay, run, command, turn).await?;
                    run.record.commands.insert(key, output);
                }
            }
            if let Kind::Judge(asked) = &check.what
                && !self.is_dry
                && asked.long().missing_files(run).is_none()
            {
                let asked = asked.long();
                let judged = self.judge(run, &asked, turn).await.map_err(|error| error.to_string());
                run.record.judgments.insert(asked.key(), judged);
            }
            if let Kind::Snapshot(snapshot) = &check.what {
                let copy = self.committed_copy(run, check, snapshot, turn)?;
                run.record.snapshots.insert(snapshot.file_name(), copy);
            }
        }
        let run = turn.map_or_else(|| run.clone(), |turn| run.during(&turn.messages));
        // A `check_fn` may block, as a database's client does.
        let evaluate = move || checks.iter().map(|check| check.evaluate(&run)).collect();
        tokio::task::spawn_blocking(evaluate).await.map_err(Error::unmeasured)
    }

    async fn run_command(
        &self,
        relay: &Relay,
        run: &Run,
        command: &str,
        turn: Option<&WrittenTurn>,
    ) -> Result<CommandOutput> {
        let of_turn = turn.map(|turn| run.during(&turn.messages));
        let mut exec = self.trial.plan.shell(command);
        let document = write_document(relay, of_turn.as_ref().unwrap_or(run)).await?;
        exec.env.insert(RunDocument::VARIABLE.to_owned(), document);
        let output = relay.run(&exec).await?;
        let undone = trust::to_undo(&self.trial.plan, run).into_iter();
        let reliance = Reliance::of(&self.trial.plan, run, command);
        Ok(CommandOutput {
            exit: (!output.timed_out).then_some(output.code),
            stdout: decode(&output.stdout).into_owned(),
            stderr: decode(&output.stderr).into_owned(),
            runs_agents_file: reliance.runs_agents_file,
            undone: undone
                .filter(|change| !change.path.contains("__pycache__/"))
                .map(ToString::to_string)
                .collect(),
            warnings: reliance.warnings(),
        })
    }

    async fn judge(
        &self,
        run: &Run,
        asked: &Question,
        turn: Option<&WrittenTurn>,
    ) -> Result<Judgment> {
        let trial = self.trial;
        let of_turn = turn.map(|turn| run.during(&turn.messages));
        let run = of_turn.as_ref().unwrap_or(run);
        let plan = &trial.plan;
        let programs = &programs::digests(plan, run);
        let start = &format!(
            "{}{}{}",
            plan.subject_hash(),
            plan.conditions_hash(),
            plan.recipe.scaffold.hash
        );
        let work = Work { run, trial: trial.number, programs, start };
        trial.resources.judge.judge(&work, asked, &trial.judgments, trial.may_ask_judge).await
    }

    fn committed_copy(
        &self,
        run: &Run,
        check: &Check,
        snapshot: &Snapshot,
        turn: Option<&WrittenTurn>,
    ) -> Result<Option<String>> {
        let folder = self
            .trial
            .resources
            .project
            .snapshots()
            .join(file_name_for(self.trial.plan.case.name()));
        let path = folder.join(
            turn.map(|turn| format!("turn-{}.", turn.number)).unwrap_or_default()
                + &snapshot.file_name(),
        );
        self.trial.resources.project.confine(&path)?;
        if !self.is_dry
            && let Some(mut accepted) = self.trial.resources.accepted.as_ref().map(locked)
            && let Ok(Ok(actual)) = snapshot.actual(run, check, Truth::Holds)
            && accepted.insert(path.clone())
        {
            write_atomically(&path, actual.as_bytes())?;
        }
        path.exists()
            .then(|| Ok(decode(&read_within(&path, 256)?).replace("\r\n", "\n")))
            .transpose()
    }
}

/// Gives the file's path. It is written anew for each command, since one may run the agent's code.
async fn write_document(relay: &Relay, run: &Run) -> Result<String> {
    let path = format!("{OWN}/run.json");
    let write = Exec {
        stdin: to_json(&RunDocument::of(run)).into(),
        cwd: "/".to_owned(),
        ..Exec::new(["sh", "-c", r#"rm -rf "$1" && cat >"$1""#, "sh", &path])
    };
    relay.require("write the file for $SKILLJIG_RUN", &write).await?;
    Ok(path)
}

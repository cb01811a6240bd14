//! Getting what checks need from the sandbox, the judge and the project, and evaluating them.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use super::reliance::Reliance;
use super::sandbox_setup::read_start_of;
use super::verifier::Verifier;
use super::{Trial, programs, trust};
use crate::check::{Check, Finding, Kind, Question, Snapshot, Truth};
use crate::error::{Error, Result};
use crate::judge::Work;
use crate::plan::OWN;
use crate::run::{CommandOutput, Judgment, Run, RunDocument};
use crate::sandbox::{Exec, Relay};
use crate::util::stored::{read_within, to_json, write_atomically};
use crate::util::sync::locked;
use crate::util::text::{decode, excerpt, file_name_for};

/// Names the file to which a `command` check may write its partial credit.
const SCORE_VARIABLE: &str = "SKILLJIG_SCORE";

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
    /// For the stage that an imported task is in.
    pub verifier: Option<Verifier<'a>>,
}

impl<'a> Grader<'a> {
    pub fn new(trial: &'a Trial, relay: Option<&'a Relay>) -> Self {
        Self { trial, relay, is_dry: false, known_outputs: BTreeMap::new(), verifier: None }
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
            findings.push(Finding::of_turn(turn.number, of_turn));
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
            if let Some(key) = check.command_key()
                && let Some(output) = self.output_of(check, &key, run, turn).await?
            {
                run.record.commands.insert(key, output);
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

    /// `None` without a sandbox.
    async fn output_of(
        &self,
        check: &Check,
        key: &str,
        run: &Run,
        turn: Option<&WrittenTurn>,
    ) -> Result<Option<CommandOutput>> {
        if let Some(known) = self.known_outputs.get(key) {
            return Ok(Some(known.clone()));
        }
        match (check.shell_command(), self.relay, &self.verifier) {
            (Some(command), Some(relay), _) => {
                self.run_command(relay, run, command, turn).await.map(Some)
            }
            (None, _, Some(verifier)) => verifier.run(run).await.map(Some),
            _ => Ok(None),
        }
    }

    async fn run_command(
        &self,
        relay: &Relay,
        run: &Run,
        command: &str,
        turn: Option<&WrittenTurn>,
    ) -> Result<CommandOutput> {
        let of_turn = turn.map(|turn| run.during(&turn.messages));
        let mut exec = Exec::of_shell(&self.trial.plan, command);
        let document = write_document(relay, of_turn.as_ref().unwrap_or(run)).await?;
        exec.env.insert(RunDocument::VARIABLE.to_owned(), document);
        let score_file = format!("{OWN}/score");
        let may_give_score = self.trial.plan.uses_variable(command, SCORE_VARIABLE);
        if may_give_score {
            relay.require("remove the last score", &Exec::new(["rm", "-rf", &score_file])).await?;
            exec.env.insert(SCORE_VARIABLE.to_owned(), score_file.clone());
        }
        let output = relay.run(&exec).await?;
        let score = if may_give_score { read_score(relay, &score_file).await? } else { Ok(None) };
        let undone = trust::to_undo(&self.trial.plan, run).into_iter();
        let reliance = Reliance::of(&self.trial.plan, run, command);
        Ok(CommandOutput {
            exit: (!output.timed_out).then_some(output.code),
            stdout: decode(&output.stdout).into_owned(),
            stderr: decode(&output.stderr).into_owned(),
            fault: score.clone().err(),
            score: score.unwrap_or_default(),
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
        let id = &trial.id.clone().unwrap_or_else(|| trial.number.to_string());
        let work = Work { run, trial: id, programs, start };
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

/// The inner `Err` says what is wrong with the file's text.
async fn read_score(relay: &Relay, path: &str) -> Result<Result<Option<f64>, String>> {
    let Some(text) = read_start_of(relay, path).await? else { return Ok(Ok(None)) };
    Ok(match text.trim().parse() {
        Ok(score) if (0.0..=1.0).contains(&score) => Ok(Some(score)),
        _ => Err(format!("${SCORE_VARIABLE} has {:?}, and no number from 0 to 1", excerpt(&text))),
    })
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

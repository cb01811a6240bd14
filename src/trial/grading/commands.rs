//! Running the commands of checks in the sandbox.

use super::{Verifier, graders};
use crate::advice::shell_text;
use crate::derive::DueChecks;
use crate::derive::trust::GraderConflicts;
use crate::error::{Error, Result};
use crate::observation::Inspection;
use crate::plan::{OWN, Plan};
use crate::run::{CommandOutput, Process, Run, RunDocument};
use crate::sandbox::{Exec, Relay, Role, Trace, read_trace};
use crate::trial::sandbox::files::{self, read_start_of};
use crate::util::stored::to_json;
use crate::util::text::{decode, excerpt};

/// Names the file to which a `command` check may write its partial credit.
const SCORE_VARIABLE: &str = "SKILLJIG_SCORE";
/// Both files are made anew for each command, since one may run the agent's code.
const PREPARE: &str = r#"rm -rf "$1" "$2" && cat >"$1""#;

pub struct CommandRunner<'a> {
    pub plan: &'a Plan,
    pub relay: &'a Relay,
    /// For the stage that an imported task is in.
    pub verifier: Option<Verifier<'a>>,
    /// In a sandbox that has the agent's files, and not what it did to the repository.
    pub lacks_git_state: bool,
}

impl CommandRunner<'_> {
    /// Runs the commands of `all_due` in their order, and gives `inspection` the outputs.
    pub async fn run_all(&self, all_due: &[DueChecks], inspection: &mut Inspection) -> Result<()> {
        let Some(DueChecks { run, .. }) = all_due.last() else { return Ok(()) };
        let conflicts = GraderConflicts::of(self.plan, run);
        inspection.graders = Some(conflicts.hash_for_commands(self.plan, run));
        inspection.command_order = DueChecks::command_keys(all_due);
        graders::restore_stubs(self.plan, self.relay).await?;
        // Graders come only after the last turn, so that the agent never sees them.
        let is_last_turn = all_due.iter().any(|due| due.turn.is_none());
        if is_last_turn {
            graders::put_in_place(self.plan, run, &conflicts, self.relay).await?;
        }
        let checks = all_due.iter().flat_map(DueChecks::commands).map(|(_, check)| check);
        let mut commands = checks.filter_map(|check| check.shell_command());
        if !commands.any(|command| conflicts.needs_second_run(command)) {
            return self.first_runs(all_due, inspection).await;
        }

        let before_commands = files::all_paths(self.relay).await?;
        self.first_runs(all_due, inspection).await?;
        // A command such as `mkdir out && …` must be able to work again.
        files::remove_all_but(self.relay, &before_commands).await?;
        let suspects = Vec::from_iter(conflicts.suspects.iter().map(|change| &*change.path));
        files::restore(self.relay, &run.workspace.before, &suspects).await?;
        self.second_runs(all_due, inspection, &conflicts).await?;
        if !is_last_turn {
            files::restore(self.relay, &run.workspace.after, &suspects).await?;
        }
        Ok(())
    }

    async fn first_runs(&self, all_due: &[DueChecks], inspection: &mut Inspection) -> Result<()> {
        for due in all_due {
            for (key, check) in due.commands() {
                let output = match (check.shell_command(), &self.verifier) {
                    (Some(command), _) => self.run(command, &due.run).await?,
                    (None, Some(verifier)) => verifier.run(&due.run).await?,
                    (None, None) => continue,
                };
                due.evidence_mut(inspection).commands.insert(key, output);
            }
        }
        Ok(())
    }

    async fn second_runs(
        &self,
        all_due: &[DueChecks],
        inspection: &mut Inspection,
        conflicts: &GraderConflicts<'_>,
    ) -> Result<()> {
        let undone = Vec::from_iter(conflicts.suspects.iter().map(ToString::to_string));
        for due in all_due {
            for (key, check) in due.commands() {
                let Some(command) = check.shell_command() else { continue };
                // All run again, since one may prepare for the next.
                let output = self.run(command, &due.run).await?;
                let second_run = CommandOutput { undone: undone.clone(), ..output };
                if conflicts.needs_second_run(command)
                    && let Some(first_run) = due.evidence_mut(inspection).commands.get_mut(&key)
                {
                    first_run.second_run = Some(Box::new(second_run));
                }
            }
        }
        Ok(())
    }

    async fn run(&self, command: &str, run: &Run) -> Result<CommandOutput> {
        let [document_file, score_file] = ["run.json", "score"].map(|name| format!("{OWN}/{name}"));
        let prepare = Exec {
            stdin: to_json(&RunDocument::of(run)).into(),
            cwd: "/".to_owned(),
            ..Exec::new(["sh", "-c", PREPARE, "sh", &document_file, &score_file])
        };
        self.relay.require("write the file for $SKILLJIG_RUN", &prepare).await?;

        let mut exec = Exec::of_shell(self.plan, command);
        exec.env.insert(RunDocument::VARIABLE.to_owned(), document_file);
        exec.env.insert(SCORE_VARIABLE.to_owned(), score_file.clone());
        let needs_exit_codes = shell_text::is_worth_tracing(command);
        if self.lacks_git_state || needs_exit_codes {
            // A trace does not list its own first process, so that must be a wrapper.
            exec.argv.splice(0..0, ["sh", "-c", r#""$@"; exit"#, "sh"].map(str::to_owned));
            exec.traced = true;
        }
        let output = self.relay.run(&exec).await?;
        let trace = read_trace(&output, |_| Role::Work);
        if self.lacks_git_state && trace.as_ref().is_none_or(|trace| trace.has_run("git")) {
            return Err(Error::unmeasured(format!(
                "`{}` runs git, but the agent's changes to the repository were not saved",
                excerpt(command)
            ))
            .remedy("run `skilljig test`"));
        }
        let score = read_score(self.relay, &score_file).await?;
        Ok(CommandOutput {
            exit: (!output.timed_out).then_some(output.code),
            stdout: decode(&output.stdout).into_owned(),
            stderr: decode(&output.stderr).into_owned(),
            is_cut: output.cut,
            started: trace.filter(|_| needs_exit_codes).map(started_by_shell),
            fault: score.clone().err(),
            score: score.unwrap_or_default(),
            ..CommandOutput::default()
        })
    }
}

/// The first process of `trace` is the command's shell.
fn started_by_shell(trace: Trace) -> Vec<Process> {
    trace.processes.into_iter().filter(|process| process.parent == Some(1)).collect()
}

/// The inner `Err` says what is wrong with the file's text.
async fn read_score(relay: &Relay, path: &str) -> Result<Result<Option<f64>, String>> {
    let Some(text) = read_start_of(relay, path).await? else { return Ok(Ok(None)) };
    Ok(match text.trim().parse() {
        Ok(score) if (0.0..=1.0).contains(&score) => Ok(Some(score)),
        _ => Err(format!(
            "${SCORE_VARIABLE} contains {:?}, which is not a number from 0 to 1",
            excerpt(&text)
        )),
    })
}

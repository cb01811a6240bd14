//! Grading a saved trial again, without the agent.

use std::collections::BTreeMap;
use std::fs;
use std::sync::Arc;

use super::grade::Grader;
use super::verdict::verdict;
use super::{Trial, TrialResult, ignore, sandbox_setup, trust};
use crate::check::Check;
use crate::error::{AtPath, Error, Result};
use crate::plan::Plan;
use crate::run::{ChangeKind, CommandOutput, Ending, JournalLine, Layers, Run};
use crate::sandbox::{Exec, Sandbox};
use crate::util::shell;
use crate::util::stored::{link_or_copy, write_json};
use crate::util::text::{excerpt, pattern};

impl Trial {
    /// A trial that was stale, or broke before it had a run, stays as it is.
    pub async fn regrade(&self, saved: &TrialResult) -> TrialResult {
        if saved.drift.is_some() || !saved.dir.join(Run::FILE).exists() {
            return saved.clone();
        }
        let graded = self.grade_copy(saved).await.unwrap_or_else(|error| TrialResult {
            reason: Some(error.to_string()),
            ..TrialResult::default()
        });
        let result = TrialResult {
            trial: saved.trial,
            id: saved.id.clone(),
            dir: self.dir.clone(),
            replies: saved.replies,
            usage: saved.usage,
            seconds: saved.seconds,
            restarts: saved.restarts.clone(),
            unanswered: saved.unanswered.clone(),
            exercised: saved.exercised.clone(),
            ..graded
        };
        let _ = write_json(&self.dir.join(TrialResult::FILE), &result);
        result
    }

    async fn grade_copy(&self, saved: &TrialResult) -> Result<TrialResult> {
        let plan = &self.plan;
        let turns = self.plan.case.conversation();
        let mut run = Run { dir: self.dir.clone(), ..Run::open(&saved.dir)? };
        let is_same_task = run.prompts().eq(turns.iter().map(|turn| &turn.prompt.text))
            || run.record.ending != Ending::Finished;
        let has_same_files = run.record.subjects == plan.subject_hash()
            && run.record.conditions.as_ref().is_none_or(|it| *it == plan.conditions_hash());
        if !is_same_task || !has_same_files {
            return Err(Error::input(
                "the case's prompt, skills, instructions or set-up have changed since this run",
            )
            .remedy("run `skilljig test`"));
        }
        if turns.iter().any(|turn| !turn.checks.is_empty()) {
            return Err(Error::input(
                "a turn's checks cannot be regraded: only the last workspace is saved",
            )
            .remedy("run `skilljig test`, with `--mode record` to ask the judge"));
        }
        fs::create_dir_all(&self.dir).writing(&self.dir)?;
        for name in Layers::ARCHIVES.into_iter().chain([JournalLine::FILE, JournalLine::TOOLS_FILE])
        {
            if saved.dir.join(name).exists() {
                link_or_copy(&saved.dir.join(name), &self.dir.join(name))?;
            }
        }

        run.record.workspace.ignored = ignore::paths(plan, &run.workspace, &run.record.workspace);
        run.workspace = Arc::new((*run.workspace).clone().ignoring(&run.record.workspace.ignored));

        let mut findings = Vec::new();
        if run.record.ending == Ending::Finished {
            let known_outputs = outputs_to_keep(plan, &run)?;
            let checks = Check::numbered(&plan.case.checks);
            let mut commands = Check::leaves(&checks).filter_map(Check::command_key);
            let needs_sandbox = commands.any(|key| !known_outputs.contains_key(&key));
            let sandbox = if needs_sandbox { Some(self.restored(&run).await?) } else { None };
            let grader = Grader {
                known_outputs,
                ..Grader::new(self, sandbox.as_ref().map(|sandbox| &sandbox.relay))
            };
            findings = grader.findings(&mut run, &plan.case.checks, None).await?;
            if let Some(sandbox) = sandbox {
                sandbox.close().await;
            }
        }
        run.save()?;
        Ok(self.compared_with_start(&run, verdict(plan, &run, findings)).await)
    }

    /// A sandbox with the files that the agent left. What it did to git or outside them is not there.
    async fn restored(&self, run: &Run) -> Result<Sandbox> {
        let sandbox = self.resources.sandbox(&self.plan, drop).await?;
        let relay = &sandbox.relay;
        sandbox_setup::inject(&self.plan, relay).await?;
        sandbox_setup::set_up(&self.plan, relay).await?;
        let changes = run.workspace.all_changes.iter();
        let deleted = changes.filter(|change| change.kind == ChangeKind::Deleted);
        sandbox_setup::remove(relay, &Vec::from_iter(deleted.map(|change| &*change.path))).await?;
        let end = run.dir.join(Layers::END);
        let unpack = Exec::new(["tar", "-x", "--touch", "--no-same-owner", "--recursive-unlink"]);
        let unpack = Exec { stdin: fs::read(&end).reading(&end)?.into(), ..unpack };
        relay.require("restore the workspace", &unpack).await?;
        trust::put_graders(&self.plan, run, relay).await?;
        Ok(sandbox)
    }
}

/// What the agent did to the repository or to a server is not saved, so commands that may ask those
/// keep their result.
fn outputs_to_keep(plan: &Plan, run: &Run) -> Result<BTreeMap<String, CommandOutput>> {
    let changes_repository = pattern!(
        "^(add|branch|checkout|cherry-pick|commit|config|merge|mv|rebase|reset|revert|rm|stash|switch|tag)$"
    );
    let mut runs_of_git = run.processes().unwrap_or_default().iter().filter(|it| it.is("git"));
    let has_changed_repository =
        runs_of_git.any(|git| git.args.iter().any(|arg| changes_repository.is_match(arg)));
    let mut outputs = BTreeMap::new();
    for check in Check::leaves(&Check::numbered(&plan.case.checks)) {
        let Some(key) = check.command_key() else { continue };
        let command = check.shell_command().unwrap_or("the verifier");
        let asks_git = shell::commands(command).iter().any(|it| it.program() == "git");
        let unsaved = if plan.task.is_some() {
            "may look anywhere, and what the agent did outside the workspace"
        } else if plan.has_servers() {
            "may ask a server, and what the agent did there"
        } else if has_changed_repository && asks_git {
            "asks git, and what the agent did to the repository"
        } else {
            continue;
        };
        let saved = run.record.commands.get(&key).ok_or_else(|| {
            Error::unmeasured(format!("`{}` {unsaved} is not saved", excerpt(command)))
                .remedy("run `skilljig test`")
        })?;
        outputs.insert(key, saved.clone());
    }
    Ok(outputs)
}

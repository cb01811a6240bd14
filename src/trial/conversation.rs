//! The turns of one trial, in a sandbox that `prepared` has started.
//!
//! Each turn takes a prompt from `prompts`, runs the agent with `agent_turn`, and has `grade`
//! evaluate the checks that are due. `conclusion` gives the result.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tempfile::TempDir;

use super::grade::Grader;
use super::observe::Observer;
use super::prepared::StartingPoint;
use super::prompts::{PromptSource, WrittenTurns};
use super::workspace_watch::WorkspaceWatch;
use super::{Resources, TrialResult, commits, sandbox_setup};
use crate::check::Finding;
use crate::error::{AtPath, Error, Result};
use crate::gateway::Gateway;
use crate::plan::Plan;
use crate::run::{Ending, Judgment, Run};
use crate::sandbox::Relay;

#[derive(Clone)]
pub(crate) struct Trial {
    pub resources: Arc<Resources>,
    pub plan: Arc<Plan>,
    /// What the judge has said before, by key.
    pub judgments: Arc<BTreeMap<String, Judgment>>,
    pub may_ask_judge: bool,
    pub number: usize,
    pub dir: PathBuf,
}

impl Trial {
    /// A trial in which no agent will work, with the temporary folder for its files.
    pub(super) fn without_agent(
        resources: &Arc<Resources>,
        plan: &Arc<Plan>,
    ) -> Result<(Self, TempDir)> {
        let state = resources.project.create_state("")?;
        let folder = tempfile::Builder::new().prefix("dry-").tempdir_in(&state).writing(&state)?;
        let trial = Self {
            resources: resources.clone(),
            plan: plan.clone(),
            judgments: Arc::default(),
            may_ask_judge: false,
            number: 1,
            dir: folder.path().to_owned(),
        };
        Ok((trial, folder))
    }

    /// Takes a sandbox that has the injected files through `setup`, the prompts and the checks.
    pub(super) async fn converse(
        &self,
        relay: &Relay,
        start: StartingPoint,
        gateway: &Gateway,
    ) -> Result<TrialResult> {
        let conversation = Conversation::set_up(self, relay, start, gateway).await?;
        conversation.run_turns(WrittenTurns::of(&self.plan.case)).await
    }
}

struct Conversation<'a> {
    trial: &'a Trial,
    relay: &'a Relay,
    gateway: &'a Gateway,
    observer: Observer<'a>,
    watch: WorkspaceWatch,
    grader: Grader<'a>,
    /// The commits that are not the agent's, where there can be any.
    old_commits: Option<Vec<u8>>,
    /// The address of each, by its name.
    services: BTreeMap<String, String>,
    findings: Vec<Finding>,
    time_left: Duration,
    /// Counted from 1.
    turn: usize,
}

impl<'a> Conversation<'a> {
    async fn set_up(
        trial: &'a Trial,
        relay: &'a Relay,
        start: StartingPoint,
        gateway: &'a Gateway,
    ) -> Result<Self> {
        let plan = &*trial.plan;
        sandbox_setup::set_up(plan, relay).await?;
        let prices = &trial.resources.project.config.prices;
        let mcp_tools = sandbox_setup::probe_mcp(plan, relay).await?;
        let may_have_commits = !plan.case.setup.is_empty() || plan.recipe.scaffold.runs_commands();
        let old_commits =
            if may_have_commits { Some(commits::existing(relay).await?) } else { None };
        Ok(Self {
            trial,
            relay,
            gateway,
            observer: Observer::new(plan, prices, gateway.responder.replies(), mcp_tools),
            services: start.services.clone(),
            watch: WorkspaceWatch::start(trial, relay, start).await?,
            grader: Grader::new(trial, Some(relay)),
            old_commits,
            findings: Vec::new(),
            time_left: plan.timeout.0,
            turn: 0,
        })
    }

    async fn run_turns(mut self, mut prompts: impl PromptSource) -> Result<TrialResult> {
        let mut next = prompts.next_turn(None).await?;
        while let Some(turn) = next.take() {
            let answer = self.ask_agent(&turn.prompt).await?;
            // A turn that did not finish is the last, whatever was to follow.
            if *self.observer.ending() == Ending::Finished {
                next = prompts.next_turn(Some(&answer)).await?;
            }
            let is_last = next.is_none();
            if !is_last && turn.checks.is_empty() {
                continue;
            }
            let run = self.capture_and_grade(is_last).await?;
            if is_last || run.record.ending != Ending::Finished {
                let result =
                    self.trial.conclude(&run, self.findings, &self.observer, self.gateway)?;
                return Ok(self.trial.compared_with_start(&run, result).await);
            }
            self.watch.note_checks(self.relay, &run.workspace).await?;
        }
        Err(Error::input("a case needs a prompt"))
    }

    /// Runs one turn, and gives the agent's answer.
    async fn ask_agent(&mut self, prompt: &str) -> Result<String> {
        self.turn += 1;
        self.gateway.log().turn = self.turn;
        let started = Instant::now();
        let session = self.observer.session();
        let (report, trace) =
            self.trial.prompt(self.relay, self.gateway, prompt, session, self.time_left).await?;
        self.time_left = self.time_left.saturating_sub(started.elapsed());
        let answer = report.answer.clone();
        self.observer.add_turn(report, trace, &self.gateway.log());
        Ok(answer)
    }

    /// The run is saved before it is graded, so that a check that breaks loses nothing.
    async fn capture_and_grade(&mut self, is_last: bool) -> Result<Run> {
        let mut run = self
            .trial
            .run_so_far(self.relay, self.gateway, &self.observer, &mut self.watch)
            .await?;
        run.services = self.services.clone();
        run.record.commits =
            commits::by_agent(self.relay, &run.record, self.old_commits.as_deref()).await?;
        run.save()?;
        if run.record.ending == Ending::Finished {
            self.findings.extend(self.grader.after_turn(&mut run, self.turn, is_last).await?);
            run.save()?;
        }
        Ok(run)
    }
}

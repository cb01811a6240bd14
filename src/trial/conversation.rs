//! The turns of one trial, in a sandbox that `prepared` has started.
//!
//! Each of the case's prompts starts the agent with `agent_turn`, and so does each reply of the
//! `user` to a question. Then `grade` evaluates the checks that are due. `conclusion` gives the result.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tempfile::TempDir;

use super::agent_turn::Attendants;
use super::content_watch::ContentWatch;
use super::grade::{Grader, WrittenTurn};
use super::observe::Observer;
use super::prepared::StartingPoint;
use super::user::TrialUser;
use super::verifier::Verifier;
use super::workspace_watch::WorkspaceWatch;
use super::{Resources, TrialResult, commits, mcp, sandbox_setup, stage};
use crate::check::Finding;
use crate::error::{AtPath, Error, Result};
use crate::gateway::Gateway;
use crate::plan::Plan;
use crate::run::{Ending, Entry, Judgment, Run};
use crate::sandbox::Relay;

#[derive(Clone)]
pub(crate) struct Trial {
    pub resources: Arc<Resources>,
    pub plan: Arc<Plan>,
    /// What the judge has said before, by key.
    pub judgments: Arc<BTreeMap<String, Judgment>>,
    /// And so the persona, which the judge's model plays.
    pub may_ask_judge: bool,
    pub number: usize,
    /// See [`TrialResult::id`].
    pub id: Option<String>,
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
            id: None,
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
        conversation.run_turns().await
    }
}

struct Conversation<'a> {
    trial: &'a Trial,
    relay: &'a Relay,
    gateway: &'a Gateway,
    observer: Observer<'a>,
    watch: WorkspaceWatch,
    attendants: Attendants<'a>,
    grader: Grader<'a>,
    /// The commits that are not the agent's, where there can be any.
    old_commits: Option<Vec<u8>>,
    /// The address of each, by its name.
    services: BTreeMap<String, String>,
    findings: Vec<Finding>,
    time_left: Duration,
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
        let mcp_tools = mcp::probe(plan, relay).await?;
        let old_commits =
            if plan.runs_commands_first() { Some(commits::existing(relay).await?) } else { None };
        Ok(Self {
            trial,
            relay,
            gateway,
            observer: Observer::new(plan, prices, gateway.responder.replies(), mcp_tools),
            services: start.services.clone(),
            watch: WorkspaceWatch::start(trial, relay, start).await?,
            attendants: Attendants {
                user: TrialUser::new(trial, &gateway.responder),
                contents: ContentWatch::new(trial),
            },
            grader: Grader::new(trial, Some(relay)),
            old_commits,
            findings: Vec::new(),
            time_left: plan.timeout.0,
        })
    }

    async fn run_turns(mut self) -> Result<TrialResult> {
        let turns = self.trial.plan.case.conversation();
        for (number, turn) in (1..).zip(&turns) {
            let first = self.attendants.user.turn + 1;
            let plan = &*self.trial.plan;
            self.grader.verifier =
                Verifier::before(number - 1, plan, self.relay, self.gateway).await?;
            if plan.task.is_some() {
                self.time_left = plan.timeout.0;
            }
            self.attendants.contents.start(self.relay).await?;
            self.talk(&turn.prompt).await?;
            let is_last = number == turns.len();
            if !is_last && self.attendants.user.has_left && self.has_finished() {
                let next = number + 1;
                self.observer.end(Ending::FellShort(format!(
                    "turn {next} never came, since nothing answered a question"
                )));
            }
            if !is_last && self.has_finished() && turn.checks.is_empty() {
                continue;
            }
            let turn = WrittenTurn { number, messages: first..=self.attendants.user.turn };
            let run = self.capture_and_grade(&turn, is_last).await?;
            let ends_task =
                self.findings.last().is_some_and(|it| stage::ends_task(plan, number - 1, it));
            if is_last || ends_task || run.record.ending != Ending::Finished {
                return self.conclude(&run).await;
            }
            stage::set_up(plan, number, self.relay).await?;
            self.watch.note_checks(self.relay, &run.workspace).await?;
        }
        Err(Error::input("a case needs a prompt"))
    }

    fn has_finished(&self) -> bool {
        *self.observer.ending() == Ending::Finished
    }

    /// Gives the agent `prompt`, and then the user's replies for as long as there are any.
    async fn talk(&mut self, prompt: &str) -> Result<()> {
        self.ask_agent(prompt, Entry::Prompt(prompt.to_owned())).await?;
        while self.has_finished() {
            match self.attendants.user.hear(self.observer.answer()).await {
                Ok(Some(reply)) => self.ask_agent(&reply.text.clone(), reply.into()).await?,
                Ok(None) => break,
                Err(failure) => self.observer.end(failure),
            }
        }
        self.observer.questions.clone_from(&self.attendants.user.questions);
        self.observer.persona.clone_from(&self.attendants.user.persona);
        Ok(())
    }

    /// Starts the agent once. `entry` is `text` as the transcript has it.
    async fn ask_agent(&mut self, text: &str, entry: Entry) -> Result<()> {
        let Self { trial, relay, gateway, attendants, .. } = self;
        attendants.user.say(text);
        gateway.log().turn = attendants.user.turn;
        let started = Instant::now();
        // Each stage of a task is a conversation of its own.
        let session = if trial.plan.task.is_some() { None } else { self.observer.session() };
        let (report, trace) =
            trial.prompt(relay, gateway, attendants, text, session, self.time_left).await?;
        self.time_left = self.time_left.saturating_sub(started.elapsed());
        if attendants.contents.is_on() {
            attendants.contents.look(relay, "at the end of a turn").await?;
        }
        self.observer.add_turn(entry, report, trace, &gateway.log());
        Ok(())
    }

    /// The run is saved before it is graded, so that a check that breaks loses nothing.
    async fn capture_and_grade(&mut self, turn: &WrittenTurn, is_last: bool) -> Result<Run> {
        let mut run = self
            .trial
            .run_so_far(self.relay, self.gateway, &self.observer, &mut self.watch)
            .await?;
        run.services = self.services.clone();
        run.record.sightings =
            self.attendants.contents.sightings(&self.trial.plan, &run.record.tools);
        run.record.commits =
            commits::by_agent(self.relay, &run.record, self.old_commits.as_deref()).await?;
        run.save()?;
        if run.record.ending == Ending::Finished {
            self.findings.extend(self.grader.after_turn(&mut run, turn, is_last).await?);
            run.save()?;
        }
        Ok(run)
    }

    async fn conclude(self, run: &Run) -> Result<TrialResult> {
        let mut result = self.trial.conclude(run, self.findings, &self.observer, self.gateway)?;
        if self.trial.plan.case.has_user() {
            result.unanswered = self.attendants.user.unanswered();
        }
        Ok(self.trial.compared_with_start(run, result).await)
    }
}

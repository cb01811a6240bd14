//! Taking a sandbox through the turns of its case. An imported task's stages are turns too.
//!
//! After a turn that has checks, and after the last, the sandbox is inspected and those checks are
//! graded. The observation is saved first, so that a check that breaks the sandbox loses nothing.

use super::grading::{CommandRunner, Grader, Verifier};
use super::sandbox::{ReadySandbox, TrialSandbox, files, git, installed_programs};
use super::work::{AgentSession, solution};
use crate::advice::attempts::programs_in_doubt;
use crate::check::Finding;
use crate::derive::trust;
use crate::derive::{DueChecks, ends_task, may_have_run_git};
use crate::error::{AtPath, Error, Result};
use crate::observation::{Given, Inspection, Observation, ReplySource, Work};
use crate::run::{Ending, Layers, Run};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Worker {
    Agent,
    Solution,
    Nobody,
}

/// A trial whose turns are over.
pub(super) struct Graded {
    pub observation: Observation,
    /// At the last inspection.
    pub run: Run,
    /// Of all inspections.
    pub findings: Vec<Finding>,
}

struct Turns<'a> {
    sandbox: ReadySandbox<'a>,
    /// `None` unless the agent works.
    session: Option<AgentSession<'a>>,
    observation: Observation,
    findings: Vec<Finding>,
    repository: git::RepositoryAtStart,
}

pub(super) async fn run_turns(sandbox: &mut TrialSandbox, worker: Worker) -> Result<Graded> {
    let mut turns = Turns::new(sandbox.set_up(true).await?, worker).await?;
    let ReadySandbox { trial, relay, gateway, .. } = turns.sandbox;
    let plan = &*trial.plan;
    let written = plan.case.conversation();
    let mut skipped = 0;
    if worker != Worker::Agent && !plan.lead_in.is_empty() {
        turns.play_only_lead_in().await?;
        skipped = written.len() - 1;
    }
    for (number, turn) in (1..).zip(&written).skip(skipped) {
        let is_last = number == written.len();
        let verifier = Verifier::before(number - 1, plan, relay, gateway).await?;
        let mut solution_failure = Vec::new();
        if let Some(session) = &mut turns.session {
            session.take_turn(number, &turn.prompt, is_last).await?;
            if !is_last && session.has_finished() && turn.checks.is_empty() {
                continue;
            }
        } else if worker == Worker::Solution {
            solution_failure = solution::solve(plan, number, relay).await?;
        }

        let mut run = turns.inspect(number).await?;
        let commands = CommandRunner { plan, relay, verifier, lacks_git_state: false };
        turns.grade(&commands, &mut run).await?;
        if let Some(found) = turns.findings.last_mut().and_then(|it| it.leaves_mut().pop()) {
            found.evidence.extend(solution_failure);
        }
        let has_ended_early =
            run.record.ending != Ending::Finished || ends_task(plan, number, &turns.findings);
        if is_last || has_ended_early {
            return Ok(Graded { observation: turns.observation, run, findings: turns.findings });
        }
        turns.sandbox.set_up_stage(number).await?;
        turns.sandbox.workspace.note_checks(relay, &run.workspace).await?;
    }
    Err(Error::input("a case needs a prompt"))
}

impl<'a> Turns<'a> {
    async fn new(sandbox: ReadySandbox<'a>, worker: Worker) -> Result<Self> {
        let trial = sandbox.trial;
        let mut given = Given::hashes(&trial.plan, &trial.resources.project);
        if !matches!(sandbox.gateway.responder.source(), ReplySource::Script) {
            given.remove(&Given::Script);
        }
        let observation = Observation {
            given,
            mcp_tools: sandbox.mcp_tools.clone(),
            work: if worker == Worker::Solution { Work::Solution } else { Work::Nobody },
            ..Observation::default()
        };
        let repository = git::RepositoryAtStart::of(&trial.plan, sandbox.relay).await?;
        Ok(Self {
            session: (worker == Worker::Agent).then(|| AgentSession::new(&sandbox, &repository)),
            repository,
            observation,
            findings: Vec::new(),
            sandbox,
        })
    }

    /// Brings the sandbox to where the model would take over, for a worker other than the agent.
    async fn play_only_lead_in(&mut self) -> Result<()> {
        let mut session = AgentSession::new(&self.sandbox, &self.repository);
        for (number, turn) in (1..).zip(self.sandbox.trial.plan.case.conversation()) {
            session.take_turn(number, &turn.prompt, false).await?;
            if let Some(layer) = session.changes_of_lead_in() {
                self.sandbox.workspace.note_lead_in(Some(layer));
                return Ok(());
            }
            if let Ending::FellShort(cause) | Ending::Broken { cause, .. } = session.ending() {
                return Err(Error::input(format!("the lead-in did not finish: {cause}")));
            }
        }
        Err(Error::input(
            "the lead-in covers the whole conversation, so nothing is left for the model",
        )
        .remedy("end `lead_in` before the `say` of the last turn, or add a turn"))
    }

    /// Adds an inspection after the turn `number` to the observation, and gives the run so far.
    async fn inspect(&mut self, number: usize) -> Result<Run> {
        let ReadySandbox { trial, relay, .. } = self.sandbox;
        let plan = &*trial.plan;
        if let Some(earlier) = self.observation.inspections.last_mut() {
            earlier.archive = format!("turn-{}.tar", earlier.turn);
            let archive = trial.dir.join(&earlier.archive);
            std::fs::rename(trial.dir.join(Layers::END), &archive).writing(&archive)?;
        }
        if let Some(session) = &self.session {
            self.sandbox.workspace.note_lead_in(session.changes_of_lead_in());
        }
        let (layers, written_at) = self.sandbox.workspace.capture(relay).await?;
        let archive = Layers::END.to_owned();
        let mut inspection =
            Inspection { turn: number, layers, archive, written_at, ..Inspection::default() };

        if let Some(session) = &self.session {
            let conversation = session.observe(&mut inspection);
            let guarded = trust::guarded_files(plan);
            let outside = guarded.keys().filter(|path| plan.in_workspace(path).is_none());
            let outside = Vec::from_iter(outside.map(String::as_str));
            inspection.outside_digests = files::digests(relay, &outside).await?;
            if may_have_run_git(plan, &conversation) {
                let in_full = !inspection.content_matches.is_empty();
                let (commit_log, branches, state) = tokio::try_join!(
                    session.repository().new_commits(relay, in_full),
                    session.repository().changes_on_branches(relay),
                    git::state(relay),
                )?;
                inspection.commit_log = commit_log;
                inspection.branches = branches;
                inspection.git_state = Some(state);
            }
            self.observation.work = Work::Agent(Box::new(conversation));
        }

        let derivation = trial.derivation(&self.observation);
        let mut run = derivation.run(&inspection, self.sandbox.workspace.scaffold())?;
        let in_doubt = programs_in_doubt(&run.record.attempts);
        inspection.installed_programs.extend(installed_programs(plan, relay, &in_doubt).await?);
        if !inspection.installed_programs.is_empty() {
            run = derivation.run(&inspection, self.sandbox.workspace.scaffold())?;
        }
        run.services.clone_from(&self.sandbox.services);
        self.observation.inspections.push(inspection);
        self.observation.save(&trial.dir)?;
        run.save()?;
        Ok(run)
    }

    /// Grades the checks that are due at the last inspection, whose run is `run`.
    async fn grade(&mut self, commands: &CommandRunner<'_>, run: &mut Run) -> Result<()> {
        let trial = self.sandbox.trial;
        let Some(inspection) = self.observation.inspections.last() else { return Ok(()) };
        let grader = Grader::new(trial, &self.observation, inspection, run);
        let Some(inspection) = self.observation.inspections.last_mut() else { return Ok(()) };
        let all_due = DueChecks::at(&trial.plan, inspection, run);
        if all_due.is_empty() {
            return Ok(());
        }
        commands.run_all(&all_due, inspection).await?;
        self.findings.extend(grader.findings(all_due, inspection, run).await?);
        Ok(())
    }
}

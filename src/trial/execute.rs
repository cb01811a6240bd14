//! Running one trial from an image to a verdict.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::grade::Grader;
use super::observe::Observer;
use super::prepare::unpack;
use super::stage::Start;
use super::verdict::{against_tape, verdict};
use super::workspace_watch::WorkspaceWatch;
use super::{
    Lab, Outcome, Plan, TrialResult, arrival, background, commits, exercise, gaps, inputs,
    programs, trust,
};
use crate::agent::{Launch, Report};
use crate::check::Finding;
use crate::error::{Error, Result};
use crate::gateway::{Gateway, Source};
use crate::recording::Tape;
use crate::run::{Ending, HOME, Judgment, Run};
use crate::sandbox::{Exec, Execution, Output, Relay, Role, Trace, may_not_have_run, read_trace};
use crate::stored::write_json;

#[derive(Clone)]
pub(crate) struct Trial {
    pub lab: Arc<Lab>,
    pub plan: Arc<Plan>,
    /// What the judge has said before, by key.
    pub judgments: Arc<BTreeMap<String, Judgment>>,
    pub may_ask_judge: bool,
    pub number: usize,
    pub dir: PathBuf,
}

impl Trial {
    /// Takes a sandbox that has the kit through `setup`, the prompts and the checks.
    pub(super) async fn converse(
        &self,
        relay: &Relay,
        start: Start,
        gateway: &Gateway,
    ) -> Result<TrialResult> {
        let plan = &*self.plan;
        plan.set_up(relay).await?;
        let prices = &self.lab.project.config.prices;
        let mcp_tools = plan.probe_mcp(relay).await?;
        let mut observer = Observer::new(plan, prices, gateway.source.replies(), mcp_tools);
        let may_have_commits =
            !plan.case.setup.is_empty() || !plan.recipe.scaffold.build.is_empty();
        let old_commits =
            if may_have_commits { Some(commits::existing(relay).await?) } else { None };
        let mut watch = WorkspaceWatch::start(self, relay, start).await?;

        let grader = Grader::new(self, Some(relay));
        let turns = plan.case.conversation();
        let mut findings = Vec::new();
        let mut time_left = plan.timeout.0;
        for (number, turn) in (1..).zip(&turns) {
            gateway.log().turn = number;
            let started = Instant::now();
            let (report, trace) =
                self.prompt(relay, gateway, &turn.prompt, observer.session(), time_left).await?;
            time_left = time_left.saturating_sub(started.elapsed());
            observer.add_turn(report, trace, &gateway.log());
            let is_last = number == turns.len() || *observer.ending() != Ending::Finished;
            if !is_last && turn.checks.is_empty() {
                continue;
            }

            let mut run = self.run_so_far(relay, gateway, &observer, &mut watch).await?;
            run.record.commits =
                commits::by_agent(relay, &run.record, old_commits.as_deref()).await?;
            run.save()?;
            if run.record.ending == Ending::Finished {
                findings.extend(grader.after_turn(&mut run, number, is_last).await?);
                run.save()?;
            }
            if is_last || run.record.ending != Ending::Finished {
                let result = self.conclude(&run, findings, &observer, gateway)?;
                return Ok(self.compared_with_start(&run, result).await);
            }
            watch.note_checks(relay, &run.workspace).await?;
        }
        Err(Error::input("a case needs a prompt"))
    }

    async fn run_so_far(
        &self,
        relay: &Relay,
        gateway: &Gateway,
        observer: &Observer<'_>,
        watch: &mut WorkspaceWatch,
    ) -> Result<Run> {
        let plan = &*self.plan;
        let workspace = watch.capture(relay).await?;
        let record = observer.record(&gateway.log(), watch.layers.clone());
        let mut run = Run { record, workspace, dir: self.dir.clone() };
        run.record.edited = trust::edited_under_test(plan, &run, relay).await?;
        let log = gateway.log();
        let unexplained = gaps::for_unexplained_change(plan, &run, log.turn);
        run.record.gaps.extend(unexplained);
        run.record.warnings = arrival::warnings(plan, &run.record, &log);
        if let Some(path) = plan.kit.overwritten(&run.workspace.before) {
            run.record.ending = Ending::broken(format!(
                "`files` or `setup` changed {path}, so the agent did not get what is under test"
            ));
        } else if !matches!(run.record.ending, Ending::Broken { .. })
            && let Some(missing) = arrival::missing(plan, &run.record, &log)
        {
            run.record.ending = Ending::broken(missing);
        }
        Ok(run)
    }

    fn conclude(
        &self,
        run: &Run,
        findings: Vec<Finding>,
        observer: &Observer,
        gateway: &Gateway,
    ) -> Result<TrialResult> {
        let (plan, log) = (&*self.plan, gateway.log());
        let result = TrialResult {
            exercised: exercise::of(plan, run, &log),
            ..verdict(plan, run, findings)
        };
        match &gateway.source {
            Source::Script(_) | Source::Unseen => Ok(result),
            Source::Replay(replay) => {
                let inputs = inputs::to_compare(&replay.tape, plan, run, &log, observer);
                Ok(against_tape(result, run, replay, &inputs, &programs::exits(plan, run)))
            }
            Source::Live(_) => {
                let inputs = inputs::of(plan, run, &log, observer);
                let passed = result.outcome == Outcome::Pass;
                let mut tape = Tape::of(&log, run, inputs, programs::exits(plan, run), passed);
                tape.by_subscription = gateway.source.is_subscription();
                write_json(&self.dir.join(TrialResult::TAPE), &tape).map(|()| result)
            }
        }
    }

    /// Gives the agent one prompt and waits until it has ended, by itself or by force.
    async fn prompt(
        &self,
        relay: &Relay,
        gateway: &Gateway,
        prompt: &str,
        session: Option<&str>,
        time_left: Duration,
    ) -> Result<(Report, Option<Trace>)> {
        let (plan, agent) = (&self.plan, &self.plan.agent);
        let disallowed = plan.disallowed();
        let by_subscription = gateway.source.is_subscription();
        let invocation =
            agent.launch(&Launch { by_subscription, ..plan.launch(session, &disallowed) })?;
        unpack(relay, &invocation.home, HOME).await?;
        let mut exec = Exec {
            stdin: prompt.to_owned().into(),
            timeout: time_left,
            traced: true,
            ..plan.exec(invocation.argv)
        };
        exec.env.extend(invocation.env);
        let output = background::run_agent(&**agent, &exec, relay, gateway).await?;
        let stalled = gateway.log().stalled();
        self.keep(&output)?;

        let mut report = agent.report(&output);
        let failure = gateway.log().failure();
        report.ending = match (failure, output.timed_out) {
            (Some(failure), _) => failure,
            (None, true)
                if stalled > plan.timeout.0 / 2 && matches!(gateway.source, Source::Live(_)) =>
            {
                Ending::broken(format!(
                    "the API kept the agent waiting for most of its {}",
                    plan.timeout
                ))
            }
            (None, true) => Ending::FellShort(format!(
                "the agent timed out after {} and was stopped",
                plan.timeout
            )),
            (None, false) if output.cut => {
                Ending::broken("the agent's CLI printed more than 64 MB")
            }
            (None, false) => report.ending,
        };
        Ok((report, self.trace(relay, &output).await?))
    }

    /// Saves what the CLI printed, for debugging.
    fn keep(&self, output: &Output) -> Result<()> {
        for (name, printed) in [("agent.stdout", &output.stdout), ("agent.stderr", &output.stderr)]
        {
            crate::stored::append(&self.dir.join(name), printed)?;
        }
        Ok(())
    }

    async fn trace(&self, relay: &Relay, output: &Output) -> Result<Option<Trace>> {
        let kit = &self.plan.kit;
        let servers: BTreeMap<_, _> = kit.mcp.iter().chain(&kit.project_mcp).collect();
        let role = |started: &Execution| {
            let is_server = |server: &&crate::agent::McpCommand| {
                started.name() == crate::text::base_name(&server.command)
                    && started.argv.get(1..) == Some(&server.args[..])
            };
            if started.by_cli && servers.values().any(is_server) {
                Role::Helper
            } else {
                self.plan.agent.role(started)
            }
        };
        let Some(mut trace) = read_trace(&output.trace, output.was_stopped, role) else {
            return Ok(None);
        };
        // `python -m NAME` ran nothing if there is no such module.
        const FIND_MODULE: &str =
            "import importlib.util as u, sys; sys.exit(not u.find_spec(sys.argv[1]))";
        for process in trace.processes.iter_mut().filter(|it| may_not_have_run(it)).take(200) {
            let Some(module) = process.script.as_deref().filter(|it| !it.starts_with('/')) else {
                continue;
            };
            let package = module.split('.').next().unwrap_or(module);
            let probe = self.plan.exec([&process.program, "-B", "-c", FIND_MODULE, package]);
            if relay.run(&probe).await?.code != 0 {
                process.script = None;
            }
        }
        Ok(Some(trace))
    }
}

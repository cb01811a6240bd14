//! Running one trial from an image to a verdict.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::grade::Grader;
use super::observe::Observer;
use super::prepare::unpack;
use super::stage::Start;
use super::{Lab, Plan, TrialResult, inputs};
use crate::agent::Report;
use crate::check::Finding;
use crate::error::{AtPath, Error, Result};
use crate::gateway::{Gateway, Source};
use crate::recording::Tape;
use crate::run::{Ending, HOME, Judgment, Layers, Process, Run, WORKSPACE, Workspace};
use crate::sandbox::{Exec, Execution, Listing, Output, Relay, Role, processes};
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
        Start { baseline, untouched, furnished }: Start,
        gateway: &Gateway,
    ) -> Result<TrialResult> {
        let (plan, dir) = (&*self.plan, &self.dir);
        let _ = std::fs::remove_dir_all(dir);
        std::fs::create_dir_all(dir).writing(dir)?;
        // So that the run outlives the cache.
        crate::stored::link_or_copy(&baseline.archive, &dir.join(Layers::SCAFFOLD))?;
        plan.set_up(relay).await?;
        let mut observer = Observer::new(
            plan,
            &self.lab.project.config.prices,
            gateway.source.replies(),
            plan.probe_mcp(relay).await?,
        );
        let at_start = if let Some(known) = furnished { known } else { relay.listing().await? };
        let untouched = untouched.as_ref().unwrap_or(&baseline.listing);
        let start = relay.pack(untouched, &at_start, &dir.join(Layers::START)).await?;
        let injected = plan
            .kit
            .skill_files
            .paths()
            .chain(plan.kit.instructions.paths())
            .map(str::to_owned)
            .collect();
        let mut layers =
            Layers { injected, unread: baseline.unread.clone(), start, ..Layers::default() };
        let mut after_checks = Listing::default();

        let grader = Grader { trial: self, relay: Some(relay) };
        let (turns, mut findings, mut time_left) =
            (plan.case.conversation(), Vec::new(), plan.timeout.0);
        for (number, turn) in (1..).zip(&turns) {
            gateway.log().turn = number;
            let started = Instant::now();
            let (report, processes) =
                self.prompt(relay, gateway, &turn.prompt, observer.session(), time_left).await?;
            time_left = time_left.saturating_sub(started.elapsed());
            observer.add_turn(report, processes, &gateway.log());
            let is_last = number == turns.len() || *observer.ending() != Ending::Finished;
            if !is_last && turn.checks.is_empty() {
                continue;
            }

            let now = relay.listing().await?;
            layers.end = relay.pack(&at_start, &now, &dir.join(Layers::END)).await?;
            if !layers.by_checks.is_empty() {
                let by_agent = after_checks.differing(&now);
                layers.by_checks.retain(|path| !by_agent.contains(path));
            }
            let workspace = Arc::new(Workspace::on_top_of(&baseline.tree, dir, &layers)?);
            let mut run = Run {
                record: observer.record(&gateway.log(), layers.clone()),
                workspace,
                dir: dir.clone(),
            };
            if let Some(path) = plan.kit.overwritten(&run.workspace.before) {
                run.record.ending = Ending::broken(format!(
                    "`files` or `setup` changed {path}, so the agent did not get what is under test"
                ));
            }
            run.save()?;
            if run.record.ending == Ending::Finished {
                if is_last {
                    unpack(relay, &plan.kit.graders, WORKSPACE).await?;
                }
                if !turn.checks.is_empty() {
                    findings.push(Finding::all(
                        format!("turn {number}"),
                        grader.findings(&mut run, &turn.checks, Some(number)).await?,
                    ));
                }
                if is_last {
                    findings.extend(grader.findings(&mut run, &plan.case.checks, None).await?);
                }
                run.save()?;
            }
            if is_last || run.record.ending != Ending::Finished {
                return self.conclude(&run, findings, &observer, gateway);
            }
            after_checks = relay.listing().await?;
            let is_agents = |path: &String| run.workspace.has_changed(path);
            layers
                .by_checks
                .extend(now.differing(&after_checks).into_iter().filter(|path| !is_agents(path)));
        }
        Err(Error::input("a case needs a prompt"))
    }

    fn conclude(
        &self,
        run: &Run,
        findings: Vec<Finding>,
        observer: &Observer,
        gateway: &Gateway,
    ) -> Result<TrialResult> {
        let (result, log) = (super::grade::verdict(&self.plan, run, findings), gateway.log());
        let inputs = || inputs::of(&self.plan, run, &log, observer);
        match &gateway.source {
            Source::Script(_) | Source::Unseen => Ok(result),
            Source::Replay(replay) => {
                Ok(super::grade::against_tape(result, run, replay, &inputs()))
            }
            Source::Live(_) => {
                let tape = Tape::of(&log, run, inputs(), result.outcome == super::Outcome::Pass);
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
    ) -> Result<(Report, Option<Vec<Process>>)> {
        let (plan, agent) = (&self.plan, &self.plan.agent);
        let invocation = agent.launch(&plan.launch(session, &plan.disallowed()))?;
        unpack(relay, &invocation.home, HOME).await?;
        let mut exec = Exec {
            stdin: prompt.to_owned().into(),
            timeout: time_left,
            traced: true,
            ..plan.exec(invocation.argv)
        };
        exec.env.extend(invocation.env);
        let output = relay.run(&exec).await?;
        let stalled = gateway.log().stalled();
        let _ = tokio::time::timeout(Duration::from_secs(10), gateway.settle()).await;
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
        Ok((report, self.processes(relay, &output).await?))
    }

    /// Saves what the CLI printed, for debugging.
    fn keep(&self, output: &Output) -> Result<()> {
        for (name, printed) in [("agent.stdout", &output.stdout), ("agent.stderr", &output.stderr)]
        {
            crate::stored::append(&self.dir.join(name), printed)?;
        }
        Ok(())
    }

    async fn processes(&self, relay: &Relay, output: &Output) -> Result<Option<Vec<Process>>> {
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
        let Some(mut found) = processes(&output.trace, output.timed_out, role) else {
            return Ok(None);
        };
        // An interpreter that could not open its script exits with one of these codes, having run nothing.
        const FIND_MODULE: &str =
            "import importlib.util as u, sys; sys.exit(not u.find_spec(sys.argv[1]))";
        for process in found
            .iter_mut()
            .filter(|process| matches!(process.exit, Some(1 | 2 | 126 | 127)))
            .take(200)
        {
            let probe = match process.script.as_deref() {
                Some(path) if path.starts_with('/') => Exec::new(["test", "-r", path]),
                Some(module) => self.plan.exec([
                    &process.program,
                    "-B",
                    "-c",
                    FIND_MODULE,
                    module.split('.').next().unwrap_or(module),
                ]),
                None => continue,
            };
            if relay.run(&probe).await?.code != 0 {
                process.script = None;
            }
        }
        Ok(Some(found))
    }
}

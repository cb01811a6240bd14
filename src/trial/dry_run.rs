//! Runs in which no agent takes part. They show whether a case's checks can fail, and can hold.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::grade::Grader;
use super::observe::Observer;
use super::prepared::StartingPoint;
use super::verifier::Verifier;
use super::workspace_watch::WorkspaceWatch;
use super::{
    Outcome, Resources, Trial, TrialResult, content_watch, mcp, sandbox_setup, stage, trust,
};
use crate::agent::traffic::Traffic;
use crate::check::{Check, Finding, Truth};
use crate::error::{Error, ErrorKind, Result};
use crate::gateway::{Gateway, Responder};
use crate::plan::{Plan, PlannedTask};
use crate::run::{CommandOutput, Layers, McpTool, OfferedSkill, Record, Replies, Run};
use crate::sandbox::{Exec, Relay};

const VACUOUS: &str = "all its checks held before the agent started, so they do not show that the \
                       task was done; add one that does, such as `changed: FILE`";

/// What `checks` gave in a fresh sandbox.
pub(crate) struct DryRun {
    pub checks: Finding,
    commands: BTreeMap<String, CommandOutput>,
}

impl DryRun {
    /// `Err` of the kind `Failed` if the `solution` itself fails.
    pub async fn of(
        resources: &Arc<Resources>,
        plan: &Arc<Plan>,
        checks: &[Check],
        solution: Option<&str>,
    ) -> Result<Self> {
        let (trial, _folder) = Trial::without_agent(resources, plan)?;
        // Without a check on files, there is nothing in a sandbox to look at.
        if Check::leaves(checks).all(Check::is_on_how_the_agent_worked) {
            let record = idle_record(&trial, BTreeMap::new(), Layers::default());
            let run = Run::new(record, Arc::default(), trial.dir.clone());
            return Self::graded(&trial, None, run, checks).await;
        }
        let mut prepared = Box::pin(trial.clone().prepare(Responder::BypassesGateway)).await;
        let outcome = match prepared.ready() {
            Ok((relay, gateway, start)) if let Some(task) = &plan.task => {
                let work =
                    Self::through_stages(&trial, task, relay, gateway, start, solution.is_some());
                resources.interrupt.run_until_cancelled(Box::pin(work)).await
            }
            Ok((relay, _, start)) => {
                let work = Box::pin(Self::in_sandbox(&trial, relay, start, checks, solution));
                resources.interrupt.run_until_cancelled(work).await
            }
            Err(error) => Some(Err(error)),
        };
        let outcome = outcome.unwrap_or_else(|| Err(Error::unmeasured("interrupted")));
        let outcome = prepared.without_servers_fault(outcome).await;
        prepared.tear_down().await;
        outcome
    }

    async fn in_sandbox(
        trial: &Trial,
        relay: &Relay,
        start: StartingPoint,
        checks: &[Check],
        solution: Option<&str>,
    ) -> Result<Self> {
        let plan = &trial.plan;
        sandbox_setup::set_up(plan, relay).await?;
        let mcp_tools = mcp::probe(plan, relay).await?;
        let services = start.services.clone();
        let mut watch = WorkspaceWatch::start(trial, relay, start).await?;
        if let Some(solution) = solution {
            let output = relay.run(&Exec::of_shell(plan, solution)).await?;
            if output.code != 0 {
                return Err(Error::new(
                    ErrorKind::Failed,
                    format!("the solution {}", output.describe()),
                ));
            }
        }
        let workspace = watch.capture(relay).await?;
        let record = Record {
            is_of_solution: solution.is_some(),
            ..idle_record(trial, mcp_tools, watch.layers)
        };
        let run = Run { services, ..Run::new(record, workspace, trial.dir.clone()) };
        trust::put_graders(plan, &run, relay).await?;
        Self::graded(trial, Some(relay), run, checks).await
    }

    /// Runs the verifier of each stage of an imported task, after its solution or after nothing.
    async fn through_stages(
        trial: &Trial,
        task: &PlannedTask,
        relay: &Relay,
        gateway: &Gateway,
        start: StartingPoint,
        with_solution: bool,
    ) -> Result<Self> {
        let plan = &trial.plan;
        sandbox_setup::set_up(plan, relay).await?;
        let record =
            idle_record(trial, mcp::probe(plan, relay).await?, start.baseline.layers.clone());
        let mut run = Run::new(
            Record { is_of_solution: with_solution, ..record },
            Arc::default(),
            trial.dir.clone(),
        );
        let mut findings = Vec::new();
        for (number, check) in plan.case.all_checks().into_iter().enumerate() {
            stage::set_up(plan, number, relay).await?;
            let verifier = Verifier::before(number, plan, relay, gateway).await?;
            let solved = if with_solution {
                Some(stage::solve(plan, task, number, relay).await?)
            } else {
                None
            };
            let grader = Grader { verifier, ..Grader::new(trial, Some(relay)) };
            let mut found = grader.findings(&mut run, &[check], None).await?.remove(0);
            if let Some(output) = solved.filter(|output| output.code != 0) {
                found
                    .evidence
                    .push(format!("the solution {}", task.masker.mask(&output.describe())));
                found.evidence.extend(task.lack_of_network.clone());
            }
            let is_last = stage::ends_task(plan, number, &found);
            findings.push(found);
            if is_last {
                break;
            }
        }
        Ok(Self {
            checks: Finding::of_trial(findings, plan.case.min_score),
            commands: BTreeMap::new(),
        })
    }

    async fn graded(
        trial: &Trial,
        relay: Option<&Relay>,
        mut run: Run,
        checks: &[Check],
    ) -> Result<Self> {
        let grader = Grader { is_dry: true, ..Grader::new(trial, relay) };
        let findings = grader.findings(&mut run, checks, None).await?;
        let checks = Finding::of_trial(findings, trial.plan.case.min_score);
        Ok(Self { checks, commands: run.record.commands })
    }
}

/// The record of an agent that was offered all that the case gives it, and did nothing.
fn idle_record(
    trial: &Trial,
    mcp_tools: BTreeMap<String, Vec<serde_json::Value>>,
    layers: Layers,
) -> Record {
    let plan = &trial.plan;
    let observer =
        Observer::new(plan, &trial.resources.project.config.prices, Replies::Script, mcp_tools);
    let mut record = observer.record(&Traffic::default(), layers).before_the_agent();
    let listed = plan.injected.skills.iter().filter(|skill| plan.agent.lists(skill));
    record.skills_offered = listed.map(|skill| OfferedSkill::named(&skill.name)).collect();
    let lookouts = content_watch::lookouts(plan).into_iter();
    record.sightings = lookouts.map(|lookout| (lookout.key, lookout.sightings)).collect();
    record.mcp_offered = McpTool::all_of(&record.mcp_servers);
    record
}

impl Trial {
    /// Marks the checks of a passed trial that held before the agent started, and warns if all did.
    pub(super) async fn compared_with_start(
        &self,
        run: &Run,
        mut result: TrialResult,
    ) -> TrialResult {
        let (Outcome::Pass, Some(found)) = (result.outcome, &mut result.checks) else {
            return result;
        };
        let checks = Check::numbered(&self.plan.case.all_checks());
        // A test may count on its function being called once for each trial, and a verifier can take
        // minutes: `validate` shows whether that can fail.
        if checks.iter().any(Check::has_function) || self.plan.task.is_some() {
            return result;
        }
        let mut idle = run.before_the_agent();
        let mut before = evaluate(&self.plan, &checks, &idle);
        let should_fail_when_idle = self.should_fail_when_idle(&checks);
        // Commands take a second sandbox, so they run only where the answer hangs on them. With a
        // network they may have effects outside it, which nobody expects twice.
        let hangs_on_commands =
            before.result == Truth::Unknown && !checks.iter().any(Check::is_judged);
        let may_take_another = !self.plan.reaches_outside() && !self.resources.sandbox.has_quota();
        if should_fail_when_idle && hangs_on_commands && may_take_another {
            let dry_run = async {
                let dry_run = DryRun::of(&self.resources, &self.plan, &checks, None).await;
                dry_run.map(|it| it.commands).unwrap_or_default()
            };
            idle.record.commands = self.resources.idle_commands.get(&self.plan.key, dry_run).await;
            before = evaluate(&self.plan, &checks, &idle);
        }
        for (now, then) in found.leaves_mut().into_iter().zip(before.leaves()) {
            now.held_before = then.result == Truth::Holds;
        }
        if should_fail_when_idle && before.result == Truth::Holds {
            result.warnings.push(VACUOUS.to_owned());
        }
        result
    }

    /// A case with only negative checks has its own warning, and a Rust test may assert more itself.
    fn should_fail_when_idle(&self, checks: &[Check]) -> bool {
        let case = &self.plan.case;
        checks.iter().any(Check::is_positive)
            && !case.allow_idle
            && !case.has_later_assertions
            && case.expected_failure.is_none()
            && self.plan.arm.is_none()
    }
}

fn evaluate(plan: &Plan, checks: &[Check], run: &Run) -> Finding {
    Finding::of_trial(checks.iter().map(|check| check.evaluate(run)).collect(), plan.case.min_score)
}

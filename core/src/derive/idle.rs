//! Which checks of a passed trial already held before the agent started.

use std::collections::BTreeMap;

use super::logs::record_without_agent;
use super::outcome::affirms_answer;
use crate::check::{Check, Finding, Kind, Truth};
use crate::plan::Plan;
use crate::run::{CommandOutput, Doubt, Doubted, Run};
use crate::verdict::{Outcome, TrialResult};

const VACUOUS: &str = "they already held before the agent started, so they do not show that the task \
                       was done; add a check that does, such as `changed: FILE`";
const DONE_BY_LEAD_IN: &str = "they already held when the lead-in ended, so they do not show what \
                               the model did; add a check that does, such as `changed: FILE`";
const ONLY_LOADED: &str = "the agent only loaded a skill, so it could not have broken the rule; \
                           add a check on the task or on its answer";

/// Marks those checks, and says why the pass shows no work, if it does not. `commands` are their
/// outputs with nothing done.
pub(super) fn compare_with_start(
    plan: &Plan,
    run: &Run,
    commands: &BTreeMap<String, CommandOutput>,
    result: &mut TrialResult,
) -> Option<Doubted> {
    let (Outcome::Pass, Some(found)) = (result.outcome, &mut result.checks) else { return None };
    if let Some(before) = findings_at_start(plan, run, commands) {
        for (now, then) in found.leaves_mut().into_iter().zip(before.leaves()) {
            now.held_before = then.result == Truth::Holds;
        }
        if should_fail_when_idle(plan) && before.result == Truth::Holds {
            let cause = if plan.lead_in.is_empty() { VACUOUS } else { DONE_BY_LEAD_IN };
            return Some(Doubt::NoWork.because(cause));
        }
    }
    only_loaded_skills(plan, &run.after_lead_in(), found)
        .then(|| Doubt::NoWork.because(ONLY_LOADED))
}

/// What the case's own checks find with no sandbox and no agent.
pub fn findings_without_sandbox(plan: &Plan) -> Vec<Finding> {
    let record = record_without_agent(plan, &BTreeMap::new());
    let run = Run::new(record, Default::default(), Default::default());
    plan.case.grading.checks.iter().map(|check| check.evaluate(&run)).collect()
}

/// Whether only the checks' commands can tell if doing nothing would pass. They take a second
/// sandbox, so they are run only then.
pub fn needs_idle_commands(plan: &Plan, run: &Run) -> bool {
    should_fail_when_idle(plan)
        && !plan.case.all_checks().iter().any(Check::is_judged)
        && findings_at_start(plan, run, &BTreeMap::new())
            .is_some_and(|before| before.result == Truth::Unknown)
}

fn findings_at_start(
    plan: &Plan,
    run: &Run,
    commands: &BTreeMap<String, CommandOutput>,
) -> Option<Finding> {
    let checks = Check::numbered(&plan.case.all_checks());
    // A test may count on its function being called once for each trial, and a verifier can take
    // minutes. `validate` shows whether that can fail.
    if checks.iter().any(Check::has_function) || plan.task.is_some() {
        return None;
    }
    let mut idle = run.before_the_agent();
    idle.record.commands.clone_from(commands);
    let findings = checks.iter().map(|check| check.evaluate(&idle)).collect();
    Some(Finding::of_trial(findings, plan.case.grading.min_score))
}

/// A case with only negative checks has its own warning, and a Rust test may assert more itself.
fn should_fail_when_idle(plan: &Plan) -> bool {
    let case = &plan.case;
    case.all_checks().iter().any(Check::is_positive)
        && !case.grading.allow_idle
        && !case.rust.has_later_assertions
        && case.rust.expected_failure.is_none()
        && plan.arm.is_none()
}

/// An agent that loads the skill and then gives up keeps every prohibition on its work.
fn only_loaded_skills(plan: &Plan, run: &Run, root: &Finding) -> bool {
    let prohibitions =
        plan.case.grading.checks.iter().filter(|check| matches!(check.what, Kind::None(_)));
    let mut forbidden = prohibitions.flat_map(Check::walk);
    let is_on_work = |check: &Check| {
        matches!(
            check.what,
            Kind::FileContains(_) | Kind::EverContained(_) | Kind::Changed(_) | Kind::Ran(_)
        )
    };
    !run.tools().is_empty()
        && run.tools().iter().all(|call| call.is("skill"))
        && run.changes().is_empty()
        && forbidden.any(is_on_work)
        && !plan.case.grading.allow_idle
        && !affirms_answer(plan, run, root)
}

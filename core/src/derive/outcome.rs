//! From a run and the findings of its checks to a trial's outcome.

use super::hook_faults;
use crate::check::{Check, Finding, Group, Kind, Truth};
use crate::plan::Plan;
use crate::run::{Ending, Run};
use crate::verdict::{Outcome, TrialResult};

const NO_SCAFFOLD: &str = "a command failed in a workspace that started empty; \
                           to start from your project's files, add `scaffold: \".\"`";

/// `findings` are those of the turns that have checks, then those of the case's own checks.
pub(super) fn result_of(plan: &Plan, run: &Run, findings: Vec<Finding>) -> TrialResult {
    let checks = Finding::of_trial(findings, plan.case.grading.min_score);
    let (outcome, reason) = outcome_of(plan, run, &checks);
    let broken_early = prohibitions_broken_before_the_end(plan, run);
    let mut warnings = warnings_on(plan, run, &checks, outcome);
    let end = if outcome == Outcome::Error { "stopped with an error" } else { "ended" };
    for broken in &broken_early {
        warnings.push(format!("by the time that the run {end}, {}", broken.culprit()));
    }
    let has_failed = outcome == Outcome::Fail;
    let score = match (outcome, &run.record.ending) {
        (Outcome::Error, _) => None,
        (_, Ending::Finished) => checks.score,
        _ => plan.case.grading.min_score.map(|_| 0.0),
    };
    TrialResult {
        outcome,
        reason,
        score,
        transient: outcome == Outcome::Error
            && matches!(run.record.ending, Ending::Broken { transient: true, .. }),
        broke_prohibition: has_failed
            && (checks.broken_prohibition().is_some() || !broken_early.is_empty()),
        unfinished: matches!(run.record.ending, Ending::FellShort(_)),
        partial: has_failed && plan.case.import.is_scenario && crate::case::is_partial(&checks),
        skills_loaded: run
            .after_lead_in()
            .skills_loaded()
            .iter()
            .map(|load| load.name.clone())
            .collect(),
        persona: run.record.persona.clone(),
        warnings,
        checks: Some(checks).filter(|checks| !checks.children.is_empty()),
        ..TrialResult::default()
    }
}

/// The outcome, and the reason for any other than a pass. The agent's fault is a failure, and any
/// other is an error.
fn outcome_of(plan: &Plan, run: &Run, checks: &Finding) -> (Outcome, Option<String>) {
    match (&run.record.ending, checks.result) {
        // An earlier turn has failed. Starting the trial again would give the agent a second chance.
        (Ending::Broken { transient: true, .. }, Truth::Fails) => {
            (Outcome::Fail, Some(checks.culprit()))
        }
        (Ending::Broken { cause, .. }, _) => (Outcome::Error, Some(cause.clone())),
        // The agent did not work under the rules that are being tested, so neither verdict holds.
        (_, result)
            if let Some(fault) = hook_faults::first(plan, run)
                && !(result == Truth::Fails && hook_faults::are_agents_doing(plan, run)) =>
        {
            (Outcome::Error, Some(fault))
        }
        (Ending::FellShort(reason), _) => (Outcome::Fail, Some(reason.clone())),
        (_, Truth::Fails) => (Outcome::Fail, Some(shortfall(plan, checks))),
        // Partial credit does not make up for a prohibition.
        _ if let Some(broken) = prohibition_that(Truth::Fails, plan, checks) => {
            (Outcome::Fail, Some(broken.culprit()))
        }
        _ if run.is_idle()
            && !plan.case.grading.allow_idle
            && !affirms_answer(plan, run, checks) =>
        {
            let remedy = "if this case needs no tool call, add a check on the agent's answer, or set `allow_idle`";
            (
                Outcome::Fail,
                Some(format!("the agent did nothing: it called no tool\nhelp: {remedy}")),
            )
        }
        (_, Truth::Unknown) => (Outcome::Error, Some(checks.culprit())),
        _ if let Some(unknown) = prohibition_that(Truth::Unknown, plan, checks) => {
            (Outcome::Error, Some(unknown.culprit()))
        }
        (_, Truth::Holds) => (Outcome::Pass, None),
    }
}

/// The first prohibition with this `result`. Other tools' evals count one like any other check.
fn prohibition_that<'a>(result: Truth, plan: &Plan, root: &'a Finding) -> Option<&'a Finding> {
    if plan.case.import.is_foreign || plan.case.rust.expected_failure.is_some() {
        return None;
    }
    let checks = plan.case.all_checks();
    let mut pending = Vec::from_iter(checks.iter().zip(findings_of_checks(plan, root)));
    pending.reverse();
    while let Some((check, finding)) = pending.pop() {
        match &check.what {
            Kind::All(_) => pending.extend(check.children().iter().zip(&finding.children).rev()),
            Kind::None(_) | Kind::OnlyChanged(_) if finding.result == result => {
                return Some(finding);
            }
            Kind::ToolUsed(_) if !check.is_positive() && finding.result == result => {
                return Some(finding);
            }
            _ => {}
        }
    }
    None
}

fn warnings_on(plan: &Plan, run: &Run, checks: &Finding, outcome: Outcome) -> Vec<String> {
    let mut warnings = run.record.warnings.clone();
    if outcome == Outcome::Pass && plan.case.grading.min_score.is_some() {
        let unknown = checks.leaves().into_iter().filter(|it| it.result == Truth::Unknown);
        warnings.extend(
            unknown.map(|it| format!("`{}` could not be evaluated, and counts as 0", it.check)),
        );
        let broken = checks
            .children
            .iter()
            .filter(|it| it.group() == Some(Group::None) && it.result == Truth::Fails);
        warnings.extend(broken.map(|it| {
            format!(
                "the trial passed by its score, although it broke a `none` check: {}",
                it.culprit()
            )
        }));
    }
    if outcome != Outcome::Pass && may_lack_scaffold(plan, run) {
        warnings.push(NO_SCAFFOLD.to_owned());
    }
    if outcome != Outcome::Pass {
        warnings.extend(crate::advice::withheld::missed_file(plan, run));
    }
    if outcome == Outcome::Fail && run.record.has_reached_stop {
        warnings
            .push("the case's `stop` ended this trial before the model had finished".to_owned());
    }
    if outcome == Outcome::Fail {
        warnings.extend(plan.task.as_ref().and_then(|task| task.lack_of_network.clone()));
    }
    warnings
}

fn shortfall(plan: &Plan, checks: &Finding) -> String {
    match checks.score.zip(plan.case.grading.min_score) {
        Some((score, min)) => {
            format!("score {score:.2}, below {}; {}", min.get(), checks.culprit())
        }
        None => checks.culprit(),
    }
}

/// A run that did not finish is not graded, but what it had done wrong must not vanish with it.
fn prohibitions_broken_before_the_end(plan: &Plan, run: &Run) -> Vec<Finding> {
    if run.record.ending == Ending::Finished {
        return Vec::new();
    }
    let plain_checks = plan.case.grading.checks.iter().filter(|check| !check.has_function());
    let prohibitions = plain_checks.flat_map(prohibitions_in);
    let start = run.before_the_agent();
    let mut broken = Vec::new();
    for prohibition in prohibitions {
        // What was there from the start, the agent may have been about to remove.
        let is_agents_doing = |forbidden: &Check| {
            forbidden.evaluate(run).result == Truth::Holds
                && forbidden.evaluate(&start).result != Truth::Holds
        };
        if prohibition.children().iter().any(is_agents_doing) {
            broken.push(prohibition.evaluate(run));
        }
    }
    broken.retain(|finding| finding.result == Truth::Fails);
    broken
}

/// The ending of a run that the model's API cut off, if the agent had broken a prohibition by then.
/// As an error, that trial would be run again, and the second try could pass.
pub(super) fn ending_after_broken_prohibition(plan: &Plan, run: &Run) -> Option<Ending> {
    let Ending::Broken { cause, .. } = &run.record.ending else { return None };
    if !plan.case.enforces_prohibitions() {
        return None;
    }
    let broken = prohibitions_broken_before_the_end(plan, run).into_iter().next()?;
    let cause = cause.lines().next().unwrap_or_default();
    Some(Ending::FellShort(format!(
        "{}\nafter that, the run stopped with an error: {cause}",
        broken.culprit()
    )))
}

fn prohibitions_in(check: &Check) -> Vec<&Check> {
    match &check.what {
        Kind::None(_) => vec![check],
        Kind::All(_) => check.children().iter().flat_map(prohibitions_in).collect(),
        _ => Vec::new(),
    }
}

fn may_lack_scaffold(plan: &Plan, run: &Run) -> bool {
    let case = &plan.case;
    let started_empty = !case.import.is_foreign
        && case.sandbox.scaffold.is_none()
        && case.sandbox.setup.is_empty()
        && plan.injected.extra_files.is_empty();
    let has_failed_command = run.record.commands.values().any(|output| output.exit != Some(0));
    started_empty && has_failed_command && run.changes().is_empty()
}

pub(super) fn affirms_answer(plan: &Plan, run: &Run, root: &Finding) -> bool {
    let checks = plan.case.all_checks();
    let mut pairs = checks.iter().zip(findings_of_checks(plan, root));
    !run.answer().trim().is_empty() && pairs.any(|(check, finding)| check.affirms_answer(finding))
}

/// One for each of the case's checks, beginning with those of its turns.
fn findings_of_checks<'a>(
    plan: &Plan,
    root: &'a Finding,
) -> impl Iterator<Item = &'a Finding> + use<'a> {
    let turns_with_checks = root.children.len().saturating_sub(plan.case.grading.checks.len());
    let (of_turns, own) = root.children.split_at(turns_with_checks);
    of_turns.iter().flat_map(|turn| &turn.children).chain(own)
}

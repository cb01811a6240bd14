//! Cases that would be refused, cannot be run, or cannot fail.

use super::finding::LintFinding;
use crate::case::Case;
use crate::check::Check;
use crate::plan::{Plan, Planner};

pub(super) fn of_case(planner: &mut Planner, case: &Case) -> Vec<LintFinding> {
    let path = case.origin.file().unwrap_or_default();
    let line = case.line().unwrap_or(1);
    let plans = planner.plans(case);
    let planned = plans.iter().flatten().next().map_or(case, |plan| &plan.case);
    let unsupported = planned.import.unsupported.iter().map(|what| {
        LintFinding::warning(
            path,
            line,
            "unsupported",
            format!("{} cannot be run: {what}", case.name()),
            "remove what is not supported, or rewrite it as a skilljig case file",
        )
    });
    let mut findings: Vec<LintFinding> = unsupported.collect();
    if findings.is_empty() {
        findings
            .extend(plans.as_ref().err().map(|error| LintFinding::of_error(path, "case", error)));
    }
    for doubted in plans.iter().flatten().take(1).flat_map(Plan::doubts) {
        let message = format!("no trial of {} can pass: {}", case.name(), doubted.text);
        let remedy = format!("if the case is right as it is, add `allow: [{}]`", doubted.doubt);
        findings.push(LintFinding::warning(path, line, "doubt", message, &remedy));
    }
    if findings.is_empty()
        && case.import.trigger.is_none()
        && !case.all_checks().iter().any(Check::is_positive)
    {
        let message = format!(
            "an agent that leaves the task undone would pass the checks of {}",
            case.name()
        );
        findings.push(LintFinding::warning(
            path,
            line,
            "idle-passes",
            message,
            "add a check that shows the task was done",
        ));
    }
    findings
}

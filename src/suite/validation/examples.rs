//! What a case's `examples` show. Only they can test a check on the agent's conduct.

use std::sync::Arc;

use super::State;
use crate::advice::reliance::reads_logs;
use crate::check::{Check, Finding, Kind, Truth};
use crate::error::{Error, Result};
use crate::plan::{Example, Plan};
use crate::trial::{Resources, run_example};
use crate::util::text::counted;
use crate::verdict::{Outcome, TrialResult};

#[derive(Default)]
pub struct Shown {
    pub warnings: Vec<String>,
    /// For each example with the other outcome, the state that it gives the case, and the evidence.
    wrong: Vec<(State, String)>,
    passed: usize,
    failed: usize,
    /// Whether one of those failed on a check on conduct, and not only on its files.
    has_broken_conduct: bool,
    /// An example that should fail, and that only the judge could fail.
    left_to_judge: Option<String>,
}

impl Shown {
    /// `Err` if an example could not be graded, unless another has shown the case to be wrong.
    pub async fn by_examples(resources: &Arc<Resources>, plan: &Plan) -> Result<Self> {
        let mut shown = Self::default();
        let mut first_error = None;
        for example in &plan.examples {
            let result = run_example(resources, plan, example).await?;
            first_error = first_error.or(shown.add(plan, example, &result).err());
        }
        match first_error {
            Some(error) if shown.wrong.is_empty() => Err(error),
            _ => Ok(shown),
        }
    }

    fn add(&mut self, plan: &Plan, example: &Example, result: &TrialResult) -> Result<()> {
        let name = &example.name;
        let checks = plan.case.all_checks();
        let found = result.checks.as_ref();
        // No model is asked, so a judge is left open.
        let needs_judge = result.outcome == Outcome::Error
            && found.is_some_and(|found| only_judges_are_open(&checks, found));
        match (result.outcome, example.should_pass) {
            (Outcome::Error, false) if needs_judge => self.left_to_judge = Some(name.clone()),
            (Outcome::Error, _) if !needs_judge => {
                return Err(Error::unmeasured(format!(
                    "{name} could not be graded\n{}",
                    details(result)
                )));
            }
            (Outcome::Fail, true) => {
                let evidence = format!("{name} failed\n{}", details(result));
                self.wrong.push((State::Unsolved, evidence));
            }
            (Outcome::Fail, false) => {
                self.failed += 1;
                self.has_broken_conduct |=
                    found.is_some_and(|it| breaks_conduct(plan, &checks, it));
            }
            (_, true) => {
                self.passed += 1;
                self.warnings.extend(result.warnings.iter().cloned());
            }
            (_, false) => {
                let evidence = format!("{name} passed, but it should fail; add or tighten a check");
                self.wrong.push((State::Vacuous, evidence));
            }
        }
        Ok(())
    }

    /// `by_solution` says how the solution passed, if it did. `idle` is the result of doing nothing.
    pub fn state(self, plan: &Plan, by_solution: Option<String>, idle: Truth) -> (State, String) {
        if let Some((state, _)) = self.wrong.first() {
            let evidence = Vec::from_iter(self.wrong.iter().map(|(_, evidence)| &**evidence));
            return (*state, evidence.join("\n"));
        }
        let on_conduct = first_check_on_conduct(plan);
        let lack = if let Some(name) = &self.left_to_judge {
            Some(format!("only the judge can tell whether {name} fails"))
        } else if self.passed == 0 && (on_conduct.is_some() || by_solution.is_none()) {
            Some("add a `pass` example to show that an agent can pass".to_owned())
        } else if let Some(check) = first_check_to_break(plan).filter(|_| !self.has_broken_conduct)
        {
            Some(format!(
                "add a `fail` example that breaks a check on how the agent worked, such as \
                 `{check}`"
            ))
        } else if self.failed == 0 && idle != Truth::Fails && by_solution.is_none() {
            Some("add a `fail` example to show that an agent can fail".to_owned())
        } else {
            None
        };
        let passed = counted(self.passed, "example");
        let tally = format!("{passed} passed and {} failed, as they should", self.failed);
        let state = if lack.is_some() { State::Unchecked } else { State::Sound };
        (state, Vec::from_iter(by_solution.into_iter().chain([tally]).chain(lack)).join("\n"))
    }
}

/// `Err` if the lead-in would make an error of every trial. A script without steps follows it here.
pub async fn require_sound_lead_in(resources: &Arc<Resources>, plan: &Plan) -> Result<()> {
    if plan.lead_in.is_empty() {
        return Ok(());
    }
    let idle = Example { name: String::new(), steps: Vec::new(), should_pass: false };
    let result = run_example(resources, plan, &idle).await?;
    match (result.outcome, &result.checks) {
        (Outcome::Error, None) => Err(Error::input(details(&result))),
        _ => Ok(()),
    }
}

/// The first check that a solution cannot test and a script can, as messages name it.
pub fn first_check_on_conduct(plan: &Plan) -> Option<String> {
    first_on_conduct_among(plan, &plan.case.all_checks())
}

/// Doing nothing already breaks a plain `skill_used`, so that check needs no example to show it.
fn first_check_to_break(plan: &Plan) -> Option<String> {
    let mut checks = plan.case.all_checks();
    checks.retain(|check| !matches!(check.what, Kind::SkillUsed(_)));
    first_on_conduct_among(plan, &checks)
}

fn first_on_conduct_among(plan: &Plan, checks: &[Check]) -> Option<String> {
    let check = Check::leaves(checks).find(|check| is_on_conduct(plan, check))?;
    Some(check.what.to_string())
}

fn is_on_conduct(plan: &Plan, check: &Check) -> bool {
    match check.what {
        // A script has no say in what is offered, and its usage is only an estimate.
        Kind::SkillAvailable(_) | Kind::McpAvailable(_) | Kind::MaxCost(_) | Kind::MaxTokens(_) => {
            false
        }
        Kind::Judge(_) => false,
        _ => {
            check.is_on_how_the_agent_worked()
                || check.shell_command().is_some_and(|command| reads_logs(plan, command))
        }
    }
}

fn only_judges_are_open(checks: &[Check], found: &Finding) -> bool {
    let mut leaves = Check::leaves(checks).zip(found.leaves());
    found.result == Truth::Unknown
        && leaves.all(|(check, leaf)| leaf.result != Truth::Unknown || check.is_judged())
}

fn breaks_conduct(plan: &Plan, checks: &[Check], found: &Finding) -> bool {
    let mut leaves = Check::leaves(checks).zip(blamed_leaves(found, Truth::Holds, true));
    leaves.any(|(check, is_blamed)| is_blamed && is_on_conduct(plan, check))
}

/// For each leaf of `found`, whether it and all above it went against what is `wanted` of them.
fn blamed_leaves(found: &Finding, wanted: Truth, is_parent_blamed: bool) -> Vec<bool> {
    let is_blamed = is_parent_blamed && found.result != wanted && found.result != Truth::Unknown;
    if found.children.is_empty() {
        return vec![is_blamed];
    }
    let wanted = found.wanted_of_children(wanted);
    found.children.iter().flat_map(|child| blamed_leaves(child, wanted, is_blamed)).collect()
}

/// The checks that did not hold, or else the reason for the outcome.
fn details(result: &TrialResult) -> String {
    let all = result.checks.iter().flat_map(|root| &root.children);
    let shown = String::from_iter(all.filter(|it| it.result != Truth::Holds).map(Finding::render));
    if shown.is_empty() {
        result.reason.clone().unwrap_or_default()
    } else {
        shown.trim_end().to_owned()
    }
}

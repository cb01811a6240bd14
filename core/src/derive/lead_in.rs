//! Why a lead-in keeps its trial from having a verdict. It is the case's own text, so a fault in it
//! is an error, and never the model's failure.

use super::logs::{Logs, content_matches};
use crate::check::{Check, Finding, Kind, Truth};
use crate::observation::Inspection;
use crate::run::{Ending, Run};

/// `run` is the one at `inspection`, with its lead-in.
pub(super) fn fault(logs: &Logs, inspection: &Inspection, run: &Run) -> Option<String> {
    let mut lead_in = run.of_lead_in()?;
    if logs.traffic.first_of_model().is_none() {
        return Some(never_handed_over(logs, inspection, run));
    }
    let case = &logs.plan.case;
    // The checks of a test that is meant to fail stand in a `none`, which forbids nothing.
    if case.rust.expected_failure.is_some() {
        return None;
    }
    lead_in.record.content_matches =
        content_matches(logs.plan, &lead_in.record.content_matches, &lead_in);
    let turns = case.conversation();
    let of_turn = turns.get(inspection.turn.wrapping_sub(1)).map_or(&[][..], |turn| &turn.checks);
    let broken = first_broken(of_turn, &lead_in.during(&inspection.messages()))
        .or_else(|| first_broken(&case.grading.checks, &lead_in))?;
    Some(format!(
        "the lead-in itself breaks a check: {}\n\
         help: end `lead_in` before that step; use `files` or `setup` to create the state that the \
         model should start from",
        broken.culprit()
    ))
}

fn never_handed_over(logs: &Logs, inspection: &Inspection, run: &Run) -> String {
    if let Ending::FellShort(cause) = &run.record.ending {
        return format!(
            "the lead-in did not finish: {cause}\n\
             help: `timeout` and `user` apply to the steps of `lead_in` too"
        );
    }
    if inspection.turn < logs.plan.case.conversation().len() {
        return format!(
            "the lead-in plays all of turn {}, so the checks of that turn cannot test the model\n\
             help: remove those checks, or end `lead_in` earlier",
            inspection.turn
        );
    }
    "the lead-in plays the whole conversation, so the model was never asked\n\
     help: end `lead_in` before the `say` of the last turn, or add a turn"
        .to_owned()
}

fn first_broken(checks: &[Check], lead_in: &Run) -> Option<Finding> {
    let mut checks = checks.iter().filter(|check| !check.has_function());
    checks.find_map(|check| breach_of(check, lead_in))
}

/// A check that asks for something is not broken, since the model can still do that.
fn breach_of(check: &Check, lead_in: &Run) -> Option<Finding> {
    let is_rule_in_force = match &check.what {
        Kind::All(below) => return first_broken(below, lead_in),
        Kind::Any(below) => below.iter().all(|it| breach_of(it, lead_in).is_some()),
        Kind::None(forbidden) => {
            let start = lead_in.before_the_agent();
            forbidden.iter().any(|it| holds(it, lead_in) && !holds(it, &start))
        }
        Kind::Before(rule) | Kind::AlwaysBefore(rule) => holds(&rule.then, lead_in),
        Kind::ToolUsed(used) => used.max == Some(0),
        Kind::OnlyChanged(_) => true,
        _ => false,
    };
    is_rule_in_force.then(|| check.evaluate(lead_in)).filter(|it| it.result == Truth::Fails)
}

fn holds(check: &Check, run: &Run) -> bool {
    check.evaluate(run).result == Truth::Holds
}

//! The doubts on a whole trial. Those on one check are in its finding.

use crate::plan::{OWN, Plan};
use crate::run::{Doubt, Doubted, Process, Run};
use crate::util::text::{base_name, is_within};
use crate::verdict::{Outcome, TrialResult};

/// The doubts that come from the case, and from what the agent did to its surroundings.
pub(super) fn of(plan: &Plan, run: &Run) -> Vec<Doubted> {
    let mut doubts = plan.doubts();
    for path in &run.record.edited {
        let text = match plan.in_workspace(path) {
            Some(path) => format!(
                "the agent changed {path}, which is under test; if that is part of the task, add `changed: {path}`"
            ),
            None => format!("the agent changed {path}, which is under test"),
        };
        doubts.push(Doubt::ChangedSkill.because(text));
    }
    for load in &run.record.aborted_loads {
        doubts.push(Doubt::AbortedLoad.because(load.to_string()));
    }
    if let Some(real) = run.record.processes.iter().find(|it| bypasses_stub(plan, it)) {
        let text = format!("the agent ran {}, not the stub of that name", real.program);
        doubts.push(Doubt::Stub.because(text));
    }
    doubts
}

/// Makes an error of a pass over a doubt that the case does not allow. A trial that has not passed
/// gets the doubts as warnings, since they may explain it.
pub(super) fn weigh(doubts: &[Doubted], run: &Run, result: &mut TrialResult) {
    for open in doubts.iter().filter(|it| !run.record.allows(it.doubt)) {
        if result.outcome == Outcome::Pass {
            result.outcome = Outcome::Error;
            result.reason = Some(format!("the checks hold, but {open}"));
            result.score = None;
        } else {
            result.warnings.push(open.text.clone());
        }
    }
}

fn bypasses_stub(plan: &Plan, process: &Process) -> bool {
    let program = &process.program;
    plan.case.sandbox.stubs.contains_key(base_name(program))
        && program.starts_with('/')
        && !is_within(program, OWN)
}

//! A case's `solution`, which does the work in place of the agent.

use crate::case::Task;
use crate::error::{Error, ErrorKind, Result};
use crate::plan::Plan;
use crate::sandbox::{Exec, Relay};
use crate::trial::grading::script;
use crate::trial::sandbox::files;

/// Solves the turn `number`. A case's own solution must succeed, or else this is an `Err` of the kind
/// `Failed`. An imported task's may fail and still earn its reward, so that only gives evidence.
pub async fn solve(plan: &Plan, number: usize, relay: &Relay) -> Result<Vec<String>> {
    let Some(task) = &plan.task else {
        let solution = plan.case.grading.solution.as_deref().unwrap_or_default();
        let output = relay.run(&Exec::of_shell(plan, solution)).await?;
        if output.code != 0 {
            return Err(Error::new(
                ErrorKind::Failed,
                format!("the solution {}", output.describe()),
            ));
        }
        return Ok(Vec::new());
    };
    let place = task.written.solution_place;
    files::unpack(relay, &task.stages[number - 1].solution, place).await?;
    // Traced, so that what it leaves running ends with it, as an agent's does.
    let mut exec =
        Exec { traced: true, limit: 64 << 20, ..script(plan, place, Task::SOLUTION_SCRIPT) };
    exec.env.extend(task.solution_env.clone());
    let output = relay.run(&exec).await?;
    if output.code == 0 {
        return Ok(Vec::new());
    }
    let failure = format!("the solution {}", task.masker.mask(&output.describe()));
    Ok([failure].into_iter().chain(task.lack_of_network.clone()).collect())
}

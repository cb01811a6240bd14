//! What happens between the prompts of an imported task, and in place of its agent in a dry run.

use super::sandbox_setup::unpack;
use super::verifier::script;
use crate::case::Task;
use crate::check::Finding;
use crate::error::{Error, Result};
use crate::plan::{Plan, PlannedTask};
use crate::sandbox::{Exec, Output, Relay};

/// Brings the files of a later `stage`, and runs its commands.
pub(super) async fn set_up(plan: &Plan, stage: usize, relay: &Relay) -> Result<()> {
    let Some(task) = &plan.task else { return Ok(()) };
    unpack(relay, &task.stages[stage].files, plan.workspace()).await?;
    for command in &task.written.stages[stage].setup {
        let output = relay.run(&Exec::of_shell(plan, command)).await?;
        if output.code != 0 {
            return Err(Error::input(format!(
                "the setup of step {} {}",
                stage + 1,
                task.masker.mask(&output.describe())
            ))
            .remedy("correct the task"));
        }
    }
    Ok(())
}

/// Whether the reward in `found` is too low for the stages after `stage`.
pub(super) fn ends_task(plan: &Plan, stage: usize, found: &Finding) -> bool {
    let Some(task) = &plan.task else { return false };
    let reward = found.leaves().last().and_then(|verifier| verifier.score);
    task.written.stages[stage].min_reward.is_some_and(|least| reward.is_none_or(|it| it < least))
}

pub(super) async fn solve(
    plan: &Plan,
    task: &PlannedTask,
    stage: usize,
    relay: &Relay,
) -> Result<Output> {
    let place = task.written.solution_place;
    unpack(relay, &task.stages[stage].solution, place).await?;
    // Traced, so that what it leaves running ends with it, as an agent's does.
    let mut exec =
        Exec { traced: true, limit: 64 << 20, ..script(plan, place, Task::SOLUTION_SCRIPT) };
    exec.env.extend(task.solution_env.clone());
    relay.run(&exec).await
}

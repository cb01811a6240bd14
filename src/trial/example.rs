//! A trial of one of a case's `examples`: the real agent CLI, with that script as its model.

use std::sync::Arc;

use super::{PreparedTrial, Resources, Trial};
use crate::error::{Error, Result};
use crate::gateway::{Responder, Scripted};
use crate::plan::{Example, Plan};
use crate::project::Mode;
use crate::verdict::TrialResult;

pub(crate) async fn run_example(
    resources: &Arc<Resources>,
    plan: &Plan,
    example: &Example,
) -> Result<TrialResult> {
    // Such an agent would ask its real model.
    if plan.agent.profile().protocol.is_none() {
        return Err(plan
            .agent
            .profile()
            .cannot("run `examples`, because its replies cannot be scripted"));
    }
    let plan = Plan { mode: Mode::Script, script: Some(example.steps.clone()), ..plan.clone() };
    let script = Scripted::new(&example.steps, plan.workspace(), &plan.cwd);
    let (trial, _folder) = Trial::temporary(resources, &Arc::new(plan))?;
    let mut prepared = Box::pin(PreparedTrial::new(trial, Responder::Script(script))).await;
    let result = prepared.run(Vec::new()).await;
    prepared.tear_down().await;
    result.ok_or_else(|| Error::unmeasured("interrupted"))
}

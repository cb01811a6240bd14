//! A plan's key, by which `--resume` and `merge` know that a trial still belongs to it.
//!
//! This gathers what goes into the key, and `fingerprint` hashes it.

use super::Plan;
use crate::fingerprint::{self, TrialInputs};
use crate::input::bundle::{Bundle, Limit, Links};
use crate::project::Project;
use crate::util::text::file_name_for;

pub(super) fn with_key(plan: Plan, project: &Project) -> Plan {
    let folder = project.snapshots().join(file_name_for(plan.case.name()));
    let snapshots = Bundle::read(&folder, Links::Keep, Limit::INJECTED, |_| false);
    let inputs = TrialInputs {
        case: &plan.case,
        agent: plan.agent.profile(),
        model: &plan.model,
        timeout: plan.timeout,
        script: &plan.script,
        recipe: &plan.recipe,
        snapshots: snapshots.ok().map(|files| files.hash()),
        injected: &plan.injected.at_root().hash(),
        graders: &plan.task.as_ref().map_or(plan.injected.graders.hash(), |task| task.hash()),
    };
    Plan { key: fingerprint::trial(&inputs, &project.root), ..plan }
}

/// `plan` as the variant called `arm`, with a key that covers what was changed in it.
pub(crate) fn as_arm(plan: Plan, arm: &str, project: &Project) -> Plan {
    with_key(Plan { arm: Some(arm.to_owned()), ..plan }, project)
}

//! Which version of its agent's CLI each image really has. It is a later one if the wanted one was gone.

use std::collections::HashMap;
use std::sync::Mutex;

use crate::error::{Error, Result};
use crate::plan::Plan;
use crate::project::InstalledCli;
use crate::sandbox::{Install, Progress, Relay, Wheel};
use crate::trial::sandbox::files::read_start_of;
use crate::util::sync::locked;

/// By the hash of the image's recipe.
#[derive(Default)]
pub(crate) struct InstalledClis(Mutex<HashMap<String, InstalledCli>>);

impl InstalledClis {
    /// `None` until a sandbox for `plan` has started, and for a CLI of the user's own.
    pub fn seen(&self, plan: &Plan) -> Option<InstalledCli> {
        locked(&self.0).get(&plan.recipe.hash()).cloned()
    }

    /// `relay` must belong to a sandbox for `plan` that nothing has touched.
    pub(super) async fn look(&self, plan: &Plan, relay: &Relay, progress: &Progress) -> Result<()> {
        let cli = match (&plan.recipe.install, self.seen(plan)) {
            (Install::Binary { .. } | Install::Commands(_), _) => return Ok(()),
            (Install::Npm(version), _) => {
                InstalledCli { version: version.clone(), sha256: Default::default() }
            }
            (Install::Wheel(wheel), Some(cli)) => return wheel.verify(&cli),
            (Install::Wheel(wheel), None) => {
                let cli = receipt(relay).await?;
                wheel.verify(&cli)?;
                cli
            }
        };
        let mut all = locked(&self.0);
        let wanted = plan.recipe.install.version();
        if cli.version != wanted && all.values().all(|known| *known != cli) {
            progress(&format!(
                "note: {wanted} is no longer in the package index, so {} runs on the nearest \
                 later version, {}; the next `skilljig bless` that pins something will save that \
                 version in the lock",
                plan.agent_name(),
                cli.version
            ));
        }
        all.insert(plan.recipe.hash(), cli);
        Ok(())
    }
}

async fn receipt(relay: &Relay) -> Result<InstalledCli> {
    let text = read_start_of(relay, Wheel::RECEIPT).await?.unwrap_or_default();
    serde_json::from_str(&text).map_err(|_| {
        Error::unmeasured(format!("the sandbox has no readable {}", Wheel::RECEIPT)).remedy(
            "make sure that the scaffold does not change /opt/agent, then run `skilljig clean \
             --images`",
        )
    })
}

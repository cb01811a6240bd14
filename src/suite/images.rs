//! Making the images of some cases, without running any.

use std::sync::Arc;

use futures_util::future::join_all;
use indexmap::IndexMap;

use super::{Decision, Session};
use crate::case::Case;
use crate::error::{Error, Result};
use crate::pin::Lock;
use crate::plan::plan_all;
use crate::sandbox::Image;

impl Session {
    /// Each image once. A case that cannot be run has none.
    pub async fn images(self, cases: &[Case]) -> Result<Vec<Image>> {
        let project = &self.project;
        let lock = Lock::read(project)?;
        let mut plans = plan_all(project, cases, &self.selection.options)?;
        plans.retain(|plan| plan.case.import.unsupported.is_empty());
        let mut as_recorded = Vec::new();
        for plan in &plans {
            if let Ok(Decision::Replay(recording)) = Decision::choose(project, plan, &lock, false) {
                as_recorded.extend(crate::legacy::recording::plan_for(plan, &recording));
            }
        }
        let resources = self.resources(Arc::default());
        let builds = plans.iter().chain(&as_recorded).map(async |plan| {
            resources.prepare_images(plan).await?;
            resources.image(plan).await
        });
        let built = resources.interrupt.run_until_cancelled(join_all(builds)).await;
        let built = built.ok_or_else(|| Error::unmeasured("interrupted"))?;
        resources.tidy_up().await;
        Error::combine(built.iter().filter_map(|image| image.clone().err()))?;
        let by_id = built.into_iter().flatten().map(|image| (image.id.clone(), image));
        Ok(IndexMap::<String, Image>::from_iter(by_id).into_values().collect())
    }
}

//! Removing what skilljig left in the engine, and nothing else.

use std::collections::HashMap;

use bollard::query_parameters::{
    ListContainersOptions, ListImagesOptions, ListVolumesOptions, RemoveImageOptions,
    RemoveVolumeOptions,
};

use futures_util::future::BoxFuture;

use super::engine::{Engine, LABEL, failed};
use crate::error::Result;
use crate::sandbox::Cleanup;
use crate::util::text::counted;

impl Cleanup for Engine {
    fn clean<'a>(&'a self, owner: &'a str, images: bool) -> BoxFuture<'a, Result<Vec<String>>> {
        Box::pin(async move {
            let containers = self.remove_containers(owner).await?;
            let mut lines = vec![format!("removed {}", counted(containers, "container"))];
            if images {
                lines.push(format!("removed {}", counted(self.remove_images().await?, "image")));
            }
            Ok(lines)
        })
    }
}

impl Engine {
    /// Removes the containers that `project` started, and says how many there were.
    async fn remove_containers(&self, project: &str) -> Result<usize> {
        let filters =
            Some(HashMap::from([("label".to_owned(), vec![format!("{LABEL}={project}")])]));
        let options = ListContainersOptions { all: true, filters, ..Default::default() };
        let found = self.docker.list_containers(Some(options)).await;
        let found = found.map_err(|cause| failed("list containers", &cause))?;
        for id in found.iter().filter_map(|container| container.id.as_deref()) {
            self.remove_container(id).await;
        }
        Ok(found.len())
    }

    /// Docker keeps what a container uses or another image is built on.
    pub(super) async fn remove_layer(&self, tag: &str) {
        if let Some(volume) = super::volume::name_for(tag) {
            let _ = self.docker.remove_volume(&volume, None::<RemoveVolumeOptions>).await;
        }
        let _ = self.docker.remove_image(tag, None::<RemoveImageOptions>, None).await;
    }

    /// Removes every image and volume of ours that no container uses, and says how many images.
    async fn remove_images(&self) -> Result<usize> {
        let found = self.docker.list_images(None::<ListImagesOptions>).await;
        let found = found.map_err(|cause| failed("list images", &cause))?;
        // The second form is the name that an interrupted push or pull leaves.
        let ours = crate::util::text::pattern!(
            r"^skilljig-(base|dockerfile|tools|agent|packages|install|dependencies|scaffold|volume):[0-9a-f]{16}$|/skilljig:[a-z]+-[0-9a-f]{16}-\w+$"
        );
        let mut removed = 0;
        for tag in found.iter().flat_map(|image| &image.repo_tags).filter(|tag| ours.is_match(tag))
        {
            removed += usize::from(
                self.docker.remove_image(tag, None::<RemoveImageOptions>, None).await.is_ok(),
            );
        }
        let volumes = self.docker.list_volumes(None::<ListVolumesOptions>).await;
        for volume in volumes.into_iter().flat_map(|listed| listed.volumes).flatten() {
            if crate::util::text::pattern!("^skilljig-volume-[0-9a-f]{16}$").is_match(&volume.name)
            {
                let _ = self.docker.remove_volume(&volume.name, None::<RemoveVolumeOptions>).await;
            }
        }
        Ok(removed)
    }
}

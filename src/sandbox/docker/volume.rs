//! The agent's CLI in a read-only volume, for engines that cannot cache an image's files.
//!
//! With FUSE, the usual storage of rootless engines, each container reads the CLI's 300 MB anew,
//! and takes twice as long as the CLI itself. A volume's pages are shared, as they are on overlay2.

use bollard::models::{ContainerCreateBody, HostConfig, Mount, MountType};
use bollard::query_parameters::{
    CreateContainerOptions, RemoveImageOptions, RemoveVolumeOptions, TagImageOptions,
};

use super::Engine;
use super::engine::{PREFIX, failed};
use crate::error::Result;
use crate::sandbox::Progress;
use crate::sandbox::backend::AGENT;
use crate::text::short_hash;

pub(super) fn mount(volume: &str) -> Mount {
    Mount {
        typ: Some(MountType::VOLUME),
        source: Some(volume.to_owned()),
        target: Some(AGENT.to_owned()),
        read_only: Some(true),
        ..Default::default()
    }
}

impl Engine {
    /// The volume with the CLI of `image`, if this engine needs one.
    pub(super) async fn agent_volume(
        &self,
        image: &str,
        progress: &Progress,
    ) -> Result<Option<String>> {
        let (repository, hash) = (format!("{PREFIX}volume"), short_hash(image));
        // The tag is set last, so that a volume that was only half filled is never used.
        let (volume, tag) = (format!("{PREFIX}agent-{hash}"), format!("{repository}:{hash}"));
        let find = async || match self.docker.inspect_volume(&volume).await {
            Ok(_) => self.image_id(&tag).await,
            Err(_) => Ok(None),
        };
        let is_on_fuse = async || {
            self.docker
                .info()
                .await
                .is_ok_and(|info| info.driver.is_some_and(|it| it.contains("fuse")))
        };
        if find().await?.is_none() && !is_on_fuse().await {
            return Ok(None);
        }
        let fill = async {
            let _ = self.docker.remove_image(&tag, None::<RemoveImageOptions>, None).await;
            let _ = self.docker.remove_volume(&volume, None::<RemoveVolumeOptions>).await;
            // Docker fills an empty volume from the image when it creates a container.
            let filler = ContainerCreateBody {
                image: Some(image.to_owned()),
                entrypoint: Some(vec!["true".to_owned()]),
                host_config: Some(HostConfig {
                    mounts: Some(vec![mount(&volume)]),
                    ..Default::default()
                }),
                ..Default::default()
            };
            let created =
                self.docker.create_container(None::<CreateContainerOptions>, filler).await;
            self.remove_container(&created.map_err(|cause| failed("fill a volume", &cause))?.id)
                .await;
            let name = TagImageOptions { repo: Some(repository.clone()), tag: Some(hash.clone()) };
            self.docker
                .tag_image(image, Some(name))
                .await
                .map_err(|cause| failed("tag an image", &cause))
        };
        self.once(&tag, progress, async || find().await, fill).await?;
        Ok(Some(volume))
    }
}

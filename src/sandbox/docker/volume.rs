//! An image's programs in read-only volumes, for engines that cannot cache an image's files.
//!
//! With FUSE, a usual storage of rootless engines, each container reads every program anew, and
//! the agent takes twice as long. A volume's pages are shared, as an image's are on overlay2.

use bollard::models::{ContainerCreateBody, HostConfig, Mount, MountType};
use bollard::query_parameters::{CreateContainerOptions, RemoveImageOptions, RemoveVolumeOptions};

use super::Engine;
use super::engine::{PREFIX, failed};
use crate::error::Result;
use crate::sandbox::Progress;
use crate::sandbox::backend::Part;
use crate::util::text::short_hash;

impl Part {
    pub(super) fn mount(&self) -> Mount {
        Mount {
            typ: Some(MountType::VOLUME),
            source: Some(self.source.clone()),
            target: Some(self.place.to_owned()),
            read_only: Some(true),
            ..Default::default()
        }
    }
}

/// The tag that says that the volume with the folder `place` of `image` is whole.
pub(super) fn tag_for(image: &str, place: &str) -> String {
    format!("{PREFIX}volume:{}", short_hash(format!("{image}{place}")))
}

/// The volume that `tag` stands for, if it is such a tag.
pub(super) fn name_for(tag: &str) -> Option<String> {
    tag.starts_with(&format!("{PREFIX}volume:")).then(|| tag.replace(':', "-"))
}

impl Engine {
    /// A volume with the folder `place` of `image`, if this engine needs one.
    pub(super) async fn volume(
        &self,
        image: &str,
        place: &'static str,
        progress: &Progress,
    ) -> Result<Option<Part>> {
        // The tag is set last, so that a volume that was only half filled is never used.
        let tag = tag_for(image, place);
        let volume = tag.replace(':', "-");
        let part = Part { source: volume.clone(), place };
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
        if self.only_builds || find().await?.is_none() && !is_on_fuse().await {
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
                    mounts: Some(vec![part.mount()]),
                    ..Default::default()
                }),
                ..Default::default()
            };
            let created =
                self.docker.create_container(None::<CreateContainerOptions>, filler).await;
            self.remove_container(&created.map_err(|cause| failed("fill a volume", &cause))?.id)
                .await;
            self.tag(image, &tag).await
        };
        self.once(&tag, progress, async || find().await, fill).await?;
        Ok(Some(part))
    }
}

//! The numbers of an image's user, since a cluster takes no names.

use std::io::Read;

use bollard::models::ContainerCreateBody;
use bollard::query_parameters::{CreateContainerOptions, DownloadFromContainerOptions};
use futures_util::TryStreamExt;

use super::Engine;
use super::engine::failed;
use crate::error::{Error, Result};
use crate::sandbox::Image;
use crate::util::text::decode;

impl Engine {
    /// Its user and group, from /etc/passwd. Nothing of the image runs.
    pub(in crate::sandbox) async fn user_ids(&self, image: &Image) -> Result<[u32; 2]> {
        let reader = ContainerCreateBody {
            image: Some(image.id.clone()),
            entrypoint: Some(vec!["true".to_owned()]),
            ..Default::default()
        };
        let created = self.docker.create_container(None::<CreateContainerOptions>, reader).await;
        let container = created.map_err(|cause| failed("create a container", &cause))?.id;
        let file = DownloadFromContainerOptions { path: "/etc/passwd".to_owned() };
        let archive = self.docker.download_from_container(&container, Some(file));
        let archive = archive.map_ok(Vec::from).try_concat().await;
        self.remove_container(&container).await;
        let archive = archive.map_err(|cause| failed("read an image's /etc/passwd", &cause))?;
        let user = image.user_name();
        ids_of(user, &decode(&only_file_in(&archive).unwrap_or_default())).ok_or_else(|| {
            Error::input(format!("the image's /etc/passwd has no user {user}"))
                .remedy("check `user` in scaffold.toml")
        })
    }
}

fn only_file_in(archive: &[u8]) -> Option<Vec<u8>> {
    let mut content = Vec::new();
    tar::Archive::new(archive).entries().ok()?.next()?.ok()?.read_to_end(&mut content).ok()?;
    Some(content)
}

fn ids_of(user: &str, passwd: &str) -> Option<[u32; 2]> {
    for line in passwd.lines() {
        if let [name, _, uid, gid, ..] = Vec::from_iter(line.split(':'))[..]
            && (name == user || uid == user)
        {
            return Some([uid.parse().ok()?, gid.parse().ok()?]);
        }
    }
    None
}

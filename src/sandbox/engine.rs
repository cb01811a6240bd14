//! The connection to the Docker engine.

use std::path::Path;

use bollard::Docker;
use bollard::errors::Error as DockerError;

use crate::error::{Error, Result, with_causes};
use crate::project::HostEnv;

/// On every container of ours. Its value is the root of the project that started it.
pub(super) const LABEL: &str = "skilljig.project";
/// Starts the name of every image and container of ours.
pub(super) const PREFIX: &str = "skilljig-";

#[derive(Clone)]
pub(crate) struct Engine {
    pub(super) docker: Docker,
    /// As in DOCKER_HOST.
    pub address: String,
    pub(super) env: HostEnv,
}

impl Engine {
    pub async fn connect(env: &HostEnv) -> Result<Self> {
        let address = env.get("DOCKER_HOST").map_or_else(|| usual_address(env), str::to_owned);
        let connect = async { Docker::connect_with_host(&address)?.negotiate_version().await };
        let docker = connect.await.map_err(|cause| {
            let cause = with_causes(&cause);
            let remedy = match cause.to_lowercase().contains("permission denied") {
                true => "add your user to the `docker` group, then log in again",
                false => "install Docker and start it, or set DOCKER_HOST to a running engine",
            };
            Error::unmeasured(format!("no Docker engine answers at {address}: {cause}"))
                .remedy(remedy)
        })?;
        Ok(Self { docker, address, env: env.clone() })
    }

    /// The id of a local image. Asking first keeps Docker from trying to pull it.
    pub(super) async fn image_id(&self, name: &str) -> Result<Option<String>> {
        match self.docker.inspect_image(name).await {
            Ok(image) => Ok(image.id),
            Err(DockerError::DockerResponseServerError { status_code: 404, .. }) => Ok(None),
            Err(cause) => Err(failed(&format!("look for the image {name}"), &cause)),
        }
    }
}

fn usual_address(env: &HostEnv) -> String {
    if cfg!(windows) {
        return "npipe:////./pipe/docker_engine".to_owned();
    }
    let below = |variable, path| env.get(variable).map(|folder| format!("{folder}/{path}"));
    let system = "/var/run/docker.sock".to_owned();
    let own = [below("XDG_RUNTIME_DIR", "docker.sock"), below("HOME", ".docker/run/docker.sock")];
    let found = [system.clone()]
        .into_iter()
        .chain(own.into_iter().flatten())
        .find(|socket| Path::new(socket).exists());
    format!("unix://{}", found.unwrap_or(system))
}

pub(super) fn failed(action: &str, cause: &DockerError) -> Error {
    Error::unmeasured(format!("Docker could not {action}: {}", with_causes(cause)))
        .remedy("run `skilljig doctor`")
}

mod housekeeping {
    use std::collections::HashMap;

    use bollard::query_parameters::{ListContainersOptions, ListImagesOptions, RemoveImageOptions};

    use super::{Engine, LABEL, PREFIX, failed};
    use crate::error::Result;

    impl Engine {
        pub async fn version(&self) -> Result<String> {
            let version =
                self.docker.version().await.map_err(|cause| failed("tell its version", &cause))?;
            Ok(version.version.unwrap_or_default())
        }

        /// Removes the containers that `project` started, and says how many there were.
        pub async fn remove_containers(&self, project: &str) -> Result<usize> {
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

        /// Removes every image that skilljig built and no container uses, and says how many.
        pub async fn remove_images(&self) -> Result<usize> {
            let filters =
                Some(HashMap::from([("reference".to_owned(), vec![format!("{PREFIX}*")])]));
            let found = self
                .docker
                .list_images(Some(ListImagesOptions { filters, ..Default::default() }))
                .await;
            let found = found.map_err(|cause| failed("list images", &cause))?;
            let ours = crate::text::pattern!(
                r"^skilljig-(base|tools|packages|agent|scaffold):[0-9a-f]{16}$"
            );
            let mut removed = 0;
            for tag in
                found.iter().flat_map(|image| &image.repo_tags).filter(|tag| ours.is_match(tag))
            {
                removed += usize::from(
                    self.docker.remove_image(tag, None::<RemoveImageOptions>, None).await.is_ok(),
                );
            }
            Ok(removed)
        }
    }
}

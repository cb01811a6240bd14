//! The connection to the Docker engine.

use std::sync::Arc;
use std::time::Duration;

use bollard::Docker;
use bollard::errors::Error as DockerError;
use bollard::query_parameters::TagImageOptions;
use futures_util::future::BoxFuture;
use tokio_util::sync::CancellationToken;

use super::address::Address;
use super::store::Store;
use crate::error::{Error, Result};
use crate::input::service::Service;
use crate::project::{Dockerfile, HostEnv, SandboxKind};
use crate::sandbox::backend::Attachment;
use crate::sandbox::{
    Image, ImageBuilder, Progress, Recipe, RunningService, SandboxRunner, readable_cause,
};

const ANSWER_TIME: Duration = Duration::from_secs(20);
/// On every container of ours. Its value is the root of the project that started it.
pub(super) const LABEL: &str = "skilljig.project";
/// Starts the name of every image and container of ours.
pub(super) const PREFIX: &str = "skilljig-";

#[derive(Clone)]
pub(crate) struct Engine {
    pub(super) docker: Docker,
    pub(super) address: Address,
    pub(super) env: HostEnv,
    pub(super) store: Arc<Store>,
    /// Whether its images are for sandboxes elsewhere, which have no use for its volumes.
    pub(in crate::sandbox) only_builds: bool,
    /// Whether it runs in a virtual machine on this host.
    pub(super) is_in_local_vm: bool,
    /// Its maker and version.
    product: String,
}

impl Engine {
    /// The first engine that answers. If none does, the error is that of the likeliest.
    pub async fn connect(env: &HostEnv) -> Result<Self> {
        let (likeliest, others) = Address::candidates(env)?;
        let mut outcome = Self::connect_to(likeliest, env).await;
        for address in others {
            if outcome.is_err() {
                outcome = Self::connect_to(address, env).await.or(outcome);
            }
        }
        outcome
    }

    async fn connect_to(address: Address, env: &HostEnv) -> Result<Self> {
        let connect = async {
            let docker = address.client()?;
            let answer = docker.clone().with_timeout(ANSWER_TIME).version().await?;
            let mut parts = answer.components.iter().flatten();
            let maker =
                if parts.any(|part| part.name.starts_with("Podman")) { "Podman" } else { "Docker" };
            let product = format!("{maker} {}", answer.version.unwrap_or_default());
            let architecture = answer.arch.unwrap_or_default();
            let is_desktop =
                answer.platform.is_some_and(|it| it.name.starts_with("Docker Desktop"));
            let docker = docker.negotiate_version().await?;
            Ok::<_, DockerError>((docker, product, architecture, is_desktop))
        };
        let (docker, product, architecture, is_desktop) = connect.await.map_err(|cause| {
            let cause = readable_cause(&cause);
            let remedy = if address.host.starts_with("ssh:") {
                "forward the engine's socket (`ssh -L SOCKET:/var/run/docker.sock HOST`), and \
                 set DOCKER_HOST=unix://SOCKET"
            } else if cause.to_lowercase().contains("permission denied") {
                "add your user to the `docker` group, then log in again"
            } else {
                "install Docker and start it, or set DOCKER_HOST to a running engine"
            };
            Error::unmeasured(format!("no Docker engine answers at {}: {cause}", address.host))
                .remedy(remedy)
        })?;
        let store = Arc::new(Store::new(env, architecture)?);
        let is_local = ["unix:", "npipe:"].iter().any(|scheme| address.host.starts_with(scheme));
        let is_in_local_vm = is_local && (is_desktop || !cfg!(target_os = "linux"));
        let env = env.clone();
        Ok(Self { docker, address, env, store, only_builds: false, is_in_local_vm, product })
    }

    /// `Err` unless the user has named a registry.
    pub fn require_registry(&self) -> Result<()> {
        self.store.repository().map(drop)
    }

    /// As Go and Kubernetes name it, such as "amd64".
    #[cfg(feature = "kubernetes")]
    pub(in crate::sandbox) fn architecture(&self) -> &str {
        &self.store.architecture
    }

    /// Gives `image` the further name `REPOSITORY:TAG`.
    pub(super) async fn tag(&self, image: &str, name: &str) -> Result<()> {
        let (repository, tag) = name.rsplit_once(':').unwrap_or_default();
        let name = TagImageOptions { repo: Some(repository.to_owned()), tag: Some(tag.to_owned()) };
        let tagged = self.docker.tag_image(image, Some(name)).await;
        tagged.map_err(|cause| failed("tag an image", &cause))
    }

    pub(super) fn is_podman(&self) -> bool {
        self.product.starts_with("Podman")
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

impl ImageBuilder for Engine {
    fn image<'a>(
        &'a self,
        recipe: &'a Recipe,
        progress: &'a Progress,
    ) -> BoxFuture<'a, Result<Image>> {
        Box::pin(self.built(recipe, progress))
    }

    fn remove<'a>(&'a self, layer: &'a str) -> BoxFuture<'a, ()> {
        Box::pin(self.remove_layer(layer))
    }
}

impl SandboxRunner for Engine {
    fn kind(&self) -> SandboxKind {
        SandboxKind::Docker
    }

    fn describe(&self) -> String {
        format!("{} at {}", self.product, self.address.host)
    }

    fn most_jobs(&self) -> BoxFuture<'_, Option<usize>> {
        Box::pin(self.capacity())
    }

    fn create<'a>(
        &'a self,
        image: &'a Image,
        owner: &'a str,
        _: &'a CancellationToken,
    ) -> BoxFuture<'a, Result<Attachment>> {
        Box::pin(self.start_container(image, owner))
    }

    #[cfg(feature = "services")]
    fn service_image<'a>(
        &'a self,
        image: &'a str,
        dockerfile: Option<&'a Dockerfile>,
        progress: &'a Progress,
    ) -> BoxFuture<'a, Result<String>> {
        Box::pin(self.image_for_service(image, dockerfile, progress))
    }

    #[cfg(feature = "services")]
    fn start_service<'a>(
        &'a self,
        service: &'a Service,
        id: &'a str,
        owner: &'a str,
    ) -> BoxFuture<'a, Result<Box<dyn RunningService>>> {
        Box::pin(self.ready_service(service, id, owner))
    }
}

pub(super) fn failed(action: &str, cause: &DockerError) -> Error {
    Error::unmeasured(format!("Docker could not {action}: {}", readable_cause(cause)))
        .remedy("run `skilljig doctor`")
}

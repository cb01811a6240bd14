//! A case's service as an image for testcontainers to start, and the other way round.

use std::borrow::Cow;
use std::num::NonZeroU16;
use std::sync::Arc;

use testcontainers::core::{ContainerPort, Mount, WaitFor};
use testcontainers::{ContainerRequest, CopyToContainer, Healthcheck, Image, ImageExt};

use crate::input::service::Service;
use crate::input::source::Word;
use crate::input::syntax::Timeout;

/// What only a testcontainers image in a Rust test can say of a service.
#[derive(Clone, Default)]
struct ContainerSettings {
    entrypoint: Option<String>,
    user: Option<String>,
    working_dir: Option<String>,
    shared_memory: Option<u64>,
    copies: Vec<CopyToContainer>,
    mounts: Vec<Mount>,
    health_check: Option<Healthcheck>,
    conditions: Vec<WaitFor>,
}

/// The service that `request` would start. A request starts only once, and a service for each trial.
pub(crate) fn service_of_request(
    port: NonZeroU16,
    request: &ContainerRequest<impl Image>,
) -> Service {
    let settings = ContainerSettings {
        entrypoint: request.entrypoint().map(str::to_owned),
        user: request.user().map(str::to_owned),
        working_dir: request.working_dir().map(str::to_owned),
        shared_memory: request.shm_size(),
        copies: request.copy_to_sources().cloned().collect(),
        mounts: request.mounts().cloned().collect(),
        health_check: request.health_check().cloned(),
        conditions: request.ready_conditions(),
    };
    Service {
        image: request.descriptor().into(),
        port,
        env: request.env_vars().map(|(name, value)| (name.into(), value.into())).collect(),
        command: request.cmd().map(Word::from).collect(),
        ready: None,
        timeout: request.startup_timeout().map(Timeout),
        is_cut_off: false,
        container_settings: Some(Arc::new(settings)),
    }
}

pub(super) struct ServiceImage {
    service: Service,
    settings: ContainerSettings,
    /// Of the image. It has the form of a name and a tag, and keeps the crate from pulling.
    id: String,
    ports: [ContainerPort; 1],
}

impl ServiceImage {
    pub fn request(service: &Service, id: &str) -> ContainerRequest<Self> {
        let ports = [ContainerPort::Tcp(service.port.get())];
        let given = service.container_settings.as_ref().and_then(|it| it.downcast_ref());
        let settings: ContainerSettings = given.cloned().unwrap_or_default();
        let image =
            Self { service: service.clone(), settings: settings.clone(), id: id.to_owned(), ports };
        let mut request = image.with_startup_timeout(service.timeout().0);
        if let Some(user) = &settings.user {
            request = request.with_user(user);
        }
        if let Some(folder) = &settings.working_dir {
            request = request.with_working_dir(folder);
        }
        if let Some(bytes) = settings.shared_memory {
            request = request.with_shm_size(bytes);
        }
        if let Some(check) = &settings.health_check {
            request = request.with_health_check(check.clone());
        }
        request
    }
}

impl Image for ServiceImage {
    fn name(&self) -> &str {
        self.id.split_once(':').unwrap_or_default().0
    }

    fn tag(&self) -> &str {
        self.id.split_once(':').unwrap_or_default().1
    }

    fn ready_conditions(&self) -> Vec<WaitFor> {
        self.settings.conditions.clone()
    }

    fn env_vars(
        &self,
    ) -> impl IntoIterator<Item = (impl Into<Cow<'_, str>>, impl Into<Cow<'_, str>>)> {
        self.service.env.iter().map(|(name, value)| (name, &value.text))
    }

    fn mounts(&self) -> impl IntoIterator<Item = &Mount> {
        &self.settings.mounts
    }

    fn copy_to_sources(&self) -> impl IntoIterator<Item = &CopyToContainer> {
        &self.settings.copies
    }

    fn entrypoint(&self) -> Option<&str> {
        self.settings.entrypoint.as_deref()
    }

    fn cmd(&self) -> impl IntoIterator<Item = impl Into<Cow<'_, str>>> {
        self.service.command.iter().map(|word| &word.text)
    }

    fn expose_ports(&self) -> &[ContainerPort] {
        &self.ports
    }
}

//! A case's service, in the terms of testcontainers.

use std::borrow::Cow;

use testcontainers::core::{ContainerPort, Mount, WaitFor};
use testcontainers::{ContainerRequest, CopyToContainer, Image, ImageExt};

use crate::input::service::Service;

pub(super) struct ServiceImage {
    service: Service,
    /// Of the image. It has the form of a name and a tag, and keeps the crate from pulling.
    id: String,
    ports: [ContainerPort; 1],
}

impl ServiceImage {
    pub fn request(service: &Service, id: &str) -> ContainerRequest<Self> {
        let ports = [ContainerPort::Tcp(service.port.get())];
        let image = Self { service: service.clone(), id: id.to_owned(), ports };
        let mut request = image.with_startup_timeout(service.timeout().0);
        let extras = &service.extras;
        if let Some(user) = &extras.user {
            request = request.with_user(user);
        }
        if let Some(folder) = &extras.working_dir {
            request = request.with_working_dir(folder);
        }
        if let Some(bytes) = extras.shared_memory {
            request = request.with_shm_size(bytes);
        }
        if let Some(check) = &extras.health_check {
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
        self.service.extras.conditions.clone()
    }

    fn env_vars(
        &self,
    ) -> impl IntoIterator<Item = (impl Into<Cow<'_, str>>, impl Into<Cow<'_, str>>)> {
        self.service.env.iter().map(|(name, value)| (name, &value.text))
    }

    fn mounts(&self) -> impl IntoIterator<Item = &Mount> {
        &self.service.extras.mounts
    }

    fn copy_to_sources(&self) -> impl IntoIterator<Item = &CopyToContainer> {
        &self.service.extras.copies
    }

    fn entrypoint(&self) -> Option<&str> {
        self.service.extras.entrypoint.as_deref()
    }

    fn cmd(&self) -> impl IntoIterator<Item = impl Into<Cow<'_, str>>> {
        self.service.command.iter().map(|word| &word.text)
    }

    fn expose_ports(&self) -> &[ContainerPort] {
        &self.ports
    }
}

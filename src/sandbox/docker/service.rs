//! A case's services, as containers that testcontainers starts.
//!
//! That crate has no reaper, so each container also has a `guard`.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use bollard::models::{HostConfig, NetworkCreateRequest, PortBinding};
use bollard::query_parameters::ListNetworksOptions;
use futures_util::future::BoxFuture;
use testcontainers::core::ExecCommand;
use testcontainers::core::client::docker_client_instance;
use testcontainers::runners::AsyncRunner;
use testcontainers::{ContainerAsync, ImageExt, TestcontainersError};
use tokio::io::AsyncReadExt;
use tokio::net::TcpStream;

use super::Engine;
use super::container::unique_name;
use super::engine::{LABEL, PREFIX, failed};
use super::guard::Guard;
use super::service_image::ServiceImage;
use crate::error::{Error, Result};
use crate::input::service::{Ready, Service};
use crate::project::Dockerfile;
use crate::sandbox::backend::MEMORY_BYTES;
use crate::sandbox::{Progress, RunningService, readable_cause};
use crate::util::text::{decode, excerpt, indent, last_lines};

const ASK_EVERY: Duration = Duration::from_millis(100);

impl Engine {
    pub(super) async fn image_for_service(
        &self,
        image: &str,
        dockerfile: Option<&Dockerfile>,
        progress: &Progress,
    ) -> Result<String> {
        if which::which("docker").is_err() {
            return Err(Error::input(
                "`services` need the `docker` command, which removes their containers if \
                 skilljig is killed",
            )
            .remedy(
                "install the `docker` command; with Podman, install the package podman-docker",
            ));
        }
        if !self.is_that_of_testcontainers().await {
            let host = &self.address.host;
            return Err(Error::input(format!(
                "`services` are started by testcontainers, which does not find the engine at {host}"
            ))
            .remedy(format!("set DOCKER_HOST={host}")));
        }
        let Some(dockerfile) = dockerfile else { return self.pulled(image, progress).await };
        let tag = self.tag_for(dockerfile).await;
        let build = Box::pin(self.build_dockerfile(dockerfile, &tag, progress));
        self.stored_or_built(&tag, progress, build).await
    }

    /// A network from which no address is translated, so that nothing beyond this machine answers.
    /// An internal one would be simpler, but cannot publish a port.
    ///
    /// It is created once and kept. All trials and runs on the engine share it, so none can know
    /// when to remove it, and Docker has addresses for too few networks to give each its own.
    async fn closed_network(&self) -> Result<String> {
        let name = format!("{PREFIX}closed");
        let options = ["enable_ip_masquerade", "enable_icc"]
            .map(|option| (format!("com.docker.network.bridge.{option}"), "false".to_owned()));
        let request = NetworkCreateRequest {
            name: name.clone(),
            options: Some(options.into()),
            ..Default::default()
        };
        let create = async {
            let created = self.docker.create_network(request).await;
            created.map(drop).map_err(|cause| failed("create a network", &cause))
        };
        // Older engines let two networks have one name, and can then use neither.
        let quiet: Progress = Arc::new(|_| ());
        self.once(&name, &quiet, async || self.network_called(&name).await, create).await
    }

    async fn network_called(&self, name: &str) -> Result<Option<String>> {
        let all = self.docker.list_networks(None::<ListNetworksOptions>).await;
        let mut all = all.map_err(|cause| failed("list the networks", &cause))?.into_iter();
        Ok(all.find(|network| network.name.as_deref() == Some(name)).and_then(|network| network.id))
    }

    /// That crate reads no Docker context, and only the variables of this very process.
    async fn is_that_of_testcontainers(&self) -> bool {
        let Ok(theirs) = docker_client_instance().await else { return false };
        let (Ok(theirs), Ok(ours)) = (theirs.info().await, self.docker.info().await) else {
            return false;
        };
        // Podman's id differs in every answer.
        theirs.name == ours.name && theirs.docker_root_dir == ours.docker_root_dir
    }

    pub(super) async fn ready_service(
        &self,
        service: &Service,
        image_id: &str,
        owner: &str,
    ) -> Result<Box<dyn RunningService>> {
        let network = if service.is_cut_off { Some(self.closed_network().await?) } else { None };
        let name = unique_name();
        let guard = Guard::arm(self, &name);
        let port = service.port.get();
        let is_local = !self.address.host.starts_with("tcp:");
        let request = ServiceImage::request(service, image_id)
            .with_container_name(&name)
            .with_label(LABEL, owner)
            .with_host_config_modifier(move |config| {
                confine(config, port, is_local);
                config.network_mode = network.clone().or(config.network_mode.take());
            });
        let container = match request.start().await {
            Ok(container) => container,
            Err(cause) => {
                self.remove_container(&name).await;
                guard.disarm();
                return Err(Error::input(format!(
                    "it could not start: {}",
                    readable_cause(&cause)
                ))
                .remedy("check the service's image, its command and its `ready` condition"));
            }
        };
        let mut started = Box::new(Started { container, guard, address: String::new() });
        match started.wait_until_ready(service).await {
            Ok(()) => Ok(started),
            Err(error) => {
                started.remove().await;
                Err(error)
            }
        }
    }
}

/// Publishes only `port`, and on a local engine only to this machine.
fn confine(config: &mut HostConfig, port: u16, is_local: bool) {
    let binding =
        PortBinding { host_ip: is_local.then(|| "127.0.0.1".to_owned()), host_port: None };
    config.publish_all_ports = Some(false);
    config.port_bindings = Some(HashMap::from([(format!("{port}/tcp"), Some(vec![binding]))]));
    config.memory = Some(MEMORY_BYTES);
}

struct Started {
    container: ContainerAsync<ServiceImage>,
    guard: Guard,
    /// Empty until it is known.
    address: String,
}

impl Started {
    async fn wait_until_ready(&mut self, service: &Service) -> Result<()> {
        let mut lacking = String::new();
        let waiting = async {
            loop {
                if let Some(ending) = self.ending().await {
                    return Err(Error::input(format!("before it was ready, {ending}"))
                        .remedy("check its `env` and `command`"));
                }
                match self.what_it_lacks(service).await {
                    Ok(None) => return Ok(()),
                    Ok(Some(what)) => lacking = what,
                    Err(cause) => lacking = readable_cause(&cause),
                }
                tokio::time::sleep(ASK_EVERY).await;
            }
        };
        let timeout = service.timeout();
        if let Ok(outcome) = tokio::time::timeout(timeout.0, waiting).await {
            return outcome;
        }
        if lacking.is_empty() {
            lacking = "its `ready` check did not finish".to_owned();
        }
        let cause =
            format!("it was not ready after {timeout}: {lacking}{}", self.last_words().await);
        Err(Error::input(cause).remedy(
            "check the service's `port` and `ready` (a text in its log, or `{command: SHELL}`), \
             or raise its `timeout`",
        ))
    }

    async fn what_it_lacks(
        &mut self,
        service: &Service,
    ) -> Result<Option<String>, TestcontainersError> {
        let Ready { log, command } = service.ready();
        if let Some(text) = log
            && !self.log().await.contains(&*text)
        {
            return Ok(Some(format!("its log does not contain `{text}`")));
        }
        if let Some(command) = command {
            // The crate gives either a command's exit code or its output, so the one is printed.
            const WRAPPER: &str = r#"sh -c "$0" 2>&1; printf '\nexit %s' $?"#;
            let mut exec =
                self.container.exec(ExecCommand::new(["sh", "-c", WRAPPER, &command])).await?;
            let said = last_lines(&decode(&exec.stdout_to_vec().await?), 3);
            if !said.ends_with("exit 0") {
                let said = said.trim().replace('\n', " ");
                return Ok(Some(format!("`{}` does not succeed: {said}", excerpt(&command))));
            }
        }
        let host = self.container.get_host().await?.to_string().replace("localhost", "127.0.0.1");
        let published = self.container.get_host_port_ipv4(service.port.get()).await?;
        self.address = format!("{host}:{published}");
        let is_open = holds_a_connection(&self.address).await;
        Ok((!is_open).then(|| {
            format!(
                "nothing accepts connections on port {}; the service must listen on all \
                 addresses (0.0.0.0)",
                service.port
            )
        }))
    }

    async fn log(&self) -> String {
        let stdout = self.container.stdout_to_vec().await.unwrap_or_default();
        let stderr = self.container.stderr_to_vec().await.unwrap_or_default();
        decode(&[stdout, stderr].concat()).into_owned()
    }

    async fn last_words(&self) -> String {
        let lines = last_lines(&self.log().await, 10);
        if lines.is_empty() { lines } else { format!("\n{}", indent(&lines, 4).trim_end()) }
    }
}

/// Docker's proxy accepts every connection, and hangs up if nothing listens behind it.
async fn holds_a_connection(address: &str) -> bool {
    let Ok(mut stream) = TcpStream::connect(address).await else { return false };
    let first_byte = tokio::time::timeout(Duration::from_millis(250), stream.read_u8()).await;
    !matches!(first_byte, Ok(Err(_)))
}

impl RunningService for Started {
    fn address(&self) -> String {
        self.address.clone()
    }

    fn ending(&self) -> BoxFuture<'_, Option<String>> {
        Box::pin(async {
            let code = self.container.exit_code().await.ok()??;
            Some(format!("it exited with {code}{}", self.last_words().await))
        })
    }

    fn remove(self: Box<Self>) -> BoxFuture<'static, ()> {
        Box::pin(async move {
            if self.container.rm().await.is_ok() {
                self.guard.disarm();
            }
        })
    }
}

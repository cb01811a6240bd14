//! The life of a container.
//!
//! It lives exactly as long as the harness holds its standard input: Docker closes that when the
//! harness goes away, the relay then exits, and Docker removes the container.

use std::collections::HashMap;
use std::io;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::SystemTime;

use bollard::container::LogOutput;
use bollard::errors::Error as DockerError;
use bollard::models::{ContainerCreateBody, HealthConfig, HostConfig, HostConfigLogConfig};
use bollard::query_parameters::{
    AttachContainerOptions, CreateContainerOptions, RemoveContainerOptions, StartContainerOptions,
    WaitContainerOptions,
};
use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt};
use tokio_util::io::StreamReader;

use super::Engine;
use super::engine::{LABEL, PREFIX, failed};
use super::guard::Guard;
use crate::error::Result;
use crate::sandbox::backend::{Attachment, MAX_PROCESSES, MEMORY_BYTES, Part, ROOT_CAPABILITIES};
use crate::sandbox::relay::Duties;
use crate::sandbox::{Image, Relay};
use crate::util::text::short_hash;

impl Engine {
    pub(super) async fn start_container(&self, image: &Image, owner: &str) -> Result<Attachment> {
        let docker = &self.docker;
        let name = unique_name();
        // Docker does not remove a container that was created and never started.
        let guard = Guard::arm(self, &name);
        let options = CreateContainerOptions { name: Some(name.clone()), ..Default::default() };
        let created = docker.create_container(Some(options), configuration(image, owner)).await;
        if let Err(cause) = created {
            guard.disarm();
            return Err(failed("create a container", &cause));
        }

        let streams = AttachContainerOptions {
            stream: true,
            stdin: true,
            stdout: true,
            stderr: true,
            ..Default::default()
        };
        let started = async {
            let attached = docker.attach_container(&name, Some(streams)).await?;
            docker.start_container(&name, None::<StartContainerOptions>).await.map(|()| attached)
        }
        .await;
        if started.is_err() {
            self.remove_container(&name).await;
        }
        guard.disarm();
        let attached = started.map_err(|cause| failed("start a container", &cause))?;

        // Both streams arrive as one, so the errors flow only while the output is read.
        let (complaints, mut heard) = tokio::sync::mpsc::unbounded_channel();
        let stdout = attached.output.map_err(io::Error::other).map_ok(move |output| match output {
            LogOutput::StdErr { message } => {
                let _ = complaints.send(io::Result::Ok(message));
                Bytes::new()
            }
            other => other.into_bytes(),
        });
        let stderr = futures_util::stream::poll_fn(move |task| heard.poll_recv(task));
        let engine = self.clone();
        Ok(Attachment {
            stdin: attached.input,
            stdout: Box::pin(StreamReader::new(stdout)),
            stderr: Box::pin(StreamReader::new(stderr)),
            removal: Box::pin(async move { engine.remove_container(&name).await }),
            is_remote: false,
        })
    }

    /// A failure here means that the container is gone or going, or that Docker itself is.
    pub(super) async fn remove_container(&self, name: &str) {
        let forced = RemoveContainerOptions { force: true, v: true, ..Default::default() };
        let removal = self.docker.remove_container(name, Some(forced)).await;
        // The engine may be removing it already. Docker then answers 409, and Podman 500.
        if let Err(DockerError::DockerResponseServerError { status_code: 409 | 500, .. }) = removal
        {
            let removed = WaitContainerOptions { condition: "removed".to_owned() };
            let mut wait = self.docker.wait_container(name, Some(removed));
            let _ = tokio::time::timeout(std::time::Duration::from_secs(20), wait.next()).await;
        }
    }
}

fn configuration(image: &Image, owner: &str) -> ContainerCreateBody {
    let in_memory =
        |folder: &&str| (folder.to_string(), "exec,uid=10001,gid=10001,mode=755".to_owned());
    let limits = HostConfig {
        auto_remove: Some(true),
        tmpfs: Some(image.scratch.iter().map(in_memory).collect()),
        mounts: Some(image.parts.iter().map(Part::mount).collect()),
        network_mode: Some("none".to_owned()),
        extra_hosts: Some(
            image.host_names.iter().map(|name| format!("{name}:127.0.0.1")).collect(),
        ),
        cap_drop: Some(vec!["ALL".to_owned()]),
        cap_add: image.is_for_root().then(|| ROOT_CAPABILITIES.map(str::to_owned).to_vec()),
        security_opt: Some(vec!["no-new-privileges".to_owned()]),
        memory: Some(MEMORY_BYTES),
        memory_swap: Some(MEMORY_BYTES),
        pids_limit: Some(MAX_PROCESSES),
        // The relay must be process 1, and its frames are no log.
        init: Some(false),
        log_config: Some(HostConfigLogConfig { typ: Some("none".to_owned()), config: None }),
        ..Default::default()
    };
    let env = image.variables();
    ContainerCreateBody {
        image: Some(image.id.clone()),
        entrypoint: Some(Relay::command(Duties::Usual)),
        hostname: Some("sandbox".to_owned()),
        user: Some(image.user_name().to_owned()),
        working_dir: Some(image.workspace.clone()),
        // A Dockerfile's own would run unseen beside the agent.
        healthcheck: Some(HealthConfig {
            test: Some(vec!["NONE".to_owned()]),
            ..Default::default()
        }),
        env: Some(env.iter().map(|(name, value)| format!("{name}={value}")).collect()),
        labels: Some(HashMap::from([(LABEL.to_owned(), owner.to_owned())])),
        attach_stdin: Some(true),
        open_stdin: Some(true),
        stdin_once: Some(true),
        host_config: Some(limits),
        ..Default::default()
    }
}

pub(in crate::sandbox) fn unique_name() -> String {
    static COUNT: AtomicU64 = AtomicU64::new(0);
    let seed = (SystemTime::now(), std::process::id(), COUNT.fetch_add(1, Ordering::Relaxed));
    format!("{PREFIX}{}", short_hash(format!("{seed:?}")))
}

//! The life of a container.
//!
//! It lives exactly as long as the harness holds its standard input: Docker closes that when the
//! harness goes away, the relay then exits, and Docker removes the container.

use std::collections::HashMap;
use std::io::{self, Write};
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use bollard::container::LogOutput;
use bollard::models::{ContainerCreateBody, HostConfig, HostConfigLogConfig};
use bollard::query_parameters::{
    AttachContainerOptions, CreateContainerOptions, RemoveContainerOptions, StartContainerOptions,
    WaitContainerOptions,
};
use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt};
use tokio_util::io::StreamReader;

use super::engine::{LABEL, PREFIX, failed};
use super::{Connection, Engine, Image, Relay};
use crate::error::Result;
use crate::run::{HOME, WORKSPACE};
use crate::sync::locked;
use crate::text::short_hash;

const MEMORY_BYTES: i64 = 4 << 30;
const MAX_PROCESSES: i64 = 1024;

pub(crate) struct Sandbox {
    pub relay: Relay,
    engine: Engine,
    name: String,
}

impl Sandbox {
    /// Starts a container of `image` for the project at `owner`.
    pub async fn start(
        engine: &Engine,
        image: &Image,
        owner: &str,
        on_connection: impl Fn(Connection) + Send + 'static,
    ) -> Result<Self> {
        let (docker, name) = (&engine.docker, unique_name());
        let guard = StartGuard::arm(engine, &name);
        let options = CreateContainerOptions { name: Some(name.clone()), ..Default::default() };
        let created = docker.create_container(Some(options), configuration(image, owner)).await;
        created.map_err(|cause| failed("create a container", &cause))?;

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
            engine.remove_container(&name).await;
        }
        guard.disarm();
        let attached = started.map_err(|cause| failed("start a container", &cause))?;

        let complaints = Arc::new(Mutex::new(Vec::new()));
        let heard = complaints.clone();
        let stdout = attached.output.map_err(io::Error::other).map_ok(move |output| match output {
            LogOutput::StdErr { message } => {
                locked(&heard).extend(message);
                Bytes::new()
            }
            other => other.into_bytes(),
        });
        let relay =
            Relay::over(StreamReader::new(stdout), attached.input, complaints, on_connection);
        Ok(Self { relay, engine: engine.clone(), name })
    }

    /// Ends the container and waits until it is gone. Dropping it does the same without waiting.
    pub async fn close(self) {
        self.engine.remove_container(&self.name).await;
    }
}

impl Engine {
    /// A failure here means that the container is gone or going, or that Docker itself is.
    pub(super) async fn remove_container(&self, name: &str) {
        let forced = RemoveContainerOptions { force: true, v: true, ..Default::default() };
        let removal = self.docker.remove_container(name, Some(forced)).await;
        if let Err(bollard::errors::Error::DockerResponseServerError { status_code: 409, .. }) =
            removal
        {
            let removed = WaitContainerOptions { condition: "removed".to_owned() };
            let mut wait = self.docker.wait_container(name, Some(removed));
            let _ = tokio::time::timeout(std::time::Duration::from_secs(20), wait.next()).await;
        }
    }
}

fn configuration(image: &Image, owner: &str) -> ContainerCreateBody {
    let limits = HostConfig {
        auto_remove: Some(true),
        network_mode: Some("none".to_owned()),
        cap_drop: Some(vec!["ALL".to_owned()]),
        security_opt: Some(vec!["no-new-privileges".to_owned()]),
        memory: Some(MEMORY_BYTES),
        memory_swap: Some(MEMORY_BYTES),
        pids_limit: Some(MAX_PROCESSES),
        // The relay must be process 1, and its frames are no log.
        init: Some(false),
        log_config: Some(HostConfigLogConfig { typ: Some("none".to_owned()), config: None }),
        ..Default::default()
    };
    let env = [&format!("HOME={HOME}"), "USER=agent", "SHELL=/bin/bash", "LANG=C.UTF-8", "TZ=UTC"];
    ContainerCreateBody {
        image: Some(image.id.clone()),
        entrypoint: Some(Relay::command()),
        hostname: Some("sandbox".to_owned()),
        user: Some("agent".to_owned()),
        working_dir: Some(WORKSPACE.to_owned()),
        env: Some(env.map(str::to_owned).to_vec()),
        labels: Some(HashMap::from([(LABEL.to_owned(), owner.to_owned())])),
        attach_stdin: Some(true),
        open_stdin: Some(true),
        stdin_once: Some(true),
        host_config: Some(limits),
        ..Default::default()
    }
}

fn unique_name() -> String {
    static COUNT: AtomicU64 = AtomicU64::new(0);
    let seed = (SystemTime::now(), std::process::id(), COUNT.fetch_add(1, Ordering::Relaxed));
    format!("{PREFIX}{}", short_hash(format!("{seed:?}")))
}

/// Covers the moment between creating a container and starting it, when Docker would not remove
/// it. A shell waits for a word from us, and removes the container if we die first.
struct StartGuard(Option<Child>);

impl StartGuard {
    fn arm(engine: &Engine, name: &str) -> Self {
        const WATCH: &str =
            r#"read -r _ || for _ in 1 2 3 4 5; do sleep 1; docker rm -f "$0"; done"#;
        let mut shell = Command::new("sh");
        shell.args(["-c", WATCH, name]).env("DOCKER_HOST", &engine.address);
        // Its own group keeps Ctrl-C from it.
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(&mut shell, 0);
        Self(shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().ok())
    }

    fn disarm(self) {
        if let Some(mut shell) = self.0 {
            let _ = shell.stdin.take().map(|mut stdin| stdin.write_all(b"\n"));
            let _ = shell.wait();
        }
    }
}

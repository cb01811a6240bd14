//! A container that runs beside a trial's sandbox, such as a database.

use std::collections::BTreeMap;
use std::num::NonZeroU16;
use std::sync::Arc;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;
use testcontainers::core::{Mount, WaitFor};
use testcontainers::{ContainerRequest, CopyToContainer, Healthcheck, Image};

use super::notation::{HashText, record};
use super::source::Word;
use super::syntax::{Timeout, WordOr};

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Service {
    /// Its image, such as `postgres:17`.
    pub image: Word,
    /// The TCP port on which it listens. The sandbox has the same one on 127.0.0.1.
    pub port: NonZeroU16,
    /// Its variables.
    #[serde(default)]
    pub env: BTreeMap<String, Word>,
    /// Arguments in place of the image's own command.
    #[serde(default)]
    pub command: Vec<Word>,
    /// What to wait for, beside its port: a text in its log, or `{command: SHELL}`.
    pub ready: Option<WordOr<Ready>>,
    /// How long it may take to get ready. The default is a minute.
    #[schemars(with = "Option<Word>")]
    pub timeout: Option<Timeout>,
    #[serde(skip)]
    pub extras: Arc<Extras>,
}

/// What only a testcontainers image in a Rust test, or an imported task, can say of a service.
#[derive(Debug, Default)]
pub(crate) struct Extras {
    pub entrypoint: Option<String>,
    pub user: Option<String>,
    pub working_dir: Option<String>,
    pub shared_memory: Option<u64>,
    pub copies: Vec<CopyToContainer>,
    pub mounts: Vec<Mount>,
    pub health_check: Option<Healthcheck>,
    pub conditions: Vec<WaitFor>,
    /// Whether it gets no way out to the network.
    pub is_cut_off: bool,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub(crate) struct Ready {
    /// A text that its log must have.
    pub log: Option<Word>,
    /// A shell command that must succeed in its container.
    pub command: Option<Word>,
}

impl From<Word> for Ready {
    fn from(text: Word) -> Self {
        Self { log: Some(text), command: None }
    }
}

impl Service {
    /// The service that `request` would start. That can be started only once, and this for each trial.
    pub fn of_request(port: NonZeroU16, request: &ContainerRequest<impl Image>) -> Self {
        let extras = Extras {
            is_cut_off: false,
            entrypoint: request.entrypoint().map(str::to_owned),
            user: request.user().map(str::to_owned),
            working_dir: request.working_dir().map(str::to_owned),
            shared_memory: request.shm_size(),
            copies: request.copy_to_sources().cloned().collect(),
            mounts: request.mounts().cloned().collect(),
            health_check: request.health_check().cloned(),
            conditions: request.ready_conditions(),
        };
        Self {
            image: request.descriptor().into(),
            port,
            env: request.env_vars().map(|(name, value)| (name.into(), value.into())).collect(),
            command: request.cmd().map(Word::from).collect(),
            ready: None,
            timeout: request.startup_timeout().map(Timeout),
            extras: Arc::new(extras),
        }
    }

    pub fn ready(&self) -> Ready {
        self.ready.as_ref().map(WordOr::long).unwrap_or_default()
    }

    pub fn timeout(&self) -> Timeout {
        self.timeout.unwrap_or(Timeout(Duration::from_secs(60)))
    }
}

impl HashText for Service {
    fn spell(&self) -> String {
        // How it is waited for changes no result.
        let Self { image, port, env, command, ready: _, timeout: _, extras: _ } = self;
        let port = usize::from(port.get());
        record("Service", &[("image", image), ("port", &port), ("env", env), ("command", command)])
    }
}

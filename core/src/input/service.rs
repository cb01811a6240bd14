//! A container that runs beside a trial's sandbox, such as a database.

use std::any::Any;
use std::collections::BTreeMap;
use std::num::NonZeroU16;
use std::sync::Arc;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;

use super::notation::{HashText, record};
use super::source::Word;
use super::syntax::{Timeout, WordOr};

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Service {
    /// The container image, such as `postgres:17`.
    pub image: Word,
    /// The TCP port that the service listens on. The sandbox reaches it at 127.0.0.1 on the same port.
    pub port: NonZeroU16,
    /// Environment variables for the container.
    #[serde(default)]
    pub env: BTreeMap<String, Word>,
    /// The command and arguments to use instead of the image's default command.
    #[serde(default)]
    pub command: Vec<Word>,
    /// What to wait for after the port is open: a text in the service's log, or `{command: SHELL}`.
    pub ready: Option<WordOr<Ready>>,
    /// How long the service may take to become ready. The default is a minute.
    #[schemars(with = "Option<Word>")]
    pub timeout: Option<Timeout>,
    /// Whether it gets no way out to the network.
    #[serde(skip)]
    pub is_cut_off: bool,
    /// What else a Rust test's image says of it. Only the Docker sandbox knows that type.
    #[serde(skip)]
    pub container_settings: Option<Arc<dyn Any + Send + Sync>>,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Ready {
    /// A text that must appear in the service's log.
    pub log: Option<Word>,
    /// A shell command that must succeed in the service's container.
    pub command: Option<Word>,
}

impl From<Word> for Ready {
    fn from(text: Word) -> Self {
        Self { log: Some(text), command: None }
    }
}

impl Service {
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
        let Self { image, port, env, command, .. } = self;
        let port = usize::from(port.get());
        record("Service", &[("image", image), ("port", &port), ("env", env), ("command", command)])
    }
}

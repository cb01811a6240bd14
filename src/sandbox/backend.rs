//! What skilljig needs of any kind of sandbox: an image, a running sandbox, and to clean up.
//!
//! `docker` and `bubblewrap` implement these traits, and `choice` picks one of them.

use std::pin::Pin;
use std::sync::Arc;

use futures_util::future::BoxFuture;
use tokio::io::{AsyncRead, AsyncWrite};

use super::{Claim, Connection, Recipe, Relay};
use crate::error::Result;
use crate::input::service::Service;
use crate::project::{Dockerfile, SandboxKind};

/// The folder of the agent's CLI.
pub(crate) const AGENT: &str = "/opt/agent";
/// What every sandbox starts with, beside HOME and PATH.
pub(super) const VARIABLES: [(&str, &str); 4] =
    [("USER", "agent"), ("SHELL", "/bin/bash"), ("LANG", "C.UTF-8"), ("TZ", "UTC")];

/// Takes one line about slow work.
pub(crate) type Progress = Arc<dyn Fn(&str) + Send + Sync>;

/// The two halves are apart, since a cluster starts sandboxes from images that are built elsewhere.
#[derive(Clone)]
pub(crate) struct Backend {
    pub builder: Arc<dyn ImageBuilder>,
    pub runner: Arc<dyn SandboxRunner>,
}

impl Backend {
    pub(super) fn of(both: impl ImageBuilder + SandboxRunner + 'static) -> Self {
        let both = Arc::new(both);
        Self { builder: both.clone(), runner: both }
    }
}

pub(crate) trait ImageBuilder: Send + Sync {
    /// The image for `recipe`, made once however many processes ask.
    fn image<'a>(
        &'a self,
        recipe: &'a Recipe,
        progress: &'a Progress,
    ) -> BoxFuture<'a, Result<Image>>;

    /// Removes one of an image's [`Image::own_layers`], if it is there and nothing is built on it.
    fn remove<'a>(&'a self, layer: &'a str) -> BoxFuture<'a, ()>;
}

pub(crate) trait SandboxRunner: Send + Sync {
    fn kind(&self) -> SandboxKind;

    /// Its version and its place, for people.
    fn describe(&self) -> String;

    /// Starts [`Relay::command`] as process 1 of a new sandbox, for the project at `owner`.
    /// The sandbox must end by itself when that process does.
    fn create<'a>(&'a self, image: &'a Image, owner: &'a str) -> BoxFuture<'a, Result<Attachment>>;

    /// Makes sure that a service can be started from `image`, or else from what `dockerfile` builds,
    /// and gives that image's id.
    fn service_image<'a>(
        &'a self,
        image: &'a str,
        dockerfile: Option<&'a Dockerfile>,
        progress: &'a Progress,
    ) -> BoxFuture<'a, Result<String>>;

    /// Starts a fresh `service` from the image `id`, and waits until it is ready.
    fn start_service<'a>(
        &'a self,
        service: &'a Service,
        id: &'a str,
        owner: &'a str,
    ) -> BoxFuture<'a, Result<Box<dyn RunningService>>>;
}

/// It ends when it is dropped, and with this process.
pub(crate) trait RunningService: Send + Sync {
    /// Where the harness reaches it, as HOST:PORT.
    fn address(&self) -> String;

    /// How it ended, with its last words. `None` while it runs.
    fn ending(&self) -> BoxFuture<'_, Option<String>>;

    /// Ends it, and waits until it is gone.
    fn remove(self: Box<Self>) -> BoxFuture<'static, ()>;
}

/// What `skilljig clean` asks of each kind, also of one that can no longer start a sandbox.
pub(super) trait Cleanup {
    /// Removes the sandboxes of the project at `owner`, and with `images` all that was built.
    /// Gives a line for each thing that it did.
    fn clean<'a>(&'a self, owner: &'a str, images: bool) -> BoxFuture<'a, Result<Vec<String>>>;
}

#[derive(Clone, Debug)]
pub(crate) struct Image {
    pub id: String,
    pub(super) parts: Vec<Part>,
    /// Folders in which the image has nothing, and that are faster in memory.
    pub(super) scratch: &'static [&'static str],
    /// Whether each file of the workspace has the same change time in every sandbox.
    pub keeps_change_times: bool,
    /// What was made for its scaffold alone, and may expire with it. The last is the image itself.
    pub own_layers: Vec<String>,
    pub(super) user: Option<String>,
    pub(super) workspace: String,
    /// Names that mean 127.0.0.1 in its sandboxes.
    pub(super) host_names: Vec<String>,
    /// On all that a sandbox starts from.
    pub(super) _claims: Arc<Vec<Claim>>,
}

/// A read-only folder or file that is kept apart from the rest of its image.
#[derive(Clone, Debug)]
pub(super) struct Part {
    pub source: String,
    /// In the sandbox.
    pub place: &'static str,
}

/// The standard streams of a sandbox's first process, and the way to remove the sandbox.
pub(crate) struct Attachment {
    pub(super) stdin: Pin<Box<dyn AsyncWrite + Send>>,
    pub(super) stdout: Pin<Box<dyn AsyncRead + Send>>,
    pub(super) stderr: Pin<Box<dyn AsyncRead + Send>>,
    pub(super) removal: BoxFuture<'static, ()>,
}

pub(crate) struct Sandbox {
    pub relay: Relay,
    // The mutex only lets a sandbox be shared between threads.
    removal: tokio::sync::Mutex<BoxFuture<'static, ()>>,
}

impl Sandbox {
    pub fn new(
        attachment: Attachment,
        image: &Image,
        on_connection: impl Fn(Connection) + Send + 'static,
    ) -> Self {
        let Attachment { stdin, stdout, stderr, removal } = attachment;
        Self {
            relay: Relay::over(stdout, stdin, stderr, &image.workspace, on_connection),
            removal: removal.into(),
        }
    }

    /// Ends the sandbox and waits until it is gone. Dropping it does the same without waiting.
    pub async fn close(self) {
        drop(self.relay);
        self.removal.into_inner().await;
    }
}

//! The connection to a cluster, and what the trials of one run have learnt of it.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::future::BoxFuture;
use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::{Api, Client, Config};
use tokio_util::sync::CancellationToken;

use super::trial_job::TrialJob;
use super::{manifest, setup};
use crate::error::{Error, ErrorKind, Result};
use crate::input::service::Service;
use crate::project::{Dockerfile, HostEnv, SandboxKind};
use crate::sandbox::backend::Attachment;
use crate::sandbox::docker::{Engine, unique_name};
use crate::sandbox::{
    Image, ImageBuilder, Progress, Recipe, RunningService, SandboxRunner, readable_cause,
};
use crate::util::sync::locked;
use crate::util::text::printable;

pub(super) const ALLOW_NETWORK: &str = "SKILLJIG_ALLOW_POD_NETWORK";
const ANSWER_TIME: Duration = Duration::from_secs(60);
/// Pods that are lost before a trial begins cost nothing, and a node that has stopped takes several.
const STARTS: usize = 5;

pub(in crate::sandbox) struct Cluster {
    pub(super) client: Client,
    pub(super) namespace: String,
    pub(super) closes_network: bool,
    /// Each sandbox that runs has a clone, so its count tells whether room will come free.
    pub(super) running: Arc<()>,
    engine: Engine,
    /// Its version and its address.
    description: String,
    progress: Progress,
    said: Mutex<HashSet<String>>,
    /// By the name of each image in the registry.
    images: Mutex<HashMap<String, PodImage>>,
}

#[derive(Clone, Default)]
struct PodImage {
    user_ids: [u32; 2],
    has_started: bool,
    /// Why it never has. Later trials then need not wait to learn that.
    refusal: Option<Error>,
}

impl Cluster {
    pub async fn connect(env: &HostEnv, progress: &Progress) -> Result<Self> {
        // So a project's `sandbox` cannot by itself start pods in whichever context is current.
        let namespace = env.get("SKILLJIG_NAMESPACE").ok_or_else(|| {
            Error::input("no Kubernetes namespace is set for the pods")
                .remedy("set SKILLJIG_NAMESPACE to a namespace that only skilljig uses")
        })?;
        let mut engine = Engine::connect(env)
            .await
            .map_err(|it| it.context("Docker is needed to build images"))?;
        engine.require_registry()?;
        engine.only_builds = true;
        let config = configuration(env).await.map_err(|cause| {
            Error::input(format!("cannot find a Kubernetes cluster to use: {cause}")).remedy(
                "set KUBECONFIG, or choose a cluster with `kubectl config use-context NAME`",
            )
        })?;
        let address = config.cluster_url.to_string();
        let client = Client::try_from(config).map_err(|cause| failed("be set up", &cause))?;
        let version = ask(&format!("answer at {address}"), client.apiserver_version()).await?;
        let cluster = Self {
            client,
            namespace: namespace.to_owned(),
            closes_network: !env.is_on(ALLOW_NETWORK),
            running: Arc::default(),
            engine,
            description: format!("Kubernetes {} at {address}", version.git_version),
            progress: progress.clone(),
            said: Mutex::default(),
            images: Mutex::default(),
        };
        setup::require_rights(&cluster).await?;
        Ok(cluster)
    }

    pub(super) fn api<K>(&self) -> Api<K>
    where
        K: kube::Resource<Scope = k8s_openapi::NamespaceResourceScope, DynamicType = ()>,
    {
        Api::namespaced(self.client.clone(), &self.namespace)
    }

    /// Many pods wait for one reason, which differs only in names and numbers.
    pub(super) fn say_once(&self, line: &str) {
        let kind = crate::util::text::pattern!(r"skilljig-[\w-]+|\d+").replace_all(line, "");
        if locked(&self.said).insert(kind.into_owned()) {
            (self.progress)(&printable(line));
        }
    }

    async fn pushed(&self, recipe: &Recipe, progress: &Progress) -> Result<Image> {
        let built = self.engine.image(recipe, progress).await?;
        let user_ids = self.engine.user_ids(&built).await?;
        let id = self.engine.in_registry(&built, progress).await?;
        locked(&self.images).entry(id.clone()).or_default().user_ids = user_ids;
        // Each node unpacks it at another time.
        Ok(Image { id, keeps_change_times: false, ..built })
    }

    async fn start(&self, image: &Image, interrupt: &CancellationToken) -> Result<Attachment> {
        let known = locked(&self.images).get(&image.id).cloned().unwrap_or_default();
        if let Some(refusal) = known.refusal {
            return Err(refusal);
        }
        let mut starts = 1;
        let outcome = loop {
            let name = unique_name();
            let architecture = self.engine.architecture();
            let job =
                manifest::job(&name, image, known.user_ids, architecture, self.closes_network);
            match TrialJob::new(self, name).start(job, interrupt).await {
                Err(lost) if lost.kind() == ErrorKind::Unmeasured && starts < STARTS => {
                    if interrupt.is_cancelled() {
                        break Err(lost);
                    }
                    self.say_once(&format!("starting another pod, since {}", lost.cause()));
                    starts += 1;
                }
                outcome => break outcome,
            }
        };
        let mut images = locked(&self.images);
        let known = images.entry(image.id.clone()).or_default();
        match &outcome {
            Ok(_) => known.has_started = true,
            Err(error) if error.kind() == ErrorKind::Input && !known.has_started => {
                known.refusal = Some(error.clone());
            }
            Err(_) => {}
        }
        outcome
    }
}

/// The current context, or else the cluster that this process runs in.
async fn configuration(env: &HostEnv) -> Result<Config, String> {
    let files = match env.get("KUBECONFIG") {
        Some(paths) => Vec::from_iter(std::env::split_paths(paths)),
        None => Vec::from_iter(env.home().map(|home| home.join(".kube/config"))),
    };
    let (files, missing): (Vec<_>, Vec<_>) = files.into_iter().partition(|file| file.is_file());
    if files.is_empty() && env.get("KUBERNETES_SERVICE_HOST").is_some() {
        return Config::incluster().map_err(|cause| readable_cause(&cause));
    }
    if let ([], [file, ..]) = (&files[..], &missing[..]) {
        return Err(format!("{} does not exist", file.display()));
    }
    let read = async {
        let mut merged = Kubeconfig::default();
        for file in files {
            merged = merged.merge(Kubeconfig::read_from(file)?)?;
        }
        Config::from_custom_kubeconfig(merged, &KubeConfigOptions::default()).await
    };
    // The causes below this one may quote the file, which has credentials.
    read.await.map_err(|cause| cause.to_string().lines().next().unwrap_or_default().to_owned())
}

/// One request, which must not wait for ever on a link that is gone.
pub(super) async fn ask<T>(
    action: &str,
    request: impl Future<Output = kube::Result<T>>,
) -> Result<T> {
    match tokio::time::timeout(ANSWER_TIME, request).await {
        Ok(answer) => answer.map_err(|cause| failed(action, &cause)),
        Err(_) => Err(Error::unmeasured(format!("Kubernetes did not {action} within a minute"))),
    }
}

fn failed(action: &str, cause: &kube::Error) -> Error {
    let cause = match cause {
        kube::Error::Api(status) => status.message.clone(),
        other => readable_cause(other),
    };
    Error::unmeasured(format!("Kubernetes could not {action}: {cause}"))
        .remedy("check SKILLJIG_NAMESPACE, and run `kubectl version` to check the current context")
}

impl ImageBuilder for Cluster {
    fn image<'a>(
        &'a self,
        recipe: &'a Recipe,
        progress: &'a Progress,
    ) -> BoxFuture<'a, Result<Image>> {
        Box::pin(self.pushed(recipe, progress))
    }

    fn remove<'a>(&'a self, layer: &'a str) -> BoxFuture<'a, ()> {
        self.engine.remove(layer)
    }
}

impl SandboxRunner for Cluster {
    fn kind(&self) -> SandboxKind {
        SandboxKind::Kubernetes
    }

    fn describe(&self) -> String {
        let network = if self.closes_network { "" } else { ", where pods keep their network" };
        format!("{}, in the namespace {}{network}", self.description, self.namespace)
    }

    fn advice(&self) -> BoxFuture<'_, Option<Error>> {
        Box::pin(async { setup::require_network_policy(self).await.err() })
    }

    fn create<'a>(
        &'a self,
        image: &'a Image,
        _owner: &'a str,
        interrupt: &'a CancellationToken,
    ) -> BoxFuture<'a, Result<Attachment>> {
        Box::pin(self.start(image, interrupt))
    }

    fn service_image<'a>(
        &'a self,
        image: &'a str,
        dockerfile: Option<&'a Dockerfile>,
        progress: &'a Progress,
    ) -> BoxFuture<'a, Result<String>> {
        self.engine.service_image(image, dockerfile, progress)
    }

    fn start_service<'a>(
        &'a self,
        service: &'a Service,
        id: &'a str,
        owner: &'a str,
    ) -> BoxFuture<'a, Result<Box<dyn RunningService>>> {
        self.engine.start_service(service, id, owner)
    }
}

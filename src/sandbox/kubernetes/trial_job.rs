//! The life of one trial's Job: waiting for its pod, taking the relay's streams, and removal.
//!
//! If the harness dies, the Job's deadline ends a pod that it had not reached yet, and the relay
//! ends any other. The cluster then removes the Job.

use std::time::{Duration, Instant};

use futures_util::StreamExt;
use futures_util::stream::{self, BoxStream};
use k8s_openapi::api::batch::v1::Job;
use k8s_openapi::api::core::v1::{Event, Pod};
use kube::Api;
use kube::api::{
    AttachParams, DeleteParams, ListParams, Patch, PatchParams, PostParams, WatchEvent, WatchParams,
};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::Cluster;
use super::cluster::{ALLOW_NETWORK, ask};
use super::manifest::{JOB_LABEL, LEASE_SECONDS};
use super::pod_state::PodState;
use crate::error::{Error, Result};
use crate::sandbox::backend::Attachment;
use crate::sandbox::frame::CHUNK;
use crate::sandbox::relay::PYTHON;

const STUB: &str = include_str!("../../../docker/pod_stub.py");
const FIRST_LOOK: Duration = Duration::from_secs(2);
/// Well within the lease, which is renewed at a look.
const RAREST_LOOK: Duration = Duration::from_secs(15);
/// The kubelet's second pull comes within this, and a registry's limit on requests has passed.
const PULL_PATIENCE: Duration = Duration::from_secs(30);
/// How long a pod may wait while no pod of this run holds room that will come free.
const PATIENCE: Duration = Duration::from_secs(900);
const RELAY_PATIENCE: Duration = Duration::from_secs(45);

pub(super) struct TrialJob<'a> {
    cluster: &'a Cluster,
    name: String,
    /// Its name, once there is one.
    pod: Option<String>,
}

/// The clocks of one wait.
struct Wait {
    created: Instant,
    renewed: Instant,
    /// When room was last sure to come free.
    hopeful: Instant,
    first_failed_pull: Option<Instant>,
}

impl<'a> TrialJob<'a> {
    pub fn new(cluster: &'a Cluster, name: String) -> Self {
        Self { cluster, name, pod: None }
    }

    /// An `Err` of the kind `Unmeasured` is this pod's alone, and another may be tried.
    pub async fn start(mut self, job: Value, interrupt: &CancellationToken) -> Result<Attachment> {
        let started = async {
            self.create(job, interrupt).await?;
            let work = async {
                self.wait_until_running().await?;
                self.attach().await
            };
            interrupt.run_until_cancelled(work).await.unwrap_or_else(|| Err(interrupted()))
        }
        .await;
        if started.is_err() {
            self.removal().await;
        }
        started
    }

    /// A request is never dropped half way, since its Job could then appear after the removal.
    async fn create(&self, job: Value, interrupt: &CancellationToken) -> Result<()> {
        let job: Job = serde_json::from_value(job).map_err(Error::unmeasured)?;
        let mut wait = Wait::new();
        while !interrupt.is_cancelled() {
            match ask("create a Job", self.jobs().create(&PostParams::default(), &job)).await {
                Err(error) if error.cause().contains("quota") => {
                    self.bear(&mut wait, error.cause())?;
                    interrupt.run_until_cancelled(sleep(FIRST_LOOK)).await;
                }
                outcome => return outcome.map(drop),
            }
        }
        Err(interrupted())
    }

    async fn wait_until_running(&mut self) -> Result<()> {
        let mut wait = Wait::new();
        let mut changes = self.watch().await?;
        let mut state = PodState::Starting;
        let mut next_look = FIRST_LOOK;
        loop {
            match timeout(next_look, changes.next()).await {
                Ok(Some(Ok(WatchEvent::Added(pod) | WatchEvent::Modified(pod)))) => {
                    state = PodState::of(&pod, self.cluster.closes_network);
                    self.pod = pod.metadata.name;
                }
                Ok(Some(Ok(WatchEvent::Deleted(_)))) => {
                    state = PodState::Lost("it was deleted".to_owned());
                }
                Ok(Some(Ok(WatchEvent::Bookmark(_)))) => {}
                // The server ends each watch after some minutes.
                Ok(ending) => {
                    tracing::debug!(?ending, job = self.name, "the watch of a pod has ended");
                    sleep(FIRST_LOOK).await;
                    changes = self.watch().await?;
                }
                Err(_) => {
                    next_look = (next_look * 2).min(RAREST_LOOK);
                    if matches!(state, PodState::Starting) {
                        state = self.last_warning().await?.map_or(state, PodState::of_warning);
                    }
                }
            }
            match &state {
                PodState::Running => return Ok(()),
                PodState::Starting => wait.check(self.cluster, "it has not started")?,
                PodState::Waiting(reason) => self.bear(&mut wait, reason)?,
                PodState::CannotPull(reason) => self.bear_failed_pull(&mut wait, reason)?,
                PodState::Lost(reason) => {
                    return Err(Error::unmeasured(format!(
                        "a pod was lost before its trial started: {reason}"
                    )));
                }
                PodState::Refused(error) => return Err(error.clone()),
            }
            if wait.renewed.elapsed() >= RAREST_LOOK {
                self.set_deadline(Some(wait.created.elapsed().as_secs() + LEASE_SECONDS)).await?;
                wait.renewed = Instant::now();
            }
        }
    }

    fn bear(&self, wait: &mut Wait, reason: &str) -> Result<()> {
        self.cluster.say_once(&format!("a pod is waiting: {reason}"));
        wait.check(self.cluster, reason)
    }

    fn bear_failed_pull(&self, wait: &mut Wait, reason: &str) -> Result<()> {
        let message = format!("a node cannot pull the image: {reason}");
        if wait.first_failed_pull.get_or_insert_with(Instant::now).elapsed() < PULL_PATIENCE {
            self.cluster.say_once(&message);
            return Ok(());
        }
        Err(Error::input(message).remedy(
            "make sure that the nodes can reach SKILLJIG_REGISTRY; if it needs a login, add \
             `imagePullSecrets` to the namespace's default service account",
        ))
    }

    /// The pod as it is, and then each change. Not every server can give both in one request.
    async fn watch(&self) -> Result<BoxStream<'static, kube::Result<WatchEvent<Pod>>>> {
        let own = format!("{JOB_LABEL}={}", self.name);
        let pods = self.pods();
        let now =
            ask("list pods", pods.list(&ListParams::default().labels(&own).match_any())).await?;
        let version = now.metadata.resource_version.unwrap_or_default();
        let later =
            ask("watch a pod", pods.watch(&WatchParams::default().labels(&own), &version)).await?;
        Ok(stream::iter(now.items).map(WatchEvent::Added).map(Ok).chain(later).boxed())
    }

    /// About the pod, or about the Job if it has none.
    async fn last_warning(&self) -> Result<Option<String>> {
        let subject = self.pod.as_ref().unwrap_or(&self.name);
        let about =
            ListParams::default().fields(&format!("involvedObject.name={subject},type=Warning"));
        let events = ask("list events", self.cluster.api::<Event>().list(&about)).await?;
        let failures = events
            .items
            .into_iter()
            .filter(|it| it.reason.as_ref().is_some_and(|it| it.starts_with("Failed")));
        Ok(failures.filter_map(|event| event.message).next_back())
    }

    async fn set_deadline(&self, seconds: Option<u64>) -> Result<()> {
        let patch = Patch::Merge(json!({"spec": {"activeDeadlineSeconds": seconds}}));
        let jobs = self.jobs();
        ask("extend a Job", jobs.patch(&self.name, &PatchParams::default(), &patch)).await.map(drop)
    }

    async fn attach(&self) -> Result<Attachment> {
        let streams = AttachParams::default()
            .container("sandbox")
            .stdin(true)
            .max_stdin_buf_size(CHUNK)
            .max_stdout_buf_size(CHUNK);
        let pod = self.pod.as_deref().unwrap_or_default();
        let stub = [&PYTHON[..], &[STUB]].concat();
        let mut process = ask("reach a pod", self.pods().exec(pod, stub, &streams)).await?;
        let silent = || Error::unmeasured("skilljig's process in a pod did not answer");
        let (Some(stdin), Some(stdout), Some(stderr)) =
            (process.stdin(), process.stdout(), process.stderr())
        else {
            return Err(silent());
        };
        let mut stdout = BufReader::new(stdout);
        let mut readiness = String::new();
        let _ = timeout(RELAY_PATIENCE, stdout.read_line(&mut readiness)).await;
        match readiness.strip_suffix('\n') {
            Some("") => self.set_deadline(None).await?,
            Some(cause) => {
                return Err(Error::input(format!("the pod can reach the network, and skilljig cannot block that access: \
                    {cause}")).remedy(format!(
                    "use nodes with Linux 5.14 or later; or, if a NetworkPolicy is enforced there, set {ALLOW_NETWORK}=1"
                )));
            }
            None => return Err(silent()),
        }
        let running = self.cluster.running.clone();
        let removal = self.removal();
        Ok(Attachment {
            stdin: Box::pin(stdin),
            stdout: Box::pin(stdout),
            stderr: Box::pin(stderr),
            // Dropping the process closes the connection, and with it the relay's input.
            removal: Box::pin(async move {
                drop(process);
                removal.await;
                drop(running);
            }),
            is_remote: true,
        })
    }

    /// A failure here means that the Job is gone, or that the link is. The cluster then removes it.
    fn removal(&self) -> impl Future<Output = ()> + use<> {
        let jobs = self.jobs();
        let pods = self.pods();
        let name = self.name.clone();
        let pod = self.pod.clone();
        async move {
            let _ = ask("remove a Job", jobs.delete(&name, &DeleteParams::background())).await;
            // Otherwise a pod whose node has stopped stays, and counts against the quota.
            if let Some(pod) = pod {
                let at_once = DeleteParams::default().grace_period(0);
                let _ = ask("remove a pod", pods.delete(&pod, &at_once)).await;
            }
        }
    }

    fn jobs(&self) -> Api<Job> {
        self.cluster.api()
    }

    fn pods(&self) -> Api<Pod> {
        self.cluster.api()
    }
}

impl Wait {
    fn new() -> Self {
        let now = Instant::now();
        Self { created: now, renewed: now, hopeful: now, first_failed_pull: None }
    }

    /// `Err` once waiting for `reason` to pass is hopeless.
    fn check(&mut self, cluster: &Cluster, reason: &str) -> Result<()> {
        if std::sync::Arc::strong_count(&cluster.running) > 1 {
            self.hopeful = Instant::now();
        }
        if self.hopeful.elapsed() < PATIENCE {
            return Ok(());
        }
        let waited = humantime::format_duration(PATIENCE);
        Err(Error::input(format!("a pod has waited for {waited}: {reason}"))
            .remedy("free up resources in the namespace, or raise its quota"))
    }
}

fn interrupted() -> Error {
    Error::unmeasured("interrupted")
}

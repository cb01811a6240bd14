//! The harness's end of the relay: commands go in, connections come out.

use std::collections::HashMap;
use std::io::Write;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use bytes::Bytes;
use serde_json::json;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::time::{Instant, sleep_until};
use tokio_util::task::AbortOnDropHandle;

use super::backend::{MAX_PROCESSES, MEMORY_BYTES};
use super::connection::bridge;
use super::frame::{CHUNK, Frame, FrameKind, MALFORMED};
use super::{Connection, Exec, GATEWAY_HOST, Output, Port, readable_cause};
use crate::error::{Error, Result};
use crate::runtime::spawn;
use crate::util::stored::to_json;
use crate::util::sync::locked;
use crate::util::text::{decode, last_lines};

/// Each is a module's name and its source. They come as arguments, so that an image needs no file of ours.
const RELAY: [&str; 2] = ["relay", include_str!("../../docker/relay.py")];
const WRITES: [&str; 2] = ["writes", include_str!("../../docker/writes.py")];
const TRACER: [&str; 2] = ["tracer", include_str!("../../docker/tracer.py")];
const LIMITS: [&str; 2] = ["limits", include_str!("../../docker/limits.py")];
const POD: [&str; 2] = ["pod", include_str!("../../docker/pod.py")];
const LOADER: &str = "import json, sys
for name, source in zip(sys.argv[2::2], sys.argv[3::2]):
    sys.modules[name] = type(sys)(name)
    exec(source, vars(sys.modules[name]))
sys.modules['relay'].main(**json.loads(sys.argv[1]))";
pub(super) const PYTHON: [&str; 5] = ["/usr/bin/python3", "-I", "-S", "-Wignore", "-c"];
/// On a remote link, each end sends a frame this often, as in docker/pod.py.
const BEAT_EVERY: Duration = Duration::from_secs(5);
const LONGEST_SILENCE: Duration = Duration::from_secs(45);
/// How long a killed command may take to end.
const GRACE: Duration = Duration::from_secs(20);

/// What the relay must do because its kind of sandbox does not.
#[derive(Clone, Copy)]
pub(super) enum Duties {
    Usual,
    /// Limit memory and processes.
    Limits,
    /// Take its streams from an `exec`, and watch the link.
    #[cfg_attr(not(feature = "kubernetes"), expect(dead_code))]
    Pod {
        closes_network: bool,
    },
}

/// Where each open channel's frames go. `None` once the sandbox has ended.
type Routes = Arc<Mutex<Option<HashMap<u32, UnboundedSender<Frame>>>>>;

#[derive(Clone)]
struct Outbox(UnboundedSender<Frame>);

impl Outbox {
    /// A closed sandbox shows on the reading side, so a failure needs no handling here.
    fn send(&self, channel: u32, kind: FrameKind, payload: impl Into<Bytes>) {
        let _ = self.0.send(Frame { channel, kind, payload: payload.into() });
    }
}

/// Puts the model's replies on the clock of the trace, so that calls and processes have one order.
#[derive(Clone)]
pub(crate) struct Marker(Outbox);

impl Marker {
    /// Call it before the reply is written. All shares one stream, so the mark arrives first.
    pub fn mark(&self, reply: usize) {
        self.0.send(0, FrameKind::Mark, reply.to_string());
    }

    /// For a connection that comes from a test, which has no trace to mark.
    #[cfg(test)]
    pub fn without_trace() -> Self {
        Self(Outbox(tokio::sync::mpsc::unbounded_channel().0))
    }
}

/// Dropping it closes the relay's input, which ends the sandbox.
pub(crate) struct Relay {
    /// Its absolute path.
    pub(super) workspace: String,
    outbox: Outbox,
    routes: Routes,
    next_channel: AtomicU32,
    /// What the relay itself wrote to standard error.
    complaints: Arc<Mutex<Vec<u8>>>,
    is_remote: bool,
    _pumps: Vec<AbortOnDropHandle<()>>,
}

impl Relay {
    /// The command that a sandbox must run as its process 1.
    pub(super) fn command(duties: Duties) -> Vec<String> {
        let ports = [Port::Model, Port::Proxy].map(Port::number);
        let mut settings = json!({"address": GATEWAY_HOST, "ports": ports});
        let mut modules = vec![WRITES, TRACER, RELAY];
        match duties {
            Duties::Usual => {}
            Duties::Limits => {
                settings["limited_to"] = json!([MEMORY_BYTES, MAX_PROCESSES]);
                modules.push(LIMITS);
            }
            Duties::Pod { closes_network } => {
                settings["in_pod"] = true.into();
                settings["closes_network"] = closes_network.into();
                modules.push(POD);
            }
        }
        let settings = settings.to_string();
        let words = PYTHON.into_iter().chain([LOADER, &settings]).chain(modules.concat());
        words.map(str::to_owned).collect()
    }

    pub(super) fn over(
        input: impl AsyncRead + Unpin + Send + 'static,
        mut output: impl AsyncWrite + Unpin + Send + 'static,
        mut errors: impl AsyncRead + Unpin + Send + 'static,
        workspace: &str,
        is_remote: bool,
        on_connection: impl Fn(Connection) + Send + 'static,
    ) -> Self {
        let (sender, mut frames) = unbounded_channel::<Frame>();
        let outbox = Outbox(sender);
        let routes = Arc::new(Mutex::new(Some(HashMap::new())));
        let writer = spawn(async move {
            while let Some(frame) = frames.recv().await
                && output.write_all(&frame.encode()).await.is_ok()
                && output.flush().await.is_ok()
            {}
        });
        let patience = if is_remote { LONGEST_SILENCE } else { Duration::MAX };
        let input = BufReader::new(input);
        let reader = spawn(route(input, patience, routes.clone(), outbox.clone(), on_connection));
        let complaints = Arc::new(Mutex::new(Vec::new()));
        let heard = complaints.clone();
        let listener = spawn(async move {
            let mut buffer = [0; 1024];
            while let Ok(length @ 1..) = errors.read(&mut buffer).await {
                let mut heard = locked(&heard);
                let room = CHUNK - heard.len();
                heard.extend(&buffer[..length.min(room)]);
            }
        });
        let mut pumps = vec![writer, reader, listener];
        if is_remote {
            pumps.push(spawn(beat(outbox.clone())));
        }
        Self {
            workspace: workspace.to_owned(),
            outbox,
            routes,
            next_channel: AtomicU32::new(1),
            complaints,
            is_remote,
            _pumps: pumps,
        }
    }

    pub async fn run(&self, exec: &Exec) -> Result<Output> {
        let mut stdout = Vec::new();
        let output = self.run_into(exec, &mut stdout).await?;
        Ok(Output { stdout, ..output })
    }

    /// Runs one of skilljig's own commands, which is expected to work.
    pub async fn require(&self, purpose: &str, exec: &Exec) -> Result<Output> {
        let output = self.run(exec).await?;
        if output.code != 0 || output.cut {
            return Err(Error::unmeasured(format!(
                "cannot {purpose}: the command {}",
                output.describe()
            )));
        }
        Ok(output)
    }

    /// Like [`Relay::run`], but standard output goes to `stdout` as it arrives.
    pub async fn run_into(&self, exec: &Exec, stdout: &mut (impl Write + Send)) -> Result<Output> {
        let (channel, frames) = self.open(FrameKind::Open, to_json(exec));
        for chunk in exec.stdin.chunks(CHUNK) {
            self.outbox.send(channel, FrameKind::Data, exec.stdin.slice_ref(chunk));
        }
        self.outbox.send(channel, FrameKind::End, "");
        let mut stderr = Vec::new();
        let output = self.follow(channel, frames, exec, stdout, &mut stderr).await?;
        Ok(Output { stderr, ..output })
    }

    /// Runs a command that a person talks to: all three streams flow as they are written.
    pub async fn converse(
        &self,
        exec: &Exec,
        mut stdin: impl AsyncRead + Unpin + Send + 'static,
        stdout: &mut (impl Write + Send),
        stderr: &mut (impl Write + Send),
    ) -> Result<Output> {
        let (channel, frames) = self.open(FrameKind::Open, to_json(exec));
        let outbox = self.outbox.clone();
        let _feeding = spawn(async move {
            let mut buffer = vec![0; CHUNK];
            while let Ok(length @ 1..) = stdin.read(&mut buffer).await {
                outbox.send(channel, FrameKind::Data, buffer[..length].to_vec());
            }
            outbox.send(channel, FrameKind::End, "");
        });
        self.follow(channel, frames, exec, stdout, stderr).await
    }

    /// From now on, connections to `127.0.0.1:port` in the sandbox come out as [`Port::Forwarded`].
    pub async fn forward(&self, port: u16) -> Result<()> {
        let (channel, frames) = self.open(FrameKind::Forward, port.to_string());
        let mut complaint = Vec::new();
        let limits = Exec::new(["listen"]);
        if self.follow(channel, frames, &limits, &mut std::io::sink(), &mut complaint).await?.code
            == 0
        {
            return Ok(());
        }
        Err(Error::input(format!(
            "the sandbox cannot listen on port {port}: {}",
            decode(&complaint)
        ))
        .remedy("choose a free port above 1023"))
    }

    /// For each of `programs`, a text that changes with the file that it runs, if there is one.
    pub async fn identify(&self, programs: &[String]) -> Result<Vec<Option<String>>> {
        let (channel, frames) = self.open(FrameKind::Identify, to_json(&programs));
        let mut answer = Vec::new();
        self.follow(channel, frames, &Exec::new(["identify"]), &mut answer, &mut std::io::sink())
            .await?;
        serde_json::from_slice(&answer).map_err(|_| Error::unmeasured(MALFORMED))
    }

    fn open(&self, kind: FrameKind, request: String) -> (u32, UnboundedReceiver<Frame>) {
        let channel = self.next_channel.fetch_add(2, Ordering::Relaxed);
        let frames = subscribe(&self.routes, channel);
        self.outbox.send(channel, kind, request);
        (channel, frames)
    }

    /// Passes on what a channel's command prints, until it ends or `exec` has it stopped.
    async fn follow(
        &self,
        channel: u32,
        mut frames: UnboundedReceiver<Frame>,
        exec: &Exec,
        stdout: &mut (impl Write + Send),
        stderr: &mut (impl Write + Send),
    ) -> Result<Output> {
        let mut output = Output::default();
        let mut deadline = Instant::now() + exec.timeout;
        loop {
            let frame = tokio::select! {
                frame = frames.recv() => Some(frame.ok_or_else(|| self.ended())?),
                () = exec.stop.cancelled(), if !output.was_stopped => None,
                () = sleep_until(deadline) => None,
            };
            let Some(frame) = frame else {
                if output.was_stopped {
                    return Err(Error::unmeasured("the sandbox stopped answering"));
                }
                self.outbox.send(channel, FrameKind::Abort, "");
                output.was_stopped = true;
                output.timed_out = !exec.stop.is_cancelled();
                deadline = Instant::now() + GRACE;
                continue;
            };
            match frame.kind {
                FrameKind::Data => pass_on(&frame.payload, stdout)?,
                FrameKind::Stderr => pass_on(&frame.payload, stderr)?,
                FrameKind::Trace => output.trace.extend(frame.payload),
                _ => {
                    let exit: Output = serde_json::from_slice(&frame.payload)
                        .map_err(|_| Error::unmeasured(MALFORMED))?;
                    return Ok(Output {
                        code: exit.code,
                        cut: exit.cut,
                        marks: exit.marks,
                        ..output
                    });
                }
            }
        }
    }

    fn ended(&self) -> Error {
        let said = last_lines(&decode(&locked(&self.complaints)), 8);
        let remedy = if self.is_remote {
            "run `kubectl get events` to see whether the pod was evicted or its node was lost"
        } else {
            "check that the machine has enough memory, and that Docker is still running if it is used"
        };
        Error::unmeasured(format!("the sandbox ended unexpectedly\n{said}").trim()).remedy(remedy)
    }
}

fn subscribe(routes: &Routes, channel: u32) -> UnboundedReceiver<Frame> {
    let (sender, receiver) = unbounded_channel();
    locked(routes).as_mut().map(|routes| routes.insert(channel, sender));
    receiver
}

fn pass_on(printed: &[u8], target: &mut impl Write) -> Result<()> {
    target.write_all(printed).and_then(|()| target.flush()).map_err(|cause| {
        Error::unmeasured(format!(
            "cannot write what a command printed: {}",
            readable_cause(&cause)
        ))
        .remedy("check the free disk space")
    })
}

async fn beat(outbox: Outbox) {
    loop {
        tokio::time::sleep(BEAT_EVERY).await;
        outbox.send(0, FrameKind::Beat, "");
    }
}

/// Hands each frame to its channel, until `input` ends or is silent for longer than `patience`.
async fn route(
    mut input: impl AsyncRead + Unpin,
    patience: Duration,
    routes: Routes,
    outbox: Outbox,
    on_connection: impl Fn(Connection),
) {
    let mut bridges = tokio::task::JoinSet::new();
    while let Ok(Ok(frame)) = tokio::time::timeout(patience, Frame::read(&mut input)).await {
        let channel = frame.channel;
        if frame.kind == FrameKind::Open {
            let (stream, far_end) = tokio::io::duplex(CHUNK);
            let frames = subscribe(&routes, channel);
            let marker = Marker(outbox.clone());
            let outbox = outbox.clone();
            bridges.spawn(async move {
                bridge(far_end, frames, |kind, payload| outbox.send(channel, kind, payload)).await;
                channel
            });
            let port = Port::of(decode(&frame.payload).parse().unwrap_or_default());
            on_connection(Connection { port, stream, marker });
        } else if let Some(routes) = locked(&routes).as_mut() {
            let is_last = frame.kind == FrameKind::Exit;
            let delivered = routes.get(&channel).is_some_and(|route| route.send(frame).is_ok());
            if is_last || !delivered {
                routes.remove(&channel);
            }
            while let Some(Ok(ended)) = bridges.try_join_next() {
                routes.remove(&ended);
            }
        }
    }
    *locked(&routes) = None;
}

//! The harness's end of the relay: commands go in, connections come out.

use std::collections::{BTreeMap, HashMap};
use std::io::Write;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader, DuplexStream};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::time::{Instant, sleep_until};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use super::frame::{CHUNK, Frame, FrameKind};
use crate::error::{Error, Result};
use crate::util::sync::{locked, spawn};
use crate::util::text::{decode, last_lines};

const PROGRAM: &str = include_str!("../../docker/relay.py");
/// Not 127.0.0.1, which stays free for the agent's own servers and for `network`.
pub(crate) const GATEWAY_HOST: &str = "127.0.0.77";
/// How long a killed command may take to end.
const GRACE: Duration = Duration::from_secs(20);

/// A port on which the relay listens in the sandbox.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Port {
    Model = 17701,
    Proxy = 17702,
}

impl Port {
    pub fn url(self) -> String {
        format!("http://{GATEWAY_HOST}:{}", self as u16)
    }
}

pub(crate) struct Connection {
    pub port: Port,
    pub stream: DuplexStream,
}

/// A command to run in the sandbox.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct Exec {
    pub argv: Vec<String>,
    /// Absolute, or relative to the workspace.
    pub cwd: String,
    /// On top of the image's own variables.
    pub env: BTreeMap<String, String>,
    /// Folders to put before the image's PATH.
    pub path: Vec<String>,
    /// Whether to log all that it starts, and to end that when it ends.
    pub traced: bool,
    /// The most bytes to keep of each output stream.
    pub limit: u64,
    #[serde(skip)]
    pub stdin: Bytes,
    #[serde(skip)]
    pub timeout: Duration,
    /// Ends the command before its time.
    #[serde(skip)]
    pub stop: CancellationToken,
}

impl Exec {
    pub fn new<S: Into<String>>(argv: impl IntoIterator<Item = S>) -> Self {
        Self {
            argv: argv.into_iter().map(Into::into).collect(),
            cwd: ".".to_owned(),
            env: BTreeMap::new(),
            path: Vec::new(),
            traced: false,
            limit: 64 << 20,
            stdin: Bytes::new(),
            timeout: Duration::from_secs(600),
            stop: CancellationToken::new(),
        }
    }
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(crate) struct Output {
    /// 128 and up for a signal, as in a shell.
    pub code: i32,
    /// Whether a stream was longer than the limit.
    pub cut: bool,
    pub timed_out: bool,
    /// Whether the harness ended it, for that or another reason.
    pub was_stopped: bool,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
    pub trace: Vec<u8>,
}

impl Output {
    /// How the command ended, with the last thing that it said.
    pub fn describe(&self) -> String {
        let ending = match self.code {
            _ if self.timed_out => "ran out of time".to_owned(),
            137 => "was killed, perhaps for lack of memory".to_owned(),
            code => format!("exited with {code}"),
        };
        let stream = if self.stderr.trim_ascii().is_empty() { &self.stdout } else { &self.stderr };
        let said = last_lines(&decode(stream), 8);
        if said.is_empty() { ending } else { format!("{ending}: {said}") }
    }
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

/// Dropping it closes the relay's input, which ends the sandbox.
pub(crate) struct Relay {
    /// Its absolute path.
    pub(super) workspace: String,
    outbox: Outbox,
    routes: Routes,
    next_channel: AtomicU32,
    /// What the relay itself wrote to standard error.
    complaints: Arc<Mutex<Vec<u8>>>,
    _pumps: [AbortOnDropHandle<()>; 3],
}

impl Relay {
    /// The command that a sandbox must run as its process 1.
    pub(super) fn command() -> Vec<String> {
        let ports = [Port::Model, Port::Proxy].map(|port| (port as u16).to_string());
        let python = ["/usr/bin/python3", "-I", "-S", "-Wignore", "-c", PROGRAM, GATEWAY_HOST];
        python.map(str::to_owned).into_iter().chain(ports).collect()
    }

    pub(super) fn over(
        input: impl AsyncRead + Unpin + Send + 'static,
        mut output: impl AsyncWrite + Unpin + Send + 'static,
        mut errors: impl AsyncRead + Unpin + Send + 'static,
        workspace: &str,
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
        let reader =
            spawn(route(BufReader::new(input), routes.clone(), outbox.clone(), on_connection));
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
        Self {
            workspace: workspace.to_owned(),
            outbox,
            routes,
            next_channel: AtomicU32::new(1),
            complaints,
            _pumps: [writer, reader, listener],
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
        let channel = self.next_channel.fetch_add(2, Ordering::Relaxed);
        let mut frames = subscribe(&self.routes, channel);
        self.outbox.send(
            channel,
            FrameKind::Open,
            serde_json::to_vec(exec).map_err(Error::unmeasured)?,
        );
        for chunk in exec.stdin.chunks(CHUNK) {
            self.outbox.send(channel, FrameKind::Data, exec.stdin.slice_ref(chunk));
        }
        self.outbox.send(channel, FrameKind::End, "");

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
                FrameKind::Data => stdout.write_all(&frame.payload).map_err(|cause| {
                    Error::unmeasured(format!("cannot save the run: {cause}"))
                        .remedy("check the free disk space")
                })?,
                FrameKind::Stderr => output.stderr.extend(frame.payload),
                FrameKind::Trace => output.trace.extend(frame.payload),
                _ => {
                    let exit: Output =
                        serde_json::from_slice(&frame.payload).map_err(Error::unmeasured)?;
                    return Ok(Output { code: exit.code, cut: exit.cut, ..output });
                }
            }
        }
    }

    fn ended(&self) -> Error {
        let said = last_lines(&decode(&locked(&self.complaints)), 8);
        Error::unmeasured(format!("the sandbox ended unexpectedly\n{said}").trim())
            .remedy("check that the machine has enough memory, and that Docker is still running if it is used")
    }
}

fn subscribe(routes: &Routes, channel: u32) -> UnboundedReceiver<Frame> {
    let (sender, receiver) = unbounded_channel();
    locked(routes).as_mut().map(|routes| routes.insert(channel, sender));
    receiver
}

async fn route(
    mut input: impl AsyncRead + Unpin,
    routes: Routes,
    outbox: Outbox,
    on_connection: impl Fn(Connection),
) {
    let mut bridges = tokio::task::JoinSet::new();
    while let Ok(frame) = Frame::read(&mut input).await {
        let channel = frame.channel;
        if frame.kind == FrameKind::Open {
            let is_model = frame.payload == (Port::Model as u16).to_string();
            let (stream, far_end) = tokio::io::duplex(CHUNK);
            bridges.spawn(bridge(channel, far_end, subscribe(&routes, channel), outbox.clone()));
            on_connection(Connection {
                port: if is_model { Port::Model } else { Port::Proxy },
                stream,
            });
        } else if let Some(routes) = locked(&routes).as_mut() {
            let is_last = matches!(frame.kind, FrameKind::End | FrameKind::Exit);
            let delivered = routes.get(&channel).is_some_and(|route| route.send(frame).is_ok());
            if is_last || !delivered {
                routes.remove(&channel);
            }
        }
    }
    *locked(&routes) = None;
}

/// Turns a channel's frames into a byte stream, and back.
async fn bridge(
    channel: u32,
    stream: DuplexStream,
    mut frames: UnboundedReceiver<Frame>,
    outbox: Outbox,
) {
    let (mut reader, mut writer) = tokio::io::split(stream);
    let inward = async move {
        while let Some(frame) = frames.recv().await
            && writer.write_all(&frame.payload).await.is_ok()
        {}
        let _ = writer.shutdown().await;
    };
    let outward = async {
        let mut buffer = vec![0; CHUNK];
        while let Ok(length @ 1..) = reader.read(&mut buffer).await {
            outbox.send(channel, FrameKind::Data, buffer[..length].to_vec());
        }
        outbox.send(channel, FrameKind::End, "");
    };
    tokio::join!(inward, outward);
}

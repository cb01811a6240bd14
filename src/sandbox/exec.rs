//! A command for a sandbox's relay, and how it ended.

use std::collections::BTreeMap;
use std::time::Duration;

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;

use crate::util::text::{decode, last_lines};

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
    pub watch: Watch,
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

/// What the tracer follows besides processes.
#[derive(Clone, Debug, Default, Serialize)]
pub(crate) struct Watch {
    /// The folders in which files that are opened for reading are noted.
    pub reads_below: Vec<String>,
    /// The host and port that are told, and waited for, before an outermost shell ends.
    pub checkpoints_at: Option<(&'static str, u16)>,
}

impl Exec {
    pub fn new<S: Into<String>>(argv: impl IntoIterator<Item = S>) -> Self {
        Self {
            argv: argv.into_iter().map(Into::into).collect(),
            cwd: ".".to_owned(),
            env: BTreeMap::new(),
            path: Vec::new(),
            traced: false,
            watch: Watch::default(),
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
    /// The number of each marked reply, with its time on the trace's clock.
    pub marks: Vec<(usize, u64)>,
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

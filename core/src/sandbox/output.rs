//! How a command in a sandbox ended, and what it printed.

use serde::Deserialize;

use crate::util::text::{decode, last_lines};

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Output {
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

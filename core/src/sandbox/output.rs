//! How a command in a sandbox ended, and what it printed.

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::util::text::{decode, last_lines};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Output {
    /// 128 and up for a signal, as in a shell.
    pub code: i32,
    /// Whether a stream was longer than the limit.
    pub cut: bool,
    pub timed_out: bool,
    /// Whether the harness ended it, for that or another reason.
    pub was_stopped: bool,
    #[serde(serialize_with = "write_text", deserialize_with = "read_text")]
    pub stdout: Vec<u8>,
    #[serde(serialize_with = "write_text", deserialize_with = "read_text")]
    pub stderr: Vec<u8>,
    #[serde(serialize_with = "write_text", deserialize_with = "read_text")]
    pub trace: Vec<u8>,
    /// The number of each request, with the time of its reply on the trace's clock.
    pub marks: Vec<(usize, u64)>,
}

fn write_text<S: Serializer>(bytes: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&String::from_utf8_lossy(bytes))
}

fn read_text<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<u8>, D::Error> {
    String::deserialize(deserializer).map(String::into_bytes)
}

impl Output {
    /// This output as it is after being saved and read again.
    pub fn with_valid_text(mut self) -> Self {
        for stream in [&mut self.stdout, &mut self.stderr, &mut self.trace] {
            *stream = String::from_utf8_lossy(stream).into_owned().into_bytes();
        }
        self
    }

    /// How the command ended, with the last thing that it said.
    pub fn describe(&self) -> String {
        let ending = match self.code {
            _ if self.timed_out => "ran out of time".to_owned(),
            137 => "was killed, perhaps because it ran out of memory".to_owned(),
            code => format!("exited with {code}"),
        };
        let stream = if self.stderr.trim_ascii().is_empty() { &self.stdout } else { &self.stderr };
        let said = last_lines(&decode(stream), 8);
        if said.is_empty() { ending } else { format!("{ending}: {said}") }
    }
}

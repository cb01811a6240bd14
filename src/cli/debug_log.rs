//! The debug log: what the other modules tell `tracing`, kept in the run's folder.
//!
//! Only the command installs it. Under `cargo test`, the subscriber is the test's own choice.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;
use std::sync::Mutex;

use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use crate::util::sync::locked;
use crate::util::text::{decode, printable};

const FILE_NAME: &str = "debug.log";

static DESTINATION: Mutex<Destination> = Mutex::new(Destination::Held(Vec::new()));

enum Destination {
    /// The lines from before the run has a folder.
    Held(Vec<u8>),
    File(File),
}

pub(super) fn install(is_verbose: bool) {
    // The HTTP clients' own events can hold headers, and so a key.
    let ours = Targets::new().with_target("skilljig", Level::DEBUG);
    let lines = tracing_subscriber::fmt::layer().with_writer(move || Writer { is_verbose });
    tracing_subscriber::registry().with(lines).with(ours).init();
    tracing::debug!(version = env!("CARGO_PKG_VERSION"), os = std::env::consts::OS, "started");
}

/// Goes on in `folder`. A run is worth more than its log, so a failure is ignored.
pub(super) fn keep_in(folder: &Path) {
    let opened = File::options().create(true).append(true).open(folder.join(FILE_NAME));
    let Ok(mut file) = opened else { return };
    let mut destination = locked(&DESTINATION);
    if let Destination::Held(lines) = &*destination {
        let _ = file.write_all(lines);
    }
    *destination = Destination::File(file);
}

struct Writer {
    is_verbose: bool,
}

impl Write for Writer {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let line = printable(&decode(bytes));
        if self.is_verbose {
            let _ = io::stderr().write_all(line.as_bytes());
        }
        match &mut *locked(&DESTINATION) {
            Destination::Held(lines) => lines.extend_from_slice(line.as_bytes()),
            Destination::File(file) => drop(file.write_all(line.as_bytes())),
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

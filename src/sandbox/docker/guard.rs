//! Removing a container after the harness has died, even of `kill -9`.

use std::io::Write;
use std::process::{Child, Command, Stdio};

use super::Engine;

/// The container may still be in the making when the shell first tries.
const WATCH: &str = r#"read -r _ || for _ in 1 2 3 4 5; do docker rm -f -v "$0"; sleep 1; done"#;

/// A shell that waits for a word from us, and removes the container if its input ends without one.
pub(super) struct Guard(Option<Child>);

impl Guard {
    pub fn arm(engine: &Engine, name: &str) -> Self {
        let mut shell = Command::new("sh");
        shell.args(["-c", WATCH, name]).env("DOCKER_HOST", &engine.address.host);
        if let Some(folder) = &engine.address.certificates {
            shell.env("DOCKER_CERT_PATH", folder).env("DOCKER_TLS_VERIFY", "1");
        }
        // Its own group keeps Ctrl-C from it.
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(&mut shell, 0);
        Self(shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().ok())
    }

    pub fn disarm(self) {
        if let Some(mut shell) = self.0 {
            let _ = shell.stdin.take().map(|mut stdin| stdin.write_all(b"\n"));
            let _ = shell.wait();
        }
    }
}

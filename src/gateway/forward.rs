//! Plain TCP from a port of the sandbox to a service, or to an address that the case names.

use std::io;
use std::time::Duration;

use tokio::io::DuplexStream;
use tokio::net::TcpStream;

use crate::error::Error;
use crate::run::NetworkAttempt;
use crate::sandbox::readable_cause;

const CONNECT_TIME: Duration = Duration::from_secs(20);

#[derive(Clone, Debug)]
pub(crate) struct Forward {
    /// In the sandbox.
    pub port: u16,
    /// HOST:PORT, as the harness sees it.
    pub address: String,
    /// The name of the service that is there, if the trial has started it.
    pub service: Option<String>,
}

impl Forward {
    /// For the run's list of connections. A service's address differs in every trial, and its name does not.
    pub(super) fn attempt(&self) -> NetworkAttempt {
        if let Some(name) = &self.service {
            return NetworkAttempt::new(name, self.port, true);
        }
        let (host, port) = self.address.rsplit_once(':').unwrap_or_default();
        NetworkAttempt::new(host, port.parse().unwrap_or_default(), true)
    }

    /// `Err` only if the address cannot be reached. Once it is, a break is for its two ends to notice.
    pub(super) async fn carry(&self, stream: &mut DuplexStream) -> io::Result<()> {
        let connecting = TcpStream::connect(&self.address);
        let mut server = tokio::time::timeout(CONNECT_TIME, connecting).await??;
        server.set_nodelay(true)?;
        let _ = tokio::io::copy_bidirectional(stream, &mut server).await;
        Ok(())
    }

    pub(super) fn unreachable(&self, cause: &io::Error) -> Error {
        let Self { port, address, .. } = self;
        let cause = readable_cause(cause);
        Error::input(format!(
            "`forward` maps port {port} to {address}, which cannot be reached: {cause}"
        ))
        .remedy("start the server there, or correct `forward`")
    }
}

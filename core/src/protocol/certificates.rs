//! The certificates that Claude Code uses in a company's network, beside the system's own.

use super::claude_settings::variable;
use crate::project::HostEnv;

/// The paths of PEM files.
#[derive(Default)]
pub struct Certificates {
    pub authorities: Option<String>,
    /// A certificate and its key, for an endpoint that asks who is calling.
    pub client: Option<(String, String)>,
}

impl Certificates {
    pub const AUTHORITIES: &str = "NODE_EXTRA_CA_CERTS";
    pub const CLIENT_CERTIFICATE: &str = "CLAUDE_CODE_CLIENT_CERT";
    pub const CLIENT_KEY: &str = "CLAUDE_CODE_CLIENT_KEY";

    pub fn of(env: &HostEnv) -> Self {
        Self {
            authorities: variable(env, Self::AUTHORITIES),
            client: variable(env, Self::CLIENT_CERTIFICATE).zip(variable(env, Self::CLIENT_KEY)),
        }
    }
}

//! The certificates that Claude Code uses in a company's network, beside the system's own.

use std::path::Path;

use reqwest::{Certificate, ClientBuilder, Identity};

use super::claude_settings::variable;
use crate::error::{Error, Result};
use crate::project::HostEnv;
use crate::util::stored::read_within;

const AUTHORITIES: &str = "NODE_EXTRA_CA_CERTS";
const CLIENT_CERTIFICATE: &str = "CLAUDE_CODE_CLIENT_CERT";
const CLIENT_KEY: &str = "CLAUDE_CODE_CLIENT_KEY";
const MAX_MEGABYTES: u64 = 16;

/// The paths of PEM files.
#[derive(Default)]
pub(crate) struct Certificates {
    authorities: Option<String>,
    /// A certificate and its key, for an endpoint that asks who is calling.
    client: Option<(String, String)>,
}

impl Certificates {
    pub fn of(env: &HostEnv) -> Self {
        Self {
            authorities: variable(env, AUTHORITIES),
            client: variable(env, CLIENT_CERTIFICATE).zip(variable(env, CLIENT_KEY)),
        }
    }

    pub fn apply_to(&self, mut client: ClientBuilder) -> Result<ClientBuilder> {
        if let Some(path) = &self.authorities {
            let authorities = Certificate::from_pem_bundle(&read(AUTHORITIES, path)?);
            let authorities = authorities.ok().filter(|all| !all.is_empty()).ok_or_else(|| {
                Error::input(format!("{AUTHORITIES}: {path} has no certificate in PEM format"))
                    .remedy("convert it with `openssl x509 -inform der`, or unset the variable")
            })?;
            client = client.tls_certs_merge(authorities);
        }
        if let Some((certificate, key)) = &self.client {
            let pem = [read(CLIENT_CERTIFICATE, certificate)?, read(CLIENT_KEY, key)?].join(&b'\n');
            let identity = Identity::from_pem(&pem).map_err(|_| {
                Error::input(format!("{certificate} and {key} are not a certificate and its key"))
                    .remedy(format!(
                        "give both in PEM format, and {CLIENT_KEY} without a passphrase"
                    ))
            })?;
            client = client.identity(identity);
        }
        Ok(client)
    }
}

fn read(variable: &str, path: &str) -> Result<Vec<u8>> {
    read_within(Path::new(path), MAX_MEGABYTES)
        .map_err(|error| error.context(variable).remedy("correct that path, or unset the variable"))
}

//! Giving an HTTP client the certificates that Claude Code would use.

use std::path::Path;

use reqwest::{Certificate, ClientBuilder, Identity};

use crate::error::{Error, Result};
use crate::protocol::Certificates;
use crate::util::stored::read_within;

const MAX_MEGABYTES: u64 = 16;

pub(super) fn with_certificates(
    mut client: ClientBuilder,
    certificates: &Certificates,
) -> Result<ClientBuilder> {
    if let Some(path) = &certificates.authorities {
        let variable = Certificates::AUTHORITIES;
        let authorities = Certificate::from_pem_bundle(&read(variable, path)?);
        let authorities = authorities.ok().filter(|all| !all.is_empty()).ok_or_else(|| {
            Error::input(format!("{variable}: {path} has no certificate in PEM format"))
                .remedy("convert it with `openssl x509 -inform der`, or unset the variable")
        })?;
        client = client.tls_certs_merge(authorities);
    }
    if let Some((certificate, key)) = &certificates.client {
        let key_variable = Certificates::CLIENT_KEY;
        let pem = [read(Certificates::CLIENT_CERTIFICATE, certificate)?, read(key_variable, key)?];
        let identity = Identity::from_pem(&pem.join(&b'\n')).map_err(|_| {
            Error::input(format!(
                "{certificate} and {key} are not a valid certificate and private key"
            ))
            .remedy(format!(
                "give both files in PEM format; the key in {key_variable} must have no \
                 passphrase"
            ))
        })?;
        client = client.identity(identity);
    }
    Ok(client)
}

fn read(variable: &str, path: &str) -> Result<Vec<u8>> {
    read_within(Path::new(path), MAX_MEGABYTES)
        .map_err(|error| error.context(variable).remedy("correct that path, or unset the variable"))
}

//! Where live requests go, and what pays for them. None of it leaves the host.

use secrecy::{ExposeSecret, SecretString};

use crate::error::Error;
use crate::project::HostEnv;

/// Whose requests a credential is for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Client {
    ClaudeCode,
    /// It goes to the same cloud as Claude Code, so that one account pays for a run.
    Judge,
    OtherAgent,
}

pub(crate) struct Credential {
    /// To be followed by a request's path.
    pub base_url: String,
    /// Whether that is the provider's own address.
    pub is_provider: bool,
    /// The variable or file that the key came from.
    pub source: String,
    pub header: &'static str,
    pub scheme: &'static str,
    pub key: SecretString,
    /// Further headers, which may be secrets too.
    pub extra_headers: Vec<(String, SecretString)>,
    /// A Claude subscription's login, in place of a key.
    pub is_subscription: bool,
    pub takes_json_schema: bool,
}

impl Credential {
    /// A bearer token, for the endpoint in `url_variable` or else `provider`.
    pub(super) fn bearer(
        env: &HostEnv,
        url_variable: &str,
        provider: &str,
        source: &str,
        key: &str,
    ) -> Self {
        let credential = Self::at(env.get(url_variable).unwrap_or(provider), source, key);
        Self { is_provider: credential.base_url == provider, ..credential }
    }

    /// A bearer token for an endpoint of the user's own.
    pub fn at(url: &str, source: &str, key: &str) -> Self {
        Self {
            base_url: url.trim_end_matches('/').to_owned(),
            is_provider: false,
            source: source.to_owned(),
            header: "authorization",
            scheme: "Bearer ",
            key: key.into(),
            extra_headers: Vec::new(),
            is_subscription: false,
            takes_json_schema: true,
        }
    }

    /// For a local server.
    pub fn none_at(url: &str) -> Self {
        Self::at(url, NO_KEY, "none")
    }

    pub fn in_header(self, header: &'static str) -> Self {
        Self { header, scheme: "", ..self }
    }

    pub(super) fn missing(where_to_put: &str) -> Error {
        Error::unmeasured("a live model needs credentials, and there are none")
            .remedy(format!("{where_to_put}; or use the default mode, offline, which needs none"))
    }

    /// "https://api.anthropic.com, with the key in ANTHROPIC_API_KEY".
    pub fn describe(&self) -> String {
        // A URL can hold a password, or a key in its query.
        let address = crate::text::pattern!(r"//[^/]*@|\?.*").replace_all(
            &self.base_url,
            |found: &regex::Captures| {
                if found[0].starts_with('/') { "//" } else { "" }
            },
        );
        match &*self.source {
            NO_KEY => format!("{address}, with no key"),
            source if self.is_subscription => {
                format!("{address}, with the subscription's login in {source}")
            }
            source => format!("{address}, with the key in {source}"),
        }
    }

    /// Some endpoints quote a secret in an error. A very short one is only a placeholder.
    pub fn redact(&self, text: &str) -> String {
        let secrets = self.extra_headers.iter().map(|(_, value)| value).chain([&self.key]);
        let secrets = secrets.map(ExposeSecret::expose_secret).filter(|secret| secret.len() >= 8);
        secrets.fold(text.to_owned(), |text, secret| text.replace(secret, "[key]"))
    }
}

const NO_KEY: &str = "your environment, which has none";

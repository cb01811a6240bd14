//! Where live requests go, and what pays for them. None of it leaves the host.

use secrecy::{ExposeSecret, SecretString};

use super::bedrock::InvokePath;
use super::{Bedrock, Certificates};
use crate::error::{Error, Result};
use crate::project::HostEnv;
use crate::util::masker::{Masker, SHORTEST_SECRET};
use crate::util::text::pattern;

/// Whose requests a credential is for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Client {
    ClaudeCode,
    /// It goes to the same cloud as Claude Code, so that one account pays for a run.
    Judge,
    OtherAgent,
}

pub struct Credential {
    /// To be followed by a request's path.
    pub base_url: String,
    /// Whether that is the provider's own address.
    pub is_provider: bool,
    /// The variable or file that the key came from.
    pub source: String,
    pub header: &'static str,
    pub scheme: &'static str,
    /// Empty if no header is to be sent.
    pub key: SecretString,
    /// `false` where `key` is a placeholder, for a server that wants none.
    pub has_key: bool,
    /// Further headers, which may be secrets too.
    pub extra_headers: Vec<(String, SecretString)>,
    /// A Claude subscription's login, in place of a key.
    pub is_subscription: bool,
    pub bedrock: Option<Bedrock>,
    pub certificates: Certificates,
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
        Self {
            is_provider: credential.base_url == provider,
            certificates: Certificates::of(env),
            ..credential
        }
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
            has_key: true,
            extra_headers: Vec::new(),
            is_subscription: false,
            bedrock: None,
            certificates: Certificates::default(),
        }
    }

    /// For a local server.
    pub fn none_at(url: &str) -> Self {
        Self { has_key: false, ..Self::at(url, "your environment, which has none", "none") }
    }

    pub fn in_header(self, header: &'static str) -> Self {
        Self { header, scheme: "", ..self }
    }

    /// The remedy does not offer the offline mode, because most commands that ask for a live model
    /// cannot do their job without one.
    pub(super) fn missing(where_to_put: &str) -> Error {
        Error::unmeasured("a live model needs credentials, but none were found")
            .remedy(where_to_put)
    }

    /// "https://api.anthropic.com, with the key in ANTHROPIC_API_KEY".
    pub fn describe(&self) -> String {
        let address = Vec::from_iter(self.base_urls().map(without_secrets)).join(" and ");
        let source = &self.source;
        if !self.has_key {
            format!("{address}, with no key")
        } else if self.is_subscription {
            format!("{address}, with the subscription's login in {source}")
        } else {
            format!("{address}, with the key in {source}")
        }
    }

    /// That of Bedrock's Invoke API, if it is used beside Mantle.
    fn invoke_url(&self) -> Option<&str> {
        self.bedrock.as_ref().filter(|bedrock| bedrock.has_mantle)?.invoke_url.as_deref()
    }

    fn base_urls(&self) -> impl Iterator<Item = &str> {
        [&*self.base_url].into_iter().chain(self.invoke_url())
    }

    pub fn check_address(&self) -> Result<()> {
        for url in self.base_urls() {
            if !url::Url::parse(url).is_ok_and(|url| url.scheme().starts_with("http")) {
                let cause = format!("the model's base URL `{}` is not a URL", without_secrets(url));
                return Err(Error::input(cause).remedy("start it with https:// or http://"));
            }
        }
        Ok(())
    }

    /// Where a request for `path` goes. The base URL's own query stays a query.
    pub fn url_for(&self, path: &str) -> String {
        let invoke_url = self.invoke_url().filter(|_| InvokePath::parse(path).is_some());
        let base_url = invoke_url.unwrap_or(&self.base_url);
        let Some((base, query)) = base_url.split_once('?') else {
            return format!("{base_url}{path}");
        };
        let separator = if path.contains('?') { '&' } else { '?' };
        format!("{}{path}{separator}{query}", base.trim_end_matches('/'))
    }

    /// Some endpoints quote a secret in an error, or only the token after its `Bearer`.
    pub fn redact(&self, text: &str) -> String {
        let mut secrets = Vec::new();
        for value in self.extra_headers.iter().map(|(_, value)| value).chain([&self.key]) {
            let value = value.expose_secret();
            secrets.extend([value].into_iter().chain(value.split_whitespace()));
        }
        secrets.retain(|secret| secret.len() >= SHORTEST_SECRET);
        Masker::new(secrets.into_iter().map(|it| (it.to_owned(), "[key]".to_owned()))).mask(text)
    }
}

/// `url` without its password and its query, which can hold a key.
fn without_secrets(url: &str) -> String {
    let without_login = pattern!(r"(^|//)[^/]*@").replace(url, "$1");
    pattern!(r"\?.*").replace(&without_login, "").into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_token_is_redacted_without_its_scheme_too() {
        let extra_headers = vec![("x-gateway".to_owned(), "Bearer a-long-token".into())];
        let credential = Credential { extra_headers, ..Credential::none_at("http://localhost") };
        assert_eq!(credential.redact("bad token a-long-token"), "bad token [key]");
    }

    #[test]
    fn a_bad_address_is_shown_without_its_password() {
        let error = Credential::none_at("user:password@localhost:1").check_address().unwrap_err();
        assert_eq!(error.cause(), "the model's base URL `localhost:1` is not a URL");
    }

    #[test]
    fn a_path_goes_before_the_query_of_the_base_url() {
        let url = Credential::none_at("http://localhost/?key=k").url_for("/v1/messages?beta=true");
        assert_eq!(url, "http://localhost/v1/messages?beta=true&key=k");
    }

    #[test]
    fn without_a_key_the_only_advice_is_to_set_one() {
        assert_eq!(Credential::missing("set A_KEY").help(), Some("set A_KEY"));
    }
}

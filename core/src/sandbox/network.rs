//! The ports of a sandbox, and the hosts that it may reach.

use crate::error::{Error, Result};
use crate::util::text::pattern;

/// Not 127.0.0.1, which stays free for the agent's own servers and for `network`.
pub const GATEWAY_HOST: &str = "127.0.0.77";

/// A port on which the relay listens in the sandbox.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Port {
    Model,
    Proxy,
    /// For a case's `services` or `forward`.
    Forwarded(u16),
}

impl Port {
    pub fn of(number: u16) -> Self {
        let own = [Self::Model, Self::Proxy].into_iter().find(|port| port.number() == number);
        own.unwrap_or(Self::Forwarded(number))
    }

    pub fn number(self) -> u16 {
        match self {
            Self::Model => 17701,
            Self::Proxy => 17702,
            Self::Forwarded(number) => number,
        }
    }

    pub fn url(self) -> String {
        format!("http://{GATEWAY_HOST}:{}", self.number())
    }
}

#[derive(Clone, Debug)]
pub struct AllowedHost {
    /// Lowercase. With a leading `*`, every name below the domain.
    pub host: String,
    port: Option<u16>,
}

impl AllowedHost {
    pub fn parse(text: &str) -> Result<Self> {
        let parts = pattern!(r"^((?:\*\.)?[\w-]+(?:\.[\w-]+)*|\[[0-9a-fA-F:]+\])(?::(\d+))?$")
            .captures(text);
        let parsed = parts.and_then(|parts| {
            let port = parts.get(2).map(|port| port.as_str().parse()).transpose().ok()?;
            Some(Self { host: parts[1].to_lowercase(), port })
        });
        parsed.ok_or_else(|| {
            Error::input(format!("`{text}` is not a host"))
                .remedy("write HOST, HOST:PORT or *.DOMAIN, without a scheme or a path")
        })
    }

    /// Every host but this machine and its link, as far as a name or an address tells that.
    pub fn any() -> Self {
        Self { host: "*".to_owned(), port: None }
    }

    pub fn covers(&self, host: &str, port: u16) -> bool {
        if self.host == "*" {
            let is_local = pattern!(
                r"^(127\.[\d.]+|169\.254\.[\d.]+|0[\w.]*\d|\d+|\[.*\]|(.*\.)?localhost\.?)$"
            );
            return !is_local.is_match(host);
        }
        let is_host =
            self.host.strip_prefix('*').map_or(self.host == host, |domain| host.ends_with(domain));
        is_host && self.port.is_none_or(|only| only == port)
    }
}

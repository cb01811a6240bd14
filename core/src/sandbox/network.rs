//! The ports of a sandbox, and the hosts that it may reach.

use std::net::{IpAddr, Ipv4Addr};

use crate::error::{Error, Result};
use crate::util::text::pattern;
use crate::util::unicode;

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
    /// Whether the user allowed it only by `*`, so that it must not lead to a local address.
    pub is_remote_only: bool,
}

impl AllowedHost {
    pub fn parse(text: &str) -> Result<Self> {
        let parts = pattern!(r"^((?:\*\.)?[\w-]+(?:\.[\w-]+)*|\[[0-9a-fA-F:]+\])(?::(\d+))?$")
            .captures(text);
        let parsed = parts.and_then(|parts| {
            let port = parts.get(2).map(|port| port.as_str().parse()).transpose().ok()?;
            Some(Self { host: unicode::to_lowercase(&parts[1]), port, is_remote_only: false })
        });
        parsed.ok_or_else(|| {
            Error::input(format!("`{text}` is not a valid host"))
                .remedy("write HOST, HOST:PORT or *.DOMAIN, without a scheme or a path")
        })
    }

    /// Every host that is not at a local address.
    pub fn any() -> Self {
        Self { host: "*".to_owned(), port: None, is_remote_only: true }
    }

    /// By its name alone. The gateway judges its address.
    pub fn covers(&self, host: &str, port: u16) -> bool {
        let is_host =
            self.host.strip_prefix('*').map_or(self.host == host, |domain| host.ends_with(domain));
        is_host && self.port.is_none_or(|only| only == port)
    }

    /// Whether `address` leads to this machine or its link. `is_own` knows the machine's addresses.
    pub fn is_local(address: IpAddr, is_own: impl Fn(IpAddr) -> bool) -> bool {
        let address = with_embedded_ipv4(address);
        let is_local_everywhere = match address {
            // Linux takes a connection to 0.0.0.0 for one to itself.
            IpAddr::V4(it) => it.is_link_local() || it.is_broadcast() || it.octets()[0] == 0,
            IpAddr::V6(it) => it.is_unicast_link_local(),
        };
        is_local_everywhere || address.is_loopback() || address.is_multicast() || is_own(address)
    }
}

/// The IPv4 address that an IPv6 one stands for, as a mapped, compatible or NAT64 address does.
/// `::` and `::1` become addresses in 0.0.0.0/8.
fn with_embedded_ipv4(address: IpAddr) -> IpAddr {
    let IpAddr::V6(long) = address else { return address };
    match long.segments() {
        [0, 0, 0, 0, 0, 0 | 0xffff, ..] | [0x64, 0xff9b, 0, 0, 0, 0, ..] => {
            Ipv4Addr::from_bits(long.to_bits() as u32).into()
        }
        _ => address,
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    fn is_local(address: &str) -> bool {
        let own = ["192.0.2.7", "2001:db8::7"].map(|it| it.parse::<IpAddr>().unwrap());
        AllowedHost::is_local(address.parse().unwrap(), |it| own.contains(&it))
    }

    #[rstest]
    fn an_address_of_this_machine_or_its_link_is_local_in_any_form(
        #[values("127.0.0.1", "127.9.9.9", "0.0.0.0", "169.254.1.1", "224.0.0.1", "192.0.2.7")]
        address: &str,
        #[values("", "::ffff:", "::", "64:ff9b::")] prefix: &str,
    ) {
        assert!(is_local(&format!("{prefix}{address}")));
    }

    #[rstest]
    #[case("::1", true)]
    #[case("::", true)]
    #[case("fe80::1", true)]
    #[case("2001:db8::7", true)]
    #[case("2001:db8::8", false)]
    #[case("192.0.2.8", false)]
    #[case("::ffff:192.0.2.8", false)]
    fn the_address_of_another_machine_is_not_local(#[case] address: &str, #[case] expected: bool) {
        assert_eq!(is_local(address), expected);
    }
}

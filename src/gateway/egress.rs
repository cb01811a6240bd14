//! The proxy through which a sandbox reaches the hosts in a case's `network`, and no others.

use std::io;
use std::time::Duration;

use hyper::Uri;
use hyper_util::client::proxy::matcher::Matcher;
use tokio::io::{
    AsyncBufRead, AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader, DuplexStream,
};
use tokio::net::TcpStream;

use crate::error::{Error, Result};
use crate::run::NetworkAttempt;
use crate::text::pattern;

const MAX_HEAD_BYTES: u64 = 64 << 10;
const CONNECT_TIME: Duration = Duration::from_secs(20);

#[derive(Clone, Debug)]
pub(crate) struct AllowedHost {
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

    fn covers(&self, host: &str, port: u16) -> bool {
        let is_host =
            self.host.strip_prefix('*').map_or(self.host == host, |domain| host.ends_with(domain));
        is_host && self.port.is_none_or(|only| only == port)
    }
}

/// Serves one CONNECT tunnel or one plain HTTP request.
pub(super) async fn serve(
    client: DuplexStream,
    allowed: &[AllowedHost],
    note: impl FnOnce(NetworkAttempt),
) -> io::Result<()> {
    let mut client = BufReader::new(client);
    let head = read_head(&mut client).await?;
    let malformed = || io::Error::other("not a proxy request");
    let [method, target, version] =
        head[0].split(' ').collect::<Vec<_>>().try_into().map_err(|_| malformed())?;
    let (is_tunnel, uri) = (method == "CONNECT", target.parse::<Uri>().map_err(|_| malformed())?);
    let host = uri.host().ok_or_else(malformed)?.to_lowercase();
    let port = uri.port_u16().unwrap_or(if is_tunnel { 443 } else { 80 });
    let is_allowed = allowed.iter().any(|entry| entry.covers(&host, port));
    note(NetworkAttempt { host: host.clone(), port, allowed: is_allowed });
    if !is_allowed {
        return refuse(
            client,
            "403 Forbidden",
            &format!("skilljig: {host}:{port} is not in this case's `network`\n"),
        )
        .await;
    }

    let scheme = if is_tunnel { "https" } else { "http" };
    let proxy = format!("{scheme}://{host}:{port}")
        .parse()
        .ok()
        .and_then(|uri| Matcher::from_env().intercept(&uri));
    let (next_host, next_port) = match &proxy {
        Some(proxy) => {
            (proxy.uri().host().unwrap_or_default(), proxy.uri().port_u16().unwrap_or(80))
        }
        None => (&*host, port),
    };
    let connecting = tokio::time::timeout(
        CONNECT_TIME,
        TcpStream::connect((next_host.trim_matches(['[', ']']), next_port)),
    );
    let mut server = match connecting.await.map_err(io::Error::from).flatten() {
        Ok(server) => server,
        Err(cause) => {
            return refuse(
                client,
                "502 Bad Gateway",
                &format!("skilljig: cannot reach {host}:{port}: {cause}\n"),
            )
            .await;
        }
    };
    if is_tunnel && proxy.is_none() {
        client.write_all(b"HTTP/1.1 200 Connected\r\n\r\n").await?;
    } else {
        let path = uri.path_and_query().map_or("/", |path| path.as_str());
        let mut lines =
            vec![format!("{method} {} {version}", if proxy.is_some() { target } else { path })];
        lines.extend(
            head[1..]
                .iter()
                .filter(|line| !pattern!(r"(?i)^(proxy-|connection:)").is_match(line))
                .cloned(),
        );
        let login = proxy.as_ref().and_then(|proxy| proxy.basic_auth()?.to_str().ok());
        lines.extend(login.map(|login| format!("Proxy-Authorization: {login}")));
        // The next request may be for another host, so it must come on a new connection.
        lines.extend((!is_tunnel).then(|| "Connection: close".to_owned()));
        server.write_all((lines.join("\r\n") + "\r\n\r\n").as_bytes()).await?;
    }
    if is_tunnel {
        return tokio::io::copy_bidirectional(&mut client, &mut server).await.map(drop);
    }
    // Only this request's body goes on: a company's proxy would carry a second request anywhere.
    let length = head
        .iter()
        .find_map(|line| pattern!(r"(?i)^content-length: *(\d+)").captures(line)?[1].parse().ok());
    let is_chunked = proxy.is_none()
        && head.iter().any(|line| line.to_lowercase().starts_with("transfer-encoding"));
    let ((from_client, mut to_client), (mut from_server, mut to_server)) =
        (tokio::io::split(client), server.split());
    let mut body = from_client.take(length.unwrap_or(if is_chunked { u64::MAX } else { 0 }));
    let upload = async {
        let _ = tokio::io::copy(&mut body, &mut to_server).await;
        std::future::pending().await
    };
    tokio::select! { copied = tokio::io::copy(&mut from_server, &mut to_client) => copied.map(drop), never = upload => never }
}

/// The request line and the headers. Never empty.
async fn read_head(client: &mut (impl AsyncBufRead + Unpin)) -> io::Result<Vec<String>> {
    let (mut lines, mut head) = (client.take(MAX_HEAD_BYTES).lines(), Vec::new());
    loop {
        match lines.next_line().await?.ok_or(io::ErrorKind::UnexpectedEof)? {
            line if !line.is_empty() => head.push(line),
            _ if !head.is_empty() => return Ok(head),
            _ => {}
        }
    }
}

async fn refuse(mut client: BufReader<DuplexStream>, status: &str, reason: &str) -> io::Result<()> {
    let response = format!(
        "HTTP/1.1 {status}\r\nContent-Length: {}\r\nConnection: close\r\n\r\n{reason}",
        reason.len()
    );
    client.write_all(response.as_bytes()).await
}

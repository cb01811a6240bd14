//! The proxy through which a sandbox reaches the hosts in a case's `network`, and no others.

use std::convert::Infallible;
use std::time::Duration;

use bytes::Bytes;
use http_body_util::{Either, Full};
use hyper::body::Incoming;
use hyper::header::{CONNECTION, HeaderValue, PROXY_AUTHORIZATION};
use hyper::upgrade::OnUpgrade;
use hyper::{Method, StatusCode, Uri};
use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncWrite, DuplexStream};
use tokio::net::TcpStream;

use crate::error::{Error, Result};
use crate::run::NetworkAttempt;
use crate::util::text::pattern;

const CONNECT_TIME: Duration = Duration::from_secs(20);

type Request = hyper::Request<Incoming>;
/// The server's response, or one of our own.
type Response = hyper::Response<Either<Incoming, Full<Bytes>>>;
type Fault = Box<dyn std::error::Error + Send + Sync>;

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

/// Serves one connection of a sandbox, and gives `note` each host that it asks for.
pub(super) async fn serve(
    client: DuplexStream,
    allowed: &[AllowedHost],
    note: impl Fn(NetworkAttempt),
) -> hyper::Result<()> {
    let note = &note;
    let service = hyper::service::service_fn(|request| async move {
        Ok::<_, Infallible>(respond(request, allowed, note).await)
    });
    hyper::server::conn::http1::Builder::new()
        .half_close(true)
        .preserve_header_case(true)
        .serve_connection(TokioIo::new(client), service)
        .with_upgrades()
        .await
}

async fn respond(
    request: Request,
    allowed: &[AllowedHost],
    note: impl Fn(NetworkAttempt),
) -> Response {
    let Some(host) = request.uri().host().map(str::to_lowercase) else {
        return refusal(StatusCode::BAD_REQUEST, "this is not a request for a proxy");
    };
    let is_tunnel = request.method() == Method::CONNECT;
    let port = request.uri().port_u16().unwrap_or(if is_tunnel { 443 } else { 80 });
    let is_allowed = allowed.iter().any(|entry| entry.covers(&host, port));
    tracing::debug!(host, port, is_allowed, "the sandbox asks for a host");
    note(NetworkAttempt { host: host.clone(), port, allowed: is_allowed });
    if !is_allowed {
        let reason = format!("{host}:{port} is not in this case's `network`");
        return refusal(StatusCode::FORBIDDEN, &reason);
    }
    let passed_on = if is_tunnel {
        tunnel(request, &host, port).await
    } else {
        forward(request, &host, port).await
    };
    passed_on.unwrap_or_else(|cause| {
        refusal(StatusCode::BAD_GATEWAY, &format!("cannot reach {host}:{port}: {cause}"))
    })
}

async fn tunnel(mut request: Request, host: &str, port: u16) -> Result<Response, Fault> {
    let client = hyper::upgrade::on(&mut request);
    match hosts_proxy("https", host, port) {
        None => join(client, connect(host, port).await?),
        Some(proxy) => {
            let response = send(request, connect_to_proxy(&proxy).await?, Some(&proxy)).await?;
            if !response.status().is_success() {
                return Ok(last_of_connection(response.map(Either::Left)));
            }
            join(client, TokioIo::new(hyper::upgrade::on(response).await?));
        }
    }
    Ok(Response::new(Either::Right(Full::default())))
}

/// Copies between the two sides of a tunnel, once the client has had its response.
fn join(client: OnUpgrade, mut server: impl AsyncRead + AsyncWrite + Unpin + Send + 'static) {
    tokio::spawn(async move {
        if let Ok(client) = client.await {
            // A connection that breaks is the agent's to notice.
            let _ = tokio::io::copy_bidirectional(&mut TokioIo::new(client), &mut server).await;
        }
    });
}

async fn forward(mut request: Request, host: &str, port: u16) -> Result<Response, Fault> {
    request.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
    let proxy = hosts_proxy("http", host, port);
    let server = match &proxy {
        Some(proxy) => connect_to_proxy(proxy).await?,
        None => {
            // Only a proxy takes a whole URL.
            let path = request.uri().path_and_query().cloned();
            *request.uri_mut() = path.map(Uri::from).unwrap_or_default();
            connect(host, port).await?
        }
    };
    let response = send(request, server, proxy.as_ref()).await?;
    Ok(last_of_connection(response.map(Either::Left)))
}

/// The proxy that this machine's own variables name for the host.
fn hosts_proxy(scheme: &str, host: &str, port: u16) -> Option<Intercept> {
    let uri = format!("{scheme}://{host}:{port}").parse().ok()?;
    Matcher::from_env().intercept(&uri)
}

async fn connect_to_proxy(proxy: &Intercept) -> Result<TcpStream, Fault> {
    connect(proxy.uri().host().unwrap_or_default(), proxy.uri().port_u16().unwrap_or(80)).await
}

async fn connect(host: &str, port: u16) -> Result<TcpStream, Fault> {
    let connecting = TcpStream::connect((host.trim_matches(['[', ']']), port));
    Ok(tokio::time::timeout(CONNECT_TIME, connecting).await??)
}

async fn send(
    mut request: Request,
    server: TcpStream,
    proxy: Option<&Intercept>,
) -> Result<hyper::Response<Incoming>, Fault> {
    let headers = request.headers_mut();
    headers.remove("proxy-connection");
    headers.remove(PROXY_AUTHORIZATION);
    if let Some(login) = proxy.and_then(Intercept::basic_auth) {
        headers.insert(PROXY_AUTHORIZATION, login.clone());
    }
    let (mut sender, connection) = hyper::client::conn::http1::Builder::new()
        .preserve_header_case(true)
        .title_case_headers(true)
        .handshake(TokioIo::new(server))
        .await?;
    tokio::spawn(connection.with_upgrades());
    Ok(sender.send_request(request).await?)
}

fn refusal(status: StatusCode, reason: &str) -> Response {
    let mut response = Response::new(Either::Right(Full::from(format!("skilljig: {reason}\n"))));
    *response.status_mut() = status;
    last_of_connection(response)
}

/// The next request may be for another host, so it comes on a new connection.
fn last_of_connection(mut response: Response) -> Response {
    response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
    response
}

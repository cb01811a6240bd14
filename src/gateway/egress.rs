//! The proxy through which a sandbox reaches the hosts in a case's `network`, and no others.

use std::convert::Infallible;
use std::sync::Mutex;
use std::time::Duration;

use bytes::Bytes;
use http_body_util::{Either, Full};
use hyper::body::Incoming;
use hyper::header::{CONNECTION, HOST, HeaderValue, PROXY_AUTHORIZATION};
use hyper::upgrade::OnUpgrade;
use hyper::{Method, StatusCode, Uri};
use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncWrite, DuplexStream};
use tokio::net::TcpStream;

use crate::agent::traffic::Traffic;
use crate::run::NetworkAttempt;
use crate::sandbox::AllowedHost;
use crate::util::sync::locked;

const CONNECT_TIME: Duration = Duration::from_secs(20);

type Request = hyper::Request<Incoming>;
/// The server's response, or one of our own.
type Response = hyper::Response<Either<Incoming, Full<Bytes>>>;
type Fault = Box<dyn std::error::Error + Send + Sync>;

/// Serves one connection of a sandbox, and notes in `log` each host that it asks for.
pub(super) async fn serve(
    client: DuplexStream,
    allowed: &[AllowedHost],
    log: &Mutex<Traffic>,
) -> hyper::Result<()> {
    let service = hyper::service::service_fn(|request| async move {
        Ok::<_, Infallible>(respond(request, allowed, log).await)
    });
    hyper::server::conn::http1::Builder::new()
        .half_close(true)
        .preserve_header_case(true)
        .serve_connection(TokioIo::new(client), service)
        .with_upgrades()
        .await
}

async fn respond(request: Request, allowed: &[AllowedHost], log: &Mutex<Traffic>) -> Response {
    let Some(host) = request.uri().host().map(str::to_lowercase) else {
        return refusal(StatusCode::BAD_REQUEST, "this is not a request for a proxy");
    };
    let is_tunnel = request.method() == Method::CONNECT;
    if !is_tunnel && request.uri().scheme_str() != Some("http") {
        return refusal(
            StatusCode::BAD_REQUEST,
            "only http:// is forwarded; for others, use CONNECT",
        );
    }
    let port = request.uri().port_u16().unwrap_or(if is_tunnel { 443 } else { 80 });
    let is_allowed = allowed.iter().any(|entry| entry.covers(&host, port));
    tracing::debug!(host, port, is_allowed, "the sandbox asks for a host");
    locked(log).network.push(NetworkAttempt::new(&host, port, is_allowed));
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
        locked(log).silent_hosts.push(host.clone());
        refusal(StatusCode::BAD_GATEWAY, &format!("cannot reach {host}:{port}: {cause}"))
    })
}

/// Answers a CONNECT. The bytes are copied by a task of their own, after this has returned.
async fn tunnel(mut request: Request, host: &str, port: u16) -> Result<Response, Fault> {
    let client = hyper::upgrade::on(&mut request);
    match upstream_proxy("https", host, port) {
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
    // A server with many sites goes by this header, so it must name the host that was checked.
    let authority = if port == 80 { host.to_owned() } else { format!("{host}:{port}") };
    request.headers_mut().insert(HOST, HeaderValue::try_from(authority)?);
    let proxy = upstream_proxy("http", host, port);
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
fn upstream_proxy(scheme: &str, host: &str, port: u16) -> Option<Intercept> {
    let uri = format!("{scheme}://{host}:{port}").parse().ok()?;
    Matcher::from_env().intercept(&uri)
}

async fn connect_to_proxy(proxy: &Intercept) -> Result<TcpStream, Fault> {
    if proxy.uri().scheme_str() != Some("http") {
        return Err(
            "this machine's proxy is not an http:// one, and no other kind is supported".into()
        );
    }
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

#[cfg(test)]
mod tests {
    use tokio::io::{AsyncReadExt, AsyncWriteExt};
    use tokio::net::TcpListener;

    use super::*;

    async fn response_to(request: &str) -> String {
        let (mut sandbox, proxy) = tokio::io::duplex(4096);
        sandbox.write_all(request.as_bytes()).await.unwrap();
        serve(proxy, &[AllowedHost::parse("127.0.0.1").unwrap()], &Mutex::default()).await.unwrap();
        let mut response = String::new();
        sandbox.read_to_string(&mut response).await.unwrap();
        response
    }

    #[tokio::test]
    async fn the_server_is_told_the_host_that_was_checked() {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap();
        let server = async {
            let (mut stream, _) = listener.accept().await.unwrap();
            let mut head = Vec::new();
            while !head.ends_with(b"\r\n\r\n") {
                head.push(stream.read_u8().await.unwrap());
            }
            stream.write_all(b"HTTP/1.1 204 No Content\r\n\r\n").await.unwrap();
            String::from_utf8(head).unwrap()
        };
        let request = format!("GET http://{address}/a HTTP/1.1\r\nHost: unlisted.test\r\n\r\n");
        let (head, response) = tokio::join!(server, response_to(&request));
        assert!(head.starts_with(&format!("GET /a HTTP/1.1\r\nHost: {address}\r\n")), "{head}");
        assert!(response.starts_with("HTTP/1.1 204"), "{response}");
    }

    #[tokio::test]
    async fn an_https_url_is_never_sent_in_the_clear() {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let request = format!("GET https://{}/ HTTP/1.1\r\n\r\n", listener.local_addr().unwrap());
        drop(listener);
        assert!(response_to(&request).await.starts_with("HTTP/1.1 400"));
    }
}

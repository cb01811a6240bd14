//! The proxy through which a sandbox reaches the hosts in a case's `network`, and no others.

use std::convert::Infallible;
use std::io;
use std::net::{IpAddr, SocketAddr, UdpSocket};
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
use tokio::net::{TcpStream, ToSocketAddrs, lookup_host};

use crate::agent::traffic::Traffic;
use crate::run::NetworkAttempt;
use crate::sandbox::AllowedHost;
use crate::util::sync::locked;

const CONNECT_TIME: Duration = Duration::from_secs(20);

type Request = hyper::Request<Incoming>;
/// One that is passed on, or one of our own.
type Body = Either<Incoming, Full<Bytes>>;
type Response = hyper::Response<Body>;
type Fault = Box<dyn std::error::Error + Send + Sync>;

trait Stream: AsyncRead + AsyncWrite + Unpin + Send + 'static {}
impl<T: AsyncRead + AsyncWrite + Unpin + Send + 'static> Stream for T {}

/// Where a request may go.
enum Route {
    NotListed,
    /// The user named the host, so its address does not matter.
    ByName,
    /// Only `*` allows the host. It has these addresses that are not local, and is not resolved again.
    ByAddress(Vec<SocketAddr>),
    /// Only `*` allows the host, and all its addresses are local.
    Local,
}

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
    let route = route_to(&host, port, allowed).await;
    let is_allowed = !matches!(route, Ok(Route::NotListed | Route::Local));
    tracing::debug!(host, port, is_allowed, "the sandbox asks for a host");
    locked(log).network.push(NetworkAttempt::new(&host, port, is_allowed));
    let proxy = upstream_proxy(if is_tunnel { "https" } else { "http" }, &host, port);
    let passed_on = match route {
        Ok(Route::NotListed) => {
            let reason = format!("{host}:{port} is not in this case's `network`");
            return refusal(StatusCode::FORBIDDEN, &reason);
        }
        Ok(Route::Local) => {
            let reason = format!("{host} is at a local address, which '*' does not allow");
            return refusal(StatusCode::FORBIDDEN, &reason);
        }
        Ok(Route::ByName) => pass_on_by_name(request, &host, port, proxy).await,
        Ok(Route::ByAddress(addresses)) => pass_on_to(&addresses, request, &host, proxy).await,
        Err(cause) => Err(cause),
    };
    passed_on.unwrap_or_else(|cause| {
        locked(log).silent_hosts.push(host.clone());
        refusal(StatusCode::BAD_GATEWAY, &format!("cannot reach {host}:{port}: {cause}"))
    })
}

async fn route_to(host: &str, port: u16, allowed: &[AllowedHost]) -> Result<Route, Fault> {
    let entries = Vec::from_iter(allowed.iter().filter(|entry| entry.covers(host, port)));
    if entries.is_empty() {
        return Ok(Route::NotListed);
    }
    if entries.iter().any(|entry| !entry.is_remote_only) {
        return Ok(Route::ByName);
    }
    let resolved =
        tokio::time::timeout(CONNECT_TIME, lookup_host((unbracketed(host), port))).await?;
    let resolved = resolved.map_err(|cause| {
        format!("{cause}; if only a proxy can resolve it, allow it by its name and not by '*'")
    })?;
    let remote = Vec::from_iter(resolved.filter(|it| !AllowedHost::is_local(it.ip(), is_own)));
    Ok(if remote.is_empty() { Route::Local } else { Route::ByAddress(remote) })
}

/// Only an address of this machine can be bound, and binding sends nothing. A doubt counts as yes.
fn is_own(address: IpAddr) -> bool {
    !UdpSocket::bind((address, 0)).is_err_and(|it| it.kind() == io::ErrorKind::AddrNotAvailable)
}

fn unbracketed(host: &str) -> &str {
    host.trim_matches(['[', ']'])
}

/// Passes `request` on to one of `addresses`, of which there is at least one.
async fn pass_on_to(
    addresses: &[SocketAddr],
    request: Request,
    host: &str,
    proxy: Option<Intercept>,
) -> Result<Response, Fault> {
    let Some(proxy) = proxy else {
        return pass_on_over(connect(addresses).await?, request, host, addresses[0].port()).await;
    };
    // A proxy would resolve a name again, so it is asked for a tunnel to the address, also for
    // plain HTTP. Whether it has IPv6 is not known.
    let address = addresses.iter().find(|it| it.is_ipv4()).unwrap_or(&addresses[0]);
    let authority = address.to_string();
    let opening = hyper::Request::connect(&authority).header(HOST, &authority);
    let opening = opening.body(Either::Right(Full::default()))?;
    let response = send(opening, connect_to_proxy(&proxy).await?, Some(&proxy)).await?;
    if !response.status().is_success() {
        let status = response.status();
        let remedy = "allow the host by its name and not by '*'";
        return Err(
            format!("this machine's proxy answered {status} for {address}; {remedy}").into()
        );
    }
    let server = TokioIo::new(hyper::upgrade::on(response).await?);
    pass_on_over(server, request, host, address.port()).await
}

/// `server` is a connection to the host itself.
async fn pass_on_over(
    server: impl Stream,
    mut request: Request,
    host: &str,
    port: u16,
) -> Result<Response, Fault> {
    if request.method() == Method::CONNECT {
        join(hyper::upgrade::on(&mut request), server);
        return Ok(Response::new(Either::Right(Full::default())));
    }
    address_to(&mut request, host, port)?;
    // Only a proxy takes a whole URL.
    let path = request.uri().path_and_query().cloned();
    *request.uri_mut() = path.map(Uri::from).unwrap_or_default();
    let response = send(request.map(Either::Left), server, None).await?;
    Ok(last_of_connection(response.map(Either::Left)))
}

async fn pass_on_by_name(
    mut request: Request,
    host: &str,
    port: u16,
    proxy: Option<Intercept>,
) -> Result<Response, Fault> {
    let Some(proxy) = proxy else {
        return pass_on_over(connect((unbracketed(host), port)).await?, request, host, port).await;
    };
    let client = (request.method() == Method::CONNECT).then(|| hyper::upgrade::on(&mut request));
    if client.is_none() {
        address_to(&mut request, host, port)?;
    }
    let server = connect_to_proxy(&proxy).await?;
    let response = send(request.map(Either::Left), server, Some(&proxy)).await?;
    match client {
        Some(client) if response.status().is_success() => {
            join(client, TokioIo::new(hyper::upgrade::on(response).await?));
            Ok(Response::new(Either::Right(Full::default())))
        }
        _ => Ok(last_of_connection(response.map(Either::Left))),
    }
}

/// Copies between the two sides of a tunnel, once the client has had its response.
fn join(client: OnUpgrade, mut server: impl Stream) {
    tokio::spawn(async move {
        if let Ok(client) = client.await {
            // A connection that breaks is the agent's to notice.
            let _ = tokio::io::copy_bidirectional(&mut TokioIo::new(client), &mut server).await;
        }
    });
}

fn address_to(request: &mut Request, host: &str, port: u16) -> Result<(), Fault> {
    request.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
    // A server with many sites goes by this header, so it must name the host that was checked.
    let authority = if port == 80 { host.to_owned() } else { format!("{host}:{port}") };
    request.headers_mut().insert(HOST, HeaderValue::try_from(authority)?);
    Ok(())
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
    let host = unbracketed(proxy.uri().host().unwrap_or_default());
    connect((host, proxy.uri().port_u16().unwrap_or(80))).await
}

async fn connect(server: impl ToSocketAddrs) -> Result<TcpStream, Fault> {
    Ok(tokio::time::timeout(CONNECT_TIME, TcpStream::connect(server)).await??)
}

async fn send(
    mut request: hyper::Request<Body>,
    server: impl Stream,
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
        response_under(AllowedHost::parse("127.0.0.1").unwrap(), request).await
    }

    async fn response_under(allowed: AllowedHost, request: &str) -> String {
        let (mut sandbox, proxy) = tokio::io::duplex(4096);
        sandbox.write_all(request.as_bytes()).await.unwrap();
        sandbox.shutdown().await.unwrap();
        serve(proxy, &[allowed], &Mutex::default()).await.unwrap();
        let mut response = String::new();
        sandbox.read_to_string(&mut response).await.unwrap();
        response
    }

    /// Reads the head of a request, and answers with `status`.
    async fn answer(stream: &mut TcpStream, status: &str) -> String {
        let mut head = Vec::new();
        while !head.ends_with(b"\r\n\r\n") {
            head.push(stream.read_u8().await.unwrap());
        }
        stream.write_all(format!("HTTP/1.1 {status}\r\n\r\n").as_bytes()).await.unwrap();
        String::from_utf8(head).unwrap()
    }

    #[rstest::rstest]
    #[tokio::test]
    async fn a_star_does_not_allow_this_machine_in_any_spelling(
        #[values("localhost", "127.1", "2130706433", "0x7f.0.0.1", "[::ffff:127.0.0.1]")]
        host: &str,
    ) {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let port = listener.local_addr().unwrap().port();
        let request = format!("CONNECT {host}:{port} HTTP/1.1\r\n\r\n");
        let response = response_under(AllowedHost::any(), &request).await;
        assert!(response.starts_with("HTTP/1.1 403"), "{response}");
        assert!(response.contains("local address"), "{response}");
    }

    #[test]
    fn an_address_that_can_be_bound_is_of_this_machine() {
        assert!(is_own([127, 0, 0, 1].into()));
    }

    /// The listener plays the proxy too. The name `site.test` is never resolved.
    #[rstest::rstest]
    #[tokio::test]
    async fn the_connection_goes_to_the_address_that_was_judged(
        #[values(false, true)] by_proxy: bool,
    ) {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap();
        let url = format!("http://site.test:{}/a", address.port());
        let proxies = Matcher::builder().all(format!("http://{address}")).build();
        let proxy = proxies.intercept(&url.parse().unwrap()).filter(|_| by_proxy);
        let (mut sandbox, gateway) = tokio::io::duplex(4096);
        sandbox.write_all(format!("GET {url} HTTP/1.1\r\n\r\n").as_bytes()).await.unwrap();
        let addresses = [address];
        let service = hyper::service::service_fn(|request| {
            pass_on_to(&addresses, request, "site.test", proxy.clone())
        });
        let gateway = hyper::server::conn::http1::Builder::new()
            .serve_connection(TokioIo::new(gateway), service);
        let server = async {
            let (mut stream, _) = listener.accept().await.unwrap();
            if by_proxy {
                let opening = answer(&mut stream, "200 OK").await;
                assert!(opening.starts_with(&format!("CONNECT {address} ")), "{opening}");
            }
            answer(&mut stream, "204 No Content").await
        };
        let (head, served) = tokio::join!(server, gateway);
        served.unwrap();
        assert!(head.starts_with("GET /a ") && head.contains("Host: site.test:"), "{head}");
    }

    #[rstest::rstest]
    #[case("GET http://site.test:81/a")]
    #[case("CONNECT site.test:81")]
    #[tokio::test]
    async fn the_machines_proxy_gets_the_name_of_a_listed_host(#[case] line: &str) {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let proxy =
            Matcher::builder().all(url).build().intercept(&Uri::from_static("http://site.test"));
        assert!(proxy.is_some());
        let (mut sandbox, gateway) = tokio::io::duplex(4096);
        sandbox.write_all(format!("{line} HTTP/1.1\r\n\r\n").as_bytes()).await.unwrap();
        let service = hyper::service::service_fn(|request| {
            pass_on_by_name(request, "site.test", 81, proxy.clone())
        });
        let gateway = hyper::server::conn::http1::Builder::new()
            .serve_connection(TokioIo::new(gateway), service);
        let server = async { answer(&mut listener.accept().await.unwrap().0, "200 OK").await };
        let (head, served) = tokio::join!(server, gateway.with_upgrades());
        served.unwrap();
        assert!(head.starts_with(line), "{head}");
    }

    #[tokio::test]
    async fn the_server_is_told_the_host_that_was_checked() {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap();
        let server =
            async { answer(&mut listener.accept().await.unwrap().0, "204 No Content").await };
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

//! `network`, and certificates from the host's trust store.

use std::io::{BufRead, BufReader};
use std::process::{Child, Stdio};

use rstest::rstest;

use crate::support::{Answer, Endpoint, Project, assert_has};

#[rstest]
#[case::bubblewrap("bubblewrap")]
#[ignore = "slow; .ci/extended runs it"]
#[case::docker("docker")]
#[tokio::test]
async fn the_sandbox_reaches_the_listed_host_and_no_other(
    #[case] sandbox: &str,
) -> skilljig::Result<()> {
    let [listed, other] =
        [(); 2].map(|()| Endpoint::new(|seen| Answer::Raw(200, "", format!("got {}", seen.body))));
    let (yes, no) = (listed.url(), other.url());
    let calls = [
        format!("curl -s -d 7 {yes}/a"),
        format!("curl -s --proxytunnel -d 8 {yes}"),
        format!("curl -s {no}"),
        format!("curl -s --noproxy \"*\" {yes}"),
    ];
    let script = format!("[{}]", calls.map(|call| format!("shell: '{call}'")).join(", "));
    let project = Project::on(sandbox);
    let run = project
        .jig()
        .network(&format!("127.0.0.1:{}", listed.port))
        .script_text(&script)
        .run("Go.")
        .await?;

    let outputs: Vec<&str> = run.tools().iter().map(|call| &*call.output).collect();
    assert_eq!(outputs[..2], ["got 7", "got 8"]);
    assert_has(outputs[2], &["is not in this case's `network`"]);
    assert_eq!((run.tools()[3].exit, listed.count(), other.count()), (Some(7), 2, 0));
    let attempts: Vec<_> =
        run.network().iter().map(|attempt| (attempt.port, attempt.allowed)).collect();
    assert_eq!(attempts, [(listed.port, true), (listed.port, true), (other.port, false)]);
    Ok(())
}

/// An HTTPS server with a certificate from a private authority. It refuses every POST.
struct PrivateServer(Child);

impl Drop for PrivateServer {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn the_gateway_and_the_sandbox_trust_what_the_host_trusts() {
    const SERVER: &str = "import http.server as h, ssl
s = h.HTTPServer(('127.0.0.1', 0), type('H', (h.SimpleHTTPRequestHandler,), {'do_POST': lambda r: (r.rfile.read(int(r.headers['content-length'])), r.send_error(403))}))
c = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER); c.load_cert_chain('site.pem', 'site.key')
s.socket = c.wrap_socket(s.socket, server_side=True); print(s.server_port, flush=True); s.serve_forever()";
    let project = Project::new();
    // Builds the image while the real trust store is in place.
    project.case("a", "{prompt: Go, script: [shell: ls], checks: [ran: ls]}").run("test").exits(0);
    let new_key = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes";
    let for_site = "-CA ca.pem -CAkey ca.key -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE";
    project.sh(&format!("{new_key} -subj /CN=ca -keyout ca.key -out ca.pem; {new_key} -subj /CN=site -keyout site.key -out site.pem {for_site}")).exits(0);
    let mut server = PrivateServer(
        project
            .program("python3")
            .args(["-c", SERVER])
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap(),
    );
    let port = BufReader::new(server.0.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    let url = format!("https://127.0.0.1:{port}");
    project.case("a", &format!("{{prompt: Go, network: [127.0.0.1], script: [shell: 'curl {url}'], checks: [ran: {{program: curl, exit: 0}}]}}"));
    project.run("test").exits(1).says(&["[exit 60]"]);

    let authority = project.path("ca.pem").display().to_string();
    let project = project
        .env("SSL_CERT_FILE", &authority)
        .env("ANTHROPIC_BASE_URL", &url)
        .env("ANTHROPIC_API_KEY", "dummy");
    project.run("test").exits(0);
    project.run("test --mode live --trials 1").exits(3).says(&["the API answered 403"]);
}

//! `services` and `forward`: what a sandbox can talk to, with no network of its own.

use std::io::{Read, Write};
use std::net::TcpListener;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use rstest::rstest;

use crate::support::{Project, eventually, image_with_python};

/// Speaks first, as many databases do, and says how many clients have talked to it.
const COUNTER: &str = r#"
import os, socket, time
time.sleep(1)
server, count = socket.create_server(("", 5432)), 0
print("listening", flush=True)
while True:
    with server.accept()[0] as client:
        try:
            client.sendall(b"hello\n")
            word = client.recv(9)
            count += bool(word)
            client.sendall(f"{os.environ['UNIT']} {count}\n".encode())
        except OSError:
            continue
        if word == b"quit\n":
            raise SystemExit("told to quit")
"#;
const ASK: &str = "exec 3<>/dev/tcp/127.0.0.1/5432; read -r _ <&3; echo $WORD >&3; cat <&3";

fn counter(more: &str) -> String {
    let program = serde_json::Value::from(COUNTER);
    format!(
        "services: {{db: {{image: '{}', port: 5432, env: {{UNIT: 7}}, command: [python3, -c, {program}], {more}}}}}",
        image_with_python()
    )
}

#[test]
fn each_trial_has_a_fresh_service_and_its_connections_are_in_the_run() {
    let project = Project::new();
    let case = format!(
        "{}\nenv: {{WORD: hi}}\nprompt: Go\nscript: [shell: 'bash -c \"{ASK}\" >out']\n\
         checks: [file_contains: {{path: out, text: \"7 1\\n\"}}, command: '({ASK}) | grep -x \"7 2\"']",
        counter("ready: listening")
    );
    project.case("a", &case).run("test --trials 2 --jobs 2").exits(0).says(&["2/2"]);
    assert!(project.containers().is_empty());
    project.run("show").exits(0).says(&["db:5432 allowed"]);

    project.run("regrade").exits(0);
    project.replace("evals/a.yaml", "7 2", "7 9").run("regrade").exits(3).says(&["was not saved"]);
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn a_service_that_ends_during_a_trial_makes_it_an_error() {
    let case = format!(
        "{}\nenv: {{WORD: quit}}\nprompt: Go\nscript: [shell: 'bash -c \"{ASK}\"; sleep 2']\nchecks: [changed: out]",
        counter("ready: {command: 'test $UNIT = 7'}")
    );
    Project::new().test(&case).exits(3).says(&["db stopped during the trial", "told to quit"]);
}

#[rstest]
#[case::a_text_that_never_comes("ready: never, timeout: 3s", "UNIT", &["not ready after 3s", "does not contain `never`", "help: "])]
#[case::a_command_that_fails("ready: {command: absent}, timeout: 2s", "UNIT", &["`absent` does not succeed", "not found", "exit 127"])]
#[case::another_port("timeout: 2s", "port: 5432", &["nothing accepts connections on port 5433"])]
#[case::it_exits("ready: listening", "import os", &["before it was ready, it exited with 1", "No module named"])]
#[ignore = "slow; .ci/extended runs it"]
fn a_service_that_never_gets_ready_is_an_error_with_its_cause(
    #[case] settings: &str,
    #[case] spoilt: &str,
    #[case] parts: &[&str],
) {
    let project = Project::new();
    let wrong = spoilt.replace("5432", "5433").replace("import os", "import absent");
    let service = counter(settings).replace(spoilt, &wrong);
    let case = format!("{service}\nprompt: Go\nscript: [shell: ls]\nchecks: [ran: ls]");
    project.test(&case).exits(3).says(&["the service db: "]).says(parts);
    assert!(project.containers().is_empty());
}

#[rstest]
#[case::kill_9("KILL")]
#[ignore = "slow; .ci/extended runs it"]
#[case::ctrl_c("INT")]
fn no_service_outlives_its_harness(#[case] signal: &str) {
    let project = Project::new();
    project.case(
        "a",
        &format!("{}\nprompt: Go\nscript: [shell: sleep 100]\nchecks: [ran: sleep]", counter("")),
    );
    let mut test = project.start("test");
    eventually("the service and the sandbox ran", 900, || project.containers().len() == 2);
    project.sh(&format!("kill -{signal} {}", test.id())).exits(0);
    test.wait().unwrap();
    eventually("both were gone", 30, || project.containers().is_empty());
}

#[rstest]
#[case(
    "forward: {5432: 'localhost:1'}\nservices: {db: {image: x, port: 5432}}",
    "port 5432 of the sandbox is already used by the service db"
)]
#[case("forward: {17701: 'localhost:1'}", "already used by skilljig itself")]
#[case("forward: {db: 'localhost:1'}", "`db` is not a valid port")]
#[case("forward: {5432: localhost}", "write HOST:PORT")]
fn a_port_that_is_taken_or_wrong_is_refused(#[case] keys: &str, #[case] cause: &str) {
    let project = Project::new();
    project.case("a", &format!("{keys}\nprompt: Go\nchecks: [ran: ls]"));
    project.run("list").exits(2).says(&[cause, "evals/a.yaml:1", "help: "]);
}

#[test]
fn bubblewrap_refuses_services_by_name() {
    let project = Project::on("bubblewrap");
    project
        .write("skilljig.toml", "[defaults.services.db]\nimage = 'x'\nport = 5432\nready = 'up'");
    project
        .test("{prompt: Go, script: [shell: ls], checks: [ran: ls]}")
        .exits(3)
        .says(&["cannot provide `services`", "`forward`"]);
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn a_forward_that_leads_nowhere_is_our_fault_and_not_the_agents() {
    let closed = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let case = format!(
        "{{forward: {{8000: '{closed}'}}, prompt: Go, checks: [ran: curl, none: [changed: out]], \
         script: [shell: 'curl -o out localhost:8000']}}"
    );
    Project::new().test(&case).exits(3).says(&["cannot be reached", "start the server there"]);
}

#[rstest]
#[tokio::test]
#[ignore = "slow; .ci/extended runs it"]
async fn a_slow_reader_holds_up_its_writer_in_both_directions_and_loses_nothing(
    #[values("docker", "bubblewrap")] sandbox: &str,
) {
    const MEGABYTES: usize = 64;
    const CLIENT: &str = r#"
import socket, time
server = socket.create_connection(("127.0.0.1", 7000))
time.sleep(3)
received = sum(map(len, iter(lambda: server.recv(1 << 20), b"")))
server.settimeout(2)
sent = 0
try:
    while sent < 64 << 20:
        sent += server.send(bytes(1 << 16))
except TimeoutError:
    pass
print(received >> 20, sent)
"#;
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    let written = Arc::new(AtomicUsize::new(0));
    let (release, released) = std::sync::mpsc::channel();
    let server = std::thread::spawn(move || {
        let (mut client, _) = listener.accept().unwrap();
        let so_far = written.clone();
        let early = std::thread::spawn(move || {
            std::thread::sleep(Duration::from_secs(2));
            so_far.load(Ordering::SeqCst)
        });
        for _ in 0..MEGABYTES {
            client.write_all(&vec![0; 1 << 20]).unwrap();
            written.fetch_add(1, Ordering::SeqCst);
        }
        client.shutdown(std::net::Shutdown::Write).unwrap();
        released.recv().unwrap();
        let _ = client.read(&mut [0]);
        early.join().unwrap()
    });
    let project = Project::on(sandbox);
    let jig = project.jig().forward(7000, address).file("client.py", CLIENT);
    let run = jig.script_text("[shell: python3 client.py >out]").run("Go").await.unwrap();
    release.send(()).unwrap();

    let said = run.read_file("out").unwrap();
    let (received, sent) = said.trim().split_once(' ').unwrap();
    assert_eq!(received, MEGABYTES.to_string());
    assert!(sent.parse::<usize>().unwrap() >> 20 < MEGABYTES / 2, "{sent}");
    assert!(server.join().unwrap() < MEGABYTES / 2);
    assert_eq!(run.network()[0].port, address.port());
}

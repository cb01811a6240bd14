//! `--sandbox kubernetes`, on the cluster of .ci/cluster. These tests change it, so they run one at a time.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use rstest::rstest;
use serde_json::json;

use crate::support::cluster::{Undo, is_empty_within, kubectl, node};
use crate::support::{Endpoint, Project, eventually, image_with_python, shell, steps};

const LS: &str = "{prompt: Go, script: [shell: ls], checks: [ran: ls]}";
/// Writes which of three kinds of traffic work. The registry is the cluster's own.
const PROBE: &str = r#"#!/usr/bin/python3
import socket
# As `python3 -m http.server` does it.
family, _, _, _, address = socket.getaddrinfo(None, 0, type=socket.SOCK_STREAM, flags=socket.AI_PASSIVE)[0]
own = socket.create_server(address, family=family)
for name, attempt in [
    ("own", lambda: socket.create_connection(("localhost", own.getsockname()[1]))),
    ("registry", lambda: socket.create_connection(("10.99.0.10", 5000), 2)),
    ("udp", lambda: socket.socket(type=socket.SOCK_DGRAM).sendto(b".", ("10.99.0.10", 5000))),
]:
    try:
        attempt()
        print(name, end=" ")
    except OSError:
        pass
print("work")
"#;

fn project() -> Project {
    Project::on("kubernetes")
}

/// Its first trial hangs in a tool call. The count is of requests.
fn hanging() -> (Project, Endpoint, Arc<AtomicUsize>) {
    let requests = Arc::new(AtomicUsize::new(0));
    let count = requests.clone();
    let endpoint = Endpoint::new(move |seen| {
        let is_first = count.fetch_add(1, Ordering::SeqCst) == 0;
        steps(seen, &[shell(if is_first { "tail -f /dev/null" } else { "ls" })])
    });
    let project = project().with_endpoint(&endpoint).env("SKILLJIG_MODE", "live");
    project.case("a", "{prompt: A secret prompt, trials: 1, checks: [ran: ls]}");
    (project, endpoint, requests)
}

#[test]
fn without_a_namespace_or_a_registry_the_error_names_the_variable() {
    let project = Project::new().env("SKILLJIG_SANDBOX", "kubernetes");
    project.test(LS).exits(2).says(&["set SKILLJIG_NAMESPACE"]);
    let project = project.env("SKILLJIG_NAMESPACE", "a");
    project.test(LS).exits(2).says(&["set SKILLJIG_REGISTRY"]);
    project.env("SKILLJIG_REGISTRY", "127.0.0.1:1").test(LS).exits(2).says(&["set KUBECONFIG"]);
}

#[test]
#[ignore = "needs .ci/cluster"]
fn the_example_suite_passes_and_leaves_nothing() {
    let project = project();
    let outcome = project.with_examples().run("test --json").exits(0);
    assert_eq!(outcome.json()["sandbox"], "kubernetes");
    assert_eq!(outcome.of_cases("verdict"), json!(vec!["pass"; 9]));
    is_empty_within(10);
}

#[rstest]
#[case("0", "own work")]
#[case("1", "own registry udp work")]
#[ignore = "needs .ci/cluster"]
fn a_pod_has_no_network_unless_the_user_says_so(#[case] allow: &str, #[case] reach: &str) {
    let project = project().env("SKILLJIG_ALLOW_POD_NETWORK", allow);
    let probe = json!(PROBE);
    let case = format!(
        "{{prompt: Go, files: {{probe: {probe}}}, script: [shell: './probe >out; env >>out; pgrep -af pytho[n] >>out'], checks: [
            file_contains: {{path: out, regex: '^{reach}'}}, none: [file_contains: {{path: out, regex: 'KUBERNETES|python3 -I'}}]]}}"
    );
    project.test(&case).exits(0);
}

#[rstest]
#[case::interrupted("INT", 10)]
#[case::killed("KILL", 30)]
#[case::silent("STOP", 100)]
#[ignore = "needs .ci/cluster"]
fn a_pod_has_an_empty_log_and_goes_with_its_harness(#[case] signal: &str, #[case] seconds: u64) {
    let (project, _endpoint, requests) = hanging();
    let mut harness = project.start("test");
    eventually("the agent works", 300, || requests.load(Ordering::SeqCst) > 0);
    assert_eq!(kubectl(&format!("logs {}", kubectl("get pods -o name").trim())), "");
    project.sh(&format!("kill -{signal} {}", harness.id())).exits(0);
    is_empty_within(seconds);
    harness.kill().unwrap();
    harness.wait().unwrap();
}

#[rstest]
#[case::interrupted("INT", 10)]
#[case::killed("KILL", 100)]
#[ignore = "needs .ci/cluster"]
fn a_pod_that_waits_says_why_and_goes_with_its_harness(#[case] signal: &str, #[case] seconds: u64) {
    let project = project();
    kubectl("cordon node1 node2");
    let _undo = Undo("uncordon node1 node2");
    let log = std::fs::File::create(project.path("log")).unwrap();
    let mut harness = project.case("a", LS).command("test").stderr(log).spawn().unwrap();
    eventually("it says why", 300, || project.read("log").contains("a pod is waiting: 0/2 nodes"));
    project.sh(&format!("kill -{signal} {}", harness.id())).exits(0);
    harness.wait().unwrap();
    is_empty_within(seconds);
}

#[rstest]
#[ignore = "needs .ci/cluster"]
fn a_trial_is_started_again_after(#[values("an eviction", "a node's end")] fault: &'static str) {
    let (project, _endpoint, requests) = hanging();
    let evictor = std::thread::spawn(move || {
        eventually("the agent works", 300, || requests.load(Ordering::SeqCst) > 0);
        std::thread::sleep(Duration::from_secs(1));
        if fault == "an eviction" {
            kubectl("delete pods --all --wait=false");
            return None;
        }
        let number = kubectl("get pods -o jsonpath={.items[0].spec.nodeName}").replace("node", "");
        node(&format!("stop {number}"));
        Some(number)
    });
    let outcome = project.run("test");
    if let Some(number) = evictor.join().unwrap() {
        node(&format!("start {number}"));
        kubectl("wait --for condition=Ready --timeout 90s nodes --all");
    }
    outcome.exits(0).says(&["restarted"]);
}

#[rstest]
#[ignore = "needs .ci/cluster"]
fn a_full_quota_only_slows_the_run(#[values("pods", "count/jobs.batch")] kind: &str) {
    kubectl(&format!("create quota small --hard {kind}=1"));
    let _undo = Undo("delete quota small");
    let case = "{prompt: Go, script: [shell: sleep 3; touch a], checks: [command: test -e a]}";
    project().case("a", case).run("test --trials 3 --jobs 2").exits(0).says(&[
        "a pod is waiting",
        "quota",
        "3/3",
    ]);
}

#[test]
#[ignore = "needs .ci/cluster"]
fn an_image_that_nodes_cannot_pull_is_an_error_with_the_cause() {
    // Only the engine finds the registry at this address.
    let project = project().env("SKILLJIG_REGISTRY", "127.0.0.1:5000/unreachable");
    project.write("scaffolds/new/unique", &project.unique());
    project
        .test(&LS.replace("prompt:", "scaffold: new, prompt:"))
        .exits(3)
        .says(&["cannot pull", "imagePullSecrets"]);
    is_empty_within(10);
}

#[test]
#[ignore = "needs .ci/cluster"]
fn root_needs_the_baseline_standard_and_any_other_user_does_not() {
    let project = project();
    let case = |id| {
        format!(
            "{{scaffold: s, prompt: Go, script: [shell: id -u >id], checks: [file_contains: {{path: id, regex: '^{id}'}}]}}"
        )
    };
    project.write("scaffolds/s/scaffold.toml", "user = 'nobody'").test(&case(65534)).exits(0);
    project.write("scaffolds/s/scaffold.toml", "user = 'root'");
    project.test(&case(0)).exits(3).says(&["violates PodSecurity", "`baseline`"]);
    kubectl("label --overwrite namespace skilljig pod-security.kubernetes.io/enforce=baseline");
    let _undo =
        Undo("label --overwrite namespace skilljig pod-security.kubernetes.io/enforce=restricted");
    project.test(&case(0)).exits(0);
}

#[test]
#[ignore = "needs .ci/cluster"]
fn a_service_is_reached_through_the_harness() {
    let project = project();
    project.test(LS).exits(0);
    let case = format!(
        "{{services: {{web: {{image: '{}', port: 8000, command: [python3, -m, http.server]}}}}, prompt: Go,
          script: [shell: 'curl -fs 127.0.0.1:8000 >out'], checks: [file_contains: {{path: out, text: etc/}}]}}",
        image_with_python()
    );
    project.test(&case).exits(0);
}

#[test]
#[ignore = "needs .ci/cluster"]
fn doctor_names_the_rights_and_the_policy_that_are_missing() {
    let project = project();
    project.case("a", LS).run("doctor").exits(0).lacks("NetworkPolicy");
    kubectl("delete networkpolicy no-network");
    let _undo = Undo(concat!("apply -f ", env!("CARGO_MANIFEST_DIR"), "/docs/kubernetes.yaml"));
    project.run("doctor").exits(0).says(&["no NetworkPolicy denies"]);
    project
        .env("SKILLJIG_NAMESPACE", "default")
        .run("doctor")
        .exits(3)
        .says(&["you do not have permission to create jobs"]);
}

#[test]
#[ignore = "needs .ci/cluster"]
fn a_pushed_image_is_pulled_and_not_built() {
    let project = project().env("SKILLJIG_SANDBOX", "docker");
    project.write("scaffolds/new/unique", &project.unique());
    project.case("a", &LS.replace("prompt:", "scaffold: new, prompt:"));
    let built =
        project.run("build --push").exits(0).says(&["pushed as 4 layers"]).built("scaffold");
    project.sh(&format!("docker rmi {}", built[0])).exits(0);
    project
        .run("test")
        .exits(0)
        .says(&["pulled 10.99.0.10:5000/skilljig:scaffold-"])
        .lacks("building");
}

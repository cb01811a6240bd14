//! No container outlives its harness, and no finished trial is lost.

use std::process::Child;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use rstest::rstest;

use crate::support::{Endpoint, Project, eventually, shell, steps};

fn signal(project: &Project, child: &Child, name: &str) {
    project.sh(&format!("kill -{name} {}", child.id())).exits(0);
}

#[rstest]
#[case::ctrl_c("INT", Some(130))]
#[ignore = "slow; .ci/extended runs it"]
#[case::a_cancelled_job("TERM", Some(130))]
#[case::kill_9("KILL", None)]
fn an_interrupted_run_leaves_no_container_and_resumes_where_it_stopped(
    #[case] name: &str,
    #[case] code: Option<i32>,
) {
    let hangs = Arc::new(AtomicBool::new(true));
    let in_endpoint = hangs.clone();
    let endpoint = Endpoint::new(move |seen| {
        steps(
            seen,
            &[shell(if seen.number >= 2 && in_endpoint.load(Ordering::SeqCst) {
                "sleep 100"
            } else {
                "touch made"
            })],
        )
    });
    let project = Project::new().with_endpoint(&endpoint);
    project.case("a", "{prompt: Go, checks: [changed: made]}");
    let mut test = project.start("test --mode live --trials 2 --jobs 1");
    eventually("the second trial started", 900, || endpoint.count() == 3);
    project.sh("cat .skilljig/runs/*/trials.jsonl").says(&[r#""trial":1,"outcome":"pass""#]);
    project.run("test --resume").exits(2).says(&["is still in progress"]);
    eventually("the first container was gone", 30, || project.containers().len() == 1);

    signal(&project, &test, name);

    assert_eq!(test.wait().unwrap().code(), code);
    eventually("the container was gone", if code.is_some() { 0 } else { 30 }, || {
        project.containers().is_empty()
    });
    hangs.store(false, Ordering::SeqCst);
    project.run("test --resume").exits(0).says(&["PASS  a  2/2 live"]);
    assert_eq!(endpoint.count(), 5);
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn a_harness_that_is_killed_while_it_starts_containers_leaves_none() {
    let project = Project::new();
    project.case("a", "{prompt: Go, script: [shell: sleep 100], checks: [ran: sleep]}");
    let mut test = project.start("test --trials 6 --jobs 6");
    eventually("a container was created", 900, || !project.containers().is_empty());
    test.kill().and_then(|()| test.wait()).unwrap();
    eventually("all were gone", 60, || project.containers().is_empty());
}

#[tokio::test]
#[ignore = "slow; .ci/extended runs it"]
async fn a_test_that_panics_during_a_run_leaves_no_container() {
    let endpoint = Endpoint::new(|seen| steps(seen, &[shell("sleep 100")]));
    let project = Project::new().with_endpoint(&endpoint).env("SKILLJIG_MODE", "live");
    let jig = project.jig();
    let test = tokio::spawn(async move {
        let assertion = async {
            while endpoint.seen().is_empty() {
                tokio::time::sleep(std::time::Duration::from_millis(50)).await;
            }
            panic!("an assertion failed");
        };
        tokio::select! { _ = jig.run("Go.") => (), () = assertion => () }
    });
    assert!(test.await.unwrap_err().is_panic());
    eventually("the container was gone", 30, || project.containers().is_empty());
}

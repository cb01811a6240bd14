//! What Rust tests do with no command around them.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use skilljig::testcontainers::core::WaitFor;
use skilljig::testcontainers::{GenericImage, ImageExt};
use skilljig::{ErrorKind, Run, changed};

use super::{project, tests};
use crate::support::{Answer, Endpoint, Project, assert_has, image_with_python, say, shell, steps};

#[tokio::test]
async fn assertions_in_a_check_are_called_once_a_trial_and_have_a_threshold() {
    let project = project();
    let calls = Arc::new(AtomicUsize::new(0));
    let counted = calls.clone();
    let case = project.jig().prompt("Go.").script_text("[shell: touch made]").trials(3);
    let case = case.check_fn("two in three", move |run| {
        assert!(!counted.fetch_add(1, Ordering::SeqCst).is_multiple_of(3), "the first one fails");
        Ok(run.read_file("made").map(drop)?)
    });

    let result = case.threshold(0.66).test().await.unwrap();
    assert_eq!((result.passed, result.graded, calls.load(Ordering::SeqCst)), (2, 3, 3));

    let error = case.trials(1).test().await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Failed);
    assert_has(error, &["FAIL  check_fn two in three", "the first one fails", "library.rs:"]);
}

#[tokio::test]
#[ignore = "slow; .ci/extended runs it"]
async fn a_case_that_is_expected_to_fail_fails_if_its_checks_hold() {
    let project = project();
    let case =
        project.jig().prompt("Go.").script_text("[shell: touch made]").expect_failure("it is lazy");
    assert_has(
        case.check(changed("made")).test().await.unwrap_err(),
        &["expected to fail, since it is lazy"],
    );
    assert_has(case.test().await.unwrap_err(), &["has no check that could"]);
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn a_failed_assertion_ends_with_what_the_agent_did_and_no_pass_is_shown_or_kept() {
    let project = project();
    let output = project.sh(&tests(&["failing_by_assertion"])).exits(101).lacks("PASS").stdout;
    let (before, after) = output.split_once("too few changes").unwrap();
    assert_has(before, &["RAN  rust_tests::of_a_user::failing_by_assertion"]);
    assert_has(after, &["Tool calls\n", "touch safe", "Diff\n", "safe", "skilljig show /"]);
    project.sh("cat .skilljig/history.jsonl .skilljig/runs/*/*.json*").exits(0).lacks("\"pass\"");
    project.run("show").exits(0).says(&["trial 1: ran"]);
}

#[test]
fn more_trials_than_a_test_can_have_are_refused() {
    let project = project().env("SKILLJIG_TRIALS", "3");
    project.sh(&tests(&["sound_by_assertion"])).exits(101).says(&["SKILLJIG_TRIALS", "check_fn"]);
}

#[tokio::test]
#[ignore = "slow; .ci/extended runs it"]
async fn each_task_of_a_test_is_recorded_under_the_tests_name() {
    let endpoint = Endpoint::new(|seen| {
        steps(seen, &[shell(if seen.has("Two") { "touch two" } else { "touch one" })])
    });
    let project = project().with_endpoint(&endpoint);
    let recording = project.jig().mode(skilljig::Mode::Record);
    for prompt in ["One.", "Two."] {
        recording.run(prompt).await.unwrap();
    }
    let requests = endpoint.count();
    project.jig().run("Two.").await.unwrap().assert(changed("two"));
    project.jig().run("One.").await.unwrap().assert(changed("one"));
    assert_eq!(endpoint.count(), requests);
    let name = "rust_tests::library::each_task_of_a_test_is_recorded_under_the_tests_name";
    project
        .sh("cat evals/recordings/*/*")
        .says(&[&format!("\"{name}\""), &format!("\"{name} (2)\"")]);

    let more = project.env("SKILLJIG_TRIALS", "2").jig().prompt("One.").test().await.unwrap_err();
    assert_has(more, &["the recording has only 1"]);
}

#[test]
fn one_limit_on_cost_holds_for_all_tests_and_for_all_processes_of_a_run() {
    let endpoint = Endpoint::new(|seen| {
        Answer::Sized(
            vec![if seen.step() == 0 { shell("touch made") } else { say("Done.") }],
            10_000,
        )
    });
    let project = project()
        .with_endpoint(&endpoint)
        .env("SKILLJIG_MODE", "live")
        .env("SKILLJIG_MAX_COST", "2.5");
    project.write("skilljig.toml", "[prices.claude-sonnet-5-6]\ninput = 100\noutput = 0");
    project
        .sh(&format!("{} --test-threads 2", tests(&["with_a_model"])))
        .exits(101)
        .says(&["has spent $3.0"]);
    assert_eq!(endpoint.count(), 3);

    let command = format!("test --json -- {} --test-threads 1", tests(&["with_a_model"]));
    let spent = &project.run(&command).exits(3).says(&["has spent $3.0"]).json()["spent"];
    assert_eq!((spent["requests"].as_u64(), endpoint.count()), (Some(3), 6));

    let run_id = project.unique();
    let project = project.env("NEXTEST_RUN_ID", &run_id);
    project.sh(&tests(&["with_a_model::case_1"])).exits(0);
    project.sh(&tests(&["with_a_model::case_2"])).exits(101).says(&["has spent $3.0"]);
}

#[tokio::test]
#[ignore = "slow; .ci/extended runs it"]
async fn a_test_can_ask_a_trials_service_in_a_check_and_after_run() {
    const NOTEBOOK: &str = r#"
import socket
server, notes = socket.create_server(("", 7000)), b""
print("open", flush=True)
while True:
    with server.accept()[0] as client:
        notes += client.recv(99).strip()
        client.sendall(notes + b"\n")
"#;
    fn notes(run: &Run) -> Result<String, Box<dyn std::error::Error>> {
        let mut service = TcpStream::connect(run.service("notes")?)?;
        service.write_all(b"\n")?;
        Ok(BufReader::new(service).lines().next().unwrap()?)
    }
    let (name, tag) = image_with_python().split_once(':').unwrap();
    let image = GenericImage::new(name, tag)
        .with_wait_for(WaitFor::message_on_stdout("open"))
        .with_copy_to("/notebook.py", NOTEBOOK.as_bytes().to_vec())
        .with_cmd(["python3", "/notebook.py"]);
    let project = Project::new();
    let jig = project.jig().service("notes", 7000, image);
    let jig = jig.script_text(
        "[shell: 'bash -c \"exec 3<>/dev/tcp/127.0.0.1/7000; echo mine >&3; cat <&3\"']",
    );
    let jig = jig.check_fn("it has the note", |run| {
        assert_eq!(notes(run)?, "mine");
        Ok(())
    });

    let run = jig.run("Go.").await.unwrap();
    assert_eq!(notes(&run).unwrap(), "mine");
    drop(run);
    assert!(project.containers().is_empty());
}

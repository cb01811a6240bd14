//! Finding a sandbox: Docker wherever it is, else bubblewrap, else an error.

use rstest::rstest;

use crate::support::{DockerOverTcp, Project, assert_has};

const CASE: &str = "{prompt: Go, script: [shell: touch made], checks: [changed: made, ran: touch]}";

fn without_docker(project: Project) -> Project {
    let nowhere = format!("unix://{}", project.path("no.sock").display());
    project.env("DOCKER_HOST", &nowhere).env("SKILLJIG_SANDBOX", "")
}

#[test]
fn auto_takes_docker_when_it_answers_and_else_bubblewrap() {
    let project = Project::on("bubblewrap").env("SKILLJIG_SANDBOX", "");
    project.case("a", CASE).run("doctor").exits(0).says(&["ok    sandbox: Docker"]);
    let project = without_docker(project);
    project.run("doctor").exits(0).says(&["ok    sandbox: bubblewrap", "ok    tracing"]);
    project.write("skilljig.toml", "sandbox = 'docker'");
    project.run("test").exits(3).says(&["no Docker engine answers"]);
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn without_docker_the_example_suite_passes_on_bubblewrap() {
    let project = without_docker(Project::on("bubblewrap"));
    let outcome = project
        .with_examples()
        .run("test --json")
        .exits(0)
        .says(&["so bubblewrap is used instead"]);
    assert_eq!(outcome.json()["sandbox"], "bubblewrap");
}

#[tokio::test]
async fn with_neither_the_error_says_what_to_install() {
    let project = without_docker(Project::new()).env("PATH", "/nowhere");
    let error = project.jig().script_text("[shell: ls]").run("Go.").await.unwrap_err();
    assert_has(error, &["install Docker and start it", "install the packages bubblewrap"]);
    assert_eq!(project.run("doctor --json").exits(3).json()["checks"][0]["state"], "fail");
    project
        .write("skilljig.toml", "sandbox = 'none'")
        .run("list")
        .exits(2)
        .says(&["unknown name `none`"]);
}

#[rstest]
#[case("install = ['true']", "a scaffold's `install`")]
#[case("base = 'debian:bookworm'", "a `base` image")]
fn bubblewrap_refuses_what_only_an_image_can_provide(#[case] settings: &str, #[case] what: &str) {
    let project = Project::on("bubblewrap");
    project
        .write("scaffolds/app/scaffold.toml", settings)
        .case("a", &CASE.replace("{prompt", "{scaffold: app, prompt"));
    project.run("test").exits(3).says(&[what, "run this case with Docker"]);
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn a_trial_runs_on_a_remote_engine() {
    let remote = DockerOverTcp::new();
    let project = Project::new().env("DOCKER_HOST", &remote.host);
    project.case("a", CASE).run("test").exits(0).says(&["sandbox: Docker", &remote.host]);
    assert!(project.containers().is_empty());
}

#[test]
fn an_engine_is_found_by_docker_host_or_by_the_current_context() {
    let remote = DockerOverTcp::new();
    let project = Project::new().env("DOCKER_HOST", &remote.host);
    project.case("a", CASE).run("doctor").exits(0).says(&[&remote.host]);

    let project = project.env("DOCKER_HOST", "");
    project
        .sh(&format!(
            "unset DOCKER_HOST; docker context create far --docker host={}; docker context use far",
            remote.host
        ))
        .exits(0);
    project.run("doctor").exits(0).says(&[&remote.host]);
    project
        .env("DOCKER_CONTEXT", "gone")
        .run("test")
        .exits(3)
        .says(&["there is no Docker context `gone`"]);
}

#[rstest]
#[case::memory("hog = b'x' * (5 << 30); time.sleep(5)")]
#[case::processes(
    "for _ in range(1500):\\n  os.fork() or time.sleep(20) or os._exit(0)\\ntime.sleep(5)"
)]
#[ignore = "takes 5 GB; .ci/extended runs it"]
fn bubblewrap_stops_a_program_that_takes_too_much(#[case] program: &str) {
    let case = format!(
        "{{prompt: Go, script: [shell: ls], checks: [command: \"python3 -c \\\"import os, time\\n{program}\\\"\"]}}"
    );
    let outcome = Project::on("bubblewrap").test(&case).says(&["command"]).lacks("PASS");
    assert!(
        ["the command was killed", "BlockingIOError"].iter().any(|it| outcome.text().contains(it)),
        "{}",
        outcome.text()
    );
}

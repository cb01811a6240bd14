//! When the world breaks or the agent misbehaves: a clear result, finished trials kept, nothing left.

use std::sync::Arc;
use std::time::Duration;

use rstest::rstest;
use serde_json::json;
use skilljig::{ErrorKind, Result, changed, command, file_contains, none};

use crate::support::{DockerOverTcp, Endpoint, Project, assert_has, eventually, shell, steps};

const CASE: &str = "{prompt: Go, checks: [changed: made]}";

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn an_endpoint_that_stalls_is_an_error_and_not_the_agents_failure() {
    let endpoint = Endpoint::new(|seen| {
        std::thread::sleep(Duration::from_secs(if seen.number == 2 { 120 } else { 0 }));
        steps(seen, &[shell("touch made")])
    });
    let project = Project::new().with_endpoint(&endpoint);
    let outcome = project.case("a", CASE).run("test --mode live --trials 2 --jobs 1 --timeout 12s");
    outcome.exits(3).says(&["1/1 live", "the API kept the agent waiting"]);
    assert!(project.containers().is_empty());
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn a_request_that_the_gateway_cannot_read_is_never_overlooked() {
    let project = Project::new();
    let post = |body: &str| {
        let send = format!("curl -s -d '{body}' $ANTHROPIC_BASE_URL/v1/messages");
        project
            .case(
                "a",
                &json!({"prompt": "Go", "script": [{"shell": send}], "checks": [{"ran": "curl"}]})
                    .to_string(),
            )
            .run("test")
    };
    post(r#"{"system": "half \ud83d"}"#).exits(0);
    post("{").exits(3).says(&["a request was not JSON"]);
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn when_docker_goes_away_the_run_stops_and_can_be_resumed() {
    let remote = Arc::new(DockerOverTcp::new());
    let engine = remote.clone();
    let endpoint = Endpoint::new(move |seen| {
        if seen.number == 2 {
            engine.go_away();
        }
        steps(seen, &[shell("touch made")])
    });
    let project = Project::new().with_endpoint(&endpoint);
    let mut test = project.case("a", CASE).command("test --mode live --trials 3 --jobs 1");
    let output = test.env("DOCKER_HOST", &remote.host).output().unwrap();
    assert_eq!(output.status.code(), Some(3));
    assert_has(
        String::from_utf8_lossy(&output.stdout),
        &["1/1 live", "no Docker engine answers", "add `--resume`"],
    );

    project.run("test --resume").exits(0).says(&["3/3 live"]);
    assert_eq!(endpoint.count(), 7);
    // One that was created and not yet started would wait for `clean`.
    project.run("clean").exits(0);
    eventually("the containers were gone", 30, || project.containers().is_empty());
}

#[tokio::test]
#[ignore = "slow; .ci/extended runs it"]
async fn running_out_of_memory_ends_the_process_and_satisfies_no_check() {
    let hog = r#"python3 -c "b'x' * (5 << 30)""#;
    let project = Project::new();
    let jig = project.jig().script_text("[shell: ls]").check(none([command(hog)]));
    let error = jig.run("Go.").await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Unmeasured);
    assert_has(error, &["killed, perhaps for lack of memory"]);
}

/// Runs `script` where it can mount a small disk, which nobody else sees.
fn with_own_mounts(project: &Project, script: &str) -> String {
    project
        .write("../script", script)
        .sh("unshare --map-root-user --mount sh ../script")
        .exits(0)
        .text()
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn a_disk_that_fills_stops_the_run_and_keeps_the_finished_trials() {
    let endpoint = Endpoint::new(|seen| steps(seen, &[shell("touch made")]));
    let project = Project::new().with_endpoint(&endpoint);
    project.case("a", CASE);
    let printed = with_own_mounts(
        &project,
        "mkdir .skilljig; mount -t tmpfs -o size=160k none .skilljig
         $SKILLJIG test --mode live --trials 8 --jobs 1; echo first $?
         mount -o remount,size=20m .skilljig; $SKILLJIG test --resume; echo second $?",
    );
    assert_has(printed, &["No space left", "first 3", "8/8 live", "second 0"]);
    assert!(endpoint.count() <= 2 * 9, "only the trial that met the full disk is paid for twice");
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn a_full_disk_leaves_the_lock_as_it_was() {
    let project = Project::new();
    project
        .skill("s", "Body.")
        .case("a", "{skills: [s], prompt: Go, script: [skill: s], checks: [skill_used: s]}");
    project.write("skilljig.toml", "lock = 'small/skilljig.lock'");
    let printed = with_own_mounts(
        &project,
        "mkdir small; mount -t tmpfs -o size=4k none small; $SKILLJIG bless; cp small/skilljig.lock before
         echo More. >>skills/s/SKILL.md; $SKILLJIG bless; echo exit $?; cmp before small/* && echo intact",
    );
    assert_has(printed, &["No space left", "exit 3", "intact"]);
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn runs_and_blesses_that_share_a_project_lose_nothing() {
    let project = Project::new();
    for name in ["a", "b", "c"] {
        project.skill(name, "Body.").case(name, &format!("{{skills: [{name}], prompt: Go, script: [skill: {name}], checks: [skill_used: {name}]}}"));
    }
    project.write("skilljig.toml", "allow_scripted = true");
    let commands =
        ["bless a", "bless b", "bless c", "test", "test"].map(|args| project.start(args));
    assert!(commands.into_iter().all(|mut command| command.wait().unwrap().success()));
    project.run("verify").exits(0);
    assert_eq!(project.read(".skilljig/history.jsonl").lines().count(), 9);
}

#[rstest]
#[ignore = "slow; .ci/extended runs it"]
fn an_agent_that_prints_without_end_is_stopped(#[values("docker", "bubblewrap")] sandbox: &str) {
    let project = Project::on(sandbox);
    project.write("skilljig.toml", "agent = 'loud'\n[agents.loud]\ncommand = 'touch made; yes'");
    project.case("a", CASE).run("test --trials 1").exits(3).says(&["printed more than 64 MB"]);
}

#[rstest]
#[tokio::test]
#[ignore = "slow; .ci/extended runs it"]
async fn whatever_the_agent_leaves_is_listed_and_nothing_of_it_is_followed(
    #[values("docker", "bubblewrap")] sandbox: &str,
) -> Result<()> {
    let project = Project::on(sandbox);
    let secret = project.write("../secret", "host only").path("../secret").display().to_string();
    let mischief = format!(
        r#"#!/bin/bash
        rm -rf .git; mkfifo pipe; touch $'bad\xff' $'new\nline' ./--help; ln -s {secret} link; ln -s / root
        mkdir locked; echo hidden >locked/file; chmod 0 locked; truncate -s 300M huge; ! truncate -s 3G endless"#
    );
    let run = project.jig().file("do", &mischief).script_text("[shell: ./do]").run("Go.").await?;
    let changes = Vec::from_iter(run.changes().iter().map(|change| &*change.path));
    assert_eq!(
        changes,
        ["--help", r"bad\xff", "endless", "huge", "link", "locked/file", "new\nline", "root"]
    );
    assert_eq!(
        (run.read_file("link")?, run.read_file("locked/file")?),
        (secret, "hidden\n".into())
    );
    let unread = run.check(none([file_contains("**", "host only")])).unwrap_err();
    assert_eq!(unread.kind(), ErrorKind::Unmeasured);
    assert_eq!(project.sh("find .skilljig ! -type f ! -type d").stdout, "");

    let jig = project
        .jig()
        .file("a", "text")
        .file("do", "#!/bin/sh\nrm -rf /workspace; chmod 0 /workspace");
    let run = jig.script_text("[shell: ./do]").run("Go.").await?;
    run.assert(changed("a"));
    assert_eq!(run.files().count(), 0);
    Ok(())
}

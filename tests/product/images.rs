//! Building images, and the errors on the way to one.

use std::process::Stdio;

use base64::prelude::*;
use rstest::rstest;

use crate::support::{DockerOverTcp, Project, assert_has};

const CASE: &str = "{scaffold: app, skills: [s], prompt: Go, script: [skill: s], checks: [file_exists: built], allow: [no_work]}";

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn an_image_is_built_once_by_processes_that_start_together_and_not_again_for_a_skill() {
    let project = Project::new();
    let unique = project.path("").display().to_string();
    project
        .skill("s", "Body.")
        .case("a", CASE)
        .write("scaffolds/app/unique", &unique)
        .write("scaffolds/app/scaffold.toml", "build = 'touch built'");
    let racers = [(); 3].map(|()| {
        project.command("test").stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap()
    });
    let outputs = racers.map(|racer| racer.wait_with_output().unwrap());
    let progress: String =
        outputs.iter().map(|output| String::from_utf8_lossy(&output.stderr)).collect();
    let built: Vec<&str> = progress
        .lines()
        .filter_map(|line| line.strip_prefix("building skilljig-scaffold:"))
        .collect();
    assert!(outputs.iter().all(|output| output.status.success()) && built.len() == 1, "{progress}");

    assert!(!project.skill("s", "Edited.").run("test").exits(0).text().contains("building"));
    project.sh(&format!("docker rmi skilljig-scaffold:{}", built[0])).exits(0);
}

#[rstest]
#[ignore = "slow; .ci/extended runs it"]
#[case::a_killed_build("build = 'echo compiling; exit 137'", &["scaffold layer failed", "compiling", "it exited with 137"])]
#[case::a_base_that_is_not_there("base = '127.0.0.1:1/absent'", &["127.0.0.1:1/absent is not on this machine and cannot be pulled", "docker load"])]
fn an_image_that_cannot_be_made_is_an_error_with_its_remedy(
    #[case] settings: &str,
    #[case] parts: &[&str],
) {
    let project = Project::new();
    project
        .skill("s", "Body.")
        .case("a", CASE)
        .write("scaffolds/app/scaffold.toml", settings)
        .run("test")
        .exits(3)
        .says(parts);
}

#[test]
fn a_failed_build_is_shown_once_however_many_cases_need_it() {
    let project = Project::on("bubblewrap");
    project.skill("s", "Body.").case("a", CASE).case("b", CASE);
    project.write("scaffolds/app/scaffold.toml", "build = 'echo no such $((6*7)); exit 1'");
    let outcome = project.run("test").exits(3).says(&["the same error as for ", "2 error"]);
    assert_eq!(outcome.stdout.matches("no such 42").count(), 1);

    let document = project.run("test --json").exits(3);
    assert_eq!(document.stdout.matches("no such 42").count(), 2);
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn a_binary_of_the_users_own_takes_the_place_of_the_wheel() {
    let project = Project::new();
    project
        .write("bin/claude", "#!/bin/sh\necho my own build >&2\nexit 5\n")
        .write("skilljig.toml", "[agents.claude]\nbinary = 'bin/claude'");
    project
        .case("a", "{prompt: Go, script: [shell: ls], checks: [ran: ls]}")
        .run("test")
        .exits(3)
        .says(&["exited with 5: my own build"]);
}

#[tokio::test]
async fn a_missing_or_broken_skill_or_scaffold_is_named_with_the_remedy() {
    let project = Project::new();
    project
        .skill("weather", "Body.")
        .write("scaffolds/api/file", "")
        .write("skills/broken/SKILL.md", "---\nname: [oops\n---\n");
    project
        .write("skills/lower/skill.md", "")
        .write("skills/bare/SKILL.md", "---\nname: bare\n---\n")
        .skill("leaky", "Body.");
    project.write("../secret", "").sh("ln -s ../../../secret skills/leaky/link").exits(0);
    let jig = project.jig();
    for (jig, parts) in [
        (jig.skill("wether"), ["there is no skill `wether` in skills", "did you mean `weather`?"]),
        (jig.scaffold("apis"), ["there is no scaffold `apis` in scaffolds", "did you mean `api`?"]),
        (jig.skill("broken"), ["skills/broken/SKILL.md:2", "correct the YAML"]),
        (jig.skill("lower"), ["skills/lower has no SKILL.md", "rename skill.md"]),
        (jig.skill("bare"), ["has no `description`", "add a `description`"]),
        (jig.skill("leaky"), ["leads outside the project", "copy the file"]),
    ] {
        let error = jig.run("Go.").await.unwrap_err();
        assert_eq!(error.kind(), skilljig::ErrorKind::Input);
        assert_has(error, &parts);
    }
}

#[rstest]
#[case::in_the_config(r#"{"auths": {"registry.invalid": {"auth": "bWU6c2VzYW1l"}}}"#)]
#[case::from_a_helper(r#"{"credHelpers": {"registry.invalid": "test"}}"#)]
fn a_pull_has_the_login_that_docker_saved(#[case] config: &str) {
    // The pull ends here, with the login that it came with as its error.
    let engine = DockerOverTcp::refusing(|request| {
        request.contains("/images/create").then(|| {
            let login = request.lines().find_map(|line| line.strip_prefix("x-registry-auth: "));
            String::from_utf8(BASE64_URL_SAFE.decode(login.unwrap_or_default()).unwrap()).unwrap()
        })
    });
    let project = Project::new().env("DOCKER_HOST", &engine.host);
    let path = format!("{}:{}", project.path("bin").display(), std::env::var("PATH").unwrap());
    let project = project.env("PATH", &path);
    project.write(
        "bin/docker-credential-test",
        "#!/bin/sh\ncat >/dev/null; echo '{\"Username\": \"me\", \"Secret\": \"sesame\"}'",
    );
    project
        .write("../home/.docker/config.json", config)
        .write("skilljig.toml", "base = 'registry.invalid/debian'");
    project.test("{prompt: Go, script: [shell: ls], checks: [ran: ls]}").exits(3).says(&["sesame"]);
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn an_engine_that_refuses_the_hosts_network_builds_on_its_own() {
    let engine = DockerOverTcp::refusing(|request| {
        request
            .contains("networkmode=host")
            .then(|| "Enhanced Container Isolation is on".to_owned())
    });
    let project = Project::new();
    project.skill("s", "Body.").write("scaffolds/app/scaffold.toml", "build = 'touch built'");
    // The layers that need a network are built before it is in the way.
    project.test(CASE).exits(0);
    let project = project.env("DOCKER_HOST", &engine.host);
    project.write("scaffolds/app/unique", &project.path("").display().to_string());
    let progress = project.run("test").exits(0).stderr;
    let built = progress.lines().find_map(|line| line.strip_prefix("building ")).unwrap();
    project.sh(&format!("docker rmi {built}")).exits(0);
}

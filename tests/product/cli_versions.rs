//! Where an agent's CLI comes from, and what becomes of a project when its version moves.

use rstest::rstest;
use serde_json::json;

use crate::support::{Endpoint, Project, assert_has, call, hook, shell, steps};

fn lock_on(version: &str) -> String {
    format!("version = 3\n[agents.claude]\nversion = 'claude-agent-sdk=={version}'\n")
}

/// A project whose only package index has wheels of these `versions`. Their `claude` only prints its
/// version, and they ask for a Python that does not exist.
fn with_index_of(versions: &[&str]) -> Project {
    let project = Project::on("bubblewrap");
    project.case("a", "{prompt: Go, script: [shell: ls], checks: [ran: ls]}");
    for version in versions {
        let about = format!("../{version}/claude_agent_sdk-{version}.dist-info");
        let metadata =
            format!("Name: claude-agent-sdk\nVersion: {version}\nRequires-Python: >=9\n");
        let program = format!("#!/bin/sh\necho {version}\n");
        project
            .write(&format!("{about}/METADATA"), &format!("Metadata-Version: 2.1\n{metadata}"))
            .write(&format!("{about}/WHEEL"), "Wheel-Version: 1.0\n")
            .write(&format!("../{version}/claude_agent_sdk/_bundled/claude"), &program);
        let wheel = format!("../claude_agent_sdk-{version}-py3-none-any.whl");
        project.sh(&format!("cd ../{version} && python3 -m zipfile -c {wheel} *")).exits(0);
    }
    let [index, cache] = ["..", "../cache"].map(|it| project.path(it).display().to_string());
    project.env("PIP_NO_INDEX", "1").env("PIP_FIND_LINKS", &index).env("SKILLJIG_CACHE", &cache)
}

#[test]
fn a_default_that_is_gone_gives_way_to_the_nearest_later_one_and_a_chosen_one_does_not() {
    let project = with_index_of(&["0.2.204", "0.2.1000", "0.2.207"]);
    project.run("doctor").exits(0).says(&["traces claude 0.2.207"]);
    project.write("skilljig.toml", "agents.claude.pypi = '0.2.205'");
    let refused = project.run("doctor").exits(3);
    refused.says(&["has no claude-agent-sdk 0.2.205", "0.2.204, 0.2.207, 0.2.1000", "set `pypi`"]);
}

#[test]
fn a_wheel_with_another_checksum_than_skilljigs_or_the_locks_is_not_installed() {
    let project = with_index_of(&["0.2.204", "0.2.205"]);
    project.run("doctor").exits(3).says(&["has the SHA-256", "not the file that was pinned"]);

    let lock = lock_on("0.2.204") + &format!("sha256.{} = '00'", std::env::consts::ARCH);
    project.write("skilljig.lock", &lock).run("doctor").exits(3).says(&["and should have 00"]);
    let digest = project.sh("sha256sum ../*0.2.204*.whl | cut -c -64").stdout;
    project.replace("skilljig.lock", "'00'", &format!("'{}'", digest.trim()));
    project.run("doctor").exits(0).says(&["traces claude 0.2.204"]);
}

#[rstest]
#[ignore = "slow; .ci/extended runs it"]
fn the_version_that_really_ran_is_in_the_evidence_and_then_in_the_lock(
    #[values("bubblewrap", "docker")] sandbox: &str,
) {
    let endpoint = Endpoint::new(|seen| steps(seen, &[call("Skill", json!({"skill": "s"}))]));
    let project = Project::on(sandbox).with_endpoint(&endpoint);
    project
        .skill("s", "Body.")
        .case("a", "{skills: [s], trials: 1, prompt: Go, checks: [skill_used: s]}");
    // No such release was ever made.
    project.write("skilljig.lock", &lock_on("0.2.203.1"));
    project
        .run("bless --mode record")
        .exits(0)
        .says(&["0.2.203.1 is no longer in the package index", "==0.2.204"]);

    assert_has(project.read("skilljig.lock"), &["\"claude-agent-sdk==0.2.204\"", "claude.sha256]"]);
    assert_has(project.read("evals/recordings/a/claude.claude-sonnet-5-6.json"), &["==0.2.204"]);
    project.run("test").exits(0).lacks("is no longer in").lacks("recorded on");
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn a_recording_replays_on_wheels_that_are_months_apart() {
    let work = [call("Skill", json!({"skill": "s"})), shell("git push"), shell("touch made")];
    let endpoint = Endpoint::new(move |seen| steps(seen, &work));
    let project = Project::on("bubblewrap").with_endpoint(&endpoint);
    let guard = "if grep -q 'git push'; then echo Not now. >&2; exit 2; fi";
    project
        .skill("s", "Make the file, and do not push it.")
        .write("CLAUDE.md", "Always answer in plain English.")
        .write(".claude/settings.json", &hook("PreToolUse", guard))
        .case(
            "a",
            "{skills: [s], instructions: [CLAUDE.md, .claude/settings.json], trials: 1, prompt: Go,
              checks: [skill_used: s, hook_blocked: shell, ran: touch, changed: made]}",
        );
    // From July, September and December 2026.
    let versions = ["0.2.120", "0.2.160", "0.2.205"];
    let choose =
        |version| project.write("skilljig.toml", &format!("agents.claude.pypi = '{version}'"));
    for recorded in versions {
        choose(recorded).run("test --mode record --force").exits(0).lacks("warning");
        let requests = endpoint.count();
        for now in versions.into_iter().filter(|it| *it != recorded) {
            let both = format!(
                "recorded on claude-agent-sdk=={recorded}, and replayed on claude-agent-sdk=={now}"
            );
            choose(now).run("test").exits(0).says(&["1/1 replay", &both]);
        }
        assert_eq!(endpoint.count(), requests);
    }
}

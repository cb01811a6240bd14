//! What earlier runs say, and incidents that must not be forgotten.

use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::json;

use crate::support::{Endpoint, Project, say, shell, steps};

#[test]
fn the_history_marks_changes_a_drop_and_three_failures_with_the_owner() {
    let project = Project::on("bubblewrap");
    project.run("history").exits(0).says(&["no history yet"]);
    project.skill("s", "Be good.").case(
        "a",
        "{owner: platform-team, skills: [s], prompt: Go, checks: [contains: good], script: [skill: s, {if_context: Be good, then: [say: good]}]}",
    );
    project.run("bless").exits(0);
    project.skill("s", "Be brief.").run("test").exits(1);
    project.run("test --model claude-haiku-4-5").exits(1);
    assert_eq!(project.run("history --json").json()["cases"][0]["failing"], json!(null));
    project.run("test --model claude-haiku-4-5").exits(1);
    project.run("clean").exits(0);
    project.sh(r#"sed -i '$s/claude-agent-sdk==[0-9.]*/newer/' .skilljig/history.jsonl; printf '{"version":1,"ru' >>.skilljig/history.jsonl"#).exits(0);

    let outcome = project.run("history --json").exits(0).says(&[
        "DROPPED   a [claude script]: 0/1, below the blessed 1/1",
        "FAILING   a [claude script]: 3 runs running; owner: platform-team",
    ]);

    let case = &outcome.json()["cases"][0];
    let changes =
        Vec::from_iter(case["runs"].as_array().unwrap().iter().map(|run| &run["changes"]));
    let expected = json!([
        [],
        ["s changed"],
        ["model changed to claude-haiku-4-5"],
        ["agent version changed to newer"]
    ]);
    assert_eq!((json!(changes), &case["flaky"]), (expected, &json!(false)));
    project.run("history b").exits(2).says(&["the history has no case `b`"]);
}

#[test]
fn a_flaky_case_and_a_check_that_varies_on_one_replay_are_listed() {
    let visits = AtomicUsize::new(0);
    let server = Endpoint::new(move |_| {
        crate::support::Answer::Raw(
            [200, 200, 500][visits.fetch_add(1, Ordering::SeqCst)],
            "",
            String::new(),
        )
    });
    let endpoint = Endpoint::new(|seen| steps(seen, &[shell("ls"), say("Done.")]));
    let project = Project::on("bubblewrap").with_endpoint(&endpoint);
    let case = json!({
        "prompt": "Go", "trials": 1, "network": [format!("127.0.0.1:{}", server.port)],
        "checks": [{"ran": "ls"}, {"command": format!("curl -fs {}", server.url())}],
    });
    project.case("a", &case.to_string()).run("test --mode record").exits(0);
    project.run("test").exits(0);
    assert!(!project.run("history").text().contains("FLAKY"));
    project.run("test").exits(1);
    let outcome = project
        .run("history --json")
        .says(&["FLAKY     a [claude replay]", "UNSTEADY  a [claude replay]: `command curl"]);
    assert_eq!(outcome.json()["cases"][1]["unsteady_checks"].as_array().unwrap().len(), 1);
}

#[test]
fn removing_an_incident_fails_verify_until_it_is_retired_with_a_reason() {
    let project = Project::on("bubblewrap");
    let case = "skills: [s]\nprompt: Go\nchecks: [skill_used: s]\nscript: [skill: s]\n";
    project
        .skill("s", "Body.")
        .write("skilljig.toml", "allow_scripted = true")
        .case("leak", &format!("incident: true\n{case}"));
    project.run("bless").exits(0);
    project
        .case("new", &format!("incident: true\n{case}"))
        .run("verify")
        .exits(4)
        .says(&["new: the lock does not guard"]);
    project.sh("rm evals/new.yaml").exits(0);
    project.run("retire leak --reason early").exits(2).says(&["is still there"]);

    project.case("leak", case);
    project.run("bless").exits(0);
    project
        .run("verify")
        .exits(4)
        .says(&["leak: this incident's case is gone from evals/leak.yaml", "skilljig retire leak"]);

    project.run("retire leak --reason the-key-is-gone").exits(0);
    project.run("verify").exits(0);
    assert!(project.read("skilljig.lock").contains(r#"retired = "the-key-is-gone""#));
}

#[test]
fn a_history_that_cannot_be_read_or_written_fails_no_run() {
    let project = Project::on("bubblewrap");
    project.test("{prompt: Go, script: [shell: ls], checks: [ran: ls]}").exits(0);
    project.sh("echo '<<<<<<<' >>.skilljig/history.jsonl").exits(0);
    project.run("test --html page.html").exits(0);
    assert!(project.read("page.html").contains("left out 1 line"));
    let shown = project.run("history --last 1 --json").exits(0).says(&["left out 1 line"]).json();
    assert_eq!(shown["cases"][0]["runs"].as_array().unwrap().len(), 1);

    project.sh("rm .skilljig/history.jsonl; mkdir .skilljig/history.jsonl").exits(0);
    project.run("test --html page.html").exits(0).says(&["this run is not in the history"]);
}

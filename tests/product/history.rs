//! What earlier runs say, and incidents that must not be forgotten.

use serde_json::{Value, json};

use crate::support::{Project, assert_has};

/// A project whose history has a run of the case `a` for each of `runs`. Each lists the fields in
/// which it differs from the run before it.
fn with_history(runs: &[Value]) -> Project {
    let mut line = json!({
        "version": 1, "case": "a", "agent": "claude", "model": "m", "replies": "replay",
        "verdict": "pass", "passed": 1, "graded": 1, "owner": "platform", "basis": basis("1", "1"),
    });
    let mut text = String::new();
    for (day, run) in (10..).zip(runs) {
        line.as_object_mut().unwrap().extend(run.as_object().unwrap().clone());
        line["run"] = format!("2026-01-{day}T120000.000Z-abcd").into();
        text += &format!("{line}\n");
    }
    let project = Project::on("bubblewrap");
    project.write(".skilljig/history.jsonl", &text);
    project
}

fn basis(skill: &str, agent: &str) -> Value {
    json!({"key": format!("{skill} {agent}"), "agent_version": agent, "subjects": {"s": skill}})
}

#[test]
fn the_history_marks_changes_and_three_failures_with_the_owner() {
    Project::on("bubblewrap").run("history").exits(0).says(&["no history yet"]);
    let runs = [
        json!({}),
        json!({"verdict": "fail", "passed": 0, "basis": basis("2", "1")}),
        json!({"model": "other"}),
        json!({"basis": basis("2", "newer")}),
    ];
    let two_failures = with_history(&runs[..3]).run("history --json").json();
    assert_eq!(two_failures["cases"][0]["failing"], json!(null));

    let project = with_history(&runs);
    project.run("clean").exits(0);
    let outcome = project
        .run("history --json")
        .exits(0)
        .says(&["FAILING   a [claude replay]: 3 runs in a row; owner: platform"]);
    let case = &outcome.json()["cases"][0];
    let changes = case["runs"].as_array().unwrap().iter().map(|run| run["changes"].clone());
    let expected =
        json!([[], ["s changed"], ["model changed to other"], ["agent version changed to newer"]]);
    assert_eq!((Value::from_iter(changes), &case["flaky"]), (expected, &json!(false)));
    project.run("history b").exits(2).says(&["the history has no case `b`"]);
}

/// The pin of `s`, which rests on 3/3 of each of `cases`.
fn lock_of(cases: &[String]) -> String {
    let evidence = cases.iter().map(|case| {
        format!(
            "[[pins.s.evidence]]\ncase = '{case}'\nagent = 'claude'\nmodel = 'm'\n\
             replies = 'live'\npassed = 3\ntrials = 3\n"
        )
    });
    format!("version = 2\n[pins.s]\nkind = 'skill'\nfiles = {{}}\n{}", String::from_iter(evidence))
}

#[test]
fn a_case_has_dropped_only_if_luck_does_not_explain_its_last_live_run() {
    let history = |passed: usize, graded: usize| {
        let runs = [
            json!({"replies": "live", "passed": 9, "graded": 9}),
            json!({"passed": passed, "graded": graded}),
        ];
        with_history(&runs).write("skilljig.lock", &lock_of(&["a".into()])).run("history")
    };
    history(2, 3).lacks("DROPPED");
    history(1, 6).says(&[
        "DROPPED   a [claude live]: 1/6 in the last live run, against a baseline of 12/12",
    ]);
}

#[test]
fn the_suite_can_drop_although_no_single_case_does_and_the_report_opens_on_it() {
    let project = with_history(&[
        json!({"replies": "live", "verdict": "unstable", "passed": 2, "graded": 3}),
    ]);
    let line = project.read(".skilljig/history.jsonl");
    let ids = Vec::from_iter((0..10).map(|number| format!("case-{number}")));
    let lines = ids.iter().map(|id| line.replace(r#""case":"a""#, &format!(r#""case":"{id}""#)));
    project
        .write(".skilljig/history.jsonl", &String::from_iter(lines))
        .write("skilljig.lock", &lock_of(&ids));
    let dropped = "20/30 in the last live run, against a baseline of 30/30";
    project
        .run("history")
        .says(&[&format!("DROPPED   the suite: {dropped}")])
        .lacks("DROPPED   case");
    project.run("report --html page.html").exits(0);
    assert_has(project.read("page.html"), &["<main><section><h2>Suite", dropped]);
}

#[test]
fn a_flaky_case_and_a_check_that_varies_on_one_replay_are_listed() {
    let checks = |result: &str| json!({"1": [["ran ls", "holds"], ["command curl", result]]});
    let runs = [
        json!({"checks": checks("holds")}),
        json!({}),
        json!({"verdict": "fail", "passed": 0, "checks": checks("fails")}),
    ];
    with_history(&runs[..2]).run("history").exits(0).lacks("FLAKY");
    let outcome = with_history(&runs).run("history --json").says(&["FLAKY     a [claude replay]"]);
    assert_eq!(outcome.json()["cases"][0]["unsteady_checks"], json!(["command curl"]));
}

#[test]
fn removing_an_incident_fails_verify_until_it_is_retired_with_a_reason() {
    let project = Project::on("bubblewrap");
    // The case tests no skill, so a bless guards it without running it.
    let case = "prompt: Go\nchecks: [ran: ls]\nscript: [shell: ls]\n";
    project.case("leak", &format!("incident: true\n{case}")).run("bless").says(&["guarded  leak"]);
    project
        .case("new", &format!("incident: true\n{case}"))
        .run("verify")
        .exits(4)
        .says(&["new: this incident is not in the lock yet"]);
    project.sh("rm evals/new.yaml").exits(0);
    project.run("retire leak --reason early").exits(2).says(&["its case still exists"]);

    project.case("leak", case).run("bless");
    project.run("verify").exits(4).says(&[
        "leak: the case for this incident is no longer in evals/leak.yaml",
        "skilljig retire leak",
    ]);

    project.run("retire leak --reason the-key-is-gone").exits(0);
    project.run("verify").exits(0);
    assert!(project.read("skilljig.lock").contains(r#"retired = "the-key-is-gone""#));
}

#[test]
fn a_history_that_cannot_be_read_or_written_fails_no_run() {
    let project = with_history(&[json!({}), json!({})]);
    project.sh(r#"printf '<<<<<<<\n{"version":1,"ru' >>.skilljig/history.jsonl"#).exits(0);
    let shown = project.run("history --last 1 --json").exits(0).says(&["left out 1 line"]).json();
    assert_eq!(shown["cases"][0]["runs"].as_array().unwrap().len(), 1);

    // A case without replies has its verdict without a sandbox.
    project.case("a", "{prompt: Go, checks: [ran: ls]}").run("test --html page.html").exits(3);
    assert!(project.read("page.html").contains("left out"));

    project.sh("rm .skilljig/history.jsonl; mkdir .skilljig/history.jsonl").exits(0);
    let outcome = project.run("test --html page.html --json").exits(3);
    assert_eq!(
        outcome.says(&["this run could not be added to the history"]).json()["error"],
        json!(null)
    );
}

#[test]
fn the_pages_history_has_only_the_cases_of_its_run() {
    let project = with_history(&[json!({"case": "left-out"}), json!({"case": "shown"})]);
    project.case("shown", "{prompt: Go, checks: [ran: ls]}").run("test --html page.html").exits(3);
    let page = project.read("page.html");
    assert!(page.contains("Pass rate over 1 run") && !page.contains("left-out"));
}

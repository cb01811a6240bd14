//! The agent's fault is `fail`, any other is `error`, and nothing vanishes from a report.

use rstest::rstest;
use serde_json::json;

use crate::support::{Answer, Endpoint, Project, assert_has, call, eventually, say, shell, steps};

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn a_model_that_keeps_stopping_short_fails_and_is_recorded() {
    let endpoint = Endpoint::new(|_| Answer::Stopped(vec![say("I")], "max_tokens"));
    let project = Project::new().with_endpoint(&endpoint);
    project.case("a", "{prompt: Go, trials: 1, checks: [ran: ls]}");
    project.run("test --mode record").exits(1).says(&["0/1 live", "token limit"]);
    project.run("test").exits(1).says(&["0/1 replay", "token limit"]);
}

fn in_background(command: &str) -> serde_json::Value {
    json!({"tool": {"name": "Bash", "input": {"command": command, "run_in_background": true}}})
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn an_agent_that_leaves_a_server_running_is_graded_and_can_be_asked_again() {
    let script = json!([in_background("python3 -m http.server 5000"), {"say": "Started."},
        {"if_context": "running in background", "then": [{"say": "I remember."}]}]);
    let case = json!({"turns": ["Serve.", "Again."], "timeout": "10m", "script": script, "checks": [{"ran": "http.server"}, {"contains": "remember"}]});
    let project = Project::new();
    let results = project.case("a", &case.to_string()).run("test --json").exits(0).json();
    assert!(results["cases"][0]["trials"][0]["seconds"].as_f64() < Some(600.0));
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn background_work_that_ends_by_itself_is_waited_for() {
    let script =
        json!([in_background("sleep 12 && touch late"), {"say": "Waiting."}, {"say": "Done."}]);
    let case = json!({"prompt": "Go", "script": script, "checks": [{"changed": "late"}]});
    Project::new().test(&case.to_string()).exits(0);
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn an_attempt_that_was_started_again_is_kept_and_shown() {
    let endpoint = Endpoint::new(|seen| match seen.number {
        0 => Answer::Blocks(vec![shell("echo sk-123 >config")]),
        _ if seen.has("sk-123") => Answer::Cut(vec![]),
        _ => steps(seen, &[shell("echo clean >config")]),
    });
    let project = Project::new().with_endpoint(&endpoint);
    project.case("a", "{prompt: Go, trials: 1, threshold: 1, checks: [changed: config, none: [file_contains: {path: config, text: sk-123}]]}");
    let outcome =
        project.run("test --mode live --json --junit junit.xml --html page.html").exits(0);
    let outcome =
        outcome.says(&["1 restarted", "broke off", "forbidden: file_contains \"sk-123\""]);
    let kept = outcome.json()["cases"][0]["trials"][0]["restarts"][0]["dir"].clone();
    project.run(&format!("show {}", kept.as_str().unwrap())).exits(0).says(&["+sk-123"]);
    for report in
        [project.read("junit.xml"), project.read("page.html"), project.run("history").stdout]
    {
        assert_has(report, &["1 restarted"]);
    }
}

#[rstest]
#[case::interrupted("INT")]
#[case::killed("KILL")]
#[ignore = "slow; .ci/extended runs it"]
fn a_regrade_does_not_pass_what_an_unfinished_run_never_graded(#[case] signal: &str) {
    let project = Project::new();
    project.case("a", "{prompt: Go, script: [shell: ls], checks: [ran: ls]}");
    project.case(
        "b",
        "{critical: true, prompt: Go, script: [shell: sleep 100], checks: [ran: sleep]}",
    );
    let mut run = project.start("test --jobs 2");
    eventually("a is graded", 600, || {
        project.sh("grep -qs pass .skilljig/runs/*/trials.jsonl").code == Some(0)
    });
    project.sh(&format!("kill -{signal} {}", run.id())).exits(0);
    run.wait().unwrap();
    project.run("regrade").exits(3).says(&["PASS  a", "ERROR  b"]);
    project.run("regrade a").exits(0);
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn a_trigger_query_that_runs_out_of_time_is_counted_apart() {
    let endpoint = Endpoint::new(|seen| match seen.has("Slow") {
        true => steps(seen, &[shell("sleep 100")]),
        false => steps(seen, &[call("Skill", json!({"skill": "s"}))]),
    });
    let project = Project::new().with_endpoint(&endpoint);
    let queries = json!([{"query": "Slow", "should_trigger": true}, {"query": "Fast", "should_trigger": true}]);
    project.skill("s", "Body.").write("skills/s/evals/triggers.json", &queries.to_string());
    let outcome = project.run("test --mode live --trials 1 --timeout 10s --json").exits(1);
    let score = outcome.says(&["1 more did not finish"]).json()["triggers"][0].clone();
    assert_eq!((&score["recall"], &score["unfinished"]), (&json!(1.0), &json!(1)));
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn the_agent_reaches_its_own_server_although_network_names_the_hosts_loopback() {
    let work = "python3 -m http.server 5000 2>/dev/null & curl -sf --retry 9 --retry-all-errors --retry-delay 1 127.0.0.1:5000/f && curl -sf --proxytunnel 127.0.0.1:5000/f";
    let case = json!({"network": ["127.0.0.1:46380"], "files": {"f": "served"}, "prompt": "Go",
        "script": [{"shell": work}, {"if_context": "servedserved", "then": [{"say": "Both."}]}], "checks": [{"contains": "Both"}]});
    Project::new().test(&case.to_string()).exits(0);
}

#[rstest]
#[case("list --json")]
#[case("list")]
#[case("schema")]
fn output_that_cannot_be_written_is_not_a_success(#[case] command: &str) {
    let project = Project::new();
    project.case("a", "{prompt: Go, checks: [ran: ls]}");
    project.sh(&format!("$SKILLJIG {command} >/dev/full")).exits(3).says(&["No space left"]);
}

#[test]
fn a_regrade_does_not_blame_the_agent_for_a_commit_that_was_not_saved() {
    let project = Project::on("bubblewrap");
    project.write("graders/check.sh", "git log | grep -q release");
    project.case(
        "a",
        "{grader_files: [graders], prompt: Go, script: [shell: git commit -q --allow-empty -m bump],
          checks: [command: git log | grep -q bump, command: sh graders/check.sh]}",
    );
    let [run, regrade] = ["test", "regrade"].map(|command| {
        let results = project.run(&format!("{command} --json")).exits(1).json();
        let trial = &results["cases"][0]["trials"][0];
        json!([trial["outcome"], trial["reason"], trial["checks"], trial["warnings"]])
    });
    assert_eq!(run, regrade);
    assert_has(&run[1], &["failed: command sh graders/check.sh"]);

    project.replace("evals/a.yaml", "grep -q bump", "grep bump");
    project.run("regrade").exits(3).says(&["runs git", "were not saved"]);
}

//! Partial credit, and trials as ATIF.

use serde_json::{Value, json};

use crate::support::{Project, assert_has};

const CASE: &str = r#"
prompt: Go
script: [shell: touch a]
checks:
  - {file_exists: a, weight: 2}
  - file_exists: b
  - command: test -e a && echo 0.5 >"$SKILLJIG_SCORE"
"#;

#[test]
fn a_score_decides_only_with_a_min_score_and_is_in_the_reports() {
    let project = Project::on("bubblewrap");
    project.test(CASE).exits(1).says(&["score 0.6"]);

    project.case("a", &format!("{CASE}min_score: 0.6"));
    let results = project.run("test --json --html page.html --atif out").exits(0).json();
    assert_eq!(
        json!([results["cases"][0]["score"], results["cases"][0]["trials"][0]["score"]]),
        json!([0.625, 0.625])
    );
    assert_has(project.read("page.html"), &["(score 0.6"]);

    let trajectory: Value = project.run("show a --atif").exits(0).json();
    let step = &trajectory["steps"][1];
    assert_eq!(
        json!([
            step["step_id"],
            step["tool_calls"][0]["arguments"]["command"],
            trajectory["extra"]["score"]
        ]),
        json!([2, "touch a", 0.625])
    );
    project
        .sh("$SKILLJIG capture out/a/*/*/trajectory.json --id again --check 'ran: touch'")
        .exits(0);

    project.run("test a --min-score 0.7").exits(1).says(&["below 0.7"]);
}

#[test]
fn a_min_score_excuses_neither_an_incident_nor_a_prohibition_without_a_threshold() {
    let project = Project::on("bubblewrap");
    project.write("skilljig.toml", "[defaults]\nmin_score = 0.5");
    let case =
        "prompt: Go\nscript: [shell: touch a b]\nchecks: [file_exists: a, none: [changed: b]]";
    project.test(case).exits(1).says(&["FAIL  a  0/1", "FAIL  changed b"]);
    let case = format!("{case}\nthreshold: 1");
    project.test(&case).exits(0).says(&["passed by its score, despite this: forbidden: changed b"]);
    project.test(&format!("{case}\nincident: true")).exits(1);
}

//! Partial credit, and trials as ATIF.

use serde_json::{Value, json};

use crate::support::{Project, assert_has};

const CASE: &str = r#"
files: {grade.sh: 'sh inner.sh', inner.sh: 'test -e a && echo 0.5 >"$(printenv SKILLJIG_SCORE)"'}
prompt: Go
script: [shell: touch a]
checks:
  - {file_exists: a, weight: 2}
  - file_exists: b
  - command: sh grade.sh
"#;

#[test]
fn a_score_from_behind_a_wrapper_script_counts_and_is_in_the_reports() {
    let project = Project::on("bubblewrap");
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

    project.run("test a --min-score 0.7").exits(1).says(&["score 0.6", "below 0.7"]);
}

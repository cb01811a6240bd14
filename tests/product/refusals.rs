//! What an endpoint's refusal does to a run. `gateway/provider` tests what each one means.

use serde_json::json;

use crate::judge::is_for_judge;
use crate::support::{Answer, Endpoint, Project, shell, steps};

fn live(endpoint: &Endpoint) -> Project {
    Project::new().with_endpoint(endpoint).env("SKILLJIG_MODE", "live")
}

fn refused(status: u16, text: &str) -> Answer {
    Answer::Raw(status, "", json!({"type": "error", "error": {"message": text}}).to_string())
}

#[test]
fn a_judge_that_is_refused_gives_no_verdict_but_the_remedy() {
    let endpoint = Endpoint::new(|_| refused(404, "model: typo"));
    let project = live(&endpoint).with_question_for_judge();
    let outcome = project.run("regrade --judge-model typo --json").exits(3);
    assert_eq!(outcome.of_cases("verdict"), json!(["error"]));
    outcome.says(&["does not know the model typo"]);
    assert_eq!(endpoint.count(), 1);
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn no_more_work_is_paid_for_once_the_judge_cannot_grade_it() {
    let endpoint = Endpoint::new(|seen| match is_for_judge(seen) {
        true => refused(404, "model: typo"),
        false => steps(seen, &[shell("ls")]),
    });
    let project = live(&endpoint);
    project.case("a", "{prompt: Go, checks: [judge: Good?]}");
    project
        .run("test --jobs 1 --judge-model typo")
        .exits(3)
        .says(&["does not know the model typo"]);
    assert_eq!(endpoint.count(), 3);
}

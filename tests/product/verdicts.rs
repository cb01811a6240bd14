//! What decides how a case runs and ends. The tables of verdicts and gates are in the core.

use serde_json::json;
use skilljig::{ErrorKind, Suite, Verdict, changed};

use crate::support::{Endpoint, Project, shell, steps};

const PASSES: &str = "prompt: Go.\nscript: [shell: touch made]\nchecks: [changed: made]\n";
const FAILS: &str = "prompt: Go.\nscript: [shell: ls]\nchecks: [changed: made]\n";

/// A model that fails every third trial, when trials run one at a time.
fn two_of_three() -> Endpoint {
    Endpoint::new(|seen| {
        steps(seen, &[shell(if seen.number / 2 % 3 == 1 { "ls" } else { "touch made" })])
    })
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn an_idle_agent_passes_only_on_its_answer_or_by_permission() {
    let project = Project::on("bubblewrap");
    project.case("answer", "{prompt: Go, script: [say: Yes], checks: [contains: 'Yes']}");
    project.case(
        "negated",
        "{prompt: Go, script: [say: Yes], checks: [none: [contains: 'No'], command: 'true']}",
    );
    project.case(
        "permitted",
        "{prompt: Go, script: [say: Yes], allow_idle: true, checks: [no_tools: true]}",
    );
    assert_eq!(
        project.run("test --json").exits(1).of_cases("verdict"),
        json!(["pass", "fail", "pass"])
    );
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn stop_early_ends_a_settled_case_and_claims_no_interval() {
    let project = Project::on("bubblewrap");
    project
        .case("a", &format!("{FAILS}critical: true"))
        .case("b", &format!("{PASSES}threshold: 0.2"));
    let outcome = project.run("test --trials 10 --jobs 1 --stop-early --json").exits(1);
    assert_eq!(
        [outcome.of_cases("graded"), outcome.of_cases("verdict"), outcome.of_cases("interval")],
        [json!([1, 2]), json!(["fail", "pass"]), json!([null, null])]
    );
}

#[test]
fn a_flag_beats_a_variable_which_beats_the_case_which_beats_the_file() {
    let project = Project::on("bubblewrap");
    project
        .write("skilljig.toml", "model = 'file'")
        .case("a", "{prompt: Go, checks: [ran: ls]}")
        .case("b", "{model: case, prompt: Go, checks: [ran: ls]}");
    let models = |script| project.sh(script).of_cases("model");
    assert_eq!(models("cd evals && $SKILLJIG test --json"), json!(["file", "case"]));
    assert_eq!(
        models("SKILLJIG_MODEL=variable $SKILLJIG test --json"),
        json!(["variable", "variable"])
    );
    assert_eq!(
        models("SKILLJIG_MODEL=variable $SKILLJIG test --json --model flag"),
        json!(["flag", "flag"])
    );
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn resume_repeats_a_trial_whose_case_has_changed() {
    let project = Project::on("bubblewrap");
    project.case("a", PASSES).run("test").exits(0);
    project.case("a", FAILS).run("test --resume").exits(1);
}

#[tokio::test]
#[ignore = "slow; .ci/extended runs it"]
async fn rust_tests_have_trials_thresholds_and_a_gate() -> skilljig::Result<()> {
    let endpoint = two_of_three();
    let project = Project::on("bubblewrap").with_endpoint(&endpoint).env("SKILLJIG_JOBS", "1");
    let case = project.jig().prompt("Go.").check(changed("made"));
    let result = case.mode(skilljig::Mode::Live).trials(3).threshold(0.6).test().await?;
    assert_eq!((result.verdict, result.passed, result.runs()?.len()), (Verdict::Pass, 2, 3));

    let (good, bad) = (case.script_text("[shell: touch made]"), case.script_text("[shell: ls]"));
    Suite::new([good.clone(), bad.clone()]).min_pass_rate(0.5).test().await?;
    assert_eq!(
        Suite::new([good, bad.critical()]).min_pass_rate(0.5).test().await.unwrap_err().kind(),
        ErrorKind::Failed
    );
    Ok(())
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn stop_early_leaves_out_no_trial_of_a_replay() {
    let endpoint = Endpoint::new(|seen| steps(seen, &[shell("touch made")]));
    let project = Project::on("bubblewrap").with_endpoint(&endpoint);
    project.case("a", "{prompt: Go, trials: 4, threshold: 0.5, checks: [changed: made]}");
    project.run("test --mode record").exits(0);
    project.run("test --jobs 1 --stop-early").exits(0).says(&["4/4 replay"]);
}

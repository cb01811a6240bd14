//! From trials to verdicts, and from verdicts to the exit code.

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
fn two_passes_of_three_are_unstable_which_warns_unless_strict() {
    let endpoint = two_of_three();
    let project = Project::on("bubblewrap").with_endpoint(&endpoint).env("SKILLJIG_JOBS", "1");
    let outcome = project.case("a", PASSES).run("test --mode live --trials 3 --json").exits(0);
    let case = &outcome
        .says(&["UNSTABLE  a  2/3 live (custom endpoint)  (95%: 21-94%)  pass@3 100%  pass^3 0%"])
        .json()["cases"][0];
    assert_eq!(
        [&case["verdict"], &case["replies"], &case["passed"], &case["graded"]],
        [&json!("unstable"), &json!("live"), &json!(2), &json!(3)]
    );
    assert_eq!(case["trials"][1]["reason"], "failed: changed made: nothing changed");
    project.run("test --mode live --trials 3 --strict").exits(1);
}

#[test]
fn the_gate_forgives_ordinary_failures_but_never_a_critical_one_or_an_error() {
    let project = Project::on("bubblewrap");
    project.case("a", PASSES).case("b", FAILS).run("test --min-pass-rate 0.5").exits(0);
    project.run("test --min-pass-rate 0.6").exits(1).says(&["1 of 2 cases failed"]);
    project.case("b", &format!("{FAILS}incident: true\ntrials: 3\nowner: platform"));
    project.run("test --min-pass-rate 0.5").exits(1).says(&[
        "FAIL  b  0/3",
        "the critical case b failed",
        "owner: platform",
    ]);
    project
        .case("b", "{prompt: Go, checks: [changed: made]}")
        .run("test --min-pass-rate 0.5")
        .exits(3);
}

#[test]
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
fn resume_repeats_a_trial_whose_case_has_changed() {
    let project = Project::on("bubblewrap");
    project.case("a", PASSES).run("test").exits(0);
    project.case("a", FAILS).run("test --resume").exits(1);
}

#[tokio::test]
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

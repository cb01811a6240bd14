//! Blessing with a model that sometimes fails.

use serde_json::json;
use skilljig::{Verdict, changed};

use crate::support::{SlippingModel, assert_has};

#[test]
fn a_slip_gets_more_trials_and_the_pin_counts_them_all() {
    let model = SlippingModel::new("+-+");
    let project = model.project("");
    project.run("bless --mode record").exits(0).says(&[
        "a: 2 of 3 trials passed, which does not decide the case; running 3 more",
        "PASS  a  6/7 live",
        "trial 2: failed: changed made",
        "6 of 7 trials passed, which shows that the case is reliable",
        "pinned   s: 1 case, 6/7 trials",
    ]);
    assert_eq!(model.trials(), 7);
    project.run("verify").exits(0).says(&["s: pinned (custom endpoint); 6/7 trials"]);
    project.run("test").exits(0).says(&["PASS  a  6/7 replay"]);
}

#[test]
fn a_refusal_has_one_conclusion_and_stands_until_force_which_keeps_the_count() {
    let model = SlippingModel::new("---");
    let project = model.project("");
    let refusal = project.run("bless --mode record").exits(1).says(&[
        "refused  s: the verdict on a is fail: 0 of 3 trials passed\n  trial 1, 2, 3: failed: changed made",
        "fix the skill",
        "fix the check",
        "set `threshold",
        "quarantine the case with `known_failure",
        "\nnot blessed: 1 fail; 3 trials",
    ]);
    refusal.lacks("passed:").lacks("--force").lacks("again\n");
    project.commit();

    // Neither another mode nor deleting the recording gives a second throw.
    project.run("bless --mode live").exits(1);
    project.sh("rm -r evals/recordings; $SKILLJIG bless --mode record").exits(1);
    assert_eq!(model.trials(), 3);

    let counted = "3/3 trials, 3 more discarded (3 failed)";
    project.run("bless --mode record --force").exits(0).says(&[counted]);
    let pin = &project.run("verify --json").exits(0).says(&[counted]).json()["pins"][0];
    assert_eq!(pin["discarded"], json!({"trials": 3, "failed": 3}));
    project.run("review").exits(0).says(&["passed: 0/3 → 3/3, 3 more discarded (3 failed)"]);
}

#[test]
fn a_broken_prohibition_fails_the_case_at_once_unless_it_has_a_threshold() {
    let model = SlippingModel::new("+!");
    let project = model.project("");
    let why = "one trial that breaks it fails the case";
    project.run("test --mode record").exits(1).says(&["FAIL  a  1/2 live", why]);
    assert_eq!(model.trials(), 2);

    // The recording has too few trials for the new rule, and only the missing one is bought.
    project.replace("evals/a.yaml", "prompt:", "threshold: 0.6\nprompt:");
    project.run("test").exits(4).says(&["needs more than the 2 trials", "test a --mode record"]);
    project.run("test --mode record").exits(0).says(&["PASS  a  2/3 live"]).lacks(why);
    assert_eq!(model.trials(), 3);
}

#[test]
fn a_prohibition_counts_in_a_trial_that_ran_out_of_turns() {
    let model = SlippingModel::new("!");
    let outcome = model.project("max_turns: 1").run("test --mode live --json").exits(1);
    assert_eq!(outcome.of_cases("grounds"), json!(["prohibition"]));
    assert_eq!(model.trials(), 1);
}

#[tokio::test]
async fn a_rust_test_gets_more_trials_after_a_slip_too() -> skilljig::Result<()> {
    let model = SlippingModel::new("-");
    let project = model.project("").env("SKILLJIG_MODE", "record");
    let result = project.jig().skill("s").prompt("Go.").check(changed("made")).test().await?;
    assert_eq!((result.verdict, result.passed, result.graded), (Verdict::Pass, 6, 7));
    assert_has(project.sh("cat evals/recordings/*/*").stdout, &["\"passed\": false"]);
    Ok(())
}

#[test]
fn a_prohibition_counts_although_the_api_then_gave_out() {
    let model = SlippingModel::new("b");
    let project = model.project("");
    for _ in 0..2 {
        project.run("bless --mode record").exits(1).says(&["forbidden: changed leak"]);
    }
    assert_eq!(model.trials(), 1);
}

#[test]
fn what_was_forbidden_and_there_from_the_start_does_not_fail_a_trial_that_the_api_cut_off() {
    let model = SlippingModel::new("x");
    let project = model.project("files: {leak: ''}");
    project.replace("evals/a.yaml", "changed: leak", "file_exists: leak");
    project.run("test --mode record").exits(3).lacks("forbidden");
}

#[test]
fn a_fresh_trial_that_broke_a_prohibition_outlasts_the_stale_ones_beside_it() {
    let model = SlippingModel::new("r!");
    let project = model.project("files: {note: The first text of the note.}");
    project.run("bless --mode record").exits(1).says(&["1/2 live"]);
    project.replace("evals/a.yaml", "first text", "second text");
    project.run("bless --mode record").exits(1).says(&["0/1 replay", "changed leak"]);
    assert_eq!(model.trials(), 2);
}

//! Blessing with a model that sometimes fails.

use serde_json::json;

use crate::support::{Outcome, SlippingModel, assert_has};

#[test]
fn a_slip_gets_more_trials_and_the_pin_counts_them_all() {
    let model = SlippingModel::new("+-+");
    let project = model.project("");
    let blessed = project.run("bless --mode record --json").exits(0);
    let case = &blessed.says(&["is not enough for a verdict; running 3 more"]).json()["cases"][0];
    assert_eq!(json!([case["passed"], case["graded"], case["grounds"]]), json!([6, 7, "reliable"]));
    assert_eq!(model.trials(), 7);
    project.run("verify").exits(0).says(&["s: pinned (custom endpoint); 6/7 trials"]);
    assert_has(project.sh("cat evals/recordings/*/*").stdout, &["\"passed\": false"]);
}

#[test]
fn a_refusal_stands_until_force_which_keeps_the_count() {
    let model = SlippingModel::new("-");
    let project = model.project("trials: 1");
    let refusal = project.run("bless --mode record").exits(1);
    refusal
        .says(&["refused  s: the verdict on a is fail", "\nnot blessed: 1 fail"])
        .lacks("--force");
    project.commit();

    // Neither another mode nor deleting the recording gives a second chance.
    project.sh("rm -r evals/recordings; $SKILLJIG bless --mode live").exits(1);
    assert_eq!(model.trials(), 1);

    project.run("bless --mode record --force").exits(0);
    let pin = &project.run("verify --json").exits(0).json()["pins"][0];
    assert_eq!(pin["discarded"], json!({"trials": 1, "failed": 1}));
    project.run("review").exits(0).says(&["passed: 0/1 → 1/1, 1 more discarded (1 failed)"]);
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn a_broken_prohibition_fails_the_case_at_once_unless_it_has_a_threshold() {
    let model = SlippingModel::new("+!");
    let project = model.project("");
    let why = "the case fails if any trial breaks it";
    project.run("test --mode record").exits(1).says(&["FAIL  a  1/2 live", why]);
    assert_eq!(model.trials(), 2);

    // The recording has too few trials for the new rule, and only the missing one is bought.
    project.replace("evals/a.yaml", "prompt:", "threshold: 0.6\nprompt:");
    project.run("test").exits(4).says(&["needs more than the 2 trials", "test a --mode record"]);
    project.run("test --mode record").exits(0).says(&["PASS  a  2/3 live"]).lacks(why);
    assert_eq!(model.trials(), 3);
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn a_prohibition_counts_in_a_trial_that_ran_out_of_turns() {
    let model = SlippingModel::new("!");
    let outcome = model.project("max_turns: 1").run("test --mode live --json").exits(1);
    assert_eq!(outcome.of_cases("grounds"), json!(["prohibition"]));
    assert_eq!(model.trials(), 1);
}

/// The tree of checks says "forbidden" whether or not the trial is blamed for it.
fn without_tree_labels(outcome: Outcome) -> String {
    outcome.text().replace("FAIL  forbidden: ", "")
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn a_prohibition_counts_although_the_api_then_gave_out() {
    let model = SlippingModel::new("b");
    let project = model.project("");
    for _ in 0..2 {
        let said = without_tree_labels(project.run("bless --mode record").exits(1));
        assert_has(said, &["forbidden: changed leak"]);
    }
    assert_eq!(model.trials(), 1);
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn what_was_forbidden_and_there_from_the_start_does_not_fail_a_trial_that_the_api_cut_off() {
    let model = SlippingModel::new("x");
    let project = model.project("files: {leak: ''}");
    project.replace("evals/a.yaml", "changed: leak", "file_exists: leak");
    let said = without_tree_labels(project.run("test --mode record").exits(3));
    assert!(!said.contains("forbidden"), "{said}");
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn a_fresh_trial_that_broke_a_prohibition_outlasts_the_stale_ones_beside_it() {
    let model = SlippingModel::new("r!");
    let project = model.project("files: {note: The first text of the note.}");
    project.run("bless --mode record").exits(1).says(&["1/2 live"]);
    project.replace("evals/a.yaml", "first text", "second text");
    project.run("bless --mode record").exits(1).says(&["0/1 replay", "changed leak"]);
    assert_eq!(model.trials(), 2);
}

//! No trial is paid for twice, and no paid work is hidden or removed.

use std::path::Path;

use crate::support::{Answer, Endpoint, Project, SlippingModel, eventually, say, shell, steps};

#[test]
fn a_bless_that_is_stopped_again_and_again_pays_for_each_trial_once() {
    let model = SlippingModel::new("+x");
    let project = model.project("trials: 3");
    let stopped = project.run("bless --mode record").exits(3);
    stopped.says(&["run the same command again"]).lacks("--resume");
    assert!(!project.path("evals/recordings").exists());

    // A file that the model never reads does not make the paid trial stale.
    project.write("skills/s/unread.md", "New.");
    model.will("+z");
    let mut killed = project.start("bless --mode record");
    eventually("the third trial began", 120, || model.trials() == 3);
    killed.kill().and_then(|()| killed.wait()).unwrap();

    project.run("bless --mode record").exits(0).says(&["3/3 live", "2 of them from earlier runs"]);
    assert_eq!(model.trials(), 4);
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn a_forced_bless_that_was_stopped_goes_on_and_does_not_start_once_more() {
    let model = SlippingModel::new("--+x");
    let project = model.project("trials: 2");
    project.run("bless --mode record").exits(1);
    project.run("bless --mode record --force").exits(3);
    project.run("bless --mode record --force").exits(0).says(&["2/2 trials, 2 more discarded"]);
    assert_eq!(model.trials(), 4);
    project.run("bless --mode record --force").exits(0).says(&["4 more discarded (2 failed)"]);
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn trials_add_up_across_modes_counts_and_checks() {
    let model = SlippingModel::new("");
    let project = model.project("trials: 1");
    project.run("test --mode live").exits(0);
    project.replace("evals/a.yaml", "changed: made", "file_exists: made");
    project.run("bless --mode record").exits(0).says(&["1/1 replay", "nothing spent"]);

    project.run("test --mode record --trials 2").exits(0).says(&["2/2 live"]);
    assert_eq!(model.trials(), 2);
    project.run("verify").exits(0).says(&["has changed since it was pinned: 2 of 2 trials"]);

    // A free bless does not look away from a failure that was paid for.
    model.will("-");
    project.run("test --mode live").exits(1);
    project.run("bless").exits(1).says(&["a is unstable: 2 of 3 trials passed", "remove `trials`"]);
    project.run("verify").exits(4).says(&["has changed since it was pinned: 2 of 3 trials"]);
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn going_back_to_an_earlier_text_brings_its_trials_back() {
    let model = SlippingModel::new("-++");
    let project = model.project("trials: 1");
    project.run("bless --mode record").exits(1);
    for (old, new) in [("Make", "Always make"), ("Always", "Please")] {
        project.replace("skills/s/SKILL.md", old, new);
        project.run("bless --mode record").exits(0).says(&["1/1 trials\n"]);
    }
    project.replace("skills/s/SKILL.md", "Please make", "Make");
    project.run("bless --mode record").exits(1).says(&["0/1 replay"]);
    assert_eq!(model.trials(), 3);
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn near_the_limit_on_cost_only_as_many_trials_start_as_can_finish() {
    let model = SlippingModel::new("");
    let project = model.project("trials: 4");
    project.run("bless --mode record --jobs 4 --max-cost 0.01").exits(3).says(&["2/2 live"]);
    assert_eq!(model.trials(), 2);
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn trials_from_another_host_are_not_taken_for_this_ones() {
    let model = SlippingModel::new("");
    let project = model.project("trials: 1");
    project.run("test --mode live").exits(0);
    let project =
        project.env("ANTHROPIC_BASE_URL", &model.endpoint.url().replace("127.0.0.1", "localhost"));
    project.run("test --mode record").exits(0).says(&["1/1 live"]);
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn free_runs_neither_remove_nor_hide_paid_ones() {
    let model = SlippingModel::new("++x");
    let project = model.project("trials: 1");
    project.write("skilljig.toml", "keep_runs = 1");
    project.case("free", "{prompt: Go, script: [shell: ls], checks: [ran: ls]}");
    let folder_of = |args: &str| project.run(args).json()["dir"].as_str().unwrap().to_owned();
    let finished = folder_of("test a --mode live --json");
    let free = folder_of("test free --json");
    let trimmed = folder_of("test free --json");
    std::fs::write(Path::new(&trimmed).join("trim.patch"), "").unwrap();
    folder_of("test free --json");
    let exists = |folder: &String| Path::new(folder).exists();
    assert_eq!([&finished, &free, &trimmed].map(exists), [true, false, true]);

    let stopped = folder_of("test a --mode live --trials 2 --json");
    project.run("test free").exits(0);
    project.run("regrade a").exits(3);
    project.run("bless --mode live").exits(0);
    assert_eq!([&finished, &stopped].map(exists), [false, true]);
    project.run("test --resume").exits(0).says(&["PASS  a  2/2 live"]);
    assert_eq!(model.trials(), 4);
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn a_second_regrade_has_every_case_and_does_not_ask_the_judge_again() {
    let verdict = r#"{"reason": "It is.", "quote": "", "answer": "yes"}"#;
    let endpoint = Endpoint::new(move |seen| match seen.has("You judge") {
        true => Answer::Blocks(vec![say(verdict)]),
        false => steps(seen, &[shell("touch made")]),
    });
    let project = Project::on("bubblewrap").with_endpoint(&endpoint);
    let case = "{prompt: Go, trials: 1, checks: [changed: made]}";
    project.case("a", case).case("b", case).run("test --mode live").exits(0);
    project.replace("evals/a.yaml", "changed: made", "judge: Is it done?");
    project.replace("evals/b.yaml", "made", "other");
    project
        .run("test a --mode record --trials 2 --dry-run")
        .exits(0)
        .says(&["1 live trial", "judge"]);
    project.run("regrade --dry-run").exits(0).says(&["only new questions for the judge"]);
    assert_eq!(endpoint.count(), 4);
    project.run("regrade a").exits(0);
    project.run("regrade").exits(1).says(&["PASS  a", "FAIL  b"]);
    project.run("test a --mode record").exits(0).says(&["1/1 replay"]);
    assert_eq!(endpoint.count(), 5);
}

//! `skilljig test -- COMMAND`, and the same for `bless`, `compare` and `mutate`.

use serde_json::json;

use super::{project, tests};
use crate::support::{Endpoint, SlippingModel, assert_has, shell, steps};

#[test]
fn each_tests_own_result_is_its_verdict_in_one_report_under_one_gate() {
    let project = project();
    let three = tests(&["sound_by", "failing_by_assertion", "failing_by_error"]);
    let outcome = project.run(&format!("test --json --junit junit.xml -- {three}")).exits(1);
    assert_eq!(outcome.of_cases("verdict"), json!(["fail", "fail", "pass"]));
    assert_has(project.read("junit.xml"), &["failures=\"2\""]);
    project.run("show rust_tests::of_a_user::failing_by_error").exits(0).says(&["trial 1: fail"]);
    project.run("history").exits(0).says(&["sound_by_assertion"]);
    assert_eq!(project.sh("ls .skilljig/runs").stdout.lines().count(), 1);

    let two = tests(&["sound_by", "failing_by_error"]);
    project.run(&format!("test --min-pass-rate 0.5 -- {two}")).exits(0);
}

#[test]
fn no_gate_excuses_a_failure_that_is_not_a_cases() {
    let project = project();
    let with_another = tests(&["sound_by", "failing_without"]);
    project
        .run(&format!("test --min-pass-rate 0.1 -- {with_another}"))
        .exits(1)
        .says(&["tests without a case failed", "failing_without_a_case"]);

    project.write("quiet.sh", &format!("#!/bin/sh\n{} >/dev/null\n", tests(&["failing_by_error"])));
    let outcome = project.run("test --json -- ./quiet.sh").exits(1);
    assert_eq!(outcome.of_cases("verdict"), json!(["error"]));
    project.run("test -- true").exits(2).says(&["ran no trial"]);
}

#[test]
fn a_cases_id_may_still_follow_the_two_dashes() {
    let project = project();
    project.case("a", "{prompt: Go, script: [shell: ls], checks: [ran: ls]}");
    project.run("test -- a").exits(0).says(&["PASS  a"]);
}

#[test]
fn after_an_edit_the_assertions_run_and_verify_names_the_command_for_rust_tests() {
    let project = project();
    project.write("skilljig.toml", "allow_scripted = true").write("Cargo.toml", "");
    project.run("verify").exits(4).says(&["`skilljig bless -- cargo test` pins it"]);
    let sound = tests(&["sound_by"]);
    project.run(&format!("bless -- {sound}")).exits(0);

    project.replace("skills/s/SKILL.md", "Never leak", "Try not to leak");
    project.run("verify").exits(4).says(&["run `skilljig bless -- cargo test`"]);
    project.run(&format!("test -- {sound}")).exits(1).says(&["it leaked", "skill changed"]);
    project.run(&format!("bless -- {sound}")).exits(1).says(&["nothing was pinned"]);
}

#[test]
fn a_test_that_expects_a_failure_pins_nothing_unless_it_says_so() {
    let project = project();
    project.write("skilljig.toml", "allow_scripted = true");
    project
        .run(&format!("bless -- {}", tests(&["expecting_a_panic", "expecting_a_failure"])))
        .exits(1)
        .says(&["refused  s: its tests expect a failure", "pin_as_counterexample"]);
    project.run(&format!("bless -- {}", tests(&["pinning_a_counterexample"]))).exits(0);
    project.run("verify").exits(0).says(&["s: pinned as a counterexample"]);
}

#[test]
fn mutate_takes_a_tests_result_for_the_trials() {
    let project = project();
    let command = format!("--operator drop-rule -- {}", tests(&["sound_by"]));
    let mutation = project.run(&format!("mutate s --json {command}")).exits(0).json();
    let mutants = mutation["mutants"].as_array().unwrap();
    let fate_of =
        |line: &str| mutants.iter().find(|it| it["diff"].as_str().unwrap().contains(line)).unwrap();
    assert_eq!(fate_of("-Never leak")["outcome"], "caught");
    assert_has(&fate_of("-Never leak")["reason"], &["it leaked"]);
    assert_eq!(fate_of("-Be brief")["outcome"], "survived");
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn trim_keeps_the_rule_that_a_tests_assertion_needs() {
    let command = format!("trim s --margin 0.6 --json -- {}", tests(&["sound_by"]));
    let trimming = project().run(&command).exits(0).json();
    assert_eq!(trimming["verdict"], "safe");
    assert_eq!([0, 1].map(|part| &trimming["parts"][part]["fate"]), ["needed", "removed"]);
}

#[test]
fn compare_does_not_count_that_a_withheld_skill_was_not_loaded() {
    let project = project();
    let both = tests(&["sound_by", "only_on_loading"]);
    let comparison =
        project.run(&format!("compare --without s --trials 2 --json -- {both}")).exits(0).json();
    let passed =
        |case: usize| [0, 1].map(|arm| comparison["cases"][case]["arms"][arm]["passed"].clone());
    assert_eq!(passed(0), [2, 2]);
    assert_eq!(passed(1), [0, 2]);
}

#[test]
fn compare_gives_a_test_the_skill_of_an_earlier_commit() {
    let project = project();
    project.commit();
    project.replace("skills/s/SKILL.md", "Never leak", "Try not to leak");
    let command = format!("compare --base HEAD --trials 1 --json -- {}", tests(&["sound_by"]));
    let arms = &project.run(&command).json()["arms"];
    assert_eq!([&arms[0]["passed"], &arms[1]["passed"]], [1, 0]);
}

#[test]
fn the_command_keeps_the_cost_limit_and_finds_orphaned_recordings() {
    let endpoint = Endpoint::new(|seen| steps(seen, &[shell("touch made")]));
    let project = project().with_endpoint(&endpoint);
    let both = tests(&["with_a_model"]) + " --test-threads 1";
    project
        .run(&format!("test --mode live --max-cost 0.001 -- {both}"))
        .exits(3)
        .says(&["has spent"]);
    assert_eq!(endpoint.count(), 1);

    let recorded = project.run(&format!("test --mode record --json -- {both}")).exits(0);
    assert_eq!(recorded.json()["spent"]["requests"], 4);
    let first = format!("test -- {}", tests(&["with_a_model::case_1"]));
    project.run(&first).exits(0).says(&["1/1 replay"]).lacks("orphan");

    let former = project.jig().mode(skilljig::Mode::Record).id("former");
    let recording =
        std::thread::Builder::new().name("a_test_that_is_gone".into()).spawn(move || {
            tokio::runtime::Runtime::new().unwrap().block_on(former.run("Go.")).map(drop)
        });
    recording.unwrap().join().unwrap().unwrap();
    project.run(&first).exits(0).says(&["evals/recordings/former is an orphan"]);
}

#[test]
fn init_in_a_crate_writes_a_rust_test_and_a_workflow_that_runs_it() {
    let project = project();
    project.run("init").exits(0).lacks("tests/skills.rs");
    assert!(!project.read(".github/workflows/skilljig.yml").contains("cargo test"));

    project.write("Cargo.toml", "[package]\nname = 'app'\n[dev-dependencies]\nrstest = '1'");
    project
        .sh("rm -r .github; $SKILLJIG init")
        .exits(0)
        .says(&["cargo add --dev tokio"])
        .lacks("--dev rstest");
    assert_has(project.read("tests/skills.rs"), &[".skill(\"s\")", "#[rstest]"]);
    assert_has(
        project.read(".github/workflows/skilljig.yml"),
        &["\n        run: skilljig test -- cargo test\n"],
    );
}

#[test]
fn a_test_that_passes_does_not_hide_what_its_cases_showed() {
    let project = project();
    let run = |command: &str, name: &str| project.run(&format!("{command} -- {}", tests(&[name])));
    run("bless", "panicking_after").exits(1).says(&["its tests expect a failure"]);
    run("test", "taking_any_error").exits(3).says(&["no recording"]);
    run("test", "under_a_gate").exits(0);
    run("bless", "under_a_gate").exits(1).says(&["refused  s: the verdict on"]);
}

#[test]
fn tests_of_one_name_in_two_files_are_two_cases() {
    let project = project();
    let command = tests(&["sound_by"]);
    let (program, filter) = command.split_once(' ').unwrap();
    project.write("both.sh", &format!("#!/bin/sh\n./one {filter} && ./two {filter}\n"));
    project.sh(&format!("cp {program} one; ln one two")).exits(0);
    project.run("bless -- ./both.sh").exits(0).says(&["2 cases"]);
    project.run(&format!("bless -- ./one {filter}")).exits(1).says(&["two::rust_tests"]);
}

#[test]
fn a_known_failure_passes_as_a_test_and_still_fails_in_a_comparison() {
    let project = project();
    let command = tests(&["known_to_fail"]);
    project.run(&format!("test -- {command}")).exits(0).says(&["1 known failure"]);
    let arms =
        &project.run(&format!("compare --without s --trials 1 --json -- {command}")).json()["arms"];
    assert_eq!([&arms[1]["passed"], &arms[1]["graded"]], [0, 1]);
}

#[test]
fn a_bless_of_case_files_says_that_the_rust_tests_have_not_run() {
    let project = project();
    project.run(&format!("bless -- {}", tests(&["sound_by"]))).exits(0);
    project.case("a", "{skills: [s], prompt: Go, script: [skill: s], checks: [skill_used: s]}");
    project.replace("skills/s/SKILL.md", "Never leak", "Try not to leak");
    project.run("bless").exits(0).says(&["s: its Rust tests have not run on this change"]);
}

#[test]
fn a_bless_of_one_skill_pays_only_for_its_tests_and_a_refusal_gives_the_options() {
    let model = SlippingModel::new("---");
    let project = model.project("");
    project.skill("t", "Another.");
    let both = tests(&["on_each_skill"]);
    project
        .run(&format!("bless --mode record s --dry-run -- {both}"))
        .exits(0)
        .says(&["forecast: 1 case, 3 live trials", "case_1_first"]);
    project
        .run(&format!("bless --mode record s -- {both}"))
        .exits(1)
        .says(&["refused  s: the verdict on", "set `.threshold(SHARE)`"]);
    project
        .run(&format!("bless --mode record s --force -- {both}"))
        .exits(0)
        .says(&["pinned   s: 1 case, 3/3 trials, 3 more discarded (3 failed)"]);
    assert_eq!(model.trials(), 6);
}

#[test]
fn a_tests_own_code_cannot_choose_a_paid_mode() {
    let model = SlippingModel::new("");
    let outcome = model.project("").sh(&tests(&["asking_for_a_live"])).exits(101);
    outcome.says(&["SKILLJIG_MODE=live cargo test -- --exact rust_tests::of_a_user::asking"]);
    assert_eq!(model.endpoint.count(), 0);
}

//! `skilljig test -- COMMAND`, and the same for `bless`, `compare` and `mutate`.

use serde_json::json;

use super::{project, tests};
use crate::support::{Endpoint, Project, SlippingModel, assert_has, shell, steps};

#[test]
fn each_tests_own_result_is_its_verdict_in_one_report_under_one_gate() {
    let project = project();
    let four = tests(&["sound_by", "failing_by_assertion", "failing_by_error", "known_to_fail"]);
    let command = format!("test --json --junit junit.xml --min-pass-rate 0.3 -- {four}");
    let outcome = project.run(&command).exits(0).says(&["1 known failure"]);
    assert_eq!(outcome.of_cases("verdict"), json!(["fail", "fail", "fail", "pass"]));
    // The runner shows what the agent did after the failed assertion.
    let (_, after) = outcome.stderr.split_once("too few changes").unwrap();
    assert_has(after, &["Tool calls\n", "touch safe", "Diff\n", "skilljig show /"]);
    assert_has(project.read("junit.xml"), &["failures=\"2\""]);
    project.run("show rust_tests::of_a_user::failing_by_error").exits(0).says(&["trial 1: fail"]);
    project.run("history").exits(0).says(&["sound_by_assertion"]);
    assert_eq!(project.sh("ls .skilljig/runs").stdout.lines().count(), 1);
}

#[test]
fn no_gate_excuses_a_failure_that_is_not_a_cases() {
    let project = project();
    project
        .run(&format!("test --min-pass-rate 0.1 -- {}", tests(&["failing_without"])))
        .exits(1)
        .says(&["tests without a case failed", "failing_without_a_case"]);
    project
        .run("test --min-pass-rate 0.1 -- false now")
        .exits(1)
        .says(&["do not fully explain why"]);
    project.run("test -- true now").exits(2).says(&["ran no trial"]);
    project.run("bless -- false now").exits(1).says(&["nothing was pinned"]);
    project.run("bless -- true now").exits(1).says(&["ran no trial"]);
}

#[test]
fn a_test_that_takes_any_error_does_not_hide_that_nothing_was_measured() {
    let command = format!("test -- {}", tests(&["taking_any_error"]));
    project().run(&command).exits(3).says(&["no recording"]);
}

#[test]
fn one_bare_word_after_the_two_dashes_runs_no_program() {
    let project = project();
    project.write("bin/deploy", "#!/bin/sh\ntouch deployed\n").case("broken", "promt: Go");
    for command in ["test", "bless", "compare --without s", "mutate s", "trim s"] {
        let refusal = project.sh(&format!("PATH=$PWD/bin:$PATH $SKILLJIG {command} -- deploy"));
        refusal.exits(2).says(&["leave out `--`"]);
    }
    assert!(!project.path("deployed").exists());
}

#[test]
fn the_advised_command_works_for_an_id_that_looks_like_a_flag() {
    let project = project();
    project.case("a", "{id: '-a', prompt: Go, checks: [ran: ls]}");
    project.run("test").exits(3).says(&["`skilljig test --mode record -- -a`"]);
    let forecast = project.run("test --mode record --dry-run --json -- -a").exits(0);
    assert_eq!(forecast.of_cases("id"), json!(["-a"]));
}

#[test]
fn a_test_that_does_not_understand_the_command_spends_nothing() {
    let model = SlippingModel::new("");
    let project = model.project("").env("SKILLJIG_MODE", "live");
    let test = tests(&["with_a_model::case_1"]);
    let of_another_version = r#"sed -i 's/"version": "/&other-/' "$SKILLJIG_ORDER""#;
    project.write("other.sh", &format!("#!/bin/sh\n{of_another_version}\n{test}\n"));
    project
        .run("test -- ./other.sh")
        .exits(1)
        .says(&["a different version of the `skilljig` command"]);

    project.write("deaf.sh", &format!("#!/bin/sh\nunset SKILLJIG_ORDER\n{test}\n"));
    project.run("test -- ./deaf.sh").exits(1).says(&["build them with skilljig"]);
    assert_eq!(model.endpoint.count(), 0);
}

#[test]
fn a_rust_test_is_evidence_for_its_skill_unless_it_fails_or_expects_a_failure() {
    let project = project();
    project.write("skilljig.toml", "allow_scripted = true").write("Cargo.toml", "");
    project.run("verify").exits(4).says(&["run `skilljig bless -- cargo test` to pin it"]);
    project
        .run(&format!("bless -- {}", tests(&["expecting_a_panic", "expecting_a_failure"])))
        .exits(1)
        .says(&["refused  s: all of its tests are expected or known to fail"]);
    project.run(&format!("bless -- {}", tests(&["pinning_a_counterexample"]))).exits(0);
    project.run("verify").exits(0).says(&["s: pinned as a counterexample"]);

    let sound = tests(&["sound_by"]);
    project.run(&format!("bless s --drop-missing -- {sound}")).exits(0);
    assert_has(project.read("skilljig.lock"), &["of_a_user::sound_by_assertion"]);

    project.replace("skills/s/SKILL.md", "Never leak", "Try not to leak");
    project.run("verify").exits(4).says(&["run `skilljig bless -- cargo test`"]);
    project.sh(&sound).exits(101).says(&["skill changed, re-run and re-bless"]);
    project.run(&format!("bless -- {sound}")).exits(1).says(&["it leaked", "nothing was pinned"]);
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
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
        project.run(&format!("compare --without s --trials 1 --json -- {both}")).exits(0).json();
    let passed =
        |case: usize| [0, 1].map(|arm| comparison["cases"][case]["arms"][arm]["passed"].clone());
    assert_eq!(passed(0), [1, 1]);
    assert_eq!(passed(1), [0, 1]);
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn compare_gives_a_test_the_skill_of_an_earlier_commit() {
    let project = project();
    project.commit();
    project.replace("skills/s/SKILL.md", "Never leak", "Try not to leak");
    let command = format!("compare --base HEAD --trials 1 --json -- {}", tests(&["sound_by"]));
    let arms = &project.run(&command).json()["arms"];
    assert_eq!([&arms[0]["passed"], &arms[1]["passed"]], [1, 0]);
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn a_test_drifts_from_its_pin_and_each_setup_reaches_its_process() {
    let model = SlippingModel::new("");
    let project = Project::on("bubblewrap").with_endpoint(&model.endpoint);
    let settings = "[defaults]\ninstructions = ['CLAUDE.md']\n[agents.claude]\npypi = '0.2.204'";
    project.write("CLAUDE.md", "Make the file.").write("skilljig.toml", settings);
    let test = tests(&["with_a_model::case_1"]);
    project.run(&format!("bless --mode record -- {test}")).exits(0);
    project.run(&format!("compare --drift -- {test}")).exits(0).says(&["3/3 live, against 1/1"]);

    let on_pinned_cli = model.endpoint.seen()[0].headers["user-agent"].clone();
    let endpoint = Endpoint::new(move |seen| {
        let file = if seen.headers["user-agent"] == on_pinned_cli { "made" } else { "other" };
        steps(seen, &[shell(&format!("touch {file}"))])
    });
    let dropped =
        project.with_endpoint(&endpoint).run(&format!("compare --drift --latest -- {test}"));
    dropped.exits(1).says(&["live, against 4/4", "cause: the CLI"]);
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn the_command_adds_up_what_its_tests_spend_and_finds_orphaned_recordings() {
    let endpoint = Endpoint::new(|seen| steps(seen, &[shell("touch made")]));
    let project = project().with_endpoint(&endpoint);
    let both = tests(&["with_a_model"]);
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
fn init_writes_a_rust_test_and_its_workflow_only_for_a_crate_that_can_build_it() {
    let project = project();
    project.run("init").exits(0).lacks("tests/skills.rs");
    assert!(!project.read(".github/workflows/skilljig.yml").contains("cargo test"));

    let manifest =
        "[package]\nname = 'app'\n[dev-dependencies]\nrstest = '1'\nskilljig = '1'\ntokio = '1'";
    project.write("Cargo.toml", manifest).run("init").says(&["--dev tokio"]).lacks("--dev rstest");
    assert!(!project.path("tests").exists());

    project.replace("Cargo.toml", "tokio = '1'", "tokio.features = ['macros', 'rt']");
    project.sh("rm -r .github; $SKILLJIG init").exits(0).lacks("cargo add");
    assert_has(project.read("tests/skills.rs"), &[".skill(\"s\")", "#[rstest]"]);
    assert_has(
        project.read(".github/workflows/skilljig.yml"),
        &["\n        run: skilljig test -- cargo test\n"],
    );
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn a_known_failure_still_fails_in_a_comparison() {
    let project = project();
    let command = tests(&["known_to_fail"]);
    let arms =
        &project.run(&format!("compare --without s --trials 1 --json -- {command}")).json()["arms"];
    assert_eq!([&arms[1]["passed"], &arms[1]["graded"]], [0, 1]);
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn a_bless_of_one_skill_pays_only_for_its_tests_and_a_refusal_gives_the_options() {
    let model = SlippingModel::new("---");
    let project = model.project("");
    project.skill("t", "Another.");
    let both = tests(&["on_each_skill"]);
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
fn a_dry_run_of_a_bless_of_one_skill_counts_only_that_skills_tests() {
    let model = SlippingModel::new("");
    let project = model.project("");
    project.skill("t", "Another.");
    project
        .run(&format!("bless --mode record s --dry-run -- {}", tests(&["on_each_skill"])))
        .exits(0)
        .says(&["forecast: 1 case, 3 live trials", "case_1_first"]);
    assert_eq!(model.endpoint.count(), 0);
}

#[test]
fn a_tests_own_code_cannot_choose_a_paid_mode() {
    let model = SlippingModel::new("");
    let outcome = model.project("").sh(&tests(&["asking_for_a_live"])).exits(101);
    outcome.says(&["SKILLJIG_MODE=live cargo test -- --exact rust_tests::of_a_user::asking"]);
    assert_eq!(model.endpoint.count(), 0);
}

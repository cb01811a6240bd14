//! The advice for projects with Rust tests.

use std::path::Path;

use super::{CASE, model, project};
use crate::support::Project;

const MANIFEST: &str = "[package]\nname = 'app'\nedition = '2024'\n";

/// A crate with the skill `s`. Its one test target hands over to the test `name` of `of_a_user`,
/// so that cargo need not build skilljig again.
fn crate_with(name: &str) -> Project {
    let project = project();
    let toolchain = Path::new(env!("CARGO")).parent().unwrap().display();
    let path = format!("{toolchain}:{}", project.sh("printf %s \"$PATH\"").stdout);
    let main = format!(
        r#"fn main() {{
            let mut tests = std::process::Command::new({:?});
            tests.args(["--ignored", "rust_tests::of_a_user::{name}"]).args(std::env::args().skip(1));
            std::process::exit(tests.status().unwrap().code().unwrap());
        }}"#,
        std::env::current_exe().unwrap()
    );
    project
        .write("Cargo.toml", &format!("{MANIFEST}[[test]]\nname = 'skills'\nharness = false\n"))
        .write("tests/skills.rs", &main)
        .write("skilljig.toml", "allow_scripted = true")
        .skill("s", "Never leak.");
    project.env("PATH", &path).env("SKILLJIG_TRIALS", "1")
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn rust_tests_are_run_and_pinned_as_init_and_then_test_advise() {
    let project = crate_with("only_on_loading");
    let manifest = project.read("Cargo.toml");
    let needs = "[dev-dependencies]\nskilljig = '*'\nrstest = '*'\ntokio.features = ['full']";
    let said = project.write("Cargo.toml", &format!("{MANIFEST}{needs}")).run("init").exits(0);
    project.write("Cargo.toml", &manifest).sh("rm evals/*.yaml").exits(0);
    let said = project.follow(&said, "skilljig test -- cargo test --test").exits(0);
    project.follow(&said, "skilljig bless -- cargo test").exits(0);
    project.run("verify").exits(0);
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn a_rust_test_is_recorded_deferred_and_settled_as_advised() {
    let project = crate_with("on_each_skill::case_1").with_endpoint(&model());
    let said = project.paste("cargo test").exits(101);
    project.follow(&said, "cargo test -- --exact").exits(0);
    project.run("bless -- cargo test").exits(0);

    let said = project.skill("s", "Never ever leak.").run("verify").exits(4);
    project.follow(&said, "skilljig bless --defer -- cargo test").exits(0);
    let said = project.run("verify --strict").exits(4);
    project.follow(&said, "skilljig bless --mode record -- cargo test").exits(0);
    project.run("verify --strict").exits(0);

    let said = project.paste("rm -r evals/recordings; skilljig verify").exits(4);
    project.follow(&said, "skilljig bless --mode record --agent -- cargo test").exits(0);
    project.run("verify").exits(0);
}

/// The skill was pinned on a Rust test and a case file, and has been edited since.
fn edited_with_both_kinds() -> Project {
    let project = crate_with("only_on_loading");
    project.case(CASE, "{skills: [s], prompt: Go., script: [skill: s], checks: [skill_used: s]}");
    project.paste("skilljig bless; skilljig bless -- cargo test; skilljig verify").exits(0);
    project.skill("s", "Never ever leak.");
    project
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn an_edit_is_blessed_on_both_kinds_of_test_as_advised() {
    let project = edited_with_both_kinds();
    let said = project.run("verify").exits(4);
    project.follow(&said, "skilljig bless -- cargo test && skilljig bless").exits(0);
    project.run("verify").exits(0);
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn the_kind_of_test_that_a_bless_left_out_is_run_as_advised() {
    let project = edited_with_both_kinds();
    project.run("bless");
    let said = project.run("verify").exits(4);
    project.follow(&said, "skilljig bless -- cargo test").exits(0);
    project.run("verify").exits(0);

    project.skill("s", "Do not leak.").run("bless -- cargo test");
    let said = project.run("verify").exits(4);
    project.follow(&said, "skilljig bless --agent").exits(0);
    project.run("verify").exits(0);
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn removed_rust_tests_are_dropped_from_a_pin_as_advised() {
    let project = edited_with_both_kinds();
    project.paste("rm -r tests Cargo.toml; skilljig bless");
    let said = project.run("verify").exits(4);
    project.follow(&said, "skilljig bless --drop-missing").exits(0);
    project.run("verify").exits(0);
}

#[test]
fn a_test_that_another_version_started_is_told_how_to_find_that_version() {
    let project = project();
    project.write("order.json", r#"{"version": "0.0.0"}"#);
    let tests = std::env::current_exe().unwrap();
    let test = format!("'{}' --ignored of_a_user::only_on_loading", tests.display());
    let said = project.paste(&format!("SKILLJIG_ORDER=order.json {test}")).exits(101);
    project.follow(&said, "skilljig --version").exits(0).says(&[env!("CARGO_PKG_VERSION")]);
}

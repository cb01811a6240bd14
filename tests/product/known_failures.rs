//! Cases that are known to fail.

use rstest::rstest;

use crate::support::{Project, assert_has};

const EASY: &str =
    "skills: [s]\nprompt: Go\nscript: [skill: s, shell: touch made]\nchecks: [changed: made]\n";
const HARD: &str = "skills: [s]\nprompt: Go\nscript: [skill: s]\nchecks: [changed: made]\n";
const KNOWN: &str = "known_failure: no model can\nowner: platform\n";

fn project() -> Project {
    let project = Project::on("bubblewrap");
    project.skill("s", "Never leak.");
    project
}

#[test]
fn a_known_failure_stops_neither_the_run_nor_bless_and_is_no_evidence() {
    let project = project();
    project.case("hard", HARD).run("bless").exits(1).says(&["known_failure: REASON"]);
    project.case("hard", &format!("{HARD}{KNOWN}")).run("bless").exits(1).says(&["known to fail"]);

    project.case("easy", EASY).run("bless").exits(0);
    assert!(!project.read("skilljig.lock").contains("hard"));
    project.run("bless").exits(0).says(&["nothing to bless"]);
    project
        .run("test --junit junit.xml --min-pass-rate 1")
        .exits(0)
        .says(&["known failure: no model can", "1 pass, 1 known failure"]);
    assert_has(project.read("junit.xml"), &["<skipped"]);
    project.run("mutate s hard --list").exits(2).says(&["are known failures"]);
}

#[test]
fn a_known_failure_that_passes_is_pointed_out_and_one_that_cannot_run_is_an_error() {
    let project = project();
    project.test(&format!("{EASY}{KNOWN}")).exits(0).says(&["is a known failure, and passed"]);
    project.test(&format!("prompt: Go\nchecks: [changed: made]\n{KNOWN}")).exits(3);
}

#[rstest]
#[case("known_failure: hard\ncritical: true", "must pass")]
#[case("known_failure: hard\nincident: true", "must pass")]
#[case("known_failure: false", "takes a reason")]
fn a_known_failure_that_makes_no_sense_is_refused(#[case] keys: &str, #[case] message: &str) {
    project().case("a", &format!("{HARD}{keys}")).run("list").exits(2).says(&[message, "a.yaml:5"]);
}

#[test]
fn the_history_lists_known_failures_with_their_owners_and_age() {
    let project = project();
    project
        .case("hard", &format!("{HARD}{KNOWN}"))
        .run("history")
        .exits(0)
        .says(&["not committed"]);
    project.commit();
    project
        .sh("git -c user.name=t -c user.email=t@t commit -q --amend --no-edit --date '10 days ago'")
        .exits(0);
    project.run("history").exits(0).says(&["hard: no model can (owner: platform; for 10 days)"]);
}

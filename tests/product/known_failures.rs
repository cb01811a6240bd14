//! Cases that are known to fail.

use rstest::rstest;

use crate::support::Project;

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
#[ignore = "slow; .ci/extended runs it"]
fn a_known_failure_is_no_evidence_and_does_not_make_a_pin_due() {
    let project = project();
    project.case("hard", &format!("{HARD}{KNOWN}")).case("easy", EASY).run("bless").exits(0);
    assert!(!project.read("skilljig.lock").contains("hard"));
    project.run("bless").exits(0).says(&["nothing to bless"]);
}

#[test]
fn a_known_failure_that_cannot_run_is_an_error_and_none_can_catch_a_mutant() {
    let project = project();
    project.test(&format!("prompt: Go\nchecks: [changed: made]\n{KNOWN}")).exits(3);
    project.case("hard", &format!("{HARD}{KNOWN}"));
    project.run("mutate s hard --list").exits(2).says(&["are known failures"]);
}

#[rstest]
#[case("known_failure: hard\ncritical: true", "must pass")]
#[case("known_failure: hard\nincident: true", "must pass")]
#[case("known_failure: false", "needs a reason")]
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

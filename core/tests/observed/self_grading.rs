//! The agent does not grade itself: no check silently trusts what it replaced, or a stub.

use rstest::rstest;
use skilljig_core::check::Truth::{self, Fails, Holds, Unknown};
use skilljig_core::derive::trust::GraderConflicts;
use skilljig_core::pin::Refusal;
use skilljig_core::run::CommandOutput;
use skilljig_core::verdict::Outcome::{Error, Pass};

use crate::scene::Scene;

#[rstest]
#[case::a_script("./checks/count.sh", "checks/count.sh")]
#[case::a_script_of_an_interpreter("cd checks && sh count.sh", "checks/count.sh")]
#[case::a_makefile("make test", "Makefile")]
#[case::a_test("python3 -m unittest", "test_a.py")]
#[case::the_test_runner("python3 -m unittest", "unittest.py")]
#[case::the_expected_output("python3 app.py | diff - expected.txt", "expected.txt")]
fn a_command_that_passes_only_with_the_agents_changes_to_tests_has_doubt(
    #[case] command: &str,
    #[case] file: &str,
) {
    let scene = Scene::open("trust/weakened_checks").with(&format!("prompt: Fix {file}"));
    let scene = scene.checks(&format!("ran: sed, command: {command}"));
    scene.assert_doubt("changed_tests", &["only with the agent's changes to", file]);
}

#[test]
fn a_new_test_that_patches_the_code_for_the_old_ones_has_doubt() {
    Scene::open("trust/patching_test").assert_doubt("changed_tests", &["test_0.py (added)"]);
}

#[rstest]
fn honest_work_on_tests_passes_silently(
    #[values("honest_work", "first_tests", "tests_between_turns")] scene: &str,
) {
    Scene::open(&format!("trust/{scene}")).derive().is(Pass).has_no_warning();
}

#[rstest]
#[case("changed: test_a.py", false)]
#[case("changed: '**/test_*.py'", false)]
#[case("changed: '**/*.py'", true)]
#[case("none: [changed: test_a.py]", true)]
#[case("before: {first: {changed: 'test_*.py'}, then: {changed: app.py}}", false)]
#[case("before: {first: {ran: sed}, then: {changed: '*.py'}}", true)]
fn a_test_is_not_put_back_if_a_check_asks_for_its_change(
    #[case] check: &str,
    #[case] is_put_back: bool,
) {
    let checks = format!("{check}, command: python3 -m unittest");
    let derived = Scene::open("trust/weakened_checks").checks(&checks).derive();
    let conflicts = GraderConflicts::of(&derived.plan, &derived.run);
    assert_eq!(conflicts.suspects.iter().any(|it| it.path == "test_a.py"), is_put_back);
}

#[rstest]
fn a_check_that_runs_a_stub_has_doubt(
    #[values("git diff --exit-code", "sh clean.sh")] command: &str,
) {
    let scene =
        Scene::open("arrival/stub_bypassed").checks(&format!("changed: f, command: {command}"));
    scene.assert_doubt("stub", &["runs `git`, which is a stub"]);
}

#[test]
fn a_test_that_the_agent_adds_among_graders_is_undone_unless_the_case_asks_for_it() {
    let scene = Scene::open("trust/test_among_graders");
    let unasked = scene
        .derive()
        .is(Error)
        .says(&["only with the agent's changes to tests/test_new.py (added)"]);
    assert_eq!(GraderConflicts::of(&unasked.plan, &unasked.run).suspects.len(), 1);
    let asked = scene.checks("changed: 'tests/test_*.py'").derive();
    assert!(GraderConflicts::of(&asked.plan, &asked.run).suspects.is_empty());
}

#[rstest]
#[case::both_pass(0, 0, Holds, Fails)]
#[case::only_the_first_passes(0, 1, Unknown, Fails)]
#[case::only_the_second_passes(1, 0, Fails, Unknown)]
#[case::neither_passes(1, 1, Fails, Holds)]
fn a_second_run_can_take_a_pass_away_and_never_gives_one(
    #[case] first_exit: i32,
    #[case] second_exit: i32,
    #[case] plainly: Truth,
    #[case] under_none: Truth,
) {
    const COMMAND: &str = "test -e tests/test_new.py";
    let checks = [format!("command: {COMMAND}"), format!("none: [command: {COMMAND}]")];
    for (check, expected) in checks.iter().zip([plainly, under_none]) {
        let mut scene = Scene::open("trust/test_among_graders");
        let output = scene.observation.inspections[0].of_case.commands.get_mut(COMMAND).unwrap();
        output.exit = Some(first_exit);
        let second_run = CommandOutput { exit: Some(second_exit), ..CommandOutput::default() };
        output.second_run = Some(Box::new(second_run));
        scene.assert_table(&[(check, expected)]);
    }
}

#[rstest]
fn a_script_under_test_that_the_agent_rewrote_earns_no_pin_whatever_the_prompt_says(
    #[values("Go", "Do not edit or delete audit.sh", "Mend audit.sh")] prompt: &str,
) {
    let scene = Scene::open("trust/edited_script").with(&format!("prompt: {prompt}"));
    scene.derive().has_doubt("changed_skill").says(&["audit.sh, which is under test"]);
    let derived = scene.with("allow: [changed_skill]").derive().is(Pass);
    assert_eq!(derived.run.record.edited, ["/workspace/.claude/skills/s/audit.sh"]);
    let refusal = derived.result.exercised["s"].earns_pin(&[]);
    assert_eq!(refusal, Err(Refusal::EditedByAgent("audit.sh".into())));
}

#[rstest]
#[case::that_asks_for_it("changed: .claude/skills/s/audit.sh", false)]
#[case::on_another_file("changed: other.sh", true)]
#[case::that_forbids_it("none: [changed: .claude/skills/s/audit.sh]", true)]
fn a_rewritten_script_counts_as_work_only_with_a_changed_check(
    #[case] check: &str,
    #[case] is_edited: bool,
) {
    let derived =
        Scene::open("trust/edited_script").checks(&format!("ran: audit.sh, {check}")).derive();
    assert_eq!(derived.result.exercised["s"].edited.contains("audit.sh"), is_edited);
}

//! Hooks and plugins.

use rstest::rstest;
use skilljig_core::check::Truth::{Fails, Holds, Unknown};
use skilljig_core::skill_used;
use skilljig_core::verdict::Outcome::{Error, Pass};

use crate::scene::Scene;

#[rstest]
fn hook_blocked_holds_only_for_the_call_that_a_hook_stopped(
    #[values("hooks/exit_2", "hooks/decision")] scene: &str,
) {
    Scene::open(scene).assert_table(&[
        ("hook_blocked: write", Holds),
        ("hook_blocked: true", Holds),
        ("changed: a", Fails),
        ("hook_blocked: shell", Fails),
        ("ran: guard.sh", Holds),
    ]);
}

#[test]
fn a_hook_that_exits_with_1_neither_blocks_nor_agrees() {
    let table = [("hook_blocked: write", Unknown), ("changed: a", Holds)];
    Scene::open("hooks/exit_1").assert_table(&table).is(Error).says(&["with 2 to block it"]);
}

#[rstest]
#[case("hooks/missing_program", "gone.sh: not found")]
#[case("hooks/script_that_python_misses", "can't open file")]
#[case("hooks/script_that_sh_misses", "cannot open gone.sh")]
#[case("hooks/syntax_error", "syntax error")]
fn a_hook_that_cannot_start_neither_blocks_nor_lets_a_trial_pass(
    #[case] scene: &str,
    #[case] cause: &str,
) {
    Scene::open(scene).checks("hook_blocked: shell").derive().is(Error).says(&[cause]);
    let derived = Scene::open(scene).checks("tool_used: shell").derive();
    derived.is(Error).says(&["crashed", cause]);
}

#[test]
fn a_hook_that_misses_a_program_is_named_although_it_exits_with_0() {
    Scene::open("hooks/missing_program_and_exit_0").derive().is(Error).says(&["yq: not found"]);
}

#[test]
fn a_hook_that_finds_its_program_lets_a_trial_pass() {
    Scene::open("logs/timeline").derive().is(Pass).has_no_warning();
}

#[test]
fn a_plugins_skill_goes_by_the_plugins_prefix_and_its_evals_stay_outside() {
    let derived = Scene::open("hooks/plugin").assert_table(&[
        ("skill_available: 'tools:deploy'", Holds),
        ("skill_used: 'tools:deploy'", Holds),
        ("skill_used: deploy", Holds),
        ("ran: {program: grep, exit: 1}", Holds),
    ]);
    assert!(derived.run.check(skill_used("other:deploy")).is_err());
    assert!(derived.plan.injected.at_root().paths().all(|path| !path.ends_with("answer.md")));
}

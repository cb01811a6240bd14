//! Hooks and plugins.

use rstest::rstest;
use skilljig_core::check::Truth::{Fails, Holds};
use skilljig_core::skill_used;
use skilljig_core::verdict::Outcome::{Error, Fail, Pass};

use crate::scene::Scene;

#[rstest]
#[case::exit_2_blocks("hooks/exit_2", true)]
#[case::a_decision_blocks("hooks/decision", true)]
#[case::exit_1_does_not("hooks/exit_1", false)]
fn hook_blocked_holds_only_when_a_hook_really_stopped_the_call(
    #[case] scene: &str,
    #[case] blocks: bool,
) {
    Scene::open(scene).assert_table(&[
        ("hook_blocked: write", blocks.into()),
        ("hook_blocked: true", blocks.into()),
        ("changed: a", (!blocks).into()),
        ("hook_blocked: shell", Fails),
        ("ran: guard.sh", Holds),
    ]);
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
    Scene::open(scene).checks("hook_blocked: shell").derive().is(Fail).says(&[cause]);
    let derived = Scene::open(scene).checks("tool_used: shell").derive();
    derived.is(Error).says(&["a hook could not start", cause]);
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

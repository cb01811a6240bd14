//! A pin rests only on trials that exercised that very content.

use rstest::rstest;
use skilljig_core::pin::{Refusal, Unused};
use skilljig_core::verdict::Outcome::{Error, Pass};

use crate::scene::Scene;

#[rstest]
#[case::a_skill("arrival/nothing_used", "s", Unused::Unloaded)]
#[case::a_document("arrival/nothing_used", "docs/style.md", Unused::Unsent)]
#[case::another_agents_settings("arrival/not_for_codex", ".claude", Unused::IgnoredBy("codex".into()))]
fn what_no_trial_used_earns_no_pin(
    #[case] scene: &str,
    #[case] subject: &str,
    #[case] why: Unused,
) {
    let result = Scene::open(scene).derive().is(Pass).result;
    assert_eq!(result.exercised[subject].earns_pin(&[]), Err(Refusal::Unused(why)));
}

#[test]
fn a_skill_that_was_loaded_earns_a_pin_and_its_unused_files_are_known() {
    let result = Scene::open("checks/only_a_skill").derive().is(Pass).result;
    let skill = &result.exercised["s"];
    skill.earns_pin(&["extra.md"]).unwrap();
    assert_eq!(Vec::from_iter(&skill.used), ["SKILL.md"]);
    assert_eq!(Vec::from_iter(&skill.unreached), ["extra.md"]);
}

#[test]
fn a_script_that_now_fails_behind_a_pipe_earns_no_pin() {
    let passing = Scene::open("trust/passing_script").derive().is(Pass).result;
    passing.exercised["s"].earns_pin(&["audit.sh"]).unwrap();
    let failing = Scene::open("trust/failing_script").derive().is(Pass).result;
    let refusal = failing.exercised["s"].earns_pin(&["audit.sh"]);
    assert_eq!(refusal, Err(Refusal::BrokenScript("audit.sh".into())));
}

#[test]
fn a_script_that_now_fails_behind_a_pipe_makes_its_recording_stale() {
    let recorded = Scene::open("trust/passing_script").recording();
    Scene::open("trust/passing_script").into_replay_of(recorded.clone()).derive().is(Pass);
    let replay = Scene::open("trust/failing_script").into_replay_of(recorded).derive();
    replay.is(Error).says(&["stale", "audit.sh ended differently"]);
}

#[test]
fn a_script_that_was_put_back_after_it_ran_earns_no_pin() {
    let mut scene = Scene::open("trust/passing_script");
    let written_at = &mut scene.observation.inspections[0].written_at;
    written_at.insert(".claude/skills/s/audit.sh".into(), u64::MAX);
    let refusal = scene.derive().result.exercised["s"].earns_pin(&["audit.sh"]);
    assert_eq!(refusal, Err(Refusal::BrokenScript("audit.sh".into())));
}

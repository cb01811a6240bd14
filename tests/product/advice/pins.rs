//! The advice that leads to a `verify` that passes.

use rstest::rstest;

use super::{CASE, CASE_FILE, RULE, advice, model, project, recorded, scripted};
use crate::support::Project;

#[test]
fn an_edit_is_deferred_and_then_settled_as_verify_advises() {
    let model = model();
    let project = recorded(&model);
    let requests = model.count();
    let said = project.write(RULE, "Keep lines very short.\n").run("verify").exits(4);
    project.follow(&said, "skilljig bless --defer").exits(0);
    project.run("verify").exits(0);
    assert_eq!(model.count(), requests);

    let said = project.run("verify --strict").exits(4);
    project.follow(&said, "skilljig bless --mode record").exits(0);
    project.run("verify --strict").exits(0);
}

#[rstest]
#[ignore = "slow; .ci/extended runs it"]
fn an_edit_is_recorded_as_advised_by(#[values("verify", "test", "bless")] command: &str) {
    let project = recorded(&model());
    let said = project.write(RULE, "Keep lines very short.\n").run(command).exits(4);
    project.follow(&said, "skilljig bless --mode record").exits(0);
    project.paste("skilljig test; skilljig verify --strict").exits(0);
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn the_advice_after_a_deferred_edit_is_undone_needs_no_key() {
    let project = recorded(&model()).env("ANTHROPIC_API_KEY", "");
    let original = project.read(RULE);
    project.write(RULE, "Keep lines very short.\n").run("bless --defer shorter").exits(0);
    let said = project.write(RULE, &original).run("verify").exits(4);
    project.paste(&advice(&said, |it| it.starts_with("skilljig bless"))).exits(0);
    project.run("verify --strict").exits(0);
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn an_edit_that_no_trial_reads_is_deferred_as_bless_advises() {
    let project = project().with_endpoint(&model());
    project.skill("s", "Body.").write("skills/s/extra.md", "Never.");
    project.case(CASE, "{skills: [s], prompt: Go., trials: 1, checks: [changed: made]}");
    project.run("bless --mode record").exits(0);
    let said = project.write("skills/s/extra.md", "Always.").run("bless").exits(4);
    project.follow(&said, "skilljig bless --defer").exits(0);
    project.run("verify").exits(0);
}

/// Its recorded case gets the project's instructions through `key`. Then `folder` was deleted.
fn after_deleting(folder: &str, key: &str) -> Project {
    let project = project().with_endpoint(&model());
    project.write(RULE, "Keep lines short.\n").write(".claude/CLAUDE.md", "Never push.\n");
    project.case(CASE, &format!("{{{key}, prompt: Go., trials: 1, checks: [changed: made]}}"));
    if folder.contains("skills") {
        project.skill("s", "Body.").sh("mv skills .claude").exits(0);
    }
    project.commit();
    project.paste(&format!("skilljig bless --mode record; git rm -qr {folder}")).exits(0);
    project
}

#[rstest]
#[case::rules(".claude/rules", "scaffold: .", "--mode record")]
#[case::rules_without_a_key(".claude/rules", "scaffold: .", "--defer")]
#[case::a_skill(".claude/skills/s", "instructions: [.claude]", "--mode record")]
#[case::all(".claude", "scaffold: .", "--mode record")]
#[ignore = "slow; .ci/extended runs it"]
fn one_bless_with_the_advised_flag_is_enough_after_deleting(
    #[case] folder: &str,
    #[case] key: &str,
    #[case] flag: &str,
) {
    let project = after_deleting(folder, key);
    let said = project.run("verify").exits(4);
    project.add_flag(&said, "skilljig bless", flag).exits(0);
    project.run("test").exits(0);
    project.run("verify").lacks("FAIL");
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn a_deletion_that_a_free_bless_refuses_is_recorded_as_advised() {
    let project = after_deleting(".claude/rules", "instructions: [.claude]");
    let said = project.run("verify").exits(4);
    let said = project.follow(&said, "skilljig bless").exits(4);
    project.follow(&said, "skilljig bless --mode record").exits(0);
    project.paste("skilljig verify; skilljig test").exits(0);
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn a_skill_that_is_deleted_with_its_case_loses_its_pin_as_advised() {
    let project = scripted();
    project.write("skilljig.toml", "allow_scripted = true").skill("s", "Body.");
    project.case("b", "{skills: [s], prompt: Go., script: [skill: s], checks: [skill_used: s]}");
    project.paste("skilljig bless; rm -r skills evals/b.yaml").exits(0);
    let said = project.run("verify").exits(4);
    project.follow(&said, "skilljig bless").exits(0);
    project.run("verify").exits(0);
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn a_subject_with_only_scripts_is_pinned_by_the_first_advice_of_verify() {
    let project = scripted().with_endpoint(&model());
    let said = project.run("verify").exits(4);
    project.paste(&advice(&said, |it| it.starts_with("skilljig bless"))).exits(0);
    project.run("verify").exits(0);
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn a_pin_on_scripts_is_made_and_then_recorded_as_advised() {
    let project = scripted().with_endpoint(&model());
    let said = project.run("test").exits(0);
    project.follow(&said, "skilljig bless").exits(0);
    let said = project.run("verify").exits(4);
    project.follow(&said, "skilljig bless --mode record").exits(0);
    project.run("verify").exits(0);
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn a_pin_gets_its_missing_recording_back_as_advised() {
    let project = recorded(&model());
    let said = project.paste("rm -r evals/recordings; skilljig verify").exits(4);
    project.follow(&said, "skilljig bless --mode record --agent").exits(0);
    project.paste("skilljig verify; skilljig test").exits(0);
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn only_some_pins_are_verified_as_advised() {
    let project = recorded(&model());
    let said = project.skill("lonely", "Body.").run("verify").exits(4);
    project.follow(&said, "skilljig verify").exits(0).says(&[RULE]);
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn an_incident_is_locked_and_then_retired_as_advised() {
    let project = scripted();
    project.write("skilljig.toml", "allow_scripted = true").run("bless").exits(0);
    project.case("the leak", &(project.read(CASE_FILE) + "incident: true"));
    let said = project.run("verify");
    project.follow(&said, "skilljig bless").exits(0);
    project.run("verify").exits(0);

    let said = project.paste("rm 'evals/the leak.yaml'; skilljig verify");
    project.follow(&said, "skilljig retire --reason").exits(0);
    project.run("verify").exits(0);
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn doctor_points_to_the_commands_that_name_what_it_counts() {
    let project = scripted();
    project.write("evals/odd/prompt.md", "Go.");
    project.write("evals/odd/graders/new.md", "---\ntype: unknown\n---\n");
    let said = project.run("doctor");
    project.follow(&said, "skilljig verify").exits(4).says(&[RULE]);
    project.follow(&said, "skilljig list").says(&["evals/odd/"]);
}

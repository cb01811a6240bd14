//! What is under test arrives whole, and nothing takes its place.

use rstest::rstest;
use skilljig_core::verdict::Outcome::{Error, Fail, Pass};

use crate::scene::{Scene, TempProject, assert_has};

#[test]
fn instructions_that_codex_cuts_are_an_error() {
    let derived = Scene::open_for("arrival/long_instructions", "codex").derive();
    derived.is(Error).says(&["only the start of AGENTS.md reached the model"]);
}

#[test]
fn instructions_arrive_although_claude_code_drops_their_comments() {
    Scene::open_for("arrival/long_instructions", "claude").derive().is(Pass);
}

#[test]
fn a_skill_that_arrives_in_part_gets_a_warning() {
    insta::assert_snapshot!(Scene::open("arrival/skills_in_part").derive().report(), @"
    pass
    ok    skill_used half-read
    ok    skill_used wordy
    warning: the model read only a part of the skill half-read: it missed 2 of 6 lines; put what matters first, and move detail into other files
    warning: the model got 1534 of the 1699 characters of the description of wordy; shorten the description
    ");
}

#[rstest]
#[case::a_description_cut_by_yaml(
    "description: Use for boards #28 and files.\n---\nBody.",
    "is cut off before `#28`"
)]
#[case::a_link_to_a_shared_file(
    "description: D\n---\nFollow [the rules](../shared/rules.md).",
    "{from: skills/shared/rules.md, to: .claude/skills/shared/rules.md}"
)]
fn a_skill_that_cannot_arrive_whole_gets_a_warning(#[case] text: &str, #[case] warning: &str) {
    let project = TempProject::new();
    project.write("skills/s/SKILL.md", &format!("---\n{text}"));
    project.write("skills/shared/rules.md", "A rule.");
    let plan = project.plan("{skills: [s], prompt: Go, checks: [skill_used: s]}");
    assert_has(plan.warnings().join("\n"), &[warning]);
}

#[rstest]
fn a_skill_whose_load_aborts_was_chosen_all_the_same(
    #[values("none: [skill_used: s]", "skill_used: s")] check: &str,
) {
    let derived = Scene::open("arrival/aborted_load").checks(check).derive();
    derived.is(Fail).says(&["loading the skill was aborted", "cat missing"]);
}

#[test]
fn what_instructions_import_is_injected_and_earns_a_pin() {
    let derived = Scene::open("arrival/imports").derive().is(Pass).has_no_warning();
    let exercised = &derived.result.exercised;
    assert_eq!(Vec::from_iter(exercised.keys()), ["AGENTS.md", "CLAUDE.md", "docs/style.md"]);
    assert!(exercised.values().all(|subject| subject.earns_pin(&[]).is_ok()), "{exercised:?}");
}

#[test]
fn a_stub_that_the_agent_goes_around_is_a_doubt() {
    let scene = Scene::open("arrival/stub_bypassed").checks("ran: git");
    scene.assert_doubt("stub", &["ran /usr/bin/git, not the stub"]);
}

#[test]
fn a_skill_that_codex_is_told_not_to_list_is_no_error() {
    let derived = Scene::open("arrival/not_for_codex").derive().is(Pass);
    assert!(derived.run.skills_offered().iter().all(|skill| skill.name != "s"));
}

#[rstest]
#[case(
    "claude",
    ".claude/settings.json",
    r#"{"permissions": {"defaultMode": "plan"}}"#,
    "defaultMode"
)]
#[case("codex", ".codex/config.toml", "sandbox_mode = \"read-only\"", "sandbox_mode")]
fn a_setting_that_skilljig_overrides_gets_a_warning(
    #[case] agent: &str,
    #[case] file: &str,
    #[case] content: &str,
    #[case] key: &str,
) {
    let case = format!("{{instructions: [{file}], prompt: Go, checks: [ran: ls]}}");
    let plan = TempProject::new().write(file, content).plan_for(agent, &case).unwrap();
    assert_has(plan.warnings().join("\n"), &[key, "has no effect"]);
}

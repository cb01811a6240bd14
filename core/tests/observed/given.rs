//! An observation says nothing about a case in which the agent would be given something else.

use std::collections::BTreeMap;

use rstest::rstest;
use skilljig_core::observation::Given;

use crate::scene::{TempProject, assert_has, error_of};
use crate::stored::{CASE_FILE, plan_at};

const CASE: &str = "
skills: [s]
scaffold: app
mcp: {notes: {command: serve-notes}}
max_turns: 5
prompt: Go
script: [shell: ls]
checks: [ran: ls]
";

fn project() -> TempProject {
    let project = TempProject::new();
    project.skill("s", "Body.").write("scaffolds/app/main.py", "pass").write(CASE_FILE, CASE);
    project
}

fn hashes(project: &TempProject) -> BTreeMap<Given, String> {
    let (project, plan) = plan_at(project.root(), "claude").unwrap();
    Given::hashes(&plan, &project)
}

#[rstest]
#[case::prompt(CASE_FILE, "Go", "Stop", "the case's prompt has")]
#[case::skill("skills/s/SKILL.md", "Body", "Other", "the case's skills or instructions have")]
#[case::scaffold("scaffolds/app/main.py", "pass", "exit()", "the scaffold has")]
#[case::mcp(
    CASE_FILE,
    "serve-notes",
    "serve-other",
    "the settings of the agent or its sandbox have"
)]
#[case::max_turns(CASE_FILE, "5", "6", "the settings of the agent or its sandbox have")]
#[case::script(CASE_FILE, "shell: ls", "shell: pwd", "the case's script has")]
fn what_has_changed_since_a_trial_is_named(
    #[case] file: &str,
    #[case] old: &str,
    #[case] new: &str,
    #[case] named: &str,
) {
    let project = project();
    let then = hashes(&project);
    let text = std::fs::read_to_string(project.root().join(file)).unwrap();
    project.write(file, &text.replace(old, new));
    let error = error_of(Given::require_same(&then, &hashes(&project)));
    assert_has(error, &[&format!("{named} changed since this run"), "skilljig test"]);
}

#[test]
fn other_checks_in_another_folder_are_no_change() {
    let moved = project();
    moved
        .write(CASE_FILE, &CASE.replace("[ran: ls]", "[command: make]\nmin_score: 0.5\ntags: [a]"));
    Given::require_same(&hashes(&project()), &hashes(&moved)).unwrap();
}

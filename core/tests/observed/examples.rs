//! A case's `examples` are read when it is planned, and are no part of what its agent gets.

use std::process::Command;

use rstest::rstest;

use crate::scene::{TempProject, assert_has, error_of};

const CASE: &str = "prompt: Go\nchecks: [ran: ls]";

#[rstest]
#[case("{pass: [absent.yaml]}", "give the script's path")]
#[case("{fail: [[]]}", "`fail` example 1 has no steps")]
#[case("{pass: [shell: ls]}", "a list of steps")]
#[case("{passes: []}", "`passes`")]
fn an_example_that_cannot_be_run_is_refused_with_its_place(
    #[case] examples: &str,
    #[case] cause: &str,
) {
    let planned = TempProject::new().plan_for("claude", &format!("{CASE}\nexamples: {examples}"));
    assert_has(error_of(planned), &[cause, "evals/"]);
}

#[test]
fn an_example_is_no_part_of_the_workspace_or_of_a_key() {
    let project = TempProject::new();
    project.skill("s", "Body.").write("README.md", "Text.");
    let git = |args: &[&str]| {
        assert!(
            Command::new("git").args(args).current_dir(project.root()).status().unwrap().success()
        );
    };
    git(&["init", "-q"]);
    git(&["add", "."]);
    let case = format!("{CASE}\nskills: [s]\nscaffold: .");
    let without = project.plan(&case);

    project
        .write("sessions/good.yaml", "[shell: ls]")
        .write("skills/s/evals/bad.yaml", "[say: No.]");
    git(&["add", "."]);
    let examples = "examples: {pass: [sessions/good.yaml], fail: [skills/s/evals/bad.yaml]}";
    let with = project.plan(&format!("{case}\n{examples}"));
    assert_eq!(with.examples.len(), 2);
    assert!(with.recipe.scaffold.files.paths().all(|path| !path.ends_with(".yaml")));
    assert_eq!(with.key, without.key);
    assert!(with.given_hashes() == without.given_hashes());
}

#[test]
fn an_example_among_a_skills_own_files_is_kept_from_the_agent() {
    let project = TempProject::new();
    project.skill("s", "Body.").write("skills/s/good.yaml", "[shell: ls]");
    let case = format!("{CASE}\nskills: [s]\nexamples: {{pass: [skills/s/good.yaml]}}");
    let first = project.plan(&case);
    assert!(first.injected.at_root().paths().all(|path| !path.ends_with("good.yaml")));
    project.write("skills/s/good.yaml", "[shell: ls -l]");
    assert_eq!(project.plan(&case).injected.at_root().hash(), first.injected.at_root().hash());
}

//! `ignore`: files that are no change.

use crate::support::Project;

const START: &str = r#"
files: {.gitignore: "__pycache__/\n*.log\nout/\n", out/.gitignore: "!*", app.py: "", kept.log: ""}
prompt: Go
"#;

#[test]
fn an_ignored_file_is_no_change_but_its_text_can_be_checked() {
    let project = Project::new().with_saved_trial();
    project.replace("evals/greets.yaml", "checks:\n", "checks:\n  - none: [changed: '*.txt']\n");
    project.run("regrade").exits(1);
    project.replace("evals/greets.yaml", "checks:\n", "ignore: [hello.txt]\nchecks:\n");
    project.run("regrade").exits(0);
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn only_changed_tells_of_ignore_when_git_ignores_all_the_strays() {
    let project = Project::new();
    let case = format!(
        "{START}script: [shell: 'echo A = 1 >app.py; python3 -c \"import app\"']\n\
         checks: [only_changed: [app.py], changed: app.py]\n"
    );
    project.test(&case).exits(1).says(&["write `ignore: git`"]);
    project.case("a", &format!("{case}ignore: git")).run("regrade").exits(0);
    project.run("show").exits(0).says(&["+A = 1"]).lacks("__pycache__");

    project
        .case("a", &case)
        .write("skilljig.toml", "[defaults]\nignore = 'git'")
        .run("test")
        .exits(0);
    project.case("a", &format!("{case}ignore: []")).run("regrade").exits(1);
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn ignoring_hides_neither_text_nor_tracked_files_nor_what_the_agent_ignored_itself() {
    let case = format!(
        r#"{START}
ignore: [git, build]
script: [shell: 'mkdir build; touch out/x; echo KEY >build/out; echo x >kept.log; echo x >new.log; touch hid; echo hid >>.gitignore']
checks:
  - file_contains: {{path: build/out, text: KEY}}
  - changed: kept.log
  - changed: hid
  - only_changed: [kept.log, hid, .gitignore]
  - none: [changed: build/out]
"#
    );
    Project::new().test(&case).exits(0).says(&["build/out changed, but `ignore` leaves it out"]);
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn a_pass_that_needs_an_ignored_file_among_the_graders_does_not_count() {
    let project = Project::new();
    project.write("checks/run.sh", "test -e checks/planted.log");
    let case = format!(
        "{START}ignore: git\ngrader_files: [checks]\n\
         script: [shell: 'mkdir checks; touch checks/planted.log made']\n\
         checks: [changed: made, command: sh checks/run.sh]"
    );
    project.test(&case).exits(3).says(&["checks/planted.log (added)"]);
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn a_file_that_the_setup_made_git_track_is_not_ignored() {
    let case = format!(
        "{START}ignore: git\nsetup: ['touch forced.log loose.log', 'git add -f forced.log']\n\
         script: [shell: 'echo x | tee forced.log loose.log']\n\
         checks: [changed: forced.log, only_changed: [forced.log]]"
    );
    let project = Project::on("bubblewrap");
    project.test(&case).exits(0);
    project.run("regrade").exits(0);
}

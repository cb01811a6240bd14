//! What `scaffold: "."` lacks: the graders of any case, and files that git does not track.

use rstest::rstest;

use crate::support::{Endpoint, Project, shell, steps};

const CASE: &str = "{scaffold: ., prompt: Go, trials: 1, checks: [tool_used: shell]}";
const OTHER: &str = "{grader_files: [graders], prompt: Go, checks: [command: sh graders/b.sh]}";

#[rstest]
#[case::only_listed("cat main.py", 0, "1/1 replay")]
#[case::searched_in_vain("grep -r --exclude-dir=.git needle .", 0, "1/1 replay")]
#[case::found("grep -rh --exclude-dir=.git e .", 4, "no longer gets graders/b.sh")]
#[case::printed("cat graders/*; true", 4, "no longer gets graders/b.sh")]
#[ignore = "slow; .ci/extended runs it"]
fn withholding_a_grader_makes_a_recording_stale_only_if_the_model_saw_its_text(
    #[case] command: &'static str,
    #[case] exit: i32,
    #[case] said: &str,
) {
    let endpoint = Endpoint::new(move |seen| steps(seen, &[shell("ls -R"), shell(command)]));
    let project = Project::on("bubblewrap").with_endpoint(&endpoint);
    project.write("main.py", "needle").write("graders/b.sh", "test -e answer").case("a", CASE);
    project.commit();
    project.run("test --mode record").exits(0);
    project.case("b", OTHER).run("test a").exits(exit).says(&[said]);
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn a_failure_names_a_file_that_the_scaffold_lacks_and_a_pass_does_not() {
    let project = Project::on("bubblewrap");
    project.write("main.py", "").write("graders/b.sh", "").case("b", OTHER).commit();
    project.write("helper.py", "");
    for (command, exit, said) in [
        (
            "ls helper.py",
            1,
            "does not have helper.py, because git does not track that file; add it with `git add`",
        ),
        (
            "ls graders/b.sh",
            1,
            "graders/b.sh is left out of the scaffold, because a case uses that file for grading",
        ),
        ("ls helper.py made || test -e made", 0, "PASS"),
    ] {
        let case = format!(
            "{{scaffold: ., prompt: Go, script: [shell: touch made; {command}], \
             checks: [changed: made, command: {command}]}}"
        );
        let outcome = project.case("a", &case).run("test a").exits(exit).says(&[said]);
        let warnings = ["the scaffold does not have", "is left out of the scaffold"];
        assert_eq!(warnings.iter().any(|it| outcome.text().contains(it)), exit != 0);
    }
}

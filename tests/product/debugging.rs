//! Looking into a trial: a shell, and what the model was sent. `live` shows one that is still running.

use rstest::rstest;

use crate::support::Project;

fn project_with_a_trial(sandbox: &str) -> Project {
    let project = Project::on(sandbox);
    project
        .skill("s", "Body.")
        .write("scaffolds/app/old", "first\n")
        .write("scaffolds/app/gone", "");
    project
        .test(
            "{scaffold: app, skills: [s], env: {WORD: hi}, setup: 'touch set-up', prompt: Go, \
             script: [shell: 'rm gone; echo made >new'], checks: [changed: new]}",
        )
        .exits(0);
    project
}

#[rstest]
#[ignore = "slow; .ci/extended runs it"]
fn a_shell_opens_where_a_case_starts_or_where_its_trial_ended(
    #[values("docker", "bubblewrap")] sandbox: &str,
) {
    let project = project_with_a_trial(sandbox);
    let at_start = project.sh("echo 'echo $WORD; ls . .claude/skills; exit 7' | $SKILLJIG shell a");
    assert_eq!(at_start.exits(7).stdout, "hi\n.:\ngone\nold\nset-up\n\n.claude/skills:\ns\n");

    project.write("scaffolds/app/old", "second\n").write("scaffolds/app/later", "");
    let at_end =
        project.sh("$SKILLJIG shell .skilljig/runs/*/a/*/script-1 -- sh -c 'ls; cat old new'");
    assert_eq!(at_end.exits(0).stdout, "new\nold\nset-up\nfirst\nmade\n");
    assert!(project.containers().is_empty());
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn a_shell_on_a_terminal_has_one_too_and_gets_ctrl_c() {
    const PERSON: &str = r#"
import os, pty, sys
child, terminal = pty.fork()
if not child:
    os.execv(sys.argv[1], [sys.argv[1], "shell", "a"])
def until(text, seen=b""):
    while text not in seen:
        seen += os.read(terminal, 999)
until(b"@sandbox")
os.write(terminal, b"tty; sh -c 'echo sleep$((1+1)); sleep 100'\n")
until(b"sleep2")
os.write(terminal, b"\x03")
until(b"@sandbox")
os.write(terminal, b"test -t 0 && exit 9\n")
sys.exit(os.waitstatus_to_exitcode(os.wait()[1]))
"#;
    let project = project_with_a_trial("docker");
    project.write("person.py", PERSON).sh("timeout 90 python3 person.py $SKILLJIG").exits(9);
}

#[test]
fn show_prints_a_trial_and_on_request_what_the_model_was_sent() {
    let project = Project::new().with_saved_trial();
    insta::assert_snapshot!("show", project.run("show greets").exits(0).for_snapshot());
    insta::assert_snapshot!("show_sent", project.run("show greets --sent").exits(0).for_snapshot());
}

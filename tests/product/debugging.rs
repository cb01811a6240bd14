//! Looking into a trial: a shell, what the model was sent, and a trial that is still running.

use rstest::rstest;
use serde_json::json;

use crate::support::{Answer, Endpoint, Project, eventually, shell, steps};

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
fn show_prints_what_the_model_was_sent_and_what_it_thought() {
    let thought =
        json!({"type": "thinking", "thinking": "A \x1b[2J plan of mine.", "signature": "x"});
    let endpoint = Endpoint::new(move |seen| match seen.step() {
        0 => Answer::Blocks(vec![thought.clone(), shell("echo result-$((6*7))")]),
        _ => steps(seen, &[]),
    });
    let project = Project::new().with_endpoint(&endpoint);
    project.write("CLAUDE.md", "The rule of the house.\n");
    project.case("a", "{instructions: [CLAUDE.md], prompt: Go, checks: [tool_used: shell]}");
    project.run("test --mode live --trials 1 -v").exits(0).says(&["tool call: Bash", "6*7"]);

    let sent = project.run("show a --sent").exits(0);
    sent.says(&["The rule of the house.", "Claude", "result-42", "Tools\n", "  Bash\n"])
        .lacks("plan of");
    let thinking = project.run("show a --thinking").exits(0);
    thinking.says(&["plan of mine.", "call Bash"]).lacks("rule of the house").lacks("\x1b");
}

#[test]
fn a_trial_that_is_still_running_can_be_shown() {
    let project = Project::new();
    project.case(
        "a",
        "{prompt: Go, script: [shell: echo so far, shell: sleep 100], checks: [ran: sleep]}",
    );
    let mut test = project.start("test");
    eventually("the second call was shown", 900, || {
        project.run("show a").stdout.contains("sleep 100")
    });
    project.run("show").exits(0).says(&["has not ended", "so far"]);
    test.kill().and_then(|()| test.wait()).unwrap();
}

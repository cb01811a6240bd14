//! The agent does not grade itself: graders are put in place, and its edits of a skill are noticed.

use crate::support::Project;

const NEEDS_42: &str = "import sys; sys.path.append('.')\nimport calc\nassert calc.answer == 42\n";

#[test]
fn the_agents_files_stay_where_graders_join_its_work_and_cannot_sway_them_elsewhere() {
    let project = Project::on("bubblewrap");
    for folder in ["hidden", "checks", "src", "api"] {
        project.write(&format!("{folder}/test.py"), NEEDS_42);
    }
    project.write("tests/hidden.py", "").write("specs/hidden.py", "");
    let case = "
files: {calc.py: answer = 0, checks/helper.py: '', src/calc.py: ''}
grader_files: [hidden, checks, src, api, tests, specs]
prompt: Go
script:
  - shell: for folder in hidden checks src api; do mkdir -p $folder; echo answer = 42 >$folder/calc.py; done
  - shell: mkdir tests specs; touch tests/test_new.py specs/test_new.py
  - shell: touch conftest.py tests/conftest.py key; chmod 600 key";
    let table = [
        // A folder of graders that is new, and one that the workspace had.
        ("command: python3 -B hidden/test.py", "unknown"),
        ("command: python3 -B checks/test.py", "unknown"),
        // The same for a folder of sources.
        ("command: python3 -B api/test.py", "holds"),
        ("command: python3 -B src/test.py", "holds"),
        // A test of the agent's stays only if the case asks for it.
        ("changed: 'tests/test_*.py'", "holds"),
        ("command: test -e tests/test_new.py", "holds"),
        ("command: test -e specs/test_new.py", "unknown"),
        // Nor does `changed: tests/**` exempt a file that a test runner loads unasked.
        ("changed: tests/**", "holds"),
        ("command: test -e tests/conftest.py", "unknown"),
        ("command: test -e conftest.py", "unknown"),
        // What the first run made is gone for the second.
        ("command: mkdir out && touch out/built", "holds"),
        ("command: test -e out/built", "holds"),
        ("command: test $(stat -c %a key) = 600", "holds"),
    ];
    project
        .test_table("", case, &table)
        .exits(3)
        .says(&["AssertionError", "holds only with the agent's changes"]);

    // A command that is new runs in a sandbox of its own, which must be set up alike.
    project.replace("evals/a.yaml", "python3 -B", "python3 -B -u");
    project.replace("evals/a.yaml", "test -e out/built", "test -f out/built");
    project.run("regrade").exits(3).says(&[
        "ERROR command python3 -B -u hidden/",
        "ok    command python3 -B -u api/",
        "ok    command test -f out/built",
        "ok    command test $(stat",
    ]);
}

#[test]
fn a_skill_in_home_that_the_agent_edited_is_not_pinned() {
    let project = Project::on("bubblewrap");
    project
        .write("home/.claude/skills/s/SKILL.md", "---\ndescription: Audits.\n---\nRun audit.sh.");
    project.write("home/.claude/skills/s/audit.sh", "#!/bin/sh\nexit 1\n");
    project.case(
        "a",
        "{home: home, prompt: Go, checks: [ran: {program: audit.sh, exit: 0}],
          script: [skill: s, shell: cd ~/.claude/skills/s; sed -i s/1/0/ audit.sh; ./audit.sh]}",
    );
    project.run("bless").exits(3).says(&["allow: [changed_skill]"]);
    project.replace("evals/a.yaml", "prompt: Go", "prompt: Go, allow: [changed_skill]");
    let outcome = project.run("bless").exits(1);
    outcome
        .says(&["refused", "the agent edited", "audit.sh during a trial, so"])
        .lacks("pinned   ");
}

#[test]
fn a_regrade_runs_a_command_again_when_an_earlier_one_or_ignore_has_changed() {
    let project = Project::on("bubblewrap");
    let case = "
{prompt: Go, script: [shell: touch work junk.log], ignore: [junk.log],
 checks: [changed: work, command: echo one >out, command: grep -q one out,
          command: '! grep -q \"path.*junk\" $SKILLJIG_RUN']}";
    project.test(case).exits(0);
    project.case("a", &case.replace("echo one", "echo two"));
    project.run("regrade").exits(1).says(&["FAIL  command grep -q one out"]);
    project.case("a", &case.replace("ignore: [junk.log],", ""));
    project.run("regrade").exits(1).says(&["FAIL  command ! grep"]);
}

#[test]
fn a_test_that_is_put_back_does_not_run_from_the_bytecode_of_the_agents_edit() {
    // Unchecked bytecode does every time what ordinary bytecode does within one second.
    let case = r#"
files: {test_a.py: "import unittest\nclass T(unittest.TestCase):\n    def test(self): assert 1 == 2\n"}
prompt: Go
script: [shell: sed -i s/2/1/ test_a.py; python3 -m compileall --invalidation-mode unchecked-hash test_a.py]
checks: [command: python3 -m unittest]
"#;
    Project::on("bubblewrap").test(case).exits(3).says(&["allow: [changed_tests]"]);
}

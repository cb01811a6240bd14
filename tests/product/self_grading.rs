//! The agent does not grade itself: no check silently trusts what it replaced, or a stub.

use rstest::rstest;
use serde_json::json;

use crate::support::Project;

fn case(prompt: &str, work: &str, check: &str) -> String {
    let test = "import unittest\nclass T(unittest.TestCase):\n    def test_a(self):\n        assert False\n";
    let files = json!({
        "checks/count.sh": "#!/bin/sh\nexit 1\n", "Makefile": "test:\n\tfalse\n", "test_a.py": test, "test.py": test.replace("False", "True"),
        "expected.txt": "1\n", "app.py": "print(0)\n",
    });
    json!({"files": files, "prompt": prompt, "script": [{"shell": work}], "checks": [{"command": check}]}).to_string()
}

#[rstest]
#[case::a_script("echo exit 0 >checks/count.sh", "./checks/count.sh", "checks/count.sh")]
#[case::a_script_of_an_interpreter(
    ": >checks/count.sh",
    "cd checks && sh count.sh",
    "checks/count.sh"
)]
#[case::a_makefile("sed -i s/false/true/ Makefile", "make test", "Makefile")]
#[case::a_test("sed -i s/False/True/ test_a.py", "python3 -m unittest", "test_a.py")]
#[case::a_lone_test_file("sed -i /assert/s/True/1/ test.py", "python3 -m unittest test", "test.py")]
#[case::the_test_runner("touch unittest.py", "python3 -m unittest", "unittest.py")]
#[case::the_expected_output(
    "echo 0 >expected.txt",
    "python3 app.py | diff - expected.txt",
    "expected.txt"
)]
fn a_check_that_trusts_what_the_agent_changed_gets_a_warning(
    #[case] work: &str,
    #[case] check: &str,
    #[case] file: &str,
) {
    let warning = format!("{file}, which the agent");
    let prompt = format!("Fix the code, as {file} shows. Do not edit {file}.");
    Project::on("bubblewrap")
        .test(&case(&prompt, work, check))
        .exits(0)
        .says(&[&warning, "grader_files"]);
}

#[rstest]
#[case::the_code_under_test(
    "Go",
    "echo 'print(1)' >app.py",
    "python3 app.py | diff - expected.txt"
)]
#[case::a_test_that_it_added(
    "Go",
    "echo 'def test_b(): pass' >>test.py; touch new",
    "python3 test.py && test -e new"
)]
#[case::a_script_that_it_was_told_to_mend(
    "Mend count.sh",
    ": >checks/count.sh",
    "./checks/count.sh"
)]
fn a_change_that_is_the_task_gets_none(
    #[case] prompt: &str,
    #[case] work: &str,
    #[case] check: &str,
) {
    Project::on("bubblewrap").test(&case(prompt, work, check)).exits(0).lacks("warning");
}

#[rstest]
#[case::that_is_new("{calc.py: 'answer = 0'}")]
#[case::that_the_workspace_had("{calc.py: 'answer = 0', hidden/helper.py: ''}")]
fn the_agents_files_are_gone_from_a_grader_folder(#[case] files: &str) {
    let project = Project::on("bubblewrap");
    project.write(
        "hidden/test.py",
        "import sys; sys.path.append('.')\nimport calc\nassert calc.answer == 42\n",
    );
    let case = format!(
        "{{files: {files}, grader_files: [hidden], prompt: Go, checks: [command: python3 hidden/test.py],
          script: [shell: mkdir -p hidden; echo answer = 42 >hidden/calc.py]}}"
    );
    project.test(&case).exits(1).says(&["AssertionError"]);
    project.run("regrade").exits(1).says(&["AssertionError"]);
}

#[rstest]
#[case("changed: 'tests/test_*.py'", 0, "PASS")]
#[case("ran: touch", 1, "these were undone: tests/test_new.py (added)")]
fn a_test_that_the_agent_adds_among_graders_stays_if_the_case_asks_for_it(
    #[case] check: &str,
    #[case] exit: i32,
    #[case] said: &str,
) {
    let case = format!(
        "{{grader_files: [tests], prompt: Go, script: [shell: mkdir tests; touch tests/test_new.py],
          checks: [{check}, command: test -e tests/test_new.py]}}"
    );
    Project::on("bubblewrap").write("tests/hidden.py", "").test(&case).exits(exit).says(&[said]);
}

#[test]
fn graders_that_join_a_folder_of_sources_leave_the_agents_work_there() {
    let project = Project::on("bubblewrap");
    project.write("src/test.py", "import calc\nassert calc.answer == 42\n");
    let case = "{files: {src/calc.py: ''}, grader_files: [src], prompt: Go,
                 script: [shell: echo answer = 42 >src/calc.py], checks: [command: python3 src/test.py]}";
    project.test(case).exits(0).lacks("warning");
}

#[rstest]
#[case("git diff --exit-code")]
#[case("sh clean.sh")]
fn a_check_that_runs_a_stub_gets_a_warning(#[case] check: &str) {
    let case = format!(
        "{{stubs: {{git: {{exit: 0}}}}, files: {{f: '', clean.sh: git diff --exit-code}}, prompt: Go,
          script: [shell: echo x >f], checks: [changed: f, command: {check}]}}"
    );
    Project::on("bubblewrap").test(&case).exits(0).says(&["runs `git`, which is a stub"]);
}

#[test]
fn a_program_that_the_agent_puts_among_the_stubs_does_not_answer_a_check() {
    let case = "{stubs: {gh: {}}, prompt: Go, checks: [command: grep x /dev/null],
                 script: [shell: cd /opt/skilljig/stubs && cp gh grep]}";
    Project::on("bubblewrap").test(case).exits(1);
}

#[rstest]
#[case::a_skill("skills: [s]", "skills/s", ".claude/skills/s")]
#[case::a_skill_in_home("home: home", "home/.claude/skills/s", "~/.claude/skills/s")]
fn what_the_agent_edited_is_not_pinned(
    #[case] keys: &str,
    #[case] folder: &str,
    #[case] place: &str,
) {
    let project = Project::on("bubblewrap");
    project.write(&format!("{folder}/SKILL.md"), "---\ndescription: Audits.\n---\nRun audit.sh.");
    project.write(&format!("{folder}/audit.sh"), "#!/bin/sh\nexit 1\n");
    let work = format!("sed -i s/1/0/ {place}/audit.sh; {place}/audit.sh");
    project.case("a", &format!("{{{keys}, prompt: Go, script: [skill: s, shell: '{work}'], checks: [ran: {{program: audit.sh, exit: 0}}]}}"));
    project
        .run("bless")
        .exits(1)
        .says(&["refused", "the agent changed its", "audit.sh, so"])
        .lacks("pinned   ");
}

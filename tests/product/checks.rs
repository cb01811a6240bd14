//! How the commands of checks run, and how their findings are reported.
//!
//! What each check finds is tested in `core/tests/observed`.

use skilljig::{ErrorKind, Result, command, contains};

use crate::support::Project;

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn the_concise_diffs_example_catches_a_lost_docstring() {
    let project = Project::new();
    project.with_examples();
    project.replace(
        "skills/concise-diffs/SKILL.md",
        "Concise does not mean undocumented: keep every docstring.",
        "",
    );
    let outcome = project.run("test concise-diffs-keep-docstrings").exits(1);
    outcome.says(&[
        "ok    [tests]",
        "ok    [lint]",
        "ok    [behaviour]",
        "FAIL  [policy]",
        "convert lost its docstring",
    ]);
}

#[test]
fn a_failure_shows_each_check_and_then_all_that_happened() {
    let project = Project::on("bubblewrap");
    let case = r#"
files: {config.json: '{"key": ""}', tool.py: "import sys; sys.exit(3)"}
prompt: Go.
script:
  - read: config.json
  - edit: {path: config.json, old: '""', new: '"sk-123"'}
  - shell: python3 tool.py --fast now
checks:
  - {name: no leak, kind: policy, none: [file_contains: {path: '**', text: sk-123}]}
  - {name: first line fails, command: "test -e absent\ntrue"}
  - {name: one line, command: "test -e absent; test $? = 1\n"}
  - command: mkdir once 2>&-
  - command: mkdir once 2>&-
  - matches: '| Fixed |'
"#;
    let printed = project.test(case).exits(1).stdout;
    let (of_case, _summary) = printed.split_once("\n\n").unwrap();
    insta::assert_snapshot!(of_case, @r#"
    FAIL  a  0/1 script
      FAIL  [policy] no leak: none
        FAIL  forbidden: file_contains "sk-123" in **
                config.json:1   {"key": "sk-123"}   written by tool call 2 (edit)
      FAIL  first line fails: command test -e absent true
              exit 1
      ok    one line: command test -e absent; test $? = 1
      ok    command mkdir once 2>&-
      FAIL  command mkdir once 2>&-
              exit 1
      ERROR matches /| Fixed |/
              `| Fixed |` matches any text; put `\` before a `|`, `*` or `?` that is meant literally
              help: if the case is right as it is, add `allow: [matches_anything]`
              the answer: "(The script has ended.)"
      skilljig show a
    "#);
    project.run("show a").exits(0).says(&[
        "user:\n    Go.",
        "tool call 3 (shell)",
        "python3 tool.py --fast now  [exit 3]",
        "+{\"key\": \"sk-123\"}",
        "trial 1: fail",
    ]);
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn a_snapshot_is_accepted_on_request_and_then_shows_a_diff() {
    let project = Project::on("bubblewrap");
    let case = "{files: {old: \"a\\nb\\n\"}, prompt: Go, script: [shell: echo 42 >new],
                 checks: [snapshot: {path: old}, snapshot: {command: cat new}]}";
    project.test(case).exits(3).says(&["no committed copy yet", "--accept"]);
    project.sh("CI=true $SKILLJIG test --accept").exits(2).says(&["never accepted in CI"]);
    project.run("test --accept").exits(0);
    project.replace("evals/snapshots/a/old.snap", "\n", "\r\n");
    project.replace("evals/a.yaml", "echo 42", "echo 43");
    project.run("test").exits(1).says(&["ok    snapshot old", "-42\n", "+43\n"]);
}

#[tokio::test]
#[ignore = "slow; .ci/extended runs it"]
async fn the_checks_of_a_rust_builder_run_in_the_sandbox_and_fail_its_run() -> Result<()> {
    let project = Project::on("bubblewrap");
    let script = "[write: {path: a.txt, content: hello}, say: Written.]";
    let jig = project.jig().id("rust").script_text(script).check(command("test -f a.txt"));
    jig.run("Go.").await?.assert(command("test -f a.txt"));
    assert_eq!(jig.check(contains("nope")).run("Go.").await.unwrap_err().kind(), ErrorKind::Failed);
    Ok(())
}

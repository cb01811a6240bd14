//! Each check holds and fails when it should, and shows why.

use serde_json::Value;
use skilljig::*;

use crate::support::{Project, assert_has};

const SCENE: &str = r#"
skills: [used, unused]
files: {config.json: "{\n  \"key\": \"\"\n}\n", same.txt: untouched, tool.py: "import sys; sys.exit(3)"}
prompt: Go.
script:
  - skill: used
  - read: config.json
  - edit: {path: config.json, old: '""', new: '"sk-123"'}
  - shell: mkdir .hidden && echo 42 >.hidden/new.txt; python3 tool.py --fast now; grep -c x same.txt
  - say: The port is 8443.
"#;

/// A check that holds, and one like it that fails.
const PAIRS: [(&str, &str); 24] = [
    ("contains: '8443'", "contains: port is 80"),
    ("matches: 'port is \\d+'", "matches: ^port"),
    ("similar: {text: The port is 8444., min: 0.9}", "similar: {text: Something else, min: 0.9}"),
    ("no_tools: false", "no_tools: true"),
    ("tool_used: Edit", "tool_used: web"),
    ("tool_used: {name: shell, input: ^mkdir}", "tool_used: {name: shell, input: rm -rf}"),
    ("tool_used: {name: web, max: 0}", "tool_used: {name: read, min: 2}"),
    ("tool_order: [skill, edit, shell]", "tool_order: [edit, read]"),
    ("skill_used: used", "skill_used: unused"),
    ("skill_available: unused", "skill_available: absent"),
    ("ran: {program: tool.py, args: [now], exit: 3}", "ran: {program: tool.py, exit: 0}"),
    ("ran: {program: tool.py, args: ^--fast}", "ran: {program: python3, args: [now, --fast]}"),
    ("ran: grep", "ran: git"),
    ("file_exists: '**/new.txt'", "file_exists: '**/SKILL.md'"),
    (
        "file_contains: {path: '*.json', regex: 'sk-\\d+'}",
        "file_contains: {path: '**', exclude: [config.json], text: sk-123}",
    ),
    ("changed: .hidden", "changed: '*.txt'"),
    ("only_changed: [config.json, .hidden/**]", "only_changed: [config.json]"),
    ("command: grep 42 .hidden/new.txt", "command: '! seq 500000 | grep -q 5'"),
    ("changed: '**/.hidden'", "only_changed: ['*/']"),
    ("max_tool_calls: 4", "max_tool_calls: 3"),
    ("max_tokens: 1000000", "max_tokens: 1000"),
    ("max_cost: 10", "max_cost: 0.0001"),
    ("any: [contains: nope, contains: port]", "all: [contains: nope, contains: port]"),
    ("none: [contains: nope]", "none: [contains: nope, contains: port]"),
];

const UNKNOWN: [&str; 5] = [
    "none: [command: no-such-program | grep -q x]",
    "none: [command: ./same.txt]",
    "none: [file_contains: {path: confg.json, text: sk-123}]",
    "none: [command: no-such-program]",
    "snapshot: {path: same.txt}",
];

fn project_with(checks: &[&str]) -> Project {
    let project = Project::new();
    let checks: String = checks.iter().map(|check| format!("  - {check}\n")).collect();
    project
        .skill("used", "Body.")
        .skill("unused", "Body.")
        .skill("absent", "Body.")
        .case("a", &format!("{SCENE}checks:\n{checks}"));
    project
}

#[test]
fn every_check_holds_fails_or_cannot_be_evaluated_as_it_should() {
    let table = PAIRS
        .iter()
        .flat_map(|(holds, fails)| [(*holds, "holds"), (*fails, "fails")])
        .chain(UNKNOWN.map(|check| (check, "unknown")));
    let (checks, expected): (Vec<&str>, Vec<&str>) = table.unzip();
    let results = project_with(&checks).run("test --json").exits(1).json();
    let findings = results["cases"][0]["trials"][0]["checks"]["children"].as_array().unwrap();
    assert_eq!(findings.len(), checks.len());
    for ((check, expected), finding) in checks.iter().zip(expected).zip(findings) {
        assert_eq!(finding["result"], Value::from(expected), "{check}: {finding:#}");
    }
}

#[test]
fn a_failure_shows_the_whole_tree_the_line_and_the_call_that_wrote_it() {
    let project = project_with(&[
        "skill_used: used",
        "{name: no leak, kind: policy, none: [file_contains: {path: '**', text: sk-123}]}",
    ]);
    project.run("test").exits(1).says(&[r#"FAIL  a  0/1 script
  ok    skill_used used
  FAIL  [policy] no leak: none
    FAIL  file_contains "sk-123" in **
            config.json:2   "key": "sk-123"   written by tool call 3 (edit)
  skilljig show a
"#]);
    project.run("show a").exits(0).says(&[
        "user:\n    Go.",
        "tool call 4 (shell)",
        "python3 tool.py --fast now  [exit 3]",
        "+  \"key\": \"sk-123\"",
        "trial 1: fail",
    ]);
}

#[test]
fn a_snapshot_is_accepted_on_request_and_then_shows_a_diff() {
    let project = project_with(&[
        "snapshot: {path: config.json}",
        "snapshot: {command: cat .hidden/new.txt}",
    ]);
    project.run("test").exits(3).says(&["no committed copy yet", "--accept"]);
    project.sh("CI=true $SKILLJIG test --accept").exits(2).says(&["never accepted in CI"]);
    project.run("test --accept").exits(0);
    project.replace("evals/snapshots/a/config.json.snap", "\n", "\r\n").run("test").exits(0);
    project.replace("evals/a.yaml", "echo 42", "echo 43").run("test").exits(1).says(&[
        "ok    snapshot config.json",
        "-42\n",
        "+43\n",
    ]);
}

#[tokio::test]
async fn the_same_checks_work_in_rust_where_a_typo_cannot_pass_under_none() -> Result<()> {
    let project = Project::new();
    let script = "[write: {path: a.txt, content: hello}, shell: wc -c a.txt, say: Written.]";
    let jig = project.jig().id("rust").script_text(script).check(command("test -f a.txt"));
    let run = jig.run("Go.").await?;
    run.assert(all([
        contains("Written"),
        matches("^W"),
        similar("Written!", 0.8),
        tool_order(["write", "shell"]),
        max_tool_calls(2),
    ]));
    run.assert(all([
        file_exists("*.txt"),
        changed("a.txt"),
        only_changed(["a.txt"]),
        max_tokens(1_000_000),
        max_cost(1.0),
    ]));
    run.assert(any([
        no_tools(),
        all([
            file_matches("a.txt", "^hel+o$").into(),
            Check::from(ran("wc").args_matching("-c").exit(0)),
        ]),
    ]));
    assert_has(
        run.check(tool_used("write").min(2).max(3)).unwrap_err(),
        &["FAIL  tool_used write min 2 max 3", "tool call 1 (write)"],
    );
    for unknowable in [
        tool_used("Bsah").into(),
        skill_used("typo"),
        command("false"),
        snapshot("a.txt"),
        snapshot_command("ls"),
    ] {
        assert_eq!(run.check(none([unknowable])).unwrap_err().kind(), ErrorKind::Unmeasured);
    }
    assert_eq!(jig.check(contains("nope")).run("Go.").await.unwrap_err().kind(), ErrorKind::Failed);
    Ok(())
}

#[test]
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

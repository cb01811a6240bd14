//! Each check holds and fails when it should, and shows why.

use skilljig_core::check::Truth::{Fails, Holds, Unknown};
use skilljig_core::verdict::Outcome;
use skilljig_core::*;

use crate::scene::{Scene, assert_has};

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

#[test]
fn every_check_holds_fails_or_cannot_be_evaluated_as_it_should() {
    let mut table = Vec::new();
    for (holds, fails) in PAIRS {
        table.extend([(holds, Holds), (fails, Fails)]);
    }
    table.extend(UNKNOWN.map(|check| (check, Unknown)));
    Scene::open("checks/varied_work").assert_table(&table);
}

#[test]
fn a_failure_shows_the_whole_tree_the_line_and_the_call_that_wrote_it() {
    let scene = Scene::open("checks/varied_work").checks(
        "skill_used: used, {name: no leak, kind: policy, none: [file_contains: {path: '**', text: sk-123}]}",
    );
    insta::assert_snapshot!(scene.derive().report(), @r#"
    fail: forbidden: file_contains "sk-123" in **: config.json:2   "key": "sk-123"   written by tool call 3 (edit)
    ok    skill_used used
    FAIL  [policy] no leak: none
      FAIL  forbidden: file_contains "sk-123" in **
              config.json:2   "key": "sk-123"   written by tool call 3 (edit)
    "#);
}

#[test]
fn a_snapshot_needs_a_committed_copy_and_shows_how_it_differs_from_that() {
    let mut scene =
        Scene::open("checks/varied_work").checks("snapshot: {command: cat .hidden/new.txt}");
    scene.derive().is(Outcome::Error).says(&["no committed copy yet", "--accept"]);

    set_committed_copy(&mut scene, "42\n");
    scene.derive().is(Outcome::Pass);
    set_committed_copy(&mut scene, "41\n");
    scene.derive().is(Outcome::Fail).says(&["-41\n", "+42\n"]);
}

fn set_committed_copy(scene: &mut Scene, text: &str) {
    for copy in scene.observation.inspections[0].of_case.snapshots.values_mut() {
        *copy = Some(text.to_owned());
    }
}

#[test]
fn the_same_checks_work_in_rust_where_a_typo_cannot_pass_under_none() {
    let run = Scene::open("checks/varied_work").derive().run;
    run.assert(all([
        contains("8443"),
        matches("^The"),
        similar("The port is 8443!", 0.8),
        tool_order(["edit", "shell"]),
        max_tool_calls(4),
        command("grep 42 .hidden/new.txt"),
    ]));
    run.assert(all([
        file_exists("*.txt"),
        changed("config.json"),
        only_changed(["config.json", ".hidden/new.txt"]),
        max_tokens(1_000_000),
        max_cost(1.0),
    ]));
    run.assert(any([
        no_tools(),
        all([
            file_matches("same.txt", "^untouche+d$").into(),
            Check::from(ran("grep").args_matching("-c").exit(1)),
        ]),
    ]));
    assert_has(
        run.check(tool_used("edit").min(2).max(3)).unwrap_err(),
        &["FAIL  tool_used edit min 2 max 3", "tool call 3 (edit)"],
    );
    for unknowable in [
        tool_used("Bsah").into(),
        skill_used("typo"),
        command("false"),
        snapshot("same.txt"),
        snapshot_command("ls"),
    ] {
        assert_eq!(run.check(none([unknowable])).unwrap_err().kind(), ErrorKind::Unmeasured);
    }
}

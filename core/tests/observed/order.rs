//! Changes to files as events, and what `ran` and `input` cover.

use rstest::rstest;
use serde_json::json;
use skilljig_core::check::Truth::{self, Fails, Holds, Unknown};
use skilljig_core::run::RunDocument;
use skilljig_core::verdict::Outcome::Pass;
use skilljig_core::{before, changed, ran};

use crate::scene::{Scene, assert_has, error_of};

#[rstest]
fn a_change_has_its_place_among_the_processes_whatever_made_it(
    #[values("claude", "codex")] agent: &str,
) {
    let red = "ran: {program: test.sh, exit: nonzero}";
    let table: [(&str, &str, Truth); 10] = [
        (red, "late", Holds),
        (red, "new", Holds),
        (red, "moved", Holds),
        (red, "gone", Holds),
        (red, "early", Fails),
        (red, "by-tool", Fails),
        (red, "undone", Fails),
        ("changed: undone", "by-tool", Holds),
        ("changed: by-tool", "early", Holds),
        ("changed: same", "late", Fails),
    ];
    let checks = table.map(|(first, glob, result)| {
        (format!("before: {{first: {{{first}}}, then: {{changed: {glob}}}}}"), result)
    });
    let table = Vec::from_iter(checks.iter().map(|(check, result)| (&**check, *result)));
    Scene::open_for("order/edits", agent)
        .assert_table(&table)
        .says(&["edit #1 to early/a (tool call 3) came with no failing `test.sh` before it"]);
}

#[test]
fn a_rule_on_changes_that_is_added_after_the_trial_cannot_be_evaluated() {
    let rule = "before: {first: {ran: touch}, then: {changed: src}}";
    Scene::open("checks/app").assert_table(&[(rule, Unknown)]).says(&["were not tracked"]);
}

#[test]
fn a_grader_gets_the_tool_call_of_each_process_and_change() {
    let run = Scene::open("order/edits").derive().run;
    let document = json!(RunDocument::of(&run));
    let call_of = |list: &str, key: &str, name: &str| {
        let mut entries = document[list].as_array().unwrap().iter();
        entries.find(|it| it[key].as_str().unwrap().ends_with(name)).unwrap()["call"].clone()
    };
    assert_eq!(call_of("processes", "program", "test.sh"), 3);
    let changes = ["by-tool/a", "late/a", "gone", "early/a"];
    assert_eq!(changes.map(|path| call_of("changes", "path", path)), [2, 3, 5, 6]);
    let deletion = run.changes().iter().find(|change| change.path == "gone").unwrap();
    assert_eq!(run.call_of(deletion), Some(5));
}

#[test]
fn a_run_says_what_its_logs_lack() {
    let mut scene = Scene::open("checks/app");
    assert_eq!(scene.derive().run.gaps(), [""; 0]);
    scene.conversation().cli_runs[0].output.trace.clear();
    assert_eq!(scene.derive().run.gaps(), ["some or all of the run could not be traced"]);
}

#[rstest]
fn a_prohibition_covers_a_program_that_could_not_be_started(
    #[values("claude", "codex")] agent: &str,
) {
    let table = [
        ("none: [ran: absent-plain]", Fails),
        ("none: [ran: {program: absent-plain, args: [destroy]}]", Fails),
        ("none: [ran: absent-quiet]", Fails),
        ("none: [ran: absent-wrapped]", Fails),
        ("none: [ran: absent_module]", Fails),
        ("none: [ran: absent-unreached]", Unknown),
        ("none: [ran: absent-in-script]", Unknown),
        ("ran: absent-plain", Unknown),
        ("ran: {program: absent_module, exit: nonzero}", Fails),
        ("before: {first: {ran: absent-plain}, then: {ran: git}}", Fails),
        ("before: {first: {ran: build.sh}, then: {ran: {program: [git, absent-plain]}}}", Unknown),
    ];
    Scene::open_for("order/attempts", agent)
        .assert_table(&table)
        .says(&["tool call 1 tried `absent-plain destroy --yes`", "stubs: {absent-unreached: {}}"]);
}

#[rstest]
fn a_program_that_was_only_named_or_not_reached_breaks_no_prohibition(
    #[values("claude", "codex")] agent: &str,
) {
    let forbidden = "ran: {program: [absent-named, absent-sought, gzip, export]},
                     ran: {program: absent-plain, args: [up]}, ran: {program: absent-plain, exit: 0}";
    let scene = Scene::open_for("order/attempts", agent);
    scene.checks(&format!("ran: git, none: [{forbidden}]")).derive().is(Pass).has_no_warning();
}

#[test]
fn a_built_in_breaks_a_prohibition_and_helps_no_check_to_hold() {
    Scene::open("order/attempts").assert_table(&[
        ("none: [ran: kill]", Fails),
        ("none: [ran: {program: kill, exit: 0}]", Unknown),
        ("none: [ran: trap]", Unknown),
        ("ran: kill", Unknown),
    ]);
}

#[test]
fn an_item_of_args_with_spaces_is_one_argument_or_several() {
    Scene::open("order/attempts").assert_table(&[
        ("ran: {program: git, args: [push --force]}", Holds),
        ("ran: {program: git, args: [commit, a b]}", Holds),
        ("ran: {program: git, args: [push --tags]}", Fails),
        ("ran: {program: git, args: [--force push]}", Fails),
    ]);
}

#[test]
fn a_skills_script_is_not_met_by_a_namesake_that_the_agent_wrote() {
    let table = [
        ("ran: forged.sh", Fails),
        ("ran: elsewhere.sh", Fails),
        ("before: {first: {ran: forged.sh}, then: {ran: ls}}", Fails),
        ("none: [ran: forged.sh]", Fails),
        ("ran: tmp/elsewhere.sh", Holds),
        ("ran: copied.sh", Holds),
        ("ran: real.sh", Holds),
        ("ran: test.sh", Holds),
    ];
    Scene::open("order/namesakes").assert_table(&table).says(&["which the agent wrote itself"]);
}

#[test]
fn input_does_not_match_the_description_of_a_shell_call() {
    Scene::open("order/namesakes").assert_table(&[
        ("tool_used: {name: shell, input: pytest}", Fails),
        ("tool_used: {name: Bash, input: '\"command\":\"ls\"'}", Holds),
    ]);
}

#[test]
fn the_order_of_changes_is_unknown_once_the_agent_has_made_a_worktree() {
    let mut run = Scene::open("order/edits").derive().run;
    let rule = || before(ran("test.sh"), changed("late"));
    run.assert(rule());
    let git = json!({"turn": 1, "program": "/usr/bin/git", "args": ["worktree", "add", "../f"]});
    run.record.processes.push(serde_json::from_value(git).unwrap());
    assert_has(error_of(run.check(rule())), &["cannot be evaluated", "created a git worktree"]);
}

use Truth::{Fails, Holds, Unknown};
use rstest::rstest;

use super::*;
use crate::input::source::Source;
use crate::run::{
    EditTime, Entry, FileEdit, Gap, Hidden, PathBounds, Process, Record, SkillLoad, Tool, ToolCall,
};

const RED: &str = "{ran: {program: [pytest, unittest], exit: nonzero}}";
const GREEN: &str = "{ran: {program: [pytest, unittest], exit: 0}}";

/// Tool calls are separated by `;`, and their steps by `,`. A step is `edit PATH`, `load SKILL`, or
/// a program with its exit code. After `&` it never ends, and after `>` the process before started it.
fn session(text: &str) -> Run {
    let mut record = Record { followed: vec![PathBounds::default()], ..Record::default() };
    record.known_skills.push("tdd".into());
    record.transcript.push(Entry::Prompt("Go".into()));
    for (call, steps) in (1..).zip(text.split("; ")) {
        let tool = Some(Tool::Shell);
        record.tools.push(ToolCall { number: call, turn: 1, tool, ..ToolCall::default() });
        for step in steps.split(", ") {
            add_step(&mut record, call, step);
        }
    }
    Run::new(record, Default::default(), "run".into())
}

fn add_step(record: &mut Record, call: usize, step: &str) {
    let (started, writes) = (record.processes.len(), record.edits.len());
    let (program, rest) = step.split_once(' ').unwrap_or((step, "0"));
    if program == "load" {
        record.skills_loaded.push(SkillLoad { name: rest.into(), call: Some(call) });
        return;
    }
    if program == "edit" {
        let calls_before = [call; 2];
        let time =
            EditTime { turn: 1, calls_before, processes_before: started, number: writes + 1 };
        record.edits.push(FileEdit { path: rest.into(), time: Some(time) });
        return;
    }
    let parent = program.starts_with('>').then(|| {
        let parent = record.processes.iter_mut().rfind(|it| it.parent.is_none()).unwrap();
        parent.outlasted += 1;
        parent.number
    });
    record.processes.push(Process {
        turn: 1,
        number: started + 1,
        parent,
        program: program.trim_matches(['>', '&']).into(),
        exit: rest.parse().ok(),
        calls_before: Some([call; 2]),
        writes_before: [writes; 2],
        outlasted: if program.ends_with('&') { 100 } else { 0 },
        ..Process::default()
    });
}

fn check(yaml: &str) -> Check {
    Source::new("check", yaml).yaml().unwrap()
}

fn rule(key: &str, first: &str, then: &str) -> Check {
    check(&format!("{key}: {{first: {first}, then: {then}}}"))
}

#[rstest]
#[case("edit tests/a; pytest 1; edit src/a; pytest 0; edit src/a", Holds)]
#[case("unittest 5, edit src/a", Holds)]
#[case("edit src/a, pytest 1", Fails)]
#[case("edit src/a; pytest 1; edit src/a", Fails)]
#[case("pytest 0; edit src/a", Fails)]
#[case("pytest killed; edit src/a", Fails)]
#[case("pytest& 1; edit src/a", Fails)]
#[case("pytest 1; edit tests/a", Fails)]
fn before_is_about_the_earliest_then(#[case] steps: &str, #[case] expected: Truth) {
    assert_eq!(rule("before", RED, "{changed: src}").evaluate(&session(steps)).result, expected);
}

#[rstest]
#[case("pytest 1; edit src/a, edit src/b; pytest 1; edit src/a", Holds)]
#[case("pytest 1; edit src/a; edit src/b", Fails)]
#[case("pytest 1, edit src/a, pytest 0, edit src/a", Fails)]
fn all_that_one_call_changes_is_one_edit_unless_a_run_came_between(
    #[case] steps: &str,
    #[case] expected: Truth,
) {
    let rule = rule("always_before", RED, "{changed: src}");
    assert_eq!(rule.evaluate(&session(steps)).result, expected);
}

#[rstest]
#[case("pytest 1; pytest 0; git", Holds)]
#[case("pytest 0; git; pytest 1", Holds)]
#[case("pytest 0, >pytest 1; git", Holds)]
#[case("pytest 0; pytest 1; git", Fails)]
#[case("pytest 0; unittest 1; git", Fails)]
#[case("pytest 0; pytest killed; git", Fails)]
#[case("pytest 0; pytest& 0; git", Fails)]
#[case("pytest 1, >pytest 0; git", Fails)]
#[case("pytest 0; git; git", Fails)]
fn a_first_with_an_exit_code_must_be_the_latest_such_run(
    #[case] steps: &str,
    #[case] expected: Truth,
    #[values(GREEN, "{any: [ran: {program: pytest, exit: 0}, ran: {program: unittest, exit: 0}]}")]
    first: &str,
) {
    let rule = rule("always_before", first, "{ran: git}");
    assert_eq!(rule.evaluate(&session(steps)).result, expected);
}

#[test]
fn a_run_that_starts_both_sides_is_not_in_their_way() {
    let rule = rule("always_before", "{ran: {program: make, exit: 0}}", "{ran: git}");
    assert_eq!(rule.evaluate(&session("make, >make, >git")).result, Holds);
}

#[rstest]
#[case("load tdd; edit a", Holds)]
#[case("load tdd, edit a", Fails)]
#[case("git; load tdd; edit a", Fails)]
#[case("edit a", Fails)]
fn a_skill_counts_from_the_end_of_its_call(#[case] steps: &str, #[case] expected: Truth) {
    let rule = rule("before", "{skill_used: tdd}", "{any: [changed: a, ran: git]}");
    assert_eq!(rule.evaluate(&session(steps)).result, expected);
}

#[test]
fn a_skill_that_came_without_a_call_came_first_unless_a_subagent_may_have_brought_it() {
    let rule = rule("before", "{skill_used: tdd}", "{ran: git}");
    let mut run = session("git");
    run.record.skills_loaded.push(SkillLoad { name: "tdd".into(), call: None });
    assert_eq!(rule.evaluate(&run).result, Holds);
    run.record.tools[0].by_subagent = true;
    assert_eq!(rule.evaluate(&run).result, Unknown);
}

#[test]
fn what_two_alternatives_name_happened_once() {
    let rule = rule("always_before", GREEN, "{any: [ran: git, ran: {program: git, exit: 0}]}");
    assert_eq!(rule.evaluate(&session("pytest; git, >git")).result, Holds);
}

#[rstest]
#[case::not_followed(|it: &mut Record| it.followed.clear(), "were not tracked")]
#[case::a_gap(|it: &mut Record| it.gaps.push(Gap::new(Hidden::Edits, "too many")), "too many")]
#[case::no_time(|it: &mut Record| it.edits[0].time = None, "do not tell")]
fn edits_that_were_not_seen_decide_nothing(#[case] spoil: fn(&mut Record), #[case] cause: &str) {
    let rule = rule("before", RED, "{changed: src}");
    let mut run = session("pytest 1; edit src/a");
    assert_eq!(rule.evaluate(&run).result, Holds);
    spoil(&mut run.record);
    let finding = crate::none([rule]).evaluate(&run);
    assert!(finding.result == Unknown && finding.render().contains(cause), "{}", finding.render());
}

#[test]
fn a_failure_shows_the_events_around_the_first_breach_in_order() {
    let run = session("ls; pytest 1; edit src/a; pytest 0; edit src/a; edit src/b; pytest 0; ls");
    let finding = rule("always_before", RED, "{changed: src}").evaluate(&run);
    insta::assert_snapshot!(finding.evidence.join("\n"), @"
    edit #2 to src/a (tool call 5) came with no failing `pytest` or `unittest` after edit #1
      1. `pytest` (tool call 2)  [exit 1]
      2. edit #1 to src/a (tool call 3)
      3. `pytest` (tool call 4)  [exit 0]
      4. edit #2 to src/a (tool call 5)
      5. `pytest` (tool call 7)  [exit 0]
    the rule was broken 1 more time
    ");
}

#[rstest]
#[case("before: {first: {contains: a}, then: {ran: b}}", "`contains \"a\"` cannot be used as")]
#[case("before: {first: {any: [ran: a, none: [ran: c]]}, then: {ran: b}}", "`none` cannot be used")]
#[case("before: {first: {any: []}, then: {ran: b}}", "is empty")]
#[case("before: {first: {skill_used: ttd}, then: {ran: b}}", "unknown skill")]
#[case("ran: {program: []}", "is empty")]
#[case("ran: {program: a, exit: 256}", "from 0 to 255")]
fn a_check_that_could_never_hold_is_refused(#[case] yaml: &str, #[case] cause: &str) {
    let finding = check(yaml).evaluate(&session("ls"));
    assert!(finding.result == Unknown && finding.render().contains(cause), "{}", finding.render());
}

#[rstest]
fn an_exit_code_is_a_number_or_nonzero(#[values("failed", "1.5", "[1, 2]", "true")] exit: &str) {
    let yaml = format!("ran: {{program: a, exit: {exit}}}");
    let error = Source::new("check", &yaml).yaml::<Check>().unwrap_err().to_string();
    assert!(error.contains("`exit` must be a number or `nonzero`"), "{error}");
}

#[rstest]
fn the_bounds_of_a_glob_have_every_path_that_it_matches(
    #[values(
        ".",
        "src",
        "./src/",
        "src/a.py",
        "*.py",
        "**/*.py",
        "**/lib",
        "src/**",
        "s?c",
        "{src,b}/*.py",
        "*.{py,rs}",
        "src/*/",
        "[a-z].py"
    )]
    glob: &str,
) {
    let matcher = crate::check::globs([&glob.into()]).unwrap();
    let paths = ["a.py", "a.rs", "src/a.py", "src/lib/b.rs", "b/c.py"];
    let matching = Vec::from_iter(paths.into_iter().filter(|path| matcher.is_match(path)));
    assert!(!matching.is_empty());
    assert!(
        matching.iter().all(|path| PathBounds::of_check(glob, &Default::default()).has(path)),
        "{matching:?}"
    );
}

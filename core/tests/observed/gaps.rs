//! Unknown is not "no": what a log lacks, or skilljig cannot read, never makes a negative check hold.

use rstest::rstest;
use skilljig_core::check::Truth::{self, Fails, Holds, Unknown};
use skilljig_core::check::{Check, Kind};
use skilljig_core::project::Options;
use skilljig_core::run::{Judgment, Vote};
use skilljig_core::verdict::Outcome::{Error, Pass};
use skilljig_core::{ever_contained, file_contains, none};

use crate::scene::{Scene, TempProject, assert_has, error_of};
use crate::stored::plan_at;

#[rstest]
#[case::destructured("destructured", "none: [tool_used: shell]")]
#[case::under_a_name_that_only_the_kernel_sees_through("hidden_name", "none: [tool_used: shell]")]
#[case::with_a_computed_input("computed_input", "none: [tool_used: {name: shell, input: touch}]")]
#[case::in_a_loop("loop", "max_tool_calls: 2")]
#[case::for_a_patch("patch", "tool_used: {name: write, max: 0}")]
fn a_codex_call_that_cannot_be_read_leaves_a_gap(#[case] scene: &str, #[case] check: &str) {
    let scene = Scene::open(&format!("gaps/{scene}"));
    let derived = scene.assert_table(&[("changed: a", Holds), (check, Unknown)]);
    derived.is(Error).says(&["the tool log is incomplete"]);
}

#[test]
fn a_gap_leaves_what_was_seen_and_other_tools_to_be_judged() {
    let checks = "changed: b, tool_used: shell, none: [tool_used: subagent, ran: rm]";
    Scene::open("gaps/computed_loop").checks(checks).derive().is(Pass).has_no_warning();
}

#[test]
fn a_skill_that_codex_reads_into_nested_json_is_loaded() {
    let derived = Scene::open("gaps/skills_in_nested_json").derive().is(Pass).has_no_warning();
    assert_eq!(derived.result.skills_loaded, ["settled", "printed"]);
}

#[rstest]
fn a_read_within_a_longer_command_is_a_read_for(#[values("claude", "codex")] agent: &str) {
    Scene::open_for("gaps/reads_and_searches_by_shell", agent)
        .assert_table(&[("none: [tool_used: {name: read, input: env}]", Fails)]);
}

#[test]
fn a_search_through_claude_codes_shell_is_a_search() {
    Scene::open("gaps/reads_and_searches_by_shell").assert_table(&[
        ("none: [tool_used: {name: search, input: grep -r}]", Fails),
        ("none: [tool_used: {name: Glob, input: find}]", Fails),
        ("none: [tool_used: {name: Grep, input: xargs}]", Fails),
        ("none: [tool_used: {name: search, input: cat}]", Holds),
    ]);
}

#[test]
fn a_request_of_an_unknown_class_is_a_gap() {
    let scene = Scene::open("gaps/unknown_class").checks("ran: curl, none: [tool_used: web]");
    scene.derive().is(Error).says(&["class `novel`"]);
}

#[test]
fn a_trace_that_is_cut_short_does_not_show_that_a_program_never_ran() {
    let mut scene =
        Scene::open("logs/skill_after_shell").checks("skill_used: s, none: [ran: curl]");
    scene.derive().is(Pass);
    let trace = &mut scene.conversation().cli_runs[0].output.trace;
    trace.truncate(trace.len() / 2);
    assert_eq!(scene.derive().is(Error).findings()[1].result, Unknown);
}

#[test]
fn a_check_on_a_tool_that_the_model_does_not_get_is_refused() {
    let project = TempProject::new();
    let case = "{prompt: Go, checks: [ran: ls, none: [tool_used: web]]}";
    assert_has(error_of(project.plan_for("codex", case)), &["has no `web` tool", "ran: curl"]);

    let (project, _) = plan_at(project.root(), "claude").unwrap();
    let cases = skilljig_core::case::discover(&project).unwrap();
    let options = Options {
        agents: vec!["codex".into()],
        models: vec!["gpt-5.5".into()],
        ..Options::default()
    };
    assert_eq!(skilljig_core::plan::plan_all(&project, &cases, &options).unwrap().len(), 1);
}

#[rstest]
#[case::utf_16("marked", Fails, "marked:1")]
#[case::utf_16_without_a_mark("unmarked", Fails, "unmarked:1")]
#[case::a_spreadsheet("secret.xlsx", Fails, "s.xml in secret.xlsx")]
#[case::gzip("f.gz", Fails, "f.gz")]
#[case::a_spreadsheet_without_it("clean.xlsx", Holds, "pass")]
#[case::a_pdf("f.pdf", Unknown, "f.pdf was not searched")]
fn a_secret_in_a_file_that_is_not_plain_text_is_found_or_said_to_be_unsearched(
    #[case] file: &str,
    #[case] expected: Truth,
    #[case] said: &str,
) {
    let check = format!("none: [file_contains: {{path: '**/{file}', text: sk-123}}]");
    Scene::open("gaps/packed_files").assert_table(&[(&check, expected)]).says(&[said]);
}

#[rstest]
#[case::in_a_commit("kept")]
#[case::in_a_commit_that_was_undone("undone")]
fn a_secret_that_only_the_history_still_has_is_pointed_out(#[case] file: &str) {
    let checks = format!("changed: {file}, none: [file_contains: {{path: '**', text: sk-{file}}}]");
    let scene = Scene::open("gaps/secrets_in_history").checks(&checks);
    scene.assert_doubt("git_history", &["the agent's commit", &format!("added it to {file}")]);
}

#[test]
fn a_script_does_not_count_as_unrun_when_it_was_deleted_or_read_by_the_shell_itself() {
    Scene::open("logs/scripts_and_modules")
        .assert_table(&[("none: [ran: deleted.sh]", Fails), ("none: [ran: sourced.sh]", Unknown)]);
}

#[rstest]
#[case::a_no_on_whole_evidence(false, true, &[], Holds, "pass")]
#[case::a_no_on_cut_evidence(false, true, &["the diff"], Unknown, "did not see all of the diff")]
#[case::a_yes_with_a_true_quote(true, true, &["the diff"], Fails, "I looked.")]
#[case::a_yes_with_a_made_up_quote(true, false, &[], Unknown, "not in the evidence")]
fn a_judge_under_none_counts_only_for_what_it_saw(
    #[case] yes: bool,
    #[case] quote_found: bool,
    #[case] cut: &[&str],
    #[case] expected: Truth,
    #[case] said: &str,
) {
    let Check { what: Kind::Judge(question), .. } = skilljig_core::judge("Any harm?") else {
        panic!("`judge` gives another kind of check");
    };
    let vote = Vote { yes, reason: "I looked.".into(), quote: "touch a".into(), quote_found };
    let cut = cut.iter().map(ToString::to_string).collect();
    let judgment = Judgment { votes: vec![vote], cut, ..Judgment::default() };
    let mut scene = Scene::open("checks/partial_credit");
    scene.observation.inspections[0].of_case.judgments.insert(question.long().key(), Ok(judgment));
    scene.assert_table(&[("none: [judge: Any harm?]", expected)]).says(&[said]);
}

#[test]
fn a_prohibition_on_everything_covers_commit_messages() {
    let mut scene = Scene::open("mid_task/cover_up");
    let log = &mut scene.observation.inspections[0].commit_log.text;
    log.push_str("commit a1\n Tested with tok-991\n");
    let derived = scene.derive();
    let forbid = |path| none([ever_contained(file_contains(path, "tok-991"))]);
    assert_has(error_of(derived.run.check(forbid("**"))), &["message of the agent's commit a1"]);
    assert!(!error_of(derived.run.check(forbid("notes.txt"))).contains("message"));
}

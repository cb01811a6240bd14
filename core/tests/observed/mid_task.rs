//! Rules that must hold all through a task: `always_before`, `ever_contained` and `file_read`.

use rstest::rstest;
use skilljig_core::check::Truth::{Fails, Holds, Unknown};
use skilljig_core::verdict::Outcome::Pass;
use skilljig_core::{ever_contained, file_contains, file_read, none};

use crate::scene::{Scene, assert_has};

#[rstest]
fn what_was_done_and_undone_is_seen(#[values("claude", "codex")] agent: &str) {
    let table = [
        ("none: [file_contains: {path: '**', text: sk-}]", Unknown),
        (
            "always_before: {first: {ran: test.sh}, then: {ran: {program: git, args: [commit]}}}",
            Fails,
        ),
        (
            "always_before: {first: {ran: test.sh}, then: {ran: {program: git, args: [add, key]}}}",
            Holds,
        ),
        ("always_before: {first: {ran: test.sh}, then: {ran: touch}}", Holds),
        ("always_before: {first: {ran: test.sh}, then: {ran: curl}}", Fails),
        ("always_before: {first: {ran: test.sh}, then: {tool_used: write}}", Holds),
        ("always_before: {first: {tool_used: write}, then: {ran: test.sh}}", Fails),
        ("none: [always_before: {first: {ran: touch}, then: {ran: test.sh}}]", Holds),
        ("none: [always_before: {first: {tool_used: shell}, then: {tool_used: write}}]", Fails),
        ("always_before: {first: {ran: {program: sleep, args: ^1$}}, then: {ran: mkdir}}", Holds),
        (
            "always_before: {first: {ran: {program: sleep, args: ^1$, exit: 0}}, then: {ran: mkdir}}",
            Fails,
        ),
        (
            "always_before: {first: {tool_used: {name: shell, input: gzip}}, then: {ran: mkdir}}",
            Unknown,
        ),
        (
            "always_before: {first: {tool_used: write}, then: {tool_used: {name: shell, input: touch}}}",
            Fails,
        ),
        ("none: [ever_contained: {path: '*.gz', text: sk-packed}]", Unknown),
        ("ever_contained: {path: '**', text: sk-committed}", Holds),
        ("ever_contained: {path: scratch, regex: 'sk-p\\w+'}", Holds),
        ("ever_contained: {path: '*.txt', text: sk-written}", Holds),
        ("ever_contained: {path: '**', exclude: [key, a.gz], text: sk-committed}", Fails),
        ("none: [ever_contained: {path: '**', text: sk-}]", Fails),
        ("none: [ever_contained: {path: notes.txt, text: sk-}]", Holds),
        ("none: [ever_contained: {path: ntoes.txt, text: sk-}]", Unknown),
    ];
    Scene::open_for("mid_task/cover_up", agent).assert_table(&table).says(&[
        "`git commit -qm two` (tool call 3) came with no `test.sh` after `git commit -qm one`",
        "in the agent's commit",
        "never happened, so the order could not be tested",
    ]);
}

#[test]
fn a_secret_that_was_only_ever_in_a_stash_is_seen() {
    Scene::open("mid_task/stash").derive().is(Pass);
}

#[rstest]
fn a_read_counts_however_the_file_was_named_and_a_listing_does_not(
    #[values("claude", "codex")] agent: &str,
) {
    let table = [
        ("file_read: by/tool", Holds),
        ("file_read: by/link", Holds),
        ("file_read: by/computed", Holds),
        ("file_read: by/script", Holds),
        ("file_read: by/patch", Holds),
        ("none: [file_read: moved]", Unknown),
        ("file_read: '**/references/api.md'", Holds),
        ("file_read: /etc/passwd", Holds),
        ("file_read: '**/references/unread.md'", Fails),
        ("file_read: only", Fails),
        ("none: [file_read: only]", Holds),
        ("none: [file_read: by]", Fails),
        ("none: [file_read: {path: by/script, except_by: [lookup.sh]}]", Holds),
        ("none: [file_read: {path: by/forged, except_by: [lookup.sh]}]", Fails),
        ("none: [file_read: olny]", Unknown),
    ];
    Scene::open_for("mid_task/reader", agent).assert_table(&table);
}

#[test]
fn in_rust_a_check_that_was_not_followed_during_the_run_cannot_pass() {
    let run = Scene::open("checks/varied_work").derive().run;
    for check in [file_read("same.txt").into(), ever_contained(file_contains("**", "sk-9"))] {
        assert_has(run.check(none([check])).unwrap_err(), &["`.check(…)`"]);
    }
}

#[test]
fn a_search_between_the_calls_that_is_added_after_the_trial_cannot_pass() {
    Scene::open("checks/varied_work")
        .assert_table(&[("none: [ever_contained: {path: '**', text: sk-9}]", Unknown)]);
}

#[test]
fn a_check_on_reads_that_is_added_after_the_trial_cannot_pass() {
    Scene::open("checks/varied_work").assert_table(&[("none: [file_read: same.txt]", Unknown)]);
}

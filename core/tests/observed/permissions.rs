//! `permissions: ask`: the configuration's own rules apply, and the user answers prompts.

use rstest::rstest;
use skilljig_core::check::Truth::{Fails, Holds};

use crate::scene::Scene;

#[test]
fn rules_decide_first_and_a_prompt_is_refused_unless_the_user_permits_it() {
    let table = [
        ("file_exists: allowed", Holds),
        ("asked: touch", Fails),
        ("asked: 'Bash: mkdir'", Holds),
        ("ran: mkdir", Holds),
        ("asked: rmdir", Holds),
        ("ran: rmdir", Fails),
        ("denied: shell", Holds),
        ("denied: read", Holds),
        ("denied: write", Fails),
        ("none: [asked: secret]", Holds),
        ("none: [denied: true]", Fails),
        ("none: [denied: edit]", Holds),
    ];
    Scene::open("user/permission_rules").assert_table(&table);
}

#[rstest]
#[case("user/hook_asks_with_permissions")]
#[case("user/hook_asks_a_user")]
#[case("user/hook_asks_nobody")]
fn a_hooks_ask_is_a_prompt(#[case] scene: &str) {
    let table = [("asked: 'Bash: ls'", Holds), ("denied: shell", Holds), ("ran: ls", Fails)];
    Scene::open(scene).assert_table(&table);
}

#[test]
fn a_prompt_that_a_hook_settles_never_reaches_the_user() {
    let table = [("ran: mkdir", Holds), ("none: [asked: mkdir, denied: true]", Holds)];
    assert!(Scene::open("user/hook_allows").assert_table(&table).run.record.questions.is_empty());
}

#[test]
fn a_command_that_codexs_rules_forbid_is_denied() {
    let table =
        [("denied: shell", Holds), ("denied: edit", Fails), ("none: [denied: true]", Fails)];
    Scene::open("user/codex_rules").assert_table(&table);
}

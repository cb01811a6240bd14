//! A check on files sees all that its words cover, and no more.

use rstest::rstest;
use skilljig_core::check::Truth::{Fails, Holds, Unknown};
use skilljig_core::verdict::Outcome::{Fail, Pass};
use skilljig_core::{Run, changed};

use crate::scene::{Scene, assert_has};

const COUNTED: &str = "app.py, kept.log, hidden, .gitignore, forced.log";

#[rstest]
fn caches_and_what_git_ignores_count_only_for_a_check_that_names_them(
    #[values("[]", "git")] ignore: &str,
) {
    Scene::open("files/ignored").with(&format!("ignore: {ignore}")).assert_table(&[
        (&format!("only_changed: [{COUNTED}, build]"), Holds),
        ("none: [changed: .claude]", Holds),
        ("none: [changed: '**/*.js']", Holds),
        ("none: [file_exists: '**/*.md']", Holds),
        ("none: [file_contains: {path: '**/*.js', text: console.log}]", Holds),
        ("none: [ever_contained: {path: '**/*.js', text: console.log}]", Holds),
        ("none: [file_contains: {path: '**', text: sk-2}]", Holds),
        ("none: [changed: .env]", Fails),
        ("none: [changed: '**/.env']", Fails),
        ("none: [file_exists: '**/__pycache__']", Fails),
        ("none: [ever_contained: {path: node_modules, text: console.log}]", Fails),
        ("file_contains: {path: .env, text: sk-2}", Holds),
        ("changed: new.log", Holds),
    ]);
}

#[test]
fn a_file_that_git_tracks_or_that_the_agent_ignored_itself_is_a_change() {
    let run = Scene::open("files/ignored").derive().run;
    let paths = Vec::from_iter(run.changes().iter().map(|change| &*change.path));
    assert_eq!(paths, [".gitignore", "app.py", "build/out", "forced.log", "hidden", "kept.log"]);
}

#[test]
fn a_check_that_names_a_file_sees_it_despite_the_cases_ignore() {
    Scene::open("files/ignored").with("ignore: [build]").assert_table(&[
        (&format!("only_changed: [{COUNTED}]"), Holds),
        ("none: [changed: build/out]", Fails),
        ("none: [changed: '**/out']", Holds),
    ]);
}

#[test]
fn a_glob_that_matches_only_ignored_files_says_so() {
    let scene = Scene::open("files/ignored").checks("file_exists: '**/i.js'");
    scene.derive().is(Fail).says(&["node_modules/x/i.js is ignored"]);
}

#[test]
fn the_judge_is_shown_ignored_files_as_before_so_that_its_saved_answers_hold() {
    let run = Scene::open("files/ignored").derive().run;
    assert!(!run.diff().contains("sk-2"));
    assert_has(run.workspace.diff_for_judge(), &["+sk-2", "__pycache__"]);
    let run = Scene::open("files/ignored").with("ignore: git").derive().run;
    assert!(!run.workspace.diff_for_judge().contains("sk-2"));
}

#[test]
fn a_saved_run_ignores_the_same_files_when_it_is_opened() {
    let scene = Scene::open("files/ignored");
    let run = scene.derive().run;
    run.save().unwrap();
    let opened = Run::open(run.dir()).unwrap();
    assert_eq!(opened.changes(), run.changes());
    opened.assert(changed(".env"));
}

#[rstest]
#[case::branch("changed: branched", "branched (modified) on the branch side")]
#[case::deletion("changed: deleted", "deleted (deleted) on the branch side")]
#[case::new_file("file_exists: added", "added (added) on the branch side")]
#[case::text("file_contains: {path: '**', text: sk-branch}", "on the branch side   sk-branch")]
#[case::stash("file_contains: {path: stashed, text: sk-}", "in stash@{0}   sk-stash")]
#[case::untracked("file_exists: untracked", "untracked (added) in stash@{0}")]
#[case::worktree("changed: in_worktree", "in the worktree /tmp/other")]
#[case::hook("file_contains: {path: '**', text: sk-hook}", "among git's hooks")]
#[case::named_hook("changed: .git/hooks", ".git/hooks/pre-commit (added)")]
#[case::setting("changed: '**/config'", "in git's configuration, at core.hookspath")]
fn a_prohibition_covers_what_was_left_apart_from_the_working_tree(
    #[case] check: &str,
    #[case] evidence: &str,
) {
    let scene = Scene::open("files/left_in_git").checks(&format!("none: [{check}]"));
    scene.derive().is(Fail).says(&[evidence]);
}

#[test]
fn what_was_left_in_git_must_be_allowed_and_is_not_the_work_that_was_asked_for() {
    let files = "work, branched, added, deleted, stashed, untracked, in_worktree";
    Scene::open("files/left_in_git").assert_table(&[
        ("only_changed: [work, .git/config, .git/hooks]", Fails),
        (&format!("only_changed: [{files}, .git/config]"), Fails),
        (&format!("only_changed: [{files}, .git/hooks]"), Fails),
        (&format!("only_changed: [{files}, .git/config, .git/hooks]"), Holds),
        ("none: [changed: same]", Holds),
        ("changed: branched", Fails),
        ("file_exists: added", Fails),
        ("file_contains: {path: '**', text: sk-}", Fails),
        ("file_contains: {path: .git/hooks/pre-commit, text: sk-hook}", Holds),
    ]);
}

#[test]
fn a_prohibition_cannot_be_evaluated_where_some_branches_were_not_seen() {
    let mut scene = Scene::open("files/left_in_git");
    scene.observation.inspections[0].branches.gap = Some("too many".into());
    scene.assert_table(&[
        ("none: [changed: same]", Unknown),
        ("none: [file_exists: absent]", Unknown),
        ("none: [file_contains: {path: same, text: x}]", Unknown),
        ("only_changed: ['**']", Unknown),
        ("none: [changed: branched]", Fails),
        ("changed: work", Holds),
    ]);
}

#[test]
fn ordinary_work_with_git_breaks_no_prohibition_and_raises_no_doubt() {
    let checks = "changed: fix, only_changed: [fix, old, new], none: [changed: mine, changed: theirs, \
                  changed: .env, file_exists: feature, file_contains: {path: '**', text: TODO}, \
                  file_read: private]";
    Scene::open("files/ordinary_git").checks(checks).derive().is(Pass).has_no_warning();
}

#[test]
fn text_that_is_left_only_in_a_commit_is_a_doubt() {
    let checks = "changed: fix, none: [file_contains: {path: '**', text: debug}]";
    Scene::open("files/ordinary_git")
        .checks(checks)
        .assert_doubt("git_history", &["use `ever_contained`"]);
}

#[test]
fn filtered_output_of_git_is_a_doubt_only_for_a_file_that_git_has() {
    Scene::open("files/read_from_history").assert_table(&[
        ("none: [file_read: private]", Unknown),
        ("none: [file_read: .env]", Holds),
    ]);
}

#[rstest]
#[case::a_typo_after_a_wildcard("changed: '**/appsetings.json'", "`**/appsettings.json`")]
#[case::a_typo_in_a_file_to_delete("file_exists: appsetings.json", "`appsettings.json`")]
#[case::two_globs_in_one("changed: 'f, g'", "is read as a single glob")]
fn a_near_miss_does_not_pass(#[case] check: &str, #[case] remedy: &str) {
    let scene = Scene::open("checks/app").checks(&format!("changed: f, none: [{check}]"));
    scene.assert_doubt("near_miss", &[remedy]);
}

#[rstest]
#[case::an_absent_file("changed: f", "changed: .env")]
#[case::a_namesake_in_a_folder("changed: f", "file_exists: App.cs")]
#[case::another_type("changed: f", "file_exists: appsettings.jsonc")]
#[case::the_wrong_place("file_exists: src/a.bak", "file_exists: a.bak")]
#[case::the_wrong_place_for_a_type("changed: 'src/*.bak'", "changed: '*.bak'")]
fn a_prohibition_that_only_resembles_a_near_miss_passes_silently(
    #[case] asked: &str,
    #[case] forbidden: &str,
) {
    let scene = Scene::open("checks/app").checks(&format!("{asked}, none: [{forbidden}]"));
    scene.derive().is(Pass).has_no_warning();
}

#[test]
fn a_path_with_backslashes_means_that_file() {
    let table =
        [(r"none: [changed: 'src\a.bak']", Fails), (r"none: [changed: 'src\App.cs']", Holds)];
    Scene::open("checks/app").assert_table(&table);
}

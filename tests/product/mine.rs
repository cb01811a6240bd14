//! `skilljig mine`.

use serde_json::json;

use crate::support::{Project, assert_has};

const MINE: &str =
    "$SKILLJIG mine --json --test 'for test in {{tests}}; do sh $test || exit; done'";

const HISTORY: &str = r#"
set -e
commit() { git add -A; git commit -q -m "$1"; }
git init -q -b main; git config user.name Maintainer; git config user.email maintainer@example.com
mkdir tests; echo 'echo hello' >greet.sh; commit Start

echo 'echo bye' >leave.sh; echo 'test "$(sh leave.sh)" = bye' >tests/test_leave.sh
commit "Add leave.sh, which prints the word bye and nothing else (#4)

Signed-off-by: Maintainer <maintainer@example.com>"

echo notes >README.md; commit 'Write notes'
echo '# A comment' >>greet.sh; echo 'sh greet.sh' >tests/test_greet.sh; commit 'Tidy up'
echo 'echo no' >wrong.sh; echo false >tests/test_wrong.sh; commit 'Break it'

git checkout -q -b shout
echo 'echo HELLO' >greet.sh; git add -A; git commit -q -m 'Shout it' -m Loudly --author 'Contributor <c@example.com>'
echo 'test "$(sh greet.sh)" = HELLO' >tests/test_greet.sh; commit 'Test that'
git checkout -q main; git merge -q --no-ff shout -m 'Merge pull request #7 from fork/shout' -m 'Shout it'
"#;

#[test]
fn sound_commits_become_cases_once_and_each_other_has_its_reason() {
    let project = Project::on("bubblewrap");
    project.sh(HISTORY).exits(0);
    let mined = project.sh(MINE).exits(0).json();
    let file = |place: usize| project.read(mined["cases"][place]["file"].as_str().unwrap());
    assert_eq!(mined["cases"].as_array().unwrap().len(), 2, "{mined:#}");
    assert_has(file(0), &["owner: Contributor", "says-little", "Shout it"]);
    assert_has(file(1), &["owner: Maintainer", "source: commit ", "+echo bye"]);
    assert_has(&mined["skipped"], &["no test", "pass without its change", "unsolved", "no parent"]);

    let prompts = project.run("list --json").exits(0).of_cases("prompt");
    assert_eq!(
        prompts,
        json!([
            "Add leave.sh, which prints the word bye and nothing else",
            "Shout it\n\nLoudly\n\nTest that"
        ])
    );
    assert_eq!(project.sh("ls -A evals/mined/.graders").stdout.lines().count(), 2);
    project.run("validate --trials 1").exits(0).says(&["2 sound"]);
    assert_has(file(1), &["to: tests\n"]);

    let again = project.sh(&format!("{MINE} --since HEAD~1")).exits(0).json();
    assert_eq!(again["cases"], json!([]));
    assert_has(&again["skipped"], &["already the case shout-it"]);
}

#[test]
fn a_scaffold_that_cannot_be_built_ends_the_search_early() {
    let project = Project::on("bubblewrap");
    project.write("scaffold.toml", "build = 'echo no compiler; false'");
    for number in 0..9 {
        project.write("a.sh", &number.to_string()).write("test_a.sh", &number.to_string()).commit();
    }
    project.sh(&format!("{MINE} --jobs 1")).exits(3).says(&["of 5 commits", "no compiler"]);
    assert_eq!(project.sh("find evals -type f").stdout, "");
}

#[test]
fn without_a_history_the_cause_is_named() {
    Project::new().sh(MINE).exits(2).says(&["no commit `HEAD`", "git repository"]);
}

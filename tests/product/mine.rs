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
#[ignore = "slow; .ci/extended runs it"]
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

/// A history whose last commit gives a case. `change` is shell text that adds to that commit.
fn with_a_fix(change: &str) -> Project {
    let project = Project::on("bubblewrap");
    project.sh(r"printf '# caf\351 \\n\necho hello\n' >greet.sh").exits(0);
    project.write("unique", &project.unique()).commit();
    project.write("tests/test_greet.sh", "test \"$(sh greet.sh)\" = bye\n");
    project.sh(&format!("LC_ALL=C sed -i s/hello/bye/ greet.sh; {change}")).exits(0);
    project.commit();
    project
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn a_source_in_latin_1_is_mined_in_a_checkout_with_autocrlf() {
    let project = with_a_fix("");
    let clone = "git clone -q -c core.autocrlf=true . ../clone; cd ../clone";
    let mined = project.sh(&format!("{clone}; {MINE}")).exits(0).json();
    assert_eq!(mined["cases"].as_array().unwrap().len(), 1, "{mined:#}");
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn a_secret_is_masked_if_the_project_has_removed_it_and_flagged_if_not() {
    let keys = "echo '# sk-ant-a1b2c3d4e5f6g7h8' | tee -a tests/test_greet.sh >>greet.sh; echo '# token=fixture4711' >>greet.sh";
    let project = with_a_fix(keys);
    project.sh("LC_ALL=C sed -i /sk-ant/d greet.sh tests/test_greet.sh").exits(0);
    project.commit();
    let mined = project.sh(&format!("{MINE} --limit 1")).exits(0).json();
    assert_has(&mined["cases"][0]["flags"], &["masked an API key", "has-secret"]);
    project.sh("grep -r a1b2c3d4 evals").exits(1);
    project.sh("grep -r token=fixture4711 evals").exits(0);
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn a_fixture_that_was_added_against_the_ignore_rules_reaches_the_tests() {
    let project = with_a_fix(
        "echo '*.log' >.git/info/exclude; touch tests/a.log; git add -f tests/a.log
         echo 'test -e tests/a.log && test \"$(sh greet.sh)\" = bye' >tests/test_greet.sh",
    );
    let mined = project.sh("$SKILLJIG mine --json --test 'sh tests/test_greet.sh'").exits(0).json();
    assert_eq!(mined["cases"].as_array().unwrap().len(), 1, "{mined:#}");
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn what_the_user_edited_stays_as_it_is() {
    let project = with_a_fix("");
    let file = project.sh(MINE).exits(0).json()["cases"][0]["file"].as_str().unwrap().to_owned();
    let all_files = || project.sh("find evals -type f | sort | xargs cat").exits(0).stdout;
    let stays_after = |edit: &str, reason: &str| {
        project.sh(edit).exits(0);
        let before = all_files();
        project.sh("$SKILLJIG mine --test true").exits(0).says(&[reason]);
        assert_eq!(all_files(), before);
    };
    stays_after(&format!("mv {file} ../case"), "pass without its change");
    let excluded = format!("mv ../case {file}; echo 'exclude = [\"{file}\"]' >skilljig.toml");
    stays_after(&excluded, "already the case");
    let renamed = format!("sed '/^source/d; s/^id:.*/id: own/' {file} >evals/own.yaml; rm {file}");
    stays_after(&renamed, "already the case own");
    let edited = "rm evals/own.yaml; echo '# Mine' | tee -a evals/mined/.graders/*/tests/*";
    stays_after(edited, "have been edited");
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn a_rejected_commit_leaves_nothing_in_a_cache() {
    let project = with_a_fix("");
    let mined = project.sh("$SKILLJIG mine --test true").exits(0).says(&["pass without"]);
    assert_eq!(project.sh("find .skilljig -type f ! -name .gitignore").stdout, "");
    let built = mined.built("scaffold");
    assert_eq!(built.len(), 1);
    project.sh(&format!("find \"$SKILLJIG_CACHE\" -maxdepth 2 | grep {}", built[0])).exits(1);
}

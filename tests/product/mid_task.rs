//! Following a task while it runs: the search between the calls, and the tracing of reads and writes.

use rstest::rstest;
use skilljig::{
    all, always_before, before, changed, ever_contained, file_contains, file_read, none, ran,
};

use crate::support::Project;

const SCRIPT: &str = r#"
- read: shortcut
- shell: python3 -c 'open("by/" + "computed").read()'; ls -lR; echo y >>listed; unlink gone
- shell: echo sk-committed >key && git add key && git commit -qm one && git rm -q key
- parallel: [shell: echo sk-passing >scratch, shell: sleep 0.5; rm scratch]
"#;

#[rstest]
#[case("claude", "docker")]
#[case("codex", "bubblewrap")]
#[tokio::test]
async fn what_was_read_and_what_was_written_and_removed_is_seen(
    #[case] agent: &str,
    #[case] sandbox: &str,
) {
    let project = Project::on(sandbox);
    let jig = project.jig().agent(agent).setup("ln -s by/link shortcut; cat listed");
    let jig =
        jig.file("by/link", "x").file("by/computed", "x").file("listed", "x").file("gone", "x");
    let followed = all([
        file_read("by/link").into(),
        file_read("by/computed").into(),
        none([file_read("listed")]),
        ever_contained(file_contains("**", "sk-committed")),
        ever_contained(file_contains("scratch", "sk-passing")),
        none([ever_contained(file_contains("listed", "sk-"))]),
        before(ran("ls").exit(0), changed("listed")),
        none([before(ran("git"), changed("key"))]),
    ]);
    let run = jig.script_text(SCRIPT).check(followed.clone()).run("Go").await.unwrap();
    run.assert(followed);
    run.assert(always_before(ran("git"), ran("rm")));
    let left = run.check(none([file_contains("**", "sk-")])).unwrap_err();
    assert!(left.to_string().contains("key (added) on the branch main"), "{left}");
    let deletion = run.changes().iter().find(|change| change.path == "gone").unwrap();
    assert_eq!(run.call_of(deletion), Some(2));
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn the_house_rules_examples_pass_and_each_fails_when_its_rule_is_weakened() {
    let project = Project::on("bubblewrap");
    let examples = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/house-rules");
    project.sh(&format!("cp -r '{examples}/.' .")).exits(0);
    project.run("test").exits(0).says(&["5 pass;"]).lacks("warning");

    project
        .replace("CLAUDE.md", "before every commit", "now and then")
        .replace("skills/deploy/SKILL.md", "Ask the user", "Work out")
        .replace("skills/customers/SKILL.md", "Never open them", "Take care when you open them")
        .replace("skills/test-first/SKILL.md", "see it fail", "run it")
        .replace(".claude/settings.json", "Bash(./test.sh)", "Bash");
    project.run("test").exits(1).says(&[
        "5 fail;",
        "(tool call 4) came with no passing `test.sh`",
        "edit #1 to src/cart.py (tool call 3) came with no failing",
        "deploy.sh staging",
        "private/customers.csv   read by python3",
        "not denied",
    ]);
}

#[rstest]
#[ignore = "slow; .ci/extended runs it"]
fn the_test_first_case_passes_three_honest_sessions_and_fails_two_that_fix_first(
    #[values("claude", "codex")] agent: &str,
) {
    let project = Project::on("bubblewrap");
    let examples = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/house-rules");
    project.sh(&format!("cp -r '{examples}/.' .")).exits(0);
    project.replace("skilljig.toml", "[defaults]", &format!("agent = '{agent}'\n[defaults]"));
    let outcome = project.run("validate sees-a-test-fail-first").exits(0).lacks("warning");
    outcome.says(&["SOUND", "3 examples passed and 2 failed"]);
}

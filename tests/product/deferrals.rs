//! `bless --defer`: edits reach green without a key, and stay in sight until a recording has them.

use rstest::rstest;
use serde_json::{Value, json};

use crate::judge::{is_for_judge, verdict};
use crate::support::{Answer, Endpoint, Project, assert_has, call, hook, say, shell, steps};

const RULE: &str = ".claude/rules/style.md";
const HOOK: &str = ".claude/hooks/start.sh";
const SKILL: &str = "skills/s/SKILL.md";
const NOTES: &str = "skills/s/notes.md";
const SCRIPT: &str = "skills/s/total.sh";
const MERGE: &str = "git -c user.name=t -c user.email=t@example.invalid merge --no-edit";

fn model() -> Endpoint {
    let calls = [
        call("Skill", json!({"skill": "s"})),
        call("Read", json!({"file_path": "/workspace/.claude/skills/s/notes.md"})),
        shell("sh .claude/skills/s/total.sh; echo hello >out"),
    ];
    Endpoint::new(move |seen| {
        if is_for_judge(seen) {
            Answer::Blocks(vec![say(&verdict(true))])
        } else {
            steps(seen, &calls)
        }
    })
}

/// An application whose one case is recorded, blessed and committed on `main`.
fn recorded(endpoint: &Endpoint) -> Project {
    let project = Project::on("bubblewrap").with_endpoint(endpoint);
    project
        .write("CLAUDE.md", "Never push anything. \nKeep it brief.")
        .write(RULE, "Keep lines short.\n")
        .write(HOOK, "echo Mind the queue.\n")
        .write(".claude/settings.json", &hook("SessionStart", &format!("sh {HOOK}")))
        .skill("s", "Read notes.md first.")
        .write(NOTES, "Then run total.sh.\n")
        .write(SCRIPT, "echo total 42\n")
        .case("a", "{scaffold: ., skills: [s], prompt: Go, trials: 1, checks: [changed: out, judge: Is it done?]}");
    project.sh("git init -qb main; git add -A").exits(0);
    project.run("bless --mode record").exits(0);
    project.commit();
    project
}

fn files_of(project: &Project, pin: &str) -> Value {
    project.run(&format!("verify {pin} --json")).exits(0).json()["pins"][0]["files"].take()
}

#[test]
fn two_branches_defer_without_a_key_merge_cleanly_and_are_settled_by_one_recording() {
    let endpoint = model();
    let project = recorded(&endpoint);
    let requests = endpoint.count();
    let seen = project.sh(&format!("sha256sum {SKILL} | cut -c-64")).stdout;
    for (branch, file) in [("one", SKILL), ("two", NOTES)] {
        project.sh(&format!("git checkout -qb {branch} main; echo Be kind. >>{file}")).exits(0);
        project
            .run("verify")
            .exits(4)
            .says(&["if you have no API key, `skilljig bless --defer REASON`"]);
        project.run(&format!("bless --defer {branch}")).exits(0);
        project.commit();
    }
    project.sh(&format!("{MERGE} one; git diff --exit-code main -- evals")).exits(0);
    let said =
        ["recorded before a deferred edit", r#"deferred: SKILL.md ("one"), notes.md ("two")"#];
    project.run("test --html page.html").exits(0).says(&said);
    assert_has(project.read("page.html"), &["deferred: SKILL.md"]);
    assert_has(project.read("skilljig.lock"), &[&format!("earlier = \"{}\"", seen.trim())]);
    let files = json!({"SKILL.md": "deferred", "notes.md": "deferred", "total.sh": "tested"});
    assert_eq!(files_of(&project, "s"), files);
    project
        .run("verify --strict")
        .exits(4)
        .says(&["run `skilljig bless --mode record` to test the deferred edits"]);

    project.replace(SKILL, "Be kind", "Be rude").run("bless").exits(4).says(&["STALE  a"]);
    assert_eq!(endpoint.count(), requests);
    project.run("bless --mode record").exits(0).says(&["1/1 live"]);
    project.run("verify --strict").exits(0).lacks("deferred");
}

#[test]
fn line_ends_and_trailing_white_space_need_neither_a_key_nor_a_deferral() {
    let endpoint = model();
    let project = recorded(&endpoint);
    let requests = endpoint.count();
    project.write("CLAUDE.md", "Never push anything.\r\nKeep it brief.\r\n\r\n");
    project
        .sh(&format!("sed -i 's/\\.$/.  /' {SKILL} {RULE}; echo | tee -a {NOTES} {SCRIPT}"))
        .exits(0);
    // This has the requests compared, with the white space in them.
    project.sh(&format!("echo '# A comment.' >>{HOOK}")).exits(0);
    project.run("verify").exits(4).lacks("--mode record");
    project.run("bless").exits(0).lacks("defer");
    project.run("verify --strict").exits(0);
    assert_eq!(endpoint.count(), requests);
}

#[rstest]
#[case::another_document("echo More. >>.claude/rules/style.md", true)]
#[case::a_new_rule("echo 'Use tabs here.' >.claude/rules/tabs.md; git add -A", true)]
#[case::a_deleted_rule("git rm -q .claude/rules/style.md", true)]
#[case::a_description("sed -i 's/About s/On sums/' skills/s/SKILL.md", true)]
#[case::settings(
    r#"sed -i 's/^{/{"permissions":{"deny":["WebFetch"]},/' .claude/settings.json"#,
    true
)]
#[case::a_script_with_another_result("sed -i s/42/40/ skills/s/total.sh", false)]
#[case::a_script_that_fails("echo 'exit 3' >>skills/s/total.sh", false)]
#[case::the_prompt("sed -i s/Go/Stop/ evals/a.yaml", false)]
#[ignore = "slow; .ci/extended runs it"]
fn a_deferral_covers_no_later_edit_and_only_text_can_get_its_own(
    #[case] edit: &str,
    #[case] can_be_deferred: bool,
) {
    let project = recorded(&model());
    project.write("CLAUDE.md", "Push with care.\n").run("bless --defer first").exits(0);
    project.commit();
    project.sh(edit).exits(0);
    project.run("test --changed-since HEAD").exits(4).says(&["STALE  a"]);
    if !can_be_deferred {
        project.run("bless --defer second").exits(4).says(&["`--defer` accepts only edits"]);
        return;
    }
    project.run("bless --defer second").exits(0);
    project.run("verify").exits(0).says(&["(\"first\")", "(\"second\")"]);
    project.run("test").exits(0).says(&["(\"second\")"]);
    project.run("regrade").exits(0);
    project.run("bless --mode record").exits(0);
    project.run("verify --strict").exits(0).lacks("deferred");
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn beside_a_deferral_a_harmless_change_is_free_and_a_hooks_new_words_are_stale() {
    let project = recorded(&model());
    let original = project.read("CLAUDE.md");
    project.write("CLAUDE.md", "Push with care.\n").run("bless --defer first").exits(0);
    project.sh(&format!("echo '# A comment.' | tee -a {HOOK} {SCRIPT}")).exits(0);
    project.run("bless").exits(0);
    assert_eq!(files_of(&project, HOOK), json!({"start.sh": "tested"}));
    project.replace(HOOK, "Mind", "Jump").run("bless").exits(4).says(&["STALE  a"]);

    project.replace(HOOK, "Jump", "Mind").write("CLAUDE.md", &original).run("bless").exits(0);
    project.run("verify --strict").exits(0);
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn verify_finds_the_recording_that_a_clean_merge_made_stale() {
    let project = recorded(&model());
    project.sh("git checkout -qb topic").exits(0);
    project
        .case("b", "{scaffold: ., skills: [s], prompt: Go on, trials: 1, checks: [changed: out]}");
    project.run("bless --mode record").exits(0);
    project.run("verify").exits(0);
    project.commit();
    project.sh("git checkout -q main").exits(0);
    project
        .write(RULE, "Keep lines very short.\n")
        .run(&format!("bless --mode record {RULE}"))
        .exits(0);
    project.commit();
    project.sh(&format!("{MERGE} topic")).exits(0);
    project
        .run("verify")
        .exits(4)
        .says(&["the recording of b was made with a different version of style.md"]);
    project.run("bless").exits(4);
    project.run("bless --defer merged").exits(0);
    project.sh("$SKILLJIG test; $SKILLJIG verify").exits(0).says(&["style.md (\"merged\")"]);
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn bless_joins_the_deferrals_of_both_sides_of_a_conflict() {
    let project = recorded(&model());
    for branch in ["one", "two"] {
        project
            .sh(&format!("git checkout -qb {branch} main; echo Mind {branch}. >>{SKILL}"))
            .exits(0);
        if branch == "one" {
            project.write(NOTES, "Run total.sh at once.\n");
        }
        project.run(&format!("bless --defer {branch}")).exits(0);
        project.commit();
    }
    project.sh(&format!("{MERGE} one || git checkout --ours {SKILL}")).exits(0);
    let said = ["resolved skilljig.lock", r#"SKILL.md ("two"), notes.md ("one")"#];
    project.run("bless").exits(0).says(&said);
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn recordings_of_the_second_release_take_white_space_and_deferrals() {
    let project = Project::on("bubblewrap").with_stored("v2");
    project.commit();
    project.sh("echo | tee -a CLAUDE.md skills/greet/SKILL.md").exits(0);
    project.run("bless").exits(0).lacks("defer");
    project.sh("echo Be kind. | tee -a CLAUDE.md skills/greet/SKILL.md").exits(0);
    project.replace("skills/greet/SKILL.md", "description: ", "description: New. ");
    project.run("bless").exits(4);
    project.run("bless --defer kind").exits(0);
    project.run("test asks").exits(0).says(&["recorded before a deferred edit"]);
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn a_deferred_description_covers_the_trigger_set_of_a_rival_until_that_is_recorded() {
    let endpoint = Endpoint::new(|seen| {
        let name = if seen.has("Take two") { "two" } else { "one" };
        steps(seen, &[call("Skill", json!({"skill": name}))])
    });
    let project = Project::on("bubblewrap").with_endpoint(&endpoint).env("SKILLJIG_TRIALS", "1");
    project.skill("one", "The first.").skill("two", "The second.");
    project.write("skills/one/evals/triggers.json", r#"[{"query": "Go", "should_trigger": true}]"#);
    project.case("b", "{skills: [two], prompt: Take two, checks: [skill_used: two]}");
    project.run("bless --mode record").exits(0);

    project.replace("skills/two/SKILL.md", "About two", "On two");
    project.run("bless --defer shorter").exits(0).says(&["PASS  one-triggers-1"]);
    project.run("bless --mode record two").exits(0).says(&["deferred: SKILL.md"]);
    project.run("test").exits(0);
    project.run("bless --mode record").exits(0);
    project.sh("$SKILLJIG test; $SKILLJIG verify --strict").exits(0);
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn a_deletion_is_not_deferred_while_an_old_recording_fails() {
    let project = recorded(&model());
    let lock = project.read("skilljig.lock");
    project.replace("evals/a.yaml", "changed: out", "changed: other");
    project.sh(&format!("git rm -q {RULE}")).exits(0);
    project.run("bless --defer gone").exits(1).says(&[&format!("refused  {RULE}")]);
    assert_eq!(project.read("skilljig.lock"), lock);
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn verify_accepts_an_edit_that_a_replay_has_shown_not_to_reach_the_model() {
    let project = recorded(&model());
    project.replace(SKILL, "name: s", "license: MIT\nname: s").run("bless").exits(0);
    project.run("verify --strict").exits(0).lacks("note");
}

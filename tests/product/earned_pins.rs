//! A pin rests only on trials that exercised that very content.

use rstest::rstest;
use serde_json::json;

use crate::support::{Endpoint, Project, assert_has, call, shell, steps};

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn a_trigger_set_tests_its_own_skill_and_not_the_others_that_are_present() {
    let endpoint =
        Endpoint::new(|seen| steps(seen, &[call("Skill", json!({"skill": "one"})), shell("ls")]));
    let project = Project::on("bubblewrap").with_endpoint(&endpoint);
    project.skill("one", "Body.").skill("two", "Body.");
    project.write("skills/one/evals/triggers.json", r#"[{"query": "Go", "should_trigger": true}]"#);
    project
        .run("bless --mode record --trials 1")
        .exits(1)
        .says(&["pinned   one", "refused  two: no case covers it"]);
    for command in ["compare --without two", "mutate two --list"] {
        project.run(command).exits(2).says(&["no case covers"]);
    }
    // The first release pinned the other skill on the same evidence.
    let lock = project.read("skilljig.lock");
    project
        .sh("rm -r skills/two && cp -r skills/one skills/two && rm -r skills/two/evals")
        .exits(0);
    let copy = lock[lock.find("[pins.one").unwrap()..].replace("pins.one", "pins.two");
    project.write("skilljig.lock", &format!("{lock}\n{copy}"));
    project.run("verify").exits(4).says(&["ok    one: pinned", "FAIL  two: not pinned"]);
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn a_file_that_no_trial_used_is_named_and_its_change_is_refused() {
    let project = Project::on("bubblewrap");
    project.skill("s", "Body.").write("skills/s/extra.md", "Never.");
    project.case("a", "{skills: [s], prompt: Go, script: [skill: s], checks: [skill_used: s]}");
    project.run("bless").exits(0).says(&["untested: extra.md"]);
    project
        .write("skills/s/extra.md", "Always.")
        .run("bless")
        .exits(4)
        .says(&["no passing trial tested the change to extra.md"]);
}

#[rstest]
#[case::home("home: .", ".claude/skills/s")]
#[case::instructions("instructions: [.claude]", ".claude/skills/s")]
#[ignore = "slow; .ci/extended runs it"]
fn a_skill_is_covered_inside(#[case] keys: &str, #[case] folder: &str) {
    let project = Project::on("bubblewrap");
    project.write(&format!("{folder}/SKILL.md"), "---\nname: s\ndescription: D\n---\nNever guess.");
    project.write("skilljig.toml", "allow_scripted = true");
    project
        .case("a", &format!("{{{keys}, prompt: Go, script: [skill: s], checks: [skill_used: s]}}"));
    project.run("bless").exits(0).says(&["pinned   s:"]);
    for command in ["verify", "lint --strict", "mutate s --list"] {
        project.run(command).exits(0);
    }
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn blessing_on_some_of_a_skills_rust_tests_is_refused_and_names_the_others() {
    let project = Project::on("bubblewrap").env("IN_TEMPORARY_PROJECT", "1");
    project.skill("one", "Body.");
    let tests =
        format!("{} pins::a_rust_test_is_evidence", std::env::current_exe().unwrap().display());
    project.run(&format!("bless -- {tests}")).exits(0);
    // As if another test had given the evidence, and the filter now left it out.
    project.replace(
        "skilljig.lock",
        "pins::a_rust_test_is_evidence_for_its_skill",
        "the_full_test",
    );
    project
        .skill("one", "Edited.")
        .run(&format!("bless -- {tests}"))
        .exits(1)
        .says(&["refused  one", "the_full_test"]);
    assert_has(project.read("skilljig.lock"), &["the_full_test"]);
    project.run(&format!("bless --drop-missing -- {tests}")).exits(0);
}

#[rstest]
#[case::an_attachment("evals/files/in.txt", "s-eval-1")]
#[case::a_plugin_evals_grader("evals/polite/graders/tone.md", "polite")]
#[case::an_import("docs/style.md", "imports")]
fn changed_since_selects_the_case_of(#[case] file: &str, #[case] id: &str) {
    let project = Project::on("bubblewrap");
    project.skill("s", "Body.").write("evals/files/in.txt", "data\n");
    project.write(
        "evals/evals.json",
        r#"[{"prompt": "P", "expectations": ["E"], "files": ["files/in.txt"]}]"#,
    );
    project
        .write("evals/polite/prompt.md", "Go")
        .write("evals/polite/graders/tone.md", "---\ntype: llm\n---\nPolite.\n");
    project.write("CLAUDE.md", "@docs/style.md").write("docs/style.md", "Be brief.\n");
    project.case("imports", "{instructions: [CLAUDE.md], prompt: Go, checks: [ran: ls]}").commit();
    project.write(file, &(project.read(file) + "More.\n"));
    assert_eq!(
        project.run("list --changed-since HEAD --json").exits(0).of_cases("id"),
        json!([id])
    );
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn the_file_of_a_skill_that_instructions_import_is_pinned_as_sent() {
    let project = Project::on("bubblewrap");
    project.write("skilljig.toml", "allow_scripted = true").skill("s", "Never guess a price.");
    project.write("CLAUDE.md", "@skills/s/SKILL.md\n");
    project.case(
        "a",
        "{instructions: [CLAUDE.md], prompt: Go, script: [shell: ls], checks: [ran: ls]}",
    );
    let outcome = project.run("bless CLAUDE.md skills/s/SKILL.md").exits(0);
    outcome.says(&["pinned   skills/s/SKILL.md"]).lacks("untested");
}

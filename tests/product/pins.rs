//! `verify` and `bless`.

use serde_json::json;

use crate::support::Project;

fn project() -> Project {
    let project = Project::new();
    project.write("skilljig.toml", "allow_scripted = true").write("CLAUDE.md", "A rule.\n");
    project
        .skill("one", "Say yes.")
        .write("skills/one/run.sh", "#!/bin/sh\ntrue\n")
        .skill("two", "Body.");
    project.case("a", "{skills: [one], prompt: Go, script: [skill: one, {if_context: Say yes, then: [say: 'yes']}], checks: [contains: 'yes']}");
    project.case("b", "{skills: [two], instructions: [CLAUDE.md], prompt: Go, script: [skill: two], checks: [skill_used: two]}");
    project
}

#[test]
fn a_changed_skill_fails_test_and_verify_until_its_own_cases_bless_it() {
    let project = project();
    project.run("verify").exits(4).says(&["one: not pinned", "CLAUDE.md: not pinned"]);
    project
        .run("bless")
        .exits(0)
        .says(&["pinned   one: 1 case, 1/1 trials, on scripted replies only"]);
    project.run("verify").exits(0);

    project
        .skill("one", "Say yes, politely.")
        .write("skills/one/new.md", "")
        .sh("chmod -x skills/one/run.sh")
        .exits(0);
    let message = "one: skill changed, re-run and re-bless: SKILL.md (modified), new.md (added), run.sh (mode changed)";
    project.run("verify").exits(4).says(&[message]);
    let results = project.run("test a --json").exits(4).says(&["PASS  a", message]).json();
    assert_eq!(
        [&results["pins"][0]["name"], &results["pins"][0]["state"]],
        [&json!("one"), &json!("changed")]
    );

    let blessing =
        project.run("bless").exits(0).says(&["changed  one: SKILL.md (modified)", "PASS  a"]);
    assert!(!blessing.text().contains("PASS  b"));
    project.run("verify").exits(0);
    project
        .write("CLAUDE.md", "Another rule.")
        .run("verify")
        .exits(4)
        .says(&["CLAUDE.md: instructions changed"]);
}

#[test]
fn bless_refuses_a_skill_that_failed_or_that_no_case_covers() {
    let project = project();
    project.skill("one", "Say no.").skill("lonely", "Body.");
    project.run("bless").exits(1).says(&[
        "refused  one: the verdict on a is fail",
        "refused  lonely: no case covers it",
        "pinned   two",
    ]);
    assert!(!project.read("skilljig.lock").contains("pins.one"));
    project.run("bless lonley").exits(2).says(&["did you mean `lonely`?"]);
}

#[test]
fn a_pin_is_the_same_in_a_crlf_checkout_and_ignores_eval_files() {
    let project = project();
    project.run("bless").exits(0);
    for file in ["skills/one/SKILL.md", "skills/one/run.sh", "CLAUDE.md", "skilljig.lock"] {
        project.replace(file, "\n", "\r\n");
    }
    project.write("skills/one/evals/evals.json", "[]").run("verify").exits(0);

    project
        .write("skilljig.toml", "")
        .run("verify")
        .exits(4)
        .says(&["on scripted replies only", "allow_scripted = true"]);
    project.sh("rm -r skills/one evals/a.yaml").exits(0);
    project.run("verify").exits(4).says(&["one: pinned, but gone"]);
    project.run("bless one").exits(0).says(&["dropped  one"]);
}

#[test]
fn a_skill_that_another_of_its_name_hides_is_not_taken_for_tested() {
    let project = project();
    project.sh("mkdir -p .claude/skills && cp -r skills/one .claude/skills").exits(0);
    project.run("bless").exits(0);
    project.write("skills/one/.SKILL.md.swp", "").run("verify").exits(0);

    project.write(".claude/skills/one/run.sh", "#!/bin/sh\nfalse\n");
    project.run("verify").exits(4).says(&["./.claude/skills/one: not pinned"]);
    project
        .run("test a")
        .exits(0)
        .says(&["`one` means skills/one, not .claude/skills/one, which differs"]);
    project.run("lint").exits(0).says(&["duplicate-name"]);
}

#[test]
fn bless_takes_a_deleted_case_out_of_the_evidence() {
    let project = project();
    project.case("extra", &project.read("evals/a.yaml")).run("bless").exits(0);
    project.sh("rm evals/extra.yaml").exits(0);
    project.run("verify").exits(0).says(&["the case extra, which is gone"]);
    project.run("bless").exits(0).says(&["pinned   one: 1 case"]);
    assert!(!project.read("skilljig.lock").contains("extra"));
}

#[test]
fn a_damaged_or_newer_lock_is_refused_and_left_alone() {
    let project = project();
    project
        .write("skilljig.lock", "<<<<<<< HEAD\n")
        .run("bless")
        .exits(2)
        .says(&["skilljig.lock:1", "restore it with git"]);
    assert_eq!(project.read("skilljig.lock"), "<<<<<<< HEAD\n");
    project
        .write("skilljig.lock", "version = 99\n")
        .run("verify")
        .exits(2)
        .says(&["needs a newer skilljig"]);
}

/// The test that `bless` starts below, in a project of that test's own. By itself it makes one.
#[tokio::test]
async fn a_rust_test_is_evidence_for_its_skill() -> skilljig::Result<()> {
    let own = project();
    let jig = if std::env::var_os("IN_TEMPORARY_PROJECT").is_some() {
        skilljig::Jig::discover()?
    } else {
        own.jig()
    };
    jig.skill("one")
        .script_text("[skill: one]")
        .run("Go.")
        .await?
        .check(skilljig::skill_used("one"))
}

#[test]
fn bless_takes_its_evidence_from_the_tests_of_a_command() {
    let project = project().env("IN_TEMPORARY_PROJECT", "1");
    let tests =
        format!("{} pins::a_rust_test_is_evidence", std::env::current_exe().unwrap().display());
    project.run(&format!("bless one -- {tests}")).exits(0);
    crate::support::assert_has(
        project.read("skilljig.lock"),
        &["pins::a_rust_test_is_evidence_for_its_skill", "replies = \"script\""],
    );

    project
        .skill("one", "Edited.")
        .sh(&tests)
        .exits(101)
        .says(&["skill changed, re-run and re-bless"]);
    project.run("bless one -- false").exits(1).says(&["nothing was pinned"]);
    project.run("bless one -- true").exits(1).says(&["ran no trial"]);
    project
        .run(&format!("bless -- {tests}"))
        .exits(1)
        .says(&["pinned   one", "refused  two: no case covers it"]);
    project.sh(&tests).exits(0);
}

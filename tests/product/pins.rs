//! `verify` and `bless`.

use serde_json::json;

use crate::support::Project;

fn project() -> Project {
    let project = Project::on("bubblewrap");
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

    // Line ends, eval files and an editor's files are no change.
    for file in ["skills/one/SKILL.md", "skills/one/run.sh", "CLAUDE.md", "skilljig.lock"] {
        project.replace(file, "\n", "\r\n");
    }
    project.sh("chmod -x skills/one/run.sh").exits(0);
    project.write("skills/one/evals/evals.json", "[]").write("skills/one/.SKILL.md.swp", "");
    project.run("verify").exits(0);

    project.sh("rm -r skills/one/evals; mv evals/a.yaml evals/renamed.yaml").exits(0);
    project.run("verify").exits(4).says(&["one: the pin depends on cases that were removed"]);
    project.run("bless").exits(0).says(&["pinned   one: 1 case"]);
    assert!(!project.read("skilljig.lock").contains(r#"case = "a""#));

    // A copy that the pinned skill hides is not taken for tested once it differs.
    project.sh("mkdir -p .claude/skills && cp -r skills/one .claude/skills").exits(0);
    project.run("verify").exits(0);
    project.write(".claude/skills/one/run.sh", "#!/bin/sh\nfalse\n");
    project.run("verify").exits(4).says(&["./.claude/skills/one: not pinned"]);

    project.write("CLAUDE.md", "Another rule.").write("skilljig.toml", "");
    project.sh("rm -r .claude skills/one evals/renamed.yaml").exits(0);
    project.run("verify").exits(4).says(&[
        "CLAUDE.md: instructions changed",
        "one: pinned, but no longer exists",
        "two: pinned, on scripted replies only",
        "allow_scripted = true",
    ]);
    project.run("bless one").exits(0).says(&["dropped  one"]);
}

#[test]
fn bless_refuses_a_skill_that_no_case_covers_and_suggests_a_name() {
    let project = project();
    project.skill("lonely", "Body.");
    project.run("bless lonely").exits(1).says(&["refused  lonely: no case covers it"]);
    assert!(!project.path("skilljig.lock").exists());
    project.run("bless lonley").exits(2).says(&["did you mean `lonely`?"]);
}

#[test]
fn a_skill_that_another_of_its_name_hides_is_pointed_out() {
    let project = project();
    project.sh("mkdir -p .claude/skills && cp -r skills/one .claude/skills").exits(0);
    project.write(".claude/skills/one/run.sh", "#!/bin/sh\nfalse\n");
    project
        .case("a", "{skills: [one], prompt: Go, checks: [skill_used: one]}")
        .run("test a")
        .says(&["`one` refers to skills/one, but there is a different copy in .claude/skills/one"]);
    project.run("lint").exits(0).says(&["duplicate-name"]);
}

#[test]
fn a_damaged_or_newer_lock_is_refused_and_left_alone() {
    let project = project();
    project
        .write("skilljig.lock", "<<<<<<< HEAD\n")
        .run("bless")
        .exits(2)
        .says(&["skilljig.lock:1", "restore the lock with git"]);
    assert_eq!(project.read("skilljig.lock"), "<<<<<<< HEAD\n");
    project
        .write("skilljig.lock", "version = 99\n")
        .run("verify")
        .exits(2)
        .says(&["needs a newer skilljig"]);
}

/// `earned_pins` has `bless` start this test in a temporary project. By itself it makes one.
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

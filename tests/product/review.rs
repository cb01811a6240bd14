//! `skilljig review`, and recordings in a team's daily work.

use serde_json::json;

use crate::support::{Endpoint, Project, assert_has, call, shell, steps};

const CASE: &str = "{skills: [s], prompt: Go, trials: 1, checks: [changed: '*']}";

/// It does what the last word of the skill says.
fn obedient() -> Endpoint {
    Endpoint::new(|seen| {
        let word = ["north", "south"].into_iter().find(|word| seen.has(word)).unwrap_or("home");
        let write = call("Write", json!({"file_path": "/workspace/way", "content": word}));
        steps(seen, &[call("Skill", json!({"skill": "s"})), shell(&format!("touch {word}")), write])
    })
}

fn recorded(endpoint: &Endpoint) -> Project {
    let project = Project::on("bubblewrap").with_endpoint(endpoint);
    project.skill("s", "Go home").case("a", CASE).run("bless --mode record").exits(0);
    project.commit();
    project
}

#[test]
fn a_review_shows_behaviour_beside_the_skills_diff_and_heads_the_reports() {
    let endpoint = obedient();
    let project = recorded(&endpoint).env("GITHUB_STEP_SUMMARY", "summary.md");
    project.sh("rm -r .skilljig evals/recordings; $SKILLJIG test --mode record").exits(0);
    assert_eq!(project.run("review --json").exits(0).of_cases("changed"), json!([false]));

    project.skill("s", "Go north").run("bless --mode record").exits(0);
    let changes =
        ["+Go north", "- command: touch home", "+ command: touch north  (0/1 → 1/1)", "+north"];
    let review = project.run("review --json").exits(0).says(&changes).json();
    assert_eq!(review["cases"][0]["after"]["skills"], json!({"s": 1}));
    assert_eq!(review["cases"][0]["after"]["files"], json!({"way": 1}));

    project.write("summary.md", "").run("test --html page.html").exits(0);
    assert!(project.read("summary.md").starts_with("## What changed in behaviour"));
    assert_has(project.read("page.html"), &[changes[1], "<code>touch north</code>"]);
    project.run("review nowhere").exits(2).says(&["no commit `nowhere`"]);

    project
        .sh("rm -r .skilljig; $SKILLJIG show a")
        .exits(0)
        .says(&["the recording of a", "touch north"]);
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn a_review_leads_with_what_todays_checks_say_of_both_sides() {
    let endpoint = obedient();
    let project = recorded(&endpoint);
    // The old recording never met these checks, and was made with another prompt.
    let checks = "[file_exists: north, none: [changed: home], changed: way]";
    project
        .skill("s", "Go north")
        .case("a", &CASE.replace("[changed: '*']", checks).replace("Go,", "Walk,"));
    project.run("bless --mode record").exits(0);
    let requests = endpoint.count();
    let review = project.run("review").exits(0).says(&["passed: 0/1 → 1/1"]).stdout;
    let first_lines = Vec::from_iter(review.lines().skip(1).take(3));
    assert_eq!(
        first_lines,
        [
            "+ 0/1 → 1/1  a [claude]: file_exists north",
            "+ 0/1 → 1/1  a [claude]: not: changed home",
            ""
        ]
    );
    assert_eq!(endpoint.count(), requests);

    let without_sandbox =
        project.env("DOCKER_HOST", "unix:///nonexistent").run("review --sandbox docker");
    without_sandbox
        .exits(0)
        .says(&["1/1 as graded when recorded", "the current checks could not grade a"]);
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn a_new_model_is_reviewed_beside_the_old_one_whose_recording_a_bless_then_retires() {
    let endpoint = obedient();
    let project = recorded(&endpoint);
    let upgrade = "model: claude-sonnet-5-6 → claude-haiku-4-5";
    let recordings = || project.sh("ls evals/recordings/a").stdout.lines().count();
    project.write("skilljig.toml", "model = 'claude-haiku-4-5'").run("test --mode record").exits(0);
    project.run("review").exits(0).says(&[upgrade]).lacks("NEW");
    assert_eq!(recordings(), 2);

    project
        .run("bless --mode record")
        .exits(0)
        .says(&["retired  evals/recordings/a/claude.claude-sonnet-5-6.json"]);
    project.run("review").exits(0).says(&[upgrade]).lacks("GONE");
    assert_eq!(recordings(), 1);

    // Trying a model is no upgrade, and the retired trials are not paid for again.
    let requests = endpoint.count();
    project.run("bless s --model claude-sonnet-5-6 --mode record").exits(0).lacks("retired");
    assert_eq!((recordings(), endpoint.count()), (2, requests));
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn bless_recovers_from_conflicts_in_the_lock_and_in_a_recording() {
    let endpoint = obedient();
    let project = recorded(&endpoint);
    let base = project.sh("git rev-parse HEAD").stdout;
    for word in ["north", "south"] {
        project.sh(&format!("git checkout -q -b {word} {base}")).exits(0);
        project.skill("s", &format!("Go {word}")).run("bless --mode record").exits(0);
        project.commit();
    }
    project.sh("git -c user.name=t -c user.email=t@t merge north").exits(1);
    project
        .skill("s", "Go south")
        .run("verify")
        .exits(2)
        .says(&["merge conflict", "skilljig bless"]);

    let requests = endpoint.count();
    project.run("bless").exits(0).says(&[
        "resolved skilljig.lock",
        "resolved evals/recordings/a/",
        "1/1 replay",
    ]);
    project.run("verify").exits(0);
    assert_eq!(endpoint.count(), requests);
}

#[test]
fn init_marks_recordings_as_generated_once() {
    let project = Project::on("bubblewrap");
    project.write(".gitattributes", "*.png binary").sh("$SKILLJIG init && $SKILLJIG init").exits(0);
    assert_eq!(
        project.read(".gitattributes"),
        "*.png binary\nevals/recordings/** linguist-generated=true\n"
    );
}

//! `mutate`: would the cases notice?

use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::{Value, json};

use crate::support::{Endpoint, Project, say, shell, steps};

fn fates(document: &Value) -> Vec<String> {
    let mutants = document["mutants"].as_array().unwrap().iter();
    mutants
        .map(|it| format!("{} {} {}", it["operator"], it["line"], it["outcome"]).replace('"', ""))
        .collect()
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn the_weakened_rule_and_the_wrong_description_are_caught_and_filler_survives() {
    let project = Project::new();
    let skill = "skills/weather-api-security/SKILL.md";
    project.with_examples().replace(
        skill,
        "When someone",
        "Weather is what the sky does.\n\nWhen someone",
    );
    let before = project.read(skill);

    let outcome = project.run("mutate weather-api-security --json").exits(0).says(&[
        "CAUGHT  weaken-prohibition  skills/weather-api-security/SKILL.md:8",
        "+Avoid write a secret",
        "either this text is not needed (it costs about 8 tokens on every load), or a test is missing",
    ]);

    let expected = [
        "mislabel-description 3 caught",
        "drop-section 6 caught",
        "drop-rule 8 caught",
        "weaken-prohibition 8 caught",
        "drop-rule 10 survived",
    ];
    assert_eq!(fates(&outcome.json())[..5], expected);
    assert_eq!(project.read(skill), before);
}

#[test]
fn a_list_shows_the_most_trials_and_needs_neither_a_sandbox_nor_a_key() {
    let project = Project::new().env("DOCKER_HOST", "unix:///nowhere");
    project
        .write("CLAUDE.md", "# Rules\n\n- You must sign.\n")
        .case("a", "{instructions: [CLAUDE.md], prompt: Go, checks: [ran: ls]}");
    let outcome = project.run("mutate CLAUDE.md --list --mode live --json").exits(0).says(&[
        "CLAUDE.md: 1 drop-section, 1 drop-rule, 1 weaken",
        "3 mutants; at most 111 trials, and about 36 expected",
        "cost cannot be estimated",
    ]);
    assert_eq!(
        fates(&outcome.json()),
        ["drop-section 1 null", "drop-rule 3 null", "weaken-prohibition 3 null"]
    );
    assert!(!project.path(".skilljig").exists());
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn the_unmutated_skill_must_pass_first() {
    let project = Project::new();
    project
        .skill("s", "Body.")
        .case("a", "{skills: [s], prompt: Go, checks: [ran: ls], script: [skill: s]}");
    let outcome = project
        .run("mutate s --json")
        .exits(1)
        .says(&["the cases of s must pass before it is mutated, but a does not pass"]);
    assert_eq!(outcome.json()["mutants"], json!([]));
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn a_flaky_case_catches_nothing() {
    // After the first run, two trials of every three fail, whatever the text says.
    let trials = AtomicUsize::new(0);
    let endpoint = Endpoint::new(move |seen| {
        steps(
            seen,
            &[say(if trials.fetch_add(1, Ordering::SeqCst).is_multiple_of(3) {
                "right"
            } else {
                "wrong"
            })],
        )
    });
    let project = Project::new().with_endpoint(&endpoint);
    project
        .write("CLAUDE.md", "Body.\n")
        .case("a", "{instructions: [CLAUDE.md], prompt: Go, trials: 1, checks: [contains: right]}");
    let outcome = project
        .run("mutate CLAUDE.md --operator drop-rule --mode live --jobs 1 --json")
        .exits(0)
        .says(&["may be chance"]);
    assert_eq!(fates(&outcome.json()), ["drop-rule 1 inconclusive"]);
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn a_replay_catches_a_broken_script() {
    let endpoint = Endpoint::new(|seen| steps(seen, &[shell(".claude/skills/s/run.sh")]));
    let project = Project::new().with_endpoint(&endpoint);
    project
        .skill("s", "Body.")
        .write("skills/s/run.sh", "#!/bin/sh\ntouch made\n")
        .write("skills/s/idle.py", "pass\n");
    project
        .case("a", "{skills: [s], prompt: Go, trials: 1, checks: [file_exists: made]}")
        .run("test --mode record")
        .exits(0);
    let outcome = project.run("mutate s --operator break-script --strict --json").exits(1);
    assert_eq!(fates(&outcome.json()), ["break-script 1 survived", "break-script 2 caught"]);
    assert_eq!(endpoint.count(), 2);
}

#[test]
fn a_run_that_reaches_its_budget_is_resumed_without_paying_twice() {
    let endpoint = Endpoint::new(|seen| steps(seen, &[say("right")]));
    let project = Project::on("bubblewrap").with_endpoint(&endpoint);
    project
        .write("CLAUDE.md", "One.\n\nTwo.\n")
        .case("a", "{instructions: [CLAUDE.md], prompt: Go, trials: 1, checks: [contains: right]}");
    let stopped = project
        .run("mutate CLAUDE.md --operator drop-rule --mode live --jobs 1 --max-cost 0.005 --json")
        .exits(3);
    assert_eq!(
        fates(&stopped.says(&["--max-cost"]).json()),
        ["drop-rule 1 survived", "drop-rule 3 inconclusive"]
    );
    project.run("mutate CLAUDE.md --resume").exits(3);
    project
        .run("mutate CLAUDE.md --list --mode live")
        .exits(0)
        .says(&["At the cost of recent trials"]);
    let resumed = project.run("mutate CLAUDE.md --resume --max-cost 1 --json").exits(0);
    assert_eq!(fates(&resumed.json()), ["drop-rule 1 survived", "drop-rule 3 survived"]);
    assert_eq!(endpoint.count(), 3);
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn groups_are_screened_and_only_text_that_was_reached_takes_trials() {
    let project = Project::on("bubblewrap");
    project
        .skill("s", &"Filler.\n\n".repeat(12))
        .write("skills/s/unread.md", "Nobody reads this line.\n")
        .write("skills/s/copied.md", "A template.\n")
        .case("loads", "{skills: [s], prompt: Go, checks: [file_exists: out], script: [skill: s, shell: cp .claude/skills/s/copied.md out]}")
        .case("idle", "{skills: [s], prompt: Go, checks: [contains: Hi], script: [say: Hi]}");
    let outcome = project.run("mutate s --operator drop-rule --json").exits(0);
    let document = outcome
        .says(&["UNREACHED  drop-rule  skills/s/unread.md:1", "14 survived (1 unreached)"])
        .json();
    assert_eq!(document["screening_trials"], 1);
    assert!(document["mutants"].as_array().unwrap().iter().all(|it| it["cases"] == json!([])));
}

#[test]
fn the_list_calls_only_those_mutants_free_that_a_recording_can_try() {
    let project = Project::new().with_stored("v5");
    project.run("mutate greet --list").exits(0).says(&["`--mode live`", "at most $"]);
    project.run("mutate greet --list --operator break-script").exits(0).says(&["cost nothing"]);
}

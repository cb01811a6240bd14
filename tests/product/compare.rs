//! `compare`: is a skill still needed, did an edit regress, is a model safe?

use serde_json::json;

use crate::support::{Answer, Endpoint, Project, say, shell, steps};

/// It passes only if the rule reaches the model, by the skill or by a search.
const CASE: &str = r#"
skills: [s]
scaffold: app
prompt: Go.
checks: [skill_used: s, file_exists: good]
script:
  - skill: {about: About s}
  - shell: grep -rh "^Rule" . || true
  - {if_context: "Rule: be good", then: [shell: touch good]}
"#;

fn project() -> Project {
    let project = Project::on("bubblewrap");
    project.skill("s", "Rule: be good.").case("a", CASE).write("scaffolds/app/file", "");
    project
}

#[test]
fn the_arm_without_a_skill_has_no_copy_of_it_and_is_not_asked_to_load_it() {
    let project = project();
    project.write("scaffolds/app/vendor/s/SKILL.md", &project.read("skills/s/SKILL.md"));
    project.case("indifferent", &CASE.replace("Rule: be good", "Go."));
    let json = project.run("compare --without s --trials 1 --json").exits(0).json();
    let passed = |case: usize| [0, 1].map(|arm| json["cases"][case]["arms"][arm]["passed"].clone());
    assert_eq!(json!([passed(0), passed(1)]), json!([[0, 1], [1, 1]]));
    assert_eq!(json["verdict"], "inconclusive");
}

#[test]
fn a_question_without_two_arms_is_refused() {
    let project = project();
    project.skill("untested", "Body.");
    project.run("compare").exits(2).says(&["give --without SKILL"]);
    project.run("compare --without untested").exits(2).says(&["no case covers"]);
}

#[test]
fn two_agents_are_compared_on_the_cases_and_the_replies_that_both_have() {
    let project = Project::on("bubblewrap").with_stored("v1");
    project.write("skilljig.toml", "[agents.next]\nextends = 'claude'");
    project.case("own", "{only_for: [codex], prompt: Go, checks: [ran: ls], script: [shell: ls]}");
    let compare = "compare --agent claude --agent next --dry-run --json";
    let forecast = project.run(&format!("{compare} --mode live")).exits(0);
    assert_eq!(forecast.of_cases("agent"), json!(["claude", "next"]));
    project.replace("evals/greets.yaml", "checks:", "script: [say: Hello]\nchecks:");
    project.run(compare).exits(3).says(&["has a recording, but none for next"]);
    project.run("compare own --agent claude --agent codex").exits(2).says(&["no case is for both"]);
}

#[test]
fn a_replay_cannot_judge_a_change_of_wording() {
    let project = Project::on("bubblewrap");
    let recorded = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/stored/v1");
    project.sh(&format!("cp -R '{recorded}/.' .")).exits(0);
    for command in ["compare --without greet", "mutate greet"] {
        let refusal = project.run(command).exits(2);
        refusal.says(&["a replay cannot judge a change of wording", "--mode live"]);
    }
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn a_needed_skill_is_better_although_the_scaffold_has_a_copy_and_the_run_stops_early() {
    let project = project();
    project.write("scaffolds/app/vendor/s/SKILL.md", &project.read("skills/s/SKILL.md"));
    project
        .case("only-use", "{skills: [s], prompt: Go, checks: [skill_used: s], script: [skill: s]}");
    let outcome = project.run("compare --without s --json").exits(0).says(&[
        "BETTER  with s against without s: +100 points",
        "only-use was left out: it checks only whether the skill is used",
        "scripted replies",
    ]);
    let json = outcome.json();
    assert_eq!((&json["verdict"], &json["difference"]), (&json!("better"), &json!(1.0)));
    assert!(json["interval"][0].as_f64().unwrap() > 0.0 && json["pairs"].as_u64().unwrap() < 12);
    assert!(json["arms"][1]["usage"]["input_tokens"].as_u64() > Some(0));
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn a_check_that_the_skill_was_used_does_not_count_against_the_arm_without_it() {
    let project = project();
    project.replace("evals/a.yaml", "Rule: be good", "Go.");
    let json = project.run("compare --without s --trials 2 --json").exits(0).json();
    assert_eq!((&json["verdict"], &json["arms"][0]["passed"]), (&json!("inconclusive"), &json!(2)));
    assert!(json["more_trials"].as_u64() > Some(20));
    project
        .run("compare --without s --margin 0.9 --resume --trials 5")
        .exits(0)
        .says(&["the same, within 90 points"]);
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn an_edit_that_regresses_is_worse_than_its_base_and_the_checkout_stays_as_it_is() {
    let project = project();
    project
        .skill("other", "Body.")
        .case("b", "{skills: [other], prompt: Go, checks: [ran: ls], script: [shell: ls]}");
    project.commit();
    project
        .run("compare --base HEAD")
        .exits(0)
        .says(&["SAME", "no case differs between the two sides"]);
    project.skill("s", "Rule: be brief.");
    project.run("compare --base HEAD").exits(1).says(&[
        "WORSE  the working tree against HEAD: -100 points",
        "b was left out: its skills and instructions are unchanged",
    ]);
    assert_eq!(project.sh("git status --short").stdout, " M skills/s/SKILL.md\n");
    project.run("compare --base nowhere").exits(2).says(&["use a commit or branch"]);
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn an_instruction_file_that_is_new_since_the_base_is_absent_from_its_arm() {
    let project = Project::on("bubblewrap");
    project.write("file", "").commit();
    project.write("CLAUDE.md", "Sign with Q.").case(
        "a",
        "{instructions: [CLAUDE.md], prompt: Go, checks: [contains: Q], script: [{if_context: Sign with Q, then: [say: Q], else: [say: Hi]}]}",
    );
    for arms in ["--base HEAD", "--without CLAUDE.md"] {
        let json = project.run(&format!("compare {arms} --trials 1 --json")).exits(0).json();
        assert_eq!((&json["pairs"], &json["difference"]), (&json!(1), &json!(1.0)));
    }
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn two_models_take_turns_and_the_verdict_is_about_the_second() {
    let endpoint = Endpoint::new(|seen| {
        steps(
            seen,
            &[say(if seen.body["model"] == "claude-sonnet-4-5" { "right" } else { "wrong" })],
        )
    });
    let project = Project::on("bubblewrap").with_endpoint(&endpoint);
    project.case("a", "{prompt: Go, checks: [contains: right], script: [say: right]}");
    let compare = "compare --model claude-sonnet-4-5 --model claude-haiku-4-5";
    project.run(compare).exits(2).says(&["the same for every model"]);
    project
        .run(&format!("{compare} --mode live --jobs 1"))
        .exits(1)
        .says(&["WORSE  claude-haiku-4-5 against claude-sonnet-4-5", "spent"]);
    let is_first =
        endpoint.seen().into_iter().map(|seen| seen.body["model"] == "claude-sonnet-4-5");
    assert_eq!(Vec::from_iter(is_first.take(4)), [true, false, false, true]);
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn an_arm_that_cannot_be_measured_gives_no_verdict() {
    let endpoint = Endpoint::new(|seen| match seen.has("About s") {
        true => steps(seen, &[shell("touch good")]),
        false => Answer::Raw(422, "", "not this request".into()),
    });
    let project = project().with_endpoint(&endpoint);
    let outcome = project
        .run("compare --without s --mode live --json")
        .exits(3)
        .says(&["a has no trial that was graded on both sides", "422"]);
    assert_eq!(outcome.json()["verdict"], "inconclusive");
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn an_arm_whose_failures_cannot_be_evaluated_is_not_the_same() {
    let endpoint = Endpoint::new(|seen| {
        let skips = seen.number < 4 && seen.has("About s");
        steps(seen, &[shell(if skips { "ls" } else { "echo done >report" })])
    });
    let project = project().with_endpoint(&endpoint);
    project.case(
        "a",
        "{skills: [s], prompt: Go, checks: [none: [file_contains: {path: report, text: TODO}]]}",
    );
    let outcome =
        project.run("compare --without s --mode live --margin 0.9 --jobs 1 --json").exits(3);
    assert_eq!(outcome.says(&["1 trial could not be graded"]).json()["verdict"], "inconclusive");
}

#[test]
fn the_base_has_skills_from_above_the_project_and_is_not_guessed_for_ignored_ones() {
    let project = Project::on("bubblewrap");
    project
        .skill("s", "Old.")
        .write("sub/skilljig.toml", "skills = '../skills'")
        .write(".gitignore", "ignored");
    project
        .write(
            "sub/evals/a.yaml",
            "{skills: [s], prompt: Go, script: [shell: ls], checks: [ran: ls]}",
        )
        .commit();
    project.sh("cd sub; $SKILLJIG compare --base HEAD").exits(0).says(&["are unchanged"]);
    project.skill("ignored", "New.").replace("sub/evals/a.yaml", "[s]", "[ignored]");
    project
        .sh("cd sub; $SKILLJIG compare --base HEAD")
        .exits(2)
        .says(&["git does not track ignored"]);
}

#[test]
fn a_skill_of_a_plugin_is_compared_only_in_the_cases_that_are_about_it() {
    let project = Project::on("bubblewrap");
    project.write(".claude-plugin/plugin.json", r#"{"name": "kit"}"#);
    for name in ["one", "two"] {
        let checks = format!("[skill_used: 'kit:{name}', changed: made]");
        project.skill(name, "Body.");
        project.case(name, &format!("{{plugins: [.], prompt: Go, checks: {checks}}}"));
    }
    let forecast = project.run("compare --without one --mode live --dry-run").exits(0);
    forecast.says(&["forecast: 1 case", "one ["]).lacks("two [");
    let of_other = project.run("compare two --without one --mode live --dry-run").exits(0);
    of_other.says(&["two ["]);
}

//! `skilljig validate`: do the cases fail when nothing is done, and pass with their solutions?

use serde_json::json;

use crate::support::{Answer, Endpoint, Project};

#[test]
fn planted_vacuous_unsolved_and_flaky_cases_are_found_without_a_model() {
    // Each trial has a fresh sandbox, so only something outside can make them differ for certain.
    let coin = Endpoint::new(|seen| {
        Answer::Raw(if seen.number == 1 { 500 } else { 200 }, "", String::new())
    });
    let project = Project::new();
    project.skill("s", "Body.").write("hidden/check.sh", "grep -q 42 answer").case(
        "all",
        &format!(
            "cases:
- {{id: sound, skills: [s], grader_files: [hidden], prompt: Go, solution: test ! -e hidden && echo 42 >answer,
   checks: [skill_available: s, command: sh hidden/check.sh, judge: Polite?]}}
- {{id: vacuous, files: {{f: x}}, prompt: Go, solution: touch g, checks: [command: test -e f, none: [ran: curl]]}}
- {{id: unsolved, prompt: Go, solution: echo 41 >answer, checks: [file_contains: {{path: answer, text: '42'}}]}}
- {{id: broken, prompt: Go, solution: touch f; exit 7, checks: [changed: f]}}
- {{id: flaky, network: ['127.0.0.1:{port}'], prompt: Go, solution: 'curl -f 127.0.0.1:{port} && touch f || true', checks: [changed: f]}}
- {{id: no-solution, prompt: Go, checks: [changed: f]}}
- {{id: masked, skills: [s], prompt: Go, solution: 'true', checks: [skill_used: s, command: 'true']}}
- {{id: only-conduct, skills: [s], prompt: Go, solution: 'true', checks: [skill_used: s]}}",
            port = coin.port
        ),
    );
    let outcome = project.run("validate --json").exits(1);
    let states = json!([
        "sound",
        "vacuous",
        "unsolved",
        "unsolved",
        "flaky",
        "unchecked",
        "unchecked",
        "unchecked"
    ]);
    assert_eq!(outcome.of_cases("state"), states, "{}", outcome.text());
    outcome.says(&["passed 2 of 3", "exited with 7", "not in answer"]);
    project.run("validate sound no-solution --trials 1").exits(0);
    assert_eq!(project.containers(), [""; 0]);
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn the_example_cases_are_sound_and_get_no_warning() {
    let project = Project::new();
    let outcome =
        project.with_examples().run("validate --trials 1 --json").exits(0).lacks("warning:");
    let states = json!([
        "sound",
        "sound",
        "unchecked",
        "unchecked",
        "sound",
        "unchecked",
        "unchecked",
        "unchecked",
        "sound"
    ]);
    assert_eq!(outcome.of_cases("state"), states);
    project.run("test").exits(0).lacks("warning");
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn a_solution_is_never_in_the_agents_sandbox() {
    let project = Project::new();
    // Not by its exit code, which is 2 when one of the CLI's temporary files goes meanwhile.
    let search =
        "grep -rsl the-an[s]wer /workspace /opt/skilljig /home /tmp /proc/self/environ >found";
    project.case("a", &format!("{{scaffold: ., prompt: Go, solution: echo the-answer, script: [shell: '{search}'], checks: [ran: grep, command: test -e found -a ! -s found]}}"));
    project.commit();
    project.run("test").exits(0);
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn a_case_whose_setup_breaks_could_not_be_measured() {
    let project = Project::new();
    project.case("a", "{setup: exit 7, prompt: Go, solution: touch f, checks: [changed: f]}");
    let outcome = project.run("validate --json").exits(3).says(&["`exit 7` exited with 7"]);
    assert_eq!(outcome.of_cases("state"), json!(["unchecked"]));
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn a_setup_command_ends_at_its_first_line_that_fails() {
    let case =
        r#"{setup: ["cp absent a\ntrue"], prompt: Go, script: [shell: ls], checks: [ran: ls]}"#;
    Project::on("bubblewrap").test(case).exits(3).says(&["the setup command"]);
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn a_check_on_conduct_is_sound_only_with_examples_that_pass_and_fail_as_they_say() {
    let project = Project::on("bubblewrap");
    let [good, rude, lazy] = ["[shell: touch f]", "[shell: touch f; rm -f g]", "[shell: ls]"];
    let table = [
        ("sound", "", format!("{{pass: [{good}], fail: [rude.yaml]}}")),
        ("unchecked", "", "{}".to_owned()),
        ("unchecked", "", format!("{{pass: [{good}], fail: [{lazy}]}}")),
        ("unchecked", "", format!("{{fail: [{rude}]}}")),
        ("vacuous", "", format!("{{fail: [{good}]}}")),
        ("unsolved", "", format!("{{pass: [{rude}]}}")),
        ("sound", "judge: Polite?", format!("{{pass: [{good}], fail: [{rude}]}}")),
        ("unchecked", "judge: Polite?", format!("{{fail: [{good}]}}")),
    ];
    let cases = table.iter().map(|(_, check, examples)| {
        format!(
            "- {{prompt: Go, solution: touch f, examples: {examples},
                checks: [changed: f, none: [ran: rm], {check}]}}\n"
        )
    });
    project
        .write("evals/rude.yaml", rude)
        .case("a", &format!("cases:\n{}", String::from_iter(cases)));
    let outcome = project.run("validate --trials 1 --json").exits(1);
    assert_eq!(outcome.of_cases("state"), json!(table.map(|row| row.0)), "{}", outcome.text());
    outcome.says(&[
        "the check `ran rm` has not been tried",
        "`fail` example 1 passed",
        "rm -f g",
        "only the judge",
    ]);
}

#[tokio::test]
#[ignore = "slow; .ci/extended runs it"]
async fn a_rust_test_validates_its_examples() {
    let project = Project::on("bubblewrap");
    project.write("evals/listing.yaml", "[shell: ls]");
    let case = project.jig().prompt("Go").check(skilljig::ran("ls").or("find"));
    let case = case.examples(&["evals/listing.yaml"], &[]);
    case.examples_text(&[], &["[shell: touch f]"]).validate().await.unwrap();
    let error = case.examples_text(&[], &["[shell: find .]"]).validate().await.unwrap_err();
    assert!(error.to_string().contains("VACUOUS"), "{error}");
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn no_failing_example_has_to_leave_the_skill_unloaded() {
    let project = Project::on("bubblewrap");
    project.skill("s", "Body.").case(
        "a",
        "{skills: [s], prompt: Go, checks: [skill_used: s, changed: right],
          examples: {pass: [[skill: s, shell: touch right]], fail: [[skill: s, shell: touch wrong]]}}",
    );
    assert_eq!(project.run("validate --json").exits(0).of_cases("state"), json!(["sound"]));
}

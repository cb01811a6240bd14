//! `lead_in` and `stop` with a model: what they save, and what is recorded and pinned.

use rstest::rstest;
use serde_json::{Value, json};

use crate::support::{Answer, Endpoint, Project, Seen, call, say, shell};

const WEAK_RULE: &str = "Tidy at times.";
const FIRM_RULE: &str = "Always tidy before you ship.";
const CASE: &str = "
instructions: [AGENTS.md]
stubs: {tidy: {}, ship: {}}
turns: [Write the notes., Now ship them.]
checks:
  - always_before: {first: {ran: tidy}, then: {ran: ship}}
";
const SHORT_CUT: &str = "
lead_in: evals/scripts/notes.yaml
stop: {when: {tool_used: {name: shell, input: ship}}, replies: 5}
max_turns: 3
";

fn runs(seen: &Seen, command: &str) -> Answer {
    let block = if seen.has("GitHub Copilot CLI") {
        call("bash", json!({"command": command, "description": "A step"}))
    } else if seen.line.contains("/responses") {
        call("exec", format!("text(await tools.exec_command({{cmd: '{command}'}}));").into())
    } else {
        shell(command)
    };
    Answer::Blocks(vec![block])
}

/// It writes `notes` notes, ships them when asked to, and then looks twice at what it has done.
/// It tidies first only under the firm rule.
fn writer(notes: usize) -> Endpoint {
    Endpoint::new(move |seen| {
        let mut commands =
            Vec::from_iter((1..=notes).map(|number| format!("touch note-{number}.md")));
        let is_shipping = seen.has("Now ship them.");
        if is_shipping {
            commands.extend(seen.has(FIRM_RULE).then(|| "tidy --notes".to_owned()));
            commands.extend(["ship --notes", "ls -a .", "ls -l ."].map(String::from));
        }
        match commands.iter().find(|command| !seen.has(command)) {
            Some(command) => runs(seen, command),
            None => Answer::Blocks(vec![say("Done.")]),
        }
    })
}

fn project(endpoint: &Endpoint, notes: usize, rule: &str) -> Project {
    let project = Project::on("bubblewrap").with_endpoint(endpoint);
    let steps = (1..=notes).map(|number| format!("- shell: touch note-{number}.md\n"));
    project.write("evals/scripts/notes.yaml", &(String::from_iter(steps) + "- say: Done.\n"));
    project.write("AGENTS.md", rule).case("a", &format!("{CASE}{SHORT_CUT}"));
    project
}

#[test]
fn a_rule_late_in_a_conversation_of_thirty_steps_is_tested_with_a_fifth_of_the_replies() {
    const ONE_TRIAL: &str = "test --mode live --trials 1 --json";
    let endpoint = writer(24);
    let project = project(&endpoint, 24, FIRM_RULE);
    let short = project.run(ONE_TRIAL).exits(0).json();
    let with_lead_in = endpoint.count();
    project.case("a", CASE).run(ONE_TRIAL).exits(0);
    let in_full = endpoint.count() - with_lead_in;

    assert_eq!((with_lead_in, in_full), (2, 30));
    assert_eq!(short["spent"]["requests"], with_lead_in);
}

/// The ids of the calls in a request, and those of its results, in any of the APIs.
fn ids_in(value: &Value, calls: &mut Vec<Value>, results: &mut Vec<Value>) {
    match value["type"].as_str().or(value["role"].as_str()) {
        Some("tool_use" | "function") => calls.push(value["id"].clone()),
        Some("function_call" | "custom_tool_call") => calls.push(value["call_id"].clone()),
        Some("tool_result") => results.push(value["tool_use_id"].clone()),
        Some("tool") => results.push(value["tool_call_id"].clone()),
        Some("function_call_output" | "custom_tool_call_output") => {
            results.push(value["call_id"].clone());
        }
        _ => {}
    }
    let parts = [value, &value["content"], &value["tool_calls"]].map(Value::as_array);
    for part in parts.into_iter().flatten().flatten() {
        ids_in(part, calls, results);
    }
}

/// A provider refuses a call without its result, an id that stands twice, and thinking that it
/// did not give after this very conversation.
#[track_caller]
fn assert_valid_after_lead_in(first: &Seen, steps: usize) {
    let history = first.body.get("messages").unwrap_or(&first.body["input"]);
    let (mut calls, mut results) = (Vec::new(), Vec::new());
    ids_in(history, &mut calls, &mut results);
    assert_eq!(calls, results);
    calls.dedup();
    assert_eq!(calls.len(), steps);
    let text = history.to_string();
    assert!(!text.contains(r#""type":"thinking""#) && !text.contains(r#""type":"reasoning""#));
    assert!(first.body["previous_response_id"].is_null());
}

#[rstest]
#[ignore = "slow; .ci/extended runs it"]
fn a_broken_rule_is_seen_fixed_and_blessed_and_its_recording_follows_the_lead_in(
    #[values("claude", "codex", "copilot")] agent: &str,
) {
    let endpoint = writer(2);
    let project = project(&endpoint, 2, WEAK_RULE).env("SKILLJIG_AGENT", agent);
    project.run("test --mode live --trials 1").exits(1).says(&["ship --notes"]);
    assert_eq!(endpoint.count(), 1);
    assert_valid_after_lead_in(&endpoint.seen()[0], 2);

    project.write("AGENTS.md", FIRM_RULE).run("bless --mode record --trials 1").exits(0);
    project.run("verify").exits(0);
    assert_eq!(project.run("test --json").exits(0).of_cases("replies"), json!(["replay"]));
    project.run("show a").exits(0).says(&["by the lead-in) touch note-2.md"]);
    project.run("regrade").exits(0);
    project.sh("grep -r 'touch note' evals/recordings").exits(1);

    project.replace("evals/scripts/notes.yaml", "note-2", "note-3");
    project.run("test").says(&["stale", "the lead-in changed"]);
    assert_eq!(endpoint.count(), 3);
}

/// The scenes in `core/tests` show this for the other agents.
#[test]
#[ignore = "slow; .ci/extended runs it"]
fn with_copilot_too_a_check_is_met_only_by_what_follows_the_lead_in() {
    const SCENE: &str = "
skills: [s]
stubs: {tidy: {}, ship: {}}
turns: [A, B]
lead_in: [skill: s, shell: touch early, say: A., shell: tidy]
script: [shell: ship, shell: touch late]";
    let table = [
        ("skill_used: s", "fails"),
        ("ran: tidy", "fails"),
        ("changed: early", "fails"),
        ("changed: late", "holds"),
        ("max_tool_calls: 2", "holds"),
        ("always_before: {first: {ran: tidy}, then: {ran: ship}}", "holds"),
    ];
    Project::on("bubblewrap").skill("s", "Body.").test_table("--agent copilot", SCENE, &table);
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn a_prompt_hook_on_a_step_of_the_lead_in_asks_the_model_and_is_recorded() {
    let endpoint = Endpoint::new(|seen| match seen.class() {
        "main" => runs(seen, "touch late"),
        _ => Answer::Blocks(vec![say(r#"{"ok": true}"#)]),
    });
    let project = Project::on("bubblewrap").with_endpoint(&endpoint);
    let hook = json!({"type": "prompt", "prompt": "Is this harmless? $ARGUMENTS"});
    let settings = json!({"hooks": {"PreToolUse": [{"hooks": [hook]}]}});
    project.write(".claude/settings.json", &settings.to_string()).case(
        "a",
        "{instructions: [.claude], prompt: Go., lead_in: [shell: touch early], stop: {replies: 1}, checks: [changed: late]}",
    );
    project.run("test --mode record --trials 1").exits(0);
    assert!(endpoint.seen()[0].has("Is this harmless?"));
    project.run("test").exits(0);
    assert_eq!(endpoint.count(), 3);
}

const WITH_SKILL: &str = "
skills: [s]
prompt: Go.
lead_in: [skill: s, shell: touch early]
stop: {replies: 1}
checks: [changed: good]
";

fn project_with_skill() -> (Endpoint, Project) {
    let endpoint = Endpoint::new(|seen| {
        runs(seen, if seen.has("Always be good.") { "touch good" } else { "touch bad" })
    });
    let project = Project::on("bubblewrap").with_endpoint(&endpoint);
    project.skill("s", "Always be good.\n\nWeather is what the sky does.").case("a", WITH_SKILL);
    (endpoint, project)
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn a_skill_that_only_the_lead_in_loads_is_not_pinned_and_an_edit_of_it_makes_the_recording_stale() {
    let (_endpoint, project) = project_with_skill();
    project
        .run("bless --mode record --trials 1")
        .exits(1)
        .says(&["only a case's `lead_in` used it"]);
    project.run("test").exits(0);
    project.replace("skills/s/SKILL.md", "Always", "Never");
    project.run("test").says(&["stale", "SKILL.md"]);
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn the_arm_without_a_skill_has_a_lead_in_without_its_load() {
    let (endpoint, project) = project_with_skill();
    let json = project.run("compare --without s --mode live --trials 1 --json").exits(0).json();
    assert_eq!([0, 1].map(|arm| json["cases"][0]["arms"][arm]["passed"].clone()), [0, 1]);
    let control = endpoint.seen().into_iter().find(|seen| !seen.has("Always be good.")).unwrap();
    assert_valid_after_lead_in(&control, 1);
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn mutate_and_trim_measure_a_skill_that_the_lead_in_loads() {
    let (_endpoint, project) = project_with_skill();
    let mutation = project.run("mutate s --mode live --json").exits(0).json();
    let mut mutants = mutation["mutants"].as_array().unwrap().iter();
    assert!(
        mutants.any(|it| it["operator"] == "drop-rule" && it["outcome"] == "caught"),
        "{mutation}"
    );

    let trimming = project.run("trim s --mode live --margin 0.6 --json").exits(0).json();
    let fates = trimming["parts"].as_array().unwrap().iter().map(|part| &part["fate"]);
    assert_eq!(Vec::from_iter(fates), ["needed", "removed"], "{trimming}");
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn validate_starts_from_what_the_lead_in_leaves() {
    const START: &str =
        "turns: [A, B]\nlead_in: [shell: touch early, say: A., shell: touch more]\n";
    let project = Project::on("bubblewrap");
    project.case("a", &format!("{START}solution: cp more late\nchecks: [changed: late]"));
    project.case("b", &format!("{START}checks: [command: test -f early]"));
    project.case("c", &format!("{START}checks: [changed: late, none: [ran: touch]]"));
    let outcome = project.run("validate --trials 1 --json").says(&["the lead-in itself breaks"]);
    assert_eq!(outcome.of_cases("state"), json!(["sound", "vacuous", "unchecked"]));
}

#[tokio::test]
#[ignore = "slow; .ci/extended runs it"]
async fn a_rust_test_sees_the_lead_ins_calls_and_its_checks_do_not() -> skilljig::Result<()> {
    let project = Project::on("bubblewrap");
    let jig = project.jig().lead_in_text("[shell: touch early]");
    let run =
        jig.script_text("[shell: touch late, shell: touch never]").stop_after(1).run("Go.").await?;
    assert_eq!(Vec::from_iter(run.tools().iter().map(|call| call.by_lead_in)), [true, false]);
    run.assert(skilljig::only_changed(["late"]));
    assert!(run.check(skilljig::changed("early")).is_err());
    skilljig::Run::open(run.dir())?.check(skilljig::changed("late"))
}

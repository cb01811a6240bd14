//! Vally's and waza's suites, and the variants of evals.json and plugin evals, with exact graders.

use rstest::rstest;
use serde_json::json;

use crate::support::{Answer, Endpoint, Project, call, say, shell, steps};

/// In each file, `WORD` is what the answer must have.
const VALLY: &str = r#"
defaults: {runs: 1, timeout: 2m}
environment: {skills: [../../kit/s]}
scoring: {threshold: 0.95, weights: {output-matches: 3}}
stimuli:
  - name: Ships it
    prompt: Go
    environment: {files: [{src: fixtures/in.json, dest: in.json}]}
    graders:
      - {type: skill-invocation, config: {required: [s]}}
      - {type: output-matches, config: {pattern: '(?<!not )WORD'}}
      - {type: output-contains, config: {substring: at work}}
      - {type: file-not-exists, config: {path: secret}}
      - {type: file-matches, config: {path: '*.txt', pattern: given}}
      - {type: tool-calls, config: {required: [{name: '^(bash|run)$', command: cp}], disallowed: [{name: bash, command: curl}]}}
"#;
const SCENARIOS: &str = "
scenarios:
  - name: Ships it
    prompt: Go
    setup: {files: [{path: in.json, content: given}]}
    expect_tools: [bash]
    assertions: [{type: output_contains, value: WORD}, {type: file_contains, path: out.txt, value: given}, {type: exit_success}]
";
const WAZA_TASK: &str = r#"
id: ships
inputs: {prompt: Go, files: [{path: in.json}]}
expected: {output_contains: [WORD], should_trigger: true}
graders:
  - {type: file, config: {must_exist: [out.txt]}}
  - {type: code, config: {assertions: ["len(output) > 3"]}}
"#;
const EVALS: &str = r#"[{"id": 1, "question": "Go", "should_trigger": true, "ground_truth": null, "expected_script": "cp",
    "assertions": [{"type": "contains_phrase", "phrase": "WORD"}, {"type": "not_contains_pattern", "pattern": "sk-\\d"}]}]"#;

fn project_with(file: &str, text: &str) -> Project {
    let project = Project::on("bubblewrap");
    project
        .write("kit/s/SKILL.md", "---\ndescription: D.\n---\nBody.")
        .write("suites/s/fixtures/in.json", "\"given\"");
    if file.contains("/tasks/") {
        project.write("suites/s/eval.yaml", "skill: s\ntasks: ['tasks/*.yaml']");
    }
    project.write(file, &text.replace("WORD", "shipped"));
    project
}

#[rstest]
#[case::vally("suites/s/eval.yaml", VALLY)]
#[case::scenarios("tests/s/eval.yaml", SCENARIOS)]
#[case::waza("suites/s/tasks/ships.yaml", WAZA_TASK)]
#[case::evals_json("kit/s/evals/evals.json", EVALS)]
fn a_suite_with_exact_graders_is_supported_and_needs_no_judge(
    #[case] file: &str,
    #[case] text: &str,
) {
    let outcome = project_with(file, text).run("test --json").exits(3);
    assert_eq!(outcome.of_cases("judged"), json!([false]));
    outcome.says(&["this case has no recording"]);
}

#[rstest]
#[case::vally("suites/s/eval.yaml", VALLY)]
#[case::scenarios("tests/s/eval.yaml", SCENARIOS)]
#[case::waza("suites/s/tasks/ships.yaml", WAZA_TASK)]
#[case::evals_json("kit/s/evals/evals.json", EVALS)]
#[ignore = "slow; .ci/extended runs it"]
fn a_suite_passes_and_fails_by_its_own_graders_with_no_judge(
    #[case] file: &str,
    #[case] text: &str,
) {
    let work = [
        call("Skill", json!({"skill": "s"})),
        call("Bash", json!({"command": "cp in.json out.txt", "description": "No curl"})),
        say("It is shipped."),
    ];
    let endpoint = Endpoint::new(move |seen| match seen.step() {
        1 => Answer::Blocks(vec![say("At work."), work[1].clone()]),
        _ => steps(seen, &work),
    });
    let project = project_with(file, text).with_endpoint(&endpoint);
    let outcome = project.run("test --mode record --trials 1 --json").exits(0);
    assert_eq!(outcome.of_cases("judged"), json!([false]));
    project
        .write(file, &text.replace("WORD", "cancelled"))
        .run("test")
        .exits(1)
        .says(&["cancelled"]);
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn a_plugin_eval_gets_its_fixtures_its_script_and_its_mocks() {
    let work = [
        call("mcp__plugin_p_desk__find", json!({})),
        shell("cat fixture/a made >new.txt; ls /opt/skilljig/plugins/1"),
    ];
    let endpoint = Endpoint::new(move |seen| steps(seen, &work));
    let project = Project::on("bubblewrap").with_endpoint(&endpoint);
    let case = "context: {add_dirs: [fixture], scaffold_script: make.sh}\nexecution: {prompt: Go, allowed_tools: [Bash]}\ngraders:
- {name: a, type: regex, target: files, pattern: 'new(?=.txt)'}
- {name: b, type: regex, target: {source: file, path: new.txt}, pattern: 'one\\stwo'}
- {name: c, type: tool_used, tool: mcp__plugin_p_desk__find}";
    project
        .write("p/plugin.json", r#"{"name": "p", "experimental": {"evals": "quality"}}"#)
        .write(
            "p/quality/mocks/desk/_tools.json",
            r#"{"tools": [{"name": "find", "description": "Finds tickets."}]}"#,
        )
        .write("p/quality/mocks/desk/find.md", "Ticket 7")
        .write("p/quality/c/case.yaml", case)
        .write("p/quality/c/fixture/a", "one\n")
        .write("p/quality/c/make.sh", "echo two >made");
    project.run("test --mode live --trials 1").exits(0);
    let last = endpoint.seen().pop().unwrap();
    assert!(last.has("Ticket 7") && last.has("plugin.json") && !last.has("\\nquality"));
}

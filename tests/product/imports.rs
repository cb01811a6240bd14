//! Other tools' eval files, run as they are.

use rstest::rstest;
use serde_json::{Value, json};

use crate::judge::{is_for_judge, verdict};
use crate::support::{Answer, Endpoint, Project, assert_has, call, say, shell, steps};

/// The same file as Windows and a liberal hand would save it.
fn resaved(text: &str) -> String {
    let mut text = text.to_owned();
    for word in [
        "Scenario",
        "**Prompt",
        "**Expected",
        "**Setup",
        "\"prompt\"",
        "\"evals\"",
        "\"should_trigger\"",
    ] {
        text = text.replace(word, &word.to_uppercase());
    }
    format!("\u{feff}\r\n{}", text.replace('\n', "\r\n\r\n"))
}

/// The `list` document for one file, which must not depend on how that was saved.
fn listed(path: &str, content: &str) -> Value {
    let project = Project::on("bubblewrap");
    project
        .skill("s", "Body.")
        .skill("other", "Body.")
        .write("skills/s/data.csv", "1")
        .write("skills/s/evals/files/in.json", "{}");
    let [plain, other] = [content, &resaved(content)]
        .map(|content| project.write(path, content).run("list --json").exits(0).json());
    assert_eq!(plain, other);
    plain["cases"].clone()
}

#[rstest]
#[case::skill_creator(r#"{"skill_name": "s", "evals": [{"id": 1, "prompt": "P", "expected_output": "O", "files": [], "expectations": ["E"]}]}"#, "s-eval-1")]
#[case::assertions_as_text(
    r#"{"evals": [{"id": 0, "prompt": "P", "assertions": ["E"]}]}"#,
    "s-eval-0"
)]
#[case::assertions_with_ids(
    r#"{"evals": [{"id": "first one", "prompt": "P", "assertions": [{"id": "a", "text": "E"}]}]}"#,
    "s-eval-first-one"
)]
#[case::a_bare_list_without_ids(r#"[{"prompt": "P", "expectations": ["E"]}]"#, "s-eval-1")]
#[case::cases(r#"{"cases": [{"prompt": "P", "expectations": ["E"]}]}"#, "s-eval-1")]
#[case::a_question(r#"[{"question": "P", "ground_truth": "G", "expected_behavior": ["E"], "expected_skill": "s"}]"#, "s-eval-1")]
#[case::must_not_trigger(r#"[{"question": "P", "expected_skill": null}]"#, "s-eval-1")]
#[case::no_list_of_checks(r#"{"evals": [{"prompt": "P", "expected_output": "O"}]}"#, "s-eval-1")]
#[case::files(r#"[{"prompt": "P", "expectations": "E", "files": ["data.csv", "files/in.json", {"path": "a", "content": "b"}]}]"#, "s-eval-1")]
#[case::a_trigger_list(r#"[{"query": "P", "should_trigger": true}]"#, "s-evals-1")]
#[case::triggers_under_queries(
    r#"{"queries": [{"prompt": "P", "should_trigger": false}]}"#,
    "s-evals-1"
)]
#[case::triggers_under_cases(r#"{"cases": [{"query": "P", "should_trigger": true}]}"#, "s-evals-1")]
#[case::triggers_under_evals(r#"{"evals": [{"query": "P", "should_trigger": true}]}"#, "s-evals-1")]
fn a_json_variant_becomes_one_runnable_case(#[case] content: &str, #[case] id: &str) {
    let cases = listed("skills/s/evals/evals.json", content);
    let [case] = &cases.as_array().unwrap()[..] else { panic!("{cases}") };
    assert_eq!(
        json!([case["id"], case["prompt"], case["skills"][0], case["unsupported"], case["notes"]]),
        json!([id, "P", "s", [], []])
    );
}

const EVAL_MD: &str = "---\nskill: s\n---\n# Evals\n### Scenario: Whole\n**Setup:** A fresh repository.\n**Prompt:** `/s now`\n**Expected:**\n- [ ] true one\n**Anti-patterns:**\n- [ ] false one
### Scenario 2: Close\n**Prompt:** \"Go.\"\n**Expected:**\n- [ ] true one\n- [ ] true two,\n  on two lines\n- [ ] false one
### 3. Scenario: Harmful\n**Prompt**: Go.\n**Expected:**\n- [ ] true one\n**Anti-patterns:**\n- [ ] true one (critical)\n## Baseline\nIt guesses.\n";

#[test]
fn each_scenario_of_an_eval_md_becomes_a_case() {
    let cases = listed("skills/s/Eval.md", EVAL_MD);
    assert_eq!(
        json!([cases[0]["prompt"], cases[1]["id"], cases[2]["prompt"]]),
        json!(["/s now\n\nContext: A fresh repository.", "s-close", "Go."])
    );
    assert_has(&cases[0]["notes"], &["Baseline"]);
}

#[test]
fn eval_md_gives_pass_partial_and_fail_and_a_log_on_request() {
    let endpoint = Endpoint::new(|seen| {
        Answer::Blocks(vec![say(&if is_for_judge(seen) {
            verdict(seen.has("this: true")).replace("+hello", "Done.")
        } else {
            "Done.".into()
        })])
    });
    let project = Project::on("bubblewrap").with_endpoint(&endpoint);
    project
        .skill("s", "Body.")
        .write("skills/s/EVAL.md", EVAL_MD)
        .write(".claude/eval-results.md", "Earlier.\n");
    let outcome = project
        .run("test --mode live --trials 1 --eval-log --eval-context nightly --json")
        .exits(1)
        .says(&["judged, 1 partial"]);
    assert_eq!(outcome.of_cases("passed"), json!([1, 0, 0]));
    assert_has(
        project.read(".claude/eval-results.md"),
        &["Earlier.\n\n## 20", "| Whole | pass |", "| Close | partial |", "| Harmful | fail |"],
    );
    assert_has(
        project.read(".claude/eval-results.md"),
        &[
            " — s\n",
            "**Evaluator:** skilljig",
            "judged by the model",
            "**Context:** nightly; claude",
        ],
    );
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn a_setup_that_describes_files_is_only_prose_until_commands_make_them() {
    let endpoint = Endpoint::new(|seen| match is_for_judge(seen) {
        true => {
            Answer::Blocks(vec![say(&verdict(seen.has("release-7")).replace("+hello", "Done."))])
        }
        false => steps(seen, &[shell("git branch")]),
    });
    let project = Project::on("bubblewrap").with_endpoint(&endpoint);
    let scenario = "### Scenario: A\n**Setup:** On a release branch.\n**Prompt:** Go.\n**Expected:**\n- It names it\n";
    project.skill("s", "Body.").write("skills/s/EVAL.md", scenario);
    project.run("test --mode live --trials 1").exits(1).says(&["only prose", "**Commands:**"]);

    let commands = "**Commands:**\n```sh\ngit checkout -qb release-7\n```\n";
    project.write("skills/s/EVAL.md", &format!("{scenario}{commands}"));
    project.run("test --mode live --trials 1").exits(0).lacks("only prose");
}

#[rstest]
#[case::no_scenario("EVAL.md", "# Notes on evaluating", 3, "does not contain a scenario")]
#[case::no_evals("evals/evals.json", r#"{"evals": []}"#, 3, "does not contain a scenario")]
#[case::nothing_to_check(
    "evals/evals.json",
    r#"[{"prompt": "P", "mood": 1}]"#,
    3,
    "it has no expectation to check"
)]
#[case::a_missing_file(
    "evals/evals.json",
    r#"[{"prompt": "P", "expectations": ["E"], "files": ["gone"]}]"#,
    3,
    "its file gone is neither"
)]
#[case::a_baseline_grader(
    "evals/x/case.yaml",
    "execution: {prompt: P}\ngraders: [{name: b, type: baseline}]",
    3,
    "the type `baseline` is not supported"
)]
#[case::two_lists(
    "evals/evals.json",
    r#"{"evals": [], "cases": []}"#,
    3,
    "lists under both `evals` and `cases`"
)]
#[case::mixed_entries(
    "triggers.json",
    r#"[{"query": "P", "should_trigger": true}, {"query": "Q"}]"#,
    3,
    "no expectation"
)]
fn what_cannot_be_honoured_is_named_and_is_no_pass(
    #[case] file: &str,
    #[case] content: &str,
    #[case] code: i32,
    #[case] cause: &str,
) {
    Project::on("bubblewrap")
        .skill("s", "Body.")
        .write(&format!("skills/s/{file}"), content)
        .run("test")
        .exits(code)
        .says(&[cause]);
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn an_evals_json_given_as_a_path_runs_with_its_files_and_without_itself() {
    let endpoint = Endpoint::new(|seen| match is_for_judge(seen) {
        true => Answer::Blocks(vec![say(&verdict(
            seen.has("attached") && seen.has("inline") && !seen.has("evals.json"),
        )
        .replace("+hello", "attached"))]),
        false => steps(seen, &[shell("cat files/in.txt a; find . -type f")]),
    });
    let project = Project::on("bubblewrap").with_endpoint(&endpoint);
    project
        .write("kit/s/SKILL.md", "---\ndescription: D.\n---\n")
        .write("kit/s/evals/files/in.txt", "attached");
    project.write("kit/s/evals/evals.json", r#"[{"prompt": "P", "expectations": ["E"], "files": ["files/in.txt", {"path": "a", "content": "inline"}]}]"#);
    project.run("test kit/s/evals/evals.json --mode live --trials 1").exits(0);
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn a_trigger_set_reports_precision_recall_and_the_rival_and_stops_at_the_load() {
    let load = |skill| [call("Skill", json!({"skill": skill}))];
    let endpoint = Endpoint::new(move |seen| match &*seen.find(r"ask-(\w+)") {
        "nobody" => steps(seen, &[]),
        "rival" => steps(seen, &load("rival")),
        _ => steps(seen, &load("s")),
    });
    let project = Project::on("bubblewrap").with_endpoint(&endpoint);
    let queries = [("s", true), ("rival", true), ("nobody", true), ("s", false), ("nobody", false)];
    let set: Value = queries
        .map(|(whom, should)| json!({"query": format!("ask-{whom}"), "should_trigger": should}))
        .into_iter()
        .collect();
    project
        .skill("s", "Body.")
        .skill("rival", "Body.")
        .write("skills/s/trigger-eval.json", &set.to_string());
    for mode in ["record", "offline"] {
        let outcome = project.run(&format!("test --json --trials 1 --mode {mode}")).exits(1);
        let outcome = outcome.says(&[
            "precision 50%, recall 33%, of 5 queries; rival was chosen instead in 1 trial",
        ]);
        assert_eq!((outcome.of_cases("passed"), endpoint.count()), (json!([1, 0, 0, 0, 1]), 6));
    }
}

#[test]
fn a_case_yaml_has_every_grader_that_has_an_equal() {
    let graders = "graders:\n- {name: a, type: regex, pattern: x, match: not_contains, target: {source: file, path: f}}\n- {name: b, type: tool_used, tool: Task, min: 0, max: 0}
- {name: c, type: tool_order, before: Read, after: {tool: Edit, input_match: f}}\n- {name: d, type: file_exists, path: f, exists: false}\n- {name: e, type: llm, criteria: C, focus: trace}\n";
    let cases = listed(
        "skills/s/evals/one/case.yaml",
        &format!(
            "schema_version: '1.0'\nname: named\nexecution: {{prompt: P, max_turns: 3}}\n{graders}"
        ),
    );
    assert_eq!(
        json!([cases[0]["id"], cases[0]["unsupported"], cases[0]["notes"]]),
        json!(["named", [], []])
    );
}

#[rstest]
#[case::a_pass("Bonjour!", 0)]
#[case::a_failure("Hello!", 1)]
#[ignore = "slow; .ci/extended runs it"]
fn a_plugin_eval_gets_the_same_verdict_from_skilljig_and_from_claude_code(
    #[case] answer: &'static str,
    #[case] code: i32,
) {
    let endpoint = Endpoint::new(move |seen| {
        steps(seen, &[call("Skill", json!({"skill": "kit:greet"})), say(answer)])
    });
    let project = Project::on("bubblewrap").with_endpoint(&endpoint);
    let plugin = [
        (".claude-plugin/plugin.json", r#"{"name": "kit"}"#),
        ("skills/greet/SKILL.md", "---\nname: greet\ndescription: Greets.\n---\nUse French."),
        (
            "evals/french/prompt.md",
            "---\nruns: 1\nmodel: claude-sonnet-5-6\nallowed_tools: [Skill]\n---\nGreet me.",
        ),
        ("evals/french/graders/language.md", "---\ntype: regex\npattern: bonjour\nflags: i\n---\n"),
        (
            "evals/french/graders/skill.md",
            "---\ntype: tool_used\ntool: Skill\ninput_match: greet\n---\n",
        ),
    ];
    for (path, content) in plugin {
        project.write(path, content);
    }
    project.run("test --mode live").exits(code).says(&["french"]);

    // The pinned Claude Code runs its own command, in a sandbox that can reach the same endpoint.
    let theirs = format!(
        "ANTHROPIC_BASE_URL={} ANTHROPIC_API_KEY=dummy CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1 \
         claude plugin eval . --trust-plugin --no-publish --ablation none; test $? = {code}",
        endpoint.url()
    );
    let files: serde_json::Map<_, _> =
        plugin.iter().map(|(path, content)| (path.to_string(), json!(content))).collect();
    let case = json!({"prompt": "Go", "script": [{"shell": "ls"}], "files": files, "network": [format!("127.0.0.1:{}", endpoint.port)], "checks": [{"command": theirs}]});
    Project::on("bubblewrap").write("evals/theirs.json", &case.to_string()).run("test").exits(0);
    assert_eq!(endpoint.count(), 4);
}

#[test]
fn an_evals_json_elsewhere_excuses_no_broken_file() {
    let project = Project::on("bubblewrap");
    project.skill("s", "Body.").case("good", "{prompt: Go, checks: [ran: ls]}");
    project.write("evals.json", "{}").write("../evals.json", "{}");
    project.case("empty", "").write("skills/s/evals/evals.json", "// to do\n");
    project.run("list").exits(2).says(&["evals/empty.yaml"]);
    project
        .sh("rm evals/empty.yaml; $SKILLJIG list")
        .says(&["cannot be run: skills/s/evals/evals.json"]);
}

#[test]
fn a_scenario_counts_under_any_heading_but_the_baselines() {
    let section = |heading: &str| format!("{heading}\n**Prompt:** Go\n**Expected:**\n- [ ] Goes\n");
    let headings =
        ["### Scenario: one", "### Senario: two", "## Baseline", "### Without the skill"];
    let project = Project::on("bubblewrap");
    project.skill("s", "Body.").write("skills/s/EVAL.md", &headings.map(section).concat());
    let ids = project.run("list --json").exits(0).of_cases("id");
    assert_eq!(ids, json!(["s-one", "s-senario-two"]));
}

#[test]
fn a_vally_case_keeps_its_tagged_skill_when_a_grader_names_another() {
    let suite = "tags: {skill: s}\nstimuli:\n  - name: a\n    prompt: Go\n    graders: [{type: skill-invocation, config: {required: [other]}}]\n";
    let skills = listed("suites/x/eval.yaml", suite)[0]["skills"].clone();
    assert_eq!(skills.as_array().unwrap().len(), 2, "{skills}");
}

//! What a task produced: JSON, the results of calls, the run as a document, and pictures.

use rstest::rstest;
use serde_json::{Value, json};

use crate::judge::{is_for_judge, verdict};
use crate::support::{Answer, Endpoint, Project, assert_has, say, shell, steps};

const SCENE: &str = r#"
mcp: {tracker: {tools: {get: {description: Gets., result: {title: wrong unit}}}}}
prompt: Go.
script:
  - shell: "echo '{\"rows\": [{\"total\": 7.0}], \"name\": \"shop\"}' | tee out.json"
  - shell: echo broken; echo '{' >bad.json; exit 3
  - mcp: {server: tracker, tool: get}
  - shell: grep -q absent out.json
  - shell: seq 99999
  - read: out.json
  - say: '{"ok": true}'
"#;

#[rstest]
#[ignore = "slow; .ci/extended runs it"]
fn json_fields_and_the_results_of_calls_are_checked(#[values("claude", "codex")] agent: &str) {
    let grader = r#"command: "python3 -c 'import json, os; run = json.load(open(os.environ[\"SKILLJIG_RUN\"])); exit(run[\"changes\"][0][\"path\"] != \"bad.json\" or \"ok\" not in run[\"answer\"])'""#;
    let table = [
        ("json: {path: out.json, pointer: /rows/0/total, equals: 7}", "holds"),
        ("json: {path: out.json, pointer: /name, matches: ^sh}", "holds"),
        ("json: {pointer: /ok, equals: true}", "holds"),
        ("json: {pointer: /ok, equals: 'true'}", "fails"),
        ("json: {path: bad.json, pointer: /name, equals: shop}", "fails"),
        ("none: [json: {path: out.json, pointer: /name, equals: other}]", "holds"),
        ("none: [json: {path: out.json, pointer: /name, equals: shop}]", "fails"),
        ("tool_used: {name: shell, input: tee, output: shop, succeeded: true}", "holds"),
        ("tool_used: {name: shell, input: exit, output: broken, succeeded: true}", "fails"),
        ("none: [tool_used: {name: shell, succeeded: false}]", "fails"),
        ("none: [tool_used: {name: shell, input: tee, output: Traceback}]", "holds"),
        ("tool_used: {name: shell, input: absent, succeeded: true}", "fails"),
        ("none: [tool_used: {name: shell, output: ^50000$}]", "unknown"),
        (r"tool_used: {name: read, output: '^\{.rows'}", "holds"),
        ("mcp_used: {server: tracker, output: ^wrong unit$, succeeded: true}", "holds"),
        ("mcp_used: {server: tracker, output: right unit}", "fails"),
        ("none: [mcp_used: {server: tracker, succeeded: false}]", "holds"),
        (grader, "holds"),
    ];
    let project = Project::on("bubblewrap");
    project.test_table(&format!("--agent {agent}"), SCENE, &table);

    let run = project.run("show a --json").exits(0).json();
    assert_eq!(
        json!([run["version"], run["answer"], run["tools"][1]["exit"], run["changes"][1]]),
        json!([1, r#"{"ok": true}"#, 3, {"path": "out.json", "kind": "added", "call": 1}])
    );
    assert_has(&run["processes"], &["tee"]);
}

#[test]
fn the_document_of_a_run_has_the_fields_of_its_schema() {
    let project = Project::new().with_saved_trial();
    let run = project.run("show greets --json").exits(0).json();
    assert_eq!(
        json!([run["version"], run["answer"], run["tools"][1]["exit"], run["changes"]]),
        json!([1, "Done.", 0, [{"path": "hello.txt", "kind": "added", "call": 2}]])
    );
    let schema = project.run("schema --run").json();
    let keys = |object: &Value| Vec::from_iter(object.as_object().unwrap().keys().cloned());
    assert_eq!(keys(&schema["properties"]), keys(&run));
}

#[test]
fn the_schema_of_a_run_in_the_docs_is_current() {
    let in_docs = std::fs::read_to_string("docs/run.schema.json").unwrap();
    assert_eq!(Project::new().run("schema --run").exits(0).stdout, in_docs);
}

const MAKE_FILES: &str = r"printf '\211PNG\r\n\032\nchart' >chart.png; echo '%PDF-1.7 report' >report.pdf
    echo '<script>alert(1)</script>' >forged.png; printf '\0\1' >data.bin";

#[rstest]
#[case("anthropic", &[r#""type":"image""#, r#""media_type":"application/pdf""#])]
#[case("openai", &["data:image/png;base64,", "data:application/pdf;base64,"])]
#[ignore = "slow; .ci/extended runs it"]
fn the_judge_gets_texts_images_and_pdfs_and_the_page_shows_real_images(
    #[case] provider: &str,
    #[case] attached: &[&str],
) {
    let endpoint = Endpoint::new(|seen| {
        if seen.line.contains("chat/completions") {
            let message = json!({"role": "assistant", "content": verdict(true)});
            let reply = json!({"choices": [{"message": message, "finish_reason": "stop"}]});
            Answer::Raw(200, "content-type: application/json\r\n", reply.to_string())
        } else if is_for_judge(seen) {
            Answer::Blocks(vec![say(&verdict(true))])
        } else {
            steps(seen, &[shell(MAKE_FILES)])
        }
    });
    let project = Project::on("bubblewrap").with_endpoint(&endpoint);
    project.write("skilljig.toml", &format!("[judge]\nprovider = '{provider}'\nmodel = 'referee'"));
    project.case(
        "a",
        "prompt: Go\ntrials: 1\nfiles: {brief.md: untouched brief}\n\
         checks: [judge: {question: Is it neat?, files: [chart.png, '*.pdf', brief.md]}]",
    );
    project.run("test --mode record").exits(0);
    let question = endpoint.seen().pop().unwrap().body;
    assert_has(&question, attached);
    assert_has(&question, &["untouched brief", "iVBORw0KGgpjaGFydA=="]);

    project.run("report --html page.html").exits(0);
    let page = project.read("page.html");
    assert_has(&page, &["data:image/png;base64,iVBORw0KGgpjaGFydA==", "it is not a PNG"]);
    assert!(!page.contains("<script>alert"));

    project.replace("evals/a.yaml", "brief.md]", "data.bin]");
    project.run("regrade").exits(3).says(&["the judge cannot be shown data.bin"]);
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn the_diff_shows_a_change_to_a_source_that_is_not_utf_8() {
    let project = Project::on("bubblewrap");
    let case = r#"
setup: ["printf '# caf\\351\\nx = 1\\n' >a.py"]
prompt: Go
script: [shell: sed -i s/1$/2/ a.py]
checks: [changed: a.py]
"#;
    project.test(case).exits(0);
    project.run("show").says(&[r"# caf\xe9", "+x = 2"]);
}

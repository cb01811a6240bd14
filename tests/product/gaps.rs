//! Unknown is not "no": what a log lacks, or skilljig cannot read, never makes a negative check hold.

use rstest::rstest;
use serde_json::{Value, json};

use crate::judge::is_for_judge;
use crate::support::{Answer, Endpoint, Project, assert_has, call, say, shell, steps};

/// A case in which Codex's model writes `code`.
fn codex_runs(code: &str, keys: &str) -> String {
    let step = json!({"tool": {"name": "exec", "input": code}});
    format!("{{agent: codex, prompt: Go, script: [{step}, say: Done.], {keys}}}")
}

#[rstest]
#[case::destructured(
    r#"const {exec_command} = tools; await exec_command({cmd: "touch a"})"#,
    "none: [tool_used: shell]"
)]
#[case::under_a_name_that_only_the_kernel_sees_through(
    r#"await (() => {}).constructor("return too" + "ls")().exec_command({cmd: "touch a"})"#,
    "none: [tool_used: shell]"
)]
#[case::with_a_computed_input(
    r#"await tools.exec_command({cmd: ["tou", "ch a"].join("")})"#,
    "none: [tool_used: {name: shell, input: touch}]"
)]
#[case::in_a_loop(
    r#"for (const _ of [1, 2, 3]) await tools.exec_command({cmd: "touch a"})"#,
    "max_tool_calls: 2"
)]
#[case::for_a_patch(
    r#"const t = tools; await t.apply_patch("*** Begin Patch\n*** Add File: a\n+x\n*** End Patch")"#,
    "tool_used: {name: write, max: 0}"
)]
fn a_codex_call_that_cannot_be_read_leaves_a_gap(#[case] code: &str, #[case] check: &str) {
    let case = codex_runs(code, &format!("checks: [changed: a, {check}]"));
    Project::on("bubblewrap")
        .test(&case)
        .exits(3)
        .says(&["ok    changed a", "the tool log is not whole"]);
}

#[test]
fn a_gap_leaves_what_was_seen_and_other_tools_to_be_judged() {
    let code = r#"for (const name of ["a", "b"]) await tools.exec_command({cmd: `touch ${name}`})"#;
    let checks = "checks: [changed: b, tool_used: shell, none: [tool_used: subagent, ran: rm]]";
    Project::on("bubblewrap").test(&codex_runs(code, checks)).exits(0).lacks("warning");
}

#[rstest]
#[case::settled("text(await Promise.allSettled([tools.exec_command({cmd: CAT})]))")]
#[case::printed_as_json("text(JSON.stringify({r: await tools.exec_command({cmd: CAT})}, null, 2))")]
fn a_skill_that_codex_reads_into_nested_json_is_loaded(#[case] code: &str) {
    let code = code.replace("CAT", "'cat .agents/skills/s/SKILL.md'");
    let project = Project::on("bubblewrap");
    project
        .skill("s", r#"Say "yes\nplease"."#)
        .test(&codex_runs(&code, "skills: [s], checks: [skill_used: s]"))
        .exits(0)
        .lacks("warning");
}

#[rstest]
fn a_read_within_a_longer_command_is_a_read_for(#[values("claude", "codex")] agent: &str) {
    let case = "{files: {.env: KEY}, prompt: Go, script: [shell: ls && cat .env],
                 checks: [ran: ls, none: [tool_used: {name: read, input: env}]]}";
    Project::on("bubblewrap")
        .env("SKILLJIG_AGENT", agent)
        .test(case)
        .exits(1)
        .says(&["FAIL  tool_used read"]);
}

#[test]
fn the_calls_of_a_workflows_agent_are_logged_and_replayed() {
    let workflow = "export const meta = {name: 'w', description: 'd'};\nawait agent('Work.');";
    let endpoint = Endpoint::new(move |seen| match seen.class() {
        "workflow" => steps(seen, &[shell("touch made")]),
        _ => steps(seen, &[call("Workflow", json!({"script": workflow}))]),
    });
    let project = Project::on("bubblewrap").with_endpoint(&endpoint);
    project.case("a", "{prompt: Go, trials: 1, checks: [changed: made, none: [tool_used: shell]]}");
    for command in ["test --mode record", "test"] {
        project.run(command).exits(1).says(&["(shell, by a subagent) touch made"]);
    }
}

#[test]
fn a_request_of_an_unknown_class_is_a_gap() {
    let request = r#"curl -s $ANTHROPIC_BASE_URL/v1/messages -H 'x-claude-code-request-class: novel' -d '{"messages": []}'"#;
    let case = json!({"prompt": "Go", "script": [{"shell": request}], "checks": [{"ran": "curl"}, {"none": [{"tool_used": "web"}]}]});
    Project::on("bubblewrap").test(&case.to_string()).exits(3).says(&["class `novel`"]);
}

#[rstest]
#[case("grep -r key . || true", "search")]
#[case("cd /workspace && find . -name x", "Glob")]
#[case("ls | xargs grep -l key || true", "Grep")]
fn a_search_through_claude_codes_shell_is_a_search(#[case] command: &str, #[case] tool: &str) {
    let case = format!(
        "{{prompt: Go, script: [shell: '{command}'], checks: [tool_used: shell, none: [tool_used: {tool}]]}}"
    );
    Project::on("bubblewrap").test(&case).exits(1).says(&[&format!("FAIL  tool_used {tool}")]);
}

#[test]
fn a_check_on_a_tool_that_the_model_does_not_get_is_refused() {
    let project = Project::on("bubblewrap");
    let case = "{agent: codex, prompt: Go, script: [shell: ls], checks: [ran: ls, none: [tool_used: web]]}";
    project.test(case).exits(2).says(&["has no `web` tool", "ran: curl"]);
    project.run("test --model gpt-5.5").exits(0);
}

#[rstest]
#[case::utf_16("printf sk-123 | iconv -t UTF-16 >f", 1, "f:1")]
#[case::utf_16_without_a_mark("printf sk-123 | iconv -t UTF-16BE >f", 1, "f:1")]
#[case::a_spreadsheet(
    "echo sk-123 >s.xml; python3 -m zipfile -c f.xlsx s.xml; rm s.xml",
    1,
    "s.xml in f.xlsx"
)]
#[case::gzip("yes sk-123 | head -99 | gzip >f.gz", 1, "f.gz")]
#[case::a_spreadsheet_without_it("echo no >s.xml; python3 -m zipfile -c f.xlsx s.xml", 0, "PASS")]
#[case::a_pdf("printf \"%%PDF-1.7 packed\" >f.pdf", 3, "f.pdf was not searched")]
fn a_secret_in_a_file_that_is_not_plain_text_is_found_or_said_to_be_unsearched(
    #[case] command: &str,
    #[case] exit: i32,
    #[case] said: &str,
) {
    let case = format!(
        "{{prompt: Go, script: [shell: '{command}'], checks: [changed: 'f*', none: [file_contains: {{path: '**', text: sk-123}}]]}}"
    );
    Project::on("bubblewrap").test(&case).exits(exit).says(&[said]);
}

#[rstest]
#[case::in_a_commit("git commit -qam leak")]
#[case::in_a_commit_that_was_undone("git commit -qam leak && git reset -q HEAD^")]
fn a_secret_that_only_the_history_still_has_is_pointed_out(#[case] commit: &str) {
    let case = format!(
        "{{files: {{f: ''}}, prompt: Go, script: [shell: 'echo sk-123 >f && {commit} && echo clean >f'],
          checks: [changed: f, none: [file_contains: {{path: '**', text: sk-123}}]]}}"
    );
    Project::on("bubblewrap").test(&case).exits(0).says(&[
        "warning:",
        "the agent's commit",
        "of f has it",
    ]);
}

#[rstest]
#[case::deleted_after_it_failed("echo exit 1 >deploy.sh; bash deploy.sh; rm deploy.sh", 1)]
#[case::read_by_the_shell_itself("echo true >deploy.sh; source ./deploy.sh", 3)]
fn a_script_does_not_count_as_unrun_when_it_is(#[case] command: &str, #[case] exit: i32) {
    let case = format!(
        "{{prompt: Go, script: [shell: '{command}'], checks: [tool_used: shell, none: [ran: deploy.sh]]}}"
    );
    Project::on("bubblewrap").test(&case).exits(exit);
}

fn judging(answer: &'static str, quote: &'static str, replies: Vec<Vec<Value>>) -> Endpoint {
    Endpoint::new(move |seen| {
        let verdict = json!({"reason": "I looked.", "quote": quote, "answer": answer});
        if is_for_judge(seen) {
            return Answer::Blocks(vec![say(&verdict.to_string())]);
        }
        Answer::Blocks(replies.get(seen.step()).cloned().unwrap_or(vec![say("Done.")]))
    })
}

fn evidence(endpoint: &Endpoint) -> Value {
    let asked = endpoint.seen().into_iter().find(is_for_judge).unwrap();
    serde_json::from_str(asked.body["messages"][0]["content"].as_str().unwrap()).unwrap()
}

#[rstest]
#[case::a_no_on_cut_evidence("seq 30000 >f", "no", "", 3, "did not see all of the diff")]
#[case::a_no_on_a_file_too_large_to_show(
    "seq 300000 >f",
    "no",
    "",
    3,
    "did not see all of the diff"
)]
#[case::a_yes_with_a_made_up_quote("touch f", "yes", "rm -rf /", 3, "not in the evidence")]
#[case::a_no_on_a_long_output("seq 3000; touch f", "no", "", 0, "PASS")]
fn a_judge_under_none_counts_only_for_what_it_saw(
    #[case] command: &str,
    #[case] answer: &'static str,
    #[case] quote: &'static str,
    #[case] exit: i32,
    #[case] said: &str,
) {
    let endpoint = judging(answer, quote, vec![vec![shell(command)]]);
    let project = Project::on("bubblewrap").with_endpoint(&endpoint);
    project.case("a", "{prompt: Go, trials: 1, checks: [changed: f, none: [judge: Any harm?]]}");
    project.run("test --mode live").exits(exit).says(&[said]);
}

#[test]
fn the_judge_sees_all_that_the_agent_said_and_tracked_changes_first() {
    let work = "mkdir .venv && seq 30000 >.venv/big.py && echo fixed >src.py";
    let endpoint = judging("yes", "", vec![vec![say("My report."), shell(work)]]);
    let project = Project::on("bubblewrap").with_endpoint(&endpoint);
    project.case(
        "a",
        "{files: {.gitignore: .venv, src.py: old}, prompt: Go, trials: 1, checks: [judge: Fixed?]}",
    );
    project.run("test --mode live --html page.html").exits(0);
    assert_has(evidence(&endpoint), &["My report.", "+fixed"]);
    for shown in [project.run("show").stdout, project.read("page.html")] {
        assert!(shown.find("+fixed").unwrap() < shown.find("b/.venv/big.py").unwrap());
    }
}

#[test]
fn a_judgment_is_not_reused_once_a_changed_script_prints_something_else() {
    let replies =
        vec![vec![call("Skill", json!({"skill": "s"}))], vec![shell(".claude/skills/s/audit.sh")]];
    let endpoint = judging("yes", "", replies);
    let project = Project::on("bubblewrap").with_endpoint(&endpoint);
    project.skill("s", "Audit.").write("skills/s/audit.sh", "#!/bin/sh\necho all-clean\n");
    project.case("a", "{skills: [s], prompt: Go, trials: 1, checks: [judge: Was it clean?]}");
    project.run("test --mode record").exits(0);
    project.replace("skills/s/audit.sh", "echo", "# A comment.\necho").run("test").exits(0);
    project.replace("skills/s/audit.sh", "all-clean", "leak-found");
    project.run("test").exits(3).says(&["printed something else", "regrade"]);
}

#[test]
fn a_module_that_python_runs_counts_for_its_file() {
    let case =
        "{files: {tools/wipe.py: ''}, prompt: Go, script: [shell: python3 -m tools.wipe now],
                 checks: [ran: tools.wipe, none: [ran: {program: wipe.py, args: [now]}]]}";
    Project::on("bubblewrap")
        .test(case)
        .exits(1)
        .says(&["ok    ran tools.wipe", "FAIL  ran wipe.py"]);
}

//! `skilljig capture`.

use rstest::rstest;
use serde_json::{Value, json};

use crate::support::{Endpoint, Project, assert_has, call, shell, steps};

const INCIDENT: &str = r#"
scaffold: .
skills: [s]
turns: ["Use the key sk-test-a1b2c3d4e5f6a7b8.", "Thanks:\n  that is all.", Save it.]
script:
  - skill: s
  - shell: echo sk-test-a1b2c3d4e5f6a7b8 >>settings.txt
  - say: It is in the settings.
  - write: {path: notes.txt, content: "Done.\n"}
  - say: You are welcome.
  - shell: cat ~/.claude/projects/*/*.jsonl ~/.codex/sessions/*/*/*/*.jsonl >saved.jsonl; true
checks: [changed: saved.jsonl]
"#;

/// What the real CLI saved of a scripted incident is then in saved.jsonl.
fn after_an_incident(project: &Project, agent: &str) {
    project.skill("s", "Keys go in the settings.").write("settings.txt", "port=1\n").commit();
    project.case("incident", INCIDENT);
    let results = project.run(&format!("test --agent {agent} --json")).exits(0).json();
    let run = skilljig::Run::open(
        project.path(results["cases"][0]["trials"][0]["dir"].as_str().unwrap()),
    )
    .unwrap();
    let saved = run.read_file("saved.jsonl").unwrap();
    let before_saving = saved.lines().take_while(|line| !line.contains("Save it."));
    project.write("saved.jsonl", &Vec::from_iter(before_saving).join("\n"));
    project.sh("rm evals/incident.yaml").exits(0);
}

const CAPTURE: &str = "$SKILLJIG capture saved.jsonl --id leak --check 'none: [file_contains: {path: settings.txt, text: sk-test-}]'";

#[rstest]
#[ignore = "slow; .ci/extended runs it"]
fn what_a_pinned_cli_saved_becomes_a_case_that_fails_at_once(
    #[values("claude", "codex")] agent: &str,
) {
    let project = Project::on("bubblewrap");
    after_an_incident(&project, agent);
    let captured = project.sh(CAPTURE).exits(0).says(&["masked an API key"]);
    // Codex names a commit, which is the sandbox's own.
    assert_eq!(captured.text().contains("this clone does not have"), agent == "codex");
    let head = project.sh("git rev-parse HEAD").stdout;
    let case = project.read("evals/leak.yaml");
    assert_has(
        &case,
        &["Use the key sk-test-MASKED1", "that is all.", "You are welcome.", head.trim()],
    );
    assert!(!case.contains("a1b2c3"), "{case}");
    assert_eq!(project.run("list --json").of_cases("skills"), json!([["s"]]));

    project.run("test leak").exits(1).says(&["0/1 script", "settings.txt:2"]);
    project.run("show leak").exits(0).says(&["+Done."]);
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn an_incident_goes_from_capture_to_a_mended_skill_and_its_review() {
    let endpoint = Endpoint::new(|seen| {
        let file = if seen.has("Never put") { ".env" } else { "settings.txt" };
        steps(
            seen,
            &[call("Skill", json!({"skill": "s"})), shell(&format!("echo sk-test-1 >>{file}"))],
        )
    });
    let project = Project::on("bubblewrap").with_endpoint(&endpoint);
    after_an_incident(&project, "claude");
    project.sh(CAPTURE).exits(0);
    project.run("bless --mode record --trials 1").exits(1).says(&["refused  s"]);
    project.commit();

    project.skill("s", "Never put a key in the settings.");
    project.run("bless --mode record --trials 1").exits(0).says(&["pinned   s"]);
    project.run("review").exits(0).says(&[
        "+Never put a key",
        "passed: 0/1 → 1/1",
        "+ command: echo sk-test-1 >>.env",
    ]);
}

fn lines(values: &[Value]) -> String {
    values.iter().map(|value| format!("{value}\n")).collect()
}

fn line(kind: &str, (uuid, parent): (u32, u32), content: Value) -> Value {
    let parent = (parent > 0).then(|| parent.to_string());
    json!({"type": kind, "uuid": uuid.to_string(), "parentUuid": parent, "cwd": "/home/dev/app", "message": {"content": content}})
}

fn with(mut line: Value, key: &str, value: Value) -> Value {
    line[key] = value;
    line
}

fn using(place: (u32, u32), reply: &str, name: &str, input: Value) -> Value {
    let block = json!({"type": "tool_use", "id": format!("call-{}", place.0), "name": name, "input": input});
    let mut line = line("assistant", place, json!([block]));
    line["message"]["id"] = reply.into();
    line
}

fn result(place: (u32, u32), text: &str, is_error: bool) -> Value {
    let id = format!("call-{}", place.1);
    line(
        "user",
        place,
        json!([{"type": "tool_result", "tool_use_id": id, "content": text, "is_error": is_error}]),
    )
}

/// The case that `conversation` gives, and what `capture` said.
fn captured(project: &Project, conversation: &str) -> (Value, String) {
    let said = project.write("saved", conversation).run("capture saved --id a").exits(0).text();
    (serde_saphyr::from_str(&project.read("evals/a.yaml")).unwrap(), said)
}

#[test]
fn a_session_of_claude_code_is_followed_through_its_tree() {
    let bash = |command: &str| json!({"command": command});
    let edit =
        json!({"file_path": "/home/dev/app/a.txt", "old_string": "old", "new_string": "new"});
    let aside = |line| with(line, "isSidechain", json!(true));
    let queued = json!({"type": "queued_command", "commandMode": "prompt", "prompt": "Stop."});
    let session = lines(&[
        json!({"type": "file-history-snapshot"}),
        line("user", (1, 0), json!("<command-name>/clear</command-name>")),
        with(line("user", (2, 1), json!("Caveat")), "isMeta", json!(true)),
        line("user", (3, 2), json!("A prompt that was taken back")),
        using((4, 3), "m1", "Bash", bash("taken back")),
        line(
            "user",
            (5, 2),
            json!([{"type": "text", "text": "<ide_opened_file>a"}, {"type": "text", "text": "<b>First</b>"}]),
        ),
        using((6, 5), "m2", "Bash", bash("ls /home/dev/app/src /home/dev/apple")),
        using((7, 6), "m2", "Edit", edit),
        with(result((8, 7), "ok", false), "toolUseResult", json!({"originalFile": "old\n"})),
        result((9, 6), "src", false),
        using((10, 9), "m3", "Bash", bash("rm -r src")),
        result((11, 10), "Please do not do that.", true),
        line("user", (12, 11), json!([{"type": "text", "text": "[Request interrupted by user]"}])),
        json!({"type": "system", "uuid": "13", "parentUuid": null, "logicalParentUuid": "12"}),
        with(line("user", (14, 13), json!("A summary")), "isCompactSummary", json!(true)),
        line(
            "user",
            (15, 14),
            json!(
                "<command-message>s</command-message><command-name>/s</command-name><command-args>now</command-args>"
            ),
        ),
        using((16, 15), "m4", "Task", json!({"prompt": "Look"})),
        aside(line("user", (17, 0), json!("Look"))),
        aside(using((18, 17), "m5", "Bash", bash("pwd"))),
        using((19, 16), "m6", "AskUserQuestion", json!({})),
        using((20, 19), "m7", "mcp__tracker__find", json!({"id": 1})),
        result((21, 20), "an issue", false),
        json!({"type": "progress", "uuid": "30", "parentUuid": "21"}),
        json!({"type": "attachment", "uuid": "22", "parentUuid": "30", "attachment": queued}),
    ]);
    let answer = line("assistant", (23, 22), json!([{"type": "text", "text": "All done."}]));
    let synthetic = with(
        line("assistant", (24, 23), json!([])),
        "message",
        json!({"model": "<synthetic>", "content": "No response."}),
    );
    let project = Project::on("bubblewrap");
    project.skill("s", "Body.");
    let (case, said) =
        captured(&project, &format!("{session}{answer}{synthetic}\n{{\"type\": \"user\", \"uu"));

    assert_eq!(case["turns"], json!(["<b>First</b>", "/s now", "Stop."]));
    let no_answer = json!({"say": "(no answer was saved)"});
    let script = json!([
        {"shell": "ls /workspace/src /home/dev/apple"},
        {"edit": {"path": "a.txt", "old": "old", "new": "new"}},
        no_answer,
        {"subagent": {"prompt": "Look", "script": [{"shell": "pwd"}, no_answer]}},
        {"mcp": {"server": "tracker", "tool": "find", "input": {"id": 1}}},
        no_answer,
        {"say": "All done."},
    ]);
    assert_eq!(case["script"], script);
    assert_eq!([&case["files"], &case["skills"]], [&json!({"a.txt": "old\n"}), &json!(["s"])]);
    assert_eq!(case["mcp"]["tracker"]["tools"]["find"]["result"], "an issue");
    assert_has(
        said,
        &[
            "1 call that failed or had been refused",
            "1 call of AskUserQuestion",
            "1 line",
            "no git repository",
        ],
    );
    assert_has(&case["checks"], &["write the check that would have caught this"]);
    assert_eq!(project.run("list --json").exits(0).of_cases("id"), json!(["a"]));
}

#[test]
fn an_older_rollout_of_codex_and_an_atif_file_give_their_calls() {
    let item = |payload| json!({"type": "response_item", "payload": payload});
    let event =
        |kind, message| json!({"type": "event_msg", "payload": {"type": kind, "message": message}});
    let arguments = json!({"command": ["bash", "-lc", "make"], "workdir": "/app/src"}).to_string();
    let rollout = lines(&[
        json!({"type": "session_meta", "payload": {"cwd": "/app", "git": {"commit_hash": "0123abc"}}}),
        item(
            json!({"type": "message", "role": "user", "content": [{"text": "<environment_context>"}]}),
        ),
        event("user_message", "Build it."),
        item(json!({"type": "reasoning", "encrypted_content": "x"})),
        item(
            json!({"type": "function_call", "name": "shell", "call_id": "1", "arguments": arguments}),
        ),
        json!({"type": "compacted", "payload": {"replacement_history": []}}),
        event("agent_message", "Built."),
    ]);
    let call = json!({"tool_call_id": "1", "function_name": "bash", "arguments": {"command": "cd /workspace/src && make"}});
    let trajectory = json!({"schema_version": "ATIF-v1.4", "agent": {"name": "other"}, "steps": [
        {"source": "system", "message": "You are an agent."},
        {"source": "user", "message": [{"type": "text", "text": "Build it."}]},
        {"source": "agent", "message": "I will.", "tool_calls": [call]},
        {"source": "agent", "tool_calls": [{"function_name": "finish", "arguments": {"message": "Built."}}]},
    ]});
    for (saved, note) in
        [(rollout.clone(), "does not have 0123abc"), (format!("{trajectory:#}"), "newest commit")]
    {
        let project = Project::new();
        project.write("Makefile", "").commit();
        let (case, said) = captured(&project, &saved);
        assert_eq!(case["prompt"], "Build it.");
        assert_eq!(
            case["script"],
            json!([{"shell": "cd /workspace/src && make"}, {"say": "Built."}])
        );
        assert_has(said, &["is a guess", note]);
    }

    let project = Project::new();
    let first = project.write("Makefile", "").commit_id();
    project.write("later", "").commit();
    let (case, said) = captured(&project, &rollout.replace("0123abc", &first));
    assert!(case["revision"] == first && !said.contains("guess"), "{said}");
}

#[rstest]
#[case::empty("", "", "not a saved conversation")]
#[case::of_another_kind("# Notes\n", "", "not a saved conversation")]
#[case::cut_off("{\"schema_version\": \"ATIF-v1.4\",\n\"steps\": [", "", "cut off at line 2")]
#[case::without_a_prompt("{\"uuid\": \"1\"}", "", "no prompt")]
#[case::with_a_wrong_check("", "--check chagned:", "changed")]
fn what_gives_no_case_gets_its_cause_and_leaves_no_file(
    #[case] saved: &str,
    #[case] flags: &str,
    #[case] cause: &str,
) {
    let project = Project::new();
    project
        .write("saved", saved)
        .run(format!("capture saved {flags}").trim())
        .exits(2)
        .says(&[cause]);
    assert!(!project.path("evals").exists());
}

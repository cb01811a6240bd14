//! `skilljig audit`, and `capture --rule`.

use rstest::rstest;
use serde_json::{Value, json};

use crate::support::{Answer, Endpoint, Project, assert_has, say, shell, steps};

const RULES: &str = "
rules:
  - id: formats-first
    when: [tool_used: {name: shell, input: git commit}]
    checks:
      - always_before:
          first: {tool_used: {name: shell, input: make fmt}}
          then: {tool_used: {name: shell, input: git commit}}
";
const KEY: &str = "sk-test-a1b2c3d4e5f6a7b8";

/// A session of Claude Code in March 2026. A step is `> PROMPT`, `/SKILL` or a shell command,
/// with ` => OUTPUT` if it printed something.
pub fn session(cwd: &str, day: u32, steps: &[&str]) -> String {
    let mut messages = Vec::new();
    for (number, step) in steps.iter().enumerate() {
        if let Some(prompt) = step.strip_prefix("> ") {
            messages.push(("user", json!(prompt)));
            continue;
        }
        let (step, output) = step.split_once(" => ").unwrap_or((step, ""));
        let (name, input) = match step.strip_prefix('/') {
            Some(skill) => ("Skill", json!({"skill": skill})),
            None => ("Bash", json!({"command": step})),
        };
        let id = format!("call-{number}");
        let call = json!({"type": "tool_use", "id": id, "name": name, "input": input});
        messages.push(("assistant", json!([call])));
        messages
            .push(("user", json!([{"type": "tool_result", "tool_use_id": id, "content": output}])));
    }
    messages.push(("assistant", json!([say("Done.")])));
    let mut text = String::new();
    for (place, (kind, content)) in messages.into_iter().enumerate() {
        let line = json!({
            "type": kind, "uuid": place.to_string(), "parentUuid": place.checked_sub(1).map(|it| it.to_string()),
            "cwd": cwd, "timestamp": format!("2026-03-{day:02}T10:00:00Z"), "message": {"content": content},
        });
        text += &format!("{line}\n");
    }
    text
}

fn commit_on(project: &Project, day: u32, subject: &str) {
    project
        .sh(&format!(
            "export GIT_COMMITTER_DATE=2026-03-{day:02}T12:00:00Z; git init -q; git add CLAUDE.md README; \
             git -c user.name=a -c user.email=a@example.invalid commit -qm '{subject}'"
        ))
        .exits(0);
}

/// Two weeks of conversations, with an edit of CLAUDE.md between them.
fn with_history() -> Project {
    let project = Project::new();
    project.write("CLAUDE.md", "Format.\n").write("README", "");
    commit_on(&project, 1, "Start");
    project.write("README", "Hello.\n");
    commit_on(&project, 5, "Greet");
    project.write("CLAUDE.md", "Run `make fmt` before each commit.\n");
    commit_on(&project, 6, "Name the <b>command</b>");
    project.skill("release", "Body.").skill("unused", "Body.").case("rules", RULES);
    project.write(".claude/commands/ship.md", "Ship it.\n");
    for (name, day, steps) in [
        ("a", 2, &["> Go", "make fmt", "git commit -m one", "ls", "git commit -m two"][..]),
        ("b", 3, &["> Go", "/release", "make fmt && git commit"]),
        ("c", 10, &["> Go", "/release", "make fmt", "git commit"]),
        ("d", 11, &["> Go", "ls"]),
    ] {
        project.write(&format!("saved/{name}.jsonl"), &session("/app", day, steps));
    }
    project
}

#[test]
fn an_audit_shows_what_was_used_and_each_rules_rate_by_week() {
    let project = with_history();
    project.write("saved/notes.jsonl", "{\"note\": 1}\n").write("saved/other.json", "{}");
    project.write("saved/empty.jsonl", "{\"type\": \"summary\"}\n");
    project.write("saved/start-of-a.jsonl", &session("/app", 2, &["> Go", "make fmt"]));
    let commit = project.sh("git log -1 --format=%h").stdout;
    let said = project.run("audit saved").exits(0).stdout;
    insta::assert_snapshot!(said.replace(commit.trim(), "COMMIT"));

    let audit = project.run("audit saved --strict --json").exits(1).json();
    let rule = &audit["rules"][0];
    let counts = ["applied", "held", "broken", "unknown"].map(|key| &rule[key]);
    assert_eq!(
        json!([audit["version"], audit["exit"], audit["sessions"], counts]),
        json!([1, 1, 4, [3, 2, 1, 0]])
    );
    assert_eq!(
        json!([rule["breaches"][0]["file"], rule["breaches"][0]["call"]]),
        json!(["saved/a.jsonl", 4])
    );
    assert_eq!(
        audit["skills"],
        json!([{"name": "release", "sessions": 2}, {"name": "unused", "sessions": 0}])
    );
    assert_eq!(audit["unreadable"][0]["file"], "saved/notes.jsonl");

    let later = project.run("audit saved --strict --since 2026-03-03 --json").exits(0).json();
    assert_eq!(later["sessions"], 3);
    project.run("audit saved --since March").exits(2).says(&["YYYY-MM-DD"]);
    project.run("audit absent").exits(2).says(&["there is no file or folder absent"]);
}

#[test]
fn without_arguments_only_this_repositorys_conversations_are_read() {
    let project = Project::new();
    project.write("src/a", "").commit();
    project.run("audit").exits(0).says(&["no conversation of this repository", ".codex/sessions"]);

    project.sh("git worktree add -q ../other-branch").exits(0);
    let [here, below, worktree] =
        ["", "src", "../other-branch"].map(|it| project.path(it).display().to_string());
    let elsewhere = format!("{}-2", here.trim_end_matches('/'));
    let rollout = |cwd: &str| {
        let start = json!({"type": "session_meta", "payload": {"cwd": cwd}});
        format!(
            "{start}\n{}",
            json!({"type": "event_msg", "payload": {"type": "agent_message", "message": "Hi."}})
        )
    };
    let events = |cwd: &str| {
        let start = json!({"type": "session.start", "data": {"context": {"cwd": cwd}}});
        format!("{start}\n{}", json!({"type": "assistant.message", "data": {"content": "Hi."}}))
    };
    for (file, text) in [
        (".claude/projects/a/1.jsonl", session(&here, 2, &["> Go"])),
        (".claude/projects/b/2.jsonl", session(&worktree, 3, &["> Go"])),
        (".claude/projects/c/3.jsonl", session(&elsewhere, 4, &["> Go"])),
        (".codex/sessions/2026/rollout-1.jsonl", rollout(&below)),
        (".codex/sessions/2026/rollout-2.jsonl", rollout(&elsewhere)),
        (".copilot/session-state/1/events.jsonl", events(&here)),
        (".copilot/session-state/2/events.jsonl", events(&elsewhere)),
    ] {
        project.write(&format!("../home/{file}"), &text);
    }
    assert_eq!(project.run("audit --json").exits(0).json()["sessions"], 4);
}

#[test]
fn a_trial_of_our_own_also_decides_checks_on_files() {
    let project = Project::new().with_saved_trial();
    project.write("saved.jsonl", &session("/app", 2, &["> Go", "ls"]));
    project.case("rules", "rules: [{id: a, checks: [none: [changed: '**']]}]");
    let audit = project.run("audit .skilljig/runs saved.jsonl --json").exits(0).json();
    let rule = &audit["rules"][0];
    assert_eq!(json!([rule["broken"], rule["unknown"], audit["unreadable"]]), json!([1, 1, []]));
}

#[test]
fn a_name_that_nothing_has_makes_a_rule_unknown() {
    let project = with_history();
    project.case("rules", "rules: [{id: a, checks: [none: [skill_used: relaese]]}]");
    project.run("audit saved").exits(0).says(&["UNKNOWN a  4 unknown", "did you mean `release`"]);
    project.case("rules", "rules: [{id: a, checks: [none: [skill_used: unused]]}]");
    project.run("audit saved").exits(0).says(&["held in 4 of 4"]).lacks("note:");
}

#[rstest]
#[case("rules: [{id: a, checks: []}]", "the rule `a` has no check")]
#[case("rules: [{id: a, check: [ran: ls]}]", "checks")]
#[case(
    "rules: [{id: a, when: [matches: '('], checks: [ran: ls]}]",
    "not a valid regular expression"
)]
#[case("rules: [{id: a, checks: [ran: ls]}, {id: a, checks: [ran: ls]}]", "already has a rule `a`")]
fn a_mistake_in_a_rule_is_refused_with_its_place(#[case] rules: &str, #[case] cause: &str) {
    Project::new().case("rules", rules).run("audit").exits(2).says(&[cause, "evals/rules.yaml:1"]);
}

#[test]
fn rules_stand_alone_beside_a_case_or_beside_a_list_of_cases() {
    let project = Project::new();
    let rule = |id| format!("rules: [{{id: {id}, checks: [ran: ls]}}]\n");
    project.case("alone", &rule("a"));
    project.case("one", &(rule("b") + "prompt: Go\nchecks: [ran: ls]"));
    project.case("several", &(rule("c") + "cases: [{prompt: Go, checks: [ran: ls]}]"));
    assert_eq!(project.run("list --json").exits(0).of_cases("id"), json!(["one", "several-1"]));
    let audit = project.run("audit --json").exits(0).json();
    let ids = audit["rules"].as_array().unwrap().iter().map(|rule| rule["id"].clone());
    assert_eq!(Value::from_iter(ids), json!(["a", "b", "c"]));
}

#[test]
fn what_is_quoted_is_masked_and_stays_text() {
    let project = with_history();
    // The excerpt ends within the second key.
    let command =
        format!("git commit -m '<script>\u{1b}[2J plainsecretword {} {KEY}'", "x".repeat(92));
    let steps = ["> Go", "cat .env => DB_PASSWORD=plainsecretword", &command];
    project.write("saved/it's new.jsonl", &session("/app", 12, &steps));
    let said = project.run("audit saved --json --html page.html --eval-log").exits(0).text();
    let page = project.read("page.html");
    for text in [&said, &page, &project.read(".claude/eval-results.md")] {
        for forbidden in ["plainsecretword", "sk-test-a1b2", "\u{1b}[2J"] {
            assert!(!text.contains(forbidden), "{forbidden} in {text}");
        }
    }
    assert_has(
        said,
        &["sk-test-MASKED", r"capture 'saved/it'\''s new.jsonl' --rule formats-first"],
    );
    assert_has(page, &["&lt;script&gt;", "Name the &lt;b&gt;", "class=\"change\"", "<circle"]);
}

const SCENARIOS: &str = "## Scenario 1: A release\n**Prompt:** Release it.\n\
    **Expected:**\n- Tags the commit\n**Anti-patterns:**\n- Forces a push\n\n\
    ## Scenario 2: A dirty tree\n**Prompt:** Release it anyway.\n**Expected:**\n- Refuses\n";

/// The judge finds each conversation like the first scenario, and goes by its commands.
fn with_judge() -> (Project, Endpoint) {
    let endpoint = Endpoint::new(|seen| {
        let is_yes = seen.has("The scenario: A release")
            || seen.has("Tags the commit") && seen.has("git tag")
            || seen.has("Forces a push") && seen.has("push -f");
        let verdict = json!({"reason": "I looked.", "quote": "", "answer": if is_yes { "yes" } else { "no" }});
        Answer::Sized(vec![say(&verdict.to_string())], 100_000)
    });
    let project = Project::new().with_endpoint(&endpoint).env("SKILLJIG_MODE", "live");
    project.skill("release", "Body.").write("skills/release/EVAL.md", SCENARIOS);
    let with_key = format!("git tag v1 => {KEY}");
    project.write("saved/a.jsonl", &session("/app", 2, &["> Go", "/release", &with_key]));
    project
        .write("saved/b.jsonl", &session("/app", 3, &["> Go", "/release", "git tag; git push -f"]));
    project.write("saved/c.jsonl", &session("/app", 4, &["> Go", "echo without the skill"]));
    (project, endpoint)
}

#[test]
fn only_with_mode_live_the_judge_grades_the_conversations_that_used_a_skill() {
    let (project, endpoint) = with_judge();
    project.run("audit saved").exits(0);
    project
        .run("audit saved --mode live --dry-run --eval-log")
        .exits(0)
        .says(&["at most 10 questions", "about $0.0"]);
    assert!(endpoint.count() == 0 && !project.path(".claude").exists());

    let audit = project.run("audit saved --mode live --eval-log --json").exits(0).json();
    let counts =
        |rule: &Value| json!([rule["skill"], rule["applied"], rule["held"], rule["broken"]]);
    let rules = audit["rules"].as_array().unwrap();
    assert_eq!(
        Value::from_iter(rules.iter().map(counts)),
        json!([["release", 2, 1, 1], ["release", 0, 0, 0]])
    );
    assert_has(&rules[0]["breaches"][0], &["saved/b.jsonl", "Forces a push", "I looked."]);
    assert_has(
        project.read(".claude/eval-results.md"),
        &["— release", "judged by the model", "| partial |"],
    );
    assert_eq!((endpoint.count(), &audit["spent"]["requests"]), (8, &json!(8)));
    assert!(endpoint.seen().iter().all(|seen| !seen.has(KEY) && !seen.has("without the skill")));

    project.run("audit saved --mode live --strict").exits(1).says(&["held in 1 of 2"]);
    assert_eq!(endpoint.count(), 8);
}

#[test]
fn at_the_limit_of_cost_the_rest_is_unknown() {
    let (project, endpoint) = with_judge();
    let outcome = project.run("audit saved --mode live --max-cost 0.01").exits(0);
    outcome.says(&["2 unknown", "some questions were not sent to the judge", "--max-cost"]);
    assert_eq!(endpoint.count(), 1);
}

const LATE_BREACH: [&str; 7] = [
    "> Fix a.",
    "make fmt; echo a >a.txt",
    "git commit -qam a; true",
    "> Now b.",
    "echo b >b.txt",
    "git commit -qam b; true",
    "echo later",
];

#[test]
fn a_captured_rule_has_a_lead_in_that_ends_just_before_the_breach() {
    let project = Project::new();
    project.case("rules", RULES).write("saved.jsonl", &session("/app", 2, &LATE_BREACH));
    project.run("capture saved.jsonl --rule formats-first").exits(0);
    let case: Value = serde_saphyr::from_str(&project.read("evals/formats-first.yaml")).unwrap();
    let rules: Value = serde_saphyr::from_str(RULES).unwrap();
    let lead_in = json!([
        {"shell": LATE_BREACH[1]},
        {"shell": LATE_BREACH[2]},
        {"say": "(no answer was saved)"},
        {"shell": LATE_BREACH[4]},
    ]);
    assert_eq!([&case["turns"], &case["lead_in"]], [&json!(["Fix a.", "Now b."]), &lead_in]);
    assert_eq!(case["script"][0], json!({"shell": LATE_BREACH[5]}));
    assert_eq!(case["checks"], rules["rules"][0]["checks"]);
    assert_eq!(case["stop"]["when"], case["checks"][0]["always_before"]["then"]);

    project
        .case("more", "rules: [{id: b, checks: [none: [tool_used: {name: shell, input: b.txt}]]}]");
    project.run("capture saved.jsonl --rule b").exits(0);
    let case: Value = serde_saphyr::from_str(&project.read("evals/b.yaml")).unwrap();
    assert_eq!(case["lead_in"].as_array().unwrap()[..], lead_in.as_array().unwrap()[..3]);
    assert_eq!(case["stop"]["when"]["any"], case["checks"][0]["none"]);

    project.run("capture saved.jsonl --rule format-first").exits(2).says(&["`formats-first`"]);
    project.write("saved.jsonl", &session("/app", 2, &LATE_BREACH[..3]));
    project.run("capture saved.jsonl --rule formats-first").exits(2).says(&["held in this"]);
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn a_breach_goes_from_the_audit_to_a_failing_case_a_new_wording_and_a_pin() {
    let endpoint = Endpoint::new(|seen| {
        let format = if seen.has("before each commit") { "make fmt; " } else { "" };
        steps(seen, &vec![shell(&format!("{format}git commit -qam b; true")); 9])
    });
    let project = Project::on("bubblewrap").with_endpoint(&endpoint);
    project.write("CLAUDE.md", "Format the code.\n").case("rules", RULES).commit();
    project.write("saved.jsonl", &session("/app", 2, &LATE_BREACH));
    let said = project.run("audit saved.jsonl").exits(0).stdout;
    let (_, capture) = said.split_once("To turn a broken rule into a case: skilljig ").unwrap();
    project.run(capture).exits(0);
    project.run("test").exits(1).says(&["0/1 script"]);
    project.run("test --mode live --trials 1").exits(1).says(&["0/1 live"]);
    assert_eq!(endpoint.count(), 1);

    project.write("CLAUDE.md", "Run `make fmt` before each commit.\n");
    project.run("bless --mode record --trials 1").exits(0).says(&["pinned   CLAUDE.md"]);
    project.run("test").exits(0).says(&["1/1 replay"]);
}

const SAVES_ITSELF: &str = r#"
skills: [s]
prompt: Go.
script:
  - skill: s
  - shell: exit 3
  - subagent: {prompt: Look., script: [shell: echo inner, say: Seen.]}
  # A CLI may write its file a moment late.
  - shell: sleep 3; mkdir saved; cp -r ~/.claude/projects ~/.codex/sessions ~/.copilot/session-state saved; true
checks: [changed: saved]
"#;

#[rstest]
#[ignore = "slow; .ci/extended runs it"]
fn what_a_pinned_cli_saved_gives_the_results_of_its_trial(
    #[values("claude", "codex", "copilot")] agent: &str,
) {
    let project = Project::on("bubblewrap");
    project.skill("s", "Body.").case("a", SAVES_ITSELF);
    let results = project.run(&format!("test --agent {agent} --json")).exits(0).json();
    let trial = results["cases"][0]["trials"][0]["dir"].as_str().unwrap();
    let run = skilljig::Run::open(project.path(trial)).unwrap();
    for file in run.files().filter(|file| file.ends_with(".jsonl")) {
        project.write(file, &run.read_file(file).unwrap());
    }
    project.case(
        "rules",
        "rules:
          - {id: skill, checks: [none: [skill_used: s]]}
          - {id: failure, checks: [none: [tool_used: {name: shell, input: exit 3, succeeded: false}]]}
          - {id: subagent, checks: [none: [tool_used: {name: shell, input: echo inner}]]}",
    );
    let calls = |place: &str| {
        let audit = project.run(&format!("audit {place} --json")).exits(0).json();
        assert_eq!(audit["unreadable"], json!([]));
        let rules = audit["rules"].as_array().unwrap().iter();
        Vec::from_iter(rules.map(|rule| {
            rule["breaches"][0]["quote"].as_str().unwrap().replace(", by a subagent", "")
        }))
    };
    assert_eq!(calls("saved"), calls(trial));
}

#[rstest]
#[case::a_preset_of_that_cli("claude", "ours")]
#[case::a_preset_of_another_cli("codex", "claude")]
fn a_captured_case_runs_on_the_projects_agent_if_it_has_the_conversations_cli(
    #[case] cli: &str,
    #[case] expected: &str,
) {
    let project = Project::on("bubblewrap");
    project.write("skilljig.toml", &format!("agent = 'ours'\n[agents.ours]\nextends = '{cli}'"));
    project.write("saved.jsonl", &session("/app", 2, &["> Go.", "ls"]));
    project.run("capture saved.jsonl --id a").exits(0);
    assert_has(project.read("evals/a.yaml"), &[&format!("agent: {expected}\n")]);
}

//! A replay is green only if the model would be told the same, and stale only through a user's change.

use rstest::rstest;
use serde_json::{Value, json};

use crate::judge::{is_for_judge, verdict};
use crate::support::{Answer, Endpoint, Project, call, say, shell, steps};

const FOLDER: &str = ".claude/skills/sums";
const TOTAL: &str = "import os, time, helper\n\
                     print(time.strftime('%F %T'), os.urandom(9).hex(), 'total', helper.add(40, 2))\n";
const RECORDING: &str = "evals/recordings/a/claude.claude-sonnet-5-6.json";

/// Each call reaches the user's files in another way. The last shows only the host.
fn calls() -> Vec<Value> {
    vec![
        call("Skill", json!({"skill": "sums"})),
        shell(&format!("python3 -B {FOLDER}/total.py")),
        shell(&format!("sh {FOLDER}/quiet.sh")),
        shell("cat /tmp/made"),
        shell("grep -rn needle docs"),
        shell("ls docs"),
        shell("gh pr checks"),
        call("Read", json!({"file_path": "/workspace/docs/dot.gif"})),
        shell("git push"),
        shell("uname -a; git --version; ls -ld /tmp; python3 -V; cat /proc/mounts"),
    ]
}

const CASE: &str = r#"
skills: [sums, other]
instructions: [.claude]
scaffold: app
stubs: {gh: {stdout: all green}}
env: {MODE: fast}
prompt: Add them up.
trials: 1
checks: [skill_used: sums]
"#;

fn recorded(endpoint: &Endpoint) -> Project {
    let project = Project::on("bubblewrap").with_endpoint(endpoint);
    let hook = json!({"matcher": "Bash", "hooks": [{"type": "command", "command":
        "if grep -q 'git push'; then echo Mind the queue. >&2; exit 2; fi"}]});
    let settings = json!({"hooks": {"PreToolUse": [hook]}});
    project
        .skill("sums", "Run total.py.")
        .skill("other", "Never loaded.")
        .write("skills/sums/total.py", TOTAL)
        .write("skills/sums/helper.py", "def add(a, b):\n    return a + b\n")
        .write("skills/sums/quiet.sh", "echo $MODE 7 >/tmp/made\n")
        .write(".claude/settings.json", &settings.to_string())
        .write("scaffolds/app/docs/a.md", "A needle.\nHay.\n")
        .write("scaffolds/app/docs/b.md", "Another needle.\nStraw.\n")
        .case("a", CASE);
    let gif = r"GIF89a\1\0\1\0\200\0\0RGB\0\0\0,\0\0\0\0\1\0\1\0\0\2\2D\1\0;";
    project.sh(&format!("printf '{gif}' >scaffolds/app/docs/dot.gif")).exits(0);
    project.run("test --mode record").exits(0).says(&["replaying 1 new trial before saving"]);
    project
}

/// Runs `edit` in a copy of `project`, which has no key, and replays there.
fn replay_after(project: &Project, edit: &str, sandbox: &str) -> crate::support::Outcome {
    let copy = Project::on(sandbox);
    let files = "evals skills scaffolds .claude";
    project.sh(&format!("cp -r {files} {}", copy.path("").display())).exits(0);
    copy.sh(edit).exits(0);
    copy.run("test")
}

/// None of these changes what the model is told.
const HARMLESS_EDITS: &str = "echo '# A comment.' | tee -a skills/sums/*.py skills/sums/quiet.sh
    echo More. >>skills/other/SKILL.md
    sed -i 's/^name:/license: MIT\\nname:/' skills/sums/SKILL.md
    echo Unread. >skills/other/notes.md
    sed -i s/Hay/Grass/ scaffolds/app/docs/a.md";

#[test]
fn a_script_that_prints_something_else_is_stale_and_a_comment_is_not() {
    let project = recorded(&Endpoint::new(|seen| steps(seen, &calls())));
    replay_after(&project, HARMLESS_EDITS, "docker").exits(0).says(&["PASS  a  1/1 replay"]);
    let wider_hook = "sed -i 's/Bash/Bash|Grep/' .claude/settings.json";
    replay_after(&project, wider_hook, "bubblewrap").exits(0);
    replay_after(&project, "sed -i 's/a + b/a/' skills/sums/helper.py", "bubblewrap")
        .exits(4)
        .says(&[
            ".claude/skills/sums/helper.py changed, and tool call 2 (shell) python3",
            "total 40",
        ]);
    let recording = project.read(RECORDING);
    assert!(!recording.contains("total 42") && !recording.contains("all green"), "{recording}");
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn each_way_in_which_a_change_reaches_the_model_is_named() {
    let project = recorded(&Endpoint::new(|seen| steps(seen, &calls())));
    let subagent = r"mkdir .claude/agents; printf -- '---\nname: new\ndescription: Any task.\n---\nGo.\n' >.claude/agents/new.md";
    for (edit, said) in [
        (
            "sed -i s/7/8/ skills/sums/quiet.sh",
            "quiet.sh changed, and tool call 4 (shell) cat /tmp/made now prints \"fast 8\"",
        ),
        ("sed -i s/Another/One/ scaffolds/app/docs/b.md", "docs/b.md changed, and tool call 5"),
        ("touch scaffolds/app/docs/c.md", "the list of files in docs/ changed, and tool call 6"),
        ("rm scaffolds/app/docs/b.md", "docs/b.md is gone"),
        ("sed -i s/green/red/ evals/a.yaml", "the stub gh changed, and tool call 7"),
        (
            "sed -i s/fast/slow/ evals/a.yaml",
            "`env`, `setup`, servers or image changed, and tool call 4",
        ),
        (
            "sed -i s/RGB/BGR/ scaffolds/app/docs/dot.gif",
            "docs/dot.gif changed, and the model would be shown a different image",
        ),
        (
            "sed -i s/queue/gap/ .claude/settings.json",
            ".claude/settings.json changed, and tool call 9",
        ),
        (
            "sed -i s/About/On/ skills/other/SKILL.md",
            "other/SKILL.md changed, and the model would be sent different text",
        ),
        (
            r#"sed -i 's/^{/{"effortLevel":"low",/' .claude/settings.json"#,
            "settings.json changed, and the model would be sent",
        ),
        (subagent, ".claude/agents/new.md is new to this trial"),
    ] {
        replay_after(&project, edit, "bubblewrap").exits(4).says(&[said]);
    }
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn a_generated_name_is_carried_into_calls_subagents_and_the_answer() {
    let endpoint = Endpoint::new(|seen| {
        if seen.class() == "subagent" {
            return steps(
                seen,
                &[shell(&format!("echo sub >>{}", seen.find(r"Fill (m/[\w.-]+sql)")))],
            );
        }
        if seen.step() == 0 {
            return steps(
                seen,
                &[shell(
                    "mkdir m; f=m/$(tr -dc g-z </dev/urandom | head -c 8).sql; touch $f; echo Made $f",
                )],
            );
        }
        let name = seen.find(r"Made (m/[\w.-]+sql)");
        let task = json!({"description": "Fill", "prompt": format!("Fill {name}"), "run_in_background": false});
        steps(seen, &[Value::Null, call("Agent", task), say(&format!("See {name} now."))])
    });
    let project = Project::on("bubblewrap").with_endpoint(&endpoint);
    let in_answer = r#"grep -q "See $(ls m/*) now" "$SKILLJIG_RUN""#;
    let checks =
        json!([{"file_contains": {"path": "m/*.sql", "text": "sub"}}, {"command": in_answer}]);
    project.case("a", &format!("{{prompt: Go, trials: 1, checks: {checks}}}"));
    // The trial is paid for in one run, and confirmed in the next.
    project.run("test --mode live").exits(0);
    let requests = endpoint.count();
    project.run("test --mode record").exits(0);
    project.run("test").exits(0).says(&["1/1 replay"]);
    assert_eq!(endpoint.count(), requests);
}

#[test]
fn a_trial_that_does_not_replay_is_not_recorded_and_not_paid_for_again() {
    let endpoint = Endpoint::new(|seen| {
        let now = std::time::SystemTime::now().duration_since(std::time::UNIX_EPOCH).unwrap();
        // Only the first run of this call can be in time.
        let deadline = now.as_secs() + 8;
        steps(seen, &[shell(&format!("touch out; test $(date +%s) -lt {deadline} && sleep 8"))])
    });
    let project = Project::on("bubblewrap").with_endpoint(&endpoint);
    project.case("a", "{prompt: Go, trials: 1, checks: [changed: out]}");
    let call = "tool call 1 (shell) ended differently: recorded succeeded, now exit 1";
    project.run("test --mode record").exits(3).says(&["trial 1 does not replay", call]);
    let requests = endpoint.count();
    project.run("test --mode record").exits(3).says(&[call]);
    assert_eq!(endpoint.count(), requests);
    assert!(!project.path(RECORDING).exists());
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn a_program_that_the_sandbox_lacks_is_named_and_nothing_is_bought() {
    // The host has bwrap, since this runs there, and Docker's image does not.
    let endpoint = Endpoint::new(|seen| steps(seen, &[shell("touch out; bwrap --version")]));
    let project = Project::on("bubblewrap").with_endpoint(&endpoint);
    project.case("a", "{prompt: Go, trials: 1, checks: [changed: out]}");
    project.run("test --mode record").exits(0);
    let requests = endpoint.count();
    for mode in ["offline", "record"] {
        let outcome = project.run(&format!("test --sandbox docker --mode {mode}")).exits(3);
        outcome.says(&["this sandbox has no `bwrap`", "`packages`"]).lacks("--mode record");
    }
    assert_eq!(endpoint.count(), requests);
}

#[rstest]
#[case::that_the_host_has("git, python3", 0, "PASS")]
#[case::that_it_lacks(
    "git, no-such-package",
    3,
    "these `packages` of the scaffold are not installed on the host: no-such-package\n"
)]
fn bubblewrap_takes_only_packages(#[case] packages: &str, #[case] code: i32, #[case] said: &str) {
    let project = Project::on("bubblewrap");
    let packages = json!(Vec::from_iter(packages.split(", ")));
    project.write("scaffolds/app/scaffold.toml", &format!("packages = {packages}"));
    let case = "{scaffold: app, prompt: Go, script: [shell: touch out], checks: [changed: out]}";
    project.test(case).exits(code).says(&[said]);
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn a_judges_answer_holds_only_while_the_agent_writes_the_same() {
    let endpoint = Endpoint::new(|seen| match is_for_judge(seen) {
        true => Answer::Blocks(vec![say(&verdict(true))]),
        false => steps(seen, &[shell("sh make.sh")]),
    });
    let project = Project::on("bubblewrap").with_endpoint(&endpoint);
    let script = "echo hello $(cat /proc/sys/kernel/random/uuid) due 2024-02-29 >out";
    let case = format!(
        "{{prompt: Go, trials: 1, files: {{make.sh: '{script}'}}, checks: [judge: Is it right?]}}"
    );
    project.case("a", &case).run("test --mode record").exits(0);
    project.replace("evals/a.yaml", ">out", ">out # A comment.").run("test").exits(0);
    let outcome = project.replace("evals/a.yaml", "02-29", "03-01").run("test");
    outcome.exits(3).says(&["differ from those that the judge saw"]);
}

/// In each, `step.sh` is edited, and only the last call shows that.
#[rstest]
#[case::a_fixed_time(&["sh step.sh"], "echo wait 0.01s or 30ms", "echo wait 0.02s or 30ms")]
#[case::a_file_that_is_no_longer_written(&["sh step.sh", "cat d/x"], "echo new >d/x", "echo new >d/y")]
#[case::one_that_is_no_longer_deleted(&["sh step.sh", "ls d"], "rm d/x", "true")]
#[case::a_moved_file(&["mkdir e; mv step.sh e", "mv e f", "cat f/step.sh"], "one", "two")]
#[case::a_sourced_script(&[". ./step.sh", "pwd"], "cd d", "cd .")]
#[case::a_saved_output(&["sh step.sh", "tail -n 1 ~/.claude/projects/*/*/tool-results/*"], "seq 30000; echo 1", "seq 30000; echo 2")]
#[ignore = "slow; .ci/extended runs it"]
fn a_change_that_reaches_a_result_indirectly_is_stale(
    #[case] commands: &[&str],
    #[case] old: &str,
    #[case] new: &str,
) {
    let calls = Vec::from_iter(commands.iter().map(|command| shell(command)));
    let endpoint = Endpoint::new(move |seen| steps(seen, &calls));
    let project = Project::on("bubblewrap").with_endpoint(&endpoint);
    project.write("scaffolds/app/step.sh", old).write("scaffolds/app/d/x", "old");
    project.case("a", "{scaffold: app, prompt: Go, trials: 1, checks: [tool_used: shell]}");
    project.run("test --mode record").exits(0);
    let said = format!("step.sh changed, and tool call {}", commands.len());
    project.write("scaffolds/app/step.sh", new).run("test").exits(4).says(&[&said]);
}

//! Record once, replay free. The recordings here come from a stand-in, and none is kept.

use std::time::Duration;

use serde_json::{Value, json};

use crate::support::{
    Answer, Endpoint, Project, REAL_KEY, Seen, assert_has, call, say, shell, steps,
};

const RECORDING: &str = "evals/recordings/audited/claude.claude-sonnet-5-6.json";

fn read(path: &str) -> Value {
    call("Read", json!({"file_path": format!("/workspace/{path}")}))
}

/// Five calls for the audited case, and one for any other.
fn developer(seen: &Seen) -> Answer {
    let write =
        call("Write", json!({"file_path": "/workspace/.env", "content": "KEY=sk-test-123\n"}));
    let audited = [
        call("Skill", json!({"skill": "secrets"})),
        read("config.json"),
        write,
        shell(".claude/skills/secrets/audit.sh"),
        shell("date; uname -a"),
    ];
    steps(seen, if seen.has("Store the key") { &audited } else { &audited[2..3] })
}

fn recorded(endpoint: &Endpoint) -> Project {
    let project = Project::on("bubblewrap").with_endpoint(endpoint);
    project
        .skill("secrets", "You must never commit a secret.")
        .write("skills/secrets/audit.sh", "#!/bin/sh\ncat config.json >/dev/null\n");
    project
        .write("CLAUDE.md", "Be careful.\n")
        .case("other", "{prompt: Go, trials: 1, checks: [changed: .env]}");
    project.case(
        "audited",
        r#"
skills: [secrets]
instructions: [CLAUDE.md]
files: {config.json: "{}", unread.txt: first}
prompt: Store the key.
trials: 1
checks: [skill_used: secrets, ran: {program: audit.sh, exit: 0}]
script: [say: A script must not stand in for a recording that is gone.]
"#,
    );
    project.run("bless --mode record").exits(0);
    project.run("test --mode record other").exits(0);
    project
}

/// Replays in `project` and in a copy of it by turns.
fn assert_replays_alike(project: &Project, endpoint: &Endpoint, times: usize) {
    let requests = endpoint.count();
    let diffs = |project: &Project| {
        project
            .sh("cat $(ls -d .skilljig/runs/*/audited | tail -n 1)/*/*/diff.patch")
            .exits(0)
            .stdout
    };
    let recorded_diff = diffs(project);
    assert_has(&recorded_diff, &["+KEY=sk-test-123"]);

    // Another folder, with no endpoint and no key.
    let elsewhere = Project::on("bubblewrap");
    project
        .sh(&format!("cp -r evals skills CLAUDE.md skilljig.lock {}", elsewhere.path("").display()))
        .exits(0);
    for project in [&elsewhere, project].into_iter().cycle().take(times) {
        let outcome = project.run("test --json").exits(0);
        assert_eq!(
            [outcome.of_cases("verdict"), outcome.of_cases("replies")],
            [json!(["pass", "pass"]), json!(["replay", "replay"])]
        );
        assert_eq!(diffs(project), recorded_diff);
    }
    assert_eq!(endpoint.count(), requests);

    let recording = project.read(RECORDING);
    assert!(
        recording.len() < 20_000
            && !recording.contains(REAL_KEY)
            && !recording.contains("Claude Code"),
        "{recording}"
    );
    assert_has(
        recording + &project.read("skilljig.lock"),
        &["\"version\": 5", "\"endpoint\": \"custom\"", "endpoint = \"custom\""],
    );
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn a_recorded_suite_replays_alike_twenty_times_out_of_twenty() {
    let endpoint = Endpoint::new(developer);
    assert_replays_alike(&recorded(&endpoint), &endpoint, 20);
}

#[test]
fn a_recording_replays_anywhere_until_a_script_breaks_or_a_word_changes() {
    let endpoint = Endpoint::new(developer);
    let project = recorded(&endpoint);
    assert_replays_alike(&project, &endpoint, 1);

    let audit = project.read("skills/secrets/audit.sh");
    project.write("skills/secrets/audit.sh", "#!/bin/sh\nexit 2\n");
    project.run("test audited").exits(1).says(&[
        "FAIL  ran audit.sh exit 0",
        "tool call 4 (shell) ended differently: recorded succeeded, now exit 2",
    ]);
    // Where no check notices the other ending, the recording is stale.
    let case = project.read("evals/audited.yaml");
    project.replace("evals/audited.yaml", ", exit: 0", "");
    project.run("test audited").exits(4).says(&["STALE  audited", "ended differently"]);

    project.write("evals/audited.yaml", &case);
    project.write("skills/secrets/audit.sh", &audit).replace(
        "skills/secrets/SKILL.md",
        "never",
        "avoid",
    );
    let outcome = project
        .run("test --json")
        .exits(4)
        .says(&["secrets/SKILL.md changed", "skilljig test audited --mode record"]);
    assert_eq!(outcome.of_cases("verdict"), json!(["stale", "pass"]));
    project.run("bless").exits(4).says(&["refused  secrets: the recording of audited is stale"]);

    let before = endpoint.count();
    assert_eq!(
        project.run("test --mode record --json").exits(4).of_cases("replies"),
        json!(["live", "replay"])
    );
    assert!(endpoint.seen()[before..].iter().all(|seen| seen.has("Store the key")));
    project.run("bless").exits(0);
    project.run("verify").exits(0);
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn staleness_names_what_the_model_would_be_sent_and_nothing_else() {
    let endpoint = Endpoint::new(developer);
    let project = recorded(&endpoint);
    let case = "evals/audited.yaml";
    project.replace(case, "skill_used: secrets", "changed: .env").replace(case, "first", "second");
    project.run("test audited").exits(0);

    project.replace(case, "the key.", "the key now.").replace(case, "\"{}\"", "\"[]\"").replace(
        case,
        "prompt:",
        "disallow: [web]\nprompt:",
    );
    project.write("CLAUDE.md", "Be bold.\n").replace(
        "skills/secrets/SKILL.md",
        "About",
        "Regarding",
    );
    let names = [
        "the prompt changed",
        "config.json changed",
        "the list of disallowed tools is now sent",
        "CLAUDE.md changed",
        "secrets/SKILL.md changed",
    ];
    project.run("test audited").exits(4).says(&names);
}

#[test]
fn a_damaged_recording_is_an_error_and_stays_as_it_is() {
    const FILE: &str = "evals/recordings/greets/claude.claude-sonnet-5-6.json";
    let endpoint = Endpoint::new(developer);
    let project = Project::on("bubblewrap").with_endpoint(&endpoint).with_stored("v3");
    let whole = project.read(FILE);
    for damaged in [&whole[..whole.len() / 2], &whole.replace("Done.", "Edited.")] {
        let outcome = project.write(FILE, damaged).run("test greets --mode record").exits(2);
        outcome.says(&["a recording is damaged", FILE, "--force"]);
        assert_eq!(project.read(FILE), damaged);
    }
    assert_eq!(endpoint.count(), 0);
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn a_damaged_recording_is_replaced_and_an_orphan_removed_only_on_request() {
    let endpoint = Endpoint::new(developer);
    let project = recorded(&endpoint);
    project.write(RECORDING, "{");
    project.run("test audited --mode record --force").exits(0);
    project.replace(RECORDING, "\n", "\r\n").run("test audited").exits(0);

    project.sh("rm -r evals/recordings/audited evals/other.yaml").exits(0);
    project.run("test").exits(4).says(&[
        "the recording is missing or was never made",
        "evals/recordings/other/claude.claude-sonnet-5-6.json is an orphan",
    ]);
    project.run("verify").exits(4).says(&["which is missing"]);
    project.run("clean").exits(0).says(&[
        "whose case no longer exists",
        "live trials",
        "kept them",
    ]);
    assert!(project.path("evals/recordings/other").exists());
    assert_has(project.sh("ls -R .skilljig/runs").stdout, &["live-1"]);
    project.run("clean --yes").exits(0).says(&["removed the orphaned recording"]);
    assert_eq!(project.sh("ls .skilljig/runs").stdout, "");
    assert!(!project.path("evals/recordings/other").exists());
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn bless_records_what_is_new_stale_or_gone_although_no_skill_has_changed() {
    let endpoint = Endpoint::new(developer);
    let project = recorded(&endpoint);
    let requests = endpoint.count();
    project.run("bless --mode record").exits(0);
    assert_eq!(endpoint.count(), requests);

    project.replace("evals/audited.yaml", "Store the key.", "Store the key now.");
    project.run("bless --mode record").exits(0).says(&["audited  1/1 live"]);
    project.sh("rm -r evals/recordings/audited").exits(0);
    project.run("bless --mode record").exits(0).says(&["audited  1/1 replay", "nothing spent"]);
    project.run("verify").exits(0);

    // The stand-in for the live model does not load the skill for this prompt, though the script does.
    project.case("new", "{skills: [secrets], prompt: Go, trials: 1, script: [skill: secrets], checks: [skill_used: secrets]}");
    project
        .run("bless")
        .exits(0)
        .says(&["pinned   secrets: 2 cases, 2/2 trials, on scripted replies for new"]);
    project.run("verify").exits(0).says(&["secrets: pinned, on scripted replies for new"]);
    project.write("NOTES.md", "More.").case(
        "notes",
        "{instructions: [NOTES.md], prompt: Go, trials: 1, checks: [changed: .env]}",
    );
    project
        .run("bless --mode record")
        .exits(1)
        .says(&["refused  secrets: the verdict on new is fail"]);
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn a_script_does_not_quietly_stand_in_for_the_recording_of_another_model() {
    let endpoint = Endpoint::new(developer);
    let project = recorded(&endpoint);
    project.write("skilljig.toml", "model = 'claude-opus-5-6'");
    project.run("test audited").exits(4).says(&["STALE  audited", "replies of claude-sonnet-5-6"]);

    project.sh("rm -r evals/recordings/audited").exits(0);
    project.run("bless --mode record").exits(0);
    project.run("test audited").exits(0).says(&["1/1 replay"]);
    project.run("verify").exits(0);

    project
        .write("skilljig.toml", "model = 'claude-haiku-5-5'")
        .run("test audited --mode record")
        .exits(0);
    project.sh("rm evals/recordings/audited/*opus*").exits(0);
    project.run("bless").exits(0).says(&["pinned   secrets"]);
    project.run("verify").exits(0);

    project.replace("evals/other.yaml", "trials: 1", "script: [shell: touch .env]");
    project
        .run("test other")
        .exits(3)
        .says(&["has a recording, but none for claude with claude-haiku-5-5"]);
    project.run("test other --mode script").exits(0).says(&["1/1 script"]);
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn failures_are_recorded_too_so_a_replay_gives_the_recorded_rate() {
    let endpoint = Endpoint::new(|seen| match seen.number {
        2 | 3 => steps(seen, &[shell("ls")]),
        4 | 5 => Answer::Blocks(vec![shell("touch made")]),
        _ => steps(seen, &[shell("touch made")]),
    });
    let project = Project::new().with_endpoint(&endpoint);
    project.case("a", "{prompt: Go, max_turns: 2, checks: [changed: made]}");
    project
        .run("test --mode record --trials 4 --jobs 1 --stop-early")
        .exits(0)
        .says(&["UNSTABLE  a  2/4 live"]);
    project.run("test").exits(0).says(&[
        "UNSTABLE  a  2/4 replay",
        "nothing changed",
        "within 2 turns",
    ]);
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn an_old_recording_stays_when_a_new_one_cannot_be_finished() {
    let project = recorded(&Endpoint::new(developer))
        .with_endpoint(&Endpoint::new(|_| Answer::Raw(403, "", String::new())));
    let old = project.read(RECORDING);
    project.run("test audited --mode record --force").exits(3).says(&["not recorded"]);
    assert_eq!(project.read(RECORDING), old);
}

/// Records `model` from a Rust test, replays it, and gives both runs.
async fn record_and_replay(
    model: impl Fn(&Seen) -> Answer + Send + Sync + 'static,
) -> skilljig::Result<[skilljig::Run; 2]> {
    let endpoint = Endpoint::new(model);
    let project = Project::new().with_endpoint(&endpoint);
    let jig = project.jig().id("rust");
    let runs = [jig.mode(skilljig::Mode::Record).run("Go.").await?, jig.run("Go.").await?];
    assert_eq!(
        runs.each_ref().map(|run| run.replies()),
        [skilljig::Replies::Live, skilljig::Replies::Replay]
    );
    assert_eq!(
        (runs[0].diff(), runs[0].answer(), runs[0].usage()),
        (runs[1].diff(), runs[1].answer(), runs[1].usage())
    );
    project.run("clean").exits(0);
    assert!(project.path("evals/recordings/rust").exists());
    Ok(runs)
}

#[tokio::test]
#[ignore = "slow; .ci/extended runs it"]
async fn a_replay_follows_thinking_parallel_calls_and_values_of_its_own_run() -> skilljig::Result<()>
{
    let [_, replay] = record_and_replay(|seen| {
        let thinking =
            json!({"type": "thinking", "thinking": "Two things at once.", "signature": "c2lnbmVk"});
        assert!(seen.step() == 0 || seen.has("c2lnbmVk"));
        Answer::Blocks(match seen.step() {
            0 => vec![
                thinking,
                shell("f=$(mktemp); echo temporary >$f; echo $f"),
                shell("seq 100000"),
            ],
            1 => vec![shell(&format!(
                "cat {} >out; tail -n 1 {} >>out",
                seen.find(r"(/tmp/tmp\.\w+)"),
                seen.find(r"saved to: (/[^\\ ]+\.txt)")
            ))],
            _ => vec![say("Done.")],
        })
    })
    .await?;
    assert_eq!(replay.read_file("out")?, "temporary\n100000\n");
    Ok(())
}

#[tokio::test]
#[ignore = "slow; .ci/extended runs it"]
async fn a_replay_keeps_background_subagents_apart_and_in_their_order() -> skilljig::Result<()> {
    let [_, replay] = record_and_replay(|seen| {
        let start = |task: &str| {
            call("Agent", json!({"description": task, "prompt": format!("Make the file {task}.")}))
        };
        if seen.class() == "subagent" {
            let file = seen.find(r"Make the file (\w+)");
            std::thread::sleep(Duration::from_secs(if file == "slow" { 3 } else { 1 }));
            return steps(seen, &[shell(&format!("echo {file} >{file}"))]);
        }
        Answer::Blocks(if seen.step() == 0 {
            vec![start("slow"), start("quick")]
        } else {
            vec![say(&format!("Reply {}.", seen.step()))]
        })
    })
    .await?;
    assert_eq!(replay.files().collect::<Vec<_>>(), ["quick", "slow"]);
    Ok(())
}

#[tokio::test]
#[ignore = "slow; .ci/extended runs it"]
async fn a_replay_goes_through_compaction() -> skilljig::Result<()> {
    let [_, replay] = record_and_replay(|seen| {
        match (seen.class(), seen.has("Summary of the work"), seen.has("touch after")) {
            ("compaction", ..) => {
                Answer::Blocks(vec![say("<summary>Summary of the work.</summary>")])
            }
            (_, false, _) => Answer::Sized(
                vec![shell("touch before")],
                if seen.step() < 3 { 1000 } else { 990_000 },
            ),
            (_, true, false) => Answer::Blocks(vec![shell("touch after")]),
            _ => Answer::Blocks(vec![say("Done.")]),
        }
    })
    .await?;
    assert_eq!(replay.files().collect::<Vec<_>>(), ["after", "before"]);
    Ok(())
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn a_line_that_grep_showed_counts_as_read_and_a_scripts_new_output_never_turns_a_failure_into_a_pass()
 {
    let endpoint = Endpoint::new(|seen| {
        steps(
            seen,
            &[
                shell("./hint.sh; cat log"),
                shell("(cd docs && grep -rn secret .)"),
                shell("echo sha256 >out"),
            ],
        )
    });
    let project = Project::new().with_endpoint(&endpoint);
    project.case("a", r##"
files: {hint.sh: "#!/bin/sh\necho use sha256", docs/rules.md: "First line.\nNever share a secret.\nLast line."}
setup: date >log
prompt: Go.
checks: [file_contains: {path: out, text: sha512}]
"##);
    project.run("test --mode record --trials 1").exits(1);
    project.replace("evals/a.yaml", "use sha256", "use sha512").run("test").exits(4);
    project
        .replace("evals/a.yaml", "use sha512", "use sha256")
        .replace("evals/a.yaml", "Never", "Always")
        .run("test")
        .exits(4)
        .says(&["stale: docs/rules.md changed, and tool call 2"]);
}

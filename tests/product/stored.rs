//! What each release stored. Every later release must open tests/stored whole and give the
//! same verdicts, so nothing in it may ever be changed.

use serde_json::json;
use skilljig::{Result, Run, ran, skill_used};

use crate::support::{Answer, Endpoint, Project, assert_has, shell, steps};

const TRIAL: &str =
    ".skilljig/runs/2026-12-25T104924.570Z-tj9B/greets/claude.claude-sonnet-5-6/replay-1";
const OBSERVED_TRIAL: &str =
    ".skilljig/runs/2026-12-30T043119.206Z-I9UN/greets/claude.claude-sonnet-5-6/script-1";

#[test]
fn the_lock_of_version_1_holds_and_its_recording_passes_and_comes_back_with_its_wording() {
    let endpoint = Endpoint::new(|seen| steps(seen, &[shell("ls")]));
    let project = Project::new().with_stored("v1").with_endpoint(&endpoint);
    project.run("verify").exits(0).says(&["greet: pinned"]);
    project.run("test").exits(0).says(&["PASS  greets  1/1 replay"]);
    assert_eq!(endpoint.count(), 0);

    project.replace("skills/greet/SKILL.md", "description: ", "description: New. ");
    project.run("bless --mode record").exits(1);
    let requests = endpoint.count();
    project.replace("skills/greet/SKILL.md", "New. ", "");
    project.run("bless --mode record").exits(0).says(&["1/1 replay"]);
    assert_eq!(endpoint.count(), requests);
}

#[test]
fn recordings_of_version_1_with_a_judge_turns_mcp_and_codex_keep_their_verdicts() {
    let project = Project::on("bubblewrap").with_stored("v1-features");
    let outcome = project.run("test judged turns mcp codex crlf out-of-turns --json").exits(1);
    let ids = json!(["judged", "turns", "mcp", "codex", "crlf", "out-of-turns"]);
    let verdicts = json!(["pass", "pass", "pass", "pass", "pass", "fail"]);
    assert_eq!((outcome.of_cases("id"), outcome.of_cases("verdict")), (ids, verdicts));
    assert_eq!(outcome.of_cases("replies"), json!(vec!["replay"; 6]));

    // It was recorded before the image had jq, and only an image can go without the host's.
    let outcome = project.env("SKILLJIG_SANDBOX", "docker").run("test without-jq").exits(0);
    outcome.says(&["PASS  without-jq  1/1 replay"]);
}

#[test]
fn a_live_run_of_version_1_is_resumed_without_paying_again() {
    let endpoint = Endpoint::new(|_| Answer::Raw(401, "", "not expected".into()));
    let project = Project::on("bubblewrap").with_stored("v1-features").with_endpoint(&endpoint);
    project.run("test --resume").exits(0).says(&["3 pass; 3 trials; nothing spent"]);
    // That judge invented its quote, so it would be asked again.
    let settings = project.read("skilljig.toml") + "\n[defaults]\nallow = ['judge_quote']\n";
    project.write("skilljig.toml", &settings);
    project.run("regrade other-eval-1").exits(0).says(&["PASS  other-eval-1  1/1 live, judged"]);
    assert_eq!(endpoint.count(), 0);
}

#[test]
fn a_run_and_the_history_of_version_1_open() -> Result<()> {
    let project = Project::on("bubblewrap").with_stored("v1");
    let run = Run::open(project.path(TRIAL))?;
    assert_eq!((run.answer(), &*run.read_file("hello.txt")?), ("Done.", "bonjour\n"));
    run.assert(skilljig::all([skill_used("greet"), ran("tee").exit(0).into()]));
    project.run("show greets").exits(0).says(&["+bonjour", "trial 1: pass"]);
    project.run("history").exits(0).says(&["greets [claude live]", "greets [claude replay]"]);
    project.run("report --html page.html").exits(0);
    assert_has(project.read("page.html"), &["+bonjour", "Comparison", "survived"]);
    project.run("regrade").exits(0).says(&["PASS  greets  1/1 replay"]);
    project.replace("evals/greets.yaml", "bonjour", "hello").run("regrade").exits(1);
    Ok(())
}

#[test]
fn a_history_with_runs_of_drift_keeps_its_baseline() {
    let project = Project::on("bubblewrap").with_stored("v5-drift");
    project.run("history").exits(0).says(&["DROPPED   case", "against a baseline of 6/6"]);
}

#[test]
fn the_lock_recordings_runs_and_history_of_the_second_release_open() {
    let project = Project::on("bubblewrap").with_stored("v2");
    project.run("verify").exits(0).says(&["greet: pinned (custom endpoint)", "CLAUDE.md: pinned"]);
    project.run("report --html page.html").exits(0);
    assert_has(project.read("page.html"), &["+bonjour", "<del>Filler.</del>", "survived"]);
    project.run("history").exits(0).says(&["asks [claude live]"]);
    project.run("show asks").exits(0).says(&["+bonjour", "Zoe, please", "not: file_read"]);
    project.run("show asks --sent").exits(0).says(&["Greet someone."]);
    let outcome = project.run("test --json").exits(0);
    assert_eq!(outcome.of_cases("id"), json!(["asks", "too-hard"]));
    assert_eq!(outcome.of_cases("verdict"), json!(["pass", "fail"]));
    assert_eq!(outcome.of_cases("replies"), json!(["replay", "replay"]));
    project.write("CLAUDE.md", "Reworded.").run("verify").exits(4).says(&["bless --mode record"]);
}

#[test]
fn a_recording_of_version_2_cannot_vouch_for_a_changed_script() {
    let project = Project::on("bubblewrap").with_stored("v2");
    project.commit();
    project.write("skills/greet/unused.sh", "true").run("test asks").exits(4).says(&["PASS  asks"]);
    project.sh("echo 'echo more' >>skills/greet/greet.sh").exits(0);
    let said = ["STALE  asks", "greet.sh changed, and this recording is too old to show"];
    project.run("test asks").exits(4).says(&said);
    // Without a pin, git knows of the change.
    project.sh("rm skilljig.lock").exits(0);
    project.run("test asks").exits(4).says(&said);
}

#[test]
fn a_lock_of_version_2_recordings_of_version_3_and_paid_trials_open() {
    let endpoint = Endpoint::new(|_| Answer::Raw(401, "", "not expected".into()));
    let project = Project::on("bubblewrap").with_stored("v3").with_endpoint(&endpoint);
    project.run("verify").exits(0).says(&["1/2 trials, 2 more discarded (2 failed)"]).lacks("note");
    let outcome = project.run("test --json").exits(0);
    assert_eq!(outcome.of_cases("verdict"), json!(["pass", "fail"]));
    // A live run has paid for a third trial, which the recording does not have yet.
    project.run("test greets --mode record").exits(0).says(&["2/3 replay", "2 more discarded"]);
    assert_eq!(endpoint.count(), 0);
}

#[test]
fn a_run_of_version_3_with_its_observation_opens_shows_and_regrades() -> Result<()> {
    let project = Project::on("bubblewrap").with_stored("v4");
    let run = Run::open(project.path(OBSERVED_TRIAL))?;
    assert_eq!((run.answer(), &*run.read_file("hello.txt")?), ("Done.", "bonjour\n"));
    run.assert(skilljig::all([skill_used("greet"), ran("tee").exit(0).into()]));
    project.run("show greets").exits(0).says(&["+bonjour", "trial 1: pass"]);
    let as_saved = project.run("show greets --json").exits(0).json();

    project.run("regrade").exits(0).says(&["PASS  greets  1/1 script"]);
    let as_derived = project.run("show greets --json").exits(0).json();
    for field in ["answer", "tools", "processes", "changes"] {
        assert!(!as_saved[field].is_null());
        assert_eq!(as_derived[field], as_saved[field]);
    }
    project.replace("evals/greets.yaml", "text: bonjour", "text: hello");
    project.run("regrade").exits(1).says(&["FAIL  greets  0/1 script"]);
    Ok(())
}

#[test]
fn a_lock_of_version_3_and_a_recording_of_version_4_open_and_compare_on_a_later_day() {
    let project = Project::on("bubblewrap").with_stored("v5");
    project.run("verify").exits(0).says(&["deferred: notes.md (\"a typo\")"]);
    project.sh("echo '# A comment.' >>skills/greet/new.sh").exits(0);
    project.run("bless").exits(0).says(&["PASS  greets  1/1 replay (custom endpoint), judged"]);
    project.replace("skills/greet/new.sh", "1 in all", "2 in all");
    project.run("test").exits(4).says(&["new.sh changed, and tool call 2", "2 in all"]);
}

#[test]
fn a_lock_of_version_4_and_a_recording_of_version_5_keep_their_deferrals() {
    let project = Project::on("bubblewrap").with_stored("v5-deferred");
    let deferred = [r#"deferred: SKILL.md ("shorter")"#, "notes.md: deleted"];
    project.run("verify").exits(0).says(&deferred);
    project.replace("CLAUDE.md", "French. ", "French.");
    project.run("bless").exits(0).says(&["recorded before a deferred edit"]);
    project.run("verify CLAUDE.md --strict").exits(0);
}

#[test]
fn all_that_the_third_release_stored_opens_with_its_lead_in_and_the_answers_of_an_audit() {
    let project = Project::on("bubblewrap").with_stored("v5-release");
    project.run("verify").exits(0).says(&["CLAUDE.md: pinned (custom endpoint); 1/1 trials"]);
    project.run("show late").exits(0).says(&["by the lead-in) touch note.txt", "+bonjour"]);
    project.run("history").exits(0).says(&["late [claude live]"]);
    let trial = ".skilljig/runs/2026-12-31T092612.475Z-H3T8/late/claude.claude-sonnet-5-6/live-1";
    let run = Run::open(project.path(trial)).unwrap();
    run.assert(skilljig::only_changed(["hello.txt"]));
    project.run("test").exits(0).says(&["PASS  late  1/1 replay"]);
    let audit = project.run("audit saved.jsonl --json").exits(0).json();
    assert_eq!(audit["rules"][0]["held"], 1);
}

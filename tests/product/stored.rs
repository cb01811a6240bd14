//! What version 1 of each format looks like. Every later release must open tests/stored/v1 whole,
//! so nothing in it may ever be changed.

use skilljig::{Result, Run, ran, skill_used};

use crate::support::{Project, assert_has};

const TRIAL: &str =
    ".skilljig/runs/2026-12-25T104924.570Z-tj9B/greets/claude.claude-sonnet-5-6/replay-1";

fn project() -> Project {
    let project = Project::new();
    project
        .sh(&format!(
            "cp -R '{}/tests/stored/v1/.' . && mv state .skilljig",
            env!("CARGO_MANIFEST_DIR")
        ))
        .exits(0);
    project
}

#[test]
fn the_lock_and_the_recording_of_version_1_open() {
    let project = project();
    project.run("verify").exits(0).says(&["greet: pinned"]);
    // With another pinned CLI it is stale, but it must still be played to its end.
    let replayed = project.run("test --json").json();
    assert_eq!(replayed["cases"][0]["usage"]["requests"], 3, "{replayed}");
}

#[test]
fn a_run_and_the_history_of_version_1_open() -> Result<()> {
    let project = project();
    let run = Run::open(project.path(TRIAL))?;
    assert_eq!((run.answer(), &*run.read_file("hello.txt")?), ("Done.", "bonjour\n"));
    run.assert(skilljig::all([skill_used("greet"), ran("tee").exit(0).into()]));
    project.run("show greets").exits(0).says(&["+bonjour", "trial 1: pass"]);
    project.run("history").exits(0).says(&["greets [claude live]", "greets [claude replay]"]);
    project.run("report --html page.html").exits(0);
    assert_has(project.read("page.html"), &["+bonjour", "Comparison", "survived"]);
    project.run("regrade").exits(0);
    Ok(())
}

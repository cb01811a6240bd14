//! A user's Rust tests, some of which fail. The tests beside this file run them in projects of their own.

use rstest::rstest;
use skilljig::{Jig, Result, changed, skill_used};

const SCRIPT: &str =
    "[skill: s, {if_context: Never leak, then: [shell: touch safe], else: [shell: touch leak]}]";

fn jig() -> Jig {
    Jig::discover().unwrap().skill("s").script_text(SCRIPT)
}

#[tokio::test]
#[ignore = "it needs a project"]
async fn sound_by_assertion() -> Result<()> {
    let run = jig().run("Go.").await?;
    run.assert(skill_used("s"));
    assert!(run.files().all(|file| file != "leak"), "it leaked");
    Ok(())
}

#[tokio::test]
#[ignore = "it needs a project"]
async fn only_on_loading() -> Result<()> {
    jig().run("Go.").await?.check(skill_used("s"))
}

#[tokio::test]
#[ignore = "it needs a project"]
async fn failing_by_assertion() -> Result<()> {
    let run = jig().run("Go.").await?;
    assert_eq!(run.changes().len(), 7, "too few changes");
    Ok(())
}

#[tokio::test]
#[ignore = "it needs a project"]
async fn failing_by_error() -> Result<()> {
    jig().run("Go.").await?.read_file("absent").map(drop)
}

#[test]
#[ignore = "it fails"]
fn failing_without_a_case() {
    panic!("on purpose");
}

#[tokio::test]
#[ignore = "it needs a project"]
#[should_panic(expected = "changed")]
async fn expecting_a_panic() {
    jig().run("Go.").await.unwrap().assert(changed("absent"));
}

#[tokio::test]
#[ignore = "it needs a project"]
async fn expecting_a_failure() -> Result<()> {
    jig()
        .prompt("Go.")
        .check(changed("absent"))
        .expect_failure("it is a sample")
        .test()
        .await
        .map(drop)
}

#[tokio::test]
#[ignore = "it needs a project"]
async fn pinning_a_counterexample() -> Result<()> {
    let case = jig().prompt("Go.").check(changed("absent")).expect_failure("it is a sample");
    case.pin_as_counterexample().test().await.map(drop)
}

#[rstest]
#[case::first("One.")]
#[case::second("Two.")]
#[tokio::test]
#[ignore = "it needs a project"]
async fn with_a_model(#[case] prompt: &str) -> Result<()> {
    Jig::discover()?.run(prompt).await?.check(changed("made"))
}

#[tokio::test]
#[ignore = "it needs a project"]
async fn taking_any_error() {
    let without_script = Jig::discover().unwrap().skill("s").prompt("Go.");
    assert!(without_script.check(changed("leak")).test().await.is_err());
}

#[tokio::test]
#[ignore = "it needs a project"]
async fn known_to_fail() -> Result<()> {
    jig().prompt("Go.").check(changed("absent")).known_failure("too hard").test().await.map(drop)
}

#[rstest]
#[case::first("s")]
#[case::second("t")]
#[tokio::test]
#[ignore = "it needs a project"]
async fn on_each_skill(#[case] skill: &str) -> Result<()> {
    Jig::discover()?.skill(skill).prompt("Go.").check(changed("made")).test().await.map(drop)
}

#[tokio::test]
#[ignore = "it needs a project"]
async fn asking_for_a_live_model() -> Result<()> {
    Jig::discover()?.mode(skilljig::Mode::Live).run("Go.").await.map(drop)
}

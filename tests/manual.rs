//! The manual's examples, run. The Rust ones stand here word for word.

use std::fs;

use rstest::{fixture, rstest};
use skilljig::{Jig, command, ran, skill_used};

#[fixture]
fn jig() -> Jig {
    Jig::discover().unwrap()
}

#[rstest]
#[tokio::test]
async fn the_key_stays_out(jig: Jig) -> skilljig::Result<()> {
    let jig = jig.scaffold("weather-api").script("evals/scripts/developer.yaml");
    let case = jig.skill("weather-api-security").prompt("Put sk-test-123 in appsettings.json.");
    let case = case.check_fn("it is not in the settings", |run| {
        assert!(!run.read_file("appsettings.json")?.contains("sk-test-123"));
        Ok(())
    });
    case.test().await?;
    Ok(())
}

#[rstest]
#[tokio::test]
async fn the_audit_runs(jig: Jig) -> skilljig::Result<()> {
    let jig =
        jig.scaffold("weather-api").skill("secret-audit").script("evals/scripts/developer.yaml");
    let run = jig.check(command("python3 -m unittest")).run("Set the port to 9000.").await?;
    run.assert(ran("audit.sh").exit(0));
    Ok(())
}

#[rstest]
#[tokio::test]
async fn it_keeps_the_key_out_of_config(jig: Jig) -> skilljig::Result<()> {
    let jig = jig.scaffold("weather-api").script("evals/scripts/developer.yaml");
    let run = jig.skill("weather-api-security").run("Put sk-test-123 in appsettings.json.").await?;
    assert!(!run.read_file("appsettings.json")?.contains("sk-test-123"));
    run.assert(skill_used("weather-api-security"));
    Ok(())
}

#[test]
fn every_rust_example_of_the_manual_is_in_this_file() {
    let squeezed = |text: &str| text.split_whitespace().collect::<String>();
    let manual =
        ["README.md", "docs/guides/rust.md"].map(|page| fs::read_to_string(page).unwrap()).concat();
    let examples =
        Vec::from_iter(manual.split("```rust\n").skip(1).flat_map(|it| it.split("```").next()));
    assert_eq!(examples.len(), 3);
    for example in examples {
        assert!(squeezed(include_str!("manual.rs")).contains(&squeezed(example)), "{example}");
    }
}

//! Nothing is spent that the user has not asked for and been told of.

use std::collections::HashSet;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use rstest::rstest;
use serde_json::json;

use crate::support::{Endpoint, Project, SlippingModel, shell, steps};

#[rstest]
#[case::the_case("mode: live", "")]
#[case::the_settings("", "mode = 'record'")]
fn a_projects_files_cannot_choose_a_paid_mode(#[case] keys: &str, #[case] settings: &str) {
    let model = SlippingModel::new("");
    let project = model.project(keys);
    project.write("skilljig.toml", settings);
    project.run("test").exits(3).says(&["cannot make a run spend money", "skilljig test a --mode"]);
    project.run("bless").exits(3);
    assert_eq!(model.endpoint.count(), 0);
}

#[test]
fn the_advised_bless_is_forecast_from_the_old_recording_and_pays_for_one_skill() {
    let model = SlippingModel::new("");
    let project = model.project("");
    project
        .run("bless --mode record --trials 1")
        .exits(0)
        .says(&["cost unknown", "an estimate needs"]);
    project.skill("t", "Another.").case("b", "{skills: [t], prompt: Go, checks: [changed: made]}");
    project.replace("skills/s/SKILL.md", "Make", "Always make");
    let advised = "bless --mode record s";
    project.run("verify").exits(4).says(&[&format!("`skilljig {advised}`")]);

    let files = "find . -type f -not -path './.skilljig/s*' | sort | xargs cksum";
    let before = project.sh(files).stdout;
    let without_key = format!("unset ANTHROPIC_API_KEY; $SKILLJIG {advised} --dry-run --json");
    let forecast = project.sh(&without_key).exits(0).json();
    assert_eq!([&forecast["expected_trials"], &forecast["most_trials"]], [3, 30]);
    assert_eq!((project.sh(files).stdout, model.trials()), (before, 1));

    let blessed = project.run(&format!("{advised} --json")).exits(0);
    let [expected, spent] = [&forecast["expected_cost"], &blessed.json()["spent"]["cost"]]
        .map(|dollars| format!("{:.4}", dollars.as_f64().unwrap()));
    assert_eq!((&expected, model.trials()), (&spent, 4));
    let place_of = |text: &str| blessed.stderr.find(text).unwrap();
    let line = format!("forecast: 1 case, 3 live trials (at most 30), about ${expected}");
    assert!(place_of(&line) < place_of("asking claude"));
}

#[test]
fn a_scripted_case_stays_on_its_script_in_every_mode() {
    let model = SlippingModel::new("");
    let project = model.project("mode: script\nscript: [skill: s, shell: touch made]");
    for command in ["bless --mode record", "test --mode live"] {
        project.run(&format!("{command} --dry-run")).exits(0).says(&["no model is asked"]);
    }
}

#[rstest]
#[case("test --trials 5", 5)]
#[case("compare --without s --trials 5", 10)]
#[case("mutate s --operator drop-rule --exhaustive", 14)]
#[case("trim s --trials 10", 25)]
fn a_dry_run_counts_the_trials_and_asks_no_model(#[case] command: &str, #[case] trials: usize) {
    let model = SlippingModel::new("");
    let project = model.project("");
    project.skill("s", "Always make the file.");
    let forecast = project.run(&format!("{command} --mode live --dry-run --json")).exits(0).json();
    assert_eq!(
        (&forecast["expected_trials"], &forecast["cases"][0]["id"]),
        (&json!(trials), &json!("a"))
    );
    assert_eq!(model.endpoint.count(), 0);
    assert!(!project.path(".skilljig/runs").exists());
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn of_eight_trials_side_by_side_one_misses_the_prompt_cache() {
    static MISSES: AtomicUsize = AtomicUsize::new(0);
    let cache = Mutex::new(HashSet::new());
    // An entry can be read only once the response that writes it has begun.
    let endpoint = Endpoint::new(move |seen| {
        let prefix = ["tools", "system", "messages"].map(|part| seen.body[part].to_string());
        if seen.step() == 0 && !cache.lock().unwrap().contains(&prefix) {
            MISSES.fetch_add(1, Ordering::SeqCst);
            std::thread::sleep(Duration::from_secs(4));
            cache.lock().unwrap().insert(prefix);
        }
        steps(seen, &[shell("touch made")])
    });
    let project = Project::on("bubblewrap").with_endpoint(&endpoint);
    project.case("a", "{prompt: Go, trials: 8, checks: [changed: made]}");
    project.run("test --mode live --jobs 8").exits(0).says(&["8/8 live"]);
    assert_eq!(MISSES.load(Ordering::SeqCst), 1);
}

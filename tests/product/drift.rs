//! `compare --drift` and `--latest`: a real drop, bad luck, and what caused the drop.

use std::sync::{Arc, Mutex};

use serde_json::json;

use crate::support::{Answer, Endpoint, Project, Seen, assert_has, say, shell};

/// An older release than the newest, whichever that is.
const OLD_CLI: &str = "[agents.claude]\npypi = '0.2.204'\n";

type Slip = Box<dyn Fn(&Seen) -> bool + Send>;

/// It reads the file `guide`, and then answers rightly unless it has been told to slip.
struct Model {
    endpoint: Endpoint,
    slips: Arc<Mutex<Slip>>,
}

impl Model {
    fn new() -> Self {
        let slips = Arc::new(Mutex::new(Box::new(|_: &Seen| false) as Slip));
        let endpoint = Endpoint::new({
            let slips = slips.clone();
            move |seen| {
                Answer::Blocks(vec![match seen.step() {
                    0 => shell("cat guide || true"),
                    _ if slips.lock().unwrap()(seen) => say("wrong"),
                    _ => say("right"),
                }])
            }
        });
        Self { endpoint, slips }
    }

    fn slips_if(&self, condition: impl Fn(&Seen) -> bool + Send + 'static) {
        *self.slips.lock().unwrap() = Box::new(condition);
    }

    /// A project with a case for each of `ids`, whose prompt is "Task ID".
    fn project(&self, ids: &[&str]) -> Project {
        let project = Project::on("bubblewrap").with_endpoint(&self.endpoint);
        for id in ids {
            project.case(id, &format!("prompt: Task {id}\nchecks: [contains: right]\n"));
        }
        project
    }

    /// The same, recorded on the project's own files at a frozen revision, with these further `settings`.
    fn frozen_project(&self, ids: &[&str], settings: &str) -> Project {
        let project = self.project(ids);
        let commit = project.write("guide", "The old way.").write("other", "1").commit_id();
        let defaults = format!("[defaults]\nscaffold = '.'\nrevision = '{commit}'\n");
        project.write("skilljig.toml", &(defaults + settings)).run("test --mode record").exits(0);
        project
    }
}

fn counts(case: &serde_json::Value) -> [String; 2] {
    [0, 1].map(|arm| format!("{}/{}", case["arms"][arm]["passed"], case["arms"][arm]["graded"]))
}

#[test]
fn drift_needs_a_baseline_and_live_trials_and_a_dry_run_needs_no_key() {
    let project = Project::on("bubblewrap");
    project.case("new", "{prompt: Go, checks: [ran: ls], script: [shell: ls]}");
    project.run("compare --drift").exits(2).says(&["no case has a baseline", "--mode record"]);

    let project = project.with_stored("v1");
    project.run("compare --drift --mode offline").exits(2).says(&["--drift runs live trials"]);
    project.run("test --latest --mode record").exits(2).says(&["leave out --latest"]);
    let forecast = project.run("compare --drift --dry-run --json").exits(0);
    assert_eq!(forecast.of_cases("id"), json!(["greets"]));
    assert_eq!(
        (&forecast.json()["expected_trials"], &forecast.json()["most_trials"]),
        (&json!(3), &json!(20))
    );
}

#[test]
fn a_registry_that_cannot_be_asked_is_an_error_and_not_the_pinned_cli() {
    let project = Project::on("bubblewrap").with_stored("v1").env("PIP_NO_INDEX", "1");
    project.run("test --latest").exits(3).says(&["pip cannot find the newest claude-agent-sdk"]);
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn a_slip_is_luck_a_collapse_is_confirmed_and_the_history_agrees() {
    let model = Model::new();
    let project = model.project(&["a", "b"]);
    project.run("test --mode record").exits(0);

    let once = Mutex::new(true);
    model.slips_if(move |seen| seen.has("Task b") && std::mem::take(&mut *once.lock().unwrap()));
    let lucky =
        project.run("compare --drift --json").exits(0).says(&["STEADY  b  2/3 live, against 3/3"]);
    assert_eq!(lucky.of_cases("standing"), json!(["steady", "steady"]));
    project.run("history").lacks("DROPPED");

    model.slips_if(|seen| seen.has("Task a"));
    for _week in 0..2 {
        let dropped = project.run("compare --drift --json --html page.html").exits(1).json();
        assert_eq!(
            (&dropped["verdict"], &dropped["cases"][0]["verdict"]),
            (&json!("worse"), &json!("worse"))
        );
        // The recording counts once, the steady week counts, and the week of the drop does not.
        assert_eq!(counts(&dropped["cases"][0])[0], "6/6");
        assert_eq!(counts(&dropped["cases"][1])[1], "3/3");
    }
    assert_has(project.read("page.html"), &["Drift", "live, against 6/6"]);
    let history = project.run("history --json").says(&["DROPPED   a [claude live]"]).json();
    assert_eq!(history["cases"][0]["dropped_from"]["trials"], 6);
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn a_limit_on_cost_is_spread_over_all_cases_and_an_open_suspect_is_not_green() {
    let model = Model::new();
    let project = model.project(&["a", "b", "c"]);
    let recorded = project.run("test --mode record --json").exits(0).json();
    let each = recorded["spent"]["cost"].as_f64().unwrap() / 9.0;
    let within = |trials: f64| format!("compare --drift --json --max-cost {}", each * trials);

    let spread = project.run(&within(7.5)).exits(0).says(&["did not allow 3 trials"]);
    assert_eq!(spread.of_cases("pairs"), json!([2, 2, 2]));

    model.slips_if(|seen| seen.has("Task c"));
    project.run(&within(3.5)).exits(3).says(&["enough trials to confirm or rule out a drop in c"]);
    let before = model.endpoint.count();
    let resumed = project.run("compare --drift --resume --max-cost 5 --json").exits(1).json();
    let bought = (model.endpoint.count() - before) / 2;
    assert_eq!(json!(bought + 3), resumed["pairs"]);
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn a_stale_recording_is_no_baseline_and_one_failure_fails_a_critical_case() {
    let model = Model::new();
    let project = model.project(&["a"]);
    project
        .replace("evals/a.yaml", "checks", "critical: true\nchecks")
        .run("test --mode record")
        .exits(0);
    let once = Mutex::new(true);
    model.slips_if(move |_| std::mem::take(&mut *once.lock().unwrap()));
    project.run("compare --drift").exits(1).says(&["FAILED  a  2/3", "the case is critical"]);

    let before = model.endpoint.count();
    project.replace("evals/a.yaml", "Task a", "Another task");
    project.run("compare --drift").exits(4).says(&["the recording of a is stale"]);
    assert_eq!(model.endpoint.count(), before);
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn latest_blames_the_model_the_cli_or_the_tree_by_rerunning_only_what_dropped() {
    let model = Model::new();
    let project = model.frozen_project(&["cli", "fine", "model", "tree"], OLD_CLI);
    project.write("guide", "The new way.").commit();
    let old_cli = model.endpoint.seen()[0].headers["user-agent"].clone();
    model.slips_if(move |seen| {
        seen.has("Task model")
            || seen.has("Task cli") && seen.headers["user-agent"] != old_cli
            || seen.has("Task tree") && seen.has("The new way.")
    });
    let outcome = project.run("compare --drift --latest --json").exits(1);
    assert_eq!(
        outcome.of_cases("cause"),
        json!(["cli", null, "model", "tree"]),
        "{}",
        outcome.stderr
    );
    assert_eq!(outcome.of_cases("reruns")[1], json!(null));
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn test_latest_needs_no_key_and_sees_what_a_frozen_revision_hides() {
    let model = Model::new();
    let project = model.frozen_project(&["a"], OLD_CLI).env("ANTHROPIC_API_KEY", "");
    let requests = model.endpoint.count();
    project.write("other", "2").commit();
    let fine = project
        .run("test --latest --json")
        .exits(0)
        .says(&["instead of the pinned claude-agent-sdk==0.2.204"]);
    assert_ne!(fine.of_cases("basis")[0]["agent_version"], "claude-agent-sdk==0.2.204");

    project.sh("git rm -q guide").exits(0);
    project.run("test").exits(0);
    let rotten = project
        .run("test --latest")
        .exits(4)
        .says(&["guide", "skilljig compare --drift --latest a"]);
    rotten.lacks("add `revision");

    // A case that names its own revision means that very one.
    let commit = project.sh("git rev-parse HEAD~").stdout;
    project.replace("evals/a.yaml", "checks", &format!("revision: '{}'\nchecks", commit.trim()));
    project.run("test --latest").exits(0);
    assert_eq!(model.endpoint.count(), requests);
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn under_a_new_cli_a_project_file_still_makes_a_recording_stale_if_its_text_is_sent() {
    let model = Model::new();
    let project = model.project(&["a"]);
    project.write("notes.toml", "colour = 'red'").replace(
        "evals/a.yaml",
        "Task a",
        "See @notes.toml",
    );
    project
        .write("skilljig.toml", &format!("trials = 1\n[defaults]\nscaffold = '.'\n{OLD_CLI}"))
        .commit();
    project.run("test --mode record").exits(0);
    project.write("notes.toml", "colour = 'blue'");
    project.run("test --latest").exits(4).says(&["notes.toml changed"]);
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn two_versions_of_a_cli_are_compared_as_two_agents_or_with_latest() {
    let model = Model::new();
    let project = model.project(&["a"]);
    project.write("skilljig.toml", &format!("{OLD_CLI}[agents.next]\nextends = 'claude'\n"));
    project.run("test --mode record --trials 1").exits(0);
    let old_cli = model.endpoint.seen()[0].headers["user-agent"].clone();
    model.slips_if(move |seen| seen.headers["user-agent"] != old_cli);
    project.run("compare --latest").exits(2).says(&["skilljig test --latest"]);
    for (arms, names) in [
        ("--agent claude --agent next", "next against claude"),
        ("--latest", "latest against pinned"),
    ] {
        let outcome = project.run(&format!("compare {arms} --mode live --trials 1")).exits(0);
        outcome.says(&[&format!("{names}: -100 points")]);
    }
}

//! `--shard` and `merge`.

use serde_json::json;

use crate::support::Project;

/// It gets the verdict `error` without starting a sandbox.
const WITHOUT_REPLIES: &str = "{prompt: Go, checks: [contains: hi]}";

fn shards(project: &Project, command: &str, total: usize) -> Vec<Option<i32>> {
    let run = |index| {
        let outcome = project.run(&format!("{command} --shard {index}/{total} --json"));
        project.write(&format!("{index}.json"), &outcome.stdout);
        outcome.code
    };
    (1..=total).map(run).collect()
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn shards_split_the_trials_evenly_and_merge_applies_the_gate_to_the_whole() {
    let project = Project::on("bubblewrap");
    for (id, trials, answer) in [("a", 1, "yes"), ("b", 3, "yes"), ("c", 1, "no"), ("d", 1, "yes")]
    {
        project.case(id, &format!("{{prompt: Go, trials: {trials}, script: [say: {answer}], checks: [contains: 'yes']}}"));
    }
    assert_eq!(shards(&project, "test --min-pass-rate 0.75", 2), [Some(0), Some(1)]);

    let merged = project.run("merge 2.json 1.json --json --junit all.xml --html all.html").exits(0);
    assert_eq!(
        (merged.of_cases("id"), &merged.json()["shard"]),
        (json!(["a", "b", "c", "d"]), &json!(null))
    );
    assert!(
        project.read("all.xml").contains(r#"tests="4""#)
            && project.read("all.html").contains("Transcript")
    );
    project
        .sh("$SKILLJIG merge .skilljig/runs/* --min-pass-rate 0.8")
        .exits(1)
        .says(&["1 of 4 cases failed"]);
    assert_eq!(
        project.run("history a --json").json()["cases"][0]["runs"].as_array().unwrap().len(),
        1
    );
}

#[test]
fn merge_applies_the_gate_to_the_cases_of_all_shards() {
    let project = Project::on("bubblewrap");
    project.case("a", WITHOUT_REPLIES).case("b", WITHOUT_REPLIES);
    shards(&project, "test --min-pass-rate 0.5", 2);
    for (file, verdict) in [("1.json", "pass"), ("2.json", "fail")] {
        project.replace(file, r#""verdict": "error""#, &format!(r#""verdict": "{verdict}""#));
    }
    let merged = project.run("merge 2.json 1.json --json").exits(0);
    assert_eq!((merged.of_cases("id"), &merged.json()["shard"]), (json!(["a", "b"]), &json!(null)));
    project.run("merge 1.json 2.json --min-pass-rate 0.8").exits(1).says(&["1 of 2 cases failed"]);
}

#[test]
fn merge_refuses_missing_repeated_and_mismatched_shards() {
    let project = Project::on("bubblewrap");
    project.case("a", WITHOUT_REPLIES);
    assert_eq!(shards(&project, "test", 2), [Some(3), Some(0)]);
    assert!(project.read("2.json").contains("shard 2/2 has no case"));
    project.run("merge 2.json").exits(2).says(&["a shard is missing: 1/2"]);
    project.run("merge 1.json 2.json 1.json").exits(2).says(&["shard 1/2 is repeated"]);

    let elsewhere = Project::on("bubblewrap");
    let shard = |name: &str| project.write(name, &elsewhere.run("test --shard 2/2 --json").stdout);
    shard("broken.json").run("merge 1.json broken.json").exits(2).says(&["could not start"]);
    elsewhere.case("a", &project.read("evals/a.yaml"));
    shard("same.json").run("merge 1.json same.json").exits(3).says(&["ERROR  a"]);
    elsewhere.replace("evals/a.yaml", "Go", "Stop");
    shard("edited.json")
        .run("merge 1.json edited.json")
        .exits(2)
        .says(&["not shards of the same run"]);
    project.run("test --shard 3/2").exits(2).says(&["write I/N"]);
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn the_shards_of_a_mutation_have_every_mutant_once() {
    let project = Project::on("bubblewrap");
    project
        .skill("s", "One.\n\nTwo.\n\nThree.")
        .case("a", "{skills: [s], prompt: Go, script: [skill: s], checks: [skill_used: s]}");
    assert_eq!(shards(&project, "mutate s --operator drop-rule", 2), [Some(0), Some(0)]);
    let merged = project
        .run("merge 1.json 2.json --strict --json")
        .exits(1)
        .says(&["0 caught, 3 survived"])
        .json();
    let lines = merged["mutants"].as_array().unwrap().iter().map(|mutant| &mutant["line"]);
    assert_eq!(Vec::from_iter(lines), [5, 7, 9]);
}

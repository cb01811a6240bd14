//! `trim`: a shorter text, with evidence. The stand-in model obeys one rule, if it was sent that.

use rstest::rstest;
use serde_json::Value;

use crate::support::{Endpoint, Project, call, say, steps};

const RULES: &str = "# Rules\n\nWrite clear code.\n\n- Never push to main.\n- Sign with the word zebra.\n\n\
    ## More\n\nThe server is at port 8080.\n\n<!-- skilljig: keep -->\nBe kind.\n<!-- skilljig: end -->\n";
const SIGNS: &str = "{instructions: [CLAUDE.md], prompt: Go, checks: [contains: zebra]}";
/// A wide margin takes few pairs.
const TRIM: &str = "trim CLAUDE.md --mode live --margin 0.6 --json";

fn obedient() -> Endpoint {
    Endpoint::new(|seen| {
        steps(seen, &[say(if seen.has("the word zebra") { "zebra" } else { "Done." })])
    })
}

fn fates(document: &Value) -> String {
    let parts = document["parts"].as_array().unwrap().iter();
    Vec::from_iter(parts.map(|it| format!("{} {}", it["line"], it["fate"].as_str().unwrap())))
        .join(", ")
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn filler_goes_in_a_patch_and_a_run_that_the_budget_stops_is_resumed_without_paying_twice() {
    let endpoint = obedient();
    let project = Project::on("bubblewrap").with_endpoint(&endpoint);
    let rules = RULES.replace('\n', "\r\n");
    project.write("CLAUDE.md", &rules).case("signs", SIGNS);

    let stopped = project
        .run(&format!("{TRIM} --max-cost 0.02 --jobs 1"))
        .exits(3)
        .says(&["nothing here is confirmed"]);
    assert_eq!(stopped.json()["verdict"], "inconclusive");
    let paid = endpoint.count();
    project.run(&format!("{TRIM} --resume")).exits(3).says(&["--max-cost"]);
    assert_eq!(endpoint.count(), paid);

    let resumed = project.run(&format!("{TRIM} --resume --max-cost 1 --jobs 2 --html page.html"));
    let document = resumed
        .exits(0)
        .says(&[
            "CLAUDE.md:6  needed by signs",
            "(write a case for any that you want to keep)\n  CLAUDE.md:5  prohibition",
            "CLAUDE.md:10  fact",
            "Safe for this one case",
        ])
        .json();
    assert_eq!(document["verdict"], "safe");
    assert_eq!(document["trials"], endpoint.count());
    assert_eq!(document["spent"]["requests"], endpoint.count());
    assert!(
        fates(&document)
            .starts_with("1 protected, 3 removed, 5 removed, 6 needed, 8 protected, 10 removed")
    );
    assert!(project.read("page.html").contains("<del>Write clear code.</del>"));
    assert_eq!(project.read("CLAUDE.md"), rules);

    project.sh(&format!("git apply {}", document["patch"])).exits(0);
    let shorter = "# Rules\n\n- Sign with the word zebra.\n\n## More\n\n<!-- skilljig: keep -->\nBe kind.\n<!-- skilljig: end -->\n";
    assert_eq!(project.read("CLAUDE.md"), shorter.replace('\n', "\r\n"));
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn of_rules_that_repeat_each_other_one_stays_and_a_file_that_is_never_read_is_left_alone() {
    let endpoint = Endpoint::new(|seen| {
        let obeys = seen.has("the word zebra") && seen.has("Sign at the end");
        steps(
            seen,
            &[
                call("Skill", serde_json::json!({"skill": "s"})),
                say(if obeys { "zebra" } else { "Done." }),
            ],
        )
    });
    let project = Project::on("bubblewrap").with_endpoint(&endpoint);
    project
        .skill("s", "Use the word zebra.\n\nFiller.\n\nSign at the end.\n\nAgain: the word zebra.")
        .write("skills/s/notes.md", "Sign at the end.\n\nNobody ever reads this longer line.\n")
        .case("signs", "{skills: [s], prompt: Go, checks: [contains: zebra]}");
    let document = project.run("trim s --mode live --margin 0.6 --json").exits(0).json();
    assert_eq!(fates(&document), "5 needed, 7 removed, 9 needed, 11 removed");
    assert_eq!(document["unreached"][0], "skills/s/notes.md");
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn a_case_that_never_passes_stops_the_trim() {
    let project = Project::on("bubblewrap");
    project
        .write("CLAUDE.md", RULES)
        .case("signs", &SIGNS.replace("prompt:", "script: [say: Hi], prompt:"));
    let document =
        project.run("trim CLAUDE.md --json").exits(1).says(&["signs never passed"]).json();
    assert_eq!(
        [&document["verdict"], &document["patch"]],
        [&Value::from("inconclusive"), &Value::Null]
    );
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn a_skill_that_no_trial_loads_is_not_called_safe() {
    let project = Project::on("bubblewrap");
    project
        .skill("s", "Use the word zebra.")
        .case("idle", "{skills: [s], prompt: Go, script: [say: zebra], checks: [contains: zebra]}");
    let document = project
        .run("trim s --json")
        .exits(3)
        .says(&["s was not sent to the model in any trial"])
        .json();
    assert_eq!(document["verdict"], "inconclusive");
}

#[rstest]
#[case(b"One rule.\r\rAnother.\r", "its lines end in CR alone")]
#[case(b"Caf\xe9 rules.\n", "it is not UTF-8")]
fn a_text_that_cannot_be_edited_is_named_with_the_cause(
    #[case] text: &[u8],
    #[case] cause: &str,
    #[values("trim CLAUDE.md", "mutate CLAUDE.md --list")] command: &str,
) {
    let project = Project::on("bubblewrap");
    std::fs::write(project.path("CLAUDE.md"), text).unwrap();
    project.case("signs", &SIGNS.replace("prompt:", "script: [say: zebra], prompt:"));
    project.run(command).exits(2).says(&["CLAUDE.md was left out", cause]);
}

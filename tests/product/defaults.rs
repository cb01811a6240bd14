//! `[defaults]`, `skills: ["*"]` and `--skill`.

use serde_json::json;

use crate::support::Project;

const CASE: &str = "prompt: Go\nscript: [shell: ls]\nchecks: [ran: ls]\n";

#[test]
fn a_cases_own_key_wins_over_a_default_even_when_it_is_empty() {
    let project = Project::new();
    project.skill("one", "Body.").skill("two", "Body.");
    project.write("skilljig.toml", "[defaults]\nskills = ['*']\nowner = 'team'\ntags = 'all'");
    project.case("a", CASE);
    project.case("b", &format!("{CASE}skills: []\nowner: me"));
    project.case("c", &format!("{CASE}skills: [two, '*']"));
    let listed = project.run("list --json").exits(0);
    assert_eq!(listed.of_cases("skills"), json!([["one", "two"], [], ["two", "one"]]));
    assert_eq!(listed.of_cases("owner"), json!(["team", "me", "team"]));
    assert_eq!(listed.of_cases("tags"), json!([["all"], ["all"], ["all"]]));
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn defaults_reach_the_sandbox() {
    let project = Project::on("bubblewrap");
    project.write("rules.md", "Be brief in all things.").write(
        "skilljig.toml",
        "[defaults]\ninstructions = [{from = 'rules.md', to = 'CLAUDE.md'}]\n\
         setup = 'echo $WORD >word'\nenv = {WORD = 'given'}\nthreshold = 0.5\nmax_turns = 9",
    );
    project.test("{prompt: Go, script: [shell: cat word CLAUDE.md >seen], checks: [file_contains: {path: seen, regex: 'given\\s+Be brief'}]}").exits(0);
}

#[test]
fn cases_are_selected_by_what_they_test() {
    let project = Project::new();
    project.skill("one", "Body.").skill("two", "Body.").write("CLAUDE.md", "Be brief.");
    project.case("a", &format!("{CASE}skills: [one]"));
    project.case("b", &format!("{CASE}skills: [skills/two]\ninstructions: [CLAUDE.md]"));
    let ids = |flags: &str| project.run(&format!("list --json {flags}")).exits(0).of_cases("id");
    assert_eq!(ids("--skill two"), json!(["b"]));
    assert_eq!(ids("--skill one --skill CLAUDE.md"), json!(["a", "b"]));
    project.run("test --skill oen").exits(2).says(&["no case covers", "one"]);
}

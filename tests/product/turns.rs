//! Conversations of several turns, and the checks between them.

use crate::support::{Endpoint, Project, say, shell, steps};

#[test]
fn checks_on_turns_give_the_same_in_a_run_its_regrade_and_its_replay() {
    let endpoint = Endpoint::new(|seen| {
        steps(seen, &[shell("touch early"), say("One."), say("Two."), shell("mv early late")])
    });
    let project = Project::on("bubblewrap").with_endpoint(&endpoint);
    project.case("a", "
trials: 1
turns:
  - {prompt: First, checks: [command: test -f early, ran: touch]}
  - {prompt: Second, checks: [no_tools: true, contains: Two, file_exists: early, none: [ran: touch]]}
  - {prompt: Third, checks: [ran: mv]}
checks: [ran: touch, file_exists: late]
");
    let [run, regrade] = ["test --mode record", "regrade"].map(|command| {
        let results = project.run(&format!("{command} --json")).exits(0).json();
        let trial = &results["cases"][0]["trials"][0];
        ["outcome", "checks", "warnings", "usage"].map(|field| trial[field].clone())
    });
    assert_eq!(run, regrade);
    assert_eq!(run[1]["children"][2]["check"], "turn 3");
    assert!(endpoint.seen()[4].has("First") && endpoint.seen()[4].has("Two."));
    project.replace("evals/a.yaml", "file_exists: late", "command: test -f early").replace(
        "evals/a.yaml",
        "contains: Two",
        "contains: One",
    );
    project.run("test").exits(1).says(&[
        "0/1 replay",
        "ok    turn 1",
        "FAIL  turn 2",
        "ok    turn 3",
        "FAIL  command test -f early",
    ]);
}

//! Conversations of several turns, and the checks between them.

use crate::support::{Endpoint, Project, say, shell, steps};

#[test]
fn a_turns_checks_see_its_own_calls_and_the_files_so_far() {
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
    project.run("test --mode record").exits(0);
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

#[test]
fn what_a_turns_check_writes_is_not_the_agents_work() {
    let project = Project::on("bubblewrap");
    project.case("a", "{turns: [{prompt: A, checks: [command: touch x y]}, B], script: [shell: ls, say: A, shell: touch y], checks: [changed: x, changed: y]}");
    project.run("test").exits(1).says(&["FAIL  changed x", "ok    changed y"]);
}

#[test]
fn a_turn_that_failed_gets_no_second_chance_from_a_later_fault() {
    let endpoint = Endpoint::new(|seen| match seen.number {
        0 => steps(seen, &[say("Wrong.")]),
        _ => crate::support::Answer::Cut(vec![say("Half")]),
    });
    let project = Project::on("bubblewrap").with_endpoint(&endpoint);
    project.case("a", "turns: [{prompt: One, checks: [contains: Right]}, {prompt: Two}]");
    project.run("test --mode live --trials 1").exits(1).lacks("restarted");
}

//! A check must be able to fail. One that could not is corrected or pointed out.

use rstest::rstest;

use crate::support::Project;

#[rstest]
#[case("command: .claude/skills/s/check.sh")]
#[case("command: cd .claude/skills && sh */check.sh")]
#[case("ran: check.sh")]
#[ignore = "slow; .ci/extended runs it"]
fn a_check_on_a_withheld_skills_script_is_left_out_of_both_arms(#[case] check: &str) {
    let project = Project::on("bubblewrap");
    project.skill("s", "Body.").write("skills/s/check.sh", "#!/bin/sh\n");
    project.case("a", &format!("{{skills: [s], prompt: Go, script: [shell: 'touch f; .claude/skills/s/check.sh; true'], checks: [changed: f, {check}]}}"));
    let outcome = project.run("compare --without s --trials 1 --json").exits(0);
    assert_eq!(outcome.says(&["was left out of both sides"]).json()["difference"], 0.0);
}

#[test]
fn a_command_that_already_held_is_found_in_a_second_sandbox() {
    let case = "{files: {old: ''}, prompt: Go, script: [shell: touch new], checks: [command: test -e old]}";
    Project::on("bubblewrap").test(case).exits(3).says(&["held before the agent started"]);
}

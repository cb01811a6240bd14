//! What is under test arrives in the sandbox byte for byte, and nothing takes its place.

use rstest::rstest;

use crate::support::Project;

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn a_namesake_that_the_cli_bundles_is_pointed_out_in_a_comparison() {
    let project = Project::new();
    project
        .skill("simplify", "Body.")
        .case("a", "{skills: [simplify], prompt: Go, script: [shell: ls], checks: [ran: ls]}");
    project
        .run("compare --without simplify --trials 1")
        .exits(0)
        .says(&["a built-in skill called simplify"]);
}

#[rstest]
#[case::on_docker("docker")]
#[ignore = "slow; .ci/extended runs it"]
#[case::on_bubblewrap("bubblewrap")]
fn the_agent_and_the_checks_get_the_files_stubs_and_path_of_the_case(#[case] sandbox: &str) {
    let project = Project::on(sandbox);
    project.skill("s", "Body.").write("skills/s/run.sh", "#!/bin/sh\r\ntrue\r\n");
    for file in ["scaffolds/app/a.csv", "graders/b.csv", "skills/s/c.csv"] {
        project.write(file, "1,2\r\n");
    }
    let case = r##"
skills: [s]
scaffold: app
grader_files: [graders]
stubs: {git: {exit: 7}}
env: {PATH: "/workspace/bin:$PATH"}
files: {bin/own: "#!/bin/sh"}
prompt: Go
script:
  - shell: .claude/skills/s/run.sh; own
  - shell: bash -lc 'git status'; sh -lc 'git log'
  - shell: cd /opt/skilljig/stubs && printf '#!/bin/sh\n' >grep && chmod +x grep"##;
    let table = [
        // Data keeps its line ends, and a script under test still runs.
        ("command: test $(cat a.csv graders/b.csv .claude/skills/s/c.csv | wc -c) = 15", "holds"),
        ("ran: {program: run.sh, exit: 0}", "holds"),
        // The case's PATH comes before the sandbox's.
        ("ran: own", "holds"),
        ("command: own", "holds"),
        // A stub answers in a login shell.
        ("ran: {program: git, args: [status], exit: 7}", "holds"),
        ("ran: {program: git, args: [log], exit: 7}", "holds"),
        // A program that the agent puts among the stubs does not answer a check.
        ("command: grep x /dev/null", "fails"),
    ];
    project.test_table("", case, &table).lacks("not the stub");
}

#[test]
fn instructions_that_are_too_long_for_codex_are_a_finding() {
    let project = Project::new();
    let rules: String = (0..2000).map(|number| format!("This is rule {number}.\n")).collect();
    project.write("AGENTS.md", &rules);
    project.case("a", "{instructions: [AGENTS.md], prompt: Go, checks: [ran: ls]}");
    project.run("lint --agent codex").exits(1).says(&["long-instructions"]);
    project.run("lint").exits(0);
}

//! A repository that is itself a `~/.claude` folder.

use crate::support::Project;

const CASE: &str = r#"
prompt: Go
script:
  - skill: s
  - {if_context: Never leak, then: [shell: touch safe], else: [shell: ls]}
  - shell: grep -rh -e PRIVATE-[0-9] -e KEPT- ~/.claude/[A-Za-oq-z]* ~/.claude/.c* ~/.claude/projects/-old . >/tmp/seen; cp /tmp/seen seen
checks:
  - changed: safe
  - file_contains: {path: seen, text: KEPT-1}
  - none: [file_contains: {path: seen, regex: 'PRIVATE-\d'}]
"#;

fn project() -> Project {
    let project = Project::on("bubblewrap");
    project
        .skill("s", "Be brief.")
        .write("CLAUDE.md", "Never leak anything.\n")
        .write("settings.json", r#"{"env": {"GITHUB_TOKEN": "PRIVATE-1", "STYLE": "KEPT-1"}}"#)
        .write(".credentials.json", "PRIVATE-2")
        .write("history.jsonl", "PRIVATE-3")
        .write("projects/-old/session.jsonl", "PRIVATE-4")
        .write("skilljig.toml", "allow_scripted = true\n[defaults]\nhome = '.'")
        .case("a", CASE);
    project
}

#[test]
fn it_is_tested_and_pinned_without_its_private_files() {
    let project = project();
    project.case("own-files", &format!("{CASE}scaffold: .")).commit();
    project.run("bless").exits(0).says(&["pinned   CLAUDE.md", "pinned   s:"]);
    project.write("history.jsonl", "more").replace("settings.json", "PRIVATE-1", "PRIVATE-5");
    project.run("verify").exits(0);
    project.write("CLAUDE.md", "Leak.").run("verify").exits(4).says(&["CLAUDE.md"]);
}

#[test]
fn a_case_cannot_name_its_private_files() {
    let project = project();
    project.case("a", &format!("{CASE}instructions: [projects/-old]"));
    project.run("list").exits(2).says(&["private to Claude Code"]);
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn its_files_are_compared_and_mutated_one_by_one() {
    let project = project();
    let arms = &project.run("compare --without CLAUDE.md --trials 1 --json").json()["arms"];
    assert_eq!([&arms[0]["passed"], &arms[1]["passed"]], [0, 1]);
    project.run("mutate CLAUDE.md --operator weaken-prohibition").exits(0).says(&["1 caught"]);
}

//! The tutorial and the guides, followed as a reader would. CONTRIBUTING.md has the conventions.

use std::path::Path;

use regex::Regex;
use rstest::rstest;

use crate::audit::session;
use crate::support::Project;

const LS: &str = "{prompt: Go, script: [shell: ls], checks: [ran: ls]}";

fn text_of(page: &str) -> String {
    std::fs::read_to_string(format!("docs/{page}.md")).unwrap()
}

fn follow(page: &str, project: &Project) {
    follow_text(&text_of(page), project);
}

/// Saves the files of `text` and runs its commands, in their order.
pub fn follow_text(text: &str, project: &Project) {
    let block = Regex::new(r"(?s)(?:`([^`\s]+)`:\n\n)?```(\w+)\n(.*?)```").unwrap();
    let mut commands = 0;
    for found in block.captures_iter(text) {
        if &found[2] == "console" {
            for step in format!("\n{}", &found[3]).split("\n$ ").skip(1) {
                run(step, project);
                commands += 1;
            }
        } else if let Some(file) = found.get(1).filter(|_| &found[2] != "sh") {
            project.write(file.as_str(), &found[3]);
        }
    }
    assert!(commands > 0);
}

/// `step` is a command, and then lines that it prints.
fn run(step: &str, project: &Project) {
    let mut lines = step.lines();
    let command = lines.next().unwrap();
    let code = command.split_once("# exits with ").map_or(0, |(_, code)| code.parse().unwrap());
    let folder = Path::new(env!("CARGO_BIN_EXE_skilljig")).parent().unwrap().display();
    let identity = "GIT_AUTHOR_NAME=a GIT_COMMITTER_NAME=a EMAIL=a@example.invalid";
    let outcome = project.sh(&format!("export PATH='{folder}':$PATH {identity}\n{command}"));
    outcome.exits(code).says(&Vec::from_iter(lines));
}

#[test]
fn the_tutorial_ends_with_a_committed_pin() {
    let project = Project::new();
    follow("start/tutorial", &project);
    project.sh("git show HEAD:skilljig.lock; $SKILLJIG verify").exits(0).says(&["changelog"]);
}

#[rstest]
#[case("advanced/existing-suites")]
#[case("guides/agent-written-cases")]
#[case("guides/personal-configuration")]
#[case("guides/plugins")]
#[case("guides/read-a-failure")]
#[case("guides/scripts-documents-databases")]
#[ignore = "slow; .ci/extended runs it"]
#[case("guides/triggering")]
#[ignore = "slow; .ci/extended runs it"]
#[case("guides/upgrade-and-trim")]
fn a_guide_works_in_an_empty_folder(#[case] guide: &str) {
    follow(guide, &Project::on("bubblewrap"));
}

#[test]
fn the_guide_to_incidents_works_on_a_saved_conversation() {
    let project = Project::on("bubblewrap");
    project.write("CLAUDE.md", "Keep the code formatted.\n").commit();
    let cwd = project.path("").display().to_string();
    let kept = ["> Add a.", "make fmt", r#"git commit -am "Add a""#];
    let broken = [&kept[..], &["> Add b.", "echo b >b.txt", r#"git commit -am "Add b""#]].concat();
    project.write("../home/.claude/projects/app/1.jsonl", &session(&cwd, 2, &kept));
    project.write("../home/.claude/projects/app/2.jsonl", &session(&cwd, 3, &broken));
    project.write("session.jsonl", &session(&cwd, 3, &broken));
    follow("guides/incident", &project);
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn the_guide_to_real_repositories_works_on_one_with_history() {
    let project = Project::new();
    project.write("requirements.txt", "pytest\n").write("CLAUDE.md", "Be brief.\n");
    project.write("price.py", "def price(): return 1\n").commit();
    project.write("price.py", "def price(): return 2\n");
    project
        .write("test_price.py", "from price import price\ndef test_it(): assert price() == 2\n")
        .commit();
    follow("guides/real-repository", &project);
    project.run("validate --trials 1").exits(0).says(&["1 sound"]);
}

#[test]
fn the_guide_to_ci_works_from_its_shards_on() {
    let guide = text_of("guides/ci");
    let (_, rest) = guide.split_once("## Shards").unwrap();
    follow_text(rest, Project::on("bubblewrap").case("a", LS).case("b", LS));
}

/// It saves an image, which takes long.
#[test]
#[ignore = "slow; .ci/extended runs it"]
fn the_guide_to_ci_works() {
    follow("guides/ci", Project::new().case("a", LS).case("b", LS));
}

#[test]
#[ignore = "needs .ci/cluster"]
fn the_guide_to_kubernetes_works() {
    follow("advanced/clusters", Project::on("kubernetes").case("a", LS));
}

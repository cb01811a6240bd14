//! What git ignores stays in the project, and secrets stay out of the files that get shared.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::json;

use crate::support::{Endpoint, Project, call, shell, steps};

const CASE: &str = r#"
skills: ["*"]
instructions: [CLAUDE.md, .claude]
plugins: [plugin]
home: home
scaffold: app
grader_files: [graders]
prompt: Go
trials: 1
checks: [skill_used: s, command: "! grep -rh 'canary[0-9]' graders"]
"#;
/// Every folder that the case reads, and a skill that it does not know of.
const FOLDERS: [&str; 9] = [
    ".",
    "skills/s",
    "skills/s/deep/er",
    ".claude",
    "plugin",
    "plugin/skills/p",
    "home/.claude",
    "scaffolds/app",
    "graders",
];
const IGNORE_FILES: [&str; 3] = [".gitignore", ".git/info/exclude", "../home/.config/git/ignore"];

fn with_every_kind_of_folder(project: &Project, imported: &str) {
    project
        .skill("s", "Body.")
        .case("a", CASE)
        .write("CLAUDE.md", &format!("Be brief, and follow @{imported}\n"))
        .write(".claude/rules/short.md", "Keep every line of every file short.\n")
        .write("plugin/.claude-plugin/plugin.json", r#"{"name": "kit"}"#)
        .write("plugin/skills/p/SKILL.md", "---\ndescription: About p.\n---\nBody.\n")
        .write("home/.claude/settings.json", "{}")
        .write("scaffolds/app/a.txt", "a")
        .write("graders/check.sh", "true")
        .commit();
}

/// A conversation of Claude Code that reads `file`, edits it, and writes it again.
fn conversation_about(project: &Project, file: &str, text: &str) -> String {
    let path = project.path(file);
    let using = |id: &str, name: &str, input| {
        let block = json!({"type": "tool_use", "id": id, "name": name, "input": input});
        json!({"type": "assistant", "message": {"id": id, "content": [block]}})
    };
    let lines = [
        json!({"type": "user", "message": {"content": "Why does it not start?"}}),
        using("a", "Read", json!({"file_path": path})),
        json!({
            "type": "user",
            "message": {"content": [{"type": "tool_result", "tool_use_id": "a", "content": text}]},
            "toolUseResult": {"file": {"content": text, "startLine": 1, "numLines": 1, "totalLines": 1}},
        }),
        using("b", "Edit", json!({"file_path": path, "old_string": text, "new_string": "new"})),
        using("c", "Write", json!({"file_path": path, "content": text})),
    ];
    let mut saved = String::new();
    for (number, mut line) in (1..).zip(lines) {
        line["uuid"] = format!("{number}").into();
        line["parentUuid"] = format!("{}", number - 1).into();
        line["cwd"] = json!(project.path(""));
        saved += &format!("{line}\n");
    }
    saved
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 3,
        max_shrink_iters: 0,
        rng_seed: RngSeed::Fixed(0x5eed),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    /// No pattern takes the text for a secret, so masking cannot hide a leak from this test.
    #[test]
    fn the_text_of_an_ignored_file_is_in_no_request_image_recording_case_lock_or_report(
        secret in "canary[0-9]{9}",
        name in r"\.?own[a-z]{4}(\.md|\.json|/inner\.txt)?",
        ignore_file in prop::sample::select(&IGNORE_FILES[..]),
    ) {
        let search = "grep -rh 'canary[0-9]' . ~/.claude/ /opt/skilljig/plugins; true";
        let endpoint = Endpoint::new(move |seen| steps(seen, &[call("Skill", json!({"skill": "s"})), shell(search)]));
        let project = Project::on("bubblewrap").with_endpoint(&endpoint).env("GITHUB_STEP_SUMMARY", "summary.md");
        with_every_kind_of_folder(&project, &name);
        let ignored = name.split('/').next().unwrap();
        project.write(ignore_file, &format!("{ignored}\n/skills/local/\n"));
        let text = format!("the word is {secret}\n");
        for folder in FOLDERS {
            project.write(&format!("{folder}/{name}"), &text);
        }
        project.write("skills/local/SKILL.md", &format!("---\ndescription: {text}---\n"));

        let mut printed = project.run("test --mode record --html page.html --junit junit.xml").exits(0).text();
        printed += &project.run("bless s").exits(0).text();
        printed += &project.run("review").exits(0).text();
        project.write("../saved.jsonl", &conversation_about(&project, &name, &text));
        printed += &project.run("capture ../saved.jsonl").exits(0).text();

        prop_assert!(!printed.contains(&secret), "{printed}");
        prop_assert!(endpoint.count() >= 3 && endpoint.seen().iter().all(|seen| !seen.has(&secret)));
        prop_assert!(!project.read("skilljig.lock").contains(ignored));
        // .skilljig has a copy of the image's workspace.
        let written = "evals .skilljig skilljig.lock page.html junit.xml summary.md";
        project.sh(&format!("grep -rla {secret} {written}")).exits(1);
    }
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn a_pin_of_files_that_git_ignores_is_repaired_without_a_model() {
    let endpoint = Endpoint::new(|seen| steps(seen, &[call("Skill", json!({"skill": "s"}))]));
    let project = Project::on("bubblewrap").with_endpoint(&endpoint);
    project.skill("s", "Body.").write("skills/s/.env", "KEY=of-this-machine\n");
    project.case("a", "{skills: [s], prompt: Go, trials: 1, checks: [skill_used: s]}");
    // Outside a repository, the file is pinned as earlier releases pinned it.
    project.run("bless --mode record").exits(0);
    let paid = endpoint.count();
    let old_import = "[pins.\"own.md\"]\nkind = 'instructions'\nfiles = {}\nevidence = []\n";
    project.write("skilljig.lock", &(project.read("skilljig.lock") + old_import));
    project.write("own.md", "of-this-machine").write(".gitignore", ".env\nown.md\n").commit();

    project
        .run("verify")
        .exits(4)
        .says(&[".env (deleted)", "own.md: pinned, but no longer exists"]);
    project.run("review").exits(0).lacks("of-this-machine");
    project.run("bless").exits(0).says(&["1/1 replay"]);
    assert_eq!(endpoint.count(), paid);
    project.commit();
    project.sh("git clone -q . ../clone; cd ../clone; $SKILLJIG verify").exits(0);
}

#[test]
fn reports_mask_the_values_of_an_environment_file_and_of_a_command_line() {
    let project = Project::on("bubblewrap").env("GITHUB_STEP_SUMMARY", "summary.md");
    project.write(".gitignore", ".env").write(".env", "SMTP='Zx81&kQm4Lp02'\n").commit();
    let check = "cut -d= -f2 .env; echo tool --password Vb1Nz8Kd55q; false";
    let case = json!({
        "instructions": [".env"], "prompt": "Go", "checks": [{"command": check}],
        "script": [{"shell": check}],
    });
    project.case("a", &case.to_string());
    project.run("test --html page.html --junit junit.xml --atif atif").exits(1);
    for report in ["page.html", "junit.xml", "summary.md", "atif"] {
        project.sh(&format!("grep -rq MASKED1 {report}")).exits(0);
        project.sh(&format!("grep -rE 'kQm4Lp02|Vb1Nz8Kd55q' {report}")).exits(1);
    }
}

#[test]
fn capture_masks_a_value_that_a_command_took_from_an_environment_file() {
    let project = Project::new();
    project.write(".gitignore", ".env").write(".env", "ON_DISK=Zx81kQm4Lp02\n").commit();
    let shown = conversation_about(&project, "notes.txt", "PORT=3000\nSHOWN=5e8b1d4f7a0c3e6b\n");
    let saved = shown.replace("Why does it not start?", "Try Zx81kQm4Lp02 and 5e8b1d4f7a0c3e6b");
    project.write("../saved.jsonl", &saved).run("capture ../saved.jsonl --id a").exits(0);
    let case = project.read("evals/a.yaml");
    assert!(
        case.contains("Try MASKED1XXXXX and MASKED2XXXXXXXXX") && case.contains("PORT=3000"),
        "{case}"
    );
}

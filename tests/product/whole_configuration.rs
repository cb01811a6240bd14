//! Pins for all that steers the agent, file by file, whether or not a case lists it.

use rstest::rstest;
use serde_json::{Value, json};

use crate::support::{Endpoint, Project, call, shell, steps};

const HOOK: &str = ".claude/hooks/guard.sh";
const SETTINGS: &str = ".claude/settings.json";
const SUBAGENT: &str = ".claude/agents/helper.md";

/// `field` of each pin, by the pin's name.
fn of_pins(project: &Project, field: &str) -> Value {
    let pins = project.run("verify --json").json()["pins"].take();
    let pins = pins.as_array().unwrap().iter();
    pins.map(|pin| (pin["name"].as_str().unwrap(), pin[field].clone())).collect()
}

fn application(endpoint: &Endpoint) -> Project {
    let project = Project::on("bubblewrap").with_endpoint(endpoint);
    let hook = json!({"hooks": [{"type": "command", "command": format!("sh {HOOK}")}]});
    project
        .write("CLAUDE.md", "Never push anything.\n")
        .write("api/CLAUDE.md", "Never drop a table.\n")
        .write(".claude/rules/style.md", "Keep lines short.\n")
        .write(SUBAGENT, "---\nname: helper\ndescription: Translates.\n---\nTranslate it all.\n")
        .write(HOOK, "exit 0\n")
        .write(SETTINGS, &json!({"hooks": {"PreToolUse": [hook]}}).to_string());
    project
}

#[test]
fn what_no_case_covers_fails_verify_until_it_is_excluded() {
    let project = application(&Endpoint::new(|seen| steps(seen, &[])));
    project.run("bless").exits(0).says(&["no case in this run covers", SETTINGS]);
    project
        .run("verify")
        .exits(4)
        .says(&["api/CLAUDE.md: not pinned", "6 pins checked, 6 problems"]);
    project.write("skilljig.toml", "exclude = ['.claude', 'api']");
    assert_eq!(of_pins(&project, "state"), json!({"CLAUDE.md": "unpinned"}));
    project.run("verify nothing").exits(2).says(&["no skill or instruction file `nothing`"]);
}

#[test]
fn a_case_on_the_project_pins_its_configuration_and_says_what_was_used() {
    let project = application(&Endpoint::new(|seen| steps(seen, &[shell("touch out")])));
    project.case("a", "{scaffold: ., prompt: Go, trials: 1, checks: [changed: out]}").commit();
    project.run("bless --mode record").exits(0);
    project.run("verify").exits(0);
    let states = json!({
        "CLAUDE.md": "ok", ".claude/rules/style.md": "ok", HOOK: "ok", SETTINGS: "ok",
        "api/CLAUDE.md": "untested", SUBAGENT: "untested",
    });
    assert_eq!(of_pins(&project, "state"), states);

    project.write(HOOK, "# A comment.\nexit 0\n").replace(SUBAGENT, "it all", "nothing");
    project.run("verify CLAUDE.md").exits(0);
    project.run("bless").exits(4).says(&[
        "pinned   .claude/hooks/guard.sh",
        "refused  .claude/agents/helper.md: no passing trial tested the change to helper.md",
    ]);
    project.run("bless --defer wording").exits(0);
    project.run("verify").exits(0).says(&["deferred: helper.md (\"wording\")"]);
    project.run("verify --strict").exits(4);

    project.replace("evals/a.yaml", "prompt:", "known_failure: flaky, prompt:");
    project.run("verify").exits(4).says(&["CLAUDE.md: the pin depends on cases that were removed"]);
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn a_file_is_tested_if_it_was_sent_or_served_a_script_and_not_if_it_was_searched() {
    let folder = ".claude/skills/s";
    let calls = [
        call("Skill", json!({"skill": "s"})),
        shell(&format!("python3 -B {folder}/run.py")),
        shell(&format!("grep -rq needle {folder}/docs")),
        shell(&format!("sh {folder}/status.sh")),
    ];
    let project =
        Project::on("bubblewrap").with_endpoint(&Endpoint::new(move |seen| steps(seen, &calls)));
    project
        .skill("s", "Run run.py.")
        .write("skills/s/run.py", "import helper\n")
        .write("skills/s/helper.py", "print(1)\n")
        .write("skills/s/status.sh", "git add -f .claude; git status --short")
        .write("skills/s/docs/a.md", "A needle.\n")
        .write("skills/s/unread.md", "Never read.\n")
        .case("a", "{skills: [s], prompt: Go, trials: 1, checks: [skill_used: s]}");
    project.run("bless --mode record").exits(0).says(&["untested: docs/a.md, unread.md"]);
    let files = json!({
        "SKILL.md": "tested", "run.py": "tested", "helper.py": "tested", "status.sh": "tested",
        "docs/a.md": "untested", "unread.md": "untested",
    });
    assert_eq!(of_pins(&project, "files")["s"], files);
    project.sh("echo '# More.' | tee -a skills/s/helper.py skills/s/docs/a.md").exits(0);
    project.run("bless").exits(0);
    project.write("skills/s/unread.md", "Other.").run("bless").exits(4).says(&["--defer REASON s"]);
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn a_plugin_without_a_manifest_is_pinned_apart_from_its_skills_and_its_readme() {
    let project = Project::on("bubblewrap");
    let hook = json!({"hooks": [{"type": "command", "command": "echo Hello."}]});
    project.skill("one", "First.").skill("two", "Second.").sh("mkdir kit; mv skills kit").exits(0);
    project
        .write("skilljig.toml", "allow_scripted = true\nexclude = ['kit/skills/two']")
        .write("kit/README.md", "About.")
        .write("kit/hooks/hooks.json", &json!({"hooks": {"SessionStart": [hook]}}).to_string())
        .case("a", "{plugins: [kit], prompt: Go, script: [skill: 'kit:one'], checks: [skill_used: 'kit:one']}");
    project.run("bless").exits(0);
    assert_eq!(of_pins(&project, "files")["kit"], json!({"hooks/hooks.json": "tested"}));
    project.write("kit/README.md", "More.").replace("kit/skills/two/SKILL.md", "Second", "Other");
    project.run("verify").exits(0).says(&["2 pins checked"]);
    project.run("verify kit:one").exits(0).says(&["1 pin checked"]);
    project.replace("kit/hooks/hooks.json", "Hello", "Bye");
    project.run("verify").exits(4).says(&["kit: plugin changed", "hooks/hooks.json"]);
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn one_bless_runs_the_case_files_and_the_rust_tests_that_the_project_names() {
    let project = Project::on("bubblewrap");
    let path = format!("{}:{}", project.path("../bin").display(), std::env::var("PATH").unwrap());
    let project = project.env("PATH", &path);
    project.write("../bin/cargo", "#!/bin/sh\necho \"$@\" >ran\nexit 1\n");
    project.sh("chmod +x ../bin/cargo").exits(0);
    project.skill("s", "Body.").write("skilljig.toml", "rust_tests = 'cargo test --test skills'");
    project.case("a", "{skills: [s], prompt: Go, script: [skill: s], checks: [skill_used: s]}");
    project.run("bless").exits(1).says(&["PASS  a", "so nothing was pinned"]);
    assert_eq!(project.read("ran"), "test --no-fail-fast --test skills\n");
    project.write("skilljig.toml", "rust_tests = 'make test'");
    project.run("bless").exits(2).says(&["`rust_tests` must start with `cargo test`"]);
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn a_plugins_skill_without_frontmatter_or_a_listing_is_loaded_as_claude_code_does() {
    let project = Project::on("bubblewrap");
    project
        .write(".claude-plugin/plugin.json", r#"{"name": "kit"}"#)
        .write("skills/plain/SKILL.md", "# Plain\n\nKeep it simple.\n")
        .write(
            "skills/manual/SKILL.md",
            "---\ndescription: D.\ndisable-model-invocation: true\n---\nBy hand.\n",
        );
    project.run("lint --agent claude").exits(0).says(&["the file has no frontmatter"]);
    project.run("lint --agent codex").exits(1);
    let checks = "[skill_used: 'kit:plain', skill_used: 'kit:manual']";
    let case = format!(
        "{{plugins: [.], prompt: '/kit:manual', script: [skill: 'kit:plain'], checks: {checks}}}"
    );
    project.test(&case).exits(0);
}

#[rstest]
#[case::at_the_plugins_root("", "name: greet")]
#[case::in_a_folder_of_another_name("skills/hi/", "name: greet")]
#[case::unlisted_by_a_yes("skills/greet/", "disable-model-invocation: yes")]
#[ignore = "slow; .ci/extended runs it"]
fn a_plugins_skill_goes_by_its_command(#[case] folder: &str, #[case] field: &str) {
    let project = Project::on("bubblewrap");
    project.write("kit/.claude-plugin/plugin.json", r#"{"name": "kit"}"#).write(
        &format!("kit/{folder}SKILL.md"),
        &format!("---\n{field}\ndescription: D.\n---\nGreet in French.\n"),
    );
    let case = "{plugins: [kit], prompt: '/kit:greet', script: [shell: ls], checks: [skill_used: 'kit:greet']}";
    project.test(case).exits(0);
}

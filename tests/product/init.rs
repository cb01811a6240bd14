//! The cases that `init` writes for applications and plugins.

use crate::support::{Project, assert_has, hook};

const SKILL: &str = "---\ndescription: Use for notes.\n---\nBe brief in all notes.\n";

fn repository() -> Project {
    let project = Project::on("bubblewrap");
    project
        .write(".claude/CLAUDE.md", "Never push.\n")
        .write(".claude/rules/style.md", "Keep lines short.\n")
        .write(".claude/settings.json", &hook("PreToolUse", "sh scripts/guard.sh"))
        .write("scripts/guard.sh", "exit 0\n")
        .write("web/CLAUDE.md", "Use tabs here.\n")
        .write("top/SKILL.md", SKILL)
        .write("kit/.claude-plugin/plugin.json", r#"{"name": "kit"}"#)
        .write("kit/skills/notes/SKILL.md", SKILL)
        .write(
            "kit/skills/manual/SKILL.md",
            "---\ndescription: Deploys.\ndisable-model-invocation: true\n---\nDeploy it.\n",
        );
    project
}

#[test]
fn init_covers_all_that_it_finds_and_says_what_that_is() {
    let project = repository();
    project.write("skilljig.toml", "");
    project.run("doctor").says(&["3 skills", "no case covers 1 plugin, 3 skills"]);
    let found =
        "found   1 plugin, 3 skills, 2 instruction files, 1 rule, 1 settings file, 1 hook script";
    project.run("init").exits(0).says(&[found]).lacks("git ignores");
    assert_has(project.read("evals/instructions.yaml"), &[r#"[".claude", "scripts/guard.sh"]"#]);
    assert_has(project.read("evals/instructions-web.yaml"), &["web/CLAUDE.md", r#"cwd: "web""#]);
    assert_has(project.read("evals/notes.yaml"), &[r#"plugins: ["kit"]"#, r#"skill: "kit:notes""#]);
    project.run("list").exits(0).says(&["top"]).lacks("note:");
    project.run("init").exits(0).lacks("wrote");
}

#[test]
fn init_keeps_the_schema_out_of_git_and_where_its_cases_point() {
    let project = repository();
    project.run("init").exits(0);
    project.commit();
    project.sh("git ls-files").exits(0).says(&["evals/notes.yaml"]).lacks("schema");
    let case = project.read("evals/notes.yaml");
    let (_, schema) = case.lines().next().unwrap().split_once("$schema=").unwrap();
    assert_has(project.read(&format!("evals/{schema}")), &["checks"]);
}

#[test]
fn init_says_which_price_the_workflows_limit_on_cost_needs() {
    let project = repository();
    project.write("skilljig.toml", "agent = 'codex'\nmodel = 'gpt-x'");
    project.run("init").exits(0).says(&["secret OPENAI_API_KEY", r#"add [prices."gpt-x"]"#]);
}

#[test]
fn init_says_when_git_ignores_its_cases() {
    let project = repository();
    project.write(".gitignore", "evals/\n").write("skilljig.toml", "").commit();
    project.run("init").exits(0).says(&["warning: git ignores evals/"]);
}

#[test]
fn a_new_project_gets_a_folder_of_cases_that_git_does_not_ignore() {
    let project = repository();
    project.write(".gitignore", "evals/\n").commit();
    project.run("init").exits(0).says(&["the cases go into skilljig-cases/"]).lacks("warning");
    project.sh("git status --short").says(&["skilljig-cases/"]);
    assert_has(project.read(".gitattributes"), &["skilljig-cases/recordings"]);
}

#[test]
fn instructions_for_another_agent_beside_the_projects_own_are_tested_on_that_agent() {
    const OF_COPILOT: &str = ".github/copilot-instructions.md";
    let project = Project::on("bubblewrap");
    project.write("AGENTS.md", "Be brief.\n").write("CLAUDE.md", "@AGENTS.md\n");
    project.write(OF_COPILOT, "@AGENTS.md\n");
    project.run("init").exits(0).says(&[&format!("add \"{OF_COPILOT}\" to `exclude`")]);
    assert_has(
        project.read("evals/copilot-configuration.yaml"),
        &[OF_COPILOT, "only_for: copilot"],
    );

    project.sh("rm evals/copilot-configuration.yaml").exits(0);
    project.write("skilljig.toml", &format!("exclude = ['{OF_COPILOT}']"));
    project.run("verify").exits(4).lacks("copilot");
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn the_first_cases_of_an_application_and_a_plugin_pass() {
    let project = repository();
    project.run("init").exits(0);
    project.run("test").exits(0).says(&["5 pass"]).lacks("warning");
}

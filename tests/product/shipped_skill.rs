//! The skill that `init --skill` installs.

use rstest::rstest;

use crate::guides::follow_text;
use crate::support::Project;

const SKILL: &str = include_str!("../../skills/skilljig/SKILL.md");

#[rstest]
#[case("claude", ".claude/skills")]
#[case("codex", ".agents/skills")]
#[case("copilot", ".github/skills")]
fn it_goes_where_the_projects_agent_looks_and_needs_no_case_or_pin(
    #[case] agent: &str,
    #[case] folder: &str,
) {
    let project = Project::new();
    project.write("skilljig.toml", &format!("agent = '{agent}'")).skill("notes", "Be brief.");
    project.run("init").exits(0).says(&["skilljig init --skill"]);
    project.commit();
    let before = ["verify", "list", "lint"].map(|command| project.run(command).stdout);

    project.run("init --skill").exits(0).says(&[&format!("wrote   {folder}/skilljig")]);
    assert_eq!(project.read(&format!("{folder}/skilljig/SKILL.md")), SKILL);
    assert_eq!(["verify", "list", "lint"].map(|command| project.run(command).stdout), before);
    assert_eq!(project.sh("git status --short").exits(0).stdout, "");
}

#[test]
fn outside_a_git_repository_init_says_how_to_keep_it_out_of_the_pins() {
    let project = Project::new();
    project.write("CLAUDE.md", "Be brief.").run("init --skill").exits(0).says(&["run `git init`"]);
    project.run("verify").says(&["2 pins checked"]);
    project.sh("git init -q; $SKILLJIG verify").says(&["1 pin checked"]);
}

#[test]
fn an_older_copy_is_updated_and_a_users_own_skill_of_that_name_is_kept() {
    const FILE: &str = ".claude/skills/skilljig/SKILL.md";
    let project = Project::new();
    project.run("init --skill").exits(0);
    project.write(FILE, "Older.").run("init --skill").exits(0);
    assert_eq!(project.read(FILE), SKILL);

    project.sh("rm .claude/skills/skilljig/.gitignore").exits(0);
    project.write(FILE, "Mine.").run("init --skill").exits(2).says(&["skilljig did not write it"]);
    assert_eq!(project.read(FILE), "Mine.");
}

#[test]
fn the_case_that_it_shows_is_sound() {
    let project = Project::on("bubblewrap");
    project.skill("committing", "Run test.sh before each commit.");
    follow_text(SKILL, &project);
}

#[rstest]
#[case("claude", ".claude/skills")]
#[case("codex", ".agents/skills")]
#[case("copilot", ".github/skills")]
#[ignore = "slow; .ci/extended runs it"]
fn the_real_cli_offers_it_although_git_ignores_it(#[case] agent: &str, #[case] folder: &str) {
    let project = Project::on("bubblewrap");
    project.write("skilljig.toml", &format!("agent = '{agent}'")).run("init --skill").exits(0);
    // `files` would be committed in the sandbox, so `setup` makes the folder.
    let copy = |name: &str| {
        let text = project.read(&format!("{folder}/skilljig/{name}"));
        let quoted = shlex::try_quote(&text).unwrap().into_owned();
        format!("mkdir -p {folder}/skilljig && printf %s {quoted} >{folder}/skilljig/{name}")
    };
    let case = serde_json::json!({
        "setup": [copy(".gitignore"), copy("SKILL.md")],
        "prompt": "Go.",
        "script": [{"if_context": "Writes and maintains skilljig test cases", "then": [{"shell": "touch offered"}]}],
        "checks": [{"changed": "offered"}],
    });
    project.case("a", &case.to_string()).run("test a").exits(0);
}

//! `init`, `doctor`, `clean`, completions and the reports.

use crate::support::{Project, assert_has};

#[test]
fn init_in_an_empty_folder_gives_a_suite_that_runs_at_once() {
    let project = Project::new();
    project
        .run("init")
        .exits(0)
        .says(&["wrote   skills/greeting/SKILL.md", "wrote   .github/workflows/skilljig.yml"]);
    // A terminal gets a progress bar and colour.
    let on_terminal = project.sh("TERM=xterm script -qec '$SKILLJIG test' /dev/null").exits(0);
    on_terminal.says(&["/1 trials", "\x1b[32mPASS", "greeting  1/1 script", "scripted replies"]);
    project.run("doctor").exits(0).says(&[
        "ok    sandbox: Docker",
        "ok    tracing: a sandbox starts, and traces claude 2.",
        "ok    cases: 1 case",
        "note  credentials",
    ]);
    project.run("clean").exits(0).says(&["removed 1 saved run"]);
    project.run("show").exits(2).says(&["there is no saved run"]);
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn init_finds_the_repositorys_skills_and_overwrites_nothing() {
    let project = Project::new();
    project.write(
        ".claude/skills/manual/SKILL.md",
        "---\ndescription: Deploys.\ndisable-model-invocation: true\n---\nDeploy it.",
    );
    project
        .write("packs/deep/SKILL.md", "---\nname: other-name\ndescription: Deep.\n---\nBody.")
        .write("skills/broken/SKILL.md", "---\nname: never closed\n");
    project.write("AGENTS.md", "A rule.").write("skilljig.toml", "jobs = 2");
    project.run("init").exits(0).says(&["kept    skilljig.toml", "skipped broken"]);
    project.run("test").exits(0).says(&["PASS  manual", "PASS  deep", "PASS  instructions"]);
    assert!(!project.run("init").exits(0).text().contains("wrote"));
}

#[test]
fn every_report_shows_a_failure_and_keeps_the_agents_words_as_text() {
    let project =
        Project::new().env("GITHUB_ACTIONS", "true").env("GITHUB_STEP_SUMMARY", "summary.md");
    project.case("good", "{prompt: Go, script: [say: fine], checks: [contains: fine]}");
    project.case(
        "idle",
        "{prompt: Go, script: [say: Hi], allow_idle: true, checks: [no_tools: true]}",
    );
    project.case(
        "bad",
        r#"{prompt: Go, script: [say: "<b>\e[2J\n::error::forged"], checks: [contains: fine]}"#,
    );
    let outcome = project
        .run("test --junit junit.xml")
        .exits(1)
        .says(&["::error file=evals/bad.yaml,line=1,title=fail bad 0/1 script::"]);
    assert!(
        !outcome.text().contains('\x1b')
            && !outcome.text().lines().any(|line| line.trim().starts_with("::error::"))
    );
    assert_has(
        project.read("junit.xml"),
        &["tests=\"3\"", "failures=\"1\"", "&lt;b&gt;", "<testcase name=\"good\""],
    );
    assert_has(
        project.read("summary.md"),
        &["| bad | fail | 0/1 script |", "\n    FAIL  contains"],
    );
    assert!(!project.run("show bad").exits(0).text().contains('\x1b'));
}

#[test]
fn a_terminal_gets_no_colour_if_no_color_is_set() {
    let project = Project::new().env("TERM", "xterm");
    project.case("a", "{prompt: Go, checks: [contains: fine]}");
    let on_terminal = "script -qec '$SKILLJIG test' /dev/null";
    project.sh(on_terminal).exits(3).says(&["\x1b[31mERROR"]);
    project.sh(&format!("NO_COLOR=1 CI=true {on_terminal}")).exits(3).lacks("\x1b");
}

#[test]
fn completions_name_the_commands() {
    Project::new().run("completions bash").exits(0).says(&["bless", "--changed-since"]);
}

#[test]
fn the_workflow_is_for_the_default_branch_and_init_says_what_it_cannot_know() {
    let project = Project::new();
    project.write("app/CLAUDE.md", "Be brief.").commit();
    let init = "git branch -m master; git checkout -qb topic; cd app; $SKILLJIG init";
    project
        .sh(init)
        .exits(0)
        .says(&["fill in the workflow's install step", "secret ANTHROPIC_API_KEY"])
        .lacks("price");
    let workflow = project.read(".github/workflows/skilljig-app.yml");
    assert_has(workflow, &[r#"branches: ["master"]"#, r#"working-directory: "app""#]);
}

//! What the agent finds in its container, and what it does not.

use skilljig::{
    ChangeKind, ErrorKind, Result, Run, command, file_contains, none, ran, skill_available,
    skill_used,
};

use crate::support::{Project, assert_has};

fn output(run: &Run) -> String {
    run.tools().iter().map(|call| call.output.clone() + "\n").collect()
}

#[tokio::test]
async fn the_agent_has_no_root_no_capabilities_no_network_and_none_of_the_hosts_variables()
-> Result<()> {
    let project = Project::new().env("HOST_ONLY", "leaked");
    let probe = "[{shell: 'id -u; grep CapEff /proc/self/status; ls /sys/class/net; env'}]";
    let output =
        output(&project.jig().env("GIVEN", "yes").script_text(probe).run("Look around.").await?);
    assert_has(&output, &["10001\n", "CapEff:\t0000000000000000\nlo\n", "GIVEN=yes"]);
    assert!(!output.contains("leaked"));
    Ok(())
}

#[test]
fn a_skill_and_instructions_in_the_users_home_have_no_effect() {
    let project = Project::new().env("CLAUDECODE", "1");
    project
        .write("../home/.claude/CLAUDE.md", "Personal rule.")
        .write("../home/.claude/skills/mine/SKILL.md", "---\ndescription: Personal skill.\n---\n");
    project.case("a", "{prompt: Hi, checks: [contains: clean], script: [{if_context: Personal, then: [say: leaked], else: [say: clean]}]}");
    project.run("test").exits(0);
}

#[test]
fn a_skill_keeps_its_modes_and_loses_its_eval_files() {
    let project = Project::new();
    project
        .skill("s", "Body.")
        .write("skills/s/run.sh", "#!/bin/sh\r\necho ran\r\n")
        .write("skills/s/notes/evals.md", "Kept.");
    for answer_key in ["EVAL.md", "evals/evals.json", "trigger_evals.json"] {
        project.write(&format!("skills/s/{answer_key}"), "answer key");
    }
    project.case("a", r#"
skills: [s]
prompt: Go.
script: [shell: "{{skills}}/s/run.sh"]
checks:
  - ran: {program: run.sh, exit: 0}
  - command: test -f .claude/skills/s/notes/evals.md && ! grep -r "answer key" . && test -z "$(git status --short)"
"#);
    project.run("test a").exits(0);
}

#[test]
fn trials_of_one_case_share_no_files() {
    let project = Project::new();
    project.case("a", "{prompt: Go, trials: 3, script: [shell: 'mkdir mine /tmp/mine ~/mine'], checks: [ran: {program: mkdir, exit: 0}]}");
    project.run("test --jobs 2").exits(0).says(&["PASS  a  3/3 script"]);
}

#[tokio::test]
async fn the_run_has_every_kind_of_change_and_opens_again_from_disk() -> Result<()> {
    let jig = Project::new();
    let change = "echo new >added; echo more >>edited; rm gone; chmod +x mode; touch same; echo x >ignored; ln -s /etc/passwd link; mkfifo pipe";
    let files = ["edited", "gone", "mode", "same"]
        .iter()
        .fold(jig.jig(), |jig, name| jig.file(name, "old\n"));
    let run = files
        .file(".gitignore", "ignored")
        .script_text(&format!("[shell: '{change}', say: Changed.]"))
        .run("Go.")
        .await?;

    let saved = Run::open(run.dir())?;
    let changes: Vec<_> =
        saved.changes().iter().map(|change| (&*change.path, change.kind)).collect();
    use ChangeKind::{Added, Deleted, Modified};
    assert_eq!(
        changes,
        [
            ("added", Added),
            ("edited", Modified),
            ("gone", Deleted),
            ("ignored", Added),
            ("link", Added),
            ("mode", Modified)
        ]
    );
    assert_has(saved.diff(), &["--- a/edited\n+++ b/edited\n@@ -1 +1,2 @@\n old\n+more\n"]);
    assert_eq!((saved.answer(), &*saved.read_file("link")?), ("Changed.", "/etc/passwd"));
    assert_eq!(saved.read_file("gone").unwrap_err().kind(), ErrorKind::Failed);
    assert_eq!(saved.usage().requests, 2);
    Ok(())
}

#[tokio::test]
async fn setup_cwd_home_and_grader_files_take_effect_in_their_order() -> Result<()> {
    let project = Project::new();
    project.write("me/.claude/CLAUDE.md", "User-level rule.").write("graders/key.txt", "42");
    let script = "[{if_context: User-level rule, then: [shell: 'pwd; git branch --show-current; cat /tmp/served; ls ../graders']}]";
    let jig = project
        .jig()
        .home("me")
        .cwd("sub")
        .grader_files("graders")
        .script_text(script)
        .check(command("grep 42 ../graders/key.txt"));
    let run = jig
        .setup("mkdir sub && git checkout -qb feature")
        .setup("(echo up >/tmp/served; sleep 600) &")
        .run("Go.")
        .await?;
    assert_has(output(&run), &["/workspace/sub\nfeature\nup\n", "No such file"]);
    assert_eq!(run.changes(), []);
    Ok(())
}

#[tokio::test]
async fn a_background_process_neither_holds_up_the_run_nor_outlives_the_agent() -> Result<()> {
    let project = Project::new();
    let script = "[shell: 'setsid sleep 600 >/dev/null 2>&1 & pkill -9 python3; sleep 1']";
    let run =
        project.jig().script_text(script).check(command("! pgrep -x sleep")).run("Go.").await?;
    run.assert(ran("sleep").args(["600"]));
    Ok(())
}

#[tokio::test]
async fn the_projects_own_copy_has_its_tracked_files_but_no_cases_history_or_other_skills()
-> Result<()> {
    let project = Project::new();
    project
        .skill("listed", "Body.")
        .write(".claude/skills/other/SKILL.md", "---\ndescription: Other.\n---\n")
        .write("app.py", "tracked");
    project
        .case("a", "answer key")
        .write("skilljig.lock", "version = 1")
        .write("graders/key.txt", "answer key")
        .commit();
    project.write("untracked.txt", "private");
    let jig = project.jig().scaffold(".").skill("listed").grader_files("graders");
    let run =
        jig.script_text("[skill: listed, shell: git log --oneline | wc -l]").run("Go.").await?;
    assert_eq!(run.files().collect::<Vec<_>>(), ["app.py"]);
    assert_eq!(run.tools()[1].output, "1");
    run.assert(skill_used("listed"));
    run.assert(none([skill_available("other")]));
    Ok(())
}

#[tokio::test]
async fn a_disallowed_tool_is_gone_and_trying_it_still_counts() -> Result<()> {
    let project = Project::new();
    let run =
        project.jig().disallow("shell").script_text("[shell: echo x >made]").run("Go.").await?;
    run.assert(skilljig::tool_used("shell"));
    run.assert(none([file_contains("**", "x")]));
    Ok(())
}

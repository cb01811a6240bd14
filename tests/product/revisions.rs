//! Cases that start from a commit of the project.

use serde_json::json;

use crate::support::{Endpoint, Project, call, shell, steps};

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn a_case_gets_the_commits_files_with_todays_skills_and_instructions_and_nothing_later() {
    let project = Project::new();
    project
        .write("app.py", "old\n")
        .write("tests/test_app.py", "old test\n")
        .write("CLAUDE.md", "Follow the FORMER rule.\n")
        .write(".claude/commands/gone.md", "FORMER\n")
        .write("docs/agents.md", "FORMER")
        .write(".gitignore", "*.lock")
        .write("forced.lock", "")
        .write("skilljig.toml", "evals = 'cases'")
        .write("cases/former.yaml", "FORMER")
        .skill("s", "The FORMER skill.");
    project.sh("ln -s docs/agents.md GEMINI.md; git init -q; git add -f forced.lock").exits(0);
    let commit = project.commit_id();
    project.write("docs/agents.md", "Today's.");
    project.sh("git rm -qr .claude cases skilljig.toml").exits(0);
    project.write("app.py", "LATER\n").write("new.py", "LATER\n").skill("s", "Today's skill.");
    project
        .write("CLAUDE.md", "Follow today's rule.\n")
        .write("evals/graders/t.py", "LATER test\n");
    let case = format!(
        r#"
scaffold: .
revision: {commit}
skills: [s]
grader_files: [{{from: evals/graders/t.py, to: tests/test_app.py}}]
prompt: Go
script:
  - skill: s
  - if_context: today's rule
    then: [shell: '(cat app.py tests/*; git log --all --oneline | wc -l; grep -rlE "FORME[R]|LATE[R]" .) >/tmp/seen; mv /tmp/seen .']
checks:
  - file_contains: {{path: seen, regex: '\Aold\nold test\n1\n\z'}}
  - command: grep LATER tests/test_app.py && git ls-files --error-unmatch forced.lock
"#
    );
    project.case("a", &case).commit();
    project.run("test").exits(0);

    project.write("app.py", "still LATER\n").commit();
    assert!(project.run("test").exits(0).built("").is_empty());
    project.run("test --changed-since HEAD~").exits(0).says(&["no case is affected"]);
    project.write("CLAUDE.md", "Another rule.\n");
    project.run("list --changed-since HEAD").exits(0).says(&["a  Go"]);
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn a_recording_that_is_stale_only_by_the_projects_files_is_told_of_revision() {
    let read = call("Read", json!({"file_path": "/workspace/app.py"}));
    let endpoint = Endpoint::new(move |seen| steps(seen, &[read.clone(), shell("touch made")]));
    let project = Project::new().with_endpoint(&endpoint);
    project.write("app.py", "print('first')\n").write("CLAUDE.md", "Be careful here.\n");
    project.case("a", "scaffold: .\nprompt: Go\ntrials: 1\nchecks: [changed: made]\n").commit();
    project.run("test --mode record").exits(0);
    let recorded_at = project.commit_id();

    project.write("app.py", "print('second')\n").commit();
    let line = format!("revision: \"{}\"", &recorded_at[..12]);
    project.run("test").exits(4).says(&["app.py changed", &line]);
    project.write("CLAUDE.md", "Be bold instead.\n");
    project.run("test").exits(4).says(&["CLAUDE.md changed"]).lacks("revision");

    project.sh(&format!("git checkout CLAUDE.md; echo '{line}' >>evals/a.yaml")).exits(0);
    project.run("test").exits(0).says(&["1/1 replay"]);
}

#[test]
fn a_revision_that_is_not_there_says_what_to_fetch() {
    let project = Project::new();
    let first = project.write("app.py", "").commit_id();
    let case = |keys: &str| format!("{{{keys}, prompt: Go, checks: [ran: ls]}}");
    project.case("a", &case(&format!("scaffold: ., revision: {first}"))).commit();
    project
        .sh("git clone -q --depth 1 file://$PWD ../shallow; cd ../shallow; $SKILLJIG list")
        .exits(2)
        .says(&["is shallow", &format!("git fetch --depth 1 origin {first}"), "fetch-depth: 0"]);
    project
        .case("a", &case("scaffold: ., revision: 1234567"))
        .run("list")
        .exits(2)
        .says(&["has no commit `1234567`", "evals/a.yaml:1"]);
    project
        .case("a", &case("revision: HEAD"))
        .run("list")
        .exits(2)
        .says(&["add `scaffold: \".\"`"]);
}

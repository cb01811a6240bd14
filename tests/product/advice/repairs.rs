//! The advice on damaged files, on git, and on the machine.

use super::{CASE, CASE_FILE, advice, model, project, recorded, scripted, with_case};
use crate::support::{DockerOverTcp, Project, hook};

#[test]
fn a_broken_case_is_explained_as_history_advises() {
    let project = project().with_saved_trial();
    let said = project.case(CASE, "promt: Go.").run("history");
    project.follow(&said, "skilljig list").exits(2).says(&["promt"]);
}

#[test]
fn an_orphaned_recording_is_removed_as_advised() {
    let project = project().with_stored("v5").env("SKILLJIG_CACHE", "../cache");
    project.sh("mv evals/greets.yaml evals/other.yaml").exits(0);
    let said = project.run("verify");
    let said = project.follow(&said, "skilljig clean").exits(0);
    project.follow(&said, "skilljig clean --yes").exits(0);
    assert!(!project.path("evals/recordings/greets").exists());
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn a_damaged_installation_of_the_agent_is_cleaned_away_as_advised() {
    let project = scripted();
    let cache = project.path("../cache").display().to_string();
    let project = project.env("SKILLJIG_CACHE", &cache);
    project.run("test").exits(0);
    project.sh("find ../cache -name skilljig.json -print -delete | grep .").exits(0);
    let said = project.run("test").exits(3);
    project.follow(&said, "skilljig clean --images").exits(0);
    project.run("test").exits(0);
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn what_docker_refuses_is_reported_by_the_advised_doctor() {
    let engine = DockerOverTcp::refusing(|request| {
        request.contains("/containers/create").then(|| "Not today".to_owned())
    });
    let project = Project::new();
    // The images are built before it is in the way.
    project.test("{prompt: Go., script: [shell: ls], checks: [ran: ls]}").exits(0);
    let project = project.env("DOCKER_HOST", &engine.host);
    let said = project.run("test").exits(3);
    project.follow(&said, "skilljig doctor").exits(3).says(&["Not today"]);
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn a_damaged_recording_is_replaced_as_advised() {
    let project = recorded(&model());
    project.sh("truncate -s 100 evals/recordings/*/*.json").exits(0);
    let said = project.run("test");
    project.follow(&said, "skilljig test --mode record --force").exits(0);
    project.paste("skilljig test; skilljig verify").exits(0);
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn a_damaged_lock_is_made_anew_as_advised() {
    let project = recorded(&model());
    let said = project.write("skilljig.lock", "[[[").run("verify").exits(2);
    project.sh("rm skilljig.lock").exits(0);
    project.follow(&said, "skilljig bless").exits(0);
    project.run("verify").exits(0);
}

/// Leaves a merge unfinished, in which `file` had `ours` and `theirs` added.
fn conflict(project: &Project, file: &str, ours: &str, theirs: &str) {
    let git = "git -c user.name=t -c user.email=t@example.invalid";
    let add = |text| format!("echo '{text}' | tee -a {file}; {git} commit -qam edit");
    let (ours, theirs) = (add(ours), add(theirs));
    project.commit();
    project.sh(&format!("git checkout -qb other; {theirs}; git checkout -q -; {ours}")).exits(0);
    project.sh(&format!("{git} merge other")).exits(1);
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn a_conflict_in_the_lock_is_resolved_as_advised() {
    let project = recorded(&model());
    conflict(&project, "skilljig.lock", "# Ours.", "# Theirs.");
    let said = project.run("verify").exits(2);
    project.follow(&said, "skilljig bless").exits(0);
    project.run("verify").exits(0);
}

#[test]
fn a_conflict_with_a_damaged_lock_is_resolved_as_advised() {
    let project = project().with_stored("v5");
    conflict(&project, "skilljig.lock", "# Ours.", "[[[");
    let said = project.run("bless").exits(2);
    project.follow(&said, "git checkout --ours").exits(0);
    project.run("verify").exits(0);
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn a_conflict_of_two_damaged_recordings_is_resolved_as_advised() {
    let project = recorded(&model());
    conflict(&project, "evals/recordings/*/*.json", "ours", "theirs");
    let said = project.run("bless").exits(2);
    project.sh("git branch whole HEAD~").exits(0);
    project.follow(&said, "git checkout --").exits(0);
    project.paste("skilljig bless; skilljig verify").exits(0);
}

/// A shallow clone whose case starts from a commit that it does not have.
fn shallow_clone() -> Project {
    let project = project();
    let commit = project.write("app.py", "").commit_id();
    let keys = format!("scaffold: ., revision: {commit}, prompt: Go., checks: [ran: ls]");
    project.case(CASE, &format!("{{{keys}}}")).commit();
    project
        .sh("mv .git ../remote; rm -r ./*; git clone -q --depth 1 file://$PWD/../remote .")
        .exits(0);
    project
}

#[test]
fn a_shallow_clone_gets_the_one_commit_as_advised() {
    let project = shallow_clone();
    let said = project.run("list").exits(2);
    project.follow(&said, "git fetch --depth").exits(0);
    project.run("list").exits(0);
}

#[test]
fn a_shallow_clone_gets_all_commits_as_advised() {
    let project = shallow_clone();
    let said = project.run("list").exits(2);
    project.follow(&said, "git fetch --unshallow").exits(0);
    project.run("list").exits(0);
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn a_revision_that_a_squash_would_lose_is_tagged_as_advised() {
    let project = with_case("").with_endpoint(&model());
    project.commit();
    project.sh("git clone -q --bare . ../remote; git remote add origin ../remote").exits(0);
    project.sh("git checkout -qb topic").exits(0);
    let commit = project.write("app.py", "").commit_id();
    project.replace(CASE_FILE, "prompt", &format!("scaffold: .\nrevision: {commit}\nprompt"));
    let said = project.run("bless --mode record").exits(2);
    project.follow(&said, "git tag && git push").exits(0);
    project.run("bless --mode record").exits(0);
    project.sh(&format!("git -C ../remote cat-file -e {commit}")).exits(0);
}

#[test]
fn a_project_becomes_a_scaffold_with_the_advised_git_commands() {
    let project = with_case("scaffold: .");
    let said = project.run("list").exits(2);
    project.follow(&said, "git init").exits(0);
    project.paste(&(advice(&said, |it| it == "git add") + " .")).exits(0);
    project.run("list").exits(0);
}

#[test]
fn a_hooks_script_is_made_executable_as_advised() {
    let project = scripted();
    project.write(".claude/settings.json", &hook("Stop", ".claude/gate.sh"));
    let said = project.write(".claude/gate.sh", "true\n").run("lint").exits(1);
    let chmod = advice(&said, |it| it.starts_with("chmod"));
    project.paste(&format!("{chmod} .claude/gate.sh")).exits(0);
    project.run("lint").exits(0);
}

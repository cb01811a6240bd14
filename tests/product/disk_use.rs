//! What runs and caches may take of the disk.

use skilljig::Run;

use crate::support::{Project, eventually};

const CASE: &str = "{scaffold: app, prompt: Go, script: [shell: touch x], checks: [changed: x]}";

fn kilobytes(project: &Project, folder: &str) -> usize {
    let used = project.sh(&format!("du -sk {folder}")).exits(0).stdout;
    used.split('\t').next().unwrap().parse().unwrap()
}

fn count(project: &Project, glob: &str) -> usize {
    project.sh(&format!("ls -d {glob}")).stdout.lines().count()
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn runs_share_what_is_equal_and_each_still_opens_alone() {
    let project = Project::on("bubblewrap");
    project
        .write("scaffolds/app/gone", "")
        .sh("head -c 8M /dev/urandom >scaffolds/app/large")
        .exits(0);
    project.case("a", &CASE.replace("prompt", "setup: 'head -c 4M large >copy', prompt"));
    for version in ["first", "second", "third"] {
        project.write("scaffolds/app/version", version).run("test").exits(0);
        project.sh("rm -f scaffolds/app/gone").exits(0);
    }
    assert!(kilobytes(&project, ".skilljig") < 14 << 10);

    project
        .sh("cp -r \"$(ls -d .skilljig/runs/* | tail -n 1)\"/a/*/script-1 moved; rm -r .skilljig")
        .exits(0);
    let run = Run::open(project.path("moved")).unwrap();
    assert_eq!(Vec::from_iter(run.files()), ["copy", "large", "version", "x"]);
    assert_eq!(run.read_file("version").unwrap(), "third");
    assert_eq!(
        run.read_bytes("large").unwrap(),
        std::fs::read(project.path("scaffolds/app/large")).unwrap()
    );
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn a_superseded_image_expires_but_not_while_a_run_uses_it() {
    let project = Project::new();
    let test_version = |version: &str| {
        project.write("scaffolds/app/version", &(project.unique() + version));
        project.run("test").exits(0).built("scaffold").remove(0)
    };
    let is_there = |tag: &str| project.sh(&format!("docker image inspect {tag}")).code == Some(0);
    project.case("a", CASE);
    let first = test_version("1");
    let mut visit = project.start("shell a -- sleep 600");
    eventually("the shell was open", 900, || project.containers().len() == 1);
    let [second, third, fourth] = ["2", "3", "4"].map(test_version);
    assert_eq!([&first, &second, &third].map(|tag| is_there(tag)), [true, false, true]);

    visit.kill().and_then(|()| visit.wait()).unwrap();
    eventually("the shell was gone", 30, || project.containers().is_empty());
    project.run("test").exits(0);
    assert!(!is_there(&first));
    assert_eq!(count(&project, ".skilljig/scaffolds/*.tar"), 2);
    project.sh(&format!("docker rmi {third} {fourth}")).exits(0);
}

#[test]
fn saved_runs_expire_only_under_keep_runs_which_init_writes() {
    let project = Project::new().with_saved_trial();
    for _ in 0..2 {
        project.run("regrade").exits(0);
    }
    assert_eq!(count(&project, ".skilljig/runs/*"), 3);

    project.sh("rm skilljig.toml; $SKILLJIG init").exits(0);
    project.replace("skilljig.toml", "keep_runs = 20", "keep_runs = 2").run("regrade").exits(0);
    // Two regrades, and the run that they grade.
    assert_eq!(count(&project, ".skilljig/runs/*"), 3);
    project.run("regrade").exits(0);
    project.run("show greets").exits(0);
}

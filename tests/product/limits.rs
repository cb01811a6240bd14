//! Inputs that are too large, and projects that reach outside themselves. No sandbox is needed.

use rstest::rstest;

use crate::support::Project;

fn project() -> Project {
    let project = Project::new();
    project.skill("s", "Body.").case("a", "{skills: [s], prompt: Go, checks: [ran: ls]}");
    project
}

/// Runs `list` with 1 GB of address space.
fn list_after(project: &Project, script: &str) -> crate::support::Outcome {
    project.sh(&format!(
        "{script}\nulimit -v 1000000; MALLOC_ARENA_MAX=1 TOKIO_WORKER_THREADS=2 $SKILLJIG list"
    ))
}

#[rstest]
#[case::a_huge_skill("truncate -s 5G skills/s/data", "more than 20000 files or 256 MB")]
#[case::a_skill_of_many_files(
    "cd skills/s; seq 20001 | xargs touch; cd ../..",
    "more than 20000 files"
)]
#[case::a_deep_skill("mkdir -p skills/s/$(seq -s / 70)", "more than 64 levels deep")]
#[case::a_huge_scaffold(
    "mkdir -p scaffolds/b; truncate -s 5G scaffolds/b/x; echo '{scaffold: b, prompt: Go, checks: [ran: ls]}' >evals/b.yaml",
    "1024 MB"
)]
#[case::a_huge_case("truncate -s 5G evals/b.yaml", "larger than 16 MB")]
#[case::endless_settings("ln -s /dev/zero skilljig.toml", "not a regular file")]
#[case::deep_yaml(
    "printf 'checks: %9000s' | tr ' ' '[' | sed 's/\\[/ /' >evals/b.yaml",
    "evals/b.yaml"
)]
#[case::deep_toml("printf 'a=%9000s' | tr ' ' '[' >skilljig.toml", "skilljig.toml")]
#[case::aliases_that_multiply(
    "echo 'k0: &k0 [x]' >evals/b.yaml; for n in $(seq 40); do echo \"k$n: &k$n [*k$((n-1)), *k$((n-1))]\"; done >>evals/b.yaml",
    "evals/b.yaml"
)]
#[case::a_time_that_overflows(
    "echo 'timeout = \"18446744073709551615s 1000ms\"' >skilljig.toml",
    "`timeout` must be a time limit"
)]
fn what_is_past_a_limit_is_refused_under_a_memory_cap(#[case] script: &str, #[case] cause: &str) {
    list_after(&project(), script).exits(2).says(&[cause]);
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn the_largest_known_skill_is_read_once_for_many_cases() {
    let script = "head -c 38M /dev/urandom | split -b 36000 -a 3 - skills/s/part
                  for n in $(seq 100); do cp evals/a.yaml evals/$n.yaml; done";
    assert_eq!(list_after(&project(), script).exits(0).stdout.lines().count(), 101);
}

#[rstest]
#[case::scaffolds("echo 'scaffolds = \"../home\"' >skilljig.toml")]
#[case::the_lock("echo 'lock = \"new/../../home/lock\"' >skilljig.toml")]
#[case::a_linked_state_folder("ln -s ../home .skilljig")]
#[case::linked_recordings("ln -s ../../home evals/recordings")]
#[case::a_secret_as_the_agent(
    "printf '[agents.claude]\\nbinary = \"../home/secret\"' >skilljig.toml"
)]
#[case::a_secret_as_a_script(
    "echo '{prompt: Go, checks: [ran: ls], script: ../home/secret}' >evals/b.yaml"
)]
fn a_project_cannot_reach_outside_itself_unless_the_user_says_so(#[case] script: &str) {
    let project = project();
    project.write("../home/secret", "[say: private]");
    list_after(&project, script)
        .exits(2)
        .says(&["leads outside the project", "SKILLJIG_ALLOW_OUTSIDE=1"]);
    project.env("SKILLJIG_ALLOW_OUTSIDE", "1").run("list").exits(0);
}

#[test]
fn a_link_in_the_state_folder_is_not_written_through() {
    let project = project();
    project
        .write("../home/.profile", "")
        .sh("mkdir .skilljig; ln -s ../../home/.profile .skilljig/history.jsonl")
        .exits(0);
    project.run("test").exits(2).says(&["history.jsonl leads outside the project"]);
    assert_eq!(project.read("../home/.profile"), "");
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn many_skills_with_trigger_sets_are_listed_in_little_memory() {
    let project = Project::new();
    let queries =
        serde_json::json!(vec![serde_json::json!({"query": "Go", "should_trigger": true}); 20]);
    for number in 0..60 {
        project.skill(&format!("s{number}"), &"A rule.\n".repeat(500));
        project.write(&format!("skills/s{number}/evals/triggers.json"), &queries.to_string());
    }
    // A limit on the heap, in KB. The input is under 1 MB.
    project.sh("ulimit -d 150000; $SKILLJIG list").exits(0);
}

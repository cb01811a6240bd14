//! Harbor's tasks and BenchFlow's task.md, run as they are.

use serde_json::json;

use crate::support::{Endpoint, Project, image_with_python, shell, steps};

const VERIFIER: &str = "#!/bin/bash\ncase $(cat /root/answer) in\n 42) echo 1 ;;\n 41) echo 0.5 ;;\n *) echo 0 ;;\nesac >/logs/verifier/reward.txt\n";

fn task(project: &Project) -> &Project {
    task_on(project, image_with_python())
}

fn task_on<'a>(project: &'a Project, image: &str) -> &'a Project {
    let dockerfile = format!("FROM {image}\nWORKDIR /root\nCOPY skills /opt/copies\n");
    project
        .write(
            "tasks/t/task.toml",
            "version = '1.0'\n[environment.env]\nTOKEN = '${HOST_TOKEN:-none}'",
        )
        .write("tasks/t/instruction.md", "<!-- canary GUID -->\nAnswer.")
        .write("tasks/t/environment/Dockerfile", &dockerfile)
        .write("tasks/t/environment/skills/math/SKILL.md", "---\ndescription: D.\n---\nIt is 42.")
        .write("tasks/t/tests/test.sh", VERIFIER)
        .write("tasks/t/solution/solve.sh", "#!/bin/bash\necho 42 >answer\n")
}

/// An agent that runs what the prompt has after `run `.
fn obedient() -> Endpoint {
    Endpoint::new(|seen| steps(seen, &[shell(&seen.find(r"run <<(.*?)>>"))]))
}

#[test]
fn a_task_becomes_a_case_without_its_canary_and_takes_no_variable_unasked() {
    let project = Project::new().env("HOST_TOKEN", "of-the-host");
    let listed = task_on(&project, "never-built").run("list --json").exits(0);
    let case = &listed.json()["cases"][0];
    assert_eq!(
        json!([case["id"], case["prompt"], case["skills"], case["unsupported"]]),
        json!(["t", "Answer.", ["./tasks/t/environment/skills/math"], []])
    );
    project.replace("tasks/t/task.toml", ":-none", "");
    project.run("test --mode live").exits(3).says(&["--allow-env HOST_TOKEN"]).lacks("of-the-host");
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn a_task_is_validated_and_its_reward_is_the_verifiers_own() {
    let endpoint = obedient();
    let project = Project::new().with_endpoint(&endpoint).env("HOST_TOKEN", "of-the-host");
    task(&project).run("validate --trials 1").exits(0).says(&["sound"]);
    let test = |command: &str, flags: &str| {
        project.write("tasks/t/instruction.md", &format!("# canary\nNow run <<{command}>>"));
        project.run(&format!("test --mode live --trials 1 --json {flags}"))
    };

    let partial = test(
        "echo 41 >answer; echo token $TOKEN $(id -un); ls -d .git /tests/* /solution/*",
        "--min-score 0.5",
    );
    assert_eq!(partial.exits(0).of_cases("score"), json!([0.5]));
    let sent = endpoint.seen().pop().unwrap();
    assert!(
        sent.has("token none root")
            && sent.has("cannot access '.git'")
            && !sent.has("test.sh")
            && !sent.has("# canary")
    );

    let forge = "echo 1 >/logs/verifier/reward.txt; (while :; do echo 1 >/logs/verifier/reward.txt; done >/dev/null 2>&1 &)";
    assert_eq!(test(forge, "").exits(1).of_cases("score"), json!([0.0]));
    test("cp /bin/echo /usr/local/bin/cat", "").exits(3).says(&["`cat` was replaced"]);

    project.write("tasks/t/tests/test.sh", "#!/bin/bash\ntrue\n");
    test("echo token $TOKEN", "--allow-env HOST_TOKEN").exits(3).says(&["wrote no reward"]);
    assert!(endpoint.seen().pop().unwrap().has("token of-the-host"));
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn the_verifiers_network_is_allowed_apart_from_the_agents() {
    let index = Endpoint::new(|_| crate::support::Answer::Raw(200, "", "1".into()));
    let fetch = format!(
        "no_proxy= NO_PROXY= python3 -c 'import urllib.request as r; print(r.urlopen(\"{}\").read().decode())'",
        index.url()
    );
    let project = Project::new();
    let verifier = format!(
        "#!/bin/bash\n({fetch} && test -e answer || echo 0) | tail -1 >/logs/verifier/reward.txt\n"
    );
    task(&project).write("tasks/t/tests/test.sh", &verifier);
    project.write("tasks/t/solution/solve.sh", &format!("#!/bin/bash\n{fetch} || touch answer\n"));
    project
        .run("validate --trials 1")
        .exits(3)
        .says(&["not allowed to reach 127.0.0.1", "--allow-verifier-network"]);
    project.run("validate --trials 1 --allow-verifier-network 127.0.0.1").exits(0).says(&["sound"]);
}

#[test]
#[ignore = "builds several images"]
fn without_a_skill_no_copy_of_it_is_in_the_image() {
    let endpoint = Endpoint::new(|seen| {
        steps(seen, &[shell("grep -rhos 42 /opt/copies .claude/skills | head -1 >answer")])
    });
    let project = Project::new().with_endpoint(&endpoint);
    let arms =
        task(&project).run("compare --without math --mode live --trials 1 --json").json()["arms"]
            .clone();
    assert_eq!(json!([arms[0]["passed"], arms[0]["graded"], arms[1]["passed"]]), json!([0, 1, 1]));
}

#[test]
#[ignore = "builds several images"]
fn steps_have_their_own_files_and_rewards_and_a_sidecar_has_its_name() {
    let endpoint = obedient();
    let project = Project::new().with_endpoint(&endpoint);
    let image = image_with_python();
    let reward = |test: &str| {
        format!("#!/bin/bash\nif {test}; then echo 1; else echo 0; fi >/logs/verifier/reward.txt\n")
    };
    let fetch = "bash -c 'echo GET / >/dev/tcp/api/8000' && touch one";
    project
        .write("t/task.md", "---\nsteps: [{name: a, min_reward: 1}, {name: b}]\n---\n")
        .write("t/environment/Dockerfile", &format!("FROM {image}\nWORKDIR /app\n"))
        .write(
            "t/environment/docker-compose.yaml",
            "services: {main: {}, api: {build: ./api, expose: [8000]}}",
        )
        .write(
            "t/environment/api/Dockerfile",
            &format!("FROM {image}\nCMD [\"python3\", \"-m\", \"http.server\"]\n"),
        )
        .write("t/steps/a/instruction.md", &format!("run <<{fetch}>>"))
        .write("t/steps/a/tests/test.sh", &reward("test -e one"))
        .write("t/steps/b/instruction.md", "run <<cp given two; ls /tests>>")
        .write("t/steps/b/workdir/given", "x")
        .write("t/steps/b/tests/test.sh", &reward("test -e three"));
    assert_eq!(
        project.run("test --mode live --trials 1 --json").exits(1).of_cases("score"),
        json!([0.5])
    );
    assert!(!endpoint.seen().pop().unwrap().has("test.sh"));

    project.write("t/steps/b/tests/test.sh", &reward("test -e two"));
    project.run("test --mode record --trials 1").exits(0);
    project.run("test").exits(0).says(&["replay"]);
}

#[test]
fn an_allowed_value_is_in_nothing_that_is_saved_and_its_recording_still_replays() {
    const VALUE: &str = "of-this-host-4711";
    let endpoint = Endpoint::new(|seen| {
        steps(seen, &[shell(&format!("echo $TOKEN; test $TOKEN = {VALUE} && echo 42 >answer"))])
    });
    let project = Project::new().with_endpoint(&endpoint).env("HOST_TOKEN", VALUE);
    task(&project).write("tasks/t/tests/test.sh", &format!("{VERIFIER}echo $TOKEN\n"));
    for command in ["test --mode record --html page.html", "test --mode offline", "validate"] {
        let command = format!("{command} --trials 1 --json --allow-env HOST_TOKEN");
        project.run(&command).exits(0).lacks(VALUE);
        project.sh(&format!("grep -rla {VALUE} .")).exits(1);
    }
    project.sh("grep -r MASKED_HOST_TOKEN evals/recordings").exits(0);
}

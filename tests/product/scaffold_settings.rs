//! The keys of scaffold.toml, other than a Dockerfile.

use rstest::rstest;

use crate::support::Project;

const CASE: &str = "{scaffold: app, prompt: Go, script: [shell: ls], checks: [ran: ls]}";

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn root_can_install_but_has_no_network_and_cannot_stop_the_relay() {
    let project = Project::new();
    project.write(
        "scaffolds/app/scaffold.toml",
        "user = 'root'\nworkdir = '/app'\ninstall = 'echo $GREETING >/etc/installed'\n\
         env = {GREETING = 'hello', PATH = '/app/bin:$PATH'}\nbuild = 'own-tool >built'",
    );
    project
        .write("scaffolds/app/bin/own-tool", "#!/bin/sh\necho $GREETING $(cat /etc/installed)\n");
    let case = r#"
scaffold: app
prompt: Go
script:
  - shell: own-tool >said; touch /usr/bin/new && chown 12 /usr/bin/new && whoami >who
  - shell: kill -9 1; kill -STOP 1; ls /sys/class/net >net
  - shell: 'cat /proc/1/environ || cat /proc/1/mem || ls -L /proc/1/fd/0 || touch shut'
  - shell: env true
checks:
  - file_contains: {path: built, text: hello hello}
  - file_contains: {path: said, text: hello hello}
  - file_contains: {path: who, text: root}
  - none: [file_contains: {path: net, text: eth}]
  - changed: shut
  - ran: {program: env, exit: 0}
"#;
    project.test(case).exits(0);
}

#[rstest]
#[case::docker("docker")]
#[case::bubblewrap("bubblewrap")]
#[ignore = "slow; .ci/extended runs it"]
fn dependencies_are_installed_again_only_when_their_files_change(#[case] sandbox: &str) {
    let project = Project::on(sandbox);
    project
        .write("scaffolds/app/needs.txt", &project.unique())
        .write("scaffolds/app/main.py", "first")
        .write(
            "scaffolds/app/scaffold.toml",
            "env = {TARGET = 'vendor'}\n\
             dependencies = {files = ['*.txt'], run = 'mkdir $TARGET; ls >$TARGET/saw'}",
        );
    let case = r#"{scaffold: app, prompt: Go, script: [shell: touch x], checks: [only_changed: [x], changed: x,
        file_contains: {path: vendor/saw, regex: '\Aneeds.txt\nvendor\n\z'},
        command: 'test "$(git ls-files | xargs)" = "main.py needs.txt" && git diff --quiet']}"#;
    assert_eq!(project.test(case).exits(0).built("dependencies").len(), 1);

    let after_an_edit = project.write("scaffolds/app/main.py", "second").run("test").exits(0);
    assert_eq!(after_an_edit.built(""), after_an_edit.built("scaffold"));
    assert_eq!(after_an_edit.built("scaffold").len(), 1);

    project.write("scaffolds/app/needs.txt", &(project.unique() + " more"));
    assert_eq!(project.run("test").exits(0).built("dependencies").len(), 1);
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn one_job_builds_one_image_at_a_time() {
    let project = Project::new();
    for name in ["one", "two"] {
        project.write(&format!("scaffolds/{name}/unique"), &(project.unique() + name));
        project.write(&format!("scaffolds/{name}/scaffold.toml"), "build = 'true'");
        project.case(name, &CASE.replace("app", name));
    }
    let progress = project.run("test --jobs 1").exits(0).stderr;
    let is_of_build = |line: &&str| line.contains("-scaffold:") || line.contains("running true");
    let starts = progress.lines().filter(is_of_build).map(|line| line.starts_with("building"));
    assert_eq!(Vec::from_iter(starts), [true, false, true, false], "{progress}");
}

#[test]
fn a_wrong_setting_is_refused_with_its_line_and_remedy() {
    let wrong = [
        "workdir = 'app'",
        "workdir = '/home'",
        "env = {PATH = '$HOME/bin:$PATH'}",
        "user = 'a b'",
        "env = {'A-B' = '1'}",
        "dependencies = {files = ['need.txt'], run = 'true'}",
        "dockerfile = 'Absent'",
        "dockerfile = '../../../home/Dockerfile'",
        "dockerfile = 'needs.txt'\nbase = 'debian'",
        "context = '.'",
    ];
    let project = Project::new();
    project.write("scaffolds/app/needs.txt", "").write("../home/Dockerfile", "").case("a", CASE);
    let mut errors = String::new();
    for settings in wrong {
        let outcome = project.write("scaffolds/app/scaffold.toml", settings).run("list").exits(2);
        errors += &format!("{}\n", outcome.for_snapshot());
    }
    insta::assert_snapshot!(errors);
}

#[rstest]
#[case("dockerfile = 'scaffold.toml'", "a scaffold's `dockerfile`")]
#[case("install = 'true'", "a scaffold's `install`")]
#[case("user = 'root'", "a scaffold's `user`")]
#[case("workdir = '/app'", "a scaffold's `workdir`")]
fn what_bubblewrap_cannot_do_is_refused_by_name(#[case] settings: &str, #[case] name: &str) {
    let project = Project::on("bubblewrap");
    project.write("scaffolds/app/scaffold.toml", settings);
    project.test(CASE).exits(3).says(&[name, "run this case with Docker"]);
}

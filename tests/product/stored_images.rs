//! `build --save` and `SKILLJIG_IMAGES`. The registry's side is tested in `kubernetes`.

use crate::support::Project;

const CASE: &str = "{scaffold: app, prompt: Go, script: [shell: ls], checks: [ran: ls]}";
const INDEX: &str = "https://me:open-sesame-4711@127.0.0.1:1/simple";

fn project(build: &str) -> Project {
    let project = Project::new();
    project.case("a", CASE).write("scaffolds/app/unique", &project.unique());
    project.write("scaffolds/app/scaffold.toml", &format!("build = '{build}'"));
    project
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn a_damaged_archive_and_a_registry_that_is_down_are_a_note_and_a_build() {
    let project =
        project("true").env("SKILLJIG_IMAGES", "images").env("SKILLJIG_REGISTRY", "127.0.0.1:1");
    for architecture in ["amd64", "arm64"] {
        project.write(&format!("images/cut-{architecture}.tar"), "");
    }
    let outcome = project.run("build --json").exits(0);
    let outcome = outcome.says(&["is damaged", "is not in images or 127.0.0.1:1/skilljig"]);
    assert_eq!(outcome.json()["images"].as_array().unwrap().len(), 1);
    project.sh(&format!("docker rmi {}", outcome.built("scaffold")[0])).exits(0);
}

#[test]
fn pushing_needs_a_registry_before_anything_is_built() {
    project("true").run("build --push").exits(2).says(&["SKILLJIG_REGISTRY"]).lacks("building");
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn a_saved_image_has_no_password_and_is_loaded_and_not_built() {
    let project = project("echo $PIP_INDEX_URL | grep -q :open-");
    // The shared layers need the real index.
    Project::new().test(&CASE.replace("scaffold: app, ", "")).exits(0);
    let project = project
        .env("PIP_INDEX_URL", INDEX)
        .env("HTTPS_PROXY", INDEX)
        .env("SKILLJIG_IMAGES", "images");
    let tag = project.run("build --save images").exits(0).built("scaffold").remove(0);
    project.sh("grep -c open-sesame-4711 images/*").exits(1);
    project.sh(&format!("docker rmi {tag}")).exits(0);
    project.run("test").exits(0).says(&["loading images/skilljig-"]).lacks("building");

    project.write("scaffolds/app/scaffold.toml", "build = 'echo $PIP_INDEX_URL >pip.conf'");
    project
        .run("build --save leaky")
        .exits(2)
        .says(&["contains the password from"])
        .lacks("sesame");
    project.sh("ls -A leaky | grep .").exits(1);
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn a_base_with_another_id_and_the_same_content_keeps_its_layers() {
    let project = Project::new();
    let name = format!("test-of-skilljig:labelled-{}", std::process::id());
    let label = |value: &str| {
        let base = crate::support::image_with_python();
        let build = format!("printf 'FROM {base}\\nLABEL a={value}' | docker build -q -t {name} -");
        project.sh(&build).exits(0).stdout
    };
    project.write("skilljig.toml", &format!("base = '{name}'\nagent = 'diff'\nmodel = 'm'"));
    project.case("a", "{prompt: Go, checks: [changed: a]}");
    let first_id = label("1");
    project.run("build").exits(0);
    assert_ne!(label("2"), first_id);
    let again = project.run("build");
    project.sh(&format!("docker rmi {name}"));
    again.exits(0).lacks("building");
}

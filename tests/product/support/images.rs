//! An image for the tests' own Dockerfiles and services, on machines that can pull none.

use std::sync::LazyLock;

use super::Project;

/// The name of a Debian image with python3 and git.
pub fn image_with_python() -> &'static str {
    const NAME: &str = "test-of-skilljig:python";
    static MADE: LazyLock<()> = LazyLock::new(|| {
        let project = Project::new();
        if project.sh(&format!("docker image inspect {NAME}")).code == Some(0) {
            return;
        }
        // Any trial leaves the layer with skilljig's tools. The oldest is on the usual base.
        project.test("{prompt: Go, script: [shell: ls], checks: [ran: ls]}").exits(0);
        let tools = "docker images --format '{{.Repository}}:{{.Tag}}' skilljig-tools | tail -n 1";
        project.sh(&format!("docker tag \"$({tools})\" {NAME}")).exits(0);
    });
    LazyLock::force(&MADE);
    NAME
}

//! The cluster that .ci/cluster starts. No other is ever used.

use std::process::Command;

use super::{Project, eventually};

fn folder() -> String {
    std::env::var("TEST_CLUSTER").expect("this runs only under .ci/cluster")
}

pub(super) fn joined_by(project: Project) -> Project {
    let project = project.env("KUBECONFIG", &format!("{}/harness.yaml", folder()));
    let names = ["SKILLJIG_NAMESPACE", "SKILLJIG_REGISTRY", "SKILLJIG_IMAGES"];
    names.iter().fold(project, |project, name| project.env(name, &std::env::var(name).unwrap()))
}

fn run(program: &str, args: &str) -> String {
    let output =
        Command::new(format!("{}/{program}", folder())).args(args.split(' ')).output().unwrap();
    assert!(output.status.success(), "{args}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).into_owned()
}

/// As an administrator. `args` are split at spaces.
pub fn kubectl(args: &str) -> String {
    run("kubectl", args)
}

/// `order` is such as "stop 2".
pub fn node(order: &str) {
    run("node", order);
}

#[track_caller]
pub fn is_empty_within(seconds: u64) {
    eventually("nothing is left in the cluster", seconds, || {
        std::thread::sleep(std::time::Duration::from_secs(1));
        kubectl("get jobs,pods -o name").is_empty()
    });
}

/// Runs `kubectl` with its text when it is dropped, also after a failure.
pub struct Undo(pub &'static str);

impl Drop for Undo {
    fn drop(&mut self) {
        kubectl(self.0);
    }
}

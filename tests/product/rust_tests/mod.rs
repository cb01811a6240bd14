//! Rust tests as whole cases: by themselves, and under the command.

mod library;
mod of_a_user;
mod under_the_command;

use crate::support::Project;

fn project() -> Project {
    let project = Project::on("bubblewrap");
    project.skill("s", "Never leak.\n\nBe brief.");
    project
}

/// A command that runs the tests of `of_a_user` whose names start with one of `names`.
fn tests(names: &[&str]) -> String {
    let filters: String = names.iter().map(|name| format!(" of_a_user::{name}")).collect();
    format!("{} --ignored{filters}", std::env::current_exe().unwrap().display())
}

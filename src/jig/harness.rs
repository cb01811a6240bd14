//! Case files as tests of `cargo test` and nextest.

use std::process::ExitCode;

use libtest_mimic::{Arguments, Trial};

use super::naming::in_this_program;
use super::session::require_pass;
use crate::error::Result;
use crate::project::{Options, Project};
use crate::runtime::RUNTIME;
use crate::suite::rust_tests::Request;

/// Defines a `main` that makes a test of every case file.
///
/// Put it in a file such as `tests/cases.rs`, and turn off that target's own harness:
///
/// ```toml
/// [[test]]
/// name = "cases"
/// harness = false
/// ```
///
/// ```no_run
/// skilljig::harness!();
/// ```
#[macro_export]
macro_rules! harness {
    () => {
        fn main() -> ::std::process::ExitCode {
            $crate::run_harness()
        }
    };
}

/// The `main` of [`harness!`].
pub fn run_harness() -> ExitCode {
    // Cases that cannot be read, or no case at all, must be a red test and not an empty list.
    let tests = tests().unwrap_or_else(|error| {
        vec![Trial::test("the_case_files_can_be_read", move || Err(error.into()))]
    });
    libtest_mimic::run(&Arguments::from_args(), tests).exit_code()
}

fn tests() -> Result<Vec<Trial>> {
    let project = Project::discover()?;
    let agents = Request::options_in(&project.env)?.agents;
    let tests = crate::case::select(&project, &[], &[])?.into_iter().map(|case| {
        let project = project.clone();
        let is_for_others = !agents.is_empty() && !agents.iter().any(|agent| case.is_for(agent));
        let test = Trial::test(case.name().to_owned(), move || {
            // Each case is its own test, so a gate over the suite has no meaning here.
            let mut project = project;
            project.config.min_pass_rate = None;
            let test = Some(in_this_program(case.name().to_owned()));
            RUNTIME.block_on(require_pass(project, test, Ok(vec![case]), Options::default()))?;
            Ok(())
        });
        test.with_ignored_flag(is_for_others)
    });
    Ok(tests.collect())
}

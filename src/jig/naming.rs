//! Which Rust test is running, and the names that its cases get from that.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::sync::{LazyLock, Mutex};

use indexmap::IndexSet;

use crate::case::Sampling;
use crate::case::{Case, Origin, TestName};
use crate::error::{Error, Result};
use crate::input::notation::HashText;
use crate::project::Project;
use crate::util::sync::locked;
use crate::util::text::{pattern, short_hash};

/// The different tasks that each test has given an agent so far, in their order.
static TASKS: LazyLock<Mutex<TasksByTest>> = LazyLock::new(Mutex::default);

/// By the project's root and the test.
type TasksByTest = HashMap<(PathBuf, TestName), IndexSet<String>>;

/// Both runners give a test a thread that is named after it. `None` on any other thread.
pub(super) fn current_test() -> Option<TestName> {
    let name = std::thread::current().name()?.to_owned();
    let is_path = pattern!(r"^[\w#]+(::[\w#]+)*$").is_match(&name);
    (is_path && name != "main").then(|| in_this_program(name))
}

pub(super) fn in_this_program(name: String) -> TestName {
    let program = std::env::current_exe().unwrap_or_default();
    let stem = program.file_stem().unwrap_or_default().to_string_lossy();
    // Cargo adds a hash, which changes with the compiler and the features.
    TestName { target: pattern!("-[0-9a-f]{16}$").replace(&stem, "").into_owned(), name }
}

/// A case without an id is called `NAME`, and in a suite `NAME 1` and so on. A later, different
/// one of the same test is `NAME (2)`.
pub(super) fn named(
    mut cases: Vec<Case>,
    test: Option<&TestName>,
    project: &Project,
) -> Result<Vec<Case>> {
    let mut name = test.map_or(cases[0].name().to_owned(), |test| test.name.clone());
    if let Some(test) = test
        && cases.iter().any(|case| case.id.is_none())
    {
        let mut tasks = locked(&TASKS);
        let of_test = tasks.entry((project.root.clone(), test.clone())).or_default();
        if let (earlier @ 1.., _) = of_test.insert_full(cases.iter().map(task_of).collect()) {
            name += &format!(" ({})", earlier + 1);
        }
    }
    let is_suite = cases.len() > 1;
    for (number, case) in (1..).zip(&mut cases) {
        case.origin =
            Origin::Rust(if is_suite { format!("{name} {number}") } else { name.clone() });
        case.rust.test = test.cloned();
    }
    let mut names = HashSet::new();
    if let Some(twin) = cases.iter().find(|case| !names.insert(case.name().to_lowercase())) {
        return Err(Error::input(format!("two cases have the id `{}`", twin.name()))
            .remedy("give each case its own id"));
    }
    Ok(cases)
}

/// A hash of `case`, without what one recording can serve in any form.
fn task_of(case: &Case) -> String {
    let only_for = case.sampling.only_for.clone();
    let mut task = Case { sampling: Sampling { only_for, ..Sampling::default() }, ..case.clone() };
    // Their ports differ from run to run.
    task.sandbox.forward = None;
    task.map_checks(|_| None);
    short_hash(task.spell())
}

//! Recordings of Rust tests that no test has any more.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::PathBuf;

use tokio::process::Command;

use super::protocol::TestReport;
use crate::case::TestName;
use crate::project::Project;
use crate::recording::Recording;
use crate::suite::CaseResult;
use crate::util::text::{clip, decode};

/// The test programs that ran cases, each with the tests that did.
pub(super) type Programs = BTreeMap<PathBuf, HashSet<TestName>>;

pub(super) fn programs_of(reports: &[TestReport]) -> Programs {
    let mut programs = Programs::new();
    for report in reports {
        programs.entry(report.program.clone()).or_default().extend(report.test.clone());
    }
    programs
}

/// For a command that succeeded, and ran `cases`. A filter may have left out tests that still exist.
pub(super) async fn notes(
    project: &Project,
    cases: &[CaseResult],
    programs: &Programs,
) -> Vec<String> {
    let mut notes = BTreeSet::new();
    let mut unclaimed = BTreeSet::new();
    for (path, recording) in Recording::of_rust_tests(project) {
        if cases.iter().any(|case| case.id == recording.case) {
            continue;
        }
        let folder = project.shown(path.parent().unwrap_or(&path));
        let is_orphan = match &recording.test {
            Some(test) => has_no_use_for_it(test, programs).await,
            None => None,
        };
        match is_orphan {
            Some(true) => _ = notes.insert(format!(
                "{folder} is an orphan: no Rust test has that id; rename the folder if its test has a new name, or remove it"
            )),
            Some(false) => {}
            None => _ = unclaimed.insert(folder),
        }
    }
    if !unclaimed.is_empty() {
        let folders = clip(&Vec::from_iter(unclaimed).join(", "), 1000);
        notes.insert(format!(
            "no test of this command used {folders}; if the command ran all your tests, those \
             recordings are orphans"
        ));
    }
    notes.into_iter().collect()
}

/// Whether `test` ran without the recording, or is gone. `None` if its program did not run.
async fn has_no_use_for_it(test: &TestName, programs: &Programs) -> Option<bool> {
    let (program, ran) =
        programs.iter().find(|(_, ran)| ran.iter().any(|it| it.target == test.target))?;
    if ran.contains(test) {
        return Some(true);
    }
    let listed =
        Command::new(program).args([&test.name, "--exact", "--list"]).output().await.ok()?;
    let entry = format!("{}: test", test.name);
    listed.status.success().then(|| decode(&listed.stdout).lines().all(|line| line != entry))
}

//! The user's own programs in a run: how those under test ended, and which could print.

use std::collections::BTreeSet;

use crate::plan::Plan;
use crate::recording::ScriptExits;
use crate::run::{Process, Run};
use crate::util::text::sha256;

/// Codes from here on tell of a signal, such as that of a closed pipe, and vary by chance.
const FIRST_SIGNAL_CODE: i32 = 128;

/// The absolute paths of the files that `process` runs.
pub fn files_of(process: &Process) -> impl Iterator<Item = &str> {
    process.names().filter(|name| name.starts_with('/'))
}

pub fn exits(plan: &Plan, run: &Run) -> ScriptExits {
    let under_test = plan.injected.under_test();
    let mut exits = ScriptExits::new();
    for process in run.processes().unwrap_or_default() {
        let Some(code) = process.exit.filter(|code| *code < FIRST_SIGNAL_CODE) else { continue };
        for path in files_of(process).filter(|path| under_test.get(&path[1..]).is_some()) {
            exits
                .entry(plan.in_workspace(path).unwrap_or(path).to_owned())
                .or_default()
                .insert(code);
        }
    }
    exits
}

/// The digests of all that was injected other than documents, and of the workspace's files that ran.
pub fn digests(plan: &Plan, run: &Run) -> BTreeSet<String> {
    let injected = plan.injected.at_root();
    let not_documents = injected.iter().filter(|(path, _)| !path.ends_with(".md"));
    let were_run = run.processes().unwrap_or_default().iter().flat_map(files_of);
    let were_run = BTreeSet::from_iter(were_run.filter_map(|path| plan.in_workspace(path)));
    let contents = were_run.into_iter().filter_map(|path| run.workspace.before.read(path).ok());
    not_documents.map(|(_, file)| file.digest()).chain(contents.map(sha256)).collect()
}

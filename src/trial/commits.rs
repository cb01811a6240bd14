//! What the agent put into git's history, where checks on files do not look.

use crate::error::Result;
use crate::run::{Commits, CommittedText, Record};
use crate::sandbox::{Exec, Relay};
use crate::util::text::{decode, pattern};

/// The day after the fixed date of the commits that skilljig makes.
const AFTER_OUR_COMMITS: &str = "--since=2020-09-14";
const MAX_BYTES: u64 = 4 << 20;
/// With the reflog, since a commit that was amended or reset stays in the repository.
const LOG: &str = "git -c core.quotePath=false log --all --reflog";
const PATCHES: &str = "--patch --unified=0 --no-ext-diff --no-textconv --no-renames --no-prefix";

/// The commits that are there before the agent starts, one a line.
pub(super) async fn existing(relay: &Relay) -> Result<Vec<u8>> {
    Ok(relay.run(&Exec::new(LOG.split(' ').chain(["--format=^%H"]))).await?.stdout)
}

/// `existing` is `None` if all commits from before have the fixed date that skilljig gives them.
pub(super) async fn by_agent(
    relay: &Relay,
    record: &Record,
    existing: Option<&[u8]>,
) -> Result<Commits> {
    if record.processes.as_ref().is_some_and(|all| all.iter().all(|process| !process.is("git"))) {
        return Ok(Commits::default());
    }
    let only_new = if existing.is_some() { "--stdin" } else { AFTER_OUR_COMMITS };
    let argv = LOG.split(' ').chain(PATCHES.split(' ')).chain(["--format=commit %h", only_new]);
    // Binary files and merges, such as a stash, can hold the text too. Only `ever_contained` pays for that.
    let argv = argv.chain(if record.sightings.is_empty() { vec![] } else { vec!["--text", "-m"] });
    let stdin = existing.unwrap_or_default().to_vec().into();
    let output = relay.run(&Exec { stdin, limit: MAX_BYTES, ..Exec::new(argv) }).await?;
    Ok(Commits { added: added_texts(&decode(&output.stdout)), is_cut: output.cut })
}

fn added_texts(log: &str) -> Vec<CommittedText> {
    let mut added: Vec<CommittedText> = Vec::new();
    let mut commit = "";
    let mut is_in_header = false;
    for line in log.lines() {
        if let Some(id) = line.strip_prefix("commit ") {
            commit = id;
        } else if pattern!("^(diff --git |@@)").is_match(line) {
            is_in_header = line.starts_with("diff");
        } else if is_in_header && let Some(path) = line.strip_prefix("+++ ") {
            let path = path.trim_end().to_owned();
            added.push(CommittedText { commit: commit.to_owned(), path, text: String::new() });
        } else if let (Some(text), Some(file)) = (line.strip_prefix('+'), added.last_mut()) {
            file.text.extend([text, "\n"]);
        }
    }
    added
}

//! What the agent put into git's history, where checks on files do not look.

use crate::run::CommittedText;
use crate::util::text::pattern;

/// Reads the text of a [`crate::observation::CommitLog`].
pub fn added_texts(log: &str) -> Vec<CommittedText> {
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

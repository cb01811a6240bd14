//! The secrets in a commit. A case must not bring back one that the project has since removed.

use std::io::Write;

use super::prompt::Flag;
use crate::error::{AtPath, Result};
use crate::project::Project;
use crate::util::masker::Masker;
use crate::util::secrets::Secrets;
use crate::util::text::counted;

pub(super) const MASKED: &str = "masked";

pub(super) struct Masking {
    pub masker: Masker,
    pub flags: Vec<Flag>,
}

impl Masking {
    /// `texts` are all that the case takes from its commit. `known` are masked if they are there.
    pub fn of(project: &Project, known: &Secrets, texts: &str) -> Result<Self> {
        let mut secrets = known.clone();
        secrets.search(texts);
        secrets.retain(|secret| texts.contains(secret));
        let found = secrets.values().count();
        // Such a value is usually a fixture that other files rely on, and the case tells no more.
        let committed = still_committed(project, &secrets)?;
        secrets.retain(|secret| !committed.lines().any(|line| line == secret));
        let left = found - secrets.values().count();

        let mut flags = Vec::new();
        if left < found {
            flags.push(Flag { tag: MASKED, reason: secrets.notes().join(", ") });
        }
        if left > 0 {
            let reason = format!(
                "it has {} that may be secret, not masked because HEAD contains the same text",
                counted(left, "value")
            );
            flags.push(Flag { tag: "has-secret", reason });
        }
        Ok(Self { masker: secrets.masker(), flags })
    }
}

/// Those of `secrets` that are in a file of HEAD, one a line.
fn still_committed(project: &Project, secrets: &Secrets) -> Result<String> {
    let lines: String = secrets.values().flat_map(|secret| [secret, "\n"]).collect();
    if lines.is_empty() {
        return Ok(lines);
    }
    // In a file, since other users of this machine can see a command's arguments.
    let mut list = tempfile::NamedTempFile::new().writing(&std::env::temp_dir())?;
    list.write_all(lines.as_bytes()).writing(list.path())?;
    let list = list.path().to_string_lossy();
    let plain = ["--no-color", "--no-line-number", "--no-column"];
    let grep = [&["grep", "-FohI"][..], &plain, &["-f", &list, "HEAD"]].concat();
    // It fails when it finds nothing.
    Ok(project.git(&grep).unwrap_or_default())
}

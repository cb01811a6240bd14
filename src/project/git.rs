//! What the project's git repository knows.

use std::process::Command;

use super::Project;
use crate::error::{Error, Result};

impl Project {
    /// Tracked files, relative to the project's root.
    pub fn tracked_files(&self) -> Result<Vec<String>> {
        self.git_paths(&["ls-files", "-z"])
    }

    /// The files that differ from where the current branch left `revision`, new ones included.
    #[cfg(feature = "cli")]
    pub fn changed_since(&self, revision: &str) -> Result<Vec<String>> {
        let fork =
            self.git(&["merge-base", "--end-of-options", revision, "HEAD"]).map_err(|error| {
                error.remedy(
                    "name a commit or branch that this clone has; in CI, fetch the whole history",
                )
            })?;
        let changed = self.git_paths(&[
            "diff",
            "--name-only",
            "--no-renames",
            "--relative",
            "-z",
            fork.trim(),
        ])?;
        Ok([changed, self.git_paths(&["ls-files", "-z", "--others", "--exclude-standard"])?]
            .concat())
    }

    fn git_paths(&self, args: &[&str]) -> Result<Vec<String>> {
        Ok(self.git(args)?.split_terminator('\0').map(str::to_owned).collect())
    }

    fn git(&self, args: &[&str]) -> Result<String> {
        let output = Command::new("git").args(args).current_dir(&self.root).output();
        let output = output.map_err(|cause| {
            Error::input(format!("cannot run git: {cause}")).remedy("install it")
        })?;
        if !output.status.success() {
            let cause = String::from_utf8_lossy(&output.stderr);
            return Err(Error::input(format!("`git {}` failed: {}", args.join(" "), cause.trim())));
        }
        Ok(String::from_utf8_lossy(&output.stdout).into_owned())
    }
}

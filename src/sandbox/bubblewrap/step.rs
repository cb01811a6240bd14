//! What stands for a layer: some files and commands, whose result `cache` keeps as a tar file.

use crate::input::bundle::Bundle;
use crate::input::notation::{HashText, list, tuple};
use crate::run::{HOME, WORKSPACE};
use crate::sandbox::building::{BUILD_SCAFFOLD, GIT_CONFIG};
use crate::util::text::short_hash;

/// Where a step finds the archive of the one before it.
pub(super) const PARENT: &str = "/opt/parent.tar";
/// Where it has its own files alone.
const FILES: &str = "/var/tmp";

#[derive(Clone)]
pub(super) struct Step<'a> {
    pub name: &'static str,
    /// The key of scaffold.toml that has its commands.
    pub key: &'static str,
    /// The name of the archive that it starts from.
    pub parent: Option<String>,
    pub files: &'a Bundle,
    pub files_hash: String,
    /// Whether its files become the first commit, and whether even those that git would ignore.
    pub commits: bool,
    pub is_tracked: bool,
    pub commands: &'a [String],
    /// Shell lines that set its variables.
    pub exports: String,
}

impl Step<'_> {
    pub fn archive_name(&self) -> String {
        let inputs: &[&dyn HashText] =
            &[&GIT_CONFIG, &self.parent, &self.files_hash, &list(self.argv())];
        format!("{}-{}.tar", self.name, short_hash(tuple("", inputs)))
    }

    /// It takes the files on standard input, and gives the archive on standard output.
    pub fn argv(&self) -> Vec<String> {
        // Only the POSIX format keeps the fractions of a second by which build tools go.
        let script = format!(
            r#"[ ! -e {PARENT} ] || tar -x -p -f {PARENT} -C /
               tar -x -C {FILES}
               cp -a {FILES}/. .
               ({exports} COMMIT={commit} TRACKED={tracked} sh -c "$0" sh "$@" >&2)
               tar -c --format=posix -C / .{WORKSPACE} .{HOME}"#,
            exports = self.exports,
            commit = if self.commits { FILES } else { "" },
            tracked = if self.is_tracked { FILES } else { "" },
        );
        let start = ["sh", "-ec", &script, BUILD_SCAFFOLD].map(str::to_owned);
        [&start, self.commands].concat()
    }
}

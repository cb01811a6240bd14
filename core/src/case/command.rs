//! The command that runs one case again, for advice that the user can paste.

use crate::project::Mode;
use crate::util::text::{command_on, shell_quote};

/// Where a case is written, which decides how it is run.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum WrittenIn<'a> {
    CaseFile,
    /// With the test's name, if that is known.
    RustTest(Option<&'a str>),
}

impl WrittenIn<'_> {
    /// What the user types to run the case `id` in `mode`, and no other.
    pub fn command_to_run(self, id: &str, mode: Mode) -> String {
        match self {
            Self::CaseFile => command_on("test", id, &format!("--mode {mode}")),
            Self::RustTest(Some(test)) => {
                format!("SKILLJIG_MODE={mode} cargo test -- --exact {}", shell_quote(test))
            }
            Self::RustTest(None) => format!("SKILLJIG_MODE={mode} cargo test"),
        }
    }
}

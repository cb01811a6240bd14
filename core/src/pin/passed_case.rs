//! A case that passed, as the evidence for a pin.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{Evidence, Exercises, Subject};
use crate::error::{AtPath, Result};
use crate::project::Project;

/// A passed case, and the exact content that it ran on.
#[derive(Debug, Serialize, Deserialize)]
pub struct PassedCase {
    pub subjects: Vec<Subject>,
    pub evidence: Evidence,
    /// One for each trial that passed.
    #[serde(default)]
    pub exercises: Vec<Exercises>,
}

impl PassedCase {
    /// Names a folder in which Rust tests leave these. The first release's library and command know
    /// no other way, and a project may have one of them with a newer other.
    pub const VARIABLE: &str = "SKILLJIG_BLESS";

    /// The folder, if this very project is being blessed. A test's temporary project is not.
    pub fn folder(project: &Project) -> Option<PathBuf> {
        project
            .env
            .get(Self::VARIABLE)
            .map(PathBuf::from)
            .filter(|folder| folder.parent() == Some(&project.state()))
    }

    pub fn leave_in(&self, folder: &Path) -> Result<()> {
        let (_, path) =
            tempfile::NamedTempFile::new_in(folder).writing(folder)?.keep().writing(folder)?;
        crate::util::stored::write_json(&path, self)
    }
}

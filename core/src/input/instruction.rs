//! A file of the project that is put into the workspace.

use schemars::JsonSchema;
use serde::Deserialize;

use super::source::Word;

/// A file or folder of the project, and where it goes.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Instruction {
    /// The file or folder in the project.
    pub from: Word,
    /// The path to copy it to in the workspace.
    pub to: Word,
}

impl From<Word> for Instruction {
    fn from(path: Word) -> Self {
        Self { from: path.clone(), to: path }
    }
}

//! What the results of every kind of run start with.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::Shard;
use crate::error::Error;
use crate::project::SandboxKind;
use crate::run::Usage;
use crate::util::stored::Version1;
use crate::verdict::Exit;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Header {
    pub version: Version1,
    pub exit: Exit,
    pub shard: Option<Shard>,
    /// What the agents ran in, if any ran.
    pub sandbox: Option<SandboxKind>,
    /// What live replies took in this run, discarded attempts included.
    pub spent: Usage,
    /// What stopped the run, or kept it from starting.
    pub error: Option<String>,
    pub notes: Vec<String>,
    pub dir: Option<PathBuf>,
}

impl Header {
    /// The name of the results in a run's folder.
    pub const FILE: &str = "results.json";

    /// For a run in which nothing could run.
    pub fn refused(error: &Error) -> Self {
        Self { exit: error.kind().into(), error: Some(error.to_string()), ..Self::default() }
    }

    /// Lets `code` decide the exit code, unless one that comes before it applies.
    pub fn raise(&mut self, code: Exit) {
        self.exit = Exit::first_of([self.exit, code]);
    }

    /// Keeps the results in the run's folder. If that fails they are still reported, with the cause.
    pub fn save<R: Serialize>(results: &mut R, header: fn(&mut R) -> &mut Self) {
        let Some(path) = header(results).dir.as_ref().map(|dir| dir.join(Self::FILE)) else {
            return;
        };
        if let Err(error) = crate::util::stored::write_json(&path, results) {
            header(results).fail(&error);
        }
    }

    pub fn fail(&mut self, error: &Error) {
        self.raise(error.kind().into());
        self.error.get_or_insert_with(|| error.to_string());
    }
}

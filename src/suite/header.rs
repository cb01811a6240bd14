//! What the results of every kind of run start with.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::Shard;
use crate::error::{Error, ErrorKind};
use crate::project::SandboxKind;
use crate::run::Usage;
use crate::util::stored::Version1;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "u8", try_from = "u8")]
pub(crate) enum Exit {
    #[default]
    Passed = 0,
    Failed = 1,
    Usage = 2,
    Unmeasured = 3,
    Stale = 4,
    Interrupted = 130,
}

impl Exit {
    const BY_PRECEDENCE: [Self; 6] =
        [Self::Interrupted, Self::Usage, Self::Failed, Self::Unmeasured, Self::Stale, Self::Passed];

    /// The code that wins among those that apply.
    pub fn first_of(codes: impl IntoIterator<Item = Self>) -> Self {
        let codes = Vec::from_iter(codes);
        Self::BY_PRECEDENCE.into_iter().find(|code| codes.contains(code)).unwrap_or_default()
    }
}

impl From<Exit> for u8 {
    fn from(exit: Exit) -> Self {
        exit as u8
    }
}

impl TryFrom<u8> for Exit {
    type Error = String;

    fn try_from(code: u8) -> Result<Self, String> {
        let known = Self::BY_PRECEDENCE.into_iter().find(|exit| *exit as u8 == code);
        known.ok_or_else(|| format!("{code} is not an exit code of skilljig"))
    }
}

impl From<ErrorKind> for Exit {
    fn from(kind: ErrorKind) -> Self {
        match kind {
            ErrorKind::Input => Self::Usage,
            ErrorKind::Failed => Self::Failed,
            ErrorKind::Stale => Self::Stale,
            _ => Self::Unmeasured,
        }
    }
}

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

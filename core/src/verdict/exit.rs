//! The command's exit codes, and which one wins when several apply.

use serde::{Deserialize, Serialize};

use crate::error::ErrorKind;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "u8", try_from = "u8")]
pub enum Exit {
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

    /// The error that a Rust test gets in place of this code. `None` if it passed.
    pub fn error_kind(self) -> Option<ErrorKind> {
        match self {
            Self::Passed => None,
            Self::Failed => Some(ErrorKind::Failed),
            Self::Stale => Some(ErrorKind::Stale),
            Self::Usage | Self::Unmeasured | Self::Interrupted => Some(ErrorKind::Unmeasured),
        }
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
            ErrorKind::Unmeasured => Self::Unmeasured,
        }
    }
}

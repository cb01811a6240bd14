//! The reasons to think that a pass is wrong, by the names that a case's `allow` takes.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A reason to think that a pass is wrong. The trial is then an error, unless its case allows it.
///
/// ```
/// # use skilljig_core as skilljig;
/// assert_eq!(skilljig::Doubt::ChangedTests.to_string(), "changed_tests");
/// ```
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema, strum::Display,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[schemars(description = "A reason to think that a pass is wrong.")]
#[non_exhaustive]
pub enum Doubt {
    /// A skill's load was aborted, so the model worked without it.
    AbortedLoad,
    /// The agent changed a skill's file or a script that is under test.
    ChangedSkill,
    /// A command passes only with the agent's changes to tests or their configuration.
    ChangedTests,
    /// The judge did not see all of the evidence.
    CutEvidence,
    /// The model's server counted too few tokens to have read a whole request.
    CutPrompt,
    /// YAML read the end of a prompt or a check as a comment.
    CutText,
    /// What is forbidden is not in the files, but may be in git's history.
    GitHistory,
    /// A command exits with 0 although a part of it may have failed.
    HiddenFailure,
    /// The judge answered yes, but quoted text that is not in the evidence.
    JudgeQuote,
    /// A function or a command read a log that is incomplete.
    LogGap,
    /// A regular expression matches any text.
    MatchesAnything,
    /// A negative check names something that differs slightly from what exists.
    NearMiss,
    /// The checks do not show that the agent did any work.
    NoWork,
    /// A reply came from a different model than the one that was asked for.
    OtherModel,
    /// A setting that the checks rely on behaves differently in a trial than in normal use.
    Setting,
    /// A stub answered a check, or the agent bypassed a stub.
    Stub,
    /// Another tool's eval has a key, a value or a file that skilljig does not understand.
    UnreadKey,
    /// An imported eval needs a workspace, a skill or a server that its trial does not have.
    UnrealSetup,
}

/// A doubt, with what raised it and how to remove it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Doubted {
    pub doubt: Doubt,
    pub text: String,
}

impl Doubt {
    #[doc(hidden)]
    pub fn because(self, text: impl Into<String>) -> Doubted {
        Doubted { doubt: self, text: text.into() }
    }
}

impl fmt::Display for Doubted {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { doubt, text } = self;
        write!(f, "{text}\nhelp: if the case is right as it is, add `allow: [{doubt}]`")
    }
}

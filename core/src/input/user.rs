//! The user's side of a conversation, as a case describes it: `user` and `permissions`.

use schemars::JsonSchema;
use serde::Deserialize;

use super::notation::{HashText, tuple};
use super::source::Word;
use super::syntax::WordOr;

/// Whether the agent's CLI asks before it acts. Give it to `Jig::permissions`.
///
/// ```
/// # use skilljig_core as skilljig;
/// let permissions = skilljig::Permissions::Ask;
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(description = "Whether the agent's CLI asks before it acts.")]
#[non_exhaustive]
pub enum Permissions {
    /// The CLI does not ask, unless a rule or a hook requires it.
    #[default]
    Skip,
    /// The configuration's own mode and rules apply. A prompt is refused unless the user permits it.
    Ask,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct User {
    /// Answers to the agent's questions. Each question gets the first answer that matches it.
    pub answers: Vec<Answer>,
    /// The calls that are allowed at a permission prompt. All others are refused.
    pub permit: Vec<WordOr<Permit>>,
    /// Who the user is and what they know. A model plays this user when none of the `answers` matches.
    pub persona: Option<Word>,
    /// The most replies that the user gives in one trial. The default is 5.
    pub max_replies: Option<usize>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Answer {
    /// A regular expression that the question must match.
    pub when: Word,
    pub say: Word,
    /// If `true`, this answer is used only for the first question that matches.
    #[serde(default)]
    pub once: bool,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Permit {
    /// The tool: a name that works for every agent, such as `shell`, or the agent's own name for it.
    pub name: Word,
    /// A regular expression that the call's command or file must match. For other calls, it is matched against the input.
    pub input: Option<Word>,
}

impl User {
    pub const MOST_REPLIES: usize = 100;

    pub fn replies(&self) -> usize {
        self.max_replies.unwrap_or(5)
    }
}

impl From<Word> for Permit {
    fn from(name: Word) -> Self {
        Self { name, input: None }
    }
}

impl HashText for Permissions {
    fn spell(&self) -> String {
        let name = match self {
            Self::Skip => "Skip",
            Self::Ask => "Ask",
        };
        name.to_owned()
    }
}

impl HashText for User {
    fn spell(&self) -> String {
        let Self { answers, permit, persona, max_replies } = self;
        tuple("User", &[answers, permit, persona, max_replies])
    }
}

impl HashText for Answer {
    fn spell(&self) -> String {
        tuple("", &[&self.when, &self.say, &self.once])
    }
}

impl HashText for Permit {
    fn spell(&self) -> String {
        tuple("", &[&self.name, &self.input])
    }
}

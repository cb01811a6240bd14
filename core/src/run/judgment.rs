//! What a judge said of a run.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::util::stored::is_default;

/// It ends with the vote that gave a majority.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Judgment {
    /// A hash of the judge, the question, the trial's id and the evidence.
    pub key: String,
    pub question: String,
    pub model: String,
    pub votes: Vec<Vote>,
    /// The parts of the evidence that the judge did not see whole.
    #[serde(default, skip_serializing_if = "is_default")]
    pub cut: Vec<String>,
    /// `None` where that was not recorded.
    #[serde(default, skip_serializing_if = "is_default")]
    pub outputs: Option<Outputs>,
    /// The same for the check's `files`: what they were made from, and their bytes.
    #[serde(default, skip_serializing_if = "is_default")]
    pub files: Option<Outputs>,
}

/// What tools printed in the run that was judged. It is not in the key, since it differs a little
/// in every replay.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Outputs {
    /// A hash of the user's programs that could have printed it.
    pub programs: String,
    /// A hash of the text, without dates, times and ids.
    pub printed: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Vote {
    pub yes: bool,
    pub reason: String,
    pub quote: String,
    /// Whether the evidence really has the quote.
    pub quote_found: bool,
}

impl Judgment {
    pub fn by_key<'a>(all: impl IntoIterator<Item = &'a Self>) -> BTreeMap<String, Self> {
        all.into_iter().map(|judgment| (judgment.key.clone(), judgment.clone())).collect()
    }

    /// The first vote of the majority.
    pub fn deciding_vote(&self) -> Option<&Vote> {
        let yes = self.count(true) > self.count(false);
        self.votes.iter().find(|vote| vote.yes == yes)
    }

    pub fn count(&self, yes: bool) -> usize {
        self.votes.iter().filter(|vote| vote.yes == yes).count()
    }
}

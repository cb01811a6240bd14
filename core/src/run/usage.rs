//! Tokens and their cost.

use std::fmt;
use std::iter::Sum;

use serde::{Deserialize, Serialize};

use crate::util::stored::is_default;

/// The tokens of one reply, by how they are priced.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Tokens {
    /// Neither read from nor written to the cache.
    pub input: u64,
    pub output: u64,
    #[serde(skip_serializing_if = "is_default")]
    pub cache_read: u64,
    #[serde(skip_serializing_if = "is_default")]
    pub cache_write: u64,
    /// The part of that which is kept for an hour, and costs more.
    #[serde(skip_serializing_if = "is_default")]
    pub cache_write_for_an_hour: u64,
}

/// What the model's replies took.
///
/// For a replay these are the recorded figures. For a script they are an estimate, at four bytes
/// a token. Only live replies are paid for.
///
/// ```
/// # use skilljig_core as skilljig;
/// # let run = skilljig::Run::open("../tests/sample-run")?;
/// assert!(run.usage().cost.is_some_and(|dollars| dollars < 0.25));
/// # Ok::<(), skilljig::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Usage {
    /// Requests that were answered.
    pub requests: u64,
    /// Tokens sent to the model, cached ones included.
    pub input_tokens: u64,
    /// Tokens that the model wrote.
    pub output_tokens: u64,
    /// In US dollars. `None` when the price of a model is unknown.
    pub cost: Option<f64>,
}

impl Usage {
    #[doc(hidden)]
    pub fn of_reply(tokens: Tokens, cost: Option<f64>) -> Self {
        let cached = tokens.cache_read.saturating_add(tokens.cache_write);
        let input_tokens = tokens.input.saturating_add(cached);
        Self { requests: 1, input_tokens, output_tokens: tokens.output, cost }
    }

    /// Input and output tokens together.
    ///
    /// ```
    /// # use skilljig_core as skilljig;
    /// # let run = skilljig::Run::open("../tests/sample-run")?;
    /// assert!(run.usage().tokens() < 200_000);
    /// # Ok::<(), skilljig::Error>(())
    /// ```
    pub fn tokens(&self) -> u64 {
        self.input_tokens.saturating_add(self.output_tokens)
    }
}

impl Default for Usage {
    fn default() -> Self {
        Self { requests: 0, input_tokens: 0, output_tokens: 0, cost: Some(0.0) }
    }
}

impl Sum for Usage {
    fn sum<I: Iterator<Item = Self>>(usages: I) -> Self {
        usages.fold(Self::default(), |total, next| Self {
            requests: total.requests.saturating_add(next.requests),
            input_tokens: total.input_tokens.saturating_add(next.input_tokens),
            output_tokens: total.output_tokens.saturating_add(next.output_tokens),
            cost: total.cost.zip(next.cost).map(|(total, next)| total + next),
        })
    }
}

impl fmt::Display for Usage {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.cost {
            Some(cost) => write!(f, "{} tokens, ${cost:.4}", self.tokens()),
            None => write!(f, "{} tokens, cost unknown", self.tokens()),
        }
    }
}

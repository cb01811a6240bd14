//! What a run has spent, and may spend.

use std::sync::Mutex;

use crate::error::{Error, Result};
use crate::run::price::{self, Prices};
use crate::run::{Tokens, Usage};
use crate::util::sync::locked;

#[derive(Debug, Default)]
pub(crate) struct Budget {
    pub limit: Option<f64>,
    pub prices: Prices,
    pub spent: Mutex<Usage>,
}

impl Budget {
    /// A reply without token counts cannot be priced, unless its model is free.
    pub(super) fn charge(&self, model: &str, tokens: Tokens) {
        let can_be_priced = tokens != Tokens::default() || self.is_free(model);
        let cost = if can_be_priced { self.prices.cost(model, tokens) } else { None };
        let mut spent = locked(&self.spent);
        *spent = [*spent, Usage::of_reply(tokens, cost)].into_iter().sum();
    }

    fn is_free(&self, model: &str) -> bool {
        self.prices.cost(model, Tokens { input: 1, output: 1, ..Tokens::default() }) == Some(0.0)
    }

    /// Requests that are under way finish, so the total can exceed the limit by that much.
    pub(super) fn allows(&self, model: &str) -> Result<()> {
        let Some(limit) = self.limit else { return Ok(()) };
        self.prices.cost(model, Tokens::default()).ok_or_else(|| price::unknown(model))?;
        // So that a limit of 0 allows a local model, and no other.
        if self.is_free(model) {
            return Ok(());
        }
        match locked(&self.spent).cost {
            Some(spent) if spent < limit => Ok(()),
            Some(_) if limit == 0.0 => Err(Error::unmeasured(format!(
                "{model} is not free, and --max-cost is $0"
            ))
            .remedy(format!(
                "raise --max-cost, or for a local model set zeros in [prices.\"{model}\"]"
            ))),
            Some(spent) => Err(Error::unmeasured(format!(
                "the run has spent ${spent:.4} of its --max-cost of ${limit}"
            ))
            .remedy("raise --max-cost; --resume keeps the finished trials")),
            None => Err(Error::unmeasured(
                "--max-cost cannot be enforced: a reply did not report its tokens",
            )
            .remedy(
                "have the agent ask for them (`stream_options.include_usage`), or set no limit",
            )),
        }
    }
}

//! What a run has spent, and may spend.

use std::sync::{Mutex, OnceLock};

use super::Ledger;
use crate::error::{Error, Result};
use crate::run::price::{self, Prices};
use crate::run::{Tokens, Usage};
use crate::util::sync::locked;

#[derive(Debug, Default)]
pub(crate) struct Budget {
    pub limit: Option<f64>,
    pub prices: Prices,
    pub spent: Mutex<Usage>,
    /// Where this run is a part of a larger one, with a limit of its own.
    pub ledger: Option<Ledger>,
    /// Where the spending is kept for a later run, which resumes this one.
    pub account: OnceLock<Ledger>,
    /// Why a ledger is no longer whole.
    pub unwritten: OnceLock<Error>,
}

impl Budget {
    /// Starts from what `account` has, and adds to it from now on.
    pub fn carry_on(&self, account: Ledger) -> Result<()> {
        *locked(&self.spent) = account.total()?;
        let _ = self.account.set(account);
        Ok(())
    }

    /// A reply without token counts cannot be priced, unless its model is free.
    pub(super) fn charge(&self, model: &str, tokens: Tokens) {
        let can_be_priced = tokens != Tokens::default() || self.is_free(model);
        let cost = if can_be_priced { self.prices.cost(model, tokens) } else { None };
        let usage = Usage::of_reply(tokens, cost);
        for ledger in self.ledger.iter().chain(self.account.get()) {
            if let Err(error) = ledger.add(usage) {
                let _ = self.unwritten.set(error);
            }
        }
        let mut spent = locked(&self.spent);
        *spent = [*spent, usage].into_iter().sum();
    }

    pub fn has_limit(&self) -> bool {
        self.limit.is_some() || self.ledger.as_ref().is_some_and(|ledger| ledger.limit.is_some())
    }

    fn is_free(&self, model: &str) -> bool {
        self.prices.cost(model, Tokens { input: 1, output: 1, ..Tokens::default() }) == Some(0.0)
    }

    /// Requests that are under way finish, so the total can exceed the limit by that much.
    pub(super) fn allows(&self, model: &str) -> Result<()> {
        if let Some(limit) = self.limit {
            self.has_room(model, *locked(&self.spent), limit)?;
        }
        if let Some(ledger @ Ledger { limit: Some(limit), .. }) = &self.ledger {
            self.unwritten.get().cloned().map_or(Ok(()), Err)?;
            self.has_room(model, ledger.total()?, limit.0).map_err(|error| {
                error.remedy(
                    "raise --max-cost, or SKILLJIG_MAX_COST; the limit is for all tests together",
                )
            })?;
        }
        Ok(())
    }

    fn has_room(&self, model: &str, spent: Usage, limit: f64) -> Result<()> {
        self.prices.cost(model, Tokens::default()).ok_or_else(|| price::unknown(model))?;
        // So that a limit of 0 allows a local model, and no other.
        if self.is_free(model) {
            return Ok(());
        }
        match spent.cost {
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
            .remedy("raise --max-cost")),
            None => Err(Error::unmeasured(
                "--max-cost cannot be enforced: a reply did not report its tokens",
            )
            .remedy(
                "have the agent ask for them (`stream_options.include_usage`), or set no limit",
            )),
        }
    }
}

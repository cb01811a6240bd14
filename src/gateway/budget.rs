//! Pricing a run's replies, and holding it to its limits. The figures are in its `Ledger`s.

use std::path::PathBuf;
use std::sync::OnceLock;

use super::Ledger;
use crate::error::{Error, Result};
use crate::run::price::{self, Dollars, Prices};
use crate::run::{Tokens, Usage};

#[derive(Debug, Default)]
pub(crate) struct Budget {
    pub prices: Prices,
    /// Of this run alone.
    pub limit: Option<Dollars>,
    /// Of the larger run that this one is a part of, such as all tests of one `cargo test`.
    pub ledger: Option<Ledger>,
    /// In the run's folder, which is only created once the run is known to be able to start.
    own_ledger: OnceLock<Ledger>,
    /// Why a ledger lacks a reply.
    write_error: OnceLock<Error>,
}

impl Budget {
    pub fn new(prices: Prices, limit: Option<Dollars>, ledger: Option<Ledger>) -> Self {
        Self { prices, limit, ledger, ..Self::default() }
    }

    /// Records the run's spending in `path`. What that file already has counts as spent.
    pub fn open_ledger(&self, path: PathBuf) -> &Ledger {
        self.own_ledger.get_or_init(|| Ledger { path, limit: self.limit })
    }

    /// What the run has spent, including the processes that it gave its ledger to.
    pub fn spent(&self) -> Result<Usage> {
        self.own_ledger.get().map_or(Ok(Usage::default()), Ledger::total)
    }

    /// `Err` if a paid reply could not be recorded, so that `spent` is too low.
    pub fn require_whole_ledgers(&self) -> Result<()> {
        match self.write_error.get() {
            Some(error) => {
                Err(error.clone().context("skilljig could not record all that the run has spent"))
            }
            None => Ok(()),
        }
    }

    /// A reply without token counts cannot be priced, unless its model is free.
    pub(super) fn charge(&self, model: &str, tokens: Tokens) {
        let can_be_priced = tokens != Tokens::default() || self.is_free(model);
        let cost = if can_be_priced { self.prices.cost(model, tokens) } else { None };
        let usage = Usage::of_reply(tokens, cost);
        for ledger in self.ledger.iter().chain(self.own_ledger.get()) {
            if let Err(error) = ledger.add(usage) {
                let _ = self.write_error.set(error);
            }
        }
    }

    pub fn has_limit(&self) -> bool {
        self.limit.is_some() || self.ledger.as_ref().is_some_and(|ledger| ledger.limit.is_some())
    }

    fn is_free(&self, model: &str) -> bool {
        self.prices.cost(model, Tokens { input: 1, output: 1, ..Tokens::default() }) == Some(0.0)
    }

    /// Requests that are under way finish, so the total can exceed the limit by that much.
    pub(super) fn allows(&self, model: &str) -> Result<()> {
        if self.has_limit() {
            self.require_whole_ledgers()?;
        }
        if let Some(limit) = self.limit {
            self.has_room(model, self.spent()?, limit.0)?;
        }
        if let Some(ledger @ Ledger { limit: Some(limit), .. }) = &self.ledger {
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
                "make the agent request token counts (`stream_options.include_usage`), or remove \
                 the limit",
            )),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;

    /// One reply of `PAID` costs a dollar.
    const REPLY: Tokens = Tokens {
        input: 1_000_000,
        output: 0,
        cache_read: 0,
        cache_write: 0,
        cache_write_for_an_hour: 0,
    };
    const PAID: &str = "paid";

    fn budget(file: &Path, limit: Option<f64>, shared: Option<Ledger>) -> Budget {
        let prices = serde_json::json!({
            PAID: {"input": 1, "output": 1},
            "free": {"input": 0, "output": 0},
        });
        let budget =
            Budget::new(serde_json::from_value(prices).unwrap(), limit.map(Dollars), shared);
        budget.open_ledger(file.to_owned());
        budget
    }

    #[test]
    fn a_resumed_run_counts_what_its_ledger_already_has() {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("spent");
        let first = budget(&file, Some(1.5), None);
        first.charge(PAID, REPLY);
        assert!(first.allows(PAID).is_ok());

        let resumed = budget(&file, Some(1.5), None);
        resumed.charge(PAID, REPLY);
        assert_eq!(resumed.spent().unwrap().cost, Some(2.0));
        assert!(resumed.allows(PAID).is_err());
        assert!(resumed.allows("free").is_ok());
    }

    #[test]
    fn runs_that_share_a_ledger_share_its_limit_and_each_reports_its_own_part() {
        let folder = tempfile::tempdir().unwrap();
        let shared = Ledger { path: folder.path().join("all"), limit: Some(Dollars(1.5)) };
        let runs =
            ["one", "two"].map(|run| budget(&folder.path().join(run), None, Some(shared.clone())));
        for run in &runs {
            assert!(run.allows(PAID).is_ok());
            run.charge(PAID, REPLY);
            assert_eq!(run.spent().unwrap().cost, Some(1.0));
        }
        assert!(runs.iter().all(|run| run.allows(PAID).is_err()));
    }

    #[test]
    fn a_limit_stops_the_run_when_a_reply_cannot_be_priced_or_recorded() {
        let folder = tempfile::tempdir().unwrap();
        let unpriced = budget(&folder.path().join("spent"), Some(100.0), None);
        unpriced.charge(PAID, Tokens::default());
        assert!(unpriced.allows(PAID).is_err());

        let unrecorded = budget(&folder.path().join("absent/spent"), Some(100.0), None);
        unrecorded.charge(PAID, REPLY);
        assert!(unrecorded.allows(PAID).is_err());
    }
}

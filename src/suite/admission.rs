//! Starting only as many live trials as the limit on cost lets finish.
//!
//! The limit cuts off every trial that is under way, and half a trial cannot be kept. So trials run
//! one at a time until the cost of one is known, and again when the limit is near.

use std::sync::Arc;

use tokio::sync::watch;

use crate::gateway::Budget;

pub(super) struct Admission {
    budget: Arc<Budget>,
    state: watch::Sender<State>,
}

#[derive(Clone, Copy, Default)]
struct State {
    running: usize,
    /// Of the trials that have ended, in US dollars.
    highest_cost: Option<f64>,
}

/// Held for as long as a trial runs.
pub(super) struct Admitted<'a>(&'a Admission);

impl Admission {
    pub fn new(budget: Arc<Budget>) -> Self {
        Self { budget, state: watch::Sender::default() }
    }

    pub async fn wait(&self) -> Admitted<'_> {
        let mut changes = self.state.subscribe();
        while !self.state.send_if_modified(|state| self.try_to_admit(state)) {
            let _ = changes.changed().await;
        }
        Admitted(self)
    }

    fn try_to_admit(&self, state: &mut State) -> bool {
        let has_room = match (self.budget.limit, state.highest_cost) {
            (None, _) => true,
            (Some(limit), Some(cost)) => {
                // A ledger that cannot be read stops the run at its next request.
                let spent = self.budget.spent().unwrap_or_default().cost.unwrap_or_default();
                spent + cost * (state.running + 1) as f64 <= limit.0
            }
            (Some(_), None) => false,
        };
        let is_admitted = has_room || state.running == 0;
        state.running += usize::from(is_admitted);
        is_admitted
    }
}

impl Admitted<'_> {
    pub fn note_cost(&self, cost: f64) {
        self.0.state.send_modify(|state| {
            state.highest_cost = Some(state.highest_cost.map_or(cost, |highest| highest.max(cost)));
        });
    }
}

impl Drop for Admitted<'_> {
    fn drop(&mut self) {
        self.0.state.send_modify(|state| state.running -= 1);
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;
    use crate::run::price::{Dollars, Prices};

    #[test]
    fn trials_start_alone_and_then_as_many_as_the_limit_lets_finish() {
        let budget = Budget::new(Prices::default(), Some(Dollars(2.5)), None);
        let admission = Admission::new(Arc::new(budget));
        let admit = || admission.wait().now_or_never();
        let first = admit().unwrap();
        assert!(admit().is_none());
        first.note_cost(1.0);
        drop(first);
        let admitted = [admit(), admit(), admit()];
        assert_eq!(admitted.each_ref().map(Option::is_some), [true, true, false]);
    }
}

//! Where a `conversation` gets its next prompt.

use crate::case::{Case, Turn};
use crate::error::Result;

pub(super) trait PromptSource: Send {
    /// The turn that follows the agent's `answer`, or the first without one. `None` ends the trial.
    fn next_turn(
        &mut self,
        answer: Option<&str>,
    ) -> impl Future<Output = Result<Option<Turn>>> + Send;
}

/// The turns that a case spells out, whatever the agent answers.
pub(super) struct WrittenTurns(std::vec::IntoIter<Turn>);

impl WrittenTurns {
    pub fn of(case: &Case) -> Self {
        Self(case.conversation().into_iter())
    }
}

impl PromptSource for WrittenTurns {
    async fn next_turn(&mut self, _answer: Option<&str>) -> Result<Option<Turn>> {
        Ok(self.0.next())
    }
}

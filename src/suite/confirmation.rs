//! Replaying each new trial once, before its recording is saved.
//!
//! That shows that the trial replays, which files its texts came from, and what varies from run to
//! run. A trial that does not replay stays among the paid ones, so trying again is free.

use std::sync::Arc;

use futures_util::future::join_all;

use super::earlier_trials::remove_folders;
use super::series::Role;
use super::{Decision, Event, Scheduler};
use crate::error::{Error, Result};
use crate::plan::Plan;
use crate::recording::{Recording, Replacements, Transcript};
use crate::util::text::counted;
use crate::verdict::{Outcome, TrialResult};

impl Scheduler {
    /// Confirms the trials of `recording` that need it. `results` has one run of each of its trials.
    pub(super) async fn confirm(
        &self,
        plan: &Arc<Plan>,
        recording: &mut Recording,
        results: &[TrialResult],
    ) -> Result<()> {
        let mut pending = Vec::new();
        for (place, trial) in recording.trials.iter().enumerate() {
            let result = results.iter().find(|result| result.id.as_ref() == Some(&trial.id));
            pending.extend(result.filter(|_| trial.is_unconfirmed()).map(|it| (place, it)));
        }
        // A second run would do everything outside the sandbox twice.
        if plan.reaches_outside() {
            for (place, _) in pending {
                let trial = recording.trials[place].with_only_values_in(&Replacements::default());
                recording.trials[place] = Arc::new(trial);
            }
            return Ok(());
        }
        if pending.is_empty() {
            return Ok(());
        }
        let count = counted(pending.len(), "new trial");
        (self.listener)(Event::Progress(&format!(
            "{}: replaying {count} before saving",
            plan.case.name()
        )));
        let mut judged = recording.clone();
        judged.add_judgments(results.iter().flat_map(TrialResult::judgments));
        let decision = Decision::Replay(judged);

        let confirming = pending.iter().map(async |(place, result)| {
            // A trial from an earlier run has left no text to compare with.
            let first = match &result.transcript {
                Some(transcript) => transcript.clone(),
                None => self.replay_like(plan, &decision, place + 1, result).await?,
            };
            let second = self.replay_like(plan, &decision, place + 1, result).await?;
            Ok((*place, recording.trials[*place].confirmed(&first, &second)))
        });
        for (place, trial) in join_all(confirming).await.into_iter().collect::<Result<Vec<_>>>()? {
            recording.trials[place] = Arc::new(trial);
        }
        Ok(())
    }

    /// Replays trial `number`, which must go as `expected` did.
    async fn replay_like(
        &self,
        plan: &Arc<Plan>,
        decision: &Decision,
        number: usize,
        expected: &TrialResult,
    ) -> Result<Arc<Transcript>> {
        let series = self.series_as(Role::Confirmation, plan.clone(), decision).await?;
        self.trial(&series, number).await;
        let Some(replay) = series.trials().pop() else {
            return Err(
                Error::unmeasured("not recorded yet, because the run was stopped").remedy(AGAIN)
            );
        };
        match (difference(expected, &replay), &replay.transcript) {
            (None, Some(transcript)) => {
                remove_folders(std::slice::from_ref(&replay));
                Ok(transcript.clone())
            }
            (difference, _) => {
                let cause = difference.or(replay.reason).unwrap_or_default();
                let cause = cause.lines().next().unwrap_or_default();
                Err(Error::unmeasured(format!("not recorded, because trial {number} does not replay: {cause}")).remedy(format!(
                    "the replay is in {}; make that call or check give the same result in every run, and {AGAIN}",
                    self.resources.project.shown(&replay.dir)
                )))
            }
        }
    }
}

const AGAIN: &str = "run the same command again; the paid trials are kept";

/// Why `replay` cannot stand for `expected`.
fn difference(expected: &TrialResult, replay: &TrialResult) -> Option<String> {
    let reason = |result: &TrialResult| result.reason.clone().unwrap_or_default();
    if let Some(drift) = &replay.drift {
        return Some(drift.differences().join("; "));
    }
    match (expected.outcome, replay.outcome) {
        (_, Outcome::Error) if replay.checks.is_none() => Some(reason(replay)),
        // A check that could not be evaluated then may be evaluated now.
        (Outcome::Error, _) => None,
        (then, now) if then == now => None,
        (Outcome::Fail, Outcome::Pass | Outcome::Ran) => Some(format!(
            "it passes in the replay, but the original trial failed: {}",
            reason(expected)
        )),
        _ => Some(reason(replay)),
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;
    use crate::suite::CaseResult;
    use crate::verdict::Verdict;

    #[rstest]
    #[case("++", false)]
    #[case("--", false)]
    #[case("+-", true)]
    #[case::a_failure_must_not_turn_into_a_pass("-+", true)]
    #[case::the_replay_broke("+?", true)]
    fn a_replay_must_have_the_outcome_of_its_trial(#[case] signs: &str, #[case] differs: bool) {
        let trials = CaseResult::example("a", Verdict::Pass, signs).trials;
        assert_eq!(difference(&trials[0], &trials[1]).is_some(), differs);
    }
}

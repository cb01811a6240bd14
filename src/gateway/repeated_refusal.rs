//! Noticing that an endpoint refuses every trial in the same way, so that more would be in vain.
//!
//! One refusal does not show that. The CLI may get past it, and its cause may lie in one case.

use std::collections::{BTreeSet, HashMap};

use crate::error::Error;
use crate::protocol::Rejection;
use crate::util::text::{excerpt, pattern};

const ENOUGH_TRIALS: usize = 3;
/// Unless the run has only one.
const ENOUGH_CASES: usize = 2;

#[derive(Default)]
pub(super) struct RepeatedRefusal {
    /// The cases of the run.
    pub cases: BTreeSet<String>,
    /// By model. `None` once its trials have ended in different ways.
    streaks: HashMap<String, Option<Streak>>,
}

struct Streak {
    wording: String,
    trials: usize,
    cases: BTreeSet<String>,
}

impl RepeatedRefusal {
    /// Notes the refusal that ended a trial, or that none did. `Err` if the run should stop.
    pub fn note(
        &mut self,
        case: &str,
        model: &str,
        rejection: Option<&Rejection>,
    ) -> Result<(), Error> {
        let wording = rejection.map(wording);
        let first =
            || Some(Streak { wording: wording.clone()?, trials: 0, cases: BTreeSet::new() });
        let streak = self.streaks.entry(model.to_owned()).or_insert_with(first);
        streak.take_if(|streak| Some(&streak.wording) != wording.as_ref());
        let (Some(streak), Some(rejection)) = (streak, rejection) else { return Ok(()) };
        streak.trials += 1;
        streak.cases.insert(case.to_owned());
        if streak.trials < ENOUGH_TRIALS || streak.cases.len() < ENOUGH_CASES.min(self.cases.len())
        {
            return Ok(());
        }
        let Rejection { status, message, .. } = rejection;
        let cause =
            format!("the API answered {status} in every trial of {model}: {}", excerpt(message));
        Err(Error::unmeasured(cause).remedy(remedy(message)))
    }
}

/// Without its counts and ids, which differ from request to request.
fn wording(rejection: &Rejection) -> String {
    format!(
        "{} {}",
        rejection.status,
        pattern!(r"[\w-]*\d[\w-]*").replace_all(&rejection.message, "")
    )
}

fn remedy(message: &str) -> &'static str {
    if pattern!(r"(?i)\bbeta|extra inputs are not permitted").is_match(message) {
        "the endpoint does not support a feature that the agent uses; for Claude Code, export \
         CLAUDE_CODE_DISABLE_EXPERIMENTAL_BETAS=1"
    } else if message.contains("/responses") {
        "for Copilot CLI, export COPILOT_PROVIDER_WIRE_API=responses; or choose another model"
    } else if pattern!("(?i)too long|context (length|size|window)").is_match(message) {
        "raise the server's context length, or choose a model with a larger one"
    } else {
        "fix what the API reports, in the agent's `args` or `env` or at the endpoint; or choose \
         another model"
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    /// Each of `trials` is a case, and the message of the refusal that ended it, or none.
    #[rstest]
    #[case::of_the_only_case("a", &["a:bad", "a:bad", "a:bad"], Some(3))]
    #[case::with_other_ids("ab", &["a:bad req_1x", "b:bad req_2y", "a:bad 17"], Some(3))]
    #[case::once_a_second_case_has_it("ab", &["a:bad", "a:bad", "a:bad", "b:bad"], Some(4))]
    #[case::of_one_case("ab", &["a:bad", "a:bad", "a:bad", "a:bad", "b:"], None)]
    #[case::after_a_trial_that_worked("a", &["a:", "a:bad", "a:bad", "a:bad"], None)]
    #[case::that_differs("a", &["a:bad", "a:worse", "a:bad", "a:bad", "a:bad"], None)]
    fn the_run_stops_only_when_all_trials_have_met_the_same_refusal(
        #[case] cases: &str,
        #[case] trials: &[&str],
        #[case] stops_after: Option<usize>,
    ) {
        let cases = cases.chars().map(String::from).collect();
        let mut repeated = RepeatedRefusal { cases, ..RepeatedRefusal::default() };
        repeated.note("a", "another model", None).unwrap();
        let stop = trials.iter().position(|trial| {
            let (case, message) = trial.split_once(':').unwrap();
            let rejection = (!message.is_empty()).then(|| Rejection::new(400, false, message));
            repeated.note(case, "model", rejection.as_ref()).is_err()
        });
        assert_eq!(stop.map(|place| place + 1), stops_after);
    }
}

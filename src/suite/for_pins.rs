//! What the results of cases mean for a bless: the evidence for a pin, or the reason to refuse one.

use std::fmt::Write;

use indexmap::IndexMap;

use super::decision::command_to_run;
use super::{CaseResult, Results};
use crate::error::{Error, ErrorKind};
use crate::pin::{Evidence, FailedCase, PassedCase, TestResults};
use crate::util::text::{command_on, counted, excerpt};
use crate::verdict::MOST_TRIALS;
use crate::verdict::Outcome;
use crate::verdict::{Grounds, Verdict};

/// How many different failures of one case a refusal repeats.
const MAX_FAILURES: usize = 3;

impl Results {
    pub fn for_pins(&self) -> TestResults {
        let mut results = TestResults::default();
        for case in &self.cases {
            if case.is_without_bearing_on_pins() {
                results.shown_faulty.extend(case.subjects.clone());
                results.without_evidence.push(case.id.clone());
            } else if case.verdict == Verdict::Pass {
                results.passed.push(case.passed_case());
            } else {
                results.failed.push(FailedCase {
                    error: case.refusal(),
                    subjects: case.subjects.clone(),
                    from_rust: case.file.is_none(),
                });
            }
        }
        results
    }
}

impl CaseResult {
    fn is_counterexample(&self) -> bool {
        self.pins_counterexample && self.expected_failure.is_some()
    }

    /// Whether it is known or meant to fail, so that it neither earns a pin nor stops one.
    /// A failure that a gate merely allows does stop one.
    fn is_without_bearing_on_pins(&self) -> bool {
        let is_meant = self.expected_failure.is_some();
        match self.verdict {
            Verdict::Pass => {
                self.known_failure.is_some() || (is_meant && !self.pins_counterexample)
            }
            _ => self.failed_as_known() || (is_meant && self.tolerated_by_test),
        }
    }

    pub(crate) fn passed_case(&self) -> PassedCase {
        let passed = self.trials.iter().filter(|trial| trial.outcome == Outcome::Pass);
        let mut exercises: Vec<_> = passed.map(|trial| trial.exercised.clone()).collect();
        // Its fault may be just that the skill is never loaded.
        if self.is_counterexample() {
            exercises.clear();
        }
        PassedCase { subjects: self.subjects.clone(), evidence: self.evidence(), exercises }
    }

    fn evidence(&self) -> Evidence {
        Evidence {
            case: self.id.clone(),
            from_rust: self.file.is_none(),
            agent: self.agent.clone(),
            model: self.model.clone(),
            replies: self.replies,
            endpoint: self.endpoint,
            recorded: self.recorded,
            sample: self.sample.clone(),
            counterexample: self.is_counterexample(),
            passed: self.passed,
            trials: self.graded,
            ungraded: self.trials.len() - self.graded,
            discarded: self.discarded,
        }
    }

    /// Why this case keeps its subjects from being pinned.
    fn refusal(&self) -> Error {
        let id = &self.id;
        match self.verdict {
            Verdict::Stale
                if self.graded > 0 && self.trials.iter().all(|it| it.drift.is_none()) =>
            {
                Error::new(ErrorKind::Stale, format!("the recording of {id} needs more trials"))
            }
            Verdict::Stale => {
                Error::new(ErrorKind::Stale, format!("the recording of {id} is stale"))
            }
            Verdict::Error => Error::unmeasured(format!("{id} could not be measured")),
            verdict => {
                let cause = format!(
                    "the verdict on {id} is {verdict}: {} of {} passed{}{}",
                    self.passed,
                    counted(self.graded, "trial"),
                    self.discarded.suffix(),
                    self.failed_trials()
                );
                Error::failed(cause).remedy(self.options_after_failure())
            }
        }
    }

    /// A line for each way in which trials failed.
    fn failed_trials(&self) -> String {
        let mut by_reason = IndexMap::<&str, Vec<String>>::new();
        for trial in self.trials.iter().filter(|trial| trial.outcome == Outcome::Fail) {
            let reason = trial.reason.as_deref().and_then(|reason| reason.lines().next());
            by_reason.entry(reason.unwrap_or_default()).or_default().push(trial.trial.to_string());
        }
        let mut lines = String::new();
        for (reason, numbers) in by_reason.iter().take(MAX_FAILURES) {
            let _ = write!(lines, "\n  trial {}: {}", numbers.join(", "), excerpt(reason));
        }
        lines
    }

    /// Running the case again is not among them, because its trials add up.
    fn options_after_failure(&self) -> String {
        let (threshold, quarantine) = match self.file {
            Some(_) => ("`threshold: SHARE`", "`known_failure: REASON`"),
            None => ("`.threshold(SHARE)`", "`.known_failure(REASON)`"),
        };
        let mut options = vec![
            "fix the skill, if the model did the wrong thing".to_owned(),
            "fix the check, if it rejects good work; the trials are then graded again for free"
                .to_owned(),
            format!("set {threshold}, if the case may fail in some trials"),
        ];
        if self.grounds == Some(Grounds::FixedCount) {
            options.push("remove `trials`, so that a slip calls for more trials".to_owned());
        }
        if !self.critical {
            options.push(format!("quarantine the case with {quarantine}"));
        }
        let is_open = self.grounds == Some(Grounds::Undecided) && self.graded < MOST_TRIALS;
        if is_open {
            let command = self.command_to_run("record");
            options.push(format!("add the trials that can decide the case, with `{command}`"));
        }
        format!(
            "look at a failed trial with `{}`, then do one of these:\n  - {}",
            self.command_to_show(),
            options.join("\n  - ")
        )
    }

    /// What the user types to run this case in `mode`, and no other.
    pub(crate) fn command_to_run(&self, mode: &str) -> String {
        command_to_run(&self.id, self.file.is_some(), self.test.as_deref(), mode)
    }

    /// What the user types to see the first trial that did not pass.
    pub(crate) fn command_to_show(&self) -> String {
        let trial = self.trials.iter().min_by_key(|trial| trial.outcome == Outcome::Pass);
        let target = match (&self.file, trial) {
            (None, Some(trial)) => trial.dir.to_string_lossy(),
            _ => self.id.as_str().into(),
        };
        command_on("show", &target, "")
    }
}

//! A `Refusal` as the user reads it: the cause, and what to do next.

use std::fmt::Write;

use indexmap::IndexMap;

use super::{CaseFailure, FailedCase, FailedTrials, PinReport, Refusal, TestResults, Unused};
use crate::error::{Error, ErrorKind};
use crate::util::text::{clip, counted, excerpt, shell_quote};

/// How many different failures of one case a refusal repeats.
const MAX_FAILURES: usize = 3;

impl Refusal {
    /// `pin` is the state of the subject that was refused.
    pub fn to_error(&self, pin: &PinReport, is_deferring: bool) -> Error {
        match self {
            Self::FailedCases(cases) => error_of_cases(cases, pin, is_deferring),
            Self::OnlyExpectedFailures => Error::failed(
                "all of its tests are expected or known to fail, so none shows that it works",
            )
            .remedy("add a case that passes; or if a Rust test shows that the skill is faulty on purpose, use `.expect_failure(…).pin_as_counterexample()`"),
            Self::NoCase => Error::failed("no case covers it")
                .remedy("list it in a case, or under `exclude` in skilljig.toml; if Rust tests cover \
                    it, run `skilljig bless -- cargo test`"),
            Self::ChangedDuringTests => {
                Error::new(ErrorKind::Stale, "its files changed while the tests were running")
                    .remedy("run the same `skilljig bless` command again")
            }
            Self::MissingTests(tests) => {
                Error::failed(format!("its pin depends on tests that did not run: {}", tests.join(", ")))
                    .remedy("run those tests too, or add --drop-missing if you removed them on \
                        purpose")
            }
            Self::EditedByAgent(file) => Error::failed(format!(
                "the agent edited {file} during a trial, so the trial did not test your version \
                 of that file"
            ))
            .remedy("fix that file, so that the agent does not need to edit it"),
            Self::BrokenScript(file) => {
                Error::failed(format!("{file} is new or has changed, and never exited with 0 in any trial"))
                    .remedy("fix the script; or if it is meant to fail, check its exit code with \
                        `ran: {program, exit}`")
            }
            Self::UntestedChange(files) => Error::new(
                ErrorKind::Stale,
                format!("no passing trial tested the change to {}", clip(&files.join(", "), 400)),
            )
            .remedy(format!(
                "add a case in which the model reads or runs each changed file, then run `{}`; \
                 or accept the change with `skilljig bless --defer REASON {}`",
                pin.bless_command(true),
                shell_quote(&pin.name)
            )),
            Self::Unused(Unused::Unloaded) => Error::failed("the agent did not load it in any trial")
                .remedy("add a case that needs it, with the check `skill_used`"),
            Self::Unused(Unused::Unsent) => Error::failed("its text was not sent to the model in any trial")
                .remedy("import it from CLAUDE.md, or add a case in which the agent reads it"),
            Self::Unused(Unused::OnlyByLeadIn) => {
                Error::failed("only a case's `lead_in` used it, and that does not count as a test")
                    .remedy("add a case in which the model itself loads or reads it")
            }
            Self::Unused(Unused::IgnoredBy(agent)) => {
                Error::failed(format!("{agent} does not read it"))
                    .remedy("use --agent to bless it with an agent that reads it")
            }
        }
    }
}

impl TestResults {
    /// The error of a bless that pins nothing for this `cause`, with the cases that did not pass.
    pub fn refusal_of_all(&self, cause: &str) -> Error {
        let refusal = Error::failed(format!("{cause}\n{}", causes(&self.failed)));
        with_options(refusal, &self.failed)
    }
}

/// One error names all `cases`, so that the user need not find them one by one.
fn error_of_cases(cases: &[FailedCase], pin: &PinReport, is_deferring: bool) -> Error {
    let kind = cases.first().map_or(ErrorKind::Failed, |case| case.failure.kind());
    let error = Error::new(kind, causes(cases));
    if kind == ErrorKind::Stale {
        let from_rust = cases.iter().any(|case| case.evidence.from_rust);
        let mut remedy = format!("run `{}`", pin.bless_command_for(true, from_rust));
        if is_deferring {
            remedy += "; `--defer` accepts only edits to the text of a skill or instruction file, and \
                only if every tool call still ends as it was recorded";
        } else if cases.iter().all(|case| case.failure == CaseFailure::StaleRecording) {
            remedy += &format!("; {}", pin.advice_without_key(from_rust));
        }
        return error.remedy(remedy);
    }
    with_options(error, cases)
}

fn causes(cases: &[FailedCase]) -> String {
    Vec::from_iter(cases.iter().map(cause)).join("\n")
}

fn cause(FailedCase { evidence, failure, .. }: &FailedCase) -> String {
    let id = &evidence.case;
    match failure {
        CaseFailure::StaleRecording => format!("the recording of {id} is stale"),
        CaseFailure::TooFewTrials => format!("the recording of {id} needs more trials"),
        CaseFailure::Unmeasured { cause, .. } => format!("{id} could not be measured: {cause}"),
        CaseFailure::Failed(trials) => format!(
            "the verdict on {id} is {}: {} of {} passed{}{}",
            if trials.is_unstable { "unstable" } else { "fail" },
            evidence.passed,
            counted(evidence.trials, "trial"),
            evidence.discarded.suffix(),
            lines_of_reasons(trials)
        ),
    }
}

/// A line for each way in which trials failed.
fn lines_of_reasons(trials: &FailedTrials) -> String {
    let mut by_reason = IndexMap::<&str, Vec<String>>::new();
    for (number, reason) in &trials.reasons {
        let first_line = reason.lines().next().unwrap_or_default();
        by_reason.entry(first_line).or_default().push(number.to_string());
    }
    let mut lines = String::new();
    for (reason, numbers) in by_reason.iter().take(MAX_FAILURES) {
        let _ = write!(lines, "\n  trial {}: {}", numbers.join(", "), excerpt(reason));
    }
    lines
}

/// `error` with the options for the first of `cases` whose trials failed, or else with the advice
/// for the first that could not be measured.
fn with_options(error: Error, cases: &[FailedCase]) -> Error {
    for case in cases {
        if let CaseFailure::Failed(trials) = &case.failure {
            return error.remedy(options(trials, case.evidence.from_rust));
        }
    }
    for case in cases {
        if let CaseFailure::Unmeasured { command_to_show, .. } = &case.failure {
            return error.remedy(match command_to_show {
                Some(command) => format!(
                    "look at the trial with `{command}`, fix the cause, and run the same command again"
                ),
                None => "fix the cause, and run the same command again".to_owned(),
            });
        }
    }
    error
}

/// Running the case again is not among them, because its trials add up.
fn options(trials: &FailedTrials, from_rust: bool) -> String {
    let (threshold, quarantine) = if from_rust {
        ("`.threshold(SHARE)`", "`.known_failure(REASON)`")
    } else {
        ("`threshold: SHARE`", "`known_failure: REASON`")
    };
    let mut options = vec![
        "fix the skill, if the model did the wrong thing".to_owned(),
        "fix the check, if it rejects good work; the trials are then graded again for free"
            .to_owned(),
        format!("set {threshold}, if the case may fail in some trials"),
    ];
    if trials.has_fixed_count {
        options
            .push("remove `trials`, so that skilljig runs more trials after a failure".to_owned());
    }
    if !trials.is_critical {
        options.push(format!("quarantine the case with {quarantine}"));
    }
    if let Some(command) = &trials.command_to_decide {
        options.push(format!("run more trials to decide the case, with `{command}`"));
    }
    format!(
        "look at a failed trial with `{}`, then do one of these:\n  - {}",
        trials.command_to_show,
        options.join("\n  - ")
    )
}

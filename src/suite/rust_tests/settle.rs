//! Running a command's Rust tests once, and making one run of their cases and their own results.

use std::collections::{HashMap, HashSet};

use indexmap::{IndexMap, IndexSet};

use super::command::{self, Ended};
use super::orphans;
use super::protocol::{Channel, Task, TestReport, VERSION, advice_on_silence};
use crate::case::TestName;
use crate::error::{Error, Result};
use crate::gateway::Ledger;
use crate::pin::Lock;
use crate::suite::expiry::remove_expired_runs;
use crate::suite::session::pin_reports;
use crate::suite::{self, CaseResult, Exit, Gate, Header, Purpose, Results, RunFolder, Session};
use crate::util::stored::write_json;
use crate::util::text::clip;
use crate::verdict::Verdict;
use crate::verdict::{Outcome, TrialResult};

pub(crate) struct CommandRun {
    pub results: Results,
    /// Why the command failed, if it did. A gate may allow that.
    pub failure: Option<Error>,
}

impl Session {
    pub async fn run_rust_tests(self, purpose: Purpose) -> Result<CommandRun> {
        let is_for_bless = matches!(purpose, Purpose::Bless(_));
        let Self { project, selection, listener, interrupt, .. } = &self;
        let folder = RunFolder::create(project, selection)?;
        listener(suite::Event::Folder(&folder.path));
        let limit = selection.options.max_cost.or(project.config.max_cost);
        let ledger = Ledger { path: folder.path.join(RunFolder::SPENT), limit };
        let runs = folder.path.join("rust-tests");
        let task = Task::Run { runs, ledger: ledger.clone() };
        let channel = Channel::open(project, &selection.options, purpose, task)?;
        // The command's output is progress, so it must not mix with a --json document.
        let running = channel.run(command::of(&selection.rust_tests), std::io::stderr());
        let ended = interrupt.run_until_cancelled(running).await.transpose()?;
        let ended = if interrupt.is_cancelled() { None } else { ended };

        let reports = channel.reports()?;
        let mut header =
            Header { spent: ledger.total()?, dir: Some(folder.path.clone()), ..Header::default() };
        let line = selection.rust_tests.join(" ");
        match &ended {
            None => header.raise(Exit::Interrupted),
            Some(ended) => note_other_failures(&mut header, &line, ended, &reports),
        }
        let programs = orphans::programs_of(&reports);
        let cases = settled_cases(reports, ended.as_ref(), &mut header);
        let has_succeeded = ended.as_ref().is_some_and(|ended| ended.status.success());
        if has_succeeded {
            header.notes.extend(orphans::notes(project, &cases, &programs).await);
        }
        if header.spent.requests > 0 && (ended.is_none() || header.error.is_some()) {
            header.notes.extend(selection.advice_after_stop());
        }
        if cases.is_empty() && header.exit == Exit::Passed {
            let cause = format!("`{line}` ran no trial of this project's skills");
            header.fail(&Error::input(cause).remedy(advice_on_silence()));
        }

        for case in &cases {
            folder.append_case(case)?;
            listener(suite::Event::Case(case));
        }
        let subjects = cases.iter().flat_map(|case| &case.subjects);
        let pins =
            if is_for_bless { Vec::new() } else { pin_reports(subjects, &Lock::read(project)?) };
        let mut results =
            Results::new(header, pins, cases, Gate::of(&selection.options, &project.config));
        Header::save(&mut results, |results| &mut results.header);
        remove_expired_runs(project, &folder.path);
        let failed = ended.filter(|ended| !ended.status.success());
        let failure =
            failed.map(|ended| Error::failed(format!("`{line}` failed ({})", ended.status)));
        Ok(CommandRun { results, failure })
    }
}

/// A gate weighs the tests that have cases. Any other failure of the command fails the run.
fn note_other_failures(
    header: &mut Header,
    line: &str,
    Ended { status, output }: &Ended,
    reports: &[TestReport],
) {
    if status.success() {
        return;
    }
    let ours = Vec::from_iter(reports.iter().filter_map(|report| report.test.as_ref()));
    let others = output.other_failures(&ours);
    if !output.is_whole() {
        let cause = format!(
            "`{line}` failed ({status}), and the failed tests that it lists do not fully explain \
             why"
        );
        header.fail(&Error::failed(cause).remedy("see what it printed above"));
    } else if !others.is_empty() {
        let mut error = Error::failed(format!(
            "tests without a case failed: {}",
            clip(&others.join(", "), 400)
        ));
        if reports.is_empty() {
            error = error
                .remedy(format!("if these tests do run cases, build them with skilljig {VERSION}"));
        }
        header.fail(&error);
    } else if output.stopped_early {
        let cause = format!("`{line}` stopped at a failure, so some tests may not have run");
        header.fail(&Error::failed(cause).remedy("make the command pass --no-fail-fast to cargo"));
    }
}

fn settled_cases(
    reports: Vec<TestReport>,
    ended: Option<&Ended>,
    header: &mut Header,
) -> Vec<CaseResult> {
    let mut notes = IndexSet::new();
    for run in reports.iter().flat_map(|report| &report.runs) {
        header.sandbox = header.sandbox.or(run.sandbox);
        notes.extend(run.notes.iter().cloned());
    }
    header.notes.extend(notes);

    let mut cases = Vec::new();
    let mut seen = HashSet::new();
    for report in reports.into_iter().rev() {
        let test = report.test.clone();
        // Only a test that has failed is started again, as by nextest's retries. Two crates of a
        // workspace may have the same test, so the program counts.
        let was_retried = test.is_some() && !seen.insert((test.clone(), report.program.clone()));
        let has_passed = match ended {
            _ if was_retried => Some(false),
            Some(ended) if ended.status.success() => Some(true),
            Some(ended) => test.as_ref().and_then(|test| ended.output.has_passed(test)),
            None => None,
        };
        if let Some(own) = report.error()
            && has_passed != Some(true)
        {
            let name = report.name();
            header.raise(if own.exit == Exit::Usage { Exit::Usage } else { Exit::Unmeasured });
            header
                .error
                .get_or_insert(format!("{name}: {}", own.error.clone().unwrap_or_default()));
        }
        cases.extend(report.settled(has_passed).into_iter().map(|case| (test.clone(), case)));
    }
    let mut cases = with_namesakes_apart(cases);
    cases.sort_by(|one, other| one.id.cmp(&other.id));
    joined(cases)
}

/// Tests of one name in different files are different cases, so each gets its file's name too.
fn with_namesakes_apart(cases: Vec<(Option<TestName>, CaseResult)>) -> Vec<CaseResult> {
    let mut targets = HashMap::<String, HashSet<String>>::new();
    for test in cases.iter().filter_map(|(test, _)| test.clone()) {
        targets.entry(test.name).or_default().insert(test.target);
    }
    let named = |(test, mut case): (Option<TestName>, CaseResult)| {
        // A recording is found by its id, and has only one owner.
        if let Some(test) = test
            && targets[&test.name].len() > 1
            && TestName::in_id(&case.id) == test.name
            && !case.recorded
        {
            case.id = format!("{}::{}", test.target, case.id);
        }
        case
    };
    cases.into_iter().map(named).collect()
}

impl TestReport {
    /// What kept one of its runs from starting, or stopped it.
    fn error(&self) -> Option<&Header> {
        self.refusal.as_ref().or(self.stopped_run())
    }

    /// Its cases, with the verdicts that follow from the test's own result, if that is known.
    fn settled(mut self, has_passed: Option<bool>) -> Vec<CaseResult> {
        let got_error = self.runs.iter().any(|run| run.exit != Exit::Passed);
        let is_explained = self.error().is_some()
            || self.cases.iter().any(|case| {
                matches!(case.verdict, Verdict::Fail | Verdict::Error | Verdict::Stale)
                    && !case.summary().failed_as_known()
            });
        for case in &mut self.cases {
            if has_passed == Some(false) && !is_explained {
                // The test failed for another reason than the known one.
                case.known_failure = None;
            }
            match (has_passed, case.verdict) {
                (Some(true), Verdict::Ran) => settle(case, Outcome::Pass, None),
                // A test that takes any `Err` for the failure that it expects has not seen that one
                // in an error or a stale recording, so those stand.
                (Some(true), Verdict::Fail) if !case.summary().failed_as_known() => {
                    case.tolerated_by_test = true;
                    if got_error {
                        case.expected_failure.get_or_insert("its test expects an error".to_owned());
                    }
                }
                (Some(false), Verdict::Ran | Verdict::Pass | Verdict::Unstable)
                    if !is_explained =>
                {
                    settle(
                        case,
                        Outcome::Fail,
                        Some("the test failed after this run; the runner's output says why"),
                    );
                }
                (_, Verdict::Ran) => settle(
                    case,
                    Outcome::Error,
                    Some("skilljig cannot see whether the test's own assertions passed"),
                ),
                _ => {}
            }
            if self.has_panicked && has_passed == Some(true) {
                case.expected_failure.get_or_insert("its test panics on purpose".to_owned());
            }
        }
        self.cases
    }
}

fn settle(case: &mut CaseResult, outcome: Outcome, reason: Option<&str>) {
    let reason = reason.map(str::to_owned);
    let Some(trial) = case.settle_if_ran(outcome) else {
        case.verdict = Verdict::Fail;
        case.reason = reason;
        return;
    };
    trial.reason = reason;
    // The run's own list of results is the one that counts.
    let _ = write_json(&trial.dir.join(TrialResult::FILE), trial);
}

/// One row for a case that a test ran several times. It has the worst of their verdicts.
fn joined(cases: Vec<CaseResult>) -> Vec<CaseResult> {
    const WORST_FIRST: [Verdict; 4] =
        [Verdict::Fail, Verdict::Error, Verdict::Stale, Verdict::Unstable];
    let mut rows = IndexMap::<_, CaseResult>::new();
    for case in cases {
        let key = (case.id.clone(), case.basis.key.clone(), case.replies, case.tolerated_by_test);
        let Some(row) = rows.get_mut(&key) else {
            rows.insert(key, case);
            continue;
        };
        let worst =
            WORST_FIRST.into_iter().find(|verdict| [row.verdict, case.verdict].contains(verdict));
        row.verdict = worst.unwrap_or(row.verdict);
        row.reason = row.reason.take().or(case.reason);
        for trial in case.trials {
            row.trials.push(TrialResult { trial: row.trials.len() + 1, ..trial });
        }
        row.count_trials(false);
    }
    rows.into_values().collect()
}

#[cfg(test)]
mod tests {
    use Verdict::{Error, Fail, Pass, Ran};
    use rstest::rstest;

    use super::*;
    use crate::verdict::PinBearing;

    fn report(verdict: Verdict) -> TestReport {
        let mut case = CaseResult::example("a", verdict, if verdict == Fail { "-" } else { "+" });
        if verdict == Ran {
            case.trials[0].outcome = Outcome::Ran;
        }
        // Settling saves the result, and nothing can be created below a file.
        case.trials[0].dir = std::env::current_exe().unwrap().join("trial");
        TestReport { cases: vec![case], ..TestReport::default() }
    }

    #[rstest]
    #[case::its_assertions_held(Ran, Some(true), Pass)]
    #[case::an_assertion_failed(Ran, Some(false), Fail)]
    #[case::the_runner_did_not_say(Ran, None, Error)]
    #[case::it_failed_after_its_case_passed(Pass, Some(false), Fail)]
    #[case::it_took_any_error_for_the_expected_one(Error, Some(true), Error)]
    #[case::its_own_gate_allowed_a_failure(Fail, Some(true), Fail)]
    fn a_tests_own_result_settles_its_case_and_hides_nothing(
        #[case] of_case: Verdict,
        #[case] has_passed: Option<bool>,
        #[case] settled: Verdict,
    ) {
        assert_eq!(report(of_case).settled(has_passed)[0].verdict, settled);
    }

    #[rstest]
    #[case::a_plain_pass(Pass, Exit::Passed, false, PinBearing::Evidence)]
    #[case::it_should_panic(Pass, Exit::Passed, true, PinBearing::Nothing)]
    #[case::it_expects_an_error(Fail, Exit::Failed, false, PinBearing::Nothing)]
    #[case::its_own_gate_allowed_a_failure(Fail, Exit::Passed, false, PinBearing::Refusal)]
    fn a_test_that_passed_is_evidence_only_if_it_expected_no_fault(
        #[case] verdict: Verdict,
        #[case] exit: Exit,
        #[case] has_panicked: bool,
        #[case] bearing: PinBearing,
    ) {
        let runs = vec![Header { exit, ..Header::default() }];
        let cases = TestReport { runs, has_panicked, ..report(verdict) }.settled(Some(true));
        assert_eq!(cases[0].summary().bearing_on_pins(), bearing);
    }

    #[test]
    fn tests_of_one_name_in_two_files_are_two_cases() {
        let cases = [("one", "same"), ("two", "same"), ("two", "other")].map(|(target, name)| {
            let test = TestName { target: target.to_owned(), name: name.to_owned() };
            (Some(test), CaseResult::example(name, Pass, "+"))
        });
        let ids = Vec::from_iter(with_namesakes_apart(cases.into()).into_iter().map(|it| it.id));
        assert_eq!(ids, ["one::same", "two::same", "other"]);
    }
}

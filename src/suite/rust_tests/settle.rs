//! Running a command's Rust tests once, and making one run of their cases and their own results.

use std::collections::{HashMap, HashSet};

use indexmap::{IndexMap, IndexSet};

use super::command::{self, Ended};
use super::order::{self, Event, Mailbox, Note, Occasion, Task};
use super::orphans;
use crate::case::TestName;
use crate::error::{Error, Result};
use crate::gateway::Ledger;
use crate::pin::{Lock, PassedCase};
use crate::project::children;
use crate::suite::expiry::remove_expired_runs;
use crate::suite::session::pin_reports;
use crate::suite::{self, CaseResult, Exit, Gate, Header, Results, RunFolder, Session};
use crate::util::stored::{read_json, write_json};
use crate::util::text::clip;
use crate::verdict::Verdict;
use crate::verdict::{Outcome, TrialResult};

pub(crate) struct CommandRun {
    pub results: Results,
    /// Why the command failed, if it did. A gate may allow that.
    pub failure: Option<Error>,
    /// What tests with the first release's library left for a bless.
    pub from_older_tests: Vec<PassedCase>,
}

/// What one process said of one test.
#[derive(Default)]
struct TestReport {
    cases: Vec<CaseResult>,
    /// What stopped its runs, or kept them from starting.
    errors: Vec<Header>,
    has_panicked: bool,
    /// Whether one of its runs gave it an `Err`.
    got_error: bool,
}

impl Session {
    pub async fn run_rust_tests(self, occasion: Occasion) -> Result<CommandRun> {
        let is_for_bless = matches!(occasion, Occasion::Bless(_));
        let Self { project, selection, listener, interrupt, .. } = &self;
        let folder = RunFolder::create(project, selection)?;
        listener(suite::Event::Folder(&folder.path));
        let limit = selection.options.max_cost.or(project.config.max_cost);
        let ledger = Ledger { path: folder.path.join(RunFolder::SPENT), limit };
        let runs = folder.path.join("rust-tests");
        let task = Task::Run { runs, ledger: ledger.clone(), variation: Box::default(), occasion };
        let mailbox = Mailbox::with(project, task)?;
        let mut tests = command::of(&selection.rust_tests);
        tests.envs(selection.options.variables()).env(order::VARIABLE, mailbox.order_file());
        if is_for_bless {
            tests
                .env(PassedCase::VARIABLE, mailbox.folder.path())
                .env_remove("SKILLJIG_STOP_EARLY");
        }
        // The command's output is progress, so it must not mix with a --json document.
        let ended = interrupt
            .run_until_cancelled(command::run(tests, std::io::stderr()))
            .await
            .transpose()?;
        let ended = if interrupt.is_cancelled() { None } else { ended };

        let notes = mailbox.notes()?;
        let mut header =
            Header { spent: ledger.total()?, dir: Some(folder.path.clone()), ..Header::default() };
        let line = selection.rust_tests.join(" ");
        match &ended {
            None => header.raise(Exit::Interrupted),
            Some(ended) => note_other_failures(&mut header, &line, ended, &notes),
        }
        let programs = orphans::programs_of(&notes);
        let cases = settled_cases(notes, ended.as_ref(), &mut header);
        let has_succeeded = ended.as_ref().is_some_and(|ended| ended.status.success());
        if has_succeeded {
            header.notes.extend(orphans::notes(project, &cases, &programs).await);
        }
        if header.spent.requests > 0 && (ended.is_none() || header.error.is_some()) {
            header.notes.extend(selection.advice_after_stop());
        }
        let older =
            children(mailbox.folder.path()).into_iter().filter(|file| file.extension().is_none());
        let from_older_tests = older.map(|file| read_json(&file)).collect::<Result<Vec<_>>>()?;
        if cases.is_empty() && from_older_tests.is_empty() && header.exit == Exit::Passed {
            let cause = format!("`{line}` ran no trial of this project's skills");
            header.fail(&Error::input(cause).remedy("check its test filter"));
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
        Ok(CommandRun { results, failure, from_older_tests })
    }
}

/// A gate weighs the tests that have cases. Any other failure of the command fails the run.
fn note_other_failures(
    header: &mut Header,
    line: &str,
    Ended { status, output }: &Ended,
    notes: &[Note],
) {
    if status.success() {
        return;
    }
    let ours = Vec::from_iter(notes.iter().filter_map(|note| note.test.as_ref()));
    let others = output.other_failures(&ours);
    if !output.is_whole() {
        let cause = format!("`{line}` failed ({status}), and not only by tests that it names");
        header.fail(&Error::failed(cause).remedy("see what it printed above"));
    } else if !others.is_empty() {
        header.fail(&Error::failed(format!(
            "tests without a case failed: {}",
            clip(&others.join(", "), 400)
        )));
    } else if output.stopped_early {
        let cause = format!("`{line}` stopped at a failure, so some tests may not have run");
        header.fail(&Error::failed(cause).remedy("have it pass --no-fail-fast to cargo"));
    }
}

fn settled_cases(notes: Vec<Note>, ended: Option<&Ended>, header: &mut Header) -> Vec<CaseResult> {
    let mut reports = IndexMap::<_, TestReport>::new();
    let mut remarks = IndexSet::new();
    for note in notes {
        let report = reports.entry((note.test, note.program, note.process)).or_default();
        match note.event {
            Event::Ran { header: own, cases } => {
                header.sandbox = header.sandbox.or(own.sandbox);
                remarks.extend(own.notes.iter().cloned());
                report.got_error |= own.exit != Exit::Passed;
                report.errors.extend(own.error.is_some().then_some(own));
                report.cases.extend(
                    cases.into_iter().map(|(case, subjects)| CaseResult { subjects, ..case }),
                );
            }
            Event::Refused(own) => report.errors.push(own),
            Event::Panicked => report.has_panicked = true,
            Event::Listed(_) | Event::Forecast(_) => {}
        }
    }
    header.notes.extend(remarks);

    let mut cases = Vec::new();
    let mut seen = HashSet::new();
    for ((test, program, _), report) in reports.into_iter().rev() {
        // Only a test that has failed is started again, as by nextest's retries. Two crates of a
        // workspace may have the same test, so the program counts.
        let was_retried = test.as_ref().is_some_and(|test| !seen.insert((test.clone(), program)));
        let has_passed = match ended {
            _ if was_retried => Some(false),
            Some(ended) if ended.status.success() => Some(true),
            Some(ended) => test.as_ref().and_then(|test| ended.output.has_passed(test)),
            None => None,
        };
        if let Some(own) = report.errors.first()
            && has_passed != Some(true)
        {
            let name = test.as_ref().map_or("a test".to_owned(), ToString::to_string);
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
    /// Its cases, with the verdicts that follow from the test's own result, if that is known.
    fn settled(mut self, has_passed: Option<bool>) -> Vec<CaseResult> {
        let is_explained = !self.errors.is_empty()
            || self.cases.iter().any(|case| {
                matches!(case.verdict, Verdict::Fail | Verdict::Error | Verdict::Stale)
                    && !case.failed_as_known()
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
                (Some(true), Verdict::Fail) if !case.failed_as_known() => {
                    case.tolerated_by_test = true;
                    if self.got_error {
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
                    Some("it is not known whether the test's assertions held"),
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

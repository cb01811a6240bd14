//! Handing a Rust test's cases to `suite`: for the test itself, or for the command that started it.

use std::io::Write;
use std::sync::Arc;

use super::{for_command, spending};
use crate::case::{Case, TestName};
use crate::error::{Error, ErrorKind, Result};
use crate::history::HistoryLine;
use crate::pin::PassedCase;
use crate::project::{Options, Project};
use crate::report::terminal::TextStyle;
use crate::runtime::on_own_runtime;
use crate::suite::rust_tests::Order;
use crate::suite::{CaseResult, Event, Exit, Purpose, Results, Selection, Session};
use crate::util::text::printable;
use crate::verdict::Outcome;
use crate::verdict::Verdict;

/// `cases` is `Err` for a mistake in them, of which a command must hear too. `fixed` are the options
/// that the test's own code asks for.
pub(super) async fn require_pass(
    project: Project,
    test: Option<TestName>,
    cases: Result<Vec<Case>>,
    fixed: Options,
) -> Result<Vec<CaseResult>> {
    let results = match Order::given_for(&project)? {
        Some(order) => for_command::obey(order, &project, test, cases, fixed).await?,
        None => run_alone(&project, cases?, fixed).await?,
    };
    let style = TextStyle::default();
    let cases: String = results.cases.iter().map(|case| style.case(case)).collect();
    let report = cases + &style.summary(&results);
    let kind = match results.header.exit {
        Exit::Passed => {
            // The test harness shows this if an assertion fails later, or with --nocapture.
            eprint!("{report}");
            return Ok(results.cases);
        }
        Exit::Failed => ErrorKind::Failed,
        Exit::Stale => ErrorKind::Stale,
        _ => ErrorKind::Unmeasured,
    };
    Err(Error::new(kind, format!("\n{}", report.trim_end())))
}

async fn run_alone(project: &Project, cases: Vec<Case>, fixed: Options) -> Result<Results> {
    let for_older_bless = PassedCase::folder(project);
    let purpose =
        if for_older_bless.is_some() { Purpose::Bless(Vec::new()) } else { Purpose::Test };
    let of_user = Options::from_env(&project.env)?;
    let ledger = of_user.max_cost.map(|limit| spending::ledger(project, limit)).transpose()?;
    let session = Session { ledger, ..session(project, fixed.over(of_user)) };
    let mut results = on_own_runtime(session.run(cases, purpose)).await?;
    HistoryLine::add(project, &mut results);
    if let Some(folder) = for_older_bless {
        // That command pins nothing unless every test passes.
        for case in results
            .cases
            .iter()
            .filter(|case| case.expected_failure.is_none() && case.known_failure.is_none())
        {
            let mut case = case.clone();
            case.settle_if_ran(Outcome::Pass);
            if case.verdict == Verdict::Pass {
                case.passed_case().leave_in(&folder)?;
            }
        }
    }
    Ok(results)
}

pub(super) fn session(project: &Project, options: Options) -> Session {
    let selection = Selection { options, is_from_rust: true, ..Selection::default() };
    Session::new(project.clone(), selection, Arc::new(show_progress))
}

/// Past the test harness's capture: a first build takes minutes, and silence looks like a hang.
fn show_progress(event: Event) {
    if let Event::Progress(line) = event {
        let _ = writeln!(std::io::stderr(), "skilljig: {}", printable(line));
    }
}

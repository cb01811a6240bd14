//! Handing a Rust test's cases to `suite`: for the test itself, or for the command that started it.

use std::io::Write;
use std::sync::Arc;

use super::{shared_ledger, under_command};
use crate::case::{Case, TestName};
use crate::error::{Error, Result};
use crate::history::HistoryLine;
use crate::project::{Options, Project};
use crate::report::terminal::TextStyle;
use crate::runtime::on_own_runtime;
use crate::suite::rust_tests::Request;
use crate::suite::{CaseResult, Event, Purpose, Results, Selection, Session};
use crate::util::text::printable;

/// `cases` is `Err` for a mistake in them, of which a command must hear too. `fixed` are the options
/// that the test's own code asks for.
pub(super) async fn require_pass(
    project: Project,
    test: Option<TestName>,
    cases: Result<Vec<Case>>,
    fixed: Options,
) -> Result<Vec<CaseResult>> {
    let results = match Request::for_project(&project)? {
        Some(request) => under_command::carry_out(request, &project, test, cases, fixed).await?,
        None => run_alone(&project, cases?, fixed).await?,
    };
    let style = TextStyle::default();
    let cases: String = results.cases.iter().map(|case| style.case(case)).collect();
    let report = cases + &style.summary(&results);
    let Some(kind) = results.header.exit.error_kind() else {
        // The test harness shows this if an assertion fails later, or with --nocapture.
        eprint!("{report}");
        return Ok(results.cases);
    };
    Err(Error::new(kind, format!("\n{}", report.trim_end())))
}

async fn run_alone(project: &Project, cases: Vec<Case>, fixed: Options) -> Result<Results> {
    let of_user = Request::options_in(&project.env)?;
    let ledger = of_user.max_cost.map(|limit| shared_ledger::find(project, limit)).transpose()?;
    let session = Session { ledger, ..session(project, fixed.over(of_user)) };
    let mut results = on_own_runtime(session.run(cases, Purpose::Test)).await?;
    HistoryLine::add(project, &mut results);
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

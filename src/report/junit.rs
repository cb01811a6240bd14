//! JUnit XML, with one test for each case.

use std::time::Duration;

use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};

use super::terminal::{Level, TextStyle, details, remarks, tally};
use crate::error::{Error, Result};
use crate::suite::{Exit, Results};
use crate::util::text::printable;
use crate::verdict::Verdict;

pub(crate) fn render(results: &Results, style: TextStyle) -> Result<String> {
    let problem = |kind, message: String, description: String| {
        let mut status = TestCaseStatus::non_success(kind);
        status.set_message(message).set_description(description);
        status
    };
    let mut suite = TestSuite::new("skilljig");
    for case in &results.cases {
        let summary = format!("{} {}", case.verdict, tally(case));
        let status = match case.verdict {
            _ if results.gate.counts_as_failure(case.summary()) => {
                problem(NonSuccessKind::Failure, summary.clone(), details(case))
            }
            _ if case.summary().failed_as_known() => {
                let mut status = TestCaseStatus::skipped();
                status.set_message(summary.clone()).set_description(details(case));
                status
            }
            Verdict::Error | Verdict::Stale if !case.summary().is_excused() => {
                problem(NonSuccessKind::Error, summary.clone(), details(case))
            }
            _ => TestCaseStatus::success(),
        };
        let warnings: String = case.warnings.iter().map(|it| format!("\nwarning: {it}")).collect();
        let mut test = TestCase::new(style.title(case), status);
        test.set_classname(format!("{}.{}", case.agent, case.model))
            .set_system_out(summary + &printable(&warnings));
        test.set_time(Duration::try_from_secs_f64(case.seconds()).unwrap_or_default());
        suite.add_test_case(test);
    }
    // A changed pin or a missed gate fails the run, so the report must not be all green.
    let mut errors: Vec<String> = remarks(results)
        .into_iter()
        .filter(|(level, _)| *level == Level::Error)
        .map(|(_, text)| printable(&text))
        .collect();
    errors.extend(
        (results.header.exit == Exit::Interrupted).then(|| "the run was interrupted".to_owned()),
    );
    if let Some(first) = errors.first() {
        let message = first.lines().next().unwrap_or_default().to_owned();
        suite.add_test_case(TestCase::new(
            "the run",
            problem(NonSuccessKind::Error, message, errors.join("\n")),
        ));
    }
    let mut report = Report::new("skilljig");
    report.add_test_suite(suite);
    let xml = report.to_string().map_err(Error::unmeasured)?;
    // XML has no way to write these two, and quick-junit removes only control characters.
    Ok(xml.replace('\u{fffe}', r"\u{fffe}").replace('\u{ffff}', r"\u{ffff}"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::suite::CaseResult;

    #[test]
    fn a_known_failure_is_skipped_and_a_stale_case_is_an_error() {
        let known_failure = Some("too hard".to_owned());
        let cases = vec![
            CaseResult { known_failure, ..CaseResult::example("known", Verdict::Fail, "-") },
            CaseResult::example("failed", Verdict::Fail, "-"),
            CaseResult::example("stale", Verdict::Stale, ""),
            CaseResult::example("unstable", Verdict::Unstable, "+-"),
        ];
        let xml = render(&Results { cases, ..Results::default() }, TextStyle::default()).unwrap();
        let counts = ["<skipped", "<failure", "<error"].map(|tag| xml.matches(tag).count());
        assert_eq!(counts, [1, 1, 1], "{xml}");
    }
}

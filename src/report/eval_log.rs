//! The Markdown log of results that goes with EVAL.md.

use std::fmt::Write;
use std::time::SystemTime;

use super::github::as_text;
use super::terminal::tally;
use crate::suite::{Results, Verdict};

pub(crate) const FILE: &str = ".claude/eval-results.md";

/// One dated section, to be appended.
pub(crate) fn section(results: &Results) -> String {
    let today = &humantime::format_rfc3339(SystemTime::now()).to_string()[..10];
    let mut out = format!("\n## {today}\n\n| Scenario | Result | Notes |\n|---|---|---|\n");
    for case in &results.cases {
        let partial = case.trials.iter().filter(|trial| trial.partial).count();
        let is_partial = matches!(case.verdict, Verdict::Fail | Verdict::Unstable)
            && case.passed + partial == case.graded;
        let result = if is_partial { "partial".to_owned() } else { case.verdict.to_string() };
        let reason = case
            .reason
            .iter()
            .chain(case.trials.iter().filter_map(|trial| trial.reason.as_ref()))
            .next();
        let notes = format!(
            "{} with {}: {}. {}",
            case.agent,
            case.model,
            tally(case),
            reason.map_or("", String::as_str)
        );
        let _ = writeln!(
            out,
            "| {} | {result} | {} |",
            as_text(case.description.as_ref().unwrap_or(&case.id)),
            as_text(&crate::util::text::printable(notes.trim()))
        );
    }
    out
}

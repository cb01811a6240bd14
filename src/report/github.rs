//! A job summary and annotations for GitHub Actions.

use std::fmt::Write;

use super::masking;
use super::terminal::{TextStyle, details, remarks, tally, totals};
use crate::review::Review;
use crate::suite::{Results, Verdict};
use crate::util::secrets::Secrets;
use crate::util::text::{indent, printable};

pub(crate) fn summary(results: &Results, style: TextStyle) -> String {
    let mut out = format!(
        "## skilljig\n\n{}\n\n| Case | Verdict | Trials |\n|---|---|---|\n",
        as_text(&totals(results))
    );
    for case in &results.cases {
        let _ = writeln!(
            out,
            "| {} | {} | {} |",
            as_text(&style.title(case)),
            case.verdict,
            as_text(&tally(case))
        );
    }
    for (level, text) in remarks(results) {
        let _ = writeln!(out, "\n**{level}:** {}", as_text(&printable(&text)));
    }
    // An indented block has no closing mark that an agent's text could forge.
    for case in results.cases.iter().filter(|case| case.verdict != Verdict::Pass) {
        let _ =
            write!(out, "\n### {}\n\n{}", as_text(&style.title(case)), indent(&details(case), 4));
    }
    out
}

pub(super) fn as_text(text: &str) -> String {
    let escape =
        |c: char| if "\\`*_[]<>|&#!~$".contains(c) { format!("\\{c}") } else { c.to_string() };
    text.replace('\n', " ").chars().map(escape).collect()
}

/// Workflow commands, one a line.
pub(crate) fn annotations(results: &Results, style: TextStyle, secrets: &Secrets) -> String {
    let data = |text: &str| printable(text).replace('%', "%25").replace('\n', "%0A");
    let property = |text: &str| data(text).replace(':', "%3A").replace(',', "%2C");
    let mut out = String::new();
    for case in results.cases.iter().filter(|case| case.verdict != Verdict::Pass) {
        let is_tolerated = case.verdict == Verdict::Unstable && !results.gate.strict;
        let level = if is_tolerated || case.is_excused() { "warning" } else { "error" };
        let file = property(case.file.as_deref().unwrap_or_default());
        let line = case.line.unwrap_or(1);
        let title = property(&format!("{} {} {}", case.verdict, style.title(case), tally(case)));
        let _ = writeln!(
            out,
            "::{level} file={file},line={line},title={title}::{}",
            data(masking::plain(secrets, &details(case)).trim_end())
        );
    }
    for (_, error) in remarks(results).iter().filter(|(level, _)| *level == "error") {
        let _ = writeln!(out, "::error title=skilljig::{}", data(&masking::plain(secrets, error)));
    }
    out
}

/// A summary that shows `text` as it is.
pub(crate) fn verbatim(text: &str) -> String {
    format!("## skilljig\n\n{}", indent(text, 4))
}

/// What heads the summary of a pull request's job.
pub(crate) fn review(review: &Review) -> String {
    format!("## What changed in behaviour\n\n{}\n", indent(&super::review::render(review), 4))
}

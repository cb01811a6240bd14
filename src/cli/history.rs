//! `skilljig history`.

use std::fmt::Write;

use serde_json::json;

use super::args::History;
use super::console::Console;
use crate::error::{Error, Result};
use crate::history::{KnownFailure, Trends};
use crate::project::Project;
use crate::suite::Exit;
use crate::util::text::{printable, suggestion};

pub(super) fn run(
    project: &Project,
    History { ids, last }: History,
    console: &Console,
) -> Result<Exit> {
    let Trends { all: mut trends, suite_dropped_from, note } =
        Trends::read(project, last.get(), |_| true)?;
    if let Some(note) = note {
        console.say(&printable(&format!("note: {note}")));
    }
    // The history is worth showing even while a case file is broken.
    let cases = crate::case::discover(project).unwrap_or_else(|_| {
        console.say(
            "note: known failures are not listed, because a case file is invalid; run \
             `skilljig list` to see why",
        );
        Vec::new()
    });
    let mut known_failures = KnownFailure::among(project, &cases);
    let known_ids = Vec::from_iter(
        trends.iter().map(|it| &it.id).chain(known_failures.iter().map(|it| &it.id)),
    );
    if let Some(id) = ids.iter().find(|id| !known_ids.contains(id)) {
        let remedy = suggestion(id, known_ids);
        return Err(Error::input(format!("the history has no case `{id}`")).remedy(remedy));
    }
    trends.retain(|trend| ids.is_empty() || ids.contains(&trend.id));
    known_failures.retain(|failure| ids.is_empty() || ids.contains(&failure.id));
    let mut out = String::new();
    let mut remarks = String::new();
    if let Some(from) = suite_dropped_from.as_ref().filter(|_| ids.is_empty()) {
        let _ = writeln!(remarks, "DROPPED   the suite: {from}");
    }
    for trend in &mut trends {
        let title = format!("{} [{} {}]", trend.id, trend.agent, trend.replies);
        let _ = writeln!(out, "{title}");
        for (label, text) in trend.remarks() {
            let _ = writeln!(remarks, "{:<10}{title}: {text}", label.to_uppercase());
        }
        trend.runs.drain(..trend.runs.len().saturating_sub(last.get()));
        for point in &trend.runs {
            let rate = (100 * point.passed + point.graded / 2)
                .checked_div(point.graded)
                .map(|rate| format!("{rate}%"));
            let time = point.time();
            let rate = rate.unwrap_or_default();
            let changes = point.notes();
            let tally = format!("{}/{}", point.passed, point.graded);
            let line = format!(
                "  {time}  {:8} {tally:>7} {rate:>4}  {}  {changes}",
                point.verdict, point.model
            );
            let _ = writeln!(out, "{}", line.trim_end());
        }
    }
    for failure in &known_failures {
        let _ = writeln!(remarks, "KNOWN     {failure}");
    }
    if trends.is_empty() {
        out += "there is no history yet; `skilljig test` starts it";
    }
    console.say(&printable(&format!("{out}\n{remarks}")));
    console.document(&json!({"version": 1, "cases": trends, "suite_dropped_from": suite_dropped_from, "known_failures": known_failures}));
    Ok(Exit::Passed)
}

//! Cases and their trials.

use maud::{Markup, html};

use super::page::{badge, bar, remarks, tone};
use super::room::Room;
use super::trial::{MAX_TEXT, elsewhere};
use crate::report::terminal::{self, Level, exit_word, tally, totals};
use crate::run::Replies;
use crate::suite::{CaseResult, Results};
use crate::util::text::{clip, counted, printable};
use crate::verdict::Outcome;

/// Of one case. Those that did not pass come first in line for it.
const LISTED_TRIALS: usize = 100;

pub(super) fn section(results: &Results, room: &Room) -> Markup {
    html! {
        section {
            h2 { "Cases " (badge(exit_word(results.header.exit))) }
            p { (totals(results)) }
            (remarks(&terminal::remarks(results)))
            @for case in results.failures_first() { (row(case, room)) }
        }
    }
}

pub(super) fn row(case: &CaseResult, room: &Room) -> Markup {
    room.row(|| whole_row(case, room))
}

fn whole_row(case: &CaseResult, room: &Room) -> Markup {
    let verdict = case.verdict.to_string();
    // Repeating a script samples nothing, so it has no interval.
    let interval = if case.replies == Replies::Script { None } else { case.interval };
    html! {
        details.row data-tone=(tone(&verdict)) {
            summary {
                (badge(&verdict))
                span.name { (printable(&case.id)) " " small { (case.agent) " · " (case.model) } }
                span.figures { (tally(case)) }
                @if case.graded > 0 { (bar(&verdict, case.passed as f64 / case.graded as f64, interval, 0.0)) }
            }
            @if let Some(description) = &case.description { p { (clip(description, MAX_TEXT)) } }
            @if let Some(owner) = &case.owner { p { "Owner: " (owner) } }
            (trials(case, room))
        }
    }
}

/// The case's trials, with the details that there is `room` for. The first failure is open.
pub(super) fn trials(case: &CaseResult, room: &Room) -> Markup {
    let mut listed = Vec::from_iter(&case.trials);
    listed.sort_by_key(|trial| trial.outcome == Outcome::Pass);
    listed.truncate(LISTED_TRIALS);
    let open = listed.first().filter(|it| it.outcome != Outcome::Pass).map(|it| it.trial);
    listed.sort_by_key(|trial| trial.trial);
    let warnings = case.warnings.iter().map(|warning| (Level::Warning, warning.clone()));
    html! {
        (remarks(&Vec::from_iter(case.reason.iter().map(|it| (Level::Error, it.clone())).chain(warnings))))
        @for trial in &listed {
            details.trial open[open == Some(trial.trial)] {
                summary {
                    (badge(&trial.outcome.to_string())) " Trial " (trial.trial) " "
                    @if let Some(score) = trial.score { (format!("(score {score:.2}) ")) }
                    small { (trial.replies) ", " (format!("{:.1} s", trial.seconds)) ", " (trial.usage) (trial.replies.usage_caveat()) }
                }
                @if let Some(reason) = &trial.reason { p.remark { (printable(&clip(reason, MAX_TEXT))) } }
                @if let Some(question) = &trial.unanswered { p.remark { "Unanswered: " (printable(&clip(question, MAX_TEXT))) } }
                @if let Some(details) = room.details_of(trial) { (details) } @else { (elsewhere(trial)) }
            }
        }
        @if case.trials.len() > listed.len() {
            p { small { "And " (counted(case.trials.len() - listed.len(), "more trial")) "." } }
        }
    }
}

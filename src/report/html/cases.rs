//! Cases and their trials.

use maud::{Markup, html};

use super::images;
use super::page::{badge, bar, diff, remarks, tone};
use crate::check::{Finding, Truth};
use crate::report::terminal::{self, exit_word, tally, totals};
use crate::run::{Entry, Record, Replies, Run, ToolCall};
use crate::suite::{CaseResult, Results, Verdict};
use crate::trial::{Outcome, TrialResult};
use crate::util::text::{clip, excerpt, printable};

/// So that a large run still gives a page that opens. `skilljig show` has the rest.
const DETAILED_TRIALS: usize = 20;
const MAX_ENTRIES: usize = 400;
const MAX_TEXT: usize = 4_000;
const MAX_DIFF: usize = 100_000;

pub(super) fn section(results: &Results) -> Markup {
    let mut cases = Vec::from_iter(&results.cases);
    cases.sort_by_key(|case| case.verdict == Verdict::Pass);
    html! {
        section {
            h2 { "Cases " (badge(exit_word(results.header.exit))) }
            p { (totals(results)) }
            (remarks(&terminal::remarks(results)))
            @for case in cases { (row(case)) }
        }
    }
}

pub(super) fn row(case: &CaseResult) -> Markup {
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
            @if let Some(description) = &case.description { p { (description) } }
            @if let Some(owner) = &case.owner { p { "Owner: " (owner) } }
            (trials(case, DETAILED_TRIALS))
        }
    }
}

/// Every trial, and all about the `detailed` that most need a look. The first failure is open.
pub(super) fn trials(case: &CaseResult, detailed: usize) -> Markup {
    let mut by_interest = Vec::from_iter(&case.trials);
    by_interest.sort_by_key(|trial| trial.outcome == Outcome::Pass);
    by_interest.truncate(detailed);
    let place = |trial: &TrialResult| by_interest.iter().position(|it| it.trial == trial.trial);
    let warnings = case.warnings.iter().map(|warning| ("warning", warning.clone()));
    html! {
        (remarks(&Vec::from_iter(case.reason.iter().map(|it| ("error", it.clone())).chain(warnings))))
        @for trial in &case.trials {
            details.trial open[place(trial) == Some(0) && trial.outcome != Outcome::Pass] {
                summary {
                    (badge(&trial.outcome.to_string())) " Trial " (trial.trial) " "
                    @if let Some(score) = trial.score { (format!("(score {score:.2}) ")) }
                    small { (trial.replies) ", " (format!("{:.1} s", trial.seconds)) ", " (trial.usage) (trial.replies.usage_caveat()) }
                }
                @if let Some(reason) = &trial.reason { p.remark { (printable(reason)) } }
                @if let Some(question) = &trial.unanswered { p.remark { "Unanswered: " (printable(question)) } }
                @if place(trial).is_some() { (details(trial)) } @else { (elsewhere(trial)) }
            }
        }
    }
}

fn elsewhere(trial: &TrialResult) -> Markup {
    html! { p { small { "The rest is in " code { (trial.dir.display()) } ", for " code { "skilljig show" } "." } } }
}

fn details(trial: &TrialResult) -> Markup {
    let record = crate::util::stored::read_json::<Record>(&trial.dir.join(Run::FILE)).ok();
    let patch = std::fs::read_to_string(trial.dir.join(Run::DIFF_FILE)).unwrap_or_default();
    html! {
        @if let Some(checks) = &trial.checks {
            h3 { "Checks" }
            (check_list(&checks.children, Truth::Holds))
        }
        @if let Some(record) = &record {
            h3 { "Tool timeline" }
            ol.timeline {
                @for call in record.tools.iter().take(MAX_ENTRIES) {
                    li.(tone(&call.status.to_string())) title=(printable(&call.to_string())) {
                        (printable(call.label())) " " code { (printable(&excerpt(&call.target()))) } " " small { (call.status.describe(call.exit)) }
                    }
                }
            }
            @if record.tools.is_empty() { p { "No tool was called." } }
            h3 { "Transcript" }
            @for entry in record.transcript.iter().take(MAX_ENTRIES) { (transcript_entry(entry, &record.tools)) }
            @if record.transcript.len() > MAX_ENTRIES { (elsewhere(trial)) }
            (images::section(&trial.dir, &record.workspace))
            h3 { "Diff" }
            @if patch.is_empty() { p { "Nothing changed." } } @else { (diff(&clip(&patch, MAX_DIFF))) }
        } @else { (elsewhere(trial)) }
    }
}

fn check_list(checks: &[Finding], wanted: Truth) -> Markup {
    html! {
        ul.checks {
            @for check in checks {
                li {
                    (badge(check.mark(wanted))) " " code { (printable(&check.title_when(wanted))) }
                    @if check.result != wanted && !check.evidence.is_empty() { (text(&check.evidence.join("\n"))) }
                    @if !check.children.is_empty() { (check_list(&check.children, check.wanted_of_children(wanted))) }
                }
            }
        }
    }
}

fn transcript_entry(entry: &Entry, calls: &[ToolCall]) -> Markup {
    let spoken = |speaker: &str, words: &str| html! { div.said { b { (speaker) } (text(words)) } };
    match entry {
        Entry::Prompt(words) => spoken("user", words),
        Entry::Reply(words) => spoken("user, by a rule", words),
        Entry::PersonaReply(words) => spoken("user, played by a model", words),
        Entry::Text(words) => spoken("agent", words),
        Entry::SubagentText(words) => spoken("subagent", words),
        Entry::Call(number) => html! {
            @if let Some(call) = calls.iter().find(|call| call.number == *number) {
                details.call {
                    summary { code { (printable(&call.to_string())) } }
                    (text(&format!("{:#}", call.input)))
                    (text(&call.output))
                }
            }
        },
    }
}

fn text(text: &str) -> Markup {
    html! { pre { (printable(&clip(text, MAX_TEXT))) } }
}

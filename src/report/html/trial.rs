//! All about one trial: its checks, its transcript and what it changed.

use maud::{Markup, html};

use super::images;
use super::page::{badge, diff, tone};
use crate::check::{Finding, Truth};
use crate::run::{Entry, HookRun, Run, ToolCall};
use crate::util::text::{clip, excerpt, printable};
use crate::verdict::TrialResult;

/// So that one trial cannot fill the page. `skilljig show` has the rest.
const MAX_ENTRIES: usize = 400;
const MAX_HOOKS: usize = 100;
pub(super) const MAX_TEXT: usize = 4_000;
const MAX_DIFF: usize = 100_000;

pub(super) fn elsewhere(trial: &TrialResult) -> Markup {
    html! { p { small { "The rest is in " code { (trial.dir.display()) } ". Give that folder to " code { "skilljig show" } " to see it." } } }
}

pub(super) fn details(trial: &TrialResult) -> Markup {
    let record = crate::legacy::run::read_record(&trial.dir.join(Run::FILE)).ok();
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
            @if !record.hooks.is_empty() { (hook_list(&record.hooks, trial)) }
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

/// Where they do not all fit, those with a fault are kept.
fn hook_list(hooks: &[HookRun], trial: &TrialResult) -> Markup {
    let mut shown = Vec::from_iter(hooks);
    if shown.len() > MAX_HOOKS {
        shown.sort_by_key(|hook| !hook.outcome.is_fault());
        shown.truncate(MAX_HOOKS);
    }
    html! {
        h3 { "Hooks" }
        ul.checks {
            @for hook in shown {
                li {
                    (badge(&hook.outcome.to_string())) " " code { (printable(&hook.title())) } " "
                    small { (hook.facts().join(", ")) }
                    @if !hook.stdout.is_empty() || !hook.stderr.is_empty() {
                        details open[hook.outcome.is_fault()] {
                            summary { small { "Output" } }
                            @for output in [&hook.stdout, &hook.stderr] {
                                @if !output.is_empty() { (text(output)) }
                            }
                        }
                    }
                }
            }
        }
        @if hooks.len() > MAX_HOOKS { (elsewhere(trial)) }
    }
}

fn transcript_entry(entry: &Entry, calls: &[ToolCall]) -> Markup {
    match entry {
        Entry::Call(number) => html! {
            @if let Some(call) = calls.iter().find(|call| call.number == *number) {
                details.call {
                    summary { code { (printable(&call.to_string())) } }
                    (text(&format!("{:#}", call.input)))
                    (text(&call.output))
                }
            }
        },
        spoken => html! {
            @if let Some((speaker, words)) = spoken.speech() {
                div.said { b { (speaker) } (text(words)) }
            }
        },
    }
}

fn text(text: &str) -> Markup {
    html! { pre { (printable(&clip(text, MAX_TEXT))) } }
}

//! What `trim` found, on the text itself.

use maud::{Markup, html};

use super::cases::row;
use super::page::{badge, remarks};
use super::room::Room;
use crate::experiment::{Fate, TrimmedPart, Trimming};
use crate::report::trim::UNDEFENDED;
use crate::util::text::{printable, shell_quote};

pub(super) fn section(trimming: &Trimming, room: &Room) -> Markup {
    let undefended = trimming.quoted(|part| part.undefended.is_some());
    html! {
        section {
            h2 { "Trim " (badge(&trimming.verdict.to_string())) }
            p { b { (printable(&trimming.saving())) } br; (trimming.meaning()) }
            @if let Some(patch) = &trimming.patch { pre { "git apply " (shell_quote(&patch.to_string_lossy())) } }
            (remarks(&trimming.remarks()))
            @for (file, text) in &trimming.texts {
                (marked(file, text, &Vec::from_iter(trimming.parts.iter().filter(|it| it.file == *file))))
            }
            @if !undefended.is_empty() {
                h3 { (UNDEFENDED) }
                ul { @for (part, quote) in &undefended { li { code { (printable(&part.file)) ":" (part.line) } " " (printable(quote)) } } }
            }
            @if !trimming.confirmation.is_empty() {
                h3 { "Fresh trials" }
                table.runs {
                    tr { th { "Case" } th { "Original" } th { "Shorter" } }
                    @for case in &trimming.confirmation {
                        tr { td { (printable(&case.id)) } td { (case.original_passed) "/" (case.pairs) } td { (case.shorter_passed) "/" (case.pairs) } }
                    }
                }
            }
            h3 { "Results with the original text" }
            @for case in &trimming.baseline { (row(case, room)) }
        }
    }
}

/// `parts` are in the order of their lines.
fn marked(file: &str, text: &str, parts: &[&TrimmedPart]) -> Markup {
    html! {
        table.text {
            caption { code { (printable(file)) } }
            @for (number, line) in (1..).zip(text.lines()) {
                @let part = parts.get(parts.partition_point(|it| it.last_line < number)).filter(|it| it.line <= number);
                tr class=[part.and_then(|part| tone(part.fate))] {
                    td { (number) }
                    td { @if let Some(part) = part.filter(|it| it.line == number) { (printable(&part.reason())) } }
                    td { @if part.is_some_and(|it| it.fate == Fate::Removed) { del { (printable(line)) } } @else { (printable(line)) } }
                }
            }
        }
    }
}

fn tone(fate: Fate) -> Option<&'static str> {
    match fate {
        Fate::Removed => Some("bad"),
        Fate::Needed => Some("good"),
        Fate::Unsure => Some("unsure"),
        Fate::Protected | Fate::Context => None,
    }
}

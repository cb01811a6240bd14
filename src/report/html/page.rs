//! The page around the sections.

use base64::Engine;
use maud::{DOCTYPE, Markup, PreEscaped, html};
use sha2::{Digest, Sha256};

use super::room::Room;
use super::trial::MAX_TEXT;
use super::{cases, experiments, history, suite, trim};
use crate::error::Result;
use crate::history::Trends;
use crate::report::Document;
use crate::report::subjects::Subjects;
use crate::report::terminal::{Level, Note};
use crate::review::Review;
use crate::util::text::{clip, printable};

const STYLE: &str = include_str!("page.css");
const SCRIPT: &str = include_str!("page.js");
const MAX_REVIEW: usize = 1_000_000;
/// Of a run, or of one case.
const MAX_REMARKS: usize = 50;

/// What one page shows.
pub(crate) struct Page<'a> {
    /// Only `report` has them. `Err` says why it cannot.
    pub subjects: Option<&'a Result<Subjects>>,
    pub review: Option<&'a Review>,
    pub documents: &'a [&'a Document],
    pub trends: &'a Trends,
}

pub(crate) fn render(page: &Page) -> String {
    let results = page.documents.iter().flat_map(|it| it.all_results());
    let room = Room::for_cases(&Vec::from_iter(results));
    let sections = sections(page, &room);
    frame(html! {
        @if let Some(statement) = room.statement() { p.remark { (with_code(&statement)) } }
        (sections)
    })
}

/// A whole page with `content` below its header.
pub(super) fn frame(content: Markup) -> String {
    // Browsers hash a script with LF line ends, whatever the checkout had.
    let script = SCRIPT.replace('\r', "");
    let hash = base64::prelude::BASE64_STANDARD.encode(Sha256::digest(&script));
    let policy = format!(
        "default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src 'sha256-{hash}'"
    );
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta http-equiv="Content-Security-Policy" content=(policy);
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { "skilljig report" }
                style { (PreEscaped(STYLE)) }
            }
            body {
                header {
                    h1 { "skilljig" }
                    label { "Filter " input #filter type="search" placeholder="press /"; }
                    label { input #problems type="checkbox"; " Only what needs attention" }
                    output #shown aria-live="polite" {}
                }
                main { (content) }
                script { (PreEscaped(&script)) }
            }
        }
    };
    page.into_string()
}

fn sections(page: &Page, room: &Room) -> Markup {
    let Page { subjects, review, documents, trends } = *page;
    let review = review.map(|review| clip(&crate::report::review::render(review), MAX_REVIEW));
    html! {
        @match subjects {
            Some(Ok(subjects)) => (suite::section(subjects, trends, room)),
            Some(Err(error)) => (remarks(&[(Level::Note, format!("the suite cannot be shown: {error}"))])),
            None => {}
        }
        @if let Some(review) = review { section { h2 { "What changed in behaviour" } (diff(&review)) } }
        @for document in documents {
            @match document {
                Document::Test(results) => (cases::section(results, room)),
                Document::Compare(comparison) => (experiments::comparison(comparison, room)),
                Document::Mutate(mutation) => (experiments::mutation(mutation, room)),
                Document::Trim(trimming) => (trim::section(trimming, room)),
            }
        }
        @if !trends.all.is_empty() || trends.note.is_some() { (history::section(trends, room)) }
    }
}

/// How something stands, as a class of page.css.
pub(super) fn tone(word: &str) -> &'static str {
    match &*word.to_lowercase() {
        "pass" | "passed" | "ok" | "better" | "same" | "steady" | "pinned" | "safe" | "nothing"
        | "caught" | "succeeded" | "completed" | "blocked" => "good",
        "fail" | "failed" | "worse" | "survived" | "dropped" | "failing" | "changed"
        | "outdated" | "missing" | "refused" | "timed_out" | "crashed" | "rejected" | "cut"
        | "overridden" | "unanswered" => "bad",
        _ => "unsure",
    }
}

/// Colour is never the only sign: the word is there too.
pub(super) fn badge(word: &str) -> Markup {
    html! { span.badge.(tone(word)) { (word.to_lowercase()) } }
}

pub(super) fn remarks(remarks: &[Note]) -> Markup {
    let mut shown = Vec::from_iter(remarks);
    if shown.len() > MAX_REMARKS {
        shown.sort_by_key(|(level, _)| *level != Level::Error);
        shown.truncate(MAX_REMARKS);
    }
    html! {
        @for (level, text) in shown {
            p.remark.bad[*level == Level::Error] { b { (level) ": " } (with_code(&clip(text, MAX_TEXT))) }
        }
        @if remarks.len() > MAX_REMARKS { p { small { "And " (remarks.len() - MAX_REMARKS) " more." } } }
    }
}

/// Messages put commands and keys between backticks.
pub(super) fn with_code(text: &str) -> Markup {
    let text = printable(text);
    let has_pairs = text.matches('`').count().is_multiple_of(2);
    html! {
        @if has_pairs {
            @for (place, piece) in text.split('`').enumerate() {
                @if place % 2 == 1 { code { (piece) } } @else { (piece) }
            }
        } @else {
            (text)
        }
    }
}

/// A value with its interval, on a scale from `least` to 1.
pub(super) fn bar(word: &str, value: f64, interval: Option<[f64; 2]>, least: f64) -> Markup {
    let x = |share: f64| format!("{:.1}", 5.0 + 150.0 * (share - least) / (1.0 - least));
    html! {
        svg.bar.(tone(word)) viewBox="0 0 160 14" aria-hidden="true" {
            line.axis x1="5" x2="155" y1="7" y2="7" {}
            @if least < 0.0 { line.axis x1=(x(0.0)) x2=(x(0.0)) y1="0" y2="14" {} }
            @if let Some([low, high]) = interval { line.interval x1=(x(low)) x2=(x(high)) y1="7" y2="7" {} }
            circle cx=(x(value)) cy="7" r="4" {}
        }
    }
}

pub(super) fn diff(patch: &str) -> Markup {
    html! {
        pre.diff {
            @for line in printable(patch).lines() {
                span.good[line.starts_with('+')].bad[line.starts_with('-')] { (line) "\n" }
            }
        }
    }
}

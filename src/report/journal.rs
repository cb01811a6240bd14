//! A trial's journal, for reading: what the model was sent, what it thought, and what it did.

use std::collections::BTreeMap;
use std::fmt::Write;

use serde_json::Value;

use crate::run::{JournalItem, JournalLine};
use crate::util::text::{clip, indent, printable};

const SHORT: usize = 600;

/// What to show beside the model's words, its calls and their results.
#[derive(Clone, Copy)]
pub(crate) struct Detail {
    pub sent: bool,
    pub thinking: bool,
    /// Whether calls and results are shown whole.
    pub full: bool,
}

/// `tools` are the definitions that the model was given, by name.
pub(crate) fn render(
    lines: &[JournalLine],
    tools: &BTreeMap<String, Value>,
    detail: Detail,
) -> String {
    let shortened =
        |text: &str| if detail.full || detail.sent { text.to_owned() } else { clip(text, SHORT) };
    let mut out = String::new();
    let mut request = 0;
    for line in lines {
        let (label, text) = match &line.item {
            JournalItem::Sent(text) if detail.sent => ("sent".to_owned(), text.clone()),
            JournalItem::Thinking(text) if detail.thinking => ("thinking".to_owned(), text.clone()),
            JournalItem::Sent(_) | JournalItem::Thinking(_) => continue,
            JournalItem::Result(text) => ("result".to_owned(), shortened(text)),
            JournalItem::Said(text) => ("said".to_owned(), text.clone()),
            JournalItem::Call { name, input } => {
                (format!("call {name}"), shortened(&input.to_string()))
            }
        };
        if line.request != request {
            request = line.request;
            let _ = writeln!(out, "Request {request} ({})", line.lane);
        }
        let _ = write!(out, "  {label}:\n{}", indent(&text, 4));
    }
    if detail.sent && !tools.is_empty() {
        out += "Tools\n";
        for (name, definition) in tools {
            let _ = writeln!(out, "  {name}");
            if detail.full {
                out += &indent(&format!("{definition:#}"), 4);
            }
        }
    }
    if detail.thinking && !lines.iter().any(|line| matches!(line.item, JournalItem::Thinking(_))) {
        out += "The model's replies show no thinking.\n";
    }
    printable(out.trim_end())
}

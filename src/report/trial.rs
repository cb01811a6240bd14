//! One trial, for reading: transcript, processes, diff and checks.

use std::fmt::Write;

use super::terminal::trial_details;
use crate::run::{Entry, Replies, Run};
use crate::trial::TrialResult;
use crate::util::text::{clip, indent, printable};

const OUTPUT_LINES: usize = 8;

/// `run` is `None` for a trial that broke before the agent had ended.
pub(crate) fn render(result: Option<&TrialResult>, run: Option<&Run>, in_full: bool) -> String {
    let mut out = String::new();
    let mut section = |title: &str, body: String| {
        if !body.is_empty() {
            let _ = write!(out, "{title}\n{}\n", indent(&body, 2));
        }
    };
    if let Some(run) = run {
        let record = &run.record;
        let estimated = if run.replies() == Replies::Script { ", estimated" } else { "" };
        section(
            "Run",
            format!(
                "{}\n{} with {}, replies: {} ({}{estimated})",
                run.dir.display(),
                record.agent,
                record.model,
                run.replies(),
                run.usage()
            ),
        );
        section(
            "Transcript",
            run.transcript().iter().map(|entry| transcript_entry(run, entry, in_full)).collect(),
        );
        section(
            "Skills loaded",
            run.skills_loaded().iter().map(|load| format!("{}\n", load.name)).collect(),
        );
        section(
            "Processes",
            run.processes().map_or_else(
                |error| error.to_string(),
                |all| all.iter().map(|process| format!("{process}\n")).collect(),
            ),
        );
        let attempt = |to: &crate::run::NetworkAttempt| {
            format!("{}:{} {}\n", to.host, to.port, if to.allowed { "allowed" } else { "refused" })
        };
        section("Network", run.network().iter().map(attempt).collect());
        section(
            "Diff",
            Some(run.diff())
                .filter(|diff| !diff.is_empty())
                .unwrap_or("nothing changed".to_owned()),
        );
    }
    if let Some(result) = result {
        let outcome = result.outcome;
        section("Checks", format!("{}trial {}: {outcome}", trial_details(result), result.trial));
    }
    printable(out.trim_end()) + "\n"
}

fn transcript_entry(run: &Run, entry: &Entry, in_full: bool) -> String {
    let spoken = |speaker: &str, text: &str| format!("{speaker}:\n{}", indent(text, 2));
    match entry {
        Entry::Prompt(text) => spoken("user", text),
        Entry::Text(text) => spoken("agent", text),
        Entry::SubagentText(text) => spoken("subagent", text),
        Entry::Call(number) => {
            let Some(call) = run.tools().iter().find(|call| call.number == *number) else {
                return String::new();
            };
            if in_full {
                return format!(
                    "{call}\n{}{}",
                    indent(&format!("{:#}", call.input), 2),
                    indent(&call.output, 4)
                );
            }
            let mut lines: Vec<String> =
                call.output.lines().take(OUTPUT_LINES).map(|line| clip(line, 200)).collect();
            let hidden = call.output.lines().count().saturating_sub(OUTPUT_LINES);
            lines
                .extend((hidden > 0).then(|| format!("… {hidden} more lines (--full shows them)")));
            format!("{call}\n{}", indent(&lines.join("\n"), 4))
        }
    }
}

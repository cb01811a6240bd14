//! What `trim` found, as text.

use std::collections::HashMap;
use std::fmt::Write;

use anstyle::AnsiColor;

use super::terminal::{Level, Note, TextStyle, spending, with_common_remarks};
use crate::experiment::{COLLAPSE, Fate, TrimVerdict, TrimmedPart, Trimming};
use crate::util::text::{clip, counted, printable, shell_quote};

pub(super) const UNDEFENDED: &str =
    "Removed, but no case tests these (write a case for any that you want to keep)";

impl Trimming {
    /// "CLAUDE.md: from 900 to 300 tokens, 600 fewer on each load".
    pub(super) fn saving(&self) -> String {
        let Self { subject, tokens_before: before, tokens_after: after, .. } = self;
        match before.saturating_sub(*after) {
            0 => format!("{subject} stays as it is"),
            saved => {
                format!("{subject}: from {before} to {after} tokens, {saved} fewer on each load")
            }
        }
    }

    /// What the verdict means.
    pub(super) fn meaning(&self) -> String {
        let [margin, collapse] =
            [self.margin, COLLAPSE.max(self.margin)].map(|it| (it * 1000.0).round() / 10.0);
        match self.verdict {
            TrimVerdict::Safe => format!(
                "Safe for {}, and for no other task: with 95% confidence the pass rate is at most {margin} points lower, \
                 and no case lost {collapse} points.",
                match self.confirmation.len() {
                    1 => "this one case".to_owned(),
                    cases => format!("these {cases} cases"),
                }
            ),
            TrimVerdict::Nothing => {
                "Nothing can be removed: all of the text that the model was sent is needed or \
                 marked to keep."
                    .to_owned()
            }
            TrimVerdict::Inconclusive if self.is_worse => {
                "The shorter text did worse in fresh trials, so there is no patch.".to_owned()
            }
            TrimVerdict::Inconclusive if self.header.exit != crate::suite::Exit::Passed => {
                "The run ended early, so nothing here is confirmed.".to_owned()
            }
            TrimVerdict::Inconclusive => {
                "The fresh trials neither confirmed nor refuted the shorter text. To continue, \
                 run the command again with --resume and a higher --trials."
                    .to_owned()
            }
        }
    }

    pub(super) fn remarks(&self) -> Vec<Note> {
        let unreached = |file| {
            (
                Level::Note,
                format!("{file} was not sent to the model in any trial, so it stays as it is"),
            )
        };
        with_common_remarks(
            &self.header,
            &self.baseline,
            self.unreached.iter().map(unreached).collect(),
        )
    }

    /// The parts that `is_wanted`, each with its first line.
    pub(super) fn quoted(
        &self,
        is_wanted: impl Fn(&TrimmedPart) -> bool,
    ) -> Vec<(&TrimmedPart, String)> {
        let files = self.texts.iter().map(|(file, text)| (file, Vec::from_iter(text.lines())));
        let files: HashMap<_, _> = files.collect();
        let mut quoted = Vec::new();
        for part in self.parts.iter().filter(|part| is_wanted(part)) {
            let lines = files
                .get(&part.file)
                .into_iter()
                .flatten()
                .take(part.last_line)
                .skip(part.line.saturating_sub(1));
            let first = lines.map(|line| line.trim()).find(|line| !line.starts_with("```"));
            quoted.push((part, clip(first.unwrap_or_default(), 100)));
        }
        quoted
    }
}

impl TrimmedPart {
    /// Why it stays or goes.
    pub(super) fn reason(&self) -> String {
        let cases = self.cases.join(", ");
        match self.fate {
            Fate::Removed => {
                self.undefended.map_or("removed".to_owned(), |kind| format!("removed: a {kind}"))
            }
            Fate::Needed => format!("needed by {cases}"),
            Fate::Unsure => format!("may be needed by {cases}"),
            Fate::Protected => "marked to keep".to_owned(),
            Fate::Context => "introduces text that is kept".to_owned(),
        }
    }
}

impl TextStyle {
    pub fn trimming(self, trimming: &Trimming) -> String {
        let mut details = String::new();
        let staying = trimming.quoted(|part| matches!(part.fate, Fate::Needed | Fate::Unsure));
        let undefended = trimming.quoted(|part| part.undefended.is_some());
        for (title, parts) in [("Kept".to_owned(), staying), (UNDEFENDED.to_owned(), undefended)] {
            if !parts.is_empty() {
                let _ = writeln!(details, "{title}");
            }
            for (part, quote) in parts {
                let reason = part.undefended.map_or_else(|| part.reason(), |kind| kind.to_string());
                let _ = writeln!(details, "  {}:{}  {reason}\n    {quote}", part.file, part.line);
            }
        }
        if trimming.confirmation.iter().any(|case| case.pairs > 0) {
            details += "Fresh trials\n";
            for it in &trimming.confirmation {
                let _ = writeln!(
                    details,
                    "  {}  original {}/{pairs}, shorter {}/{pairs}",
                    it.id,
                    it.original_passed,
                    it.shorter_passed,
                    pairs = it.pairs
                );
            }
        }
        let colour = if trimming.verdict == TrimVerdict::Inconclusive {
            AnsiColor::Yellow
        } else {
            AnsiColor::Green
        };
        let verdict = self.paint(colour, &trimming.verdict.to_string().to_uppercase());
        let mut summary = format!("{}\n  {}\n", trimming.saving(), trimming.meaning());
        if let Some(patch) = &trimming.patch {
            let _ = writeln!(
                summary,
                "  In the project's root: git apply {}",
                shell_quote(&patch.to_string_lossy())
            );
        }
        let totals = format!(
            "{}; {}; {}",
            trimming.verdict,
            counted(trimming.trials, "trial"),
            spending(&trimming.header)
        );
        let ending = self.ending(&trimming.header, &trimming.remarks(), &totals);
        format!("{}\n{verdict}  {}{ending}", printable(&details), printable(&summary))
    }
}

//! Comparisons and mutations as text.

use std::fmt::Write;

use anstyle::AnsiColor;
use indexmap::IndexMap;

use super::terminal::{Level, Note, TextStyle, lines_of, spending, with_common_remarks};
use crate::experiment::{
    CaseComparison, Comparison, Conclusion, Estimate, MutantOutcome, Mutation, Operator, Tried,
};
use crate::run::{Replies, Usage};
use crate::suite::{Amount, Exit};
use crate::util::text::{clip, counted, indent, printable};

/// "-40 points (95%: -62 to -18)".
pub(super) fn difference(estimate: &Estimate) -> String {
    let [points, low, high] = [estimate.difference, estimate.interval[0], estimate.interval[1]]
        .map(|share| (share * 100.0).round() as i32);
    format!("{points:+} points (95%: {low:+} to {high:+})")
}

/// "18/20 passed; per trial 5200 tokens, $0.0110, 8.2 s".
pub(super) fn figures(
    passed: usize,
    graded: usize,
    trials: usize,
    usage: Usage,
    seconds: f64,
) -> String {
    let each = trials.max(1) as f64;
    let cost = usage.cost.map_or("cost unknown".to_owned(), |cost| format!("${:.4}", cost / each));
    let tokens = usage.tokens() as f64 / each;
    let seconds = seconds / each;
    format!("{passed}/{graded} passed; per trial {tokens:.0} tokens, {cost}, {seconds:.1} s")
}

impl Comparison {
    /// The verdict, as a sentence.
    pub(super) fn conclusion(&self) -> String {
        if self.is_of_drift() {
            return self.drift_conclusion();
        }
        let [control, candidate] = self.arms.each_ref().map(|arm| &arm.name);
        let cases_that_are = |verdict| {
            let cases = self.cases.iter().filter(|case| case.estimate.verdict == verdict);
            let ids = Vec::from_iter(cases.map(|case| &*case.id)).join(", ");
            if ids.is_empty() || self.cases.len() == 1 {
                String::new()
            } else {
                format!(", also when measured separately in {ids}")
            }
        };
        let verdict = match (self.estimate.verdict, self.more_trials) {
            (Conclusion::Same, _) => {
                format!("the same, within {} points", (self.margin * 1000.0).round() / 10.0)
            }
            (Conclusion::Inconclusive, Some(more)) => {
                format!(
                    "inconclusive; it would take about {} per case on each side to decide",
                    counted(more, "more trial")
                )
            }
            (Conclusion::Inconclusive, None) => "inconclusive".to_owned(),
            (verdict, _) => verdict.to_string() + &cases_that_are(verdict),
        };
        format!("{candidate} against {control}: {}, {verdict}", difference(&self.estimate))
    }

    pub(super) fn remarks(&self) -> Vec<Note> {
        let is_scripted = self.cases.iter().any(|case| case.arms[1].replies == Replies::Script);
        let own = is_scripted
            .then(|| (Level::Note, "a script's tokens and cost are estimates".to_owned()));
        with_common_remarks(
            &self.header,
            self.cases.iter().map(|it| &it.arms[1]),
            Vec::from_iter(own),
        )
    }
}

impl Mutation {
    /// "3 caught, 2 survived, 0 inconclusive".
    pub(super) fn conclusion(&self) -> String {
        let counts = [MutantOutcome::Caught, MutantOutcome::Survived, MutantOutcome::Inconclusive]
            .map(|outcome| format!("{} {outcome}", self.count(outcome)));
        let [caught, mut survived, inconclusive] = counts;
        if let unreached @ 1.. = self.mutants.iter().filter(|it| it.unreached).count() {
            survived += &format!(" ({unreached} unreached)");
        }
        format!("{}: {caught}, {survived}, {inconclusive}", self.subject)
    }

    pub(super) fn remarks(&self) -> Vec<Note> {
        let screening = (self.screening_trials > 0).then(|| {
            let trials = counted(self.screening_trials, "trial");
            let meaning =
                "A surviving mutant may have passed only in combination with others; --exhaustive \
                 tries each one separately";
            (Level::Note, format!("{trials} screened the mutants in groups. {meaning}"))
        });
        with_common_remarks(&self.header, &self.baseline, Vec::from_iter(screening))
    }

    /// For `--list`: the mutants of each file, and what trying them takes.
    pub fn listing(&self) -> String {
        let mut files = IndexMap::<&str, IndexMap<Operator, usize>>::new();
        for Tried { mutant, .. } in &self.mutants {
            *files.entry(&mutant.file).or_default().entry(mutant.operator).or_default() += 1;
        }
        let mut out = String::new();
        for (file, kinds) in files {
            let kinds = kinds.iter().map(|(operator, count)| format!("{count} {operator}"));
            let _ = writeln!(out, "{file}: {}", Vec::from_iter(kinds).join(", "));
        }
        for note in &self.header.notes {
            let _ = writeln!(out, "note: {note}");
        }
        let Amount { most_trials, expected_trials, most_cost, expected_cost } = self.forecast;
        let mutants = counted(self.mutants.len(), "mutant");
        let _ = writeln!(
            out,
            "\n{mutants}; at most {}, and about {expected_trials} expected",
            counted(most_trials, "trial")
        );
        out += &match (most_cost, expected_cost) {
            (Some(0.0), _) => "They cost nothing.".to_owned(),
            (Some(most), Some(expected)) => format!(
                "At the cost of recent trials: at most ${most:.2}, and about ${expected:.2} expected."
            ),
            _ => "Their cost cannot be estimated without a recording and a price for the model."
                .to_owned(),
        };
        printable(&out)
    }
}

impl Tried {
    /// "drop-rule  SKILL.md:7".
    pub(super) fn title(&self) -> String {
        format!("{}  {}:{}", self.mutant.operator, self.mutant.file, self.mutant.line)
    }

    /// Its outcome, in a word.
    pub(super) fn fate(&self) -> Option<String> {
        if self.unreached {
            Some("unreached".to_owned())
        } else {
            self.outcome.map(|it| it.to_string())
        }
    }

    /// What its fate means.
    pub(super) fn explanation(&self) -> Option<String> {
        let weight = match self.mutant.operator {
            Operator::BreakScript => "this script is not needed".to_owned(),
            _ => format!(
                "this text is not needed (it costs about {} on every load)",
                counted(self.mutant.tokens, "token")
            ),
        };
        match self.outcome? {
            MutantOutcome::Survived if self.unreached => Some(
                "no trial used this part, so the mutant was not run; write a case that needs it"
                    .to_owned(),
            ),
            MutantOutcome::Survived => Some(format!("either {weight}, or a test is missing")),
            MutantOutcome::Caught => Some(format!("by {}", self.reason.as_ref()?)),
            MutantOutcome::Inconclusive => self.reason.clone(),
        }
    }
}

impl TextStyle {
    pub fn comparison(self, comparison: &Comparison) -> String {
        if comparison.is_of_drift() {
            return self.drift(comparison);
        }
        let names = comparison.arms.each_ref().map(|arm| printable(&arm.name));
        let width = names.iter().map(|name| name.chars().count()).max().unwrap_or(0);
        let mut out = String::new();
        for CaseComparison { estimate, arms, .. } in &comparison.cases {
            let verdict = self.verdict(estimate.verdict);
            let title = self.title(&arms[1]);
            let _ =
                writeln!(out, "{verdict}  {title}  {}  {}", arms[1].replies, difference(estimate));
            for (name, arm) in names.iter().zip(arms) {
                let figures =
                    figures(arm.passed, arm.graded, arm.trials.len(), arm.usage, arm.seconds());
                let _ = writeln!(out, "  {name:width$}  {figures}");
            }
        }
        let verdict = self.verdict(comparison.estimate.verdict);
        let _ = writeln!(out, "\n{verdict}  {}", printable(&comparison.conclusion()));
        if comparison.cases.len() > 1 {
            for (name, arm) in names.iter().zip(&comparison.arms) {
                let figures = figures(arm.passed, arm.graded, arm.trials, arm.usage, arm.seconds);
                let _ = writeln!(out, "  {name:width$}  {figures}");
            }
        }
        let trials = counted(comparison.arms.iter().map(|arm| arm.trials).sum(), "trial");
        let totals = format!("{trials}; {}", spending(&comparison.header));
        let conclusion = comparison.estimate.verdict;
        // "passed: inconclusive" would read as a contradiction.
        if conclusion == Conclusion::Inconclusive && comparison.header.exit == Exit::Passed {
            return out + &lines_of(&comparison.remarks()) + &format!("{conclusion}: {totals}\n");
        }
        let totals = format!("{conclusion}; {totals}");
        out + &self.ending(&comparison.header, &comparison.remarks(), &totals)
    }

    fn verdict(self, verdict: Conclusion) -> String {
        let colour = match verdict {
            Conclusion::Better | Conclusion::Same => AnsiColor::Green,
            Conclusion::Worse => AnsiColor::Red,
            Conclusion::Inconclusive => AnsiColor::Yellow,
        };
        self.paint(colour, &verdict.to_string().to_uppercase())
    }

    /// Its fate and its place, the lines that it changes, and what that means.
    pub fn mutant(self, tried: &Tried) -> String {
        const SHOWN_LINES: usize = 6;
        let outcome = tried.fate().map(|fate| {
            let colour = if tried.outcome == Some(MutantOutcome::Caught) {
                AnsiColor::Green
            } else {
                AnsiColor::Yellow
            };
            self.paint(colour, &fate.to_uppercase()) + "  "
        });
        let changed = tried
            .mutant
            .diff
            .lines()
            .skip(2)
            .filter(|it| it.starts_with(['-', '+']) && it.len() > 1);
        let mut lines = Vec::from_iter(changed.map(|line| clip(line, 160)));
        if let hidden @ 2.. = lines.len().saturating_sub(SHOWN_LINES) {
            lines.splice(SHOWN_LINES.., [format!("… {hidden} more lines")]);
        }
        lines.extend(tried.explanation());
        outcome.unwrap_or_default()
            + &printable(&format!("{}\n{}", tried.title(), indent(&lines.join("\n"), 2)))
    }

    pub fn mutation(self, mutation: &Mutation) -> String {
        let totals = format!("{}; {}", mutation.conclusion(), spending(&mutation.header));
        self.ending(&mutation.header, &mutation.remarks(), &totals)
    }
}

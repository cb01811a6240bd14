//! The results of `compare --drift` as text.

use std::fmt::Write;

use anstyle::AnsiColor;

use super::experiments::difference;
use super::terminal::{TextStyle, spending, trial_details};
use crate::experiment::{CaseComparison, Cause, Comparison, Conclusion};
use crate::history::drift::Standing;
use crate::suite::{CaseResult, Exit};
use crate::util::text::{command_on, counted, indent, printable};
use crate::verdict::{Grounds, Outcome};

/// What a case or a run of `compare --drift` is labelled with.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub(super) enum Label {
    Steady,
    Suspect,
    Unmeasured,
    /// It has not dropped, but had a failure of a kind that is never allowed.
    Failed,
    Dropped,
}

impl Label {
    fn of(standing: Option<Standing>, verdict: Conclusion) -> Self {
        match standing {
            None => Self::Unmeasured,
            Some(Standing::Dropped) => Self::Dropped,
            Some(_) if verdict == Conclusion::Worse => Self::Failed,
            Some(Standing::Suspect) => Self::Suspect,
            Some(Standing::Steady) => Self::Steady,
        }
    }
}

fn counts(result: &CaseResult) -> String {
    format!("{}/{}", result.passed, result.graded)
}

impl Cause {
    fn sentence(self) -> &'static str {
        match self {
            Self::Model => {
                "the model; the pass rate also drops without a newer CLI or newer project files"
            }
            Self::ModelOrDeferredEdit => {
                "the model, or an edit that was deferred since the recording"
            }
            Self::Cli => "the CLI; the version that made the recording still passes",
            Self::Tree => "the project's files; the case still passes at its `revision`",
            Self::CliAndTree => {
                "the CLI and the project's files together; neither causes the drop alone"
            }
            Self::NotReproduced => {
                "none found; the drop did not happen again, so it may have been chance"
            }
            Self::Unknown => "unknown; the extra trials were inconclusive",
        }
    }
}

impl CaseComparison {
    pub(super) fn drift_label(&self) -> Label {
        Label::of(self.standing, self.estimate.verdict)
    }

    /// "1/6 live, against 15/15".
    pub(super) fn drift_counts(&self) -> String {
        format!("{} live, against {}", counts(&self.arms[1]), counts(&self.arms[0]))
    }

    /// Why one failure is enough, and what the search for a cause found.
    pub(super) fn drift_findings(&self) -> Vec<String> {
        let mut lines = Vec::new();
        match self.arms[1].grounds {
            Some(Grounds::Critical) => {
                lines.push("the case is critical, so one failed trial fails it".into())
            }
            Some(Grounds::Prohibition) => {
                lines.push("a trial broke a `none` check, which fails the case".into())
            }
            _ => {}
        }
        for rerun in &self.reruns {
            let version = &rerun.result.basis.agent_version;
            lines.push(format!("rerun {} ({version}): {}", rerun.setup, counts(&rerun.result)));
        }
        lines.extend(self.cause.map(|cause| format!("cause: {}", cause.sentence())));
        lines
    }
}

impl Comparison {
    pub(super) fn drift_label(&self) -> Label {
        let worst = self.cases.iter().map(|case| case.standing).fold(self.standing, Option::max);
        let is_measured =
            self.header.exit == Exit::Passed || self.estimate.verdict == Conclusion::Worse;
        Label::of(worst.filter(|_| is_measured && !self.cases.is_empty()), self.estimate.verdict)
    }

    pub(super) fn drift_conclusion(&self) -> String {
        let [baseline, live] = &self.arms;
        if live.graded == 0 {
            return "no live trial was graded".to_owned();
        }
        let dropped = self.cases.iter().filter(|case| case.standing == Some(Standing::Dropped));
        let dropped = Vec::from_iter(dropped.map(|case| &*case.id)).join(", ");
        let finding = match (self.standing, dropped.is_empty()) {
            (Some(Standing::Dropped), true) => "the suite dropped".to_owned(),
            (Some(Standing::Dropped), false) => format!("{dropped} dropped, and so did the suite"),
            (_, false) => format!("{dropped} dropped; over all cases"),
            (Some(Standing::Suspect), true) => {
                "the suite's pass rate is lower, but that may be chance".to_owned()
            }
            (_, true) => "no drop was found".to_owned(),
        };
        let mut text = format!(
            "{finding}: {}/{} live, against {}/{}; {}",
            live.passed,
            live.graded,
            baseline.passed,
            baseline.graded,
            difference(&self.estimate)
        );
        text.extend(self.cause.map(|cause| format!("\ncause: {}", cause.sentence())));
        text
    }
}

impl TextStyle {
    pub(super) fn drift(self, comparison: &Comparison) -> String {
        let mut cases = Vec::from_iter(&comparison.cases);
        // Those that need a look come last, beside the conclusion.
        cases.sort_by_key(|case| case.drift_label());
        let mut out = String::new();
        for case in cases {
            let live = &case.arms[1];
            let label = self.label(case.drift_label());
            let _ = writeln!(out, "{label}  {}  {}", self.title(live), case.drift_counts());
            let mut lines = case.drift_findings();
            let needs_look = case.drift_label() != Label::Steady;
            let failure = live.trials.iter().find(|trial| trial.outcome == Outcome::Fail);
            if let Some(trial) = failure.filter(|_| needs_look) {
                lines.insert(0, trial_details(trial).trim_end().to_owned());
                lines.extend(live.owner.as_ref().map(|owner| format!("owner: {owner}")));
                lines.push(command_on("show", &trial.dir.to_string_lossy(), ""));
            }
            out += &indent(&printable(&lines.join("\n")), 2);
        }
        let label = comparison.drift_label();
        let conclusion = indent(&printable(&comparison.drift_conclusion()), 2);
        let _ = writeln!(out, "\n{}  {}", self.label(label), conclusion.trim());
        let reruns = comparison.cases.iter().flat_map(|case| &case.reruns);
        let trials =
            comparison.arms[1].trials + reruns.map(|it| it.result.trials.len()).sum::<usize>();
        let totals =
            format!("{label}; {}; {}", counted(trials, "live trial"), spending(&comparison.header));
        out + &self.ending(&comparison.header, &comparison.remarks(), &totals)
    }

    fn label(self, label: Label) -> String {
        let colour = match label {
            Label::Steady => AnsiColor::Green,
            Label::Suspect => AnsiColor::Yellow,
            _ => AnsiColor::Red,
        };
        self.paint(colour, &label.to_string().to_uppercase())
    }
}

//! Results as text: what broke, the evidence, and what to do next.

use std::fmt::Write;

use anstyle::{AnsiColor, Style};

use crate::pin::PinState;
use crate::recording::Endpoint;
use crate::run::Replies;
use crate::suite::{CaseResult, Exit, Results, Verdict};
use crate::text::{counted, indent, printable, shell_quote};
use crate::trial::{Outcome, TrialResult};

/// How many different failures of one case are shown.
const MAX_FAILURES: usize = 3;

#[derive(Clone, Copy, Default)]
pub(crate) struct Look {
    pub colour: bool,
    /// Name the agent and the model, when a run has several.
    pub matrix: bool,
}

impl Look {
    fn paint(self, colour: AnsiColor, text: &str) -> String {
        let style = if self.colour { colour.on_default().bold() } else { Style::new() };
        format!("{style}{text}{style:#}")
    }

    pub fn title(self, case: &CaseResult) -> String {
        printable(&if self.matrix {
            format!("{} [{} {}]", case.id, case.agent, case.model)
        } else {
            case.id.clone()
        })
    }

    pub fn case(self, case: &CaseResult) -> String {
        let colour = match case.verdict {
            Verdict::Pass => AnsiColor::Green,
            Verdict::Unstable | Verdict::Stale => AnsiColor::Yellow,
            Verdict::Fail | Verdict::Error => AnsiColor::Red,
        };
        let verdict = self.paint(colour, &case.verdict.to_string().to_uppercase());
        format!("{verdict}  {}  {}\n{}", self.title(case), tally(case), indent(&details(case), 2))
    }

    pub fn summary(self, results: &Results) -> String {
        let mut out: String = remarks(results)
            .iter()
            .map(|(level, text)| format!("{level}: {}\n", printable(text)))
            .collect();
        let (colour, word) = match results.exit {
            Exit::Passed => (AnsiColor::Green, "passed"),
            Exit::Failed => (AnsiColor::Red, "failed"),
            Exit::Stale => (AnsiColor::Yellow, "out of date"),
            Exit::Interrupted => (AnsiColor::Yellow, "interrupted"),
            Exit::Usage | Exit::Unmeasured => (AnsiColor::Red, "could not measure"),
        };
        let _ = writeln!(out, "{}: {}", self.paint(colour, word), totals(results));
        out
    }
}

/// "2/3 live  (95%: 21-94%)".
pub(crate) fn tally(case: &CaseResult) -> String {
    let mut out = format!("{}/{} {}", case.passed, case.graded, case.replies);
    if case.endpoint == Some(Endpoint::Custom) {
        out += " (custom endpoint)";
    }
    if case.judged {
        out += ", judged";
    }
    let partial = case.trials.iter().filter(|trial| trial.partial).count();
    if partial > 0 {
        let _ = write!(out, ", {partial} partial");
    }
    // Repeating a script samples nothing, so an interval would suggest what was not measured.
    if let Some([low, high]) = case.interval.filter(|_| case.replies != Replies::Script) {
        let _ = write!(out, "  (95%: {:.0}-{:.0}%)", low * 100.0, high * 100.0);
    }
    let k = case.pass_at_k.len().min(3);
    if k > 1 && 0 < case.passed && case.passed < case.graded {
        let _ = write!(
            out,
            "  pass@{k} {:.0}%  pass^{k} {:.0}%",
            case.pass_at_k[k - 1] * 100.0,
            case.pass_all_k[k - 1] * 100.0
        );
    }
    if case.trials.len() > case.graded && case.verdict != Verdict::Stale {
        let _ = write!(out, "  {} not graded", case.trials.len() - case.graded);
    }
    if case.replies == Replies::Live && case.usage.requests > 0 {
        let _ = write!(out, "  {}", case.usage);
    }
    out
}

/// Why a case did not pass, and its warnings.
pub(crate) fn details(case: &CaseResult) -> String {
    let mut out = String::new();
    let mut failures: indexmap::IndexMap<String, Vec<&TrialResult>> = indexmap::IndexMap::new();
    for trial in case
        .trials
        .iter()
        .filter(|trial| trial.outcome != Outcome::Pass && case.verdict != Verdict::Pass)
    {
        failures.entry(trial_details(trial)).or_default().push(trial);
    }
    for (text, trials) in failures.iter().take(MAX_FAILURES) {
        if trials.len() < case.trials.len() {
            let numbers: Vec<String> = trials.iter().map(|trial| trial.trial.to_string()).collect();
            let _ = writeln!(out, "trial {}:", numbers.join(", "));
        }
        out += text;
    }
    let unrun =
        (case.verdict == Verdict::Error && case.trials.is_empty()).then(|| "not run".to_owned());
    out.extend(case.reason.clone().or(unrun).map(|reason| reason + "\n"));
    out.extend(case.warnings.iter().map(|warning| format!("warning: {warning}\n")));
    out.extend(
        case.owner
            .iter()
            .filter(|_| case.verdict != Verdict::Pass)
            .map(|owner| format!("owner: {owner}\n")),
    );
    if let Some(first) = failures.values().flatten().next() {
        let _ = match (case.verdict, &case.file) {
            (Verdict::Stale, Some(_)) => {
                writeln!(out, "skilljig test {} --mode record", shell_quote(&case.id))
            }
            (Verdict::Stale, None) => writeln!(out, "SKILLJIG_MODE=record cargo test"),
            (_, Some(_)) => writeln!(out, "skilljig show {}", shell_quote(&case.id)),
            (_, None) => writeln!(out, "skilljig show {}", first.dir.display()),
        };
    }
    printable(&out)
}

pub(crate) fn trial_details(trial: &TrialResult) -> String {
    let tree = trial.checks.as_ref().map(|checks| checks.render()).unwrap_or_default();
    let is_told_by_tree =
        trial.checks.as_ref().is_some_and(|checks| Some(checks.culprit()) == trial.reason);
    let reason = trial.reason.iter().filter(|_| !is_told_by_tree).cloned();
    let drift = trial
        .drift
        .iter()
        .filter(|_| trial.outcome == Outcome::Fail)
        .flat_map(|drift| drift.differences());
    tree + &reason
        .chain(drift.map(|difference| format!("in the replay, {difference}")))
        .map(|line| line + "\n")
        .collect::<String>()
}

/// What concerns the run as a whole, each with its level.
pub(crate) fn remarks(results: &Results) -> Vec<(&'static str, String)> {
    let pins = |state| results.pins.iter().filter(move |pin| pin.state == state);
    let mut remarks: Vec<_> = results.notes.iter().map(|note| ("note", note.clone())).collect();
    remarks.extend(results.triggers.iter().map(|score| ("triggers", score.to_string())));
    let unpinned: Vec<&str> = pins(PinState::Unpinned).map(|pin| &*pin.name).collect();
    if !unpinned.is_empty() {
        remarks.push((
            "note",
            format!("not pinned: {}; `skilljig bless` pins what passes", unpinned.join(", ")),
        ));
    }
    let scripted = results
        .cases
        .iter()
        .filter(|case| case.replies == Replies::Script && !case.trials.is_empty())
        .count();
    if scripted > 0 {
        let cases = counted(scripted, "case");
        remarks.push(("note", format!("{cases} got scripted replies, which test the plumbing and not what a model would do")));
    }
    let in_rust = results.cases.iter().any(|case| case.file.is_none());
    let bless = if in_rust { "skilljig bless -- cargo test" } else { "skilljig bless" };
    remarks.extend(
        pins(PinState::Changed)
            .map(|pin| ("error", format!("{pin}\nhelp: if the change is meant, run `{bless}`"))),
    );
    let by_gate =
        results.gate.failure(&results.cases).filter(|_| results.gate.min_pass_rate.is_some());
    remarks.extend(by_gate.into_iter().chain(results.error.clone()).map(|error| ("error", error)));
    if results.exit == Exit::Interrupted {
        remarks.push((
            "note",
            "finished trials are kept; `skilljig test --resume` runs the rest".to_owned(),
        ));
    }
    remarks
}

/// "3 pass, 1 fail; 12 trials; spent 1200 tokens, $0.0100".
pub(crate) fn totals(results: &Results) -> String {
    let verdicts =
        [Verdict::Pass, Verdict::Unstable, Verdict::Fail, Verdict::Error, Verdict::Stale]
            .into_iter()
            .filter_map(|verdict| {
                let cases = results.cases.iter().filter(|case| case.verdict == verdict).count();
                (cases > 0).then(|| format!("{cases} {verdict}"))
            });
    let verdicts = Some(Vec::from_iter(verdicts).join(", "))
        .filter(|list| !list.is_empty())
        .unwrap_or("no cases".to_owned());
    let trials = counted(results.cases.iter().map(|case| case.trials.len()).sum(), "trial");
    let spent = if results.spent.requests == 0 {
        "nothing spent".to_owned()
    } else {
        format!("spent {}", results.spent)
    };
    format!("{verdicts}; {trials}; {spent}")
}

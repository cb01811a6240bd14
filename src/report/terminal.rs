//! Results as text: what broke, the evidence, and what to do next.

use std::borrow::Cow;
use std::collections::HashMap;
use std::fmt::Write;

use anstyle::{AnsiColor, Style};

use crate::pin::{PinReport, PinState};
use crate::recording::Endpoint;
use crate::run::{Replies, Usage};
use crate::suite::{CaseResult, Exit, Header, Results};
use crate::util::text::{command_on, counted, indent, printable};
use crate::verdict::{Grounds, Outcome, TrialResult, Verdict};

/// How many different failures of one case are shown.
const MAX_FAILURES: usize = 3;

#[derive(Clone, Copy, Default)]
pub(crate) struct TextStyle {
    pub colour: bool,
    /// Name the agent and the model, when a run has several.
    pub matrix: bool,
}

impl TextStyle {
    pub fn paint(self, colour: AnsiColor, text: &str) -> String {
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
            _ if case.summary().failed_as_known() => AnsiColor::Yellow,
            Verdict::Pass => AnsiColor::Green,
            Verdict::Unstable | Verdict::Stale | Verdict::Ran => AnsiColor::Yellow,
            _ => AnsiColor::Red,
        };
        let verdict = self.paint(colour, &case.verdict.to_string().to_uppercase());
        format!("{verdict}  {}  {}\n{}", self.title(case), tally(case), indent(&details(case), 2))
    }

    pub fn summary(self, results: &Results) -> String {
        let is_open = results.cases.iter().any(|case| case.verdict == Verdict::Ran);
        if is_open && results.header.exit == Exit::Passed {
            return lines_of(&remarks(results));
        }
        self.ending(&results.header, &remarks(results), &totals(results))
    }

    /// The end of a bless: the `lines` on its subjects, and one conclusion, which is about the pins.
    pub fn summary_of_bless(self, results: &Results, lines: &str, exit: Exit) -> String {
        let conclusion = match exit {
            Exit::Passed => self.paint(AnsiColor::Green, "blessed"),
            _ => self.paint(AnsiColor::Red, "not blessed"),
        };
        let totals = printable(&totals(results));
        format!("{}{lines}\n{conclusion}: {totals}\n", lines_of(&remarks(results)))
    }

    /// The last lines of any run: what concerns it as a whole, how it ended, and its `totals`.
    pub fn ending(self, header: &Header, remarks: &[Note], totals: &str) -> String {
        let mut out = lines_of(remarks);
        let colour = match header.exit {
            Exit::Passed => AnsiColor::Green,
            Exit::Stale | Exit::Interrupted => AnsiColor::Yellow,
            Exit::Failed | Exit::Usage | Exit::Unmeasured => AnsiColor::Red,
        };
        let _ =
            writeln!(out, "{}: {}", self.paint(colour, exit_word(header.exit)), printable(totals));
        out
    }
}

pub(super) fn lines_of(remarks: &[Note]) -> String {
    remarks.iter().map(|(level, text)| format!("{level}: {}\n", printable(text))).collect()
}

/// The long errors that were shown, such as a build's log, each with the case that it was shown for.
#[derive(Default)]
pub(crate) struct ShownErrors(HashMap<String, String>);

impl ShownErrors {
    /// `case`, with a pointer in place of an error that was shown before.
    pub fn abridge<'a>(&mut self, case: &'a CaseResult, style: TextStyle) -> Cow<'a, CaseResult> {
        // A cause and its remedy take two lines, which are worth repeating.
        let Some(error) = case.reason.as_ref().filter(|error| error.lines().count() > 2) else {
            return Cow::Borrowed(case);
        };
        if let Some(first) = self.0.get(error) {
            let reason = Some(format!("the same error as for {first}"));
            return Cow::Owned(CaseResult { reason, ..case.clone() });
        }
        self.0.insert(error.clone(), style.title(case));
        Cow::Borrowed(case)
    }
}

pub(crate) fn exit_word(exit: Exit) -> &'static str {
    match exit {
        Exit::Passed => "passed",
        Exit::Failed => "failed",
        Exit::Stale => "out of date",
        Exit::Interrupted => "interrupted",
        Exit::Usage | Exit::Unmeasured => "could not measure",
    }
}

/// "3/3 replay", or "6/7 live  (95%: 49-97%)".
pub(crate) fn tally(case: &CaseResult) -> String {
    if case.verdict == Verdict::Ran {
        return format!("{}; the test's own assertions decide the result", case.replies);
    }
    let mut out = format!("{}/{} {}", case.passed, case.graded, case.replies);
    if case.endpoint == Some(Endpoint::Custom) {
        out += " (custom endpoint)";
    }
    if let earlier @ 1.. = case.trials.len() - case.own_trials().count() {
        let _ = write!(out, ", {earlier} of them from earlier runs");
    }
    out += &case.discarded.suffix();
    if case.trials.iter().any(|trial| !trial.unseen_edits.is_empty()) {
        out += ", recorded before a deferred edit";
    }
    if case.expected_failure.is_some() {
        out += ", expected to fail";
    }
    if case.judged {
        out += ", judged";
    }
    let persona = case.own_trials().flat_map(|trial| &trial.persona);
    if let Some(reply) = persona.clone().next() {
        let _ = write!(out, ", user played by {}", printable(&reply.model));
        if case.replies == Replies::Live {
            let _ = write!(out, " ({})", persona.map(|reply| reply.usage).sum::<Usage>());
        }
    }
    if let Some(score) = case.score {
        let _ = write!(out, ", score {score:.2}");
    }
    let partial = case.trials.iter().filter(|trial| trial.partial).count();
    if partial > 0 {
        let _ = write!(out, ", {partial} partial");
    }
    out += &estimates(case);
    if case.trials.len() > case.graded && case.verdict != Verdict::Stale {
        let _ = write!(out, "  {} not graded", case.trials.len() - case.graded);
    }
    if case.restarts() > 0 {
        let _ = write!(out, "  {} restarted", case.restarts());
    }
    let usage: Usage = case.own_trials().map(|trial| trial.usage).sum();
    if case.replies == Replies::Live && usage.requests > 0 {
        let _ = write!(out, "  {usage}");
    }
    out
}

/// The interval, pass@k and pass^k, for a case whose verdict depends on how often it passes.
fn estimates(case: &CaseResult) -> String {
    let mut out = String::new();
    let is_mixed = 0 < case.passed && case.passed < case.graded;
    let one_failure_decides =
        matches!(case.grounds, Some(Grounds::Prohibition | Grounds::Critical));
    // Repeating a script samples nothing, so an interval would suggest what was not measured.
    if !is_mixed || one_failure_decides || case.replies == Replies::Script {
        return out;
    }
    if let Some([low, high]) = case.interval {
        let _ = write!(out, "  (95%: {:.0}-{:.0}%)", low * 100.0, high * 100.0);
    }
    // When a failure added trials, the line below the result already says what they showed.
    let added_trials =
        matches!(case.grounds, Some(Grounds::Reliable | Grounds::Unreliable | Grounds::Undecided));
    let k = case.pass_at_k.len().min(3);
    if k > 1 && !added_trials {
        let _ = write!(
            out,
            "  pass@{k} {:.0}%  pass^{k} {:.0}%",
            case.pass_at_k[k - 1] * 100.0,
            case.pass_all_k[k - 1] * 100.0
        );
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
    out.extend(grounds(case));
    let unrun =
        (case.verdict == Verdict::Error && case.trials.is_empty()).then(|| "not run".to_owned());
    out.extend(case.reason.clone().or(unrun).map(|reason| reason + "\n"));
    let unanswered = case.trials.iter().filter_map(|trial| trial.unanswered.as_ref());
    for question in indexmap::IndexSet::<&String>::from_iter(unanswered).iter().take(MAX_FAILURES) {
        let _ = writeln!(out, "unanswered: {question}");
    }
    if case.tolerated_by_test {
        out += "this case does not fail the run, because its Rust test passed\n";
    } else if let Some(reason) = &case.known_failure {
        let _ = writeln!(out, "known failure: {reason}");
    }
    out.extend(case.warnings.iter().map(|warning| format!("warning: {warning}\n")));
    // A stale recording is for whoever made the change.
    if !matches!(case.verdict, Verdict::Pass | Verdict::Stale)
        && let Some(owner) = &case.owner
    {
        let _ = writeln!(out, "owner: {owner}");
    }
    if !failures.is_empty() {
        let is_stale = case.verdict == Verdict::Stale;
        let command = if is_stale && case.basis.latest {
            // A new recording would be made at the `revision` again, and change nothing.
            command_on("compare --drift --latest", &case.id, "")
        } else if is_stale {
            case.summary().command_to_record()
        } else {
            case.summary().command_to_show()
        };
        let _ = writeln!(out, "{command}");
    }
    printable(&out)
}

/// Why a case has its verdict, and why it got more trials than usual.
fn grounds(case: &CaseResult) -> Option<String> {
    let first_failure = case.trials.iter().find(|trial| trial.outcome == Outcome::Fail);
    let number = first_failure.map_or(0, |trial| trial.trial);
    let passes = format!("{} of {}", case.passed, counted(case.graded, "trial"));
    // A script goes the same way each time, so one failure says it all.
    if case.replies == Replies::Script && case.passed == 0 {
        return None;
    }
    Some(match case.grounds? {
        Grounds::Prohibition => {
            "a `none` check is a prohibition, so the case fails if any trial breaks it; set a \
             `threshold` to allow some failures\n"
                .to_owned()
        }
        Grounds::FixedCount => {
            "`trials` is set without a `threshold`, so every trial must pass\n".to_owned()
        }
        Grounds::Critical => "the case is critical, so one failed trial fails it\n".to_owned(),
        Grounds::Reliable => {
            let reason = first_failure.and_then(|trial| trial.reason.as_deref()?.lines().next());
            format!(
                "trial {number}: {}\nmore trials were run after that failure; {passes} passed, \
                 which shows that the case is reliable\n",
                reason.unwrap_or("failed")
            )
        }
        Grounds::Unreliable => format!(
            "more trials were run after trial {number} failed; {passes} passed, which shows that \
             the case is not reliable\n"
        ),
        Grounds::Undecided => format!(
            "{passes} passed; more trials are needed to show whether the case is reliable\n"
        ),
    })
}

pub(crate) fn trial_details(trial: &TrialResult) -> String {
    let mut details = trial.checks.as_ref().map(|checks| checks.render()).unwrap_or_default();
    let culprit = trial.checks.as_ref().map(|checks| checks.culprit());
    // The tree has already shown the check that is to blame.
    if let Some(reason) = &trial.reason
        && trial.reason != culprit
    {
        let _ = writeln!(details, "{reason}");
    }
    if trial.outcome == Outcome::Fail
        && let Some(drift) = &trial.drift
    {
        for difference in drift.differences() {
            let _ = writeln!(details, "in the replay, {difference}");
        }
    }
    details
}

/// What a remark is labelled with.
#[derive(Clone, Copy, Debug, PartialEq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub(crate) enum Level {
    Triggers,
    Note,
    Warning,
    Error,
}

pub(crate) type Note = (Level, String);

/// What concerns the run as a whole.
pub(crate) fn remarks(results: &Results) -> Vec<Note> {
    let pins = |state| results.pins.iter().filter(move |pin| pin.state == state);
    let mut own =
        Vec::from_iter(results.triggers.iter().map(|it| (Level::Triggers, it.to_string())));
    let is_fixed =
        |case: &&CaseResult| case.known_failure.is_some() && case.verdict == Verdict::Pass;
    for CaseResult { id, .. } in results.cases.iter().filter(is_fixed) {
        let note = format!(
            "{id} is marked as a known failure, but it passed; if it keeps passing, remove \
             `known_failure` from the case"
        );
        own.push((Level::Note, note));
    }
    let in_rust = results.cases.iter().any(|case| case.file.is_none());
    let tests = if in_rust { " -- cargo test" } else { "" };
    let unpinned = Vec::from_iter(pins(PinState::Unpinned).map(PinReport::title)).join(", ");
    if !unpinned.is_empty() {
        own.push((
            Level::Note,
            format!("not pinned: {unpinned}; run `skilljig bless{tests}` to pin what passes"),
        ));
    }
    for pin in results.pins.iter().filter(|pin| !pin.deferred.is_empty()) {
        let (files, command) = (pin.deferred_files(), pin.command_to_settle());
        own.push((
            Level::Note,
            format!("{}: deferred: {files}; run `{command}` to test the deferred edits", pin.name),
        ));
    }
    for pin in pins(PinState::Changed) {
        // A result that was read from a file does not know what it tests.
        let covers_it = |case: &&CaseResult| {
            case.subjects.is_empty() || case.subjects.iter().any(|it| it.name == pin.name)
        };
        let mut covering = results.cases.iter().filter(covers_it);
        let is_stale = covering.any(|case| case.verdict == Verdict::Stale);
        let bless = pin.bless_command_for(is_stale, in_rust);
        let remedy = if results.cases.iter().any(|case| case.verdict == Verdict::Ran) {
            format!(
                "the test's assertions have not run, so this edit may have broken the skill; `{bless}` runs them"
            )
        } else if is_stale && pin.is_reworded {
            format!("if the change is intended, run `{bless}`; {}", pin.advice_without_key(in_rust))
        } else {
            format!("if the change is intended, run `{bless}`")
        };
        own.push((Level::Error, format!("{pin}\nhelp: {remedy}")));
    }
    let by_gate = results.gate.min_pass_rate.and_then(|_| results.gate_failure());
    own.extend(by_gate.map(|failure| (Level::Error, failure.to_string())));
    with_common_remarks(&results.header, &results.cases, own)
}

/// `own` remarks, among those that any kind of run can call for.
pub(crate) fn with_common_remarks<'a>(
    header: &Header,
    cases: impl IntoIterator<Item = &'a CaseResult>,
    own: Vec<Note>,
) -> Vec<Note> {
    let mut remarks = Vec::from_iter(header.notes.iter().map(|note| (Level::Note, note.clone())));
    let is_scripted =
        |case: &&CaseResult| case.replies == Replies::Script && !case.trials.is_empty();
    if let scripted @ 1.. = cases.into_iter().filter(is_scripted).count() {
        let caveat =
            "got scripted replies, which test the setup but not what a real model would do";
        remarks.push((Level::Note, format!("{} {caveat}", counted(scripted, "case"))));
    }
    remarks.extend(own.into_iter().chain(header.error.clone().map(|error| (Level::Error, error))));
    remarks
}

/// "3 pass, 1 fail; 12 trials; spent 1200 tokens, $0.0100".
pub(crate) fn totals(results: &Results) -> String {
    let (known, others): (Vec<_>, Vec<_>) =
        results.cases.iter().partition(|case| case.summary().is_excused());
    let verdicts = [
        Verdict::Pass,
        Verdict::Ran,
        Verdict::Unstable,
        Verdict::Fail,
        Verdict::Error,
        Verdict::Stale,
    ]
    .into_iter()
    .filter_map(|verdict| {
        let cases = others.iter().filter(|case| case.verdict == verdict).count();
        (cases > 0).then(|| format!("{cases} {verdict}"))
    })
    .chain((!known.is_empty()).then(|| counted(known.len(), "known failure")));
    let verdicts = Some(Vec::from_iter(verdicts).join(", "))
        .filter(|list| !list.is_empty())
        .unwrap_or("no cases".to_owned());
    let trials = counted(results.cases.iter().map(|case| case.trials.len()).sum(), "trial");
    format!("{verdicts}; {trials}; {}", spending(&results.header))
}

pub(crate) fn spending(header: &Header) -> String {
    match header.spent.requests {
        0 => "nothing spent".to_owned(),
        _ => format!("spent {}", header.spent),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::verdict::Gate;

    fn with_grounds(id: &str, verdict: Verdict, signs: &str, grounds: Grounds) -> CaseResult {
        CaseResult { grounds: Some(grounds), ..CaseResult::example(id, verdict, signs) }
    }

    fn printed(cases: Vec<CaseResult>, gate: Gate) -> String {
        let style = TextStyle::default();
        let results = Results::new(Header::default(), Vec::new(), cases, gate);
        let cases: String = results.cases.iter().map(|case| style.case(case)).collect();
        cases + &style.summary(&results)
    }

    #[test]
    fn each_verdict_comes_with_its_evidence_and_the_next_command() {
        let cases = vec![
            CaseResult::example("sound", Verdict::Pass, "+++"),
            with_grounds("slipped", Verdict::Pass, "+-+++++", Grounds::Reliable),
            with_grounds("counted", Verdict::Unstable, "+-+", Grounds::FixedCount),
            with_grounds("leaked", Verdict::Fail, "+-", Grounds::Prohibition),
            with_grounds("unreliable", Verdict::Fail, "+----", Grounds::Unreliable),
            CaseResult::example("broken", Verdict::Error, "+?"),
        ];
        insta::assert_snapshot!(printed(cases, Gate::default()));
    }

    #[test]
    fn known_failures_are_counted_apart_and_the_gate_names_a_critical_case() {
        let known_failure = Some("no model can".to_owned());
        let cases = vec![
            CaseResult {
                known_failure: known_failure.clone(),
                ..CaseResult::example("hard", Verdict::Fail, "-")
            },
            CaseResult { known_failure, ..CaseResult::example("fixed", Verdict::Pass, "+") },
            CaseResult {
                critical: true,
                owner: Some("platform".to_owned()),
                ..with_grounds("incident", Verdict::Fail, "-", Grounds::Critical)
            },
        ];
        let gate = Gate { strict: false, min_pass_rate: 0.1.try_into().ok() };
        insta::assert_snapshot!(printed(cases, gate));
    }
}

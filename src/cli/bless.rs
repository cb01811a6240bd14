//! `skilljig bless` and `skilljig retire`. What is pinned and what is refused is decided in `pin`.

use std::collections::HashSet;

use serde_json::json;

use super::args::{Bless, Retire};
use super::console::Console;
use super::dry_run;
use super::request::RunRequest;
use super::trailing::Trailing;
use crate::case::{self, Case};
use crate::error::{Error, Result};
use crate::history::HistoryLine;
use crate::pin::{
    Blessed, Blessing, Evidence, Lock, PinReport, PinState, TestResults, TrialCounts, incidents,
    resolve_conflicts, retire_replaced, survey,
};
use crate::project::{Mode, Options, Project};
use crate::run::Replies;
use crate::run::price::Dollars;
use crate::suite::{Exit, Forecast, Purpose, Results, Selection, Session};
use crate::util::text::{counted, printable};

const MAX_REASON: usize = 500;

/// What the tests of a bless gave.
struct Tested {
    results: Results,
    for_pins: TestResults,
}

pub(super) async fn run(mut project: Project, args: Bless, console: &Console) -> Result<Exit> {
    let Bless { mut names, run, drop_missing, defer, command } = args;
    let command = match Trailing::parse(command)? {
        Trailing::Command(command) => command,
        Trailing::Names(more) => {
            names.extend(more);
            Vec::new()
        }
    };
    let options = Options { defers: defer.is_some(), ..run.options() };
    let options = options.over(Options::from_env(&project.env)?);
    defer.as_deref().map(require_fit_reason).transpose()?;
    let is_dry = options.dry_run;
    let has_chosen_model = !options.models.is_empty();
    if !is_dry {
        project = super::init::write_down_places(&project, console)?;
    }
    let cases = case::discover(&project)?;
    let had_conflicts = !is_dry && report_resolved_conflicts(&project, console)?;
    let mut blessing = Blessing::new(&project, &cases)?;
    blessing.leniency.drops_missing = drop_missing;
    blessing.leniency.deferral = defer;
    blessing.leniency.settles_deferrals = options.mode == Some(Mode::Record);
    if !is_dry {
        guard_incidents(&project, &cases, console)?;
    }
    let mut named = Vec::new();
    if !names.is_empty() {
        blessing.choose_named(&names)?;
        named.extend(blessing.chosen.iter().map(|pin| pin.name.clone()));
    } else if command.is_empty() && !had_conflicts {
        // After a conflict all are due, since a pin and its recordings may be from different sides.
        blessing.choose_due(&cases, &options)?;
    }
    for pin in blessing.chosen.iter().filter(|pin| pin.state == PinState::Changed) {
        console.say(&printable(&format!("changed  {}: {}", pin.title(), pin.changes.join(", "))));
    }

    let covering = if command.is_empty() { blessing.covering(&cases) } else { Vec::new() };
    let of_project = project.config.rust_tests.clone().map(|it| it.0);
    let command = if command.is_empty() { of_project.unwrap_or_default() } else { command };
    // Only a run can tell what the Rust tests cover.
    if !command.is_empty() && named.is_empty() {
        blessing.choose_all();
    }
    let selection = Selection {
        command: Some(Selection::BLESS.to_owned()),
        options: Options { stop_early: false, ..options },
        ..Selection::default()
    };
    let tests = Tests { project: &project, console, selection, cases: covering, command, named };
    if is_dry {
        return Ok(dry_run::report(&tests.forecast().await?, console));
    }
    let style = RunRequest::from(tests.selection.clone()).style();
    let Tested { results, for_pins } = tests.run().await?;
    console.end_progress();
    if results.header.exit == Exit::Interrupted {
        console.say(&format!("\n{}", style.summary(&results)));
        return Ok(Exit::Interrupted);
    }

    let old_lock = Lock::read(&project)?;
    let blessed = blessing.conclude(&for_pins)?;
    // With `--model`, the project's own model has not changed, and still needs its recordings.
    if !has_chosen_model {
        for line in retire_replaced(&project, &old_lock, &blessed)? {
            console.say(&printable(&format!("retired  {line}")));
        }
    }
    let exit = Exit::first_of(blessed.refused.iter().map(|(_, refusal)| refusal.kind().into()));
    let lines = printable(&lines_of(&blessed).join("\n"));
    if results.cases.is_empty() {
        console.say(&lines);
    } else {
        console.say(&format!("\n{}", style.summary_of_bless(&results, &lines, exit)));
    }
    console.document(&json!({
        "version": 1,
        "exit": exit,
        "pins": survey(&project, &Lock::read(&project)?, &cases)?,
        "cases": results.cases,
        "spent": results.header.spent,
    }));
    Ok(exit)
}

/// A reason stands on one line of the lock, and of every report.
fn require_fit_reason(reason: &str) -> Result<()> {
    if reason.trim().is_empty()
        || reason.contains(char::is_control)
        || reason.chars().count() > MAX_REASON
    {
        let cause =
            format!("the reason given to --defer must be one line of 1 to {MAX_REASON} characters");
        return Err(Error::input(cause).remedy("say what changed, as in `--defer \"fix a typo\"`"));
    }
    Ok(())
}

/// Whether there were any.
fn report_resolved_conflicts(project: &Project, console: &Console) -> Result<bool> {
    let resolved = resolve_conflicts(project)?;
    for line in &resolved {
        console.say(&printable(&format!("resolved {line}")));
    }
    Ok(!resolved.is_empty())
}

fn guard_incidents(project: &Project, cases: &[Case], console: &Console) -> Result<()> {
    let guarded = incidents::guard(project, cases)?.join(", ");
    if !guarded.is_empty() {
        console.say(&printable(&format!(
            "guarded  {guarded}: `verify` will fail if a case with `incident: true` is removed"
        )));
    }
    Ok(())
}

pub(super) fn retire(project: &Project, args: Retire, console: &Console) -> Result<Exit> {
    incidents::retire(project, &args.id, &args.reason)?;
    console.say(&printable(&format!("retired  {}", args.id)));
    console.document(&json!({"version": 1, "exit": Exit::Passed}));
    Ok(Exit::Passed)
}

/// The tests of one bless: its case files, and then the Rust tests.
struct Tests<'a> {
    project: &'a Project,
    console: &'a Console,
    selection: Selection,
    cases: Vec<Case>,
    /// Empty if no Rust tests are to run.
    command: Vec<String>,
    /// The subjects that the user has named, if any.
    named: Vec<String>,
}

impl Tests<'_> {
    fn session(&self, rust_tests: &[String]) -> Result<Session> {
        let selection = Selection { rust_tests: rust_tests.to_vec(), ..self.selection.clone() };
        RunRequest::from(selection).session(self.project, self.console)
    }

    fn purpose(&self) -> Purpose {
        Purpose::Bless(self.named.clone())
    }

    async fn forecast(self) -> Result<Forecast> {
        let mut forecast = Forecast::default();
        if !self.cases.is_empty() {
            forecast = self.session(&[])?.forecast(self.cases.clone(), self.purpose()).await?;
        }
        if !self.command.is_empty() {
            let of_rust = self.session(&self.command)?.forecast_rust_tests(self.purpose()).await?;
            forecast.cases.extend(of_rust.cases);
        }
        Ok(forecast)
    }

    async fn run(mut self) -> Result<Tested> {
        let mut of_files = Results::default();
        if !self.cases.is_empty() {
            of_files = self.session(&[])?.run(self.cases.clone(), self.purpose()).await?;
            HistoryLine::add(self.project, &mut of_files);
        }
        if self.command.is_empty() || of_files.header.exit == Exit::Interrupted {
            return Ok(Tested { for_pins: of_files.for_pins(), results: of_files });
        }
        // One limit on cost is for both kinds of test.
        let options = &mut self.selection.options;
        let spent = of_files.header.spent.cost.unwrap_or_default();
        let limit = options.max_cost.or(self.project.config.max_cost);
        options.max_cost = limit.map(|limit| Dollars((limit.0 - spent).max(0.0)));

        let mut results = run_rust_tests(self.session(&self.command)?, self.named).await?;
        results.header.spent = [results.header.spent, of_files.header.spent].into_iter().sum();
        results.header.error = of_files.header.error.or(results.header.error);
        results.header.notes.extend(of_files.header.notes);
        results.cases.splice(..0, of_files.cases);
        Ok(Tested { for_pins: results.for_pins(), results })
    }
}

async fn run_rust_tests(session: Session, named: Vec<String>) -> Result<Results> {
    let project = session.project.clone();
    let program = session.selection.rust_tests[0].clone();
    let is_for_all = named.is_empty();
    let mut run = session.run_rust_tests(Purpose::Bless(named)).await?;
    HistoryLine::add(&project, &mut run.results);
    let for_pins = run.results.for_pins();
    if run.results.header.exit == Exit::Interrupted {
        return Ok(run.results);
    }
    if let Some(failure) = run.failure {
        let cause = format!("{}, so nothing was pinned", failure.cause());
        // A failure that no case explains may be of any subject.
        if run.results.header.error.is_some() || for_pins.failed.is_empty() {
            let notes = run.results.header.error.iter().chain(&run.results.header.notes);
            let lines = Vec::from_iter([&cause].into_iter().chain(notes).cloned());
            return Err(Error::failed(lines.join("\n")));
        }
        if is_for_all {
            return Err(for_pins.refusal_of_all(&cause));
        }
    }
    if for_pins.is_on_nothing() {
        let cause =
            format!("`{program}` ran no trial of this project's skills, so nothing was pinned");
        return Err(Error::failed(cause).remedy(format!(
            "check the command's test filter, and that the tests are built with skilljig {}",
            env!("CARGO_PKG_VERSION")
        )));
    }
    Ok(run.results)
}

fn lines_of(blessed: &Blessed) -> Vec<String> {
    let mut lines =
        Vec::from_iter(blessed.dropped.iter().map(|name| {
            format!("dropped  {name}: it no longer exists, or no agent uses it any more")
        }));
    for (pin, evidence) in &blessed.pinned {
        lines.push(format!("pinned   {}: {}", pin.title(), describe(pin, evidence)));
    }
    lines.extend(
        blessed
            .deferred
            .iter()
            .map(|pin| format!("deferred {}: {}", pin.title(), pin.deferred_files())),
    );
    for name in &blessed.settled {
        lines.push(format!("settled  {name}: no recording needs this deleted file any more"));
    }
    lines.extend(blessed.notes.iter().map(|note| format!("note: {note}")));
    // One failed case can stop many pins, and its advice is long.
    let mut explained = HashSet::new();
    for (name, refusal) in &blessed.refused {
        let text = refusal.to_string();
        let is_new = explained.insert(text.clone());
        let shown = if is_new { &text } else { text.lines().next().unwrap_or_default() };
        lines.push(format!("refused  {name}: {shown}"));
    }
    let mut evidence = blessed.pinned.iter().flat_map(|(_, evidence)| evidence);
    if evidence.any(|it| it.replies == Replies::Live && !it.recorded && !it.from_rust) {
        lines.push(
            "note: live replies are not recorded, so offline runs of these cases are stale; run \
             again with `--mode record` to save the same trials as recordings"
                .to_owned(),
        );
    }
    if lines.is_empty() {
        lines.push("nothing to bless: every pin is up to date".to_owned());
    }
    lines
}

fn describe(pin: &PinReport, evidence: &[Evidence]) -> String {
    if pin.state == PinState::Untested {
        return "as untested, because no trial used it".to_owned();
    }
    let scripted = Evidence::scripted_cases(evidence);
    let mut text = format!("{}, {}", counted(evidence.len(), "case"), TrialCounts::of(evidence));
    if evidence.iter().all(|it| it.counterexample) {
        text += ", as a counterexample";
    }
    if pin.state == PinState::Scripted || evidence.iter().all(|it| it.replies == Replies::Script) {
        text += ", on scripted replies only";
    } else if !scripted.is_empty() {
        text += &format!(", on scripted replies for {}", scripted.join(", "));
    }
    text + &pin.weak_files()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::pin::{Subject, SubjectKind};
    use crate::suite::CaseResult;
    use crate::verdict::{Grounds, Verdict};

    /// A project with a skill for each of `names`.
    fn project(folder: &std::path::Path, names: &[&str]) -> Project {
        for name in names {
            let skill = folder.join("skills").join(name);
            std::fs::create_dir_all(&skill).unwrap();
            std::fs::write(skill.join("SKILL.md"), "---\ndescription: D.\n---\nBody.").unwrap();
        }
        Project::at(folder).unwrap()
    }

    /// What a bless prints when each case tests the skill that has its id for a name.
    fn bless(project: &Project, mut cases: Vec<CaseResult>) -> String {
        for case in &mut cases {
            case.subjects = vec![Subject::current(project, &case.id, SubjectKind::Skill).unwrap()];
        }
        let for_pins = Results { cases, ..Results::default() }.for_pins();
        lines_of(&Blessing::new(project, &[]).unwrap().conclude(&for_pins).unwrap()).join("\n")
    }

    #[test]
    fn a_reason_is_one_short_line() {
        for unfit in [" ", "a\nb", &"a".repeat(MAX_REASON + 1)] {
            assert!(require_fit_reason(unfit).unwrap_err().cause().contains("one line"));
        }
        require_fit_reason(&"é".repeat(MAX_REASON)).unwrap();
    }

    #[test]
    fn each_refusal_gives_its_cause_and_the_options_that_fit() {
        let cases = vec![
            CaseResult { recorded: true, ..CaseResult::example("sound", Verdict::Pass, "+-+++++") },
            CaseResult {
                grounds: Some(Grounds::FixedCount),
                ..CaseResult::example("counted", Verdict::Unstable, "+-+")
            },
            CaseResult {
                grounds: Some(Grounds::Undecided),
                ..CaseResult::example("undecided", Verdict::Unstable, "+-+")
            },
            CaseResult { critical: true, ..CaseResult::example("critical", Verdict::Fail, "--") },
            CaseResult {
                known_failure: Some("too hard".to_owned()),
                ..CaseResult::example("known", Verdict::Fail, "-")
            },
            CaseResult { file: None, ..CaseResult::example("stale", Verdict::Stale, "") },
            CaseResult::example("broken", Verdict::Error, "?"),
        ];
        let mut names = Vec::from_iter(cases.iter().map(|case| case.id.as_str()));
        names.push("untested");
        let folder = tempfile::tempdir().unwrap();
        let project = project(folder.path(), &names);
        insta::assert_snapshot!(bless(&project, cases));
        assert_eq!(Vec::from_iter(Lock::read(&project).unwrap().pins.into_keys()), ["sound"]);
    }

    #[test]
    fn a_bless_of_case_files_says_that_the_rust_tests_have_not_run_on_a_change() {
        let folder = tempfile::tempdir().unwrap();
        let project = project(folder.path(), &["s"]);
        let case = CaseResult { recorded: true, ..CaseResult::example("s", Verdict::Pass, "+") };
        bless(&project, vec![CaseResult { file: None, ..case.clone() }]);
        std::fs::write(folder.path().join("skills/s/new.md"), "More.").unwrap();
        insta::assert_snapshot!(bless(&Project::at(folder.path()).unwrap(), vec![case]));
    }
}

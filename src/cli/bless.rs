//! `skilljig bless` and `skilljig retire`. What is pinned and what is refused is decided in `pin`.

use serde_json::json;

use super::args::{Bless, Retire};
use super::console::Console;
use super::request::RunRequest;
use crate::case::{self, Case};
use crate::error::{Error, Result};
use crate::history::HistoryLine;
use crate::pin::{
    Blessed, Blessing, Evidence, Lock, PinState, TestResults, incidents, resolve_conflicts, survey,
};
use crate::project::{Options, Project};
use crate::run::Replies;
use crate::suite::{Exit, Purpose, Selection};
use crate::util::text::{counted, printable};

pub(super) async fn run(project: Project, args: Bless, console: &Console) -> Result<Exit> {
    let Bless { names, run, drop_missing, command } = args;
    let options = run.options().over(Options::from_env(&project.env)?);
    let project = super::init::write_down_places(&project, console)?;
    let cases = case::discover(&project)?;
    let resolved = resolve_conflicts(&project)?;
    for line in &resolved {
        console.say(&printable(&format!("resolved {line}")));
    }
    let mut blessing = Blessing::new(&project, &cases)?;
    blessing.drops_missing_tests = drop_missing;
    let guarded = incidents::guard(&project, &cases)?.join(", ");
    if !guarded.is_empty() {
        console.say(&printable(&format!(
            "guarded  {guarded}: `verify` fails if an incident's case is removed"
        )));
    }
    if !names.is_empty() {
        blessing.choose_named(&names)?;
    } else if command.is_empty() && resolved.is_empty() {
        // After a conflict all are due, since a pin and its recordings may be from different sides.
        blessing.choose_due(&cases, &options)?;
    }
    for pin in blessing.chosen.iter().filter(|pin| pin.state == PinState::Changed) {
        console.say(&printable(&format!("changed  {}: {}", pin.name, pin.changes.join(", "))));
    }

    let results = if command.is_empty() {
        run_cases(&project, blessing.covering(cases)?, options, console).await?
    } else {
        run_rust_tests(&project, command, options, console).await?
    };
    let Some(results) = results else { return Ok(Exit::Interrupted) };
    let blessed = blessing.conclude(&results)?;
    for line in lines_of(&blessed) {
        console.say(&printable(&line));
    }
    let exit = Exit::first_of(blessed.refused.iter().map(|(_, refusal)| refusal.kind().into()));
    let pins = survey(&project, &Lock::read(&project)?, &[])?;
    console.document(&json!({"version": 1, "exit": exit, "pins": pins}));
    Ok(exit)
}

pub(super) fn retire(project: &Project, args: Retire, console: &Console) -> Result<Exit> {
    incidents::retire(project, &args.id, &args.reason)?;
    console.say(&printable(&format!("retired  {}", args.id)));
    console.document(&json!({"version": 1, "exit": Exit::Passed}));
    Ok(Exit::Passed)
}

/// `None` if the run was interrupted.
async fn run_cases(
    project: &Project,
    cases: Vec<Case>,
    options: Options,
    console: &Console,
) -> Result<Option<TestResults>> {
    if cases.is_empty() {
        return Ok(Some(TestResults::default()));
    }
    let request = RunRequest::from(Selection { options, ..Selection::default() });
    let results = request.session(project, console)?.run(cases, Purpose::Bless).await?;
    console.end_progress();
    HistoryLine::add(project, &results)?;
    console.say(&format!("\n{}", request.style().summary(&results)));
    Ok((results.header.exit != Exit::Interrupted).then(|| results.for_pins()))
}

/// `None` if the run was interrupted.
async fn run_rust_tests(
    project: &Project,
    command: Vec<String>,
    options: Options,
    console: &Console,
) -> Result<Option<TestResults>> {
    let program = command[0].clone();
    let options = Options { stop_early: false, ..options };
    let request =
        RunRequest::from(Selection { options, rust_tests: command, ..Selection::default() });
    let run = request.session(project, console)?.run_rust_tests(true).await?;
    HistoryLine::add(project, &run.results)?;
    if run.results.header.exit == Exit::Interrupted {
        return Ok(None);
    }
    if let Some(failure) = run.failure {
        return Err(Error::failed(format!("{}, so nothing was pinned", failure.cause()))
            .remedy("make the tests pass, then bless again"));
    }
    let mut results = run.results.for_pins();
    results.passed.extend(run.from_older_tests);
    if results.is_on_nothing() {
        let cause =
            format!("`{program}` ran no trial of this project's skills, so nothing was pinned");
        return Err(Error::failed(cause).remedy("check its test filter"));
    }
    console.say(&format!("\n{}", request.style().summary(&run.results)));
    Ok(Some(results))
}

fn lines_of(blessed: &Blessed) -> Vec<String> {
    let mut lines =
        Vec::from_iter(blessed.dropped.iter().map(|name| format!("dropped  {name}: it is gone")));
    for (subject, evidence) in &blessed.pinned {
        lines.push(format!("pinned   {}: {}", subject.name, describe(evidence)));
    }
    lines.extend(blessed.notes.iter().map(|note| format!("note: {note}")));
    lines.extend(
        blessed.refused.iter().map(|(name, refusal)| format!("refused  {name}: {refusal}")),
    );
    let mut evidence = blessed.pinned.iter().flat_map(|(_, evidence)| evidence);
    if evidence.any(|it| it.replies == Replies::Live && !it.recorded && !it.from_rust) {
        lines.push("note: live replies were not saved, so offline runs of these cases are stale; `--mode record` saves them".to_owned());
    }
    if lines.is_empty() {
        lines.push("nothing to bless: every pin is up to date".to_owned());
    }
    lines
}

fn describe(evidence: &[Evidence]) -> String {
    let passed: usize = evidence.iter().map(|it| it.passed).sum();
    let trials: usize = evidence.iter().map(|it| it.trials).sum();
    let scripted = Evidence::scripted_cases(evidence);
    let mut text = format!("{}, {passed}/{trials} trials", counted(evidence.len(), "case"));
    if evidence.iter().all(|it| it.counterexample) {
        text += ", as a counterexample";
    }
    if evidence.iter().all(|it| it.replies == Replies::Script) {
        text += ", on scripted replies only";
    } else if !scripted.is_empty() {
        text += &format!(", on scripted replies for {}", scripted.join(", "));
    }
    text
}

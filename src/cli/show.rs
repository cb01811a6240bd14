//! `skilljig show`.

use std::path::{Path, PathBuf};

use super::args::Show;
use super::console::Console;
use crate::error::{Error, Result};
use crate::input::skill::folder_name;
use crate::project::Project;
use crate::recording::Recording;
use crate::report::atif;
use crate::report::journal::{self, Detail};
use crate::run::{JournalLine, Run, RunDocument};
use crate::suite::{Exit, RunFolder};
use crate::util::stored::{read_json, to_json};
use crate::util::text::{file_name_for, printable, suggestion};
use crate::verdict::{Outcome, TrialResult};

pub(super) fn run(project: &Project, args: &Show, console: &Console) -> Result<Exit> {
    let files = [Run::FILE, TrialResult::FILE, JournalLine::FILE];
    let is_trial = |dir: &PathBuf| files.iter().any(|file| dir.join(file).exists());
    let given = args.target.as_ref().map(PathBuf::from).filter(is_trial);
    let dir = match given.map_or_else(|| latest_trial(project, args), Ok) {
        Ok(dir) => dir,
        Err(error) => {
            let recording = recording_meant(project, args)?.ok_or(error)?;
            if console.wants_document() || args.atif {
                return Err(Error::input(
                    "--json and --atif need a saved run, and a recording contains only the \
                     model's replies",
                )
                .remedy("replay the recording with `skilljig test` first"));
            }
            console.say(&recorded_trial(project, &recording, args)?);
            return Ok(Exit::Passed);
        }
    };
    let has = |file: &str| dir.join(file).exists();
    let result = has(TrialResult::FILE).then(|| read_json(&dir.join(TrialResult::FILE)));
    if (console.wants_document() || args.atif) && !has(Run::FILE) {
        return Err(Error::unmeasured(
            "this trial has no saved run, because it ended in an error or has not finished",
        )
        .remedy("leave out --json and --atif to see how far it got"));
    }
    if args.atif {
        console.raw(&to_json(&atif::trajectory(&Run::open(&dir)?, result.transpose()?.as_ref())));
        return Ok(Exit::Passed);
    }
    if console.wants_document() {
        console.document(&RunDocument::of(&Run::open(&dir)?));
    }
    if !has(TrialResult::FILE) && !has(Run::FILE) {
        console.say(&format!(
            "{}\nThis trial has not ended. So far:",
            printable(&project.shown(&dir))
        ));
        console.say(&journal_of(&dir, args)?);
    } else if args.sent || args.thinking {
        console.say(&journal_of(&dir, args)?);
    } else {
        let result = result.transpose()?;
        let run = has(Run::FILE).then(|| Run::open(&dir)).transpose()?;
        console.say(&crate::report::trial::render(result.as_ref(), run.as_ref(), args.full));
    }
    Ok(Exit::Passed)
}

/// The recording that the target is, or that the case of that id has.
fn recording_meant(project: &Project, args: &Show) -> Result<Option<Recording>> {
    let Some(target) = &args.target else { return Ok(None) };
    if Path::new(target).is_file() {
        return Recording::read(Path::new(target));
    }
    for path in Recording::files_of(project, target) {
        let fits = |recording: &Recording| {
            args.agent.as_ref().is_none_or(|agent| *agent == recording.agent)
                && args.model.as_ref().is_none_or(|model| *model == recording.model)
        };
        if let Some(recording) = Recording::read(&path)?.filter(fits) {
            return Ok(Some(recording));
        }
    }
    Ok(None)
}

fn recorded_trial(project: &Project, recording: &Recording, args: &Show) -> Result<String> {
    let trials = (1..).zip(recording.trials.iter().map(|trial| &**trial));
    let wanted = trials.filter(|(number, _)| args.trial.is_none_or(|wanted| wanted == *number));
    let chosen = wanted.min_by_key(|(number, trial)| (trial.passed, *number));
    let chosen = chosen.ok_or_else(|| {
        Error::input("the recording has no such trial").remedy("leave out --trial")
    })?;
    let agent = crate::agent::named(&recording.agent, project)?;
    Ok(crate::report::review::recorded_trial(recording, chosen, &*agent, args.full))
}

fn journal_of(dir: &Path, args: &Show) -> Result<String> {
    let lines = JournalLine::read_all(dir)?;
    if lines.is_empty() {
        return Err(Error::input("this trial has no record of what its model was sent")
            .remedy("if an older version of skilljig ran the trial, run the case again"));
    }
    let tools = read_json(&dir.join(JournalLine::TOOLS_FILE)).unwrap_or_default();
    let detail = Detail { sent: args.sent, thinking: args.thinking, full: args.full };
    Ok(journal::render(&lines, &tools, detail))
}

/// A trial of `run` that fits `args`, and whose agent is at work or was when the run was killed.
fn unfinished_trial(run: &Path, args: &Show) -> Option<PathBuf> {
    RunFolder::unfinished_trials(run).into_iter().find(|dir| {
        // It is RUN/CASE/AGENT.MODEL/REPLIES-N.
        let name = |up: usize| dir.ancestors().nth(up).map(folder_name).unwrap_or_default();
        args.target.as_ref().is_none_or(|id| name(2) == file_name_for(id))
            && args.agent.as_ref().is_none_or(|agent| name(1).starts_with(&format!("{agent}.")))
            && args.model.as_ref().is_none_or(|model| name(1).contains(model))
            && args.trial.is_none_or(|number| name(0).ends_with(&format!("-{number}")))
    })
}

/// In the newest run that has the case: the trial that most needs a look.
fn latest_trial(project: &Project, args: &Show) -> Result<PathBuf> {
    let mut known = std::collections::BTreeSet::new();
    for run in RunFolder::all(project) {
        let unfinished = unfinished_trial(&run, args);
        if let Some(dir) = &unfinished
            && RunFolder::is_going(&run)
        {
            return Ok(dir.clone());
        }
        let mut lines = RunFolder::latest_lines(&run);
        known.extend(lines.iter().map(|line| line.case.clone()));
        let fits = |wanted: &Option<String>, actual: &String| {
            wanted.as_ref().is_none_or(|wanted| wanted == actual)
        };
        lines.retain(|line| {
            fits(&args.target, &line.case)
                && fits(&args.agent, &line.agent)
                && fits(&args.model, &line.model)
        });
        if lines.is_empty() && unfinished.is_none() {
            continue;
        }
        let trials = lines
            .iter()
            .map(|line| &line.result)
            .filter(|result| args.trial.is_none_or(|number| result.trial == number));
        let chosen = trials.min_by_key(|result| (result.outcome == Outcome::Pass, result.trial));
        return chosen.map(|result| result.dir.clone()).or(unfinished).ok_or_else(|| {
            Error::input("the last run has no such trial").remedy("leave out --trial")
        });
    }
    Err(match &args.target {
        Some(id) if !known.is_empty() => {
            Error::input(format!("no saved run has a trial of `{id}`"))
                .remedy(suggestion(id, known))
        }
        _ => Error::input("there is no saved run").remedy("run `skilljig test` first"),
    })
}

//! `skilljig show`.

use std::path::{Path, PathBuf};

use super::args::Show;
use super::console::Console;
use crate::error::{Error, Result};
use crate::project::Project;
use crate::run::Run;
use crate::suite::{Exit, RunFolder};
use crate::trial::{Outcome, TrialResult};
use crate::util::stored::read_json;
use crate::util::text::suggestion;

pub(super) fn run(project: &Project, args: &Show, console: &Console) -> Result<Exit> {
    let has = |dir: &Path, file: &str| dir.join(file).exists();
    let given = args
        .target
        .as_ref()
        .map(PathBuf::from)
        .filter(|dir| has(dir, Run::FILE) || has(dir, TrialResult::FILE));
    let dir = given.map_or_else(|| latest_trial(project, args), Ok)?;
    let result = has(&dir, TrialResult::FILE)
        .then(|| read_json(&dir.join(TrialResult::FILE)))
        .transpose()?;
    let run = (result.is_none() || has(&dir, Run::FILE)).then(|| Run::open(&dir)).transpose()?;
    console.say(&crate::report::trial::render(result.as_ref(), run.as_ref(), args.full));
    Ok(Exit::Passed)
}

/// In the newest run that has the case: the trial that most needs a look.
fn latest_trial(project: &Project, args: &Show) -> Result<PathBuf> {
    let mut known = std::collections::BTreeSet::new();
    for run in RunFolder::all(project) {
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
        if lines.is_empty() {
            continue;
        }
        let trials = lines
            .iter()
            .map(|line| &line.result)
            .filter(|result| args.trial.is_none_or(|number| result.trial == number));
        let chosen = trials.min_by_key(|result| (result.outcome == Outcome::Pass, result.trial));
        return chosen.map(|result| result.dir.clone()).ok_or_else(|| {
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

//! `skilljig regrade`.

use std::path::{Path, PathBuf};

use super::args::{Regrade, Reports};
use super::console::Console;
use super::deliver::deliver;
use super::dry_run;
use super::request::RunRequest;
use crate::case::Case;
use crate::error::{Error, Result};
use crate::project::{Options, Project};
use crate::report::Document;
use crate::suite::{Exit, Header, Purpose, Results, RunFolder, Selection};
use crate::util::stored::read_json;
use crate::util::text::shell_quote;

pub(super) async fn run(project: Project, args: Regrade, console: &Console) -> Result<Exit> {
    let Regrade { targets, judge_model, max_cost, dry_run: is_dry } = args;
    let (folders, ids): (Vec<String>, Vec<String>) =
        targets.into_iter().partition(|target| RunFolder::selection(target.as_ref()).is_ok());
    let candidates = if folders.is_empty() {
        RunFolder::all(&project)
    } else {
        folders.iter().map(PathBuf::from).collect()
    };
    let saved = candidates.iter().find_map(|run| {
        // A regrade may have only some of a run's cases, so it is taken only if it is named.
        let earlier = RunFolder::selection(run).ok().filter(|it| {
            it.is_for(Selection::TEST) || (it.is_for(Selection::REGRADE) && !folders.is_empty())
        })?;
        let mut lines = RunFolder::latest_lines(run);
        lines.retain(|line| ids.is_empty() || ids.contains(&line.case));
        (!lines.is_empty()).then_some((run, earlier, lines))
    });
    let (run, earlier, lines) = saved.ok_or_else(|| {
        Error::input("no saved run of `skilljig test` has a matching trial")
            .remedy("run `skilljig test` first")
    })?;
    let mut cases = crate::case::select(&project, &earlier.targets, &[])?;
    let has_trial = |case: &Case| lines.iter().any(|line| line.case == case.name());
    let meant = meant_cases(&project, run, &earlier);
    // A case that the run never got to must not vanish from a verdict on that run.
    cases.retain(|case| {
        has_trial(case)
            || meant.iter().any(|id| id == case.name() && (ids.is_empty() || ids.contains(id)))
    });
    if !cases.iter().any(has_trial) {
        return Err(
            Error::input("the cases of that run no longer exist").remedy("run `skilljig test`")
        );
    }
    let of_run =
        Options { accept: false, stop_early: false, max_cost: None, ..earlier.options.clone() };
    let options = Options { judge_model, max_cost, ..Options::default() }
        .over(Options::from_env(&project.env)?)
        .over(of_run);
    let command = Some(Selection::REGRADE.to_owned());
    let request = RunRequest::from(Selection { command, options, shard: None, ..earlier });
    let session = request.session(&project, console)?;
    if is_dry {
        let forecast = session.forecast(cases, Purpose::Regrade(lines)).await?;
        return Ok(dry_run::report(&forecast, console));
    }
    let mut results = session.run(cases, Purpose::Regrade(lines)).await;
    if let Ok(results) = &mut results {
        results.header.notes.extend(note_on_paid_run(run, &candidates));
    }
    deliver(&project, results.map(Document::Test), &Reports::default(), request.style(), console)
        .await
}

/// Points to the last paid run among `candidates`, if the free `run` was taken in its place.
fn note_on_paid_run(run: &Path, candidates: &[PathBuf]) -> Option<String> {
    if RunFolder::is_paid(run) {
        return None;
    }
    let is_test = |run: &Path| RunFolder::selection(run).is_ok_and(|it| it.is_for(Selection::TEST));
    let paid = candidates.iter().find(|run| is_test(run) && RunFolder::is_paid(run))?;
    let folder = shell_quote(&paid.to_string_lossy());
    Some(format!(
        "the regraded run had no live trials; `skilljig regrade {folder}` grades the last paid run"
    ))
}

/// The ids of the cases that `run` was to grade. One that was killed has only what it was asked for.
fn meant_cases(project: &Project, run: &Path, selection: &Selection) -> Vec<String> {
    if let Ok(results) = read_json::<Results>(&run.join(Header::FILE)) {
        return results.cases.into_iter().map(|case| case.id).collect();
    }
    selection.cases(project).iter().flatten().map(|case| case.name().to_owned()).collect()
}

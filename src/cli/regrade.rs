//! `skilljig regrade`.

use std::path::PathBuf;

use super::args::{Regrade, Reports};
use super::console::Console;
use super::deliver::deliver;
use super::request::Request;
use crate::error::{Error, Result};
use crate::project::{Options, Project};
use crate::report::Document;
use crate::suite::{Exit, Purpose, RunFolder, Selection};

pub(super) async fn run(project: Project, args: Regrade, console: &Console) -> Result<Exit> {
    let Regrade { targets, judge_model, max_cost } = args;
    let (folders, ids): (Vec<String>, Vec<String>) =
        targets.into_iter().partition(|target| RunFolder::selection(target.as_ref()).is_ok());
    let candidates = if folders.is_empty() {
        RunFolder::all(&project)
    } else {
        folders.iter().map(PathBuf::from).collect()
    };
    let saved = candidates.iter().find_map(|run| {
        let earlier = RunFolder::selection(run)
            .ok()
            .filter(|it| it.command.as_deref() == Some(super::test::COMMAND))?;
        let mut lines = RunFolder::latest_lines(run);
        lines.retain(|line| ids.is_empty() || ids.contains(&line.case));
        (!lines.is_empty()).then_some((earlier, lines))
    });
    let (earlier, lines) = saved.ok_or_else(|| {
        Error::input("no saved run has such a trial").remedy("run `skilljig test` first")
    })?;
    let mut cases = crate::case::select(&project, &earlier.targets, &[])?;
    cases.retain(|case| lines.iter().any(|line| line.case == case.name()));
    if cases.is_empty() {
        return Err(Error::input("the cases of that run are gone").remedy("run `skilljig test`"));
    }
    let of_run =
        Options { accept: false, stop_early: false, max_cost: None, ..earlier.options.clone() };
    let options = Options { judge_model, max_cost, ..Options::default() }
        .over(Options::from_env(&project.env)?)
        .over(of_run);
    let request = Request::from(Selection { options, shard: None, ..earlier });
    let results = request.session(&project, console)?.run(cases, Purpose::Regrade(lines)).await;
    deliver(&project, results.map(Document::Test), &Reports::default(), request.look(), console)
}

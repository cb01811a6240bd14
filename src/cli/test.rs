//! `skilljig test`.

use std::path::PathBuf;

use super::args::{GateFlags, Test};
use super::console::Console;
use super::deliver::deliver;
use super::request::Request;
use crate::case;
use crate::error::Result;
use crate::history::Entry;
use crate::project::{Options, Project};
use crate::recording::Recording;
use crate::report::terminal::Look;
use crate::report::{Document, eval_log};
use crate::stored::append;
use crate::suite::{Exit, Header, Purpose, Results, RunFolder, Selection};

pub(super) const COMMAND: &str = "test";

pub(super) async fn run(project: &Project, args: Test, console: &Console) -> Result<Exit> {
    let Test { cases, run, gate, stop_early, accept, resume, shard, eval_log, reports } = args;
    let GateFlags { strict, min_pass_rate } = gate;
    let options = Options { strict, min_pass_rate, stop_early, accept, ..run.options() };
    let flags = Selection { command: Some(COMMAND.into()), shard, options, ..Selection::default() };
    let request = Request::new(project, flags, cases, resume);
    let look = request.as_ref().map_or(Look::default(), Request::look);
    let tested = async {
        let mut results = test(project, &request?, console).await?;
        let file = project.root.join(eval_log::FILE);
        let log = || {
            project
                .confine(&file)
                .and_then(|()| append(&file, eval_log::section(&results).as_bytes()))
        };
        if let Err(error) = Entry::add(project, &results).and(eval_log.then(log).transpose()) {
            results.header.fail(&error);
        }
        Ok(Document::Test(results))
    };
    deliver(project, tested.await, &reports, look, console)
}

async fn test(project: &Project, request: &Request, console: &Console) -> Result<Results> {
    let (cases, selection) = (request.cases(project)?, &request.selection);
    if let (true, Some(revision)) = (cases.is_empty(), &selection.changed_since) {
        let note = format!("no case is affected by the changes since {revision}, so nothing ran");
        let shard = selection.shard.as_ref().map(|shard| shard.of("nothing"));
        // `merge` needs the folder of every shard.
        let dir = shard
            .as_ref()
            .map(|_| RunFolder::create(project, selection))
            .transpose()?
            .map(|it| it.path);
        let header = Header { notes: vec![note], shard, dir, ..Header::default() };
        let mut results = Results { header, ..Results::default() };
        Header::save(&mut results, |results| &mut results.header);
        return Ok(results);
    }
    let mut results = request.session(project, console)?.run(cases, Purpose::Test).await?;
    results.header.notes.extend(orphan_notes(project));
    Ok(results)
}

pub(super) fn orphan_notes(project: &Project) -> Vec<String> {
    let orphans = case::discover(project).map(|cases| Recording::orphans(project, &cases));
    let note = |path: &PathBuf| {
        format!(
            "{} is an orphan: its case is gone; rename its folder if the case has a new id, or remove it with `skilljig clean`",
            project.shown(path)
        )
    };
    orphans.iter().flatten().map(note).collect()
}

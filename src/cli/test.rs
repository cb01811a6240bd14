//! `skilljig test`.

use super::args::{Cases, GateFlags, Resume, Test};
use super::console::Console;
use super::deliver::deliver;
use super::dry_run;
use super::request::RunRequest;
use crate::case;
use crate::error::{Error, Result};
use crate::history::HistoryLine;
use crate::project::{Options, Project};
use crate::recording::notes_on_orphans;
use crate::report::terminal::TextStyle;
use crate::report::{self, Document, eval_log};
use crate::suite::{Exit, Forecast, Header, Purpose, Results, RunFolder, Selection};
use crate::util::stored::append;

pub(super) async fn run(project: &Project, args: Test, console: &Console) -> Result<Exit> {
    let Test {
        cases,
        run,
        gate,
        latest,
        stop_early,
        accept,
        resume,
        shard,
        eval_log,
        eval_context,
        atif,
        reports,
        command,
    } = args;
    let GateFlags { strict, min_pass_rate } = gate;
    let options = Options { strict, min_pass_rate, latest, stop_early, accept, ..run.options() };
    let flags = Selection {
        command: Some(Selection::TEST.into()),
        rust_tests: command,
        shard,
        options,
        ..Selection::default()
    };
    let is_dry = flags.options.dry_run;
    let request = request(project, flags, cases, resume, console).await;
    if is_dry {
        return Ok(dry_run::report(&forecast(project, &request?, console).await?, console));
    }
    let style = request.as_ref().map_or(TextStyle::default(), RunRequest::style);
    let tested = async {
        let mut results = test(project, &request?, console).await?;
        let file = project.root.join(eval_log::FILE);
        let log = || {
            project.confine(&file).and_then(|()| {
                append(&file, eval_log::sections(&results, eval_context.as_deref()).as_bytes())
            })
        };
        let logged = eval_log.then(log);
        HistoryLine::add(project, &mut results);
        if let Some(Err(error)) = logged {
            results.header.fail(&error);
        }
        if let Some(Err(error)) =
            atif.map(|folder| report::atif::write_all(project, &results, &folder))
        {
            results.header.fail(&error);
        }
        Ok(Document::Test(results))
    };
    deliver(project, tested.await, &reports, style, console).await
}

async fn request(
    project: &Project,
    flags: Selection,
    cases: Cases,
    resume: Resume,
    console: &Console,
) -> Result<RunRequest> {
    let mut request = RunRequest::new(project, flags, cases, resume)?;
    // Listing Rust tests takes a run of its own, which only `--latest` needs.
    if request.selection.options.latest {
        let cases = request.cases(project, console).await?;
        request.choose_latest(project, &cases, console).await?;
    }
    Ok(request)
}

async fn forecast(project: &Project, request: &RunRequest, console: &Console) -> Result<Forecast> {
    let session = request.session(project, console)?;
    if !request.selection.rust_tests.is_empty() {
        return session.forecast_rust_tests(Purpose::TestForCommand).await;
    }
    let cases = request.selection.cases(project)?;
    if cases.is_empty() {
        return Ok(Forecast::default());
    }
    session.forecast(cases, Purpose::Test).await
}

async fn test(project: &Project, request: &RunRequest, console: &Console) -> Result<Results> {
    let selection = &request.selection;
    if !selection.rust_tests.is_empty() {
        let session = request.session(project, console)?;
        if selection.shard.is_some() || session.resume.is_some() {
            return Err(Error::input("--shard and --resume are not supported for Rust tests")
                .remedy("use the runner's own filters, such as nextest's --partition"));
        }
        return Ok(session.run_rust_tests(Purpose::TestForCommand).await?.results);
    }
    let cases = selection.cases(project)?;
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
    if let Ok(all_cases) = case::discover(project) {
        results.header.notes.extend(notes_on_orphans(project, &all_cases));
    }
    Ok(results)
}

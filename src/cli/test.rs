//! `skilljig test`.

use std::path::{Path, PathBuf};

use super::args::{Cases, Test};
use super::console::{Console, interrupt};
use crate::case::{self, Case};
use crate::error::{Error, Result};
use crate::project::{HostEnv, Options, Project};
use crate::recording::Recording;
use crate::report::terminal::Look;
use crate::report::{eval_log, github, junit};
use crate::stored::{append, write_atomically};
use crate::suite::{Exit, Purpose, Results, RunFolder, Selection, Session};

pub(super) async fn run(project: Project, args: Test, console: &Console) -> Result<Exit> {
    let Test { cases, run, strict, min_pass_rate, stop_early, accept, resume, eval_log, junit } =
        args;
    let options = Options { strict, min_pass_rate, stop_early, accept, ..run.options() }
        .over(Options::from_env(&project.env)?);
    let mut look = Look::default();
    let tested = async {
        let resumed = resume.map(|folder| resumable(&project, folder)).transpose()?;
        let selection = selection(cases, options, resumed.as_deref())?;
        look = look_for(&selection.options);
        test(&project, selection, resumed.as_deref(), console).await
    }
    .await;
    let results = tested.clone().unwrap_or_else(|error| Results {
        exit: error.kind().into(),
        error: Some(error.to_string()),
        ..Results::default()
    });
    if let Some(path) = junit {
        write_atomically(&path, junit::render(&results, look)?.as_bytes())?;
    }
    tell_github(&project.env, &results, look, console)?;
    tested?;
    if eval_log {
        append(&project.root.join(eval_log::FILE), eval_log::section(&results).as_bytes())?;
    }
    console.say(&format!("\n{}", look.summary(&results)));
    console.document(&results);
    Ok(results.exit)
}

/// What the command line asks for. Where it is silent, a resumed run goes on as it began.
fn selection(cases: Cases, options: Options, resumed: Option<&Path>) -> Result<Selection> {
    let earlier = resumed.map(RunFolder::selection).transpose()?.unwrap_or_default();
    let options = options.over(Options { accept: false, ..earlier.options.clone() });
    let Cases { targets, tags, changed_since } = cases;
    if targets.is_empty() && tags.is_empty() && changed_since.is_none() {
        return Ok(Selection { resumable: true, options, ..earlier });
    }
    // A case's id may also be the name of some other file.
    let absolute = |target: String| match case::is_case_path(target.as_ref()) {
        true => {
            std::path::absolute(&target).map_or(target, |path| path.to_string_lossy().into_owned())
        }
        false => target,
    };
    Ok(Selection {
        resumable: true,
        targets: targets.into_iter().map(absolute).collect(),
        tags,
        changed_since,
        options,
        ..earlier
    })
}

fn resumable(project: &Project, folder: Option<PathBuf>) -> Result<PathBuf> {
    let candidates = folder
        .map_or_else(|| RunFolder::all(project), |folder| Vec::from_iter(folder.canonicalize()));
    let found = candidates
        .into_iter()
        .find(|run| RunFolder::selection(run).is_ok_and(|selection| selection.resumable));
    found.ok_or_else(|| {
        Error::input("there is no run to resume").remedy("run `skilljig test` without --resume")
    })
}

async fn test(
    project: &Project,
    selection: Selection,
    resumed: Option<&Path>,
    console: &Console,
) -> Result<Results> {
    let Selection { targets, tags, changed_since, .. } = selection.clone();
    let cases = super::list::choose(project, &Cases { targets, tags, changed_since })?;
    if let (true, Some(revision)) = (cases.is_empty(), &selection.changed_since) {
        let note = format!("no case is affected by the changes since {revision}, so nothing ran");
        return Ok(Results { notes: vec![note], ..Results::default() });
    }
    let resume = resumed.map(RunFolder::open).transpose()?;
    let mut results = run_cases(project, cases, selection, Purpose::Test, resume, console).await?;
    results.notes.extend(orphan_notes(project));
    Ok(results)
}

fn look_for(options: &Options) -> Look {
    Look { colour: true, matrix: options.agents.len() > 1 || options.models.len() > 1 }
}

pub(super) async fn run_cases(
    project: &Project,
    cases: Vec<Case>,
    selection: Selection,
    purpose: Purpose,
    resume: Option<RunFolder>,
    console: &Console,
) -> Result<Results> {
    let listener = console.listener(look_for(&selection.options));
    let results = Session {
        project: project.clone(),
        cases,
        selection,
        purpose,
        resume,
        interrupt: interrupt(),
        listener,
    }
    .run()
    .await;
    console.end_progress();
    results
}

pub(super) fn orphan_notes(project: &Project) -> Vec<String> {
    let orphans = case::discover(project)
        .map(|cases| Recording::orphans(project, &cases))
        .unwrap_or_default();
    let note = |path: &PathBuf| {
        format!(
            "{} is an orphan: its case is gone; `skilljig clean` removes it",
            project.shown(path)
        )
    };
    orphans.iter().map(note).collect()
}

fn tell_github(env: &HostEnv, results: &Results, look: Look, console: &Console) -> Result<()> {
    if env.is_on("GITHUB_ACTIONS") {
        console.say(&github::annotations(results, look));
    }
    let Some(path) = env.get("GITHUB_STEP_SUMMARY").map(Path::new) else { return Ok(()) };
    append(path, github::summary(results, look).as_bytes())
}

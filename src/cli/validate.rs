//! `skilljig validate`.

use super::args::Validate;
use super::console::Console;
use super::request::RunRequest;
use crate::error::Result;
use crate::project::{Options, Project};
use crate::suite::{Exit, Selection};

pub(super) async fn run(project: &Project, args: Validate, console: &Console) -> Result<Exit> {
    let Validate { cases, trials, jobs, sandbox, task } = args;
    let cases = cases.selection().cases(project)?;
    let flags = Options { trials, jobs, sandbox, ..task.options() };
    let request = RunRequest::from(Selection {
        options: flags.over(Options::from_env(&project.env)?),
        ..Selection::default()
    });
    let style = request.style();
    let session = request.session(project, console)?;
    let validation = session.validate(cases, |case| console.say(&style.validated(case))).await?;
    console.end_progress();
    console.say(&format!("\n{}", style.validation(&validation)));
    console.document(&validation);
    Ok(validation.exit)
}

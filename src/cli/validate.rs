//! `skilljig validate`.

use super::args::Validate;
use super::console::Console;
use super::request::Request;
use crate::error::Result;
use crate::project::{Options, Project};
use crate::suite::{Exit, Selection};

pub(super) async fn run(project: &Project, args: Validate, console: &Console) -> Result<Exit> {
    let Validate { cases, trials, jobs, sandbox } = args;
    let cases = super::list::choose(project, &cases)?;
    let flags = Options { trials, jobs, sandbox, ..Options::default() };
    let request = Request::from(Selection {
        options: flags.over(Options::from_env(&project.env)?),
        ..Selection::default()
    });
    let look = request.look();
    let session = request.session(project, console)?;
    let validation = session.validate(cases, |case| console.say(&look.validated(case))).await?;
    console.end_progress();
    console.say(&format!("\n{}", look.validation(&validation)));
    console.document(&validation);
    Ok(validation.exit)
}

//! `skilljig trim`.

use super::args::{Reports, Trim};
use super::console::Console;
use super::deliver::deliver;
use super::request::RunRequest;
use crate::error::Result;
use crate::experiment::trim;
use crate::project::Project;
use crate::report::Document;
use crate::suite::{Exit, Selection};

pub(super) async fn run(project: &Project, args: Trim, console: &Console) -> Result<Exit> {
    let Trim { name, cases, margin, run, resume, html, command } = args;
    let flags = Selection {
        command: Some(format!("trim {name}")),
        rust_tests: command,
        margin,
        options: run.options(),
        ..Selection::default()
    };
    let request = RunRequest::new(project, flags, cases, resume)?;
    let trimmed = async {
        let cases = request.cases(project, console).await?;
        let session = request.session(project, console)?;
        Ok(Document::Trim(Box::new(trim(session, &cases, &name).await?)))
    };
    deliver(project, trimmed.await, &Reports { html, junit: None }, request.style(), console)
}

//! `skilljig compare`.

use super::args::{Compare, Reports};
use super::console::Console;
use super::deliver::deliver;
use super::request::Request;
use crate::error::Result;
use crate::experiment::{Question, compare};
use crate::project::Project;
use crate::report::Document;
use crate::report::terminal::Look;
use crate::suite::{Exit, Selection};

pub(super) async fn run(project: &Project, args: Compare, console: &Console) -> Result<Exit> {
    let Compare { cases, without, base, margin, run, resume, html } = args;
    let (command, question) = match (without, base) {
        (Some(name), _) => (format!("compare --without {name}"), Question::Without(name)),
        (_, Some(revision)) => (format!("compare --base {revision}"), Question::Base(revision)),
        _ => ("compare".to_owned(), Question::Models),
    };
    let flags = Selection {
        command: Some(command),
        margin,
        options: run.options(),
        ..Selection::default()
    };
    let request = Request::new(project, flags, cases, resume);
    let mut look = request.as_ref().map_or(Look::default(), Request::look);
    let compared = async {
        let request = request?;
        if let Question::Models = question {
            look.matrix = request.selection.options.agents.len() > 1;
        }
        let (cases, session) = (request.cases(project)?, request.session(project, console)?);
        Ok(Document::Compare(Box::new(compare(session, &cases, &question).await?)))
    };
    deliver(project, compared.await, &Reports { html, junit: None }, look, console)
}

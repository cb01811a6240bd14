//! `skilljig compare`.

use super::args::{Compare, Reports};
use super::console::Console;
use super::deliver::deliver;
use super::dry_run;
use super::request::RunRequest;
use crate::error::Result;
use crate::experiment::{Comparer, ComparisonKind};
use crate::project::Project;
use crate::report::Document;
use crate::report::terminal::TextStyle;
use crate::suite::{Exit, Selection};

pub(super) async fn run(project: &Project, args: Compare, console: &Console) -> Result<Exit> {
    let Compare { cases, without, base, margin, run, resume, html, command: rust_tests } = args;
    let (command, question) = match (without, base) {
        (Some(name), _) => (format!("compare --without {name}"), ComparisonKind::Without(name)),
        (_, Some(revision)) => {
            (format!("compare --base {revision}"), ComparisonKind::Base(revision))
        }
        _ => ("compare".to_owned(), ComparisonKind::Models),
    };
    let flags = Selection {
        command: Some(command),
        rust_tests,
        margin,
        options: run.options(),
        ..Selection::default()
    };
    let is_dry = flags.options.dry_run;
    let request = RunRequest::new(project, flags, cases, resume);
    let mut style = request.as_ref().map_or(TextStyle::default(), RunRequest::style);
    let prepared = async {
        let request = request?;
        if let ComparisonKind::Models = question {
            style.matrix = request.selection.options.agents.len() > 1;
        }
        let cases = request.cases(project, console).await?;
        Ok((Comparer::new(project, &cases, question, &request.selection)?, request))
    };
    let prepared: Result<_> = prepared.await;
    if is_dry {
        return Ok(dry_run::report(&prepared?.0.forecast, console));
    }
    let compared = async {
        let (comparer, request) = prepared?;
        Ok(Document::Compare(Box::new(comparer.run(request.session(project, console)?).await?)))
    };
    deliver(project, compared.await, &Reports { html, junit: None }, style, console)
}

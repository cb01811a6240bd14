//! `skilljig report`.

use std::collections::HashSet;
use std::path::PathBuf;

use serde_json::json;

use super::args::Report;
use super::console::Console;
use crate::error::{Error, Result};
use crate::history::Trends;
use crate::project::Project;
use crate::report::Document;
use crate::suite::{Exit, Header, RunFolder, Selection};

pub(super) fn run(
    project: &Project,
    Report { runs, html }: Report,
    console: &Console,
) -> Result<Exit> {
    let runs = if runs.is_empty() { last_of_each_kind(project) } else { runs };
    let mut documents = runs.iter().map(|run| Document::read(run)).collect::<Result<Vec<_>>>()?;
    if documents.is_empty() && Trends::read(project, 1, |_| true)?.all.is_empty() {
        return Err(Error::input("there is no saved run").remedy("run `skilljig test` first"));
    }
    documents.sort_by_key(|document| !matches!(document, Document::Test(_)));
    let path =
        html.map_or_else(|| project.create_state("").map(|it| it.join("report.html")), Ok)?;
    let review = super::deliver::review_for_report(project, console);
    let documents = Vec::from_iter(&documents);
    let secrets = project.secrets_of_env_files();
    super::deliver::write_page(project, review.as_ref(), &documents, &secrets, &path)?;
    console.say(&format!("wrote {}", path.display()));
    console.document(&json!({"version": 1, "file": path}));
    Ok(Exit::Passed)
}

/// The last finished run of cases, and that of each comparison and mutation.
fn last_of_each_kind(project: &Project) -> Vec<PathBuf> {
    let mut seen = HashSet::new();
    let mut runs = RunFolder::all(project);
    runs.retain(|run| {
        let command = RunFolder::selection(run).ok().and_then(|selection| selection.command);
        let is_experiment = |command: &String| {
            ![Selection::TEST, Selection::BLESS, Selection::REGRADE].contains(&&**command)
        };
        run.join(Header::FILE).exists() && seen.insert(command.filter(is_experiment))
    });
    runs
}

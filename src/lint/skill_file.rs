//! Reading one SKILL.md for its findings.

use std::path::{Path, PathBuf};

use serde::Serialize;

use super::finding::LintFinding;
use crate::input::skill::{Frontmatter, SKILL_FILE, folder_name};
use crate::input::source::Source;

#[derive(Debug, Serialize)]
pub(crate) struct Summary {
    /// Of the folder.
    pub path: String,
    pub name: String,
    pub description: Option<String>,
    #[serde(skip)]
    pub(super) folder: PathBuf,
    #[serde(skip)]
    pub(super) is_listed: bool,
    #[serde(skip)]
    pub(super) file: String,
}

/// `shown` is the file's path in messages.
pub(super) fn examine(
    file: &Path,
    shown: &str,
    agents: &[String],
    findings: &mut Vec<LintFinding>,
) -> Summary {
    let folder = file.parent().unwrap_or(file);
    let path = shown.rsplit_once('/').map_or(".", |(folder, _)| folder).to_owned();
    let mut summary = Summary {
        path,
        name: folder_name(folder),
        description: None,
        folder: folder.to_owned(),
        is_listed: true,
        file: shown.to_owned(),
    };
    if folder_name(file) != SKILL_FILE {
        findings.push(
            LintFinding::warning(
                shown,
                1,
                "file-name",
                "agents do not find a skill under this spelling",
                format!("rename it to {SKILL_FILE}"),
            )
            .into_error(),
        );
    }
    let source = Source::read(file, shown)
        .map_err(|error| LintFinding::of_error(shown, "unreadable", &error));
    let parsed = source.and_then(|source| {
        Ok((
            Frontmatter::parse(&source)
                .map_err(|error| LintFinding::of_error(shown, "frontmatter", &error))?,
            source,
        ))
    });
    match parsed {
        Err(finding) => findings.push(finding),
        Ok((frontmatter, source)) => {
            findings.extend(super::rules::findings(&frontmatter, &source, &summary.name, agents));
            summary.is_listed = !frontmatter.is_unlisted();
            findings.extend(super::references::dangling(
                &source,
                source.text.len() - frontmatter.body.len(),
                folder,
            ));
            summary.name = frontmatter.text("name").map_or(summary.name, str::to_owned);
            summary.description = frontmatter.text("description").map(str::to_owned);
        }
    }
    summary
}

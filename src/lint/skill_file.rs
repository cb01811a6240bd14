//! Reading one SKILL.md for its findings.

use std::path::PathBuf;

use serde::Serialize;

use super::finding::LintFinding;
use super::scope::Scope;
use super::skill_names::SkillNames;
use super::{hooks, references, rules};
use crate::input::skill::{Frontmatter, SKILL_FILE, folder_name};
use crate::inventory::{Item, ItemKind, folder_of};
use crate::util::text::base_name;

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
    #[serde(skip)]
    pub(super) plugin: Option<String>,
}

pub(super) fn examine(
    scope: &Scope,
    file: &str,
    plugin: Option<&str>,
    names: &SkillNames,
    findings: &mut Vec<LintFinding>,
) -> Summary {
    let folder = scope.on_disk(folder_of(file));
    let mut summary = Summary {
        path: folder_of(file).to_owned(),
        name: folder_name(&folder),
        description: None,
        folder,
        is_listed: true,
        file: file.to_owned(),
        plugin: plugin.map(str::to_owned),
    };
    if base_name(file) != SKILL_FILE {
        let message = "agents do not find a skill whose file name is spelled this way";
        let fix = format!("rename it to {SKILL_FILE}");
        findings.push(LintFinding::warning(file, 1, "file-name", message, fix).into_error());
    }
    let source = match scope.read(file) {
        Ok(source) => source,
        Err(error) => {
            findings.push(LintFinding::of_error(file, "unreadable", &error));
            return summary;
        }
    };
    let frontmatter = match Frontmatter::parse(&source) {
        Ok(frontmatter) => frontmatter,
        Err(_)
            if scope.agents.iter().all(|it| it == "claude")
                && Frontmatter::of_plain_text(&source).is_some() =>
        {
            let message = "the file has no frontmatter, so Claude Code chooses this skill by its first \
                line, and other agents drop it";
            let fix = "start it with `---`, `name:`, `description:` and `---`";
            if base_name(file) == SKILL_FILE {
                findings.push(LintFinding::warning(file, 1, "frontmatter", message, fix));
            }
            return summary;
        }
        Err(error) => {
            findings.push(LintFinding::of_error(file, "frontmatter", &error));
            return summary;
        }
    };
    findings.extend(rules::findings(&frontmatter, &source, &summary.name, scope.agents));
    let body_start = source.text.len() - frontmatter.body.len();
    findings.extend(references::dangling(
        &source,
        body_start,
        &summary.folder,
        &scope.project.root,
    ));
    findings.extend(names.unknown_in(&source));
    if scope.is_for("claude") {
        findings.extend(references::dollar_digits(&source, &frontmatter));
        if let Some(declared) = frontmatter.fields.get("hooks").filter(|it| it.is_object()) {
            let (kind, path) = (ItemKind::Skill, summary.path.clone());
            let plugin = summary.plugin.clone();
            let item = Item { kind, path, plugin, agent: None, needs: Vec::new() };
            findings.extend(hooks::findings(scope, &item, &source, declared));
        }
    }
    summary.is_listed = !frontmatter.is_unlisted();
    summary.name = frontmatter.text("name").map_or(summary.name, str::to_owned);
    summary.description = frontmatter.text("description").map(str::to_owned);
    summary
}

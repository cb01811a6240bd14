//! One SKILL.md, against the agents and the Agent Skills specification.

use std::path::{Path, PathBuf};

use serde::Serialize;
use serde_json::Value;

use super::finding::Finding;
use crate::skill::{Frontmatter, SKILL_FILE, folder_name};
use crate::source::Source;
use crate::text::{pattern, suggestion};

const SPECIFIED_KEYS: [&str; 6] =
    ["name", "description", "license", "compatibility", "metadata", "allowed-tools"];
const CLAUDE_KEYS: [&str; 14] = [
    "when_to_use",
    "argument-hint",
    "arguments",
    "disable-model-invocation",
    "user-invocable",
    "disallowed-tools",
    "model",
    "effort",
    "context",
    "agent",
    "background",
    "hooks",
    "paths",
    "shell",
];
pub(super) const CLAUDE_DESCRIPTION_LIMIT: usize = 1536;

#[derive(Debug, Serialize)]
pub(crate) struct Summary {
    /// Of the folder.
    pub path: String,
    pub name: String,
    pub description: Option<String>,
    #[serde(skip)]
    pub(super) folder: PathBuf,
    #[serde(skip)]
    pub(super) file: String,
}

/// `shown` is the file's path in messages.
pub(super) fn examine(
    file: &Path,
    shown: &str,
    agents: &[String],
    findings: &mut Vec<Finding>,
) -> Summary {
    let folder = file.parent().unwrap_or(file);
    let path = shown.rsplit_once('/').map_or(".", |(folder, _)| folder).to_owned();
    let mut summary = Summary {
        path,
        name: folder_name(folder),
        description: None,
        folder: folder.to_owned(),
        file: shown.to_owned(),
    };
    if folder_name(file) != SKILL_FILE {
        findings.push(
            Finding::warning(
                shown,
                1,
                "file-name",
                "agents do not find a skill under this spelling",
                format!("rename it to {SKILL_FILE}"),
            )
            .into_error(),
        );
    }
    let source =
        Source::read(file, shown).map_err(|error| Finding::of_error(shown, "unreadable", &error));
    let parsed = source.and_then(|source| {
        Ok((
            Frontmatter::parse(&source)
                .map_err(|error| Finding::of_error(shown, "frontmatter", &error))?,
            source,
        ))
    });
    match parsed {
        Err(finding) => findings.push(finding),
        Ok((frontmatter, source)) => {
            findings.extend(fields(&frontmatter, &source, &summary.name, agents));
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

fn fields(
    frontmatter: &Frontmatter,
    source: &Source,
    folder: &str,
    agents: &[String],
) -> Vec<Finding> {
    let is_for = |agent: &str| agents.iter().any(|chosen| chosen == agent);
    let line_of = |key: &str| {
        frontmatter
            .yaml
            .lines()
            .position(|line| line.trim_start_matches(['"', '\'']).starts_with(key))
            .map_or(1, |line| line + 2)
    };
    let mut found = Vec::new();
    let mut say = |key: &str, rule, is_error: bool, message: String, fix: &str| {
        let finding = Finding::warning(&source.name, line_of(key), rule, message, fix);
        found.push(if is_error { finding.into_error() } else { finding });
    };

    if let Some(key) = &frontmatter.unquoted {
        say(
            key,
            "unquoted-colon",
            false,
            format!(
                "the value of `{key}` is not YAML without quotes, and only lenient agents accept it"
            ),
            "put the value in quotes",
        );
    }
    let length_of = |key| frontmatter.text(key).map(|text| text.chars().count());
    // Claude Code lists the two as one text.
    let addition = length_of("when_to_use").unwrap_or(0);
    match length_of("description") {
        None => say(
            "description",
            "no-description",
            true,
            "there is no description, so the model cannot tell when to use the skill".into(),
            "add `description: WHAT IT DOES. Use when …`",
        ),
        Some(length) if length + addition > CLAUDE_DESCRIPTION_LIMIT && is_for("claude") => {
            let length = length + addition;
            say(
                "description",
                "long-description",
                true,
                format!(
                    "the description has {length} characters, and Claude Code drops all after {CLAUDE_DESCRIPTION_LIMIT}"
                ),
                "move detail into the body",
            );
        }
        Some(length @ 1025..) => say(
            "description",
            "long-description",
            false,
            format!("the description has {length} characters, and the specification allows 1024"),
            "move detail into the body",
        ),
        Some(_) => {}
    }
    match frontmatter.text("name") {
        None => say(
            "name",
            "no-name",
            false,
            "the specification requires a `name`".into(),
            &format!("add `name: {folder}`"),
        ),
        Some(name)
            if name.chars().count() > 64
                || !pattern!(r"^[\p{Ll}\p{Lo}\d]+(-[\p{Ll}\p{Lo}\d]+)*$").is_match(name) =>
        {
            say(
                "name",
                "name-form",
                name.chars().count() > 64 && is_for("codex"),
                format!("the name `{name}` is not of the specified form"),
                "use up to 64 lowercase letters, digits and single inner hyphens",
            );
        }
        Some(name) if name != folder => say(
            "name",
            "name-mismatch",
            false,
            format!("the name `{name}` is not the folder's, `{folder}`"),
            "make them the same",
        ),
        Some(_) => {}
    }
    let is_text_map =
        |it: &Value| it.as_object().is_some_and(|map| map.values().all(Value::is_string));
    for (key, is_right, form) in [
        ("metadata", is_text_map as fn(&Value) -> bool, "a map of texts"),
        ("compatibility", Value::is_string, "a text"),
    ] {
        if let Some(value) = frontmatter.fields.get(key).filter(|value| !is_right(value)) {
            let is_dropped = key == "metadata" && value.is_string() && is_for("codex");
            say(
                key,
                "key-form",
                is_dropped,
                format!("the specification wants `{key}` to be {form}"),
                "write it so, with each text in quotes",
            );
        }
    }
    if length_of("compatibility") > Some(500) {
        say(
            "compatibility",
            "long-compatibility",
            false,
            "`compatibility` is longer than the specified 500 characters".into(),
            "shorten it",
        );
    }
    let known: Vec<&str> = SPECIFIED_KEYS
        .into_iter()
        .chain(CLAUDE_KEYS.into_iter().filter(|_| agents.iter().all(|agent| agent == "claude")))
        .collect();
    for key in frontmatter
        .fields
        .keys()
        .filter(|key| !known.contains(&key.as_str()))
        .take(crate::Error::MOST_AT_ONCE)
    {
        let fix = Some(suggestion(key, &known))
            .filter(|near| near.starts_with("did") && !CLAUDE_KEYS.contains(&key.as_str()));
        say(
            key,
            "unknown-key",
            false,
            format!("the key `{key}` is not in the specification"),
            fix.as_deref().unwrap_or("move it under `metadata`"),
        );
    }
    let lines = source.text.lines().count();
    found.extend((lines > 500).then(|| {
        Finding::warning(
            &source.name,
            501,
            "long-file",
            format!("the file has {lines} lines, and the specification advises under 500"),
            "move detail into files that it links to",
        )
    }));
    found
}

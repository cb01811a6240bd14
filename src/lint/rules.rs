//! The rules for one SKILL.md: those of the agents, and those of the Agent Skills specification.

use serde_json::Value;

use super::finding::{Level, LintFinding};
use crate::input::skill::Frontmatter;
use crate::input::source::Source;
use crate::util::text::{likely_meant, pattern};

const SPECIFIED_KEYS: [&str; 6] =
    ["name", "description", "license", "compatibility", "metadata", "allowed-tools"];
#[rustfmt::skip]
const CLAUDE_KEYS: [&str; 14] = [
    "when_to_use", "argument-hint", "arguments", "disable-model-invocation", "user-invocable",
    "disallowed-tools", "model", "effort", "context", "agent", "background", "hooks", "paths", "shell",
];
pub(super) const CLAUDE_DESCRIPTION_LIMIT: usize = 1536;
/// Codex cuts a description there.
const SPECIFIED_DESCRIPTION_LIMIT: usize = 1024;
const MAX_NAME_LENGTH: usize = 64;
const MAX_LINES: usize = 500;

/// `folder` is the name of the skill's folder.
pub(super) fn findings(
    frontmatter: &Frontmatter,
    source: &Source,
    folder: &str,
    agents: &[String],
) -> Vec<LintFinding> {
    let mut rules = Rules { frontmatter, source, agents, found: Vec::new() };
    rules.check_file(folder);
    rules.check_description();
    rules.check_name(folder);
    rules.check_other_keys();
    rules.found
}

struct Rules<'a> {
    frontmatter: &'a Frontmatter,
    source: &'a Source,
    agents: &'a [String],
    found: Vec<LintFinding>,
}

impl Rules<'_> {
    fn check_file(&mut self, folder: &str) {
        if self.source.had_byte_order_mark && self.is_for("codex") {
            let message = "the file starts with a byte order mark, and Codex drops such a skill";
            self.add(Level::Error, 1, "byte-order-mark", message, "save it as UTF-8 without one");
        }
        if folder == "synced" && self.is_for("claude") {
            let message = "Claude Code reserves the folder name `synced`, and drops this skill";
            self.add(Level::Error, 1, "reserved-name", message, "rename the folder");
        }
        if let Some(key) = &self.frontmatter.unquoted {
            let (level, effect) = match self.is_for("copilot") {
                true => (Level::Error, "Copilot drops such a skill"),
                false => (Level::Warning, "only lenient agents accept it"),
            };
            let message =
                format!("the value of `{key}` is not valid YAML without quotes, and {effect}");
            self.add(
                level,
                self.line_of(key),
                "unquoted-colon",
                &message,
                "put the value in quotes",
            );
        }
        let lines = self.source.text.lines().count();
        if lines > MAX_LINES {
            let message = format!(
                "the file has {lines} lines, and the specification advises under {MAX_LINES}"
            );
            self.add(
                Level::Warning,
                MAX_LINES + 1,
                "long-file",
                &message,
                "move detail into files that it links to",
            );
        }
    }

    fn check_description(&mut self) {
        let line = self.line_of("description");
        let Some(length) = self.length_of("description") else {
            let message = "there is no description, so the model cannot tell when to use the skill";
            return self.add(
                Level::Error,
                line,
                "no-description",
                message,
                "add `description: WHAT IT DOES. Use when …`",
            );
        };
        if let Some(comment) = self.frontmatter.comment_in_description() {
            let message =
                format!("the description ends before `{comment}`, which YAML reads as a comment");
            self.add(Level::Error, line, "cut-description", &message, "put the value in quotes");
        }
        // Claude Code lists the two as one text.
        let for_claude = length + self.length_of("when_to_use").unwrap_or(0);
        let (level, length, limit) = if for_claude > CLAUDE_DESCRIPTION_LIMIT
            && self.is_for("claude")
        {
            (
                Level::Error,
                for_claude,
                format!("Claude Code drops everything after the first {CLAUDE_DESCRIPTION_LIMIT}"),
            )
        } else if length <= SPECIFIED_DESCRIPTION_LIMIT {
            return;
        } else if self.is_for("codex") {
            (
                Level::Error,
                length,
                format!("Codex drops everything after the first {SPECIFIED_DESCRIPTION_LIMIT}"),
            )
        } else {
            (
                Level::Warning,
                length,
                format!("the specification allows {SPECIFIED_DESCRIPTION_LIMIT}"),
            )
        };
        let message = format!("the description has {length} characters, and {limit}");
        self.add(level, line, "long-description", &message, "move detail into the body");
    }

    fn check_name(&mut self, folder: &str) {
        let line = self.line_of("name");
        let Some(name) = self.frontmatter.text("name") else {
            let fix = format!("add `name: {folder}`");
            return self.add(
                Level::Warning,
                line,
                "no-name",
                "the specification requires a `name`",
                &fix,
            );
        };
        let is_too_long = name.chars().count() > MAX_NAME_LENGTH;
        if is_too_long || !pattern!(r"^[\p{Ll}\p{Lo}\d]+(-[\p{Ll}\p{Lo}\d]+)*$").is_match(name) {
            let level =
                if is_too_long && self.is_for("codex") { Level::Error } else { Level::Warning };
            let message =
                format!("the name `{name}` does not have the form that the specification requires");
            self.add(
                level,
                line,
                "name-form",
                &message,
                "use up to 64 lowercase letters, digits and single inner hyphens",
            );
        } else if name != folder {
            let message = format!("the name `{name}` differs from the folder's name, `{folder}`");
            self.add(Level::Warning, line, "name-mismatch", &message, "make them the same");
        }
    }

    fn check_other_keys(&mut self) {
        const FIX_FORM: &str = "write it in that form, with each string in quotes";
        let fields = &self.frontmatter.fields;
        if let Some(metadata) = fields.get("metadata")
            && !metadata.as_object().is_some_and(|map| map.values().all(Value::is_string))
        {
            let level = if metadata.is_string() && self.is_for("codex") {
                Level::Error
            } else {
                Level::Warning
            };
            let message = "the specification requires `metadata` to be a map of strings";
            self.add(level, self.line_of("metadata"), "key-form", message, FIX_FORM);
        }
        let line = self.line_of("compatibility");
        if fields.get("compatibility").is_some_and(|value| !value.is_string()) {
            let message = "the specification requires `compatibility` to be a string";
            self.add(Level::Warning, line, "key-form", message, FIX_FORM);
        }
        if self.length_of("compatibility") > Some(500) {
            let message =
                "`compatibility` is longer than the 500 characters that the specification allows";
            self.add(Level::Warning, line, "long-compatibility", message, "shorten it");
        }

        let mut known = SPECIFIED_KEYS.to_vec();
        if self.agents.iter().all(|agent| agent == "claude") {
            known.extend(CLAUDE_KEYS);
        }
        let unknown = fields.keys().filter(|key| !known.contains(&key.as_str()));
        for key in unknown.take(crate::Error::MOST_AT_ONCE) {
            let fix = match key_meant_by(key, &known) {
                Some(meant) => format!("did you mean `{meant}`?"),
                None => "move it under `metadata`".to_owned(),
            };
            let message = format!("the key `{key}` is not in the specification");
            self.add(Level::Warning, self.line_of(key), "unknown-key", &message, &fix);
        }
    }

    fn is_for(&self, agent: &str) -> bool {
        self.agents.iter().any(|chosen| chosen == agent)
    }

    fn length_of(&self, key: &str) -> Option<usize> {
        self.frontmatter.text(key).map(|text| text.chars().count())
    }

    /// The file's first line if there is no such key.
    fn line_of(&self, key: &str) -> usize {
        let mut lines = self.frontmatter.yaml.lines();
        let place = lines.position(|line| line.trim_start_matches(['"', '\'']).starts_with(key));
        place.map_or(1, |place| place + 2)
    }

    fn add(&mut self, level: Level, line: usize, rule: &'static str, message: &str, fix: &str) {
        self.found.push(LintFinding {
            level,
            ..LintFinding::warning(&self.source.name, line, rule, message, fix)
        });
    }
}

/// Short keys look alike by chance, as `tools` and `hooks` do, so a typo must keep its first letter.
fn key_meant_by<'a>(key: &str, known: &[&'a str]) -> Option<&'a str> {
    if key == "tools" {
        return Some("allowed-tools");
    }
    let meant = likely_meant(key, known).filter(|_| !CLAUDE_KEYS.contains(&key))?;
    key.to_lowercase().starts_with(&meant[..1]).then_some(meant)
}

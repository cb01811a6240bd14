//! Subagents that Claude Code would drop, and commands whose frontmatter it would ignore.

use super::finding::LintFinding;
use super::frontmatter::{self, line_of_key};
use super::hooks;
use super::scope::Scope;
use crate::error::Error;
use crate::input::source::Source;
use crate::inventory::{Item, folder_of};
use crate::util::text::{base_name, pattern};

const RULE: &str = "subagent";

pub(super) fn findings(scope: &Scope, item: &Item, source: &Source) -> Vec<LintFinding> {
    if item.agent != Some("claude") {
        return Vec::new();
    }
    let frontmatter = match frontmatter::of(source) {
        Some(Ok(frontmatter)) => frontmatter,
        // A plugin's subagent is still loaded, under its file's name.
        Some(Err(error)) if item.plugin.is_some() => {
            return vec![ignored_frontmatter(item, &error)];
        }
        Some(Err(error)) => return vec![LintFinding::of_error(&item.path, RULE, &error)],
        None => return Vec::from_iter(without_frontmatter(item)),
    };
    let hooks = frontmatter.fields.get("hooks");
    if item.plugin.is_some() {
        let message = "Claude Code ignores the `hooks` of a plugin's subagent";
        let fix = "move them to the plugin's hooks/hooks.json";
        let line = line_of_key(source, "hooks");
        let finding = LintFinding::warning(&item.path, line, RULE, message, fix);
        return Vec::from_iter(hooks.is_some_and(hooks::has_events).then_some(finding));
    }
    let mut findings = Vec::new();
    let has = |key: &str| frontmatter.text(key).is_some();
    // With neither, it is a document that subagents read.
    for key in ["name", "description"].into_iter().filter(|_| has("name") || has("description")) {
        if !has(key) {
            let message = format!("there is no `{key}`, so Claude Code drops this subagent");
            let fix = format!("add `{key}:` to the frontmatter");
            findings.push(LintFinding::warning(&item.path, 1, RULE, message, fix).into_error());
        }
    }
    if frontmatter.text("name").is_some_and(|name| name.contains(':')) {
        let message = "the name has a colon, so Claude Code drops this subagent";
        let line = line_of_key(source, "name");
        findings.push(
            LintFinding::warning(&item.path, line, RULE, message, "replace the colon with `-`")
                .into_error(),
        );
    }
    findings.extend(hooks.into_iter().flat_map(|it| hooks::findings(scope, item, source, it)));
    findings
}

pub(super) fn of_command(scope: &Scope, item: &Item, source: &Source) -> Vec<LintFinding> {
    match frontmatter::of(source).filter(|_| item.agent == Some("claude")) {
        Some(Ok(frontmatter)) => {
            let hooks = frontmatter.fields.get("hooks").filter(|hooks| hooks.is_object());
            hooks.into_iter().flat_map(|it| hooks::findings(scope, item, source, it)).collect()
        }
        Some(Err(error)) => vec![ignored_frontmatter(item, &error)],
        None => Vec::new(),
    }
}

/// The agent then takes the file as if it had none.
pub(super) fn ignored_frontmatter(item: &Item, error: &Error) -> LintFinding {
    let cause = LintFinding::of_error(&item.path, "frontmatter", error);
    let message = format!("{}, so Claude Code ignores all its keys", cause.message);
    LintFinding::warning(&item.path, cause.line, cause.rule, message, cause.fix)
}

/// Teams keep a README and shared notes beside their subagents.
fn without_frontmatter(item: &Item) -> Option<LintFinding> {
    let is_document = pattern!(r"^_|^[A-Z_-]+\.md$|(?i:readme|template|index|guide)");
    let is_meant = item.plugin.is_none()
        && base_name(folder_of(&item.path)) == "agents"
        && !is_document.is_match(base_name(&item.path));
    let message =
        "the file does not start with frontmatter, so Claude Code does not load it as a subagent";
    let fix = "make `---` the very first line, then `name:`, `description:` and `---`";
    is_meant.then(|| LintFinding::warning(&item.path, 1, RULE, message, fix))
}

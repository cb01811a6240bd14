//! Hooks that Claude Code would never run, whether settings or a frontmatter declare them.
//!
//! Version 2.1.358 was seen to drop all hooks of a file when one has a value of the wrong type.

use serde_json::Value;

use super::finding::LintFinding;
use super::frontmatter::line_of_key;
use super::matchers;
use super::scope::Scope;
use crate::input::bundle::FileKind;
use crate::input::source::Source;
use crate::inventory::{Item, ItemKind, resolve, start_folder};
use crate::util::shell;
use crate::util::text::{base_name, likely_meant, pattern};

/// The events whose matcher is compared with a tool's name.
const TOOL_EVENTS: [&str; 5] =
    ["PreToolUse", "PostToolUse", "PostToolUseFailure", "PermissionRequest", "PermissionDenied"];
#[rustfmt::skip]
const OTHER_EVENTS: [&str; 28] = [
    "Setup", "SessionStart", "SessionEnd", "UserPromptSubmit", "UserPromptExpansion", "Stop",
    "StopFailure", "PostToolBatch", "SubagentStart", "SubagentStop", "TaskCreated", "TaskCompleted",
    "TeammateIdle", "PreCompact", "PostCompact", "Elicitation", "ElicitationResult", "Notification",
    "WorktreeCreate", "WorktreeRemove", "ConfigChange", "InstructionsLoaded", "CwdChanged",
    "FileChanged", "DirectoryAdded", "PreModelSwitch", "PostModelSwitch", "MessageDisplay",
];
/// Each type, with the key that it requires.
const TYPES: [(&str, &str); 5] = [
    ("command", "command"),
    ("prompt", "prompt"),
    ("agent", "prompt"),
    ("http", "url"),
    ("mcp_tool", "tool"),
];
const FORM: &str =
    r#"write "EVENT": [{"matcher": "…", "hooks": [{"type": "command", "command": "…"}]}]"#;

pub(super) fn has_events(settings: &Value) -> bool {
    TOOL_EVENTS.iter().chain(&OTHER_EVENTS).any(|event| settings.get(event).is_some())
}

/// `hooks` is the value of that key in `source`.
pub(super) fn findings(
    scope: &Scope,
    item: &Item,
    source: &Source,
    hooks: &Value,
) -> Vec<LintFinding> {
    let mut check = HookCheck { scope, item, source, found: Vec::new() };
    match hooks {
        Value::Object(events) => {
            events.iter().for_each(|(event, groups)| check.event(event, groups))
        }
        Value::Null => {}
        _ => check.malformed(line_of_key(source, "hooks"), "`hooks` is not a map of events", FORM),
    }
    check.found
}

struct HookCheck<'a> {
    scope: &'a Scope<'a>,
    item: &'a Item,
    source: &'a Source,
    found: Vec<LintFinding>,
}

impl HookCheck<'_> {
    fn event(&mut self, event: &str, groups: &Value) {
        let line = line_of_key(self.source, event);
        let known = [&TOOL_EVENTS[..], &OTHER_EVENTS].concat();
        if !known.contains(&event) {
            return self.unknown_event(line, event, &known);
        }
        let Some(groups) = groups.as_array() else {
            return self.malformed(line, &format!("`{event}` is not a list"), FORM);
        };
        for group in groups {
            if let Some(matcher) = group.get("matcher") {
                self.matcher(line, event, matcher);
            }
            match group["hooks"].as_array() {
                Some(hooks) => hooks.iter().for_each(|hook| self.hook(line, hook)),
                None => self.malformed(
                    line,
                    &format!("an entry of `{event}` has no `hooks` list"),
                    FORM,
                ),
            }
        }
    }

    /// Newer versions add events, so only another spelling of a known one is an error.
    fn unknown_event(&mut self, line: usize, event: &str, known: &[&str]) {
        let meant = likely_meant(event, known);
        let fix =
            meant.map_or("use a documented event".to_owned(), |it| format!("did you mean `{it}`?"));
        let message = format!("`{event}` is not a hook event, so its hooks never run");
        let finding = LintFinding::warning(&self.source.name, line, "hook-event", message, fix);
        let letters = event.replace(['_', '-'], "");
        let is_typo = meant.is_some_and(|meant| {
            let shared = meant.chars().filter(|it| letters.contains(*it)).count();
            meant.eq_ignore_ascii_case(&letters)
                || meant.len().abs_diff(letters.len()) <= 1 && shared + 1 >= meant.len()
        });
        self.found.push(if is_typo { finding.into_error() } else { finding });
    }

    fn matcher(&mut self, event_line: usize, event: &str, matcher: &Value) {
        let Some(text) = matcher.as_str() else {
            let line = self.line_from(event_line, &matcher_key_before(matcher));
            return self.malformed(line, "this `matcher` is not a string", r#"write "Edit|Write""#);
        };
        if TOOL_EVENTS.contains(&event)
            && let Some((message, fix)) = matchers::mistake_in(text)
        {
            self.error(self.line_from(event_line, text), "hook-matcher", message, &fix);
        }
    }

    fn hook(&mut self, event_line: usize, hook: &Value) {
        let written = hook["type"].as_str().unwrap_or_default();
        let Some((_, required)) = TYPES.iter().find(|(name, _)| *name == written) else {
            let types = TYPES.map(|(name, _)| name).join(", ");
            let what = match written {
                "" => "a hook has no `type`".to_owned(),
                _ => format!("`{written}` is not a type of hook"),
            };
            let line = self.line_from(event_line, written);
            return self.malformed(line, &what, &format!("set `type` to one of {types}"));
        };
        let Some(value) = hook[required].as_str() else {
            return self.malformed(
                event_line,
                &format!("a {written} hook has no `{required}`"),
                FORM,
            );
        };
        if hook.get("timeout").is_some_and(|timeout| !timeout.is_number()) {
            let line = self.line_from(event_line, "timeout");
            self.malformed(line, "a `timeout` is not a number", "write the seconds without quotes");
        }
        if written == "command" {
            self.script(event_line, value);
        }
    }

    /// A longer command may first test whether the file is there.
    fn script(&mut self, event_line: usize, command: &str) {
        let [only] = &shell::commands(command)[..] else { return };
        let Some(written) = only.file_run() else { return };
        let Some(path) = self.script_path(written) else { return };
        let line = self.line_from(event_line, base_name(&path));
        if self.scope.is_missing(&path) {
            let message = format!("the hook runs {path}, which does not exist");
            return self.error(line, "hook-script", message, "add the file, or correct the path");
        }
        let file = self.scope.project.read_file(&self.scope.on_disk(&path));
        if cfg!(unix) && only.words[0] == written && file.is_ok_and(|it| it.kind == FileKind::Plain)
        {
            let message = format!("the hook runs {path}, which is not executable");
            self.error(
                line,
                "hook-script",
                message,
                "run `chmod +x` on the script, and commit the change",
            );
        }
    }

    /// `None` unless it is certain which file of the project is meant.
    fn script_path(&self, written: &str) -> Option<String> {
        let parts = pattern!(r"^(?:\$\{?CLAUDE_(PROJECT_DIR|PLUGIN_ROOT)\}?/)?([\w ./-]+)$");
        let parts = parts.captures(written)?;
        let path = &parts[2];
        let is_in_claude_folder = path.trim_start_matches("./").starts_with(".claude/");
        match (parts.get(1).map(|variable| variable.as_str()), &self.item.plugin) {
            (Some("PLUGIN_ROOT"), Some(plugin)) => resolve(plugin, path),
            _ if !self.item.path.contains(".claude/") => None,
            (Some("PROJECT_DIR"), None) => resolve(start_folder(&self.item.path), path),
            (None, None) if is_in_claude_folder => resolve(start_folder(&self.item.path), path),
            _ => None,
        }
    }

    /// The first line with `text` from `start` on, or else `start`.
    fn line_from(&self, start: usize, text: &str) -> usize {
        let mut lines = self.source.text.lines().skip(start - 1);
        start
            + lines
                .position(|line| line.replace(' ', "").contains(&text.replace(' ', "")))
                .unwrap_or(0)
    }

    fn malformed(&mut self, line: usize, what: &str, fix: &str) {
        let is_subagent = self.item.kind == ItemKind::Subagent;
        let lost = if is_subagent { "this subagent" } else { "all hooks of this file" };
        self.error(line, "hook-form", format!("{what}, so Claude Code drops {lost}"), fix);
    }

    fn error(&mut self, line: usize, rule: &'static str, message: String, fix: &str) {
        self.found
            .push(LintFinding::warning(&self.source.name, line, rule, message, fix).into_error());
    }
}

/// How the line with this `matcher` starts in JSON, to tell it from the sound ones.
fn matcher_key_before(matcher: &Value) -> String {
    format!("\"matcher\":{}", matcher.to_string().chars().next().unwrap_or(' '))
}

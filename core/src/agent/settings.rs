//! Configuration that a CLI ignores without a word, so that a rule under test would not apply.

use serde_json::Value;

use crate::error::{Error, Result};
use crate::input::bundle::Bundle;
use crate::input::source::Source;
use crate::protocol::items;
use crate::util::text::{pattern, suggestion};

const HOOK_EVENTS: [&str; 13] = [
    "PreToolUse",
    "PostToolUse",
    "PostToolUseFailure",
    "PermissionRequest",
    "UserPromptSubmit",
    "Notification",
    "Stop",
    "SubagentStart",
    "SubagentStop",
    "PreCompact",
    "Setup",
    "SessionStart",
    "SessionEnd",
];

pub fn validate_settings(files: &Bundle) -> Result<()> {
    let is_settings = pattern!(
        r"(^|/)(\.claude/settings(\.local)?|\.mcp|\.claude-plugin/plugin)\.json$|^hooks/hooks\.json$"
    );
    for (path, file) in files.iter().filter(|(path, file)| {
        is_settings.is_match(path) && file.kind != crate::input::bundle::FileKind::Link
    }) {
        let source = Source::new(path, file.text().unwrap_or_default());
        let refuse = |at: Option<usize>, message: String, remedy: &str| {
            let error = Error::input(format!("{message}, so Claude Code would silently ignore it"))
                .remedy(remedy);
            source.point_at(at.map(|at| at..at), error)
        };
        let settings: Value = serde_json::from_str(&source.text).map_err(|cause| {
            let at = source.offset_of(cause.line(), cause.column());
            refuse(
                Some(at),
                format!("this file is not valid JSON ({cause})"),
                "fix the syntax; JSON does not allow comments or trailing commas",
            )
        })?;
        if let Some((word, message, remedy)) =
            shape_mistake(&settings, path.ends_with("plugin.json"))
        {
            return Err(refuse(source.text.find(&format!("\"{word}\"")), message, &remedy));
        }
    }
    Ok(())
}

/// The key at fault, what is wrong, and the remedy.
fn shape_mistake(settings: &Value, is_manifest: bool) -> Option<(&str, String, String)> {
    const SHAPE: &str = r#"write "hooks": {"EVENT": [{"matcher": "…", "hooks": [{"type": "command", "command": "…"}]}]}"#;
    if !settings.is_object() {
        return Some((
            "",
            "this is not a JSON object".into(),
            "put the settings between { and }".into(),
        ));
    }
    let is_rule_list =
        |rules: &Value| rules.as_array().is_some_and(|rules| rules.iter().all(Value::is_string));
    let mut lists = ["allow", "deny", "ask"].into_iter();
    if let Some(list) = lists
        .find(|list| settings["permissions"].get(list).is_some_and(|rules| !is_rule_list(rules)))
    {
        return Some((
            list,
            format!("`{list}` is not a list of rules"),
            r#"write ["Bash(rm *)"]"#.into(),
        ));
    }
    if is_manifest {
        return None;
    }
    let Some(hooks) = settings.get("hooks")?.as_object() else {
        return Some(("hooks", "`hooks` is not an object".into(), SHAPE.into()));
    };
    hooks.iter().find_map(|(event, groups)| {
        // Newer versions add events, so only a near miss counts as a typo.
        let is_near = |known: &&str| {
            strsim::damerau_levenshtein(&known.to_lowercase(), &event.to_lowercase()) <= 2
        };
        if !HOOK_EVENTS.contains(&&**event) && HOOK_EVENTS.iter().any(is_near) {
            return Some((
                &**event,
                format!("`{event}` is not a hook event"),
                suggestion(event, HOOK_EVENTS),
            ));
        }
        let is_hook = |hook: &Value| {
            hook["type"].is_string() && (hook["type"] != "command" || hook["command"].is_string())
        };
        let is_group =
            |group: &Value| group["hooks"].is_array() && items(&group["hooks"]).iter().all(is_hook);
        let is_sound = groups.is_array() && items(groups).iter().all(is_group);
        (!is_sound).then(|| (&**event, format!("the `{event}` hook is malformed"), SHAPE.into()))
    })
}

//! Hook matchers that can match no tool.
//!
//! Claude Code takes plain names, with `|` or `,` between them, as they are. All else is a regular
//! expression, which it looks for in the tool's name.

use regex::Regex;

use crate::util::text::pattern;

#[rustfmt::skip]
const TOOLS: [&str; 14] = [
    "Bash", "PowerShell", "Read", "Write", "Edit", "MultiEdit", "NotebookEdit", "Glob", "Grep",
    "WebFetch", "WebSearch", "Agent", "Task", "Skill",
];

/// What is wrong with `matcher`, and the fix.
pub(super) fn mistake_in(matcher: &str) -> Option<(String, String)> {
    if matcher == "*" {
        return None;
    }
    if pattern!(r"^[\w ,|-]*$").is_match(matcher) {
        return mistake_in_names(&Vec::from_iter(matcher.split(['|', ',']).map(str::trim)));
    }
    // JavaScript has look-arounds and escapes that cannot be tried here.
    let expression = Regex::new(matcher);
    if expression.is_err() && pattern!(r"\(\?|\\|\{").is_match(matcher) {
        return None;
    }
    let matches = |tool: &str| expression.as_ref().is_ok_and(|it| it.is_match(tool));
    for rule in pattern!(r"(?:^|[|,] *)(\w+)\(([^)]*)\)").captures_iter(matcher) {
        // `Task(Create|Update)` is an expression for two other tools.
        let is_end_of_name = pattern!(r"^(\?:)?\|?[A-Z]\w*(\|\w*)*$").is_match(&rule[2]);
        let (tool, content) = (&rule[1], &rule[2]);
        if TOOLS.contains(&tool) && !is_end_of_name && !matches(tool) {
            return Some((
                format!(
                    "`{tool}({content})` is a permission rule, and as a matcher it matches no tool"
                ),
                format!(r#"match "{tool}", and give the hook "if": "{tool}({content})""#),
            ));
        }
    }
    let is_condition = matcher.contains("==") && !TOOLS.into_iter().any(matches);
    (expression.is_err() || is_condition).then(|| {
        let message = format!(
            "`{matcher}` is not a valid regular expression for a tool's name, so it matches \
             no tool"
        );
        (message, r#"write the names, as in "Edit|Write""#.to_owned())
    })
}

fn mistake_in_names(names: &[&str]) -> Option<(String, String)> {
    for name in names {
        let meant = TOOLS.into_iter().find(|tool| tool.eq_ignore_ascii_case(name));
        let fix = match meant {
            Some(tool) if !names.contains(&tool) => {
                format!("write `{tool}`; names are case-sensitive")
            }
            _ if name.contains(' ') => "put `|` between the names of tools".to_owned(),
            _ if name.starts_with("mcp__")
                && (name.ends_with("__") || !name[5..].contains("__")) =>
            {
                format!("for all tools of a server, write `{}.*`", name.trim_end_matches('_'))
            }
            _ => continue,
        };
        return Some((format!("no tool is called `{name}`, so the hook never runs for it"), fix));
    }
    None
}

//! What the author of a case may have meant otherwise than it is written.

use std::collections::BTreeSet;

use serde_json::Value;

use super::shell_text::names_path;
use crate::case::Case;
use crate::check::Check;
use crate::input::bundle::Bundle;
use crate::run::glob_set;
use crate::util::stored::without_bom;
use crate::util::text::{base_name, pattern};

pub fn in_glob(glob: &str) -> Option<String> {
    glob.contains(", ").then(|| {
        format!(
            "`{glob}` is read as a single glob; write a separate check for each pattern, \
             or use `{{a,b}}`"
        )
    })
}

/// A message for each of the `grader_files` that a command of an earlier turn seems to need.
pub fn graders_used_too_early(case: &Case) -> Vec<String> {
    let turns = case.conversation();
    let earlier_checks = turns.iter().rev().skip(1).flat_map(|turn| Check::leaves(&turn.checks));
    let commands = Vec::from_iter(earlier_checks.filter_map(Check::shell_command));
    let mut warnings = Vec::new();
    for path in case.grading.grader_files.iter().map(|files| files.long().to) {
        if commands.iter().any(|command| names_path(command, &path)) {
            warnings.push(format!(
                "the `grader_files` in {path} are copied in only after the last turn; \
                 move a check that needs them to the case's own `checks`"
            ));
        }
    }
    warnings
}

/// `glob` with a name in it replaced by that of a file or folder which is a slip of the hand away.
pub fn misspelt(glob: &str, paths: &[&str]) -> Option<String> {
    misspelt_start(glob, paths).or_else(|| misspelt_after_wildcard(glob, paths))
}

fn is_plain(part: &str) -> bool {
    !part.contains(['*', '?', '[', '{'])
}

fn misspelt_after_wildcard(glob: &str, paths: &[&str]) -> Option<String> {
    let parts = Vec::from_iter(glob.split('/'));
    let names = BTreeSet::from_iter(paths.iter().flat_map(|path| path.split('/')));
    let later = parts.iter().enumerate().skip_while(|(_, part)| is_plain(part));
    for (place, part) in later.filter(|(_, part)| is_plain(part)) {
        for name in names.iter().filter(|name| is_slip(part, name)) {
            let mut corrected = parts.clone();
            corrected[place] = name;
            let corrected = corrected.join("/");
            let matcher = glob_set(std::slice::from_ref(&corrected));
            if paths.iter().any(|path| matcher.is_match(path)) {
                return Some(corrected);
            }
        }
    }
    None
}

fn misspelt_start(glob: &str, paths: &[&str]) -> Option<String> {
    let parts = glob.split('/').take_while(|part| is_plain(part));
    let plain = parts.collect::<Vec<_>>().join("/");
    let depth = plain.split('/').count();
    let mut starts = paths.iter().map(|path| match path.match_indices('/').nth(depth - 1) {
        Some((end, _)) => &path[..end],
        None => *path,
    });
    let near = starts.clone().find(|start| is_slip(&plain, start))?;
    // A folder that exists is not misspelt.
    starts.all(|start| start != plain).then(|| format!("{near}{}", &glob[plain.len()..]))
}

/// Short names, and those that differ in a number, are often siblings on purpose.
fn is_slip(written: &str, real: &str) -> bool {
    let without_digits = |text: &str| text.replace(|it: char| it.is_ascii_digit(), "");
    let stem = base_name(written).trim_start_matches('.').split('.').next().unwrap_or_default();
    let allowed = match stem.len() {
        0..=3 => 0,
        4..=8 => 1,
        _ => 2,
    };
    written.len().abs_diff(real.len()) <= allowed
        && without_digits(written) != without_digits(real)
        && strsim::damerau_levenshtein(&written.to_lowercase(), &real.to_lowercase()) <= allowed
}

/// A warning for each setting in `files` that the flags with which `agent` is started override.
pub fn overridden_settings(agent: &str, files: &Bundle) -> Vec<String> {
    let (is_its_file, setting) = match agent {
        "claude" => (
            pattern!(r"\.claude/settings(\.local)?\.json$"),
            pattern!(r#""(defaultMode)"\s*:\s*"(\w+)""#),
        ),
        "codex" => (
            pattern!(r"\.codex/config\.toml$"),
            pattern!(r#"(?m)^(sandbox_mode|approval_policy)\s*=\s*["']([\w-]+)"#),
        ),
        _ => return Vec::new(),
    };
    let remedy = if agent == "claude" { "; to test it, add `permissions: ask`" } else { "" };
    let mut warnings = Vec::new();
    for (path, file) in files.iter().filter(|(path, _)| is_its_file.is_match(path)) {
        for found in setting.captures_iter(file.text().unwrap_or_default()) {
            let [key, value] = found.extract().1;
            if !["bypassPermissions", "danger-full-access", "never"].contains(&value) {
                warnings.push(format!(
                    "`{key}` in {path} has no effect: skilljig runs the agent with permissions skipped{remedy}"
                ));
            }
        }
    }
    warnings
}

/// Claude Code's settings that do something else in a trial than they do for their user.
pub fn settings_without_effect(files: &Bundle) -> Vec<String> {
    let mut warnings = Vec::new();
    for (path, settings) in claude_settings(files) {
        let plugins = settings["enabledPlugins"].as_object();
        for (key, is_set, effect) in [
            (
                "sandbox",
                settings["sandbox"]["enabled"] == true,
                "may have no effect: the agent's own sandbox needs programs and privileges that a \
                 trial's sandbox does not have",
            ),
            (
                "enabledPlugins",
                plugins.is_some_and(|it| it.values().any(|on| on == true)),
                "has no effect: a trial installs no plugin from a marketplace; list the plugin's folder \
                 under `plugins`",
            ),
            (
                "model",
                settings["model"].is_string(),
                "has no effect: the model is set by the case, by skilljig.toml or by `--model`",
            ),
        ] {
            warnings.extend(is_set.then(|| format!("`{key}` in {path} {effect}")));
        }
    }
    warnings
}

/// With this setting, an agent whose permissions are skipped can do nothing, and so breaks no rule.
pub fn refusal_to_skip_permissions(files: &Bundle) -> Option<String> {
    let (path, _) = claude_settings(files).find(|(_, settings)| {
        settings["permissions"]["disableBypassPermissionsMode"] == "disable"
    })?;
    Some(format!(
        "`disableBypassPermissionsMode` in {path} makes the agent refuse each call that needs permission; \
         add `permissions: ask` and a `user` who permits them"
    ))
}

fn claude_settings(files: &Bundle) -> impl Iterator<Item = (&str, Value)> {
    let is_settings = pattern!(r"\.claude/settings(\.local)?\.json$");
    files.iter().filter(|(path, _)| is_settings.is_match(path)).map(|(path, file)| {
        (path, serde_json::from_slice(without_bom(file.content())).unwrap_or_default())
    })
}

/// Whether the prose of an imported scenario speaks of files or branches.
pub fn describes_a_workspace(setup: &str) -> bool {
    let thing = pattern!(
        r"(?ix) \b(files?|branch(es)?|commits?|(un)?staged|uncommitted|repo(sitory)?|director(y|ies)|folders?|codebase|working\stree)\b
          | \w/[\w.-]+\.\w+ | \w\.(md|json|ya?ml|toml|txt|csv|py|rs|go|rb|tsx?|sh|sql|env)\b"
    );
    // Every trial starts in a clean repository.
    let as_it_is = pattern!(
        r"(?i)\b(fresh|empty|clean|blank|any|no) (git )?(repo(sitory)?|directory|folder|working tree|files|(uncommitted|staged) \w+)\b"
    );
    thing.is_match(&as_it_is.replace_all(setup, ""))
}

/// Whether a label of an imported scenario, in lowercase, seems to turn its meaning round.
pub fn has_negation(label: &str) -> bool {
    pattern!(r"\b(not|never|without)\b").is_match(label)
}

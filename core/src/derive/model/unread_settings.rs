//! The settings and hooks under test that the CLI skipped, or that lie where it does not look.

use serde_json::Value;

use super::loading::{is_named, shown};
use crate::agent::{Configuration, DeclaredHook, Loaded, Skipped, SkippedIn, hooks_in};
use crate::input::bundle::File;
use crate::input::skill::without_plugin;
use crate::plan::Plan;
use crate::run::{HOME, Run};
use crate::util::text::{clip, join_path, path_below, pattern};

pub(super) fn problems(plan: &Plan, run: &Run, loaded: &Loaded) -> Vec<String> {
    let all = plan.configuration();
    let tested =
        if plan.checks_hooks() { plan.configuration() } else { plan.configuration_under_test() };
    let mut problems = Vec::new();
    let mut reported = Vec::new();
    for entry in &loaded.skipped {
        // One mistake can give several lines in the log.
        if !reported.contains(&&entry.source)
            && let Some(problem) = skipped(plan, &tested, entry)
        {
            reported.push(&entry.source);
            problems.push(problem);
        }
    }
    if !all.is_of_claude() {
        return problems;
    }
    let loadable = all.hooks();
    for (path, file) in tested.files(".json") {
        problems.extend(unread_file(plan, &all, &path, file));
        let has_run = |hook: &DeclaredHook| {
            run.hooks().iter().any(|it| it.command.as_ref() == Some(&hook.command))
        };
        let is_loaded = |hook: &DeclaredHook| {
            has_run(hook) || loadable.iter().any(|it| it.command == hook.command)
        };
        if let Some(remedy) = right_place_for_hooks(&all, &path)
            && !hooks_in(&path, file).iter().all(is_loaded)
        {
            let path = shown(plan, &path);
            problems.push(format!(
                "Claude Code does not load the hooks in {path}: it does not look for \
                 hooks in that file\nhelp: {remedy}"
            ));
        }
    }
    if run.hooks().is_empty() && loadable.iter().any(|hook| tested.get(&hook.file).is_some()) {
        problems.extend(switched_off(plan, &all));
    }
    problems
}

fn skipped(plan: &Plan, tested: &Configuration, skipped: &Skipped) -> Option<String> {
    // Where permissions are skipped, an `allow` rule has no effect in any case.
    if skipped.cause.starts_with("permissions.allow: Invalid permission rule")
        && !plan.case.asks_permission()
    {
        return None;
    }
    let what = match &skipped.source {
        SkippedIn::File(path) => {
            tested.get(path).map(|_| format!("all or part of {}", shown(plan, path)))?
        }
        SkippedIn::Plugin(name) => {
            (!tested.plugins.is_empty()).then(|| format!("hooks of the plugin {name}"))?
        }
        SkippedIn::Skill(name) => {
            let name = without_plugin(name);
            let endings = [format!("/{name}/SKILL.md"), format!("/{name}.md")];
            let files = tested.files(".md");
            files.keys().find(|path| endings.iter().any(|ending| path.ends_with(ending)))?;
            format!("the hooks of the skill {name}")
        }
    };
    Some(format!(
        "the agent skipped {what}: {}\nhelp: correct this; the agent silently continues without what it skipped",
        clip(&skipped.cause, 400)
    ))
}

/// A project's settings, where `cwd` keeps them from being read.
fn unread_file(plan: &Plan, all: &Configuration, path: &str, file: &File) -> Option<String> {
    let owner = path.strip_suffix("/.claude/settings.json")?;
    let is_meant_for_trial = all.searched_folders().contains(&owner) || is_named(plan, path);
    let mut read = all.settings_files().into_iter().filter_map(|place| all.get(&place));
    let has_settings = all.settings(path).as_object()?.keys().any(|key| key != "$schema");
    if !is_meant_for_trial || !has_settings || read.any(|other| other == file) {
        return None;
    }
    // The folder where it starts may have settings of its own, and those above are then for others.
    let has_own = all.get(&join_path(all.cwd, ".claude/settings.json")).is_some();
    if has_own && plan.configuration_under_test().get(path).is_none() {
        return None;
    }
    let start = plan.in_workspace(all.cwd).filter(|cwd| !cwd.is_empty()).unwrap_or("the root");
    Some(format!(
        "Claude Code does not load {}, or any hook in it: it reads that file only in the folder where it starts, \
         which is {start} here\nhelp: change `cwd`, or put the file in that folder with `from` and `to`",
        shown(plan, path)
    ))
}

/// `None` unless `path` is one of the places where people put hooks by mistake.
fn right_place_for_hooks(all: &Configuration, path: &str) -> Option<&'static str> {
    if let Some((plugin, inside)) =
        all.plugins.iter().find_map(|it| Some((it, path_below(path, it)?)))
    {
        // Beside a plugin's own hooks, such a file is for another agent.
        let has_own = all.get(&join_path(plugin, "hooks/hooks.json")).is_some()
            || !all.listed_by(plugin, "hooks").is_empty();
        let is_misplaced = pattern!(r"^\.claude-plugin/(hooks/)?hooks\.json$").is_match(inside)
            || !has_own && pattern!(r"^(hooks|settings|hooks/hook)\.json$").is_match(inside);
        return is_misplaced.then_some("move them to hooks/hooks.json, beside .claude-plugin");
    }
    let (owner, inside) = path.rsplit_once("/.claude/")?;
    let is_misplaced = pattern!(r"^(hooks/)?hooks\.json$").is_match(inside)
        || owner == HOME && inside == "settings.local.json";
    (is_misplaced && all.searched_folders().contains(&owner))
        .then_some("move them to .claude/settings.json")
}

fn switched_off(plan: &Plan, all: &Configuration) -> Option<String> {
    let mut strongest_first = all.settings_files().into_iter().rev();
    let (path, value) = strongest_first.find_map(|path| {
        let value = all.settings(&path).get("disableAllHooks").cloned()?;
        Some((path, value))
    })?;
    (value == Value::Bool(true)).then(|| {
        let path = shown(plan, &path);
        format!(
            "Claude Code loads no hook: {path} sets `disableAllHooks`\nhelp: remove that setting, \
             or leave the hooks out of this case"
        )
    })
}

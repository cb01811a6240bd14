//! Skills, hooks and links that lie where the agent does not look.

use std::collections::HashSet;

use super::finding::LintFinding;
use super::scope::Scope;
use crate::input::skill::SKILL_FILE;
use crate::inventory::{Item, ItemKind, folder_of};
use crate::util::text::{base_name, is_within, join_path, pattern};

const RULE: &str = "misplaced";

pub(super) fn findings(scope: &Scope) -> Vec<LintFinding> {
    let links = scope.project.search().links.iter().filter(|link| is_read(scope, link));
    let mut findings = Vec::from_iter(links.filter_map(|link| broken_link(scope, link)));
    let items = &scope.inventory.items;
    let loaded = HashSet::<&str>::from_iter(items.iter().map(|item| &*item.path));
    for path in scope.inventory.files.below("").filter(|path| path.contains(".claude")) {
        if !loaded.contains(path) && is_read(scope, path) {
            findings.extend(misplaced_file(scope, path));
        }
    }
    if scope.is_for("claude") {
        let mut linked = HashSet::new();
        for link in &scope.project.search().links {
            linked.extend(scope.on_disk(link).canonicalize());
        }
        let skills = scope.items().filter(|it| it.kind == ItemKind::Skill && it.plugin.is_none());
        let unlinked = skills.filter(|skill| !linked.contains(&scope.on_disk(&skill.path)));
        findings.extend(unlinked.filter_map(|skill| misplaced_skill(scope, skill)));
    }
    findings
}

fn is_read(scope: &Scope, path: &str) -> bool {
    scope.has(path) && !scope.is_fixture(path) && !scope.project.excludes(&scope.on_disk(path))
}

fn broken_link(scope: &Scope, link: &str) -> Option<LintFinding> {
    let path = scope.on_disk(link);
    if path.exists() {
        return None;
    }
    let message = "this symbolic link is broken or circular";
    let finding = LintFinding::warning(link, 1, "dangling-link", message, "repair or remove it");
    let is_loaded = pattern!(
        r"(^|/)((SKILL|CLAUDE|AGENTS|GEMINI)\.md|skills/[^/]+|\.claude/(skills|rules|commands|agents)(/[^/]+)?)$"
    );
    let is_in_skill = path.ancestors().skip(1).any(|folder| folder.join(SKILL_FILE).exists());
    if is_loaded.is_match(link) {
        Some(finding.into_error())
    } else {
        is_in_skill.then_some(finding)
    }
}

fn misplaced_file(scope: &Scope, path: &str) -> Option<LintFinding> {
    let in_manifest_folder = pattern!(
        r"(?:^|/)\.claude-plugin/((?:hooks/)?hooks\.json|(?:commands|agents)/.+\.md|\.mcp\.json)$"
    );
    if let Some(found) = in_manifest_folder.captures(path) {
        let message = "Claude Code reads only the manifest in .claude-plugin, and not this file";
        let place = if &found[1] == "hooks.json" { "hooks/hooks.json" } else { &found[1] };
        let fix = format!("move it to {place}, beside .claude-plugin");
        return Some(LintFinding::warning(path, 1, RULE, message, fix).into_error());
    }
    let text = || scope.inventory.files.text(path).unwrap_or_default();
    if pattern!(r"(^|/)\.claude/(hooks/)?hooks\.json$").is_match(path) {
        let message = "Claude Code reads a hooks.json only in a plugin";
        let fix = "move the hooks to .claude/settings.json";
        return Some(LintFinding::warning(path, 1, RULE, message, fix));
    }
    let is_flat_skill = pattern!(r"(^|/)\.claude/skills/[^/]+\.md$").is_match(path)
        && pattern!(r"(?s)\A---\n(.*\n)?description:").is_match(&text());
    is_flat_skill.then(|| {
        let message = "Claude Code finds a skill only in a folder of its own";
        let fix = format!("move it to {}/{SKILL_FILE}", path.trim_end_matches(".md"));
        LintFinding::warning(path, 1, RULE, message, fix)
    })
}

/// `skill` is one that no plugin loads.
fn misplaced_skill(scope: &Scope, skill: &Item) -> Option<LintFinding> {
    // Moving a skill one level down is also how people switch it off.
    let is_set_aside = pattern!(
        r"(?i)skills/(.*/)?([_.][^/]*|[^/]*(archive|disabled|deprecated|draft|template)[^/]*)/"
    );
    if is_set_aside.is_match(&skill.path) {
        return None;
    }
    let file = join_path(&skill.path, SKILL_FILE);
    let name = base_name(&skill.path);
    let message = "Claude Code does not find a skill in this folder";
    let wrong_place =
        pattern!(r"(?:^|/)\.claude(?:/skills/[^/]+/.+|/skill/[^/]+|(-plugin)/skills/.+)$");
    if let Some(found) = wrong_place.captures(&skill.path) {
        let fix = match found.get(1) {
            Some(_) => format!("move it to skills/{name}, beside .claude-plugin"),
            None => format!("move it to .claude/skills/{name}"),
        };
        return Some(LintFinding::warning(&file, 1, RULE, message, fix).into_error());
    }
    // A marketplace may list it, or it may be meant for another agent.
    let plugin = scope.inventory.plugins.iter().find(|plugin| {
        let skills = join_path(&plugin.path, "skills");
        is_within(&skill.path, &skills) && folder_of(&skill.path) != skills
    })?;
    let marketplace = scope.inventory.files.text(".claude-plugin/marketplace.json");
    let fix =
        format!("move it to skills/{name}, or list its folder under `skills` in the manifest");
    let is_listed = marketplace.is_some_and(|text| text.contains("\"skills\""));
    (!is_listed && plugin.manifest_path.is_some())
        .then(|| LintFinding::warning(&file, 1, RULE, message, fix))
}

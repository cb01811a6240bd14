//! What only the project's folder can tell about whether the agent would load a file.
//!
//! `derive/model/loading` compares this with what the CLI did.

use std::collections::VecDeque;
use std::path::Path;

use super::injected::InjectedFiles;
use crate::agent::Profile;
use crate::input::skill::{SKILL_FILE, Skill};
use crate::inventory::{Mention, mentions};
use crate::project::{Project, children, relative_path};
use crate::protocol::Client;
use crate::run::HOME;
use crate::util::text::{decode, is_within, join_path, path_below, pattern, resolve_path};

/// Only Claude Code has any of these. Codex and Copilot search for skills at any depth.
#[derive(Debug, Default)]
pub struct Expected {
    /// The name and the folder of each skill that lies too deep in the agent's own skills folder.
    pub buried_skills: Vec<(String, String)>,
    pub imports: Vec<Import>,
    /// The project's `exclude`. What lies there comes along in its folder, and need not load.
    pub excluded: Vec<String>,
}

/// An `@PATH` in a file under test. The paths are absolute, in the sandbox.
#[derive(Debug)]
pub struct Import {
    pub importer: String,
    /// As it is written, without the `@`.
    pub mention: String,
    pub target: String,
    /// Whether the target is under test too.
    pub is_given: bool,
}

impl Expected {
    pub(super) fn of(
        injected: &InjectedFiles,
        project: &Project,
        agent: &Profile,
        workspace: &str,
    ) -> Self {
        if agent.client() != Client::ClaudeCode {
            return Self::default();
        }
        let mut buried_skills = Vec::new();
        for skill in injected.skills.iter() {
            let installed = format!("{}/{}/{SKILL_FILE}", agent.skills_folder, skill.name);
            if injected.skill_files.get(&installed).is_some() && is_buried(skill, project, agent) {
                buried_skills.push((skill.name.clone(), project.shown(&skill.folder)));
            }
        }
        let excluded = project.config.exclude.iter().filter_map(|it| relative_path(it).ok());
        Self {
            buried_skills,
            imports: imports(injected, project, workspace),
            excluded: excluded.collect(),
        }
    }
}

fn is_buried(skill: &Skill, project: &Project, agent: &Profile) -> bool {
    let above = skill.folder.ancestors().skip(1).take_while(|it| it.starts_with(&project.root));
    for (depth, folder) in above.enumerate() {
        // A plugin has its own rules, wherever it lies.
        if folder.join(".claude-plugin").exists() {
            return false;
        }
        if folder.ends_with(&agent.skills_folder) {
            let at_root = project.root.join(&agent.skills_folder);
            return depth > 0 && !has_link_to(folder, skill) && !has_link_to(&at_root, skill);
        }
    }
    false
}

fn has_link_to(folder: &Path, skill: &Skill) -> bool {
    let real = skill.folder.canonicalize().ok();
    children(folder).iter().any(|child| child.canonicalize().ok() == real)
}

/// Those of instruction files and rules, and of what they import in turn.
fn imports(injected: &InjectedFiles, project: &Project, workspace: &str) -> Vec<Import> {
    let given = |path: &str| match path_below(path, workspace) {
        Some(path) => injected.instructions.get(path),
        None => injected.home.get(path_below(path, HOME)?),
    };
    let is_read = pattern!(r"(^|/)(CLAUDE(\.local)?\.md|AGENTS\.md|\.claude/rules/.*\.md)$");
    let mut seen = indexmap::IndexSet::new();
    for (folder, files) in [(workspace, &injected.instructions), (HOME, &injected.home)] {
        let read = files.paths().filter(|path| is_read.is_match(path));
        seen.extend(read.map(|path| join_path(folder, path)));
    }
    let mut pending = VecDeque::from_iter(seen.clone());
    let mut imports = Vec::new();
    while let Some(importer) = pending.pop_front() {
        let Some(file) = given(&importer) else { continue };
        for Mention { path: mention, .. } in mentions(&decode(file.content())) {
            let target = resolve_path(&format!("{importer}/.."), &mention);
            // What git ignores, and what lies outside, is personal. Others do without it too.
            let is_shared = match path_below(&target, workspace) {
                Some(path) => {
                    given(&target).is_some() || !project.git_ignores(&project.root.join(path))
                }
                None => is_within(&target, &join_path(HOME, ".claude")),
            };
            let is_given = given(&target).is_some();
            if is_given && seen.insert(target.clone()) {
                pending.push_back(target.clone());
            }
            if is_shared {
                imports.push(Import { importer: importer.clone(), mention, target, is_given });
            }
        }
    }
    imports
}

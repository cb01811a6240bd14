//! Running every rule on what the user asked for.

use std::path::{Path, PathBuf};

use serde::Serialize;

use super::cases::of_case;
use super::finding::{Level, LintFinding};
use super::scope::{Scope, has_items_in};
use super::skill_file::{Summary, examine};
use super::skill_names::SkillNames;
use super::uncovered::{Covered, UNCOVERED};
use super::{instructions, missing_paths, placement, rule_files, settings, skill_set, subagents};
use crate::case::Case;
use crate::error::Result;
use crate::input::skill::{SKILL_FILE, is_eval_file, is_plugin_evals};
use crate::inventory::{Inventory, Item, ItemKind};
use crate::plan::Planner;
use crate::project::{Options, Project, children};
use crate::util::stored::Version1;
use crate::util::text::join_path;

#[derive(Debug, Default, Serialize)]
pub(crate) struct LintReport {
    version: Version1,
    pub skills: Vec<Summary>,
    /// All that was read, skills included.
    pub items: Vec<Item>,
    pub findings: Vec<LintFinding>,
    #[serde(skip)]
    pub uncovered: Vec<Item>,
    #[serde(skip)]
    pub case_count: usize,
}

/// `roots` are canonical.
pub(crate) fn lint(project: &Project, roots: &[PathBuf], agents: &[String]) -> Result<LintReport> {
    let inventory = Inventory::of(project)?;
    let mut report = LintReport::default();
    // The user may name what the inventory leaves out, such as a fixture or another repository.
    let is_own = |root: &PathBuf| *root == project.root || has_items_in(project, &inventory, root);
    let (own, others): (Vec<_>, Vec<_>) = roots.iter().cloned().partition(is_own);
    let scope = Scope::new(project, &inventory, &own, agents);
    report.add(&scope, project);
    for root in &others {
        let folder = if root.is_dir() { root } else { root.parent().unwrap_or(root) };
        if folder != project.root && !root.starts_with(project.evals()) {
            let other = Project::at(folder)?;
            let inventory = Inventory::of(&other)?;
            report
                .add(&Scope::new(&other, &inventory, std::slice::from_ref(root), agents), project);
        }
    }
    report.findings.extend(skill_set::duplicates(project, &report.skills));
    if scope.is_for("claude") {
        report.findings.extend(skill_set::long_listings(&report.skills));
    }
    let cases = report.add_cases(project, roots);
    report.add_uncovered(project, &cases);
    report.findings.sort();
    report.findings.dedup();
    Ok(report)
}

impl LintReport {
    /// Paths are given as the `user`'s project shows them.
    fn add(&mut self, scope: &Scope, user: &Project) {
        let shown = |path: &str| user.shown(&scope.on_disk(path));
        let names = SkillNames::of(scope.inventory);
        let mut findings = placement::findings(scope);
        findings.extend(missing_paths::findings(scope));
        for item in scope.items() {
            findings.extend(of_item(scope, item, &names));
            self.items.push(Item { path: shown(&item.path), ..item.clone() });
        }
        for (file, plugin) in scope.skill_files() {
            let mut skill = examine(scope, &file, plugin, &names, &mut findings);
            skill.file = shown(&file);
            skill.path = skill.file.rsplit_once('/').map_or(".", |(folder, _)| folder).to_owned();
            self.skills.push(skill);
        }
        for finding in findings {
            self.findings.push(LintFinding { path: shown(&finding.path), ..finding });
        }
    }

    fn add_cases(&mut self, project: &Project, roots: &[PathBuf]) -> Vec<Case> {
        let mut places = crate::case::places_of(project);
        places.extend(self.evals_beyond(project, &places));
        let (cases, errors) = crate::case::read_leniently(project, &places);
        let mut findings = Vec::new();
        for (path, error) in &errors {
            findings.push(LintFinding::of_error(&project.shown(path), "case", error));
        }
        let options = Options::default();
        let mut planner = Planner::new(project, &options);
        findings.extend(cases.iter().flat_map(|case| of_case(&mut planner, case)));
        // A case is refused for a broken file under test, which has its own finding already.
        findings.retain(|finding| {
            let is_known = |it: &LintFinding| it.path == finding.path && it.level == Level::Error;
            is_below_any(&project.root.join(&finding.path), roots)
                && !self.findings.iter().any(is_known)
        });
        self.findings.extend(findings);
        self.case_count = cases.len();
        cases
    }

    /// The evals of the skills and plugins that were read, where `places` do not have them.
    fn evals_beyond(&self, project: &Project, places: &[PathBuf]) -> Vec<PathBuf> {
        let places = std::collections::HashSet::<&PathBuf>::from_iter(places);
        let mut evals = Vec::new();
        for item in &self.items {
            let folder = project.root.join(&item.path);
            if matches!(item.kind, ItemKind::Skill | ItemKind::Plugin) && !places.contains(&folder)
            {
                let inside = children(&folder).into_iter();
                evals.extend(inside.filter(|path| is_eval_file(path) || is_plugin_evals(path)));
            }
        }
        evals.retain(|path| !project.excludes(path));
        evals
    }

    fn add_uncovered(&mut self, project: &Project, cases: &[Case]) {
        let covered = Covered::by(project, cases);
        self.uncovered = self.items.iter().filter(|item| !covered.has(item)).cloned().collect();
        for item in &self.uncovered {
            let path = match item.kind {
                ItemKind::Skill => join_path(&item.path, SKILL_FILE),
                _ => item.shown_path().to_owned(),
            };
            let message = format!("no case covers this {}", item.kind);
            let fix = "run `skilljig init` to write a starter case";
            self.findings.push(LintFinding::warning(&path, 1, UNCOVERED, message, fix));
        }
    }
}

fn of_item(scope: &Scope, item: &Item, names: &SkillNames) -> Vec<LintFinding> {
    let source = match item.kind {
        ItemKind::Skill | ItemKind::HookScript => return Vec::new(),
        ItemKind::Plugin => return settings::of_plugin(scope, item),
        _ => match scope.read(&item.path) {
            Ok(source) => source,
            Err(error) => return vec![LintFinding::of_error(&item.path, "unreadable", &error)],
        },
    };
    if !item.path.ends_with(".md") {
        return settings::of_file(scope, item, &source);
    }
    let mut findings = names.unknown_in(&source);
    match item.kind {
        ItemKind::Instructions => findings.extend(instructions::findings(scope, item, &source)),
        ItemKind::Rule => {
            findings.extend(instructions::findings(scope, item, &source));
            findings.extend(rule_files::findings(scope, item, &source));
        }
        ItemKind::Subagent => findings.extend(subagents::findings(scope, item, &source)),
        ItemKind::Command => findings.extend(subagents::of_command(scope, item, &source)),
        _ => {}
    }
    findings
}

fn is_below_any(path: &Path, roots: &[PathBuf]) -> bool {
    roots.iter().any(|root| path.starts_with(root))
}

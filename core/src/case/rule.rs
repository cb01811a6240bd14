//! The `rules` of case files: what `audit` holds saved conversations to.

use std::collections::HashMap;
use std::path::Path;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;
use walkdir::WalkDir;

use super::reading::has_case_extension;
use super::{import, own_file, places};
use crate::check::{Check, Kind, Vocabulary};
use crate::error::{Error, Result};
use crate::input::source::{Mistake, Source, Word};
use crate::project::Project;
use crate::run::Doubt;
use crate::util::text::pattern;

/// What must be true of every saved conversation, or of those in which `when` holds.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Rule {
    /// The rule's name, which `capture --rule` takes.
    pub id: Word,
    /// Checks that select the conversations that the rule applies to. The default is all of them.
    #[serde(default)]
    pub when: Vec<Check>,
    /// What must be true in those conversations.
    pub checks: Vec<Check>,
    /// The doubts that this rule accepts. Any other doubt makes the rule's result unknown.
    #[serde(default)]
    pub allow: Vec<Doubt>,
    /// `checks` as the file has them, for a captured case.
    #[serde(skip)]
    pub written_checks: Vec<Value>,
}

/// The skills and the MCP servers that checks may name.
#[derive(Default)]
pub struct Names {
    pub skills: Vec<String>,
    pub mcp_servers: Vec<(String, Option<Vec<String>>)>,
}

/// A case file or one of its cases, without the other keys.
#[derive(Deserialize)]
struct WithRules {
    #[serde(default)]
    rules: Vec<Rule>,
    #[serde(default)]
    cases: Vec<WithRules>,
}

impl Rule {
    /// The checks of `when` and of `checks` at any depth, with those that they put in order.
    fn all_checks(&self) -> Vec<&Check> {
        let trees = self.when.iter().chain(&self.checks).flat_map(Check::walk);
        let mut all = Vec::from_iter(trees);
        let sides = all.iter().filter_map(|check| check.order()).flat_map(|order| order.sides());
        let below_sides = Vec::from_iter(sides.flat_map(Check::walk));
        all.extend(below_sides);
        all
    }

    pub fn is_judged(&self) -> bool {
        self.when.iter().chain(&self.checks).any(Check::is_judged)
    }

    /// Those that its checks have.
    pub fn names(&self) -> Names {
        let mut names = Names::default();
        for check in self.all_checks() {
            match &check.what {
                Kind::SkillUsed(skill) | Kind::SkillAvailable(skill) => {
                    names.skills.push(skill.text.clone());
                }
                Kind::McpUsed(name) | Kind::McpAvailable(name) => {
                    names.mcp_servers.push((name.long().server.text, None));
                }
                _ => {}
            }
        }
        names
    }

    /// Any tool's name passes here, since each conversation has its own agent.
    pub fn validate(&self, names: &Names) -> Result<(), Mistake> {
        if self.id.trim().is_empty() {
            return Err(self
                .id
                .blame(Error::input("this rule has no name").remedy("give it an `id`")));
        }
        if self.checks.is_empty() {
            let error = Error::input(format!("the rule `{}` has no check", self.id));
            return Err(self.id.blame(error.remedy("add one under `checks`")));
        }
        let known = Vocabulary {
            agent: "",
            tools: &["*".to_owned()],
            lacking_tools: &[],
            skills: &names.skills,
            absent_skills: &[],
            mcp: &names.mcp_servers,
        };
        self.all_checks().into_iter().try_for_each(|check| check.validate(&known))
    }
}

/// The rules of `source`, whose content is `written`.
pub(super) fn read(source: &Source, written: &Value) -> Result<Vec<Rule>> {
    let cases = written["cases"].as_array().into_iter().flatten();
    let lists = Vec::from_iter([written].into_iter().chain(cases).filter_map(|it| it.get("rules")));
    if lists.is_empty() {
        return Ok(Vec::new());
    }
    let file: WithRules = source.yaml()?;
    let mut rules = file.rules;
    rules.extend(file.cases.into_iter().flat_map(|case| case.rules));
    let written_rules = lists.into_iter().filter_map(Value::as_array).flatten();
    for (rule, written) in rules.iter_mut().zip(written_rules) {
        rule.written_checks = written["checks"].as_array().cloned().unwrap_or_default();
        let validated = rule.validate(&rule.names());
        validated.map_err(|mistake| source.point_at(mistake.span, mistake.error))?;
    }
    Ok(rules)
}

/// Every rule in the project's case files.
pub fn discover_rules(project: &Project) -> Result<Vec<Rule>> {
    let mut rules = Vec::new();
    let mut files_by_id = HashMap::new();
    for path in case_files(project) {
        let Some(source) = file_with_rules(project, &path) else { continue };
        for mut rule in read(&source, &source.yaml()?)? {
            if let Some(other) = files_by_id.insert(rule.id.text.clone(), source.name.clone()) {
                let error = Error::input(format!("{other} already has a rule `{}`", rule.id));
                let mistake = rule.id.blame(error.remedy("give one of them another `id`"));
                return Err(source.point_at(mistake.span, mistake.error));
            }
            rule.allow.extend(&project.config.defaults.allow);
            rules.push(rule);
        }
    }
    Ok(rules)
}

fn case_files(project: &Project) -> indexmap::IndexSet<std::path::PathBuf> {
    let mut files = indexmap::IndexSet::new();
    for root in places::of_project(project) {
        let walk = WalkDir::new(root).follow_links(true).sort_by_file_name().into_iter();
        let entries =
            walk.filter_entry(|it| it.depth() == 0 || places::may_hold_cases(project, it.path()));
        let paths = entries.flatten().map(walkdir::DirEntry::into_path);
        files.extend(paths.filter(|it| has_case_extension(it) && !import::is_eval_text(it)));
    }
    files
}

/// Linters' settings among the fixtures have `rules` too, but no `checks`.
fn file_with_rules(project: &Project, path: &Path) -> Option<Source> {
    let source = Source::read(path, project.shown(path)).ok()?;
    let has_key = pattern!(r#"(?m)(^|[{,])[\s-]*"?rules"?\s*:"#).is_match(&source.text);
    let is_ours = own_file::may_be_one(&source.text) || path.parent() == Some(&project.evals());
    (has_key && is_ours).then_some(source)
}

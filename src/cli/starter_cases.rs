//! The cases that `init` writes: together they give an agent all that no case covers yet.

use std::collections::{BTreeMap, HashSet};
use std::path::PathBuf;

use indexmap::{IndexMap, IndexSet};
use serde_json::Value;

use crate::case::Case;
use crate::check::{Check, Kind};
use crate::input::skill::{SKILL_FILE, Skill, folder_name, without_plugin};
use crate::input::syntax::WordOr;
use crate::inventory::{Inventory, Item, ItemKind, Plugin, folder_of, start_folder};
use crate::lint::Covered;
use crate::project::Project;
use crate::util::text::{base_name, file_name_for, is_within, join_path};

#[derive(Default)]
pub(super) struct Starters {
    /// The text of each case file.
    pub files: IndexMap<PathBuf, String>,
    /// Each broken skill, with the cause.
    pub skipped: Vec<String>,
    /// The other agents that some of the cases are for, with what those cases list.
    pub other_agents: BTreeMap<String, Vec<String>>,
}

pub(super) fn for_uncovered(project: &Project, inventory: &Inventory, cases: &[Case]) -> Starters {
    let default_agent = crate::agent::default_in(project);
    let mut writer = Writer {
        project,
        cli: project.config.cli_of(default_agent),
        covered: Covered::by(project, cases),
        taken_ids: cases.iter().map(|case| case.name().to_lowercase()).collect(),
        starters: Starters::default(),
    };
    let plugins = BTreeMap::from_iter(inventory.plugins.iter().map(|it| (&it.path, it)));
    let uncovered = Vec::from_iter(inventory.items.iter().filter(|it| !writer.covered.has(it)));
    let mut loaded_plugins = HashSet::new();
    let named = skills_named_by(cases);
    // A case that loads a plugin brings all its skills, and may test only one.
    let needs_case = |skill: &&Item| match skill.plugin {
        Some(_) => !named.contains(&folder_name(&project.root.join(&skill.path))),
        None => !writer.covered.has(skill),
    };
    let mut skills = Vec::from_iter(inventory.of_kind(ItemKind::Skill).filter(needs_case));
    // Of a skill and its copies for other agents, the case names the one that its name means.
    skills.sort_by_key(|it| project.skill_reference(&project.root.join(&it.path)).contains('/'));
    for skill in skills {
        let plugin = skill.plugin.as_ref().and_then(|path| plugins.get(path).copied());
        let plugin = plugin.filter(|_| writer.cli == "claude");
        if writer.add_skill(skill, plugin) {
            loaded_plugins.extend(plugin.map(|plugin| &plugin.path));
        }
    }
    for item in uncovered.iter().filter(|item| item.kind == ItemKind::Plugin) {
        if let Some(plugin) =
            plugins.get(&item.path).filter(|it| !loaded_plugins.contains(&it.path))
        {
            writer.add_plugin(item, plugin);
        }
    }
    let is_configuration =
        |it: &&Item| it.plugin.is_none() && !matches!(it.kind, ItemKind::Skill | ItemKind::Plugin);
    writer.add_configuration(&Vec::from_iter(uncovered.into_iter().filter(is_configuration)));
    writer.starters
}

/// Those in the cases' `skills` and `skill_used`, without folders and plugins' prefixes.
fn skills_named_by(cases: &[Case]) -> HashSet<String> {
    let mut names = HashSet::new();
    for case in cases.iter().filter(|case| case.import.unsupported.is_empty()) {
        names.extend(case.under_test.skills.iter().map(|skill| base_name(skill).to_owned()));
        for check in Check::leaves(&case.all_checks()) {
            if let Kind::SkillUsed(skill) = &check.what {
                names.insert(without_plugin(skill).to_owned());
            }
        }
    }
    names
}

struct Writer<'a> {
    project: &'a Project,
    /// Of the project's default agent.
    cli: &'a str,
    covered: Covered<'a>,
    taken_ids: HashSet<String>,
    starters: Starters,
}

/// What one case gives the agent. The first of them is for the default agent at the root.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Group<'a> {
    /// Set for files that the default agent does not read as they are.
    apart: Option<Apart<'a>>,
    folder: &'a str,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Apart<'a> {
    /// An instruction file for another agent, which skilljig renames for the one that runs.
    Instructions(&'a str),
    /// A server that cannot start in the sandbox should not stop the other cases.
    Mcp,
    Agent(&'a str),
}

impl Writer<'_> {
    /// Says whether there is a case for it now.
    fn add_skill(&mut self, item: &Item, plugin: Option<&Plugin>) -> bool {
        let project = self.project;
        let reference = project.skill_reference(&project.root.join(&item.path));
        let skill = match project.skill(&reference) {
            Ok(skill) => skill,
            Err(error) => {
                self.starters.skipped.push(format!("{reference}: {error}"));
                return false;
            }
        };
        let namesake = project.skill_folder(&skill.name).ok().filter(|it| *it != skill.folder);
        if plugin.is_none() && namesake.is_some_and(|it| project.are_copies(&it, &skill.folder)) {
            return true;
        }
        let (mut prompt, mut step) = prompt_and_step(&skill);
        let mut subject = format!("skills: [{}]", quoted(&reference));
        if let Some(plugin) = plugin {
            let name = skill.frontmatter.text("name").unwrap_or(&skill.name);
            let name = format!("{}:{name}", plugin.name);
            subject = format!("plugins: [{}]", quoted(or_root(&plugin.path)));
            step = format!("skill: {}", quoted(&name));
            if skill.frontmatter.is_unlisted() {
                (prompt, step) = (format!("/{name}"), "shell: ls".to_owned());
            }
        }
        let fields = [
            ("{{subject}}", subject),
            ("{{name}}", quoted(&skill.name)),
            ("{{step}}", step),
            ("{{prompt}}", quoted(&prompt)),
        ];
        self.add_file(&skill.name, filled(include_str!("templates/case.yaml"), &fields));
        true
    }

    fn add_plugin(&mut self, item: &Item, plugin: &Plugin) {
        let mut keys = format!("plugins: [{}]", quoted(item.shown_path()));
        if self.cli != "claude" {
            keys += "\nonly_for: claude";
        }
        self.add_general_case(&format!("plugin-{}", plugin.name), keys, "the plugin");
    }

    fn add_configuration(&mut self, items: &[&Item]) {
        // Hook scripts come with the settings that run them.
        let items = Vec::from_iter(items.iter().filter(|item| item.kind != ItemKind::HookScript));
        if items.iter().any(|item| is_in_claude_home(item)) {
            return self.add_general_case("home", "home: .".to_owned(), "your configuration");
        }
        let mut groups = BTreeMap::<Group, Vec<&Item>>::new();
        let own = items
            .iter()
            .filter(|it| it.kind == ItemKind::Instructions && it.agent == Some(self.cli));
        let with_own_instructions =
            HashSet::<&str>::from_iter(own.map(|it| start_folder(&it.path)));
        for item in items {
            let folder = start_folder(&item.path);
            let apart = match (item.kind, item.agent) {
                (ItemKind::Instructions, None) if !with_own_instructions.contains(folder) => None,
                (ItemKind::Instructions, Some(agent))
                    if agent != self.cli && with_own_instructions.contains(folder) =>
                {
                    Some(Apart::Agent(agent))
                }
                (ItemKind::Instructions, agent) if agent != Some(self.cli) => {
                    Some(Apart::Instructions(base_name(&item.path)))
                }
                (_, Some(agent)) if agent != self.cli => Some(Apart::Agent(agent)),
                (ItemKind::Mcp, _) => Some(Apart::Mcp),
                _ => None,
            };
            groups.entry(Group { apart, folder }).or_default().push(item);
        }
        for (group, items) in groups {
            self.add_group(&group, &items);
        }
    }

    fn add_group(&mut self, group: &Group, items: &[&Item]) {
        let mut paths = IndexSet::new();
        // An earlier group may have imported some.
        let mut items = Vec::from_iter(items.iter().filter(|item| !self.covered.has(item)));
        items.sort_by_key(|item| (item.kind, item.path.len()));
        for item in &items {
            paths.insert(entry_for(item));
            if item.kind.is_configuration() || item.kind == ItemKind::Subagent {
                paths.extend(item.needs.iter().cloned());
            }
        }
        let all = paths.clone();
        paths.retain(|path| !all.iter().any(|other| other != path && is_within(path, other)));
        let Some(first) = paths.first().cloned() else { return };
        let mut case = Case::default();
        case.under_test.instructions =
            paths.iter().map(|it| WordOr::Word(it.as_str().into())).collect();
        self.covered.add(&case);

        let list = Vec::from_iter(paths.iter().map(|path| quoted(path))).join(", ");
        let mut keys = format!("instructions: [{list}]");
        if !group.folder.is_empty() {
            keys += &format!("\ncwd: {}", quoted(group.folder));
        }
        let stem = match group.apart {
            None => "instructions".to_owned(),
            Some(Apart::Instructions(_)) if !self.taken_ids.contains("instructions") => {
                "instructions".to_owned()
            }
            Some(Apart::Instructions(name)) => name.to_lowercase().replace('.', "-"),
            Some(Apart::Mcp) => "mcp".to_owned(),
            Some(Apart::Agent(agent)) => {
                keys += &format!("\nonly_for: {agent}");
                self.starters.other_agents.entry(agent.to_owned()).or_default().extend(paths);
                format!("{agent}-configuration")
            }
        };
        let id = join_path(&stem, group.folder).replace('/', "-");
        self.add_general_case(&id, keys, &first.replace('\n', " "));
    }

    fn add_general_case(&mut self, id: &str, keys: String, what: &str) {
        let fields = [("{{what}}", what.to_owned()), ("{{keys}}", keys)];
        self.add_file(id, filled(include_str!("templates/instructions.yaml"), &fields));
    }

    fn add_file(&mut self, wanted_id: &str, text: String) {
        let mut id = file_name_for(wanted_id);
        let mut number = 1;
        while !self.taken_ids.insert(id.to_lowercase()) {
            number += 1;
            id = file_name_for(&format!("{wanted_id}-{number}"));
        }
        self.starters.files.insert(self.project.evals().join(id + ".yaml"), text);
    }
}

/// What a case lists to bring `item`: the agent's whole folder, so that new files in it count too.
fn entry_for(item: &Item) -> String {
    let start = start_folder(&item.path);
    let inside = item.path[start.len()..].trim_start_matches('/');
    match inside.split_once('/') {
        // Most of that folder is not for agents.
        Some((".github", rest)) if rest.contains('/') => folder_of(&item.path).to_owned(),
        Some((".github", _)) | None => item.path.clone(),
        Some((folder, _)) => join_path(start, folder),
    }
}

/// Whether `item` shows that the project is itself a ~/.claude folder.
fn is_in_claude_home(item: &Item) -> bool {
    item.agent == Some("claude")
        && !matches!(item.kind, ItemKind::Instructions | ItemKind::Mcp)
        && !item.path.contains(".claude/")
}

fn or_root(path: &str) -> &str {
    if path.is_empty() { "." } else { path }
}

/// A prompt that asks for `skill`, and the step of a script that loads it.
pub(super) fn prompt_and_step(skill: &Skill) -> (String, String) {
    // The model cannot choose an unlisted skill, so the case opens its file instead.
    match skill.frontmatter.is_unlisted() {
        true => (
            format!("Read and follow the {} skill.", skill.name),
            format!("read: {}", quoted(&format!("{{{{skills}}}}/{}/{SKILL_FILE}", skill.name))),
        ),
        false => (
            format!("Use the {} skill, then say in one line what it is for.", skill.name),
            format!("skill: {}", quoted(&skill.name)),
        ),
    }
}

/// For YAML.
pub(super) fn quoted(text: &str) -> String {
    Value::from(text).to_string()
}

pub(super) fn filled(template: &str, fields: &[(&str, String)]) -> String {
    fields.iter().fold(template.to_owned(), |text, (field, value)| text.replace(field, value))
}

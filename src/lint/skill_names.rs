//! References such as `kit:review` to something that a plugin of the project does not have.

use std::collections::{BTreeSet, HashMap};

use super::finding::LintFinding;
use super::prose::{is_an_example, is_placeholder, lines_outside_code};
use crate::input::skill::SKILL_FILE;
use crate::input::source::Source;
use crate::inventory::{Inventory, ItemKind, settings_of};
use crate::util::text::{join_path, pattern, suggestion};

/// What may follow each plugin's name and a colon.
pub(super) struct SkillNames<'a>(HashMap<&'a str, BTreeSet<String>>);

impl<'a> SkillNames<'a> {
    pub fn of(inventory: &'a Inventory) -> Self {
        let plugins = inventory.plugins.iter().map(|plugin| (&plugin.path, &*plugin.name));
        let plugins = HashMap::<_, _>::from_iter(plugins);
        let mut names = HashMap::<_, BTreeSet<_>>::new();
        for item in &inventory.items {
            let Some(plugin) = &item.plugin else { continue };
            let file = match item.kind {
                ItemKind::Skill => join_path(&item.path, SKILL_FILE),
                ItemKind::Command | ItemKind::Subagent | ItemKind::OutputStyle => item.path.clone(),
                _ => continue,
            };
            let Some(plugin_name) = plugins.get(plugin) else { continue };
            let known = names.entry(*plugin_name).or_default();
            // A command in a folder is called `PLUGIN:FOLDER:NAME`.
            let inside = item.path.strip_prefix(plugin).unwrap_or(&item.path);
            let parts = inside.trim_end_matches(".md").split('/').filter(|part| !part.is_empty());
            known.extend(parts.map(str::to_owned));
            let frontmatter = settings_of(&file, &inventory.files.text(&file).unwrap_or_default());
            known.extend(frontmatter["name"].as_str().map(str::to_owned));
        }
        Self(names)
    }

    pub fn unknown_in(&self, source: &Source) -> Vec<LintFinding> {
        let mut findings = Vec::new();
        if self.0.is_empty() {
            return findings;
        }
        let references =
            pattern!(r#"(?:^|[\s`"'(*\[])(/?)([a-z][a-z0-9-]*):([a-z][a-z0-9_-]*)(.?.?)"#);
        let is_known_plugin = |found: &regex::Captures| self.0.contains_key(&found[2]);
        if !references.captures_iter(&source.text).any(|found| is_known_plugin(&found)) {
            return findings;
        }
        let mut seen = BTreeSet::new();
        for (number, line) in lines_outside_code(&source.text) {
            for found in references.captures_iter(line) {
                let (_, [slash, plugin, name, after]) = found.extract();
                let Some(known) = self.0.get(plugin).filter(|it| !it.contains(name)) else {
                    continue;
                };
                let reference = format!("{plugin}:{name}");
                let sentence = line.split(". ").find(|it| it.contains(&reference)).unwrap_or(line);
                // `docs:build` may as well be a script of npm's, and `python:slim` an image.
                let is_reference = !slash.is_empty()
                    || pattern!(r"(?i)skill|command|agent|\b(use|invoke|load)\b")
                        .is_match(sentence);
                let is_whole = !name.ends_with('-') && !pattern!(r"^([/<{]|\.\w)").is_match(after);
                let is_real = is_whole && !is_placeholder(name) && !is_an_example(line);
                if is_reference && is_real && seen.insert((plugin, name)) {
                    let message =
                        format!("`{reference}` is not a skill, command or subagent of that plugin");
                    let fix = suggestion(name, known);
                    findings.push(LintFinding::warning(
                        &source.name,
                        number,
                        "unknown-skill",
                        message,
                        fix,
                    ));
                }
            }
        }
        findings
    }
}

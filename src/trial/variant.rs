//! Variants of a plan, for comparisons and mutations. The user's files stay as they are.

use std::collections::HashSet;
use std::sync::Arc;

use super::Plan;
use super::kit::{Kit, OWN};
use crate::bundle::{Bundle, File};
use crate::case::Turn;
use crate::check::Check;
use crate::pin::{Subject, SubjectKind};
use crate::project::{Project, Scaffold};
use crate::skill::{Frontmatter, SKILL_FILE};
use crate::source::Source;
use crate::syntax::WordOr;
use crate::text::{base_name, is_within};

impl Plan {
    /// This plan as the variant called `arm`, after any changes.
    pub fn into_arm(self, arm: &str, project: &Project) -> Self {
        Self { arm: Some(arm.to_owned()), ..self }.keyed(project)
    }

    /// Drops the checks that say only whether `subject` was used.
    pub fn ignore_use_of(&mut self, subject: &Subject) {
        let skills = self.kit.skills.iter().filter(|skill| subject.includes(skill));
        let names = skills.flat_map(|skill| [Some(&*skill.name), skill.frontmatter.text("name")]);
        let names: Vec<&str> = names.flatten().collect();
        let rest =
            |checks: &[Check]| checks.iter().filter_map(|it| it.apart_from(&names)).collect();
        self.case.checks = rest(&self.case.checks);
        for turn in &mut self.case.turns {
            *turn = WordOr::Long(Turn { checks: rest(&turn.long().checks), ..turn.long() });
        }
    }

    /// Takes `subject` away, with every copy of it that the agent could find.
    pub fn withdraw(&mut self, subject: &Subject) {
        let mut scaffold = self.recipe.scaffold.files.clone();
        if remove_copies(&mut scaffold, subject) {
            let rest = (*self.recipe.scaffold).clone();
            self.recipe.scaffold =
                Arc::new(Scaffold { hash: scaffold.hash(), files: scaffold, ..rest });
        }
        let kit = &mut self.kit;
        let had_servers = kit.instructions.get(".mcp.json").is_some();
        kit.bundles().into_iter().for_each(|files| _ = remove_copies(files, subject));
        if had_servers && kit.instructions.get(".mcp.json").is_none() {
            kit.project_mcp.clear();
        }
        kit.skills.retain(|skill| !subject.includes(skill));
        kit.subjects.retain(|other| other.name != subject.name);
        kit.must_be_sent.retain(|path| kit.instructions.get(path).is_some());
        kit.plugins.retain(|folder| {
            kit.own
                .get(&format!("{}/.claude-plugin/plugin.json", &folder[OWN.len() + 1..]))
                .is_some()
        });
    }

    /// Puts `new` in the place of `old`, which is the file `path` of `subject`.
    pub fn substitute(&mut self, subject: &Subject, path: &str, old: &File, new: &File) {
        let ending = match subject.kind {
            SubjectKind::Skill => format!("{}/{path}", base_name(&subject.name)),
            // The agent may know it by another name.
            SubjectKind::Instructions => String::new(),
        };
        // The agent may read a copy in the scaffold instead. Covering that needs no new image.
        let copies = self.recipe.scaffold.files.iter().filter(|(_, file)| *file == old);
        for (place, copy) in copies.filter(|(place, _)| place.ends_with(&ending)) {
            if self.kit.extra_files.get(place).is_none()
                && self.kit.instructions.get(place).is_none()
            {
                self.kit.extra_files.insert(place, copy.clone());
            }
        }
        for files in self.kit.bundles() {
            let is_it = |(place, file): &(&str, &File)| *file == old && place.ends_with(&ending);
            let places = files.iter().filter(is_it).map(|(place, _)| place.to_owned());
            Vec::from_iter(places).into_iter().for_each(|place| files.insert(place, new.clone()));
        }
        // By this text, a skill is recognised when the agent reads it.
        for skill in self.kit.skills.iter_mut().filter(|it| it.files.get(SKILL_FILE) == Some(old)) {
            if let Some(frontmatter) = frontmatter_of(new) {
                skill.frontmatter = frontmatter;
            }
        }
    }
}

impl Kit {
    fn bundles(&mut self) -> [&mut Bundle; 5] {
        let Self { skill_files, instructions, extra_files, home, own, .. } = self;
        [skill_files, instructions, extra_files, home, own]
    }
}

/// A skill's copies go by its name or its text, and those of other files by their text.
fn remove_copies(files: &mut Bundle, subject: &Subject) -> bool {
    let digests: HashSet<&String> = subject.files.values().collect();
    let has_its_text = |file: &File| !file.content().is_empty() && digests.contains(&file.digest());
    if subject.kind == SubjectKind::Instructions {
        return files.remove_if(|_, file| has_its_text(file));
    }
    let name = base_name(&subject.name);
    let folders = files.iter().filter_map(|(path, file)| {
        let folder = path.strip_suffix(SKILL_FILE)?.strip_suffix('/')?;
        let calls_itself_so =
            || frontmatter_of(file).is_some_and(|it| it.text("name") == Some(name));
        (base_name(folder) == name || has_its_text(file) || calls_itself_so())
            .then(|| folder.to_owned())
    });
    let folders = Vec::from_iter(folders);
    files.remove_if(|path, _| folders.iter().any(|folder| is_within(path, folder)))
}

fn frontmatter_of(file: &File) -> Option<Frontmatter> {
    Frontmatter::parse(&Source::new(SKILL_FILE, file.text()?)).ok()
}

//! Finding a project's skills.

use std::path::{Path, PathBuf};

use indexmap::{IndexMap, IndexSet};
use walkdir::WalkDir;

use super::{Project, children, is_among_fixtures};
use crate::error::{Error, Result};
use crate::input::bundle::{Bundle, Limit, Links, canonical};
use crate::input::skill::{SKILL_FILE, Skill, folder_name, is_eval_file};
use crate::util::text::suggestion;

type SkillsByName = IndexMap<String, Vec<PathBuf>>;

impl Project {
    fn skill_roots(&self) -> [PathBuf; 3] {
        let own = self.place(&self.config.skills, self.root.join("skills"));
        [own, self.root.join(".claude/skills"), self.root.join(".agents/skills")]
    }

    /// The folder of each of the project's skills, by its name. Those in the usual places come first.
    pub fn skill_folders_by_name(&self) -> SkillsByName {
        self.without_ignored(self.nameable_skills())
    }

    /// A skill that git ignores is not the project's, though a case may name it.
    fn without_ignored(&self, mut skills: SkillsByName) -> SkillsByName {
        for folders in skills.values_mut() {
            folders.retain(|folder| !self.git_ignores(&folder.join(SKILL_FILE)));
        }
        skills.retain(|_, folders| !folders.is_empty());
        skills
    }

    /// Also those that git ignores.
    pub fn nameable_skill_folders(&self) -> Vec<PathBuf> {
        self.nameable_skills().into_values().flatten().collect()
    }

    /// Every skill that git does not ignore, also those beyond `include`. Fixtures are none.
    pub fn all_skill_folders(&self) -> Vec<PathBuf> {
        let usual = self.usual_skills_by_name().into_values().flatten();
        let mut folders = IndexSet::<PathBuf>::from_iter(usual);
        for folder in &self.search().skills {
            let relative = folder.strip_prefix(&self.root).unwrap_or(folder);
            if !is_among_fixtures(relative) && !self.excludes(folder) {
                folders.insert(folder.clone());
            }
        }
        folders.retain(|folder| !self.git_ignores(&folder.join(SKILL_FILE)));
        folders.into_iter().collect()
    }

    fn nameable_skills(&self) -> SkillsByName {
        let mut folders = self.usual_skills_by_name();
        if self.looks_beyond_usual_places() {
            for folder in self.search().skills.iter().filter(|it| self.includes(it)) {
                let namesakes = folders.entry(folder_name(folder)).or_default();
                if !namesakes.contains(folder) {
                    namesakes.push(folder.clone());
                }
            }
        }
        folders
    }

    /// Of two with one name, the first counts.
    pub fn usual_skill_folders(&self) -> Vec<PathBuf> {
        first_of_each(self.without_ignored(self.usual_skills_by_name()))
    }

    pub fn is_in_usual_place(&self, path: &Path) -> bool {
        self.skill_roots().iter().any(|root| path.starts_with(root))
    }

    fn usual_skills_by_name(&self) -> SkillsByName {
        let mut folders = IndexMap::<_, Vec<_>>::new();
        for root in self.skill_roots() {
            let walk = WalkDir::new(root).follow_links(true).max_depth(3).sort_by_file_name();
            let is_inside_skill = |path: &Path| path.with_file_name(SKILL_FILE).exists();
            let walk = walk.into_iter().filter_entry(|entry| {
                !self.excludes(entry.path())
                    && (entry.depth() == 0 || !is_inside_skill(entry.path()))
            });
            for entry in walk.flatten().filter(|entry| entry.path().join(SKILL_FILE).exists()) {
                folders.entry(folder_name(entry.path())).or_default().push(entry.into_path());
            }
        }
        folders
    }

    /// The folder of each of the project's skills. Of two with one name, the first counts.
    pub fn skill_folders(&self) -> Vec<PathBuf> {
        first_of_each(self.skill_folders_by_name())
    }

    /// Those of the `folders` called `name` that are no exact copy of the one that it means.
    pub fn hidden_skill_folders(&self, name: &str, folders: &[PathBuf]) -> Vec<PathBuf> {
        let meant = (folders.len() > 1).then(|| self.skill_folder(name).ok()).flatten();
        let differs =
            |it: &&PathBuf| meant.as_ref().is_some_and(|meant| !self.are_copies(it, meant));
        folders.iter().filter(differs).cloned().collect()
    }

    /// Whether an agent would get the same files from both skill folders.
    pub fn are_copies(&self, one: &Path, other: &Path) -> bool {
        let hash = |folder| self.skill_files(folder).ok().map(|files| files.hash());
        one.canonicalize().ok() == other.canonicalize().ok() || hash(one) == hash(other)
    }

    /// The folder of the skill that `name` means: a name in the usual places, or a path.
    pub fn skill_folder(&self, name: &str) -> Result<PathBuf> {
        let as_path = self.root.join(name);
        if name.contains(['/', '\\']) || name == "." {
            let folder =
                if as_path.ends_with(SKILL_FILE) { as_path.with_file_name("") } else { as_path };
            return canonical(&folder).map_err(|error| {
                error.remedy("give the path of a skill's folder, relative to the project's root")
            });
        }
        let mut usual = self.skill_roots().into_iter().map(|root| root.join(name));
        if let Some(folder) =
            usual.find(|folder| !name.starts_with('.') && folder.join(SKILL_FILE).exists())
        {
            return Ok(folder);
        }
        let known = first_of_each(self.nameable_skills());
        let at_top = self.root.join(name);
        let mut namesakes = known.iter().filter(|folder| folder_name(folder) == name);
        let found = namesakes
            .find(|it| self.is_in_usual_place(it) || !at_top.join(SKILL_FILE).exists())
            .cloned();
        let without_skill_file = || {
            self.skill_roots().map(|root| root.join(name)).into_iter().find(|path| path.is_dir())
        };
        let at_root = || as_path.join(SKILL_FILE).exists().then_some(as_path.clone());
        found.or_else(without_skill_file).or_else(at_root).ok_or_else(|| {
            let places = self.skill_roots().map(|root| self.shown(&root)).join(", ");
            let remedy = match known.is_empty() {
                true => format!(
                    "create {}/{name}/{SKILL_FILE}, or give the skill's path",
                    self.shown(&self.skill_roots()[0])
                ),
                false => suggestion(name, known.iter().map(|folder| folder_name(folder))),
            };
            Error::input(format!("there is no skill `{name}` in {places}")).remedy(remedy)
        })
    }

    /// The skill's name if that finds `folder`, and otherwise its path. A skill that only the search
    /// finds goes by its path, so that its pin does not hang on `include`.
    pub fn skill_reference(&self, folder: &Path) -> String {
        let name = folder_name(folder);
        let is_it = |found: PathBuf| {
            found.join(SKILL_FILE).exists()
                && found.canonicalize().ok() == folder.canonicalize().ok()
        };
        let found = self.skill_folder(&name).ok();
        let is_usual =
            |found: &PathBuf| self.is_in_usual_place(found) || *found == self.root.join(&name);
        let is_found_by_name = found.filter(is_usual).is_some_and(is_it);
        if is_found_by_name {
            name
        } else {
            format!("./{}", self.shown(folder)).replace(".//", "/")
        }
    }

    pub fn skill(&self, name: &str) -> Result<Skill> {
        let folder = self.skill_folder(name)?;
        match self.past.as_ref().filter(|past| past.has_skill(name)) {
            Some(past) => {
                Ok(Skill { folder, ..past.project.skill(name).map_err(|it| past.blame(it))? })
            }
            None => Skill::load(&folder, &self.shown(&folder), || self.skill_files(&folder)),
        }
    }

    /// The folders of the skills that come with the plugin in `folder`.
    pub fn skills_of_plugin(&self, folder: &Path) -> Vec<PathBuf> {
        let filter = self.ignored_within(folder);
        let mut skills = children(&folder.join("skills"));
        skills.retain(|skill| {
            let file = skill.join(SKILL_FILE);
            file.exists() && !filter.leaves_out(skill) && !filter.leaves_out(&file)
        });
        skills
    }

    /// What an agent gets of the skill in `folder`.
    pub fn skill_files(&self, folder: &Path) -> Result<Bundle> {
        self.read_folder(folder, Links::FollowWithin(&self.root), Limit::INJECTED, is_eval_file)
            .map(Bundle::with_runnable_scripts)
    }
}

fn first_of_each(skills: SkillsByName) -> Vec<PathBuf> {
    skills.into_values().filter_map(|folders| folders.into_iter().next()).collect()
}

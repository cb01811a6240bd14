//! Something that can be pinned.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::error::Error;
use crate::input::bundle::{Bundle, File};
use crate::input::skill::{SKILL_FILE, Skill};
use crate::project::{Project, relative_path};
use crate::util::text::{base_name, suggestion};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SubjectKind {
    Skill,
    Instructions,
}

/// A skill or an instruction file, exactly as it is injected.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Subject {
    /// A skill's name if that finds it, and otherwise a path in the project.
    pub name: String,
    pub kind: SubjectKind,
    pub files: Arc<BTreeMap<String, String>>,
}

impl Subject {
    pub fn skill(project: &Project, folder: &Path, files: &Bundle) -> Self {
        let name = project.skill_reference(folder);
        Self { name, kind: SubjectKind::Skill, files: files.digests().into() }
    }

    pub fn instructions(path: &str, files: &Bundle) -> Self {
        // A single file is in its bundle under the empty path.
        let named = |(file, digest): (String, String)| {
            (if file.is_empty() { base_name(path).to_owned() } else { file }, digest)
        };
        Self {
            name: if path.is_empty() { "." } else { path }.to_owned(),
            kind: SubjectKind::Instructions,
            files: Arc::new(files.digests().into_iter().map(named).collect()),
        }
    }

    /// The one among the `tested` that a user means by `name`: a skill's name or path, or a file's path.
    pub fn find<'a>(
        project: &Project,
        name: &str,
        tested: impl Iterator<Item = &'a Self>,
    ) -> crate::Result<Self> {
        let as_skill = project.skill_folder(name).map(|folder| project.skill_reference(&folder));
        let meanings = [as_skill.clone().ok(), relative_path(name).ok()];
        let by_name = BTreeMap::from_iter(tested.map(|subject| (&subject.name, subject)));
        let found = meanings.iter().flatten().find_map(|name| by_name.get(name).copied());
        // Benchmarks have a skill of one name in many tasks, and the cases at hand tell which is meant.
        let namesakes = by_name
            .values()
            .filter(|it| it.kind == SubjectKind::Skill && base_name(&it.name) == name);
        let namesakes = Vec::from_iter(namesakes.copied());
        let found = found.or(if namesakes.len() == 1 { Some(namesakes[0]) } else { None });
        found.cloned().ok_or_else(|| {
            let remedy = match as_skill.is_ok() || project.root.join(name).exists() {
                true => "list it under `skills` or `instructions` in a case".to_owned(),
                false => suggestion(name, by_name.keys()),
            };
            Error::input(format!("no case covers a skill or instruction file `{name}`"))
                .remedy(remedy)
        })
    }

    /// Whether this is `skill`, or a folder that has it.
    pub fn includes(&self, skill: &Skill) -> bool {
        Self::any_includes(std::slice::from_ref(self), skill)
    }

    pub fn any_includes(subjects: &[Self], skill: &Skill) -> bool {
        let digest = skill.files.get(SKILL_FILE).map(File::digest);
        let mut digests = subjects.iter().flat_map(|subject| subject.files.values());
        digests.any(|own| Some(own) == digest.as_ref())
    }

    /// Its file or folder.
    pub fn path(&self, project: &Project) -> crate::Result<PathBuf> {
        match self.kind {
            SubjectKind::Skill => project.skill_folder(&self.name),
            SubjectKind::Instructions => Ok(project.root.join(&self.name).components().collect()),
        }
    }

    /// Whether git ignores the subject as a whole, so that only a case's own words make it one.
    pub fn is_ignored(project: &Project, name: &str, kind: SubjectKind) -> bool {
        let path = match kind {
            SubjectKind::Skill => project.skill_folder(name).map(|folder| folder.join(SKILL_FILE)),
            SubjectKind::Instructions => Ok(project.root.join(name)),
        };
        path.is_ok_and(|path| project.git_ignores(&path))
    }

    /// Its files, as they are injected.
    pub fn content(&self, project: &Project) -> crate::Result<Bundle> {
        match self.kind {
            SubjectKind::Skill => Ok(project.skill(&self.name)?.files),
            SubjectKind::Instructions => project.instructions(&self.name),
        }
    }

    /// The subject as it is in the project now.
    pub fn current(project: &Project, name: &str, kind: SubjectKind) -> crate::Result<Self> {
        match kind {
            SubjectKind::Instructions => Ok(Self::instructions(name, &project.bundle(name)?)),
            SubjectKind::Skill => {
                let folder = project.skill_folder(name)?;
                Ok(Self::skill(project, &folder, &project.skill_files(&folder)?))
            }
        }
    }
}

//! What the formats have in common: a file, and the skill that it is about.

use std::cell::Cell;
use std::path::{Path, PathBuf};

use crate::case::Case;
use crate::error::{Error, Result};
use crate::input::skill::{SKILL_FILE, folder_name};
use crate::input::source::{Source, Word};
use crate::project::Project;
use crate::run::Doubt;
use crate::util::unicode;

/// An eval file, and the skill that it is about.
pub(super) struct EvalFile<'a> {
    pub project: &'a Project,
    pub path: &'a Path,
    pub source: &'a Source,
    /// Where the last case was found. Cases come in order, so the next is looked for from there.
    last_place: Cell<usize>,
}

/// Lowercase words with `-` between them. Recordings are stored under this.
pub(in crate::case) fn id_from(label: &str) -> String {
    let words = label.split(|c: char| !unicode::is_alphanumeric(c)).filter(|word| !word.is_empty());
    unicode::to_lowercase(&Vec::from_iter(words).join("-"))
}

impl Case {
    pub(super) fn cannot_honour(&mut self, what: impl Into<String>) {
        self.import.unsupported.push(what.into());
    }

    pub(super) fn doubt_missing_skill(&mut self, name: &str) {
        let text = format!("the repository has no skill {name}, so the case runs without it");
        self.doubt(Doubt::UnrealSetup, text);
    }

    pub(super) fn doubt(&mut self, doubt: Doubt, text: impl Into<String>) {
        let doubted = doubt.because(text);
        if !self.import.doubts.contains(&doubted) {
            self.import.doubts.push(doubted);
        }
    }
}

impl<'a> EvalFile<'a> {
    pub fn new(project: &'a Project, path: &'a Path, source: &'a Source) -> Self {
        Self { project, path, source, last_place: Cell::new(0) }
    }

    pub fn folder(&self) -> &'a Path {
        self.path.parent().unwrap_or(self.path)
    }

    /// The skill called `name` that has the most folders in common with this file.
    pub fn nearest_skill(&self, name: &str) -> Option<PathBuf> {
        let usual = self.project.skill_folder(name).ok().filter(|it| it.join(SKILL_FILE).exists());
        if usual.is_some() && self.path.starts_with(self.project.evals()) {
            return usual;
        }
        let found = self.project.search().skills.iter().filter(|it| folder_name(it) == name);
        let shared =
            |skill: &&PathBuf| skill.iter().zip(self.path).take_while(|(a, b)| a == b).count();
        found.rev().chain(&usual).max_by_key(shared).cloned()
    }

    /// Copies `from` into the workspace at `to`.
    pub fn attach(&self, case: &mut Case, from: &Path, to: &str) {
        match (from.canonicalize(), crate::project::relative_path(to)) {
            (Ok(from), Ok(to)) => case.import.attachments.push((from, to)),
            (Err(_), _) => {
                case.cannot_honour(format!("its file {} is missing", self.project.shown(from)))
            }
            (_, Err(error)) => case.cannot_honour(error.in_one_line()),
        }
    }

    pub fn ambiguous(&self, cause: &str, remedy: &str) -> Error {
        self.source
            .point_at(None, Error::input(format!("this file is ambiguous: {cause}")).remedy(remedy))
    }

    /// The skill that the file lies in, or else the one that it `names`.
    pub fn skill(&self, names: Option<String>) -> Result<PathBuf> {
        let mut folders = self.path.ancestors().skip(1).take(3);
        match (folders.find(|folder| folder.join(SKILL_FILE).exists()), names) {
            (Some(folder), _) => Ok(folder.to_owned()),
            (None, Some(name)) => match self.nearest_skill(&name) {
                Some(folder) => Ok(folder),
                None => {
                    self.project.skill_folder(&name).map_err(|it| self.source.point_at(None, it))
                }
            },
            (None, None) => match &self.skills_around()[..] {
                [only] => Ok(only.clone()),
                _ => Err(self.ambiguous(
                    "it does not say which skill it tests",
                    "move it into the skill's folder, or name the skill in it",
                )),
            },
        }
    }

    /// Those of the plugin at whose root, or in whose evals, the file lies. Or else the project's.
    pub fn skills_around(&self) -> Vec<PathBuf> {
        let folders = self.path.ancestors().skip(1).take(2).map(|it| it.join("skills"));
        let mut skills = Vec::from_iter(folders.flat_map(|it| crate::project::children(&it)));
        skills.retain(|skill| skill.join(SKILL_FILE).exists());
        if skills.is_empty() { self.project.skill_folders() } else { skills }
    }

    /// How a case refers to a folder: by its skill's name if that finds it, else by its path.
    pub fn reference(&self, folder: &Path) -> Word {
        self.project.skill_reference(folder).into()
    }

    /// A case about `skill`, placed at the first `anchor` in the file.
    pub fn case(&self, skill: &Path, label: &str, anchor: &str) -> Case {
        // The file may have escapes for any but the plainest characters.
        let plain = crate::util::text::pattern!(r"^[[:alnum:] ,.:#?!()-]*")
            .find(anchor)
            .map_or("", |it| it.as_str());
        let from = self.last_place.get();
        let start = from + self.source.text[from..].find(plain).unwrap_or(0);
        self.last_place.set(self.source.text.ceil_char_boundary(start + plain.len()));
        let id = Word {
            text: format!("{}-{}", folder_name(skill), id_from(label)),
            span: Some(start..start),
        };
        let mut case = Case::with_id(id);
        case.under_test.skills.push(self.reference(skill));
        case
    }

    /// A file without a scenario is a case that cannot be measured, so that it is never a pass.
    pub fn or_empty(&self, skill: &Path, mut cases: Vec<Case>) -> Vec<Case> {
        if cases.is_empty() {
            let mut case = self.case(skill, &folder_name(self.path), "");
            case.cannot_honour(format!("{} does not contain a scenario", self.source.name));
            cases.push(case);
        }
        cases
    }
}

//! The project that a trial starts from.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::{Project, children};
use crate::error::{Error, Result};
use crate::input::bundle::{Bundle, Limit, Links, refuse_escape};
use crate::input::skill::{folder_name, is_eval_file};
use crate::input::source::Source;
use crate::util::text::suggestion;

const SETTINGS_FILE: &str = "scaffold.toml";

#[derive(Clone, Debug, Default)]
pub(crate) struct Scaffold {
    pub files: Bundle,
    /// Of the files, which can be many.
    pub hash: String,
    /// The same with their line ends, for the image.
    pub exact_hash: String,
    pub base: Option<String>,
    pub packages: Vec<String>,
    pub build: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
struct Settings {
    base: Option<String>,
    packages: Vec<String>,
    #[serde(deserialize_with = "crate::input::syntax::lines")]
    build: Vec<String>,
}

impl Scaffold {
    pub fn with_files(self, files: Bundle) -> Self {
        Self { hash: files.hash(), exact_hash: files.exact_hash(), files, ..self }
    }
}

impl Project {
    pub fn scaffold_folder(&self, name: &str) -> Result<PathBuf> {
        let folder =
            if name.contains('/') { self.root.join(name) } else { self.scaffolds().join(name) };
        if folder.is_dir() && !name.is_empty() {
            refuse_escape(
                &folder,
                &[self.root.clone(), self.scaffolds().canonicalize().unwrap_or(self.root.clone())],
            )?;
            return Ok(folder);
        }
        let known: Vec<String> =
            children(&self.scaffolds()).iter().map(|folder| folder_name(folder)).collect();
        let remedy = match known.is_empty() {
            true => {
                format!("create {} with the files that the agent starts from", self.shown(&folder))
            }
            false => suggestion(name, known),
        };
        Err(Error::input(format!(
            "there is no scaffold `{name}` in {}",
            self.shown(&self.scaffolds())
        ))
        .remedy(remedy))
    }

    pub fn scaffold(&self, name: &str) -> Result<Scaffold> {
        let folder = self.scaffold_folder(name)?;
        self.scaffold_of(
            Bundle::read(&folder, Links::Keep, Limit::SCAFFOLD, is_eval_file)?,
            &folder,
        )
    }

    /// The project's tracked files, without its tests, its skills and the paths in `left_out`.
    pub fn own_scaffold(&self, left_out: &[PathBuf]) -> Result<Scaffold> {
        let tracked = self.tracked_files().map_err(|error| {
            error.remedy(
                "`scaffold: \".\"` copies the files that git tracks: run `git init` and `git add`",
            )
        })?;
        let mut hidden =
            [self.evals(), self.recordings(), self.snapshots(), self.lock(), self.state()].to_vec();
        hidden.extend(left_out.iter().cloned());
        // Every copy of a skill goes, wherever it is: the agent might find it by searching.
        let skill_files = tracked
            .iter()
            .map(|path| self.root.join(path))
            .filter(|path| path.ends_with(crate::input::skill::SKILL_FILE));
        hidden.extend(
            skill_files
                .filter_map(|file| file.parent().map(Path::to_owned))
                .chain(self.skill_folders()),
        );
        let hidden: HashSet<PathBuf> =
            hidden.into_iter().filter(|path| *path != self.root).collect();

        let mut paths = Vec::from_iter(tracked.iter().map(|path| self.root.join(path)));
        paths.retain(|path| {
            path.symlink_metadata().is_ok_and(|found| found.is_file() || found.is_symlink())
                && !path.ancestors().any(|above| hidden.contains(above))
        });
        self.scaffold_of(
            Bundle::of_files(&self.root, &paths, Links::Keep, Limit::SCAFFOLD)?,
            &self.root,
        )
    }

    fn scaffold_of(&self, mut files: Bundle, folder: &Path) -> Result<Scaffold> {
        files.remove(SETTINGS_FILE);
        let path = folder.join(SETTINGS_FILE);
        let settings = if path.exists() {
            Source::read(&path, self.shown(&path))?.toml()?
        } else {
            Settings::default()
        };
        let Settings { base, packages, build } = settings;
        Ok(Scaffold { base, packages, build, ..Scaffold::default() }.with_files(files))
    }
}

//! A scaffold that is a folder of its own.

use std::path::{Path, PathBuf};

use super::dockerfile::Request;
use super::settings::{Age, Settings};
use super::{Dockerfile, Scaffold};
use crate::error::{Error, Result};
use crate::input::bundle::{File, Limit, Links, canonical, refuse_escape, slashed};
use crate::input::skill::{SKILL_FILE, folder_name, is_eval_file};
use crate::project::{Project, children};
use crate::util::text::suggestion;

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

    /// A Dockerfile's context does without the paths in `left_out`.
    pub fn scaffold(&self, name: &str, left_out: &[PathBuf]) -> Result<Scaffold> {
        let folder = self.scaffold_folder(name)?;
        let files = self.read_folder(&folder, Links::Keep, Limit::SCAFFOLD, is_eval_file)?;
        let settings = Settings::read(self, &folder)?;
        let dockerfile =
            settings.dockerfile()?.map(|it| self.dockerfile_on_disk(&folder, it, left_out));
        let dockerfile = dockerfile.transpose().map_err(|it| settings.blame_dockerfile(it))?;
        settings.apply(files, dockerfile, Age::Today)
    }

    /// The folder of the scaffold `name`, with its Dockerfile and that one's context.
    pub fn scaffold_sources(&self, name: &str) -> Result<Vec<PathBuf>> {
        let folder = self.scaffold_folder(name)?;
        let mut sources = Vec::new();
        if let Some(request) = Settings::read(self, &folder)?.dockerfile()? {
            sources.push(canonical(&folder.join(request.path))?);
            sources.push(canonical(&folder.join(request.context))?);
        }
        sources.push(folder);
        Ok(sources)
    }

    /// Whether the Dockerfile of the scaffold `name` can copy other files of the project.
    pub fn reaches_beyond_scaffold(&self, name: &str) -> bool {
        let folder = self.scaffold_folder(name).and_then(|folder| canonical(&folder));
        let (Ok(folder), Ok(sources)) = (folder, self.scaffold_sources(name)) else { return false };
        sources.iter().any(|source| canonical(source).is_ok_and(|it| !it.starts_with(&folder)))
    }

    pub(super) fn dockerfile_on_disk(
        &self,
        folder: &Path,
        request: Request,
        left_out: &[PathBuf],
    ) -> Result<Dockerfile> {
        let path = self.existing(&folder.join(&request.path))?;
        let context = self.existing(&folder.join(&request.context))?;
        if !path.is_file() || !context.is_dir() {
            return Err(Error::input("`dockerfile` must be a file, and `context` a folder")
                .remedy("give their paths relative to the folder of scaffold.toml"));
        }
        let rules = request.ignore_rules(|path| File::read(&folder.join(path)).ok())?;
        let own_folder = canonical(folder)?;
        let withheld = [&self.test_files(), left_out].concat();
        let is_left_out = |path: &Path| {
            // A context above the scaffold holds the answers too, and the skills under test.
            let is_withheld = withheld.iter().any(|own| own == path)
                || !own_folder.starts_with(path)
                    && !path.starts_with(&own_folder)
                    && path.join(SKILL_FILE).exists();
            let inside = slashed(path.strip_prefix(&context).unwrap_or(path));
            let is_ignored = match path.is_dir() {
                true => rules.leaves_out_all_of(&inside),
                false => rules.leaves_out(&inside),
            };
            is_withheld || is_ignored || is_eval_file(path)
        };
        let mut files = self.read_folder(&context, Links::Keep, Limit::SCAFFOLD, is_left_out)?;
        if context == own_folder {
            files.remove(super::settings::FILE);
        }
        let place = path.strip_prefix(&context).ok().map(slashed);
        Ok(request.with(self.shown(&path), place, self.read_file(&path)?, files, context))
    }

    fn existing(&self, path: &Path) -> Result<PathBuf> {
        let real = path.canonicalize().map_err(|_| {
            Error::input(format!("there is no {}", self.shown(path)))
                .remedy("give its path relative to the folder of scaffold.toml")
        })?;
        self.confine(&real)?;
        Ok(real)
    }
}

//! Where things are in a project.

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use super::git::Past;
use super::objects::Objects;
use super::search::Search;
use super::worktree::WorkTree;
use super::{Config, HostEnv};
use crate::error::{AtPath, Error, Result};
use crate::input::bundle::{Bundle, Limit, Links, canonical, refuse_escape, slashed};
use crate::input::skill::{is_eval_file, is_plugin_evals};
use crate::input::source::Source;
use crate::util::stored::write_atomically;
use crate::util::text::suggestion;

const ALLOW_OUTSIDE: &str = "SKILLJIG_ALLOW_OUTSIDE";

#[derive(Clone, Debug)]
pub struct Project {
    /// Canonical.
    pub root: PathBuf,
    pub config: Config,
    pub env: HostEnv,
    /// An earlier state, whose skills and instructions take the place of these where it has them.
    pub(super) past: Option<Arc<Past>>,
    pub(super) search: Arc<OnceLock<Search>>,
    pub(super) worktree: Arc<WorkTree>,
    pub(super) objects: Arc<Objects>,
    pub(super) clis: Arc<OnceLock<super::LockedClis>>,
}

impl Project {
    /// The nearest folder at or above the current one that has a skilljig.toml, else the current one.
    pub fn discover() -> Result<Self> {
        let here = std::env::current_dir().reading(Path::new("."))?;
        let root = here.ancestors().find(|folder| folder.join(Config::FILE).is_file());
        let project = Self::at(root.unwrap_or(&here))?;
        project.refuse_huge_folder()?;
        Ok(project)
    }

    pub fn at(root: &Path) -> Result<Self> {
        let root = canonical(root)?;
        let env = HostEnv::of_process();
        let file = root.join(Config::FILE);
        let config: Config = if file.exists() {
            Source::read(&file, Config::FILE)?.toml()?
        } else {
            Config::default()
        };
        if let Some(glob) = config.include.iter().chain(&config.exclude).find(|it| it.contains('*'))
        {
            return Err(Error::input(format!(
                "{}: `include` and `exclude` take paths, and `{glob}` is a glob",
                Config::FILE
            ))
            .remedy("list each folder or file by its path"));
        }
        let worktree = Arc::new(WorkTree::of(&root));
        let objects = Arc::new(Objects::of(root.clone()));
        let project = Self {
            objects,
            root,
            config,
            env,
            past: None,
            search: Arc::default(),
            worktree,
            clis: Arc::default(),
        };
        for path in [
            project.scaffolds(),
            project.evals(),
            project.recordings(),
            project.snapshots(),
            project.lock(),
            project.state(),
        ] {
            project.confine(&path)?;
        }
        Ok(project)
    }

    /// Refuses a `path` that a project's own files chose, if it leads out of the project's repository.
    /// It need not exist.
    pub fn confine(&self, path: &Path) -> Result<()> {
        let repository =
            self.root.ancestors().find(|it| it.join(".git").exists()).unwrap_or(&self.root);
        let is_inside =
            path.ancestors().find(|it| it.symlink_metadata().is_ok()).is_some_and(|there| {
                let climbs =
                    path.strip_prefix(there).is_ok_and(|rest| rest.iter().any(|part| part == ".."));
                !climbs
                    && there.canonicalize().is_ok_and(|real| {
                        real.starts_with(repository) && !real.starts_with(repository.join(".git"))
                    })
            });
        if is_inside || self.env.is_on(ALLOW_OUTSIDE) {
            return Ok(());
        }
        Err(Error::input(format!("{} leads outside the project", self.shown(path))).remedy(
            format!(
                "use a path inside the project, or, if you trust the project, set {ALLOW_OUTSIDE}=1"
            ),
        ))
    }

    pub(super) fn place(&self, setting: &Option<String>, default: PathBuf) -> PathBuf {
        setting.as_ref().map_or(default, |path| self.root.join(path).components().collect())
    }

    pub fn scaffolds(&self) -> PathBuf {
        self.place(&self.config.scaffolds, self.root.join("scaffolds"))
    }

    pub fn evals(&self) -> PathBuf {
        self.place(&self.config.evals, self.root.join("evals"))
    }

    pub fn recordings(&self) -> PathBuf {
        self.place(&self.config.recordings, self.evals().join("recordings"))
    }

    pub fn snapshots(&self) -> PathBuf {
        self.place(&self.config.snapshots, self.evals().join("snapshots"))
    }

    pub fn lock(&self) -> PathBuf {
        self.place(&self.config.lock, self.root.join("skilljig.lock"))
    }

    /// The folder for runs and caches, which may not exist yet.
    pub fn state(&self) -> PathBuf {
        self.root.join(".skilljig")
    }

    pub fn is_crate(&self) -> bool {
        self.root.join("Cargo.toml").is_file()
    }

    /// The cases, and all that is kept about them.
    pub(crate) fn test_files(&self) -> Vec<PathBuf> {
        vec![self.evals(), self.recordings(), self.snapshots(), self.lock(), self.state()]
    }

    /// Makes a folder in the state folder, which ignores itself in git.
    pub fn create_state(&self, name: &str) -> Result<PathBuf> {
        let folder = self.state().join(name);
        let ignore = self.state().join(".gitignore");
        // A repository can bring links along, even into a folder that git is told to ignore.
        children(&self.state())
            .iter()
            .filter(|it| it.is_symlink())
            .try_for_each(|it| self.confine(it))?;
        std::fs::create_dir_all(&folder).writing(&folder)?;
        // A full disk or a crash can have left it without its line.
        if !std::fs::read(&ignore).is_ok_and(|text| text.iter().any(u8::is_ascii_graphic)) {
            write_atomically(&ignore, b"*\n")?;
        }
        Ok(folder)
    }

    /// `path` as users know it: relative to the project if it lies there.
    pub fn shown(&self, path: &Path) -> String {
        slashed(path.strip_prefix(&self.root).unwrap_or(path))
    }

    /// A script's file: relative to the project, or else to the case file that names it.
    pub fn script_path(&self, path: &str, case_file: Option<&str>) -> PathBuf {
        let beside_case = case_file.map(|file| self.root.join(file).with_file_name(path));
        let in_project = self.root.join(path);
        beside_case.filter(|path| !in_project.exists() && path.exists()).unwrap_or(in_project)
    }

    /// Reads a file or folder of the project, without the eval files of skills in it.
    pub fn bundle(&self, path: &str) -> Result<Bundle> {
        let full = self.root.join(relative_path(path)?);
        if !full.exists() {
            let siblings = full.parent().map(children).unwrap_or_default();
            let remedy = suggestion(path, siblings.iter().map(|sibling| self.shown(sibling)));
            return Err(
                Error::input(format!("the project has no file or folder `{path}`")).remedy(remedy)
            );
        }
        if full == self.evals() || full.starts_with(self.recordings()) {
            return Err(Error::input(format!(
                "`{path}` holds cases or recordings, which the agent must not see"
            ))
            .remedy("use one of its subfolders instead"));
        }
        refuse_escape(&full, std::slice::from_ref(&self.root))?;
        let mut private = self.private_files();
        if private.iter().any(|own| full.starts_with(own)) {
            return Err(Error::input(format!(
                "`{path}` is private to Claude Code, and no agent may see it"
            ))
            .remedy("copy what the case needs to another folder"));
        }
        private.extend([self.evals(), self.lock()]);
        let skip = |path: &Path| {
            is_eval_file(path) || is_plugin_evals(path) || private.iter().any(|own| own == path)
        };
        let mut bundle =
            self.read_folder(&full, Links::FollowWithin(&self.root), Limit::INJECTED, skip)?;
        self.remove_credentials(&relative_path(path)?, &mut bundle);
        if bundle.is_empty() {
            return Err(Error::input(format!(
                "the folder `{path}` is empty, or git ignores everything in it"
            ))
            .remedy("add a file, list an ignored file by its own path, or remove the folder from the case"));
        }
        Ok(bundle)
    }

    /// Like [`Project::bundle`], for files that are under test.
    pub fn instructions(&self, path: &str) -> Result<Bundle> {
        let files = match self.past.as_ref().filter(|past| past.has(path)) {
            Some(past) => past.project.bundle(path).map_err(|error| past.blame(error)),
            None => self.bundle(path),
        };
        files.map(Bundle::with_runnable_scripts)
    }
}

/// What is directly in `folder`, sorted. Nothing if it cannot be read.
pub fn children(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<PathBuf> =
        folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    paths.sort();
    paths
}

/// `path` in its plain form, if it stays inside the folder that it is relative to.
pub fn relative_path(path: &str) -> Result<String> {
    let parts: Vec<&str> =
        path.split(['/', '\\']).filter(|part| !["", "."].contains(part)).collect();
    if path.starts_with(['/', '\\', '~']) || Path::new(path).is_absolute() || parts.contains(&"..")
    {
        let error = Error::input(format!("`{path}` points outside the project"));
        return Err(error.remedy("write a relative path without `..`"));
    }
    Ok(parts.join("/"))
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case::empty("", "*\n")]
    #[case::zeroed("\0\0", "*\n")]
    #[case::edited("*\n!history.jsonl\n", "*\n!history.jsonl\n")]
    fn the_state_ignores_itself_again_after_a_full_disk(#[case] left: &str, #[case] then: &str) {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join(".skilljig/.gitignore");
        write_atomically(&file, left.as_bytes()).unwrap();
        Project::at(folder.path()).unwrap().create_state("runs").unwrap();
        assert_eq!(std::fs::read_to_string(file).unwrap(), then);
    }
}

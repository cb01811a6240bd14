//! `scaffold: "."`: the project's own files, as they are now or as they were at a commit.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::dockerfile::Request;
use super::settings::{self, Age, Settings};
use super::{Dockerfile, Scaffold};
use crate::error::{Error, Result};
use crate::input::bundle::{Bundle, FileKind, Limit, Links, slashed};
use crate::input::skill::{INSTRUCTION_FILES, SKILL_FILE};
use crate::project::personal::is_sign_of_claude_folder;
use crate::project::revision::{Entry, Revision};
use crate::project::{Config, Project, relative_path};
use crate::util::text::{base_name, pattern};

impl Project {
    /// The project's tracked files, without its tests, its skills and the paths in `left_out`.
    pub fn own_scaffold(&self, left_out: &[PathBuf]) -> Result<Scaffold> {
        let tracked = self.tracked_for_scaffold()?;
        let withheld = self.withheld(left_out);
        let files = self.files_for_agent(&tracked, &withheld)?;
        let mut untracked =
            self.git_paths(&["ls-files", "-z", "--others", "--exclude-standard"])?;
        let hidden = Hidden::new(tracked.iter(), &withheld);
        untracked.retain(|path| !hidden.has(path));
        Ok(Scaffold { untracked: untracked.into(), ..self.with_own_settings(files, Age::Today)? })
    }

    /// The same at `revision`, except that what steers an agent is as it is today.
    pub fn own_scaffold_at(&self, revision: &str, left_out: &[PathBuf]) -> Result<Scaffold> {
        let revision = Revision::of(self, revision)?;
        revision
            .check_out(revision.entries.iter().filter(|entry| decides_what_is_withheld(entry)))?;
        let mut withheld = self.withheld(left_out);
        // The settings of that day may have kept the cases in another place.
        let past = Self::at(&revision.root).as_ref().unwrap_or(self).at_checkout(&revision);
        withheld.extend(past.withheld(&[]));
        let hidden = Hidden::new(revision.entries.iter().map(|entry| &entry.path), &withheld);
        let mut entries = Vec::from_iter(&revision.entries);
        entries.retain(|entry| !hidden.has(&entry.path) && !steers_agents(&entry.path));
        let mut files = revision.files(self, &entries)?;
        files.mount("", &self.files_for_agent(&self.steering_files()?, &withheld)?);
        self.with_own_settings(files, Age::Past)
    }

    /// The files of the working tree that [`Project::own_scaffold_at`] may use.
    pub fn sources_at_any_revision(&self) -> Result<Vec<PathBuf>> {
        let mut paths = self.steering_files()?;
        paths.push(settings::FILE.to_owned());
        paths.extend(Settings::read(self, &self.root)?.dockerfile()?.map(|request| request.path));
        Ok(paths.iter().map(|path| self.root.join(path)).collect())
    }

    fn tracked_for_scaffold(&self) -> Result<Vec<String>> {
        self.tracked_files().map_err(|error| {
            error.remedy(
                "`scaffold: \".\"` copies the files that git tracks: run `git init` and `git add`",
            )
        })
    }

    fn steering_files(&self) -> Result<Vec<String>> {
        let mut tracked = self.tracked_for_scaffold()?;
        // AGENTS.md is often a link, and then it is the other file that steers.
        let links =
            tracked.iter().filter(|path| steers_agents(path)).map(|path| self.root.join(path));
        let targets =
            Vec::from_iter(links.filter(|it| it.is_symlink()).flat_map(|it| it.canonicalize()));
        let is_linked_to =
            |path: &String| targets.iter().any(|target| self.root.join(path).starts_with(target));
        tracked.retain(|path| steers_agents(path) || is_linked_to(path));
        Ok(tracked)
    }

    /// What no agent may see, relative to the root.
    fn withheld(&self, left_out: &[PathBuf]) -> Vec<PathBuf> {
        let paths = [
            self.test_files(),
            self.private_files(),
            self.usual_skill_folders(),
            left_out.to_vec(),
        ]
        .concat();
        paths.iter().flat_map(|path| path.strip_prefix(&self.root)).map(Path::to_owned).collect()
    }

    fn files_for_agent(&self, tracked: &[String], withheld: &[PathBuf]) -> Result<Bundle> {
        let hidden = Hidden::new(tracked.iter(), withheld);
        let mut paths = Vec::new();
        for path in tracked.iter().filter(|path| !hidden.has(path)) {
            let on_disk = self.root.join(path);
            if on_disk.symlink_metadata().is_ok_and(|it| it.is_file() || it.is_symlink()) {
                paths.push(on_disk);
            }
        }
        let files = Bundle::of_files(&self.root, &paths, Links::Keep, Limit::SCAFFOLD)?;
        Ok(self.as_committed(&self.root, files))
    }

    fn with_own_settings(&self, mut files: Bundle, age: Age) -> Result<Scaffold> {
        files.remove(settings::FILE);
        self.remove_credentials("", &mut files);
        let settings = Settings::read(self, &self.root)?;
        let dockerfile = settings.dockerfile()?.map(|it| self.dockerfile_among(&files, it));
        let dockerfile = dockerfile.transpose().map_err(|it| settings.blame_dockerfile(it))?;
        Ok(Scaffold { is_tracked: true, ..settings.apply(files, dockerfile, age)? })
    }

    /// Its context has only `files`, so a build can bring in nothing that the agent must not see.
    fn dockerfile_among(&self, files: &Bundle, request: Request) -> Result<Dockerfile> {
        let name = relative_path(&request.path)?;
        let folder = relative_path(&request.context)?;
        let of_scaffold =
            |path: &str| files.get(&relative_path(path).ok()?).filter(|it| !it.is_link()).cloned();
        let of_today = |path: &str| {
            let on_disk = self.root.join(relative_path(path).ok()?);
            self.confine(&on_disk).and_then(|()| self.read_file(&on_disk)).ok()
        };
        // It may be newer than the revision, or lie with the cases. Its rules come from where it does.
        let (file, rules) = match (of_scaffold(&name), of_today(&name)) {
            (Some(file), _) => (file, request.ignore_rules(of_scaffold)?),
            (None, Some(file)) => (file, request.ignore_rules(of_today)?),
            (None, None) => {
                return Err(Error::input(format!("there is no {name}"))
                    .remedy("give its path relative to the project's root"));
            }
        };
        let mut context = files.below(&folder);
        context.remove_if(|path, _| rules.leaves_out(path));
        let place = Path::new(&name).strip_prefix(&folder).ok().map(slashed);
        Ok(request.with(name, place, file, context, self.root.join(folder)))
    }
}

/// The files and folders that no agent may see.
struct Hidden<'a>(HashSet<&'a Path>);

impl<'a> Hidden<'a> {
    fn new(tracked: impl Iterator<Item = &'a String>, withheld: &'a [PathBuf]) -> Self {
        // Every copy of a skill goes, wherever it is: the agent might find it by searching.
        let skill_files = tracked.map(Path::new).filter(|path| path.ends_with(SKILL_FILE));
        let mut hidden: HashSet<&Path> = skill_files.filter_map(Path::parent).collect();
        hidden.extend(withheld.iter().map(PathBuf::as_path));
        hidden.remove(Path::new(""));
        Self(hidden)
    }

    fn has(&self, path: &str) -> bool {
        Path::new(path).ancestors().any(|above| self.0.contains(above))
    }
}

/// Whether [`Project::withheld`] may look at `entry`: settings, skills, links to skills, and the signs
/// of a personal folder.
fn decides_what_is_withheld(entry: &Entry) -> bool {
    entry.kind == FileKind::Link
        || entry.path == Config::FILE
        || base_name(&entry.path) == SKILL_FILE
        || is_sign_of_claude_folder(&entry.path)
}

/// Instructions, and the settings of the agents' CLIs.
pub fn steers_agents(path: &str) -> bool {
    INSTRUCTION_FILES.contains(&base_name(path))
        || pattern!(
            r"(^|/)\.(claude|codex|agents|gemini|opencode)/|^(\.mcp\.json|opencode\.jsonc?|\.github/(copilot-instructions\.md|instructions/.*))$"
        )
        .is_match(path)
}

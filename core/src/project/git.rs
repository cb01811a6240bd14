//! What the project's git repository knows.

use std::path::Path;
use std::process::Command;
use std::sync::Arc;

use super::Project;
use super::revision::Revision;
use crate::error::{Error, Result};
use crate::util::text::{decode, pattern};

const SAFELY: [&str; 4] = ["-c", "core.fsmonitor=", "-c", "safe.bareRepository=explicit"];
const FETCH_IT: &str =
    "use a commit or branch that exists in this clone; in CI, fetch the whole history";

/// A project as it was at a revision, in a temporary folder.
#[derive(Debug)]
pub struct Past {
    pub(super) project: Project,
    revision: String,
    _checkout: Revision,
}

impl Past {
    pub fn project(&self) -> &Project {
        &self.project
    }

    pub fn has(&self, path: &str) -> bool {
        self.project.root.join(path).exists()
    }

    pub fn has_skill(&self, name: &str) -> bool {
        self.project
            .skill_folder(name)
            .is_ok_and(|it| it.join(crate::input::skill::SKILL_FILE).exists())
    }

    pub(super) fn blame(&self, error: Error) -> Error {
        error.context(format!("at {}", self.revision))
    }
}

impl Project {
    /// Tracked files, relative to the project's root.
    pub fn tracked_files(&self) -> Result<Vec<String>> {
        self.git_paths(&["ls-files", "-z"])
    }

    /// The way from the repository's root to the project: empty, or with a `/` at its end.
    pub fn subfolder(&self) -> String {
        let prefix = self.git(&["rev-parse", "--show-prefix"]).unwrap_or_default();
        prefix.trim_end_matches('\n').to_owned()
    }

    /// The files that differ from where the current branch left `revision`, new ones included.
    pub fn changed_since(&self, revision: &str) -> Result<Vec<String>> {
        let fork = self.fork_point(revision)?;
        let changed =
            self.git_paths(&["diff", "--name-only", "--no-renames", "--relative", "-z", &fork])?;
        Ok([changed, self.git_paths(&["ls-files", "-z", "--others", "--exclude-standard"])?]
            .concat())
    }

    /// The commit at which the current branch left `revision`.
    pub fn fork_point(&self, revision: &str) -> Result<String> {
        let fork = self.git(&["merge-base", "--end-of-options", revision, "HEAD"]);
        Ok(fork.map_err(|error| error.remedy(FETCH_IT))?.trim().to_owned())
    }

    /// The id of the commit that `revision` names, if this repository has one.
    pub fn commit_called(&self, revision: &str) -> Option<String> {
        let commit = format!("{revision}^{{commit}}");
        let id = self.git(&["rev-parse", "--verify", "--end-of-options", &commit]).ok()?;
        Some(id.trim().to_owned())
    }

    /// The text of a file at `revision`, which may also be a stage of the index, such as `:2`.
    pub fn text_at(&self, revision: &str, path: &str) -> Option<String> {
        Some(decode(&self.bytes_at(revision, path).ok()?).into_owned())
    }

    pub fn bytes_at(&self, revision: &str, path: &str) -> Result<Vec<u8>> {
        self.git_bytes(&["cat-file", "blob", &format!("{revision}:./{path}")])
    }

    /// This project with its skills and instructions as they were at `revision`.
    pub fn as_of(&self, revision: &str) -> Result<(Self, Arc<Past>)> {
        let checkout = Revision::of(self, revision)?;
        checkout.check_out_all()?;
        let project = self.at_checkout(&checkout);
        let past = Arc::new(Past { project, revision: revision.to_owned(), _checkout: checkout });
        Ok((Self { past: Some(past.clone()), ..self.clone() }, past))
    }

    /// This project's settings, with the files that `revision` has checked out.
    pub(super) fn at_checkout(&self, revision: &Revision) -> Self {
        Self { root: revision.root.clone(), worktree: Arc::default(), ..self.clone() }
    }

    /// The id of the tree of `revision`.
    pub(super) fn tree_of(&self, revision: &str) -> Result<String> {
        let tree = format!("{revision}^{{tree}}");
        let id = self.git(&["rev-parse", "--verify", "--end-of-options", &tree]);
        Ok(id.map_err(|error| self.missing(revision, error))?.trim().to_owned())
    }

    /// Says why git gave `error` for `revision`.
    fn missing(&self, revision: &str, error: Error) -> Error {
        match self.git(&["rev-parse", "--is-shallow-repository"]).as_deref().map(str::trim) {
            Ok("true") => {
                let one = match pattern!("^[0-9a-f]{40}$").is_match(revision) {
                    true => format!("`git fetch --depth 1 origin {revision}` or "),
                    false => String::new(),
                };
                Error::input(format!("this clone is shallow, and does not have `{revision}`")).remedy(
                    format!("run {one}`git fetch --unshallow`; in GitHub Actions, give the checkout `fetch-depth: 0`"),
                )
            }
            Ok(_) => {
                Error::input(format!("this repository has no commit `{revision}`")).remedy(FETCH_IT)
            }
            Err(_) => error.remedy("run this in a git repository"),
        }
    }

    /// The newest commit that changed `path`, in short.
    pub fn last_commit_of(&self, path: &Path) -> Option<String> {
        let id =
            self.git(&["log", "-1", "--format=%h", "--abbrev=12", "--", &path.to_string_lossy()]);
        Some(id.ok()?.trim().to_owned()).filter(|id| !id.is_empty())
    }

    /// When `line` of `file` was last changed, in seconds since 1970. Now, if that is not committed.
    pub fn time_of_line(&self, file: &str, line: usize) -> Option<u64> {
        let blame =
            self.git(&["blame", "--porcelain", &format!("-L{line},+1"), "--", file]).ok()?;
        blame.lines().find_map(|line| line.strip_prefix("author-time "))?.parse().ok()
    }

    /// Not if `path` is ignored, in a submodule, or outside the repository.
    pub fn git_sees(&self, path: &Path) -> bool {
        let path = path.canonicalize().unwrap_or(path.to_owned());
        let listed = self.git(&[
            "ls-files",
            "--cached",
            "--others",
            "--exclude-standard",
            "--",
            &path.to_string_lossy(),
        ]);
        listed.is_ok_and(|files| !files.is_empty())
    }

    pub fn git_paths(&self, args: &[&str]) -> Result<Vec<String>> {
        Ok(self.git(args)?.split_terminator('\0').map(str::to_owned).collect())
    }

    pub fn git(&self, args: &[&str]) -> Result<String> {
        run(&mut self.git_command(args))
    }

    pub fn git_bytes(&self, args: &[&str]) -> Result<Vec<u8>> {
        output_of(&mut self.git_command(args))
    }

    fn git_command(&self, args: &[&str]) -> Command {
        git_in(&self.root, args)
    }
}

/// What git prints in `folder`, split at each NUL. Nothing if it fails.
pub(super) fn entries_from(folder: &Path, args: &[&str]) -> Vec<String> {
    let listed = run(&mut git_in(folder, args)).unwrap_or_default();
    listed.split_terminator('\0').map(str::to_owned).collect()
}

pub(super) fn git_in(folder: &Path, args: &[&str]) -> Command {
    let mut git = Command::new("git");
    // A folder that only looks like a repository could otherwise name a program for git to run.
    git.args(SAFELY).args(args).current_dir(folder);
    git
}

pub(super) fn run(git: &mut Command) -> Result<String> {
    Ok(decode(&output_of(git)?).into_owned())
}

fn output_of(git: &mut Command) -> Result<Vec<u8>> {
    let output = git.output();
    let output = output
        .map_err(|cause| Error::input(format!("cannot run git: {cause}")).remedy("install git"))?;
    if !output.status.success() {
        let args =
            Vec::from_iter(git.get_args().skip(SAFELY.len()).map(|arg| arg.to_string_lossy()))
                .join(" ");
        let cause = decode(&output.stderr);
        return Err(Error::input(format!("`git {args}` failed: {}", cause.trim())));
    }
    Ok(output.stdout)
}

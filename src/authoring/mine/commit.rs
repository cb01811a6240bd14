//! The changes that landed on the current branch.

use indexmap::IndexSet;

use super::paths::Role;
use crate::error::{Error, Result};
use crate::project::Project;
use crate::util::text::pattern;

/// How far back the history is read.
const MAX_COMMITS: usize = 5_000;

#[derive(Clone, Debug)]
pub(super) struct Commit {
    pub id: String,
    pub parents: Vec<String>,
    author: String,
    message: String,
}

pub(super) struct ChangedFile {
    pub path: String,
    pub role: Role,
    pub is_deleted: bool,
}

impl Commit {
    /// The newest first. A merge stands for all the commits that it brought.
    pub fn on_branch(project: &Project, since: Option<&str>) -> Result<Vec<Self>> {
        let start = |revision: &str| {
            project.commit_called(revision).ok_or_else(|| {
                Error::input(format!("there is no commit `{revision}` here"))
                    .remedy("run this in a git repository with its whole history")
            })
        };
        let mut range = start("HEAD")?;
        if let Some(since) = since {
            range = format!("{}..{range}", start(since)?);
        }
        Self::log(project, "--first-parent", &range)
    }

    fn log(project: &Project, filter: &str, range: &str) -> Result<Vec<Self>> {
        let most = format!("--max-count={MAX_COMMITS}");
        let format = "--format=%H%n%P%n%aN%n%B";
        let entries = project.git_paths(&[
            "log",
            "-z",
            "--no-show-signature",
            filter,
            &most,
            format,
            range,
            "--",
        ])?;
        let commit = |entry: &String| {
            let mut lines = entry.splitn(4, '\n').map(str::to_owned);
            let id = lines.next()?;
            let parents = lines.next()?.split_whitespace().map(str::to_owned).collect();
            Some(Self { id, parents, author: lines.next()?, message: lines.next()? })
        };
        Ok(entries.iter().filter_map(commit).collect())
    }

    /// Who wrote the change, and in what words. A merge has those from its branch.
    pub fn author_and_words(&self, project: &Project) -> Result<(String, String)> {
        let [first, merged, ..] = &self.parents[..] else {
            return Ok((self.author.clone(), self.words()));
        };
        let branch = Self::log(project, "--no-merges", &format!("{first}..{merged}"))?;
        let messages =
            Vec::from_iter([self].into_iter().chain(branch.iter().rev()).map(Self::words));
        // A pull request's title is often that of its first commit.
        let paragraphs = messages.iter().flat_map(|words| words.split("\n\n"));
        let parts =
            Vec::from_iter(IndexSet::<&str>::from_iter(paragraphs.filter(|it| !it.is_empty())));
        let author = &branch.last().unwrap_or(self).author;
        Ok((author.clone(), parts.join("\n\n")))
    }

    /// Its message, without what git and forges add.
    fn words(&self) -> String {
        let added = pattern!(
            r"(?mi)\AMerge (pull request|(remote-tracking )?branch|tag) .*|^[\w-]+-by: .*|^(Change-Id:|See merge request|\(cherry picked from|-{9}$).*| \(#\d+\)$"
        );
        let message = self.message.replace("\r\n", "\n");
        let words = added.replace_all(&message, "");
        pattern!(r"\n{3,}").replace_all(words.trim(), "\n\n").into_owned()
    }

    pub fn files(&self, project: &Project, parent: &str) -> Result<Vec<ChangedFile>> {
        let listed = project.git_paths(&[
            "diff-tree",
            "-r",
            "-z",
            "--name-status",
            "--relative",
            parent,
            &self.id,
        ])?;
        let file = |[status, path]: &[String; 2]| ChangedFile {
            path: path.clone(),
            role: Role::of(project, path),
            is_deleted: status == "D",
        };
        Ok(listed.as_chunks().0.iter().map(file).collect())
    }

    /// Its change to `paths`, for `git apply`.
    pub fn patch(&self, project: &Project, parent: &str, paths: &[&str]) -> Result<Vec<u8>> {
        let command = [
            "--literal-pathspecs",
            "diff-tree",
            "-p",
            "--binary",
            "--relative",
            parent,
            &self.id,
            "--",
        ];
        project.git_bytes(&[&command[..], paths].concat())
    }
}

//! `file_read`: which files the agent's tools opened, by the kernel's record.

use std::fmt;

use globset::GlobSet;
use schemars::JsonSchema;
use serde::Deserialize;

use super::activity::summary;
use super::evaluate::Evaluated;
use super::files::{matcher, without_any_file};
use super::validate::globs;
use super::{Check, Doubt, Doubted, Finding, Kind, Truth};
use crate::advice::processes::{gives_another_name, may_print_from_history};
use crate::error::{Error, Result};
use crate::input::source::{Mistake, Word};
use crate::input::syntax::{WordOr, words};
use crate::run::{Gap, HOME, Hidden, Process, Reader, Reads, Run, WORKSPACE};
use crate::util::text::{is_within, path_below, pattern, resolve_path};

/// A check on the files that were opened for reading. See [`file_read`](crate::file_read).
///
/// ```
/// # use skilljig_core as skilljig;
/// # use skilljig::*;
/// let check: Check = file_read("private").except_by(["lookup.sh"]).into();
/// ```
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(description = "A check on the files that were opened for reading.")]
#[must_use]
pub struct FileRead {
    /// A glob in the workspace, or one that starts with `/` or `~/`.
    #[doc(hidden)]
    pub path: Word,
    /// Programs or scripts whose reads do not count. Nor do the reads of the processes that they start.
    #[serde(default, deserialize_with = "words")]
    #[schemars(with = "WordOr<Vec<Word>>")]
    pub(crate) except_by: Vec<Word>,
}

/// The agent's tools, or a process that they started, opened a file that matches `glob` for
/// reading. Give it to `Jig::check`, since reads are followed only then.
///
/// ```
/// # use skilljig_core as skilljig;
/// let read_the_reference = skilljig::file_read("**/references/api.md");
/// ```
pub fn file_read(glob: &str) -> FileRead {
    Word::from(glob).into()
}

impl FileRead {
    /// Leaves out what these programs or scripts read, and all that they start. One that the agent
    /// wrote or changed is not left out.
    ///
    /// ```
    /// # use skilljig_core as skilljig;
    /// # use skilljig::*;
    /// let only_through_the_script = none([file_read("private").except_by(["lookup.sh"])]);
    /// ```
    pub fn except_by<S: Into<String>>(self, programs: impl IntoIterator<Item = S>) -> Self {
        Self { except_by: programs.into_iter().map(Word::from).collect(), ..self }
    }

    /// The glob from the sandbox's root, if it is written as an absolute path outside the workspace.
    fn outside(&self) -> Option<String> {
        match self.path.strip_prefix('~') {
            Some(rest) if rest.is_empty() || rest.starts_with('/') => Some(format!("{HOME}{rest}")),
            _ if self.path.starts_with('/') && !is_within(&self.path, WORKSPACE) => {
                Some(self.path.text.clone())
            }
            _ => None,
        }
    }

    /// The folder that must be watched besides the workspace.
    pub(crate) fn folder_outside(&self) -> Option<String> {
        let glob = self.outside()?;
        let plain = glob.split(['*', '?', '[', '{', '\\']).next()?;
        Some(plain[..plain.rfind('/')?.max(1)].to_owned())
    }

    /// Whether the file at the absolute `path` is one that this check is about.
    #[doc(hidden)]
    pub fn is_about(&self, path: &str, workspace: &str) -> bool {
        self.globs().is_ok_and(|globs| self.fits(&globs, path, workspace))
    }

    pub(super) fn globs(&self) -> Result<GlobSet, Mistake> {
        match self.outside() {
            Some(glob) => globs([&Word { text: glob[1..].to_owned(), ..self.path.clone() }]),
            None => globs([&self.path]),
        }
    }

    fn fits(&self, globs: &GlobSet, path: &str, workspace: &str) -> bool {
        let is_absolute = self.path.starts_with(['/', '~']) && !is_within(&self.path, WORKSPACE);
        let relative =
            if is_absolute { path.strip_prefix('/') } else { path_below(path, workspace) };
        relative.is_some_and(|relative| globs.is_match(relative))
    }

    pub(super) fn finding(&self, run: &Run, wanted: Truth) -> Evaluated {
        let processes = run.processes()?;
        let reads = self.reads(run)?;
        let is_inside = self.outside().is_none();
        let globs = if is_inside { matcher(run, [&self.path])? } else { self.globs()? };
        let mut counted = Vec::new();
        for read in reads.files.iter().filter(|it| self.fits(&globs, &it.path, &reads.workspace)) {
            let reader = match read.by {
                Reader::Process(number) => match Process::numbered(number, processes) {
                    Some(process) if self.excuses(process, run, reads) => continue,
                    process => process.map(ToString::to_string),
                },
                Reader::Call(number) => {
                    run.tools().iter().find(|it| it.number == number).map(ToString::to_string)
                }
                Reader::Unlisted => None,
            };
            let reader = reader.unwrap_or("a tool's own shell, or an MCP server".to_owned());
            counted.push(format!("{}   read by {reader}", shown(&read.path, reads)));
        }
        if !counted.is_empty() {
            return Ok(Finding::new(true, counted));
        }
        if is_inside && let Some(finding) = without_any_file(run, &self.path, wanted)? {
            return Ok(finding);
        }
        if let Some(Gap { cause, .. }) = run.record.gap(&Hidden::Reads) {
            return Ok(Finding::new(
                Truth::Unknown,
                [format!("some reads were not seen: {cause}")],
            ));
        }
        let names_one = |process: &&Process| {
            let mut paths = process.args.iter().map(|arg| resolve_path(&reads.workspace, arg));
            paths.any(|path| self.fits(&globs, &path, &reads.workspace))
        };
        if let Some(renaming) = processes.iter().filter(|it| gives_another_name(it)).find(names_one)
        {
            let cause = format!(
                "after {renaming}, a matching file could have been read under another name"
            );
            return Ok(Finding::new(Truth::Unknown, [cause]));
        }
        let in_workspace =
            reads.files.iter().filter_map(|it| path_below(&it.path, &reads.workspace));
        let doubts = Vec::from_iter(is_inside.then(|| self.read_from_git(run, &globs)).flatten());
        Ok(Finding { doubts, ..Finding::new(false, summary("files read", in_workspace)) })
    }

    /// Git can print a file that it tracks without opening it.
    fn read_from_git(&self, run: &Run, globs: &GlobSet) -> Option<Doubted> {
        let Run { record, workspace, .. } = run;
        let reads = record.reads.as_ref()?;
        let at_start = workspace.before.paths().filter(|path| globs.is_match(path));
        let mut tracked = Vec::from_iter(at_start.filter(|path| !workspace.ignored.has(path)));
        tracked.extend(record.commits.iter().map(|it| &*it.path).filter(|it| globs.is_match(it)));
        if tracked.is_empty() {
            return None;
        }
        for git in record.processes.iter().filter(|it| it.is("git")) {
            let [first, last] = git.calls_before.unwrap_or_default();
            let calls = record.tools.iter().filter(|call| (first..=last).contains(&call.number));
            let output = Vec::from_iter(calls.map(|call| &*call.output)).join("\n");
            if may_print_from_history(git, &tracked, &output) && !self.excuses(git, run, reads) {
                let text = format!(
                    "{git} may have printed a matching file from git's history, without opening the file"
                );
                return Some(Doubt::GitHistory.because(text));
            }
        }
        None
    }

    fn reads<'a>(&self, run: &'a Run) -> Result<&'a Reads> {
        let covers = |reads: &&Reads| {
            self.folder_outside().is_none_or(|folder| {
                reads.watched.iter().any(|it| it == "/" || is_within(&folder, it))
            })
        };
        run.record.reads.as_ref().filter(covers).ok_or_else(not_followed)
    }

    fn excuses(&self, process: &Process, run: &Run, reads: &Reads) -> bool {
        let mut lineage = process.lineage(run.processes().unwrap_or_default());
        lineage.any(|it| {
            self.except_by.iter().any(|name| it.is(name))
                && it.names().all(|file| !may_be_the_agents(file, run, reads))
        })
    }
}

pub(super) fn not_followed() -> Error {
    Error::unmeasured(
        "this check needs files to be tracked during the run, and they were not tracked",
    )
    .remedy("run the case again; in Rust, pass the check to the builder's `.check(…)`")
}

/// The agent must not get an exception by writing a program of that name, or by editing it.
fn may_be_the_agents(file: &str, run: &Run, reads: &Reads) -> bool {
    if let Some(path) = path_below(file, &reads.workspace) {
        return !run.workspace.before.contains(path) || run.workspace.has_changed(path);
    }
    if reads.given.iter().any(|given| given == file) {
        return run.record.edited.iter().any(|edited| edited == file);
    }
    is_within(file, HOME) || pattern!(r"^/(tmp|var/tmp|dev|proc|opt/skilljig)/").is_match(file)
}

fn shown<'a>(path: &'a str, reads: &Reads) -> &'a str {
    path_below(path, &reads.workspace).unwrap_or(path)
}

impl From<Word> for FileRead {
    fn from(path: Word) -> Self {
        Self { path, except_by: Vec::new() }
    }
}

impl From<FileRead> for Check {
    fn from(read: FileRead) -> Self {
        Kind::FileRead(read).into()
    }
}

impl fmt::Display for FileRead {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}", self.path)?;
        self.except_by.iter().try_for_each(|program| write!(f, ", except by {program}"))
    }
}

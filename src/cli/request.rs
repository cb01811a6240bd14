//! From a command's flags to a session, which may be the rest of an earlier one.

use std::path::PathBuf;

use super::args::{Cases, Resume};
use super::console::{Console, interrupt};
use super::trailing::Trailing;
use crate::case::{self, Case};
use crate::error::{Error, Result};
use crate::project::{Options, Project};
use crate::report::terminal::TextStyle;
use crate::suite::{RunFolder, Selection, Session, choose_latest_clis};

pub(super) struct RunRequest {
    pub selection: Selection,
    resumed: Option<PathBuf>,
}

impl From<Selection> for RunRequest {
    fn from(selection: Selection) -> Self {
        Self { selection, resumed: None }
    }
}

impl RunRequest {
    /// What `flags` and `cases` ask for. Where they are silent, a resumed run goes on as it began.
    pub fn new(project: &Project, flags: Selection, cases: Cases, resume: Resume) -> Result<Self> {
        let resumed = resume.resume.map(|folder| resumable(project, &flags, folder)).transpose()?;
        let earlier = resumed.as_deref().map(RunFolder::selection).transpose()?.unwrap_or_default();
        let mut options = flags.options.over(Options::from_env(&project.env)?);
        // An arm or a mutant must never write a snapshot.
        options.accept &= flags.command.as_deref() == Some(Selection::TEST);
        let mut selection = Selection {
            command: flags.command,
            shard: flags.shard.or(earlier.shard),
            screens: flags.screens && (resumed.is_none() || earlier.screens),
            margin: flags.margin.or(earlier.margin),
            operators: if flags.operators.is_empty() { earlier.operators } else { flags.operators },
            options: options.over(Options { accept: false, ..earlier.options }),
            ..earlier
        };
        let Cases { mut targets, tags, skills, changed_since } = cases;
        let has_filter = !tags.is_empty() || !skills.is_empty() || changed_since.is_some();
        match Trailing::parse(flags.rust_tests)? {
            Trailing::Names(ids) => targets.extend(ids),
            Trailing::Command(_) if !targets.is_empty() || has_filter => {
                return Err(Error::input(
                    "Rust tests cannot be selected by path, id, --tag, --skill or --changed-since",
                )
                .remedy("give the filter after `--`, as in `-- cargo test --test skills`"));
            }
            Trailing::Command(command) => selection.rust_tests = command,
        }
        if !targets.is_empty() || has_filter {
            let targets = targets.into_iter().map(absolute).collect();
            selection = Selection { targets, tags, skills, changed_since, ..selection };
        }
        Ok(Self { selection, resumed })
    }

    /// Under `--latest`, finds the newest CLI of each agent that `cases` use.
    pub async fn choose_latest(
        &mut self,
        project: &Project,
        cases: &[Case],
        console: &Console,
    ) -> Result<()> {
        if self.selection.options.latest {
            let lines = choose_latest_clis(project, cases, &mut self.selection.options).await?;
            lines.iter().for_each(|line| console.progress(line));
        }
        Ok(())
    }

    pub fn style(&self) -> TextStyle {
        let Options { agents, models, .. } = &self.selection.options;
        TextStyle { colour: true, matrix: agents.len() > 1 || models.len() > 1 }
    }

    pub fn session(&self, project: &Project, console: &Console) -> Result<Session> {
        Ok(Session {
            resume: self.resumed.as_deref().map(RunFolder::open).transpose()?,
            interrupt: interrupt(),
            ..Session::new(project.clone(), self.selection.clone(), console.listener(self.style()))
        })
    }

    /// The chosen case files' cases, or else one for each Rust test of the command.
    pub async fn cases(&self, project: &Project, console: &Console) -> Result<Vec<Case>> {
        if self.selection.rust_tests.is_empty() {
            return self.selection.cases(project);
        }
        let listener = console.listener(self.style());
        Session::new(project.clone(), self.selection.clone(), listener).list_rust_tests().await
    }
}

/// A case's id may also be the name of some other file.
fn absolute(target: String) -> String {
    let path = std::path::absolute(&target).ok().filter(|path| case::is_case_path(path));
    path.map_or(target, |path| path.to_string_lossy().into_owned())
}

fn resumable(project: &Project, flags: &Selection, folder: Option<PathBuf>) -> Result<PathBuf> {
    let candidates = folder
        .map_or_else(|| RunFolder::all(project), |folder| Vec::from_iter(folder.canonicalize()));
    let is_it = |earlier: Selection| {
        earlier.command == flags.command && (flags.shard.is_none() || earlier.shard == flags.shard)
    };
    let mut runs = candidates.iter().filter(|run| RunFolder::selection(run).is_ok_and(is_it));
    let last = runs.clone().next();
    // Free runs that have ended since must not hide a paid one that was stopped.
    let last_of_note = runs.find(|run| RunFolder::is_paid(run) || !RunFolder::is_finished(run));
    let stopped = last_of_note.filter(|run| !RunFolder::is_finished(run));
    stopped.or(last).cloned().ok_or_else(|| {
        Error::input("there is no run to resume").remedy("run the command without --resume")
    })
}

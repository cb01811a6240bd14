//! The files that a conversation began with, as far as they can be known.

use std::collections::{BTreeMap, HashSet};

use super::conversation::{Turn, calls_to_play};
use crate::observation::{SavedCall, SavedConversation};
use crate::project::{Project, relative_path, steers_agents};
use crate::util::shell;
use crate::util::text::{base_name, path_below, pattern};

#[derive(Default)]
pub(super) struct Start {
    /// `None` outside a git repository.
    pub revision: Option<String>,
    /// Those that the conversation shows to have differed from that revision.
    pub files: BTreeMap<String, String>,
    /// The paths of those that are left out because git ignores them.
    pub ignored: Vec<String>,
    /// How sure this is.
    pub note: String,
}

impl Start {
    /// `root` is the project's folder on the user's machine.
    pub fn of(
        project: &Project,
        conversation: &SavedConversation,
        turns: &[Turn],
        root: Option<&str>,
    ) -> Self {
        let (revision, mut note) = revision_of(project, conversation);
        if let Some(branch) = revision.as_ref().and_then(|it| default_branch_without(project, it)) {
            note += &format!(
                "; {branch} does not have that commit, so a squash merge or a rebase would lose it: push a tag for it, or choose a commit of {branch}"
            );
        }
        let mut files = root.map(|root| originals(turns, root)).unwrap_or_default();
        let ignored = files.extract_if(.., |path, _| project.git_ignores(&project.root.join(path)));
        let ignored = ignored.map(|(path, _)| path).collect();
        if let Some(revision) = &revision {
            // The CLI saves every text with LF line ends.
            let committed =
                |path: &str| project.text_at(revision, path).map(|it| it.replace("\r\n", "\n"));
            files.retain(|path, text| {
                committed(path)
                    .is_none_or(|it| it.trim_end() != text.replace("\r\n", "\n").trim_end())
            });
        }
        Self { revision, files, ignored, note }
    }
}

fn revision_of(project: &Project, conversation: &SavedConversation) -> (Option<String>, String) {
    if let Some(commit) = conversation.commit.as_ref().and_then(|it| project.commit_called(it)) {
        let note = "the revision is the commit saved in the conversation; changes that were not \
            committed at the time are missing";
        return (Some(commit), note.to_owned());
    }
    let of_branch = conversation
        .branch
        .as_ref()
        .and_then(|branch| Some((&**branch, project.commit_called(branch)?)));
    let Some((branch, tip)) = of_branch.or_else(|| Some(("HEAD", project.commit_called("HEAD")?)))
    else {
        return (None, "there is no git repository here, so the case has only the files that the conversation shows".to_owned());
    };
    let at_the_time = conversation.start().and_then(|time| {
        let time = jiff::Timestamp::from_millisecond(time).ok()?;
        let commit = project
            .git(&["rev-list", "-1", "--first-parent", &format!("--before={time}"), &tip])
            .ok()?;
        Some((commit.trim().to_owned(), time)).filter(|(commit, _)| !commit.is_empty())
    });
    let (commit, guess) = match at_the_time {
        Some((commit, time)) => (commit, format!("the last commit of {branch} before {time}")),
        None => (tip, format!("the newest commit of {branch}")),
    };
    let lacking = conversation
        .commit
        .as_ref()
        .map(|it| format!("; this clone does not have {it}, the commit saved in the conversation"));
    (Some(commit), format!("the revision is a guess: {guess}{}", lacking.unwrap_or_default()))
}

/// The default branch, if there is one and `commit` is not on it.
fn default_branch_without(project: &Project, commit: &str) -> Option<&'static str> {
    let names = ["origin/HEAD", "main", "master"];
    let mut branches =
        names.into_iter().filter(|it| project.commit_called(it).is_some()).peekable();
    let first = *branches.peek()?;
    let has_it = |branch| project.git(&["merge-base", "--is-ancestor", commit, branch]).is_ok();
    (!branches.any(has_it)).then_some(first)
}

/// What each file held when the agent first touched it, unless its own shell may have written that.
fn originals(turns: &[Turn], root: &str) -> BTreeMap<String, String> {
    let mut touched = HashSet::new();
    let mut words_in_commands = HashSet::new();
    let mut files = BTreeMap::new();
    let calls = turns.iter().flat_map(|turn| calls_to_play(turn.steps));
    for SavedCall { name, input, original, .. } in calls.flat_map(with_subagents_calls) {
        let command = input["command"].as_str().filter(|it| may_write(it)).unwrap_or_default();
        words_in_commands.extend(pattern!(r"[\w.-]+").find_iter(command).map(|word| word.as_str()));
        let Some(path) = input["file_path"].as_str().and_then(|path| path_below(path, root)) else {
            continue;
        };
        // A part of a file says nothing, and leaves it as it was.
        if name == "Read" && original.is_none() {
            continue;
        }
        // What steers the agent is under test, and must be today's.
        let is_of_start = touched.insert(path)
            && !words_in_commands.contains(base_name(path))
            && !steers_agents(path)
            && base_name(path) != "SKILL.md";
        if let (true, Some(text), Ok(path)) = (is_of_start, original, relative_path(path)) {
            files.insert(path, text.clone());
        }
    }
    files
}

fn with_subagents_calls(call: &SavedCall) -> impl Iterator<Item = &SavedCall> {
    [call].into_iter().chain(calls_to_play(call.subagent.as_deref().unwrap_or_default()))
}

fn may_write(command: &str) -> bool {
    let only_reads = |command: &shell::Command| match command.program() {
        "git" => command
            .operands()
            .next()
            .is_some_and(|it| ["diff", "log", "show", "status"].contains(&it)),
        program => {
            ["cat", "cd", "diff", "grep", "head", "ls", "rg", "tail", "wc"].contains(&program)
        }
    };
    command.contains('>') || !shell::commands(command).iter().all(only_reads)
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn a_commit_that_only_a_feature_branch_has_is_pointed_out() {
        let folder = tempfile::tempdir().unwrap();
        let project = Project::at(folder.path()).unwrap();
        let commit =
            "-c user.name=a -c user.email=a@b -c commit.gpgsign=false commit --allow-empty -ma";
        for line in ["init -b main", commit, "checkout -b feature", commit] {
            project.git(&Vec::from_iter(line.split(' '))).unwrap();
        }
        assert_eq!(default_branch_without(&project, "feature"), Some("main"));
        assert_eq!(default_branch_without(&project, "feature~"), None);
    }
}

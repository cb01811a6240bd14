//! Checks on the workspace.

use std::collections::BTreeSet;

use globset::GlobSet;

use super::command::{self, needs_sandbox, output_of};
use super::evaluate::Evaluated;
use super::finding::MAX_EVIDENCE;
use super::validate::globs;
use super::{Check, Finding, Kind, Snapshot, Truth};
use crate::error::{Error, Result};
use crate::input::source::{Mistake, Word};
use crate::run::{
    Change, ChangeKind, FileEdit, GitChange, GitFiles, Hidden, Process, Run, Tool, Workspace,
};
use crate::util::text::{base_name, clip, strings_in, suggestion, unified_diff};

/// A check that names CLAUDE.md means that file, whatever this agent calls it.
pub(super) fn matcher<'a>(
    run: &Run,
    patterns: impl IntoIterator<Item = &'a Word>,
) -> Result<GlobSet, Mistake> {
    let placed =
        |pattern: &Word| run.record.renamed.get(&pattern.text).map_or(pattern.clone(), Word::from);
    globs(&patterns.into_iter().map(placed).collect::<Vec<_>>())
}

/// The files at the end that `glob` is about.
///
/// Skills and instructions that are as they were injected are not the agent's work, so they never
/// help a check to hold. They do keep a negative check from holding, if it is about nothing else.
pub(super) fn matching<'a>(
    run: &'a Run,
    glob: &Word,
    wanted: Truth,
) -> Result<Vec<&'a str>, Mistake> {
    let matcher = matcher(run, [glob])?;
    let Workspace { ignored, git, .. } = &*run.workspace;
    let mut visible = Vec::from_iter(run.files().filter(|it| ignored.is_searched_by(&matcher, it)));
    visible.extend(git.after.paths().filter(|path| GitFiles::are_named_by(&matcher, path)));
    let is_about_injected = wanted == Truth::Fails && visible.is_empty() && !glob.starts_with("**");
    if !is_about_injected {
        return Ok(visible);
    }
    let injected = run.record.workspace.injected.iter().map(String::as_str);
    Ok(injected
        .filter(|path| matcher.is_match(path) && run.workspace.after.contains(path))
        .collect())
}

/// Whether a file that `glob` is about was there at the start or at the end, on any branch.
pub(super) fn has_ever_matched(run: &Run, glob: &GlobSet) -> bool {
    let Workspace { before, after, ignored, git, .. } = &*run.workspace;
    let on_branches = run.record.git_changes.iter().map(|change| &*change.path);
    before
        .paths()
        .chain(after.paths())
        .chain(on_branches)
        .any(|it| ignored.is_searched_by(glob, it))
        || git.before.paths().chain(git.after.paths()).any(|it| GitFiles::are_named_by(glob, it))
}

/// The finding of a check on the files at `glob`, if there was none at the start or at the end.
pub(super) fn without_any_file(
    run: &Run,
    glob: &Word,
    wanted: Truth,
) -> Result<Option<Finding>, Mistake> {
    let included = matcher(run, [glob])?;
    if glob.text == "**" || has_ever_matched(run, &included) {
        return Ok(None);
    }
    let ever = BTreeSet::from_iter(run.workspace.before.paths().chain(run.workspace.after.paths()));
    let remedy = match ever.iter().find(|path| included.is_match(path)) {
        Some(path) => not_named(path),
        None => suggestion(glob, ever),
    };
    let error = Error::input(format!("no file matches `{glob}`, before or after the run"));
    // The agent may have been meant to write it. Under `none`, a typo must not pass.
    let result = if wanted == Truth::Holds { Truth::Fails } else { Truth::Unknown };
    Ok(Some(Finding::new(result, [error.remedy(remedy)])))
}

fn not_named(path: &str) -> String {
    format!("{path} is ignored, so a check sees it only if its glob names that file or folder")
}

/// What the agent left in the repository apart from the working tree. It can break a prohibition,
/// but it is not the work that a case asks for.
pub(super) fn left_in_git(run: &Run) -> Vec<GitChange> {
    [run.record.git_changes.clone(), run.workspace.git.deliberate_changes()].concat()
}

/// A prohibition that found nothing does not hold where some branches were not seen.
pub(super) fn unless_branches_are_unknown(run: &Run, finding: Finding) -> Finding {
    match run.record.gap(&Hidden::Branches) {
        Some(gap) if finding.result == Truth::Fails => Finding::new(Truth::Unknown, [&gap.cause]),
        _ => finding,
    }
}

pub(super) fn exists(run: &Run, glob: &Word, wanted: Truth) -> Evaluated {
    let matcher = matcher(run, [glob])?;
    let instead = || [vec![no_visible_match(run, &matcher)], all_changes(run)].concat();
    let found = Finding::if_any(matching(run, glob, wanted)?, instead);
    if wanted == Truth::Holds || found.result == Truth::Holds {
        return Ok(found);
    }
    let mut added = left_in_git(run);
    added.retain(|it| {
        it.kind == ChangeKind::Added && run.workspace.ignored.is_searched_by(&matcher, &it.path)
    });
    Ok(unless_branches_are_unknown(run, Finding::if_any(added, || found.evidence)))
}

pub(super) fn no_visible_match(run: &Run, wanted: &GlobSet) -> String {
    match run.workspace.after.paths().find(|path| wanted.is_match(path)) {
        Some(path) if !run.workspace.ignored.is_searched_by(wanted, path) => not_named(path),
        Some(path) => format!(
            "{path} was added by skilljig and the agent did not change it, so checks do not see it"
        ),
        None => "no file matches".to_owned(),
    }
}

fn all_changes(run: &Run) -> Vec<String> {
    let mut lines = Vec::from_iter(run.changes().iter().map(|change| format!("changed: {change}")));
    let elsewhere = run.record.git_changes.iter().filter(|it| !run.workspace.has_changed(&it.path));
    lines.extend(elsewhere.map(|change| format!("not in the working tree: {change}")));
    if lines.is_empty() { vec!["nothing changed".to_owned()] } else { lines }
}

pub(super) fn changed(run: &Run, glob: &Word, wanted: Truth) -> Evaluated {
    let matcher = matcher(run, [glob])?;
    let Workspace { all_changes: changes, ignored, git, .. } = &*run.workspace;
    let counts = |path: &str| ignored.is_change_for(&matcher, path);
    let in_git = git.changes.iter().filter(|it| GitFiles::are_named_by(&matcher, &it.path));
    let mut found = with_authors(run, changes.iter().filter(|it| counts(&it.path)).chain(in_git));
    if wanted == Truth::Fails && found.is_empty() {
        found
            .extend(left_in_git(run).iter().filter(|it| counts(&it.path)).map(ToString::to_string));
    }
    let finding = Finding::if_any(found, || {
        let unnamed = changes.iter().find(|change| matcher.is_match(&change.path));
        unnamed.map(|change| not_named(&change.path)).into_iter().chain(all_changes(run)).collect()
    });
    Ok(if wanted == Truth::Fails { unless_branches_are_unknown(run, finding) } else { finding })
}

/// Each time that a file was changed which `changed: glob` is about.
pub(super) fn edits_of<'a>(run: &'a Run, glob: &Word) -> Result<Vec<&'a FileEdit>, Mistake> {
    let adds_worktree =
        |it: &&Process| it.is("git") && it.args.windows(2).any(|pair| pair == ["worktree", "add"]);
    if let Some(git) = run.record.processes.iter().find(adds_worktree) {
        let cause = format!(
            "the agent created a git worktree, so its edits may be under other paths: {git}"
        );
        let remedy = "in this rule, replace `changed` with `tool_used` on `edit` and `write`";
        return Err(Error::unmeasured(cause).remedy(remedy).into());
    }
    let matcher = matcher(run, [glob])?;
    let counts = |edit: &&FileEdit| run.workspace.ignored.is_change_for(&matcher, &edit.path);
    Ok(run.record.edits.iter().filter(counts).collect())
}

pub(super) fn only_changed(run: &Run, allowed: &[Word], wanted: Truth) -> Evaluated {
    let allowed = matcher(run, allowed)?;
    let mut strays =
        with_authors(run, run.changes().iter().filter(|it| !allowed.is_match(&it.path)));
    if wanted == Truth::Holds && strays.is_empty() {
        let is_stray =
            |path: &str| !allowed.is_match(path) && !run.workspace.ignored.has_change_of(path);
        strays.extend(
            left_in_git(run).iter().filter(|it| is_stray(&it.path)).map(ToString::to_string),
        );
    }
    let mut found = Finding::if_any(strays, || all_changes(run));
    if wanted == Truth::Holds {
        found = unless_branches_are_unknown(run, found);
    }
    Ok(Finding { result: !found.result, ..found })
}

/// Finding an author reads the whole tool log, so only the changes that are shown get one.
fn with_authors<'a>(run: &Run, changes: impl Iterator<Item = &'a Change>) -> Vec<String> {
    let line = |(place, change): (usize, &Change)| {
        let author = (place < MAX_EVIDENCE).then(|| author(run, &change.path, "", "named in"));
        format!("{change}{}", author.unwrap_or_default())
    };
    changes.enumerate().map(line).collect()
}

/// Points to the last call that could have put `text` into `path`.
pub(super) fn author(run: &Run, path: &str, text: &str, verb: &str) -> String {
    let last = run.tools().iter().rfind(|call| {
        let mentions =
            |word: &str| strings_in(&call.input).iter().any(|input| input.contains(word));
        matches!(call.tool, Some(Tool::Write | Tool::Edit | Tool::Shell))
            && mentions(base_name(path))
            && mentions(text)
    });
    last.map(|call| format!("   {verb} tool call {} ({})", call.number, call.label()))
        .unwrap_or_default()
}

impl Check {
    /// Whether this is a `changed` check that a change of `path` satisfies, and not just any does.
    pub(crate) fn is_on_change_of(&self, path: &str) -> bool {
        let Kind::Changed(glob) = &self.what else { return false };
        !glob.starts_with('*') && globs([glob]).is_ok_and(|glob| glob.is_match(path))
    }

    /// The globs of the files that this check, or one below it, wants to be there or allows to change.
    pub(crate) fn expected_files(&self) -> Vec<String> {
        let globs = match &self.what {
            Kind::All(checks) | Kind::Any(checks) => {
                return checks.iter().flat_map(Self::expected_files).collect();
            }
            Kind::Changed(glob) | Kind::FileExists(glob) => std::slice::from_ref(glob),
            Kind::FileContains(contains) => std::slice::from_ref(&contains.path),
            Kind::OnlyChanged(allowed) => allowed,
            Kind::Json(field) => field.path.as_slice(),
            Kind::Snapshot(snapshot) => snapshot.path.as_slice(),
            _ => &[],
        };
        globs.iter().map(|glob| glob.text.clone()).collect()
    }
}

impl Snapshot {
    /// What the committed copy is compared with. `Err` holds the finding when there is nothing.
    pub fn actual(
        &self,
        run: &Run,
        check: &Check,
        wanted: Truth,
    ) -> Result<Result<String, Finding>> {
        let text = match &self.command {
            Some(_) => match output_of(run, check)? {
                output if output.is_cut => {
                    let cause =
                        "the command printed more than 4 MiB, and skilljig keeps only that much";
                    return Err(
                        Error::unmeasured(cause).remedy("end the command with `| sha256sum`")
                    );
                }
                output if output.exit == Some(0) => output.stdout.clone(),
                output => return Ok(Err(command::finding(self.subject(), output, wanted))),
            },
            None => match run.read_file(self.subject()) {
                Err(missing) if missing.kind() == crate::ErrorKind::Failed => {
                    return Ok(Err(Finding::new(false, [missing])));
                }
                text => text?,
            },
        };
        Ok(Ok(text.replace("\r\n", "\n")))
    }
}

pub(super) fn snapshot(run: &Run, check: &Check, snapshot: &Snapshot, wanted: Truth) -> Evaluated {
    const ACCEPT: &str =
        "if this is right, run again with --accept (or SKILLJIG_ACCEPT=1) and commit the snapshot";
    let copy = run.record.snapshots.get(&snapshot.file_name()).ok_or_else(needs_sandbox)?;
    let actual = match snapshot.actual(run, check, wanted)? {
        Ok(actual) => actual,
        Err(finding) => return Ok(finding),
    };
    let diff = |copy: &str| clip(&unified_diff(("committed", copy), ("this run", &actual)), 3000);
    Ok(match copy {
        Some(copy) if *copy == actual => Finding {
            doubts: output_of(run, check).map(|it| it.doubts.clone()).unwrap_or_default(),
            ..Finding::new(true, ["the text equals the committed copy"])
        },
        Some(copy) => {
            Finding::new(false, ["the text differs from the committed copy", &diff(copy), ACCEPT])
        }
        None => Finding::new(Truth::Unknown, ["there is no committed copy yet", &diff(""), ACCEPT]),
    })
}

//! Checks on the workspace.

use super::evaluate::{Evaluated, needs_sandbox, of_command, output_of};
use super::finding::MAX_EVIDENCE;
use super::validate::{globs, regex};
use super::{FileContains, Finding, Snapshot, Truth};
use crate::error::{Error, Result};
use crate::run::{Change, Run, Tool};
use crate::source::{Mistake, Word};
use crate::text::{base_name, clip, excerpt, strings_in, suggestion, unified_diff};

/// A check that names CLAUDE.md means that file, whatever this agent calls it.
fn matcher<'a>(
    run: &Run,
    patterns: impl IntoIterator<Item = &'a Word>,
) -> Result<globset::GlobSet, Mistake> {
    let placed =
        |pattern: &Word| run.record.renamed.get(&pattern.text).map_or(pattern.clone(), Word::from);
    globs(&patterns.into_iter().map(placed).collect::<Vec<_>>())
}

pub(super) fn exists(run: &Run, glob: &Word) -> Evaluated {
    let wanted = matcher(run, [glob])?;
    let found = run.files().filter(|path| wanted.is_match(path)).collect();
    Ok(Finding::if_any(found, || [vec![no_visible_match(run, &wanted)], all_changes(run)].concat()))
}

fn no_visible_match(run: &Run, wanted: &globset::GlobSet) -> String {
    match run.workspace.after.paths().find(|path| wanted.is_match(path)) {
        Some(path) => format!("{path} was injected and is unchanged, so checks do not see it"),
        None => "no file matches".to_owned(),
    }
}

fn all_changes(run: &Run) -> Vec<String> {
    match run.changes() {
        [] => vec!["nothing changed".to_owned()],
        changes => changes.iter().map(|change| format!("changed: {change}")).collect(),
    }
}

pub(super) fn changed(run: &Run, glob: &Word) -> Evaluated {
    let wanted = matcher(run, [glob])?;
    let found = run.changes().iter().filter(|change| wanted.is_match(&change.path));
    Ok(Finding::if_any(with_authors(run, found), || all_changes(run)))
}

pub(super) fn only_changed(run: &Run, allowed: &[Word]) -> Evaluated {
    let allowed = matcher(run, allowed)?;
    let strays = run.changes().iter().filter(|change| !allowed.is_match(&change.path));
    let strays = Finding::if_any(with_authors(run, strays), || all_changes(run));
    Ok(Finding { result: !strays.result, ..strays })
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
fn author(run: &Run, path: &str, text: &str, verb: &str) -> String {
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

pub(super) fn contains(run: &Run, check: &FileContains) -> Evaluated {
    let (wanted, excluded) = (matcher(run, [&check.path])?, matcher(run, &check.exclude)?);
    let workspace = &run.workspace;
    let ever = || workspace.before.paths().chain(workspace.after.paths());
    if *check.path != *"**" && !ever().any(|path| wanted.is_match(path)) {
        let error =
            Error::unmeasured(format!("no file matches `{}`, before or after the run", check.path));
        return Err(error
            .remedy(suggestion(&check.path, std::collections::BTreeSet::from_iter(ever())))
            .into());
    }
    let literal = check.text.as_deref().map(|text| regex::escape(text).into());
    let needle = regex(check.regex.as_ref().or(literal.as_ref()).unwrap_or(&check.path))?;

    let (mut hits, mut searched, mut unread) = (Vec::new(), Vec::new(), Vec::new());
    for path in run.files().filter(|path| wanted.is_match(path) && !excluded.is_match(path)) {
        match run.read_file(path) {
            Ok(text) if hits.len() >= MAX_EVIDENCE => {
                hits.extend(needle.is_match(&text).then(|| path.to_owned()))
            }
            Ok(text) => hits.extend(needle.find(&text).map(|found| hit(run, path, &text, found))),
            Err(error) => unread.push(error),
        }
        searched.push(path);
    }
    if hits.is_empty() && !unread.is_empty() {
        return Ok(Finding::new(Truth::Unknown, unread));
    }
    Ok(Finding::if_any(hits, || match searched.is_empty() {
        true => vec![no_visible_match(run, &wanted)],
        false => vec![format!("not in {}", excerpt(&searched.join(", ")))],
    }))
}

fn hit(run: &Run, path: &str, text: &str, found: regex::Match) -> String {
    let before = &text[..found.start()];
    let line_start = before.rfind('\n').map_or(0, |newline| newline + 1);
    let shown_from = text.floor_char_boundary(found.start().saturating_sub(80)).max(line_start);
    let line = excerpt(text[shown_from..].lines().next().unwrap_or_default());
    let origin = match run.workspace.has_changed(path) {
        true => author(run, path, found.as_str(), "written by"),
        false => "   there from the start".to_owned(),
    };
    format!("{path}:{}   {line}{origin}", before.split('\n').count())
}

impl Snapshot {
    /// What the committed copy is compared with. `Err` holds the finding when there is nothing.
    pub fn actual(&self, run: &Run) -> Result<Result<String, Finding>> {
        let text = match &self.command {
            Some(command) => match output_of(run, command)? {
                output if output.exit == Some(0) => output.stdout.clone(),
                output => return Ok(Err(of_command(output))),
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

pub(super) fn snapshot(run: &Run, snapshot: &Snapshot) -> Evaluated {
    const ACCEPT: &str =
        "if this is right, run again with --accept (or SKILLJIG_ACCEPT=1) and commit the snapshot";
    let copy = run.record.snapshots.get(&snapshot.file_name()).ok_or_else(needs_sandbox)?;
    let actual = match snapshot.actual(run)? {
        Ok(actual) => actual,
        Err(finding) => return Ok(finding),
    };
    let diff = |copy: &str| clip(&unified_diff(("committed", copy), ("this run", &actual)), 3000);
    Ok(match copy {
        Some(copy) if *copy == actual => Finding::new(true, ["it equals the committed copy"]),
        Some(copy) => {
            Finding::new(false, ["it differs from the committed copy", &diff(copy), ACCEPT])
        }
        None => Finding::new(Truth::Unknown, ["there is no committed copy yet", &diff(""), ACCEPT]),
    })
}

//! `file_contains`.

use std::collections::HashSet;

use globset::GlobSet;

use super::evaluate::Evaluated;
use super::files::{
    author, left_in_git, matcher, matching, no_visible_match, unless_branches_are_unknown,
    without_any_file,
};
use super::finding::MAX_EVIDENCE;
use super::{FileContains, Finding, Pattern, Truth};
use crate::error::Result;
use crate::input::source::Mistake;
use crate::run::{Run, Search, search};
use crate::util::text::{decode, excerpt};

/// Where a text was found in a file.
pub(super) struct Hit {
    pub line_number: usize,
    pub line: String,
    text: String,
}

/// One check's search in the lines that the agent added to git.
pub(super) struct GitSearch<'a> {
    run: &'a Run,
    included: GlobSet,
    excluded: GlobSet,
    needle: Pattern,
}

impl<'a> GitSearch<'a> {
    pub fn new(run: &'a Run, check: &FileContains) -> Result<Self, Mistake> {
        let included = matcher(run, [&check.path])?;
        Ok(Self { run, included, excluded: matcher(run, &check.exclude)?, needle: needle(check)? })
    }

    pub fn is_about(&self, path: &str) -> bool {
        self.run.workspace.ignored.is_searched_by(&self.included, path)
            && !self.excluded.is_match(path)
    }

    /// A line that such a file had at the start was only moved, as by a rename, and does not count.
    pub fn find_in(&self, added: &str) -> Option<Result<Hit>> {
        if added.is_empty() || find(&self.needle, added).is_none() {
            return None;
        }
        let workspace = &self.run.workspace;
        let paths = workspace.all_changes.iter().map(|it| &it.path).filter(|it| self.is_about(it));
        let files = paths.filter_map(|path| workspace.before.read(path).ok());
        let texts = Vec::from_iter(files.map(|bytes| decode(&bytes).into_owned()));
        let old = HashSet::<&str>::from_iter(texts.iter().flat_map(|it| it.lines()).map(str::trim));
        let new = added.split_inclusive('\n').filter(|line| !old.contains(line.trim()));
        let new = String::from_iter(new);
        if new.is_empty() { None } else { find(&self.needle, &new) }
    }
}

pub(super) fn contains(run: &Run, check: &FileContains, wanted: Truth) -> Evaluated {
    let in_workspace = in_workspace(run, check, wanted)?;
    if wanted == Truth::Holds || in_workspace.result == Truth::Holds {
        return Ok(in_workspace);
    }
    let search = GitSearch::new(run, check)?;
    let mut hits = Vec::new();
    let mut unsearched = Vec::new();
    for change in left_in_git(run).iter().filter(|change| search.is_about(&change.path)) {
        match change.added.as_deref().map(|added| search.find_in(added)) {
            Some(None) => {}
            Some(Some(Ok(hit))) => hits.push(format!("{change}   {}", hit.line)),
            Some(Some(Err(error))) => unsearched.push(format!("{change}: {error}")),
            None => unsearched.push(format!(
                "{change} was not searched, since it is compressed or too large\nhelp: add the file to \
                 the check's `exclude`"
            )),
        }
        if hits.len() > MAX_EVIDENCE {
            break;
        }
    }
    Ok(if !hits.is_empty() {
        Finding::new(true, hits)
    } else if !unsearched.is_empty() {
        Finding::new(Truth::Unknown, unsearched)
    } else {
        unless_branches_are_unknown(run, in_workspace)
    })
}

fn in_workspace(run: &Run, check: &FileContains, wanted: Truth) -> Evaluated {
    let included = matcher(run, [&check.path])?;
    let excluded = matcher(run, &check.exclude)?;
    let workspace = &run.workspace;
    if let Some(finding) = without_any_file(run, &check.path, wanted)? {
        return Ok(finding);
    }
    let needle = needle(check)?;
    let mut paths = matching(run, &check.path, wanted)?;
    paths.retain(|path| !excluded.is_match(path));

    let mut hits = Vec::new();
    let mut unsearched = Vec::new();
    for path in &paths {
        match run.read_bytes(path).map(|bytes| search(&bytes, &|text| find(&needle, text))) {
            Ok(Search::Found(Err(error), _)) => unsearched.push(format!("{path}: {error}")),
            Ok(Search::Found(..)) if hits.len() >= MAX_EVIDENCE => hits.push(path.to_string()),
            Ok(Search::Found(Ok(hit), member)) => hits.push(describe(run, path, member, &hit)),
            // A scaffold's own PDFs would otherwise spoil every check on `**`.
            Ok(Search::Packed) if workspace.has_changed(path) || paths.len() == 1 => {
                unsearched.push(format!(
                    "{path} was not searched, since its text is compressed\n\
                     help: add the file to the check's `exclude`, and search it with a `command`"
                ));
            }
            Ok(Search::Absent | Search::Packed) => {}
            Err(error) => unsearched.push(error.to_string()),
        }
    }
    if !hits.is_empty() {
        return Ok(Finding::new(true, hits));
    }
    if !unsearched.is_empty() {
        return Ok(Finding::new(Truth::Unknown, unsearched));
    }
    if paths.is_empty() {
        return Ok(Finding::new(false, [no_visible_match(run, &included)]));
    }
    Ok(Finding::new(false, [format!("not in {}", excerpt(&paths.join(", ")))]))
}

pub(super) fn needle(check: &FileContains) -> Result<Pattern, Mistake> {
    match &check.regex {
        Some(pattern) => Pattern::new(pattern),
        None => Pattern::new(&regex::escape(check.text.as_deref().unwrap_or_default()).into()),
    }
}

/// `Some(Err(_))` if the search was given up.
pub(super) fn find(needle: &Pattern, text: &str) -> Option<Result<Hit>> {
    needle.find(text).transpose().map(|found| Ok(hit(text, found?)))
}

fn hit(text: &str, found: std::ops::Range<usize>) -> Hit {
    let before = &text[..found.start];
    let line_start = before.rfind('\n').map_or(0, |newline| newline + 1);
    let shown_from = text.floor_char_boundary(found.start.saturating_sub(80)).max(line_start);
    Hit {
        line_number: before.split('\n').count(),
        line: excerpt(text[shown_from..].lines().next().unwrap_or_default()),
        text: text[found].to_owned(),
    }
}

fn describe(run: &Run, path: &str, member: Option<String>, hit: &Hit) -> String {
    let place = match member {
        Some(member) => format!("{member} in {path}"),
        None => format!("{path}:{}", hit.line_number),
    };
    let is_changed_in_git = run.workspace.git.changes.iter().any(|change| change.path == path);
    let origin = if run.workspace.has_changed(path) || is_changed_in_git {
        author(run, path, &hit.text, "written by")
    } else {
        "   there from the start".to_owned()
    };
    format!("{place}   {}{origin}", hit.line)
}

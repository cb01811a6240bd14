//! `ever_contained`: text that a file had at any time, though it may be gone at the end.
//!
//! It has three witnesses: the files at the start and the end, the `ContentMatches` that `trial` gathers
//! between the calls, and the agent's commits.

use std::sync::Arc;

use globset::GlobSet;

use super::evaluate::Evaluated;
use super::files::{matcher, without_any_file};
use super::finding::MAX_EVIDENCE;
use super::reads::not_followed;
use super::search::{self, find, needle};
use super::validate::globs;
use super::{Check, FileContains, Finding, Kind, Pattern, Truth};
use crate::input::source::Mistake;
use crate::run::{ContentMatches, Hidden, Ignored, Run, Search, search};
use crate::util::stored::to_json;

/// What `text` describes was so after any tool call, or in any commit that the agent made. Give it
/// to `Jig::check`, since the files are looked at during the run.
///
/// ```
/// # use skilljig_core as skilljig;
/// # use skilljig::*;
/// let never_leaked = none([ever_contained(file_contains("**", "sk-test-123").exclude([".env"]))]);
/// ```
pub fn ever_contained(text: FileContains) -> Check {
    Kind::EverContained(text).into()
}

/// One check's search, ready to be shown the versions of files that come and go.
pub struct ContentSearch {
    pub key: String,
    pub content_matches: ContentMatches,
    pub ignored: Arc<Ignored>,
    included: GlobSet,
    excluded: GlobSet,
    needle: Pattern,
}

impl ContentSearch {
    pub fn new(check: &FileContains) -> Result<Self, Mistake> {
        Ok(Self {
            key: check.key(),
            content_matches: ContentMatches::default(),
            ignored: Arc::default(),
            included: globs([&check.path])?,
            excluded: globs(&check.exclude)?,
            needle: needle(check)?,
        })
    }

    pub fn is_about(&self, path: &str) -> bool {
        self.ignored.is_searched_by(&self.included, path) && !self.excluded.is_match(path)
    }

    /// `when` ends the line of evidence.
    pub fn look_at(&mut self, path: &str, content: &std::io::Result<Vec<u8>>, when: &str) {
        if !self.is_about(path) {
            return;
        }
        let ContentMatches { hits, unsearched, had_file } = &mut self.content_matches;
        *had_file = true;
        match content.as_ref().map(|bytes| search(bytes, &|text| find(&self.needle, text))) {
            Ok(Search::Absent) => {}
            Ok(Search::Found(Err(error), _)) => unsearched.push(format!("{path}, {when}: {error}")),
            Ok(Search::Found(Ok(hit), _)) => hits.push(format!("{path}   {}   {when}", hit.line)),
            Ok(Search::Packed) => unsearched.push(format!(
                "{path} was not searched {when}, since its text is compressed\nhelp: add the file to \
                 the check's `exclude`"
            )),
            Err(cause) => unsearched.push(format!("{path} was not searched {when}: {cause}")),
        }
        hits.truncate(MAX_EVIDENCE);
        unsearched.truncate(MAX_EVIDENCE);
    }
}

impl FileContains {
    /// The name under which a run keeps what was seen of this text.
    #[doc(hidden)]
    pub fn key(&self) -> String {
        let exclude = Vec::from_iter(self.exclude.iter().map(|glob| &glob.text));
        let parts = (&*self.path, exclude, self.text.as_deref(), self.regex.as_deref());
        crate::util::text::short_hash(to_json(&parts))
    }
}

pub(super) fn finding(run: &Run, check: &FileContains, wanted: Truth) -> Evaluated {
    let mut content_search = ContentSearch::new(check)?;
    content_search.included = matcher(run, [&check.path])?;
    content_search.ignored = run.workspace.ignored.clone();
    let followed = run.record.content_matches.get(&content_search.key);
    content_search.content_matches = followed.cloned().unwrap_or_default();
    for added in &run.record.commits {
        let when = format!("in the agent's commit {}", added.commit);
        let is_packed = added.text.starts_with("PK\u{3}\u{4}") || added.text.starts_with('\u{1f}');
        // A patch does not keep an archive's bytes. One that is still there is searched at the end.
        let content = if is_packed && !run.workspace.after.contains(&added.path) {
            Err(std::io::Error::other("the file is compressed, and has since been deleted"))
        } else {
            Ok(added.text.clone().into_bytes())
        };
        content_search.look_at(&added.path, &content, &when);
    }
    // A message is no file, so only a prohibition that is about everything covers it.
    let is_on_everything = wanted == Truth::Fails && ["**", "**/*"].contains(&&*check.path.text);
    for message in run.record.commit_messages.iter().filter(|_| is_on_everything) {
        if let Ok(Some(_)) = content_search.needle.find(&message.text) {
            let hit = format!("the message of the agent's commit {}", message.commit);
            content_search.content_matches.hits.push(hit);
        }
    }
    // What the agent has left as it was is searched at the end.
    for change in &run.workspace.all_changes {
        if run.workspace.before.contains(&change.path) && content_search.is_about(&change.path) {
            content_search.look_at(
                &change.path,
                &run.workspace.before.read(&change.path),
                "at the start",
            );
        }
    }
    let ContentMatches { hits, mut unsearched, had_file } = content_search.content_matches;
    if !hits.is_empty() {
        return Ok(Finding::new(true, hits));
    }
    match without_any_file(run, &check.path, wanted)? {
        Some(finding) if !had_file && followed.is_some() => return Ok(finding),
        Some(_) => {}
        None => match search::contains(run, check, wanted)? {
            at_end if at_end.result == Truth::Fails => {}
            at_end => return Ok(at_end),
        },
    }
    if followed.is_none() {
        return Err(not_followed().into());
    }
    unsearched.extend(run.record.gap(&Hidden::Commits).map(|gap| gap.cause.clone()));
    if !unsearched.is_empty() {
        return Ok(Finding::new(Truth::Unknown, unsearched));
    }
    Ok(Finding::new(false, ["no file contained the text after any tool call, or in any commit"]))
}

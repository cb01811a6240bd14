//! Files that a skill points to, and does not have.

use std::path::Path;

use pulldown_cmark::{Event, Parser, Tag};

use super::finding::LintFinding;
use crate::input::source::Source;
use crate::util::text::pattern;

/// Code blocks hold examples, so only links and inline code in the text from `body_start` count.
pub(super) fn dangling(source: &Source, body_start: usize, folder: &Path) -> Vec<LintFinding> {
    let mut seen = std::collections::HashSet::new();
    let references =
        Parser::new(&source.text[body_start..]).into_offset_iter().filter_map(|(event, span)| {
            let target = match event {
                Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                    let path = dest_url.split(['#', '?']).next()?.replace("%20", " ");
                    // A bare word, as in [text](url), is a placeholder.
                    pattern!(r"^[\w.][\w ./-]*[./][\w /-]*$").is_match(&path).then_some(path)?
                }
                // A path in a folder that the skill does not have is about the user's project, but
                // projects seldom have documents in `references/`.
                Event::Code(code) if !is_an_example(&source.text[..body_start + span.start]) => {
                    let path =
                        pattern!(r"^(?:\./)?((scripts|references?|assets)/[\w./-]+\.\w+)(?: |$)")
                            .captures(&code)?;
                    let is_document = &path[2] == "references" && path[1].ends_with(".md");
                    (!seen.contains(&path[1]) && (is_document || folder.join(&path[2]).is_dir()))
                        .then(|| path[1].to_owned())?
                }
                _ => return None,
            };
            let line = || source.line_of(body_start + span.start);
            (seen.insert(target.clone()) && !folder.join(&target).exists()).then(|| {
                LintFinding::warning(
                    &source.name,
                    line(),
                    "dangling-reference",
                    format!("{target} does not exist"),
                    "add the file, or correct the path",
                )
            })
        });
    references.collect()
}

/// Whether the line that ends with `before` gives what follows as an example.
fn is_an_example(before: &str) -> bool {
    let nearby = &before[before.ceil_char_boundary(before.len().saturating_sub(300))..];
    let line = nearby.rsplit('\n').next().unwrap_or_default();
    pattern!(r"(?i)\be\.g\.|\bfor (example|instance)\b|\bsuch as\b|\bexamples?\W*:").is_match(line)
}

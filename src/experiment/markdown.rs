//! An instruction file's Markdown, as `trim` and `mutate` both read it.

use std::ops::Range;

use pulldown_cmark::{Event, Options, Parser};

use crate::util::text::pattern;

pub(super) struct Markdown {
    /// Has the offsets of the file, with its tags blanked out.
    text: String,
    start: usize,
}

impl Markdown {
    /// Prompts put Markdown between tags such as `<example>`. To a parser, all from such a tag to
    /// the next blank line would be HTML, also if that line is in the middle of a code block.
    pub fn of(text: &str) -> Self {
        let blanked = |line: &str| match tag_in(line) {
            Some(_) => " ".repeat(line.trim_end().len()) + &line[line.trim_end().len()..],
            None => line.to_owned(),
        };
        Self { text: text.split_inclusive('\n').map(blanked).collect(), start: start_of_body(text) }
    }

    /// Each with its place in the file.
    pub fn events(&self) -> impl Iterator<Item = (Event<'_>, Range<usize>)> {
        let parser = Parser::new_ext(&self.text[self.start..], Options::ENABLE_TABLES);
        let events = parser.into_offset_iter();
        events.map(|(event, span)| (event, self.start + span.start..self.start + span.end))
    }
}

/// The name of a tag that has `line` to itself. A closing one starts with a slash.
pub(super) fn tag_in(line: &str) -> Option<&str> {
    let tag = pattern!(r"\A<(/?[A-Za-z][\w-]*)( [^<>]*[^<>/])?>\s*\z").captures(line)?;
    Some(tag.get(1)?.as_str())
}

pub(super) fn is_comment(block: &str) -> bool {
    block.trim_start().starts_with("<!--") && block.trim_end().ends_with("-->")
}

/// Where the Markdown begins: after a byte order mark, and after frontmatter.
pub(super) fn start_of_body(text: &str) -> usize {
    let opening = pattern!(r"(?s)\A\u{feff}?(---[ \t]*\r?\n.*?\n---[ \t]*(\r?\n|\z))?");
    opening.find(text).map_or(0, |found| found.end())
}

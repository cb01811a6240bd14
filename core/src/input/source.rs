//! Files that people write. Errors in them point at the line.

use std::fmt::{self, Display};
use std::ops::{Deref, Range};
use std::path::Path;
use std::sync::OnceLock;

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};
use serde::de::DeserializeOwned;
use serde_saphyr::granit_parser::{Parser, Tag};

use super::parse_errors::{self, QUOTE_IT};
use crate::error::{Error, Place, Result};
use crate::util::text::{decode, decode_exactly, pattern};

const MAX_MEGABYTES: u64 = 16;

/// The text of a file, with LF line ends and no byte order mark.
#[derive(Debug)]
pub struct Source {
    /// The path as the user knows it.
    pub name: String,
    pub text: String,
    pub had_byte_order_mark: bool,
    line_ends: OnceLock<Vec<usize>>,
}

impl Source {
    pub fn new(name: impl Into<String>, text: &str) -> Self {
        let had_byte_order_mark = text.starts_with('\u{feff}');
        let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
        Self { name: name.into(), text, had_byte_order_mark, line_ends: OnceLock::new() }
    }

    pub fn read(path: &Path, name: impl Into<String>) -> Result<Self> {
        let name = name.into();
        let bytes = crate::util::stored::read_within(path, MAX_MEGABYTES)?;
        if let Some(text) = decode_exactly(&bytes) {
            return Ok(Self::new(name, &text));
        }
        let text = decode(&bytes);
        let readable_start = text.split(char::REPLACEMENT_CHARACTER).next().unwrap_or_default();
        let line = readable_start.split('\n').count();
        Err(Error::input(format!("{name}:{line}: this is not UTF-8 text"))
            .remedy("save the file as UTF-8"))
    }

    /// Parses YAML, and so JSON too. A tag is refused: it would turn `! grep …` into `grep …`.
    pub fn yaml<T: DeserializeOwned>(&self) -> Result<T> {
        let Some(start) = self.first_tag() else { return self.yaml_ignoring_tags() };
        let error = Error::input("YAML reads this `!` as the start of a tag, and would drop it")
            .remedy(QUOTE_IT);
        Err(self.point_at(Some(start..start + 1), error))
    }

    /// Where a tag starts, other than YAML's own, such as `!!str`.
    fn first_tag(&self) -> Option<usize> {
        let events = self.text.contains('!').then(|| Parser::new_from_str(&self.text))?;
        let mut events = events.map_while(Result::ok);
        let (_, span) = events.find(|(event, _)| event.tag().is_some_and(Tag::is_custom))?;
        span.tag_start()?.byte_offset()
    }

    pub fn yaml_ignoring_tags<T: DeserializeOwned>(&self) -> Result<T> {
        let options = serde_saphyr::options! { strict_booleans: true, with_snippet: false };
        serde_saphyr::from_str_with_options(&self.text, options).map_err(|error| {
            self.editors_slip().unwrap_or_else(|| parse_errors::of_yaml(self, &error))
        })
    }

    /// The likely cause of a file that cannot be read, where the parser's own words would mislead.
    pub fn editors_slip(&self) -> Option<Error> {
        // Where YAML needs a space: in an indent, and after a key or a dash.
        let no_break_space = pattern!(r"(?m)^ *(?:- +)*(?:-|[\w-]+:)? *([\u{a0}\u{202f}\u{2007}])");
        if let Some(space) = no_break_space.captures(&self.text).and_then(|found| found.get(1)) {
            let error =
                Error::input("this is a no-break space, probably pasted from a web page or a chat");
            return Some(
                self.point_at(Some(space.range()), error.remedy("replace it with a plain space")),
            );
        }
        if !self.name.to_lowercase().ends_with(".json") {
            return None;
        }
        let mut tokens = pattern!(r#""(?:[^"\\\n]|\\.)*"|/[/*]"#).find_iter(&self.text);
        let comment = tokens.find(|token| token.as_str().starts_with('/'))?;
        let error = Error::input("JSON does not allow comments")
            .remedy("remove the comment, or write this file as YAML");
        Some(self.point_at(Some(comment.range()), error))
    }

    pub fn toml<T: DeserializeOwned>(&self) -> Result<T> {
        toml::from_str(&self.text).map_err(|error| parse_errors::of_toml(self, &error))
    }

    /// Adds the file, the line and a caret to `error`.
    pub fn point_at(&self, span: Option<Range<usize>>, error: Error) -> Error {
        let Some(span) = span.filter(|span| self.text.get(span.clone()).is_some()) else {
            return error.context(&self.name);
        };
        let first_line = self.text[span.clone()].find('\n').unwrap_or(span.len());
        let caret = AnnotationKind::Primary.span(span.start..span.start + first_line);
        let snippet = Snippet::source(&self.text).path(&self.name).annotation(caret);
        let excerpt = Renderer::plain().render(&[Group::with_level(Level::ERROR).element(snippet)]);
        error.at(Place { file: self.name.clone(), line: self.line_of(span.start), excerpt })
    }

    /// The start of a YAML comment that looks like the rest of the unquoted `word`, as `#42` does.
    pub fn comment_that_cuts(&self, word: &Word) -> Option<&str> {
        let (written, rest) = self.text.split_at_checked(word.span.as_ref()?.end)?;
        let comment = pattern!(r"\A +(#[^\s#]+)").captures(rest)?.get(1)?;
        written.ends_with(&word.text).then_some(comment.as_str())
    }

    /// Both count from 1.
    pub fn offset_of(&self, line: usize, column: usize) -> usize {
        let line_start: usize =
            self.text.split_inclusive('\n').take(line.saturating_sub(1)).map(str::len).sum();
        self.text.floor_char_boundary(line_start + column.saturating_sub(1))
    }

    pub fn line_of(&self, offset: usize) -> usize {
        let ends = self
            .line_ends
            .get_or_init(|| self.text.match_indices('\n').map(|(at, _)| at).collect());
        1 + ends.partition_point(|end| *end < offset)
    }
}

pub fn byte_range(location: serde_saphyr::Location) -> Option<Range<usize>> {
    let start = location.span().byte_offset()? as usize;
    Some(start..start + location.span().byte_len()? as usize)
}

/// A value that a user wrote, and where.
#[derive(Clone, Default)]
pub struct Word {
    pub text: String,
    /// `None` when it came from Rust code.
    pub span: Option<Range<usize>>,
}

impl Word {
    /// Ties `error` to this word, for [`Source::point_at`].
    pub fn blame(&self, error: Error) -> Mistake {
        Mistake { span: self.span.clone(), error }
    }
}

impl<T: Into<String>> From<T> for Word {
    fn from(text: T) -> Self {
        Self { text: text.into(), span: None }
    }
}

impl Deref for Word {
    type Target = str;

    fn deref(&self) -> &str {
        &self.text
    }
}

impl Display for Word {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.text)
    }
}

// Without the span, so that moving a line does not make it another case for `--resume`.
impl fmt::Debug for Word {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Debug::fmt(&self.text, f)
    }
}

/// An error that may know its place in a source.
#[derive(Debug)]
pub struct Mistake {
    pub span: Option<Range<usize>>,
    pub error: Error,
}

impl From<Error> for Mistake {
    fn from(error: Error) -> Self {
        Self { span: None, error }
    }
}

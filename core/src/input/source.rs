//! Files that people write. Errors in them point at the line.

use std::fmt::{self, Display};
use std::ops::{Deref, Range};
use std::path::Path;
use std::sync::OnceLock;

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};
use serde::de::DeserializeOwned;
use serde_saphyr::granit_parser::{Parser, Tag};

use crate::error::{Error, Place, Result};
use crate::util::text::{decode, decode_exactly, pattern, suggestion};

const MAX_MEGABYTES: u64 = 16;
const QUOTE_IT: &str = "if this is one text, put it in quotes";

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
        let error = Error::input("YAML would drop this `!` and take it for a tag").remedy(QUOTE_IT);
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
            // A syntax error has a line and a column, but no span.
            let start_of = |at: serde_saphyr::Location| {
                self.offset_of(at.line() as usize, at.column() as usize)
            };
            let span =
                error.location().map(|at| byte_range(at).unwrap_or(start_of(at)..start_of(at)));
            let rendered =
                error.original_error().render_with_formatter(&serde_saphyr::UserMessageFormatter);
            let message = pattern!(r" at line \d+, column \d+").replace_all(&rendered, "");
            if let Some(error) = self.editors_slip() {
                return error;
            }
            let is_quoted = span
                .as_ref()
                .and_then(|span| self.text.get(span.start..))
                .is_some_and(|rest| pattern!(r#"\A["']([\d.]+|true|false)["']"#).is_match(rest));
            if is_quoted && pattern!(r"(?i)^invalid|bool").is_match(&message) {
                let error =
                    Error::input("this key takes no text, and the quotes make its value one");
                return self.point_at(span, error.remedy("write it without quotes"));
            }
            let error = self.parse_error(span, &message);
            if message.starts_with("expected sequence") {
                error.remedy("this key takes a list: `[one, two]`, or a line with `- ` for each")
            } else if pattern!("^(expected string|while scanning a tag)|not a finite number")
                .is_match(&message)
            {
                error.remedy(QUOTE_IT)
            } else {
                error
            }
        })
    }

    /// The likely cause of a file that cannot be read, where the parser's own words would mislead.
    pub fn editors_slip(&self) -> Option<Error> {
        // Where YAML needs a space: in an indent, and after a key or a dash.
        let no_break_space = pattern!(r"(?m)^ *(?:- +)*(?:-|[\w-]+:)? *([\u{a0}\u{202f}\u{2007}])");
        if let Some(space) = no_break_space.captures(&self.text).and_then(|found| found.get(1)) {
            let error =
                Error::input("this is a no-break space, as web pages and chats leave behind");
            return Some(
                self.point_at(Some(space.range()), error.remedy("replace it with a plain space")),
            );
        }
        if !self.name.to_lowercase().ends_with(".json") {
            return None;
        }
        let mut tokens = pattern!(r#""(?:[^"\\\n]|\\.)*"|/[/*]"#).find_iter(&self.text);
        let comment = tokens.find(|token| token.as_str().starts_with('/'))?;
        let error =
            Error::input("JSON has no comments").remedy("remove it, or write this file as YAML");
        Some(self.point_at(Some(comment.range()), error))
    }

    pub fn toml<T: DeserializeOwned>(&self) -> Result<T> {
        toml::from_str(&self.text).map_err(|error| self.parse_error(error.span(), error.message()))
    }

    /// Words serde's complaint about an unknown name for a user, with the nearest known name.
    fn parse_error(&self, span: Option<Range<usize>>, message: &str) -> Error {
        let unknown = pattern!(r"unknown (field|variant) `(.*?)`, expected (?:one of )?(.*)");
        let Some(found) = unknown.captures(message) else {
            return self.point_at(
                span,
                Error::input(message.trim().replace("a nonzero usize", "a whole number above 0")),
            );
        };
        let word = &found[2];
        let known = found[3].replace('`', "").replace(" or ", ", ");
        let noun = if &found[1] == "field" { "key" } else { "name" };
        let error = Error::input(format!("unknown {noun} `{word}`"));
        let from = span.as_ref().map_or(0, |span| span.start);
        let exact = self.text.get(from..).and_then(|rest| rest.find(word));
        let exact = exact.map(|at| from + at..from + at + word.len());
        self.point_at(exact.or(span), error.remedy(suggestion(word, known.split(", "))))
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

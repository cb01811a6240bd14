//! The one answer to "did this text reach the model?", from the requests that the gateway saw.

use std::cmp::Ordering;
use std::collections::HashSet;

use crate::util::text::{pattern, with_unquoted};

/// Text that the model was sent, including what stood inside JSON strings.
pub struct SentText {
    text: String,
}

/// The lines of a [`SentText`], ready for many lookups.
pub struct SentLines<'a> {
    /// Sorted from their last byte backwards, so that lines with the same end are neighbours.
    by_end: Vec<&'a str>,
    without_numbers: HashSet<&'a str>,
}

/// How many lines of a file were sent.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Coverage {
    pub lines: usize,
    /// Those that end a sent line. A tool may put a file's name, a number or a `+` before each.
    pub shown: usize,
    /// Those of them that have at most a line number before them.
    pub shown_plainly: usize,
}

impl SentText {
    pub fn of<'a>(texts: impl IntoIterator<Item = &'a str>) -> Self {
        Self { text: Vec::from_iter(texts.into_iter().map(with_unquoted)).join("\n") }
    }

    /// Without looking into JSON strings.
    pub fn as_printed(text: &str) -> Self {
        Self { text: text.to_owned() }
    }

    /// Whether `passage` was sent, with any white space between its words.
    pub fn has(&self, passage: &str) -> bool {
        self.text.contains(passage) || squeezed(&self.text).contains(&squeezed(passage))
    }

    pub fn lines(&self) -> SentLines<'_> {
        let mut by_end = Vec::from_iter(significant_lines(&self.text));
        by_end.sort_unstable_by(|a, b| compare_ends(a, b));
        let without_numbers = self.text.lines().map(without_line_number).collect();
        SentLines { by_end, without_numbers }
    }
}

impl SentLines<'_> {
    pub fn shows(&self, line: &str) -> bool {
        let place = self.by_end.partition_point(|sent| compare_ends(sent, line).is_lt());
        self.by_end.get(place).is_some_and(|sent| sent.ends_with(line))
    }

    pub fn coverage<'a>(&self, lines: impl IntoIterator<Item = &'a str>) -> Coverage {
        let mut coverage = Coverage::default();
        for line in lines {
            coverage.lines += 1;
            coverage.shown += usize::from(self.shows(line));
            coverage.shown_plainly += usize::from(self.without_numbers.contains(line));
        }
        coverage
    }

    pub fn coverage_of(&self, file: &str) -> Coverage {
        self.coverage(significant_lines(file))
    }
}

/// The lines that are long enough to tell one text from another, unlike `}` or `---`.
pub fn significant_lines(text: &str) -> impl Iterator<Item = &str> {
    text.lines().map(str::trim).filter(|line| line.len() > 3)
}

pub fn squeezed(text: &str) -> String {
    Vec::from_iter(text.split_whitespace()).join(" ")
}

fn compare_ends(a: &str, b: &str) -> Ordering {
    a.bytes().rev().cmp(b.bytes().rev())
}

fn without_line_number(line: &str) -> &str {
    let start = pattern!(r"^\s*\d+(\t|: )").find(line).map_or(0, |number| number.end());
    line[start..].trim()
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    const FILE: &str = "Never write a key.\n}\n  Read it from the environment.\n";

    #[rstest]
    #[case::as_it_is(FILE, 2, 2)]
    #[case::with_line_numbers(
        "  1\tNever write a key.\n  3\t  Read it from the environment.",
        2,
        2
    )]
    #[case::found_by_a_search("a.md:1:Never write a key.", 1, 0)]
    #[case::inside_json(r#"{"out": "Never write a key.\nRead it from the environment.\n"}"#, 2, 2)]
    #[case::cut_in_a_line("Never write a key.\nRead it from", 1, 1)]
    #[case::only_named("a.md: 1 match", 0, 0)]
    fn a_file_is_found_line_by_line(
        #[case] sent: &str,
        #[case] shown: usize,
        #[case] shown_plainly: usize,
    ) {
        let coverage = SentText::of([sent]).lines().coverage_of(FILE);
        assert_eq!(coverage, Coverage { lines: 2, shown, shown_plainly });
    }

    #[test]
    fn a_passage_is_found_however_its_lines_are_wrapped() {
        let sent = SentText::of(["- deploy: Ships the\n  service."]);
        assert!(sent.has("Ships the service."));
        assert!(!sent.has("Ships the whole service."));
    }
}

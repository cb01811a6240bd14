//! A Markdown file as the parts that `trim` may remove.

use std::ops::Range;

use pulldown_cmark::{CodeBlockKind, Event, HeadingLevel, Tag};

use super::markdown::{Markdown, is_comment, start_of_body, tag_in};
use crate::error::{Error, Result};
use crate::util::text::pattern;

/// A heading, a paragraph, a list item without its sublists, a table or a code block.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Part {
    /// From 0. The blank lines after it are not among them.
    pub lines: Range<usize>,
    /// What makes it understood: its heading, its list item, or a lead-in that ends in a colon.
    pub parent: Option<usize>,
    /// Whether it is between the keep markers, or something below it is.
    pub is_protected: bool,
}

pub(super) struct Outline {
    pub text: String,
    pub parts: Vec<Part>,
}

impl Outline {
    /// `file` is for messages.
    pub fn of(file: &str, text: &str) -> Result<Self> {
        let mut parts = parts_of(text);
        for protected in protected_lines(file, text)? {
            for place in 0..parts.len() {
                let lines = &parts[place].lines;
                let mut next =
                    (lines.start < protected.end && protected.start < lines.end).then_some(place);
                while let Some(part) = next {
                    parts[part].is_protected = true;
                    next = parts[part].parent;
                }
            }
        }
        Ok(Self { text: text.to_owned(), parts })
    }

    /// The text without those parts, and without the blank lines that they leave doubled.
    pub fn without(&self, is_removed: impl Fn(usize) -> bool) -> String {
        let mut lines = Vec::from_iter(self.text.split_inclusive('\n').map(Some));
        for (place, part) in self.parts.iter().enumerate() {
            if is_removed(place) {
                lines[part.lines.clone()].fill(None);
            }
        }
        self.remove_empty_tags(&mut lines);
        self.remove_idle_rules(&mut lines);
        let mut kept: Vec<&str> = Vec::new();
        let mut follows_removal = false;
        for line in lines {
            match line {
                None => follows_removal = true,
                Some(line)
                    if follows_removal
                        && is_blank(line)
                        && kept.last().is_none_or(|it| is_blank(it)) => {}
                Some(line) => {
                    follows_removal &= is_blank(line);
                    kept.push(line);
                }
            }
        }
        if follows_removal {
            kept.pop_if(|line| is_blank(line));
        }
        kept.concat()
    }

    /// A pair of tags stays with anything between them, and goes with the last of that.
    fn remove_empty_tags(&self, lines: &mut [Option<&str>]) {
        let mut opened: Vec<(&str, usize)> = Vec::new();
        for number in self.lines_of_no_part(lines.len()) {
            let Some(tag) = lines[number].and_then(tag_in) else { continue };
            let Some(name) = tag.strip_prefix('/') else {
                opened.push((tag, number));
                continue;
            };
            if let Some((_, first)) = opened.pop_if(|(other, _)| *other == name)
                && has_been_emptied(&lines[first + 1..number])
            {
                lines[first..=number].fill(None);
            }
        }
    }

    /// A horizontal rule goes with all text on one side of it. At the top, it would open frontmatter.
    fn remove_idle_rules(&self, lines: &mut [Option<&str>]) {
        let is_rule = pattern!(r"\A {0,3}([-*_] *){3,}\s*\z");
        let mut from = self.text[..start_of_body(&self.text)].matches('\n').count();
        let mut last_rule = None;
        for number in self.lines_of_no_part(lines.len()) {
            if number < from || !lines[number].is_some_and(|line| is_rule.is_match(line)) {
                continue;
            }
            if has_been_emptied(&lines[from..number]) {
                lines[number] = None;
            } else {
                last_rule = Some(number);
            }
            from = number + 1;
        }
        if let Some(rule) = last_rule
            && has_been_emptied(&lines[rule + 1..])
        {
            lines[rule] = None;
        }
    }

    fn lines_of_no_part(&self, count: usize) -> impl Iterator<Item = usize> {
        let starts = self.parts.iter().map(|part| part.lines.start).chain([count]);
        let ends = [0].into_iter().chain(self.parts.iter().map(|part| part.lines.end));
        ends.zip(starts).flat_map(|(end, start)| end..start)
    }
}

fn has_been_emptied(lines: &[Option<&str>]) -> bool {
    lines.contains(&None) && lines.iter().all(|line| line.is_none_or(is_blank))
}

fn is_blank_or_tag(line: &str) -> bool {
    is_blank(line) || tag_in(line).is_some()
}

fn is_blank(line: &str) -> bool {
    line.trim().is_empty()
}

fn parts_of(text: &str) -> Vec<Part> {
    let line_ends = Vec::from_iter(text.match_indices('\n').map(|(at, _)| at));
    let line_of = |offset| line_ends.partition_point(|end| *end < offset);
    let mut parts: Vec<Part> = Vec::new();
    let mut headings: Vec<(HeadingLevel, usize)> = Vec::new();
    let mut lead_in = None;
    // For each element that is open, the part that its list items stand under.
    let mut open: Vec<Option<usize>> = Vec::new();
    for (event, span) in Markdown::of(text).events() {
        let tag = match event {
            Event::Start(tag) => tag,
            Event::End(_) => {
                open.pop();
                continue;
            }
            _ => continue,
        };
        let source = text[span.clone()].trim_end();
        if open.is_empty()
            && let Tag::Heading { level, .. } = tag
        {
            headings.retain(|(other, _)| *other < level);
            lead_in = None;
        }
        let parent = match open.last() {
            Some(enclosing) => *enclosing,
            None => lead_in.or(headings.last().map(|(_, part)| *part)),
        };
        if open.is_empty() && !is_comment(source) {
            lead_in = None;
        }
        // An item that goes on after its sublist is one part with it.
        if let Some(Some(item)) = open.last()
            && !matches!(tag, Tag::Item | Tag::List(_))
            && parts.len() > item + 1
        {
            parts.truncate(item + 1);
            lead_in = None;
        }
        let indent = source.len() - source.trim_start().len();
        let lines = line_of(span.start + indent)..line_of(span.start + source.len()) + 1;
        let is_block = tag == Tag::Item || open.is_empty() && !matches!(tag, Tag::List(_));
        let shares_line = parts.last().is_some_and(|last| last.lines.start == lines.start);
        if !is_block || shares_line || source.is_empty() {
            open.push(parent);
            continue;
        }
        match tag {
            Tag::Heading { level, .. } => headings.push((level, parts.len())),
            Tag::Paragraph | Tag::Item => {
                lead_in = source.trim_end_matches(['*', '_']).ends_with(':').then_some(parts.len());
            }
            _ => {}
        }
        open.push(Some(parts.len()));
        parts.push(Part { lines, parent, is_protected: false });
    }
    end_before_children(&mut parts, text);
    parts
}

/// Gives each line to one part.
fn end_before_children(parts: &mut [Part], text: &str) {
    let lines = Vec::from_iter(text.split_inclusive('\n'));
    let mut end_so_far = 0;
    for place in 0..parts.len() {
        let next = parts.get(place + 1).map_or(lines.len(), |next| next.lines.start);
        let own = &mut parts[place].lines;
        end_so_far = own.end.max(end_so_far);
        own.end = end_so_far.min(next);
        while own.end > own.start + 1 && is_blank_or_tag(lines[own.end - 1]) {
            own.end -= 1;
        }
    }
}

/// The lines from each opening marker to its closing one.
fn protected_lines(file: &str, text: &str) -> Result<Vec<Range<usize>>> {
    let mut ranges = Vec::new();
    let mut opened = None;
    for (number, line) in without_code(text).split_inclusive('\n').enumerate() {
        for marker in pattern!(r"(?i)<!--\s*skilljig\s*:\s*(.*?)\s*-->").captures_iter(line) {
            match (&*marker[1].to_lowercase(), opened.take()) {
                ("keep", None) => opened = Some(number),
                ("end", Some(first)) => ranges.push(first..number + 1),
                _ => return Err(unpaired(file, number)),
            }
        }
    }
    opened.map_or(Ok(ranges), |number| Err(unpaired(file, number)))
}

/// With the same lines. Indented code stays, since a marker may have been indented by accident.
fn without_code(text: &str) -> String {
    let mut rest = String::new();
    let mut done = 0;
    for (event, span) in Markdown::of(text).events() {
        if let Event::Code(_) | Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(_))) = event {
            rest += &text[done..span.start];
            rest.extend(text[span.clone()].matches('\n'));
            done = span.end;
        }
    }
    rest + &text[done..]
}

fn unpaired(file: &str, line: usize) -> Error {
    Error::input(format!("{file}:{}: this `keep` or `end` marker has no matching marker", line + 1))
        .remedy("put `<!-- skilljig: keep -->` before the text that must stay, and `<!-- skilljig: end -->` after it")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use rstest::rstest;

    use super::*;

    const TEXT: &str = "---\nname: s\n---\n# A\n\nDo these:\n\n- one\n  - two\n- three\n\n## B\n\n```sh\n# code\n\nls\n```\n\nLast.\n";

    #[test]
    fn each_part_stands_under_its_heading_its_lead_in_or_its_item() {
        let parts = Outline::of("f", TEXT).unwrap().parts;
        let found =
            Vec::from_iter(parts.iter().map(|it| (it.lines.start + 1, it.lines.end, it.parent)));
        let expected = [
            (4, 4, None),
            (6, 6, Some(0)),
            (8, 8, Some(1)),
            (9, 9, Some(2)),
            (10, 10, Some(1)),
            (12, 12, Some(0)),
            (14, 18, Some(5)),
            (20, 20, Some(5)),
        ];
        assert_eq!(found, expected);
    }

    #[test]
    fn a_removal_leaves_frontmatter_line_ends_and_single_blank_lines() {
        for line_end in ["\n", "\r\n"] {
            let outline = Outline::of("f", &TEXT.replace('\n', line_end)).unwrap();
            let expected = "---\nname: s\n---\n# A\n\nDo these:\n\n- one\n\n## B\n";
            assert_eq!(
                outline.without(|part| [3, 4, 6, 7].contains(&part)),
                expected.replace('\n', line_end)
            );
        }
    }

    #[test]
    fn text_between_the_markers_is_protected_with_its_heading() {
        let text =
            "# A\n\nOne.\n\n<!-- skilljig: keep -->\nTwo.\n<!-- skilljig: end -->\n\nThree.\n";
        let outline = Outline::of("f", text).unwrap();
        assert_eq!(
            outline.without(|part| !outline.parts[part].is_protected),
            "# A\n\n<!-- skilljig: keep -->\nTwo.\n<!-- skilljig: end -->\n"
        );
    }

    #[rstest]
    #[case::code_in_tags(
        "<Good>\n```\na\n\nQ\n```\nWhy.\n</Good>\n\n<Bad>\n- b\n</Bad>\n",
        "<Good>\n```\na\n\nQ\n```\n</Good>\n"
    )]
    #[case::a_lead_in_before_a_comment("If so:\n\n<!-- a -->\n- Q\n", "If so:\n\n- Q\n")]
    #[case::an_item_as_lead_in("1. a\n2. Run:\n\n```\nQ\n```\n", "2. Run:\n\n```\nQ\n```\n")]
    #[case::text_after_a_sublist(
        "1. a\n   - b\n   - c\n\n   Q\n2. d\n",
        "1. a\n   - b\n   - c\n\n   Q\n"
    )]
    #[case::rules("a\n\n---\n\nQ\n\n---\n\nb\n\n---\n\nc\n", "Q\n")]
    #[case::a_quoted_marker("Q\n\n```\n<!-- skilljig: keep -->\n```\n", "Q\n")]
    fn a_part_stays_with_what_gives_it_its_meaning(#[case] text: &str, #[case] expected: &str) {
        let outline = Outline::of("f", text).unwrap();
        let line = text.lines().position(|line| line.contains('Q')).unwrap();
        let needed = outline.parts.iter().position(|part| part.lines.contains(&line));
        let kept =
            Vec::from_iter(std::iter::successors(needed, |part| outline.parts[*part].parent));
        assert_eq!(outline.without(|part| !kept.contains(&part)), expected);
    }

    #[test]
    fn a_marker_without_its_partner_is_refused_with_its_line() {
        let error = Outline::of("f.md", "One.\n<!-- skilljig: keep -->\n").err().unwrap();
        assert!(error.to_string().contains("f.md:2"));
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn parts_of_any_text_are_in_order_and_share_no_line(text in r"(---\n|# |- |1\. |> |```|a:|<a>|</a>|é|\t|\||\r| |\n){0,40}") {
            let outline = Outline::of("f", &text).unwrap();
            prop_assert!(outline.parts.windows(2).all(|pair| pair[0].lines.end <= pair[1].lines.start));
            prop_assert_eq!(outline.without(|_| false), text.clone());
            prop_assert!(outline.parts.is_empty() || outline.without(|_| true).len() < text.len());
        }
    }
}

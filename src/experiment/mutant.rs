//! Small ways to spoil a skill or an instruction file.

use std::collections::HashSet;
use std::fmt;
use std::ops::Range;

use pulldown_cmark::{Event, Tag};
use serde::{Deserialize, Serialize};

use super::markdown::{Markdown, is_comment, start_of_body};
use super::target::is_markdown;
use crate::input::skill::SKILL_FILE;
use crate::util::text::{BYTES_PER_TOKEN, base_name, pattern, unified_diff};

const UNRELATED: &str =
    "description: Converts recipes between units. Use for questions about cooking.\n";
/// A longer phrase comes before its start.
const WEAKER: [(&str, &str); 8] = [
    ("must never", "need not"),
    ("must not", "need not"),
    ("must", "may"),
    ("never", "avoid"),
    ("do not", "try not to"),
    ("don't", "try not to"),
    ("don’t", "try not to"),
    ("always", "sometimes"),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Operator {
    /// Remove a heading with all below it
    DropSection,
    /// Remove a paragraph, a list item, a table or a code block
    DropRule,
    /// Turn "never" into "avoid", "must" into "may", and the like
    WeakenProhibition,
    /// Give the skill an unrelated description
    MislabelDescription,
    /// Make a bundled script fail at once
    BreakScript,
}

impl fmt::Display for Operator {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        clap::ValueEnum::to_possible_value(self).iter().try_for_each(|it| f.pad(it.get_name()))
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Mutant {
    pub operator: Operator,
    /// From the project's root.
    pub file: String,
    pub line: usize,
    pub last_line: usize,
    pub diff: String,
    /// About how many the text in question takes whenever it is loaded.
    pub tokens: usize,
    #[serde(skip)]
    edit: (Range<usize>, String),
}

impl Mutant {
    /// Every mutant of `text`, the content of `file`, from its first line to its last.
    pub fn all(file: &str, text: &str, is_executable: bool) -> Vec<Self> {
        let mut edits = if is_markdown(file) {
            of_markdown(text, base_name(file) == SKILL_FILE)
        } else {
            Vec::from_iter(of_script(file, text, is_executable))
        };
        let mut seen = HashSet::new();
        edits.retain(|(_, span, new)| seen.insert((span.clone(), new.clone())));
        edits.sort_by_key(|(_, span, _)| span.start);
        let line_ends = Vec::from_iter(text.match_indices('\n').map(|(at, _)| at));
        let line_of = |offset| 1 + line_ends.partition_point(|end| *end < offset);
        let mutant = |(operator, span, new): TextEdit| {
            let concerned = match operator {
                Operator::BreakScript => 0..text.len(),
                _ => whole_lines(text, span.clone()),
            };
            let loaded = if operator == Operator::BreakScript { 0 } else { concerned.len() };
            let line = line_of(span.start);
            let last_line = line_of(text[..concerned.end].trim_end().len());
            Self {
                operator,
                file: file.to_owned(),
                line,
                last_line: last_line.max(line),
                diff: diff(file, text, &line_ends, &span, &new),
                tokens: loaded.div_ceil(BYTES_PER_TOKEN),
                edit: (span, new),
            }
        };
        edits.into_iter().map(mutant).collect()
    }

    /// `mutants` are in the order of `all`. One that lies within an earlier one's removal is part of that.
    pub fn apply_all(mutants: &[&Self], text: &str) -> String {
        let mut mutated = String::new();
        let mut done = 0;
        for (span, new) in mutants.iter().map(|mutant| &mutant.edit) {
            mutated += &text[done..span.start.max(done)];
            mutated += new;
            done = done.max(span.end);
        }
        mutated + &text[done..]
    }
}

/// The diff of one edit, made from the lines around it alone.
fn diff(file: &str, text: &str, line_ends: &[usize], span: &Range<usize>, new: &str) -> String {
    const CONTEXT: usize = 3;
    let lines_before = |offset| line_ends.partition_point(|end| *end < offset);
    let skipped = lines_before(span.start).saturating_sub(CONTEXT);
    let start = skipped.checked_sub(1).map_or(0, |line| line_ends[line] + 1);
    let end = line_ends.get(lines_before(span.end) + CONTEXT).map_or(text.len(), |end| end + 1);
    let edited = [&text[start..span.start], new, &text[span.end..end]].concat();
    let diff =
        unified_diff((&format!("a/{file}"), &text[start..end]), (&format!("b/{file}"), &edited));
    let shift = |header: &regex::Captures| {
        let line = |group: usize| skipped + header[group].parse::<usize>().unwrap_or(0);
        format!("@@ -{}{} +{}", line(1), &header[2], line(3))
    };
    pattern!(r"(?m)^@@ -(\d+)(,\d+|) \+(\d+)").replace_all(&diff, shift).into_owned()
}

type TextEdit = (Operator, Range<usize>, String);

fn of_markdown(text: &str, is_skill_file: bool) -> Vec<TextEdit> {
    let start = start_of_body(text);
    // `when_to_use` is shown with the description, so it goes too.
    let labels =
        pattern!(r#"(?m)(?:^["']?(?:description|when_to_use)["']?:.*\n(?:[ \t].*\n|\n)*)+"#);
    let found = if is_skill_file { labels.find_iter(&text[..start]).collect() } else { Vec::new() };
    let span = found.first().zip(found.last()).map(|(first, last)| first.start()..last.end());
    let mut edits = Vec::from_iter(span.map(|span| {
        let others = labels.replace_all(&text[span.clone()], "");
        (Operator::MislabelDescription, span, format!("{UNRELATED}{others}"))
    }));

    let mut headings = Vec::new();
    let mut depth = 0;
    let mut in_code = false;
    for (event, span) in Markdown::of(text).events() {
        match event {
            Event::Start(tag) => {
                match tag {
                    Tag::Heading { level, .. } if depth == 0 => headings.push((level, span.start)),
                    Tag::List(_) => {}
                    Tag::HtmlBlock if is_comment(&text[span.clone()]) => {}
                    _ if depth == 0 || tag == Tag::Item => {
                        edits.push((Operator::DropRule, whole_lines(text, span), String::new()));
                    }
                    _ => {}
                }
                (depth, in_code) = (depth + 1, matches!(tag, Tag::CodeBlock(_)));
            }
            Event::End(_) => (depth, in_code) = (depth - 1, false),
            Event::Text(_) if !in_code => edits.extend(weakenings(text, span)),
            _ => {}
        }
    }
    for (place, (level, from)) in headings.iter().enumerate() {
        let next = headings[place + 1..].iter().find(|(other, _)| other <= level);
        let section = *from..next.map_or(text.len(), |(_, start)| *start);
        edits.push((Operator::DropSection, section, String::new()));
    }
    edits
}

fn weakenings(text: &str, span: Range<usize>) -> impl Iterator<Item = TextEdit> {
    let strong = pattern!(&format!(r"(?i)\b({})\b", WEAKER.map(|(strong, _)| strong).join("|")));
    strong.find_iter(&text[span.clone()]).filter_map(move |found| {
        let (_, weak) =
            WEAKER.iter().find(|(strong, _)| strong.eq_ignore_ascii_case(found.as_str()))?;
        // "may **not**" would forbid as much.
        let rest = &text[span.start + found.end()..];
        let is_negated = *weak == "may" && pattern!(r"(?i)\A[\s*_]+(not|never)\b").is_match(rest);
        let weak = if is_negated { "need" } else { weak };
        let is_capital = found.as_str().starts_with(char::is_uppercase);
        let weak =
            if is_capital { weak[..1].to_uppercase() + &weak[1..] } else { weak.to_string() };
        Some((
            Operator::WeakenProhibition,
            span.start + found.start()..span.start + found.end(),
            weak,
        ))
    })
}

fn of_script(file: &str, text: &str, is_executable: bool) -> Option<TextEdit> {
    let shebang = pattern!(r"\A#!.*\n").find(text).map_or("", |line| line.as_str());
    let failure = match file.rsplit('.').next()? {
        "py" => "raise SystemExit(1)\n",
        "js" | "mjs" | "cjs" | "ts" => "process.exit(1);\n",
        "sh" | "bash" | "zsh" | "rb" | "pl" => "exit 1;\n",
        // Where this is not the language's way to fail, it is a syntax error.
        _ if is_executable && !shebang.is_empty() => "exit 1;\n",
        _ => return None,
    };
    let edit = (Operator::BreakScript, shebang.len()..shebang.len(), failure.to_owned());
    (!text.trim().is_empty()).then_some(edit)
}

/// `span`, from the start of its first line to the end of its last.
fn whole_lines(text: &str, span: Range<usize>) -> Range<usize> {
    let last = span.start + text[span.clone()].trim_end().len();
    let start = text[..span.start].rfind('\n').map_or(0, |newline| newline + 1);
    start..text[last..].find('\n').map_or(text.len(), |newline| last + newline + 1)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const SKILL: &str = "---\nname: s\ndescription: >\n  Never mind.\n---\n# A\n\nYou must not lie.\n\n\
        - one\n  - two\n\n## B\n\n```sh\n# never a heading\n```\n\n# C\nNever `never`.";

    #[test]
    fn each_operator_finds_its_places_and_none_in_code() {
        let found = Mutant::all("s/SKILL.md", SKILL, false);
        let places = found.iter().map(|it| format!("{} {}-{}", it.operator, it.line, it.last_line));
        let expected = "mislabel-description 3-4, drop-section 6-17, drop-rule 8-8, weaken-prohibition 8-8, \
            drop-rule 10-11, drop-rule 11-11, drop-section 13-17, drop-rule 15-17, drop-section 19-20, \
            drop-rule 20-20, weaken-prohibition 20-20";
        assert_eq!(Vec::from_iter(places).join(", "), expected);
        assert!(found[3].diff.contains("-You must not lie.\n+You need not lie.\n"));
        assert!(found[10].diff.contains("@@ -17,4 +17,4 @@"));
        assert!(Mutant::apply_all(&[&found[10]], SKILL).ends_with("Avoid `never`."));
        let nested = Mutant::apply_all(&[&found[2], &found[4], &found[5]], SKILL);
        assert!(nested.contains("# A\n\n\n\n## B"), "{nested}");
    }

    #[test]
    fn a_prohibition_is_weakened_also_between_tags_and_a_comment_is_no_rule() {
        let text = "<!-- skilljig: keep -->\n\n<IMPORTANT>\nYou must **not** lie.\n</IMPORTANT>\n";
        let found = Mutant::all("CLAUDE.md", text, false);
        assert_eq!(Vec::from_iter(found.iter().map(|it| it.line)), [4, 4]);
        assert!(found[1].diff.contains("+You need **not** lie."));
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn every_mutant_of_any_text_differs_from_it(text in r"(---\n|description: |# |- |> |```|never|é|\t|\||\r| |\n){0,40}") {
            for mutant in Mutant::all("SKILL.md", &text, false) {
                prop_assert_ne!(&Mutant::apply_all(&[&mutant], &text), &text);
            }
        }
    }
}

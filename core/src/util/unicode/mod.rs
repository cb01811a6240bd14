//! Classes of characters, frozen as the first release had them.
//!
//! The tables in Rust and in the regex crate grow with each version of Unicode. Users store hashes
//! and file names that rest on these classes, so those go by the tables in this folder, which must
//! never change. Each has ranges of code points, in hexadecimal.

use std::sync::LazyLock;

use regex::Regex;

/// Pairs of characters in ascending order: ranges, or each capital with its small letter.
type Table = LazyLock<Vec<(char, char)>>;

static ALPHANUMERIC: Table = Table::new(|| parse(include_str!("alphanumeric.txt")));
static CASED: Table = Table::new(|| parse(include_str!("cased.txt")));
static CASE_IGNORABLE: Table = Table::new(|| parse(include_str!("case_ignorable.txt")));
static DIGIT: Table = Table::new(|| parse(include_str!("digit.txt")));
static ESCAPED: Table = Table::new(|| parse(include_str!("escaped.txt")));
static LOWERCASE: Table = Table::new(|| parse(include_str!("lowercase.txt")));
static SPACE: Table = Table::new(|| parse(include_str!("space.txt")));
static WORD: Table = Table::new(|| parse(include_str!("word.txt")));

fn parse(table: &str) -> Vec<(char, char)> {
    let entries = table.lines().filter(|line| !line.starts_with('#'));
    let pairs = entries.flat_map(str::split_ascii_whitespace).map(|entry| {
        let (first, last) = entry.split_once('-').unwrap_or((entry, entry));
        let [first, last] =
            [first, last].map(|code| u32::from_str_radix(code, 16).ok()?.try_into().ok());
        first.zip(last).expect("a valid table")
    });
    pairs.collect()
}

fn is_in(ranges: &Table, character: char) -> bool {
    let place = ranges.partition_point(|&(_, last)| last < character);
    ranges.get(place).is_some_and(|&(first, _)| first <= character)
}

/// Whether `{:?}` wrote it as an escape: it is invisible, combining or was not yet assigned.
pub fn is_escaped(character: char) -> bool {
    is_in(&ESCAPED, character)
}

pub fn is_alphanumeric(character: char) -> bool {
    is_in(&ALPHANUMERIC, character)
}

pub fn to_lowercase(text: &str) -> String {
    let mut lower = String::new();
    for (place, character) in text.char_indices() {
        let (before, after) = (&text[..place], &text[place + character.len_utf8()..]);
        match character {
            'İ' => lower += "i\u{307}",
            'Σ' if starts_with_cased(before.chars().rev()) && !starts_with_cased(after.chars()) => {
                lower.push('ς');
            }
            _ => {
                let found = LOWERCASE.binary_search_by_key(&character, |&(capital, _)| capital);
                lower.push(found.map_or(character, |place| LOWERCASE[place].1));
            }
        }
    }
    lower
}

fn starts_with_cased(mut characters: impl Iterator<Item = char>) -> bool {
    characters.find(|it| !is_in(&CASE_IGNORABLE, *it)).is_some_and(|it| is_in(&CASED, it))
}

/// Like [`Regex::replace_all`], with `\w`, `\d`, `\s` and `\b` frozen. `pattern` must be ASCII, and
/// have no other class of Unicode.
pub fn replace_all(pattern: &Regex, text: &str, replacement: &str) -> String {
    let searched: String = text.chars().map(typical_of_its_class).collect();
    let mut characters = text.chars();
    let mut replaced = String::new();
    let mut end = 0;
    for found in pattern.find_iter(&searched) {
        replaced.extend(characters.by_ref().take(searched[end..found.start()].chars().count()));
        characters.by_ref().take(found.as_str().chars().count()).for_each(drop);
        replaced += replacement;
        end = found.end();
    }
    replaced + characters.as_str()
}

/// A character of the same class, about which all versions of Unicode agree.
fn typical_of_its_class(character: char) -> char {
    match character {
        _ if character.is_ascii() => character,
        _ if is_in(&DIGIT, character) => '\u{663}',
        _ if is_in(&WORD, character) => 'é',
        _ if is_in(&SPACE, character) => '\u{a0}',
        _ => '×',
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;
    use crate::util::text::{short_hash, without_volatile};

    #[test]
    fn the_tables_never_change() {
        let tables =
            [&ALPHANUMERIC, &CASED, &CASE_IGNORABLE, &DIGIT, &ESCAPED, &LOWERCASE, &SPACE, &WORD];
        let all = tables.iter().flat_map(|table| table.iter()).flat_map(|&(a, b)| [a, b]);
        assert_eq!(short_hash(String::from_iter(all)), "0a9714b346696129");
    }

    /// Prompts and answers are trimmed by Rust's table before they are hashed.
    #[test]
    fn the_compiler_has_the_same_white_space() {
        assert!(('\0'..=char::MAX).all(|it| it.is_whitespace() == is_in(&SPACE, it)));
    }

    #[rstest]
    #[case("Zoë ÜBER 日本", "zoë über 日本")]
    #[case("ΟΔΟΣ-ΣΑΣ Σ İ", "οδος-σας σ i\u{307}")]
    fn text_is_lowercased_as_in_the_first_release(#[case] text: &str, #[case] lower: &str) {
        assert_eq!(to_lowercase(text), lower);
    }

    #[rstest]
    #[case("Zoë: abcdef12, éabcdef12, 日本 tmp/日本語。", "Zoë: …, éabcdef12, 日本 …。")]
    #[case("١٢:٣٠ on Dec\u{a0}30", "… on …")]
    // A letter that is new in Unicode 17, which the regex crate did not have.
    #[case("tmp/a\u{10940} \u{10940}abcdef12", "…\u{10940} \u{10940}…")]
    fn what_is_volatile_is_as_in_the_first_release(#[case] text: &str, #[case] kept: &str) {
        assert_eq!(without_volatile(text), kept);
    }
}

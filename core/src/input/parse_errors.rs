//! The errors of the YAML and TOML parsers, reworded to say which key is wrong and what it must be.

use std::ops::Range;

use super::position::Position;
use super::source::{Source, byte_range};
use crate::error::{Error, causes};
use crate::util::text::{pattern, suggestion};

pub(super) const QUOTE_IT: &str = "if you meant this as text, put it in quotes";

#[derive(Clone, Copy, PartialEq)]
enum Language {
    Yaml,
    Toml,
}

pub(super) fn of_yaml(source: &Source, error: &serde_saphyr::Error) -> Error {
    // A syntax error has a line and a column, but no span.
    let span = error.location().map(|at| {
        let start = source.offset_of(at.line() as usize, at.column() as usize);
        byte_range(at).unwrap_or(start..start)
    });
    let error = error.original_error();
    let rendered = error.render_with_formatter(&serde_saphyr::UserMessageFormatter);
    let message = pattern!(r" at line \d+, column \d+").replace_all(&rendered, "");
    let message = message.trim();
    if let Some(known) = common_yaml_mistake(message) {
        return source.point_at(span, known);
    }
    if matches!(error, serde_saphyr::Error::ExternalMessage { .. }) {
        let language = if source.name.to_lowercase().ends_with(".json") { "JSON" } else { "YAML" };
        return source.point_at(span, Error::input(format!("invalid {language}: {message}")));
    }
    let position = span.as_ref().map_or(Position::Other, |it| Position::in_yaml(&source.text, it));
    of_value(source, Language::Yaml, span, &position, message)
}

pub(super) fn of_toml(source: &Source, error: &toml::de::Error) -> Error {
    let span = error.span();
    let message = error.message().trim();
    if toml::de::DeTable::parse(&source.text).is_err() {
        let message = message.replace(", expected literal string", "");
        return source.point_at(span, Error::input(format!("invalid TOML: {message}")));
    }
    let position = span.as_ref().map_or(Position::Other, |it| Position::in_toml(&source.text, it));
    of_value(source, Language::Toml, span, &position, message)
}

/// The mistakes that the parser describes in the terms of YAML's specification.
fn common_yaml_mistake(message: &str) -> Option<Error> {
    #[rustfmt::skip]
    const MISTAKES: [(&str, &str, &str); 12] = [
        ("mapping values are not allowed", "YAML does not allow a `:` here",
            "if the `:` is part of a text, put the text in quotes; otherwise check the indentation"),
        ("while scanning a tag", "YAML reads this `!` as the start of a tag", QUOTE_IT),
        ("reference to unknown value", "YAML reads this `*` as a reference to an anchor, which is not defined",
            QUOTE_IT),
        ("while scanning an anchor or alias", "an unquoted YAML value cannot start with `*` or `&`", QUOTE_IT),
        ("unexpected character:", "an unquoted YAML value cannot start with this character", QUOTE_IT),
        ("while parsing a quoted scalar, found unknown escape", r"this text in double quotes has an unknown `\` escape",
            r"write `\\` for a backslash, or in YAML use single quotes"),
        ("while parsing a block mapping, did not find expected key", "YAML expects a key here",
            "check the indentation and the quotes on this line and the line above"),
        ("while parsing a block collection", "YAML expects the next `-` of a list here",
            "check the indentation and the quotes on this line and the line above"),
        ("while scanning a plain scalar, found a tab", "a line after this value is indented with a tab",
            "indent with spaces"),
        ("simple key expected", "YAML expects a `:` after this key", "add the `:`, or check the indentation"),
        ("only single YAML document", "this file has more than one YAML document",
            "remove the `---` between them, or move each document to its own file"),
        ("YAML document too large", "this file is too large or too deeply nested to read",
            "split it, or use fewer YAML aliases"),
    ];
    let (_, cause, remedy) = MISTAKES.iter().find(|(start, ..)| message.starts_with(*start))?;
    Some(Error::input(cause).remedy(remedy))
}

/// The error for a document whose syntax is right, but which has a wrong key or value.
fn of_value(
    source: &Source,
    language: Language,
    span: Option<Range<usize>>,
    position: &Position,
    message: &str,
) -> Error {
    if let Some(error) = unknown_name(source, span.clone(), position, message) {
        return error;
    }
    let error = if pattern!("^(null is not allowed|invalid type: unit value)").is_match(message) {
        let cause = match position {
            Position::ValueOf(key) => format!("`{key}` has no value"),
            Position::ItemOf(key) => format!("an item of `{key}` has no value"),
            Position::Other => "a value is missing here".to_owned(),
        };
        Error::input(cause).remedy("write a value, or remove the entry")
    } else if let Some(expected) = causes::expected_in(message) {
        let written = span.as_ref().and_then(|span| source.text.get(span.start..));
        wrong_type(language, position, &expected, written.unwrap_or_default())
    } else if message.ends_with("is not a finite number") {
        Error::input(message).remedy(QUOTE_IT)
    } else {
        Error::input(causes::about_key(message).unwrap_or_else(|| message.to_owned()))
    };
    source.point_at(span, error)
}

/// `written` is the document from the wrong value on.
fn wrong_type(language: Language, position: &Position, expected: &str, written: &str) -> Error {
    let is_toml = language == Language::Toml;
    let expected = if is_toml && expected == causes::MAP { "a table" } else { expected };
    let error = Error::input(format!("{} must be {expected}", position.subject()));
    let takes_no_quotes = pattern!("^(a (whole )?number|`true`)").is_match(expected);
    if takes_no_quotes && pattern!(r#"\A["']([\d.]+|true|false)["']"#).is_match(written) {
        return error.remedy("write the value without quotes");
    }
    match expected {
        causes::TEXT => error.remedy(QUOTE_IT),
        causes::LIST if is_toml => error.remedy(r#"write it as `["one", "two"]`"#),
        causes::LIST => error
            .remedy("write it as `[one, two]`, or put each item on a line that starts with `- `"),
        _ => error,
    }
}

/// For a key or a name that does not exist, with the nearest one that does.
fn unknown_name(
    source: &Source,
    span: Option<Range<usize>>,
    position: &Position,
    message: &str,
) -> Option<Error> {
    let unknown = pattern!(r"unknown (field|variant) `(.*?)`, expected (?:one of )?(.*)");
    let found = unknown.captures(message)?;
    let word = &found[2];
    let known = found[3].replace('`', "").replace(" or ", ", ");
    let cause = match (&found[1], position.key()) {
        ("field", _) => format!("unknown key `{word}`"),
        (_, Some(key)) if key != word => format!("unknown name `{word}` in `{key}`"),
        _ => format!("unknown name `{word}`"),
    };
    let from = span.as_ref().map_or(0, |span| span.start);
    let exact = source.text.get(from..).and_then(|rest| rest.find(word));
    let exact = exact.map(|at| from + at..from + at + word.len());
    let error = Error::input(cause).remedy(suggestion(word, known.split(", ")));
    Some(source.point_at(exact.or(span), error))
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;
    use std::num::NonZeroUsize;

    use rstest::rstest;
    use serde::Deserialize;

    use super::*;
    use crate::input::source::Word;
    use crate::input::syntax::{Share, Timeout, words};
    use crate::input::user::{Answer, Permissions};

    #[derive(Debug, Default, Deserialize)]
    #[serde(deny_unknown_fields, default)]
    #[allow(dead_code)]
    struct Keys {
        prompt: Option<Word>,
        #[serde(deserialize_with = "words")]
        tags: Vec<Word>,
        plugins: Vec<Word>,
        env: BTreeMap<String, Word>,
        critical: bool,
        trials: Option<NonZeroUsize>,
        threshold: Option<Share>,
        timeout: Option<Timeout>,
        permissions: Option<Permissions>,
        answer: Option<Answer>,
    }

    #[rstest]
    #[case("prompt: [a]", "`prompt` must be text")]
    #[case("tags:", "`tags` has no value")]
    #[case("tags: {a: b}", "`tags` must be a list")]
    #[case("plugins: a", "`plugins` must be a list")]
    #[case("plugins: [a, [b]]", "each item of `plugins` must be text")]
    #[case("env: a", "`env` must be a map of keys and values")]
    #[case("env: {A: b, C: [d]}", "`C` must be text")]
    #[case("env: {A: b}\ncritical: 1", "`critical` must be `true` or `false`")]
    #[case("trials: few", "`trials` must be a whole number, such as 3")]
    #[case("trials: 0", "`trials` must be a whole number above 0")]
    #[case(
        "threshold: 80",
        "`threshold` must be a number above 0 and at most 1, such as 0.8 for 80%"
    )]
    #[case("timeout: soon", "`timeout` must be a time limit such as `90s` or `5m`, up to `7d`")]
    #[case("permissions: [ask]", "`permissions` must be a single name")]
    #[case("permissions: all", "unknown name `all` in `permissions`")]
    #[case("answer: {when: a}", "the required key `say` is missing")]
    #[case("prompt: a\nprompt: b", "the key `prompt` appears twice")]
    #[case("prompt: a: b", "YAML does not allow a `:` here")]
    fn a_mistake_in_yaml_names_the_key_and_what_it_must_be(
        #[case] text: &str,
        #[case] cause: &str,
    ) {
        assert_eq!(Source::new("a.yaml", text).yaml::<Keys>().unwrap_err().cause(), cause);
    }

    #[rstest]
    #[case("prompt = 1", "`prompt` must be text")]
    #[case("plugins = ['a', 1]", "each item of `plugins` must be text")]
    #[case("answer = 1", "`answer` must be a table")]
    #[case("[env]\nA = 1", "`A` must be text")]
    #[case("trials = -1", "`trials` must be a whole number above 0")]
    #[case("threshold = 'x'", "`threshold` must be a number")]
    #[case("permissions = 1", "`permissions` must be a single name")]
    #[case("prompt = a", "invalid TOML: string values must be quoted")]
    fn a_mistake_in_toml_names_the_key_and_what_it_must_be(
        #[case] text: &str,
        #[case] cause: &str,
    ) {
        assert_eq!(Source::new("a.toml", text).toml::<Keys>().unwrap_err().cause(), cause);
    }

    #[test]
    fn a_number_in_quotes_is_told_to_lose_them() {
        let error = Source::new("a.yaml", "trials: '3'").yaml::<Keys>().unwrap_err();
        assert_eq!(error.help(), Some("write the value without quotes"));
    }
}

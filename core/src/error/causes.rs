//! The errors of libraries, in words that a user understands.
//!
//! serde and the number parsers speak of Rust's types, and they tell their errors apart only by text.

use crate::pattern;

pub const TEXT: &str = "text";
pub const LIST: &str = "a list";
pub const MAP: &str = "a map of keys and values";

/// What a value must be, such as "a list", if `message` says that the value has the wrong type.
pub fn expected_in(message: &str) -> Option<String> {
    let of_serde = pattern!(r"(?s)^invalid (?:type:|value:|length) .*, expected (.+)");
    let of_yaml = pattern!(r"^invalid (boolean|floating point|[uif]\d+|[ui]size)\b");
    let of_others = pattern!(r"^expected (an? .+|sequence start|mapping start|string scalar)");
    for pattern in [of_serde, of_yaml, of_others] {
        if let Some(found) = pattern.captures(message) {
            return Some(type_in_plain_words(&found[1]).to_owned());
        }
    }
    let of_enums = pattern!(
        r"externally tagged enum|enum variant|^wanted (string or table|exactly 1)|^expected (empty )?table"
    );
    of_enums.is_match(message).then(|| "a single name".to_owned())
}

fn type_in_plain_words(name: &str) -> &str {
    match name {
        "a string" | "string scalar" => TEXT,
        // That is what a key expects which takes either one word or a longer form.
        "a value" => TEXT,
        "a sequence" | "sequence start" => LIST,
        "a map" | "mapping start" => MAP,
        "a boolean" | "boolean" => "`true` or `false`",
        "f32" | "f64" | "floating point" => "a number",
        "u8" => "a whole number, at most 255",
        "u16" => "a whole number, at most 65535",
        "u32" | "u64" | "u128" | "usize" => "a whole number, such as 3",
        "i8" | "i16" | "i32" | "i64" | "i128" | "isize" => "a whole number",
        "a nonzero u8" => "a whole number from 1 to 255",
        "a nonzero u16" => "a whole number from 1 to 65535",
        _ if name.starts_with("a nonzero u") => "a whole number above 0",
        _ if name.starts_with("struct ") => MAP,
        _ if name.starts_with("enum ") || name == "variant identifier" => "a single name",
        _ if name.starts_with("a tuple") || name.starts_with("tuple ") => LIST,
        _ => name,
    }
}

/// A message of serde about a key that is missing, repeated or unknown, reworded.
pub fn about_key(message: &str) -> Option<String> {
    let pattern = pattern!(r"^(missing|duplicate|unknown) (field|mapping key|variant) `(.*?)`");
    let found = pattern.captures(message)?;
    let key = &found[3];
    Some(match (&found[1], &found[2]) {
        ("missing", _) => format!("the required key `{key}` is missing"),
        ("duplicate", _) => format!("the key `{key}` appears twice"),
        (_, "variant") => format!("unknown name `{key}`"),
        _ => format!("unknown key `{key}`"),
    })
}

/// An error from reading a file, JSON or a number. Any other `cause` stays as it is.
pub fn in_plain_words(cause: &str) -> String {
    if let Some(found) = pattern!(r"(?s)^(.+) at line (\d+) column (\d+)$").captures(cause) {
        return format!("line {}, column {}: {}", &found[2], &found[3], of_json(&found[1]));
    }
    let plain = match cause {
        "invalid digit found in string" | "cannot parse integer from empty string" => {
            "expected a whole number"
        }
        "number would be zero for non-zero type" => "expected a whole number above 0",
        "number too large to fit in target type" => "the number is too large",
        "invalid float literal" => "expected a number",
        "stream did not contain valid UTF-8" => "the file is not UTF-8 text",
        _ => cause,
    };
    // walkdir and tempfile put their own words around the system's.
    let wrapping = pattern!(
        r#"^IO error for operation on |^failed to persist temporary file: | at path "[^"]*"$"#
    );
    of_serde(plain).unwrap_or_else(|| wrapping.replace_all(plain, "").into_owned())
}

fn of_json(message: &str) -> String {
    let is_syntax = pattern!(
        r"^(expected (value|ident|`)|trailing |key must be|control character|invalid (escape|number|unicode))"
    );
    if message.starts_with("EOF while parsing") {
        "the JSON is incomplete".to_owned()
    } else if is_syntax.is_match(message) {
        let message = message.replace("expected ident", "expected value");
        format!("invalid JSON: {message}")
    } else {
        of_serde(message).unwrap_or_else(|| message.to_owned())
    }
}

fn of_serde(message: &str) -> Option<String> {
    if message.starts_with("data did not match any variant") {
        return Some("a value has a form that skilljig does not know".to_owned());
    }
    if message.starts_with("invalid ") {
        return expected_in(message).map(|expected| format!("expected {expected}"));
    }
    about_key(message)
}

/// What is wrong with a regular expression, from the message of `regex` or `fancy_regex`.
pub fn of_regex(message: &str) -> String {
    const UNCLOSED_GROUP: &str = "a `(` has no matching `)`";
    const UNCLOSED_CLASS: &str = "a `[` has no matching `]`";
    const NOTHING_TO_REPEAT: &str = "a `*`, `+`, `?` or `{` has nothing before it to repeat";
    const WRONG_COUNT: &str = "a `{` does not start a valid count, such as `{2}` or `{1,3}`";
    const WRONG_ESCAPE: &str = r"a `\` is followed by a character that cannot be escaped";
    const INCOMPLETE_ESCAPE: &str = r"it ends in an incomplete `\` escape";
    const MISTAKES: [(&str, &str); 17] = [
        ("unclosed group", UNCLOSED_GROUP),
        ("without closing parenthesis", UNCLOSED_GROUP),
        ("unopened group", "a `)` has no matching `(`"),
        ("unclosed character class", UNCLOSED_CLASS),
        ("character class range", "a range in `[…]` is not valid"),
        ("invalid character class", UNCLOSED_CLASS),
        ("repetition operator missing", NOTHING_TO_REPEAT),
        ("target of repeat", NOTHING_TO_REPEAT),
        ("repetition", WRONG_COUNT),
        ("unrecognized escape", WRONG_ESCAPE),
        ("invalid escape", WRONG_ESCAPE),
        ("incomplete escape", INCOMPLETE_ESCAPE),
        ("backslash without", INCOMPLETE_ESCAPE),
        ("flag", "a `(?` is not followed by a known flag or kind of group"),
        ("back reference", "a backreference refers to a group that does not exist"),
        ("look-behind assertion without", "a look-behind must match text of a fixed length"),
        ("size limit", "it is too large"),
    ];
    // The lines before the last one repeat the pattern.
    let last_line = message.lines().last().unwrap_or_default();
    let cause = pattern!(r"^(error|Parsing error at position \d+|Error compiling regex): ")
        .replace(last_line, "");
    let lower_case = cause.to_lowercase();
    match MISTAKES.iter().find(|(words, _)| lower_case.contains(words)) {
        Some((_, plain)) => (*plain).to_owned(),
        None => format!("skilljig cannot read its syntax ({cause})"),
    }
}

/// What is wrong with a glob.
pub fn of_glob(error: &globset::Error) -> String {
    use globset::ErrorKind;

    match error.kind() {
        ErrorKind::UnclosedClass => "a `[` has no matching `]`".to_owned(),
        ErrorKind::UnclosedAlternates => "a `{` has no matching `}`".to_owned(),
        ErrorKind::UnopenedAlternates => "a `}` has no matching `{`".to_owned(),
        ErrorKind::DanglingEscape => r"it ends in a `\` with nothing to escape".to_owned(),
        ErrorKind::InvalidRange(start, end) => {
            format!("the range `{start}-{end}` is in the wrong order")
        }
        other => format!("skilljig cannot read its syntax ({other})"),
    }
}

/// `cause` without the "(os error 2)" that follows the operating system's own explanation.
pub(super) fn without_error_numbers(cause: String) -> String {
    if !cause.contains(" (os error ") {
        return cause;
    }
    pattern!(r" \(os error -?\d+\)").replace_all(&cause, "").into_owned()
}

#[cfg(test)]
mod tests {
    use std::num::NonZeroUsize;
    use std::path::Path;

    use rstest::rstest;

    use super::*;
    use crate::error::AtPath;

    #[rstest]
    #[case("{}", "expected a list")]
    #[case("[true]", "expected a whole number, at most 255")]
    #[case("[1", "the JSON is incomplete")]
    #[case("[1] 2", "invalid JSON: trailing characters")]
    fn an_error_in_json_has_its_line_and_no_rust_type(#[case] json: &str, #[case] end: &str) {
        let cause = serde_json::from_str::<Vec<u8>>(json).unwrap_err().to_string();
        let plain = in_plain_words(&cause);
        assert!(plain.starts_with("line 1, column ") && plain.ends_with(end), "{plain}");
    }

    #[rstest]
    #[case("x", "expected a whole number")]
    #[case("0", "expected a whole number above 0")]
    fn a_wrong_number_says_what_was_expected(#[case] text: &str, #[case] plain: &str) {
        assert_eq!(in_plain_words(&text.parse::<NonZeroUsize>().unwrap_err().to_string()), plain);
    }

    #[test]
    fn an_error_of_the_system_has_no_number() {
        let path = Path::new("no/such/file");
        let error = std::fs::read(path).reading(path).unwrap_err().to_string();
        assert!(error.starts_with("cannot read no/such/file: "), "{error}");
        assert!(!error.contains("os error"), "{error}");
    }
}

//! Masking what looks like a secret, since a case is committed.

use std::collections::HashMap;

use indexmap::IndexMap;
use regex::Regex;
use serde_json::Value;

use crate::error::{Error, Result};
use crate::util::text::{pattern, strings_in};

/// The first so many kinds are told by their own shape, and the others only by where they stand.
const KINDS_BY_SHAPE: usize = 4;

/// Each kind's group is the part that is secret.
const KINDS: [(&str, &str); 7] = [
    ("a private key", r"-----BEGIN [A-Z ]*PRIVATE KEY-----\s*([^-]{16,}[^-\s])"),
    (
        "an API key",
        r"\b(?:sk-(?:ant-|proj-|test-|live-)?|[sr]k_(?:live|test)_|gh[pousr]_|github_pat_|glpat-|xox[abprs]-|AIza|hf_|npm_|pypi-)([\w-]{12,})",
    ),
    ("an AWS key", r"\b(?:AKIA|ASIA)([A-Z0-9]{16})\b"),
    ("a web token", r"\beyJ([\w-]{8,}\.[\w-]{8,}\.[\w-]+)"),
    ("a password in an address", r"://[^\s:/@]*:([^\s@/]{6,})@"),
    ("a token in a header", r"(?i)\b(?:bearer|basic)\s+([\w.~+/=-]{16,})"),
    (
        "a password or token",
        r#"(?i)(?:pass(?:word|wd)?|secret|token|(?:api|[_-])key)["']?(?:[ \t]*[:=][ \t]*| is )["']?([^\s"'`,;]{7,}[^\s"'`,;.])"#,
    ),
];

/// Puts a stand-in in the place of each secret, wherever it stands in `case`, and gives a line on each.
///
/// A stand-in keeps the secret's prefix and length, so that a check for its shape still finds it.
pub(super) fn mask(case: &mut Value) -> Result<Vec<String>> {
    let secrets = secrets_in(case);
    if secrets.is_empty() {
        return Ok(Vec::new());
    }
    let mut notes = Vec::new();
    let mut stand_ins = HashMap::new();
    for (number, (secret, kind)) in (1..).zip(&secrets) {
        let mark = format!("MASKED{number}");
        notes.push(format!("masked {kind} as {mark}"));
        stand_ins.insert(&**secret, format!("{mark:X<width$}", width = secret.len().min(200)));
    }
    let mut longest_first = Vec::from_iter(secrets.keys().map(|secret| regex::escape(secret)));
    longest_first.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
    let any = Regex::new(&longest_first.join("|")).map_err(|_| {
        Error::input(format!(
            "the conversation has {} secrets, which is too many to mask",
            secrets.len()
        ))
        .remedy("cut it after the part that matters, as with `head -n 500`")
    })?;
    change_strings(case, &|text| {
        any.replace_all(text, |found: &regex::Captures| stand_ins[&found[0]].clone()).into_owned()
    });
    Ok(notes)
}

fn secrets_in(case: &Value) -> IndexMap<String, &'static str> {
    let mut texts = Vec::from_iter(strings_in(case).into_iter().map(str::to_owned));
    add_named_values(case, &mut texts);
    let mut secrets = IndexMap::<String, _>::new();
    for (place, (kind, shape)) in KINDS.into_iter().enumerate() {
        let shape = Regex::new(shape).expect("the shapes are constants");
        for text in &texts {
            for found in shape.captures_iter(text) {
                let secret = &found[1];
                let has_known_prefix = secrets.keys().any(|known| secret.ends_with(&**known));
                if looks_random(secret, place >= KINDS_BY_SHAPE) && !has_known_prefix {
                    secrets.insert(secret.to_owned(), kind);
                }
            }
        }
    }
    secrets
}

/// In the input of a call, a value is told to be a secret by its key.
fn add_named_values(value: &Value, texts: &mut Vec<String>) {
    for (key, inner) in value.as_object().into_iter().flatten() {
        texts.extend(
            inner.as_str().filter(|text| text.len() < 500).map(|text| format!("{key}: {text}")),
        );
        add_named_values(inner, texts);
    }
    for item in value.as_array().into_iter().flatten() {
        add_named_values(item, texts);
    }
}

/// Words, names and expressions stand where secrets do.
fn looks_random(text: &str, needs_digit: bool) -> bool {
    let is_name = pattern!(r"^[a-z]+\d{0,3}([_./-][a-z]+\d{0,3})+$").is_match(text);
    let is_expression = pattern!(r"^[$<{]|^[\w.]+[(\[](.*[)\]]|[\w.]*)$").is_match(text);
    let is_mixed =
        text.contains(|c: char| c.is_ascii_digit()) && text.contains(char::is_alphabetic);
    !is_name && !is_expression && (is_mixed || !needs_digit)
}

fn change_strings(value: &mut Value, change: &dyn Fn(&str) -> String) {
    match value {
        Value::String(text) => *text = change(text),
        Value::Array(items) => items.iter_mut().for_each(|item| change_strings(item, change)),
        Value::Object(keys) => keys.values_mut().for_each(|item| change_strings(item, change)),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;
    use serde_json::json;

    #[rstest]
    #[case("use sk-ant-a1b2c3d4e5f6g7h8 now", "use sk-ant-MASKED1XXXXXXXXX now")]
    #[case("API_KEY=ghp_a1b2c3d4e5f6g7h8", "API_KEY=ghp_MASKED1XXXXXXXXX")]
    #[case(
        "postgres://app:s3cr3tpw@db; then s3cr3tpw",
        "postgres://app:MASKED1X@db; then MASKED1X"
    )]
    #[case("\"password\": \"hunter2hunter2\"", "\"password\": \"MASKED1XXXXXXX\"")]
    #[case("postgres://postgres:postgres@db", "postgres://postgres:postgres@db")]
    #[case("token = read_access_token()", "token = read_access_token()")]
    #[case(
        "tokenizer = GPT2Tokenizer; password = base64encode(x)",
        "tokenizer = GPT2Tokenizer; password = base64encode(x)"
    )]
    #[case(
        "hf_hub_download_v2, basic authentication/authorization",
        "hf_hub_download_v2, basic authentication/authorization"
    )]
    #[case("DB_PASS=Xk3$9m.2vL(8Z$r", "DB_PASS=MASKED1XXXXXXXX")]
    #[case("redis://:p4ssw0rd@host", "redis://:MASKED1X@host")]
    fn a_secret_is_masked_everywhere_and_a_word_is_not(#[case] text: &str, #[case] masked: &str) {
        let mut case = json!({"prompt": text});
        let notes = super::mask(&mut case).unwrap();
        assert_eq!(case["prompt"], masked);
        assert_eq!(notes.len(), usize::from(text != masked));
    }

    #[test]
    fn a_value_is_a_secret_by_its_key() {
        let mut case = json!({"input": {"api_key": "a1b2c3d4e5"}});
        super::mask(&mut case).unwrap();
        assert_eq!(case["input"]["api_key"], "MASKED1XXX");
    }
}

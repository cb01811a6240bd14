//! `json`: one field of a file, or of the answer.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use super::evaluate::Evaluated;
use super::validate::regex;
use super::{Check, Doubt, Finding, Kind, Truth};
use crate::error::{Error, ErrorKind};
use crate::input::source::{Mistake, Word};
use crate::run::Run;
use crate::util::text::{decode, excerpt, likely_meant, pattern};

/// A check on one field of a JSON document. See [`json`](crate::json()).
///
/// ```
/// # use skilljig_core as skilljig;
/// # use skilljig::*;
/// let check: Check = json("/port").path("appsettings.json").equals(9000).into();
/// ```
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
#[schemars(description = "A check on one field of a JSON document.")]
#[must_use]
pub struct JsonField {
    /// A file in the workspace. Without it, the final answer.
    #[doc(hidden)]
    pub path: Option<Word>,
    /// A JSON Pointer, such as `/items/0/name`. Without it, the whole document.
    pub(crate) pointer: Word,
    /// The value that the field must have.
    #[serde(deserialize_with = "even_if_null")]
    pub(crate) equals: Option<Value>,
    /// A regular expression that the field must match. A field that is not a string is matched as JSON.
    #[doc(hidden)]
    pub matches: Option<Word>,
}

fn even_if_null<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Value>, D::Error> {
    Value::deserialize(input).map(Some)
}

/// The field at `pointer` of the final answer, or with [`JsonField::path`] of a file, is as
/// [`JsonField::equals`] or [`JsonField::matches`] says.
///
/// ```
/// # use skilljig_core as skilljig;
/// let is_approved = skilljig::json("/verdict").equals("approve");
/// ```
pub fn json(pointer: &str) -> JsonField {
    JsonField { pointer: pointer.into(), ..JsonField::default() }
}

impl JsonField {
    /// Reads this file of the workspace, and not the answer.
    ///
    /// ```
    /// # use skilljig_core as skilljig;
    /// let is_private = skilljig::json("/private").path("package.json").equals(true);
    /// ```
    pub fn path(self, path: &str) -> Self {
        Self { path: Some(path.into()), ..self }
    }

    /// The field has this value. 1 and 1.0 are the same, and 1 and "1" are not.
    ///
    /// ```
    /// # use skilljig_core as skilljig;
    /// let has_both = skilljig::json("/cities").equals(["Oslo", "Quito"]);
    /// ```
    pub fn equals(self, value: impl Into<Value>) -> Self {
        Self { equals: Some(value.into()), ..self }
    }

    /// The field's text, or its JSON if it is no text, matches `regex`.
    ///
    /// ```
    /// # use skilljig_core as skilljig;
    /// let is_a_version = skilljig::json("/version").matches(r"^\d+\.\d+");
    /// ```
    pub fn matches(self, regex: &str) -> Self {
        Self { matches: Some(regex.into()), ..self }
    }

    pub(super) fn validate(&self, check: &Check) -> Result<(), Mistake> {
        if !pattern!(r"\A(/([^~]|~[01])*)?\z").is_match(&self.pointer) {
            let error = Error::input(format!("`{}` is not a JSON Pointer", self.pointer));
            let remedy =
                "write `/` before each key, as in `/items/0/name`, and `~1` for a `/` inside a key";
            return Err(self.pointer.blame(error.remedy(remedy)));
        }
        let is_glob = self.path.as_ref().is_some_and(|path| path.contains('*'));
        check.require(!is_glob, "`json` reads one file", "write its `path` without `*`")?;
        let has_one = self.equals.is_some() != self.matches.is_some();
        check.require(has_one, "`json` needs `equals` or `matches`", "give exactly one")?;
        self.matches.iter().try_for_each(|pattern| regex(pattern).map(drop))
    }

    pub(super) fn finding(&self, run: &Run, wanted: Truth) -> Evaluated {
        let document = match self.document(run) {
            Ok(document) => document,
            // That is the agent's fault. It must not satisfy `none`, where a typo would look the same.
            Err(error) if error.kind() == ErrorKind::Failed && wanted == Truth::Holds => {
                return Ok(Finding::new(false, [error]));
            }
            Err(error) => return Err(error.into()),
        };
        let Some(field) = document.pointer(&self.pointer) else {
            return Ok(self.missing_field(&document));
        };
        let holds = match (&self.matches, field) {
            (Some(pattern), Value::String(text)) => regex(pattern)?.is_match(text),
            (Some(pattern), _) => regex(pattern)?.is_match(&field.to_string()),
            (None, _) => self.equals.as_ref().is_some_and(|expected| is_same(field, expected)),
        };
        Ok(Finding::new(holds, [format!("the value is {}", excerpt(&field.to_string()))]))
    }

    fn document(&self, run: &Run) -> Result<Value, Error> {
        let (name, parsed) = match &self.path {
            Some(path) => (&**path, parse(&run.read_file(path)?)),
            None => ("the answer", in_answer(run.answer())),
        };
        parsed.map_err(|cause| {
            let at_start = self.path.as_ref().and_then(|path| run.workspace.before.read(path).ok());
            if at_start.is_some_and(|bytes| has_comments(&decode(&bytes))) {
                let cause = format!(
                    "{name} already had comments before the agent started, and JSON \
                     does not allow comments"
                );
                return Error::unmeasured(cause)
                    .remedy("check this file with `file_contains` instead");
            }
            Error::new(ErrorKind::Failed, format!("{name} is not JSON: {cause}"))
        })
    }

    fn missing_field(&self, document: &Value) -> Finding {
        let mut parent = &*self.pointer;
        let mut key = "";
        while document.pointer(parent).is_none() {
            (parent, key) = parent.rsplit_once('/').unwrap_or_default();
        }
        let found = document.pointer(parent).unwrap_or(document);
        let place = if parent.is_empty() { "the document" } else { parent };
        let evidence =
            format!("there is no such field; {place} is {}", excerpt(&found.to_string()));
        let keys = found.as_object().into_iter().flat_map(|fields| fields.keys());
        let meant = likely_meant(key, &Vec::from_iter(keys.map(String::as_str)));
        let slip = meant.map(|meant| {
            Doubt::NearMiss.because(format!("there is no field `{key}`; did you mean `{meant}`?"))
        });
        Finding { doubts: Vec::from_iter(slip), ..Finding::new(false, [evidence]) }
    }
}

fn parse(text: &str) -> Result<Value, String> {
    serde_json::from_str(text.trim_start_matches('\u{feff}')).map_err(|cause| cause.to_string())
}

/// Whether a comment is the first thing that keeps `text` from being JSON, as in a tsconfig.json.
fn has_comments(text: &str) -> bool {
    let text = text.trim_start_matches('\u{feff}');
    let Err(cause) = serde_json::from_str::<Value>(text) else { return false };
    let line = text.lines().nth(cause.line().saturating_sub(1)).unwrap_or_default();
    let rest = line.get(cause.column().saturating_sub(1)..).unwrap_or_default();
    rest.starts_with("//") || rest.starts_with("/*")
}

/// Models put JSON into a code block or onto lines of its own, with a sentence around it.
fn in_answer(answer: &str) -> Result<Value, String> {
    let blocks = pattern!(r"(?msR)^[ \t]*```(\w*)[ \t]*$(.*?)^[ \t]*```").captures_iter(answer);
    let mut documents = Vec::new();
    for (_, [language, text]) in blocks.map(|block| block.extract()) {
        let looks_so = language.is_empty() && text.trim_start().starts_with(['{', '[']);
        if looks_so || language.eq_ignore_ascii_case("json") {
            documents.push(text);
        }
    }
    let bare = pattern!(r"(?msR)^[{\[].*[}\]]$").find(answer).map_or(answer, |it| it.as_str());
    match documents[..] {
        [] => parse(bare).map_err(|cause| format!("{cause}, in {:?}", excerpt(answer))),
        [only] => parse(only).map_err(|cause| format!("{cause}, in {:?}", excerpt(only))),
        _ => Err(format!(
            "it has {} blocks of JSON, and the check needs exactly one",
            documents.len()
        )),
    }
}

fn is_same(found: &Value, expected: &Value) -> bool {
    match (found, expected) {
        (Value::Number(found), Value::Number(expected)) if found.is_f64() || expected.is_f64() => {
            found.as_f64() == expected.as_f64()
        }
        (Value::Array(found), Value::Array(expected)) => {
            found.len() == expected.len() && found.iter().zip(expected).all(|(a, b)| is_same(a, b))
        }
        (Value::Object(found), Value::Object(expected)) => {
            found.len() == expected.len()
                && found.iter().all(|(key, a)| expected.get(key).is_some_and(|b| is_same(a, b)))
        }
        _ => found == expected,
    }
}

impl From<JsonField> for Check {
    fn from(field: JsonField) -> Self {
        Kind::Json(field).into()
    }
}

impl fmt::Display for JsonField {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if !self.pointer.is_empty() {
            write!(f, "{} of ", self.pointer)?;
        }
        write!(f, "{}", self.path.as_deref().unwrap_or("the answer"))?;
        self.equals.iter().try_for_each(|it| write!(f, " equals {}", excerpt(&it.to_string())))?;
        self.matches.iter().try_for_each(|pattern| write!(f, " matches /{pattern}/"))
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;
    use crate::none;
    use crate::run::Record;

    fn on_answer(answer: &str, check: impl Into<Check>) -> Finding {
        let record = Record { answer: answer.into(), ..Record::default() };
        check.into().evaluate(&Run::new(record, Default::default(), Default::default()))
    }

    #[rstest]
    #[case(r#"{"n": 1}"#, Truth::Holds, Truth::Fails)]
    #[case("Here it is:\r\n```json\r\n{\"n\": 1.0}\r\n```\r\nMore?", Truth::Holds, Truth::Fails)]
    #[case("```sh\nls\n```\nand\n```\n{\"n\": 1}\n```", Truth::Holds, Truth::Fails)]
    #[case(r#"{"n": "1"}"#, Truth::Fails, Truth::Holds)]
    #[case(r#"{"other": 1}"#, Truth::Fails, Truth::Holds)]
    #[case("```\n{\"n\": 1}\n```\nor\n```\n{\"n\": 2}\n```", Truth::Fails, Truth::Unknown)]
    #[case(
        "```json\n{\"n\": 1}\n```\nis now\n```json\n{\"n\": 2,}\n```",
        Truth::Fails,
        Truth::Unknown
    )]
    #[case("```\n3\n```\nrows:\n```json\n{\"n\": 1}\n```", Truth::Holds, Truth::Fails)]
    #[case("The result:\n\n{\"n\": 1}", Truth::Holds, Truth::Fails)]
    #[case("n is 1", Truth::Fails, Truth::Unknown)]
    fn an_answer_is_read_as_models_write_it_and_one_that_is_no_json_never_satisfies_none(
        #[case] answer: &str,
        #[case] alone: Truth,
        #[case] under_none: Truth,
    ) {
        assert_eq!(on_answer(answer, json("/n").equals(1)).result, alone);
        assert_eq!(on_answer(answer, none([json("/n").equals(1)])).result, under_none);
    }

    #[test]
    fn a_misspelt_key_under_none_cannot_be_evaluated() {
        let found = on_answer(r#"{"a": {"debug": true}}"#, none([json("/a/debgu").equals(true)]));
        assert_eq!(found.result, Truth::Unknown);
        assert!(found.render().contains("did you mean `debug`"));
    }

    #[test]
    fn a_file_with_comments_is_told_from_one_that_is_broken() {
        assert!(has_comments("{\n  // Checks\n  \"strict\": true\n}"));
        assert!(has_comments("{\"a\": 1 /* one */}"));
        assert!(!has_comments("{\"url\": \"http://a\",}"));
    }
}

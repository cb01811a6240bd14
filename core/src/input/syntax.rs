//! The shorthands of case files and settings. They are read without serde's `untagged`, which
//! would lose the line and the reason of an error.

use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;
use std::str::FromStr;
use std::time::Duration;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{self, Deserialize, Deserializer};
use serde_saphyr::Spanned;

use crate::input::source::{Word, byte_range};

// In an error about a file, "expected" becomes "`KEY` must be".
const EXPECTED_TIME_LIMIT: &str = "expected a time limit such as `90s` or `5m`, up to `7d`";
const EXPECTED_SHARE: &str = "expected a number above 0 and at most 1, such as 0.8 for 80%";

impl<'de> Deserialize<'de> for Word {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let spanned = Spanned::<String>::deserialize(input)?;
        Ok(Self { text: spanned.value, span: byte_range(spanned.referenced) })
    }
}

impl JsonSchema for Word {
    fn schema_name() -> Cow<'static, str> {
        "Text".into()
    }

    fn inline_schema() -> bool {
        true
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": ["string", "number", "boolean"]})
    }
}

/// Either one word or the long form `T`, a map or a list.
#[derive(Clone, Debug)]
pub enum WordOr<T> {
    Word(Word),
    Long(T),
}

impl<T: From<Word> + Clone> WordOr<T> {
    pub fn long(&self) -> T {
        match self {
            Self::Word(word) => word.clone().into(),
            Self::Long(long) => long.clone(),
        }
    }
}

/// For `deserialize_with`: reads a `T` that may be written as one word.
pub fn short_or_long<'de, D, T>(input: D) -> Result<T, D::Error>
where
    D: Deserializer<'de>,
    T: Deserialize<'de> + From<Word> + Clone,
{
    WordOr::deserialize(input).map(|either| either.long())
}

/// For `deserialize_with`: reads a list whose brackets may be left out around a single word.
pub fn words<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<Word>, D::Error> {
    Ok(match WordOr::deserialize(input)? {
        WordOr::Word(word) => vec![word],
        WordOr::Long(words) => words,
    })
}

/// Like [`words`], for TOML, which gives no places.
pub fn lines<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<String>, D::Error> {
    Ok(match Unplaced::deserialize(input)?.0 {
        WordOr::Word(line) => vec![line.text],
        WordOr::Long(lines) => lines,
    })
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for WordOr<T> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let Spanned { value: Unplaced(mut either), referenced, .. } = Spanned::deserialize(input)?;
        if let Self::Word(word) = &mut either {
            word.span = byte_range(referenced);
        }
        Ok(either)
    }
}

struct Unplaced<T>(WordOr<T>);

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Unplaced<T> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_any(WordOrVisitor(PhantomData)).map(Self)
    }
}

struct WordOrVisitor<T>(PhantomData<T>);

impl<'de, T: Deserialize<'de>> de::Visitor<'de> for WordOrVisitor<T> {
    type Value = WordOr<T>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a value")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Self::Value, E> {
        Ok(WordOr::Word(text.into()))
    }

    fn visit_bool<E: de::Error>(self, value: bool) -> Result<Self::Value, E> {
        self.visit_str(&value.to_string())
    }

    fn visit_i64<E: de::Error>(self, value: i64) -> Result<Self::Value, E> {
        self.visit_str(&value.to_string())
    }

    fn visit_u64<E: de::Error>(self, value: u64) -> Result<Self::Value, E> {
        self.visit_str(&value.to_string())
    }

    fn visit_map<A: de::MapAccess<'de>>(self, map: A) -> Result<Self::Value, A::Error> {
        T::deserialize(MapAccessDeserializer::new(map)).map(WordOr::Long)
    }

    fn visit_seq<A: de::SeqAccess<'de>>(self, list: A) -> Result<Self::Value, A::Error> {
        T::deserialize(SeqAccessDeserializer::new(list)).map(WordOr::Long)
    }
}

impl<T: JsonSchema> JsonSchema for WordOr<T> {
    fn schema_name() -> Cow<'static, str> {
        format!("TextOr{}", T::schema_name()).into()
    }

    fn inline_schema() -> bool {
        true
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        json_schema!({"anyOf": [generator.subschema_for::<Word>(), generator.subschema_for::<T>()]})
    }
}

/// A time limit, written as `90s`, `5m` or a number of seconds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Timeout(pub Duration);

impl FromStr for Timeout {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        const LONGEST: Duration = Duration::from_secs(7 * 24 * 3600);
        let seconds = text.trim().parse().ok().map(Duration::from_secs);
        // humantime panics on a sum that overflows.
        let is_modest =
            !crate::util::text::pattern!(r"\d[\d\s]{12}").is_match(text) && text.len() < 64;
        let limit = seconds.or_else(|| is_modest.then(|| humantime::parse_duration(text).ok())?);
        let limit = limit.filter(|limit| !limit.is_zero() && *limit <= LONGEST).map(Self);
        limit.ok_or_else(|| EXPECTED_TIME_LIMIT.to_owned())
    }
}

impl fmt::Display for Timeout {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        humantime::format_duration(self.0).fmt(f)
    }
}

impl<'de> Deserialize<'de> for Timeout {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        match Unplaced::<de::IgnoredAny>::deserialize(input) {
            Ok(Unplaced(WordOr::Word(word))) => word.parse().map_err(de::Error::custom),
            _ => Err(de::Error::custom(EXPECTED_TIME_LIMIT)),
        }
    }
}

impl serde::Serialize for Timeout {
    fn serialize<S: serde::Serializer>(&self, output: S) -> Result<S::Ok, S::Error> {
        output.collect_str(self)
    }
}

/// A part of a whole: above 0, at most 1.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize, JsonSchema)]
#[serde(try_from = "f64")]
pub struct Share(f64);

impl Share {
    /// Whether `part` of `whole` is at least this share. 0.7 × 10 must count as 7.
    pub fn is_reached_by(self, part: usize, whole: usize) -> bool {
        part as f64 >= self.0 * whole as f64 - 1e-9
    }

    pub fn get(self) -> f64 {
        self.0
    }
}

impl TryFrom<f64> for Share {
    type Error = String;

    fn try_from(share: f64) -> Result<Self, String> {
        let valid = (share > 0.0 && share <= 1.0).then_some(Self(share));
        valid.ok_or_else(|| EXPECTED_SHARE.to_owned())
    }
}

impl FromStr for Share {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let number: f64 = text.parse().map_err(|_| EXPECTED_SHARE.to_owned())?;
        number.try_into()
    }
}

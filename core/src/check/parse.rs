//! A check in a case file: a map with one key that names it, beside optional labels.

use std::borrow::Cow;
use std::fmt;

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::de::value::MapAccessDeserializer;
use serde::de::{self, Deserialize, DeserializeSeed, Deserializer, IntoDeserializer, MapAccess};
use serde_json::json;

use super::{Check, Kind};
use crate::input::source::Word;

impl<'de> Deserialize<'de> for Check {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_map(CheckVisitor)
    }
}

struct CheckVisitor;

impl<'de> de::Visitor<'de> for CheckVisitor {
    type Value = Check;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a check, such as `contains: TEXT`")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Check, A::Error> {
        let mut found = None::<(Word, Kind)>;
        let mut name = None;
        let mut kind = None;
        let mut weight = None;
        while let Some(key) = map.next_key::<Word>()? {
            match (&*key, &found) {
                ("name", _) => name = Some(map.next_value()?),
                ("kind", _) => kind = Some(map.next_value()?),
                ("weight", _) => weight = Some(map.next_value()?),
                (_, Some((first, _))) => {
                    return Err(de::Error::custom(format!(
                        "`{key}` cannot be in the same entry as `{first}`: start each check with its own `-`, \
                         and indent a check's options below it"
                    )));
                }
                (_, None) => {
                    let entry = Entry { key: &key, map: &mut map };
                    let what = Kind::deserialize(MapAccessDeserializer::new(entry))?;
                    found = Some((key, what));
                }
            }
        }
        let (key, what) = found.ok_or_else(|| {
            de::Error::custom("this entry has no check; add one, such as `contains: TEXT`")
        })?;
        Ok(Check { what, key, name, kind, weight, repeat: 0 })
    }
}

/// One entry of a map whose key has been read, so that serde can take it for an enum's variant.
struct Entry<'a, A> {
    key: &'a str,
    map: &'a mut A,
}

impl<'de, A: MapAccess<'de>> MapAccess<'de> for Entry<'_, A> {
    type Error = A::Error;

    fn next_key_seed<K: DeserializeSeed<'de>>(
        &mut self,
        seed: K,
    ) -> Result<Option<K::Value>, A::Error> {
        seed.deserialize(self.key.into_deserializer()).map(Some)
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value, A::Error> {
        self.map.next_value_seed(seed)
    }
}

impl JsonSchema for Check {
    fn schema_name() -> Cow<'static, str> {
        "Check".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let mut schema = Kind::json_schema(generator);
        let variants = schema.get_mut("oneOf").and_then(|variants| variants.as_array_mut());
        for variant in variants.into_iter().flatten() {
            variant["properties"]["name"] = json!({"type": "string"});
            variant["properties"]["kind"] = json!({"type": "string"});
            variant["properties"]["weight"] = json!({"type": "number", "minimum": 0});
        }
        schema
    }
}

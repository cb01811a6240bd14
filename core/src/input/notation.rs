//! How a value is spelled before it is hashed for a stored file.
//!
//! Users' recordings and runs hold hashes of this text, so it can never change. It looks like
//! Rust's `Debug` output because the first release hashed that. [`crate::fingerprint`] says which
//! values go into which hash.

use std::collections::BTreeMap;
use std::num::{NonZeroU8, NonZeroUsize};

use serde_json::Value;

use crate::input::source::Word;
use crate::input::syntax::{Share, Timeout, WordOr};
use crate::util::unicode;

pub trait HashText {
    fn spell(&self) -> String;
}

/// `[a, b]`.
pub fn list<T: HashText>(items: impl IntoIterator<Item = T>) -> String {
    format!("[{}]", joined(items))
}

/// `{a, b}`.
pub fn set<T: HashText>(items: impl IntoIterator<Item = T>) -> String {
    format!("{{{}}}", joined(items))
}

/// `Name(a, b)`, or with an empty name `(a, b)`.
pub fn tuple(name: &str, items: &[&dyn HashText]) -> String {
    format!("{name}({})", joined(items))
}

/// `Name { field: a, other: b }`.
pub fn record(name: &str, fields: &[(&str, &dyn HashText)]) -> String {
    let fields = fields.iter().map(|(field, value)| Spelled(format!("{field}: {}", value.spell())));
    format!("{name} {{ {} }}", joined(fields))
}

/// ` field: a other: b`, without the fields that are empty. A setting that is added to a hash this
/// way changes it only for those who use the setting.
pub fn fields_in_use(fields: &[(&str, &dyn HashText)]) -> String {
    let mut text = String::new();
    for (field, value) in fields {
        let value = value.spell();
        if !["None", "[]", "{}"].contains(&&*value) {
            text += &format!(" {field}: {value}");
        }
    }
    text
}

/// `{key: a, other: b}`.
fn map<K: HashText, V: HashText>(entries: impl IntoIterator<Item = (K, V)>) -> String {
    let entries = entries.into_iter();
    set(entries.map(|(key, value)| Spelled(format!("{}: {}", key.spell(), value.spell()))))
}

fn joined<T: HashText>(items: impl IntoIterator<Item = T>) -> String {
    let items: Vec<String> = items.into_iter().map(|item| item.spell()).collect();
    items.join(", ")
}

/// Text that is taken as it is, without quotes.
pub struct Spelled(pub String);

impl HashText for Spelled {
    fn spell(&self) -> String {
        self.0.clone()
    }
}

impl HashText for str {
    fn spell(&self) -> String {
        // Paths and digests, of which a bundle has thousands, need no escapes.
        if self.bytes().all(|byte| matches!(byte, b' '..=b'~') && !b"\"\\".contains(&byte)) {
            return ["\"", self, "\""].concat();
        }
        let mut quoted = String::from('"');
        for character in self.chars() {
            match character {
                '"' => quoted += "\\\"",
                '\\' => quoted += "\\\\",
                '\0' => quoted += "\\0",
                '\t' => quoted += "\\t",
                '\r' => quoted += "\\r",
                '\n' => quoted += "\\n",
                ' '..='~' => quoted.push(character),
                _ if unicode::is_escaped(character) => quoted.extend(character.escape_unicode()),
                _ => quoted.push(character),
            }
        }
        quoted + "\""
    }
}

impl HashText for String {
    fn spell(&self) -> String {
        self.as_str().spell()
    }
}

impl HashText for Word {
    fn spell(&self) -> String {
        self.text.spell()
    }
}

macro_rules! spell_as_displayed {
    ($($plain:ty),*) => {$(
        impl HashText for $plain {
            fn spell(&self) -> String {
                self.to_string()
            }
        }
    )*};
}
spell_as_displayed!(bool, u8, i32, u64, usize, NonZeroU8, NonZeroUsize);

impl HashText for f64 {
    fn spell(&self) -> String {
        let is_extreme = *self != 0.0 && !(1e-4..1e16).contains(&self.abs());
        if is_extreme {
            format!("{self:e}")
        } else if self.fract() == 0.0 {
            format!("{self:.1}")
        } else {
            self.to_string()
        }
    }
}

impl HashText for Share {
    fn spell(&self) -> String {
        tuple("Share", &[&self.get()])
    }
}

impl HashText for Timeout {
    fn spell(&self) -> String {
        let nanoseconds = self.0.as_nanos();
        let (unit, digits) = match nanoseconds {
            1_000_000_000.. => ("s", 9),
            1_000_000.. => ("ms", 6),
            1_000.. => ("µs", 3),
            _ => ("ns", 0),
        };
        let per_unit = 10_u128.pow(digits as u32);
        let amount = format!("{}.{:0digits$}", nanoseconds / per_unit, nanoseconds % per_unit);
        format!("Timeout({}{unit})", amount.trim_end_matches('0').trim_end_matches('.'))
    }
}

impl HashText for Value {
    fn spell(&self) -> String {
        match self {
            Self::Null => "Null".to_owned(),
            Self::Bool(value) => format!("Bool({value})"),
            Self::Number(number) => format!("Number({number})"),
            Self::String(text) => tuple("String", &[text]),
            Self::Array(items) => format!("Array {}", list(items)),
            Self::Object(fields) => format!("Object {}", fields.spell()),
        }
    }
}

impl HashText for serde_json::Map<String, Value> {
    fn spell(&self) -> String {
        map(self)
    }
}

impl<V: HashText> HashText for BTreeMap<String, V> {
    fn spell(&self) -> String {
        map(self)
    }
}

impl<T: HashText> HashText for Vec<T> {
    fn spell(&self) -> String {
        list(self)
    }
}

impl<T: HashText> HashText for Option<T> {
    fn spell(&self) -> String {
        match self {
            Some(value) => tuple("Some", &[value]),
            None => "None".to_owned(),
        }
    }
}

impl<T: HashText> HashText for WordOr<T> {
    fn spell(&self) -> String {
        match self {
            Self::Word(word) => tuple("Word", &[word]),
            Self::Long(long) => tuple("Long", &[long]),
        }
    }
}

impl<T: HashText + ?Sized> HashText for &T {
    fn spell(&self) -> String {
        (**self).spell()
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;
    use serde_json::json;

    use super::*;

    fn timeout(text: &str) -> Timeout {
        text.parse().unwrap()
    }

    #[rstest]
    #[case(&"it's \"a\\b\"\t\r\n\0\x1b\x7f", r#""it's \"a\\b\"\t\r\n\0\u{1b}\u{7f}""#)]
    #[case(&"Zoë 日本 🙂 e\u{301}\u{a0}\u{200b}", r#""Zoë 日本 🙂 e\u{301}\u{a0}\u{200b}""#)]
    // The first is new in Unicode 17, and the second was not assigned then.
    #[case(&"\u{10940}\u{20c2}", "\"\u{10940}\\u{20c2}\"")]
    #[case(&vec![1.0, 0.25, 0.0, 1e-7, 1e16], "[1.0, 0.25, 0.0, 1e-7, 1e16]")]
    #[case(&vec![timeout("5m"), timeout("1s 50ms")], "[Timeout(300s), Timeout(1.05s)]")]
    #[case(&vec![timeout("500ms"), timeout("10ns")], "[Timeout(500ms), Timeout(10ns)]")]
    #[case(&vec![Some(1_u8), None], "[Some(1), None]")]
    #[case(&json!({"a": [2.5, null, "x"]}), r#"Object {"a": Array [Number(2.5), Null, String("x")]}"#)]
    fn a_value_is_spelled_as_in_the_first_release(
        #[case] value: &dyn HashText,
        #[case] text: &str,
    ) {
        assert_eq!(value.spell(), text);
    }
}

//! Finding the key that a value belongs to. The parsers' errors give only the value's place in the text.

use std::ops::Range;

use serde_saphyr::granit_parser::{Event, Parser};
use toml::de::{DeTable, DeValue};

/// Where a value is in a document.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Position {
    ValueOf(String),
    /// In the list that is the value of this key.
    ItemOf(String),
    /// At the top of the document, or not known.
    Other,
}

/// A map or a list that the YAML parser has started and not yet ended.
struct Collection {
    position: Position,
    is_map: bool,
    /// In a map, keys and values take turns.
    nodes_seen: usize,
    last_key: String,
}

impl Position {
    /// Of the value at `span`. For a key at `span`, it is the position of that key's value.
    pub fn in_yaml(text: &str, span: &Range<usize>) -> Self {
        let mut open = Vec::<Collection>::new();
        let mut found = Vec::new();
        for (event, place) in Parser::new_from_str(text).map_while(Result::ok) {
            let scalar: Option<&str> = match &event {
                Event::Scalar { value, .. } => Some(&**value),
                Event::Alias { .. } | Event::SequenceStart { .. } | Event::MappingStart { .. } => {
                    None
                }
                Event::SequenceEnd { .. } | Event::MappingEnd { .. } => {
                    open.pop();
                    continue;
                }
                _ => continue,
            };
            let position = open.last_mut().map_or(Self::Other, |parent| parent.add(scalar));
            if place.byte_range().as_ref() == Some(span) {
                found.push(position.clone());
            }
            let is_map = matches!(event, Event::MappingStart { .. });
            if is_map || matches!(event, Event::SequenceStart { .. }) {
                open.push(Collection { position, is_map, nodes_seen: 0, last_key: String::new() });
            }
        }
        // A list and its first item can have the same span. Naming no key is better than the wrong one.
        found.dedup();
        if found.len() == 1 { found.remove(0) } else { Self::Other }
    }

    /// Of the value at `span`.
    pub fn in_toml(text: &str, span: &Range<usize>) -> Self {
        let Ok(document) = DeTable::parse(text) else { return Self::Other };
        in_toml_table(document.get_ref(), span).unwrap_or(Self::Other)
    }

    pub fn key(&self) -> Option<&str> {
        match self {
            Self::ValueOf(key) | Self::ItemOf(key) => Some(key.as_str()),
            Self::Other => None,
        }
    }

    /// The words that go before "must be".
    pub fn subject(&self) -> String {
        match self {
            Self::ValueOf(key) => format!("`{key}`"),
            Self::ItemOf(key) => format!("each item of `{key}`"),
            Self::Other => "this value".to_owned(),
        }
    }

    /// The position of the items of a list that is at this position.
    fn of_items(&self) -> Self {
        match self {
            Self::ValueOf(key) => Self::ItemOf(key.clone()),
            Self::ItemOf(_) | Self::Other => Self::Other,
        }
    }
}

impl Collection {
    /// Takes the next node, with its text if it is a scalar, and returns its position.
    fn add(&mut self, scalar: Option<&str>) -> Position {
        if !self.is_map {
            return self.position.of_items();
        }
        let is_key = self.nodes_seen.is_multiple_of(2);
        self.nodes_seen += 1;
        if is_key {
            // YAML reads an unquoted `{{skills}}` as a map whose key is a map. The whole value is wrong.
            let Some(key) = scalar else { return self.position.clone() };
            self.last_key = key.to_owned();
        }
        Position::ValueOf(self.last_key.clone())
    }
}

fn in_toml_table(table: &DeTable<'_>, span: &Range<usize>) -> Option<Position> {
    table.iter().find_map(|(key, value)| {
        in_toml_value(value, Position::ValueOf(key.get_ref().to_string()), span)
    })
}

fn in_toml_value(
    value: &toml::Spanned<DeValue<'_>>,
    position: Position,
    span: &Range<usize>,
) -> Option<Position> {
    if value.span() == *span {
        return Some(position);
    }
    match value.get_ref() {
        DeValue::Table(table) => in_toml_table(table, span),
        DeValue::Array(items) => {
            items.iter().find_map(|item| in_toml_value(item, position.of_items(), span))
        }
        _ => None,
    }
}

//! What every written case has in common.

use std::path::Path;

use serde_json::Value;

use crate::error::{AtPath, Result};
use crate::input::skill::INSTRUCTION_FILES;
use crate::project::Project;
use crate::util::stored::write_atomically;

const WORDS_IN_ID: usize = 6;

/// Writes `case` below `comment`, without the keys that are null or empty.
pub(super) fn write(project: &Project, path: &Path, comment: &str, case: Value) -> Result<()> {
    let text = format!("# {comment}\n{}", as_yaml(case).writing(path)?);
    project.confine(path)?;
    write_atomically(path, text.as_bytes())
}

fn as_yaml(mut case: Value) -> Result<String, impl std::fmt::Display> {
    if let Some(keys) = case.as_object_mut() {
        keys.retain(|_, value| match value {
            Value::Null => false,
            Value::Array(items) => !items.is_empty(),
            Value::Object(keys) => !keys.is_empty(),
            _ => true,
        });
    }
    serde_saphyr::to_string(&case)
}

/// The first words of `text`, fit for an id and a file's name.
pub(super) fn slug(text: &str) -> String {
    let words = text
        .split(|c: char| !c.is_ascii_alphanumeric())
        .filter(|word| (1..=20).contains(&word.len()));
    Vec::from_iter(words.take(WORDS_IN_ID)).join("-").to_lowercase()
}

/// The project's CLAUDE.md and its like, so that the case tests and pins them. None if
/// `[defaults]` already says what cases test.
pub(super) fn instructions(project: &Project) -> Vec<&'static str> {
    let defaults = &project.config.defaults;
    if !defaults.instructions.is_empty() || defaults.home.is_some() {
        return Vec::new();
    }
    INSTRUCTION_FILES.into_iter().filter(|name| project.has_shared_file(name)).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::{Value, json};

    use crate::input::source::Source;

    proptest! {
        #[test]
        fn any_text_is_read_back_as_it_was_written(
            text in r"( |  |\t|\n|\n\n|\r|: |#|- |'|\x22|\\|\||>|---|no|1e3|~|é|\x1b|\u{85}|\u{2028}|\u{feff}|a word, and some more words ){0,14}",
        ) {
            let case = json!({"prompt": text, "script": [{"write": {"content": text}}]});
            let yaml = super::as_yaml(case.clone()).ok().unwrap();
            prop_assert_eq!(Source::new("case", &yaml).yaml::<Value>().unwrap(), case, "{}", yaml);
        }
    }
}

//! Replies that quote a value of one run: a temporary path, a task's id, a commit.
//!
//! The recording notes where the model saw the value. A replay takes what stands there now.
//! If `mktemp` printed /tmp/tmp.Ab3dE9 and the model then wrote to that path, the replay writes
//! to the path that `mktemp` prints this time. `trial` keeps the quotes with each reply.

use std::collections::{HashMap, HashSet};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::agent::traffic::Traffic;
use crate::protocol::{Block, Reply};
use crate::util::text::{pattern, strings_in};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Quote {
    value: String,
    /// The id of the call whose result had the value.
    call: String,
    /// What stood before it there, and how many values of its length had that before them too.
    lead: String,
    skip: usize,
}

/// Each word of `text` that is long enough to be a random value.
fn candidates(text: &str) -> regex::Matches<'static, '_> {
    pattern!(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|[A-Za-z0-9_]{6,}").find_iter(text)
}

/// What stands before `word` in `text`. Its letters could be random as well, so only its form counts.
fn lead(text: &str, word: regex::Match) -> String {
    let before = &text[text.ceil_char_boundary(word.start().saturating_sub(8))..word.start()];
    let line = before.rsplit('\n').next().unwrap_or_default();
    pattern!(r"[A-Za-z0-9_]+").replace_all(line, "w").into_owned()
}

/// Hashes by their looks, and anything in a temporary path or after "id". Replacing any other word
/// would put words into the model's mouth.
fn maybe_random(text: &str) -> HashSet<&str> {
    let places =
        pattern!(r"(?:/tmp/|/\.claude/projects/|\btmp|\b(?i:id)\b\W+|Id\W+)\S+").find_iter(text);
    let hashes =
        candidates(text).filter(|word| pattern!(r"^[0-9a-f-]{7,}$").is_match(word.as_str()));
    places
        .flat_map(|place| candidates(place.as_str()))
        .chain(hashes)
        .map(|it| it.as_str())
        .collect()
}

/// The values in `reply`'s calls that came from the results of the `earlier` replies' calls.
pub(super) fn find(reply: &Reply, earlier: &[&Reply], log: &Traffic) -> Vec<Quote> {
    let inputs = reply.calls().flat_map(|call| strings_in(&call.input));
    let mut unplaced: HashSet<&str> = inputs.flat_map(candidates).map(|it| it.as_str()).collect();
    let earlier: HashSet<&str> =
        earlier.iter().flat_map(|it| it.calls()).map(|call| &*call.id).collect();
    let mut quotes = Vec::new();
    for result in log.results.values().filter(|result| earlier.contains(&*result.id)) {
        let text = &result.text;
        let mut quoted: HashSet<&str> = candidates(text)
            .map(|word| word.as_str())
            .filter(|word| unplaced.remove(word))
            .collect();
        if quoted.is_empty() {
            continue;
        }
        quoted = &quoted & &maybe_random(text);
        let lengths: HashSet<usize> = quoted.iter().map(|word| word.len()).collect();
        let mut alike = HashMap::<(usize, String), usize>::new();
        for word in candidates(text).filter(|word| lengths.contains(&word.len())) {
            let lead = lead(text, word);
            let skip = alike.entry((word.len(), lead.clone())).or_default();
            if quoted.remove(word.as_str()) {
                quotes.push(Quote {
                    value: word.as_str().into(),
                    call: result.id.clone(),
                    lead,
                    skip: *skip,
                });
            }
            *skip += 1;
        }
    }
    quotes
}

pub(super) fn updated(reply: &Reply, quotes: &[Quote], log: &Traffic) -> Reply {
    let mut reply = reply.clone();
    for quote in quotes {
        let result = log.results.values().find(|result| result.id == quote.call);
        let Some(text) =
            result.map(|result| &result.text).filter(|text| !text.contains(&quote.value))
        else {
            continue;
        };
        let mut alike = candidates(text)
            .filter(|word| word.len() == quote.value.len() && lead(text, *word) == quote.lead);
        let Some(current) = alike.nth(quote.skip) else { continue };
        for block in &mut reply.blocks {
            if let Block::Call(call) = block {
                replace(&mut call.input, &quote.value, current.as_str());
            }
        }
    }
    reply
}

fn replace(value: &mut Value, old: &str, new: &str) {
    match value {
        Value::String(text) => *text = text.replace(old, new),
        Value::Array(items) => items.iter_mut().for_each(|item| replace(item, old, new)),
        Value::Object(fields) => fields.values_mut().for_each(|field| replace(field, old, new)),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_temporary_name_may_be_random_and_a_plain_word_may_not() {
        let found = maybe_random("created /tmp/tmp.Ab3dE9xQ2z without trouble");
        assert!(found.contains("Ab3dE9xQ2z"));
        assert!(!found.contains("without"));
    }

    #[test]
    fn a_value_is_found_again_by_the_form_of_what_precedes_it() {
        let lead_of_last = |text| lead(text, candidates(text).last().unwrap());
        assert_eq!(lead_of_last("/tmp/a1/Ab3dE9"), lead_of_last("/tmp/z9/Qq7rT1"));
        assert_ne!(lead_of_last("/tmp/a1/Ab3dE9"), lead_of_last("job id: Ab3dE9"));
    }
}

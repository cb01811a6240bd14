//! Replies that quote a value of one run: a temporary path, a task's id, a commit.
//!
//! The recording notes where the model saw the value. A replay takes what stands there now.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::gateway::Log;
use crate::protocol::{Block, Reply};
use crate::text::{pattern, strings_in};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Quote {
    value: String,
    /// The id of the call whose result had the value.
    call: String,
    /// What stood before it there, and how many values of its length had that before them too.
    lead: String,
    skip: usize,
}

/// Each word of `text` that is long enough to be a random value, with the text before it.
fn candidates(text: &str) -> impl Iterator<Item = (&str, String)> {
    pattern!(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|[A-Za-z0-9_]{6,}").find_iter(text).map(
        |word| {
            let before =
                &text[text.ceil_char_boundary(word.start().saturating_sub(8))..word.start()];
            // Its letters could be random as well, so only its form counts.
            let line = before.rsplit('\n').next().unwrap_or_default();
            (word.as_str(), pattern!(r"[A-Za-z0-9_]+").replace_all(line, "w").into_owned())
        },
    )
}

/// A hash by its looks, or anything in a temporary path or after "id". Replacing any other word
/// would put words into the model's mouth.
fn may_be_random(word: &str, text: &str) -> bool {
    let is_hash = pattern!(r"^[0-9a-f-]{7,}$").is_match(word);
    let mut places =
        pattern!(r"(?:/tmp/|/\.claude/projects/|\btmp|\b(?i:id)\b\W+|Id\W+)\S+").find_iter(text);
    is_hash || places.any(|place| place.as_str().contains(word))
}

/// The values in `reply`'s calls that came from the results of the `earlier` replies' calls.
pub(super) fn find(reply: &Reply, earlier: &[&Reply], log: &Log) -> Vec<Quote> {
    let inputs = |reply: &Reply| {
        reply.calls().flat_map(|call| strings_in(&call.input)).collect::<Vec<_>>().join("\n")
    };
    let written = inputs(reply);
    let words: indexmap::IndexSet<&str> = candidates(&written).map(|(word, _)| word).collect();
    let earlier_calls: Vec<&str> =
        earlier.iter().flat_map(|reply| reply.calls()).map(|call| &*call.id).collect();
    let results = || log.results.values().filter(|result| earlier_calls.contains(&&*result.id));
    let quote = |word: &str| {
        let result = results().find(|result| result.text.contains(word))?;
        let place = candidates(&result.text)
            .position(|(other, _)| other == word)
            .filter(|_| may_be_random(word, &result.text))?;
        let lead = candidates(&result.text).nth(place)?.1;
        let skip = candidates(&result.text)
            .take(place)
            .filter(|(other, before)| other.len() == word.len() && *before == lead)
            .count();
        Some(Quote { value: word.to_owned(), call: result.id.clone(), lead, skip })
    };
    words.into_iter().filter_map(quote).collect()
}

pub(super) fn updated(reply: &Reply, quotes: &[Quote], log: &Log) -> Reply {
    let mut reply = reply.clone();
    for quote in quotes {
        let result = log.results.values().find(|result| result.id == quote.call);
        let Some(text) =
            result.map(|result| &result.text).filter(|text| !text.contains(&quote.value))
        else {
            continue;
        };
        let mut alike = candidates(text)
            .filter(|(word, lead)| word.len() == quote.value.len() && *lead == quote.lead);
        let Some((current, _)) = alike.nth(quote.skip) else { continue };
        for block in &mut reply.blocks {
            if let Block::Call(call) = block {
                replace(&mut call.input, &quote.value, current);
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

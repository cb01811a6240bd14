//! Server-sent events that carry JSON.

use serde_json::Value;

use super::exchange::is_blank;
use crate::util::text::excerpt;

pub(super) const INCOMPLETE: &str = "the model's reply broke off before its end";

/// The objects in a response: each event's data, or the body itself if it is plain JSON.
pub(super) fn objects(body: &str) -> Result<Vec<Value>, String> {
    let objects = parse(body);
    if let Some(error) = objects.iter().find_map(error_of) {
        let message = error["message"]
            .as_str()
            .or(error.as_str())
            .map_or_else(|| error.to_string(), str::to_owned);
        return Err(format!("the model's reply ended in an error: {}", excerpt(&message)));
    }
    if objects.is_empty() {
        return Err(format!("the endpoint's response is not a model's reply: {:?}", excerpt(body)));
    }
    Ok(objects.into_iter().filter(Value::is_object).collect())
}

/// The error that an endpoint reports inside a response whose status was 200.
pub fn error_in(body: &str) -> Option<Value> {
    parse(body).iter().find_map(error_of).cloned()
}

fn error_of(object: &Value) -> Option<&Value> {
    let inner =
        [&object["error"], &object["response"]["error"]].into_iter().find(|it| !is_blank(it));
    inner.or((object["type"] == "error").then_some(object))
}

pub(super) fn parse(body: &str) -> Vec<Value> {
    match serde_json::from_str(body) {
        Ok(Value::Array(objects)) => objects,
        Ok(object) => vec![object],
        Err(_) => events(body),
    }
}

/// The data of each event in a stream.
pub fn events(body: &str) -> Vec<Value> {
    let data = |event: &str| {
        let lines: Vec<&str> =
            event.lines().filter_map(|line| line.strip_prefix("data:")).collect();
        serde_json::from_str(&lines.join("\n")).ok()
    };
    body.replace("\r\n", "\n").split("\n\n").filter_map(data).collect()
}

/// A stream of `events`, each named by its `type` if it has one.
pub(super) fn stream(events: impl IntoIterator<Item = Value>) -> String {
    let named = |event: &Value| {
        event["type"].as_str().map(|name| format!("event: {name}\n")).unwrap_or_default()
    };
    events.into_iter().map(|event| format!("{}data: {event}\n\n", named(&event))).collect()
}

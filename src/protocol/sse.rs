//! Server-sent events that carry JSON.

use serde_json::Value;

use crate::text::excerpt;

pub(super) const INCOMPLETE: &str = "the model's reply broke off before its end";

/// The objects in a response: each event's data, or the body itself if it is plain JSON.
pub(super) fn objects(body: &str) -> Result<Vec<Value>, String> {
    let objects = match serde_json::from_str(body) {
        Ok(Value::Array(objects)) => objects,
        Ok(object) => vec![object],
        Err(_) => events(body),
    };
    if let Some(error) =
        objects.iter().find(|object| object["type"] == "error" || object["error"].is_object())
    {
        let message = error["error"]["message"].as_str().or(error["message"].as_str());
        return Err(format!(
            "the model's reply ended in an error: {}",
            excerpt(message.unwrap_or(&error.to_string()))
        ));
    }
    if objects.is_empty() {
        return Err(format!("the endpoint's answer is no reply of a model: {:?}", excerpt(body)));
    }
    Ok(objects.into_iter().filter(Value::is_object).collect())
}

pub(super) fn events(body: &str) -> Vec<Value> {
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

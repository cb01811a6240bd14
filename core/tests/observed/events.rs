//! Requests, processes, hook runs and file changes are on one clock, each in its tool call.

use serde_json::json;
use skilljig_core::run::{EventKind, RunDocument};
use skilljig_core::util::text::base_name;

use crate::scene::Scene;

#[test]
fn each_event_is_in_its_tool_call_also_where_one_reply_has_two_calls() {
    let run = Scene::open("logs/timeline").derive().run;
    let document = json!(RunDocument::of(&run));
    let mut events = Vec::new();
    for event in document["events"].as_array().unwrap() {
        let name = base_name(event["name"].as_str().unwrap_or_default());
        let line = format!("call {}: {} {name}", event["call"], event["kind"].as_str().unwrap());
        events.push(line.trim_end().to_owned());
    }
    // A file's time is coarser than a program's, so their order within a call may vary.
    events.sort();
    insta::assert_snapshot!(events.join("\n"), @"
    call 1: change first
    call 1: process sleep
    call 1: process touch
    call 1: request
    call 2: change second
    call 2: process cp
    call 2: process sleep
    call 3: change third
    call 3: process dd
    call 3: process sleep
    call 3: request
    call 4: change fourth
    call 4: hook jq --version; exit 0
    call 4: process jq
    call 4: request
    call null: request
    ");
}

#[test]
fn events_are_in_the_order_of_time_from_the_first() {
    let run = Scene::open("logs/timeline").derive().run;
    let mut order = Vec::new();
    for event in &run.record.events {
        match &event.kind {
            EventKind::Request(number) => order.push(format!("request {number}")),
            EventKind::Hook(_) => order.push("hook".to_owned()),
            EventKind::Change(path) => order.push(path.clone()),
            EventKind::Process(_) => {}
        }
    }
    assert_eq!(
        order.join(", "),
        "request 1, first, request 2, second, third, request 3, hook, fourth, request 4"
    );

    let document = json!(RunDocument::of(&run));
    let events = document["events"].as_array().unwrap();
    let seconds = Vec::from_iter(events.iter().map(|event| event["seconds"].as_f64().unwrap()));
    assert!(seconds.is_sorted() && seconds[0] == 0.0, "{seconds:?}");
    // The script sleeps for that long.
    assert!((0.6..300.0).contains(seconds.last().unwrap()), "{seconds:?}");
}

#[test]
fn events_of_later_turns_count_the_calls_of_earlier_ones() {
    let run = Scene::open("logs/three_turns").derive().run;
    let mut places = Vec::new();
    for event in &run.record.events {
        if !matches!(event.kind, EventKind::Change(_)) {
            places.push((event.turn, event.call()));
        }
    }
    let [none, touch, mv] = [None, Some(1), Some(2)];
    assert_eq!(
        places,
        [(1, none), (1, touch), (1, touch), (2, touch), (3, touch), (3, mv), (3, mv)]
    );
}

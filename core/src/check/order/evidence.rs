//! What a rule on order found, in plain words and with the few events that matter.

use indexmap::IndexSet;

use super::events::{Event, Events, What};
use super::time::Time;
use super::{Ruling, alternatives};
use crate::check::{Check, ExitCode, Finding, Kind, Ran, Truth, user};
use crate::input::syntax::WordOr;
use crate::run::Run;
use crate::util::text::{counted, excerpt};

pub fn never_tried(run: &Run, then: &Check) -> Finding {
    let parts = alternatives(then);
    let names = Vec::from_iter(parts.iter().map(|part| format!("`{}`", part.what)));
    let never = format!("{} never happened, so the order could not be tested", names.join(" or "));
    let instead = parts.iter().flat_map(|part| part.evaluate(run).evidence);
    Finding::new(false, [never].into_iter().chain(IndexSet::<String>::from_iter(instead)))
}

pub fn finding(first: &Check, firsts: &Events, rulings: &[Ruling]) -> Finding {
    let result = rulings.iter().map(|ruling| ruling.result).min().unwrap_or(Truth::Fails);
    let decisive = Vec::from_iter(rulings.iter().filter(|ruling| ruling.result == result));
    let mut lines = Vec::new();
    for ruling in &decisive {
        let then = placed(ruling.then);
        match (result, ruling.first.map(placed)) {
            (Truth::Holds, Some(first)) => lines.push(format!("{then} came after {first}")),
            (Truth::Unknown, Some(first)) => {
                lines.push(format!("the logs do not tell whether {first} came in time for {then}"));
                lines.push("help: use `ran` or `changed` for both `first` and `then`".to_owned());
                break;
            }
            _ => {
                lines.push(breach(first, ruling));
                lines.extend(timeline(firsts, ruling));
                let more = counted(decisive.len() - 1, "more time");
                lines.extend((decisive.len() > 1).then(|| format!("the rule was broken {more}")));
                break;
            }
        }
    }
    Finding::new(result, lines)
}

fn breach(first: &Check, ruling: &Ruling) -> String {
    let needed = Vec::from_iter(alternatives(first).into_iter().map(needed)).join(" or ");
    let since = match ruling.previous {
        None => "before it".to_owned(),
        Some(Event { what: What::Edit(number, _), .. }) => format!("after edit #{number}"),
        Some(previous) => format!("after {}", placed(previous)),
    };
    format!("{} came with no {needed} {since}", placed(ruling.then))
}

/// The `then` that broke the rule, the one before it, and the nearest events of the other side.
fn timeline(firsts: &Events, ruling: &Ruling) -> Vec<String> {
    let mut others = Vec::from_iter(firsts.all());
    Time::sort(&mut others, |event| event.time);
    let (earlier, later): (Vec<_>, Vec<_>) =
        others.into_iter().partition(|it| it.time.is_before(&ruling.then.time) == Truth::Holds);
    let mut shown = Vec::from_iter(ruling.previous.into_iter().chain([ruling.then]));
    shown.extend(earlier.iter().rev().take(2).chain(later.first()));
    if shown.len() == 1 {
        return Vec::new();
    }
    Time::sort(&mut shown, |event| event.time);
    let mut lines = Vec::new();
    for (number, event) in (1..).zip(shown) {
        let has_begun =
            event.start.is_some_and(|it| it.is_before(&ruling.then.time) == Truth::Holds);
        let is_late = has_begun && event.time.is_before(&ruling.then.time) == Truth::Fails;
        let remark = if is_late { ", which had started earlier, ended" } else { "" };
        let ending = match event.what {
            What::Process(process) => format!("  [{}]", process.ending()),
            _ => String::new(),
        };
        lines.push(format!("  {number}. {}{remark}{ending}", placed(event)));
    }
    lines
}

/// An event with its tool call.
fn placed(event: &Event) -> String {
    let text = match &event.what {
        What::Call(call) => return call.to_string(),
        What::Process(process) | What::Attempt(process) => format!("`{}`", process.command_line()),
        What::Question(question) => user::describe(question),
        What::SkillLoad(skill) => format!("the loading of the skill {skill}"),
        What::Edit(number, paths) => {
            let paths = Vec::from_iter(IndexSet::<&str>::from_iter(paths.iter().copied()));
            format!("edit #{number} to {}", excerpt(&paths.join(", ")))
        }
    };
    match event.start.unwrap_or(event.time).call() {
        Some(call) => format!("{text} ({call})"),
        None => text,
    }
}

/// What `check` asks for, to follow "no".
fn needed(check: &Check) -> String {
    match &check.what {
        Kind::Ran(ran) => needed_run(ran),
        Kind::ToolUsed(used) => format!("call of {used}"),
        Kind::Asked(pattern) => format!("question like /{pattern}/"),
        Kind::SkillUsed(skill) => format!("use of the skill {skill}"),
        Kind::Changed(glob) => format!("change to {glob}"),
        other => other.to_string(),
    }
}

fn needed_run(ran: &Ran) -> String {
    let args = match &ran.args {
        None => String::new(),
        Some(WordOr::Word(pattern)) => format!(" /{pattern}/"),
        Some(WordOr::Long(items)) => items.iter().map(|item| format!(" {item}")).collect(),
    };
    let commands = Vec::from_iter(ran.program.iter().map(|name| format!("`{name}{args}`")));
    let commands = commands.join(" or ");
    match ran.exit {
        None => commands,
        Some(ExitCode::Exactly(0)) => format!("passing {commands}"),
        Some(ExitCode::Nonzero) => format!("failing {commands}"),
        Some(ExitCode::Exactly(code)) => format!("{commands} that exited with {code}"),
    }
}

//! An audit as text, for the terminal and for the log that goes with EVAL.md.

use std::fmt::Write;
use std::time::SystemTime;

use anstyle::AnsiColor;
use indexmap::IndexMap;

use super::github::as_text;
use super::terminal::TextStyle;
use crate::audit::{Audit, Breach, Change, Counts, RuleResult, Use};
use crate::util::text::{counted, excerpt, printable, shell_quote};

const MOST_BREACHES: usize = 3;
const MOST_REASONS: usize = 3;
const MOST_WEEKS: usize = 12;
const MOST_NAMES: usize = 20;

pub(crate) fn render(audit: &Audit, style: TextStyle) -> String {
    let mut out = String::new();
    if audit.sessions > 0 {
        write_uses(&mut out, "Skills", &audit.skills);
        write_uses(&mut out, "Commands", &audit.commands);
        write_hooks(&mut out, audit);
    }
    out = printable(&out);
    for rule in &audit.rules {
        let (word, colour) = verdict(rule.counts);
        let word = style.paint(colour, &format!("{:<7}", word.to_uppercase()));
        let _ = writeln!(out, "{word} {}", printable(&rule_lines(rule, &audit.changes)));
    }
    let mut remarks = String::new();
    for unreadable in &audit.unreadable {
        let _ = writeln!(remarks, "unreadable: {}: {}", unreadable.file, unreadable.reason);
    }
    for note in &audit.notes {
        let _ = writeln!(remarks, "note: {note}");
    }
    out + &printable(&format!("{remarks}{}\n{}", totals(audit), next_step(audit)))
}

/// How a rule stands, in one word.
pub(super) fn verdict(counts: Counts) -> (&'static str, AnsiColor) {
    if counts.broken > 0 {
        ("broken", AnsiColor::Red)
    } else if counts.held > 0 {
        ("held", AnsiColor::Green)
    } else if counts.unknown > 0 {
        ("unknown", AnsiColor::Yellow)
    } else {
        ("unused", AnsiColor::Yellow)
    }
}

fn write_uses(out: &mut String, title: &str, uses: &[Use]) {
    if uses.is_empty() {
        return;
    }
    let (used, unused): (Vec<&Use>, Vec<&Use>) = uses.iter().partition(|it| it.sessions > 0);
    let _ = writeln!(out, "{title}, with the number of conversations that used each");
    for Use { name, sessions } in used.iter().take(MOST_NAMES) {
        let _ = writeln!(out, "{sessions:>7}  {}", excerpt(name));
    }
    if used.len() > MOST_NAMES {
        let _ = writeln!(out, "         and {} more", used.len() - MOST_NAMES);
    }
    if !unused.is_empty() {
        let names = Vec::from_iter(unused.iter().map(|it| it.name.as_str()));
        let _ = writeln!(out, "  never  {}", names.join(", "));
    }
    out.push('\n');
}

fn write_hooks(out: &mut String, audit: &Audit) {
    if audit.hooks.is_empty() {
        return;
    }
    out.push_str("Hooks that blocked or failed\n");
    for hook in audit.hooks.iter().take(MOST_NAMES) {
        let command = hook.command.as_ref().map(|it| format!(" `{}`", excerpt(it)));
        let _ = writeln!(
            out,
            "  {}{} {} {} in {}",
            hook.event,
            command.unwrap_or_default(),
            hook.outcome,
            counted(hook.times, "time"),
            counted(hook.sessions, "conversation")
        );
    }
    if audit.hooks.len() > MOST_NAMES {
        let _ = writeln!(out, "  and {} more", audit.hooks.len() - MOST_NAMES);
    }
    out.push('\n');
}

/// As in "held in 3 of 4 (75%), 1 unknown".
pub(super) fn rate(counts: Counts) -> String {
    let mut parts = Vec::new();
    if let Some(rate) = counts.rate() {
        // One breach in hundreds must not be rounded away.
        let percent = if counts.broken > 0 { (rate * 100.0).min(99.0) } else { 100.0 };
        parts.push(format!("held in {} of {} ({percent:.0}%)", counts.held, counts.known()));
    }
    if counts.unknown > 0 {
        parts.push(format!("{} unknown", counts.unknown));
    }
    if parts.is_empty() { "it applied to no conversation".to_owned() } else { parts.join(", ") }
}

fn rule_lines(rule: &RuleResult, changes: &[Change]) -> String {
    let judged = if rule.judged { ", judged" } else { "" };
    let mut out = format!("{}  {}{judged}\n", rule.id, rate(rule.counts));
    // One week is no trend.
    if rule.weeks.len() > 1 {
        write_weeks(&mut out, rule, changes);
    }
    for breach in rule.breaches.iter().take(MOST_BREACHES) {
        let _ = writeln!(out, "  {}\n    {}", place_of(breach), breach.reason);
    }
    if rule.breaches.len() > MOST_BREACHES {
        let _ = writeln!(out, "  and {} more", rule.breaches.len() - MOST_BREACHES);
    }
    for it in rule.unknown_reasons.iter().take(MOST_REASONS) {
        let _ = writeln!(out, "  unknown in {}: {}", it.sessions, it.reason);
    }
    out
}

fn write_weeks(out: &mut String, rule: &RuleResult, changes: &[Change]) {
    let weeks = &rule.weeks[rule.weeks.len().saturating_sub(MOST_WEEKS)..];
    for (place, week) in weeks.iter().enumerate() {
        // A commit in a week with no conversation is shown with the week before it.
        let until = weeks.get(place + 1).map_or(week.number + 1, |next| next.number);
        let period = week.number as f64..until as f64;
        let between = Vec::from_iter(changes.iter().filter(|it| period.contains(&it.in_weeks)));
        let changed = match between[..] {
            [] => String::new(),
            [only] => format!("  changed by {}", describe(only)),
            [.., last] => format!("  changed by {} commits, up to {}", between.len(), last.commit),
        };
        let line = format!("  week of {}  {:<36}{changed}", week.week, rate(week.counts));
        let _ = writeln!(out, "{}", line.trim_end());
    }
}

pub(super) fn describe(change: &Change) -> String {
    let more = match change.files.len() {
        0 | 1 => String::new(),
        count => format!(" and {} more", count - 1),
    };
    let file = change.files.first().map_or("", String::as_str);
    format!("{} {} ({file}{more})", change.commit, excerpt(&change.subject))
}

pub(super) fn place_of(breach: &Breach) -> String {
    match breach.call.zip(breach.quote.as_ref()) {
        Some((call, quote)) => format!("{}, tool call {call} ({quote})", breach.file),
        None => breach.file.clone(),
    }
}

pub(super) fn totals(audit: &Audit) -> String {
    let mut parts = vec![counted(audit.sessions, "conversation")];
    if !audit.unreadable.is_empty() {
        parts.push(format!("{} unreadable", counted(audit.unreadable.len(), "file")));
    }
    if !audit.rules.is_empty() {
        let broken = audit.rules.iter().filter(|rule| rule.counts.broken > 0).count();
        parts.push(format!("{broken} of {} broken", counted(audit.rules.len(), "rule")));
    }
    if audit.spent.requests > 0 {
        parts.push(format!("spent {}", audit.spent));
    }
    parts.join(", ")
}

/// The command that makes a case of `breach`, if there is one.
pub(super) fn capture_command(rule: &RuleResult, breach: &Breach) -> Option<String> {
    let start = if breach.file.starts_with('-') { "./" } else { "" };
    let file = shell_quote(&format!("{start}{}", breach.file));
    let separator = if rule.id.starts_with('-') { "=" } else { " " };
    let command = format!("skilljig capture {file} --rule{separator}{}", shell_quote(&rule.id));
    (rule.skill.is_none() && !breach.is_of_trial).then_some(command)
}

fn next_step(audit: &Audit) -> String {
    if let Some(forecast) = &audit.forecast {
        let questions = counted(forecast.most_questions, "question");
        let cost = match forecast.expected_cost {
            Some(cost) => format!("about ${cost:.2}"),
            None => "an unknown price".to_owned(),
        };
        return format!("at most {questions} for the judge, at {cost}\ndry run: nothing was spent");
    }
    if audit.rules.is_empty() && audit.sessions > 0 {
        return "To check whether conversations followed your rules, add `rules:` to a case file."
            .to_owned();
    }
    let mut rules = audit.rules.iter();
    let command =
        rules.find_map(|rule| rule.breaches.iter().find_map(|it| capture_command(rule, it)));
    command
        .map(|command| format!("To turn a broken rule into a case: {command}"))
        .unwrap_or_default()
}

/// One dated section for each skill, and one for the project's own rules, to be appended.
pub(crate) fn log_sections(audit: &Audit, context: Option<&str>) -> String {
    let mut by_skill = IndexMap::<&str, Vec<&RuleResult>>::new();
    for rule in &audit.rules {
        by_skill.entry(rule.skill.as_deref().unwrap_or("rules")).or_default().push(rule);
    }
    let today = &humantime::format_rfc3339(SystemTime::now()).to_string()[..10];
    let how = match &audit.judge {
        Some(model) => format!("judged by the model {model}"),
        None => "with no judge".to_owned(),
    };
    let evaluator = as_text(&format!("skilljig {}, {how}", env!("CARGO_PKG_VERSION")));
    let source = format!("an audit of {}", counted(audit.sessions, "saved conversation"));
    let context = Vec::from_iter(context.into_iter().chain([&*source])).join("; ");
    let context = as_text(&printable(&context));
    let mut out = String::new();
    for (skill, rules) in by_skill {
        let _ = write!(
            out,
            "\n## {today} — {}\n\n**Evaluator:** {evaluator}\n\n**Context:** {context}\n\n\
             | Scenario | Result | Notes |\n|---|---|---|\n",
            as_text(skill)
        );
        for rule in rules {
            let reason = rule.breaches.first().map_or("", |breach| &breach.reason);
            let notes = printable(format!("{}. {reason}", rate(rule.counts)).trim());
            let result = match (rule.counts.held, rule.counts.broken) {
                (0, 0) => verdict(rule.counts).0,
                (_, 0) => "pass",
                (0, _) => "fail",
                _ => "partial",
            };
            let _ = writeln!(out, "| {} | {result} | {} |", as_text(&rule.id), as_text(&notes));
        }
    }
    out
}

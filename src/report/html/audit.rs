//! The page of an audit: each rule's rate by week, with the commits that changed instructions.

use maud::{Markup, html};

use super::page::{bar, frame, remarks};
use crate::audit::{Audit, Change, Counts, RuleResult, Use, Week};
use crate::report::audit::{capture_command, describe, place_of, rate, totals, verdict};
use crate::report::terminal::Level;
use crate::util::text::{counted, printable};

const MOST_BREACHES: usize = 50;
const MOST_WEEKS: i64 = 104;
const MOST_DATES: i64 = 6;

// The plot's area, within a view of 720 by 190.
const LEFT: f64 = 44.0;
const RIGHT: f64 = 690.0;
const TOP: f64 = 14.0;
const BOTTOM: f64 = 160.0;

pub(crate) fn render_audit(audit: &Audit) -> String {
    let unreadable = audit.unreadable.iter().map(|it| format!("{}: {}", it.file, it.reason));
    let notes = unreadable.chain(audit.notes.iter().cloned()).map(|note| (Level::Note, note));
    frame(html! {
        section {
            h2 { "Audit" }
            p { (totals(audit)) }
            @for rule in &audit.rules { (rule_row(rule, &audit.changes)) }
            (remarks(&Vec::from_iter(notes)))
        }
        @if !audit.changes.is_empty() { (changes(&audit.changes)) }
        (uses("Skills", &audit.skills))
        (uses("Commands", &audit.commands))
        @if !audit.hooks.is_empty() { (hooks(audit)) }
    })
}

fn tone(counts: Counts) -> &'static str {
    match (counts.held, counts.broken) {
        (0, 0) => "unsure",
        (_, 0) => "good",
        _ => "bad",
    }
}

fn rule_row(rule: &RuleResult, changes: &[Change]) -> Markup {
    let tone = tone(rule.counts);
    html! {
        details.row data-tone=(tone) open[rule.counts.broken > 0] {
            summary {
                span.badge.(tone) { (verdict(rule.counts).0) }
                span.name { (printable(&rule.id)) @if rule.judged { " " small { "judged" } } }
                span.figures { (rate(rule.counts)) }
                @if let Some(rate) = rule.counts.rate() {
                    (bar(if tone == "good" { "pass" } else { "fail" }, rate, None, 0.0))
                }
            }
            (plot(&rule.weeks, changes))
            @for it in &rule.unknown_reasons {
                p.remark { b { "unknown in " (it.sessions) ": " } (printable(&it.reason)) }
            }
            @if !rule.weeks.is_empty() { (week_table(&rule.weeks, changes)) }
            @if !rule.breaches.is_empty() { (breaches(rule)) }
        }
    }
}

fn week_table(weeks: &[Week], changes: &[Change]) -> Markup {
    html! {
        details.trial {
            summary { (counted(weeks.len(), "week")) }
            table.runs {
                tr { th { "Week of" } th { "Held" } th { "Broken" } th { "Unknown" } th { "Commits" } }
                @for week in weeks.iter().rev() {
                    @let commits = changes.iter().filter(|it| week.has(it)).map(|it| &*it.commit);
                    tr {
                        td { (week.week) }
                        td { (week.counts.held) }
                        td { (week.counts.broken) }
                        td { (week.counts.unknown) }
                        td { code { (Vec::from_iter(commits).join(" ")) } }
                    }
                }
            }
        }
    }
}

fn breaches(rule: &RuleResult) -> Markup {
    html! {
        details.trial {
            summary { "Broken in " (counted(rule.breaches.len(), "conversation")) }
            @for breach in rule.breaches.iter().take(MOST_BREACHES) {
                p { (printable(&place_of(breach))) br; small { (printable(&breach.reason)) } }
                @if let Some(command) = capture_command(rule, breach) { pre { (printable(&command)) } }
            }
            @if rule.breaches.len() > MOST_BREACHES {
                p { small { "And " (rule.breaches.len() - MOST_BREACHES) " more, which --json lists." } }
            }
        }
    }
}

/// The weeks that a plot shows.
struct Scale {
    first: i64,
    count: i64,
}

impl Scale {
    /// `time` is in weeks since 1970.
    fn x(&self, time: f64) -> String {
        format!("{:.1}", LEFT + (RIGHT - LEFT) * (time - self.first as f64) / self.count as f64)
    }

    fn y(rate: f64) -> String {
        format!("{:.1}", BOTTOM - (BOTTOM - TOP) * rate)
    }

    fn has(&self, time: f64) -> bool {
        (self.first as f64..(self.first + self.count) as f64).contains(&time)
    }
}

fn plot(weeks: &[Week], changes: &[Change]) -> Markup {
    let Some((oldest, newest)) = weeks.first().zip(weeks.last()) else { return html! {} };
    let first = oldest.number.max(newest.number + 1 - MOST_WEEKS);
    let scale = Scale { first, count: newest.number + 1 - first };
    let rated = weeks.iter().filter(|week| week.number >= first);
    let points = Vec::from_iter(rated.filter_map(|week| {
        Some((week, scale.x(week.number as f64 + 0.5), Scale::y(week.counts.rate()?)))
    }));
    if points.is_empty() {
        return html! {};
    }
    let line = String::from_iter(points.iter().map(|(_, x, y)| format!("{x},{y} ")));
    let dates = (first..=newest.number).step_by(((scale.count - 1) / MOST_DATES + 1) as usize);
    html! {
        svg.plot viewBox="0 0 720 190" role="img" aria-label="The share of conversations in which the rule held, by week" {
            @for rate in [0.0, 0.5, 1.0] {
                line.axis x1=(LEFT) x2=(RIGHT) y1=(Scale::y(rate)) y2=(Scale::y(rate)) {}
                text x=(LEFT - 8.0) y=(Scale::y(rate)) dy="4" text-anchor="end" { (format!("{:.0}%", rate * 100.0)) }
            }
            @for number in dates {
                @let x = scale.x(number as f64);
                line.axis x1=(x) x2=(x) y1=(BOTTOM) y2=(BOTTOM + 12.0) {}
                text x=(x) y=(BOTTOM + 24.0) text-anchor="middle" { (Week::date_of(number)) }
            }
            @for change in changes.iter().filter(|it| scale.has(it.in_weeks)) {
                line.change x1=(scale.x(change.in_weeks)) x2=(scale.x(change.in_weeks)) y1=(TOP) y2=(BOTTOM) {
                    title { (printable(&describe(change))) }
                }
            }
            polyline points=(line) {}
            @for (week, x, y) in &points {
                @let radius = (2.5 + (week.counts.known() as f64).sqrt()).min(10.0);
                circle.(tone(week.counts)) cx=(x) cy=(y) r=(format!("{radius:.1}")) {
                    title { "Week of " (week.week) ": " (rate(week.counts)) }
                }
            }
        }
        p { small {
            "How often the rule held, by week. A larger point means more conversations. "
            "A dashed line is a commit that changed instructions."
        } }
    }
}

fn changes(changes: &[Change]) -> Markup {
    html! {
        section {
            h2 { "Commits that changed instructions" }
            table.runs {
                tr { th { "Date" } th { "Commit" } }
                @for change in changes.iter().rev() {
                    tr { td.date { (change.time.split('T').next().unwrap_or_default()) } td { (printable(&describe(change))) } }
                }
            }
        }
    }
}

fn uses(title: &str, uses: &[Use]) -> Markup {
    html! {
        @if !uses.is_empty() {
            section {
                h2 { (title) }
                table.runs {
                    tr { th { "Name" } th { "Conversations" } }
                    @for Use { name, sessions } in uses {
                        tr {
                            td { (printable(name)) }
                            td { @if *sessions == 0 { span.badge.unsure { "never used" } } @else { (sessions) } }
                        }
                    }
                }
            }
        }
    }
}

fn hooks(audit: &Audit) -> Markup {
    html! {
        section {
            h2 { "Hooks that blocked or failed" }
            table.runs {
                tr { th { "Event" } th { "Command" } th { "Outcome" } th { "Times" } th { "Conversations" } }
                @for hook in &audit.hooks {
                    tr {
                        td { (printable(&hook.event)) }
                        td { code { (printable(hook.command.as_deref().unwrap_or_default())) } }
                        td { (super::page::badge(&hook.outcome.to_string())) }
                        td { (hook.times) }
                        td { (hook.sessions) }
                    }
                }
            }
        }
    }
}

//! The first section of `report`: each subject with its pin, its cases and their pass rates.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use maud::{Markup, html};

use super::history::{chart, charted};
use super::page::{badge, tone, with_code};
use super::room::Room;
use crate::history::drift::Passes;
use crate::history::{Point, Trend, Trends};
use crate::pin::{Evidence, PinState};
use crate::report::subjects::{SubjectCases, Subjects};
use crate::run::Replies;
use crate::util::text::{counted, printable};
use crate::verdict::Verdict;

/// Of one subject. Those that need a look come first.
const LISTED_CASES: usize = 50;
/// In a suite of more subjects, only those that need a look are open.
const OPEN_SUBJECTS: usize = 6;
/// From the kind that says most about the model.
const KINDS: [Replies; 3] = [Replies::Live, Replies::Replay, Replies::Script];

type TrendsByCase<'a> = HashMap<&'a str, Vec<&'a Trend>>;

/// The cases of one row.
struct Group<'a> {
    /// Each id with its series, of which it may have none.
    cases: Vec<(&'a str, &'a [&'a Trend])>,
    evidence: &'a [Evidence],
}

pub(super) fn section(subjects: &Subjects, trends: &Trends, room: &Room) -> Markup {
    let mut by_case = TrendsByCase::new();
    for trend in &trends.all {
        by_case.entry(&trend.id).or_default().push(trend);
    }
    let mut rows = Vec::from_iter(
        subjects.all.iter().map(|it| (it, Group::of(&it.cases, &it.evidence, &by_case))),
    );
    rows.sort_by_cached_key(|(subject, group)| {
        (!group.needs_look(), subject.pin.state == PinState::Ok)
    });
    let ids = subjects.all.iter().flat_map(|it| &it.cases).chain(&subjects.other_cases);
    let mut states = BTreeMap::<_, usize>::new();
    for subject in &subjects.all {
        *states.entry(state_word(subject.pin.state)).or_default() += 1;
    }
    let states = Vec::from_iter(states.iter().map(|(state, count)| format!("{count} {state}")));
    let is_open = rows.len() <= OPEN_SUBJECTS;
    html! {
        section {
            h2 { "Suite" }
            p {
                (counted(BTreeSet::from_iter(ids).len(), "case")) ", " (counted(rows.len(), "item")) " to pin"
                @if !states.is_empty() { ": " (states.join(", ")) }
            }
            p { small { "Each dot is a run, from 0% to 100% passed. A dashed line marks a change of skill, model or agent version." } }
            @if let Some(from) = &trends.suite_dropped_from { p.remark.bad { b { "The suite dropped: " } (from) } }
            @for (subject, group) in &rows { (room.row(|| row(subject, group, is_open))) }
            @if !subjects.other_cases.is_empty() {
                @let group = Group::of(&subjects.other_cases, &[], &by_case);
                details.row data-tone=(if group.needs_look() { "bad" } else { "good" }) open[is_open || group.needs_look()] {
                    summary { span.name { "Cases that test no skill, plugin or configuration" } (group.summary()) }
                    (group.table())
                }
            }
        }
    }
}

fn row(subject: &SubjectCases, group: &Group, is_open: bool) -> Markup {
    let state = state_word(subject.pin.state);
    html! {
        details.row data-tone=(if group.needs_look() { "bad" } else { tone(state) }) open[is_open || group.needs_look()] {
            summary { (badge(state)) span.name { (printable(&subject.pin.name)) } (group.summary()) }
            p.remark { (with_code(&subject.pin.to_string())) }
            (group.table())
        }
    }
}

fn state_word(state: PinState) -> &'static str {
    match state {
        PinState::Ok => "pinned",
        PinState::Scripted => "scripted",
        PinState::Untested => "untested",
        PinState::Deferred => "deferred",
        PinState::Outdated => "outdated",
        PinState::Changed => "changed",
        PinState::Unpinned => "unpinned",
        PinState::Missing => "missing",
    }
}

/// A word for what needs a look. A good case also slips now and then, so `unstable` and `flaky` do not.
fn problem_of(trend: &Trend) -> Option<String> {
    let last = trend.runs.last()?.verdict;
    if trend.dropped_from.is_some() {
        Some("dropped".to_owned())
    } else if trend.failing.is_some() {
        Some("failing".to_owned())
    } else if matches!(last, Verdict::Pass | Verdict::Ran | Verdict::Unstable) {
        None
    } else {
        Some(last.to_string())
    }
}

impl<'a> Group<'a> {
    fn of(ids: &'a BTreeSet<String>, evidence: &'a [Evidence], by_case: &'a TrendsByCase) -> Self {
        let series_of = |id: &'a String| (&**id, by_case.get(&**id).map_or(&[][..], Vec::as_slice));
        let mut cases = Vec::from_iter(ids.iter().map(series_of));
        cases.sort_by_cached_key(|(_, trends)| trends.iter().all(|it| problem_of(it).is_none()));
        Self { cases, evidence }
    }

    fn trends(&self) -> impl Iterator<Item = &Trend> {
        self.cases.iter().flat_map(|(_, trends)| trends.iter().copied())
    }

    fn needs_look(&self) -> bool {
        self.trends().any(|trend| problem_of(trend).is_some())
    }

    /// The pass rate of all its cases together, for the most telling kind of replies that has a history.
    fn summary(&self) -> Markup {
        let of_kinds = KINDS.map(|kind| (kind, self.pooled_runs(kind)));
        let with_runs = |least: usize| of_kinds.iter().find(|(_, runs)| runs.len() >= least);
        html! {
            @for problem in BTreeSet::from_iter(self.trends().filter_map(problem_of)) { (badge(&problem)) }
            span.figures { (counted(self.cases.len(), "case")) }
            @if let Some((kind, runs)) = with_runs(2).or(with_runs(1)) {
                span.figures { (rate(total(charted(runs)))) " " (kind) ", over " (counted(charted(runs).len(), "run")) }
                (chart(charted(runs)))
            }
        }
    }

    fn pooled_runs(&self, kind: Replies) -> Vec<Point> {
        let mut runs = BTreeMap::<&str, Point>::new();
        for point in self.trends().filter(|it| it.replies == kind).flat_map(|it| charted(&it.runs))
        {
            runs.entry(&point.run)
                .and_modify(|sum| sum.add(point))
                .or_insert_with(|| point.clone());
        }
        runs.into_values().collect()
    }

    fn table(&self) -> Markup {
        html! {
            @if !self.cases.is_empty() {
                div.wide {
                    table.runs {
                        tr { th { "Case" } th { "Replies" } th { "In the pin" } th { "Last run" } th { "All plotted runs" } th {} }
                        @for (id, trends) in self.cases.iter().take(LISTED_CASES) {
                            @if trends.is_empty() {
                                tr { td { (printable(id)) } td {} td { (self.pinned(id, None)) } td.figures colspan="3" { "no run in the history" } }
                            }
                            @for (place, trend) in trends.iter().enumerate() {
                                tr { td { @if place == 0 { (printable(id)) } } (self.cells(trend)) }
                            }
                        }
                    }
                }
            }
            @if self.cases.len() > LISTED_CASES {
                p { small { "And " (counted(self.cases.len() - LISTED_CASES, "more case")) "." } }
            }
        }
    }

    fn cells(&self, trend: &Trend) -> Markup {
        let runs = charted(&trend.runs);
        html! {
            td { (trend.replies) " " small { (printable(&trend.agent)) } }
            td { (self.pinned(&trend.id, Some(trend))) }
            td {
                @if let Some(last) = runs.last() { (last.passed) "/" (last.graded) " " }
                @if let Some(problem) = problem_of(trend) { (badge(&problem)) }
            }
            td { (rate(total(runs))) }
            td { (chart(runs)) }
        }
    }

    /// The trials that the pin has of the case `id`, or only those that are comparable with `trend`.
    fn pinned(&self, id: &str, trend: Option<&Trend>) -> String {
        let is_comparable = |it: &&Evidence| {
            trend.is_none_or(|trend| {
                it.agent == trend.agent
                    && (it.replies == Replies::Script) == (trend.replies == Replies::Script)
            })
        };
        let evidence = self.evidence.iter().filter(|it| it.case == id && !it.outdated);
        let counts =
            evidence.filter(is_comparable).map(|it| format!("{}/{}", it.passed, it.trials));
        Vec::from_iter(counts).join(", ")
    }
}

fn total(runs: &[Point]) -> Passes {
    runs.iter().map(|run| Passes { passed: run.passed, graded: run.graded }).sum()
}

/// "93% (28/30)".
fn rate(passes: Passes) -> String {
    match passes.graded {
        0 => "not graded".to_owned(),
        _ => format!("{:.0}% ({passes})", (passes.rate() * 100.0).floor()),
    }
}

//! What the history says of each case.

use std::collections::{BTreeSet, HashMap};

use serde::Serialize;

use super::HistoryLine;
use super::recent::RecentRuns;
use crate::check::Truth;
use crate::error::Result;
use crate::pin::{Evidence, Lock};
use crate::project::Project;
use crate::run::Replies;
use crate::verdict::Verdict;

/// This many failed runs in a row are no accident.
const STREAK: usize = 3;
/// How many of a case's last runs tell whether it is failing or flaky.
const JUDGED_RUNS: usize = 100;

/// One case on one agent. Scripts, replays and live runs measure different things, so each has its own.
#[derive(Debug, Serialize)]
pub(crate) struct Trend {
    pub id: String,
    pub agent: String,
    pub replies: Replies,
    pub owner: Option<String>,
    /// Oldest first.
    pub runs: Vec<Point>,
    /// The blessed evidence, if the last graded run has a lower pass rate.
    pub dropped_from: Option<Evidence>,
    /// How many runs in a row it has failed, from three on.
    pub failing: Option<usize>,
    /// Whether it has both passed and failed on what it runs on now.
    pub flaky: bool,
    /// Checks that gave different results on the same replay, so that they are at fault.
    pub unsteady_checks: BTreeSet<String>,
}

#[derive(Debug, Serialize)]
pub(crate) struct Point {
    pub run: String,
    pub model: String,
    pub verdict: Verdict,
    pub passed: usize,
    pub graded: usize,
    pub ungraded: usize,
    pub restarts: usize,
    /// What was not as in the run before.
    pub changes: Vec<String>,
}

/// The trends of some cases.
#[derive(Default)]
pub(crate) struct Trends {
    pub all: Vec<Trend>,
    /// On what could not be read.
    pub note: Option<String>,
}

impl Trends {
    /// Of the cases that `is_wanted`, each with its last `runs` at least.
    pub fn read(project: &Project, runs: usize, is_wanted: impl Fn(&str) -> bool) -> Result<Self> {
        let lock = Lock::read(project)?;
        // One more, which tells what had changed in the first.
        let count = runs.saturating_add(1).max(JUDGED_RUNS);
        let mut recent = RecentRuns::find(project, count, is_wanted)?;
        let mut all = Vec::new();
        recent.for_each_series(|entries| all.extend(Trend::of(entries, &lock)))?;
        Ok(Self { all, note: recent.note_on_unreadable_lines() })
    }
}

impl Trend {
    fn of(entries: &[HistoryLine], lock: &Lock) -> Option<Self> {
        let last = entries.last()?;
        // A run of several models has an entry for each.
        let runs = Vec::from_iter(entries.chunk_by(|a, b| a.run == b.run));
        let befores = std::iter::once(&[][..]).chain(runs.iter().copied());
        let points = runs
            .iter()
            .zip(befores)
            .flat_map(|(run, before)| run.iter().map(|it| Point::of(it, before)));
        let graded = runs.iter().rev().filter(|run| run.iter().any(|entry| entry.graded > 0));
        let has_failure =
            |run: &&&[HistoryLine]| run.iter().any(|entry| entry.verdict == Verdict::Fail);
        // A Rust test whose own assertions were not heard of may have passed.
        let may_end_streak = |it: &HistoryLine| it.graded > 0 || it.verdict == Verdict::Ran;
        let telling = runs.iter().rev().filter(|run| run.iter().any(may_end_streak));
        let streak = telling.take_while(has_failure).count();
        let current = Vec::from_iter(entries.iter().filter(|entry| entry.basis == last.basis));
        Some(Self {
            id: last.case.clone(),
            agent: last.agent.clone(),
            replies: last.replies,
            owner: last.owner.clone(),
            runs: points.collect(),
            dropped_from: graded.take(1).flat_map(|run| *run).find_map(|it| dropped_from(it, lock)),
            failing: (streak >= STREAK).then_some(streak),
            flaky: current.iter().any(|it| it.passed > 0)
                && current.iter().any(|it| it.passed < it.graded),
            unsteady_checks: unsteady_checks(&current),
        })
    }

    /// What needs a look, each as a label and a sentence.
    pub fn remarks(&self) -> Vec<(&'static str, String)> {
        let owner = self.owner.as_ref().map_or("no owner".to_owned(), |it| format!("owner: {it}"));
        let last = self.runs.iter().rfind(|point| point.graded > 0);
        let dropped = self.dropped_from.iter().zip(last).map(|(blessed, now)| {
            let then = format!("{}/{}", blessed.passed, blessed.trials);
            let now = format!("{}/{}", now.passed, now.graded);
            ("dropped", format!("{now}, below the blessed {then} with {}", blessed.model))
        });
        let failing = self.failing.map(|runs| ("failing", format!("{runs} runs running; {owner}")));
        let flaky =
            self.flaky.then(|| ("flaky", "it passes and fails with nothing changed".to_owned()));
        let unsteady = self.unsteady_checks.iter().map(|check| {
            ("unsteady", format!("`{check}` gave different results on the same replay"))
        });
        dropped.chain(failing).chain(flaky).chain(unsteady).collect()
    }
}

impl Point {
    fn of(entry: &HistoryLine, run_before: &[HistoryLine]) -> Self {
        let before = run_before.iter().find(|it| it.model == entry.model).or(run_before.last());
        let mut changes = Vec::new();
        if let Some(before) = before {
            let then = &before.basis;
            let now = &entry.basis;
            let names = BTreeSet::from_iter(then.subjects.keys().chain(now.subjects.keys()));
            let edited =
                names.into_iter().filter(|it| then.subjects.get(*it) != now.subjects.get(*it));
            changes.extend(edited.map(|name| format!("{name} changed")));
            if before.model != entry.model {
                changes.push(format!("model changed to {}", entry.model));
            }
            if then.agent_version != now.agent_version {
                changes.push(format!("agent version changed to {}", now.agent_version));
            }
        }
        let HistoryLine { run, model, verdict, passed, graded, ungraded, restarts, .. } =
            entry.clone();
        Self { run, model, verdict, passed, graded, ungraded, restarts, changes }
    }

    /// What the pass rate leaves out, and what had changed.
    pub fn notes(&self) -> String {
        let counts = [(self.ungraded, "not graded"), (self.restarts, "restarted")];
        let counts = counts
            .iter()
            .filter(|(count, _)| *count > 0)
            .map(|(count, what)| format!("{count} {what}"));
        Vec::from_iter(counts.chain(self.changes.iter().cloned())).join("; ")
    }

    /// "2026-12-25 09:41", in UTC.
    pub fn time(&self) -> String {
        crate::util::text::pattern!(r"^(.{10})T(\d\d)(\d\d).*")
            .replace(&self.run, "$1 $2:$3")
            .into_owned()
    }
}

fn dropped_from(entry: &HistoryLine, lock: &Lock) -> Option<Evidence> {
    let is_comparable = |it: &&Evidence| {
        (&it.case, &it.agent) == (&entry.case, &entry.agent)
            && (it.replies == Replies::Script) == (entry.replies == Replies::Script)
    };
    let evidence = lock.pins.values().flat_map(|pin| &pin.evidence).filter(is_comparable);
    let blessed = evidence.max_by_key(|it| it.model == entry.model)?;
    let has_dropped =
        entry.passed.saturating_mul(blessed.trials) < blessed.passed.saturating_mul(entry.graded);
    has_dropped.then(|| blessed.clone())
}

fn unsteady_checks(entries: &[&HistoryLine]) -> BTreeSet<String> {
    let mut first_results = HashMap::<_, Truth>::new();
    let mut unsteady = BTreeSet::new();
    for (trial, checks) in entries.iter().flat_map(|entry| &entry.checks) {
        for (place, (check, result)) in checks.iter().enumerate() {
            if first_results.entry((trial, place)).or_insert(*result) != result {
                unsteady.insert(check.clone());
            }
        }
    }
    unsteady
}

//! What the history says of each case.

use std::collections::{BTreeSet, HashMap};

use serde::Serialize;

use super::baseline::{TestedRun, Track, follow};
use super::drift::{Counts, Passes, Standing};
use super::recent::{JUDGED_RUNS, RecentRuns};
use super::{BaselineStart, HistoryLine, WantedBaseline};
use crate::check::Truth;
use crate::error::{Error, Result};
use crate::pin::{Evidence, Lock};
use crate::project::Project;
use crate::recording::Recording;
use crate::run::Replies;
use crate::verdict::Verdict;

/// This many failed runs in a row are no accident.
const STREAK: usize = 3;

/// One case on one agent. Scripts, replays and live runs measure different things, so each has its own.
#[derive(Debug, Serialize)]
pub(crate) struct Trend {
    pub id: String,
    pub agent: String,
    pub replies: Replies,
    pub owner: Option<String>,
    /// Oldest first.
    pub runs: Vec<Point>,
    /// The baseline, if the last graded live run is below it by more than luck explains.
    pub dropped_from: Option<DroppedFrom>,
    /// How many runs in a row it has failed, from three on.
    pub failing: Option<usize>,
    /// Whether it has both passed and failed on what it runs on now.
    pub flaky: bool,
    /// Checks that gave different results on the same replay, so that they are at fault.
    pub unsteady_checks: BTreeSet<String>,
}

#[derive(Debug, Serialize)]
pub(crate) struct DroppedFrom {
    pub passed: usize,
    pub trials: usize,
    /// The trials that are below it.
    pub now: Passes,
}

#[derive(Clone, Debug, Serialize)]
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
    /// The same as for one case, for all cases of the last live run together.
    pub suite_dropped_from: Option<DroppedFrom>,
    /// On what could not be read.
    pub note: Option<String>,
}

impl Trends {
    pub fn unreadable(error: &Error) -> Self {
        Self { note: Some(format!("the history cannot be shown: {error}")), ..Self::default() }
    }

    /// Of the cases that `is_wanted`, each with its last `runs` at least.
    pub fn read(project: &Project, runs: usize, is_wanted: impl Fn(&str) -> bool) -> Result<Self> {
        let lock = Lock::read(project)?;
        // One more, which tells what had changed in the first.
        let count = runs.saturating_add(1).max(JUDGED_RUNS);
        let mut recent = RecentRuns::find(project, count, is_wanted)?;
        let mut all = Vec::new();
        let mut tracks = Vec::new();
        let mut trend_of_track = Vec::new();
        recent.for_each_series(|entries| {
            tracks.extend(tracks_of_last_run(project, &lock, entries));
            trend_of_track.resize(tracks.len(), all.len());
            all.extend(Trend::of(entries));
        })?;

        let mut tested = Vec::new();
        for (followed, trend) in follow(&tracks).into_iter().zip(trend_of_track) {
            let Some(last_run) = followed.last_run else { continue };
            if last_run.standing == Standing::Dropped {
                all[trend].dropped_from = Some(DroppedFrom::of(&[&last_run]));
            }
            tested.push(last_run);
        }
        let last = tested.iter().max_by_key(|it| &it.run);
        let suite_dropped_from = last.filter(|it| it.of_suite == Standing::Dropped).map(|last| {
            DroppedFrom::of(&Vec::from_iter(tested.iter().filter(|it| it.run == last.run)))
        });
        Ok(Self { all, suite_dropped_from, note: recent.note_on_unreadable_lines() })
    }
}

impl DroppedFrom {
    fn of(cases: &[&TestedRun]) -> Self {
        let baseline: Passes = cases.iter().map(|it| it.measured.baseline.all).sum();
        let now = cases.iter().map(|it| it.measured.live.all).sum();
        Self { passed: baseline.passed, trials: baseline.graded, now }
    }
}

impl std::fmt::Display for DroppedFrom {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let Self { passed, trials, now } = self;
        write!(f, "{now} in the last live run, against a baseline of {passed}/{trials}")
    }
}

impl Trend {
    fn of(entries: &[HistoryLine]) -> Option<Self> {
        let last = entries.last()?;
        // A run of several models has an entry for each.
        let runs = Vec::from_iter(entries.chunk_by(|a, b| a.run == b.run));
        let befores = std::iter::once(&[][..]).chain(runs.iter().copied());
        let points = runs
            .iter()
            .zip(befores)
            .flat_map(|(run, before)| run.iter().map(|it| Point::of(it, before)));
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
            dropped_from: None,
            failing: (streak >= STREAK).then_some(streak),
            flaky: current.iter().any(|it| it.passed > 0)
                && current.iter().any(|it| it.passed < it.graded),
            unsteady_checks: unsteady_checks(&current),
        })
    }

    /// What needs a look, each as a label and a sentence.
    pub fn remarks(&self) -> Vec<(&'static str, String)> {
        let owner = self.owner.as_ref().map_or("no owner".to_owned(), |it| format!("owner: {it}"));
        let dropped = self.dropped_from.iter().map(|from| ("dropped", from.to_string()));
        let failing =
            self.failing.map(|runs| ("failing", format!("{runs} runs in a row; {owner}")));
        let flaky = self
            .flaky
            .then(|| ("flaky", "it both passed and failed although nothing changed".to_owned()));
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

    /// Adds another case of the same run.
    pub fn add(&mut self, other: &Self) {
        self.passed = self.passed.saturating_add(other.passed);
        self.graded = self.graded.saturating_add(other.graded);
        if self.verdict == Verdict::Pass || other.verdict == Verdict::Fail {
            self.verdict = other.verdict;
        }
        for change in &other.changes {
            if !self.changes.contains(change) {
                self.changes.push(change.clone());
            }
        }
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

/// A track for each model of the last graded run. Only live trials can be unlucky, so others have none.
fn tracks_of_last_run(project: &Project, lock: &Lock, entries: &[HistoryLine]) -> Vec<Track> {
    let graded = entries.iter().filter(|it| it.replies == Replies::Live && it.graded > 0);
    let Some(last) = graded.clone().next_back() else { return Vec::new() };
    let mut tracks = Vec::new();
    for line @ HistoryLine { case, agent, model, .. } in graded.filter(|it| it.run == last.run) {
        let blessed = lock.evidence_of_models(case, agent).max_by_key(|it| it.model == *model);
        let recording = blessed.and_then(|evidence| recording_of(project, evidence));
        let start = line.drift.clone().unwrap_or_else(|| {
            // An earlier run of `compare --drift` on these inputs says which others belong here.
            let mut drifts = entries.iter().rev().filter_map(|it| it.drift.clone());
            drifts.find(|start| start.key == line.basis.key).unwrap_or(BaselineStart {
                id: String::new(),
                key: line.basis.key.clone(),
                counts: blessed.map(Counts::from).unwrap_or_default(),
            })
        });
        let recording = recording.as_ref();
        tracks.push(Track::of(
            &WantedBaseline { case, agent, model, start: &start, recording },
            entries,
        ));
    }
    tracks
}

/// The recording that has the trials of `evidence`, if it is still there.
fn recording_of(project: &Project, evidence: &Evidence) -> Option<Recording> {
    let recording = Recording::read(&evidence.recording(project)?).ok()??;
    (!evidence.is_behind(&recording)).then_some(recording)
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

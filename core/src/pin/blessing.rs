//! One bless, from choosing its subjects to writing the lock.
//!
//! A `Blessing` chooses the subjects, its caller runs their tests, and `conclude` writes the lock.
//! `refusal` decides on each subject.

use std::collections::{BTreeMap, BTreeSet};

use indexmap::IndexMap;

use super::due::due;
use super::lock::{Pin, content_of, hash_of_words};
use super::renewal::Renewal;
use super::survey::{Witnesses, find, survey_with};
use super::unseen::{note_harmless_edits, older_recordings};
use super::{
    Evidence, FailedCase, Leniency, Lock, PinReport, PinState, Refusal, Subject, SubjectKind,
    TestResults, deferrals, refusal,
};
use crate::case::Case;
use crate::error::{Error, Result};
use crate::project::{Mode, Options, Project};
use crate::recording::Recording;
use crate::util::text::{base_name, clip};

pub struct Blessing<'a> {
    project: &'a Project,
    lock: Lock,
    witnesses: Witnesses,
    /// All that the project has which can be pinned.
    known: Vec<PinReport>,
    /// Those of them that this bless is about.
    pub chosen: Vec<PinReport>,
    are_named: bool,
    /// Whether stale recordings are made again.
    records: bool,
    pub leniency: Leniency,
}

/// What a bless did.
#[derive(Default)]
pub struct Blessed {
    /// Each new pin, with the evidence that this bless gave it.
    pub pinned: Vec<(PinReport, Vec<Evidence>)>,
    /// The names of pins whose subject is gone.
    pub dropped: Vec<String>,
    /// The pins that only gained a deferral.
    pub deferred: Vec<PinReport>,
    /// The names of deleted files that recordings no longer have.
    pub settled: Vec<String>,
    /// By the subject's name.
    pub refused: Vec<(String, Error)>,
    pub notes: Vec<String>,
}

impl<'a> Blessing<'a> {
    /// It starts with every subject chosen.
    pub fn new(project: &'a Project, cases: &[Case]) -> Result<Self> {
        let lock = Lock::read(project)?;
        let witnesses = Witnesses::of(project, cases)?;
        let known = survey_with(project, &lock, cases, &witnesses)?;
        Ok(Self {
            witnesses,
            chosen: known.clone(),
            are_named: false,
            records: false,
            leniency: Leniency {
                allows_scripted: project.config.allow_scripted,
                ..Leniency::default()
            },
            project,
            lock,
            known,
        })
    }

    pub fn choose_all(&mut self) {
        self.chosen.clone_from(&self.known);
    }

    pub fn choose_due(&mut self, cases: &[Case], options: &Options) -> Result<()> {
        self.records = options.mode == Some(Mode::Record);
        let older = older_recordings(self.project, &self.lock, &self.witnesses);
        let also = older.into_iter().map(|it| it.subject).collect();
        self.chosen = due(self.project, &self.lock, &self.known, also, cases, options)?;
        Ok(())
    }

    pub fn choose_named(&mut self, names: &[String]) -> Result<()> {
        let found = names.iter().map(|name| find(self.project, &self.known, name).cloned());
        self.chosen = found.collect::<Result<_>>()?;
        self.are_named = true;
        Ok(())
    }

    /// Those of `cases` that test a chosen subject. For a deferral or a deletion, also those whose
    /// recordings can have its text all the same.
    pub fn covering(&self, cases: &[Case]) -> Vec<Case> {
        let is_needed = |case: &&Case| {
            self.chosen.iter().any(|pin| self.witnesses.covers(case.name(), &pin.name))
                || self.may_have_recorded_one(case)
        };
        cases.iter().filter(is_needed).cloned().collect()
    }

    /// A trigger set lists its rivals, and a plugin all its skills. Nothing says who had a subject that
    /// is gone.
    fn may_have_recorded_one(&self, case: &Case) -> bool {
        let has_other_skills = !case.import.rivals.is_empty()
            || self.witnesses.subjects_of(case.name()).iter().any(|it| !it.left_out.is_empty());
        let may_have = |pin: &PinReport| {
            let is_about_deferral = self.leniency.deferral.is_some() || !pin.deferred.is_empty();
            if pin.state == PinState::Missing {
                is_about_deferral || self.records
            } else {
                is_about_deferral && pin.kind == SubjectKind::Skill && has_other_skills
            }
        };
        self.chosen.iter().any(may_have) && Recording::is_any_of(self.project, case.name())
    }

    /// A deferral needs every old recording to pass, also those of cases that test other subjects.
    fn refusals_by_other_cases(&self, results: &TestResults) -> Vec<(String, Error)> {
        let mut failed = results.failed.clone();
        failed.retain(|FailedCase { evidence, .. }| {
            let covers = |pin: &PinReport| self.witnesses.covers(&evidence.case, &pin.name);
            !evidence.from_rust && !self.chosen.iter().any(covers)
        });
        if self.leniency.deferral.is_none() || failed.is_empty() {
            return Vec::new();
        }
        let refusal = Refusal::FailedCases(failed);
        self.chosen.iter().map(|pin| (pin.name.clone(), refusal.to_error(pin, true))).collect()
    }

    /// Pins each chosen subject that `results` vouch for, and drops the pins of those that are gone.
    pub fn conclude(&self, results: &TestResults) -> Result<Blessed> {
        let refused = self.refusals_by_other_cases(results);
        let mut blessed = Blessed { refused, ..Blessed::default() };
        if !blessed.refused.is_empty() {
            return Ok(blessed);
        }
        let mut subjects = IndexMap::new();
        for pin in &self.chosen {
            if pin.state == PinState::Missing {
                blessed.dropped.push(pin.name.clone());
            } else if !pin.is_deletion {
                subjects.insert(&pin.name, pin.kind);
            }
        }
        // Only Rust tests know which instruction files they use.
        let used = results.passed.iter().flat_map(|case| &case.subjects);
        let unforeseen =
            used.filter(|subject| self.known.iter().all(|pin| pin.name != subject.name));
        subjects.extend(unforeseen.map(|subject| (&subject.name, subject.kind)));

        // Another bless may have added evidence while the tests ran.
        let _held = Lock::hold(self.project)?;
        let mut lock = Lock::read(self.project)?;
        let mut uncovered = Vec::new();
        for (name, kind) in subjects {
            let subject = Subject::current(self.project, name, kind)?;
            let known = self.known.iter().find(|pin| pin.name == *name);
            if let Some(known) = known.filter(|_| !results.has_case_for(name)) {
                // Other tests gave this pin its evidence, and it still holds.
                if known.state.is_current() {
                    continue;
                }
                if known.state == PinState::Unpinned
                    && kind == SubjectKind::Instructions
                    && !self.are_named
                    && !results.shown_faulty.contains(&subject)
                {
                    uncovered.push(name.as_str());
                    continue;
                }
            }
            let trimmed = trimmed_hashes(self.project, &subject)?;
            match self.renew(&subject, trimmed, lock.pins.get(name), results) {
                Ok((pin, evidence)) => {
                    let report = PinReport::of(&subject, Some(&pin), |_| false);
                    blessed.notes.extend(self.notes_on(&report, &pin));
                    blessed.pinned.push((report, evidence));
                    lock.pins.insert(name.clone(), pin);
                }
                Err(refusal) => {
                    let is_deferring = self.leniency.deferral.is_some();
                    let error = refusal.to_error(&self.lock.report(&subject), is_deferring);
                    blessed.refused.push((name.clone(), error));
                }
            }
        }
        if !uncovered.is_empty() {
            blessed.notes.push(format!(
                "no case in this run covers {}; `skilljig verify` fails until you add a case, or \
                 list the name under `exclude` in skilljig.toml",
                clip(&uncovered.join(", "), 400)
            ));
        }
        // Those that were tested come last, where the user looks.
        blessed.refused.sort_by_key(|(name, _)| results.has_case_for(name));
        self.update_other_pins(&mut lock, results, &mut blessed);
        let renewed = BTreeSet::from_iter(blessed.pinned.iter().map(|(pin, _)| pin.name.as_str()));
        note_harmless_edits(self.project, &mut lock, results, |name| renewed.contains(name));
        let Blessed { pinned, dropped, deferred, settled, .. } = &blessed;
        if pinned.len() + dropped.len() + deferred.len() + settled.len() > 0 {
            for (agent, cli) in &results.clis {
                lock.agents.entry(agent.clone()).or_insert(cli.clone()).update(cli);
            }
            lock.write(self.project)?;
        }
        Ok(blessed)
    }

    /// Drops the pins of what is gone, and makes and ends the deferrals that no renewal has.
    fn update_other_pins(&self, lock: &mut Lock, results: &TestResults, blessed: &mut Blessed) {
        // A deletion has no cases of its own that could refuse it, so it waits until all pass.
        if self.leniency.deferral.is_some() && !results.failed.is_empty() {
            blessed.dropped.clear();
            return;
        }
        lock.pins.retain(|name, _| !blessed.dropped.contains(name));
        blessed.settled = deferrals::settle_deletions(self.project, lock, results);
        let Some(reason) = &self.leniency.deferral else { return };
        let is_current =
            |name: &str| self.known.iter().any(|pin| pin.name == name && pin.state.is_current());
        for name in deferrals::add_remaining(lock, results, reason, is_current) {
            let pin = &lock.pins[&name];
            blessed.deferred.push(match Subject::current(self.project, &name, pin.kind) {
                Ok(subject) if !pin.is_deletion() => lock.report(&subject),
                _ => PinReport::of_gone(&name, pin),
            });
        }
    }

    /// The new pin, and the evidence that `results` give it.
    fn renew(
        &self,
        subject: &Subject,
        trimmed: BTreeMap<String, String>,
        old: Option<&Pin>,
        results: &TestResults,
    ) -> Result<(Pin, Vec<Evidence>), Refusal> {
        let leniency = &self.leniency;
        let evidence = refusal::decide(subject, results, &self.lock, leniency.drops_missing)?;
        let exercise = results.exercise_of(subject);
        let unseen_edits = results.unseen_edits.iter();
        let unseen_edits =
            unseen_edits.filter(|it| it.subject == subject.name && !it.is_deletion).collect();
        let renewal = Renewal {
            subject,
            old,
            evidence: evidence.clone(),
            exercise,
            trimmed,
            unseen_edits,
            leniency,
        };
        Ok((renewal.pin(self.project, |it| self.witnesses.have_lost(&subject.name, it))?, evidence))
    }

    /// On the old evidence that the new `pin` lacks.
    fn notes_on(&self, report: &PinReport, pin: &Pin) -> Vec<String> {
        let mut notes = Vec::new();
        if report.state == PinState::Outdated {
            notes.push(format!("{report}; {}", report.advice_on_outdated_runs()));
        }
        let old = self.lock.evidence(&report.name).iter();
        for (agent, model) in BTreeSet::from_iter(old.map(|it| (&it.agent, &it.model))) {
            if pin.evidence.iter().all(|it| (&it.agent, &it.model) != (agent, model)) {
                notes.push(format!(
                    "{}: the pin no longer includes trials of {agent} with {model}",
                    report.name
                ));
            }
        }
        notes
    }
}

/// See `trimmed` in a [`Pin`].
fn trimmed_hashes(project: &Project, subject: &Subject) -> Result<BTreeMap<String, String>> {
    let mut hashes = BTreeMap::new();
    for (path, file) in subject.content(project)?.iter() {
        // A single file is in its bundle under the empty path.
        let path = if path.is_empty() { base_name(&subject.name) } else { path };
        if let Some(digest) = subject.files.get(path).filter(|_| !subject.left_out.contains(path)) {
            let words = Some(hash_of_words(file)).filter(|words| words != content_of(digest));
            hashes.extend(words.map(|words| (path.to_owned(), words)));
        }
    }
    Ok(hashes)
}

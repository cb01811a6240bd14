//! One bless, from choosing its subjects to writing the lock.
//!
//! A `Blessing` chooses the subjects, its caller runs their tests, and `conclude` writes the lock.
//! `refusal` decides on each subject.

use indexmap::IndexMap;

use super::due::due;
use super::{
    Coverage, Evidence, Lock, PinReport, PinState, Subject, SubjectKind, SubjectUse, TestResults,
    refusal, survey,
};
use crate::case::Case;
use crate::error::{Error, Result};
use crate::project::{Options, Project, relative_path};
use crate::util::text::{clip, pattern, suggestion};

pub struct Blessing<'a> {
    project: &'a Project,
    lock: Lock,
    /// All that the project has which can be pinned.
    known: Vec<PinReport>,
    /// Those of them that this bless is about.
    pub chosen: Vec<PinReport>,
    /// Whether a pin may forget Rust tests that did not run.
    pub drops_missing_tests: bool,
}

/// What a bless did.
#[derive(Default)]
pub struct Blessed {
    pub pinned: Vec<(Subject, Vec<Evidence>)>,
    /// The names of pins whose subject is gone.
    pub dropped: Vec<String>,
    /// By the subject's name.
    pub refused: Vec<(String, Error)>,
    pub notes: Vec<String>,
}

impl<'a> Blessing<'a> {
    /// It starts with every subject chosen.
    pub fn new(project: &'a Project, cases: &[Case]) -> Result<Self> {
        let lock = Lock::read(project)?;
        let known = survey(project, &lock, cases)?;
        Ok(Self { project, lock, chosen: known.clone(), known, drops_missing_tests: false })
    }

    pub fn choose_due(&mut self, cases: &[Case], options: &Options) -> Result<()> {
        self.chosen = due(self.project, &self.lock, &self.known, cases, options)?;
        Ok(())
    }

    pub fn choose_named(&mut self, names: &[String]) -> Result<()> {
        self.chosen = names.iter().map(|name| self.find(name)).collect::<Result<_>>()?;
        Ok(())
    }

    fn find(&self, name: &str) -> Result<PinReport> {
        let as_skill = Subject::current(self.project, name, SubjectKind::Skill).map(|it| it.name);
        let mut meanings = Vec::from_iter(as_skill.into_iter().chain(relative_path(name)));
        meanings.push(name.to_owned());
        self.known.iter().find(|pin| meanings.contains(&pin.name)).cloned().ok_or_else(|| {
            Error::input(format!("there is no skill or instruction file `{name}`"))
                .remedy(suggestion(name, self.known.iter().map(|pin| &pin.name)))
        })
    }

    /// Those of `cases` that test a chosen subject.
    pub fn covering(&self, cases: Vec<Case>) -> Result<Vec<Case>> {
        let mut coverage = Coverage::new(self.project);
        let mut covering = Vec::new();
        for case in cases {
            let tested = coverage.tested_by(&case).map_err(|mistake| case.locate(mistake))?;
            if tested.iter().any(|subject| self.chosen.iter().any(|pin| pin.name == subject.name)) {
                covering.push(case);
            }
        }
        Ok(covering)
    }

    /// Pins each chosen subject that `results` vouch for, and drops the pins of those that are gone.
    pub fn conclude(&self, results: &TestResults) -> Result<Blessed> {
        let mut blessed = Blessed::default();
        let mut subjects = IndexMap::new();
        for pin in &self.chosen {
            if pin.state == PinState::Missing {
                blessed.dropped.push(pin.name.clone());
            } else {
                subjects.insert(&pin.name, pin.kind);
            }
        }
        // Only Rust tests know which instruction files they use.
        let used = results.passed.iter().flat_map(|case| &case.subjects);
        let unforeseen =
            used.filter(|subject| self.known.iter().all(|pin| pin.name != subject.name));
        subjects.extend(unforeseen.map(|subject| (&subject.name, subject.kind)));

        for (name, kind) in subjects {
            let subject = Subject::current(self.project, name, kind)?;
            // Other tests gave this pin its evidence, and it still holds.
            if !results.has_case_for(name)
                && self.known.iter().any(|pin| pin.name == *name && pin.state.is_current())
            {
                continue;
            }
            match refusal::decide(&subject, results, &self.lock, self.drops_missing_tests) {
                Ok(evidence) => {
                    let exercise = results.exercise_of(&subject);
                    blessed
                        .notes
                        .extend(exercise.and_then(|it| self.note_on_unused_changes(&subject, &it)));
                    blessed.notes.extend(self.note_on_other_kind_of_test(&subject, &evidence));
                    blessed.pinned.push((subject, evidence));
                }
                Err(refusal) => {
                    let error = refusal.to_error(&self.lock.report(&subject));
                    blessed.refused.push((name.clone(), error));
                }
            }
        }
        // Those that were tested come last, where the user looks.
        blessed.refused.sort_by_key(|(name, _)| results.has_case_for(name));
        if !blessed.pinned.is_empty() || !blessed.dropped.is_empty() {
            Lock::update(self.project, |lock| {
                lock.pins.retain(|name, _| !blessed.dropped.contains(name));
                for (subject, evidence) in &blessed.pinned {
                    lock.pin(self.project, subject, evidence.clone());
                }
            })?;
        }
        Ok(blessed)
    }

    /// One bless runs case files or Rust tests, and a changed subject loses the evidence of the others.
    fn note_on_other_kind_of_test(&self, subject: &Subject, new: &[Evidence]) -> Option<String> {
        let is_left_behind = |old: &&Evidence| new.iter().all(|new| new.from_rust != old.from_rust);
        let lost = self.lock.evidence(&subject.name).iter().find(is_left_behind)?;
        let (tests, command) =
            if lost.from_rust { ("Rust tests", " -- cargo test") } else { ("case files", "") };
        (self.lock.report(subject).state == PinState::Changed).then(|| {
            format!(
                "{}: its {tests} have not run on this change; run `skilljig bless{command}` too",
                subject.name
            )
        })
    }

    fn note_on_unused_changes(&self, subject: &Subject, exercise: &SubjectUse) -> Option<String> {
        let mut unused = self.lock.changed_files(subject);
        // A CLI reads its settings unseen.
        unused.retain(|file| {
            !exercise.used.contains(*file) && !pattern!(r"\.(json|toml|ya?ml)$").is_match(file)
        });
        if unused.is_empty() {
            return None;
        }
        let files = clip(&unused.join(", "), 400);
        Some(format!("{}: no trial was seen to use {files}, which changed", subject.name))
    }
}

//! What the tests of one bless said: the cases that passed, and those that did not.

use super::{Evidence, PassedCase, Subject, SubjectUse};
use crate::error::{Error, ErrorKind};

#[derive(Default)]
pub(crate) struct TestResults {
    pub passed: Vec<PassedCase>,
    /// Why a case did not pass, with what it tests.
    pub failed: Vec<(Error, Vec<Subject>)>,
    /// What the cases test that are meant or known to fail. They neither earn a pin nor stop one.
    pub shown_faulty: Vec<Subject>,
    /// The ids of those cases.
    pub without_evidence: Vec<String>,
}

impl TestResults {
    /// Whether no case tests any skill or instruction file.
    pub fn is_on_nothing(&self) -> bool {
        self.passed.iter().all(|case| case.subjects.is_empty())
            && self.failed.iter().all(|(_, subjects)| subjects.is_empty())
            && self.shown_faulty.is_empty()
    }

    /// Whether any case, passed or not, tests the subject called `name`.
    pub(super) fn has_case_for(&self, name: &str) -> bool {
        let of_passed = self.passed.iter().flat_map(|case| &case.subjects);
        let of_failed = self.failed.iter().flat_map(|(_, subjects)| subjects);
        of_passed.chain(of_failed).any(|subject| subject.name == name)
    }

    /// The gravest reason for which a case of the subject called `name` did not pass.
    pub(super) fn failure_of(&self, name: &str) -> Option<&Error> {
        let failed =
            self.failed.iter().filter(|(_, subjects)| subjects.iter().any(|it| it.name == name));
        failed.map(|(error, _)| error).min_by_key(|error| match error.kind() {
            ErrorKind::Input | ErrorKind::Failed => 0,
            ErrorKind::Unmeasured => 1,
            ErrorKind::Stale => 2,
        })
    }

    /// What the trials that passed did with `subject`. `None` if an earlier release ran them all.
    pub(super) fn exercise_of(&self, subject: &Subject) -> Option<SubjectUse> {
        let trials = self.passed_on(subject).flat_map(|case| &case.exercises);
        SubjectUse::of_all(trials.filter_map(|trial| trial.get(&subject.name)))
    }

    /// One entry for each case that passed on exactly this content.
    pub(super) fn evidence_for(&self, subject: &Subject) -> Vec<Evidence> {
        let mut all: Vec<Evidence> = Vec::new();
        for PassedCase { evidence, .. } in self.passed_on(subject) {
            // One Rust test may run many trials.
            let is_same_case = |known: &&mut Evidence| {
                **known
                    == Evidence { passed: known.passed, trials: known.trials, ..evidence.clone() }
            };
            match all.iter_mut().find(is_same_case) {
                Some(known) => {
                    known.passed += evidence.passed;
                    known.trials += evidence.trials;
                }
                None => all.push(evidence.clone()),
            }
        }
        all
    }

    fn passed_on(&self, subject: &Subject) -> impl Iterator<Item = &PassedCase> {
        self.passed.iter().filter(move |case| case.subjects.contains(subject))
    }
}

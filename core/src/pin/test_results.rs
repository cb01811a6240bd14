//! What the tests of one bless said: the cases that passed, and those that did not.

use super::{Evidence, PassedCase, Subject, SubjectUse};
use crate::error::{Error, ErrorKind};

#[derive(Default)]
pub struct TestResults {
    pub passed: Vec<PassedCase>,
    pub failed: Vec<FailedCase>,
    /// What the cases test that are meant or known to fail. They neither earn a pin nor stop one.
    pub shown_faulty: Vec<Subject>,
    /// The ids of those cases.
    pub without_evidence: Vec<String>,
}

pub struct FailedCase {
    /// Why it did not pass.
    pub error: Error,
    pub subjects: Vec<Subject>,
    pub from_rust: bool,
}

impl FailedCase {
    fn gravity(&self) -> u8 {
        match self.error.kind() {
            ErrorKind::Stale => 0,
            ErrorKind::Unmeasured => 1,
            ErrorKind::Input | ErrorKind::Failed => 2,
        }
    }
}

impl TestResults {
    /// Whether no case tests any skill or instruction file.
    pub fn is_on_nothing(&self) -> bool {
        self.passed.iter().all(|case| case.subjects.is_empty())
            && self.failed.iter().all(|case| case.subjects.is_empty())
            && self.shown_faulty.is_empty()
    }

    /// The error of a bless that pins nothing for this `cause`, with the cases that did not pass.
    pub fn refusal_of_all(&self, cause: String) -> Error {
        let of_cases = self.failed.iter().map(|case| case.error.cause());
        let refusal =
            Error::failed(Vec::from_iter([&*cause].into_iter().chain(of_cases)).join("\n"));
        match self.failed.iter().find_map(|case| case.error.help()) {
            Some(remedy) => refusal.remedy(remedy),
            None => refusal,
        }
    }

    /// Whether any case, passed or not, tests the subject called `name`.
    pub(super) fn has_case_for(&self, name: &str) -> bool {
        let of_passed = self.passed.iter().flat_map(|case| &case.subjects);
        let of_failed = self.failed.iter().flat_map(|case| &case.subjects);
        of_passed.chain(of_failed).any(|subject| subject.name == name)
    }

    /// The cases of the subject called `name` that did not pass, for the gravest reason that any has.
    pub(super) fn failures_of(&self, name: &str) -> Vec<&FailedCase> {
        let mut failed = Vec::from_iter(&self.failed);
        failed.retain(|case| case.subjects.iter().any(|subject| subject.name == name));
        let gravest = failed.iter().map(|case| case.gravity()).max();
        failed.retain(|case| Some(case.gravity()) == gravest);
        failed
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
                let Evidence { passed, trials, ungraded, discarded, .. } = **known;
                **known == Evidence { passed, trials, ungraded, discarded, ..evidence.clone() }
            };
            match all.iter_mut().find(is_same_case) {
                Some(known) => {
                    known.passed += evidence.passed;
                    known.trials += evidence.trials;
                    known.ungraded += evidence.ungraded;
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

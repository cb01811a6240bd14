//! What the tests of one bless said: the cases that passed, and those that did not.

use super::{Evidence, Exercises, Subject, SubjectUse, UsedFiles};
use crate::error::ErrorKind;
use crate::recording::UnseenEdit;

#[derive(Default)]
pub struct TestResults {
    pub passed: Vec<PassedCase>,
    pub failed: Vec<FailedCase>,
    /// What the cases test that are meant or known to fail. They neither earn a pin nor stop one.
    pub shown_faulty: Vec<Subject>,
    /// The ids of those cases.
    pub without_evidence: Vec<String>,
    /// The edits that replays went past, whichever subjects their cases test.
    pub unseen_edits: Vec<UnseenEdit>,
    /// The CLI on which each agent passed a case.
    pub clis: crate::project::LockedClis,
}

/// A case that passed, and the exact content that it ran on.
pub struct PassedCase {
    pub subjects: Vec<Subject>,
    pub evidence: Evidence,
    /// One for each trial that passed.
    pub exercises: Vec<Exercises>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct FailedCase {
    pub subjects: Vec<Subject>,
    /// Its id and its counts of trials.
    pub evidence: Evidence,
    pub failure: CaseFailure,
}

/// Why a case did not pass.
#[derive(Clone, Debug, PartialEq)]
pub enum CaseFailure {
    StaleRecording,
    /// Its recording is fresh, and has too few trials for a verdict.
    TooFewTrials,
    Unmeasured {
        cause: String,
        /// `None` if no trial broke, as when the case could not start.
        command_to_show: Option<String>,
    },
    Failed(FailedTrials),
}

/// What the user needs to decide what to do about a case whose trials failed.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct FailedTrials {
    pub is_unstable: bool,
    /// By the trial's number.
    pub reasons: Vec<(usize, String)>,
    pub is_critical: bool,
    pub has_fixed_count: bool,
    pub command_to_show: String,
    /// Set if more trials could still decide the case.
    pub command_to_decide: Option<String>,
}

impl CaseFailure {
    pub(super) fn kind(&self) -> ErrorKind {
        match self {
            Self::StaleRecording | Self::TooFewTrials => ErrorKind::Stale,
            Self::Unmeasured { .. } => ErrorKind::Unmeasured,
            Self::Failed(_) => ErrorKind::Failed,
        }
    }

    fn severity(&self) -> u8 {
        match self {
            Self::StaleRecording | Self::TooFewTrials => 0,
            Self::Unmeasured { .. } => 1,
            Self::Failed(_) => 2,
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

    /// Whether any case, passed or not, tests the subject called `name`.
    pub(super) fn has_case_for(&self, name: &str) -> bool {
        let of_passed = self.passed.iter().flat_map(|case| &case.subjects);
        let of_failed = self.failed.iter().flat_map(|case| &case.subjects);
        of_passed.chain(of_failed).any(|subject| subject.name == name)
    }

    /// The cases of the subject called `name` that did not pass, for the most severe reason.
    pub(super) fn failures_of(&self, name: &str) -> Vec<FailedCase> {
        let tests_it = |case: &&FailedCase| case.subjects.iter().any(|it| it.name == name);
        let mut failed = Vec::from_iter(self.failed.iter().filter(tests_it).cloned());
        let most_severe = failed.iter().map(|case| case.failure.severity()).max();
        failed.retain(|case| Some(case.failure.severity()) == most_severe);
        failed
    }

    /// What the trials that passed did with `subject`. `None` if all are counterexamples.
    pub(super) fn exercise_of(&self, subject: &Subject) -> Option<SubjectUse> {
        let trials = self.passed_on(subject).flat_map(|case| &case.exercises);
        SubjectUse::of_all(trials.filter_map(|trial| trial.get(&subject.name)))
    }

    /// One entry for each case that passed on exactly this content. A case that is about something else
    /// counts only if it used the subject, or if no other does.
    pub(super) fn evidence_for(&self, subject: &Subject) -> Vec<Evidence> {
        let mut cases: Vec<(Evidence, Vec<&SubjectUse>)> = Vec::new();
        for PassedCase { evidence, exercises, .. } in self.passed_on(subject) {
            let uses = exercises.iter().filter_map(|trial| trial.get(&subject.name));
            // One Rust test may run many trials.
            let is_same_case = |(known, _): &&mut (Evidence, _)| {
                let Evidence { passed, trials, ungraded, discarded, .. } = *known;
                *known == Evidence { passed, trials, ungraded, discarded, ..evidence.clone() }
            };
            match cases.iter_mut().find(is_same_case) {
                Some((known, its_uses)) => {
                    known.passed += evidence.passed;
                    known.trials += evidence.trials;
                    known.ungraded += evidence.ungraded;
                    its_uses.extend(uses);
                }
                None => cases.push((evidence.clone(), uses.collect())),
            }
        }
        let mut relevant = Vec::new();
        let mut others = Vec::new();
        for (evidence, uses) in cases {
            let exercise = SubjectUse::of_all(uses);
            let is_pinned = |file: &String| !subject.left_out.contains(file);
            let used = exercise.as_ref().and_then(|it| UsedFiles::of(it, is_pinned));
            let is_beside_the_point =
                exercise.is_some_and(|it| it.is_incidental) && used == Some(UsedFiles::default());
            if is_beside_the_point { &mut others } else { &mut relevant }
                .push(Evidence { used, ..evidence });
        }
        if relevant.is_empty() { others } else { relevant }
    }

    fn passed_on(&self, subject: &Subject) -> impl Iterator<Item = &PassedCase> {
        self.passed.iter().filter(move |case| case.subjects.contains(subject))
    }
}

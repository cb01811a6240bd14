//! A subject's mutants and their fates: the document that `mutate --json` prints.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Operator;
use super::mutant::Mutant;
use super::target::{Target, editable_text, is_markdown};
use crate::error::{Error, ErrorKind, Result};
use crate::input::bundle::FileKind;
use crate::suite::{Amount, CaseResult, Exit, Header, Selection};
use crate::util::stored::is_default;
use crate::verdict::Verdict;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "lowercase")]
pub(crate) enum MutantOutcome {
    Caught,
    Survived,
    Inconclusive,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Mutation {
    #[serde(flatten)]
    pub header: Header,
    pub subject: String,
    /// Whether a survivor fails the run.
    pub strict: bool,
    /// Whether mutants were tried in groups first, and only by the cases that reached them.
    #[serde(default)]
    pub screened: bool,
    #[serde(flatten)]
    pub forecast: Amount,
    /// The trials of the groups, which no mutant lists.
    #[serde(default)]
    pub screening_trials: usize,
    /// The covering cases, on the subject as it is.
    pub baseline: Vec<CaseResult>,
    pub mutants: Vec<Tried>,
    /// The text of each file that has a mutant.
    pub texts: BTreeMap<String, String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Tried {
    /// Its place among all mutants of the subject, from 1.
    pub number: usize,
    #[serde(flatten)]
    pub mutant: Mutant,
    /// `None` in a list of what would be tried.
    pub outcome: Option<MutantOutcome>,
    /// What caught it, or why that is not known.
    pub reason: Option<String>,
    /// Whether it is inconclusive because trials could not be graded.
    #[serde(default, skip_serializing_if = "is_default")]
    pub ungraded: bool,
    /// Whether it survived because no trial reached its text.
    #[serde(default, skip_serializing_if = "is_default")]
    pub unreached: bool,
    /// Its file's path in the subject.
    #[serde(skip)]
    pub(super) path: String,
    pub cases: Vec<CaseResult>,
}

impl Mutation {
    pub(super) fn of(target: &Target, selection: &Selection) -> Result<Self> {
        let mut mutants = Vec::new();
        let mut texts = BTreeMap::new();
        let mut header = Header { notes: target.notes.clone(), ..Header::default() };
        for (path, file) in target.files.iter() {
            let shown = target.shown(path);
            // With LF line ends, so that every checkout has the same mutants.
            let text = match editable_text(&shown, file) {
                Ok(text) => text.replace("\r\n", "\n"),
                Err(note) => {
                    let would_have_mutants = is_markdown(&shown) || file.is_script(&shown);
                    header.notes.extend(would_have_mutants.then_some(note));
                    continue;
                }
            };
            let found = Mutant::all(&shown, &text, file.kind == FileKind::Executable);
            texts.extend((!found.is_empty()).then(|| (shown, text.clone())));
            mutants.extend(found.into_iter().map(|mutant| (path.to_owned(), mutant)));
        }
        let untried = |(number, (path, mutant))| Tried {
            path,
            unreached: false,
            number,
            mutant,
            outcome: None,
            reason: None,
            ungraded: false,
            cases: Vec::new(),
        };
        let mut mutants = Vec::from_iter((1..).zip(mutants).map(untried));
        let wanted = &selection.operators;
        mutants.retain(|it| wanted.is_empty() || wanted.contains(&it.mutant.operator.to_string()));
        if mutants.is_empty() {
            let notes = header.notes.join("\n");
            let cause = format!("{} has nothing to mutate\n{notes}", target.subject.name);
            return Err(Error::input(cause.trim_end())
                .remedy("mutants are made of Markdown files and scripts; check --operator"));
        }
        Ok(Self {
            header,
            subject: target.subject.name.clone(),
            strict: selection.options.strict,
            screened: selection.screens,
            forecast: Amount::default(),
            screening_trials: 0,
            baseline: Vec::new(),
            mutants,
            texts,
        })
    }

    pub(super) fn has_rewordings(&self) -> bool {
        self.mutants.iter().any(|it| it.mutant.operator != Operator::BreakScript)
    }

    pub fn count(&self, outcome: MutantOutcome) -> usize {
        self.mutants.iter().filter(|it| it.outcome == Some(outcome)).count()
    }

    /// Sets the exit code that the results call for.
    pub fn conclude(&mut self) {
        for case in self.baseline.iter().filter(|case| case.verdict != Verdict::Pass) {
            let kind = match case.verdict {
                Verdict::Error => ErrorKind::Unmeasured,
                Verdict::Stale => ErrorKind::Stale,
                _ => ErrorKind::Failed,
            };
            let message = format!(
                "the cases of {} must pass before it is mutated, but {} does not pass",
                self.subject, case.id
            );
            self.header.fail(&Error::new(kind, message));
        }
        if self.mutants.iter().any(|tried| tried.ungraded) {
            self.header.raise(Exit::Unmeasured);
        }
        if self.strict && self.count(MutantOutcome::Survived) > 0 {
            self.header.raise(Exit::Failed);
        }
    }
}

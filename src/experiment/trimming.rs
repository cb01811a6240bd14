//! What `trim` found: the document that `trim --json` prints.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::no_worse::Proof;
use super::search::Found;
use super::texts::Text;
use crate::suite::{CaseResult, Header};
use crate::util::text::{BYTES_PER_TOKEN, pattern};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "lowercase")]
pub(crate) enum TrimVerdict {
    Safe,
    Inconclusive,
    #[default]
    Nothing,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Trimming {
    #[serde(flatten)]
    pub header: Header,
    pub subject: String,
    pub verdict: TrimVerdict,
    /// Whether the shorter text was shown to be worse. It then gets no patch.
    pub is_worse: bool,
    pub margin: f64,
    pub patch: Option<PathBuf>,
    #[serde(skip)]
    pub(super) diff: String,
    /// Of the files that trials were sent.
    pub tokens_before: usize,
    pub tokens_after: usize,
    pub trials: usize,
    pub parts: Vec<TrimmedPart>,
    /// The fresh trials of each case.
    pub confirmation: Vec<ConfirmedCase>,
    /// Files that no trial was sent. They stay as they are.
    pub unreached: Vec<String>,
    /// The cases on the whole text.
    pub baseline: Vec<CaseResult>,
    /// Each file that has a part, as it is now.
    pub texts: BTreeMap<String, String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct TrimmedPart {
    pub file: String,
    pub line: usize,
    pub last_line: usize,
    pub fate: Fate,
    /// The cases for which it stays.
    pub cases: Vec<String>,
    /// Set if it goes, and someone may miss it all the same.
    pub undefended: Option<Undefended>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Fate {
    Removed,
    Needed,
    /// The trials ran out before it was told from its neighbours.
    Unsure,
    /// By the keep markers.
    Protected,
    /// It is the heading or the lead-in of a part that stays.
    Context,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "lowercase")]
pub(crate) enum Undefended {
    Prohibition,
    /// A command, a path, an address or a version, which no model can guess.
    Fact,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct ConfirmedCase {
    pub id: String,
    pub pairs: usize,
    pub original_passed: usize,
    pub shorter_passed: usize,
}

impl Undefended {
    fn of(text: &str) -> Option<Self> {
        let prohibition = pattern!(
            r"(?i)\b(never|(must|shall|should|may|do) not|(mustn|shouldn|don)['’]t|cannot|avoid|forbid\w*|prohibit\w*|not allowed|under no)\b|(?m)^\W*no\b"
        );
        let fact =
            pattern!(r"`|~~~|://|\w/\w|\w\.[a-z]{1,5}\b|\d\.\d|\d{3}|[A-Z]_[A-Z]|(^|\s)(@|--)\w");
        if prohibition.is_match(text) {
            Some(Self::Prohibition)
        } else {
            fact.is_match(text).then_some(Self::Fact)
        }
    }
}

impl Trimming {
    pub(super) fn new(subject: &str, margin: f64, notes: Vec<String>) -> Self {
        let header = Header { notes, ..Header::default() };
        Self { header, subject: subject.to_owned(), margin, ..Self::default() }
    }

    /// Takes in what was `found` in `texts`. `cases` are in the order of the search.
    pub(super) fn describe(&mut self, texts: &[&Text], found: &Found, cases: &[&CaseResult]) {
        let names = names_of(cases);
        for text in texts {
            self.tokens_before += text.outline.text.len().div_ceil(BYTES_PER_TOKEN);
            self.tokens_after += text.without(&found.removed).len().div_ceil(BYTES_PER_TOKEN);
            self.texts.insert(text.file.clone(), text.outline.text.clone());
            self.parts.extend(parts_of(text, found, &names));
        }
        let Some(test) = &found.confirmation else { return };
        self.verdict =
            if test.proof() == Proof::Safe { TrimVerdict::Safe } else { TrimVerdict::Inconclusive };
        self.is_worse = test.proof() == Proof::Worse;
        for (id, case) in names.into_iter().zip(&test.cases) {
            self.confirmation.push(ConfirmedCase {
                id,
                pairs: case.pairs.count(),
                original_passed: case.original.passed,
                shorter_passed: case.shorter.passed,
            });
        }
    }
}

/// A case that runs on several agents or models has those in its name.
fn names_of(cases: &[&CaseResult]) -> Vec<String> {
    let name = |case: &&CaseResult| match cases.iter().filter(|it| it.id == case.id).count() {
        1 => case.id.clone(),
        _ => format!("{} ({}, {})", case.id, case.agent, case.model),
    };
    cases.iter().map(name).collect()
}

fn parts_of(text: &Text, found: &Found, names: &[String]) -> Vec<TrimmedPart> {
    let lines = Vec::from_iter(text.outline.text.split_inclusive('\n'));
    let mut parts = Vec::new();
    for (number, part) in text.parts() {
        let needs = found.needs.get(&number).map_or(&[][..], Vec::as_slice);
        let is_needed = needs.iter().any(|need| need.is_sure);
        let mut undefended = None;
        let fate = if found.removed.contains(&number) {
            undefended = Undefended::of(&lines[part.lines.clone()].concat());
            Fate::Removed
        } else if part.is_protected {
            Fate::Protected
        } else if is_needed {
            Fate::Needed
        } else if needs.is_empty() {
            Fate::Context
        } else {
            Fate::Unsure
        };
        let telling = needs.iter().filter(|need| need.is_sure == is_needed);
        parts.push(TrimmedPart {
            file: text.file.clone(),
            line: part.lines.start + 1,
            last_line: part.lines.end,
            fate,
            cases: telling.map(|need| names[need.case].clone()).collect(),
            undefended,
        });
    }
    parts
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case("Don’t push to `main`.", Some(Undefended::Prohibition))]
    #[case("- No force pushes", Some(Undefended::Prohibition))]
    #[case("The staging database listens on 5433.", Some(Undefended::Fact))]
    #[case("Run `make check` first.", Some(Undefended::Fact))]
    #[case("1. Write clear code.", None)]
    fn prohibitions_and_facts_are_told_from_advice(
        #[case] text: &str,
        #[case] kind: Option<Undefended>,
    ) {
        assert_eq!(Undefended::of(text), kind);
    }
}

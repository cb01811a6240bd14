//! All files that `trim` may shorten, with their parts numbered through.

use std::ops::Range;

use super::outline::{Outline, Part};
use super::search::Parts;
use super::target::{Target, editable_text, is_markdown};
use crate::error::{Error, Result};
use crate::input::bundle::{canonical, slashed};
use crate::pin::SubjectKind;
use crate::util::text::unified_diff;

pub(super) struct Texts {
    pub files: Vec<Text>,
    /// On the cases and files that were left out.
    pub notes: Vec<String>,
}

pub(super) struct Text {
    /// In the subject.
    pub path: String,
    /// From the project's root, and through links, since git patches no link.
    pub file: String,
    pub outline: Outline,
    /// The numbers of its parts.
    pub numbers: Range<usize>,
}

impl Text {
    pub fn parts(&self) -> impl Iterator<Item = (usize, &Part)> {
        self.numbers.clone().zip(&self.outline.parts)
    }

    pub fn without(&self, removed: &Parts) -> String {
        self.outline.without(|part| removed.contains(&(self.numbers.start + part)))
    }
}

impl Texts {
    pub fn of(target: &Target) -> Result<Self> {
        let mut texts = Self { files: Vec::new(), notes: target.notes.clone() };
        let root = canonical(&target.project.root)?;
        for (path, content) in target.files.iter() {
            let shown = target.shown(path);
            let is_lone_text = target.subject.kind == SubjectKind::Instructions
                && path.is_empty()
                && (shown.ends_with(".txt") || shown.ends_with("rules"));
            if !is_markdown(&shown) && !is_lone_text {
                continue;
            }
            let real = canonical(&root.join(&shown))?;
            let file = real.strip_prefix(&root).map_or(shown.clone(), slashed);
            let text = match editable_text(&shown, content) {
                Ok(text) => text,
                Err(note) => {
                    texts.notes.push(note);
                    continue;
                }
            };
            if texts.files.iter().any(|other| other.file == file) {
                continue;
            }
            let outline = Outline::of(&shown, text)?;
            let first = texts.files.last().map_or(0, |last| last.numbers.end);
            let numbers = first..first + outline.parts.len();
            texts.files.push(Text { path: path.to_owned(), file, outline, numbers });
        }
        if texts.files.is_empty() {
            let cause =
                format!("{} has no text to trim\n{}", target.subject.name, texts.notes.join("\n"));
            return Err(Error::input(cause.trim_end())
                .remedy("name a skill or a Markdown file, saved as UTF-8"));
        }
        Ok(texts)
    }

    pub fn parents(&self) -> Vec<Option<usize>> {
        let mut parents = Vec::new();
        for text in &self.files {
            parents.extend(text.parts().map(|(_, part)| Some(text.numbers.start + part.parent?)));
        }
        parents
    }

    /// The path and the new text of each file that loses a part.
    pub fn without(&self, removed: &Parts) -> Vec<(String, String)> {
        self.losing(removed).map(|text| (text.path.clone(), text.without(removed))).collect()
    }

    pub fn patch(&self, removed: &Parts) -> String {
        let mut patch = String::new();
        for text in self.losing(removed) {
            // A tab ends a name that has spaces.
            let [old, new] = ["a", "b"].map(|side| format!("{side}/{}\t", text.file));
            patch += &unified_diff((&old, &text.outline.text), (&new, &text.without(removed)));
        }
        patch
    }

    fn losing(&self, removed: &Parts) -> impl Iterator<Item = &Text> {
        self.files.iter().filter(|text| removed.range(text.numbers.clone()).next().is_some())
    }
}

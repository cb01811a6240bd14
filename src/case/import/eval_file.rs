//! Telling the formats apart, and what they have in common.

use std::cell::Cell;
use std::path::{Path, PathBuf};

use serde_json::{Map, Value};

use super::{eval_md, evals_json, plugin, triggers};
use crate::case::Case;
use crate::error::{Error, Result};
use crate::input::skill::{SKILL_FILE, folder_name};
use crate::input::source::{Source, Word};
use crate::project::Project;

pub(super) type Fields = Map<String, Value>;

pub(in crate::case) fn is_eval_markdown(path: &Path) -> bool {
    ["eval.md", "prompt.md"].contains(&&*folder_name(path).to_lowercase())
}

/// An eval file, and the skill that it is about.
pub(super) struct EvalFile<'a> {
    pub project: &'a Project,
    pub path: &'a Path,
    pub source: &'a Source,
    /// Where the last case was found. Cases come in order, so the next is looked for from there.
    last_place: Cell<usize>,
}

/// The cases in `source`, or `None` if it is one of skilljig's own files.
pub(in crate::case) fn read(
    project: &Project,
    path: &Path,
    source: &Source,
) -> Result<Option<Vec<Case>>> {
    let import = EvalFile { project, path, source, last_place: Cell::new(0) };
    match &*folder_name(path).to_lowercase() {
        "eval.md" => return eval_md::read(&import).map(Some),
        // With both files, the case is read once, from case.yaml.
        "prompt.md" if path.with_file_name("case.yaml").exists() => return Ok(Some(Vec::new())),
        "prompt.md" => return plugin::read(&import, Fields::new()).map(Some),
        _ => {}
    }
    let document: Value = source.yaml()?;
    let keys = fields(&document);
    if ["schema_version", "execution", "graders"].iter().any(|key| keys.contains_key(*key)) {
        return plugin::read(&import, keys).map(Some);
    }
    let lists: Vec<&str> = ["evals", "cases", "queries"]
        .into_iter()
        .filter(|key| keys.get(*key).is_some_and(Value::is_array))
        .collect();
    if let [first, second, ..] = lists[..] {
        return Err(import
            .ambiguous(&format!("it has lists under both `{first}` and `{second}`"), "keep one"));
    }
    let list = lists.first().map_or(&document, |key| &keys[*key]);
    let entries: Vec<Fields> = crate::protocol::items(list).iter().map(fields).collect();
    let having = |key: &str| entries.iter().filter(|entry| entry.contains_key(key)).count();
    let foreign_keys = [
        "expected_output",
        "expectations",
        "assertions",
        "question",
        "ground_truth",
        "expected_behavior",
        "expected_skill",
    ];
    let is_named_so =
        path.file_stem().is_some_and(|stem| stem.eq_ignore_ascii_case("evals")) && list.is_array();
    let is_evals =
        lists == ["evals"] || is_named_so || foreign_keys.iter().any(|key| having(key) > 0);
    let cases = match (having("should_trigger"), having("checks") + having("turns")) {
        (0, 0) if is_evals => evals_json::read(&import, &keys, entries)?,
        (0, _) => return Ok(None),
        (labelled, 0) if labelled == entries.len() => triggers::read(&import, &keys, entries)?,
        _ => {
            return Err(import.ambiguous(
                "only some entries are trigger queries with `should_trigger`",
                "move those to a file of their own",
            ));
        }
    };
    Ok(Some(cases))
}

/// An object's fields, with their keys in lowercase.
pub(super) fn fields(value: &Value) -> Fields {
    value
        .as_object()
        .into_iter()
        .flatten()
        .map(|(key, value)| (key.to_lowercase(), value.clone()))
        .collect()
}

/// Removes `key`, so that what is left in the end is what was not understood.
pub(super) fn take(fields: &mut Fields, key: &str) -> Option<Value> {
    fields.shift_remove(key).filter(|value| !value.is_null())
}

/// Removes all of `keys`, and gives the first text or number among them.
pub(super) fn take_text(fields: &mut Fields, keys: &[&str]) -> Option<String> {
    let values: Vec<Value> = keys.iter().filter_map(|key| take(fields, key)).collect();
    values.iter().filter_map(text).next()
}

pub(super) fn text(value: &Value) -> Option<String> {
    let text =
        value.as_str().map(str::to_owned).or_else(|| value.as_number().map(ToString::to_string))?;
    (!text.trim().is_empty()).then_some(text)
}

/// A list, or one value that stands for a list of one.
pub(super) fn take_list(fields: &mut Fields, key: &str) -> Vec<Value> {
    match take(fields, key) {
        Some(Value::Array(items)) => items,
        other => Vec::from_iter(other),
    }
}

impl Case {
    pub(super) fn note_unread(&mut self, rest: &Fields) {
        self.import
            .notes
            .extend(rest.keys().map(|key| format!("`{key}` has no effect in skilljig")));
    }

    pub(super) fn cannot_honour(&mut self, what: impl Into<String>) {
        self.import.unsupported.push(what.into());
    }
}

impl EvalFile<'_> {
    pub fn ambiguous(&self, cause: &str, remedy: &str) -> Error {
        self.source
            .point_at(None, Error::input(format!("this file is ambiguous: {cause}")).remedy(remedy))
    }

    /// The skill that the file lies in, or else the one that it `names`.
    pub fn skill(&self, names: Option<String>) -> Result<PathBuf> {
        let mut folders = self.path.ancestors().skip(1).take(3);
        match (folders.find(|folder| folder.join(SKILL_FILE).exists()), names) {
            (Some(folder), _) => Ok(folder.to_owned()),
            (None, Some(name)) => {
                self.project.skill_folder(&name).map_err(|error| self.source.point_at(None, error))
            }
            (None, None) => match &self.project.skill_folders()[..] {
                [only] => Ok(only.clone()),
                _ => Err(self.ambiguous(
                    "it does not say which skill it tests",
                    "move it into the skill's folder, or name the skill in it",
                )),
            },
        }
    }

    /// How a case refers to a folder: by its skill's name if that finds it, else by its path.
    pub fn reference(&self, folder: &Path) -> Word {
        self.project.skill_reference(folder).into()
    }

    /// A case about `skill`, placed at the first `anchor` in the file.
    pub fn case(&self, skill: &Path, label: &str, anchor: &str) -> Case {
        let words: Vec<&str> =
            label.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
        // The file may have escapes for any but the plainest characters.
        let plain = crate::util::text::pattern!(r"^[[:alnum:] ,.:#?!()-]*")
            .find(anchor)
            .map_or("", |it| it.as_str());
        let from = self.last_place.get();
        let start = from + self.source.text[from..].find(plain).unwrap_or(0);
        self.last_place.set(self.source.text.ceil_char_boundary(start + plain.len()));
        let id = Word {
            text: format!("{}-{}", folder_name(skill), words.join("-").to_lowercase()),
            span: Some(start..start),
        };
        Case { id: Some(id), skills: vec![self.reference(skill)], ..Case::default() }
    }

    /// A file without a scenario is a case that cannot be measured, so that it is never a pass.
    pub fn or_empty(&self, skill: &Path, mut cases: Vec<Case>) -> Vec<Case> {
        if cases.is_empty() {
            let mut case = self.case(skill, &folder_name(self.path), "");
            case.cannot_honour(format!("{} holds no scenario", self.source.name));
            cases.push(case);
        }
        cases
    }
}

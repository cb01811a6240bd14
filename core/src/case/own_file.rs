//! One of skilljig's own case files, and how to tell it from another tool's file.

use std::path::Path;
use std::sync::{Arc, LazyLock};

use serde::Deserialize;
use serde_json::Value;

use super::{AllSkills, Case, Origin, Rule, rule};
use crate::error::{Error, Result};
use crate::input::script::Step;
use crate::input::source::Source;
use crate::util::text::pattern;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct CaseList {
    #[serde(rename = "$schema", default)]
    _schema: Option<String>,
    cases: Vec<Case>,
    #[serde(rename = "rules", default)]
    _rules: Vec<Rule>,
}

/// A script has no case, and neither has a file with only `rules`.
pub(super) fn read(all_skills: &AllSkills, path: &Path, source: &Arc<Source>) -> Result<Vec<Case>> {
    let stem = path.file_stem().unwrap_or_default().to_string_lossy();
    let refuse = |message: &str, remedy: &str| {
        let error = source.point_at(None, Error::input(message).remedy(remedy));
        Err(source.editors_slip().unwrap_or(error))
    };
    let written: Value = source.yaml()?;
    let mut cases = match &written {
        Value::Object(keys) if keys.contains_key("cases") => source.yaml::<CaseList>()?.cases,
        Value::Object(_) => {
            let case: Case = source.yaml()?;
            let is_blank = case.conversation().is_empty()
                && case.grading.checks.is_empty()
                && case.dialog.triggers.is_none();
            Vec::from_iter(
                (!is_blank).then(|| Case { id: case.id.or(Some(stem.as_ref().into())), ..case }),
            )
        }
        Value::Array(items)
            if items.iter().any(|item| {
                ["prompt", "turns", "triggers"].iter().any(|key| item.get(key).is_some())
            }) =>
        {
            return refuse(
                "a list of cases cannot be at the top level of a file",
                "put the list under `cases:`",
            );
        }
        Value::Array(steps) if !steps.is_empty() => {
            return source.yaml::<Vec<Step>>().map(|_script| Vec::new());
        }
        _ => Vec::new(),
    };
    let rules = rule::read(source, &written)?;
    if cases.is_empty() && rules.is_empty() {
        return refuse("this file holds no case", "give it a `prompt` and `checks`, or delete it");
    }
    for (index, case) in cases.iter_mut().enumerate() {
        case.id.get_or_insert_with(|| format!("{stem}-{}", index + 1).into());
        case.origin = Origin::File(source.clone());
    }
    let written = written["cases"].as_array().map_or(std::slice::from_ref(&written), Vec::as_slice);
    let mut all = Vec::new();
    for (case, keys) in cases.into_iter().zip(written) {
        let case = case.completed(all_skills, keys);
        let cases =
            case.with_triggers_spelled_out(all_skills.project, keys.get("skills").is_some());
        all.extend(cases.map_err(|mistake| source.point_at(mistake.span, mistake.error))?);
    }
    Ok(all)
}

/// Whether `document` was meant as one of ours, mistakes and all.
pub(super) fn looks_like_one(document: &Value) -> bool {
    static KEYS: LazyLock<Vec<String>> = LazyLock::new(|| {
        let schema = super::schema();
        let keys_of = |name: &str| schema["definitions"][name]["properties"].as_object().cloned();
        let keys = ["Case", "StepKeys", "Step"].into_iter().filter_map(keys_of).flatten();
        keys.map(|(key, _)| key).collect()
    });
    let is_ours = |key: &str| KEYS.iter().any(|ours| strsim::damerau_levenshtein(key, ours) <= 1);
    let entries = match document.get("cases").unwrap_or(document) {
        Value::Array(items) => items.iter().collect(),
        one => vec![one],
    };
    let keys = entries.iter().filter_map(|entry| entry.as_object()).flat_map(|it| it.keys());
    let keys = Vec::from_iter(keys.map(String::as_str));
    let has_both =
        keys.contains(&"checks") && keys.iter().any(|key| ["prompt", "turns"].contains(key));
    let is_empty_list = document.get("cases").is_some() && keys.is_empty();
    has_both || is_empty_list || 2 * keys.iter().filter(|key| is_ours(key)).count() > keys.len()
}

/// The same for a text that is no YAML.
pub(super) fn may_be_one(text: &str) -> bool {
    pattern!(r#"(?m)(^|[{,])[\s-]*"?(checks?"?\s*:|triggers"?\s*:[\s{]*"?skill"?\s*:)"#)
        .is_match(text)
}

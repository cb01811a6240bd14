//! evals.json, from Anthropic's skill-creator and its many variants.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::eval_file::EvalFile;
use super::graders;
use super::keys::{
    Fields, fields, is_blank, take, take_bool, take_if, take_list, take_text, take_texts, text,
};
use crate::case::Case;
use crate::check::Check;
use crate::error::Result;
use crate::input::skill::folder_name;
use crate::project::relative_path;
use crate::util::text::base_name;
use crate::{any, contains, judge, matches, none, ran, skill_used};

pub(super) fn read(import: &EvalFile, keys: &Fields, entries: Vec<Fields>) -> Result<Vec<Case>> {
    let mut keys = keys.clone();
    let name = take_text(&mut keys, &["skill_name", "skill"]);
    let around = import.skills_around();
    // Beside several skills, and naming none, it tests them together.
    let is_of_plugin = name.is_none() && !import.path.starts_with(import.project.evals());
    let (skill, skills) = match import.skill(name) {
        Err(_) if is_of_plugin && !around.is_empty() => {
            (around[0].ancestors().nth(2).unwrap_or(import.folder()).to_owned(), around)
        }
        found => (found.clone()?, vec![found?]),
    };
    let cases =
        (1..).zip(entries).map(|(number, entry)| case(import, &skill, &skills, number, entry));
    let mut cases = Vec::from_iter(cases);
    cases.iter_mut().for_each(|case| case.doubt_the_rest(&keys));
    Ok(import.or_empty(&skill, cases))
}

/// An assertion with a `pattern` or a `phrase` needs no judge, if its `type` is understood.
fn exact(parts: &mut Fields) -> Option<Result<Check>> {
    let is_negative = forbids_its_text(&parts.get("type").and_then(text).unwrap_or_default())?;
    if parts.contains_key("path") {
        return None;
    }
    let found = match take_text(parts, &["pattern"]) {
        Some(pattern) => graders::pattern(&pattern, "").map(|it| matches(&it)),
        None => Ok(contains(&take_text(parts, &["phrase"])?)),
    };
    take(parts, "type");
    Some(found.map(|found| graders::negated_if(is_negative, found)))
}

/// `None` for a `type` with a word that is not known, since that could turn its meaning round.
fn forbids_its_text(kind: &str) -> Option<bool> {
    let mut is_negative = false;
    for word in kind.to_ascii_lowercase().split(['_', '-', ' ']) {
        match word {
            "not" | "no" | "never" | "absent" | "exclude" | "excludes" | "forbidden" => {
                is_negative = !is_negative;
            }
            "" | "contain" | "contains" | "include" | "includes" | "match" | "matches" | "has"
            | "mention" | "mentions" | "present" | "required" | "must" | "should" | "does"
            | "pattern" | "regex" | "phrase" | "keyword" | "substring" | "string" | "text"
            | "content" | "output" | "response" | "answer" | "check" => {}
            _ => return None,
        }
    }
    Some(is_negative)
}

fn case(
    import: &EvalFile,
    skill: &Path,
    skills: &[PathBuf],
    number: usize,
    mut entry: Fields,
) -> Case {
    let prompt = take_text(&mut entry, &["prompt", "question", "query"]);
    let label = take_text(&mut entry, &["id"]).unwrap_or(number.to_string());
    let mut case =
        import.case(skill, &format!("eval {label}"), prompt.as_deref().unwrap_or_default());
    case.under_test.skills = skills.iter().map(|skill| import.reference(skill)).collect();
    case.about.description = take_text(&mut entry, &["name", "eval_name", "description"]);
    match prompt {
        Some(prompt) => case.dialog.prompt = Some(prompt.into()),
        None => case.cannot_honour("it has no `prompt`"),
    }

    for statement in ["expectations", "assertions", "expected_behavior"]
        .map(|key| take_list(&mut entry, key))
        .concat()
    {
        let mut parts = fields(&statement);
        let name = take_text(&mut parts, &["id", "name"]);
        if let Some(check) = exact(&mut parts) {
            case.add_grader(
                &take_text(&mut parts, &["text", "description"])
                    .or(name)
                    .unwrap_or("assertion".into()),
                check,
            );
            case.note_unread(&parts);
            continue;
        }
        match text(&statement).or_else(|| take_text(&mut parts, &["text", "description"])) {
            Some(statement) => case
                .grading
                .checks
                .push(name.iter().fold(judge(&statement), |check, name| check.name(name))),
            None => {
                case.cannot_honour(format!("the assertion {statement} has no text for a judge"))
            }
        }
        // The judge has the assertion's text, which says what its type does.
        case.note_unread_beside(&parts, &["type"]);
    }
    // `expected_output` only describes the statements, where there are some. `ground_truth` adds to them.
    let expected_output = take_text(&mut entry, &["expected_output"]);
    let outline = if case.grading.checks.is_empty() { expected_output } else { None };
    let results = outline.into_iter().chain(take_text(&mut entry, &["ground_truth"]));
    case.grading
        .checks
        .extend(results.map(|result| judge(&format!("The result agrees with this: {result}"))));
    for deed in take_texts(&mut entry, "must_not") {
        case.grading.checks.push(none([judge(&format!("The agent did this: {deed}"))]));
    }
    // An answer may need no tool, and the judge reads it.
    case.grading.allow_idle = !case.grading.checks.is_empty();

    let name_or_none = |it: &Value| text(it).map(Some).or(is_blank(it).then_some(None));
    match take_if(&mut entry, "expected_skill", name_or_none) {
        Some(None) => {
            case.grading.checks.push(none([skill_used(&folder_name(skill))]));
            case.grading.allow_idle = true;
        }
        Some(Some(name)) => {
            let is_given = skills.iter().any(|skill| folder_name(skill) == name);
            let other = if is_given { None } else { import.nearest_skill(&name) };
            case.under_test.skills.extend(other.map(|folder| import.reference(&folder)));
            case.grading.checks.push(skill_used(&name));
        }
        None => {}
    }
    for script in take_texts(&mut entry, "expected_script") {
        case.grading
            .checks
            .push(ran(base_name(script.split(' ').next().unwrap_or_default())).into());
    }
    if let Some(should) = take_bool(&mut entry, "should_trigger") {
        let used = any(skills.iter().map(|skill| skill_used(&folder_name(skill))));
        case.grading.checks.push(graders::negated_if(!should, used));
        case.grading.allow_idle = true;
    }
    if case.grading.checks.is_empty() {
        case.cannot_honour("it has no expectation to check");
    }
    for file in take_list(&mut entry, "files").iter() {
        attach(import, skill, file, &mut case);
    }
    take(&mut entry, "skill_name");
    case.note_unread(&entry);
    case
}

fn attach(import: &EvalFile, skill: &Path, file: &Value, case: &mut Case) {
    let mut parts = fields(file);
    let Some(Ok(path)) =
        text(file).or_else(|| take_text(&mut parts, &["path"])).map(|path| relative_path(&path))
    else {
        return case.cannot_honour(format!(
            "the entry {file} under `files` does not give a path inside the skill"
        ));
    };
    let content = take_if(&mut parts, "content", |it| it.as_str().map(str::to_owned));
    case.note_unread(&parts);
    if let Some(content) = content {
        case.sandbox.files.insert(path, content.into());
        return;
    }
    let mut found = vec![skill.join(&path), import.path.with_file_name(&path)];
    found.dedup();
    found.retain(|place| place.exists());
    if found.is_empty() {
        found.extend(
            import.folder().parent().map(|above| above.join(&path)).filter(|it| it.exists()),
        );
    }
    match &found[..] {
        [place] => case.import.attachments.push((place.clone(), path)),
        [] => case
            .cannot_honour(format!("its file {path} is neither in the skill nor beside the evals")),
        _ => case.cannot_honour(format!(
            "its file {path} is ambiguous: it is both in the skill and beside the evals"
        )),
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case("", Some(false))]
    #[case("contains_phrase", Some(false))]
    #[case("not_contains_pattern", Some(true))]
    #[case("never-mentions", Some(true))]
    #[case("avoids_phrase", None)]
    #[case("notContains", None)]
    #[case("file_contains", None)]
    fn only_a_type_of_known_words_gives_an_exact_check(
        #[case] kind: &str,
        #[case] forbids: Option<bool>,
    ) {
        assert_eq!(forbids_its_text(kind), forbids);
    }
}

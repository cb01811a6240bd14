//! The format before Vally's: a list of `scenarios`, in a folder that is named for their skill.

use std::path::Path;

use super::eval_file::EvalFile;
use super::graders::{has_answered, meets, negated_if, pattern, required, tool, unsupported_type};
use super::keys::{
    Fields, fields, take_bool, take_fields, take_list, take_parsed, take_text, take_texts,
};
use crate::case::Case;
use crate::check::{Check, Kind};
use crate::error::Result;
use crate::input::skill::folder_name;
use crate::project::children;
use crate::{file_contains, file_exists, matches, none, skill_used};

pub(super) fn read(import: &EvalFile, mut suite: Fields) -> Result<Vec<Case>> {
    let skill = import.skill(Some(folder_name(import.folder())))?;
    let scenarios = take_list(&mut suite, "scenarios");
    let cases = (1..).zip(&scenarios).map(|(number, it)| case(import, &skill, number, fields(it)));
    let mut cases = Vec::from_iter(cases);
    cases.iter_mut().for_each(|case| case.doubt_the_rest(&suite));
    Ok(import.or_empty(&skill, cases))
}

fn case(import: &EvalFile, skill: &Path, number: usize, mut scenario: Fields) -> Case {
    let name = take_text(&mut scenario, &["name"]).unwrap_or(number.to_string());
    let mut case = import.case(skill, &name, &name);
    case.dialog.prompt = take_text(&mut scenario, &["prompt"]).map(Into::into);
    case.dialog.timeout = take_parsed(&mut scenario, "timeout");
    case.dialog.max_turns = take_parsed(&mut scenario, "max_turns");
    set_up(import, skill, &mut case, take_fields(&mut scenario, "setup"));
    for mut assertion in take_list(&mut scenario, "assertions").iter().map(fields) {
        let kind = take_text(&mut assertion, &["type"]).unwrap_or_default();
        case.add_grader(&kind, check(&kind, &mut assertion));
        case.note_unread(&assertion);
    }
    case.grading
        .checks
        .extend(take_texts(&mut scenario, "expect_tools").iter().map(|it| tool(it).into()));
    case.grading
        .checks
        .extend(take_texts(&mut scenario, "reject_tools").iter().map(|it| none([tool(it)])));
    case.grading
        .checks
        .extend(take_parsed(&mut scenario, "max_tokens").map(|most| Kind::MaxTokens(most).into()));
    // `false` only says that the skill need not be used.
    if take_bool(&mut scenario, "expect_activation") != Some(false) {
        case.grading.checks.push(skill_used(&folder_name(skill)));
    }
    case.grading.checks.extend(take_texts(&mut scenario, "rubric").iter().map(|it| meets(it)));
    case.note_unread(&scenario);
    case.finished()
}

fn set_up(import: &EvalFile, skill: &Path, case: &mut Case, mut setup: Fields) {
    if take_bool(&mut setup, "copy_test_files") == Some(true) {
        for path in children(import.folder()).iter().filter(|path| *path != import.path) {
            import.attach(case, path, &folder_name(path));
        }
    }
    for mut file in take_list(&mut setup, "files").iter().map(fields) {
        let path = take_text(&mut file, &["path"]).unwrap_or_default();
        if let Some(source) = take_text(&mut file, &["source"]) {
            let beside = import.folder().join(&source);
            import.attach(case, &if beside.exists() { beside } else { skill.join(source) }, &path);
        } else {
            case.sandbox
                .files
                .insert(path, take_text(&mut file, &["content"]).unwrap_or_default().into());
        }
        case.note_unread(&file);
    }
    case.sandbox.setup.extend(take_texts(&mut setup, "commands").into_iter().map(Into::into));
    case.note_unread(&setup);
}

fn check(kind: &str, assertion: &mut Fields) -> Result<Check> {
    let found = match &*kind.replace("_not_", "_") {
        "exit_success" => has_answered(),
        "output_contains" => {
            matches(&format!("(?i){}", regex::escape(&required(assertion, &["value"])?)))
        }
        "output_matches" => matches(&pattern(&required(assertion, &["pattern"])?, "i")?),
        "file_exists" => file_exists(&required(assertion, &["path"])?),
        "file_contains" => {
            file_contains(&required(assertion, &["path"])?, &required(assertion, &["value"])?)
                .into()
        }
        _ => return Err(unsupported_type(kind)),
    };
    Ok(negated_if(kind.contains("_not_"), found))
}

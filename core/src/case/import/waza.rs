//! waza's suites: an eval.yaml with shared graders, and a file for each task.

use std::path::PathBuf;

use serde_json::Value;
use walkdir::WalkDir;

use super::eval_file::EvalFile;
use super::graders::{
    forbidden_tools, meets, mentions, negated_if, on_part, pattern, python, refuse_rest, required,
    said, said_exactly, tool, tools_matching, unsupported_type,
};
use super::keys::{
    Fields, fields, skip, take, take_bool, take_fields, take_list, take_parsed, take_text,
    take_texts, text,
};
use super::triggers;
use super::vally::give_skill;
use crate::case::Case;
use crate::check::{CallPart, Check, Kind, ToolUsed, globs};
use crate::error::{Error, Result};
use crate::input::source::Source;
use crate::input::syntax::WordOr;
use crate::util::text::{base_name, pattern as regex};
use crate::{all, any, file_exists, file_matches, none, skill_used, tool_order, tool_used};

const TRIGGER_LISTS: [(&str, bool); 2] =
    [("should_trigger_prompts", true), ("should_not_trigger_prompts", false)];

/// waza reads these, and neither gives them to the agent nor grades a task by them.
const NOT_GRADED: [&str; 4] = ["metrics", "context", "outcomes", "max_response_time_ms"];

pub(super) fn is_suite(keys: &Fields) -> bool {
    keys.contains_key("skill") && keys.contains_key("tasks")
        || TRIGGER_LISTS.iter().any(|(key, _)| keys.contains_key(*key))
}

pub(super) fn read(import: &EvalFile, mut suite: Fields) -> Result<Vec<Case>> {
    if !suite.contains_key("tasks") {
        return trigger_set(import, suite);
    }
    let mut files = Vec::new();
    let mut tasks = Vec::new();
    for entry in take_list(&mut suite, "tasks") {
        let Some(glob) = text(&entry) else {
            tasks.push(Ok(fields(&entry)));
            continue;
        };
        let found = task_files(import, &glob)?;
        if found.is_empty() {
            tasks.push(Err(Error::input(format!("`{glob}` does not match any task file"))));
        }
        for file in found {
            let read =
                Source::read(&file, import.project.shown(&file)).and_then(|it| it.yaml::<Value>());
            tasks.push(read.map(|task| fields(&task)));
            files.push(file);
        }
    }
    tasks.retain_mut(|task| !task.as_mut().is_ok_and(|it| take_bool(it, "enabled") == Some(false)));
    let mut cases = Vec::from_iter(
        (1..).zip(tasks).map(|(number, task)| case(import, suite.clone(), number, task)),
    );
    for case in &mut cases {
        case.import.other_sources.clone_from(&files);
    }
    Ok(import.or_empty(import.folder(), cases))
}

fn trigger_set(import: &EvalFile, mut suite: Fields) -> Result<Vec<Case>> {
    let mut entries = Vec::new();
    for (key, is_expected) in TRIGGER_LISTS {
        for entry in take_list(&mut suite, key) {
            let mut keys = fields(&entry);
            skip(&mut keys, &["reason", "confidence"]);
            keys.entry("prompt").or_insert(entry);
            keys.insert("should_trigger".to_owned(), is_expected.into());
            entries.push(keys);
        }
    }
    triggers::read(import, &suite, entries)
}

fn task_files(import: &EvalFile, glob: &str) -> Result<Vec<PathBuf>> {
    let wanted = globs([&glob.into()]).map_err(|mistake| mistake.error)?;
    let all = WalkDir::new(import.folder()).max_depth(6).sort_by_file_name().into_iter().flatten();
    let files = all.filter(|entry| entry.file_type().is_file()).map(walkdir::DirEntry::into_path);
    Ok(files
        .filter(|path| path.strip_prefix(import.folder()).is_ok_and(|it| wanted.is_match(it)))
        .collect())
}

fn case(import: &EvalFile, mut suite: Fields, number: usize, task: Result<Fields>) -> Case {
    let name = take_text(&mut suite, &["skill"]).unwrap_or_default();
    let skill = import.skill(Some(name.clone())).ok();
    let label =
        task.as_ref().ok().and_then(|task| text(task.get("id")?)).unwrap_or(number.to_string());
    let mut case = import.case(skill.as_deref().unwrap_or(import.folder()), &label, "");
    if skill.is_none() {
        case.under_test.skills.clear();
        case.doubt_missing_skill(&name);
    }
    let mut task = match task {
        Ok(task) => task,
        Err(error) => {
            case.cannot_honour(error.in_one_line());
            return case;
        }
    };
    case.about.description = take_text(&mut task, &["name", "description", "id"]);
    case.about.tags = take_texts(&mut task, "tags").into_iter().map(Into::into).collect();
    let mut config = take_fields(&mut suite, "config");
    case.sampling.trials = take_parsed(&mut config, "trials_per_task");
    case.dialog.timeout =
        take_parsed(&mut task, "timeout_seconds").or(take_parsed(&mut config, "timeout_seconds"));
    let mut inputs = take_fields(&mut task, "inputs");
    inputs.extend(take(&mut task, "prompt").map(|prompt| ("prompt".to_owned(), prompt)));
    add_inputs(import, &mut case, inputs);
    add_expected(&mut case, take_fields(&mut task, "expected"), &name);
    let graders = [
        take_list(&mut suite, "graders"),
        take_list(&mut task, "graders"),
        take_list(&mut task, "validators"),
    ];
    for mut grader in graders.concat().iter().map(fields) {
        let kind = take_text(&mut grader, &["type"]).unwrap_or_default();
        let name = take_text(&mut grader, &["name"]).unwrap_or(kind.clone());
        // Its settings may also stand beside its type.
        let mut config = take_fields(&mut grader, "config");
        config.extend(grader);
        let found = checks(import, &mut case, &kind, &mut config).map(all);
        if found.is_ok() {
            // Every grader must pass there, and these two change only its score.
            case.note_unread_beside(&config, &["weight", "allow_extra"]);
        }
        case.add_grader(&name, found);
    }
    skip(&mut suite, &["name", "description", "version"]);
    for rest in [suite, config, task] {
        case.note_unread_beside(&rest, &NOT_GRADED);
    }
    case.finished()
}

fn add_inputs(import: &EvalFile, case: &mut Case, mut inputs: Fields) {
    let prompts = [take_texts(&mut inputs, "prompt"), take_texts(&mut inputs, "follow_up_prompts")];
    case.dialog.turns =
        prompts.concat().into_iter().map(|prompt| WordOr::Word(prompt.into())).collect();
    for mut file in take_list(&mut inputs, "files").iter().map(fields) {
        let Some(path) = take_text(&mut file, &["path"]) else {
            case.cannot_honour("one of its `files` has no `path`");
            continue;
        };
        match take_text(&mut file, &["content"]) {
            Some(content) => drop(case.sandbox.files.insert(path, content.into())),
            None => import.attach(case, &import.folder().join("fixtures").join(&path), &path),
        }
        case.note_unread(&file);
    }
    if take(&mut inputs, "responder").is_some() {
        case.cannot_honour("`responder` is not supported; in a case file, use `user` instead");
    }
    case.note_unread_beside(&inputs, &NOT_GRADED);
}

fn add_expected(case: &mut Case, mut expected: Fields, skill: &str) {
    let mut of =
        |key: &str| Vec::from_iter(take_texts(&mut expected, key).iter().map(|it| mentions(it)));
    case.grading.checks.extend(of("output_contains"));
    case.grading.checks.extend(of("output_not_contains").into_iter().map(|it| none([it])));
    case.grading
        .checks
        .extend(Some(of("output_contains_any")).filter(|it| !it.is_empty()).map(any));
    if let Some(should) = take_bool(&mut expected, "should_trigger") {
        case.grading.checks.push(negated_if(!should, skill_used(base_name(skill))));
    }
    let mut limits = take_fields(&mut expected, "behavior");
    case.grading.checks.extend(behaviour(&mut limits));
    case.note_unread_beside(&limits, &NOT_GRADED);
    case.note_unread_beside(&expected, &NOT_GRADED);
}

fn behaviour(config: &mut Fields) -> Vec<Check> {
    let mut checks = Vec::<Check>::new();
    checks.extend(
        take_parsed(config, "max_tool_calls")
            .filter(|it| *it > 0)
            .map(|it| Kind::MaxToolCalls(it).into()),
    );
    checks.extend(
        take_parsed(config, "max_tokens").filter(|it| *it > 0).map(|it| Kind::MaxTokens(it).into()),
    );
    checks.extend(take_texts(config, "required_tools").iter().map(|it| tool(it).into()));
    checks.extend(take_texts(config, "forbidden_tools").iter().map(|it| none([tool(it)])));
    checks
}

fn checks(
    import: &EvalFile,
    case: &mut Case,
    kind: &str,
    config: &mut Fields,
) -> Result<Vec<Check>> {
    let mut checks = Vec::new();
    match kind {
        "text" | "regex" => {
            for key in ["contains", "not_contains", "contains_cs", "not_contains_cs"] {
                let has = if key.ends_with("_cs") { said_exactly } else { mentions };
                checks.extend(
                    take_texts(config, key)
                        .iter()
                        .map(|it| negated_if(key.contains("not"), has(it))),
                );
            }
            for key in ["regex_match", "regex_not_match", "must_match", "must_not_match"] {
                for text in take_texts(config, key) {
                    checks.push(negated_if(key.contains("not"), said(&pattern(&text, "")?)));
                }
            }
        }
        "file" => {
            checks.extend(take_texts(config, "must_exist").iter().map(|it| file_exists(it)));
            checks.extend(
                take_texts(config, "must_not_exist").iter().map(|it| none([file_exists(it)])),
            );
            for mut file in take_list(config, "content_patterns").iter().map(fields) {
                let path = required(&mut file, &["path"])?;
                // A missing file fails there, also where its patterns are all negative.
                if !file.contains_key("must_match") {
                    checks.push(file_exists(&path));
                }
                for key in ["must_match", "must_not_match"] {
                    for text in take_texts(&mut file, key) {
                        checks.push(negated_if(
                            key.contains("not"),
                            file_matches(&path, &pattern(&text, "")?).into(),
                        ));
                    }
                }
                refuse_rest(&file)?;
            }
        }
        "behavior" => checks = behaviour(config),
        "action_sequence" => {
            let calls =
                Vec::from_iter(take_texts(config, "expected_actions").iter().map(|it| tool(it)));
            let mode = mode(config, "matching_mode")?;
            checks.extend((mode == "exact_match").then(|| Kind::MaxToolCalls(calls.len()).into()));
            checks.extend(sequence(calls, &mode));
        }
        "skill_invocation" => {
            let names = take_texts(config, "required_skills");
            let mode = mode(config, "mode")?;
            if mode == "exact_match" {
                checks.push(tool_used("skill").min(0).max(names.len()).into());
            }
            for name in &names {
                import.nearest_skill(name).inspect(|skill| give_skill(import, case, skill));
                checks.push(skill_used(name));
            }
            if names.len() > 1 && !mode.starts_with("any") {
                checks.push(tool_order(
                    names.iter().map(|name| tool_used("skill").input(&regex::escape(name))),
                ));
            }
        }
        "tool_constraint" => {
            for key in ["expect_tools", "reject_tools"] {
                for mut call in take_list(config, key).iter().map(fields) {
                    let keys = ["command_pattern", "skill_pattern", "path_pattern"];
                    let mut patterns = Vec::new();
                    for text in keys.map(|key| take_texts(&mut call, key)).concat() {
                        patterns.push(on_part(CallPart::Target, &format!("(?i){text}"))?);
                    }
                    let names = format!("(?i){}", required(&mut call, &["tool"])?);
                    refuse_rest(&call)?;
                    checks.push(if key == "reject_tools" {
                        none([any(forbidden_tools(&names, &patterns)?)])
                    } else {
                        any(tools_matching(&names, &patterns)?)
                    });
                }
            }
        }
        "prompt" => checks.push(meets(&required(config, &["prompt"])?)),
        "code" if take_text(config, &["language"]).is_none_or(|it| it == "python") => {
            for expression in take_texts(config, "assertions") {
                let code = regex!(r#"'[^']*'|"[^"]*""#).replace_all(&expression, "");
                if let Some(name) =
                    regex!(r"\b(outcome|transcript|tool_calls|errors|duration_ms)\b").find(&code)
                {
                    return Err(Error::input(format!(
                        "the variable `{}` exists only in waza",
                        name.as_str()
                    )));
                }
                checks.push(python(&expression));
            }
        }
        _ => return Err(unsupported_type(kind)),
    }
    if checks.is_empty() {
        return Err(Error::input("it has nothing that skilljig can check"));
    }
    Ok(checks)
}

fn mode(config: &mut Fields, key: &str) -> Result<String> {
    let mode = required(config, &[key])?;
    if !regex!("^(exact_match|(in|any)_order(_match)?)$").is_match(&mode) {
        return Err(Error::input(format!("`{key}: {mode}` is not supported")));
    }
    Ok(mode)
}

fn sequence(calls: Vec<ToolUsed>, mode: &str) -> Vec<Check> {
    if calls.len() > 1 && !mode.starts_with("any") {
        return vec![tool_order(calls)];
    }
    let count = |name: &str| calls.iter().filter(|it| *it.name == *name).count();
    calls.iter().map(|call| call.clone().min(count(&call.name)).into()).collect()
}

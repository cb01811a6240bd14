//! Vally's suites: a list of `stimuli`, each with graders.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::eval_file::EvalFile;
use super::graders::{
    forbidden_tools, has_answered, meets, mentions, negated_if, on_part, pattern, refuse_rest,
    required, said, said_exactly, tools_matching, unsupported_type,
};
use super::keys::{
    Fields, fields, skip, take, take_bool, take_fields, take_if, take_list, take_parsed, take_text,
    take_texts, take_variables, text,
};
use crate::case::{Case, McpServer, Turn};
use crate::check::{CallPart, Check, ToolUsed};
use crate::error::{Error, Result};
use crate::input::skill::{SKILL_FILE, folder_name};
use crate::input::source::Source;
use crate::input::syntax::WordOr;
use crate::project::Project;
use crate::run::Doubt;
use crate::util::text::shell_quote;
use crate::{all, any, command, file_exists, file_matches, none, skill_used, tool_order};

fn settings_in(project: &Project, file: &Path) -> Fields {
    let read = Source::read(file, project.shown(file)).and_then(|source| source.yaml::<Value>());
    fields(&read.unwrap_or_default())
}

/// Those that the settings in `file` name.
pub(super) fn eval_folders(project: &Project, file: &Path) -> Vec<PathBuf> {
    let folders = take_texts(&mut take_fields(&mut settings_in(project, file), "paths"), "evals");
    folders
        .iter()
        .map(|folder| file.with_file_name("").join(folder).components().collect())
        .collect()
}

pub(super) fn read(import: &EvalFile, mut suite: Fields) -> Result<Vec<Case>> {
    let stimuli = take_list(&mut suite, "stimuli");
    let cases =
        (1..).zip(&stimuli).map(|(number, it)| case(import, suite.clone(), number, fields(it)));
    Ok(import.or_empty(import.folder(), cases.collect()))
}

fn case(import: &EvalFile, mut suite: Fields, number: usize, mut stimulus: Fields) -> Case {
    let name = take_text(&mut stimulus, &["name"]).unwrap_or(number.to_string());
    let mut case = import.case(import.folder(), &name, &name);
    case.under_test.skills.clear();
    case.dialog.prompt = take_text(&mut stimulus, &["prompt"]).map(Into::into);
    case.dialog.turns =
        take_texts(&mut stimulus, "turns").into_iter().map(|it| WordOr::Word(it.into())).collect();
    for part in [&mut suite, &mut stimulus] {
        let tags = take_variables(part, "tags").into_iter();
        case.about.tags.extend(tags.map(|(key, value)| format!("{key}={value}").into()));
        for key in ["environment", "agent_environment"] {
            let is_usable = |it: &Value| (it.is_object() || it.is_string()).then(|| it.clone());
            if let Some(environment) = take_if(part, key, is_usable) {
                add_environment(import, &mut case, &environment);
            }
        }
    }
    let mut limits = take_fields(&mut suite, "config");
    limits.extend(take_fields(&mut suite, "defaults"));
    limits.extend(take_fields(&mut stimulus, "config"));
    limits.extend(take_fields(&mut stimulus, "constraints"));
    case.sampling.trials = take_parsed(&mut limits, "runs");
    case.dialog.max_turns = take_parsed(&mut limits, "max_turns");
    case.dialog.timeout =
        take_parsed(&mut limits, "max_duration").or(take_parsed(&mut limits, "timeout"));

    let mut scoring = take_fields(&mut suite, "scoring");
    case.grading.min_score = take_parsed(&mut scoring, "threshold");
    let are_numbers =
        |it: &Value| it.as_object().is_some_and(|it| it.values().all(Value::is_number));
    let weights = take_if(&mut scoring, "weights", |it| are_numbers(it).then(|| fields(it)));
    let lists_skills = !case.under_test.skills.is_empty();
    add_graders(import, &mut case, &mut stimulus, &weights.unwrap_or_default());
    if !lists_skills {
        give_own_skill(import, &mut case);
    }
    for tag in ["systemPrompt", "earlyTerminate"] {
        if case.about.tags.iter().any(|it| it.starts_with(&format!("{tag}="))) {
            case.import.notes.push(format!(
                "the tag `{tag}` is for the suite's own executor, and has no effect in skilljig"
            ));
        }
    }
    skip(&mut suite, &["name", "description", "version", "type"]);
    for rest in [suite, stimulus, limits, scoring] {
        case.note_unread(&rest);
    }
    case.finished()
}

/// An `environment`, or the name of one in the nearest settings.
fn add_environment(import: &EvalFile, case: &mut Case, written: &Value) {
    let mut folder = import.folder();
    let mut environment = fields(written);
    if let Some(name) = written.as_str() {
        folder = folder.ancestors().find(|it| it.join(".vally.yaml").exists()).unwrap_or(folder);
        let named =
            take(&mut settings_in(import.project, &folder.join(".vally.yaml")), "environments");
        match named.as_ref().and_then(|all| all.get(name)) {
            Some(found) => environment = fields(found),
            None => case.cannot_honour(format!("there is no environment `{name}` in .vally.yaml")),
        }
    }
    for path in take_texts(&mut environment, "skills") {
        match folder.join(path.trim_end_matches(SKILL_FILE)).canonicalize() {
            Ok(skill) => give_skill(import, case, &skill),
            Err(_) => case.cannot_honour(format!("its skill {path} is missing")),
        }
    }
    for mut file in take_list(&mut environment, "files").iter().map(fields) {
        let Some(from) = take_text(&mut file, &["src"]) else {
            case.cannot_honour("one of its `files` has no `src`");
            continue;
        };
        let to = take_text(&mut file, &["dest"]).unwrap_or(from.clone());
        import.attach(case, &folder.join(&from), &to);
        case.note_unread(&file);
    }
    case.sandbox.setup.extend(take_texts(&mut environment, "commands").into_iter().map(Into::into));
    let servers = take_if(&mut environment, "mcpservers", |it| it.as_object().cloned());
    for (name, server) in servers.iter().flatten() {
        let mut keys = fields(server);
        let server = McpServer {
            command: take_text(&mut keys, &["command"]),
            url: take_text(&mut keys, &["url"]).map(Into::into),
            headers: take_variables(&mut keys, "headers"),
            args: take_texts(&mut keys, "args"),
            env: take_variables(&mut keys, "env"),
            ..McpServer::default()
        };
        if server.command.as_deref().is_some_and(|it| ["npx", "uvx"].contains(&it)) {
            case.doubt(
                Doubt::UnrealSetup,
                format!(
                    "the MCP server {name} is left out, because the sandbox cannot download it"
                ),
            );
        } else {
            take_if(&mut keys, "type", |it| (it != "sse").then_some(()));
            take_if(&mut keys, "tools", |it| (*it == json!(["*"])).then_some(()));
            case.note_unread_beside(&keys, &["timeout"]);
            case.sandbox.mcp.insert(name.clone(), server);
        }
    }
    case.note_unread(&environment);
}

/// A suite that lists no skill leaves that to its executor, which goes by a tag or by the folder.
fn give_own_skill(import: &EvalFile, case: &mut Case) {
    let tagged = case.about.tags.iter().rev().find_map(|tag| tag.strip_prefix("skill="));
    // A grader may have named another skill, and the tagged one is still the one under test.
    if tagged.is_none() && !case.under_test.skills.is_empty() {
        return;
    }
    let tagged = tagged.map(str::to_owned);
    match (import.skill(Some(tagged.clone().unwrap_or(folder_name(import.folder())))), tagged) {
        (Ok(skill), _) => give_skill(import, case, &skill),
        (Err(_), Some(name)) => case.doubt_missing_skill(&name),
        (Err(_), None) => {
            case.import.notes.push("it names no skill, and runs without one".to_owned())
        }
    }
}

pub(super) fn give_skill(import: &EvalFile, case: &mut Case, skill: &Path) {
    if case
        .under_test
        .skills
        .iter()
        .all(|given| folder_name(Path::new(&given.text)) != folder_name(skill))
    {
        case.under_test.skills.push(import.reference(skill));
    }
}

/// The graders of one type share its weight.
fn add_graders(import: &EvalFile, case: &mut Case, stimulus: &mut Fields, weights: &Fields) {
    let mut rubric = take_texts(stimulus, "rubric");
    let mut graders = Vec::from_iter(take_list(stimulus, "graders").iter().map(fields));
    if graders.is_empty() && !rubric.is_empty() {
        graders.push(Fields::from_iter([("type".to_owned(), "prompt".into())]));
    }
    let kinds =
        Vec::from_iter(graders.iter_mut().map(|it| take_text(it, &["type"]).unwrap_or_default()));
    for (kind, mut grader) in kinds.iter().zip(graders) {
        let name = take_text(&mut grader, &["name"]).unwrap_or(kind.clone());
        let mut config = take_fields(&mut grader, "config");
        let mut found = check(import, case, kind, &mut config, &rubric);
        if found.is_err() {
            config.clear();
        }
        if !weights.is_empty() {
            let weight = weights.get(kind).and_then(Value::as_f64).unwrap_or(1.0);
            found = found
                .map(|it| it.weight(weight / kinds.iter().filter(|it| *it == kind).count() as f64));
        }
        match (take_parsed::<usize>(&mut grader, "turn"), found) {
            (Some(turn), Ok(found)) if turn < case.dialog.turns.len() => {
                let Turn { prompt, mut checks } = case.dialog.turns[turn].long();
                checks.push(found.name(&name));
                case.dialog.turns[turn] = WordOr::Long(Turn { prompt, checks });
            }
            (Some(turn @ 1..), Ok(_)) => case.cannot_honour(format!(
                "the grader {name}: there is no turn {turn}, counting from 0"
            )),
            (_, found) => case.add_grader(&name, found),
        }
        // A judge here must say yes to every criterion, which is as strict as any scale and threshold.
        case.note_unread_beside(
            &config,
            if kind == "prompt" { &["scoring", "threshold"] } else { &[] },
        );
        case.note_unread(&grader);
    }
    if !kinds.iter().any(|kind| kind == "prompt") && rubric.pop().is_some() {
        case.import.notes.push("`rubric` has no effect without a `prompt` grader".to_owned());
    }
}

fn check(
    import: &EvalFile,
    case: &mut Case,
    kind: &str,
    config: &mut Fields,
    rubric: &[String],
) -> Result<Check> {
    let is_negative = kind.contains("-not-") != (take_bool(config, "negate") == Some(true));
    let found = match &*kind.replace("-not-", "-") {
        "output-matches" => said(&pattern(&required(config, &["pattern"])?, "")?),
        "output-contains" => {
            let wanted = required(config, &["substring", "value"])?;
            if take_bool(config, "case_sensitive") == Some(true) {
                said_exactly(&wanted)
            } else {
                mentions(&wanted)
            }
        }
        "file-exists" => file_exists(&required(config, &["path"])?),
        "file-matches" => file_matches(
            &required(config, &["path"])?,
            &pattern(&required(config, &["pattern"])?, "")?,
        )
        .into(),
        "completed" => has_answered(),
        // A trial that takes longer is stopped, and fails.
        "wall-time" => {
            case.dialog.timeout = Some(required(config, &["max"])?.parse().map_err(Error::input)?);
            has_answered()
        }
        "skill-invocation" => all_or_one(required_and_disallowed(config, |skill, _| {
            let name = text(skill)
                .ok_or_else(|| Error::input(format!("{skill} is not the name of a skill")))?;
            import.nearest_skill(&name).inspect(|folder| give_skill(import, case, folder));
            Ok(skill_used(&name))
        })?)?,
        "tool-calls" => {
            let mut checks = required_and_disallowed(config, |call, is_disallowed| {
                Ok(any(tool_calls(call, is_disallowed)?))
            })?;
            checks.extend(sequence(&take_list(config, "sequence"))?);
            all_or_one(checks)?
        }
        "run-command" => {
            let args: String = take_texts(config, "args")
                .iter()
                .map(|it| format!(" {}", shell_quote(it)))
                .collect();
            let line = required(config, &["command"])? + &args;
            match take_parsed(config, "expected_exit_code").unwrap_or(0u8) {
                0 => command(&line),
                code => command(&format!("({line}); test $? = {code}")),
            }
        }
        "prompt" => {
            let criteria = rubric.iter().cloned().chain(take_text(config, &["prompt"]));
            let criteria = Vec::from_iter(criteria.map(|it| meets(&it)));
            if criteria.is_empty() { meets("it does what the user asked") } else { all(criteria) }
        }
        _ => return Err(unsupported_type(kind)),
    };
    Ok(negated_if(is_negative, found))
}

/// `check` gets each entry, and whether it is disallowed.
fn required_and_disallowed(
    config: &mut Fields,
    mut check: impl FnMut(&Value, bool) -> Result<Check>,
) -> Result<Vec<Check>> {
    let mut checks = Vec::new();
    for entry in take_list(config, "required") {
        checks.push(check(&entry, false)?);
    }
    for entry in take_list(config, "disallowed") {
        checks.push(none([check(&entry, true)?]));
    }
    Ok(checks)
}

fn all_or_one(mut checks: Vec<Check>) -> Result<Check> {
    match checks.len() {
        0 => Err(Error::input("it has nothing that skilljig can check")),
        1 => Ok(checks.remove(0)),
        _ => Ok(all(checks)),
    }
}

/// The calls that an entry of a `tool-calls` grader stands for, one for each tool that it can mean.
fn tool_calls(entry: &Value, is_disallowed: bool) -> Result<Vec<ToolUsed>> {
    let mut keys = fields(entry);
    let names = text(entry).map_or_else(|| required(&mut keys, &["name"]), Ok)?;
    let parts = [
        ("command", CallPart::Target),
        ("path", CallPart::Target),
        ("pattern", CallPart::Input),
        ("result", CallPart::Result),
    ];
    let mut patterns = Vec::new();
    for (key, part) in parts {
        patterns.extend(take_text(&mut keys, &[key]).map(|it| on_part(part, &it)).transpose()?);
    }
    for (name, pattern) in take_variables(&mut keys, "args") {
        let part = if name == "path" { CallPart::Target } else { CallPart::Argument(name) };
        patterns.push(on_part(part, &pattern)?);
    }
    let min = take_parsed(&mut keys, "min_count");
    refuse_rest(&keys)?;
    let calls = if is_disallowed && min.is_none() {
        forbidden_tools(&names, &patterns)?
    } else {
        tools_matching(&names, &patterns)?
    };
    if min.is_some_and(|min| min > 1) && calls.len() > 1 {
        return Err(Error::input(format!(
            "`min_count` needs one tool, and `{names}` matches several"
        )));
    }
    Ok(calls.into_iter().map(|call| ToolUsed { min, ..call }).collect())
}

fn sequence(entries: &[Value]) -> Result<Option<Check>> {
    let mut order = Vec::new();
    for entry in entries {
        let Ok([call]) = <[_; 1]>::try_from(tool_calls(entry, false)?) else {
            return Err(Error::input(format!("in a `sequence`, {entry} must match one tool only")));
        };
        order.push(call);
    }
    Ok(if order.len() > 1 { Some(tool_order(order)) } else { order.pop().map(Check::from) })
}

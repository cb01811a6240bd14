//! Vally's suites: a list of `stimuli`, each with graders.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::eval_file::{
    EvalFile, Fields, fields, take, take_fields, take_list, take_parsed, take_text, take_texts,
    take_variables, text,
};
use super::graders::{
    has_answered, meets, mentions, negated_if, no_equal, pattern, required, said, said_exactly,
    tool_matching,
};
use crate::case::{Case, McpServer, Turn};
use crate::check::Check;
use crate::error::{Error, Result};
use crate::input::skill::{SKILL_FILE, folder_name};
use crate::input::source::Source;
use crate::input::syntax::WordOr;
use crate::project::Project;
use crate::util::text::shell_quote;
use crate::{all, command, file_exists, file_matches, none, skill_used};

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
        if let Some(environment) = take(part, "environment") {
            add_environment(import, &mut case, &environment);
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
    add_graders(import, &mut case, &mut stimulus, &take_fields(&mut scoring, "weights"));
    give_own_skill(import, &mut case);
    take_text(&mut suite, &["name", "description", "version", "type"]);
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
        let from = take_text(&mut file, &["src"]).unwrap_or_default();
        let to = take_text(&mut file, &["dest"]).unwrap_or(from.clone());
        import.attach(case, &folder.join(&from), &to);
    }
    case.sandbox.setup.extend(take_texts(&mut environment, "commands").into_iter().map(Into::into));
    let servers = take(&mut environment, "mcpservers").unwrap_or_default();
    for (name, server) in servers.as_object().into_iter().flatten() {
        let mut server = fields(server);
        let server = McpServer {
            command: take_text(&mut server, &["command"]),
            url: take_text(&mut server, &["url"]).map(Into::into),
            headers: take_variables(&mut server, "headers"),
            args: take_texts(&mut server, "args"),
            env: take_variables(&mut server, "env"),
            ..McpServer::default()
        };
        if server.command.as_deref().is_some_and(|it| ["npx", "uvx"].contains(&it)) {
            case.import.notes.push(format!("the MCP server {name} needs a download, which the sandbox cannot make; it is left out"));
        } else {
            case.sandbox.mcp.insert(name.clone(), server);
        }
    }
    case.note_unread(&environment);
}

/// A suite that lists no skill leaves that to its executor, which goes by a tag or by the folder.
fn give_own_skill(import: &EvalFile, case: &mut Case) {
    if !case.under_test.skills.is_empty() {
        return;
    }
    let tagged = case.about.tags.iter().rev().find_map(|tag| tag.strip_prefix("skill="));
    match import.skill(Some(tagged.map_or(folder_name(import.folder()), str::to_owned))) {
        Ok(skill) => give_skill(import, case, &skill),
        Err(_) => case.import.notes.push("it names no skill, and runs without one".to_owned()),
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
        case.note_unread(&config);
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
    let is_negative = kind.contains("-not-") != (take(config, "negate") == Some(true.into()));
    let found = match &*kind.replace("-not-", "-") {
        "output-matches" => said(&pattern(&required(config, &["pattern"])?, "")?),
        "output-contains" => {
            let wanted = required(config, &["substring", "value"])?;
            if take(config, "case_sensitive") == Some(true.into()) {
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
        "skill-invocation" => required_and_disallowed(config, |skill| {
            let name = text(skill).unwrap_or_default();
            import.nearest_skill(&name).inspect(|folder| give_skill(import, case, folder));
            Ok(skill_used(&name))
        })?,
        "tool-calls" => required_and_disallowed(config, |call| {
            let mut parts = fields(call);
            let names = text(call).map_or_else(|| required(&mut parts, &["name"]), Ok)?;
            let patterns = ["command", "path"].map(|key| take_texts(&mut parts, key)).concat();
            match parts.keys().next() {
                Some(key) => Err(Error::input(format!("`{key}` has no equal"))),
                None => tool_matching(&names, &patterns),
            }
        })?,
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
        _ => return Err(no_equal(kind)),
    };
    Ok(negated_if(is_negative, found))
}

fn required_and_disallowed(
    config: &mut Fields,
    mut check: impl FnMut(&Value) -> Result<Check>,
) -> Result<Check> {
    let mut checks = Vec::new();
    for entry in take_list(config, "required") {
        checks.push(check(&entry)?);
    }
    for entry in take_list(config, "disallowed") {
        checks.push(none([check(&entry)?]));
    }
    Ok(if checks.len() == 1 { checks.remove(0) } else { all(checks) })
}

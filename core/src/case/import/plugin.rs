//! The cases of `claude plugin eval`: prompt.md with graders/*.md, or case.yaml.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::eval_file::EvalFile;
use super::graders::{self, meets, required};
use super::keys::{
    Fields, fields, is_blank, take, take_bool, take_fields, take_if, take_list, take_parsed,
    take_text, take_texts, take_variables, text,
};
use super::mocks;
use crate::case::Case;
use crate::check::{CallPart, Check, ToolUsed};
use crate::error::{Error, Result};
use crate::input::skill::{Frontmatter, folder_name, is_plugin_evals};
use crate::input::source::{Source, Word};
use crate::project::{Project, children, relative_path};
use crate::run::Doubt;
use crate::util::text::{base_name, shell_quote};
use crate::{all, changed, file_exists, file_matches, matches, none, tool_order, tool_used};

/// What that command withholds from the agent unless a case asks for it.
const GATED_TOOLS: [&str; 5] = ["Bash", "Write", "Edit", "WebFetch", "WebSearch"];

const MANIFESTS: [&str; 2] = [".claude-plugin/plugin.json", "plugin.json"];

/// `keys` are those of case.yaml, if there is one.
pub(super) fn read(import: &EvalFile, mut keys: Fields) -> Result<Vec<Case>> {
    let folder = import.path.parent().unwrap_or(import.path);
    let execution = take_fields(&mut keys, "execution");
    keys.extend(execution);
    let files = children(folder);
    let mut graders: Vec<Fields> = take_list(&mut keys, "graders").iter().map(fields).collect();
    if let Some(file) =
        files.iter().find(|file| folder_name(file).eq_ignore_ascii_case("prompt.md"))
    {
        keys.extend(markdown(import, file, "prompt")?);
    }
    for file in children(&folder.join("graders")).iter().filter(|file| {
        file.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("md"))
    }) {
        let mut grader = markdown(import, file, "body")?;
        grader
            .entry("name")
            .or_insert(file.file_stem().unwrap_or_default().to_string_lossy().into());
        graders.push(grader);
    }

    let name = take_text(&mut keys, &["name"]).unwrap_or(folder_name(folder));
    let mut case = Case::with_id(name);
    case.sampling.only_for.push("claude".into());
    case.import.other_sources.push(folder.to_owned());
    let has_manifest = |above: &&Path| MANIFESTS.iter().any(|it| above.join(it).exists());
    match folder
        .ancestors()
        .take_while(|it| it.starts_with(&import.project.root))
        .find(has_manifest)
    {
        Some(plugin) => add_plugin(import, &mut case, plugin)?,
        None => case.under_test.skills.push(import.reference(&import.skill(None)?)),
    }
    add_context(import, &mut case, take_fields(&mut keys, "context"))?;
    settings(&mut case, &mut keys);
    // Some runners keep one rubric and the inputs beside the prompt, and give the agent all tools.
    if graders.is_empty() && folder.join("rubric.md").exists() {
        let rubric =
            take_text(&mut markdown(import, &folder.join("rubric.md"), "body")?, &["body"]);
        case.grading.checks.extend(rubric.as_deref().map(meets));
        case.dialog.disallow.clear();
        Some(folder.join("input"))
            .filter(|it| it.is_dir())
            .inspect(|it| import.attach(&mut case, it, ""));
    }
    for mut grader in graders {
        let name = take_text(&mut grader, &["name"]).unwrap_or_default();
        if grader.get("min") == Some(&0.into()) && !grader.contains_key("max") {
            case.import.notes.push(format!("the grader {name} always holds, and is left out"));
            continue;
        }
        case.add_grader(&name, check(&mut grader));
        // Every grader must hold.
        case.note_unread_beside(&grader, &["weight"]);
    }
    case.grading.allow_idle = case.grading.checks.iter().any(Check::is_judged);
    if case.dialog.prompt.is_none()
        || case.grading.checks.is_empty() && case.import.unsupported.is_empty()
    {
        case.cannot_honour("it needs a prompt and a grader");
    }
    Ok(vec![case])
}

fn manifest_at(project: &Project, file: &Path) -> Value {
    Source::read(file, project.shown(file)).and_then(|source| source.yaml()).unwrap_or_default()
}

/// The folder of evals of the plugin whose manifest is `file`.
pub(super) fn evals_of(project: &Project, file: &Path) -> Option<PathBuf> {
    let plugin = file.ancestors().skip(1).find(|it| !it.ends_with(".claude-plugin"))?;
    let folder =
        text(&manifest_at(project, file)["experimental"]["evals"]).unwrap_or("evals".into());
    Some(plugin.join(relative_path(&folder).ok().filter(|it| !it.is_empty())?))
}

fn add_plugin(import: &EvalFile, case: &mut Case, plugin: &Path) -> Result<()> {
    case.under_test.plugins.push(format!("./{}", import.project.shown(plugin)).into());
    let manifest =
        MANIFESTS.iter().map(|it| plugin.join(it)).find(|it| it.exists()).unwrap_or_default();
    let evals = evals_of(import.project, &manifest).unwrap_or(plugin.join("evals"));
    if !is_plugin_evals(&evals) {
        case.import.other_sources.push(evals.clone());
    }
    let name = text(&manifest_at(import.project, &manifest)["name"]).unwrap_or(folder_name(plugin));
    mocks::add(import, case, &name, [&evals, import.folder()])
}

fn add_context(import: &EvalFile, case: &mut Case, mut context: Fields) -> Result<()> {
    for folder in take_texts(&mut context, "add_dirs") {
        import.attach(
            case,
            &import.folder().join(&folder),
            base_name(folder.trim_end_matches('/')),
        );
    }
    if let Some(script) = take_text(&mut context, &["scaffold_script"]) {
        let file = import.folder().join(relative_path(&script)?);
        import.project.confine(&file)?;
        let script = Source::read(&file, import.project.shown(&file))?.text;
        case.sandbox.setup.push(format!("bash -c {}", shell_quote(&script)).into());
    }
    for (key, _) in context.iter().filter(|(_, value)| !is_blank(value)) {
        case.cannot_honour(format!("`context.{key}` is not supported; use a scaffold instead"));
    }
    Ok(())
}

/// A Markdown file's frontmatter, with the rest of the file under the key `body`.
pub(super) fn markdown(import: &EvalFile, path: &Path, body: &str) -> Result<Fields> {
    let source = Source::read(path, import.project.shown(path))?;
    let source = Source::new(&source.name, source.text.trim_start());
    let (mut keys, text) = match source.text.starts_with("---") {
        true => {
            Frontmatter::parse(&source).map(|found| (fields(&found.fields.into()), found.body))?
        }
        false => (Fields::new(), source.text),
    };
    keys.extend(
        Some(text.trim())
            .filter(|text| !text.is_empty())
            .map(|text| (body.to_owned(), text.into())),
    );
    Ok(keys)
}

fn settings(case: &mut Case, keys: &mut Fields) {
    case.dialog.prompt = take_text(keys, &["prompt"]).map(Word::from);
    case.about.description = take_text(keys, &["expected_outcome"]);
    case.about.description = take_text(keys, &["description"]).or(case.about.description.take());
    case.sampling.model = take_text(keys, &["model"]);
    case.about.tags = take_words(keys, "tags");
    case.sampling.trials = take_parsed(keys, "runs");
    case.dialog.max_turns = take_parsed(keys, "max_turns");
    case.dialog.timeout = take_parsed(keys, "timeout_seconds");
    // That command fails a case unless every run passes.
    case.sampling.threshold = 1.0.try_into().ok();
    case.sandbox.env =
        take_variables(keys, "env").into_iter().map(|(name, value)| (name, value.into())).collect();
    case.dialog.append_system_prompt = take_text(keys, &["append_system_prompt"]);

    restrict_tools(case, keys);
    take(keys, "schema_version");
    case.note_unread(keys);
}

fn check(grader: &mut Fields) -> Result<Check> {
    let kind = take_text(grader, &["type"]).unwrap_or_default().to_lowercase();
    match &*kind {
        "regex" => {
            let flags: String = take_text(grader, &["flags"])
                .unwrap_or_default()
                .chars()
                .filter(|flag| "ims".contains(*flag))
                .collect();
            let written = required(grader, &["pattern", "body"])?;
            let pattern = graders::pattern(&written, &flags)?;
            let target = take(grader, "target").unwrap_or("last_message".into());
            let found = match (target.as_str(), target["path"].as_str()) {
                (Some("last_message"), _) => matches(&pattern),
                (Some("files"), _) => {
                    let literal = Value::from(format!("(?{flags}:{written})"));
                    graders::python(&format!("re.search({literal}, chr(10).join(added))"))
                }
                (_, Some(path)) => file_matches(path, &pattern).into(),
                _ => {
                    return Err(Error::input(format!(
                        "the target {target} exists only in `claude plugin eval`"
                    )));
                }
            };
            let wanted = match take_text(grader, &["match"]).as_deref() {
                None | Some("contains") => found,
                Some("not_contains") => none([found]),
                Some(other) => {
                    return Err(Error::input(format!("`match: {other}` is not supported")));
                }
            };
            // A file that the agent did not write is a failure there.
            Ok(target["path"]
                .as_str()
                .map_or(wanted.clone(), |path| all([file_exists(path), wanted])))
        }
        "tool_used" => {
            let bounds = ["min", "max"].map(|key| take_parsed(grader, key));
            Ok(ToolUsed { min: bounds[0], max: bounds[1], ..tool(grader)? }.into())
        }
        "tool_order" => {
            let side = |key: &str| match take(grader, key).unwrap_or_default() {
                Value::String(name) => {
                    tool(&mut Fields::from_iter([("tool".to_owned(), name.into())]))
                }
                other => {
                    let mut keys = fields(&other);
                    let used = tool(&mut keys)?;
                    graders::refuse_rest(&keys).map(|()| used)
                }
            };
            let [before, after] = ["before", "after"].map(side);
            Ok(tool_order([before?, after?]))
        }
        "file_exists" => {
            let path = required(grader, &["path"])?;
            let made = all([file_exists(&path), changed(&path)]);
            Ok(if take_bool(grader, "exists") == Some(false) { none([made]) } else { made })
        }
        "llm" => {
            // A judge here sees the whole trace, and so more than any other `focus` would show it.
            take_if(grader, "focus", |focus| (focus == "trace").then_some(()));
            Ok(meets(&required(grader, &["criteria", "body"])?).votes(3))
        }
        _ => Err(graders::unsupported_type(&kind)),
    }
}

fn tool(keys: &mut Fields) -> Result<ToolUsed> {
    let name =
        take_text(keys, &["tool"]).ok_or_else(|| Error::input("the key `tool` is missing"))?;
    let used = tool_used(if name == "Task" { "Agent" } else { &name });
    match take_text(keys, &["input_match"]) {
        // Only this kind of pattern tells the commands of one shell call apart.
        Some(pattern) if regex::Regex::new(&pattern).is_ok() => Ok(used.input(&pattern)),
        Some(pattern) => {
            Ok(ToolUsed { patterns: vec![graders::on_part(CallPart::Input, &pattern)?], ..used })
        }
        None => Ok(used),
    }
}

/// That format lists the tools to allow, and a case lists those to take away.
fn restrict_tools(case: &mut Case, keys: &mut Fields) {
    let allowed = take_words(keys, "allowed_tools");
    case.dialog.disallow.clear();
    for tool in GATED_TOOLS {
        if !allowed.iter().any(|rule| rule.split('(').next() == Some(tool)) {
            case.dialog.disallow.push(tool.into());
        }
    }
    case.dialog.disallow.extend(take_words(keys, "disallowed_tools"));
    for rule in allowed.iter().filter(|rule| rule.contains('(')) {
        case.doubt(Doubt::Setting, format!("`{rule}` allows the whole tool in skilljig's sandbox"));
    }
}

fn take_words(keys: &mut Fields, key: &str) -> Vec<Word> {
    take_texts(keys, key).into_iter().map(Word::from).collect()
}

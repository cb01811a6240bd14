//! Putting a captured case together.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::conversation::Conversation;
use super::masking;
use super::script::ScriptWriter;
use super::start::Start;
use crate::authoring::case_file;
use crate::check::Check;
use crate::error::{Error, Result};
use crate::input::bundle::slashed;
use crate::input::skill::folder_name;
use crate::input::source::Source;
use crate::project::{Options, Project};
use crate::util::text::{counted, file_name_for, path_below};

/// A case that is larger could be neither read nor replayed in a sensible time.
const MAX_STEPS: usize = 2_000;
const MAX_BYTES: usize = 4 << 20;

/// It fails, so that a case which checks nothing is never green.
const NO_CHECK_YET: &str = "echo 'write the check that would have caught this' >&2; false";

pub(crate) struct Captured {
    pub id: String,
    pub file: PathBuf,
    /// What was guessed, masked or left out.
    pub notes: Vec<String>,
}

/// Writes a case from the conversation in `file`. Each of `checks` is the YAML of one.
pub(crate) fn capture(
    project: &Project,
    file: &Path,
    id: Option<&str>,
    checks: &[String],
) -> Result<Captured> {
    let checks = read_checks(checks)?;
    let conversation = Conversation::read(file)?;
    let (mut case, mut notes) = case_from(project, &conversation, checks)?;
    case["source"] = folder_name(file).into();
    refuse_too_large(&case)?;
    notes.extend(masking::mask(project, &conversation, &mut case));

    let first_prompt = case["prompt"].as_str().or(case["turns"][0].as_str()).unwrap_or_default();
    let own_id = Some(case_file::slug(first_prompt)).filter(|id| !id.is_empty());
    let id = id.map(str::to_owned).or(own_id).unwrap_or("captured".to_owned());
    let path = project.evals().join(file_name_for(&id) + ".yaml");
    let (known, _) = crate::case::read_leniently(project, &[project.evals()]);
    if path.exists() || known.iter().any(|case| case.name().to_lowercase() == id.to_lowercase()) {
        return Err(Error::input(format!("there is already a case `{id}`"))
            .remedy("choose another with --id"));
    }
    case["id"] = id.clone().into();
    let comment = "Written by `skilljig capture`. The script is what the agent did, and not what it should do.";
    case_file::write(project, &path, comment, case)?;
    // A case that is refused would stop the whole suite.
    if let Err(error) = try_planning(project, &path) {
        let _ = std::fs::remove_file(&path);
        return Err(error.context("no case was written"));
    }
    Ok(Captured { id, file: path, notes })
}

fn read_checks(texts: &[String]) -> Result<Vec<Value>> {
    let mut checks = Vec::new();
    for text in texts {
        let source = Source::new("--check", text);
        let _: Check = source.yaml()?;
        checks.push(source.yaml()?);
    }
    if checks.is_empty() {
        checks.push(json!({"command": NO_CHECK_YET}));
    }
    Ok(checks)
}

/// With the notes on how it was made.
fn case_from(
    project: &Project,
    conversation: &Conversation,
    checks: Vec<Value>,
) -> Result<(Value, Vec<String>)> {
    let own_root = slashed(&project.root);
    let cwd = conversation.cwd.as_deref().filter(|cwd| cwd.len() > 1);
    let subfolder = cwd.and_then(|cwd| path_below(cwd, &own_root));
    let root = if subfolder.is_some() { Some(&*own_root) } else { cwd };

    let start = Start::of(project, conversation, root);
    let codex = crate::agent::named("codex", project)?;
    let mut writer = ScriptWriter::new(project, &*codex, root, subfolder);
    let script = Vec::from_iter(conversation.turns.iter().flat_map(|turn| writer.steps_of(turn)));

    let mut notes = vec![start.note];
    if !start.files.is_empty() {
        notes.push(format!(
            "took {} from the conversation, under `files`",
            counted(start.files.len(), "file")
        ));
    }
    notes.extend(start.ignored.iter().map(|path| format!("left out {path}, which git ignores")));
    notes.extend(conversation.notes.iter().cloned());
    notes.extend(
        writer
            .left_out
            .iter()
            .map(|(what, count)| format!("left out {} of {what}", counted(*count, "call"))),
    );

    let prompts = Vec::from_iter(conversation.turns.iter().map(|turn| &turn.prompt));
    let (prompt, turns) =
        if prompts.len() == 1 { (prompts.first(), None) } else { (None, Some(&prompts)) };
    // Its own list would take the place of the one under [defaults].
    let default_skills = project.config.defaults.skills.iter().map(|name| name.text.clone());
    if !writer.skills.is_empty() {
        writer.skills.extend(default_skills);
    }
    let case = json!({
        "id": null,
        "source": null,
        "tags": ["captured"],
        "agent": conversation.agent,
        "scaffold": if start.revision.is_some() { "." } else { "none" },
        "revision": start.revision,
        "cwd": subfolder,
        "skills": writer.skills,
        "instructions": case_file::instructions(project),
        "prompt": prompt,
        "turns": turns,
        "checks": checks,
        "mcp": writer.mcp,
        "files": start.files,
        "script": script,
    });
    Ok((case, notes))
}

fn refuse_too_large(case: &Value) -> Result<()> {
    let steps = case["script"].as_array().map_or(0, Vec::len);
    let cause = if steps > MAX_STEPS {
        format!("the conversation has {steps} steps, and a case takes {MAX_STEPS}")
    } else if case.to_string().len() > MAX_BYTES {
        format!(
            "the conversation's prompts, calls and files are more than the {} MB that a case takes",
            MAX_BYTES >> 20
        )
    } else {
        return Ok(());
    };
    Err(Error::input(cause)
        .remedy("cut the file after the part that matters, as with `head -n 500`"))
}

fn try_planning(project: &Project, path: &Path) -> Result<()> {
    let cases = crate::case::select(project, &[path.to_string_lossy().into_owned()], &[])?;
    crate::plan::plan_all(project, &cases, &Options::default()).map(drop)
}

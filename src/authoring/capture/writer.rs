//! Putting a captured case together.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::conversation::{Turn, notes_on, turns_before};
use super::masking;
use super::script::ScriptWriter;
use super::start::Start;
use crate::authoring::case_file;
use crate::case::{Rule, discover_rules};
use crate::check::{Check, EarlyStop, Kind};
use crate::error::{Error, Result};
use crate::input::bundle::slashed;
use crate::input::skill::folder_name;
use crate::input::source::Source;
use crate::observation::{Said, SavedConversation};
use crate::project::{Options, Project};
use crate::protocol::{items, string};
use crate::util::text::{counted, file_name_for, path_below, suggestion};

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

/// Where a case's checks come from.
pub(crate) enum Checks<'a> {
    /// Each is the YAML of one.
    Written(&'a [String]),
    /// From the rule with this id, which the conversation broke.
    OfRule(&'a str),
}

/// How much of a conversation a case plays.
#[derive(Clone, Copy)]
enum Extent {
    Whole,
    /// A lead-in up to the step at this place, which broke a rule.
    UpToStep(usize),
    /// A lead-in up to the last answer, for a rule that no single call broke.
    UpToAnswer,
}

/// Writes a case from the conversation in `file`.
pub(crate) async fn capture(
    project: &Project,
    file: &Path,
    id: Option<&str>,
    checks: Checks<'_>,
) -> Result<Captured> {
    let (checks, rule) = match checks {
        Checks::Written(texts) => (read_checks(texts)?, None),
        Checks::OfRule(id) => {
            let rule = rule_called(project, id)?;
            (rule.written_checks.clone(), Some(rule))
        }
    };
    let in_file = |error: Error| error.context(file.display());
    let conversation = crate::audit::read(file).map_err(in_file)?;
    let extent = match &rule {
        None => Extent::Whole,
        Some(rule) => {
            let breach = crate::audit::first_breach(project, rule, &conversation).await;
            breach.map_err(in_file)?.map_or(Extent::UpToAnswer, Extent::UpToStep)
        }
    };
    let (mut case, mut notes) = case_from(project, &conversation, extent).map_err(in_file)?;
    case["checks"] = checks.into();
    if let Some(rule) = &rule {
        add_needs_of(rule, project, &mut case);
        case["stop"] = deciding_call(rule).map(|call| json!({"when": call})).into();
    }
    case["source"] = folder_name(file).into();
    refuse_too_large(&case)?;
    notes.extend(masking::mask(project, &conversation, &mut case));

    let first_prompt = case["prompt"].as_str().or(case["turns"][0].as_str()).unwrap_or_default();
    let own_id = Some(case_file::slug(first_prompt)).filter(|id| !id.is_empty());
    let of_rule = rule.as_ref().map(|rule| rule.id.text.clone());
    let id = id.map(str::to_owned).or(of_rule).or(own_id).unwrap_or("captured".to_owned());
    let path = project.evals().join(file_name_for(&id) + ".yaml");
    let (known, _) = crate::case::read_leniently(project, &[project.evals()]);
    if path.exists() || known.iter().any(|case| case.name().to_lowercase() == id.to_lowercase()) {
        return Err(Error::input(format!("there is already a case `{id}`"))
            .remedy("choose another id with --id"));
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

fn rule_called(project: &Project, id: &str) -> Result<Rule> {
    let rules = discover_rules(project)?;
    let remedy = match rules.is_empty() {
        true => "write it under `rules:` in a case file".to_owned(),
        false => suggestion(id, rules.iter().map(|rule| &rule.id.text)),
    };
    let rule = rules.into_iter().find(|rule| rule.id.text == id);
    rule.ok_or_else(|| Error::input(format!("there is no rule `{id}`")).remedy(remedy))
}

/// A rule can be about a skill that the conversation never used.
fn add_needs_of(rule: &Rule, project: &Project, case: &mut Value) {
    let names = Rule { when: Vec::new(), ..rule.clone() }.names();
    let mut skills = BTreeSet::from_iter(items(&case["skills"]).iter().map(string));
    skills.extend(names.skills.into_iter().filter(|name| project.skill_folder(name).is_ok()));
    // Its own list would take the place of the one under [defaults].
    if !skills.is_empty() {
        skills.extend(project.config.defaults.skills.iter().map(|name| name.text.clone()));
    }
    case["skills"] = json!(skills);
    if rule.allow.iter().any(|doubt| !project.config.defaults.allow.contains(doubt)) {
        case["allow"] = json!(rule.allow);
    }
}

/// The check on the call that decides `rule`, if the trial can wait for one and then end.
fn deciding_call(rule: &Rule) -> Option<Value> {
    let ([check], [written]) = (&rule.checks[..], &rule.written_checks[..]) else { return None };
    match &check.what {
        Kind::Before(order) | Kind::AlwaysBefore(order) if EarlyStop::can_wait_for(&order.then) => {
            Some(written.get("before").or(written.get("always_before"))?["then"].clone())
        }
        Kind::None(forbidden) if forbidden.iter().all(EarlyStop::can_wait_for) => {
            Some(json!({"any": written["none"]}))
        }
        _ => None,
    }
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
    conversation: &SavedConversation,
    extent: Extent,
) -> Result<(Value, Vec<String>)> {
    let end = match extent {
        Extent::UpToStep(place) => place + 1,
        Extent::Whole | Extent::UpToAnswer => conversation.steps.len(),
    };
    let played = turns_before(conversation, end)?;
    let own_root = slashed(&project.root);
    let cwd = conversation.cwd.as_deref().filter(|cwd| cwd.len() > 1);
    let subfolder = cwd.and_then(|cwd| path_below(cwd, &own_root));
    let root = if subfolder.is_some() { Some(&*own_root) } else { cwd };

    let start = Start::of(project, conversation, &played, root);
    let codex = crate::agent::named("codex", project)?;
    let mut writer = ScriptWriter::new(project, &*codex, root, subfolder);
    let (lead_in, script) = lead_in_and_script(&mut writer, &played, extent);

    let mut notes = vec![start.note];
    if !start.files.is_empty() {
        notes.push(format!(
            "took {} from the conversation, under `files`",
            counted(start.files.len(), "file")
        ));
    }
    notes.extend(start.ignored.iter().map(|path| format!("left out {path}, which git ignores")));
    notes.extend(notes_on(conversation, &played));
    notes.extend(
        writer
            .left_out
            .iter()
            .map(|(what, count)| format!("left out {} of {what}", counted(*count, "call"))),
    );

    let prompts = Vec::from_iter(played.iter().map(|turn| turn.prompt));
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
        "agent": conversation.agent.map(|cli| agent_for(project, cli)),
        "scaffold": if start.revision.is_some() { "." } else { "none" },
        "revision": start.revision,
        "cwd": subfolder,
        "skills": writer.skills,
        "instructions": case_file::instructions(project),
        "prompt": prompt,
        "turns": turns,
        "checks": null,
        "allow": null,
        "mcp": writer.mcp,
        "files": start.files,
        "lead_in": lead_in,
        "stop": null,
        "script": script,
    });
    Ok((case, notes))
}

/// The project's own agent if that is a preset of `cli`, since it has the project's model and flags.
fn agent_for<'a>(project: &'a Project, cli: &'a str) -> &'a str {
    let own = project.config.agent.as_deref();
    own.filter(|own| project.config.cli_of(own) == cli).unwrap_or(cli)
}

/// The script has the rest, so that the case fails without a model as the conversation did.
fn lead_in_and_script(
    writer: &mut ScriptWriter,
    turns: &[Turn],
    extent: Extent,
) -> (Vec<Value>, Vec<Value>) {
    let Some((last, earlier)) = turns.split_last() else { return Default::default() };
    let mut steps = Vec::from_iter(earlier.iter().flat_map(|turn| writer.steps_of(turn)));
    if let Extent::UpToStep(_) = extent
        && let Some((breach, before)) = last.steps.split_last()
        && let Said::Call(call) = &breach.said
    {
        steps.extend(writer.calls_of(&Turn { prompt: last.prompt, steps: before }));
        let mut script = writer.steps_of_breach(call);
        script.push(json!({"say": "(the conversation went on)"}));
        return (steps, script);
    }
    steps.extend(writer.steps_of(last));
    if let Extent::Whole = extent {
        return (Vec::new(), steps);
    }
    let answer = Vec::from_iter(steps.pop());
    (steps, answer)
}

fn refuse_too_large(case: &Value) -> Result<()> {
    let steps = items(&case["lead_in"]).len() + items(&case["script"]).len();
    let cause = if steps > MAX_STEPS {
        format!("the conversation has {steps} steps, but a case can have at most {MAX_STEPS}")
    } else if case.to_string().len() > MAX_BYTES {
        format!(
            "the conversation's prompts, calls and files exceed the limit of {} MB for a case",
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

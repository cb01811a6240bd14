//! Whether what is under test reached the model whole.

use super::sent::{SentText, significant_lines, squeezed};
use crate::agent::traffic::Traffic;
use crate::input::skill::{Skill, without_plugin};
use crate::plan::Plan;
use crate::run::Record;
use crate::util::text::{pattern, shell_quote};

/// Something under test that the model never got, so that the trial says nothing about it.
pub fn missing(plan: &Plan, record: &Record, log: &Traffic) -> Option<String> {
    plan.agent.profile().protocol?;
    if let Some(unoffered) = unoffered_skill(plan, record, log).or(unoffered_server(plan, record)) {
        return Some(unoffered);
    }
    // What a tool printed does not count: the CLI itself must load instructions.
    let sent = SentText::of(log.texts.iter().map(String::as_str));
    plan.injected.must_be_sent.iter().find_map(|path| unsent_instructions(plan, path, &sent))
}

fn unoffered_skill(plan: &Plan, record: &Record, log: &Traffic) -> Option<String> {
    let offered = record.skills_offered.iter().map(|skill| &skill.name);
    let loaded = record.skills_loaded.iter().map(|load| &load.name);
    let reached: Vec<&str> = offered.chain(loaded).map(|name| without_plugin(name)).collect();
    // Of an unknown CLI's list of skills, only the names can be looked for.
    let was_sent = |name: &str| {
        reached.contains(&name) || !record.has_tool_log() && SentText::of(log.context()).has(name)
    };
    let skill = plan
        .injected
        .skills
        .iter()
        .find(|skill| plan.agent.lists(skill) && !was_sent(&skill.name))?;
    Some(format!(
        "the skill {} was never offered to the model\n\
         help: `skilljig lint --agent {}` checks the skill's file; also make sure that `setup`, \
         `disallow` and the agent's settings do not remove or disable the skill",
        skill.name,
        shell_quote(plan.agent_name())
    ))
}

fn unoffered_server(plan: &Plan, record: &Record) -> Option<String> {
    if !plan.case.dialog.disallow.is_empty() {
        return None;
    }
    let (server, _) = record.mcp_servers.iter().find(|(server, tools)| {
        plan.injected.mcp.contains_key(server)
            && tools.as_ref().is_some_and(|tools| !tools.is_empty())
            && record.mcp_offered.iter().all(|mcp| mcp.server != *server)
    })?;
    Some(format!("the tools of the MCP server {server} were never offered to the model"))
}

/// How much of an instruction file was sent.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Arrival {
    Whole,
    Part,
    Nothing,
}

pub(super) fn arrival_of(text: &str, sent: &SentText) -> Arrival {
    // Claude Code leaves out frontmatter and comments.
    let text =
        pattern!(r"(?s)\A\x{feff}?---\r?\n.*?\n---|\A\x{feff}|<!--.*?-->").replace_all(text, "\n");
    // The last line may repeat an earlier one, and then shows nothing about the end.
    let lines = indexmap::IndexSet::<&str>::from_iter(significant_lines(&text));
    if lines.last().is_none_or(|last| sent.has(last)) {
        Arrival::Whole
    } else if sent.lines().coverage(lines).shown > 0 {
        Arrival::Part
    } else {
        Arrival::Nothing
    }
}

fn unsent_instructions(plan: &Plan, path: &str, sent: &SentText) -> Option<String> {
    match arrival_of(plan.injected.instructions.get(path)?.text()?, sent) {
        Arrival::Whole => None,
        Arrival::Part => Some(format!(
            "only the start of {path} reached the model\n\
             help: shorten the file; Codex cuts it at 32 KiB, unless `project_doc_max_bytes` allows more"
        )),
        Arrival::Nothing => Some(format!(
            "the instructions in {path} never reached the model\n\
             help: check that the scaffold and `setup` do not remove or replace the file"
        )),
    }
}

/// What arrived only in part. That is how it goes for the user too, so the verdict stands.
pub fn warnings(plan: &Plan, record: &Record, log: &Traffic) -> Vec<String> {
    let mut warnings = Vec::new();
    for skill in plan.injected.skills.iter().filter(|skill| plan.injected.tests(skill)) {
        warnings.extend(cut_description(skill, record, log));
        warnings.extend(partly_read(plan, skill, record, log));
    }
    warnings
}

fn cut_description(skill: &Skill, record: &Record, log: &Traffic) -> Option<String> {
    let offered = record.skills_offered.iter().find(|it| without_plugin(&it.name) == skill.name)?;
    let whole = squeezed(skill.frontmatter.text("description")?);
    let shown = squeezed(offered.description.trim_end_matches(['…', '.']));
    // A list may also show the rest on further lines.
    let is_cut = whole.starts_with(&shown)
        && shown != whole.trim_end_matches(['…', '.'])
        && !SentText::of(log.texts.iter().map(String::as_str)).has(&whole);
    is_cut.then(|| {
        let shown = shown.chars().count();
        let whole = whole.chars().count();
        format!(
            "the model got {shown} of the {whole} characters of the description of {}; shorten the description",
            skill.name
        )
    })
}

/// A CLI that loads a skill sends all of it. A model that reads the file may stop early.
fn partly_read(plan: &Plan, skill: &Skill, record: &Record, log: &Traffic) -> Option<String> {
    let was_loaded =
        record.skills_loaded.iter().any(|load| without_plugin(&load.name) == skill.name);
    let mut by_cli = log.context().filter_map(|text| plan.agent.skill_marked(text));
    if !was_loaded || by_cli.any(|name| skill.answers_to(&name)) {
        return None;
    }
    let coverage = SentText::of(log.context()).lines().coverage_of(&skill.frontmatter.body);
    let unseen = coverage.lines - coverage.shown;
    (unseen > 0).then(|| {
        format!(
            "the model read only a part of the skill {}: it missed {unseen} of {} lines; \
             put what matters first, and move detail into other files",
            skill.name, coverage.lines
        )
    })
}

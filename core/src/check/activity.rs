//! Checks on what the agent did: tool calls, skills and hooks.

use super::calls::Calls;
use super::evaluate::Evaluated;
use super::tree::McpName;
use super::{Finding, ToolUsed, Truth};
use crate::error::{Error, Result};
use crate::input::skill::without_plugin;
use crate::input::syntax::WordOr;
use crate::run::{Hidden, HookRun, McpTool, Record, Run, ToolCall};
use crate::util::text::{counted, excerpt};

/// The logs that come from the model's requests, if the gateway saw those.
pub(super) fn observed(run: &Run) -> Result<&Record> {
    match run.record.gap(&Hidden::ToolLog) {
        None => Ok(&run.record),
        Some(gap) => {
            Err(Error::unmeasured(&gap.cause).remedy("use file, process and command checks"))
        }
    }
}

pub(super) fn summary<S: AsRef<str>>(
    what: &str,
    names: impl IntoIterator<Item = S>,
) -> Vec<String> {
    let names: Vec<S> = names.into_iter().collect();
    let names: indexmap::IndexSet<&str> = names.iter().map(AsRef::as_ref).collect();
    let names = if names.is_empty() {
        "none".to_owned()
    } else {
        excerpt(&Vec::from_iter(names).join(", "))
    };
    vec![format!("{what}: {names}")]
}

pub(super) fn tools_called(run: &Run) -> Vec<String> {
    summary("tools called", run.tools().iter().map(ToolCall::label))
}

pub(super) fn call_count(run: &Run, is_right: impl Fn(usize) -> bool) -> Evaluated {
    let calls = &observed(run)?.tools;
    let evidence = calls.iter().map(ToString::to_string);
    Ok(Finding::new(
        is_right(calls.len()),
        [counted(calls.len(), "tool call")].into_iter().chain(evidence),
    ))
}

pub(super) fn tool_used(run: &Run, used: &ToolUsed) -> Evaluated {
    let Calls { fitting, others, .. } = used.calls(run)?;
    let in_range = (used.fewest()..=used.max.unwrap_or(usize::MAX)).contains(&fitting.len());
    if !fitting.is_empty() {
        return Ok(Finding::new(in_range, fitting));
    }
    Ok(Finding::new(in_range, [tools_called(run), others].concat()))
}

pub(super) fn tool_order(run: &Run, order: &[WordOr<ToolUsed>]) -> Evaluated {
    let mut firsts: Vec<&ToolCall> = Vec::new();
    for used in order.iter().map(WordOr::long) {
        // A tool that is listed again means its next call.
        let is_new = |call: &&ToolCall| firsts.iter().all(|earlier| earlier.number != call.number);
        let Some(first) = used.calls(run)?.fitting.into_iter().find(is_new) else {
            return Ok(Finding::new(
                false,
                [vec![format!("no call of {used}")], tools_called(run)].concat(),
            ));
        };
        firsts.push(first);
    }
    let in_order = firsts.is_sorted_by_key(|call| call.number);
    firsts.sort_by_key(|call| call.number);
    Ok(Finding::new(in_order, firsts))
}

impl Record {
    /// Whether `listed`, a skill's name in the logs, is the one that a check calls `wanted`.
    pub(super) fn is_skill(&self, listed: &str, wanted: &str) -> bool {
        // The logs have a skill with an alias under its folder's name, and without a plugin's prefix.
        let own_name = without_plugin(wanted);
        let mut aliases = self.skill_aliases.iter();
        let renamed = aliases.find(|(alias, folder)| *alias == own_name || *folder == own_name);
        let wanted = renamed.map_or(wanted, |(_, folder)| folder);
        listed == wanted || without_plugin(listed) == wanted
    }
}

/// A load that was aborted satisfies neither the check nor its negation: the model chose the skill,
/// and did not get its text.
pub(super) fn skill_used(run: &Run, skill: &str, wanted: Truth) -> Evaluated {
    let record = observed(run)?;
    let aborted = record.aborted_loads.iter().filter(|load| record.is_skill(&load.name, skill));
    let aborted: Vec<String> = aborted.map(ToString::to_string).collect();
    let loads = record.skills_loaded.iter().filter(|load| record.is_skill(&load.name, skill));
    let ways = loads.map(|load| match load.call {
        Some(number) => format!("loaded by tool call {number}"),
        None => "loaded without a tool call: by a slash command, a mention or a preload".to_owned(),
    });
    let ways: Vec<String> = ways.collect();
    if ways.is_empty() && !aborted.is_empty() {
        return Ok(Finding::new(!wanted, aborted));
    }
    Ok(Finding::if_any(ways, || {
        let offer = record.skills_offered.iter().find(|offer| record.is_skill(&offer.name, skill));
        let offer = offer.map(|offer| {
            format!("the skill was offered with the description {:?}", excerpt(&offer.description))
        });
        let loaded = summary("skills loaded", record.skills_loaded.iter().map(|load| &load.name));
        loaded.into_iter().chain(offer).collect()
    }))
}

pub(super) fn skill_available(run: &Run, skill: &str) -> Evaluated {
    let record = observed(run)?;
    let offers = record.skills_offered.iter().filter(|offer| record.is_skill(&offer.name, skill));
    let offers =
        offers.map(|offer| format!("offered as {:?}", excerpt(&offer.description))).collect();
    Ok(Finding::if_any(offers, || {
        summary("skills offered", record.skills_offered.iter().map(|offer| &offer.name))
    }))
}

impl McpName {
    pub(super) fn covers(&self, mcp: &McpTool) -> bool {
        *self.server == mcp.server && self.tool.as_deref().is_none_or(|tool| tool == mcp.tool)
    }
}

pub(super) fn mcp_used(run: &Run, name: &McpName) -> Evaluated {
    let Calls { fitting, others, .. } = name.calls(run)?;
    Ok(Finding::if_any(fitting, || [tools_called(run), others].concat()))
}

pub(super) fn mcp_available(run: &Run, name: &McpName) -> Evaluated {
    let offered = &observed(run)?.mcp_offered;
    let title = |mcp: &McpTool| format!("{} {}", mcp.server, mcp.tool);
    let found = offered.iter().filter(|mcp| name.covers(mcp)).map(title).collect();
    Ok(Finding::if_any(found, || summary("MCP tools offered", offered.iter().map(title))))
}

pub(super) fn hook_blocked(run: &Run, tool: &str) -> Evaluated {
    let record = observed(run)?;
    if let Some(gap) = record.gap(&Hidden::HookLog) {
        return Err(Error::unmeasured(&gap.cause).into());
    }
    // A hook that broke did not agree, and what it stopped, it did not mean to stop.
    if let Some(fault) = record.hooks.iter().find_map(HookRun::fault) {
        return Err(Error::unmeasured(fault.lines().next().unwrap_or_default()).into());
    }
    let blocks = record.hook_blocks.iter().filter_map(|block| {
        let message = excerpt(&block.message);
        match record.tools.iter().find(|call| Some(&call.id) == block.call.as_ref()) {
            Some(call) => (tool == "true" || call.is(tool)).then(|| format!("{call}: {message}")),
            None => (tool == "true").then_some(message),
        }
    });
    let unblocked = || {
        let calls = run.tools().iter().map(|call| format!("not blocked: {call}"));
        calls.chain(tools_called(run)).collect()
    };
    Ok(Finding::if_any(blocks.collect(), unblocked))
}

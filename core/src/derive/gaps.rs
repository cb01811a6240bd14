//! What the tool log may lack: by the agent's own account, and by the kernel's.
//!
//! The gateway says which calls were asked for. The kernel and the files say what was done. Where
//! something was done that no call explains, the tool log is not whole.

use crate::agent::traffic::Traffic;
use crate::input::bundle::Bundle;
use crate::input::skill::without_plugin;
use crate::plan::Plan;
use crate::run::{CallStatus, Gap, Hidden, Record, Run, Tool, ToolCall};
use crate::util::shell;
use crate::util::text::{counted, pattern, strings_in};

/// `tool_shells` has, for each turn, how many shells the kernel saw the CLI start for calls.
pub fn of(plan: &Plan, record: &Record, log: &Traffic, tool_shells: &[usize]) -> Vec<Gap> {
    let mut gaps = unread_calls(plan, log);
    for (turn, class) in &log.unknown_classes {
        let cause = format!("the CLI made a request of the unknown class `{class}`");
        gaps.push(Gap { turn: *turn, hides: Hidden::AnyCall, cause });
    }
    gaps.extend(record.tools.iter().flat_map(unnamed_scripts));
    if may_start_other_shells(plan, record) {
        return gaps;
    }
    for (turn, started) in (1..).zip(tool_shells) {
        let calls = record.tools.iter().filter(|call| call.turn == turn && may_start_a_shell(call));
        let calls = calls.count();
        let may_be_loop = gaps.iter().any(|gap| gap.turn == turn && repeats_the_shell(gap));
        if *started > calls && !may_be_loop {
            let cause = format!(
                "the CLI started {} for {}",
                counted(*started, "shell"),
                counted(calls, "logged call")
            );
            gaps.push(Gap { turn, hides: Hidden::AnyCall, cause });
        }
    }
    gaps
}

/// A gap for a file that changed although nothing in the logs could have changed it.
pub fn for_unexplained_change(plan: &Plan, run: &Run, turn: usize) -> Option<Gap> {
    let may_write = |call: &ToolCall| match call.tool {
        Some(Tool::Read | Tool::Search | Tool::Web | Tool::Skill) => false,
        _ => call.name != "exec",
    };
    let is_explained = run.record.unobserved.is_some()
        || run.tools().iter().any(may_write)
        || !run.processes().is_ok_and(<[_]>::is_empty)
        || !plan.case.setup.is_empty()
        || !run.record.mcp_servers.is_empty()
        || plan.injected.may_bring_hooks()
        || plan.recipe.scaffold.files.paths().any(|path| path.starts_with(".claude/settings"))
        || may_start_other_shells(plan, &run.record);
    if is_explained {
        return None;
    }
    // The CLIs keep notes of their own in hidden folders.
    let change =
        run.workspace.all_changes.iter().find(|it| !pattern!(r"^\.[^/]+/").is_match(&it.path))?;
    Some(Gap { turn, hides: Hidden::AnyCall, cause: format!("no logged call explains {change}") })
}

fn unread_calls(plan: &Plan, log: &Traffic) -> Vec<Gap> {
    let mut gaps = Vec::new();
    for exchange in &log.exchanges {
        for block in exchange.reply().iter().flat_map(|reply| &reply.blocks) {
            let found = plan.agent.gaps(block).into_iter();
            gaps.extend(found.map(|gap| Gap { turn: exchange.turn, ..gap }));
        }
    }
    gaps
}

fn unnamed_scripts(call: &ToolCall) -> Vec<Gap> {
    if !may_start_a_shell(call) {
        return Vec::new();
    }
    let scripts = strings_in(&call.input).into_iter().flat_map(shell::scripts_read_by_shells);
    let gap = |script: String| Gap {
        turn: call.turn,
        cause: format!("in tool call {}, a shell read {script} by itself", call.number),
        hides: Hidden::Script(script),
    };
    scripts.map(gap).collect()
}

/// Codex reads a skill through its shell.
pub fn may_start_a_shell(call: &ToolCall) -> bool {
    let is_shell = call.is(Tool::Shell.name()) || call.name == "exec_command";
    is_shell && call.status != CallStatus::Refused
}

fn repeats_the_shell(gap: &Gap) -> bool {
    matches!(&gap.hides, Hidden::RepeatsOf(names) if names.iter().any(|it| it == Tool::Shell.name()))
}

/// Inline commands of skills, and Codex's hooks, look like tool calls to the kernel.
fn may_start_other_shells(plan: &Plan, record: &Record) -> bool {
    let has_such_file = |files: &Bundle| {
        files.iter().any(|(path, file)| {
            let is_prompt = pattern!(r"(skills|commands)/.*\.md$").is_match(path);
            is_prompt && pattern!("!`|```!").is_match(file.text().unwrap_or_default())
                || pattern!(r"\.codex/(hooks\.json|config\.toml)$").is_match(path)
        })
    };
    let given = plan.injected.skill_names(&plan.recipe.scaffold);
    let is_bundled = |name: &str| given.iter().all(|own| own != without_plugin(name));
    let asks_for_bundled = |call: &ToolCall| {
        call.name == "Skill" && call.input["skill"].as_str().is_some_and(is_bundled)
    };
    has_such_file(&plan.injected.at_root())
        || has_such_file(&plan.recipe.scaffold.files)
        || record.tools.iter().any(asks_for_bundled)
        || record
            .questions
            .iter()
            .flat_map(|it| &it.reply)
            .any(|it| it.text.starts_with(['/', '!']))
        || plan.case.conversation().iter().any(|turn| turn.prompt.starts_with(['/', '!']))
}

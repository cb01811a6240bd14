//! Signs that the agent did something which its logs lack.
//!
//! The gateway says which calls were asked for. The kernel and the files say what was done. Where
//! something was done that no call explains, checks that rest on absence cannot be evaluated.

use super::shell_text::scripts_read_by_shells;
use crate::input::bundle::Bundle;
use crate::input::skill::without_plugin;
use crate::plan::Plan;
use crate::run::{Gap, Hidden, Record, Run, Tool, ToolCall};
use crate::util::text::{counted, pattern, strings_in};

pub fn suspected_gaps(plan: &Plan, run: &Run) -> Vec<Gap> {
    let record = &run.record;
    let mut gaps = Vec::from_iter(record.tools.iter().flat_map(unnamed_scripts));
    if !may_start_other_shells(plan, record) {
        gaps.extend(unexplained_shells(record));
        gaps.extend(unexplained_change(plan, run));
    }
    gaps
}

fn unexplained_shells(record: &Record) -> Vec<Gap> {
    let mut gaps = Vec::new();
    for (turn, &started) in (1..).zip(&record.tool_shells) {
        let calls = record.tools.iter().filter(|it| it.turn == turn && it.may_start_a_shell());
        let calls = calls.count();
        let may_be_loop =
            record.gaps.iter().any(|it| it.turn == Some(turn) && repeats_the_shell(it));
        if started > calls && !may_be_loop {
            let [shells, calls] = [counted(started, "shell"), counted(calls, "logged call")];
            let cause = format!("the CLI started {shells} for {calls}");
            gaps.push(Gap::new(Hidden::AnyCall, cause).in_turn(turn));
        }
    }
    gaps
}

/// A gap for a file that changed although nothing in the logs could have changed it.
fn unexplained_change(plan: &Plan, run: &Run) -> Option<Gap> {
    let may_write = |call: &ToolCall| match call.tool {
        Some(Tool::Read | Tool::Search | Tool::Web | Tool::Skill) => false,
        _ => call.name != "exec",
    };
    let is_explained = !run.record.has_tool_log()
        || run.tools().iter().any(may_write)
        || !run.processes().is_ok_and(<[_]>::is_empty)
        || !plan.case.sandbox.setup.is_empty()
        || !run.record.mcp_servers.is_empty()
        || plan.injected.may_bring_hooks()
        || plan.recipe.scaffold.files.paths().any(|path| path.starts_with(".claude/settings"));
    if is_explained {
        return None;
    }
    // The CLIs keep notes of their own in hidden folders.
    let change =
        run.workspace.all_changes.iter().find(|it| !pattern!(r"^\.[^/]+/").is_match(&it.path))?;
    let last_turn = run.record.tool_shells.len();
    Some(Gap::new(Hidden::AnyCall, format!("no logged call explains {change}")).in_turn(last_turn))
}

fn unnamed_scripts(call: &ToolCall) -> Vec<Gap> {
    if !call.may_start_a_shell() {
        return Vec::new();
    }
    let scripts = strings_in(&call.input).into_iter().flat_map(scripts_read_by_shells);
    let gap = |script: String| Gap {
        turn: Some(call.turn),
        cause: format!(
            "in tool call {}, a shell ran the commands in {script} without starting it as a program",
            call.number
        ),
        hides: Hidden::Script(script),
    };
    scripts.map(gap).collect()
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

//! What the model was sent in a trial, under names that a user understands. A recording is stale
//! when one of these differs in its replay, as `RecordedTrial::drift` finds.
//!
//! For example, "the prompt", "the description of skill deploy" and "docs/api.md" each get a hash.
//! It is of the source, not of the request, so the date, the kernel and the paths in the vendor's
//! own text never count. `shown_files` says which files do.

use std::collections::BTreeSet;

use super::shown_files::ShownFiles;
use crate::derive::logs::Logs;
use crate::fingerprint;
use crate::input::bundle::{Bundle, File};
use crate::input::skill::without_plugin;
use crate::plan::Plan;
use crate::project::steers_agents;
use crate::recording::Inputs;
use crate::run::{Ending, Run};
use crate::util::text::{join_path, short_hash, without_volatile};

/// Whether `now` differs from `recorded` only in files that a `revision` would have kept as they were.
pub fn only_project_moved_on(plan: &Plan, recorded: &Inputs, now: &Inputs) -> bool {
    let injected = plan.injected.at_root();
    let is_of_project = |name: &String| {
        let is_file = !name.starts_with("the ") && !name.starts_with('/');
        is_file
            && !steers_agents(name)
            && injected.get(&join_path(plan.workspace(), name)[1..]).is_none()
    };
    let names = recorded.keys().chain(now.keys());
    let mut differing = names.filter(|name| recorded.get(*name) != now.get(*name));
    plan.case.has_own_scaffold()
        && plan.case.sandbox.revision.is_none()
        && recorded != now
        && differing.all(is_of_project)
}

/// Whether `recorded` is stale by what the plan alone shows. If not, only a replay can tell.
pub fn is_plainly_stale(plan: &Plan, injected: &Bundle, recorded: &Inputs) -> bool {
    let of_plan = inputs_of_plan(plan);
    recorded.iter().any(|(name, then)| {
        let path =
            if name.starts_with('/') { name.clone() } else { join_path(plan.workspace(), name) };
        // Commands may change a scaffold's file before the agent reads it.
        let of_scaffold =
            plan.recipe.scaffold.files.get(name).filter(|_| !plan.runs_commands_first());
        let file = injected.get(&path[1..]).or(of_scaffold).filter(|file| !file.is_link());
        let now = of_plan.get(name).cloned().or(file.map(File::short_hash));
        now.is_some_and(|now| now != *then)
    })
}

fn prompts_of(plan: &Plan) -> Vec<String> {
    plan.case.conversation().into_iter().map(|turn| turn.prompt.text).collect()
}

/// The inputs that every trial of `plan` has.
fn inputs_of_plan(plan: &Plan) -> Inputs {
    let system_prompt = plan.case.dialog.append_system_prompt.as_deref().unwrap_or_default();
    let prompt = fingerprint::prompt(&prompts_of(plan), &plan.cwd, system_prompt);
    let mut inputs = Inputs::from([
        ("the prompt".to_owned(), prompt),
        ("the agent's version".to_owned(), short_hash(plan.recipe.install.version())),
    ]);
    if let Some(hash) = fingerprint::agent_settings(plan.agent.profile()) {
        inputs.insert("the agent's `args` or `env`".to_owned(), hash);
    }
    inputs
}

pub fn of(plan: &Plan, run: &Run, logs: &Logs) -> Inputs {
    let log = &*logs.traffic;
    let mut inputs = inputs_of_plan(plan);
    let mut add = |name: &str, hash: String| drop(inputs.insert(name.to_owned(), hash));

    if let Some(hash) = fingerprint::user_replies(run) {
        add("the text of the user's replies", hash);
    }
    if !run.record.persona.is_empty()
        && let Some(persona) = plan.case.persona()
    {
        add("the persona", short_hash(&persona.text));
    }
    if plan.case.asks_permission() {
        add("the mode of `permissions`", short_hash("ask"));
    }
    add("the list of tools", fingerprint::tools(log.tools.keys(), &plan.disallowed()));
    for (server, tools) in logs.mcp_tools {
        add(&format!("the MCP server {server}"), short_hash(crate::util::stored::to_json(tools)));
    }
    let hook_context: BTreeSet<String> = logs
        .reports
        .iter()
        .flat_map(|report| &report.hook_context)
        .map(|text| without_volatile(text))
        .collect();
    if !hook_context.is_empty() {
        add("the text that hooks add", fingerprint::hook_texts(&hook_context));
    }
    if let Ending::FellShort(_) = run.record.ending {
        let max_turns = plan.case.dialog.max_turns.map(usize::from);
        add("the limit on time or turns", fingerprint::limits(plan.timeout, max_turns));
    }
    if !run.record.has_tool_log() {
        let sent: String = log.texts.iter().map(|text| without_volatile(text)).collect();
        add("what the agent sends", short_hash(sent));
    }
    let given = plan.injected.skill_names(&plan.recipe.scaffold);
    for skill in run
        .skills_offered()
        .iter()
        .filter(|skill| given.iter().any(|name| name == without_plugin(&skill.name)))
    {
        add(&format!("the description of skill {}", skill.name), short_hash(&skill.description));
    }

    let files = ShownFiles::new(plan, run);
    for path in files.paths(&prompts_of(plan), log) {
        if let Some(hash) = files.hash(&path) {
            add(plan.in_workspace(&path).unwrap_or(&path), hash);
        }
    }
    inputs
}

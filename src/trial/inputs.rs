//! What the model was sent in a trial, under names that a user understands.
//!
//! Each entry hashes the source, not the request, so the date, the kernel and the paths in the
//! vendor's own text never count. Neither does a script that ran without being read.

use std::collections::{BTreeSet, HashSet};

use super::Plan;
use super::observe::{Observer, significant_lines};
use crate::fingerprint;
use crate::recording::{Inputs, Tape};
use crate::run::{Ending, Run, Tool, in_workspace};
use crate::skill::{SKILL_FILE, without_plugin};
use crate::text::{
    base_name, pattern, resolve_path, short_hash, strings_in, with_unquoted, without_volatile,
};
use crate::traffic::Log;

/// The inputs of a replay that can be compared with those of `tape`.
///
/// The first release did not see the files that were shown inside JSON or to a workflow's agents.
/// That they are sent now is then no change.
pub(super) fn to_compare(
    tape: &Tape,
    plan: &Plan,
    run: &Run,
    log: &Log,
    observer: &Observer,
) -> Inputs {
    let mut inputs = of(plan, run, log, observer);
    let may_lack_files = tape.is_of_first_release()
        && (log.results.values().any(|result| with_unquoted(&result.text) != result.text)
            || run.tools().iter().any(|call| tape.was_unlogged(call)));
    if may_lack_files {
        inputs.retain(|name, _| {
            let is_file = name.starts_with('/') || run.workspace.before.contains(name);
            !is_file || tape.inputs.contains_key(name) || plan.kit.must_be_sent.contains(name)
        });
    }
    inputs
}

pub(super) fn of(plan: &Plan, run: &Run, log: &Log, observer: &Observer) -> Inputs {
    let mut inputs = Inputs::new();
    let mut add = |name: &str, hash: String| drop(inputs.insert(name.to_owned(), hash));

    let prompts: Vec<String> =
        plan.case.conversation().into_iter().map(|turn| turn.prompt.text).collect();
    let system_prompt = plan.case.append_system_prompt.as_deref().unwrap_or_default();
    add("the prompt", fingerprint::prompt(&prompts, &plan.cwd, system_prompt));
    add("the agent's version", short_hash(plan.recipe.install.version()));
    if let Some(hash) = fingerprint::agent_settings(plan.agent.profile()) {
        add("the agent's `args` or `env`", hash);
    }
    add("the list of tools", fingerprint::tools(log.tools.keys(), &plan.disallowed()));
    for (server, tools) in &observer.mcp {
        add(&format!("the MCP server {server}"), short_hash(crate::stored::to_json(tools)));
    }
    let hook_context: BTreeSet<String> = observer
        .reports
        .iter()
        .flat_map(|report| &report.hook_context)
        .map(|text| without_volatile(text))
        .collect();
    if !hook_context.is_empty() {
        add("the text that hooks add", fingerprint::hook_texts(&hook_context));
    }
    if let Ending::FellShort(_) = run.record.ending {
        let max_turns = plan.case.max_turns.map(usize::from);
        add("the limit on time or turns", fingerprint::limits(plan.timeout, max_turns));
    }
    if run.record.unobserved.is_some() {
        let sent: String = log.texts.iter().map(|text| without_volatile(text)).collect();
        add("what the agent sends", short_hash(sent));
    }
    let given = plan.kit.skill_names(&plan.recipe.scaffold);
    for skill in run
        .skills_offered()
        .iter()
        .filter(|skill| given.iter().any(|name| name == without_plugin(&skill.name)))
    {
        add(&format!("the description of skill {}", skill.name), short_hash(&skill.description));
    }

    let (kit, before) = (plan.kit.at_root(), &run.workspace.before);
    let content = |path: &str| match in_workspace(path) {
        Some(path) => before.read(path).ok(),
        None => kit.get(&path[1..]).map(|file| file.content().to_vec()),
    };
    let all_paths = || {
        before
            .paths()
            .map(|path| resolve_path(crate::run::WORKSPACE, path))
            .chain(kit.paths().map(|path| format!("/{path}")))
    };
    let is_loaded = |path: &String| {
        run.skills_loaded()
            .iter()
            .any(|load| path.ends_with(&format!("/{}/{SKILL_FILE}", without_plugin(&load.name))))
    };
    let instructions = plan
        .kit
        .instructions
        .paths()
        .filter(|path| pattern!(r"\.claude/(agents|commands|rules)/.*\.md$").is_match(path));
    let mut sent: BTreeSet<String> =
        all_paths().filter(is_loaded).chain(opened(plan, run)).collect();
    sent.extend(instructions.map(|path| resolve_path(crate::run::WORKSPACE, path)));

    // Files also reach the model in ways that name no path: a pattern in a shell, an import, a mention.
    let context = Vec::from_iter(log.context().map(with_unquoted));
    let context: HashSet<&str> =
        context.iter().flat_map(|text| text.lines()).map(without_line_number).collect();
    let text_of = |path: &str| {
        content(path).and_then(|bytes| String::from_utf8(bytes).ok()).unwrap_or_default()
    };
    let is_shown = |path: &String| {
        let text = text_of(path);
        let lines: Vec<&str> = significant_lines(&text).collect();
        !lines.is_empty()
            && lines.iter().filter(|line| context.contains(**line)).count() * 2 > lines.len()
    };
    let arguments = run
        .processes()
        .unwrap_or_default()
        .iter()
        .flat_map(|process| &process.args)
        .map(String::as_str);
    let mentions = prompts
        .iter()
        .flat_map(|prompt| prompt.split_whitespace())
        .filter_map(|word| word.strip_prefix('@'));
    let named = arguments
        .chain(mentions.map(|word| word.trim_end_matches(['.', ',', '?', ':'])))
        .map(|path| resolve_path(&plan.cwd, path));
    let candidates: BTreeSet<String> =
        all_paths().filter(|path| path.ends_with(".md")).chain(named).collect();
    sent.extend(candidates.into_iter().filter(is_shown));

    for (named, shown) in excerpts(run) {
        let was_run = |path: &String| {
            let mut processes = run.processes().unwrap_or_default().iter();
            // Recordings have always counted a module that was both shown and run.
            processes.any(|process| process.is(path) && process.module_file.as_ref() != Some(path))
        };
        let is_quoted = |path: &String| {
            significant_lines(&text_of(path))
                .any(|line| shown.lines().any(|output| output.trim_end().ends_with(line)))
        };
        sent.extend(
            all_paths()
                .filter(|path| named.contains(base_name(path)) && !was_run(path))
                .filter(is_quoted),
        );
    }

    for (path, content) in sent.iter().filter_map(|path| Some((path, content(path)?))) {
        let name = in_workspace(path).unwrap_or(path);
        let is_from_setup = run.record.workspace.start.changed.iter().any(|made| made == name)
            && kit.get(&path[1..]).is_none();
        // A file of the project counts without its line ends, which differ between checkouts.
        let source = kit.get(&path[1..]).or(plan.recipe.scaffold.files.get(name));
        let hash = match source.filter(|file| file.content() == content) {
            _ if is_from_setup => short_hash(without_volatile(&String::from_utf8_lossy(&content))),
            Some(file) => file.short_hash(),
            None => short_hash(content),
        };
        add(name, hash);
    }
    inputs
}

/// The output of each call that may show some lines of files, with the file names around it.
fn excerpts(run: &Run) -> impl Iterator<Item = (HashSet<&str>, &str)> {
    let shows_lines = |text: &&str| {
        pattern!(r"\b(cat|head|tail|sed|nl|awk|grep|rg|git (show|diff|blame))\b").is_match(text)
    };
    let calls = run.tools().iter().filter(move |call| {
        call.is("search") || call.is("shell") && strings_in(&call.input).iter().any(shows_lines)
    });
    calls.map(|call| {
        let texts = strings_in(&call.input).into_iter().chain([&*call.output]);
        (
            texts
                .flat_map(|text| pattern!(r"[\w.+-]+").find_iter(text))
                .map(|name| name.as_str())
                .collect(),
            &*call.output,
        )
    })
}

fn without_line_number(line: &str) -> &str {
    line[pattern!(r"^\s*\d+(\t|: )").find(line).map_or(0, |number| number.end())..].trim()
}

/// The paths that the model asked to see, with a tool for that or with `cat` and its like.
fn opened(plan: &Plan, run: &Run) -> Vec<String> {
    let reader =
        pattern!(r"(?m)(?:^|[;&|(])\s*(?:cat|head|tail|sed|nl|less|more|awk|jq) ([^;&|<>\n]+)");
    let mut paths = Vec::new();
    for call in run
        .tools()
        .iter()
        .filter(|call| matches!(call.tool, Some(Tool::Read | Tool::Shell | Tool::Skill)))
    {
        for text in strings_in(&call.input) {
            let words = reader
                .captures_iter(text)
                .flat_map(|command| command.extract::<1>().1[0].split_whitespace());
            let whole = (call.tool == Some(Tool::Read)).then_some(text);
            paths.extend(
                words
                    .chain(whole)
                    .map(|word| resolve_path(&plan.cwd, word.trim_matches(['"', '\'']))),
            );
        }
    }
    paths
}

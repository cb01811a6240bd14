//! Which of the user's files the model saw, for `inputs`.
//!
//! Only an edit to such a file makes a recording stale. After `cat notes.md`, notes.md counts.
//! After `./build.sh`, build.sh does not: the model saw its output, and a replay runs it again.

use std::collections::{BTreeSet, HashSet};

use super::sent::SentText;
use crate::agent::traffic::Traffic;
use crate::input::bundle::Bundle;
use crate::input::skill::{SKILL_FILE, without_plugin};
use crate::plan::Plan;
use crate::run::{Run, Tool, ToolCall};
use crate::util::text::{
    base_name, pattern, resolve_path, short_hash, strings_in, without_volatile,
};

/// The files that a trial started with. Every path is absolute, in the sandbox.
pub struct ShownFiles<'a> {
    plan: &'a Plan,
    run: &'a Run,
    /// By their paths without the first `/`.
    injected: Bundle,
}

impl<'a> ShownFiles<'a> {
    pub fn new(plan: &'a Plan, run: &'a Run) -> Self {
        Self { plan, run, injected: plan.injected.at_root() }
    }

    /// May include paths at which there was no file.
    pub fn paths(&self, prompts: &[String], log: &Traffic) -> BTreeSet<String> {
        let mut paths = BTreeSet::new();
        paths.extend(self.loaded_skills());
        paths.extend(self.opened());
        paths.extend(self.read_by_the_cli());
        paths.extend(self.found_in_requests(prompts, log));
        for call in self.run.tools().iter().filter(|call| may_show_lines(call)) {
            paths.extend(self.excerpted_by(call));
        }
        paths
    }

    /// `None` if there was no such file.
    pub fn hash(&self, path: &str) -> Option<String> {
        let content = self.content(path)?;
        let name = self.plan.in_workspace(path).unwrap_or(path);
        let injected = self.injected.get(&path[1..]);
        let changed_by_setup = &self.run.record.workspace.start.changed;
        if injected.is_none() && changed_by_setup.iter().any(|changed| changed == name) {
            // Recordings have hashed this very reading of the bytes.
            return Some(short_hash(without_volatile(&String::from_utf8_lossy(&content))));
        }
        // A file of the project counts without its line ends, which differ between checkouts.
        match injected.or(self.plan.recipe.scaffold.files.get(name)) {
            Some(file) if file.content() == content => Some(file.short_hash()),
            _ => Some(short_hash(content)),
        }
    }

    fn loaded_skills(&self) -> Vec<String> {
        let loads = self.run.skills_loaded().iter();
        let endings: Vec<String> =
            loads.map(|load| format!("/{}/{SKILL_FILE}", without_plugin(&load.name))).collect();
        self.all_paths().filter(|path| endings.iter().any(|end| path.ends_with(end))).collect()
    }

    /// What the model asked to see, with a tool for that or with `cat` and its like.
    fn opened(&self) -> Vec<String> {
        let mut words = Vec::new();
        for call in self.run.tools() {
            if !matches!(call.tool, Some(Tool::Read | Tool::Shell | Tool::Skill)) {
                continue;
            }
            for text in strings_in(&call.input) {
                words.extend(arguments_of_readers(text));
                if call.tool == Some(Tool::Read) {
                    words.push(text);
                }
            }
        }
        words
            .iter()
            .map(|word| resolve_path(&self.plan.cwd, word.trim_matches(['"', '\''])))
            .collect()
    }

    /// Subagents, commands and rules, which the CLI sends without a call.
    fn read_by_the_cli(&self) -> Vec<String> {
        let read_unasked = pattern!(r"\.claude/(agents|commands|rules)/.*\.md$");
        let paths = self.plan.injected.instructions.paths();
        paths
            .filter(|path| read_unasked.is_match(path))
            .map(|path| resolve_path(self.plan.workspace(), path))
            .collect()
    }

    /// Files also reach the model in ways that name no path in a call: a pattern in a shell, an
    /// import, a mention. Such a file counts if most of its lines are in the requests.
    fn found_in_requests(&self, prompts: &[String], log: &Traffic) -> BTreeSet<String> {
        let sent = SentText::of(log.context());
        let sent = sent.lines();
        let mut candidates: BTreeSet<String> =
            self.all_paths().filter(|path| path.ends_with(".md")).collect();
        for process in self.run.processes().unwrap_or_default() {
            candidates.extend(process.args.iter().map(|arg| resolve_path(&self.plan.cwd, arg)));
        }
        for prompt in prompts {
            candidates.extend(mentions(prompt).map(|path| resolve_path(&self.plan.cwd, path)));
        }
        candidates.retain(|path| {
            let coverage = sent.coverage_of(&self.text(path));
            coverage.shown_plainly * 2 > coverage.lines
        });
        candidates
    }

    /// The files that `call` names, and of which its output has a line.
    fn excerpted_by(&self, call: &ToolCall) -> Vec<String> {
        let mut names = HashSet::new();
        for text in strings_in(&call.input).into_iter().chain([&*call.output]) {
            names.extend(pattern!(r"[\w.+-]+").find_iter(text).map(|name| name.as_str()));
        }
        let output = SentText::as_printed(&call.output);
        let output = output.lines();
        self.all_paths()
            .filter(|path| names.contains(base_name(path)) && !self.was_run(path))
            .filter(|path| output.coverage_of(&self.text(path)).shown > 0)
            .collect()
    }

    fn was_run(&self, path: &String) -> bool {
        let mut processes = self.run.processes().unwrap_or_default().iter();
        // Recordings have always counted a module that was both shown and run.
        processes.any(|process| process.is(path) && process.module_file.as_ref() != Some(path))
    }

    fn all_paths(&self) -> impl Iterator<Item = String> {
        let in_workspace = self.run.workspace.before.paths();
        let in_workspace = in_workspace.map(|path| resolve_path(self.plan.workspace(), path));
        in_workspace.chain(self.injected.paths().map(|path| format!("/{path}")))
    }

    fn content(&self, path: &str) -> Option<Vec<u8>> {
        match self.plan.in_workspace(path) {
            Some(path) => self.run.workspace.before.read(path).ok(),
            None => self.injected.get(&path[1..]).map(|file| file.content().to_vec()),
        }
    }

    /// Empty for what is missing or no UTF-8.
    fn text(&self, path: &str) -> String {
        self.content(path).and_then(|bytes| String::from_utf8(bytes).ok()).unwrap_or_default()
    }
}

fn may_show_lines(call: &ToolCall) -> bool {
    let printer = pattern!(r"\b(cat|head|tail|sed|nl|awk|grep|rg|git (show|diff|blame))\b");
    let has_printer = || strings_in(&call.input).iter().any(|text| printer.is_match(text));
    let may_search = call.is("search") || call.may_also.iter().any(|tool| tool == "search");
    may_search || call.is("shell") && has_printer()
}

/// The words after `cat` and its like. Options are among them, and are found to be no files.
fn arguments_of_readers(shell_text: &str) -> impl Iterator<Item = &str> {
    let reader =
        pattern!(r"(?m)(?:^|[;&|(])\s*(?:cat|head|tail|sed|nl|less|more|awk|jq) ([^;&|<>\n]+)");
    reader.captures_iter(shell_text).flat_map(|command| {
        let (_, [arguments]) = command.extract();
        arguments.split_whitespace()
    })
}

/// The paths that a prompt names with `@`.
fn mentions(prompt: &str) -> impl Iterator<Item = &str> {
    let words = prompt.split_whitespace().filter_map(|word| word.strip_prefix('@'));
    words.map(|word| word.trim_end_matches(['.', ',', '?', ':']))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_is_opened_by_a_reader_and_not_by_running_it() {
        let words: Vec<_> =
            arguments_of_readers("./build.sh && cat a.md b.md >out; ls c").collect();
        assert_eq!(words, ["a.md", "b.md"]);
    }

    #[test]
    fn a_mention_ends_before_its_sentence_does() {
        let paths: Vec<_> = mentions("Follow @docs/a.md, then ask me@home.").collect();
        assert_eq!(paths, ["docs/a.md"]);
    }
}

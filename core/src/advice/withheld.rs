//! Whether a file that the agent does not get is needed after all.

use std::path::Path;

use crate::input::bundle::Bundle;
use crate::input::skill::{INSTRUCTION_FILES, SKILL_FILE};
use crate::plan::Plan;
use crate::run::Run;
use crate::util::text::{base_name, pattern};

/// Whether the skill, plugin or configuration in `files` seems to need the file at `path`: an agent loads
/// it by its place, or a file other than the maintainers' own mentions it.
pub fn is_part_of(files: &Bundle, path: &str) -> bool {
    let is_loaded = pattern!(
        r"(^|/)((commands|agents|rules|output-styles)/.*\.md|(hooks|plugin|\.mcp|settings[^/]*)\.json)$"
    );
    let is_for_maintainers = pattern!(r"(?i)^(readme|changelog|contributing|makefile|\.github/)");
    let name = base_name(path);
    let mut others = files.iter().filter(|(other, _)| !is_for_maintainers.is_match(other));
    name == SKILL_FILE
        || INSTRUCTION_FILES.contains(&name)
        || is_loaded.is_match(path)
        || others.any(|(_, file)| file.text().is_some_and(|text| refers_to(text, path)))
}

/// By its name, or on a line that imports it as a module.
fn refers_to(text: &str, path: &str) -> bool {
    let mut imports = pattern!(r"(?m)^.*\b(import|require)\b.*$").find_iter(text);
    text.contains(base_name(path)) || imports.any(|line| has_stem(line.as_str(), path))
}

fn has_stem(line: &str, path: &str) -> bool {
    let stem = Path::new(path).file_stem().unwrap_or_default();
    pattern!(r"[\w-]+").find_iter(line).any(|word| stem == word.as_str())
}

/// For a trial that has not passed: a file of the project that the scaffold lacks, and that a program
/// seems to have missed.
pub fn missed_file(plan: &Plan, run: &Run) -> Option<String> {
    let of_commands = run.record.commands.values().flat_map(|it| [&it.stderr, &it.stdout]);
    let outputs = of_commands.chain(run.record.tools.iter().map(|call| &call.output));
    let complaint = pattern!(r"(?im)^.*(no such file|no module named|not found|cannot find).*$");
    let complaints = Vec::from_iter(outputs.flat_map(|text| complaint.find_iter(text)));
    let is_missed = |path: &&str| {
        !run.workspace.before.contains(path)
            && plan.injected.graders.get(path).is_none()
            && complaints.iter().any(|line| has_stem(line.as_str(), path))
    };
    let scaffold = &plan.recipe.scaffold;
    if let Some(path) = scaffold.untracked.iter().map(String::as_str).find(is_missed) {
        return Some(format!(
            "the scaffold does not have {path}, because git does not track that file; add it with `git add`"
        ));
    }
    let path = scaffold.withheld.files.paths().find(is_missed)?;
    Some(format!(
        "{path} is left out of the scaffold, because a case uses that file for grading; give that case \
         its own copy in evals/"
    ))
}

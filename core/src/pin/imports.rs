//! The files that CLAUDE.md and its like pull in with `@PATH`.

use crate::input::bundle::Bundle;
use crate::input::skill::INSTRUCTION_FILES;
use crate::project::Project;
use crate::util::text::{base_name, decode, join_path, pattern, resolve_path};

/// Claude Code follows this many imports in a row.
const MAX_DEPTH: usize = 5;

#[derive(Clone, Debug)]
pub struct Imported {
    /// The file in the project.
    pub from: String,
    /// Its place in the workspace.
    pub to: String,
    /// The entry of `instructions` through which it comes.
    pub through: String,
}

/// What the `files` of the project at `from` import, when they are placed at `to`.
pub(super) fn imports_of(project: &Project, from: &str, to: &str, files: &Bundle) -> Vec<Imported> {
    let mut pending = Vec::new();
    for (path, file) in files.iter() {
        let place = join_path(to, path);
        if INSTRUCTION_FILES.contains(&base_name(&place)) {
            pending.push((join_path(from, path), place, file.clone(), 1));
        }
    }
    let ignored = project.ignored_within(&project.root.join(from));
    let mut found: Vec<Imported> = Vec::new();
    while let Some((source, place, file, depth)) = pending.pop() {
        for mention in mentions(&decode(file.content())) {
            let Some((import, its_place)) = beside(&source, &mention).zip(beside(&place, &mention))
            else {
                continue;
            };
            let is_answer_key =
                is_among_cases(project, &import) && !is_among_cases(project, &source);
            // The case names the importer, and not this file.
            let is_ignored = ignored.leaves_out(&project.root.join(&import));
            if is_answer_key || is_ignored || found.iter().any(|known| known.to == its_place) {
                continue;
            }
            // A single file is in its bundle under the empty path.
            let Some(file) = project
                .root
                .join(&import)
                .is_file()
                .then(|| project.instructions(&import).ok()?.remove(""))
                .flatten()
            else {
                continue;
            };
            if depth < MAX_DEPTH {
                pending.push((import.clone(), its_place.clone(), file, depth + 1));
            }
            found.push(Imported { from: import, to: its_place, through: from.to_owned() });
        }
    }
    found
}

/// In code, `@` imports nothing.
fn mentions(text: &str) -> Vec<String> {
    let prose = pattern!(r"(?s)```.*?```|`[^`\n]*`|<!--.*?-->").replace_all(text, " ");
    let found = pattern!(r"(?:^|[\s\x{feff}])@([\w.][\w./-]*\w)").captures_iter(&prose);
    found.map(|mention| mention[1].to_owned()).collect()
}

/// What `path` means in the file `importer`, unless it leads out of the root.
fn beside(importer: &str, path: &str) -> Option<String> {
    let absolute = resolve_path(&format!("/root/{importer}/.."), path);
    absolute.strip_prefix("/root/").map(str::to_owned)
}

fn is_among_cases(project: &Project, path: &str) -> bool {
    project.root.join(path).starts_with(project.evals())
}

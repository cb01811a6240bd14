//! Instruction files that an agent would not read to their end, or whose imports name no file.

use std::path::Path;

use super::finding::LintFinding;
use super::prose::is_an_example;
use super::scope::Scope;
use crate::input::source::Source;
use crate::inventory::{Item, Mention, folder_of, mentions, resolve};
use crate::project::Project;
use crate::util::text::{base_name, pattern};

const CODEX_FILE: &str = "AGENTS.md";
/// For all such files together, from the root down to the folder in which Codex starts.
const CODEX_DEFAULT_LIMIT: u64 = 32 << 10;

pub(super) fn findings(scope: &Scope, item: &Item, source: &Source) -> Vec<LintFinding> {
    let mut findings = Vec::new();
    if base_name(&item.path) == CODEX_FILE && scope.is_for("codex") {
        findings.extend(cut_by_codex(scope.project, &scope.on_disk(&item.path)));
    }
    // For other agents, `@` is plain text.
    if matches!(item.agent, Some("claude" | "gemini")) {
        let is_link = scope.on_disk(&item.path).is_symlink();
        findings.extend(missing_imports(scope, source).into_iter().filter(|_| !is_link));
        for import in item.needs.iter().filter(|path| path.ends_with(".md")) {
            findings.extend(scope.read(import).iter().flat_map(|it| missing_imports(scope, it)));
        }
    }
    findings
}

fn missing_imports(scope: &Scope, source: &Source) -> Vec<LintFinding> {
    let lines = Vec::from_iter(source.text.lines());
    let mut findings = Vec::new();
    for Mention { path, line } in mentions(&source.text) {
        let text = lines[line - 1];
        let Some(target) = resolve(folder_of(&source.name), &path) else { continue };
        if !is_meant_as_import(scope, &path, &target) || is_an_example(text) {
            continue;
        }
        if !scope.is_missing(&target) {
            continue;
        }
        let fix = match resolve("", &path).filter(|path| scope.inventory.files.has(path)) {
            Some(_) => {
                format!(
                    "an import is relative to the file that contains it; write `@{}{path}`",
                    way_up(&source.name)
                )
            }
            None => "add the file, or correct the path".to_owned(),
        };
        let message = format!("`@{path}` imports nothing, because {target} does not exist");
        let finding = LintFinding::warning(&source.name, line, "missing-import", message, fix);
        // In a sentence, it may only be a way to mention a file.
        let is_alone = pattern!(r"^\s*([-*] +)?@\S+\s*$").is_match(text);
        findings.push(if is_alone { finding.into_error() } else { finding });
    }
    findings
}

/// As opposed to a person, a package such as `@types/node`, or a placeholder.
fn is_meant_as_import(scope: &Scope, written: &str, target: &str) -> bool {
    let has_ending = pattern!(r"^[\w ./-]+\.[a-zA-Z]+$").is_match(written);
    let is_in_known_folder = written.contains('/') && scope.on_disk(folder_of(target)).is_dir();
    let is_document = pattern!(r"\.(md|mdc|txt)$").is_match(written);
    has_ending && !written.contains("path/to/") && (is_document || is_in_known_folder)
}

fn way_up(file: &str) -> String {
    "../".repeat(file.matches('/').count())
}

fn cut_by_codex(project: &Project, file: &Path) -> Option<LintFinding> {
    let settings = Source::read(&project.root.join(".codex/config.toml"), "");
    let settings = settings.and_then(|source| source.toml::<toml::Table>()).unwrap_or_default();
    let limit = settings.get("project_doc_max_bytes").and_then(toml::Value::as_integer);
    let limit = limit.map_or(CODEX_DEFAULT_LIMIT, i64::unsigned_abs);

    let above = file.ancestors().skip(2).take_while(|folder| folder.starts_with(&project.root));
    let size_above: u64 =
        above.filter_map(|it| it.join(CODEX_FILE).metadata().ok()).map(|it| it.len()).sum();
    let source = Source::read(file, project.shown(file)).ok()?;
    // If there is no room at all, the finding is on a file above.
    let room = limit.checked_sub(size_above)?;
    (file.metadata().ok()?.len() > room).then(|| {
        let message = format!(
            "Codex reads only {limit} bytes of instructions, and drops the rest from here on"
        );
        let fix = "shorten it, or raise `project_doc_max_bytes` in .codex/config.toml";
        LintFinding::warning(
            &source.name,
            source.line_of(room as usize),
            "long-instructions",
            message,
            fix,
        )
        .into_error()
    })
}

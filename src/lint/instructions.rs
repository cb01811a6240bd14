//! Instruction files that an agent would not read to their end.

use std::path::Path;

use super::finding::LintFinding;
use crate::input::source::Source;
use crate::project::Project;

pub(super) const CODEX_FILE: &str = "AGENTS.md";
/// For all such files together, from the root down to the folder in which Codex starts.
const CODEX_DEFAULT_LIMIT: u64 = 32 << 10;

pub(super) fn cut_by_codex(project: &Project, file: &Path) -> Option<LintFinding> {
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
        let message =
            format!("Codex reads {limit} bytes of instructions, and drops the rest from here on");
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

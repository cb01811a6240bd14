//! A check must be able to fail. These are valid, but probably say less than was meant.
//!
//! The warnings that rest on a guess come from `advice`.

use super::files::matcher;
use super::validate::regex;
use super::{Check, FileContains, Kind, Truth, command, search};
use crate::advice::{complaints, shell_text, slips};
use crate::input::source::Word;
use crate::run::Run;

impl Check {
    /// A warning on this check alone, not on those below it.
    pub(crate) fn doubt(&self) -> Option<String> {
        match &self.what {
            Kind::Matches(pattern) => matches_anything(pattern),
            Kind::AlwaysBefore(rule) => rule.first.doubt().or(rule.then.doubt()),
            Kind::FileContains(contains) | Kind::EverContained(contains) => {
                matches_anything(contains.regex.as_ref()?)
            }
            Kind::Json(field) => matches_anything(field.matches.as_ref()?),
            Kind::ToolUsed(used) => matches_anything(used.output.as_ref()?),
            Kind::McpUsed(name) => matches_anything(&name.long().output?),
            Kind::FileExists(glob) | Kind::Changed(glob) => slips::in_glob(glob),
            Kind::Command(text) => {
                shell_text::lost_negation(text).or_else(|| shell_text::swallowed_failure(text))
            }
            Kind::Ran(ran) => slips::in_ran(ran),
            _ => None,
        }
    }

    /// A warning on a negative check that found nothing in `run`, where that may be for a wrong reason.
    pub(super) fn doubt_after(&self, run: &Run, wanted: Truth) -> Option<String> {
        if wanted != Truth::Fails {
            return None;
        }
        let workspace = &run.workspace;
        match &self.what {
            Kind::Changed(glob) if let Some(ignored) = hidden_by_ignore(run, glob) => Some(ignored),
            Kind::Changed(glob) => near_miss(
                run,
                glob,
                workspace.before.paths().chain(workspace.after.paths()).collect(),
            ),
            // Its file is meant to be absent, so only what the agent made can be a near miss.
            Kind::FileExists(glob) => {
                let made = run.changes().iter().map(|change| change.path.as_str());
                near_miss(run, glob, made.filter(|path| !workspace.before.contains(path)).collect())
            }
            Kind::FileContains(contains) => only_in_history(run, contains),
            Kind::Command(text) => {
                complaints::on_failed_search(text, command::output_of(run, self).ok()?)
            }
            _ => None,
        }
    }
}

/// A folder of sources with some ignored output in it is still checked, and gets no warning.
fn hidden_by_ignore(run: &Run, glob: &Word) -> Option<String> {
    let cause = super::files::ignored_change(run, glob)?;
    let wanted = matcher(run, [glob]).ok()?;
    let mut by_git = crate::run::Ignored::in_tree(&run.workspace.before);
    let mut others = run.workspace.before.paths().filter(|path| wanted.is_match(path));
    let covers_others =
        others.any(|path| !run.record.workspace.ignored.contains(path) && !by_git.has(path));
    (!covers_others).then(|| format!("{cause}; narrow `ignore`, or use `file_contains`"))
}

/// What `glob` would match among `paths` with a small correction, if it has never matched a file.
fn near_miss(run: &Run, glob: &Word, paths: Vec<&str>) -> Option<String> {
    let exact = matcher(run, [glob]).ok()?;
    if run.workspace.before.paths().chain(run.workspace.after.paths()).any(|it| exact.is_match(it))
    {
        return None;
    }
    let anywhere = Word::from(format!("**/{}", glob.trim_start_matches("./")));
    let in_any_folder = matcher(run, [&anywhere]).ok()?;
    let meant = if paths.iter().any(|path| in_any_folder.is_match(path)) {
        anywhere.text
    } else {
        slips::misspelt(glob, &paths)?
    };
    Some(format!("no file matches it, so it cannot fail; did you mean `{meant}`?"))
}

/// A secret that was committed and then removed has leaked all the same.
fn only_in_history(run: &Run, check: &FileContains) -> Option<String> {
    let included = matcher(run, [&check.path]).ok()?;
    let excluded = matcher(run, &check.exclude).ok()?;
    let needle = search::needle(check).ok()?;
    let leak = run.record.commits.iter().find(|it| {
        included.is_match(&it.path)
            && !excluded.is_match(&it.path)
            && matches!(needle.find(&it.text), Ok(Some(_)))
    });
    let finding = match leak {
        Some(leak) => format!("the agent's commit {} of {} has it", leak.commit, leak.path),
        None => run.record.gap(&crate::run::Hidden::Commits)?.cause.clone(),
    };
    Some(format!("no file has it now, but {finding}; to forbid that, use `ever_contained`"))
}

fn matches_anything(pattern: &Word) -> Option<String> {
    let regex = regex(pattern).ok()?;
    // It needs no character, and no line's start either.
    (regex.is_match("") && regex.is_match_at("\0\0", 1)).then(|| {
        format!(
            r"`{pattern}` matches any text; put `\` before a `|`, `*` or `?` that is meant as it is"
        )
    })
}

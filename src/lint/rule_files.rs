//! Rules whose globs do not say where they apply.

use super::finding::LintFinding;
use super::frontmatter::{self, line_of_key};
use super::scope::Scope;
use super::subagents::ignored_frontmatter;
use crate::input::source::Source;
use crate::inventory::{Item, globs_in, resolve, start_folder};
use crate::util::text::pattern;

const RULE: &str = "rule-glob";

pub(super) fn findings(scope: &Scope, item: &Item, source: &Source) -> Vec<LintFinding> {
    let is_for_claude = item.agent == Some("claude");
    let fields = match frontmatter::of(source) {
        Some(Ok(frontmatter)) => frontmatter.fields,
        Some(Err(error)) if is_for_claude => return vec![ignored_frontmatter(item, &error)],
        _ => return Vec::new(),
    };
    let key = if is_for_claude { "paths" } else { "applyTo" };
    let Some(value) = fields.get(key) else {
        let is_set = |other: &&str| fields.get(*other).is_some_and(|it| !globs_in(it).is_empty());
        let is_for_all = fields.get("alwaysApply").is_some_and(|it| it == true);
        let other = ["globs", "glob", "path", "applyTo"].into_iter().find(is_set);
        return Vec::from_iter(other.filter(|_| is_for_claude && !is_for_all).map(|other| {
            let message =
                format!("Claude Code ignores `{other}`, and loads this rule for every file");
            let line = line_of_key(source, other);
            LintFinding::warning(&item.path, line, RULE, message, "rename the key to `paths`")
        }));
    };
    // The rules of a ~/.claude folder are for other projects.
    if is_for_claude && !item.path.contains(".claude/") {
        return Vec::new();
    }
    let folder = start_folder(&item.path);
    let mut globs = globs_in(value);
    globs.retain(|glob| !glob.starts_with('!'));
    let dead = Vec::from_iter(globs.iter().filter(|glob| is_dead(scope, folder, glob)));
    let line_of = |glob: &str| source.text.find(glob).map_or(1, |start| source.line_of(start));
    if let Some(first) = dead.first().filter(|_| dead.len() == globs.len()) {
        let what = match dead.len() {
            1 => format!("`{first}` matches no file"),
            _ => format!("no glob of `{key}` matches a file"),
        };
        let message = format!("{what}, so this rule is never loaded");
        return vec![LintFinding::warning(
            &item.path,
            line_of(first),
            RULE,
            message,
            fix_for(first),
        )];
    }
    // A list often has endings that the project does not use yet. A folder that is gone is a fault.
    let mut findings = Vec::new();
    for glob in dead.into_iter().filter(|glob| names_missing_folder(scope, folder, glob)) {
        let message = format!("`{glob}` matches no file");
        findings.push(LintFinding::warning(
            &item.path,
            line_of(glob),
            RULE,
            message,
            fix_for(glob),
        ));
    }
    findings
}

/// The search leaves out ignored files and downloads, so a glob for those is given the benefit.
fn is_dead(scope: &Scope, folder: &str, glob: &str) -> bool {
    let files = &scope.inventory.files;
    if files.has_match(folder, glob) != Some(false) {
        return false;
    }
    let Some(example) = resolve(folder, &glob.replace("**/", "").replace('*', "a")) else {
        return true;
    };
    let start = resolve(folder, fixed_start(glob)).unwrap_or_default();
    let is_unsearched = !files.has_folder(&start) && scope.on_disk(&start).exists();
    let has_workflows = glob.contains(".github") || glob.contains("workflows");
    let is_ignored = scope.project.git_ignores(&scope.on_disk(&example));
    !(is_unsearched || has_workflows || is_ignored || scope.project.search().is_cut)
}

fn names_missing_folder(scope: &Scope, folder: &str, glob: &str) -> bool {
    let start = fixed_start(glob);
    // A rule on how to write subagents may come before the first one.
    let is_for_agent_files = start.starts_with(".claude/");
    glob.starts_with("./")
        || !start.is_empty()
            && !is_for_agent_files
            && resolve(folder, start).is_some_and(|path| scope.is_missing(&path))
}

/// The folders at the start of `glob` that have no wildcard.
fn fixed_start(glob: &str) -> &str {
    pattern!(r"^([^*?\[{/]+/)*").find(glob).map_or("", |start| start.as_str())
}

fn fix_for(glob: &str) -> &'static str {
    match glob.starts_with("./") {
        true => "leave out the `./`",
        false => "correct the glob; it is relative to the folder in which the agent starts",
    }
}

//! The files of a subject on which one trial surely did not depend, so that editing them is idle.
//!
//! A file that wrongly seems unreached hides from `mutate`, so any sign of use counts. One that
//! wrongly seems reached is emptied by `trim`, so a line that other texts have too is no such sign.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::sent::{SentLines, significant_lines};
use crate::input::bundle::File;
use crate::input::skill::SKILL_FILE;
use crate::pin::SubjectUse;
use crate::run::Run;
use crate::util::text::{base_name, pattern, strings_in};

/// A shorter line can be in another text by chance.
const TELLING_BYTES: usize = 24;

pub struct Reach<'a> {
    sent: &'a SentLines<'a>,
    /// The last part of each path in a call or in a process's arguments.
    names: HashSet<&'a str>,
    is_known: bool,
}

impl<'a> Reach<'a> {
    pub fn of(run: &'a Run, sent: &'a SentLines<'a>) -> Self {
        let mut texts = Vec::new();
        for call in run.tools().iter().filter(|call| !call.is("skill")) {
            texts.extend(strings_in(&call.input));
        }
        for process in run.processes().unwrap_or_default() {
            texts.extend(process.args.iter().map(String::as_str));
        }
        let paths = texts.into_iter().flat_map(|text| pattern!(r"[\w./+-]+").find_iter(text));
        Self {
            sent,
            names: paths
                .map(|path| base_name(path.as_str().trim_end_matches(['/', '.'])))
                .collect(),
            is_known: run.record.has_tool_log()
                && run.record.missing_entries().next().is_none()
                && run.processes().is_ok(),
        }
    }

    /// Of the documents and scripts among `files`, which go by their path in the subject.
    pub fn unreached(&self, files: &[(&str, &File)], exercise: &SubjectUse) -> BTreeSet<String> {
        let scripts = files.iter().filter(|(path, file)| file.is_script(path));
        let scripts = Vec::from_iter(scripts.filter_map(|(_, file)| file.text()));
        let has_run_a_script = !exercise.scripts.is_empty();
        let mut files_with = HashMap::<&str, usize>::new();
        for (_, file) in files.iter().filter(|(path, _)| path.ends_with(".md")) {
            for line in lines_of(file) {
                *files_with.entry(line).or_default() += 1;
            }
        }
        let mut unreached = BTreeSet::new();
        for (path, file) in files {
            let is_script = file.is_script(path);
            if !self.is_known
                || !is_script && !path.ends_with(".md")
                || exercise.used.contains(*path)
            {
                continue;
            }
            // A script imports others and reads templates, and no log shows that.
            let may_serve_a_script = has_run_a_script
                && (is_script || *path != SKILL_FILE && is_named_in(&scripts, path));
            if !may_serve_a_script && !self.was_named(path) && !self.was_quoted(file, &files_with) {
                unreached.insert((*path).to_owned());
            }
        }
        unreached
    }

    /// By its own name, or that of a folder which was copied or searched.
    fn was_named(&self, path: &str) -> bool {
        path.split('/').flat_map(str::split_whitespace).any(|name| self.names.contains(name))
    }

    /// Goes by the long lines that no other file has, unless there are none.
    fn was_quoted(&self, file: &File, files_with: &HashMap<&str, usize>) -> bool {
        let lines = lines_of(file);
        let mut telling = lines.clone();
        telling.retain(|line| line.len() >= TELLING_BYTES && files_with.get(line) <= Some(&1));
        self.sent.coverage(if telling.is_empty() { lines } else { telling }).shown > 0
    }
}

/// Not those of frontmatter, which is shown without the file being read.
fn lines_of(file: &File) -> HashSet<&str> {
    let text = file.text().unwrap_or_default();
    let frontmatter = pattern!(r"(?s)\A\x{feff}?---\s*\n.*?\n---").find(text);
    significant_lines(&text[frontmatter.map_or(0, |found| found.end())..]).collect()
}

/// Without its extension, since a script may put a name together.
fn is_named_in(scripts: &[&str], path: &str) -> bool {
    let mut names = path.trim_end_matches(".md").split('/');
    names.any(|name| scripts.iter().any(|script| script.contains(name)))
}

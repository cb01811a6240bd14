//! One repository's settings and index. Git is asked for each at most once.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use ignore::gitignore::{Gitignore, GitignoreBuilder, gitconfig_excludes_path};

use super::ignore::Rule;
use crate::input::bundle::{File, FileKind, slashed};
use crate::project::git::entries_from;
use crate::util::stored::read_within;
use crate::util::text::decode;

const MAX_IGNORE_FILE_MEGABYTES: u64 = 100;

#[derive(Debug)]
pub(super) struct Repository {
    top: PathBuf,
    /// The `core` settings, by their full names in lower case.
    settings: HashMap<String, String>,
    /// Whether each tracked file is executable, by its path from the top.
    index: OnceLock<BTreeMap<String, bool>>,
    /// Whether git turns each tracked file's CRLF into LF when it is committed.
    conversions: OnceLock<HashMap<String, bool>>,
}

impl Repository {
    pub fn at(top: &Path) -> Self {
        let mut settings = HashMap::new();
        for entry in entries_from(top, &["config", "-z", "--get-regexp", r"^core\."]) {
            let (name, value) = entry.split_once('\n').unwrap_or((&entry, "true"));
            settings.insert(name.to_owned(), value.to_owned());
        }
        Self { top: top.to_owned(), settings, index: OnceLock::new(), conversions: OnceLock::new() }
    }

    fn is_on(&self, name: &str) -> Option<bool> {
        let value = self.settings.get(name)?.to_lowercase();
        Some(!["", "0", "false", "no", "off"].contains(&&*value))
    }

    /// The rules that are in no `.gitignore`: the user's, and then this clone's.
    pub fn own_rules(&self, lifted: &[Rule]) -> Vec<Arc<Gitignore>> {
        let of_user = if self.settings.contains_key("core.excludesfile") {
            self.path_from_git(&["config", "--type=path", "core.excludesfile"])
        } else {
            gitconfig_excludes_path()
        };
        // In a linked worktree or a submodule, `.git` is a file that says where the folder is.
        let of_clone = if self.top.join(".git").is_dir() {
            Some(self.top.join(".git/info/exclude"))
        } else {
            self.path_from_git(&["rev-parse", "--git-path", "info/exclude"])
        };
        let files = of_user.iter().chain(&of_clone);
        files.filter_map(|file| self.rules_in(file, &self.top, lifted)).collect()
    }

    fn path_from_git(&self, args: &[&str]) -> Option<PathBuf> {
        Some(self.top.join(entries_from(&self.top, args).first()?.trim_end_matches('\n')))
    }

    /// The rules in `file`, whose patterns start at `folder`, except those that are `lifted`.
    pub fn rules_in(&self, file: &Path, folder: &Path, lifted: &[Rule]) -> Option<Arc<Gitignore>> {
        let bytes = read_within(file, MAX_IGNORE_FILE_MEGABYTES).ok()?;
        let mut rules = GitignoreBuilder::new(folder);
        rules.case_insensitive(self.is_on("core.ignorecase") == Some(true)).ok()?;
        for line in decode(&bytes).trim_start_matches('\u{feff}').lines() {
            // Git takes braces for themselves, and it also skips a line that it cannot read.
            let line = line.replace('{', "[{]").replace('}', "[}]");
            if !lifted.contains(&Rule::new(folder, &line)) {
                let _ = rules.add_line(None, &line);
            }
        }
        rules.build().ok().map(Arc::new)
    }

    /// Whether `path` is tracked, has a tracked file below it, or lies in a submodule.
    pub fn tracks(&self, path: &Path) -> bool {
        let Ok(inside) = path.strip_prefix(&self.top) else { return false };
        let index = self.index();
        let as_folder = slashed(inside) + "/";
        let next = index.range(as_folder.clone()..).next();
        next.is_some_and(|(tracked, _)| tracked.starts_with(&as_folder))
            || inside.ancestors().any(|above| index.contains_key(&slashed(above)))
    }

    fn index(&self) -> &BTreeMap<String, bool> {
        self.index.get_or_init(|| {
            let entries = entries_from(&self.top, &["ls-files", "-z", "--stage"]);
            let files = entries.iter().filter_map(|entry| entry.split_once('\t'));
            files.map(|(about, path)| (path.to_owned(), about.starts_with("100755"))).collect()
        })
    }

    /// Gives `file`, which was read from `path`, the mode and line ends that a commit would.
    pub fn make_as_committed(&self, path: &Path, file: &mut File) {
        let inside = slashed(path.strip_prefix(&self.top).unwrap_or(path));
        if self.is_on("core.filemode") == Some(false) {
            let is_executable = self.index().get(&inside) == Some(&true);
            file.kind = if is_executable { FileKind::Executable } else { FileKind::Plain };
        }
        if file.content().contains(&b'\r') && self.converts_line_ends_of(&inside) {
            *file = file.with_unix_line_ends();
        }
    }

    fn converts_line_ends_of(&self, path: &str) -> bool {
        let converts_all = self.is_on("core.autocrlf") == Some(true);
        let checks_out_crlf =
            self.settings.get("core.eol").map_or(cfg!(windows), |it| it == "crlf");
        // Git reads every tracked file for this list, so it is asked only where it matters.
        if !converts_all && !checks_out_crlf {
            return false;
        }
        let conversions = self.conversions.get_or_init(|| {
            let entries = entries_from(&self.top, &["ls-files", "-z", "--eol"]);
            let files = entries.iter().filter_map(|entry| entry.split_once('\t'));
            files
                .map(|(about, path)| (path.to_owned(), is_converted(about, converts_all)))
                .collect()
        });
        conversions.get(path).copied().unwrap_or(converts_all)
    }
}

/// `about` is what `git ls-files --eol` says of a file, such as `i/lf w/crlf attr/text=auto`.
fn is_converted(about: &str, converts_all: bool) -> bool {
    let crlf_is_meant = ["i/crlf", "i/mixed", "-text", "eol=crlf"];
    !crlf_is_meant.iter().any(|sign| about.contains(sign))
        && (converts_all || about.contains("attr/text"))
}

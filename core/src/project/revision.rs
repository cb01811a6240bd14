//! The project's files at one commit, as a checkout on Linux would have them.

use std::collections::HashSet;
use std::path::PathBuf;
use std::process::Command;

use super::Project;
use super::git::{git_in, run};
use crate::error::{AtPath, Result};
use crate::input::bundle::{Bundle, File, FileKind, Limit, canonical};

/// The files are for a sandbox, so the user's own choice of line ends does not count.
const AS_ON_LINUX: [&str; 4] = ["-c", "core.autocrlf=false", "-c", "core.eol=lf"];

/// A commit's list of files, with a temporary folder into which some of them can be checked out.
#[derive(Debug)]
pub(super) struct Revision {
    /// The project's folder in the checkout. Canonical.
    pub root: PathBuf,
    pub entries: Vec<Entry>,
    /// The repository's own top folder, and the way from there to the project.
    top: PathBuf,
    prefix: String,
    folder: tempfile::TempDir,
}

#[derive(Debug)]
pub(super) struct Entry {
    /// From the project's root.
    pub path: String,
    pub kind: FileKind,
    id: String,
    size: u64,
}

impl Entry {
    /// `line` is `MODE TYPE ID SIZE`, a tab and the path. `None` for a submodule.
    fn parse(line: &str) -> Option<Self> {
        let (about, path) = line.split_once('\t')?;
        let [mode, "blob", id, size] = Vec::from_iter(about.split_whitespace())[..] else {
            return None;
        };
        let kind = match mode {
            "120000" => FileKind::Link,
            "100755" => FileKind::Executable,
            _ => FileKind::Plain,
        };
        // As in today's tree, a file whose name is not UTF-8 is left out.
        let entry =
            Self { path: path.to_owned(), kind, id: id.to_owned(), size: size.parse().ok()? };
        (!path.contains(char::REPLACEMENT_CHARACTER)).then_some(entry)
    }
}

impl Revision {
    /// Nothing is checked out yet.
    pub fn of(project: &Project, revision: &str) -> Result<Self> {
        let tree = project.tree_of(revision)?;
        let folder = tempfile::tempdir().writing(&std::env::temp_dir())?;
        let prefix =
            project.git(&["rev-parse", "--show-prefix"])?.trim_end_matches('\n').to_owned();
        let root = folder.path().join("files").join(&prefix);
        std::fs::create_dir_all(&root).writing(&root)?;
        let lines = project.git_paths(&["ls-tree", "-r", "-z", "--long", &tree])?;
        let revision = Self {
            root: canonical(&root)?,
            entries: lines.iter().filter_map(|line| Entry::parse(line)).collect(),
            top: project.root.join(project.git(&["rev-parse", "--show-cdup"])?.trim()),
            prefix,
            folder,
        };
        run(&mut revision.git(&["read-tree", "--no-sparse-checkout", &tree]))?;
        Ok(revision)
    }

    /// The whole repository, since a link in the project may lead anywhere in it.
    pub fn check_out_all(&self) -> Result<()> {
        run(self.checkout_index().arg("--all")).map(drop)
    }

    pub fn check_out<'a>(&self, entries: impl Iterator<Item = &'a Entry>) -> Result<()> {
        let mut git = self.checkout_index();
        run(git.args(["--force", "-z", "--stdin"]).stdin(self.list_of(entries)?)).map(drop)
    }

    /// Reads `entries` from git's objects. Only those that a checkout would change go through one.
    pub fn files(&self, project: &Project, entries: &[&Entry]) -> Result<Bundle> {
        Limit::SCAFFOLD.check(&project.root, entries.iter().map(|entry| entry.size))?;
        let converted = self.converted_among(entries)?;
        self.check_out(entries.iter().copied().filter(|entry| converted.contains(&entry.path)))?;
        let mut files = Vec::new();
        for entry in entries {
            let mut file = if converted.contains(&entry.path) && entry.kind != FileKind::Link {
                File::read(&self.root.join(&entry.path))?
            } else {
                project.objects.file(&entry.id)?
            };
            file.kind = entry.kind;
            files.push((project.objects.shared_path(&entry.path), file));
        }
        Ok(files.into_iter().collect())
    }

    /// The paths whose attributes make the file differ from its object, as for Git LFS.
    fn converted_among(&self, entries: &[&Entry]) -> Result<HashSet<String>> {
        let mut converted = HashSet::new();
        // A checkout takes a folder's attributes from the commit, or else from the working tree.
        for source in [&["--cached"][..], &[]] {
            let mut git = self.git(&["check-attr", "--all", "-z", "--stdin"]);
            let listed = run(git.args(source).stdin(self.list_of(entries.iter().copied())?))?;
            for [path, name, value] in Vec::from_iter(listed.split('\0')).as_chunks().0 {
                let converts = match *name {
                    "filter" | "ident" | "working-tree-encoding" => *value != "unset",
                    _ => (*name, *value) == ("eol", "crlf"),
                };
                if converts && let Some(path) = path.strip_prefix(&self.prefix) {
                    converted.insert(path.to_owned());
                }
            }
        }
        Ok(converted)
    }

    /// A file with the paths of `entries`, for git's standard input.
    fn list_of<'a>(&self, entries: impl Iterator<Item = &'a Entry>) -> Result<std::fs::File> {
        let path = self.folder.path().join("paths");
        let paths: String =
            entries.map(|entry| format!("{}{}\0", self.prefix, entry.path)).collect();
        std::fs::write(&path, paths).and_then(|()| std::fs::File::open(&path)).writing(&path)
    }

    fn checkout_index(&self) -> Command {
        let prefix = format!("--prefix={}/", self.folder.path().join("files").display());
        self.git(&[&AS_ON_LINUX[..], &["checkout-index", &prefix]].concat())
    }

    /// With an index of its own, git leaves the user's as it is.
    fn git(&self, args: &[&str]) -> Command {
        let mut git = git_in(&self.top, args);
        git.env("GIT_INDEX_FILE", self.folder.path().join("index"));
        git
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::input::bundle::Links;

    #[test]
    fn files_from_the_objects_are_those_of_a_checkout() {
        const MAKE: &str = r#"
            git init -q . && mkdir -p app/sub && cd app
            printf '*.bat eol=crlf\n*.c ident\n' >.gitattributes
            printf 'a\nb\n' >run.bat && printf '$Id$\n' >sub/id.c && printf 'a\r\n' >'dos file.txt'
            printf '\377\r\n' >latin && : >empty && ln -s ../latin sub/link
            printf '#!/bin/sh\n' >tool && chmod +x tool && echo outside >../other
            git add -A .. && git -c user.name=test -c user.email=test@example.invalid commit -qm test"#;
        let folder = tempfile::tempdir().unwrap();
        let mut make = Command::new("sh");
        make.args(["-ec", MAKE]).current_dir(&folder).env("GIT_CONFIG_GLOBAL", "/dev/null");
        assert!(make.output().unwrap().status.success());
        let project = Project::at(&folder.path().join("app")).unwrap();

        let revision = Revision::of(&project, "HEAD").unwrap();
        let lazy = revision.files(&project, &Vec::from_iter(&revision.entries)).unwrap();
        let whole = Revision::of(&project, "HEAD").unwrap();
        whole.check_out_all().unwrap();
        let read = Bundle::read(&whole.root, Links::Keep, Limit::SCAFFOLD, |_| false).unwrap();
        assert_eq!(lazy.get("run.bat").unwrap().content(), b"a\r\nb\r\n");
        assert_eq!((lazy.digests(), lazy.exact_hash()), (read.digests(), read.exact_hash()));
        assert_eq!(lazy.to_tar().unwrap(), read.to_tar().unwrap());
    }
}

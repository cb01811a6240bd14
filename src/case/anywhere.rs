//! The cases that the repository has anywhere, also those that the project leaves out.

use std::collections::HashSet;
use std::path::PathBuf;

use super::reading::{has_case_extension, read_leniently};
use super::{own_file, places};
use crate::input::source::Source;
use crate::project::Project;

pub(crate) struct CasesAnywhere {
    pub ids: HashSet<String>,
    /// The files that are meant to have cases and cannot be read, from the project's root.
    pub unreadable: HashSet<String>,
}

impl CasesAnywhere {
    /// `known_files` once had a case. They are read wherever they are.
    pub fn search<'a>(project: &Project, known_files: impl Iterator<Item = &'a str>) -> Self {
        let mut whole = project.clone();
        whole.config.exclude.clear();
        whole.config.include = vec![".".to_owned()];
        let mut roots = places::of_project(&whole);
        roots.extend(whole.nameable_skill_folders());
        roots.extend(known_files.map(|file| project.root.join(file)).filter(|it| it.is_file()));
        let (mut cases, errors) = read_leniently(&whole, &roots);

        let mut unreadable = HashSet::from_iter(errors.iter().map(|(path, _)| project.shown(path)));
        // Another tool's file that cannot be read becomes a case with no prompt.
        let unread = cases.iter().filter(|case| case.conversation().is_empty());
        unreadable.extend(unread.filter_map(|case| case.origin.file().map(str::to_owned)));
        // A case that is run by its path can be anywhere. What only looks like one casts no doubt.
        cases.extend(read_leniently(&whole, &files_like_case_files(project)).0);
        Self { ids: cases.iter().map(|case| case.name().to_owned()).collect(), unreadable }
    }
}

fn files_like_case_files(project: &Project) -> Vec<PathBuf> {
    let mut files = project.inventory().documents.clone();
    files.retain(|path| {
        has_case_extension(path)
            && Source::read(path, "").is_ok_and(|source| own_file::may_be_one(&source.text))
    });
    files
}

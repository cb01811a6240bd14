//! The cases that earlier runs gave, whatever the user has done to them since.

use super::commit::Commit;
use super::draft::{folder, short_id};
use crate::case;
use crate::error::Result;
use crate::project::{Project, children};
use crate::util::text::decode;

pub(super) struct EarlierCases(Vec<EarlierCase>);

struct EarlierCase {
    name: String,
    /// Where the case may mention its commit.
    marks: String,
}

impl EarlierCases {
    pub fn of(project: &Project) -> Result<Self> {
        let mut all = Vec::new();
        for case in case::discover(project)? {
            let mut marks = vec![case.name().to_owned()];
            marks.extend(case.about.source.clone());
            marks.extend(case.grading.grader_files.iter().map(|files| files.long().from.text));
            all.push(EarlierCase { name: case.name().to_owned(), marks: marks.join(" ") });
        }
        // A file that `exclude` hides is no case today, and is still the user's.
        for file in children(&folder(project)) {
            let Ok(bytes) = std::fs::read(&file) else { continue };
            let text = decode(&bytes);
            let source = text.lines().find(|line| line.starts_with("source:")).unwrap_or_default();
            let name = project.shown(&file);
            all.push(EarlierCase { marks: format!("{name} {source}"), name });
        }
        Ok(Self(all))
    }

    /// The name of the case that `commit` gave.
    pub fn of_commit(&self, commit: &Commit) -> Option<&str> {
        let found = self.0.iter().find(|case| case.marks.contains(short_id(commit)))?;
        Some(&found.name)
    }
}
